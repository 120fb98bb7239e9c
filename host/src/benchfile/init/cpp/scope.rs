//! Works out an expression at one place in a host function, from the definitions of the names in it.

use std::cell::Cell;

use super::arithmetic::Count;
use super::variables::{Initialiser, initialiser, is_changed, is_declared};
use crate::benchfile::init::declaration;
use crate::benchfile::syntax::expression::integer_literal;
use crate::toolchain::cpp::tokens::{self, Token, is_name};
use crate::toolchain::cpp::{Function, Macro, Source, declared_name};

/// Ends definitions that refer to themselves, and keeps an expression within a bench file's limits.
const MAX_OPERANDS: u32 = 100;
/// Loosest first.
const OPERATORS: [&[&str]; 3] = [&["<<", ">>"], &["+", "-"], &["*", "/", "%"]];
const ROUNDING_UP: [&str; 6] = ["ceildiv", "cdiv", "divup", "idivup", "divceil", "divroundup"];

#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub source: &'a Source,
    pub function: &'a Function,
    /// How much of the function's body comes before the place.
    pub at: usize,
    /// Names whose values are given.
    pub bound: Vec<(Token, Count)>,
}

impl<'a> Scope<'a> {
    pub fn count(&self, tokens: &[Token]) -> Option<Count> {
        self.whole(tokens, &Cell::new(MAX_OPERANDS))
    }

    /// The one to three sides of a `dim3`, or of an integer that stands for one.
    pub fn sides(&self, tokens: &[Token]) -> Option<Vec<Count>> {
        self.sides_within(tokens, &Cell::new(MAX_OPERANDS))
    }

    fn sides_within(&self, tokens: &[Token], budget: &Cell<u32>) -> Option<Vec<Count>> {
        budget.set(budget.get().checked_sub(1)?);
        let list = match tokens {
            [name] if is_name(name) && self.given(name).is_none() => match self.definition(name)? {
                Initialiser::Assigned(value) => return self.sides_within(value, budget),
                Initialiser::Constructed(list) => list,
            },
            [dim3, list @ ..] if dim3 == "dim3" => tokens::bracketed(list)?.0,
            [brace, ..] if brace == "{" => tokens::bracketed(tokens)?.0,
            _ => tokens,
        };
        let sides = tokens::items(list).into_iter().map(|side| self.whole(side, budget));
        sides.collect::<Option<Vec<_>>>().filter(|sides| (1..=3).contains(&sides.len()))
    }

    fn whole(&self, mut tokens: &[Token], budget: &Cell<u32>) -> Option<Count> {
        self.binary(&mut tokens, 0, budget).filter(|_| tokens.is_empty())
    }

    fn binary(&self, rest: &mut &[Token], level: usize, budget: &Cell<u32>) -> Option<Count> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(rest, budget) };
        let mut left = self.binary(rest, level + 1, budget)?;
        while let Some(operator) = rest.first().filter(|next| operators.contains(&next.as_str())) {
            *rest = &rest[1..];
            left = Count::apply(operator, left, self.binary(rest, level + 1, budget)?)?;
        }
        Some(left)
    }

    fn operand(&self, rest: &mut &[Token], budget: &Cell<u32>) -> Option<Count> {
        budget.set(budget.get().checked_sub(1)?);
        if let Some((inside, after)) = tokens::bracketed(rest) {
            *rest = after;
            let is_cast = self.is_integer_type(inside);
            return if is_cast { self.operand(rest, budget) } else { self.whole(inside, budget) };
        }
        let first = rest.split_off_first()?;
        if !is_name(first) {
            let digits = first.replace('\'', "");
            let number = integer_literal(digits.trim_end_matches(['u', 'U', 'l', 'L']))?;
            return number.try_into().ok().map(Count::Number);
        }
        match *rest {
            [colons, after @ ..] if colons == "::" => {
                *rest = after;
                self.operand(rest, budget)
            }
            [_, after @ ..] if first == "static_cast" => {
                let end = after.iter().position(|token| token == ">")?;
                *rest = &after[end + 1..];
                self.operand(rest, budget).filter(|_| self.is_integer_type(&after[..end]))
            }
            [dot, axis, after @ ..] if dot == "." => {
                *rest = after;
                let axis = ["x", "y", "z"].iter().position(|known| known == axis)?;
                let sides = self.sides_within(std::slice::from_ref(first), budget)?;
                Some(sides.into_iter().nth(axis).unwrap_or(Count::Number(1)))
            }
            [open, ..] if open == "(" => {
                let (list, after) = tokens::bracketed(rest)?;
                *rest = after;
                self.call(first, list, budget)
            }
            _ => self.given(first).or_else(|| match self.definition(first)? {
                Initialiser::Assigned(value) | Initialiser::Constructed(value) => self.whole(value, budget),
            }),
        }
    }

    fn call(&self, name: &Token, list: &[Token], budget: &Cell<u32>) -> Option<Count> {
        if name == "sizeof" {
            let declared = declaration::in_source(self.source, list);
            let is_a_value = declared.name.is_none() && !list.iter().any(|token| token == "*");
            let bytes = declared.element.filter(|_| is_a_value)?.size() as i64;
            return Some(Count::Number(bytes * i64::from(declared.lanes)));
        }
        if name == "ceil" || name == "ceilf" {
            return self.real_quotient_rounded_up(list, budget);
        }
        let operands = tokens::items(list).into_iter().map(|operand| self.whole(operand, budget));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        match (name.to_ascii_lowercase().replace('_', "").as_str(), &operands[..]) {
            (_, [only]) if self.is_integer_type(std::slice::from_ref(name)) => Some(only.clone()),
            ("min", [Count::Number(a), Count::Number(b)]) => Some(Count::Number(*a.min(b))),
            ("max", [Count::Number(a), Count::Number(b)]) => Some(Count::Number(*a.max(b))),
            ("min", [_, _]) => Some(Count::Call("min", operands)),
            ("max", [_, _]) => Some(Count::Call("max", operands)),
            (plain, [a, b]) if ROUNDING_UP.contains(&plain) => Some(a.clone().divided("ceil", b.clone())),
            _ => {
                let (params, value) = self.formula(name)?;
                let bound = params.into_iter().zip(operands).chain(self.bound.clone()).collect();
                Self { bound, ..self.clone() }.whole(value, budget)
            }
        }
    }

    /// As in `ceil(n / 256.0)` and `ceil((float)n / block)`.
    fn real_quotient_rounded_up(&self, list: &[Token], budget: &Cell<u32>) -> Option<Count> {
        let as_integer = |token: &Token| match token.as_str() {
            "float" | "double" => "int".to_owned(),
            _ => token.strip_suffix(".0").or(token.strip_suffix(".0f")).unwrap_or(token).to_owned(),
        };
        let integers: Vec<_> = list.iter().map(as_integer).collect();
        if integers == list {
            return self.whole(list, budget);
        }
        let mut rest = &integers[..];
        let dividend = self.operand(&mut rest, budget)?;
        rest.split_off_first().filter(|operator| *operator == "/")?;
        let divisor = self.operand(&mut rest, budget)?;
        rest.is_empty().then(|| dividend.divided("ceil", divisor))
    }

    /// The parameters and the value of a macro, or of a function that is one `return`.
    fn formula(&self, name: &str) -> Option<(Vec<Token>, &'a [Token])> {
        if let Some(Some(Macro { params: Some(params), body })) = self.source.macros.get(name) {
            return Some((params.clone(), body));
        }
        let function = self.source.functions.iter().find(|function| function.is_called(name))?;
        let params = function.params.iter().filter_map(|param| declared_name(param).cloned()).collect();
        match &function.body[..] {
            [keyword, value @ .., _] if keyword == "return" => Some((params, value)),
            _ => None,
        }
    }

    fn is_integer_type(&self, tokens: &[Token]) -> bool {
        let declared = declaration::in_source(self.source, tokens);
        tokens.iter().all(|token| is_name(token) || token == "::")
            && declared.element.is_some_and(|element| !element.is_float())
    }

    fn given(&self, name: &str) -> Option<Count> {
        self.bound.iter().find(|(bound, _)| bound == name).map(|(_, value)| value.clone())
    }

    /// A name's one value. A parameter has none, and nor has a variable that is changed.
    fn definition(&self, name: &str) -> Option<Initialiser<'a>> {
        if let Some(defined) = self.source.macros.get(name) {
            return defined.as_ref().map(|defined| Initialiser::Assigned(&defined.body));
        }
        let Function { params, body, template, .. } = self.function;
        let mut params =
            params.iter().filter_map(|param| declared_name(param)).chain(template.iter().flatten());
        if params.any(|param| param == name) || is_changed(body, name) {
            return None;
        }
        let before = &body[..self.at];
        initialiser(if is_declared(before, name) { before } else { &self.source.globals }, name)
    }
}

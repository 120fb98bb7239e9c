//! Real arithmetic over params. Every name belongs to the user: there are no built-in constants.

use super::diagnostic::{Fault, choices};
use super::limits::{MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

#[derive(Clone, Debug)]
pub(crate) enum Expression {
    Literal(f64),
    /// A param, by its place in the file.
    Param(usize),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
}

impl Expression {
    pub fn parse(text: &str, params: &[String]) -> Result<Self, Fault> {
        let mut parser = Parser::new(text, params)?;
        let expression = parser.sum()?;
        if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("an operator")) }
    }

    pub fn value(&self, params: &[f64]) -> f64 {
        match self {
            Self::Literal(value) => *value,
            Self::Param(index) => params[*index],
            Self::Unary(apply, operand) => apply(operand.value(params)),
            Self::Binary(apply, operands) => apply(operands[0].value(params), operands[1].value(params)),
        }
    }

    /// The params named, with repeats.
    pub fn params(&self) -> Vec<usize> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Param(index) => vec![*index],
            Self::Unary(_, operand) => operand.params(),
            Self::Binary(_, operands) => operands.iter().flat_map(Self::params).collect(),
        }
    }

    fn binary(apply: Binary, left: Self, right: Self) -> Self {
        Self::Binary(apply, Box::new([left, right]))
    }
}

/// Removes rounding error next to a whole number, so that `0.1 * 3 * 10` is 3, as it is on paper.
pub(crate) fn snapped(value: f64) -> f64 {
    let whole = value.round();
    if (value - whole).abs() <= 4.0 * f64::EPSILON * whole.abs() { whole } else { value }
}

/// A decimal or hexadecimal integer, with every digit kept.
pub(crate) fn integer_literal(text: &str) -> Option<i128> {
    if text.starts_with('_') {
        return None;
    }
    let digits = text.replace('_', "").to_ascii_lowercase();
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => i128::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(is_name_part)
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn too_big(how: String) -> Fault {
    Fault { problem: format!("this expression is {how}"), cure: "name its parts in [params]".to_owned() }
}

/// `f64::min` and `f64::max` would hide the NaN of a division by zero.
fn unless_nan(a: f64, b: f64, result: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { result }
}

#[derive(Clone)]
pub(super) struct Parser<'a> {
    pub rest: &'a str,
    params: &'a [String],
    pub depth: usize,
}

type Parsed = Result<Expression, Fault>;

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, params: &'a [String]) -> Result<Self, Fault> {
        if text.len() > MAX_EXPRESSION_LENGTH {
            return Err(too_big(format!("longer than {MAX_EXPRESSION_LENGTH} characters")));
        }
        Ok(Self { rest: text.trim(), params, depth: 0 })
    }

    pub fn descend(&mut self) -> Result<(), Fault> {
        if self.depth > MAX_EXPRESSION_DEPTH {
            return Err(too_big(format!("nested more than {MAX_EXPRESSION_DEPTH} deep")));
        }
        self.depth += 1;
        Ok(())
    }

    pub fn sum(&mut self) -> Parsed {
        self.chain(&[('+', |a, b| a + b), ('-', |a, b| a - b)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain(&[('*', |a, b| a * b), ('/', |a, b| a / b), ('%', |a, b| a % b)], Self::signed)
    }

    fn chain(&mut self, operators: &[(char, Binary)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = operand(self)?;
        while let Some(&(_, apply)) = operators.iter().find(|(sign, _)| self.eat(*sign)) {
            left = Expression::binary(apply, left, operand(self)?);
        }
        Ok(left)
    }

    /// All nesting passes through here, so here the depth is bounded.
    fn signed(&mut self) -> Parsed {
        self.descend()?;
        let parsed =
            if self.eat('-') { Expression::Unary(|a| -a, Box::new(self.signed()?)) } else { self.power()? };
        self.depth -= 1;
        Ok(parsed)
    }

    fn power(&mut self) -> Parsed {
        let base = self.atom()?;
        Ok(if self.eat('^') { Expression::binary(f64::powf, base, self.signed()?) } else { base })
    }

    fn atom(&mut self) -> Parsed {
        if self.eat('(') {
            let inner = self.sum()?;
            return self.close(inner);
        }
        let word = self.word();
        if word.is_empty() {
            return Err(self.expected("a number or a param"));
        }
        if !is_name(word) {
            let value = integer_literal(word).map(|whole| whole as f64).or_else(|| word.parse().ok());
            return value.map(Expression::Literal).ok_or_else(|| Fault {
                problem: format!("`{word}` is not a number"),
                cure: "write numbers as 1024, 0.5, 1e-3 or 0xff, with no suffix".to_owned(),
            });
        }
        if self.eat('(') {
            return self.call(word);
        }
        self.params.iter().position(|param| param == word).map(Expression::Param).ok_or_else(|| Fault {
            problem: format!("there is no param `{word}`"),
            cure: choices(word, self.params.iter().map(String::as_str)),
        })
    }

    fn call(&mut self, function: &str) -> Parsed {
        let called = match function.to_ascii_lowercase().as_str() {
            "ceil" => Expression::Unary(|a| snapped(a).ceil(), Box::new(self.sum()?)),
            "floor" => Expression::Unary(|a| snapped(a).floor(), Box::new(self.sum()?)),
            "min" => self.chain(&[(',', |a, b| unless_nan(a, b, a.min(b)))], Self::sum)?,
            "max" => self.chain(&[(',', |a, b| unless_nan(a, b, a.max(b)))], Self::sum)?,
            _ => {
                let cure = choices(function, ["ceil", "floor", "min", "max"]);
                return Err(Fault { problem: format!("there is no function `{function}`"), cure });
            }
        };
        self.close(called)
    }

    fn close(&mut self, inner: Expression) -> Parsed {
        if self.eat(')') { Ok(inner) } else { Err(self.expected("`)`")) }
    }

    /// Takes a name, or a number with any exponent.
    pub fn word(&mut self) -> &'a str {
        let is_decimal = self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && !self.rest.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("0x"));
        let goes_on = |at: usize, c: char| match c {
            '.' => is_decimal,
            '+' | '-' => is_decimal && self.rest[..at].ends_with(['e', 'E']),
            _ => is_name_part(c),
        };
        let end =
            self.rest.char_indices().find(|&(at, c)| !goes_on(at, c)).map_or(self.rest.len(), |end| end.0);
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest.trim_start();
        word
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub fn expected(&self, what: &str) -> Fault {
        let place = if self.rest.is_empty() { "the end".to_owned() } else { format!("`{}`", self.rest) };
        Fault {
            problem: format!("expected {what} at {place} in this expression"),
            cure: "an expression has numbers, params, + - * / % ^, brackets, ceil, floor, min and max"
                .to_owned(),
        }
    }
}

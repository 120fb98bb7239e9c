//! Numbers and text in the file that may depend on params.

use std::ops::RangeInclusive;

use toml::de::DeValue;

use super::diagnostic::{Checked, Diagnostic, Fault, Span};
use super::document::Node;
use super::expression::{Expression, integer_literal, snapped};

/// Above this, an `f64` skips whole numbers.
pub(crate) const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// The value of every param, in one configuration.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub names: &'a [String],
    pub values: Vec<f64>,
}

impl Scope<'_> {
    /// The given params as `n = 1000, block = 256`.
    pub fn describe(&self, mut params: Vec<usize>) -> String {
        params.sort_unstable();
        params.dedup();
        let settings =
            params.iter().map(|&param| format!("{} = {}", self.names[param], shown(self.values[param])));
        settings.collect::<Vec<_>>().join(", ")
    }
}

/// A value in full, unless that would take hundreds of digits.
pub(crate) fn shown(value: f64) -> String {
    if value == 0.0 || (1e-6..1e20).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// A TOML number, or an expression in quotes.
#[derive(Clone, Debug)]
pub(crate) struct Number {
    expression: Expression,
    /// An integer as it was written, which an `f64` may not hold.
    literal: Option<i128>,
    pub span: Span,
}

impl Number {
    pub fn constant(value: f64, span: &Span) -> Self {
        Self { expression: Expression::Literal(value), literal: None, span: span.clone() }
    }

    pub fn read(node: &Node, params: &[String]) -> Checked<Self> {
        let too_large = || node.mistake("this number is too large");
        match node.value {
            DeValue::String(text) => Self::parse(text, &node.span, params),
            DeValue::Integer(digits) => {
                let whole = i128::from_str_radix(digits.as_str(), digits.radix()).map_err(|_| too_large())?;
                Ok(Self { literal: Some(whole), ..Self::constant(whole as f64, &node.span) })
            }
            DeValue::Float(digits) => {
                Ok(Self::constant(digits.as_str().parse().map_err(|_| too_large())?, &node.span))
            }
            _ => Err(node.expected("a number, or an expression in quotes")),
        }
    }

    pub fn parse(text: &str, span: &Span, params: &[String]) -> Checked<Self> {
        let expression = Expression::parse(text, params)
            .map_err(|Fault { problem, cure }| Diagnostic::at(span, problem).help(cure))?;
        Ok(Self { expression, literal: integer_literal(text.trim()), span: span.clone() })
    }

    pub fn params(&self) -> Vec<usize> {
        self.expression.params()
    }

    pub fn amount(&self, scope: &Scope, what: &str) -> Checked<f64> {
        match self.real(scope, what)? {
            value if value < 0.0 => Err(self.wrong(scope, what, "it can't be negative")),
            value => Ok(value),
        }
    }

    pub fn real(&self, scope: &Scope, what: &str) -> Checked<f64> {
        let value = snapped(self.expression.value(&scope.values));
        if value.is_finite() { Ok(value) } else { Err(self.wrong(scope, what, "it must be finite")) }
    }

    pub fn whole(&self, scope: &Scope, what: &str, range: RangeInclusive<i128>) -> Checked<i128> {
        let value = self.real(scope, what)?;
        if value.fract() != 0.0 {
            let cure = "round it with ceil() or floor(), or choose values that divide";
            return Err(self.wrong(scope, what, "it must be whole").help(cure));
        }
        let whole = self.literal.unwrap_or(value as i128);
        if whole < *range.start() {
            return Err(self.wrong(scope, what, &format!("it must be at least {}", range.start())));
        }
        if whole > *range.end() {
            return Err(self.wrong(scope, what, &format!("the limit is {}", range.end())));
        }
        if self.literal.is_none() && value.abs() > EXACT_INTEGERS {
            let cure = "write the integer itself here";
            return Err(self
                .wrong(scope, what, "arithmetic and params are exact only up to 2^53")
                .help(cure));
        }
        Ok(whole)
    }

    /// A whole number from 1 to `most`.
    pub fn count(&self, scope: &Scope, what: &str, most: u32) -> Checked<u32> {
        Ok(self.whole(scope, what, 1..=most.into())? as u32)
    }

    /// This number breaks `rule`. Shows what it came to, and from which values.
    pub fn wrong(&self, scope: &Scope, what: &str, rule: &str) -> Diagnostic {
        let value = self
            .literal
            .map_or_else(|| shown(self.expression.value(&scope.values)), |whole| whole.to_string());
        let params = self.params();
        let with =
            if params.is_empty() { String::new() } else { format!(" with {}", scope.describe(params)) };
        Diagnostic::at(&self.span, format!("{what} is {value}{with}, but {rule}"))
    }
}

/// Text in which `{expression}` stands for its value.
#[derive(Clone, Debug)]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Value(Number),
}

impl Template {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    pub fn value(number: Number) -> Self {
        Self(vec![Piece::Value(number)])
    }

    /// Braces that hold no expression over params stay as they are, as C++ has its own use for them.
    pub fn parse(text: &str, span: &Span, params: &[String]) -> Self {
        let mut parts = text.split('{');
        let mut pieces = vec![Piece::Text(parts.next().unwrap_or_default().to_owned())];
        for part in parts {
            let hole = part
                .split_once('}')
                .and_then(|(inner, rest)| Some((over_params(inner, span, params)?, rest)));
            match hole {
                Some((number, rest)) => pieces.extend([Piece::Value(number), Piece::Text(rest.to_owned())]),
                None => pieces.push(Piece::Text(format!("{{{part}"))),
            }
        }
        Self(pieces)
    }

    pub fn fill(&self, scope: &Scope, what: &str) -> Checked<String> {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Value(number) => number.real(scope, what).map(shown),
        });
        filled.collect()
    }
}

/// `text` as a number, if it is an expression that names a param.
pub(crate) fn over_params(text: &str, span: &Span, params: &[String]) -> Option<Number> {
    Number::parse(text, span, params).ok().filter(|number| !number.params().is_empty())
}

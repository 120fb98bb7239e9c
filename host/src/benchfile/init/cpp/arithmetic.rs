//! C's integer arithmetic over a kernel's arguments, and the same in a bench file's real arithmetic.

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Count {
    Number(i64),
    /// Whatever the launch passes as this argument.
    Argument(usize),
    /// `+`, `-`, `*`, `%`, or a `/` that doesn't round.
    Binary(char, Box<Count>, Box<Count>),
    /// `ceil`, `floor`, `min` or `max`.
    Call(&'static str, Vec<Count>),
}

use Count::{Argument, Binary, Call, Number};

impl Count {
    /// `left operator right`, as C works it out for positive integers.
    pub(super) fn apply(operator: &str, left: Self, right: Self) -> Option<Self> {
        let power_of_two = || Some(Number(2i64.checked_pow(right.number()?.try_into().ok()?)?));
        Some(match (operator, &left, &right) {
            ("<<", ..) => return Self::apply("*", left, power_of_two()?),
            (">>", ..) => return Self::apply("/", left, power_of_two()?),
            ("+", Number(a), Number(b)) => Number(a.checked_add(*b)?),
            ("-", Number(a), Number(b)) => Number(a.checked_sub(*b)?),
            ("*", Number(a), Number(b)) => Number(a.checked_mul(*b)?),
            ("/", Number(a), Number(b)) => Number(a.checked_div(*b)?),
            ("%", Number(a), Number(b)) => Number(a.checked_rem(*b)?),
            ("*" | "/", _, Number(1)) => left,
            ("/", ..) => match left.before_rounding_up(&right) {
                Some(dividend) => dividend.clone().divided("ceil", right),
                None => left.divided("floor", right),
            },
            _ => Binary(operator.chars().next()?, left.into(), right.into()),
        })
    }

    /// The quotient, rounded by `ceil` or `floor`.
    pub(super) fn divided(self, rounding: &'static str, divisor: Self) -> Self {
        match (self.number(), divisor.number()) {
            (Some(a @ 0..), Some(b @ 1..)) => Number(a / b + i64::from(rounding == "ceil" && a % b != 0)),
            _ => Call(rounding, vec![Binary('/', self.into(), divisor.into())]),
        }
    }

    /// `n`, if this is `n + divisor - 1`.
    fn before_rounding_up(&self, divisor: &Self) -> Option<&Self> {
        match self {
            Binary('-', sum, one) if **one == Number(1) => match &**sum {
                Binary('+', n, added) if **added == *divisor => Some(n),
                _ => None,
            },
            Binary('+', n, added) if added.number()?.checked_add(1) == divisor.number() => Some(n),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<i64> {
        if let Number(number) = self { Some(*number) } else { None }
    }

    /// The arguments that it depends on.
    pub fn arguments(&self) -> Vec<usize> {
        match self {
            Number(_) => Vec::new(),
            Argument(index) => vec![*index],
            Binary(_, left, right) => [left.arguments(), right.arguments()].concat(),
            Call(_, operands) => operands.iter().flat_map(Self::arguments).collect(),
        }
    }

    /// As a bench file's expression, given that of each argument which has one.
    pub fn expression(&self, arguments: &[Option<String>]) -> Option<String> {
        Some(match self {
            Number(number) => number.to_string(),
            Argument(index) => arguments.get(*index)?.clone()?,
            Binary(operator, left, right) => {
                let operand = |operand: &Self, needs_brackets| {
                    let text = operand.expression(arguments)?;
                    Some(if needs_brackets { format!("({text})") } else { text })
                };
                let left = operand(left, left.precedence() < self.precedence())?;
                let right = operand(right, right.precedence() <= self.precedence())?;
                format!("{left} {operator} {right}")
            }
            Call(name, operands) => {
                let operands = operands.iter().map(|operand| operand.expression(arguments));
                format!("{name}({})", operands.collect::<Option<Vec<_>>>()?.join(", "))
            }
        })
    }

    fn precedence(&self) -> u8 {
        match self {
            Binary('+' | '-', ..) => 0,
            Binary(..) => 1,
            _ => 2,
        }
    }
}

//! Single values: their types, their ranges and their bytes.

use std::ops::RangeInclusive;

use half::{bf16, f16};

use crate::base::element::{Element, little_endian};
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::benchfile::syntax::number::{Number, Scope, shown};

const ALIASES: [(&str, Element); 3] =
    [("usize", Element::U64), ("isize", Element::I64), ("bool", Element::U8)];

/// The types as C++ and NumPy spell them, for suggestions.
const FOREIGN_NAMES: [(&str, &str); 13] = [
    ("float", "f32"),
    ("double", "f64"),
    ("half", "f16"),
    ("int", "i32"),
    ("uint", "u32"),
    ("unsigned", "u32"),
    ("size_t", "usize"),
    ("float16", "f16"),
    ("bfloat16", "bf16"),
    ("float32", "f32"),
    ("float64", "f64"),
    ("int32", "i32"),
    ("int64", "i64"),
];

pub(crate) fn element(name: &str, span: &Span) -> Checked<Element> {
    let name = name.trim();
    let alias = ALIASES.iter().find(|alias| alias.0.eq_ignore_ascii_case(name)).map(|alias| alias.1);
    Element::named(name).or(alias).or_else(|| fp8(name)).ok_or_else(|| {
        let known = Element::ALL.into_iter().map(Element::name).chain(ALIASES.map(|alias| alias.0));
        let mistake = Diagnostic::unknown(span, "type", name, known);
        match FOREIGN_NAMES.iter().find(|foreign| foreign.0.eq_ignore_ascii_case(name)) {
            Some((_, ours)) => mistake.help(format!("did you mean `{ours}`?")),
            None => mistake,
        }
    })
}

/// The 8-bit floats as PTX, CUDA C++, PyTorch and Triton spell them.
fn fp8(name: &str) -> Option<Element> {
    let name = name.to_ascii_lowercase().replace('_', "");
    let format = ["nvfp8", "float8", "fp8", "f8"].iter().find_map(|prefix| name.strip_prefix(prefix));
    match format.unwrap_or(&name) {
        "e4m3" | "e4m3fn" | "e4nv" => Some(Element::F8e4m3),
        "e5m2" | "e5" => Some(Element::F8e5m2),
        _ => None,
    }
}

/// The values of an integer type.
pub(crate) fn integer_range(element: Element) -> RangeInclusive<i128> {
    let count = 1i128 << (8 * element.size());
    if element.is_signed_integer() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
}

/// The largest finite value of a float type.
pub(crate) fn largest_float(element: Element) -> f64 {
    match element {
        Element::F16 => f16::MAX.into(),
        Element::Bf16 => bf16::MAX.into(),
        Element::F8e4m3 => 448.0,
        Element::F8e5m2 => 57344.0,
        Element::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// Whether a finite value stays finite when it is rounded to a float type.
pub(crate) fn fits_float(element: Element, value: f64) -> bool {
    match element {
        Element::F16 => f16::from_f64(value).is_finite(),
        Element::Bf16 => bf16::from_f64(value).is_finite(),
        // It saturates, so the limit is half a step above its largest value.
        Element::F8e4m3 => value.abs() <= 464.0,
        Element::F8e5m2 => element.decode(element.encode(value)).is_finite(),
        Element::F32 => (value as f32).is_finite(),
        _ => value.is_finite(),
    }
}

/// As [`fits_float`], for a value that may also be infinite or NaN.
pub(crate) fn holds_float(element: Element, value: f64) -> bool {
    value.is_nan() || value.is_infinite() && element != Element::F8e4m3 || fits_float(element, value)
}

pub(crate) fn push_float(element: Element, value: f64, bytes: &mut Vec<u8>) {
    match element {
        Element::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
        Element::Bf16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
        Element::F8e4m3 | Element::F8e5m2 => bytes.push(element.encode(value) as u8),
        Element::F32 => bytes.extend((value as f32).to_le_bytes()),
        _ => bytes.extend(value.to_le_bytes()),
    }
}

pub(crate) fn push_integer(element: Element, value: i128, bytes: &mut Vec<u8>) {
    bytes.extend(&value.to_le_bytes()[..element.size()]);
}

/// An element's value, and the same exactly if it is whole.
pub(crate) fn decode(element: Element, bits: u64) -> (f64, Option<i128>) {
    let real = match element {
        Element::F16 => f16::from_bits(bits as u16).into(),
        Element::Bf16 => bf16::from_bits(bits as u16).into(),
        Element::F8e4m3 | Element::F8e5m2 => element.decode(bits),
        Element::F32 => f32::from_bits(bits as u32).into(),
        Element::F64 => f64::from_bits(bits),
        _ => {
            let is_negative = i128::from(bits) > *integer_range(element).end();
            let whole = i128::from(bits) - (i128::from(is_negative) << (8 * element.size()));
            return (whole as f64, Some(whole));
        }
    };
    (real, (real.fract() == 0.0).then_some(real as i128))
}

/// Whether the `from` with these bits keeps its value as a `to`.
pub(crate) fn converts_exactly(from: Element, bits: u64, to: Element) -> bool {
    let (real, whole) = decode(from, bits);
    if !to.is_float() {
        return whole.is_some_and(|whole| integer_range(to).contains(&whole));
    }
    let mut bytes = Vec::new();
    push_float(to, real, &mut bytes);
    let (rounded, rounded_whole) = decode(to, little_endian(&bytes));
    if from.is_float() { rounded == real || real.is_nan() } else { rounded_whole == whole }
}

/// `number`, if a float type can hold it.
pub(crate) fn float_value(element: Element, number: &Number, scope: &Scope, what: &str) -> Checked<f64> {
    let value = number.real(scope, what)?;
    if !fits_float(element, value) {
        let rule = format!("{} reaches only ±{}", element.name(), shown(largest_float(element)));
        return Err(number.wrong(scope, what, &rule));
    }
    Ok(value)
}

/// `TYPE:EXPRESSION`.
#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    pub element: Element,
    value: Written,
}

#[derive(Clone, Debug)]
enum Written {
    Number(Number),
    Bool(Number),
    /// `inf`, `-inf` or `nan`, which no expression may come to.
    NonFinite(f64),
}

impl Scalar {
    pub fn parse(type_name: &str, text: &str, span: &Span, params: &[String]) -> Checked<Self> {
        let element = element(type_name, span)?;
        let number = Number::parse(text, span, params);
        let word = text.trim().to_ascii_lowercase();
        let value = if type_name.trim().eq_ignore_ascii_case("bool") {
            let truth = word.parse::<bool>().map(|truth| Number::constant(u8::from(truth).into(), span));
            Written::Bool(truth.or(number)?)
        } else if let (Err(_), true, Ok(special)) = (&number, element.is_float(), word.parse()) {
            if !holds_float(element, special) {
                let mistake = Diagnostic::at(span, format!("{} has no infinity", element.name()));
                return Err(mistake.help(format!("its largest value is {}", shown(largest_float(element)))));
            }
            Written::NonFinite(special)
        } else {
            Written::Number(number?)
        };
        Ok(Self { element, value })
    }

    pub fn bytes(&self, scope: &Scope) -> Checked<Vec<u8>> {
        let element = self.element;
        let mut bytes = Vec::new();
        let what = format!("this {}", element.name());
        match &self.value {
            Written::NonFinite(value) => push_float(element, *value, &mut bytes),
            Written::Bool(number) => {
                push_integer(element, number.whole(scope, "this bool", 0..=1)?, &mut bytes)
            }
            Written::Number(number) if element.is_float() => {
                push_float(element, float_value(element, number, scope, &what)?, &mut bytes);
            }
            Written::Number(number) => {
                push_integer(element, number.whole(scope, &what, integer_range(element))?, &mut bytes);
            }
        }
        Ok(bytes)
    }
}

//! The header of a .npy file.

use std::fs::File;
use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::base::element::Element;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a longer header.
const MAX_HEADER_BYTES: usize = 10_000;
/// A plain array's header opens two. The parser's time multiplies with each level of nesting, and counting them
/// all bounds that with no need to know which are inside quotes.
const MAX_BRACKETS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Array {
    pub element: Element,
    pub big_endian: bool,
    pub len: u64,
    pub offset: u64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum NpyError {
    #[error("can't be read ({0})")]
    Unreadable(#[from] std::io::Error),
    #[error("its .npy header is damaged ({0}); save it again")]
    Damaged(String),
    #[error(
        "its .npy header opens {0} brackets, so its dtype or shape is not a plain one; \
         save plain integers or floats, with array.astype"
    )]
    Nested(usize),
    #[error("its dtype is {0}; save plain integers or floats, with array.astype")]
    OtherType(String),
    #[error(
        "it is in Fortran order; save numpy.ascontiguousarray(array) for row-major order, \
         or array.T to keep the columns together"
    )]
    FortranOrder,
    #[error("it is cut short, at {held} of {len} elements; save or copy it again")]
    CutShort { held: u64, len: u64 },
}

pub(super) fn starts_as_one(mut file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && start == MAGIC
}

pub(super) fn read_header(file: &File, size: u64) -> Result<Array, NpyError> {
    let mut start = Vec::new();
    file.take(MAX_HEADER_BYTES as u64).read_to_end(&mut start)?;
    let (text, offset) = header_text(&start)?;
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    if brackets > MAX_BRACKETS {
        return Err(NpyError::Nested(brackets));
    }
    let header = NpyHeader::from_reader(&start[..])
        .map_err(|cause| damaged(cause.to_string().lines().next().unwrap_or_default()))?;
    let (element, big_endian) =
        element_of(&header.dtype()).ok_or_else(|| NpyError::OtherType(header.dtype().descr()))?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&side| side > 1).count() > 1 {
        return Err(NpyError::FortranOrder);
    }
    let len = header.shape().iter().fold(1u64, |len, &side| len.saturating_mul(side));
    let held = size.saturating_sub(offset) / element.size() as u64;
    if held < len {
        return Err(NpyError::CutShort { held, len });
    }
    Ok(Array { element, big_endian, len, offset })
}

fn damaged(cause: &str) -> NpyError {
    NpyError::Damaged(cause.into())
}

fn element_of(dtype: &DType) -> Option<(Element, bool)> {
    let DType::Plain(plain) = dtype else { return None };
    let letter = match plain.type_char() {
        TypeChar::Bool | TypeChar::Uint => 'u',
        TypeChar::Int => 'i',
        TypeChar::Float => 'f',
        _ => return None,
    };
    let element = Element::named(&format!("{letter}{}", plain.size_field().checked_mul(8)?))?;
    Some((element, plain.endianness() == Endianness::Big))
}

/// The header's Python literal, and where the elements start.
fn header_text(start: &[u8]) -> Result<(&[u8], u64), NpyError> {
    let (length, rest) = match start.strip_prefix(MAGIC).ok_or_else(|| damaged("it doesn't start as one"))? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err(damaged("it has no version that is known")),
    };
    let text = rest.get(..length as usize).ok_or_else(|| damaged("it is cut short, or too long"))?;
    Ok((text, (start.len() - rest.len() + text.len()) as u64))
}

//! The header of a .npy file.

use std::fs::File;
use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::base::element::Element;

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

pub(super) fn read_header(file: &File, size: u64) -> Result<Array, String> {
    let mut start = Vec::new();
    let read = file.take(MAX_HEADER_BYTES as u64).read_to_end(&mut start);
    read.map_err(|cause| format!("can't be read ({cause})"))?;
    let damaged = |cause: &str| format!("its .npy header is damaged ({cause}); save it again");
    let (text, offset) = header_text(&start).map_err(damaged)?;
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    if brackets > MAX_BRACKETS {
        return Err(format!(
            "its .npy header opens {brackets} brackets, so its dtype or shape is not a plain one; \
             save plain integers or floats, with array.astype"
        ));
    }
    let header = NpyHeader::from_reader(&start[..])
        .map_err(|cause| damaged(cause.to_string().lines().next().unwrap_or_default()))?;
    let (element, big_endian) = element_of(&header.dtype()).ok_or_else(|| {
        format!("its dtype is {}; save plain integers or floats, with array.astype", header.dtype().descr())
    })?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&side| side > 1).count() > 1 {
        return Err("it is in Fortran order; save numpy.ascontiguousarray(array) for row-major order, \
                    or array.T to keep the columns together"
            .to_owned());
    }
    let len = header.shape().iter().fold(1u64, |len, &side| len.saturating_mul(side));
    let held = size.saturating_sub(offset) / element.size() as u64;
    if held < len {
        return Err(format!("it is cut short, at {held} of {len} elements; save or copy it again"));
    }
    Ok(Array { element, big_endian, len, offset })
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
fn header_text(start: &[u8]) -> Result<(&[u8], u64), &'static str> {
    let (length, rest) = match start.strip_prefix(b"\x93NUMPY").ok_or("it doesn't start as one")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err("it has no version that is known"),
    };
    let text = rest.get(..length as usize).ok_or("it is cut short, or too long")?;
    Ok((text, (start.len() - rest.len() + text.len()) as u64))
}

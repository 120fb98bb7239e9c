//! Data files: .npy, or raw little-endian elements. Only a file that needs converting is read through.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::diagnostic::{Checked, Diagnostic, Span};
use super::scalar::{fits_float, integer_range, push_float, push_integer};
use crate::base::element::Element;
use crate::plan::RawData;

/// A file that a buffer names, found whole.
pub(super) struct DataFile {
    path: PathBuf,
    span: Span,
    size: u64,
    /// What a .npy file says of itself. A raw file says nothing.
    array: Option<Array>,
}

#[derive(Clone, Copy)]
struct Array {
    element: Element,
    big_endian: bool,
    len: u64,
    offset: u64,
}

/// A data file's elements, in the type of their buffer.
#[derive(Clone)]
pub(super) struct Data {
    pub raw: RawData,
    pub len: u64,
    pub span: Span,
}

impl DataFile {
    pub fn open(path: PathBuf, span: &Span) -> Checked<Self> {
        let wrong = |problem: String| Diagnostic::at(span, format!("{}: {problem}", path.display()));
        let metadata = path.metadata().map_err(|cause| {
            wrong(unreadable(&cause)).help("a data file's path is relative to the bench file")
        })?;
        if !metadata.is_file() {
            return Err(wrong("this is not a plain file".to_owned()).help("name a .npy or a raw file"));
        }
        let mut file = File::open(&path).map_err(|cause| wrong(unreadable(&cause)))?;
        let size = metadata.len();
        let array = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Some(read_header(&mut file, size).map_err(wrong)?),
            Some("npz") => {
                return Err(wrong("this is an archive; save one array with numpy.save".to_owned()));
            }
            _ => None,
        };
        Ok(Self { path, span: span.clone(), size, array })
    }

    pub fn element(&self) -> Option<Element> {
        self.array.map(|array| array.element)
    }

    /// The file as `element`s. A converted copy goes into `scratch`.
    pub fn data(&self, element: Element, scratch: &Path) -> Checked<Data> {
        let wrong =
            |problem: String| Diagnostic::at(&self.span, format!("{}: {problem}", self.path.display()));
        let len = self.array.map_or(self.size / element.size() as u64, |array| array.len);
        if self.array.is_none() && !self.size.is_multiple_of(element.size() as u64) {
            let problem = format!("its {} bytes are not a whole number of {}", self.size, element.name());
            return Err(wrong(problem).help("check `type`, and that the file is complete"));
        }
        if len == 0 {
            return Err(wrong("it holds no elements".to_owned()));
        }
        let raw = match self.array {
            Some(array) if array.element != element || array.big_endian => {
                let path = convert(&self.path, array, element, scratch)
                    .map_err(|cause| wrong(format!("can't be converted to {}: {cause}", element.name())))?;
                RawData { path, offset: 0 }
            }
            array => RawData { path: self.path.clone(), offset: array.map_or(0, |array| array.offset) },
        };
        Ok(Data { raw, len, span: self.span.clone() })
    }
}

fn unreadable(cause: &io::Error) -> String {
    format!("can't be read ({cause})")
}

fn read_header(file: &mut File, size: u64) -> Result<Array, String> {
    // NumPy itself refuses a longer header.
    const MAX_HEADER_BYTES: u64 = 10_000;
    let header = NpyHeader::from_reader(file.take(MAX_HEADER_BYTES)).map_err(|cause| {
        let cause = cause.to_string();
        format!("its .npy header is damaged ({}); save it again", cause.lines().next().unwrap_or_default())
    })?;
    let offset = file.stream_position().map_err(|cause| unreadable(&cause))?;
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

/// Streams the array into a new file of `to`. Floats are rounded; any other change of value is an error.
fn convert(path: &Path, array: Array, to: Element, scratch: &Path) -> io::Result<PathBuf> {
    let mut reader = BufReader::new(File::open(path)?);
    reader.seek(SeekFrom::Start(array.offset))?;
    let (file, converted) = tempfile::NamedTempFile::new_in(scratch)?.keep()?;
    let mut writer = BufWriter::new(file);
    let (from, mut bytes) = (array.element, Vec::new());
    for index in 0..array.len {
        let mut word = [0; 8];
        reader.read_exact(&mut word[..from.size()])?;
        if array.big_endian {
            word[..from.size()].reverse();
        }
        let (real, whole) = decode(from, u64::from_le_bytes(word));
        bytes.clear();
        match whole {
            _ if to.is_float() && (!real.is_finite() || fits_float(to, real)) => {
                push_float(to, real, &mut bytes)
            }
            Some(whole) if !to.is_float() && integer_range(to).contains(&whole) => {
                push_integer(to, whole, &mut bytes)
            }
            _ => {
                return Err(io::Error::other(format!(
                    "element {index} is {real:?}; use the type {}",
                    from.name()
                )));
            }
        }
        writer.write_all(&bytes)?;
    }
    writer.flush()?;
    Ok(converted)
}

/// An element's value, and the same exactly if it is whole.
fn decode(element: Element, bits: u64) -> (f64, Option<i128>) {
    let real = match element {
        Element::F16 => f16::from_bits(bits as u16).into(),
        Element::Bf16 => bf16::from_bits(bits as u16).into(),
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

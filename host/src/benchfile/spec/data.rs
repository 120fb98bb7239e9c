//! Data files: .npy, or raw little-endian elements in a .bin or .raw. Only a file that needs converting is read through.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::npy::{self, Array, read_header};
use super::scalar::{decode, holds_float, integer_range, push_float, push_integer};
use crate::base::element::Element;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::plan::RawData;

/// A file that a buffer names, found whole.
pub(crate) struct DataFile {
    path: PathBuf,
    span: Span,
    size: u64,
    /// What a .npy file says of itself. A raw file says nothing.
    array: Option<Array>,
}

/// A data file's elements, in the type of their buffer.
#[derive(Clone)]
pub(crate) struct Data {
    pub raw: RawData,
    /// The file as it was named. `raw` may be a converted copy.
    pub origin: PathBuf,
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
            return Err(wrong("this is not a plain file".to_owned()).help("name a .npy, .bin or .raw file"));
        }
        let file = File::open(&path).map_err(|cause| wrong(unreadable(&cause)))?;
        let size = metadata.len();
        let array = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Some(read_header(&file, size).map_err(|problem| wrong(problem.to_string()))?),
            Some("bin" | "raw") if npy::starts_as_one(&file) => {
                return Err(
                    wrong("this is a NumPy array, with a header".to_owned()).help("end its name in .npy")
                );
            }
            Some("bin" | "raw") => None,
            other => {
                let (problem, cure) = other_format(other.unwrap_or_default());
                return Err(wrong(problem.to_owned()).help(cure));
            }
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
        Ok(Data { raw, origin: self.path.clone(), len, span: self.span.clone() })
    }
}

/// Why a file with this extension isn't read, and the cure. Any bytes pass for raw elements, so a guess would go unnoticed.
fn other_format(extension: &str) -> (&'static str, &'static str) {
    match extension {
        "csv" | "tsv" | "txt" | "json" => (
            "this is text, and only binary arrays are read",
            "read it with numpy.loadtxt or json.load, and write a .npy file with numpy.save",
        ),
        "npz" => ("this is an archive of arrays", "save one array with numpy.save"),
        "safetensors" | "pt" | "pth" | "ckpt" | "pkl" | "gguf" | "onnx" | "h5" | "hdf5" | "mat"
        | "parquet" => (
            "this format holds a header and named arrays, not bare elements",
            "load the one that you want, and write a .npy file with numpy.save",
        ),
        "gz" | "bz2" | "xz" | "zst" | "zip" => {
            ("this file is compressed", "unpack it to a .npy, .bin or .raw file")
        }
        _ => (
            "its extension doesn't name a format that is read",
            "save it with numpy.save; or, if it holds bare little-endian elements, end its name in .bin or .raw",
        ),
    }
}

fn unreadable(cause: &io::Error) -> String {
    format!("can't be read ({cause})")
}

/// Streams the array into a new file of `to`. Floats are rounded; any other change of value is an error.
fn convert(path: &Path, array: Array, to: Element, scratch: &Path) -> io::Result<PathBuf> {
    // Every combination of words reads the file's buffers again, and shares one copy.
    let mut hasher = DefaultHasher::new();
    (path, to.name()).hash(&mut hasher);
    let converted = scratch.join(format!("{:016x}", hasher.finish()));
    if converted.exists() {
        return Ok(converted);
    }
    let mut reader = BufReader::new(File::open(path)?);
    reader.seek(SeekFrom::Start(array.offset))?;
    let mut writer = BufWriter::new(File::create_new(&converted)?);
    let from = array.element;
    let mut bytes = Vec::new();
    for index in 0..array.len {
        let mut word = [0; 8];
        reader.read_exact(&mut word[..from.size()])?;
        if array.big_endian {
            word[..from.size()].reverse();
        }
        let (real, whole) = decode(from, u64::from_le_bytes(word));
        bytes.clear();
        match whole {
            _ if to.is_float() && holds_float(to, real) => push_float(to, real, &mut bytes),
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

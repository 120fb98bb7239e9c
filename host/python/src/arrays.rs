//! Arrays, as DLPack and the CUDA array interface describe them.

use dlpark::ffi::{DLDataType, DLDataTypeCode as Kind, DLDeviceType, DLManagedTensor};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyComplex, PyInt};
use warpwatch::callables::{self, Element};

/// It doesn't keep its memory alive. The package holds the object that it describes.
#[pyclass(frozen, from_py_object, module = "warpwatch._native")]
#[derive(Clone)]
pub struct Array(pub callables::Array);

/// An array of items, each of which is one or more elements.
struct Layout {
    kind: Kind,
    item_bytes: usize,
    shape: Vec<u64>,
    /// In bytes. None if it is row-major.
    strides: Option<Vec<i64>>,
}

impl Layout {
    /// `typestr` is NumPy's, such as `<f4`, or the name of a type that NumPy lacks.
    fn of_typestr(typestr: &str, shape: Vec<u64>, strides: Option<Vec<i64>>) -> PyResult<Self> {
        let (kind, item_bytes) = match typestr {
            "bfloat16" => (Kind::BFLOAT, 2),
            "float8_e4m3fn" => (Kind::FLOAT8_E4M3FN, 1),
            "float8_e5m2" => (Kind::FLOAT8_E5M2, 1),
            _ => numpy_type(typestr).ok_or_else(|| {
                PyBufferError::new_err(format!(
                    "its type, {typestr}, isn't known; convert it, or view it as bytes"
                ))
            })?,
        };
        if strides.as_ref().is_some_and(|strides| strides.len() != shape.len()) {
            return Err(PyBufferError::new_err("its strides don't match its shape"));
        }
        Ok(Self { kind, item_bytes, shape, strides })
    }

    /// A complex number is two floats. A record, or a number that the checks can't decode, is its bytes.
    fn element(&self) -> Element {
        let element = match (self.kind, self.item_bytes) {
            (Kind::INT, 1) => Element::I8,
            (Kind::INT, 2) => Element::I16,
            (Kind::INT, 4) => Element::I32,
            (Kind::INT, 8) => Element::I64,
            (Kind::UINT, 2) => Element::U16,
            (Kind::UINT, 4) => Element::U32,
            (Kind::UINT, 8) => Element::U64,
            (Kind::FLOAT, 2) | (Kind::COMPLEX, 4) => Element::F16,
            (Kind::FLOAT, 4) | (Kind::COMPLEX, 8) => Element::F32,
            (Kind::FLOAT, 8) | (Kind::COMPLEX, 16) => Element::F64,
            (Kind::BFLOAT, 2) => Element::Bf16,
            (Kind::FLOAT8_E4M3FN, 1) => Element::F8e4m3,
            (Kind::FLOAT8_E5M2, 1) => Element::F8e5m2,
            _ => Element::U8,
        };
        let is_aligned = self.strides.iter().flatten().all(|stride| stride % element.size() as i64 == 0);
        if is_aligned { element } else { Element::U8 }
    }

    fn row_major_strides(&self) -> Vec<i64> {
        let stride = |axis: usize| self.shape[axis + 1..].iter().product::<u64>() * self.item_bytes as u64;
        (0..self.shape.len()).map(|axis| stride(axis) as i64).collect()
    }

    fn on_device(&self, address: u64) -> PyResult<Array> {
        if address == 0 && !self.shape.contains(&0) {
            return Err(no_memory());
        }
        let element = self.element();
        let strides = self.strides.clone().unwrap_or_else(|| self.row_major_strides());
        let steps = strides.into_iter().map(|stride| stride / element.size() as i64);
        let within_item = ((self.item_bytes / element.size()) as u64, 1);
        let axes = self.shape.iter().copied().zip(steps).chain([within_item]).collect();
        // SAFETY: a framework has vouched for the memory, and the package holds its owner while this is in use.
        let array = unsafe { callables::Array::on_device(address, element, axes) };
        Ok(Array(array.with_shape(self.shape.clone())))
    }

    fn holding(&self, bytes: Vec<u8>) -> Array {
        Array(callables::Array::on_host(self.element(), bytes).with_shape(self.shape.clone()))
    }

    /// # Safety
    /// It describes host memory at `first`.
    unsafe fn on_host(&self, first: *const u8) -> PyResult<Array> {
        let len = self.shape.iter().product::<u64>() as usize * self.item_bytes;
        if len == 0 {
            return Ok(self.holding(Vec::new()));
        }
        if first.is_null() {
            return Err(no_memory());
        }
        let strides = self.strides.iter().flatten().zip(self.row_major_strides());
        if strides.zip(&self.shape).any(|((&stride, dense), &extent)| extent > 1 && stride != dense) {
            return Err(PyBufferError::new_err("it is a strided view on the host; make it contiguous"));
        }
        // SAFETY: a row-major array covers just these bytes.
        Ok(self.holding(unsafe { std::slice::from_raw_parts(first, len) }.to_vec()))
    }
}

/// None for objects, text and big-endian numbers.
fn numpy_type(typestr: &str) -> Option<(Kind, usize)> {
    let (letter, rest) = typestr.strip_prefix(['<', '|', '='])?.split_at_checked(1)?;
    let kind = match letter {
        "i" => Kind::INT,
        "u" => Kind::UINT,
        "f" => Kind::FLOAT,
        "c" => Kind::COMPLEX,
        "b" | "m" | "M" | "S" | "V" => Kind::OPAQUEHANDLE,
        _ => return None,
    };
    Some((kind, rest.split('[').next()?.parse().ok()?))
}

fn no_memory() -> PyErr {
    PyBufferError::new_err("its address is null; use the arrays that hold its data")
}

#[pymethods]
impl Array {
    #[staticmethod]
    fn from_dlpack(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        let managed = capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLManagedTensor>();
        // SAFETY: a capsule of that name holds such a tensor, until it is consumed or freed.
        let tensor = unsafe { &managed.as_ref().dl_tensor };
        let for_each_axis = |values: *mut i64| {
            // SAFETY: the shape and the strides have `ndim` values each, unless they are null.
            (!values.is_null()).then(|| unsafe { std::slice::from_raw_parts(values, tensor.ndim as usize) })
        };
        let DLDataType { code, bits, lanes } = tensor.dtype;
        let item_bits = usize::from(bits) * usize::from(lanes);
        if !item_bits.is_multiple_of(8) {
            return Err(PyBufferError::new_err("its items are packed into parts of bytes; view it as bytes"));
        }
        let item_bytes = item_bits / 8;
        let layout = Layout {
            kind: if lanes == 1 { code } else { Kind::OPAQUEHANDLE },
            item_bytes,
            shape: for_each_axis(tensor.shape).into_iter().flatten().map(|&extent| extent as u64).collect(),
            strides: for_each_axis(tensor.strides)
                .map(|steps| steps.iter().map(|step| step * item_bytes as i64).collect()),
        };
        let offset = if tensor.data.is_null() { 0 } else { tensor.byte_offset as usize };
        let first = tensor.data.cast::<u8>().wrapping_add(offset);
        match tensor.device.device_type {
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => layout.on_device(first.addr() as u64),
            // SAFETY: the tensor says that it is on the host.
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => unsafe { layout.on_host(first) },
            _ => Err(PyBufferError::new_err("it is on neither a CUDA device nor the host")),
        }
    }

    #[staticmethod]
    fn from_interface(
        address: u64,
        typestr: &str,
        shape: Vec<u64>,
        strides: Option<Vec<i64>>,
    ) -> PyResult<Self> {
        Layout::of_typestr(typestr, shape, strides)?.on_device(address)
    }

    /// `contents` is in row-major order.
    #[staticmethod]
    fn from_bytes(contents: &[u8], typestr: &str, shape: Vec<u64>) -> PyResult<Self> {
        Ok(Layout::of_typestr(typestr, shape, None)?.holding(contents.to_vec()))
    }

    /// A Python float has mostly come from single precision, and is compared as that.
    #[staticmethod]
    fn of_number(value: &Bound<PyAny>) -> PyResult<Self> {
        let single = |value: f64| (value as f32).to_le_bytes();
        let (element, bytes) = if value.is_instance_of::<PyInt>() {
            (Element::I64, value.extract::<i64>()?.to_le_bytes().to_vec())
        } else if let Ok(complex) = value.cast::<PyComplex>() {
            (Element::F32, [single(complex.real()), single(complex.imag())].concat())
        } else {
            (Element::F32, single(value.extract()?).to_vec())
        };
        Ok(Self(callables::Array::on_host(element, bytes).with_shape(Vec::new())))
    }

    fn negated(&self, real: bool, imaginary: bool) -> PyResult<Self> {
        let unsigned = || PyBufferError::new_err("it is a negated view of integers; use `resolve_neg()`");
        self.0.clone().negated(real, imaginary).map(Self).ok_or_else(unsigned)
    }

    fn whole(&self) -> Self {
        Self(self.0.clone().whole())
    }

    #[getter]
    fn address(&self) -> Option<u64> {
        self.0.address()
    }

    #[getter]
    fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

//! Functions and arrays as a framework such as PyTorch has them, for `warpwatch::callables`.

use std::ops::Range;

use cust::error::CudaResult;
use cust::prelude::*;
use cust::sys::CUstream;
use warpwatch::callables::{Array, Callable, Code, Element, Hazards};
use warpwatch::{Error, Result};

use super::program::{LEN, PTX, Scale, address, floats};

/// What a function is told about one call.
pub struct Call {
    /// The framework's current one.
    pub stream: CUstream,
    /// Room for a result, as the framework's allocator gives it.
    pub fresh: u64,
}

type Body = Box<dyn FnMut(&Call) -> Result<Vec<Array>>>;

pub struct Function {
    body: Body,
    has_ptx: bool,
    returned: Vec<Array>,
    /// Calls take turns at these, since a result outlives the next call.
    pool: [DeviceBuffer<f32>; 2],
    /// One for each recorded call.
    reserved: Vec<DeviceBuffer<f32>>,
    is_recording: bool,
}

impl Function {
    /// `body` gives the arrays that it returns.
    pub fn new(body: impl FnMut(&Call) -> Result<Vec<Array>> + 'static) -> Self {
        Self {
            body: Box::new(body),
            has_ptx: false,
            returned: Vec::new(),
            pool: [floats(0.0), floats(0.0)],
            reserved: Vec::new(),
            is_recording: false,
        }
    }

    /// One that makes these launches, and returns nothing.
    pub fn launching<const COUNT: usize>(launches: [Scale; COUNT]) -> Self {
        Self::new(move |call| {
            launches.iter().try_for_each(|launch| raising(launch.launch(call.stream))).map(|()| Vec::new())
        })
    }

    /// One that makes this launch into a new array, and returns that.
    pub fn returning(launch: Scale) -> Self {
        Self::new(move |call| {
            raising(Scale { y: call.fresh, ..launch }.launch(call.stream)).map(|()| vec![whole(call.fresh)])
        })
    }

    pub fn with_ptx(self, has_ptx: bool) -> Self {
        Self { has_ptx, ..self }
    }
}

impl Callable for Function {
    fn call(&mut self, stream: Option<u64>) -> Result<()> {
        self.pool.swap(0, 1);
        let fresh = self.reserved.last().filter(|_| self.is_recording).unwrap_or(&self.pool[0]);
        self.returned =
            (self.body)(&Call { stream: stream.unwrap_or(0) as CUstream, fresh: address(fresh) })?;
        Ok(())
    }

    fn call_repeatedly(&mut self, count: usize) -> Result<()> {
        let call = Call { stream: std::ptr::null_mut(), fresh: address(&self.pool[1]) };
        (0..count).try_for_each(|_| (self.body)(&call).map(drop))
    }

    fn returned(&mut self) -> Result<Vec<(String, Array)>> {
        Ok(self.returned.iter().map(|array| ("result".to_owned(), array.clone())).collect())
    }

    fn begin_recording(&mut self, _stream: u64) -> Result<bool> {
        self.reserved.push(floats(0.0));
        self.is_recording = true;
        Ok(false)
    }

    fn end_recording(&mut self) -> Result<Vec<Range<u64>>> {
        self.is_recording = false;
        let span = |array| address(array)..address(array) + 4 * u64::from(LEN);
        Ok(self.reserved.last().map(|array| span(array)).into_iter().collect())
    }

    fn hazards(&mut self) -> Result<Hazards> {
        Ok(Hazards::default())
    }

    fn is_operator(&mut self, _symbol: &str) -> bool {
        true
    }

    fn code(&mut self, _symbol: &str, _function: u64) -> Option<Code> {
        self.has_ptx.then(|| Code::Ptx(PTX.to_owned()))
    }
}

/// A framework raises an exception when the driver refuses a call.
pub fn raising(result: CudaResult<()>) -> Result<()> {
    result.map_err(|_| exception())
}

pub fn exception() -> Error {
    Error::Input("it raised RuntimeError".into())
}

/// Floats from `first` on. Each axis has its length and its step.
pub fn view(first: u64, axes: &[(u64, i64)]) -> Array {
    // SAFETY: the scripted driver checks every access.
    unsafe { Array::on_device(first, Element::F32, axes.to_vec()) }
}

/// All of an allocation of [`LEN`] floats.
pub fn whole(first: u64) -> Array {
    view(first, &[(LEN.into(), 1)]).whole()
}

//! Python's side of a [`Callable`], which is an `Adapter` of `_adapter.py`.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use warpwatch::callables::{self, Callable, Code, Hazards, Precision};
use warpwatch::{Error, Result};

use crate::arrays::Array;
use crate::errors::{Failure, raised};

/// Keeps an exception that ends the whole comparison, such as Ctrl-C's, until the caller's arrays are set back.
#[derive(Clone, Default)]
pub struct Escape(Rc<RefCell<Option<PyErr>>>);

impl Escape {
    /// A `Failure` is only the candidate's.
    fn catch<T>(&self, act: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| {
            act(py).map_err(|exception| {
                if exception.is_instance_of::<Failure>(py) {
                    return Error::Gpu(exception.value(py).to_string().into());
                }
                self.0.borrow_mut().get_or_insert(exception);
                Error::Interrupted
            })
        })
    }

    /// Tells whether to stop. `poll` raises once the comparison is to end.
    pub fn interruption(&self, poll: Py<PyAny>) -> impl Fn() -> bool + use<> {
        let escape = self.clone();
        move || escape.catch(|py| poll.call0(py)).is_err() || escape.0.borrow().is_some()
    }

    pub fn or<T>(self, outcome: Result<T>) -> PyResult<T> {
        self.0.take().map_or_else(|| outcome.map_err(raised), Err)
    }
}

pub struct Adapter {
    pub object: Py<PyAny>,
    pub escape: Escape,
}

impl Adapter {
    fn ask<T>(&self, method: &str, args: impl for<'py> PyCallArgs<'py>) -> Result<T>
    where
        T: for<'a, 'py> FromPyObject<'a, 'py>,
    {
        self.escape.catch(|py| self.object.bind(py).call_method1(method, args)?.extract().map_err(Into::into))
    }

    fn arrays(
        &self,
        method: &str,
        args: impl for<'py> PyCallArgs<'py>,
    ) -> Result<Vec<(String, callables::Array)>> {
        let named: Vec<(String, Array)> = self.ask(method, args)?;
        Ok(named.into_iter().map(|(name, array)| (name, array.0)).collect())
    }
}

#[derive(FromPyObject)]
enum Found {
    Ptx(String),
    Binary(PyBackedBytes),
}

impl Callable for Adapter {
    fn call(&mut self, stream: Option<u64>) -> Result<()> {
        self.escape.catch(|py| self.object.call_method1(py, pyo3::intern!(py, "call"), (stream,)).map(drop))
    }

    fn call_repeatedly(&mut self, count: usize) -> Result<()> {
        self.escape.catch(|py| {
            self.object.call_method1(py, pyo3::intern!(py, "call_repeatedly"), (count,)).map(drop)
        })
    }

    fn returned(&mut self) -> Result<Vec<(String, callables::Array)>> {
        self.arrays("returned", ())
    }

    fn begin_recording(&mut self, stream: u64) -> Result<bool> {
        self.ask("begin_recording", (stream,))
    }

    fn end_recording(&mut self) -> Result<Vec<Range<u64>>> {
        let allocations: Vec<(u64, u64)> = self.ask("end_recording", ())?;
        Ok(allocations.into_iter().map(|(address, bytes)| address..address + bytes).collect())
    }

    fn hazards(&mut self) -> Result<Hazards> {
        let mut hazards = Hazards::default();
        (hazards.may_stop, hazards.makes_indices, hazards.indexes) = self.ask("hazards", ())?;
        Ok(hazards)
    }

    fn operators(&mut self) -> Vec<(String, Range<usize>)> {
        let made: Vec<(String, usize, usize)> = self.ask("operators", ()).unwrap_or_default();
        made.into_iter().map(|(name, start, end)| (name, start..end)).collect()
    }

    fn never_has_code(&mut self) -> bool {
        self.ask("never_has_code", ()).unwrap_or(false)
    }

    fn is_operator(&mut self, symbol: &str) -> bool {
        self.ask("is_operator", (symbol,)).unwrap_or(false)
    }

    fn call_in(&mut self, precision: Precision) -> Result<Vec<(String, callables::Array)>> {
        let name = match precision {
            Precision::Double => "double",
            Precision::Tf32 => "tf32",
        };
        self.arrays("call_in", (name,))
    }

    fn is_accepted(&mut self) -> Result<bool> {
        self.ask("is_accepted", ())
    }

    fn code(&mut self, symbol: &str, function: u64) -> Option<Code> {
        Some(match self.ask::<Option<Found>>("code", (symbol, function)).ok()?? {
            Found::Ptx(text) => Code::Ptx(text),
            Found::Binary(bytes) => Code::Binary(bytes.to_vec()),
        })
    }
}

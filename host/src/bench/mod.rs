//! The library's way in: times launch closures on the caller's own context and buffers.

pub mod callables;
#[cfg(feature = "cli")]
pub mod exports;
mod handle;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cust::error::CudaResult;
use cust::memory::{DeviceCopy, DeviceSlice};
use cust::stream::Stream;
pub use handle::Gpu;

use crate::base::element::Element;
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, Quotable};
use crate::gpu::{self, Region};
use crate::plan::{Buffer, Comparison, Domain, Fill, Tolerance};
use crate::results::{Allowances, Cache, ConditionName, FindingCode, Results};
use crate::session::Session;
use crate::session::closures::{self, Closures, Entry};

/// Compares launch closures on the current cust context.
///
/// A closure enqueues its work, one kernel or several, on the stream that it is given. Its launches are
/// recorded into a CUDA graph, so it must not wait, allocate or use another stream. If its first few calls
/// record the same work, that graph is what is sampled. If not, as when it rotates its own buffers, it is called
/// again for every sample. Either way it is also called back to back, for the time of an eager loop. See the crate's documentation for an example.
#[must_use = "nothing is measured until `run` is called"]
pub struct Bench<'a> {
    closures: Closures<'a>,
    /// The kernels that the last `ptx` was for.
    ptx_for: Range<usize>,
    /// Told when it is run.
    mistake: Option<Error>,
}

/// An element type whose buffers can be checked.
pub trait Scalar: DeviceCopy {
    #[doc(hidden)]
    const ELEMENT: Element;
}

macro_rules! scalars {
    ($($type:ty: $element:ident),*) => { $(impl Scalar for $type { const ELEMENT: Element = Element::$element; })* };
}
scalars!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64, f32: F32, f64: F64);

impl<'a> Bench<'a> {
    /// A comparison in a steady stream of launches, a margin of 1% and at most a second of sampling.
    pub fn new(name: impl Into<String>) -> Self {
        let mut closures = Closures::default();
        closures.problem.name = name.into();
        Self { closures, ptx_for: 0..0, mistake: None }
    }

    /// Adds a kernel. The first is the baseline.
    pub fn kernel(
        mut self,
        name: impl Into<String>,
        launch: impl FnMut(&Stream) -> CudaResult<()> + 'a,
    ) -> Self {
        self.closures.entries.push(Entry {
            name: name.into(),
            launch: Box::new(launch),
            modules: Vec::new(),
        });
        self
    }

    /// The PTX that the kernels added since the last `ptx` were loaded from, which gets them checked for races and
    /// gives them measured causes. Call it again at once for each further module of theirs.
    pub fn ptx(mut self, text: &str) -> Self {
        let entries = &mut self.closures.entries;
        if self.ptx_for.end < entries.len() {
            self.ptx_for = self.ptx_for.end..entries.len();
        }
        let image = Image::Ptx(text.trim_end_matches('\0').to_owned());
        let module = Arc::new(Module::new("the closure's PTX", image).quoting(Quotable::Anything));
        if entries.is_empty() {
            self.mistake = Some(Error::Input(
                "`ptx` comes before any kernel; put it after the kernels that it is for".into(),
            ));
        }
        for entry in &mut entries[self.ptx_for.clone()] {
            entry.modules.push(module.clone());
        }
        self
    }

    /// A buffer that the kernels read. If one of them writes it, it is set back to its present contents before
    /// every launch and at the end. This takes room for a copy of it.
    pub fn input<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        self.with_buffer(buffer, false, Some(Fill::Existing))
    }

    /// A buffer that every kernel writes in full. It is poisoned, and then checked against the baseline's.
    pub fn output<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        self.with_buffer(buffer, true, None)
    }

    /// A buffer that the kernels update. It is set back to its present contents before every launch, and
    /// checked against the baseline's.
    pub fn in_place<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        self.with_buffer(buffer, true, Some(Fill::Existing))
    }

    /// An input that the kernels may use as they like. What they leave in it isn't compared, as it is for an
    /// [`input`](Self::input) that the baseline writes.
    pub fn scratch<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        let mut bench = self.input(buffer);
        if let Some(added) = bench.closures.problem.buffers.last_mut() {
            added.is_scratch = true;
        }
        bench
    }

    fn with_buffer<T: Scalar>(
        mut self,
        buffer: &'a DeviceSlice<T>,
        output: bool,
        fill: Option<Fill>,
    ) -> Self {
        let Comparison { buffers, risks_faults, .. } = &mut self.closures.problem;
        let number = buffers.iter().filter(|other| other.output == output).count() + 1;
        let name = format!("{} {number}", if output { "output" } else { "input" });
        // `any_floats` vouched only for those before it.
        let domain = if *risks_faults { Domain::AsFilled } else { Domain::Open };
        buffers.push(Buffer { fill, output, domain, ..Buffer::new(name, T::ELEMENT, buffer.len() as u64) });
        self.closures.regions.push(Region::of_slice(buffer));
        self
    }

    /// Says that the kernels are safe on any finite floats in the buffers named so far. They are then compared on
    /// negative and large ones even where their [`ptx`](Self::ptx) doesn't show that to be safe.
    pub fn any_floats(mut self) -> Self {
        self.closures.problem.risks_faults = true;
        for buffer in &mut self.closures.problem.buffers {
            if matches!(buffer.domain, Domain::Open | Domain::AsFilled) {
                buffer.domain = Domain::AnyFloats;
            }
        }
        self
    }

    /// Says that the buffer that was named last only ever holds values in this range, so that no wider ones are tried.
    pub fn domain(mut self, values: Range<f64>) -> Self {
        let is_a_range = (values.end - values.start).is_normal() && !values.is_empty();
        match self.closures.problem.buffers.last_mut() {
            Some(buffer) if is_a_range => buffer.domain = Domain::Range(values.start, values.end),
            _ => {
                self.mistake = Some(Error::Input(
                    "`domain` takes a finite range that isn't empty, after its buffer".into(),
                ))
            }
        }
        self
    }

    /// Makes warnings of the faults with this code.
    pub fn allow(mut self, code: FindingCode) -> Self {
        let allowed = &mut self.closures.settings.allowed;
        match Allowances::of(code.word()) {
            Ok(more) => *allowed = allowed.and(more),
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    /// An element passes when `|got - baseline| <= atol + rtol * |baseline|`.
    pub fn tolerance(mut self, rtol: f64, atol: f64) -> Self {
        self.closures.problem.tolerance = Tolerance { rtol: Some(rtol), atol: Some(atol) };
        self
    }

    /// The bytes that one launch moves, for throughput.
    pub fn bytes(mut self, bytes: u64) -> Self {
        self.closures.problem.bytes = Some(bytes as f64);
        self
    }

    /// The operations that one launch does, for throughput.
    pub fn flops(mut self, flops: u64) -> Self {
        self.closures.problem.flops = Some(flops as f64);
        self
    }

    /// What L2 holds when a timed launch starts.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.closures.settings.cache = cache;
        self
    }

    /// Lets this one condition decide the verdicts, for a caller who knows how the kernels will be run.
    pub fn judge(mut self, condition: ConditionName) -> Self {
        self.closures.settings.judge = Some(condition);
        self
    }

    /// The share by which two times may differ and still be called the same, such as 0.01.
    pub fn margin(mut self, margin: f64) -> Self {
        self.closures.settings.margin = margin;
        self
    }

    /// Sampling stops here even if the verdict isn't settled. A pair that is nearly `same` gets up to five times this.
    pub fn max_time(mut self, max_time: Duration) -> Self {
        self.closures.settings.max_time = max_time.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Repeats the order of an earlier run's launches.
    pub fn seed(mut self, seed: u32) -> Self {
        self.closures.settings.seed = seed;
        self
    }

    /// Checks, times and explains the kernels, in this process.
    ///
    /// # Errors
    /// If no context is current, a closure can't be recorded, or a kernel faults.
    pub fn run(self) -> Result<Results> {
        self.validate()?;
        gpu::own_calls(|| {
            closures::compare(&mut Session::in_this_process(gpu::Gpu::on_current_context()?), self.closures)
        })
    }

    /// As [`run`](Self::run), on a GPU that is kept ready from one comparison to the next.
    ///
    /// # Errors
    /// If a closure can't be recorded, or a kernel faults.
    pub fn run_on(self, gpu: &mut Gpu) -> Result<Results> {
        self.validate()?;
        gpu.in_session(|session| closures::compare(session, self.closures))
    }

    fn validate(&self) -> Result<()> {
        let Closures { entries: kernels, problem, regions, .. } = &self.closures;
        self.mistake.clone().map_or(Ok(()), Err)?;
        let names: HashSet<_> = kernels.iter().map(|kernel| &kernel.name).collect();
        if names.is_empty() || names.len() < kernels.len() {
            return Err(Error::Input(
                "a bench needs at least one kernel, and a different name for each".into(),
            ));
        }
        let of_kind =
            |output| problem.buffers.iter().zip(regions).filter(move |(buffer, _)| buffer.output == output);
        for (input, read) in of_kind(false) {
            if let Some((output, _)) = of_kind(true).find(|(_, written)| written.overlaps(*read)) {
                return Err(Error::Input(format!(
                    "{} overlaps {}; name a buffer that is both read and written once, with `in_place`",
                    input.name, output.name
                )));
            }
        }
        Ok(())
    }
}

//! The library's way in: times launch closures on the caller's own context and buffers.

use std::time::Duration;

use cust::context::CurrentContext;
use cust::error::CudaResult;
use cust::memory::{DeviceCopy, DeviceSlice};
use cust::stream::Stream;

use super::arena::Arena;
use super::driver::Doing;
use super::memory::Region;
use super::stopwatch::Graph;
use super::trial::{Competitor, Launcher, Trial};
use super::{device, peaks};
use crate::diagnose::{self, Case, Subject};
use crate::error::{Error, Result};
use crate::measure::Settings;
use crate::outcome::{KernelOutcome, Outcome};
use crate::plan::{Buffer, Comparison, Element, Reference};
use crate::results::{Cache, FirstLaunch, Results};

/// Compares launch closures on the current cust context.
///
/// A closure enqueues its work, one kernel or several, on the stream that it is given. Its launches are
/// recorded into a CUDA graph, so it must not wait, allocate or use another stream. See the crate's
/// documentation for an example.
#[must_use = "nothing is measured until `run` is called"]
pub struct Bench<'a> {
    comparison: Comparison,
    settings: Settings,
    kernels: Vec<(String, Closure<'a>)>,
    /// For each of the comparison's buffers: where it is, and whether it is restored rather than poisoned.
    outputs: Vec<(Region, bool)>,
}

type Closure<'a> = Box<dyn FnMut(&Stream) -> CudaResult<()> + 'a>;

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
    /// A comparison with a cold cache, a margin of 1% and at most a second of sampling.
    pub fn new(name: impl Into<String>) -> Self {
        let comparison = Comparison { name: name.into(), ..Comparison::default() };
        Self { comparison, settings: Settings::default(), kernels: Vec::new(), outputs: Vec::new() }
    }

    /// Adds a kernel. The first is the baseline.
    pub fn kernel(
        mut self,
        name: impl Into<String>,
        launch: impl FnMut(&Stream) -> CudaResult<()> + 'a,
    ) -> Self {
        self.kernels.push((name.into(), Box::new(launch)));
        self
    }

    /// A buffer that every kernel writes in full. It is poisoned, and then checked against the baseline's.
    pub fn output<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        self.watch(buffer, false)
    }

    /// A buffer that the kernels update. It is set back to its present contents before every launch, and
    /// checked against the baseline's.
    pub fn in_place<T: Scalar>(self, buffer: &'a DeviceSlice<T>) -> Self {
        self.watch(buffer, true)
    }

    fn watch<T: Scalar>(mut self, buffer: &'a DeviceSlice<T>, in_place: bool) -> Self {
        let (name, len) = (format!("output {}", self.outputs.len() + 1), buffer.len());
        self.comparison.buffers.push(Buffer {
            name,
            element: T::ELEMENT,
            len: len as u64,
            fill: None,
            output: true,
            expected: None,
        });
        self.outputs
            .push((Region { address: buffer.as_device_ptr().as_raw(), len: len * size_of::<T>() }, in_place));
        self
    }

    /// An element passes when `|got - baseline| <= atol + rtol * |baseline|`.
    pub fn tolerance(mut self, rtol: f64, atol: f64) -> Self {
        (self.comparison.tolerance.rtol, self.comparison.tolerance.atol) = (Some(rtol), Some(atol));
        self
    }

    /// The bytes that one launch moves, for throughput.
    pub fn bytes(mut self, bytes: u64) -> Self {
        self.comparison.bytes = Some(bytes as f64);
        self
    }

    /// The operations that one launch does, for throughput.
    pub fn flops(mut self, flops: u64) -> Self {
        self.comparison.flops = Some(flops as f64);
        self
    }

    /// What L2 holds when a timed launch starts.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.settings.cache = cache;
        self
    }

    /// The share by which two times may differ and still be called the same, such as 0.01.
    pub fn margin(mut self, margin: f64) -> Self {
        self.settings.margin = margin;
        self
    }

    /// Sampling stops here even if the verdict isn't settled.
    pub fn max_time(mut self, max_time: Duration) -> Self {
        self.settings.max_time = max_time.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Repeats the order of an earlier run's launches.
    pub fn seed(mut self, seed: u32) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Checks and times the kernels, in this process.
    ///
    /// # Errors
    /// If no context is current, a closure can't be recorded, or a kernel faults.
    pub fn run(self) -> Result<Results> {
        let Self { comparison, settings, kernels, outputs } = self;
        let names: Vec<_> = kernels.iter().map(|(name, _)| name.clone()).collect();
        if names.is_empty() || (1..names.len()).any(|index| names[..index].contains(&names[index])) {
            return Err(Error::Input(
                "a bench needs at least one kernel, and a different name for each".into(),
            ));
        }
        device::find(0)?;
        let mut device =
            device::describe(CurrentContext::get_device().doing("finding the current context")?)?;
        let rig = peaks::warm_rig(&device)?;
        if comparison.bytes.or(comparison.flops).is_some() {
            device.peaks = peaks::measure(&rig, &device).ok();
        }
        CurrentContext::synchronize().doing("waiting for earlier work")?;
        let mut arena = Arena::default();
        for (buffer, &(region, in_place)) in comparison.buffers.iter().zip(&outputs) {
            arena.adopt(buffer.clone(), region, in_place, &rig)?;
        }
        let against = |index: usize| (index > 0).then_some(0);
        let mut competitors = Vec::new();
        for (index, (name, closure)) in kernels.into_iter().enumerate() {
            competitors.push(Some(Competitor {
                launcher: recordable(name, closure, &rig.recording)?,
                lighter: None,
                against: against(index),
                outputs: (0..outputs.len()).collect(),
                reference: Reference::Shared,
                footprint: None,
                loading: Some(FirstLaunch::default()),
            }));
        }
        let mut outcome =
            Outcome { kernels: vec![KernelOutcome::default(); names.len()], ..Outcome::default() };
        let (tolerance, l2) = (comparison.tolerance, device.l2_bytes);
        let mut trial = Trial { rig: &rig, arena: &mut arena, competitors, tolerance, l2, observer: &() };
        trial.check(&mut outcome)?;
        trial.time(&mut outcome, &settings, false)?;

        let subject = |(index, name)| Subject { name, against: against(index), plan: None, facts: None };
        let subjects: Vec<_> = names.iter().map(String::as_str).enumerate().map(subject).collect();
        let case = Case {
            comparison: &comparison,
            subjects: &subjects,
            outcome: &outcome,
            device: Some(&device),
            arch: device.arch(),
            settings: &settings,
        };
        let comparisons = vec![diagnose::diagnose(&case)];
        Ok(Results::of(Some(device), &settings, comparisons))
    }
}

/// Refuses a closure that couldn't be timed.
fn recordable<'a>(name: String, mut closure: Closure<'a>, stream: &Stream) -> Result<Launcher<'a>> {
    const CURE: &str = "a closure must launch on the stream that it is given, and neither wait nor allocate";
    let action = format!("launching {name}");
    let mut launch = move |stream: &Stream| closure(stream).doing(&action);
    if Graph::record(stream, &mut launch)
        .map_err(|cause| Error::Input(format!("{cause}; {CURE}")))?
        .is_empty()?
    {
        return Err(Error::Input(format!("{name} launched nothing on its stream; {CURE}")));
    }
    Ok(Launcher { launch: Box::new(launch), symbols: Vec::new() })
}

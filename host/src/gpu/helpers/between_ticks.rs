//! The stamps around a timed span, which on a coarse timer are those of [`gpu_kernels::between_ticks`].

use crate::base::builtin;
use crate::base::error::{Error, Result};
use crate::base::units::{Dim3, Micros};
use crate::gpu::launch::{Call, Function, Program};
use crate::measure::ClockProbe;

/// For tests: makes the stamps see a timer that ticks only every so many nanoseconds.
const PRETENDED_TICK: &str = "WARPWATCH_TICK_NS";
/// An H100's timer ticks every 0.032 µs, and an A100's every 1.024.
const COARSE: Micros = Micros(0.1);
/// About one turn of the loop that watches the timer. A slower loop shows as spread in the samples.
const RESOLUTION: Micros = Micros(0.032);

pub(crate) struct BetweenTicks {
    start: Function,
    end: Function,
    /// The bits of the timer that the stamps see.
    mask: u64,
    tick: Micros,
    _program: Program,
}

impl BetweenTicks {
    /// None for a timer that is fine enough as it is.
    pub fn if_needed(measured_tick: Micros) -> Result<Option<Self>> {
        let pretended_ns = pretended_tick_ns()?.unwrap_or(1);
        let tick = Micros(measured_tick.0.max(pretended_ns as f64 / 1e3));
        if tick <= COARSE {
            return Ok(None);
        }
        let program = Program::load(&builtin::between_ticks())?;
        Ok(Some(Self {
            start: program.function("stamp_start")?,
            end: program.function("stamp_end")?,
            mask: !(pretended_ns - 1),
            tick,
            _program: program,
        }))
    }

    /// A probe, with what these stamps make of the timer.
    pub fn amend(&self, probe: ClockProbe) -> ClockProbe {
        ClockProbe { tick: RESOLUTION, timer_tick: self.tick, ..probe }
    }

    pub fn start(&self, address: u64) -> Call {
        self.start.call(Dim3::x(1), Dim3::x(1), &[address, self.mask])
    }

    pub fn end(&self, address: u64) -> Call {
        self.end.call(Dim3::x(1), Dim3::x(1), &[address, self.mask])
    }
}

fn pretended_tick_ns() -> Result<Option<u64>> {
    let Ok(text) = std::env::var(PRETENDED_TICK) else { return Ok(None) };
    let valid = text.parse().ok().filter(|ns: &u64| ns.is_power_of_two() && *ns <= 2048);
    valid.map(Some).ok_or_else(|| {
        Error::Input(format!("{PRETENDED_TICK} is {text:?}; set it to a power of two up to 2048"))
    })
}

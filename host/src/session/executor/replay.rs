//! Replays launches that were recorded from a program, and compares their result with the program's own.

use gpu_kernels::support::{Allowance, Tally, poison};
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::base::error::{Error, Result};
use crate::check::{Memory, Operand, Operands, SIDES, Way};
use crate::gpu::{DeviceMemory, Gpu, LoadedComparison, Observer};
use crate::plan::{Comparison, Failure};

/// As a float it is far from any data, so that a read of a guard shows in the result.
const GUARD_BYTE: u8 = 0x7b;
/// So few elements, such as one sum, may lie close in two replays by chance.
const FEW_ELEMENTS: u64 = 16;
const REPLAYS_FOR_FEW: usize = 4;

/// What came of one buffer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Replayed {
    pub from_program: Distance,
    /// The furthest that a later replay lay from the first.
    pub from_itself: Distance,
    /// The largest finite size in the program's result.
    pub scale: f64,
    pub has_written_guard: bool,
    /// It was tried, and a launch wrote to it.
    pub is_written: bool,
    /// It was tried, and so many of its first elements can hold anything without changing the result.
    pub overwritten: u64,
    /// There are elements after those, and no launch writes them.
    pub has_unwritten_tail: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Distance {
    pub elements: u64,
    /// None where one side is a number and the other isn't.
    pub largest: Option<f64>,
}

impl Distance {
    fn or_further(self, other: Self) -> Self {
        if (other.elements, other.largest) > (self.elements, self.largest) { other } else { self }
    }
}

impl From<Tally> for Distance {
    fn from(tally: Tally) -> Self {
        let is_numeric = tally.non_finite + tally.expected_non_finite == 0;
        let largest = Some(f64::from_bits(tally.largest_error)).filter(|size| is_numeric && size.is_finite());
        Self { elements: tally.wrong, largest }
    }
}

struct Replay<'a> {
    loaded: LoadedComparison<'a>,
    plan: &'a Comparison,
    before: Vec<DeviceMemory>,
    /// None for a buffer that the program's launch left as it was.
    after: Vec<Option<DeviceMemory>>,
}

pub(crate) fn run(
    gpu: &mut Gpu,
    workspace: &mut Workspace,
    plan: &Comparison,
    tried: &[usize],
    observer: &dyn Observer,
) -> Result<Vec<Replayed>> {
    let loaded = gpu.load(&mut workspace.buffers, observer)?;
    let mut replay = Replay { loaded, plan, before: Vec::new(), after: Vec::new() };
    replay.prepare()?;
    let mut seen = replay.compare()?;
    for &buffer in tried {
        replay.overwrite(buffer, &mut seen[buffer])?;
    }
    Ok(seen)
}

impl Replay<'_> {
    fn prepare(&mut self) -> Result<()> {
        for (buffer, spec) in self.plan.buffers.iter().enumerate() {
            self.loaded.fill(buffer)?;
            SIDES.into_iter().try_for_each(|side| self.loaded.fill_guard(buffer, side, &[GUARD_BYTE]))?;
            self.before.push(self.loaded.snapshot(buffer, None)?);
            let after = spec.expected.as_ref().map(|data| self.loaded.snapshot_of_file(buffer, data));
            self.after.push(after.transpose()?);
        }
        self.loaded.record(&self.plan.kernels[0]).map(drop).map_err(|failure| match failure {
            Failure::Failed(cause) => cause,
            other => Error::gpu(other),
        })
    }

    /// From the recorded contents, but for one buffer that may be filled with a byte.
    fn launch(&mut self, filled: Option<(usize, u8)>) -> Result<()> {
        for (buffer, before) in self.before.iter().enumerate() {
            self.loaded.set_back(buffer, before)?;
        }
        if let Some((buffer, byte)) = filled {
            self.loaded.set_bytes(buffer, byte)?;
        }
        self.loaded.launch(0, Way::Direct).map(drop)
    }

    fn tally(&mut self, buffer: usize, against: Option<&DeviceMemory>) -> Result<Tally> {
        self.tally_from(0, buffer, against)
    }

    fn tally_from(&mut self, first: u64, buffer: usize, against: Option<&DeviceMemory>) -> Result<Tally> {
        let reference = against.or(self.after[buffer].as_ref()).unwrap_or(&self.before[buffer]);
        let operands = Operands {
            got: Operand::Live,
            first_pass: None,
            reference: Operand::Snapshot(reference),
            elements: first..self.plan.buffers[buffer].len,
            allowance: Allowance::default(),
        };
        self.loaded.compare(buffer, operands)
    }

    fn compare(&mut self) -> Result<Vec<Replayed>> {
        self.launch(None)?;
        let mut seen = Vec::new();
        let mut differing = Vec::new();
        for buffer in 0..self.plan.buffers.len() {
            let tally = self.tally(buffer, None)?;
            let mut has_written_guard = false;
            for side in SIDES {
                has_written_guard |=
                    self.loaded.read_guard(buffer, side)?.iter().any(|&byte| byte != GUARD_BYTE);
            }
            if tally.wrong > 0 {
                differing.push((buffer, self.loaded.snapshot(buffer, None)?));
            }
            let scale = f64::from_bits(tally.largest_expected);
            seen.push(Replayed {
                from_program: tally.into(),
                scale,
                has_written_guard,
                ..Replayed::default()
            });
        }
        let replays_for = |(buffer, _): &(usize, _)| {
            if seen[*buffer].from_program.elements < FEW_ELEMENTS { REPLAYS_FOR_FEW } else { 1 }
        };
        for _ in 0..differing.iter().map(replays_for).max().unwrap_or(0) {
            self.launch(None)?;
            for (buffer, first) in &differing {
                let own = &mut seen[*buffer].from_itself;
                *own = own.or_further(self.tally(*buffer, Some(first))?.into());
            }
        }
        Ok(seen)
    }

    /// Zeros come first, since they are harmless as indices. Only a buffer that survives them gets the checks' poisons.
    fn overwrite(&mut self, buffer: usize, seen: &mut Replayed) -> Result<()> {
        let spec = &self.plan.buffers[buffer];
        let mut overwritten = spec.len;
        for byte in [0].into_iter().chain(poison(spec.element)) {
            self.launch(Some((buffer, byte)))?;
            if byte == 0 {
                seen.is_written = spec.expected.is_some() || !self.loaded.checksum(buffer)?.is_zero;
            }
            for other in 0..self.plan.buffers.len() {
                let tally = self.tally(other, None)?;
                if tally.wrong > 0 {
                    overwritten = if other == buffer { overwritten.min(!tally.first_inverted) } else { 0 };
                }
            }
            if !seen.is_written || overwritten == 0 {
                return Ok(());
            }
        }
        seen.overwritten = overwritten;
        if overwritten < spec.len {
            let byte = poison(spec.element)[0];
            self.loaded.set_bytes(buffer, byte)?;
            let poisoned = self.loaded.snapshot(buffer, None)?;
            self.launch(Some((buffer, byte)))?;
            seen.has_unwritten_tail = self.tally_from(overwritten, buffer, Some(&poisoned))?.wrong == 0;
        }
        Ok(())
    }
}

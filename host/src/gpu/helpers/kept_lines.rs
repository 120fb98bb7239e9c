//! Makes cold mean cold for the lines that a kernel has asked L2 to keep. See [`gpu_kernels::kept_lines`].

use std::cell::Cell;

use cust::stream::Stream;
use gpu_kernels::kept_lines::LINE_FLOATS;

use crate::base::builtin;
use crate::base::error::Result;
use crate::base::units::Dim3;
use crate::gpu::driver;
use crate::gpu::launch::{Function, Program};
use crate::gpu::memory::Memory;
use crate::results::Device;

const THREADS: u32 = 256;
const BLOCK_BYTES: usize = (THREADS * LINE_FLOATS) as usize * size_of::<f32>();

pub(crate) struct KeptLines {
    claim: Function,
    release: Function,
    /// As large as L2.
    lines: Memory,
    /// Enough to go through the part of L2 that kept lines may take.
    grid: Cell<Dim3>,
    _program: Program,
}

impl KeptLines {
    /// None before sm_80, where no line can be kept.
    pub fn if_needed(device: &Device) -> Result<Option<Self>> {
        if device.compute_capability < [8, 0] {
            return Ok(None);
        }
        let program = Program::load(&builtin::kept_lines())?;
        Ok(Some(Self {
            claim: program.function("claim")?,
            release: program.function("release")?,
            lines: Memory::zeroed((device.l2_bytes.0 as usize).max(BLOCK_BYTES))?,
            grid: Cell::new(Dim3::x(1)),
            _program: program,
        }))
    }

    /// Follows a candidate that has changed that part's size. No stream may be recording.
    pub fn fit_to_limit(&self) {
        let most = self.lines.region().len;
        // Lines don't spread quite evenly over L2.
        let bytes = (set_aside_bytes().saturating_mul(3) / 2).clamp(most / 8, most);
        self.grid.set(Dim3::x((bytes / BLOCK_BYTES).max(1) as u32));
    }

    /// Leaves only lines that an ordinary eviction displaces.
    pub fn displace(&self, stream: &Stream) -> Result<()> {
        let args = [self.lines.region().address];
        let launch =
            |function: Function| function.call(self.grid.get(), Dim3::x(THREADS), &args).launch(stream);
        launch(self.claim).and_then(|()| launch(self.release))
    }
}

/// The part of L2 that kept lines may take. Zero where there is none.
fn set_aside_bytes() -> usize {
    const PERSISTING_L2_CACHE_SIZE: u32 = 6;
    let mut bytes = 0;
    // SAFETY: it writes one size.
    unsafe { driver::cuCtxGetLimit(&mut bytes, PERSISTING_L2_CACHE_SIZE) };
    bytes
}

//! Memory with a guard on each side, in which an out-of-bounds access shows.

use cust::stream::Stream;

use super::region::{Memory, Region};
use crate::base::error::{Error, Result};
use crate::check::Side;

/// A multiple of any alignment that the driver gives, so that a buffer keeps it.
pub(crate) const GUARD_BYTES: usize = 4096;

pub(crate) struct Guarded(Memory);

impl Guarded {
    pub fn zeroed(len: usize) -> Result<Self> {
        Memory::zeroed(len + 2 * GUARD_BYTES).map(Self)
    }

    /// Zeroed, in pinned host memory.
    pub fn pinned(len: usize) -> Result<Self> {
        let memory = Memory::on_host(len + 2 * GUARD_BYTES)
            .ok_or_else(|| Error::gpu("the host has no room to pin it"))?;
        memory.region().fill(0).map(|()| Self(memory))
    }

    /// On the host, if the device is full.
    pub fn copy_of(source: Region, stream: &Stream) -> Result<Self> {
        let copy = Self(Memory::wherever_room(source.len + 2 * GUARD_BYTES)?);
        copy.inside().copy_from(source, stream).map(|()| copy)
    }

    pub fn is_on_device(&self) -> bool {
        self.0.is_on_device()
    }

    pub fn with_guards(&self) -> Region {
        self.0.region()
    }

    pub fn inside(&self) -> Region {
        let whole = self.with_guards();
        whole.part(GUARD_BYTES..whole.len - GUARD_BYTES)
    }

    pub fn guard(&self, side: Side) -> Region {
        let whole = self.with_guards();
        let start = if side == Side::Before { 0 } else { whole.len - GUARD_BYTES };
        whole.part(start..start + GUARD_BYTES)
    }
}

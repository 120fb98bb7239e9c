//! Device memory as plain bytes.

use std::ops::Range;

use cust::memory::{DeviceBuffer, DeviceCopy, DeviceSlice};
use cust::stream::Stream;
use cust::sys;

use super::mapped::Mapped;
use crate::base::error::Result;
use crate::base::units::Bytes;
use crate::gpu::driver::Context;
use crate::plan::RawData;

/// Bytes on the device that something else keeps alive. The driver checks that they exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Region {
    pub address: u64,
    pub len: usize,
}

/// Memory that is freed on drop, and padded to whole 16-byte vectors.
pub(crate) struct Memory {
    allocation: Allocation,
    len: usize,
}

enum Allocation {
    Device(DeviceBuffer<u8>),
    /// Some fifty times slower, so only for copies, which no timed launch touches.
    Host(Mapped),
}

fn padded(len: usize) -> usize {
    len.max(1).next_multiple_of(16)
}

impl Memory {
    pub fn zeroed(len: usize) -> Result<Self> {
        let buffer =
            DeviceBuffer::zeroed(padded(len)).context(&format!("allocating {}", Bytes(len as u64)))?;
        Ok(Self { allocation: Allocation::Device(buffer), len })
    }

    /// With any contents. None if the host has no room.
    pub fn on_host(len: usize) -> Option<Self> {
        Some(Self { allocation: Allocation::Host(Mapped::if_host_has_room(padded(len))?), len })
    }

    /// For a copy, with any contents. A comparison whose buffers fit the device isn't refused for its copies.
    pub fn wherever_room(len: usize) -> Result<Self> {
        Self::zeroed(len).or_else(|cause| Self::on_host(len).ok_or(cause))
    }

    pub fn is_on_device(&self) -> bool {
        matches!(self.allocation, Allocation::Device(_))
    }

    pub fn holding(bytes: &[u8]) -> Result<Self> {
        let memory = Self::zeroed(bytes.len())?;
        memory.region().write(0, bytes)?;
        Ok(memory)
    }

    pub fn copy_of(source: Region, stream: &Stream) -> Result<Self> {
        let memory = Self::zeroed(source.len)?;
        memory.region().copy_from(source, stream)?;
        Ok(memory)
    }

    pub fn region(&self) -> Region {
        let address = match &self.allocation {
            Allocation::Device(buffer) => buffer.as_device_ptr().as_raw(),
            Allocation::Host(mapped) => mapped.device_address,
        };
        Region { address, len: self.len }
    }
}

/// The calls with no stream use the default one, which our streams wait for and are waited for by.
impl Region {
    pub fn of_slice<T: DeviceCopy>(slice: &DeviceSlice<T>) -> Self {
        Self { address: slice.as_device_ptr().as_raw(), len: slice.len() * size_of::<T>() }
    }

    pub fn part(self, bytes: Range<usize>) -> Self {
        Self { address: self.address + bytes.start as u64, len: bytes.len() }
    }

    pub fn end(self) -> u64 {
        self.address + self.len as u64
    }

    pub fn holds(self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    /// All of the allocation that holds an address, if one does.
    pub fn allocation_at(address: u64) -> Option<Self> {
        let mut whole = Self { address: 0, len: 0 };
        // SAFETY: the driver writes one value to each.
        let asked = unsafe { sys::cuMemGetAddressRange_v2(&mut whole.address, &mut whole.len, address) };
        (asked == sys::CUresult::CUDA_SUCCESS).then_some(whole)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address.max(other.address) < self.end().min(other.end())
    }

    pub fn fill(self, byte: u8) -> Result<()> {
        // SAFETY: no host memory is involved.
        unsafe { sys::cuMemsetD8_v2(self.address, byte, self.len) }.context("filling a buffer")
    }

    pub fn copy_from(self, source: Self, stream: &Stream) -> Result<()> {
        let len = self.len.min(source.len);
        // SAFETY: no host memory is involved.
        unsafe { sys::cuMemcpyDtoDAsync_v2(self.address, source.address, len, stream.as_inner()) }
            .context("copying a buffer")
    }

    pub fn write(self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the driver reads `bytes` before it returns.
        unsafe { sys::cuMemcpyHtoD_v2(self.address + offset as u64, bytes.as_ptr().cast(), bytes.len()) }
            .context("uploading")
    }

    /// The first `COUNT` 8-byte words.
    pub fn read<const COUNT: usize>(self) -> Result<[u64; COUNT]> {
        let mut words = [0; COUNT];
        self.read_into(&mut words)?;
        Ok(words)
    }

    pub fn read_into(self, words: &mut [u64]) -> Result<()> {
        self.read_bytes(bytemuck::cast_slice_mut(words))
    }

    pub fn read_bytes(self, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the driver writes exactly `bytes` before it returns.
        unsafe { sys::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.address, bytes.len()) }
            .context("reading results")
    }

    pub fn upload(self, data: &RawData) -> Result<()> {
        data.read_in_pieces(self.len, |offset, piece| self.write(offset, piece))
    }
}

impl From<Range<u64>> for Region {
    fn from(span: Range<u64>) -> Self {
        Self { address: span.start, len: (span.end - span.start) as usize }
    }
}

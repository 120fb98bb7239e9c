//! Finds accesses that are out of bounds, that race, or that read shared memory that nothing has written.

mod followed;
pub mod layout;
mod shadow;
mod visibility;

use core::mem::offset_of;

pub use followed::Followed;
use followed::{offer, table};
use layout::{BufferEntry, GUARD_BYTES, Kind, OutOfBounds, SiteReport, Table};
use shadow::{Access, Granule};
use visibility::Groups;
use warpwatch_device::no_unroll;
use warpwatch_device::spliced::{self, Window};

use super::lanes::{Lanes, block_number, thread_number};
use super::memory::entry;

/// At the kernel's start, each followed block is held back by this much more than the one before.
const BLOCK_DELAY_CYCLES: u32 = 40_000;

/// At the start of each function. `is_kernel` is 0 or 1.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_identify(is_kernel: u32) -> Followed {
    let lanes = Lanes::entering();
    let thread = Followed::this_thread();
    if thread.0 != 0 && is_kernel != 0 {
        thread.start();
        thread.delay(BLOCK_DELAY_CYCLES);
    }
    lanes.gather();
    thread
}

/// After a barrier, in a followed block. `is_whole` is 1 if the whole block takes it, which starts a new epoch.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_barrier(thread: Followed, is_whole: u32) {
    let lanes = Lanes::entering();
    let (epoch, is_followed) = thread.epoch();
    thread.set_epoch(epoch.wrapping_add(is_whole));
    if is_followed {
        thread.delay(0);
    }
    lanes.gather();
}

/// After a `cp.async.commit_group` or a wait, in a followed block: so many groups were committed, and then all but
/// `in_flight` were waited for.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_groups(thread: Followed, commits: u32, in_flight: u32) {
    let lanes = Lanes::entering();
    Groups::advance(thread, commits, in_flight);
    lanes.gather();
}

/// For an access that starts `offset` bytes into its array and ends `past` bytes beyond it, and is outside it.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
#[inline(never)]
pub unsafe extern "C" fn warpwatch_out_of_bounds(offset: i64, past: i64, site: u32) {
    let is_before = offset < 0;
    let bytes = if is_before { offset } else { past }.unsigned_abs();
    let access =
        OutOfBounds { bytes, is_before, block: block_number().into(), thread: thread_number().into() };
    offer(site, offset_of!(SiteReport, out_of_bounds), access.word());
}

/// Before an access that could be in any buffer, which is out of bounds if it reaches into a guard. No bytes means no access.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_near(address: u64, bytes: u32, site: u32) {
    let lanes = Lanes::entering();
    for index in 0..table().buffers {
        no_unroll();
        let buffer: BufferEntry = entry(size_of::<Table>() + index as usize * size_of::<BufferEntry>());
        let offset = address.wrapping_sub(buffer.start) as i64;
        let past = offset.wrapping_add(bytes.into()).wrapping_sub(buffer.bytes as i64);
        let is_outside = (offset < 0) | (past > 0);
        if (bytes != 0) & is_outside & (offset >= -GUARD_BYTES) & (past <= GUARD_BYTES) {
            // SAFETY: the contract is the same.
            unsafe { warpwatch_out_of_bounds(offset, past, site) };
            offer(site, offset_of!(SiteReport, near_buffer), u64::from(index) + 1);
        }
    }
    lanes.gather();
}

/// Beside an access in a followed block, at a generic address that the kernel may reach. No bytes means no access.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_follow(
    address: u64,
    bytes: u32,
    site: u32,
    kind: Kind,
    thread: Followed,
    mark: u32,
) {
    let Table { keeps_shadows, shared_granule, global_granule, .. } = table();
    if keeps_shadows == 0 {
        return;
    }
    let lanes = Lanes::entering();
    let (epoch, is_followed) = thread.epoch();
    let is_shared = spliced::is_in(Window::Shared, address);
    if is_followed & (is_shared | spliced::is_in(Window::Global, address)) {
        let access = Access::new(thread, epoch, site);
        let step = if is_shared { shared_granule } else { global_granule };
        let mut offset = 0;
        while offset < bytes {
            no_unroll();
            Granule { address: address + u64::from(offset), bytes: step, is_shared }
                .visit(thread, access, kind, mark);
            offset += step;
        }
    }
    lanes.gather();
}

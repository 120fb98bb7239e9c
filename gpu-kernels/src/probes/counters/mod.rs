//! Counts what a kernel does. Every lane that reaches an instruction calls its probe, whether or not its guard holds.
//!
//! ptxas has a function yield if it holds a volatile load or an atomic with a result. The lanes that wait for it after a
//! branch then go on alone, and the warp is counted twice. So only [`warpwatch_leave`] has either.

mod buffers;
mod cache;
pub mod layout;
mod requests;
mod row;
mod texels;

use core::mem::offset_of;

use layout::{RowHeader, RunCounts, SiteCounts, Table, Tag};
use requests::{LINE_BYTES, SECTOR_BYTES};
pub use row::Row;
use warpwatch_device::spliced::{self, Window};
use warpwatch_device::warp;

use super::lanes::{Lanes, block_number, is_first_of, thread_number};
use super::memory::Scratch;

/// At the start of each function. `is_kernel` is 0 or 1.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_enter(is_kernel: u32) -> Row {
    let lanes = Lanes::entering();
    let row = Row::of_this_block();
    if row.is_sampled() && thread_number() == 0 {
        row.word(0).at(offset_of!(RowHeader, sampled_blocks)).add(is_kernel.into());
    }
    lanes.gather();
    row
}

/// At the start of a basic block, of about `weight` instructions. The first lane keeps the warp's work, in every
/// block, and this gives the new total.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_run(work: u32, weight: u32, tag: Tag, row: Row) -> u32 {
    let lanes = Lanes::entering();
    let members = lanes.sharing(tag.0);
    let is_first = is_first_of(members);
    if is_first && row.is_sampled() {
        let counts = row.word(tag.word());
        counts.at(offset_of!(RunCounts, warps)).add(1);
        counts.at(offset_of!(RunCounts, idle_lanes)).add_unless_zero(members.count_zeros());
    }
    lanes.gather();
    work.wrapping_add(if is_first { weight } else { 0 })
}

/// Before a function returns to its caller. Adds a thread's work to its block's.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_return(work: u32, row: Row) {
    let lanes = Lanes::entering();
    block_work().add_unless_zero(work);
    row.word(0).at(offset_of!(RowHeader, work)).add_unless_zero(work);
    lanes.gather();
}

#[inline(always)]
fn block_work() -> Scratch {
    let Table { block_work, work_slots, .. } = row::table();
    Scratch(block_work).nth::<u64>(block_number() % work_slots.max(1))
}

/// Before a thread ends. Adds its work likewise, and the largest running total is the busiest block's.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_leave(work: u32, row: Row) {
    let lanes = Lanes::entering();
    if work != 0 {
        let work = u64::from(work);
        let total = block_work().fetch_add(work) + work;
        row.word(0).at(offset_of!(RowHeader, work)).add(work);
        row.word(0).at(offset_of!(RowHeader, busiest)).max(total);
    }
    lanes.gather();
}

/// Before a barrier, a division's slow path, or a bulk copy of so many bytes.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_event(bytes: u32, tag: Tag, row: Row) {
    Lanes::entering().by_site(if row.is_sampled() { tag.0 } else { 0 }, |members| {
        row.add_request(members, tag, SiteCounts::default());
        row.word(tag.word()).at(offset_of!(SiteCounts, units)).add_unless_zero(bytes.div_ceil(SECTOR_BYTES));
    });
}

/// Before an access to global memory.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
#[inline(never)]
pub unsafe extern "C" fn warpwatch_global(address: u64, tag: Tag, row: Row) {
    beyond_the_sm(Lanes::entering(), address, address, tag, row);
}

/// Before an access to shared memory.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
#[inline(never)]
pub unsafe extern "C" fn warpwatch_shared(address: u32, tag: Tag, row: Row) {
    if row.is_sampled() {
        Lanes::entering().by_site(tag.0, |members| requests::count_wavefronts(members, address, tag, row));
    }
}

/// Before a load from constant memory, which serves one address of a warp at a time.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
#[inline(never)]
pub unsafe extern "C" fn warpwatch_constant(offset: u32, tag: Tag, row: Row) {
    if row.is_sampled() {
        Lanes::entering().by_site(tag.0, |members| {
            let units = members.distinct(offset / 4);
            row.add_request(members, tag, SiteCounts { units, fewest_units: 1, ..SiteCounts::default() });
        });
    }
}

/// Before an access to local memory. The hardware lays the same word of a warp's 32 stacks side by side, and this
/// counts an access's first word.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
#[inline(never)]
pub unsafe extern "C" fn warpwatch_local(offset: u32, tag: Tag, row: Row) {
    if row.is_sampled() {
        let address = u64::from(offset / 4) * u64::from(LINE_BYTES) + u64::from(4 * warp::lane_id());
        Lanes::entering().by_site(tag.0, |members| {
            requests::count_sectors(members, address, SiteCounts::default(), tag.with_log_bytes(2), row)
        });
    }
}

/// Before an access to a generic address, which may be in another space for each lane. Only the first tag is zero for
/// a lane that takes no part.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_generic(address: u64, global: Tag, shared: Tag, local: Tag, row: Row) {
    let if_in =
        |window, tag| if global.takes_part() & spliced::is_in(window, address) { tag } else { Tag(0) };
    // SAFETY: the contract is the same.
    unsafe {
        warpwatch_global(address, if_in(Window::Global, global), row);
        warpwatch_shared(spliced::within(Window::Shared, address) as u32, if_in(Window::Shared, shared), row);
        warpwatch_local(spliced::within(Window::Local, address) as u32, if_in(Window::Local, local), row);
    }
}

/// Before a fetch from a texture.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_texture(handle: u64, x: u32, y: u32, tag: Tag, row: Row) {
    let lanes = Lanes::entering();
    let texel = texels::texel(handle, [x, y], tag);
    let sized = if tag.takes_part() { tag.with_log_bytes(texel.log_bytes) } else { tag };
    beyond_the_sm(lanes, texel.tiled, texel.address, sized, row);
}

/// Sectors are counted where the bytes are `fetched` from, and distinct bytes where they are `in_buffer`.
#[inline(always)]
fn beyond_the_sm(lanes: Lanes, fetched: u64, in_buffer: u64, tag: Tag, row: Row) {
    lanes.by_site(tag.0, |members| {
        let is_first = buffers::mark_bytes(members, in_buffer, tag, row);
        let misses = cache::misses(fetched);
        let [l1_misses, first_touches] =
            [misses, misses & is_first].map(|own| u32::from(members.ballot(own) != 0));
        if row.is_sampled() {
            let misses = SiteCounts { l1_misses, first_touches, ..SiteCounts::default() };
            requests::count_sectors(members, fetched, misses, tag, row);
        }
    });
}

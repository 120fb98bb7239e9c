//! When each SM was at work, and with how many threads.

use core::mem::offset_of;

use warpwatch_device::{spliced, thread};

use super::lanes::Lanes;
use super::memory::{Scratch, entry};

/// More than any GPU numbers its SMs up to.
pub const MOST_SMS: u32 = 512;
/// An SM's warps are spread over this many records, so that their atomics don't queue.
pub const RECORDS_OF_AN_SM: u32 = 4;

table_entries! {
    /// The whole table.
    pub struct Table {
        /// The address of every SM's records.
        pub records: u64,
    }
}

counters! {
    /// Times are in nanoseconds.
    pub struct Record[4] {
        /// Inverted, so that the largest is the first and zero is none.
        first_start,
        /// Zero if there was none.
        last_end,
        /// Starts are subtracted and ends added, so that no register has to hold a thread's start.
        lifetimes,
        /// Fills the sector.
        unused,
    }
}

/// At the kernel's start.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_started() {
    let now = thread::nanoseconds();
    stamp(offset_of!(Record, first_start), !now, now.wrapping_neg());
}

/// Before a thread exits.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub unsafe extern "C" fn warpwatch_ended() {
    let now = thread::nanoseconds();
    stamp(offset_of!(Record, last_end), now, now);
}

/// One lane writes for all.
#[inline(always)]
fn stamp(field: usize, extreme: u64, time: u64) {
    let lanes = Lanes::entering();
    if lanes.rank() == 0 {
        let index = spliced::sm_id() % MOST_SMS * RECORDS_OF_AN_SM + spliced::warp_slot() % RECORDS_OF_AN_SM;
        let record = Scratch(entry::<Table>(0).records).nth::<Record>(index);
        record.at(field).max(extreme);
        record.at(offset_of!(Record, lifetimes)).add(time.wrapping_mul(lanes.count().into()));
    }
}

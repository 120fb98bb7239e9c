//! What L1 would hold. Each SM has a table of the sectors that it took last, mapped directly.

use warpwatch_device::spliced;

use super::layout::{CACHED_SECTORS, CACHES};
use super::requests::{LINE_BYTES, SECTOR_BYTES};
use super::row::table;
use crate::probes::memory::Scratch;

/// Takes the sector in, and says whether it wasn't there.
#[inline(always)]
pub(super) fn misses(address: u64) -> bool {
    let sector = (address / u64::from(SECTOR_BYTES)) as u32;
    // Each stretch of L1's size is turned by some lines, so that a stride of a power of two doesn't thrash.
    let turn = ((sector / CACHED_SECTORS).wrapping_mul(0x9e37_79b9) >> 17) * (LINE_BYTES / SECTOR_BYTES);
    let own = spliced::sm_id() % CACHES * CACHED_SECTORS + sector.wrapping_add(turn) % CACHED_SECTORS;
    let entry = Scratch(table().caches).nth::<u32>(own);
    let misses = entry.load_cached32() != sector;
    if misses {
        entry.store_cached32(sector);
    }
    misses
}

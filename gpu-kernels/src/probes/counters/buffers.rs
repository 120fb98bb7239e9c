//! Which buffer an access reaches, and which of its bytes. The support kernel `tally_masks` adds those up afterwards.

use warpwatch_device::no_unroll;

use super::layout::{BufferEntry, SiteCounts, Table, Tag};
use super::requests::SECTOR_BYTES;
use super::row::{Row, table};
use crate::probes::lanes::{Lanes, is_first_of};
use crate::probes::memory::{Scratch, entry};

const NO_BUFFER: u32 = u32::MAX;

/// Says whether no access had reached the sector.
#[inline(always)]
pub(super) fn mark_bytes(lanes: Lanes, address: u64, tag: Tag, row: Row) -> bool {
    let (buffer, masked) = find(address);
    let mut is_new = false;
    lanes.among(buffer != NO_BUFFER, |members| {
        let peers = members.sharing(buffer);
        if row.is_sampled() && is_first_of(peers) {
            row.word(tag.word() + SiteCounts::WORDS as u32 + buffer).add(1);
        }
        let Table { masks, read_mask_bytes, .. } = table();
        let sector = u64::from(SECTOR_BYTES);
        let mask = Scratch(masks).at((masked / sector) as usize * size_of::<u32>());
        let bytes = u32::MAX >> (32 - (1 << tag.log_bytes())) << (masked % sector);
        let masks = [(Tag::READS, mask), (Tag::WRITES, mask.at(read_mask_bytes as usize))];
        let marked = masks.map(|(_, mask)| mask.load_cached32());
        is_new = marked == [0; 2];
        for ((flag, mask), marked) in masks.into_iter().zip(marked) {
            // The load spares most reductions when data is used again.
            if tag.has(flag) && bytes & !marked != 0 {
                mask.or32(bytes);
            }
        }
    });
    is_new
}

/// The buffer that holds an address, and the address's place among the bytes that the masks cover.
#[inline(always)]
fn find(address: u64) -> (u32, u64) {
    let Table { buffers, other_bytes, other_first_masked, .. } = table();
    let mut found = match other_bytes {
        0 => (NO_BUFFER, 0),
        _ => (buffers, other_first_masked + (address & (other_bytes - 1))),
    };
    for index in 0..buffers {
        no_unroll();
        let buffer: BufferEntry = entry(size_of::<Table>() + index as usize * size_of::<BufferEntry>());
        let offset = address.wrapping_sub(buffer.start);
        if offset < buffer.bytes {
            found = (index, buffer.first_masked + buffer.start % u64::from(SECTOR_BYTES) + offset);
        }
    }
    found
}

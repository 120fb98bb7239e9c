//! What one request costs: sectors in global and local memory, and wavefronts in shared memory and L1.

use warpwatch_device::{spliced, thread, warp};

use super::layout::{SiteCounts, Table, Tag, WORST_ROWS, WorstLane};
use super::row::{Row, table};
use crate::probes::lanes::Lanes;
use crate::probes::memory::Scratch;

pub(super) const SECTOR_BYTES: u32 = 32;
/// A cache line, and also one word in each bank.
pub(super) const LINE_BYTES: u32 = 128;
/// L1 looks up this many lines at a time.
const LINES_IN_A_WAVEFRONT: u32 = 4;

/// An access is aligned to its width, so it never straddles two sectors. `misses` has the request's other counts.
#[inline(always)]
pub(super) fn count_sectors(members: Lanes, address: u64, misses: SiteCounts<u32>, tag: Tag, row: Row) {
    let addresses = members.distinct(address);
    let units = members.distinct(address / u64::from(SECTOR_BYTES));
    let cache_lines = members.distinct(address / u64::from(LINE_BYTES));
    let fewest_units = (addresses << tag.log_bytes()).div_ceil(SECTOR_BYTES);
    let collisions = if tag.has(Tag::WRITES) {
        members.count() - addresses
    } else {
        wavefronts(members, address as u32, tag).used.max(cache_lines.div_ceil(LINES_IN_A_WAVEFRONT))
    };
    row.add_request(members, tag, SiteCounts { units, fewest_units, cache_lines, collisions, ..misses });
    members.gather();
}

#[inline(always)]
pub(super) fn count_wavefronts(members: Lanes, address: u32, tag: Tag, row: Row) {
    let Wavefronts { used, fewest } = wavefronts(members, address, tag);
    let collisions = members.count() - members.distinct(address);
    row.add_request(
        members,
        tag,
        SiteCounts { units: used, fewest_units: fewest, collisions, ..SiteCounts::default() },
    );
    if used > fewest {
        members.gather();
        keep_if_worst(members, address, tag, used.div_ceil(fewest.max(1)));
    }
}

struct Wavefronts {
    used: u32,
    /// With no bank conflict.
    fewest: u32,
}

/// The banks serve a warp in groups of lanes that ask for 128 bytes between them: the whole warp for words, its halves
/// for 8 bytes and its quarters for 16. A group takes as many wavefronts as the most distinct addresses that it has in
/// one bank.
#[inline(always)]
fn wavefronts(members: Lanes, address: u32, tag: Tag) -> Wavefronts {
    let lane = warp::lane_id();
    let log_bytes = tag.log_bytes().max(2);
    let address = address >> log_bytes << log_bytes;
    let same_address = members.sharing(address);

    // A load takes groups of twice the size if no lane differs from lane ^ 1, or none from lane ^ 2.
    let differs_from = |partner: u32| (members.mask() ^ same_address) >> partner & 1 != 0;
    let neighbours = members.ballot(differs_from(lane ^ 1));
    let next_but_one = members.ballot(differs_from(lane ^ 2));
    let is_paired = tag.has(Tag::PAIRS_UP) && (neighbours == 0 || next_but_one == 0);
    let log_group = LINE_BYTES.ilog2() + u32::from(is_paired) - log_bytes;
    let first_of_group = lane >> log_group << log_group;
    let earlier_in_group = members.mask() >> first_of_group << first_of_group & spliced::earlier_lanes();

    // Number the distinct addresses in each bank of a group. Each number in use is a wavefront.
    let is_new = same_address & earlier_in_group == 0;
    let rivals = members.ballot(is_new) & members.sharing(address % LINE_BYTES) & earlier_in_group;
    let number = if is_new { rivals.count_ones() } else { 0 };
    let starts_a_wavefront = members.sharing(number) & earlier_in_group == 0;
    Wavefronts {
        used: members.ballot(starts_a_wavefront).count_ones(),
        fewest: members.ballot(earlier_in_group == 0).count_ones(),
    }
}

#[inline(always)]
fn keep_if_worst(members: Lanes, address: u32, tag: Tag, ways: u32) {
    let Table { counters, rows, row_words, .. } = table();
    let own =
        Scratch(counters).nth::<u64>(rows * row_words + tag.word() * WORST_ROWS as u32 + warp::lane_id());
    // The word's high half is enough. A stale copy in L1 costs only a needless atomic.
    let kept = own.at(4).load_cached32() >> (WorstLane::WAYS_SHIFT - 32);
    if members.ballot(ways > kept) != 0 {
        let request = members.broadcast((thread::clock32() << 8).wrapping_add(spliced::sm_id()));
        own.max(WorstLane { ways, request, address }.word());
    }
}

//! The row of counters that a block adds to.

use warpwatch_device::{no_unroll, spliced};

use super::layout::{SiteCounts, Table, Tag};
use crate::probes::lanes::{Lanes, block_hash};
use crate::probes::memory::{Scratch, entry};

#[inline(always)]
pub(super) fn table() -> Table {
    entry(0)
}

/// The row's first word, above a bit that says whether the block is in the sample.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Row(u32);

impl Row {
    #[inline(always)]
    pub(super) fn of_this_block() -> Self {
        let Table { largest_hash, rows, row_words, .. } = table();
        let is_sampled = block_hash() <= largest_hash;
        Self(((spliced::sm_id() & (rows - 1)) * row_words) << 1 | u32::from(is_sampled))
    }

    #[inline(always)]
    pub(super) fn is_sampled(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub(super) fn word(self, word: u32) -> Scratch {
        Scratch(table().counters).nth::<u64>((self.0 >> 1) + word)
    }

    /// Adds one request to a site. The lanes take a counter each, so that all go in one instruction.
    #[inline(always)]
    pub(super) fn add_request(self, members: Lanes, tag: Tag, counts: SiteCounts<u32>) {
        let counts = SiteCounts { requests: 1, lanes: members.count(), ..counts }.words();
        let mut own = members.rank();
        while own < SiteCounts::WORDS as u32 {
            no_unroll();
            // An index would put the array in local memory.
            let amount =
                (0..).zip(counts).fold(0, |amount, (word, count)| if word == own { count } else { amount });
            self.word(tag.word() + own).add_unless_zero(amount);
            own += members.count();
        }
    }
}

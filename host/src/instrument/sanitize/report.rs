//! What the probes of one launch reported.

use crate::instrument::counters::{Operation, Space};

/// Each site has a word for its nearest stray, the buffer that it was found near, a conflict, and an unwritten read.
pub(super) const SITE_WORDS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Array {
    /// By its index among the comparison's.
    Buffer(usize),
    /// By its symbol.
    Variable(String),
}

/// One access of one instruction.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    /// The instruction's first byte in the PTX.
    pub at: usize,
    pub operation: Operation,
    /// What it is held to, if its address has one origin.
    pub(super) array: Option<Array>,
    /// None for a generic address of no known origin.
    pub(super) space: Option<Space>,
    pub(super) followed_bytes: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Report<'a> {
    pub strays: Vec<Stray<'a>>,
    pub conflicts: Vec<Conflict<'a>>,
    pub unwritten_reads: Vec<&'a Site>,
}

#[derive(Debug)]
pub(crate) struct Stray<'a> {
    pub site: &'a Site,
    pub array: Array,
    pub is_before: bool,
    /// How far the access reaches from the array's edge.
    pub bytes: u64,
    /// Counted along x first.
    pub block: u64,
    pub thread: u64,
}

#[derive(Debug)]
pub(crate) struct Conflict<'a> {
    /// At least one writes.
    pub sites: [&'a Site; 2],
    pub is_shared: bool,
    pub is_between_blocks: bool,
}

impl<'a> Report<'a> {
    /// The bits are laid out in probes.ptx.
    pub(super) fn read(sites: &'a [Site], words: &[u64]) -> Self {
        let mut report = Self::default();
        for (site, &[stray, near, conflict, unwritten]) in sites.iter().zip(words.as_chunks::<SITE_WORDS>().0)
        {
            let array =
                site.array.clone().or(near.checked_sub(1).map(|buffer| Array::Buffer(buffer as usize)));
            report.strays.extend(array.filter(|_| stray != 0).map(|array| Stray {
                site,
                array,
                is_before: !stray >> 36 & 1 == 1,
                bytes: !stray >> 37,
                block: !stray >> 10 & 0x3ff_ffff,
                thread: !stray & 0x3ff,
            }));
            report.conflicts.extend(sites.get(conflict as usize & 0xffff).filter(|_| conflict != 0).map(
                |other| Conflict {
                    sites: [site, other],
                    is_shared: conflict & 0x20000 != 0,
                    is_between_blocks: conflict & 0x40000 == 0,
                },
            ));
            report.unwritten_reads.extend((unwritten != 0).then_some(site));
        }
        report
    }
}

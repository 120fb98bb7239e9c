//! What the probes of one launch reported.

use gpu_kernels::probes::sanitizer::layout::{self, Parties, Race, SiteReport};

use crate::instrument::counters::{Operation, Space};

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
    /// It is volatile, relaxed or atomic.
    pub is_strong: bool,
    /// What it is held to, if its address has one origin.
    pub array: Option<Array>,
    /// None for a generic address of no known origin.
    pub(super) space: Option<Space>,
    pub(super) followed_bytes: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Report<'a> {
    pub out_of_bounds: Vec<OutOfBounds<'a>>,
    pub conflicts: Vec<Conflict<'a>>,
    pub unwritten_reads: Vec<&'a Site>,
}

#[derive(Debug)]
pub(crate) struct OutOfBounds<'a> {
    pub site: &'a Site,
    pub array: Array,
    pub access: layout::OutOfBounds,
}

#[derive(Debug)]
pub(crate) struct Conflict<'a> {
    /// At least one writes.
    pub sites: [&'a Site; 2],
    pub is_shared: bool,
    pub parties: Parties,
}

impl<'a> Report<'a> {
    pub(super) fn read(sites: &'a [Site], words: &[u64]) -> Self {
        let mut report = Self::default();
        for (site, seen) in sites.iter().zip(words.chunks(SiteReport::WORDS).filter_map(SiteReport::read)) {
            let near = seen.near_buffer.checked_sub(1).map(|buffer| Array::Buffer(buffer as usize));
            if let Some(access) = layout::OutOfBounds::read(seen.out_of_bounds)
                && let Some(array) = site.array.clone().or(near)
            {
                report.out_of_bounds.push(OutOfBounds { site, array, access });
            }
            if let Some(Race { other_site, is_shared, parties }) = Race::read(seen.race)
                && let Some(other) = sites.get(usize::from(other_site))
            {
                report.conflicts.push(Conflict { sites: [site, other], is_shared, parties });
            }
            if seen.reads_unwritten != 0 {
                report.unwritten_reads.push(site);
            }
        }
        report
    }
}

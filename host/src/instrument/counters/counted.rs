//! What the counters of one launch come to.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::executed::Runs;
pub(crate) use crate::instrument::forms::{Operation, Space};
use crate::results::Conflict;

/// Every figure is for the whole launch. Instructions are known by their first byte in the PTX.
#[derive(Debug, Default)]
pub(crate) struct Counted {
    /// Those that ran, in the order of the PTX.
    pub sites: Vec<CountedSite>,
    pub runs: HashMap<usize, Runs>,
    /// Of each correctly rounded division or root, the runs that take its slow path.
    pub slow_paths: HashMap<usize, Runs>,
    pub touched: BTreeMap<String, Touched>,
    /// The work of the block that did the most, over the mean block's.
    pub busiest_block: f64,
    pub share_counted: f64,
    /// Instructions that ran, with what it is about each that can't be counted.
    pub uncounted: Vec<(usize, &'static str)>,
}

/// The fields are those of the profile's `Site`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CountedSite {
    pub at: usize,
    pub space: Space,
    pub operation: Operation,
    pub bytes: u32,
    pub requests: f64,
    pub lanes: f64,
    pub units: f64,
    pub fewest_units: f64,
    pub cache_lines: f64,
    pub l1_wavefronts: f64,
    pub collisions: f64,
    pub misses: Misses,
    pub buffers: Vec<String>,
    pub conflict: Option<Conflict>,
}

/// Shares of a site's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Misses {
    pub in_l1: f64,
    /// Those with a sector that no access had reached, which a cold L2 lacks too.
    pub first: f64,
}

/// Distinct bytes. An atomic both reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Touched {
    pub read_bytes: f64,
    pub written_bytes: f64,
    /// The distinct 32-byte sectors that hold them.
    pub read_sectors: f64,
    pub written_sectors: f64,
}

//! What one launch of a kernel really does, as counted on its own data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::steps::Program;
pub(crate) use crate::base::executed::Pipe;
pub(crate) use crate::instrument::counters::{Misses, Operation, Space, Touched};
use crate::results::{Conflict, Place};

pub(crate) const SECTOR_BYTES: f64 = 32.0;
/// A line of L1, and a wavefront of shared memory.
pub(crate) const LINE_BYTES: f64 = 128.0;
/// A difference in counts below this is not worth a what-if.
pub(super) const NOTABLE: f64 = 1.15;
/// An access is misaligned if this share of its requests take one more sector.
const OFTEN_MISALIGNED: f64 = 0.25;
/// Sectors over the fewest from which any other is uncoalesced.
const UNCOALESCED: f64 = 1.2;
/// It must also take this many times the sectors of consecutive threads, or coalescing has nothing to gain.
const BEYOND_CONSECUTIVE: f64 = 1.1;
/// Wavefronts over the fewest from which an access has a bank conflict: a 2-way one in every tenth request.
const CONFLICTING: f64 = 1.1;
/// A shared atomic is contended if this share of its threads meet another on an address, which each such thread repeats.
const COLLIDING: f64 = 0.05;
/// Or at these wavefronts over the fewest, where threads meet in a bank.
const CONTENDED_BANKS: f64 = 1.2;
/// Global atomics for each address from which they can queue. A scatter to distinct addresses has 1.
const ATOMICS_ON_AN_ADDRESS: f64 = 1.5;

/// Every figure is for the whole launch, scaled up if only some blocks were counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// The memory instructions and barriers that ran, in the order of the PTX.
    pub sites: Vec<Site>,
    /// The machine instructions that ran, by source line. Empty with no SASS.
    pub lines: Vec<LineWork>,
    /// Until it has been simulated.
    #[serde(skip)]
    pub program: Program,
    /// How often a warp began each lap.
    pub laps_begun: BTreeMap<usize, f64>,
    /// For each buffer that was touched, by name. These are never sampled.
    pub touched: BTreeMap<String, Touched>,
    /// The machine instructions of the block that ran the most, over the mean block's.
    pub busiest_block: f64,
    /// The size of the machine code that makes nine tenths of those that ran.
    pub hot_code_bytes: f64,
    /// Its blocks share bulk loads, which are counted where they land.
    pub multicasts: bool,
    /// The share of the blocks that was counted.
    pub share_counted: f64,
    /// What ran and couldn't be counted, such as "a surface at blur.cu:40".
    pub uncounted: Vec<String>,
}

impl Profile {
    pub fn sites_in(&self, space: Space) -> impl Iterator<Item = &Site> + Clone {
        self.sites.iter().filter(move |site| site.space == space)
    }

    /// Loads and stores: no atomics, and no bulk copies.
    pub fn accesses(&self, space: Space) -> impl Iterator<Item = &Site> + Clone {
        self.sites_in(space).filter(|site| matches!(site.operation, Operation::Load | Operation::Store))
    }

    /// Global accesses of every kind, and texture fetches.
    pub fn beyond_the_sm(&self) -> impl Iterator<Item = &Site> + Clone {
        self.sites.iter().filter(|site| matches!(site.space, Space::Global | Space::Texture))
    }

    pub fn global_loads(&self) -> impl Iterator<Item = &Site> + Clone {
        self.beyond_the_sm().filter(|site| matches!(site.operation, Operation::Load | Operation::BulkLoad))
    }

    /// The sectors that it would load if every request were coalesced.
    pub fn well_formed_loads(&self) -> f64 {
        self.global_loads().map(|site| site.fewest_units).sum()
    }

    /// The fewest sectors that L2 can serve to its bulk copies. They pass L1 by, but two neighbouring SMs' may be merged.
    pub fn bulk_loads(&self) -> f64 {
        let bulk = self.global_loads().filter(|site| site.is_bulk() && !self.multicasts);
        bulk.map(|site| site.units).sum::<f64>() / 2.0
    }

    /// A bulk copy's addresses aren't seen.
    pub fn knows_distinct_bytes(&self) -> bool {
        !self.sites.iter().any(Site::is_bulk)
    }

    pub fn repeats_loads(&self) -> bool {
        self.well_formed_loads() > NOTABLE * self.distinct(|buffer| buffer.read_sectors)
    }

    /// How often a warp arrived at a barrier.
    pub fn barriers(&self) -> f64 {
        self.sites_in(Space::None).map(|site| site.requests).sum()
    }

    pub fn load_waits(&self) -> f64 {
        self.lines.iter().map(|line| line.load_waits + line.copy_waits).sum()
    }

    /// What a warp asks for before it has to wait.
    pub fn bytes_in_flight(&self) -> Option<f64> {
        let waits = Some(self.load_waits()).filter(|&waits| waits > 0.0)?;
        Some(self.well_formed_loads() * SECTOR_BYTES / waits)
    }

    /// Of a warp's 32, in the mean instruction.
    pub fn working_lanes(&self) -> f64 {
        self.lines.iter().map(|line| line.working_lanes).sum::<f64>() / self.instructions().max(1.0)
    }

    pub fn atomics(&self) -> impl Iterator<Item = &Site> + Clone {
        self.sites.iter().filter(|site| site.operation == Operation::Atomic)
    }

    /// The loads and stores whose sectors hold much that no lane wanted.
    pub fn uncoalesced(&self) -> impl Iterator<Item = &Site> + Clone {
        self.accesses(Space::Global).filter(|site| site.is_uncoalesced())
    }

    /// All its sectors, over those that it would take if it were coalesced.
    pub fn waste_factor(&self) -> f64 {
        let extra: f64 = self.uncoalesced().map(|site| site.units - site.fewest_units).sum();
        1.0 + extra / self.beyond_the_sm().map(|site| site.fewest_units).sum::<f64>().max(1.0)
    }

    pub fn conflicting(&self) -> impl Iterator<Item = &Site> + Clone {
        self.accesses(Space::Shared).filter(|site| site.units >= CONFLICTING * site.fewest_units)
    }

    /// The distinct addresses that a global atomic can have reached.
    pub fn addresses_of(&self, atomic: &Site) -> Option<f64> {
        let written: f64 = atomic
            .buffers
            .iter()
            .filter_map(|name| self.touched.get(name))
            .map(|each| each.written_bytes)
            .sum();
        (written > 0.0).then(|| (written / f64::from(atomic.bytes)).max(1.0))
    }

    /// The atomics that meet others on an address, or in a bank.
    pub fn contended(&self) -> impl Iterator<Item = &Site> + Clone {
        self.atomics().filter(|site| match site.space {
            Space::Shared => {
                site.collisions > COLLIDING * site.lanes || site.units >= CONTENDED_BANKS * site.fewest_units
            }
            _ => self
                .addresses_of(site)
                .is_none_or(|addresses| site.lanes >= ATOMICS_ON_AN_ADDRESS * addresses),
        })
    }

    pub fn sum(&self, figure: impl Fn(&LineWork) -> f64) -> f64 {
        self.lines.iter().map(figure).sum()
    }

    pub fn instructions(&self) -> f64 {
        self.lines.iter().map(LineWork::total).sum()
    }

    pub fn distinct(&self, part: impl Fn(&Touched) -> f64) -> f64 {
        self.touched.values().map(part).sum()
    }
}

impl Site {
    /// What its lanes asked for, with repeats.
    pub fn asked_bytes(&self) -> f64 {
        self.lanes * f64::from(self.bytes)
    }

    /// Lanes that share addresses take fewer sectors than consecutive ones would, and coalescing can't help them.
    pub fn is_uncoalesced(&self) -> bool {
        self.wastes_sectors() && !self.is_misaligned()
    }

    /// Each run of neighbouring lanes that starts off a sector reaches into one more, and lies in a line at least.
    pub fn is_misaligned(&self) -> bool {
        let extra = self.units - self.fewest_units;
        (OFTEN_MISALIGNED * self.requests..=self.cache_lines).contains(&extra)
            && 2.0 * extra <= self.fewest_units
    }

    fn wastes_sectors(&self) -> bool {
        self.units >= UNCOALESCED * self.fewest_units
            && self.units > BEYOND_CONSECUTIVE * self.lanes * f64::from(self.bytes) / SECTOR_BYTES
    }

    /// If its lanes took neighbouring elements.
    pub fn fewest_l1_wavefronts(&self) -> f64 {
        (self.fewest_units * SECTOR_BYTES / LINE_BYTES).max(self.requests).min(self.l1_wavefronts)
    }

    /// Every PTX instruction that it stands for.
    pub fn instructions(&self) -> impl Iterator<Item = usize> {
        self.at.into_iter().chain(self.joined.iter().copied())
    }

    pub fn is_bulk(&self) -> bool {
        matches!(self.operation, Operation::BulkLoad | Operation::BulkStore)
    }
}

impl LineWork {
    pub fn total(&self) -> f64 {
        self.instructions.values().sum()
    }

    /// Only `wgmma` reads shared memory itself.
    pub fn has_wgmma(&self) -> bool {
        self.tensor_shared_bytes > 0.0
    }

    pub fn on(&self, pipe: Pipe) -> f64 {
        self.instructions.get(&pipe).copied().unwrap_or(0.0)
    }
}

/// One instruction that reaches memory or waits at a barrier. A generic access has a site for each space
/// that it was seen to reach, and an asynchronous copy one for each of its ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Site {
    /// The first byte of the PTX instruction. None for what only the machine code has, such as a spill.
    pub at: Option<usize>,
    pub place: Option<Place>,
    pub lap: Option<usize>,
    pub space: Space,
    pub operation: Operation,
    /// What one lane moves. Where ptxas joins neighbouring accesses into one wide one, the first site has the
    /// whole width and all the counts, and the others are listed in `joined` and have no site.
    pub bytes: u32,
    pub joined: Vec<usize>,
    /// How often a warp ran it with at least one lane taking part.
    pub requests: f64,
    pub lanes: f64,
    /// Sectors in global and local memory and textures, wavefronts in shared memory, and words in constant memory.
    pub units: f64,
    /// The sectors that would have held the same distinct bytes, request by request. In shared memory, the
    /// wavefronts that the same requests would take with no bank conflict.
    pub fewest_units: f64,
    /// The 128-byte lines that the requests touched, in global and local memory.
    pub cache_lines: f64,
    /// The cycles that they take in L1. A load goes by its banks, and a store by its lines.
    pub l1_wavefronts: f64,
    /// For an atomic: the lanes whose address an earlier lane of the same request also had.
    pub collisions: f64,
    /// Only the simulation needs them.
    #[serde(skip)]
    pub misses: Misses,
    /// For a global access: the buffers that it reached, the most used first.
    pub buffers: Vec<String>,
    /// For a shared access: its worst request, if any had a conflict.
    pub conflict: Option<Conflict>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LineWork {
    pub place: Option<Place>,
    /// A line has an entry for each lap that it has code in.
    pub lap: Option<usize>,
    /// Each counts once for a warp.
    pub instructions: BTreeMap<Pipe, f64>,
    /// The same instructions, each counted once for every active lane, whatever its guard says.
    pub lane_instructions: f64,
    /// The same, less the lanes that skipped the code where ptxas has turned a branch into guards.
    pub working_lanes: f64,
    /// How often a warp had to wait for global loads that this line made. Loads that are in flight together
    /// make one wait.
    pub load_waits: f64,
    /// What simulated warps spend here: within the SM, waiting for loads from beyond it, and waiting to store there.
    pub cycles: f64,
    pub load_cycles: f64,
    pub store_cycles: f64,
    /// How often it waited for asynchronous copies, of which this line made the most.
    pub copy_waits: f64,
    /// Divisions, and square roots in single precision, that are correctly rounded.
    pub exact_divisions: f64,
    /// To functions such as `printf`.
    pub library_calls: f64,
    pub tensor_flops: f64,
    /// The flops on 16-bit operands that would keep the tensor cores busy for as long.
    pub tensor_work: f64,
    /// What the tensor cores read from shared memory themselves.
    pub tensor_shared_bytes: f64,
}

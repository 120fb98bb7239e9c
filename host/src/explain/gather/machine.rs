//! What the machine code adds to the counts of a kernel's PTX.

use std::collections::{BTreeMap, HashMap};

use crate::base::class::Class;
use crate::base::instruction::Instruction;
use crate::code::{Executed, Places};
use crate::explain::profile::{LineWork, Misses, Operation, Site, Space};
use crate::explain::steps::Step;
use crate::instrument::counters::Counted;
use crate::instrument::laps::Course;
use crate::results::Place;

/// Runs in the machine code are estimates, so a share of the PTX's above this is only their error.
const ALL_KEPT: f64 = 0.9;
/// The part of the instructions that ran whose code is hot.
const HOT: f64 = 0.9;
const INSTRUCTION_BYTES: f64 = 16.0;

/// Where each instruction of the PTX stands: in the source, and among the laps.
pub(super) struct Positions<'a> {
    pub places: &'a Places,
    pub course: Option<&'a Course>,
}

impl Positions<'_> {
    pub fn lap(&self, at: usize) -> Option<usize> {
        self.course?.lap_of.get(&at).copied()
    }

    pub fn of(&self, instruction: Option<&Instruction>) -> (Option<Place>, Option<usize>) {
        instruction.map_or((None, None), |each| (self.places.in_source(each), self.lap(each.span.start)))
    }
}

/// The share of an access's runs that the machine code makes, where ptxas has lifted it out of a loop, or joined
/// or reused it across the rounds of one that it unrolled.
pub(super) fn shares_kept(counted: &Counted, executed: &[Executed]) -> HashMap<usize, f64> {
    let mut made: HashMap<usize, f64> = HashMap::new();
    for access in executed.iter().filter(|each| each.reaches_memory() && each.spill().is_none()) {
        if let Some(origin) = access.origin {
            *made.entry(origin.span.start).or_default() += access.runs.warps;
        }
    }
    let shares = made.into_iter().filter_map(|(at, warps)| Some((at, warps / counted.runs.get(&at)?.warps)));
    shares.filter(|(_, share)| *share < ALL_KEPT).collect()
}

/// Every lane spills to the same offset of its own stack, so each word of a warp's spill fills one line.
pub(super) fn spills(executed: &[Executed], positions: &Positions) -> Vec<Site> {
    let mut sites: BTreeMap<_, Site> = BTreeMap::new();
    for each in executed {
        let Some((bytes, is_store)) = each.spill() else { continue };
        let (place, lap) = positions.of(each.origin);
        let site = sites.entry((place.clone(), lap, is_store, bytes)).or_insert_with(|| Site {
            at: None,
            place,
            lap,
            space: Space::Local,
            operation: if is_store { Operation::Store } else { Operation::Load },
            bytes,
            joined: Vec::new(),
            requests: 0.0,
            lanes: 0.0,
            units: 0.0,
            fewest_units: 0.0,
            cache_lines: 0.0,
            l1_wavefronts: 0.0,
            collisions: 0.0,
            misses: Misses::default(),
            buffers: Vec::new(),
            conflict: None,
        });
        let words = f64::from(bytes.div_ceil(4));
        site.requests += each.runs.warps;
        site.lanes += each.runs.lanes;
        site.units += words * (each.runs.lanes / 8.0).max(each.runs.warps);
        site.fewest_units = site.units;
        site.cache_lines += words * each.runs.warps;
        site.l1_wavefronts = site.cache_lines;
    }
    sites.into_values().collect()
}

pub(super) fn steps(
    executed: &[Executed],
    lines: &[LineWork],
    sites: &[Site],
    positions: &Positions,
) -> Vec<Step> {
    let mut at_byte = HashMap::<_, Vec<usize>>::new();
    sites.iter().enumerate().for_each(|(index, site)| at_byte.entry(site.at).or_default().push(index));
    let step = |each: &Executed| {
        let (place, lap) = positions.of(each.origin);
        let line = lines.partition_point(|line| (&line.place, line.lap) < (&place, lap));
        let reaches =
            each.reaches_memory() || matches!(each.instruction.class, Class::Texture | Class::Constant);
        let made = |at| at_byte.get(&at).into_iter().flatten().copied();
        let own = match each.spill() {
            Some(spill) => {
                let is_same = |site: &Site| {
                    (&site.place, site.lap, (site.bytes, site.operation == Operation::Store))
                        == (&place, lap, spill)
                };
                made(None).filter(|&index| is_same(&sites[index])).collect()
            }
            None => each
                .origin
                .filter(|_| reaches)
                .into_iter()
                .flat_map(|origin| made(Some(origin.span.start)))
                .collect(),
        };
        Step::new(each, line, own)
    };
    executed.iter().map(step).collect()
}

pub(super) fn hot_code_bytes(executed: &[Executed]) -> f64 {
    let mut runs: Vec<_> = executed.iter().map(|each| each.runs.warps).collect();
    runs.sort_by(|a, b| b.total_cmp(a));
    let mut left = HOT * runs.iter().sum::<f64>();
    let hot = runs.into_iter().take_while(|runs| {
        left -= runs;
        left + runs > 0.0
    });
    INSTRUCTION_BYTES * hot.count() as f64
}

//! Counts what a kernel does, by launching it once with probes.

use std::collections::{BTreeMap, HashMap};

use super::machine::{Positions, hot_code_bytes, shares_kept, spills, steps};
use crate::base::executed::Runs;
use crate::base::instruction::{Code, Flow, Instruction};
use crate::base::units::Micros;
use crate::code::{Executed, Execution, Fate, Lowering, Multiply};
use crate::explain::ProfiledLaunch;
use crate::explain::evidence::NotCounted;
use crate::explain::lab::Lab;
use crate::explain::profile::{LineWork, Operation, Profile, SECTOR_BYTES, Site, Space};
use crate::explain::steps::Program;
use crate::instrument::counters::{self, Assembly, Counted, CountedSite, Layout, Sample};
use crate::instrument::way_out::{self, Pace};
use crate::instrument::{Rewritten, Subject, unfused};
use crate::plan::Launch;
use crate::ptx::classify::is_exact_division;
use crate::results::{Cache, Place};

/// What counting may add to a launch, and how much slower a counted block is at worst.
const BUDGET: Micros = Micros(50_000.0);
const SLOWDOWN: f64 = 50.0;
/// Fewer blocks than this would be a poor sample, and take no less time, since they run side by side.
const FEWEST_BLOCKS: f64 = 256.0;

/// A counted launch can take 100 times as long, and each what-if runs four times. A longer kernel has only a sample of
/// its blocks run with probes, and no what-ifs.
pub(super) const LONG: Micros = Micros(250_000.0);
/// That sample takes some tens of times as long as one block does.
const LONGEST_BLOCK: Micros = Micros(100_000.0);
/// Loads from constant memory with fewer addresses a request count as a broadcast, and have no site.
const DIVERGENT: f64 = 1.1;
/// What L1 keeps of threads' stacks, and the share of their loads that it misses anyway.
const STACKS_IN_L1: f64 = 128.0 * 1024.0;
const LEAST_MISSED: f64 = 0.02;

/// The kernel with its probes, and what is needed to read them.
pub(super) struct Counting {
    pub rewritten: Rewritten,
    layout: Layout,
    sample: Sample,
    code: Code,
    fates: HashMap<usize, Fate>,
}

impl Counting {
    pub fn new(kernel: &ProfiledLaunch, subject: Subject, sms: u32) -> Result<Self, NotCounted> {
        let blocks = subject.launch.grid.count();
        let sample = Sample {
            share: share_to_count(kernel.net, blocks),
            runs_alone: kernel.net > LONG,
            first_blocks: None,
        };
        let wave = kernel.occupancy.map_or(1, |resident| resident.blocks_per_sm) * sms;
        let block_time = kernel.net * (f64::from(wave) / blocks as f64).min(1.0);
        if sample.runs_alone && (block_time > LONGEST_BLOCK || !kernel.may_run_in_part()) {
            return Err(NotCounted::LongerThan(LONG));
        }
        let fates = lowering(kernel).map(|lowering| lowering.fates()).unwrap_or_default();
        let mut assembly = Assembly::default();
        for (&at, fate) in &fates {
            match fate {
                Fate::Widened { bytes, .. } => drop(assembly.widened.insert(at, *bytes)),
                Fate::Gone => drop(assembly.gone.insert(at)),
            }
        }
        let (rewritten, layout) = counters::probed(subject, &assembly, sample);
        Ok(Self { rewritten, layout, sample, code: subject.reachable(), fates })
    }

    pub fn run(
        &self,
        lab: &mut dyn Lab,
        kernel: &ProfiledLaunch,
        positions: &Positions,
    ) -> Result<Profile, NotCounted> {
        let pace = if self.sample.runs_alone { Pace::Kept } else { Pace::Probed };
        let probed = lab.probe(kernel, kernel.launch, &self.rewritten, pace, Cache::Warm)?;
        if way_out::was_taken(&probed.words) {
            return Err(NotCounted::Stopped);
        }
        if !probed.outputs_agree && !self.sample.runs_alone && self.agrees_unfused(lab, kernel) != Some(true)
        {
            return Err(NotCounted::OtherOutputs);
        }
        let mut profile = self.profile(kernel, positions, &probed.words)?;
        if self.sample.runs_alone {
            extend_to_all_blocks(&mut profile, kernel);
        }
        Ok(profile)
    }

    /// A sum that cancels can turn another rounding into any difference, so both kernels are made to round alike.
    fn agrees_unfused(&self, lab: &mut dyn Lab, kernel: &ProfiledLaunch) -> Option<bool> {
        let plain = unfused(&Rewritten { ptx: kernel.subject?.text.into(), ..Rewritten::default() })?;
        let (plain, probed) = (lab.launch_of(kernel.launch, &plain), unfused(&self.rewritten)?);
        Some(lab.probe(kernel, &plain, &probed, Pace::Probed, Cache::Warm).ok()?.outputs_agree)
    }

    fn profile(
        &self,
        kernel: &ProfiledLaunch,
        positions: &Positions,
        words: &[u64],
    ) -> Result<Profile, NotCounted> {
        let places = positions.places;
        let counted = self.layout.read(words).ok_or(NotCounted::Empty)?;
        let instructions: HashMap<_, _> =
            self.code.instructions().map(|each| (each.span.start, each)).collect();
        let execution = lowering(kernel)
            .map(|it| it.execution(&counted.runs, &counted.slow_paths, launched(kernel.launch)));
        let Execution { executed, paths } = execution.unwrap_or_default();

        let kept = shares_kept(&counted, &executed);
        let site = |site: &CountedSite| {
            let instruction = instructions[&site.at];
            let kept = kept.get(&site.at).filter(|_| matches!(instruction.stem(), "ld" | "st"));
            self.site(
                site,
                places.of_access(instruction),
                positions.lap(site.at),
                kept.copied().unwrap_or(1.0),
            )
        };
        let mut sites: Vec<_> = counted.sites.iter().map(site).collect();
        sites.retain(|site| site.space != Space::Constant || site.units > DIVERGENT * site.requests);
        land_copies_by_line(&mut sites);
        sites.extend(spills(&executed, positions));
        complete_misses(&mut sites, &instructions, kernel);
        let describe =
            |&(at, what): &(usize, &str)| format!("{what} at {}", places.of_access(instructions[&at]));
        let mut uncounted: indexmap::IndexSet<_> = counted.uncounted.iter().map(describe).collect();
        uncounted.extend(
            executed.is_empty().then(|| "machine instructions and spills, which need the SASS".into()),
        );
        let lines = self.lines(&executed, &counted, positions);
        Ok(Profile {
            program: Program { steps: steps(&executed, &lines, &sites, positions), paths },
            sites,
            lines,
            laps_begun: self.laps_begun(&counted, positions),
            hot_code_bytes: hot_code_bytes(&executed),
            multicasts: self.code.instructions().any(|each| each.has("multicast::cluster")),
            touched: counted.touched,
            busiest_block: counted.busiest_block,
            share_counted: counted.share_counted,
            uncounted: uncounted.into_iter().collect(),
        })
    }

    /// A loop that is one lap begins it only as often as the code before it runs.
    fn laps_begun(&self, counted: &Counted, positions: &Positions) -> BTreeMap<usize, f64> {
        let mut begun = BTreeMap::new();
        let mut before = (None, f64::INFINITY);
        for at in self.code.instructions().map(|each| each.span.start) {
            let (lap, runs) = (positions.lap(at), counted.runs.get(&at).map_or(0.0, |runs| runs.warps));
            if let Some(lap) = lap.filter(|_| lap != before.0) {
                *begun.entry(lap).or_default() += runs.min(before.1);
            }
            before = (lap, runs);
        }
        begun
    }

    /// A wait for asynchronous copies that lets so many groups stay in flight is a wait for DRAM once in that many,
    /// plus one. The waits are charged to the copy that ran most.
    fn waits_for_copies(&self, counted: &Counted) -> Option<(&Instruction, f64)> {
        let runs = |each: &Instruction| counted.runs.get(&each.span.start).map_or(0.0, |runs| runs.warps);
        let copying = || {
            self.code.instructions().filter(|each| each.opcode().starts_with("cp.async") && !each.has("bulk"))
        };
        let copy = copying().filter(|each| each.has("global")).max_by(|a, b| runs(a).total_cmp(&runs(b)))?;
        let in_flight = |wait: &Instruction| {
            wait.operands().first().and_then(|groups| groups.parse().ok()).unwrap_or(0.0) + 1.0
        };
        let waits = copying().filter(|each| each.has("wait_group") || each.has("wait_all"));
        Some((copy, waits.map(|wait| runs(wait) / in_flight(wait)).sum()))
    }

    fn lines(&self, executed: &[Executed], counted: &Counted, positions: &Positions) -> Vec<LineWork> {
        let defined = self.code.index();
        let is_library_call = |each: &Instruction| matches!(&each.flow, Flow::Call(Some(callee)) if !defined.contains_key(&**callee));
        let mut lines = BTreeMap::<_, LineWork>::new();
        if let Some((copy, waits)) = self.waits_for_copies(counted) {
            lines.entry(positions.of(Some(copy))).or_default().copy_waits = waits;
        }
        for each in self.code.instructions() {
            let runs = counted.runs.get(&each.span.start).map_or(0.0, |runs| runs.warps);
            if let Some(multiply) = Multiply::of(each) {
                let line = lines.entry(positions.of(Some(each))).or_default();
                line.tensor_flops += runs * multiply.flops;
                line.tensor_work += runs * multiply.as_16_bit;
                line.tensor_shared_bytes += runs * multiply.shared_bytes;
            } else if is_library_call(each) {
                lines.entry(positions.of(Some(each))).or_default().library_calls += runs;
            } else if is_exact_division(each) {
                lines.entry(positions.of(Some(each))).or_default().exact_divisions += runs;
            }
        }
        for each in executed {
            let line = lines.entry(positions.of(each.origin)).or_default();
            *line.instructions.entry(each.pipe()).or_default() += each.runs.warps;
            line.lane_instructions += each.runs.lanes;
            let in_ptx = each
                .origin
                .and_then(|origin| counted.runs.get(&origin.span.start))
                .filter(|runs| runs.warps > 0.0);
            let is_guarded = each.instruction.guard().is_some();
            let working =
                in_ptx.filter(|_| is_guarded).map_or(each.runs, |runs| runs.resized(each.runs.warps));
            line.working_lanes += working.lanes.min(each.runs.lanes);
            line.load_waits += each.load_waits;
        }
        lines.into_iter().map(|((place, lap), line)| LineWork { place, lap, ..line }).collect()
    }

    fn site(&self, counted: &CountedSite, place: Place, lap: Option<usize>, kept: f64) -> Site {
        let joined = match self.fates.get(&counted.at) {
            Some(Fate::Widened { joined, .. }) => joined.clone(),
            _ => Vec::new(),
        };
        Site {
            at: Some(counted.at),
            place: Some(place),
            lap,
            space: counted.space,
            operation: counted.operation,
            bytes: counted.bytes,
            joined,
            requests: counted.requests * kept,
            lanes: counted.lanes * kept,
            units: counted.units * kept,
            fewest_units: counted.fewest_units * kept,
            cache_lines: counted.cache_lines * kept,
            l1_wavefronts: counted.l1_wavefronts * kept,
            collisions: counted.collisions,
            misses: counted.misses,
            buffers: counted.buffers.clone(),
            conflict: counted.conflict.clone(),
        }
    }
}

fn lowering<'a>(kernel: &ProfiledLaunch<'a>) -> Option<Lowering<'a>> {
    kernel.facts?.lowering()
}

pub(super) fn share_to_count(net: Micros, blocks: u64) -> f64 {
    let affordable = BUDGET.0 / (SLOWDOWN * net.0.max(1.0));
    affordable.max(FEWEST_BLOCKS / blocks as f64).min(1.0)
}

fn launched(launch: &Launch) -> Runs {
    let blocks = launch.grid.count() as f64;
    let threads = launch.block.count();
    Runs { warps: blocks * threads.div_ceil(32) as f64, lanes: blocks * threads as f64 }
}

/// The probes know neither which accesses pass L1 by, nor where a stack lies.
fn complete_misses(sites: &mut [Site], instructions: &HashMap<usize, &Instruction>, kernel: &ProfiledLaunch) {
    let warps = kernel.occupancy.map_or(0, |it| it.resident_warps());
    let stacks = f64::from(32 * warps) * f64::from(kernel.facts.map_or(0, |facts| facts.local_bytes));
    let passes_by =
        |at| ["volatile", "relaxed", "acquire", "cg", "cv"].into_iter().any(|way| instructions[&at].has(way));
    for site in sites {
        if site.space == Space::Local {
            site.misses.in_l1 = (1.0 - STACKS_IN_L1 / stacks).max(LEAST_MISSED);
        } else if site.operation == Operation::Atomic || site.at.is_some_and(passes_by) {
            site.misses.in_l1 = 1.0;
        }
    }
}

/// An asynchronous copy writes to shared memory as each of its lines arrives, so it takes a wavefront for each.
fn land_copies_by_line(sites: &mut [Site]) {
    for copy in sites.chunk_by_mut(|a, b| a.at == b.at) {
        if let [from, to] = copy
            && (from.operation, to.operation) == (Operation::Load, Operation::Store)
        {
            to.units = to.units.max(from.cache_lines);
            to.fewest_units = to.fewest_units.max(from.cache_lines);
        }
    }
}

/// Takes the other blocks to reach other bytes than the sample's, as far as a buffer goes.
fn extend_to_all_blocks(profile: &mut Profile, kernel: &ProfiledLaunch) {
    let share = profile.share_counted;
    profile.busiest_block *= share;
    for (name, touched) in &mut profile.touched {
        let buffer = kernel.plan.buffers.iter().find(|buffer| buffer.name == *name);
        let extend = |bytes: &mut f64, sectors: &mut f64| {
            let size = buffer.map_or(*bytes, |buffer| buffer.size().0 as f64);
            *sectors = (*sectors / share).min((size / SECTOR_BYTES).max(*sectors));
            *bytes = (*bytes / share).min(size);
        };
        extend(&mut touched.read_bytes, &mut touched.read_sectors);
        extend(&mut touched.written_bytes, &mut touched.written_sectors);
    }
    profile.uncounted.push("the distinct bytes of the blocks outside the sample, which are estimated".into());
}

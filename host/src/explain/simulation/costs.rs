//! What one run of each machine instruction costs, from a kernel's counts and the GPU's rates.

use std::collections::HashMap;
use std::ops::Range;

use super::scheduler::{Access, Cost, Share};
use crate::explain::account::units;
use crate::explain::evidence::Evidence;
use crate::explain::profile::{Misses, Operation, Pipe, Profile, SECTOR_BYTES, Site, Space};
use crate::explain::rates::{Rates, SCHEDULERS};
use crate::explain::steps::{Program, Step};
use crate::results::Resource;

/// What a hit in L2 takes beyond L1, as a part of a load from DRAM.
const IN_L2: f64 = 0.45;
/// ptxas moves a load ahead of no more than so many others.
const MOST_OVERTAKEN: usize = 32;
const AS_OFTEN: Range<f64> = 0.9..1.1;

struct Accesses<'a> {
    kernel: &'a Evidence,
    profile: &'a Profile,
    rates: &'a Rates,
    /// The schedulers like the simulated one, on its SM and on the chip.
    on_an_sm: f64,
    on_the_chip: f64,
    /// The runs of the steps that make each site.
    runs: Vec<f64>,
    sectors: HashMap<Stream<'a>, f64>,
}

/// A buffer, and whether it is read.
type Stream<'a> = (Option<&'a String>, bool);

fn stream(site: &Site) -> Stream<'_> {
    (site.buffers.first(), site.operation == Operation::Load)
}

pub(super) fn of_each(
    kernel: &Evidence,
    profile: &Profile,
    program: &Program,
    rates: &Rates,
    share: Share,
) -> Vec<Cost> {
    let steps = &program.steps;
    let accesses = Accesses::new(kernel, profile, steps, rates, share);
    let mut of_tensor_lines = vec![0.0; profile.lines.len()];
    steps
        .iter()
        .filter(|step| step.pipe == Pipe::Tensor)
        .for_each(|step| of_tensor_lines[step.line] += step.runs);
    // Parameters are constants too, and their loads queue behind those that take turns.
    let constants_queue = profile.sites_in(Space::Constant).next().is_some();
    let cost = |(step, misses): (&Step, Misses)| {
        let busy = if step.pipe == Pipe::Tensor {
            let time = units::of_line(Resource::Tensor, &profile.lines[step.line], rates);
            time * rates.clock() * f64::from(rates.sms) * SCHEDULERS / of_tensor_lines[step.line]
        } else {
            step.passes * (rates.issue / rates.of(step.pipe)).round()
        };
        let queues = step.pipe == Pipe::LoadStore || step.reads_constants && constants_queue;
        Cost {
            control: step.control,
            stall: step.stall,
            pipe: if step.pipe == Pipe::Fp64Conversion { Pipe::Special } else { step.pipe },
            busy,
            latency: step.latency,
            is_barrier: step.is_barrier,
            access: queues.then(|| accesses.of_step(step, misses)),
        }
    };
    let mut costs = Vec::from_iter(steps.iter().zip(misses_in_order(steps, &profile.sites)).map(cost));
    keep_to_the_real_load(&mut costs, program, kernel.net.0 * rates.clock() * accesses.on_the_chip);
    costs
}

/// Misses are counted in the order of the PTX. A load that ptxas puts ahead of another in its buffer takes that one's, if
/// they are more.
fn misses_in_order(steps: &[Step], sites: &[Site]) -> Vec<Misses> {
    let read =
        |step: &Step| step.sites.iter().map(|&at| &sites[at]).find(|site| site.operation != Operation::Store);
    let mut misses =
        Vec::from_iter(steps.iter().map(|step| read(step).map(|site| site.misses).unwrap_or_default()));
    let loads = steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.runs, read(step)?)));
    let loads = Vec::from_iter(
        loads.filter(|(.., site)| site.space == Space::Global && site.operation == Operation::Load),
    );
    for (nth, &(at, runs, own)) in loads.iter().enumerate() {
        let overtaken = loads[nth..].iter().take(MOST_OVERTAKEN).filter(|(_, other_runs, other)| {
            stream(other) == stream(own) && other.at < own.at && AS_OFTEN.contains(&(other_runs / runs))
        });
        let weight = |at: usize| misses[at].in_l1 + misses[at].first;
        let most = overtaken
            .map(|later| later.0)
            .fold(at, |most, next| if weight(next) > weight(most) { next } else { most });
        misses.swap(at, most);
    }
    misses
}

/// A queue grows without end on a unit that is given more than it can do. So none gets more than the `cycles` that the
/// schedulers really had, and shortened loops don't crowd the accesses around them.
fn keep_to_the_real_load(costs: &mut [Cost], program: &Program, cycles: f64) {
    let mut passed = vec![0.0; costs.len()];
    program.paths.iter().flatten().for_each(|&step| passed[step] += 1.0);
    let runs_of_a_pass = program.steps.iter().map(|step| step.runs).sum::<f64>() / passed.iter().sum::<f64>();
    let units: [fn(&mut Access) -> &mut f64; 2] =
        [|access| &mut access.in_memory, |access| &mut access.contended];
    for unit in units {
        let all = costs.iter_mut().zip(&program.steps).zip(&passed);
        let accesses =
            all.filter_map(|((cost, step), passed)| Some((unit(cost.access.as_mut()?), step.runs, passed)));
        let accesses = Vec::from_iter(accesses);
        let load = accesses.iter().map(|(time, runs, _)| **time * runs).sum::<f64>() / cycles;
        for (time, runs, passed) in accesses {
            *time /= load.max(1.0) * (passed * runs_of_a_pass / runs).max(1.0);
        }
    }
}

impl<'a> Accesses<'a> {
    fn new(
        kernel: &'a Evidence,
        profile: &'a Profile,
        steps: &[Step],
        rates: &'a Rates,
        share: Share,
    ) -> Self {
        let mut runs = vec![0.0; profile.sites.len()];
        steps.iter().for_each(|step| step.sites.iter().for_each(|&site| runs[site] += step.runs));
        let mut sectors = HashMap::new();
        profile.sites.iter().for_each(|site| *sectors.entry(stream(site)).or_default() += site.units);
        let simulated = (share.warps_of_a_block * share.resident_blocks) as f64;
        let on_an_sm = f64::from(kernel.warps_on_an_sm(rates.sms).unwrap_or(1)) / simulated;
        let on_the_chip = on_an_sm * kernel.grid.count().min(rates.sms.into()) as f64;
        Self { kernel, profile, rates, on_an_sm, on_the_chip, runs, sectors }
    }

    fn of_step(&self, step: &Step, misses: Misses) -> Access {
        let of_others = (1.0 - 1.0 / self.on_an_sm).max(0.0);
        let both = |a: Access, b: Access| Access {
            in_the_sm: a.in_the_sm.max(b.in_the_sm),
            in_memory: a.in_memory + b.in_memory,
            contended: a.contended + b.contended,
            misses: a.misses.or(b.misses),
            ..a
        };
        let least = Access { in_the_sm: self.on_an_sm, of_others, ..Access::default() };
        step.sites.iter().map(|&site| self.of_site(site, misses)).fold(least, both)
    }

    fn of_site(&self, at: usize, misses: Misses) -> Access {
        let (site, rates) = (&self.profile.sites[at], self.rates);
        let each = rates.clock() / self.runs[at].max(1.0);
        let units = [Resource::L1, Resource::Texture, Resource::Constant, Resource::SharedMemory];
        let in_the_sm = units.map(|unit| units::of_site(unit, site, rates)).into_iter().fold(0.0, f64::max);
        let in_the_sm = in_the_sm * f64::from(rates.sms) * self.on_an_sm * each;
        if matches!(site.space, Space::Shared | Space::Constant) {
            return Access { in_the_sm, ..Access::default() };
        }
        let is_atomic = site.operation == Operation::Atomic;
        let (bytes, new) = (site.units * SECTOR_BYTES, self.share_new(site));
        let in_dram = if self.kernel.is_warm { 0.0 } else { bytes * new / rates.dram_bytes };
        // L1 passes on every store.
        let in_l2 = match site.operation {
            Operation::Load => bytes * new / rates.l2_bytes,
            _ => (bytes / rates.l2_bytes).max(site.cache_lines / rates.l2_stored_lines),
        };
        let contended = if is_atomic { units::queueing(self.profile, site, rates) } else { 0.0 };
        // One whose guard holds for no lane returns at once.
        let made = (site.requests / self.runs[at]).min(1.0);
        let dram = rates.load_latency.0 * rates.clock();
        let from_dram = if self.kernel.is_warm { 0.0 } else { misses.first };
        let latencies = [(made * from_dram, dram), (made * misses.in_l1, IN_L2 * dram)];
        Access {
            in_the_sm,
            in_memory: in_dram.max(in_l2) * self.on_the_chip * each,
            contended: contended * self.on_the_chip * each,
            misses: (site.operation != Operation::Store).then_some(latencies),
            ..Access::default()
        }
    }

    /// Of the sectors that accesses like this one take of its buffer, those that none took before.
    fn share_new(&self, site: &Site) -> f64 {
        let Some(touched) = site.buffers.first().and_then(|name| self.profile.touched.get(name)) else {
            return 0.0;
        };
        let distinct =
            if site.operation == Operation::Load { touched.read_sectors } else { touched.written_sectors };
        (distinct / self.sectors[&stream(site)].max(1.0)).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::instruction::Control;

    fn step(site: usize, runs: f64) -> Step {
        Step {
            line: 0,
            sites: vec![site],
            runs,
            control: Control::default(),
            stall: 1.0,
            pipe: Pipe::LoadStore,
            passes: 1.0,
            latency: 30.0,
            is_barrier: false,
            reads_constants: false,
        }
    }

    #[test]
    fn the_first_load_in_the_machine_code_takes_the_miss_of_its_buffer() {
        let sites = [(0, "x", 1.0), (1, "x", 0.0), (2, "y", 0.0)].map(|(at, buffer, in_l1)| Site {
            at: Some(at),
            buffers: vec![buffer.into()],
            misses: Misses { in_l1, first: 0.0 },
            place: None,
            lap: None,
            space: Space::Global,
            operation: Operation::Load,
            bytes: 4,
            joined: Vec::new(),
            requests: 8.0,
            lanes: 8.0,
            units: 8.0,
            fewest_units: 8.0,
            cache_lines: 8.0,
            l1_wavefronts: 8.0,
            collisions: 0.0,
            conflict: None,
        });
        let missed = |order: [usize; 3]| {
            Vec::from_iter(
                misses_in_order(&order.map(|site| step(site, 8.0)), &sites).iter().map(|it| it.in_l1),
            )
        };
        assert_eq!([[0, 1, 2], [2, 1, 0]].map(missed), [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    }

    #[test]
    fn neither_a_shortened_loop_nor_a_wrong_rate_overloads_a_unit() {
        let contended = |trips: usize, cycles: f64| {
            let steps = vec![step(0, 99.0), step(0, 1.0)];
            let cost = |contended| Cost {
                control: Control::default(),
                stall: 1.0,
                pipe: Pipe::LoadStore,
                busy: 0.0,
                latency: 30.0,
                is_barrier: false,
                access: Some(Access { contended, ..Access::default() }),
            };
            let mut costs = [cost(0.0), cost(100.0)];
            let paths = vec![[vec![0; trips], vec![1]].concat()];
            keep_to_the_real_load(&mut costs, &Program { steps, paths }, cycles);
            costs[1].access.unwrap().contended
        };
        assert_eq!([contended(99, 1000.0), contended(9, 1000.0), contended(99, 50.0)], [100.0, 10.0, 50.0]);
    }
}

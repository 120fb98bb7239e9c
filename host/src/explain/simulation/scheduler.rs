//! One warp scheduler, cycle by cycle. It stays with a warp for as long as that can issue, and then takes the oldest that can.

use std::collections::VecDeque;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::base::executed::Pipe;
use crate::base::instruction::{Control, SCOREBOARDS};

// Times are in cycles, and were fitted to Nsight Compute's stall samples on an H100.

/// The accesses that can wait for the load-store unit before a warp has to.
const QUEUED_ACCESSES: usize = 16;
/// An access reads its registers once so few are ahead of it.
const AHEAD_WHEN_READ: usize = 8;
/// The load-store unit stops once memory is so far behind.
const MEMORY_BACKLOG: f64 = 6000.0;
/// The special-function and tensor pipes take so many instructions ahead.
const QUEUED_AT_A_PIPE: f64 = 2.0;
/// Until an instruction that goes through a queue has read its registers.
const READ: f64 = 10.0;
/// From the end of a block to the start of the next, and from a barrier's last arrival.
const LAUNCH: f64 = 600.0;
const RELEASE: f64 = 30.0;
/// The part of a miss's latency that is random.
const SCATTER: f64 = 0.3;
/// About so many instructions are simulated, and a small grid is repeated.
const BUDGET: usize = 100_000;
const MOST_REPEATS: usize = 256;

/// One run of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub control: Control,
    /// Before its warp may go on.
    pub stall: f64,
    pub pipe: Pipe,
    /// How long it holds its pipe.
    pub busy: f64,
    /// Until its result is ready, with no miss and no queue.
    pub latency: f64,
    pub is_barrier: bool,
    pub access: Option<Access>,
}

/// Other schedulers use the same units, so each time on one is scaled up by their number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Access {
    /// On the load-store unit, on DRAM or L2, and on the addresses of an atomic.
    pub in_the_sm: f64,
    pub in_memory: f64,
    pub contended: f64,
    /// The part of `in_the_sm` that is other schedulers' accesses.
    pub of_others: f64,
    /// For what reads beyond L1: the chance of each latency there, the longest first.
    pub misses: Option<[(f64, f64); 2]>,
}

/// What one scheduler gets of a grid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub warps_of_a_block: usize,
    pub resident_blocks: usize,
    pub blocks: usize,
}

/// The time before an instruction was issued, over all its `runs`. Waits at barriers are left out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spent {
    pub runs: f64,
    pub in_the_sm: f64,
    /// For the results of loads, and for memory to take an access.
    pub for_results: f64,
    pub for_room: f64,
}

#[derive(Clone, Copy, Default)]
struct Warp<'a> {
    /// What it has yet to run.
    path: &'a [usize],
    is_counted: bool,
    is_at_barrier: bool,
    /// When it came to its next instruction, and when that may issue.
    since: f64,
    ready: f64,
    /// When each clears, and when the loads on it return.
    scoreboards: [f64; SCOREBOARDS],
    loads: [f64; SCOREBOARDS],
}

struct Scheduler<'a> {
    costs: &'a [Cost],
    /// Whole blocks, the oldest first.
    warps: Vec<Warp<'a>>,
    now: f64,
    /// When each unit has done all that it was given.
    pipes: [f64; Pipe::Other as usize + 1],
    load_store: f64,
    memory: f64,
    atomics: f64,
    /// When each of the last accesses leaves the load-store unit, and whether memory held it up.
    queue: VecDeque<(f64, bool)>,
}

/// One for each of `costs`. A warp takes one of `paths`, in turn.
pub(super) fn run(costs: &[Cost], paths: &[Vec<usize>], share: Share) -> Vec<Spent> {
    let Share { warps_of_a_block: size, resident_blocks: resident, blocks } = share;
    let of_a_block = (size * paths.iter().map(Vec::len).sum::<usize>()).div_ceil(paths.len().max(1)).max(1);
    let simulated = blocks.min((BUDGET / of_a_block).max(3 * resident));
    // The first and last waves would weigh too much in a grid that is cut short.
    let counted = if simulated < blocks { resident..simulated - resident } else { 0..blocks };
    let mut spent = vec![Spent::default(); costs.len()];
    let mut random = StdRng::seed_from_u64(0);
    let mut paths = paths.iter().cycle();
    for _ in 0..(BUDGET / (simulated * of_a_block)).clamp(1, MOST_REPEATS) {
        let mut block = |number: usize, at: f64| {
            let is_counted = counted.contains(&number);
            let warp = |path| Warp { path, is_counted, since: at, ready: at, ..Warp::default() };
            Vec::from_iter(paths.by_ref().take(size).map(Vec::as_slice).map(warp))
        };
        let mut waiting = 0..simulated;
        let mut scheduler = Scheduler::new(costs);
        scheduler.warps.extend(waiting.by_ref().take(resident).flat_map(|number| block(number, 0.0)));
        let mut last = 0;
        while let Some(at) = scheduler.choose(last) {
            scheduler.issue(at, &mut spent, &mut random);
            last = at;
            let own = at / size * size..(at / size + 1) * size;
            if scheduler.warps[own.clone()].iter().all(|warp| warp.path.is_empty()) {
                scheduler.warps.drain(own);
                let start = scheduler.now + LAUNCH;
                scheduler.warps.extend(waiting.next().into_iter().flat_map(|number| block(number, start)));
                last = 0;
            } else if !scheduler.warps[own.clone()].iter().any(Warp::can_go_on) {
                let released = scheduler.now + RELEASE;
                for warp in &mut scheduler.warps[own] {
                    let ready = warp.ready.max(released);
                    *warp = Warp { is_at_barrier: false, since: released, ready, ..*warp };
                }
            }
        }
    }
    spent
}

impl Warp<'_> {
    fn can_go_on(&self) -> bool {
        !self.path.is_empty() && !self.is_at_barrier
    }
}

fn latest(times: &[f64; SCOREBOARDS], control: Control) -> f64 {
    (0..SCOREBOARDS).filter(|at| control.waits >> at & 1 == 1).map(|at| times[at]).fold(0.0, f64::max)
}

impl<'a> Scheduler<'a> {
    fn new(costs: &'a [Cost]) -> Self {
        Self {
            costs,
            warps: Vec::new(),
            now: 0.0,
            pipes: Default::default(),
            load_store: 0.0,
            memory: 0.0,
            atomics: 0.0,
            queue: VecDeque::from([(0.0, false); QUEUED_ACCESSES]),
        }
    }

    /// When a warp could issue.
    fn turn(&self, warp: &Warp) -> Option<f64> {
        let cost = &self.costs[*warp.path.first().filter(|_| !warp.is_at_barrier)?];
        let ahead = if matches!(cost.pipe, Pipe::Special | Pipe::Tensor) { QUEUED_AT_A_PIPE } else { 0.0 };
        let room = if cost.access.is_some() { self.queue[0].0 } else { 0.0 };
        Some(self.now.max(warp.ready).max(self.pipes[cost.pipe as usize] - ahead * cost.busy).max(room))
    }

    /// Lets time pass until a warp can issue. None once all have ended.
    fn choose(&mut self, last: usize) -> Option<usize> {
        if self.turn(self.warps.get(last)?) == Some(self.now) {
            return Some(last);
        }
        let turns = self.warps.iter().enumerate().filter_map(|(at, warp)| Some((at, self.turn(warp)?)));
        let (at, turn) = turns.min_by(|a, b| a.1.total_cmp(&b.1))?;
        self.now = turn;
        Some(at)
    }

    fn issue(&mut self, at: usize, spent: &mut [Spent], random: &mut StdRng) {
        let (mut warp, now) = (self.warps[at], self.now);
        let step = warp.path[0];
        let Cost { control, stall, pipe, busy, latency, is_barrier, access } = self.costs[step];
        if warp.is_counted {
            let waited = now - warp.since;
            let for_results = (latest(&warp.loads, control) - warp.since).clamp(0.0, waited.max(0.0));
            let is_held = access.is_some() && self.queue[0].1;
            let for_room = if is_held { (now - warp.ready).max(0.0) } else { 0.0 };
            let spent = &mut spent[step];
            spent.runs += 1.0;
            spent.in_the_sm += 1.0 + (waited - for_results - for_room).max(0.0);
            spent.for_results += for_results;
            spent.for_room += for_room;
        }

        let mut start = self.pipes[pipe as usize].max(now);
        self.pipes[pipe as usize] = start + busy;
        let (mut read, mut beyond) = (start, None);
        if let Some(access) = access {
            read = self.queue[QUEUED_ACCESSES - AHEAD_WHEN_READ].0;
            (start, beyond) = self.reach_memory(access, random);
        }
        if let Some(scoreboard) = control.reads.map(usize::from) {
            warp.scoreboards[scoreboard] = warp.scoreboards[scoreboard].max(read.max(now + READ));
        }
        if let Some(scoreboard) = control.writes.map(usize::from) {
            let mut done = start + latency;
            if let Some(beyond) = beyond {
                // A warp's loads return in order.
                done = warp.loads.into_iter().fold(done + beyond, f64::max);
                warp.loads[scoreboard] = done;
            }
            warp.scoreboards[scoreboard] = warp.scoreboards[scoreboard].max(done);
        }

        warp.path = &warp.path[1..];
        let needed =
            warp.path.first().map_or(0.0, |&next| latest(&warp.scoreboards, self.costs[next].control));
        self.now += 1.0;
        let ready = needed.max(now + stall.max(1.0));
        self.warps[at] = Warp { is_at_barrier: is_barrier, since: self.now, ready, ..warp };
    }

    /// When an access leaves the load-store unit, and for a load, how long it takes beyond L1.
    fn reach_memory(&mut self, access: Access, random: &mut StdRng) -> (f64, Option<f64>) {
        let alone = self.load_store.max(self.now) + access.in_the_sm;
        let mut served = alone;
        for (unit, time) in [(&mut self.memory, access.in_memory), (&mut self.atomics, access.contended)] {
            if time > 0.0 {
                *unit = unit.max(alone) + time;
                served = served.max(*unit);
            }
        }
        self.load_store = alone.max(served - MEMORY_BACKLOG);
        self.queue.pop_front();
        self.queue.push_back((self.load_store, self.load_store > alone));
        let beyond = access.misses.map(|misses| {
            let draw: f64 = random.random();
            misses.into_iter().find(|(chance, _)| draw < *chance).map_or(0.0, |(_, latency)| {
                let exponential = -(1.0 - random.random::<f64>()).ln();
                (latency + served - self.load_store) * (1.0 + SCATTER * (exponential - 1.0))
            })
        });
        (self.load_store - access.of_others * access.in_the_sm, beyond)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE: Share = Share { warps_of_a_block: 1, resident_blocks: 1, blocks: 1 };
    const FULL: Share = Share { warps_of_a_block: 2, resident_blocks: 8, blocks: 4000 };
    const PLAIN: Cost = Cost {
        control: Control { stall: 0, writes: None, reads: None, waits: 0 },
        stall: 1.0,
        pipe: Pipe::Other,
        busy: 0.0,
        latency: 30.0,
        is_barrier: false,
        access: None,
    };
    const FROM_DRAM: Access = Access {
        in_the_sm: 4.0,
        in_memory: 0.0,
        contended: 0.0,
        of_others: 0.75,
        misses: Some([(1.0, 600.0); 2]),
    };

    fn making(access: Access, scoreboard: u8) -> Cost {
        Cost { control: Control { writes: Some(scoreboard), ..PLAIN.control }, access: Some(access), ..PLAIN }
    }

    fn using(scoreboard: u8) -> Cost {
        Cost { control: Control { waits: 1 << scoreboard, ..PLAIN.control }, ..PLAIN }
    }

    /// The mean of a figure for each instruction of straight code.
    fn each(costs: &[Cost], share: Share, figure: fn(&Spent) -> f64) -> Vec<f64> {
        let spent = run(costs, &[Vec::from_iter(0..costs.len())], share);
        spent.iter().map(|spent| figure(spent) / spent.runs).collect()
    }

    #[test]
    fn a_load_is_waited_for_where_it_is_used_and_a_second_in_flight_costs_little() {
        let code = [making(FROM_DRAM, 0), making(FROM_DRAM, 1), using(0), using(1)];
        let waits = each(&code, ALONE, |spent| spent.for_results);
        assert!(
            waits[..2] == [0.0; 2] && (500.0..750.0).contains(&waits[2]) && waits[3] < 200.0,
            "{waits:?}"
        );
    }

    #[test]
    fn new_warps_wait_at_their_first_instructions_on_a_full_pipe() {
        let mut code = vec![Cost { pipe: Pipe::Alu, busy: 2.0, ..PLAIN }; 200];
        code[..3].fill(PLAIN);
        let cycles = each(&code, FULL, |spent| spent.in_the_sm);
        assert!(cycles[3] + cycles[4] > 0.5 * cycles.iter().sum::<f64>(), "{cycles:?}");
    }

    #[test]
    fn the_queue_for_a_contended_atomic_outweighs_a_load() {
        let ticket = Access { contended: 300.0, ..FROM_DRAM };
        let code = [making(FROM_DRAM, 0), using(0), making(ticket, 1), using(1)];
        let waits = each(&code, FULL, |spent| spent.for_results);
        assert!(waits[3] > 3.0 * waits[1], "{waits:?}");
    }

    #[test]
    fn stores_wait_once_memory_is_far_behind() {
        let store = Cost { access: Some(Access { in_memory: 200.0, misses: None, ..FROM_DRAM }), ..PLAIN };
        let waited = |share| each(&[store; 4], share, |spent| spent.for_room).iter().sum::<f64>();
        assert!(waited(ALONE) == 0.0 && waited(FULL) > 5000.0, "{}", waited(FULL));
    }

    #[test]
    fn a_warp_that_has_ended_holds_up_no_barrier() {
        let code = [Cost { is_barrier: true, ..PLAIN }, PLAIN];
        let spent = run(&code, &[vec![0, 0, 1], vec![1]], Share { warps_of_a_block: 2, ..ALONE });
        assert!(spent[0].runs > 0.0 && spent[0].runs == spent[1].runs, "{spent:?}");
    }
}

//! Steers a warp through a kernel: down both sides of an undecided branch, and a few times round each loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::program::Program;
use super::value::{Mask, Registers};
use super::warp::{AccessRecord, Guess, Site, State, Warp};
use crate::base::instruction::{Dialect, Flow};
use crate::base::units::Dim3;

/// Enough for a counter to reach every bank.
const COUNTED_ROUNDS: u32 = 32;
/// For a loop whose count isn't known.
const OPEN_ROUNDS: u32 = 1;
const MAX_CALL_DEPTH: usize = 8;

/// Runs these warps of a block.
pub(super) fn trace(
    program: &Program,
    block: Dim3,
    warps: &[u64],
    guess: Guess,
) -> HashMap<Site, AccessRecord> {
    let mut seen = HashMap::new();
    let size: usize = program.routines.iter().map(|routine| routine.lowered.len()).sum();
    for &number in warps {
        let active = Mask::MAX >> (32 - (block.count() - number * 32).min(32));
        let state = State { active, registers: Registers::new(program.slots), in_doubt: false };
        let warp = Warp::new(block, number, guess, &mut seen);
        Tracer { program, warp, executed: 0, budget: 8 * size + 2000 }.function(0, state, 0);
    }
    seen
}

struct Tracer<'a> {
    program: &'a Program<'a>,
    warp: Warp<'a>,
    executed: usize,
    /// Past this many instructions no loop goes round again, and past twice as many no call is followed.
    budget: usize,
}

/// One call of one function.
struct Frame {
    function: usize,
    /// Paths that wait at a block. Taking the lowest rank first lets paths meet where they join.
    waiting: BTreeMap<(usize, bool, Reverse<usize>), State>,
    /// How many more times each loop may go round, by its header.
    rounds_left: HashMap<usize, u32>,
    returned: Option<State>,
    /// Data has made some lanes leave, so that the doubt can't end.
    thinned: bool,
}

impl Tracer<'_> {
    /// The state with which the function returns, if it does.
    fn function(&mut self, function: usize, state: State, depth: usize) -> Option<State> {
        let routine = &self.program.routines[function];
        if routine.lowered.is_empty() {
            return Some(state);
        }
        let in_doubt = state.in_doubt;
        let waiting = BTreeMap::from([((0, false, Reverse(0)), state)]);
        let mut frame =
            Frame { function, waiting, rounds_left: HashMap::new(), returned: None, thinned: in_doubt };
        while let Some(((_, _, Reverse(rank)), mut state)) = frame.waiting.pop_first() {
            // Doubt ends where the paths that data divided have all met again.
            state.in_doubt =
                state.in_doubt && (frame.thinned || frame.waiting.values().any(|other| other.in_doubt));
            self.block(&mut frame, routine.graph.order[rank], state, depth);
        }
        frame.returned.map(|state| State { in_doubt, ..state })
    }

    fn block(&mut self, frame: &mut Frame, block: usize, mut state: State, depth: usize) {
        let routine = &self.program.routines[frame.function];
        let range = routine.graph.blocks[block].instructions.clone();
        self.executed += range.len();
        self.warp.start_block();
        for at in range.clone() {
            let lowered = &routine.lowered[at];
            self.warp.execute(&lowered.steps, lowered.guard, (frame.function, at), &mut state);
        }
        let last = &routine.lowered[range.end - 1];
        let flow = &self.program.code.functions[frame.function].instructions[range.end - 1].flow;
        let next = routine.graph.block_at(range.end);
        if *flow == Flow::Next {
            return self.go(frame, block, next, state);
        }
        let split = state.split(last.condition.map(|slot| (slot, true)).or(last.guard));
        let targets = if let Flow::Jump(targets) = flow { &targets[..] } else { &[] };
        let target = targets.first().and_then(|&at| routine.graph.block_at(at));
        let traps = |side: Option<usize>| side.is_some_and(|to| self.program.traps(frame.function, to));
        // A failed check ends the kernel, so it casts no doubt on the lanes that go on.
        let is_check = *flow == Flow::Trap || traps(target) || traps(next);
        state.in_doubt |= split.by_data != 0 && !is_check || targets.len() > 1;
        let mut taken = split.may_hold;
        let mut passed = split.may_fail;
        if let Some(header) = routine.graph.loop_of(block).filter(|_| !is_check && !targets.is_empty()) {
            let inside = routine.rank[header]..=routine.last_rank[header];
            let leaves = |side: Option<usize>| side.is_none_or(|to| !inside.contains(&routine.rank[to]));
            let may_pass = routine.graph.blocks[block].successors.len() > targets.len();
            let left = frame.rounds_left.entry(header).or_insert(COUNTED_ROUNDS);
            if taken & passed != 0 && (leaves(target) || leaves(next)) {
                *left = OPEN_ROUNDS.min(*left);
            }
            if *left == 0 || self.executed > self.budget {
                taken |= if leaves(target) { state.active } else { 0 };
                passed |= if may_pass && leaves(next) { state.active } else { 0 };
            }
        }
        if taken == 0 {
            return self.go(frame, block, next, state);
        }
        if passed != 0 {
            self.go(frame, block, next, State { active: passed, ..state.clone() });
        }
        state.active = taken;
        match flow {
            Flow::Jump(targets) if targets.len() == 1 => self.go(frame, block, target, state),
            Flow::Jump(targets) => {
                targets
                    .iter()
                    .for_each(|&at| self.go(frame, block, routine.graph.block_at(at), state.clone()));
            }
            Flow::Call(symbol) => {
                if let Some(mut state) = self.call(symbol.as_deref(), state, depth) {
                    self.warp.execute(&last.after_call, None, (frame.function, range.end - 1), &mut state);
                    self.go(frame, block, next, state);
                }
            }
            Flow::Return => self.go(frame, block, None, state),
            Flow::Exit => frame.thinned |= state.in_doubt,
            Flow::Trap | Flow::Next => {}
        }
    }

    fn call(&mut self, symbol: Option<&str>, mut state: State, depth: usize) -> Option<State> {
        match symbol.and_then(|symbol| self.program.index.get(symbol)) {
            Some(&callee) if depth < MAX_CALL_DEPTH && self.executed < 2 * self.budget => {
                self.function(callee, state, depth + 1)
            }
            _ => {
                // In machine code, a callee shares its caller's registers.
                if self.program.code.dialect == Dialect::Sass {
                    state.registers = Registers::new(self.program.slots);
                }
                Some(state)
            }
        }
    }

    /// Sends a path on to a block, or out of the function.
    fn go(&self, frame: &mut Frame, from: usize, to: Option<usize>, state: State) {
        let routine = &self.program.routines[frame.function];
        let joined = |earlier: Option<State>, state: State| match earlier {
            Some(mut earlier) => {
                earlier.join(&state, self.warp.guess);
                earlier
            }
            None => state,
        };
        let Some(to) = to else {
            frame.thinned |= state.in_doubt;
            frame.returned = Some(joined(frame.returned.take(), state));
            return;
        };
        let goes_back = routine.rank[to] <= routine.rank[from];
        // A path that goes round waits until the rest of the loop's body has run.
        let turn = if goes_back { routine.last_rank[to].max(routine.rank[from]) } else { routine.rank[to] };
        let key = (turn, goes_back, Reverse(routine.rank[to]));
        let earlier = frame.waiting.remove(&key);
        if !goes_back {
            frame.rounds_left.remove(&to);
        } else if earlier.is_none() {
            let left = frame.rounds_left.entry(to).or_insert(COUNTED_ROUNDS);
            if *left == 0 || self.executed > self.budget {
                return;
            }
            *left -= 1;
        }
        frame.waiting.insert(key, joined(earlier, state));
    }
}

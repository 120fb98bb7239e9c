//! Executes steps for one warp, and notes the addresses that it sends to shared memory.

use std::collections::HashMap;

use super::degree::warp_degree;
use super::program::{Access, Guard, Operation, SHARED_WINDOW, Source};
use super::value::{Mask, Registers, Value};
use crate::base::units::Dim3;

/// A way to fill in what the code leaves open. A degree is stated only if it is the same in all of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guess {
    Odd,
    Aligned,
    Small,
}

impl Guess {
    fn value(self, key: u64) -> Value {
        Value::guess(match self {
            Self::Odd => 4097 + key % 2048 * 2,
            Self::Aligned => (2 + key % 61) * 1024,
            Self::Small => 2 + key % 5,
        })
    }
}

/// An instruction: the place of its function in the code, and its own in the function.
pub(super) type Site = (usize, usize);

/// What was seen of one access, over all warps and rounds.
#[derive(Clone, Default)]
pub(super) struct AccessRecord {
    /// The worst degree that the lanes are sure to meet, or zero.
    pub ways: u32,
    pub lanes: [Option<u32>; 32],
    /// At some visit, data decided the degree.
    pub data: bool,
    /// At some visit, the address rested on a guess.
    pub guessed: bool,
}

/// The lanes that follow one path, and their registers.
#[derive(Clone)]
pub(super) struct State {
    pub active: Mask,
    pub registers: Registers,
    /// Data decides which of the active lanes are really here.
    pub in_doubt: bool,
}

/// How a predicate divides some lanes.
pub(super) struct Split {
    /// It may hold in these lanes, and may fail in those.
    pub may_hold: Mask,
    pub may_fail: Mask,
    /// It holds in these by the present guess.
    pub holds: Mask,
    /// Data decides it in these.
    pub by_data: Mask,
}

impl State {
    pub fn split(&self, guard: Option<Guard>) -> Split {
        let Some((slot, wanted)) = guard else {
            return Split { may_hold: self.active, may_fail: 0, holds: self.active, by_data: 0 };
        };
        let predicate = self.registers.get(slot);
        let holds = if wanted { predicate.truth() } else { !predicate.truth() };
        Split {
            may_hold: self.active & (holds | !predicate.exact),
            may_fail: self.active & (!holds | !predicate.exact),
            holds: self.active & holds & predicate.known,
            by_data: self.active & !predicate.known,
        }
    }

    /// Joins two paths. Where a lane may have come by either, the guess picks one, unless data does.
    pub fn join(&mut self, other: &Self, guess: Guess) {
        let both = self.active & other.active;
        let own = if guess == Guess::Aligned { self.active & !both } else { self.active };
        self.in_doubt |= other.in_doubt;
        let in_doubt = self.in_doubt;
        self.registers.join(&other.registers, |a, b| {
            let mut joined = a.blend(own, b);
            let differing = both & !a.agreement(b);
            joined.known &= !if in_doubt { differing } else { both & !(a.known & b.known) };
            joined.exact &= joined.known & !differing & (a.exact & b.exact | !both);
            joined
        });
        self.active |= other.active;
    }
}

pub(super) struct Warp<'a> {
    pub block: Dim3,
    pub guess: Guess,
    thread_index: [Value; 3],
    lane: Value,
    /// What an undecided guard wrote, as later instructions under the same guard see it.
    shadows: Vec<(Guard, usize, Value)>,
    seen: &'a mut HashMap<Site, AccessRecord>,
}

/// A real run of predicated instructions is far shorter.
const MAX_SHADOWS: usize = 64;

impl<'a> Warp<'a> {
    pub fn new(block: Dim3, number: u64, guess: Guess, seen: &'a mut HashMap<Site, AccessRecord>) -> Self {
        let [x, y, z] = block.0.map(u64::from);
        let index = |stride, side| Value::by_lane(|lane| (number * 32 + lane as u64) / stride % side);
        let thread_index = [index(1, x), index(x, y), index(x * y, z)];
        Self {
            block,
            guess,
            thread_index,
            lane: Value::by_lane(|lane| lane as u64),
            shadows: Vec::new(),
            seen,
        }
    }

    pub fn start_block(&mut self) {
        self.shadows.clear();
    }

    pub fn execute(&mut self, steps: &[Operation], guard: Option<Guard>, site: Site, state: &mut State) {
        if steps.is_empty() {
            return;
        }
        let split = state.split(guard);
        for step in steps.iter().filter(|_| split.may_hold != 0) {
            let read = |source: &Source| self.read(*source, guard, state);
            let (to, value) = match step {
                Operation::Compute { to, from, formula } => {
                    (to, formula([&read(&from[0]), &read(&from[1]), &read(&from[2]), &read(&from[3])]))
                }
                Operation::Logic { to, from, table } => {
                    (to, Value::logic(&from.each_ref().map(read), *table))
                }
                Operation::Opaque { to, from, key } => {
                    let uniform = from.iter().all(|source| read(source).is_uniform(split.may_hold));
                    (to, if uniform { self.guess.value(*key) } else { Value::UNKNOWN })
                }
                Operation::Equality { to, from } => {
                    let [a, b] = from.each_ref().map(read);
                    let exact = split.may_hold & !(a.exact & b.exact) == 0;
                    if exact || a.is_uniform(split.may_hold) && b.is_uniform(split.may_hold) {
                        continue;
                    }
                    (to, Value::UNKNOWN)
                }
                Operation::Access(access) => {
                    let address = read(&access.address);
                    self.note(site, access, &address, split.may_hold, state.in_doubt || split.by_data != 0);
                    continue;
                }
                Operation::Barrier => {
                    state.in_doubt = false;
                    continue;
                }
            };
            self.write(*to, value, guard, &split, state);
        }
    }

    fn read(&self, source: Source, guard: Option<Guard>, state: &State) -> Value {
        match source {
            Source::Number(number) => Value::exactly(number),
            Source::Slot(slot) => {
                let shadow = self.shadows.iter().find(|shadow| Some(shadow.0) == guard && shadow.1 == slot);
                shadow.map_or(state.registers.get(slot), |shadow| &shadow.2).clone()
            }
            Source::Uniform(key) => self.guess.value(key),
            Source::ThreadIndex(axis) => self.thread_index[axis].clone(),
            Source::BlockSide(axis) => Value::exactly(self.block.0[axis].into()),
            Source::Lane => self.lane.clone(),
            Source::Data => Value::UNKNOWN,
        }
    }

    fn write(&mut self, slot: usize, value: Value, guard: Option<Guard>, split: &Split, state: &mut State) {
        self.shadows.retain(|((predicate, _), shadowed, _)| ![*predicate, *shadowed].contains(&slot));
        if split.may_fail == 0 {
            return state.registers.set(slot, value);
        }
        let old = state.registers.get(slot);
        let undecided = split.may_hold & split.may_fail;
        let mut blended = value.blend(split.holds, old);
        blended.known &= !(split.by_data & !value.agreement(old));
        blended.exact &= blended.known & !undecided;
        state.registers.set(slot, blended);
        if undecided != 0 && self.shadows.len() < MAX_SHADOWS {
            self.shadows.extend(guard.map(|guard| (guard, slot, value)));
        }
    }

    fn note(&mut self, site: Site, access: &Access, address: &Value, active: Mask, in_doubt: bool) {
        let active = active & access.lanes;
        let first = address.at(active.trailing_zeros() as usize % 32);
        let is_elsewhere = active & address.known != 0 && first >> 48 != SHARED_WINDOW >> 48;
        if active == 0 || access.is_generic && is_elsewhere {
            return;
        }
        let seen = self.seen.entry(site).or_default();
        if active & !address.known != 0 && active.count_ones() > 1 {
            seen.data = true;
            return;
        }
        // Hardware wants alignment, which only a guess can have broken.
        let aligned = |bytes: u32| -> [_; 32] {
            std::array::from_fn(|lane| {
                (active >> lane & 1 == 1).then(|| address.at(lane) as u32 & !(bytes - 1))
            })
        };
        let lanes = aligned(access.bytes);
        let mut ways = warp_degree(&lanes, access.bytes);
        if ways > 1 && access.merged_bytes > access.bytes {
            ways = ways.min(warp_degree(&aligned(access.merged_bytes), access.merged_bytes));
        }
        seen.guessed |= active & !address.exact != 0;
        // Fewer lanes can't make a conflict, but they can avoid one.
        if in_doubt && ways > 1 {
            seen.data = true;
        } else if ways > seen.ways {
            (seen.ways, seen.lanes) = (ways, lanes);
        }
    }
}

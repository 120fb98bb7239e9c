//! What a register holds across a warp, as far as the code tells.

use std::rc::Rc;

/// One bit for each lane of a warp.
pub(super) type Mask = u32;

pub(super) fn lanes_of(mask: Mask) -> impl Iterator<Item = usize> {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

#[derive(Clone, Debug)]
enum Lanes {
    Same(u64),
    Each(Rc<[u64; 32]>),
}

#[derive(Clone, Debug)]
pub(super) struct Value {
    lanes: Lanes,
    /// The lanes that have a number. The others hold data.
    pub known: Mask,
    /// The known lanes whose number owes nothing to a guessed parameter.
    pub exact: Mask,
}

impl Value {
    pub const UNKNOWN: Self = Self { lanes: Lanes::Same(0), known: 0, exact: 0 };

    pub fn exactly(number: u64) -> Self {
        Self { lanes: Lanes::Same(number), known: !0, exact: !0 }
    }

    pub fn guess(number: u64) -> Self {
        Self { exact: 0, ..Self::exactly(number) }
    }

    pub fn by_lane(number: impl Fn(usize) -> u64) -> Self {
        let mut each = [0; 32];
        each.iter_mut().enumerate().for_each(|(lane, own)| *own = number(lane));
        let lanes = if each.iter().all(|&own| own == each[0]) {
            Lanes::Same(each[0])
        } else {
            Lanes::Each(Rc::new(each))
        };
        Self { lanes, known: !0, exact: !0 }
    }

    pub fn at(&self, lane: usize) -> u64 {
        match &self.lanes {
            Lanes::Same(number) => *number,
            Lanes::Each(each) => each[lane],
        }
    }

    /// The lanes in which a predicate holds.
    pub fn truth(&self) -> Mask {
        self.lanes_where(|lane| self.at(lane) & 1 == 1)
    }

    /// Whether all these lanes have the same number.
    pub fn is_uniform(&self, among: Mask) -> bool {
        let first = self.at(among.trailing_zeros() as usize % 32);
        among & self.known & self.lanes_where(|lane| self.at(lane) == first) == among
    }

    fn lanes_where(&self, holds: impl Fn(usize) -> bool) -> Mask {
        match self.lanes {
            Lanes::Same(_) => Mask::from(holds(0)).wrapping_neg(),
            Lanes::Each(_) => (0..32).fold(0, |mask, lane| mask | Mask::from(holds(lane)) << lane),
        }
    }

    pub fn compute(inputs: [&Self; 4], formula: &impl Fn([u64; 4]) -> u64) -> Self {
        let (known, exact) =
            inputs.iter().fold((!0, !0), |all, each| (all.0 & each.known, all.1 & each.exact));
        let [a, b, c, d] = inputs;
        let result = |lane| formula([a.at(lane), b.at(lane), c.at(lane), d.at(lane)]);
        match known {
            0 => Self::UNKNOWN,
            _ if inputs.iter().all(|input| matches!(input.lanes, Lanes::Same(_))) => {
                Self { lanes: Lanes::Same(result(0)), known, exact }
            }
            _ => Self { known, exact, ..Self::by_lane(result) },
        }
    }

    /// Logic on three predicates, by a truth table. `false AND anything` is exactly false.
    pub fn logic(inputs: &[Self; 3], table: u8) -> Self {
        let truths = inputs.each_ref().map(Self::truth);
        // The lanes in which the result can be `outcome`, if only the trusted lanes are taken at their word.
        let can_be = |outcome: u8, trusted: fn(&Self) -> Mask| {
            let rows = (0..8).filter(|row| table >> row & 1 == outcome);
            let fits = |row: u8, input: usize| {
                let wanted = if row >> (2 - input) & 1 == 1 { truths[input] } else { !truths[input] };
                wanted | !trusted(&inputs[input])
            };
            rows.fold(0, |lanes, row| lanes | fits(row, 0) & fits(row, 1) & fits(row, 2))
        };
        let settled = |trusted| can_be(0, trusted) ^ can_be(1, trusted);
        let truth = can_be(1, |input| input.known);
        let result = match truth {
            0 | Mask::MAX => Self::exactly((truth & 1).into()),
            _ => Self::by_lane(|lane| (truth >> lane & 1).into()),
        };
        Self { known: settled(|input| input.known), exact: settled(|input| input.exact), ..result }
    }

    /// `self` in the chosen lanes, and `other` in the rest.
    pub fn blend(&self, chosen: Mask, other: &Self) -> Self {
        let pick = |own: Mask, others: Mask| own & chosen | others & !chosen;
        let known = pick(self.known, other.known);
        let exact = pick(self.exact, other.exact);
        let lanes = match (known & chosen, known & !chosen) {
            (0, _) => other.lanes.clone(),
            (_, 0) => self.lanes.clone(),
            _ if self.shares_lanes(other) => self.lanes.clone(),
            _ => {
                Self::by_lane(|lane| if chosen >> lane & 1 == 1 { self.at(lane) } else { other.at(lane) })
                    .lanes
            }
        };
        Self { lanes, known, exact }
    }

    /// The lanes in which both are known, and equal.
    pub fn agreement(&self, other: &Self) -> Mask {
        match self.known & other.known {
            both if both == 0 || self.shares_lanes(other) => both,
            both => {
                lanes_of(both).filter(|&lane| self.at(lane) == other.at(lane)).map(|lane| 1 << lane).sum()
            }
        }
    }

    fn shares_lanes(&self, other: &Self) -> bool {
        match (&self.lanes, &other.lanes) {
            (Lanes::Same(a), Lanes::Same(b)) => a == b,
            (Lanes::Each(a), Lanes::Each(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

const PAGE: usize = 32;

/// A register file, in pages that the two sides of a branch share until one of them writes.
#[derive(Clone)]
pub(super) struct Registers(Vec<Rc<[Value; PAGE]>>);

impl Registers {
    pub fn new(slots: usize) -> Self {
        let blank = Rc::new([Value::UNKNOWN; PAGE]);
        Self(vec![blank; slots.div_ceil(PAGE)])
    }

    pub fn get(&self, slot: usize) -> &Value {
        &self.0[slot / PAGE][slot % PAGE]
    }

    pub fn set(&mut self, slot: usize, value: Value) {
        if value.known != 0 || self.get(slot).known != 0 {
            Rc::make_mut(&mut self.0[slot / PAGE])[slot % PAGE] = value;
        }
    }

    /// Replaces each value that differs from its counterpart with `join` of the two.
    pub fn join(&mut self, other: &Self, join: impl Fn(&Value, &Value) -> Value) {
        for (own, others) in self.0.iter_mut().zip(&other.0).filter(|(own, others)| !Rc::ptr_eq(own, others))
        {
            for (at, b) in others.iter().enumerate() {
                let a = &own[at];
                if (a.known, a.exact) != (b.known, b.exact) || a.known != 0 && !a.shares_lanes(b) {
                    Rc::make_mut(own)[at] = join(a, b);
                }
            }
        }
    }
}

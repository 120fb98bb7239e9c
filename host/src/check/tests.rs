//! The rules, on a memory of plain integers whose candidates are functions.

use super::*;
use crate::base::element::Element;
use crate::plan::{Fill, build};

const LEN: usize = 8;
const X: usize = 0;
const Y: usize = 1;

/// Takes `x` and `y`.
#[derive(Clone, Copy)]
struct Kernel(fn(&mut [u32], &mut [u32]));

impl Work for Kernel {
    const NAMES_EVERY_BUFFER: bool = true;

    fn uses(&self, _: &str) -> bool {
        true
    }
}

const DOUBLES: Kernel = Kernel(|x, y| (0..LEN).for_each(|i| y[i] = 2 * x[i]));
const TRIPLES: Kernel = Kernel(|x, y| (0..LEN).for_each(|i| y[i] = 3 * x[i]));
const SKIPS_LAST: Kernel = Kernel(|x, y| (0..LEN - 1).for_each(|i| y[i] = 2 * x[i]));

struct Plain {
    plan: Comparison<Kernel>,
    live: [Vec<u32>; 2],
    restored: [Option<Vec<u32>>; 2],
}

impl Plain {
    fn new(kernels: &[Kernel]) -> Self {
        let x = build::input("x", Element::U32, LEN as u64, Fill::Ramp { start: 1.0, step: 1.0 });
        let buffers = vec![x, build::output("y", Element::U32, LEN as u64)];
        let plan = build::comparison("plain", buffers, kernels.iter().map(|&each| build::kernel("k", each)));
        Self { plan, live: Default::default(), restored: Default::default() }
    }

    fn checker(&mut self) -> Checker<Vec<u32>> {
        let specs = self.plan.buffers.clone();
        Checker::new(self, &specs).unwrap()
    }

    fn checked_by(&mut self, checker: &mut Checker<Vec<u32>>) -> Checks {
        let plan = self.plan.clone();
        checker.check(self, &plan, |_| true).unwrap()
    }

    fn checked(&mut self) -> Checks {
        let mut checker = self.checker();
        self.checked_by(&mut checker)
    }
}

impl Memory for Plain {
    type Snapshot = Vec<u32>;

    fn fill(&mut self, buffer: usize) -> Result<()> {
        self.live[buffer] = match self.plan.buffers[buffer].fill {
            Some(Fill::Ramp { start, step }) => (0..LEN).map(|i| (start + step * i as f64) as u32).collect(),
            _ => vec![0; LEN],
        };
        Ok(())
    }

    fn set_bytes(&mut self, buffer: usize, byte: u8) -> Result<()> {
        self.live[buffer].fill(u32::from_ne_bytes([byte; 4]));
        Ok(())
    }

    fn restore_before_launches(&mut self, buffer: usize) -> Result<()> {
        self.restored[buffer] = Some(self.live[buffer].clone());
        Ok(())
    }

    fn checksum(&mut self, buffer: usize) -> Result<Checksum> {
        let bytes: &[u8] = bytemuck::cast_slice(&self.live[buffer]);
        Ok(Checksum { hash: xxhash_rust::xxh3::xxh3_64(bytes), is_zero: bytes.iter().all(|&byte| byte == 0) })
    }

    fn snapshot(&mut self, buffer: usize) -> Result<Vec<u32>> {
        Ok(self.live[buffer].clone())
    }

    /// The offset stands for a factor of `x`.
    fn snapshot_of_file(&mut self, _: usize, data: &RawData) -> Result<Vec<u32>> {
        Ok((1..=LEN as u32).map(|x| x * data.offset as u32).collect())
    }

    fn compare(&mut self, buffer: usize, operands: Operands<Vec<u32>>) -> Result<Tally> {
        let at = |operand: &Operand<Vec<u32>>, i: usize| match operand {
            Operand::Live => self.live[buffer][i],
            Operand::Snapshot(contents) => contents[i],
        };
        let [first, second] = poison(Element::U32).map(|byte| u32::from_ne_bytes([byte; 4]));
        let mut tally = Tally::default();
        for i in 0..LEN {
            let got = at(&operands.got, i);
            let unwritten =
                got == second && operands.first_pass.as_ref().is_some_and(|pass| at(pass, i) == first);
            tally.unwritten += u64::from(unwritten);
            tally.wrong +=
                u64::from(unwritten || f64::from(got.abs_diff(at(&operands.reference, i))) > operands.atol);
        }
        Ok(tally)
    }

    fn launch(&mut self, candidate: usize, _: Pass) -> Result<Micros> {
        for (live, restored) in self.live.iter_mut().zip(&self.restored) {
            restored.iter().for_each(|contents| live.clone_from(contents));
        }
        let [x, y] = &mut self.live;
        (self.plan.kernels[candidate].launch.0)(x, y);
        Ok(Micros(1.0))
    }
}

/// For each candidate: what its output was compared with, and how many elements were wrong.
fn verdicts(checks: &Checks) -> Vec<(Against, u64)> {
    checks.candidates.iter().flatten().map(|each| (each.outputs[0].against, each.outputs[0].wrong)).collect()
}

#[test]
fn the_first_sound_output_is_the_reference() {
    let checks = Plain::new(&[SKIPS_LAST, DOUBLES, DOUBLES, TRIPLES]).checked();
    let expected =
        [(Against::Itself, 1), (Against::Itself, 0), (Against::Kernel(1), 0), (Against::Kernel(1), 8)];
    assert_eq!(verdicts(&checks), expected);
}

#[test]
fn a_candidate_inherits_no_output_from_the_one_before() {
    let checks = Plain::new(&[DOUBLES, SKIPS_LAST]).checked();
    assert_eq!(checks.candidates[1].as_ref().unwrap().outputs[0].unwritten, 1);
}

#[test]
fn a_result_that_equals_the_poison_is_not_unwritten() {
    let checks = Plain::new(&[Kernel(|_, y| y.fill(0x5a5a_5a5a))]).checked();
    assert_eq!(verdicts(&checks), [(Against::Itself, 0)]);
}

#[test]
fn expected_data_outranks_the_baseline_and_a_candidates_own_outranks_both() {
    let times = |factor| RawData { path: "".into(), offset: factor };
    let mut memory = Plain::new(&[TRIPLES, DOUBLES, TRIPLES]);
    memory.plan.buffers[Y].expected = Some(times(2));
    memory.plan.kernels[2].reference = Reference::Own(times(3));
    assert_eq!(verdicts(&memory.checked()), [8, 0, 0].map(|wrong| (Against::Expected, wrong)));
}

#[test]
fn a_stated_tolerance_is_applied() {
    let mut memory = Plain::new(&[DOUBLES, TRIPLES]);
    memory.plan.tolerance.atol = Some(6.0);
    assert_eq!(verdicts(&memory.checked())[1].1, 2);
}

#[test]
fn an_input_that_is_written_is_restored_for_every_launch() {
    let consumes = Kernel(|x, y| (0..LEN).for_each(|i| y[i] = 2 * std::mem::take(&mut x[i])));
    let checks = Plain::new(&[DOUBLES, consumes, DOUBLES]).checked();
    assert_eq!(checks.buffers.rewritten, ["x"]);
    assert!(verdicts(&checks).iter().all(|&(_, wrong)| wrong == 0));
}

#[test]
fn an_output_with_a_fill_starts_from_it_each_time() {
    let adds = Kernel(|x, y| (0..LEN).for_each(|i| y[i] += 2 * x[i]));
    let mut memory = Plain::new(&[DOUBLES, adds]);
    memory.plan.buffers[Y].fill = Some(Fill::Ramp { start: 0.0, step: 0.0 });
    assert_eq!(verdicts(&memory.checked())[1], (Against::Kernel(0), 0));
}

#[test]
fn an_input_of_zeros_is_named() {
    let mut memory = Plain::new(&[DOUBLES]);
    memory.plan.buffers[X].fill = None;
    assert_eq!(memory.checked().buffers.zero_inputs, ["x"]);
}

#[test]
fn a_configuration_is_held_to_the_first_of_its_problem() {
    let mut memory = Plain::new(&[DOUBLES]);
    let mut checker = memory.checker();
    assert!(!memory.checked_by(&mut checker).buffers.differs_from_earlier);
    memory.plan.kernels[0].launch = TRIPLES;
    assert!(memory.checked_by(&mut checker).buffers.differs_from_earlier);
    checker.forget_outputs();
    assert!(!memory.checked_by(&mut checker).buffers.differs_from_earlier);
}

#[test]
fn a_probed_kernel_must_give_the_plain_ones_outputs() {
    for (probed, agrees) in [(DOUBLES, true), (TRIPLES, false), (SKIPS_LAST, false)] {
        let mut memory = Plain::new(&[DOUBLES, probed]);
        let plan = memory.plan.clone();
        assert_eq!(memory.checker().second_agrees(&mut memory, &plan).unwrap(), agrees);
    }
}

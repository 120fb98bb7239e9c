//! Looks again at outputs that differ. An answer may not be unique, and the reference may be the less accurate one.
//! A difference passes only once its reason has been shown.

use gpu_kernels::support::Recipe;

use super::checking::Kept;
use super::compare::tolerance::ToleranceMode;
use super::patch::InputPatch;
use super::{Against, Checking, Memory, Operand, OutputCheck, Poison, Tolerated, Way};
use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Precision, Tolerance};

/// A rival may err this many times as much as the reference: about twice, as in FlashAttention's and PyTorch's tests.
/// The largest of many errors varies more than their mean does.
const MOST_RMS_RATIO: f64 = 2.2;
const MOST_LARGEST_RATIO: f64 = 4.0;
/// A reference that is further than this from its precise self computed something else there, such as other dropout.
const MOST_REFERENCE_ERROR: f64 = 0.05;
/// An order that varies shows within so many launches.
const ORDER_LAUNCHES: usize = 6;
/// Ties are broken anew in batches of launches. The first batch explains over half of all true ties.
const BATCH: u64 = 8;
const MOST_BATCHES: u64 = 80;
const MOST_FRUITLESS_BATCHES: u64 = 30;
const LEAST_FIRST_SHARE: f64 = 0.1;
const MOST_TIE_TIME: Micros = Micros(2e6);
/// Of floats, at most one in so many may lie on a step.
const RARE: u64 = 1000;
/// About what two orders of summing differ by, in a wide float's last place.
const WIDE_TIE_STEPS: u64 = 32;

impl<M: Memory> Checking<'_, M> {
    /// Lets those of a candidate's outputs pass whose difference from another kernel's is no mistake.
    pub(super) fn tolerate(&mut self, candidate: usize, outputs: &mut [OutputCheck]) -> Result<()> {
        let (mut better, mut in_tf32) = (None, None);
        for output in outputs.iter_mut().filter(|output| output.is_only_different()) {
            let Against::Kernel(reference) = output.against else { continue };
            let buffer = self.buffer_of(output);
            let spec = &self.plan.buffers[buffer];
            if spec.has_predicate {
                if self.is_accepted(reference, candidate)? {
                    output.tolerate(Tolerated::Predicate);
                }
            } else if output.is_reordered && self.order_varies(reference, buffer)? {
                output.tolerate(Tolerated::AnyOrder);
            } else if !spec.element.is_float() {
                if self.are_ties([reference, candidate], buffer)? {
                    output.tolerate(Tolerated::Ties { elements: output.wrong });
                }
            } else if !self.plan.tolerance_of(buffer).is_stated() {
                if let Some(answer) = self.output_in(Precision::Double, reference, buffer, &mut better)? {
                    let mut errors = |kernel| self.run(kernel).and_then(|()| self.against(buffer, answer));
                    let (references, own) = (errors(reference)?, errors(candidate)?);
                    judge_accuracy(output, &own, &references);
                    // cuDNN may use TF32 by default, and whether it does goes by the layout and the shape.
                    if output.wrong > 0
                        && output.errors.is_some()
                        && let Some(rounded) =
                            self.output_in(Precision::Tf32, reference, buffer, &mut in_tf32)?
                        && is_as_close(&own, &self.between(buffer, Operand::Snapshot(rounded), answer)?)
                    {
                        output.tolerate(Tolerated::Tf32);
                    }
                }
                // A float may be a step too, as the gradient of an absolute value is at zero.
                let is_rare = (1..=output.len / RARE).contains(&output.wrong) && output.is_numeric();
                if is_rare && self.are_ties([reference, candidate], buffer)? {
                    output.tolerate(Tolerated::Ties { elements: output.wrong });
                }
            }
        }
        Ok(())
    }

    /// The kernel is run when the first of its outputs is asked for, and `all` keeps them.
    fn output_in<'a>(
        &mut self,
        precision: Precision,
        kernel: usize,
        buffer: usize,
        all: &'a mut Option<Kept<M::Snapshot>>,
    ) -> Result<Option<&'a M::Snapshot>> {
        if all.is_none() {
            *all = Some(self.launch_in(kernel, precision)?);
        }
        Ok(all.iter().flatten().find(|(each, _)| *each == buffer).map(|(_, output)| output))
    }

    /// With expected data, `baseline` shows what the precision allows. It must pass first, unless it errs only as halves do.
    pub(super) fn tolerate_against_expected(
        &self,
        outputs: &mut [OutputCheck],
        baseline: Option<&[OutputCheck]>,
    ) {
        for output in
            outputs.iter_mut().filter(|output| output.wrong > 0 && output.against == Against::Expected)
        {
            let buffer = self.buffer_of(output);
            let element = self.plan.buffers[buffer].element;
            if !element.is_float() || self.plan.tolerance_of(buffer).is_stated() {
                continue;
            }
            let is_halves_error = matches!(element, Element::F16 | Element::Bf16)
                && self.may_be_rounding(output)
                && output.relative_error() <= Tolerance::default().of(element)[0];
            match baseline.map(|all| all.iter().find(|each| each.buffer == output.buffer && each.wrong == 0))
            {
                Some(Some(references)) => judge_accuracy(output, &output.clone(), references),
                None if is_halves_error => {
                    output.errors = Some([output.relative_error(); 2]);
                    output.tolerate(Tolerated::Accuracy);
                }
                _ => {}
            }
        }
    }

    pub(super) fn is_accepted(&mut self, reference: usize, candidate: usize) -> Result<bool> {
        let mut ask = |kernel| {
            self.poison(Poison::Second)?;
            self.launch(kernel, Way::Direct)?;
            self.memory.is_accepted(kernel)
        };
        ask(reference).and_then(|_| ask(candidate))
    }

    /// Whether a kernel gives the same values in another order from launch to launch.
    pub(super) fn order_varies(&mut self, kernel: usize, buffer: usize) -> Result<bool> {
        self.run(kernel)?;
        let first = self.snapshot(buffer)?;
        let mut varies = false;
        for _ in 0..ORDER_LAUNCHES {
            if !varies {
                self.run(kernel)?;
                let later = self.against(buffer, &first)?;
                varies = later.wrong > 0 && later.is_reordered;
            }
        }
        self.discard(vec![(buffer, first)]);
        Ok(varies)
    }

    /// Whether the reference itself gives each of the candidate's values, once its inputs move in their last bits.
    /// That holds for the indices of tied values, and for a rounding that could tip either way.
    fn are_ties(&mut self, [reference, candidate]: [usize; 2], buffer: usize) -> Result<bool> {
        let floats = self.float_inputs(&[reference]);
        if floats.is_empty() {
            return Ok(false);
        }
        self.run(candidate)?;
        let wanted = self.snapshot(buffer)?;
        self.run(reference)?;
        let mut merged = self.snapshot(buffer)?;
        let all = self.against(buffer, &wanted)?.wrong;
        let mut left = all;
        let mut last_gain = 0;
        let mut spent = Micros(0.0);
        for batch in 0..MOST_BATCHES {
            for seed in batch * BATCH..(batch + 1) * BATCH {
                let steps = |element: Element| if element.size() < 4 { 1 } else { WIDE_TIE_STEPS };
                let patches = self.jitter(&floats, seed, steps);
                self.on(&patches, |checking| {
                    checking.poison(Poison::Second)?;
                    spent = spent + checking.launch(reference, Way::Recorded)?;
                    checking.memory.merge_matches(buffer, &mut merged, &wanted)
                })?;
            }
            let judge = self.checker.judge(buffer, self.plan, ToleranceMode::Usual);
            let [got, rivals] = [&merged, &wanted].map(Operand::Snapshot);
            let now = judge.glance(self.memory, got, rivals, Against::Earlier)?.wrong;
            if now < left {
                last_gain = batch;
            }
            left = now;
            let is_hopeless = left as f64 > (1.0 - LEAST_FIRST_SHARE) * all as f64 && all >= BATCH * BATCH;
            if left == 0
                || is_hopeless
                || batch - last_gain >= MOST_FRUITLESS_BATCHES
                || spent > MOST_TIE_TIME
            {
                break;
            }
        }
        self.discard(vec![(buffer, wanted), (buffer, merged)]);
        Ok(left == 0)
    }

    /// Moves each of these buffers' floats by up to so many `steps` of its type.
    pub(super) fn jitter(
        &self,
        buffers: &[usize],
        seed: u64,
        steps: impl Fn(Element) -> u64,
    ) -> Vec<InputPatch> {
        let patch = |&buffer: &usize| {
            let spec = &self.plan.buffers[buffer];
            let seed = spec.seed() ^ (seed + 1).wrapping_mul(0x2545_f491_4f6c_dd1d);
            InputPatch::all_of(self.plan, buffer, Recipe::Jitter { seed, steps: steps(spec.element) })
        };
        buffers.iter().map(patch).collect()
    }

    /// How the buffer compares with a snapshot.
    fn against(&mut self, buffer: usize, snapshot: &M::Snapshot) -> Result<OutputCheck> {
        self.between(buffer, Operand::Live, snapshot)
    }

    fn between(
        &mut self,
        buffer: usize,
        got: Operand<M::Snapshot>,
        wanted: &M::Snapshot,
    ) -> Result<OutputCheck> {
        let judge = self.checker.judge(buffer, self.plan, ToleranceMode::Usual);
        judge.glance(self.memory, got, Operand::Snapshot(wanted), Against::Expected)
    }
}

/// `own` and `references` are how the two compare with a better answer.
fn judge_accuracy(output: &mut OutputCheck, own: &OutputCheck, references: &OutputCheck) {
    if is_trusted(references) || own.wrong == 0 {
        output.errors = Some([own.relative_error(), references.relative_error()]);
    }
    if is_as_close(own, references) || own.wrong == 0 {
        output.tolerate(Tolerated::Accuracy);
    }
}

fn is_trusted(references: &OutputCheck) -> bool {
    references.is_numeric() && references.relative_error() <= MOST_REFERENCE_ERROR
}

fn is_as_close(own: &OutputCheck, references: &OutputCheck) -> bool {
    is_trusted(references)
        && own.is_numeric()
        && own.rms_error <= MOST_RMS_RATIO * references.rms_error
        && own.largest_error <= MOST_LARGEST_RATIO * references.largest_error
}

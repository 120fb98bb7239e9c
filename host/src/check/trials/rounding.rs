//! Measures how far rounding alone moves an output, when the default tolerance has refused a small difference.

use gpu_kernels::support::Recipe;

use crate::base::element::Element;
use crate::base::error::Result;
use crate::check::checking::Kept;
use crate::check::compare::tolerance::{FEW, ToleranceMode};
use crate::check::patch::InputPatch;
use crate::check::{Checking, Memory, OutputCheck};
use crate::plan::Tolerance;

const MOST_CANDIDATES: usize = 3;
const LAUNCHES: usize = 6;
/// The largest of a few differences is well below the largest that can be.
const NOISE_FACTOR: f64 = 4.0;
/// However much a kernel varies, it is allowed at most this many times the type's `rtol`. A candidate gets less
/// than the reference, or half-precision atomics would excuse themselves.
const REFERENCES_REACH: f64 = 100.0;
const CANDIDATES_REACH: f64 = 8.0;
const MOST_SHARE_OF_SCALE: f64 = 0.05;
/// The narrowest float feels a change of this size.
const NUDGE: f64 = 1.0 / 128.0;
const NUDGES: u64 = 4;
/// Halves that are rounded between steps leave a tail of larger errors, in under one element in so many. A mistake
/// that is as small touches more of them.
const TAIL: u64 = 10;
/// The tail is allowed this part of the most that an element moves with its inputs, up to so many times `rtol`.
const PART_OF_MOVE: f64 = 0.5;
const TAILS_REACH: f64 = 20.0;

impl<M: Memory> Checking<'_, M> {
    /// Whether the default tolerance could come to accept a difference, once rounding has been measured.
    pub fn may_be_rounding(&self, output: &OutputCheck) -> bool {
        let buffer = self.buffer_of(output);
        let spec = &self.plan.buffers[buffer];
        let is_small = spec.len <= FEW
            || step_of_half(spec.element).is_some() && output.wrong * TAIL <= output.len
            || output.largest_error <= most_share(spec.element, REFERENCES_REACH) * output.scale;
        let is_default = spec.element.is_float() && !self.plan.tolerance_of(buffer).is_stated();
        output.wrong > 0 && output.is_numeric() && is_small && is_default
    }

    /// The first of `candidates` is the reference. What is found holds for as long as the inputs do.
    pub fn measure_rounding(&mut self, candidates: &[usize]) -> Result<()> {
        for (rank, &candidate) in candidates.iter().take(MOST_CANDIDATES).enumerate() {
            let scales = self.scales_of_few(candidate)?;
            self.run(candidate)?;
            let kept = self.keep(candidate)?;
            let reach = if rank == 0 { REFERENCES_REACH } else { CANDIDATES_REACH };
            for _ in 0..LAUNCHES {
                self.run(candidate)?;
                let noises = self.against_kept(&kept, ToleranceMode::Itself)?;
                for ((&(output, _), noise), &scale) in kept.iter().zip(noises).zip(&scales) {
                    let allowed = self.allowed(output, noise, scale, reach, rank == 0);
                    let rounding = &mut self.checker.buffers[output].rounding;
                    *rounding = rounding.max(allowed);
                }
            }
            if rank == 0 {
                self.allow_for_halves(candidate, &kept)?;
            }
            self.discard(kept);
        }
        Ok(())
    }

    /// Code that keeps its intermediate results in halves, as attention in three operators does, errs about as much as
    /// it would on inputs that are off by one step.
    fn allow_for_halves(&mut self, reference: usize, kept: &Kept<M::Snapshot>) -> Result<()> {
        let specs = &self.plan.buffers;
        let step_of = |output: usize| step_of_half(specs[output].element).filter(|_| specs[output].len > FEW);
        let Some(most) = kept.iter().filter_map(|&(output, _)| step_of(output)).reduce(f64::min) else {
            return Ok(());
        };
        let shrunk = |buffer| InputPatch::all_of(self.plan, buffer, Recipe::Shrink { seed: 0, most });
        let patches: Vec<_> = self.float_inputs(&[reference]).into_iter().map(shrunk).collect();
        let moves = self.on(&patches, |checking| {
            checking.run(reference)?;
            checking.against_kept(kept, ToleranceMode::Itself)
        })?;
        for (&(output, _), moved) in
            kept.iter().zip(moves).filter(|((output, _), _)| step_of(*output).is_some())
        {
            let [rtol, _] = Tolerance::default().of(specs[output].element);
            let rounding = &mut self.checker.buffers[output].rounding;
            *rounding =
                rounding.max((PART_OF_MOVE * moved.largest_error).min(TAILS_REACH * rtol * moved.scale));
        }
        Ok(())
    }

    fn allowed(
        &self,
        output: usize,
        noise: OutputCheck,
        scale: Option<f64>,
        reach: f64,
        is_reference: bool,
    ) -> f64 {
        let spec = &self.plan.buffers[output];
        let from_noise = (NOISE_FACTOR * noise.largest_error)
            .min(most_share(spec.element, reach) * scale.unwrap_or(noise.scale));
        // Adding terms one after another errs as the root of their number.
        let terms = self.plan.buffers.iter().map(|buffer| buffer.len).max().unwrap_or(1) / spec.len;
        let serial =
            if spec.element == Element::F32 { f64::from(f32::EPSILON) * (terms as f64).sqrt() } else { 0.0 };
        let [rtol, _] = Tolerance::default().of(spec.element);
        from_noise.max(rtol.max(serial) * scale.filter(|_| is_reference).unwrap_or(0.0))
    }

    /// A sum that cancels is much smaller than its terms, and they decide its error. So the scale of an output of
    /// few elements is also taken from how far it moves when the inputs do. The least scale of any element counts.
    fn scales_of_few(&mut self, candidate: usize) -> Result<Vec<Option<f64>>> {
        let outputs = self.outputs_of(candidate);
        let is_few = |output: usize| self.plan.buffers[output].len <= FEW;
        let few: Vec<_> = outputs.iter().copied().filter(|&output| is_few(output)).collect();
        let values = |checking: &mut Self| -> Result<Vec<Vec<f64>>> {
            checking.run(candidate)?;
            few.iter().map(|&output| checking.values(output)).collect()
        };
        let stated = values(self)?;
        let mut scales: Vec<Vec<_>> =
            stated.iter().map(|each| each.iter().map(|value| value.abs()).collect()).collect();
        for seed in (0..NUDGES).filter(|_| !few.is_empty()) {
            let shrunk = |buffer| InputPatch::all_of(self.plan, buffer, Recipe::Shrink { seed, most: NUDGE });
            let patches: Vec<_> = self.float_inputs(&[candidate]).into_iter().map(shrunk).collect();
            let nudged = self.on(&patches, values)?;
            let moves = stated.iter().flatten().zip(nudged.iter().flatten());
            for (scale, (before, after)) in scales.iter_mut().flatten().zip(moves) {
                *scale = scale.max(2.0 * (after - before).abs() / NUDGE);
            }
        }
        let least = |output: &usize| {
            let own = &scales[few.iter().position(|each| each == output)?];
            own.iter().copied().filter(|scale| scale.is_normal()).reduce(f64::min).or(Some(0.0))
        };
        Ok(outputs.iter().map(least).collect())
    }
}

/// The distance between its values, as a share of the smaller.
fn step_of_half(element: Element) -> Option<f64> {
    match element {
        Element::F16 => Some(half::f16::EPSILON.into()),
        Element::Bf16 => Some(half::bf16::EPSILON.into()),
        _ => None,
    }
}

fn most_share(element: Element, reach: f64) -> f64 {
    (reach * Tolerance::default().of(element)[0]).min(MOST_SHARE_OF_SCALE)
}

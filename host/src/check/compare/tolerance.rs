//! How far an output may be off: what the user states, or else what follows from its type and its scale.

use gpu_kernels::support::{Allowance, NonFinite, Tally};

use super::difference;
use crate::base::element::Element;
use crate::base::error::Result;
use crate::check::{Against, Checker, Memory, Operand, Operands, OutputCheck};
use crate::plan::{Buffer, Comparison, Tolerance};

/// Too few elements to tell each other's scale, as they may well be a sum and a mean.
pub const FEW: u64 = 16;
/// Errors that passed on the stated inputs may come out somewhat larger on others.
const AGAIN: f64 = 4.0;
const GROSS_RTOL: f64 = 0.02;
/// Even the coarsest type must tell a value from zero.
const MOST_RTOL: f64 = 0.6;
/// An output that is mostly rounding noise, such as an identity matrix, takes its scale from its largest element.
const NOISE_BELOW_LARGEST: f64 = 1.0 / 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToleranceMode {
    /// The comparison's own tolerance.
    Usual,
    /// Somewhat more, for kernels that have passed once.
    Again,
    /// Somewhat more than the default, whatever is stated, for a kernel against its own earlier output.
    Itself,
    /// Only what no rounding explains.
    Gross(NonFinite),
}

/// Compares one buffer.
pub struct Judge<'a> {
    buffer: usize,
    spec: &'a Buffer,
    allowance: Allowance,
    /// Elements that are small beside the others are held to this share of the output's scale.
    share_of_scale: f64,
}

impl<S> Checker<S> {
    pub fn judge(&self, buffer: usize, plan: &Comparison, mode: ToleranceMode) -> Judge<'_> {
        let tolerance = plan.tolerance_of(buffer);
        let checked = &self.buffers[buffer];
        let spec = &checked.spec;
        let [default_rtol, _] = Tolerance::default().of(spec.element);
        let stated = Some(tolerance.of(spec.element)).filter(|_| tolerance.is_stated());
        let (factor, stated, share_of_scale) = match mode {
            _ if !spec.element.is_float() => (1.0, stated, 0.0),
            ToleranceMode::Usual => (1.0, stated, stated.map_or(default_rtol, |_| 0.0)),
            ToleranceMode::Again => (AGAIN, stated, stated.map_or(AGAIN * default_rtol, |_| 0.0)),
            ToleranceMode::Itself => (AGAIN, None, AGAIN * default_rtol),
            ToleranceMode::Gross(_) => (AGAIN, stated, GROSS_RTOL.max(AGAIN * default_rtol)),
        };
        let share_of_scale = f64::min(share_of_scale, MOST_RTOL);
        let [rtol, atol] = stated.unwrap_or_default().map(|each| factor * each);
        let is_scaled = share_of_scale > 0.0;
        let allowance = Allowance {
            rtol: rtol.max(share_of_scale),
            atol,
            floor: if is_scaled { (factor * checked.rounding).max(underflow(spec.element)) } else { 0.0 },
            non_finite: if let ToleranceMode::Gross(agrees) = mode { agrees } else { NonFinite::Same },
        };
        Judge { buffer, spec, allowance, share_of_scale }
    }
}

impl Judge<'_> {
    /// Counts the elements that fail, with no description of them.
    pub fn glance<M: Memory>(
        &self,
        memory: &mut M,
        got: Operand<M::Snapshot>,
        reference: Operand<M::Snapshot>,
        against: Against,
    ) -> Result<OutputCheck> {
        let mut operands = self.operands(got, None, reference);
        self.count(memory, &mut operands, against)
    }

    /// Also says what a difference looks like.
    pub fn examine<M: Memory>(
        &self,
        memory: &mut M,
        mut operands: Operands<M::Snapshot>,
        against: Against,
    ) -> Result<OutputCheck> {
        let mut seen = self.count(memory, &mut operands, against)?;
        if seen.wrong > 0 {
            seen.difference = difference::describe(memory, self.buffer, self.spec, &operands, &seen)?;
        }
        Ok(seen)
    }

    pub fn operands<'a, S>(
        &self,
        got: Operand<'a, S>,
        first_pass: Option<Operand<'a, S>>,
        reference: Operand<'a, S>,
    ) -> Operands<'a, S> {
        Operands { got, first_pass, reference, elements: 0..self.spec.len, allowance: self.allowance }
    }

    /// A first comparison gives the scale, which only an output that fails it needs.
    fn count<M: Memory>(
        &self,
        memory: &mut M,
        operands: &mut Operands<M::Snapshot>,
        against: Against,
    ) -> Result<OutputCheck> {
        let all = 0..self.spec.len;
        let mut tally = memory.compare(self.buffer, operands.over(all.clone()))?;
        let floor = self.floor(&tally);
        if tally.wrong > 0 && floor > operands.allowance.floor {
            operands.allowance.floor = floor;
            tally = memory.compare(self.buffer, operands.over(all))?;
        }
        Ok(OutputCheck::new(self.spec, against, tally, self.allowance))
    }

    /// Only elements that differ give the scale, so that a mask of -1e30 doesn't.
    fn floor(&self, tally: &Tally) -> f64 {
        let typical = if self.spec.len > FEW { tally.typical_inexact() } else { 0.0 };
        let [default_rtol, default_atol] = Tolerance::default().of(self.spec.element);
        let noise = NOISE_BELOW_LARGEST * f64::from_bits(tally.largest_expected);
        self.share_of_scale * typical.max(noise.min(default_atol / default_rtol))
    }
}

/// Two steps between the smallest halves. Wider types may flush their subnormals to zero.
fn underflow(element: Element) -> f64 {
    match element {
        Element::F16 => 2.0 * element.decode(1),
        Element::F8e4m3 | Element::F8e5m2 => element.decode(1),
        Element::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

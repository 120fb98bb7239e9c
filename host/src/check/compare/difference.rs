//! What a difference looks like: a few of its elements, their pattern, and whether rounding could explain it.

use std::ops::Range;

use gpu_kernels::support::poison;

use crate::base::element::{Element, little_endian};
use crate::base::error::Result;
use crate::check::{Against, Difference, Memory, Operand, Operands, OutputCheck, Pattern, Sample};
use crate::plan::{Buffer, Tolerance};

const MOST_SAMPLES: usize = 3;
/// How many of the reference's elements, around the first that fails, give its scale.
const SCALE_WINDOW: u64 = 4096;
/// Rounding is taken to reach this many times the type's default `rtol`, as a share of the output's scale.
const ROUNDING_REACH: f64 = 4.0;

/// `seen` is what comparing the `operands` gave. Only a few kilobytes are read, however large the buffer.
pub fn describe<M: Memory>(
    memory: &mut M,
    buffer: usize,
    spec: &Buffer,
    operands: &Operands<M::Snapshot>,
    seen: &OutputCheck,
) -> Result<Difference> {
    let mut probe = Probe { memory, buffer, element: spec.element, operands, seen };
    let indices = probe.first_failures()?;
    Ok(Difference {
        samples: indices.iter().map(|&index| probe.sample(index)).collect::<Result<_>>()?,
        pattern: probe.pattern(&indices)?,
        rounding_atol: probe.rounding_atol()?,
    })
}

struct Probe<'a, M: Memory> {
    memory: &'a mut M,
    buffer: usize,
    element: Element,
    operands: &'a Operands<'a, M::Snapshot>,
    seen: &'a OutputCheck,
}

impl<M: Memory> Probe<'_, M> {
    fn first_failures(&mut self) -> Result<Vec<u64>> {
        let mut indices = vec![self.seen.first_wrong];
        while indices.len() < MOST_SAMPLES.min(self.seen.wrong as usize) {
            let start = indices[indices.len() - 1] + 1;
            let rest = self.memory.compare(self.buffer, self.operands.over(start..self.seen.len))?;
            // Another stream of a library's user may have written the buffer since.
            if rest.wrong == 0 {
                break;
            }
            indices.push(start + !rest.first_inverted);
        }
        Ok(indices)
    }

    fn sample(&mut self, index: u64) -> Result<Sample> {
        let got = self.bits(self.operands.got, index..index + 1)?[0];
        let expected = self.bits(self.operands.reference, index..index + 1)?[0];
        let poison = u64::from_ne_bytes([poison(self.element)[1]; 8]) & self.element.mask();
        Ok(Sample {
            index,
            expected: (self.seen.against != Against::Itself).then(|| as_text(self.element, expected)),
            // No arithmetic makes the NaN that floats are poisoned with.
            got: (got != poison || self.seen.unwritten == 0 && !self.element.is_float())
                .then(|| as_text(self.element, got)),
        })
    }

    fn pattern(&mut self, indices: &[u64]) -> Result<Option<Pattern>> {
        let OutputCheck { len, wrong, first_wrong, .. } = *self.seen;
        if len > 1 && matches!(self.operands.got, Operand::Live) && self.memory.checksum(self.buffer)?.is_zero
        {
            return Ok(Some(Pattern::AllZero));
        }
        let run = first_wrong..first_wrong + wrong;
        Ok(match *indices {
            _ if wrong == len => None,
            _ if run.end == len => Some(Pattern::Last),
            _ if self.memory.compare(self.buffer, self.operands.over(run))?.wrong == wrong => {
                match first_wrong {
                    0 => Some(Pattern::First),
                    _ => (wrong > 1).then_some(Pattern::Run),
                }
            }
            [first, second, third] => {
                let step = second - first;
                (third - second == step && (len - first).div_ceil(step) == wrong)
                    .then_some(Pattern::Every(step))
            }
            _ => None,
        })
    }

    fn rounding_atol(&mut self) -> Result<Option<f64>> {
        let OutputCheck {
            len,
            first_wrong,
            unwritten,
            nan,
            non_finite,
            expected_non_finite,
            largest_error,
            ..
        } = *self.seen;
        if unwritten + nan + non_finite + expected_non_finite > 0 {
            return Ok(None);
        }
        let start = first_wrong.min(len.saturating_sub(SCALE_WINDOW));
        let window = self.bits(self.operands.reference, start..len.min(start + SCALE_WINDOW))?;
        let sizes = window.iter().map(|&bits| self.element.decode(bits).abs());
        let finite: Vec<_> = sizes.filter(|size| size.is_finite()).collect();
        let scale: f64 = finite.iter().map(|size| size / finite.len() as f64).sum();
        let [default_rtol, _] = Tolerance::default().of(self.element);
        // Twice the error, to one digit, leaves room for another launch or another GPU.
        let atol = format!("{:.0e}", 2.0 * largest_error).parse().ok();
        Ok(atol.filter(|_| largest_error <= ROUNDING_REACH * default_rtol * scale))
    }

    fn bits(&mut self, from: Operand<M::Snapshot>, elements: Range<u64>) -> Result<Vec<u64>> {
        let size = self.element.size();
        let bytes = self.memory.read(
            self.buffer,
            from,
            elements.start as usize * size..elements.end as usize * size,
        )?;
        Ok(bytes.chunks_exact(size).map(little_endian).collect())
    }
}

/// With the digits that tell it from its neighbours.
fn as_text(element: Element, bits: u64) -> String {
    let value = element.decode(bits);
    match element {
        Element::U64 => bits.to_string(),
        Element::I64 => bits.cast_signed().to_string(),
        Element::F64 => format!("{value:?}"),
        _ if element.is_float() => format!("{:?}", value as f32),
        _ => value.to_string(),
    }
}

//! Other inputs than the stated ones. Integers keep their stated range, and a file keeps its own values.

use std::ops::Range;

use gpu_kernels::support::Recipe;

use crate::base::element::Element;
use crate::base::error::Result;
use crate::check::patch::{InputPatch, InputSet};
use crate::check::{Checking, Given, Memory, Operand, Operands};
use crate::plan::{Buffer, Fill};

/// The elements at each end that keep a size, while the rest all but vanish.
const WINDOW: u64 = 4;
/// A shorter buffer holds settings or weights, and no tolerance hides one of its elements.
const LONG: u64 = 64;
/// Past where `exp` overflows in single precision.
const LARGE: f64 = 200.0;
/// A sum of this many equal terms leaves a float's last bits clear.
const MOST_EXACT_TERMS: f64 = (1 << 20) as f64;
/// Data is moved by a multiple of this, so that the fields of small structs stay in step.
const STRUCT_STEP: u64 = 960;
/// This many elements tell what a library user's data is like.
const SAMPLE: u64 = 4096;

impl<M: Memory> Checking<'_, M> {
    /// The buffers that can be changed for all of `group` alike.
    fn variable_buffers(&self, group: &[usize]) -> Vec<usize> {
        let is_variable = |&buffer: &usize| {
            let spec = &self.plan.buffers[buffer];
            let mut given = group.iter().map(|&candidate| self.memory.given(candidate, buffer));
            match spec.fill {
                None => false,
                Some(Fill::Random { .. } | Fill::Normal { .. }) => {
                    given.clone().any(|way| way == Given::Itself) && given.all(|way| way != Given::AsCopy)
                }
                // A kernel that isn't given it may have the same data in another layout.
                Some(_) => given.all(|way| way == Given::Itself),
            }
        };
        (0..self.plan.buffers.len()).filter(is_variable).collect()
    }

    pub fn float_inputs(&self, group: &[usize]) -> Vec<usize> {
        let mut buffers = self.variable_buffers(group);
        buffers.retain(|&buffer| self.plan.buffers[buffer].element.is_float());
        buffers
    }

    /// Empty if the set would change nothing. Each `draw` gives other values. `group` isn't empty.
    pub fn input_patches(&mut self, set: InputSet, group: &[usize], draw: u64) -> Result<Vec<InputPatch>> {
        let mut patches = Vec::new();
        for buffer in self.variable_buffers(group) {
            let spec = &self.plan.buffers[buffer];
            let seed = spec.seed() ^ (draw + 1).wrapping_mul(0xd134_2543_de82_ef95);
            let span = self.span(buffer)?;
            let whole =
                |recipe: Option<Recipe>| recipe.map(|recipe| (0..spec.len, recipe)).into_iter().collect();
            let parts: Vec<_> = match set {
                InputSet::Reseeded => {
                    whole(spec.fill.as_ref().filter(|_| is_random(spec)).and_then(|fill| fill.recipe(seed)))
                }
                _ if !spec.element.is_float() => Vec::new(),
                InputSet::Moved => whole(moved(spec, draw)),
                InputSet::Ends | InputSet::Middle => windows(spec, far_end(spec, span), set, seed),
                InputSet::Exact => whole(far_end(spec, span).map(|far| exact(spec, far, seed))),
                InputSet::Started if spec.output && is_zero(spec) => {
                    let size = self.largest_output(group[0], buffer)?.max(1.0);
                    whole(Some(Recipe::Uniform { seed, low: size / 2.0, high: size }))
                }
                InputSet::Started => Vec::new(),
                InputSet::Signed | InputSet::Negative | InputSet::Large => {
                    whole(span.and_then(|span| wider(spec, span, set, seed)))
                }
            };
            patches.extend(parts.into_iter().map(|(elements, recipe)| InputPatch {
                buffer,
                elements,
                recipe,
            }));
        }
        Ok(patches)
    }

    /// Whether the stated fills could have given these inputs.
    pub fn are_stated(&self, set: InputSet, patches: &[InputPatch]) -> bool {
        matches!(set, InputSet::Reseeded | InputSet::Ends | InputSet::Exact)
            && patches.iter().all(|patch| {
                let spec = &self.plan.buffers[patch.buffer];
                is_random(spec) || takes_any(spec)
            })
    }

    /// Where most of a float buffer's values lie, if others from there are as good.
    fn span(&mut self, buffer: usize) -> Result<Option<Range<f64>>> {
        let spec = &self.plan.buffers[buffer];
        Ok(match spec.fill {
            _ if !spec.element.is_float() => None,
            Some(Fill::Random { low, high }) => Some(low..high),
            Some(Fill::Normal { mean, deviation }) => Some(mean - 3.0 * deviation..mean + 3.0 * deviation),
            Some(Fill::Ramp { start, step }) => {
                let end = start + step * spec.len as f64;
                Some(start.min(end)..start.max(end))
            }
            Some(Fill::Existing { takes_any }) => {
                // A launch may have changed it.
                self.memory.fill(buffer)?;
                span_of_sample(&self.first_values(buffer, SAMPLE)?, takes_any)
            }
            Some(Fill::Data(_)) | None => None,
        })
    }

    fn largest_output(&mut self, candidate: usize, buffer: usize) -> Result<f64> {
        self.run(candidate)?;
        let spec = &self.plan.buffers[buffer];
        let live = Operand::Live;
        let everything = Operands {
            got: live,
            first_pass: None,
            reference: live,
            elements: 0..spec.len,
            allowance: Default::default(),
        };
        Ok(f64::from_bits(self.memory.compare(buffer, everything)?.largest_expected).min(most(spec.element)))
    }
}

fn is_random(spec: &Buffer) -> bool {
    matches!(spec.fill, Some(Fill::Random { .. } | Fill::Normal { .. }))
}

fn is_zero(spec: &Buffer) -> bool {
    matches!(spec.fill, Some(Fill::Ramp { start: 0.0, step: 0.0 }))
}

/// Far enough below the type's largest value that a few such can be added.
fn most(element: Element) -> f64 {
    match element {
        Element::F8e4m3 => 32.0,
        Element::F16 | Element::F8e5m2 => 4096.0,
        _ => 1e30,
    }
}

fn takes_any(spec: &Buffer) -> bool {
    spec.fill == Some(Fill::Existing { takes_any: true })
}

/// A crash would cost a library user their process, so their data has to look as if it were spread evenly from zero,
/// or around it.
fn span_of_sample(sample: &[f64], takes_any: bool) -> Option<Range<f64>> {
    let least = sample.iter().copied().reduce(f64::min)?;
    let most = sample.iter().copied().reduce(f64::max)?;
    let mean = sample.iter().sum::<f64>() / sample.len() as f64;
    let reaches_zero = least < 0.0 && most > 0.0 || least <= most / 512.0 && mean >= most / 4.0;
    let is_measured = mean.is_finite() && sample.iter().any(|value| value.fract() != 0.0);
    (mean.is_finite() && takes_any || reaches_zero && is_measured).then(|| least.min(0.0)..most.max(0.0))
}

/// The end of its span that is furthest from zero, if a long buffer may hold all values from zero to there.
fn far_end(spec: &Buffer, span: Option<Range<f64>>) -> Option<f64> {
    let Range { start, end } =
        span.filter(|_| spec.len > LONG && !matches!(spec.fill, Some(Fill::Ramp { .. })))?;
    (start <= 0.0 && end >= 0.0 && start < end).then_some(if end >= -start { end } else { start })
}

fn moved(spec: &Buffer, draw: u64) -> Option<Recipe> {
    let is_constant = matches!(spec.fill, Some(Fill::Ramp { step: 0.0, .. }));
    let step = if spec.len >= 16 * STRUCT_STEP { STRUCT_STEP } else { 1 };
    let steps = spec.len / 2 / step;
    (!is_random(spec) && !is_constant && steps > 0)
        .then(|| Recipe::Swap { half: (steps - draw % steps.div_ceil(2)) * step })
}

/// The background isn't quite zero, which would make ties and divisions by zero.
fn windows(spec: &Buffer, far: Option<f64>, set: InputSet, seed: u64) -> Vec<(Range<u64>, Recipe)> {
    let Some(far) = far else { return Vec::new() };
    let between = |seed, a: f64, b: f64| Recipe::Uniform { seed, low: a.min(b), high: a.max(b) };
    let starts = if set == InputSet::Ends { [0, spec.len - WINDOW] } else { [spec.len / 3, spec.len / 2] };
    let background = (0..spec.len, between(seed, 0.0, far / (16 * spec.len) as f64));
    let windows = starts.map(|start| (start..start + WINDOW, between(seed ^ start, far / 2.0, far)));
    [background].into_iter().chain(windows).collect()
}

fn exact(spec: &Buffer, far: f64, seed: u64) -> Recipe {
    let value = (far.abs().log2().ceil() - 1.0).exp2().min(1.0).copysign(far);
    Recipe::Sparse { seed, share: (MOST_EXACT_TERMS / spec.len as f64).min(0.9), value }
}

/// None where the stated fill covers the set already. A ramp stays in order.
fn wider(spec: &Buffer, Range { start, end }: Range<f64>, set: InputSet, seed: u64) -> Option<Recipe> {
    let size = start.abs().max(end.abs());
    if size == 0.0 || spec.fill == Some(Fill::Existing { takes_any: false }) {
        return None;
    }
    let larger = (LARGE * size.max(1.0)).min(most(spec.element)) / size;
    let [low, high] = match set {
        InputSet::Signed if start >= 0.0 || end <= 0.0 => [-size, size],
        InputSet::Negative if end > 0.0 => [-size, -size / 1024.0],
        InputSet::Large if larger > 1.0 => [larger * start.min(0.0), larger * end.max(0.0)],
        _ => return None,
    };
    Some(match spec.fill {
        Some(Fill::Ramp { step, .. }) if step != 0.0 => {
            let slope = ((high - low) / spec.len as f64).copysign(step);
            Recipe::Ramp { start: if step > 0.0 { low } else { high }, step: slope }
        }
        _ => Recipe::Uniform { seed, low, high },
    })
}

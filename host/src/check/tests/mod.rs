//! The rules, on a memory of plain words whose candidates are functions.

mod quick;
mod trials;

use std::ops::Range;
use std::rc::Rc;

use gpu_kernels::support::{Recipe, Tally, compare_output, fill_elements, merge_matches};

use super::quick::CandidateChecks;
use super::*;
use crate::base::element::Element;
use crate::base::module::ModuleId;
use crate::base::units::{Dim3, Micros};
use crate::plan::{Comparison, Domain, Fill, Precision, RawData, Reference, build};

const X: usize = 0;
const Y: usize = 1;
/// In words, on each side of a buffer.
const GUARD: usize = 4;

/// All that a candidate can touch.
#[derive(Default)]
struct Device {
    /// With their guards.
    buffers: [Vec<u32>; 2],
    shared: u32,
    /// Outlives a launch, as a `__device__` variable does.
    variable: Vec<f32>,
    launches: usize,
    /// What the launch in hand takes.
    micros: f64,
    is_used_by_others: bool,
    /// The kernels that the launch in hand is seen to launch, if it has host code.
    kernels: Option<usize>,
}

#[derive(Clone)]
struct Function(Rc<dyn Fn(&mut Device)>);

impl Function {
    fn new(function: impl Fn(&mut Device) + 'static) -> Self {
        Self(Rc::new(function))
    }
}

struct Plain {
    plan: Comparison,
    /// One for each of the plan's candidates.
    functions: Vec<Function>,
    /// The first of them, in the other precisions that it has.
    precisions: Vec<(Precision, Function)>,
    device: Device,
    restored: [Option<Vec<u32>>; 2],
    is_overwritten: [bool; 2],
}

impl Plain {
    /// Each buffer has a word for every element, so narrower ones use only its start.
    fn of(buffers: [Buffer; 2], kernels: impl IntoIterator<Item = Function>) -> Self {
        let words = buffers.each_ref().map(|buffer| vec![0; buffer.len as usize + 2 * GUARD]);
        let functions = Vec::from_iter(kernels);
        let args = Vec::from_iter(buffers.iter().map(|buffer| build::address(&buffer.name)));
        let launch = build::launch(ModuleId::default(), "k", Dim3::x(1), Dim3::x(1), args);
        let plan =
            build::comparison("plain", buffers.into(), vec![build::kernel("k", launch); functions.len()]);
        let device = Device { buffers: words, ..Device::default() };
        Self {
            plan,
            functions,
            precisions: Vec::new(),
            device,
            restored: Default::default(),
            is_overwritten: [false; 2],
        }
    }

    fn inside(&self, buffer: usize) -> Range<usize> {
        GUARD..self.device.buffers[buffer].len() - GUARD
    }

    fn live(&mut self, buffer: usize) -> &mut [u32] {
        let inside = self.inside(buffer);
        &mut self.device.buffers[buffer][inside]
    }

    fn guard(&mut self, buffer: usize, side: Side) -> &mut [u32] {
        let start = if side == Side::Before { 0 } else { self.inside(buffer).end };
        &mut self.device.buffers[buffer][start..start + GUARD]
    }

    fn words<'a>(&'a self, buffer: usize, operand: Operand<'a, Vec<u32>>) -> &'a [u32] {
        match operand {
            Operand::Live => &self.device.buffers[buffer][self.inside(buffer)],
            Operand::Snapshot(contents) => contents,
        }
    }

    fn checker(&mut self) -> Checker<Vec<u32>> {
        let specs = self.plan.buffers.clone();
        Checker::new(self, &specs).unwrap()
    }

    fn checked_by(&mut self, checker: &mut Checker<Vec<u32>>) -> Checks {
        let plan = self.plan.clone();
        Checking::new(checker, self, &plan).before_timing(&Vec::from_iter(plan.running())).unwrap()
    }

    fn checked(&mut self) -> Checks {
        let mut checker = self.checker();
        self.checked_by(&mut checker)
    }
}

fn one_warp(kernel: impl Fn()) {
    warpwatch_device::cpu::launch([1, 1, 1], [32, 1, 1], 0, kernel);
}

impl Memory for Plain {
    type Snapshot = Vec<u32>;

    fn longest_pause(&mut self) -> Result<Micros> {
        Ok(Micros(if self.device.is_used_by_others { 2000.0 } else { 0.0 }))
    }

    fn fill(&mut self, buffer: usize) -> Result<()> {
        let spec = &self.plan.buffers[buffer];
        let recipe = match &spec.fill {
            // Stands for a library user's data.
            Some(Fill::Existing) => Some(Recipe::Uniform { seed: 0, low: 0.0, high: 1.0 }),
            fill => fill.as_ref().and_then(|fill| fill.recipe(spec.seed())),
        };
        self.overwrite(buffer, 0..spec.len, recipe.unwrap_or(Recipe::Ramp { start: 0.0, step: 0.0 }))?;
        self.is_overwritten[buffer] = false;
        Ok(())
    }

    fn overwrite(&mut self, buffer: usize, elements: Range<u64>, recipe: Recipe) -> Result<()> {
        let element = self.plan.buffers[buffer].element;
        let first = self.live(buffer)[elements.start as usize..].as_mut_ptr().cast();
        // SAFETY: the range lies within the buffer.
        one_warp(|| unsafe { fill_elements(first, element, elements.end - elements.start, recipe) });
        self.is_overwritten[buffer] = true;
        Ok(())
    }

    fn set_bytes(&mut self, buffer: usize, byte: u8) -> Result<()> {
        self.live(buffer).fill(u32::from_ne_bytes([byte; 4]));
        Ok(())
    }

    fn restore_before_launches(&mut self, buffer: usize) -> Result<()> {
        self.restored[buffer] = Some(self.live(buffer).to_vec());
        Ok(())
    }

    fn checksum(&mut self, buffer: usize) -> Result<Checksum> {
        let bytes: &[u8] = bytemuck::cast_slice(self.live(buffer));
        Ok(Checksum { hash: xxhash_rust::xxh3::xxh3_64(bytes), is_zero: bytes.iter().all(|&byte| byte == 0) })
    }

    fn snapshot(&mut self, buffer: usize, _: Option<Vec<u32>>) -> Result<Vec<u32>> {
        Ok(self.live(buffer).to_vec())
    }

    /// The offset stands for a factor of the numbers from 1 on.
    fn snapshot_of_file(&mut self, buffer: usize, data: &RawData) -> Result<Vec<u32>> {
        Ok((1..=self.live(buffer).len() as u32).map(|x| x * data.offset as u32).collect())
    }

    fn compare(&mut self, buffer: usize, operands: Operands<Vec<u32>>) -> Result<Tally> {
        let element = self.plan.buffers[buffer].element;
        let comparand = operands.comparand(element, |operand| self.words(buffer, operand).as_ptr().cast());
        let mut tally = Tally::default();
        let total = &raw mut tally;
        // SAFETY: each pointer is to `len` words.
        one_warp(|| unsafe { compare_output(comparand, total) });
        Ok(tally)
    }

    fn merge_matches(&mut self, buffer: usize, merged: &mut Vec<u32>, wanted: &Vec<u32>) -> Result<()> {
        let Buffer { element, len, .. } = self.plan.buffers[buffer];
        let [got, wanted] =
            [Operand::Live, Operand::Snapshot(wanted)].map(|it| self.words(buffer, it).as_ptr().cast());
        let merged = merged.as_mut_ptr().cast();
        // SAFETY: each pointer is to `len` words.
        one_warp(|| unsafe { merge_matches(merged, got, wanted, element, len) });
        Ok(())
    }

    fn read(&mut self, buffer: usize, from: Operand<Vec<u32>>, bytes: Range<usize>) -> Result<Vec<u8>> {
        Ok(bytemuck::cast_slice(self.words(buffer, from))[bytes].to_vec())
    }

    fn launch(&mut self, candidate: usize, _: Way) -> Result<Micros> {
        for buffer in [X, Y] {
            if let Some(contents) = self.restored[buffer].clone().filter(|_| !self.is_overwritten[buffer]) {
                self.live(buffer).copy_from_slice(&contents);
            }
        }
        self.device.micros = 100.0;
        (self.functions[candidate].0)(&mut self.device);
        self.device.launches += 1;
        Ok(Micros(self.device.micros))
    }

    fn launch_in(&mut self, candidate: usize, precision: Precision) -> Result<Vec<(usize, Vec<u32>)>> {
        let found = self.precisions.iter().find(|(each, _)| *each == precision && candidate == 0);
        let Some((_, function)) = found else { return Ok(Vec::new()) };
        (function.0)(&mut self.device);
        Ok(vec![(Y, self.live(Y).to_vec())])
    }

    fn count_launches(&mut self, candidate: usize) -> Result<Option<usize>> {
        self.launch(candidate, Way::Direct).map(|_| self.device.kernels.take())
    }

    fn read_guard(&mut self, buffer: usize, side: Side) -> Result<Vec<u8>> {
        Ok(bytemuck::cast_slice(self.guard(buffer, side)).to_vec())
    }

    fn fill_guard(&mut self, buffer: usize, side: Side, element: &[u8]) -> Result<()> {
        self.guard(buffer, side).fill(bytemuck::pod_read_unaligned(&element.repeat(4 / element.len())));
        Ok(())
    }

    fn fill_shared(&mut self, byte: u8) -> Result<()> {
        self.device.shared = u32::from_ne_bytes([byte; 4]);
        Ok(())
    }
}

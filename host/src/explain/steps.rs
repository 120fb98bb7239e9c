//! The machine instructions that ran, as the simulation needs them. Times are in cycles, and were fitted to Nsight Compute's
//! stall samples on an H100.

use crate::base::class::Class;
use crate::base::executed::Pipe;
use crate::base::instruction::{Control, Flow};
use crate::code::Executed;

/// To find the next instruction after a branch.
const BRANCH: f64 = 6.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// The steps that some typical warps take.
    pub paths: Vec<Vec<usize>>,
}

/// One machine instruction.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// Among the profile's lines and sites.
    pub line: usize,
    pub sites: Vec<usize>,
    pub runs: f64,
    pub control: Control,
    pub stall: f64,
    pub pipe: Pipe,
    /// How often it goes through that.
    pub passes: f64,
    pub latency: f64,
    pub is_barrier: bool,
    pub reads_constants: bool,
}

impl Step {
    pub fn new(executed: &Executed, line: usize, sites: Vec<usize>) -> Self {
        let (instruction, pipe) = (executed.instruction, executed.pipe());
        let branches = instruction.flow != Flow::Next || instruction.stem() == "BSYNC";
        let is_wide = pipe == Pipe::IntegerMultiply && (instruction.has("WIDE") || instruction.has("HI"));
        Self {
            line,
            sites,
            runs: executed.runs.warps,
            control: instruction.control,
            stall: f64::from(instruction.control.stall) + if branches { BRANCH } else { 0.0 },
            pipe,
            passes: if is_wide { 2.0 } else { 1.0 },
            latency: match (instruction.class, pipe) {
                (Class::Atomic | Class::Texture, _) => 60.0,
                (_, Pipe::Special | Pipe::Fp64Conversion) => 18.0,
                _ => 30.0,
            },
            is_barrier: instruction.stem() == "BAR" && !instruction.has("ARV"),
            reads_constants: instruction.class == Class::Constant,
        }
    }
}

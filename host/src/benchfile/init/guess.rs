//! A bench file's params, buffers and launches, as guessed from kernels' declarations and code.

use indexmap::IndexMap;

use crate::base::element::Element;
use crate::code::Variable;

#[derive(Default)]
pub(super) struct Guess {
    /// Whether the data is a square, `side` elements each way.
    pub is_square: bool,
    /// Params for the arguments that are no size.
    pub params: IndexMap<String, u32>,
    /// Kernels share a buffer where it is the same one, in order, of those with its role and type.
    pub buffers: IndexMap<(Role, Element, usize), String>,
    pub kernels: Vec<KernelGuess>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Input,
    Output,
    InPlace,
    Accumulator,
}

pub(super) struct KernelGuess {
    pub entry: String,
    /// Each argument as TOML, and the parameter that it is for.
    pub args: Vec<(String, String)>,
    /// The block that the code asks for, if it does.
    pub block: Option<[u32; 3]>,
    pub is_2d: bool,
    /// The elements that a thread takes at once.
    pub lanes: u32,
    pub needs_shared: bool,
    pub variables: Vec<Variable>,
}

//! What to measure, as plain data. Experiments and bench files both end in a [`Comparison`].

use std::path::PathBuf;

pub(crate) use gpu_kernels::support::Element;
use serde::{Deserialize, Serialize};

use crate::module::ModuleId;
use crate::results::Params;
use crate::units::{Bytes, Dim3};

/// Kernels that share their buffers and are timed against each other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub name: String,
    pub experiment: Option<String>,
    pub params: Params,
    /// The swept parameters that change what is computed: those that the inputs, `work`, `bytes` or
    /// `flops` depend on. Configurations compete for "best" only where these are equal.
    pub problem: Params,
    pub buffers: Vec<Buffer>,
    /// The first is the baseline.
    pub kernels: Vec<Kernel>,
    pub tolerance: Tolerance,
    /// The parameter that run time should grow with.
    pub work: Option<String>,
    pub bytes: Option<f64>,
    pub flops: Option<f64>,
}

impl Comparison {
    /// The indices of the outputs that a kernel has to write: its own, or else the baseline's.
    pub fn outputs_of(&self, kernel: &Kernel) -> Vec<usize> {
        let used_by = |kernel: &Kernel| -> Vec<usize> {
            let is_used = |buffer: &Buffer| buffer.output && kernel.launch.uses(&buffer.name);
            (0..self.buffers.len()).filter(|&index| is_used(&self.buffers[index])).collect()
        };
        match used_by(kernel) {
            _ if kernel.reference == Reference::Nothing => Vec::new(),
            own if own.is_empty() => used_by(&self.kernels[0]),
            own => own,
        }
    }

    /// The size of the buffers that a launch is given.
    pub fn footprint(&self, launch: &Launch) -> Bytes {
        Bytes(
            self.buffers
                .iter()
                .filter(|buffer| launch.uses(&buffer.name))
                .map(|buffer| buffer.size().0)
                .sum(),
        )
    }

    /// The launches of the kernels that will run, their lighter ones included.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        let running = self.kernels.iter().filter(|kernel| kernel.refused.is_none());
        running.flat_map(|kernel| {
            [&kernel.launch].into_iter().chain(kernel.lighter.iter().map(|lighter| &lighter.launch))
        })
    }
}

/// An element passes when `|got - expected| <= atol + rtol * |expected|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tolerance {
    /// `None` takes the default of each output's element type.
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

impl Tolerance {
    /// `rtol` and `atol`. The defaults let a sum be taken in another order.
    pub fn of(self, element: Element) -> [f64; 2] {
        let (rtol, atol) = match element {
            Element::F64 => (1e-10, 1e-12),
            Element::F32 => (1e-4, 1e-6),
            Element::F16 => (5e-3, 1e-4),
            Element::Bf16 => (2e-2, 1e-4),
            _ => (0.0, 0.0),
        };
        [self.rtol.unwrap_or(rtol), self.atol.unwrap_or(atol)]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Buffer {
    pub name: String,
    #[serde(with = "element_name")]
    pub element: Element,
    pub len: u64,
    /// With none, an output is poisoned and any other buffer is zeroed.
    pub fill: Option<Fill>,
    pub output: bool,
    /// What an output must hold. With none, the baseline's output is the reference.
    pub expected: Option<RawData>,
}

impl Buffer {
    pub fn size(&self) -> Bytes {
        Bytes(self.len * self.element.size() as u64)
    }

    /// Random contents follow from the name, so that every run and every shard sees the same.
    pub fn seed(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.name.as_bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fill {
    /// Uniform in `[low, high)`.
    Random {
        low: f64,
        high: f64,
    },
    /// `start + index * step`. A constant has a step of zero.
    Ramp {
        start: f64,
        step: f64,
    },
    Data(RawData),
}

/// A buffer's elements in a file: little-endian, in row-major order, from `offset` on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RawData {
    pub path: PathBuf,
    pub offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kernel {
    pub name: String,
    pub launch: Launch,
    /// The same launch with less `work`, on the same buffers.
    pub lighter: Option<Lighter>,
    pub reference: Reference,
    /// The kernel that this one is judged against, as an index into the comparison's kernels.
    /// The reference for outputs is always the first kernel.
    pub against: Option<usize>,
    /// Why this configuration can't launch. It is listed with the reason, and never run.
    pub refused: Option<String>,
}

/// What a kernel's outputs are checked against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reference {
    /// Each buffer's `expected`, or else the baseline's output.
    #[default]
    Shared,
    /// Data of its own, for the comparison's only output.
    Own(RawData),
    /// Nothing: the kernel is meant to write no output.
    Nothing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lighter {
    /// The lower value of the `work` parameter.
    pub work: f64,
    pub launch: Launch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub module: ModuleId,
    /// The symbol as the module spells it.
    pub entry: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    /// One value for each of the kernel's parameters.
    pub args: Vec<Value>,
    /// Constant or global variables, set before every launch.
    pub symbols: Vec<Symbol>,
}

impl Launch {
    /// Whether the kernel is given this buffer, in any way.
    pub fn uses(&self, buffer: &str) -> bool {
        let holds = |value: &Value| {
            value.0.iter().any(|part| match part {
                Part::Bytes(_) => false,
                Part::Address(name) | Part::Texture(Texture { buffer: name, .. }) => name == buffer,
            })
        };
        self.args.iter().any(holds)
            || self.symbols.iter().any(|symbol| match &symbol.contents {
                Contents::Value(value) => holds(value),
                Contents::Buffer(name) => name == buffer,
            })
    }
}

/// A parameter's bytes, padding included, as parts laid end to end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Value(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    Bytes(Vec<u8>),
    /// The 8-byte device address of the named buffer.
    Address(String),
    /// The 8-byte handle of a texture object.
    Texture(Texture),
}

/// A texture over a copy of a buffer, in a CUDA array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Texture {
    pub buffer: String,
    pub width: u32,
    /// `None` makes a 1D texture over the buffer itself, for `tex1Dfetch`.
    pub height: Option<u32>,
    /// Elements in a texel: 1, 2 or 4.
    pub channels: u32,
    /// Interpolates between texels, rather than taking the nearest.
    pub linear: bool,
    /// Coordinates run from 0 to 1.
    pub normalized: bool,
    pub edge: Edge,
}

/// What a texture gives outside its bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Edge {
    #[default]
    Clamp,
    Wrap,
    Mirror,
    Border,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Symbol {
    /// The symbol as the module spells it.
    pub name: String,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Contents {
    Value(Value),
    /// A copy of the named buffer's elements.
    Buffer(String),
}

/// gpu-kernels has no serde, so an element type travels by its name.
mod element_name {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::Element;

    pub fn serialize<S: Serializer>(element: &Element, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(element.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Element, D::Error> {
        let name = String::deserialize(from)?;
        Element::named(&name).ok_or_else(|| D::Error::custom(format!("unknown element type `{name}`")))
    }
}

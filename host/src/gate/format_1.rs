//! What a baseline of format 1 holds under `stored`. These types are released: they may gain optional fields, and
//! nothing in them may change. They borrow no type from the rest of the program, so that it is free to.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::baseline::{self, Baseline};
use crate::base::module::{self, ModuleId, Modules};
use crate::base::units::Dim3;
use crate::plan;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    modules: Vec<Module>,
    configurations: Vec<Configuration>,
}

#[derive(Serialize, Deserialize)]
struct Module {
    /// The XXH3 of the image.
    id: u64,
    origin: String,
    image: Image,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Image {
    Ptx(String),
    /// In base64.
    Binary(String),
}

#[derive(Serialize, Deserialize)]
struct Configuration {
    params: IndexMap<String, f64>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    labels: IndexMap<String, String>,
    buffers: Vec<String>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize, Deserialize)]
struct Kernel {
    name: String,
    launch: Launch,
}

#[derive(Serialize, Deserialize)]
struct Launch {
    module: u64,
    entry: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    args: Vec<Vec<Part>>,
    symbols: Vec<Symbol>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Bytes(Vec<u8>),
    Address(String),
    Texture {
        buffer: String,
        width: u32,
        height: Option<u32>,
        channels: u32,
        linear: bool,
        normalized: bool,
        edge: Edge,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Edge {
    Clamp,
    Wrap,
    Mirror,
    Border,
}

#[derive(Serialize, Deserialize)]
struct Symbol {
    name: String,
    contents: Contents,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Contents {
    Value(Vec<Part>),
    Buffer(String),
}

impl From<&Baseline> for Stored {
    fn from(baseline: &Baseline) -> Self {
        let mut modules: IndexMap<ModuleId, Module> =
            baseline.modules.iter().map(|(id, module)| (*id, Module::frozen(module))).collect();
        modules.sort_by_cached_key(|_, module| module.id);
        let kernel = |kernel: &baseline::StoredKernel| Kernel {
            name: kernel.name.clone(),
            launch: Launch::frozen(&kernel.launch, modules[&kernel.launch.module].id),
        };
        let configurations = baseline.configurations.iter().map(|each| Configuration {
            params: each.params.clone(),
            labels: each.labels.clone(),
            buffers: each.buffers.clone(),
            kernels: each.kernels.iter().map(kernel).collect(),
        });
        Self { configurations: configurations.collect(), modules: modules.into_values().collect() }
    }
}

impl TryFrom<Stored> for Baseline {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        // Each module is named afresh, or one that was edited would pass for today's code.
        let mut ids = HashMap::new();
        let mut modules = Modules::new();
        for Module { id, origin, image } in stored.modules {
            let module = module::Module::new(origin, image.thawed()?);
            ids.insert(id, module.id);
            modules.insert(module.id, Arc::new(module));
        }
        let kernel = |Kernel { name, launch }| match ids.get(&launch.module) {
            Some(&module) => Ok(baseline::StoredKernel { name, launch: launch.thawed(module) }),
            None => Err(format!("the code of `{name}` is missing")),
        };
        let configuration = |Configuration { params, labels, buffers, kernels }| {
            let kernels = kernels.into_iter().map(kernel).collect::<Result<_, String>>()?;
            Ok(baseline::Configuration { params, labels, buffers, kernels })
        };
        let configurations =
            stored.configurations.into_iter().map(configuration).collect::<Result<_, String>>()?;
        Ok(Self { modules, configurations })
    }
}

impl Module {
    fn frozen(module: &module::Module) -> Self {
        let image = match &module.image {
            module::Image::Ptx(text) => Image::Ptx(text.clone()),
            module::Image::Binary(bytes) => Image::Binary(BASE64_STANDARD.encode(bytes)),
        };
        Self { id: xxhash_rust::xxh3::xxh3_64(module.image.bytes()), origin: module.origin.clone(), image }
    }
}

impl Image {
    fn thawed(self) -> Result<module::Image, String> {
        match self {
            Self::Ptx(text) => Ok(module::Image::Ptx(text)),
            Self::Binary(text) => BASE64_STANDARD
                .decode(text)
                .map(module::Image::Binary)
                .map_err(|cause| format!("its machine code is damaged: {cause}")),
        }
    }
}

impl Launch {
    fn frozen(launch: &plan::Launch, module: u64) -> Self {
        // Every field is named, so that a new one can't be left out of baselines unnoticed.
        let plan::Launch { module: _, entry, grid, block, shared_bytes, args, symbols } = launch.clone();
        let value = |value: plan::Value| value.0.into_iter().map(Part::frozen).collect();
        let symbol = |plan::Symbol { name, contents }| {
            let contents = match contents {
                plan::Contents::Value(parts) => Contents::Value(value(parts)),
                plan::Contents::Buffer(buffer) => Contents::Buffer(buffer),
            };
            Symbol { name, contents }
        };
        let args = args.into_iter().map(value).collect();
        let symbols = symbols.into_iter().map(symbol).collect();
        Self { module, entry, grid: grid.0, block: block.0, shared_bytes, args, symbols }
    }

    fn thawed(self, module: ModuleId) -> plan::Launch {
        let Self { module: _, entry, grid, block, shared_bytes, args, symbols } = self;
        let value = |parts: Vec<Part>| plan::Value(parts.into_iter().map(Part::thawed).collect());
        let symbol = |Symbol { name, contents }| {
            let contents = match contents {
                Contents::Value(parts) => plan::Contents::Value(value(parts)),
                Contents::Buffer(buffer) => plan::Contents::Buffer(buffer),
            };
            plan::Symbol { name, contents }
        };
        let args = args.into_iter().map(value).collect();
        let symbols = symbols.into_iter().map(symbol).collect();
        plan::Launch { module, entry, grid: Dim3(grid), block: Dim3(block), shared_bytes, args, symbols }
    }
}

impl Part {
    fn frozen(part: plan::Part) -> Self {
        match part {
            plan::Part::Bytes(bytes) => Self::Bytes(bytes),
            plan::Part::Address(buffer) => Self::Address(buffer),
            plan::Part::Texture(plan::Texture {
                buffer,
                width,
                height,
                channels,
                linear,
                normalized,
                edge,
            }) => {
                let edge = match edge {
                    plan::Edge::Clamp => Edge::Clamp,
                    plan::Edge::Wrap => Edge::Wrap,
                    plan::Edge::Mirror => Edge::Mirror,
                    plan::Edge::Border => Edge::Border,
                };
                Self::Texture { buffer, width, height, channels, linear, normalized, edge }
            }
        }
    }

    fn thawed(self) -> plan::Part {
        match self {
            Self::Bytes(bytes) => plan::Part::Bytes(bytes),
            Self::Address(buffer) => plan::Part::Address(buffer),
            Self::Texture { buffer, width, height, channels, linear, normalized, edge } => {
                let edge = match edge {
                    Edge::Clamp => plan::Edge::Clamp,
                    Edge::Wrap => plan::Edge::Wrap,
                    Edge::Mirror => plan::Edge::Mirror,
                    Edge::Border => plan::Edge::Border,
                };
                plan::Part::Texture(plan::Texture {
                    buffer,
                    width,
                    height,
                    channels,
                    linear,
                    normalized,
                    edge,
                })
            }
        }
    }
}

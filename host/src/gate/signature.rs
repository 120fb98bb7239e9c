//! Checks stored launches against their code. The driver takes a launch's arguments on trust, and reads past the
//! end of any that are too few or too short.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crate::base::arch::Arch;
use crate::base::error::Error;
use crate::base::module::{Module, ModuleId, Modules};
use crate::base::text::count;
use crate::base::units::Dim3;
use crate::code::{self, KernelFacts, ModuleFacts};
use crate::plan::{Buffer, Contents, Launch, Part, Symbol, Texture, Value, Work};
use crate::toolchain::Tools;

/// The size of an address, and of a texture's handle.
const WORD: u64 = 8;

/// Why a stored launch isn't safe to make.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Misfit {
    #[error(transparent)]
    Unreadable(#[from] Error),
    #[error("its code has no kernel `{0}`")]
    NoKernel(String),
    #[error("its code has no variable `{0}`")]
    NoVariable(String),
    #[error("there is no buffer `{0}`")]
    NoBuffer(String),
    #[error("a grid of {grid} blocks of {block} has no threads")]
    NoThreads { grid: Dim3, block: Dim3 },
    #[error("`{kernel}` is not compiled for a block of {block} threads")]
    Block { kernel: String, block: Dim3 },
    #[error("`{kernel}` takes {}, but is given {given}", count(*.wanted, "parameter"))]
    ArgumentCount { kernel: String, wanted: u32, given: usize },
    #[error("parameter {number} of `{kernel}` takes {wanted} bytes, but is given {given}")]
    ArgumentSize { kernel: String, number: usize, wanted: u64, given: u64 },
    #[error("`{variable}` holds {room} bytes, but is given {given}")]
    VariableSize { variable: String, room: u64, given: u64 },
    #[error("its offset lies outside `{0}`")]
    Offset(String),
    #[error("its texture has {0} channels, rather than 1, 2 or 4")]
    Channels(u32),
    #[error("its texture takes {needed} elements, but `{buffer}` has {len}")]
    TextureSize { buffer: String, needed: u128, len: u64 },
}

/// Reads each module once, when a launch first needs it.
pub(super) struct Signatures<'a> {
    modules: &'a Modules,
    arch: Arch,
    tools: &'a Tools,
    read: HashMap<ModuleId, ModuleFacts>,
    /// Host functions' libraries, and their PTX.
    unread: Vec<ModuleId>,
}

impl<'a> Signatures<'a> {
    pub fn new(modules: &'a Modules, arch: Arch, tools: &'a Tools) -> Self {
        Self { modules, arch, tools, read: HashMap::new(), unread: Vec::new() }
    }

    /// Those of the launches that were checked.
    pub fn modules_used(self) -> Vec<Arc<Module>> {
        self.read.keys().chain(&self.unread).map(|id| self.modules[id].clone()).collect()
    }

    /// A host function's arguments were checked when it was compiled, and only their buffers can have gone.
    pub fn check(&mut self, work: &Work, buffers: &[Buffer]) -> Result<(), Misfit> {
        if let Work::HostCall(call) = work {
            self.unread.extend(call.code.into_iter().chain([call.library]));
            call.args.iter().try_for_each(|value| size_of_value(value, buffers).map(drop))?;
        }
        work.listed().iter().try_for_each(|each| self.check_one(each, buffers))
    }

    fn check_one(&mut self, launch: &Launch, buffers: &[Buffer]) -> Result<(), Misfit> {
        let facts = match self.read.entry(launch.module) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => {
                let module = &self.modules[&launch.module];
                let arch = code::arch_for(module, self.arch, self.tools);
                unread.insert(code::signatures(module, arch, self.tools)?)
            }
        };
        let kernel = facts.kernels.iter().find(|kernel| kernel.symbol == launch.entry);
        let kernel = kernel.ok_or_else(|| Misfit::NoKernel(launch.entry.clone()))?;
        check_shape(launch, kernel, self.arch)?;
        check_arguments(&launch.args, kernel, buffers)?;
        launch.symbols.iter().try_for_each(|symbol| check_symbol(symbol, facts, buffers))
    }
}

fn check_shape(launch: &Launch, kernel: &KernelFacts, arch: Arch) -> Result<(), Misfit> {
    let Launch { grid, block, .. } = *launch;
    let most = kernel.max_threads.unwrap_or(u32::MAX).min(arch.limits().threads_per_block);
    if grid.count() == 0 || block.count() == 0 {
        return Err(Misfit::NoThreads { grid, block });
    }
    if block.count() > most.into() || kernel.required_block.is_some_and(|required| required != block) {
        return Err(Misfit::Block { kernel: kernel.name.clone(), block });
    }
    Ok(())
}

fn check_arguments(args: &[Value], kernel: &KernelFacts, buffers: &[Buffer]) -> Result<(), Misfit> {
    if args.len() != kernel.params.len() {
        let wanted = kernel.params.len() as u32;
        return Err(Misfit::ArgumentCount { kernel: kernel.name.clone(), wanted, given: args.len() });
    }
    for (number, (value, param)) in (1..).zip(args.iter().zip(&kernel.params)) {
        let wanted = u64::from(param.bytes);
        let given = size_of_value(value, buffers)?;
        if given != wanted {
            return Err(Misfit::ArgumentSize { kernel: kernel.name.clone(), number, wanted, given });
        }
    }
    Ok(())
}

fn check_symbol(
    Symbol { name, contents }: &Symbol,
    module: &ModuleFacts,
    buffers: &[Buffer],
) -> Result<(), Misfit> {
    let variable = module.variables.iter().find(|variable| variable.symbol == *name);
    let room = variable.ok_or_else(|| Misfit::NoVariable(name.clone()))?.bytes;
    let size = match contents {
        Contents::Value(value) => size_of_value(value, buffers)?,
        Contents::Buffer(buffer) => find(buffer, buffers)?.size().0,
    };
    if size > room {
        return Err(Misfit::VariableSize { variable: name.clone(), room, given: size });
    }
    Ok(())
}

/// In bytes, provided that the buffers that it names are there.
fn size_of_value(value: &Value, buffers: &[Buffer]) -> Result<u64, Misfit> {
    let sizes = value.0.iter().map(|part| match part {
        Part::Bytes(bytes) => Ok(bytes.len() as u64),
        Part::Address(buffer) => find(buffer, buffers).map(|_| WORD),
        Part::Inside { buffer, offset } if *offset > find(buffer, buffers)?.size().0 => {
            Err(Misfit::Offset(buffer.clone()))
        }
        Part::Inside { .. } => Ok(WORD),
        Part::Texture(texture) => check_texture(texture, buffers).map(|()| WORD),
    });
    sizes.sum()
}

fn check_texture(texture: &Texture, buffers: &[Buffer]) -> Result<(), Misfit> {
    let Buffer { name, len, .. } = find(&texture.buffer, buffers)?;
    let sides = [texture.width, texture.height.unwrap_or(1), texture.channels];
    let needed: u128 = sides.into_iter().map(u128::from).product();
    if !matches!(texture.channels, 1 | 2 | 4) {
        return Err(Misfit::Channels(texture.channels));
    }
    if !(1..=u128::from(*len)).contains(&needed) {
        return Err(Misfit::TextureSize { buffer: name.clone(), needed, len: *len });
    }
    Ok(())
}

fn find<'a>(name: &str, buffers: &'a [Buffer]) -> Result<&'a Buffer, Misfit> {
    buffers.iter().find(|buffer| buffer.name == name).ok_or_else(|| Misfit::NoBuffer(name.to_owned()))
}

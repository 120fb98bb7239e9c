//! A comparison's buffers on the device.

use std::collections::HashMap;

use cust::stream::Stream;

use super::helper_kernels::HelperKernels;
use super::memory::{Memory, Region};
use super::texture::TextureObject;
use crate::base::error::{Error, Result};
use crate::check::{Checksum, Side};
use crate::plan::{Buffer, Fill, Part, Texture, Value};

pub(crate) struct Buffers {
    // Declared first, so that textures go before the memory that they view.
    textures: HashMap<Texture, TextureObject>,
    pub(super) all: Vec<LiveBuffer>,
}

/// A multiple of any alignment that the driver gives, so that a buffer keeps it.
const GUARD_BYTES: usize = 4096;

pub(super) struct LiveBuffer {
    pub spec: Buffer,
    pub live: Region,
    /// What `live` is set back to before every launch.
    pub pristine: Option<Memory>,
    /// A check has put other contents in, which have to stay.
    pub is_overwritten: bool,
    owner: Owner,
}

enum Owner {
    Warpwatch {
        /// With a guard on each side.
        memory: Memory,
        /// The library user's buffer that this one stands in for.
        original: Option<Region>,
    },
    /// A library user. An input is copied, since nothing else could fill it again.
    User { as_given: Option<Memory> },
}

impl Buffers {
    /// Zeroed buffers, made without launching a kernel.
    pub fn allocate(specs: &[Buffer]) -> Result<Self> {
        Self::of(specs.iter().map(|spec| LiveBuffer::guarded(spec, None)))
    }

    /// A library user's own buffers, with one region for each.
    pub(super) fn borrow(specs: &[Buffer], regions: &[Region], stream: &Stream) -> Result<Self> {
        Self::of(specs.iter().zip(regions).map(|(spec, &live)| {
            let as_given = (!spec.output).then(|| Memory::copy_of(live, stream)).transpose()?;
            Ok(LiveBuffer::new(spec, live, Owner::User { as_given }))
        }))
    }

    pub(super) fn of(all: impl Iterator<Item = Result<LiveBuffer>>) -> Result<Self> {
        Ok(Self { textures: HashMap::new(), all: all.collect::<Result<_>>()? })
    }

    /// Adds zeroed buffers after the others, for `act` alone.
    pub fn with_scratch<T>(
        &mut self,
        specs: &[Buffer],
        act: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let own = self.all.len();
        self.all.extend(Self::allocate(specs)?.all);
        let acted = act(self);
        self.all.truncate(own);
        acted
    }

    pub fn are(&self, specs: &[Buffer]) -> bool {
        self.all.iter().map(|buffer| &buffer.spec).eq(specs)
    }

    pub(super) fn find(&self, name: &str) -> Result<&LiveBuffer> {
        let found = self.all.iter().find(|buffer| buffer.spec.name == name);
        found.ok_or_else(|| Error::Input(format!("there is no buffer called {name}")))
    }

    /// A parameter's bytes.
    pub(super) fn resolve(&mut self, value: &Value) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in &value.0 {
            match part {
                Part::Bytes(plain) => bytes.extend(plain),
                Part::Address(name) => bytes.extend(self.find(name)?.live.address.to_le_bytes()),
                Part::Inside { buffer, offset } => {
                    bytes.extend((self.find(buffer)?.live.address + offset).to_le_bytes())
                }
                Part::Texture(texture) => {
                    if !self.textures.contains_key(texture) {
                        let buffer = self.find(&texture.buffer)?;
                        let object = TextureObject::new(texture, buffer.spec.element, buffer.live)?;
                        self.textures.insert(texture.clone(), object);
                    }
                    bytes.extend(self.textures[texture].handle.to_le_bytes());
                }
            }
        }
        Ok(bytes)
    }

    pub(super) fn need_restoring(&self) -> bool {
        self.all.iter().any(|buffer| buffer.pristine.is_some())
    }

    pub(super) fn restore(&self, stream: &Stream) -> Result<()> {
        self.all.iter().try_for_each(|buffer| buffer.restore(stream))
    }
}

impl LiveBuffer {
    fn new(spec: &Buffer, live: Region, owner: Owner) -> Self {
        Self { spec: spec.clone(), live, pristine: None, is_overwritten: false, owner }
    }

    /// `original` is a library user's buffer, which this one is filled from.
    pub fn guarded(spec: &Buffer, original: Option<Region>) -> Result<Self> {
        let len = spec.size().0 as usize;
        let memory = Memory::zeroed(len + 2 * GUARD_BYTES);
        let memory = memory.map_err(|cause| Error::Gpu(format!("buffer {}: {cause}", spec.name)))?;
        Ok(Self::new(
            spec,
            memory.region().part(GUARD_BYTES..GUARD_BYTES + len),
            Owner::Warpwatch { memory, original },
        ))
    }

    fn original(&self) -> Option<Region> {
        if let Owner::Warpwatch { original, .. } = self.owner { original } else { None }
    }

    pub fn guard(&self, side: Side) -> Option<Region> {
        let Owner::Warpwatch { memory, .. } = &self.owner else { return None };
        let start = if side == Side::Before { 0 } else { GUARD_BYTES + self.live.len };
        Some(memory.region().part(start..start + GUARD_BYTES))
    }

    pub fn restore(&self, stream: &Stream) -> Result<()> {
        let mut pristine = self.pristine.iter().filter(|_| !self.is_overwritten);
        pristine.try_for_each(|pristine| self.live.copy_from(pristine.region(), stream))
    }

    pub fn fill(&mut self, helpers: &HelperKernels) -> Result<()> {
        self.is_overwritten = false;
        let as_given = if let Owner::User { as_given } = &self.owner { as_given.as_ref() } else { None };
        if let Some(copy) = self.pristine.as_ref().or(as_given).map(Memory::region).or(self.original()) {
            return self.live.copy_from(copy, &helpers.stream);
        }
        match &self.spec.fill {
            None if matches!(self.owner, Owner::User { .. }) => Ok(()),
            None => self.live.fill(0),
            Some(Fill::Data(data)) => self.live.upload(data),
            Some(fill) => {
                let recipe = fill.recipe(self.spec.seed());
                recipe.into_iter().try_for_each(|recipe| helpers.fill(self.live, self.spec.element, recipe))
            }
        }
    }

    pub fn checksum(&self, helpers: &HelperKernels) -> Result<Checksum> {
        let is_whole_words = (self.live.address | self.live.len as u64).is_multiple_of(8);
        if is_whole_words || matches!(self.owner, Owner::Warpwatch { .. }) {
            helpers.checksum(self.live)
        } else {
            // A user's slice has no padding, and may start anywhere.
            helpers.checksum(Memory::copy_of(self.live, &helpers.stream)?.region())
        }
    }
}

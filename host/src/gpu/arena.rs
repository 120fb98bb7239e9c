//! A comparison's buffers on the device: filled, poisoned, restored and compared.

use std::collections::HashMap;

use cust::stream::Stream;
use gpu_kernels::support::poison;

use super::memory::{Memory, Region};
use super::rig::Rig;
use super::texture::TextureObject;
use crate::error::{Error, Result};
use crate::outcome::{Against, OutputCheck};
use crate::plan::{Buffer, Fill, Part, RawData, Texture, Tolerance, Value};

pub(super) struct Held {
    pub spec: Buffer,
    pub live: Region,
    /// What `live` is set back to before every launch.
    pristine: Option<Memory>,
    /// An input's hash and whether it has any bit set, as filled.
    digest: Option<(u64, bool)>,
    expected: Option<Memory>,
    /// The output of an earlier configuration that used these buffers.
    pub earlier: Option<Memory>,
    /// None where the memory is a library user's.
    _owned: Option<Memory>,
}

#[derive(Default)]
pub(super) struct Arena {
    // Declared first, so that textures go before the memory that they view.
    textures: HashMap<Texture, TextureObject>,
    pub buffers: Vec<Held>,
}

impl Arena {
    pub fn new(specs: &[Buffer], rig: &Rig) -> Result<Self> {
        let mut arena = Self::unfilled(specs)?;
        for held in &mut arena.buffers {
            held.fill(rig)?;
            if !held.spec.output {
                held.digest = Some(rig.digest(held.live)?);
            } else if held.spec.fill.is_some() {
                held.pristine = Some(Memory::copy_of(held.live, &rig.stream)?);
            }
            held.expected = held.spec.expected.as_ref().map(|data| held.uploaded(data)).transpose()?;
        }
        Ok(arena)
    }

    /// Zeroed buffers, made without launching a kernel.
    pub fn unfilled(specs: &[Buffer]) -> Result<Self> {
        let hold = |spec: &Buffer| {
            let memory = Memory::zeroed(spec.size().0 as usize);
            let memory = memory.map_err(|cause| Error::Gpu(format!("buffer {}: {cause}", spec.name)))?;
            Ok(Held::new(spec.clone(), memory.region(), Some(memory)))
        };
        Ok(Self { buffers: specs.iter().map(hold).collect::<Result<_>>()?, ..Self::default() })
    }

    /// Takes on a library user's output.
    pub fn adopt(&mut self, spec: Buffer, live: Region, in_place: bool, rig: &Rig) -> Result<()> {
        let pristine = in_place.then(|| Memory::copy_of(live, &rig.stream)).transpose()?;
        self.buffers.push(Held { pristine, ..Held::new(spec, live, None) });
        Ok(())
    }

    pub fn find(&self, name: &str) -> Result<&Held> {
        let held = self.buffers.iter().find(|held| held.spec.name == name);
        held.ok_or_else(|| Error::Input(format!("there is no buffer called {name}")))
    }

    /// A parameter's bytes.
    pub fn resolve(&mut self, value: &Value) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in &value.0 {
            match part {
                Part::Bytes(plain) => bytes.extend(plain),
                Part::Address(name) => bytes.extend(self.find(name)?.live.address.to_le_bytes()),
                Part::Texture(texture) => {
                    if !self.textures.contains_key(texture) {
                        let held = self.find(&texture.buffer)?;
                        let object = TextureObject::new(texture, held.spec.element, held.live)?;
                        self.textures.insert(texture.clone(), object);
                    }
                    bytes.extend(self.textures[texture].handle.to_le_bytes());
                }
            }
        }
        Ok(bytes)
    }

    pub fn needs_restoring(&self) -> bool {
        self.buffers.iter().any(|held| held.pristine.is_some())
    }

    pub fn restore(&self, stream: &Stream) -> Result<()> {
        for held in &self.buffers {
            held.pristine.iter().try_for_each(|pristine| held.live.copy_from(pristine.region(), stream))?;
        }
        Ok(())
    }

    /// `pass` is 0 or 1, and picks the pattern.
    pub fn poison(&self, pass: usize) -> Result<()> {
        let mut poisoned = self.buffers.iter().filter(|held| held.is_poisoned());
        poisoned.try_for_each(|held| held.live.fill(poison(held.spec.element)[pass]))
    }

    /// Refills each input that the last launch changed, and restores it from now on.
    pub fn protect_inputs(&mut self, rig: &Rig) -> Result<()> {
        for held in self.buffers.iter_mut().filter(|held| held.digest.is_some() && held.pristine.is_none()) {
            if Some(rig.digest(held.live)?) != held.digest {
                held.fill(rig)?;
                held.pristine = Some(Memory::copy_of(held.live, &rig.stream)?);
            }
        }
        Ok(())
    }

    pub fn names(&self, wanted: impl Fn(&Held) -> bool) -> Vec<String> {
        self.buffers.iter().filter(|held| wanted(held)).map(|held| held.spec.name.clone()).collect()
    }
}

impl Held {
    fn new(spec: Buffer, live: Region, owned: Option<Memory>) -> Self {
        Self { spec, live, pristine: None, digest: None, expected: None, earlier: None, _owned: owned }
    }

    pub fn is_poisoned(&self) -> bool {
        self.spec.output && self.pristine.is_none()
    }

    pub fn is_rewritten_input(&self) -> bool {
        !self.spec.output && self.pristine.is_some()
    }

    pub fn is_zero_input(&self) -> bool {
        self.pristine.is_none() && self.digest.is_some_and(|(_, any_set)| !any_set)
    }

    pub fn expected(&self) -> Option<Region> {
        self.expected.as_ref().map(Memory::region)
    }

    pub fn uploaded(&self, data: &RawData) -> Result<Memory> {
        let memory = Memory::zeroed(self.live.len)?;
        memory.region().upload(data)?;
        Ok(memory)
    }

    fn fill(&self, rig: &Rig) -> Result<()> {
        let (live, element) = (self.live, self.spec.element);
        match &self.spec.fill {
            None => live.fill(0),
            Some(Fill::Data(data)) => live.upload(data),
            Some(Fill::Ramp { start, step }) => {
                rig.fill("fill_ramp", live, element, &[start.to_bits(), step.to_bits()])
            }
            Some(Fill::Random { low, high }) => {
                rig.fill("fill_random", live, element, &[self.spec.seed(), low.to_bits(), high.to_bits()])
            }
        }
    }

    /// Compares the live contents with a reference. `first_pass` is the output of a launch on the other poison.
    pub fn compare(
        &self,
        (reference, against): (Region, Against),
        first_pass: Option<Region>,
        tolerance: Tolerance,
        rig: &Rig,
    ) -> Result<OutputCheck> {
        let Buffer { element, len, .. } = self.spec;
        let earlier = if self.is_poisoned() { first_pass.unwrap_or(self.live).address } else { 0 };
        let tally = rig.compare(
            [self.live.address, earlier, reference.address],
            element,
            len,
            tolerance.of(element),
        )?;
        Ok(OutputCheck::new(&self.spec, against, tally))
    }
}

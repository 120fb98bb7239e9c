//! The caller's memory that a comparison may change, with a copy of each part to set it back from.

use std::rc::Rc;

use cust::context::CurrentContext;

use super::live::{Buffers, LiveBuffer};
use crate::base::error::Result;
use crate::check::Checksum;
use crate::gpu::driver::Context;
use crate::gpu::helpers::HelperKernels;
use crate::gpu::memory::{Guarded, Region};
use crate::plan::Buffer;

#[derive(Default)]
pub(crate) struct CallerMemory(Vec<Saved>);

struct Saved {
    region: Region,
    as_given: Rc<Guarded>,
}

/// One of a comparison's buffers that lies in the caller's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CallerBuffer {
    /// Counts the saved parts from 0.
    pub part: usize,
    /// Nothing beside it is a kernel's to touch.
    pub is_whole: bool,
}

impl CallerMemory {
    /// Takes a copy, unless part of it has been saved already.
    pub fn add(&mut self, region: Region, helpers: &HelperKernels) -> Result<()> {
        if !self.regions().any(|saved| saved.overlaps(region)) {
            self.0.push(Saved { region, as_given: Rc::new(Guarded::copy_of(region, &helpers.stream)?) });
        }
        Ok(())
    }

    pub fn regions(&self) -> impl Iterator<Item = Region> {
        self.0.iter().map(|part| part.region)
    }

    pub fn checksums(&self, helpers: &HelperKernels) -> Result<Vec<Checksum>> {
        self.regions().map(|region| helpers.checksum(region)).collect()
    }

    /// Work on any stream ends first.
    pub fn restore(&self, helpers: &HelperKernels) -> Result<()> {
        CurrentContext::synchronize().context("running")?;
        self.0.iter().try_for_each(|part| part.region.copy_from(part.as_given.inside(), &helpers.stream))?;
        helpers.wait()
    }

    /// Those that aren't borrowed are allocated.
    pub fn buffers<'a>(
        &self,
        all: impl Iterator<Item = (&'a Buffer, Option<CallerBuffer>)>,
    ) -> Result<Buffers> {
        Buffers::of(all.map(|(spec, borrowed)| match borrowed {
            Some(CallerBuffer { part, is_whole }) => {
                let Saved { region, as_given } = &self.0[part];
                Ok(LiveBuffer::borrowed(spec, *region, Some(as_given.clone()), is_whole))
            }
            None => LiveBuffer::zeroed(spec),
        }))
    }
}

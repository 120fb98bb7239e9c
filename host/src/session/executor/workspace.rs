//! The buffers that are kept from one request to the next.

use crate::base::error::Result;
use crate::check::Checker;
use crate::gpu::{Buffers, DeviceMemory};
use crate::plan::Buffer;

/// Buffers, and what is known about them. A sweep keeps it while its buffers stay the same.
pub(crate) struct Workspace {
    /// None until the buffers have been filled.
    pub checker: Option<Checker<DeviceMemory>>,
    pub buffers: Buffers,
}

impl Workspace {
    pub fn new(buffers: Buffers) -> Self {
        Self { checker: None, buffers }
    }
}

pub(crate) enum Workspaces {
    /// The last comparison's, if it can be used again.
    Own(Option<Workspace>),
    /// On a caller's memory, which can't be made again.
    Caller(Workspace),
}

impl Workspaces {
    /// Runs `act` on these buffers. Unless it succeeds and `leaves_sound` holds, they are filled anew for the next.
    pub fn with<T>(
        &mut self,
        specs: &[Buffer],
        act: impl FnOnce(&mut Workspace) -> Result<T>,
        leaves_sound: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        match self {
            Self::Own(kept) => {
                // The old buffers are freed before new ones are made.
                let mut workspace = match kept.take().filter(|kept| kept.buffers.lacking(specs) == Some(&[]))
                {
                    Some(kept) => kept,
                    None => Workspace::new(Buffers::allocate(specs)?),
                };
                let value = act(&mut workspace)?;
                *kept = Some(workspace).filter(|_| leaves_sound(&value));
                Ok(value)
            }
            Self::Caller(workspace) => {
                let Some(more) = workspace.buffers.lacking(specs) else {
                    return Self::Own(None).with(specs, act, leaves_sound);
                };
                let own = workspace.buffers.extend(more)?;
                workspace.checker.take_if(|_| !more.is_empty());
                let value = act(workspace);
                let is_sound = more.is_empty() && value.as_ref().is_ok_and(leaves_sound);
                workspace.checker.take_if(|_| !is_sound);
                workspace.buffers.truncate(own);
                value
            }
        }
    }
}

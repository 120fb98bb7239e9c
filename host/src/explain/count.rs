//! Counts what a kernel does, by launching it once with probes.

use super::Contestant;
use super::lab::Lab;
use super::profile::Profile;

/// The kernel with its probes, and what is needed to read them.
pub(super) struct Counting {
    pub rewritten: crate::instrument::Rewritten,
}

impl Counting {
    pub fn new(_kernel: &Contestant, _subject: crate::instrument::Subject) -> Result<Self, String> {
        Err("counting is not built yet".into())
    }

    /// The error says, in a clause, why there are no counts.
    pub fn run(&self, _lab: &mut dyn Lab, _kernel: &Contestant) -> Result<Profile, String> {
        Err("counting is not built yet".into())
    }
}

//! Runs a library user's graphs on copies of their buffers, which can have guards where the originals can't.

use std::cell::OnceCell;

use super::buffers::{Buffers, LiveBuffer};
use super::loaded::{LoadedCandidate, LoadedComparison};
use super::memory::Region;
use super::record::Recording;
use crate::base::error::Result;

/// Each buffer, and its copy.
struct Moves(Vec<(Region, Region)>);

impl LoadedComparison<'_> {
    /// None if a buffer is only part of an allocation, since the kernels may then have a right to its neighbours,
    /// or if there is no room. A candidate whose addresses can't be told apart is left out.
    pub fn on_guarded_copies<T>(
        &mut self,
        act: impl FnOnce(&mut LoadedComparison) -> Result<T>,
    ) -> Result<Option<T>> {
        let originals = || self.buffers.all.iter();
        if originals().any(|buffer| Region::allocation_at(buffer.live.address) != Some(buffer.live)) {
            return Ok(None);
        }
        let stream = &self.helpers.stream;
        self.buffers.restore(stream)?;
        let Ok(mut copies) =
            Buffers::of(originals().map(|buffer| LiveBuffer::guarded(&buffer.spec, Some(buffer.live))))
        else {
            return Ok(None);
        };
        let moves =
            Moves(originals().zip(&copies.all).map(|(original, copy)| (original.live, copy.live)).collect());
        let mut candidates = Vec::new();
        for candidate in &self.candidates {
            let place = candidates.push_mut(None);
            let Some(Recording { graph: Some(graph), given, .. }) = candidate.as_ref().map(|each| &each.full)
            else {
                continue;
            };
            if graph.nodes()?.iter().any(|node| moves.are_ambiguous(&node.words())) {
                continue;
            }
            let graph = graph.relocated(|address| moves.apply(address))?;
            let executable = graph.instantiate(stream)?;
            let full = Recording {
                direct: Box::new(move |stream| executable.launch(stream)),
                graph: Some(graph),
                is_unrecordable: false,
                executable: OnceCell::new(),
                given: given.clone(),
                variables: Vec::new(),
                launches: Vec::new(),
                first_use: None,
            };
            *place = Some(LoadedCandidate { full, reduced_work: None });
        }
        let Self { device, helpers, observer, .. } = *self;
        act(&mut LoadedComparison {
            device,
            helpers,
            modules: self.modules,
            buffers: &mut copies,
            observer,
            candidates,
        })
        .map(Some)
    }
}

impl Moves {
    fn apply(&self, address: u64) -> Option<u64> {
        let marks_end = |from: &Region| from.end() == address && Region::allocation_at(address).is_none();
        let (from, to) = self.0.iter().find(|(from, _)| from.holds(address) || marks_end(from))?;
        Some(to.address + (address - from.address))
    }

    /// Whether one of a launch's `words` could mark the end of one buffer as well as the start of the next.
    /// Where the next has a name and no other word points to it, it is taken for its start.
    fn are_ambiguous(&self, words: &[u64]) -> bool {
        let originals = || self.0.iter().map(|(original, _)| original);
        originals().filter(|first| words.iter().any(|&word| first.holds(word))).any(|first| {
            let is_named = originals().any(|next| next.address == first.end());
            let mentions = words.iter().filter(|&&word| word == first.end()).count();
            mentions > usize::from(is_named) && Region::allocation_at(first.end()).is_some()
        })
    }
}

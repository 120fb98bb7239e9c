//! Runs a library user's graphs on copies of their buffers, which can have guards where the originals can't.

use std::cell::OnceCell;

use super::buffers::Buffers;
use super::guest::Returns;
use super::loaded::{LoadedCandidate, LoadedComparison};
use super::memory::Region;
use super::record::{HostTime, Recording};
use crate::base::error::Result;
use crate::plan::Home;

/// Each buffer, and its copy.
pub(super) struct Moves(pub Vec<(Region, Region)>);

impl LoadedComparison<'_> {
    /// None if there is no room. A buffer that is part of something larger stays where it is, since the kernels may
    /// have a right to its neighbours. A candidate whose addresses can't be told apart is left out.
    pub fn on_guarded_copies<T>(
        &mut self,
        act: impl FnOnce(&mut LoadedComparison) -> Result<T>,
    ) -> Result<Option<T>> {
        let stream = &self.helpers.stream;
        self.buffers.restore(stream)?;
        let copies = self.buffers.all.iter().map(|buffer| buffer.guarded_if_whole(stream));
        let Ok(mut copies) = Buffers::of(copies) else { return Ok(None) };
        let shared =
            self.buffers.all.iter().zip(&copies.all).map(|(original, copy)| (original.live, copy.live));
        let shared: Vec<_> = shared.filter(|(original, copy)| original != copy).collect();
        let mut candidates = Vec::new();
        for candidate in &self.candidates {
            let place = candidates.push_mut(None);
            let Some(Recording { graph: Some(graph), given, returns, .. }) =
                candidate.as_ref().map(|each| &each.full)
            else {
                continue;
            };
            // What a function returns can be written straight to the buffer that it is checked in.
            let own = returns.iter().flat_map(|returns| returns.guest.own_places(self.buffers));
            let own = own.filter(|(_, array)| array.is_row_major());
            let own =
                own.filter_map(|(name, array)| Some((array.span()?.into(), copies.find(name).ok()?.live)));
            let moves = Moves(shared.iter().copied().chain(own).collect());
            if graph.nodes()?.iter().any(|node| moves.are_ambiguous(&node.words())) {
                continue;
            }
            let graph = graph.relocated(|address| moves.apply(address))?;
            let executable = graph.instantiate(stream)?;
            let full = Recording {
                direct: Box::new(move |stream| executable.launch(stream)),
                graph: Some(graph.into()),
                host_time: HostTime::Whole,
                unrecordable: None,
                executable: OnceCell::new(),
                given: given.clone(),
                variables: Vec::new(),
                launches: Vec::new(),
                first_use: None,
                returns: returns.clone().map(|returns| moves.of_returns(returns)),
            };
            *place = Some(LoadedCandidate { full, reduced_work: None });
        }
        let Self { device, helpers, observer, .. } = *self;
        let mut spares = Vec::new();
        for buffer in &self.buffers.all {
            if let Some(spare) = buffer.spare_copy().map(|copy| copy.inside()) {
                spares.push((buffer.live, spare, helpers.checksum(spare)?));
            }
        }
        let modules = &mut *self.modules;
        let acted = act(&mut LoadedComparison {
            device,
            helpers,
            modules,
            buffers: &mut copies,
            observer,
            candidates,
            shared_fill: None.into(),
        });
        // The caller's inputs are set back from these, so one that a launch has written after all is mended.
        let mended = spares.into_iter().try_for_each(|(original, spare, before)| {
            if helpers.checksum(spare)? == before { Ok(()) } else { spare.copy_from(original, stream) }
        });
        acted.and_then(|value| mended.map(|()| Some(value)))
    }
}

impl Moves {
    fn of_returns(&self, mut returns: Returns) -> Returns {
        for (_, array) in &mut returns.recorded {
            if let Home::Device(address) = &mut array.home {
                *address = self.apply(*address).unwrap_or(*address);
            }
        }
        Returns { is_graph_alone: true, ..returns }
    }

    pub fn apply(&self, address: u64) -> Option<u64> {
        let marks_end = |from: &Region| from.end() == address && Region::allocation_at(address).is_none();
        let (from, to) = self.0.iter().find(|(from, _)| from.holds(address) || marks_end(from))?;
        Some(to.address + (address - from.address))
    }

    /// Whether one of a launch's `words` could mark the end of one buffer as well as the start of the next.
    /// Where the next has a name and no other word points to it, it is taken for its start.
    pub fn are_ambiguous(&self, words: &[u64]) -> bool {
        let originals = || self.0.iter().map(|(original, _)| original);
        originals().filter(|first| words.iter().any(|&word| first.holds(word))).any(|first| {
            let is_named = originals().any(|next| next.address == first.end());
            let mentions = words.iter().filter(|&&word| word == first.end()).count();
            mentions > usize::from(is_named) && Region::allocation_at(first.end()).is_some()
        })
    }
}

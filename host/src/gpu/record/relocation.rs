//! Runs a library user's graphs on copies of their buffers, which can have guards where the originals can't.

use cust::stream::Stream;

use super::external::Returns;
use super::recording::Recording;
use crate::base::error::Result;
use crate::gpu::buffers::Buffers;
use crate::gpu::memory::Region;
use crate::plan::Home;

/// Each buffer, and its copy.
pub(crate) struct Moves(pub Vec<(Region, Region)>);

/// The same work on `copies` of the buffers. None if it has no graph, or its addresses can't be told apart.
pub(crate) fn on_copies(
    recording: &Recording,
    buffers: &Buffers,
    copies: &Buffers,
    stream: &Stream,
) -> Result<Option<Recording>> {
    let Recording { graph: Some(graph), given, returns, .. } = recording else { return Ok(None) };
    let shared = buffers.all.iter().zip(&copies.all).map(|(original, copy)| (original.live, copy.live));
    let shared = shared.filter(|(original, copy)| original != copy);
    // What a function returns can be written straight to the buffer that it is checked in.
    let own = returns.iter().flat_map(|returns| returns.function.own_places(buffers));
    let own = own.filter(|(_, array)| array.is_row_major());
    let own = own.filter_map(|(name, array)| Some((array.span()?.into(), copies.find(name).ok()?.live)));
    let moves = Moves(shared.chain(own).collect());
    if graph.nodes()?.iter().any(|node| moves.are_ambiguous(&node.words())) {
        return Ok(None);
    }
    let graph = graph.relocated(|address| moves.apply(address))?;
    let returns = returns.clone().map(|returns| moves.of_returns(returns));
    Ok(Some(Recording { returns, ..Recording::of_graph(graph, given.clone(), stream)? }))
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

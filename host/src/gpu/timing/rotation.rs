//! The copies of a comparison's buffers, and the launches on them that lead in to a rotating sample.
//!
//! The timed launch itself is the usual one, on the comparison's own buffers.

use std::collections::HashMap;

use cust::stream::Stream;

use crate::base::error::Result;
use crate::check::Given;
use crate::gpu::buffers::{Buffers, LiveBuffer};
use crate::gpu::helpers::HelperKernels;
use crate::gpu::launch::{Call, Graph, Node};
use crate::gpu::memory::{Memory, Region};
use crate::gpu::record::{Moves, Recording, Recordings};
use crate::measure::{LeadIn, Target};
use crate::results::Device;

/// A copy lies as its original does within this many bytes, since code may have been chosen for its alignment.
const ALIGNMENT: usize = 4096;
/// The copies take no more than this share of the GPU's memory.
const MOST_MEMORY: f64 = 0.125;

#[derive(Default)]
pub(crate) struct Rotation {
    /// The floor has none.
    steps: HashMap<Target, Steps>,
    _copies: Option<Memory>,
}

/// One target's lead-in.
#[derive(Default)]
struct Steps {
    /// Copies of the inputs that get overwritten, each with what it is set back from.
    restored: Vec<(Region, Region)>,
    stand_in: Option<Call>,
    /// One for each copy.
    launches: Vec<Graph>,
}

/// Memory that a launch is given.
#[derive(Clone, Copy, PartialEq)]
struct Piece {
    region: Region,
    /// The part that is set back before every launch, and from where.
    restored: Option<(Region, Region)>,
}

impl Rotation {
    /// Unless every target can run on copies, all have the stand-in alone, so that they are timed alike.
    pub fn of(
        device: &Device,
        helpers: &HelperKernels,
        buffers: &Buffers,
        recordings: &Recordings,
    ) -> Result<Self> {
        let all = Vec::from_iter(recordings.all());
        let pieces: Option<Vec<_>> = all.iter().map(|(_, each)| pieces(each, buffers, recordings)).collect();
        let on_copies = pieces.and_then(|pieces| Self::on_copies(device, helpers, buffers, &all, &pieces));
        let is_moved = on_copies.is_some();
        let mut rotation = on_copies.unwrap_or_default();
        for (target, recording) in all {
            let traffic = recording.traffic(buffers);
            let lead_in = if is_moved { lead_in(recording, buffers, device) } else { LeadIn::STAND_IN_ALONE };
            // With nothing to write back, an eviction leaves L2 as the kernel would.
            if lead_in.has_stand_in && traffic.written_share() > 0.0 {
                let stand_in = helpers.evict_dirtying(traffic.written_share())?;
                rotation.steps.entry(target).or_default().stand_in = Some(stand_in);
            }
        }
        Ok(rotation)
    }

    /// None if there is no room. `pieces` is what each target is given.
    fn on_copies(
        device: &Device,
        helpers: &HelperKernels,
        buffers: &Buffers,
        all: &[(Target, &Recording)],
        pieces: &[Vec<Piece>],
    ) -> Option<Self> {
        let copies_of = |recording: &Recording| lead_in(recording, buffers, device).copies;
        let room = |piece: &Piece| piece.region.len.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        // Targets share their copies as they share the originals.
        let mut shared: Vec<(Piece, usize)> = Vec::new();
        for ((_, recording), pieces) in all.iter().zip(pieces) {
            for piece in pieces {
                match shared.iter_mut().find(|(each, _)| each == piece) {
                    Some((_, count)) => *count = copies_of(recording).max(*count),
                    None => shared.push((*piece, copies_of(recording))),
                }
            }
        }
        let len = shared.iter().map(|(piece, count)| room(piece) * count).sum::<usize>();
        if len as f64 > device.memory_bytes.0 as f64 * MOST_MEMORY {
            return None;
        }
        let memory = Memory::zeroed(len).ok()?;
        let mut next = memory.region().address;
        let mut copies: Vec<(Piece, Vec<Region>)> = Vec::new();
        for (piece, count) in shared {
            let copy = |_| {
                let address = next + piece.region.address.wrapping_sub(next) % ALIGNMENT as u64;
                next += room(&piece) as u64;
                let copy = Region { address, len: piece.region.len };
                copy.copy_from(piece.region, &helpers.stream).ok().map(|()| copy)
            };
            copies.push((piece, (0..count).map(copy).collect::<Option<_>>()?));
        }

        let mut rotation = Self { _copies: Some(memory), ..Self::default() };
        for ((target, recording), pieces) in all.iter().zip(pieces) {
            let steps = rotation.steps.entry(*target).or_default();
            let own = || copies.iter().filter(|(piece, _)| pieces.contains(piece));
            for at in 0..copies_of(recording) {
                let moves = Moves(own().map(|(piece, copies)| (piece.region, copies[at])).collect());
                steps
                    .launches
                    .push(recording.graph.as_ref()?.relocated(|address| moves.apply(address)).ok()?);
                for (live, pristine) in pieces.iter().filter_map(|piece| piece.restored) {
                    steps.restored.push((Region { address: moves.apply(live.address)?, ..live }, pristine));
                }
            }
        }
        Some(rotation)
    }

    pub fn most_launches(&self) -> usize {
        self.steps.values().map(|steps| steps.launches.len()).max().unwrap_or_default()
    }

    /// Leaves nothing of the target's own buffers in L2.
    pub fn lead_in(&self, target: Target, helpers: &HelperKernels, stream: &Stream) -> Result<()> {
        let Some(steps) = self.steps.get(&target) else { return helpers.evict(stream) };
        steps.restored.iter().try_for_each(|(copy, pristine)| copy.copy_from(*pristine, stream))?;
        helpers.evict(stream)?;
        if let Some(stand_in) = &steps.stand_in {
            stand_in.launch(stream)?;
        }
        steps.launches.iter().try_for_each(|launch| launch.enqueue(stream))
    }
}

fn lead_in(recording: &Recording, buffers: &Buffers, device: &Device) -> LeadIn {
    LeadIn::new(recording.traffic(buffers), device.l2_bytes, recording.quickest.get().unwrap_or_default())
}

/// All that a recording is given. None unless its graph holds every address, and each can be told for sure.
fn pieces(recording: &Recording, buffers: &Buffers, recordings: &Recordings) -> Option<Vec<Piece>> {
    let nodes = recording.graph.as_ref()?.nodes().ok()?;
    if recordings.are_outside_graphs()
        || !recording.variables.is_empty()
        || !nodes.iter().all(Node::is_fully_known)
    {
        return None;
    }
    let words = Vec::from_iter(nodes.iter().flat_map(Node::words));
    let returned = recording.returns.iter().flat_map(|returns| returns.function.own_places(buffers));
    let returned: HashMap<_, _> = returned.collect();
    let piece = |(buffer, given): (&LiveBuffer, Given)| {
        let piece = match returned.get(buffer.spec.name.as_str()) {
            Some(array) => Piece { region: array.span()?.into(), restored: None },
            None => Piece {
                region: buffer.extent(),
                restored: buffer.pristine.as_ref().map(|pristine| (buffer.live, pristine.inside())),
            },
        };
        // A texture hides its address, and part of something larger may be reached through its neighbours.
        let is_named = words.iter().any(|&word| piece.region.holds(word));
        (given == Given::Itself && is_named && buffer.is_whole()).then_some(piece)
    };
    let pieces: Vec<_> = recording.given_buffers(buffers).map(piece).collect::<Option<_>>()?;
    let unmoved = Moves(pieces.iter().map(|piece| (piece.region, piece.region)).collect());
    // A closure may reach a buffer through a table of pointers, which a copy of the table would still point to.
    let is_hidden = |(at, buffer): (usize, &LiveBuffer)| {
        buffer.is_borrowed() && recordings.all().all(|(_, each)| each.given[at] == Given::Not)
    };
    let is_doubtful = nodes.iter().any(|node| unmoved.are_ambiguous(&node.words()))
        || buffers.all.iter().enumerate().any(is_hidden);
    (!is_doubtful).then_some(pieces)
}

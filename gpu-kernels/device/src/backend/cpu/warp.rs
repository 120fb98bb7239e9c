//! Warp operations, as meetings of the executor's threads.

use std::panic::Location;

use crate::cpu::{self, Wait};
use crate::warp::{WarpReductionOp, WarpShuffleMode};

pub fn lane_id() -> u32 {
    cpu::with_block(|block| block.running as u32 % 32)
}

#[track_caller]
pub fn activemask() -> u32 {
    cpu::wait(Wait::Convergence(Location::caller()));
    cpu::with_block(|block| block.meetings[block.running].lanes)
}

/// Waits for the lanes of `mask`, and shows `read` the number and the value of each.
fn meet<R>(mask: u32, value: u64, read: impl FnOnce(&mut dyn Iterator<Item = (u32, u64)>) -> R) -> R {
    let lane = lane_id();
    assert!(mask >> lane & 1 == 1, "lane {lane} is not in its own mask, {mask:#010x}");
    cpu::wait(Wait::Lanes { mask, value });
    cpu::with_block(|block| {
        let lanes = block.meetings[block.running].lanes;
        let warp = &block.meetings[block.running / 32 * 32..];
        read(&mut (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| (lane, warp[lane as usize].value)))
    })
}

pub fn sync(mask: u32) {
    meet(mask, 0, |_| ());
}

pub fn ballot(mask: u32, predicate: bool) -> u32 {
    meet(mask, predicate.into(), |lanes| lanes.map(|(lane, vote)| (vote as u32) << lane).sum())
}

pub fn any(mask: u32, predicate: bool) -> bool {
    ballot(mask, predicate) != 0
}

pub fn all(mask: u32, predicate: bool) -> bool {
    !any(mask, !predicate)
}

pub fn match_any(mask: u32, bits: u64, _wide: bool) -> u32 {
    meet(mask, bits, |lanes| lanes.map(|(lane, theirs)| u32::from(theirs == bits) << lane).sum())
}

pub fn match_all(mask: u32, bits: u64, _wide: bool) -> bool {
    meet(mask, bits, |lanes| lanes.filter(|&(_, theirs)| theirs != bits).count() == 0)
}

pub fn reduce(mask: u32, value: u32, op: WarpReductionOp, signed: bool) -> u32 {
    let combine = |a, b| op.combine(a, b, signed);
    meet(mask, value.into(), |lanes| lanes.map(|(_, value)| value as u32).reduce(combine).unwrap_or(value))
}

pub fn shuffle(mode: WarpShuffleMode, mask: u32, value: u32, operand: u32, width: u32) -> (u32, bool) {
    let lane = lane_id();
    let operand = operand % 32;
    let first = lane / width * width;
    let source = match mode {
        WarpShuffleMode::Idx => Some(first + operand % width),
        WarpShuffleMode::Up => lane.checked_sub(operand).filter(|&source| source >= first),
        WarpShuffleMode::Down => Some(lane + operand),
        WarpShuffleMode::Xor => Some(lane ^ operand),
    };
    let source = source.filter(|&source| source < first + width);
    let taken = meet(mask, value.into(), |mut lanes| (&mut lanes).find(|&(lane, _)| Some(lane) == source));
    (taken.map_or(value, |(_, theirs)| theirs as u32), source.is_some())
}

//! Warp operations, one instruction each.

use core::arch::asm;

use crate::warp::{WarpReductionOp, WarpShuffleMode};

#[inline(always)]
pub fn lane_id() -> u32 {
    let lane: u32;
    unsafe {
        asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(pure, nomem, nostack));
        core::hint::assert_unchecked(lane < 32);
    }
    lane
}

#[inline(always)]
pub fn activemask() -> u32 {
    let mask;
    unsafe { asm!("activemask.b32 {};", out(reg32) mask, options(nomem, nostack)) };
    mask
}

#[inline(always)]
pub fn sync(mask: u32) {
    unsafe { asm!("bar.warp.sync {};", in(reg32) mask, options(nostack)) }
}

/// `asm!` has no operands for predicates, so they pass through registers. ptxas takes the conversions out.
macro_rules! vote {
    ($instructions:literal, $mask:ident, $predicate:ident) => {{
        let result: u32;
        unsafe {
            asm!(
                concat!("{{ .reg .pred %vote; setp.ne.u32 %vote, {1}, 0; ", $instructions, " }}"),
                out(reg32) result, in(reg32) u32::from($predicate), in(reg32) $mask,
                options(nomem, nostack),
            )
        };
        result
    }};
}

#[inline(always)]
pub fn ballot(mask: u32, predicate: bool) -> u32 {
    vote!("vote.sync.ballot.b32 {0}, %vote, {2};", mask, predicate)
}

#[inline(always)]
pub fn any(mask: u32, predicate: bool) -> bool {
    vote!("vote.sync.any.pred %vote, %vote, {2}; selp.u32 {0}, 1, 0, %vote;", mask, predicate) != 0
}

#[inline(always)]
pub fn all(mask: u32, predicate: bool) -> bool {
    vote!("vote.sync.all.pred %vote, %vote, {2}; selp.u32 {0}, 1, 0, %vote;", mask, predicate) != 0
}

macro_rules! matching {
    ($mode:literal, $mask:ident, $bits:ident, $wide:ident) => {{
        let lanes: u32;
        unsafe {
            if $wide {
                asm!(
                    concat!("match.", $mode, ".sync.b64 {}, {}, {};"),
                    out(reg32) lanes, in(reg64) $bits, in(reg32) $mask,
                    options(nomem, nostack),
                )
            } else {
                asm!(
                    concat!("match.", $mode, ".sync.b32 {}, {}, {};"),
                    out(reg32) lanes, in(reg32) $bits as u32, in(reg32) $mask,
                    options(nomem, nostack),
                )
            }
        };
        lanes
    }};
}

#[inline(always)]
pub fn match_any(mask: u32, bits: u64, wide: bool) -> u32 {
    matching!("any", mask, bits, wide)
}

#[inline(always)]
pub fn match_all(mask: u32, bits: u64, wide: bool) -> bool {
    matching!("all", mask, bits, wide) != 0
}

#[inline(always)]
pub fn reduce(mask: u32, value: u32, op: WarpReductionOp, signed: bool) -> u32 {
    if !cfg!(target_feature = "sm_80") {
        return reduce_by_shuffles(mask, value, |a, b| op.combine(a, b, signed));
    }
    let result;
    macro_rules! redux {
        ($form:literal) => {
            unsafe {
                asm!(
                    concat!("redux.sync.", $form, " {}, {}, {};"),
                    out(reg32) result, in(reg32) value, in(reg32) mask,
                    options(nomem, nostack),
                )
            }
        };
    }
    match op {
        WarpReductionOp::Add => redux!("add.u32"),
        WarpReductionOp::Min if signed => redux!("min.s32"),
        WarpReductionOp::Min => redux!("min.u32"),
        WarpReductionOp::Max if signed => redux!("max.s32"),
        WarpReductionOp::Max => redux!("max.u32"),
        WarpReductionOp::And => redux!("and.b32"),
        WarpReductionOp::Or => redux!("or.b32"),
        WarpReductionOp::Xor => redux!("xor.b32"),
    }
    result
}

/// Any lanes may be missing from a mask, so it visits them one by one.
#[inline(always)]
fn reduce_by_shuffles(mask: u32, value: u32, combine: impl Fn(u32, u32) -> u32) -> u32 {
    let of_lowest = |lanes: u32| shuffle(WarpShuffleMode::Idx, mask, value, lanes.trailing_zeros(), 32).0;
    let mut result = of_lowest(mask);
    let mut rest = mask & mask.wrapping_sub(1);
    while rest != 0 {
        result = combine(result, of_lowest(rest));
        rest &= rest - 1;
    }
    result
}

#[inline(always)]
pub fn shuffle(mode: WarpShuffleMode, mask: u32, value: u32, operand: u32, width: u32) -> (u32, bool) {
    // The bits of a lane's number that pick its segment, above the lane at which a segment ends.
    let bounds = (32 - width) << 8 | if matches!(mode, WarpShuffleMode::Up) { 0 } else { 31 };
    let result;
    let in_range: u32;
    macro_rules! shfl {
        ($mode:literal) => {
            unsafe {
                asm!(
                    concat!("{{ .reg .pred %found; shfl.sync.", $mode, ".b32 {0}|%found, {2}, {3}, {4}, {5};"),
                    "selp.u32 {1}, 1, 0, %found; }}",
                    out(reg32) result, out(reg32) in_range,
                    in(reg32) value, in(reg32) operand, in(reg32) bounds, in(reg32) mask,
                    options(nomem, nostack),
                )
            }
        };
    }
    match mode {
        WarpShuffleMode::Idx => shfl!("idx"),
        WarpShuffleMode::Up => shfl!("up"),
        WarpShuffleMode::Down => shfl!("down"),
        WarpShuffleMode::Xor => shfl!("bfly"),
    }
    (result, in_range != 0)
}

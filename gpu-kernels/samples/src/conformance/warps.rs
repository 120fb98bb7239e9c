use cuda_std::warp::WarpReductionOp::{Add, And, Max, Min, Or, Xor};
use cuda_std::warp::*;
use cuda_std::{f16, kernel};

const ALL: u32 = u32::MAX;

/// Checks shuffles, votes, matches and reductions.
///
/// # Safety
/// Blocks are whole warps.
#[kernel]
pub unsafe fn check_warps() {
    let lane = lane_id();
    unsafe {
        same!(activemask(), ALL);
        for width in [1, 8, 32] {
            let at = lane % width;
            let or_own = |found: bool, source: u32| (if found { source } else { lane }, found);
            same!(warp_shuffle_idx(ALL, lane, 11, width), (lane - at + 11 % width, true));
            same!(warp_shuffle_up(ALL, lane, 3, width), or_own(at >= 3, lane.wrapping_sub(3)));
            same!(warp_shuffle_down(ALL, lane, 3, width), or_own(at + 3 < width, lane + 3));
            same!(warp_shuffle_xor(ALL, lane, 9, width), or_own(lane ^ 9 < lane - at + width, lane ^ 9));
        }
        same!(warp_shuffle_xor(ALL, u128::from(lane) << 100, 1, 32).0, u128::from(lane ^ 1) << 100);
        same!(warp_shuffle_idx(ALL, -(lane as i8), 5, 32).0 as i32, -5);
        same!(warp_shuffle_idx(ALL, f16::from(lane as u8), 7, 32).0.to_f32() as u32, 7);

        let thirds = warp_vote_ballot(ALL, lane.is_multiple_of(3));
        same!(thirds, 0x4924_9249);
        if lane.is_multiple_of(3) {
            sync_warp(thirds);
            same!([warp_vote_all(thirds, lane != 1), warp_vote_all(thirds, lane != 3)], [true, false]);
            same!([warp_vote_any(thirds, lane == 1), warp_vote_any(thirds, lane == 3)], [false, true]);
            same!(warp_match_any(thirds, f64::from(lane % 2)), thirds & 0x5555_5555 << (lane % 2));
            same!(warp_match_any(thirds, lane), 1 << lane);
            same!(
                [warp_match_all(thirds, lane % 3), warp_match_all(thirds, lane as i64)],
                [Some(thirds), None]
            );
            let signed = lane as i32 - 10;
            same!([Add, Min, Max].map(|op| warp_reduce(thirds, signed, op)), [55, -10, 20]);
            same!([Min, Max].map(|op| warp_reduce(thirds, signed as u32, op)), [2, u32::MAX]);
            same!(
                [And, Or, Xor].map(|op| warp_reduce(thirds, 1 << lane | 2, op)),
                [2, thirds | 2, thirds | 2]
            );
        }
    }
}

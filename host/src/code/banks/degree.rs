//! How many turns the banks of shared memory take over one access.

/// A bank is this many bytes wide.
const WORD: u32 = 4;
pub(crate) const ALL_BANKS_BYTES: u32 = 32 * WORD;

/// The most different words that lanes served together want from one bank. 1 means no conflict.
///
/// `addresses` holds each lane's byte address, or `None` for a lane that sits the access out.
/// Lanes that want the same word share it.
pub(crate) fn conflict_degree(
    addresses: &[Option<u32>],
    bytes: u32,
    banks: u32,
    lanes_together: usize,
) -> u32 {
    let turns = |lanes: &[Option<u32>]| {
        let spans = lanes.iter().flatten().map(|&at| at / WORD..=at.saturating_add(bytes.max(1) - 1) / WORD);
        let mut wanted: Vec<_> = spans.flatten().map(|word| (word % banks.max(1), word)).collect();
        wanted.sort_unstable();
        wanted.dedup();
        wanted.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max()
    };
    addresses.chunks(lanes_together.max(1)).filter_map(turns).max().unwrap_or(1) as u32
}

/// The same for aligned accesses to 32 banks, which serve 8 bytes by half-warps and 16 by quarters.
pub(crate) fn warp_degree(addresses: &[Option<u32>], bytes: u32) -> u32 {
    let together = (ALL_BANKS_BYTES / bytes.max(WORD)) as usize;
    // Most accesses have no conflict, and one pass shows it. Aligned lanes overlap wholly or not at all.
    let is_clear = |lanes: &[Option<u32>]| {
        let mut wanted = [None; 32];
        lanes
            .iter()
            .flatten()
            .map(|at| at / WORD)
            .all(|word| *wanted[word as usize % 32].get_or_insert(word) == word)
    };
    if addresses.chunks(together).all(is_clear) { 1 } else { conflict_degree(addresses, bytes, 32, together) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(stride: u32) -> Vec<Option<u32>> {
        (0..32).map(|lane| Some(lane * stride)).collect()
    }

    #[test]
    fn a_stride_conflicts_by_what_it_shares_with_the_bank_count() {
        for (words, ways) in [(0, 1), (1, 1), (2, 2), (3, 1), (12, 4), (32, 32), (33, 1), (64, 32)] {
            assert_eq!(warp_degree(&strided(words * 4), 4), ways, "stride {words}");
        }
    }

    #[test]
    fn wide_and_narrow_accesses_in_a_row_are_free() {
        for bytes in [1, 2, 8, 16] {
            assert_eq!(warp_degree(&strided(bytes), bytes), 1, "{bytes} bytes");
        }
        assert_eq!((warp_degree(&strided(16), 8), warp_degree(&strided(128), 16)), (2, 8));
    }

    #[test]
    fn sixteen_banks_serve_half_a_warp() {
        assert_eq!(conflict_degree(&strided(64), 4, 16, 16), 16);
        assert_eq!(conflict_degree(&strided(4), 4, 16, 16), 1);
    }

    #[test]
    fn idle_lanes_take_no_turn() {
        let mut lanes = strided(128);
        lanes[3..].fill(None);
        assert_eq!(warp_degree(&lanes, 4), 3);
    }
}

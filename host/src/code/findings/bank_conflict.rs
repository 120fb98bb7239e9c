//! Explains a kernel's worst conflict in shared memory.

use crate::base::text::count;
use crate::code::KernelFacts;
use crate::code::banks::{ALL_BANKS_BYTES, warp_degree};
use crate::results::{SharedAccess, Unknown};

pub(crate) const CONFLICT_CURE_IN_TRITON: &str = "Triton chose this layout: try other block sizes or `num_warps`, or avoid the transposition that needs it.";

/// A shorter stride is an interleaving, with no rows to pad.
const MIN_ROW_BYTES: u32 = 64;

pub(super) fn check(kernel: &KernelFacts, accesses: &[SharedAccess]) -> Option<String> {
    let worst = accesses.first()?;
    let ways = worst.ways.filter(|&ways| ways > 1)?;
    let lanes = worst.lanes.as_deref().unwrap_or_default();
    let (evidence, cure) = match guilty_stride(lanes, worst.bytes) {
        Some(stride) => (
            format!("neighbouring lanes are {stride} bytes apart, so {ways} of them queue for one bank"),
            match padding(lanes, worst.bytes, stride) {
                Some((added, row)) => format!("Put {added} bytes of padding after every {row}"),
                None => "Let neighbouring lanes take neighbouring elements".to_owned(),
            },
        ),
        None => (
            format!("lanes want {ways} different words from one bank"),
            "Change the rows' length or the block's shape".to_owned(),
        ),
    };
    let cure = if kernel.is_triton() {
        CONFLICT_CURE_IN_TRITON.to_owned()
    } else {
        cure + ", or swizzle the index."
    };
    let total = |wanted: fn(&&SharedAccess) -> bool| {
        accesses.iter().filter(wanted).map(|each| each.count).sum::<u32>()
    };
    Some(format!(
        "{} at {} conflicts {ways} ways: {evidence}. Conflicts affect {} of {} to shared memory{}. \
         {cure}",
        worst.opcode,
        worst.place,
        total(|each| each.ways > Some(1)),
        count(total(|each| each.unknown != Some(Unknown::Unreached)), "access"),
        if kernel.has_sass() { "" } else { " in the PTX, which ptxas may yet merge or remove" },
    ))
}

/// The bytes to add after each row, and the row's, if that ends the conflict and gives none to neighbouring elements.
fn padding(lanes: &[Option<u32>], bytes: u32, stride: u32) -> Option<(u32, u32)> {
    let start = lanes.iter().flatten().min().filter(|_| stride >= MIN_ROW_BYTES)?;
    let own = Vec::from_iter(lanes.iter().map(|&at| Some(at? - start)));
    let neighbours = Vec::from_iter((0..32).map(|lane| bytes.checked_mul(lane)));
    let clears = |&(added, row): &(u32, u32)| {
        [&own, &neighbours].into_iter().all(|warp| {
            let padded = Vec::from_iter(warp.iter().map(|&at| Some(at?.wrapping_add(at? / row * added))));
            warp_degree(&padded, bytes) == 1
        })
    };
    let amounts = [1, 2, 4, 8].map(|elements| elements * bytes.max(4));
    [stride, ALL_BANKS_BYTES].into_iter().flat_map(|row| amounts.map(|added| (added, row))).find(clears)
}

/// The step between most neighbouring lanes, if that step alone would make a warp conflict.
fn guilty_stride(lanes: &[Option<u32>], bytes: u32) -> Option<u32> {
    let steps: Vec<_> = lanes.windows(2).filter_map(|pair| Some(pair[1]?.abs_diff(pair[0]?))).collect();
    let stride = *steps.first()?;
    let is_usual = steps.iter().filter(|&&step| step == stride).count() * 2 > steps.len();
    let even_warp: Vec<_> = (0..32).map(|lane| stride.checked_mul(lane)).collect();
    (is_usual && warp_degree(&even_warp, bytes) > 1).then_some(stride)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A warp of a 16×16 block, whose x and y move this many words.
    fn two_rows(x: u32, y: u32) -> Vec<Option<u32>> {
        (0..32).map(|lane| Some(4 * (lane % 16 * x + lane / 16 * y))).collect()
    }

    #[test]
    fn only_rows_are_padded_and_only_where_no_warp_of_neighbours_is_split() {
        let strided = |stride| padding(&Vec::from_iter((0..32).map(|lane| Some(lane * stride))), 4, stride);
        assert_eq!(
            [8, 16, 64, 128, 256].map(strided),
            [None, None, Some((4, 128)), Some((4, 128)), Some((4, 256))]
        );
    }

    #[test]
    fn a_warp_of_two_columns_needs_padding_of_two_words() {
        assert_eq!(padding(&two_rows(64, 1), 4, 256), Some((8, 256)));
        assert_eq!(padding(&two_rows(16, 1), 4, 64), Some((8, 128)));
    }

    #[test]
    fn a_stride_is_blamed_only_if_it_conflicts_by_itself() {
        assert_eq!(guilty_stride(&two_rows(32, 1), 4), Some(128));
        for padded in [two_rows(1, 33), two_rows(33, 1)] {
            assert_eq!((warp_degree(&padded, 4), guilty_stride(&padded, 4)), (2, None));
        }
    }
}

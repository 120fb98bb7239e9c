//! Where a fetch's texel lies.

use warpwatch_device::no_unroll;

use super::layout::{BufferEntry, Table, Tag, TextureEntry};
use super::row::table;
use crate::probes::memory::entry;

/// A texture that the launch doesn't list is taken to hold words, in no buffer.
const UNLISTED: TextureEntry =
    TextureEntry { handle: 0, start: 1 << 63, sides: [i32::MAX as u32; 2], scales: [1.0; 2], log_bytes: 2 };
/// An array keeps this many bytes from each of two rows in a sector.
const PIECE_BYTES: u64 = 16;
/// Longer than any pair of rows.
const BAND_BYTES: u64 = 1 << 28;

pub(super) struct Texel {
    /// In the texture's buffer.
    pub address: u64,
    /// In the array that is really read, from its start.
    pub tiled: u64,
    pub log_bytes: u32,
}

/// The coordinates are clamped to the texture.
#[inline(always)]
pub(super) fn texel(handle: u64, coordinates: [u32; 2], tag: Tag) -> Texel {
    let TextureEntry { start, sides, scales, log_bytes, .. } = find(handle);
    let [column, line] = [0, 1].map(|axis| {
        let bits = coordinates[axis];
        let is_float = tag.has(Tag::FLOAT_COORDINATES);
        let at = if is_float { (f32::from_bits(bits) * scales[axis]) as i32 } else { bits as i32 };
        u64::from((at.max(0) as u32).min(sides[axis] - 1))
    });
    let across = column << log_bytes;
    let spread = if sides[1] > 1 { across + across / PIECE_BYTES * PIECE_BYTES } else { across };
    Texel {
        address: start.wrapping_add((line * u64::from(sides[0]) + column) << log_bytes),
        tiled: spread + line % 2 * PIECE_BYTES + line / 2 * BAND_BYTES,
        log_bytes: log_bytes as u32,
    }
}

#[inline(always)]
fn find(handle: u64) -> TextureEntry {
    let Table { buffers, textures, .. } = table();
    let first = size_of::<Table>() + buffers as usize * size_of::<BufferEntry>();
    let mut found = UNLISTED;
    for index in 0..textures {
        no_unroll();
        let texture: TextureEntry = entry(first + index as usize * size_of::<TextureEntry>());
        if texture.handle == handle {
            found = texture;
        }
    }
    found
}

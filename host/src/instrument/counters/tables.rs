//! The probes' own buffers, and the table that tells them about the launch.

use std::mem::offset_of;

use gpu_kernels::probes::counters::layout::{
    BufferEntry, BufferTotals, CACHED_SECTORS, CACHES, RowHeader, Table, TextureEntry,
};

use super::layout::Layout;
use crate::base::instruction::Code;
use crate::instrument::{Rewritten, Subject, splice};
use crate::plan::{Buffer, MaskTally, Part, Texture};
use crate::ptx::declaration;

pub(super) const COUNTERS: &str = "warpwatch counters";
const BLOCK_WORK: &str = "warpwatch block work";
const MASKS: &str = "warpwatch masks";
const CACHED: &str = "warpwatch caches";
const SECTOR_BYTES: u64 = 32;
/// Stands among a kernel's buffers for all the memory that its comparison doesn't list.
pub(crate) const OTHER_MEMORY: &str = "(other memory)";
/// Its addresses wrap at this, so no more distinct bytes are seen. The masks take a quarter as much.
const OTHER_BYTES: u64 = 512 << 20;

/// Host code allocates for itself, and a module has arrays of its own.
pub(super) fn has_other_memory(subject: Subject, code: &Code) -> bool {
    let variables = subject.ptx.variables_of(code);
    subject.work.has_host_code()
        || variables.iter().any(|each| each.space == declaration::Space::Global && !each.has_initialiser)
}

/// The buffers that the kernel is given.
pub(super) fn buffers<'a>(subject: Subject<'a>) -> impl Iterator<Item = &'a Buffer> {
    subject.buffers.iter().filter(move |buffer| subject.work.uses(&buffer.name))
}

/// The launch's textures, with the bytes in a texel of each.
pub(super) fn textures(subject: Subject<'_>) -> Vec<(&Texture, u32)> {
    let sized = subject.work.parts().filter_map(|part| {
        let Part::Texture(texture) = part else { return None };
        let buffer = subject.buffers.iter().find(|buffer| buffer.name == texture.buffer)?;
        Some((texture, texture.channels * buffer.element.size() as u32))
    });
    sized.collect()
}

/// The table, and a rewrite that has only its scratch buffers. `share` is the part of the blocks to count.
pub(super) fn of(
    subject: Subject,
    layout: &Layout,
    share: f64,
    has_other_memory: bool,
) -> (splice::Table, Rewritten) {
    // A buffer that starts inside a sector reaches into one more.
    let masked = |buffer: &Buffer| buffer.size().0.next_multiple_of(SECTOR_BYTES) + SECTOR_BYTES;
    let other_first_masked = buffers(subject).map(masked).sum::<u64>();
    let other_bytes = if has_other_memory { OTHER_BYTES } else { 0 };
    let read_mask_bytes = (other_first_masked + other_bytes) / u64::from(u8::BITS);
    let mut rewritten = Rewritten::default();
    rewritten.add_scratch(COUNTERS, layout.all_words() as u64);
    rewritten.add_scratch(BLOCK_WORK, layout.work_slots());
    rewritten.add_scratch(CACHED, u64::from(CACHES * CACHED_SECTORS) / 2);
    // Tallies are of the last.
    rewritten.add_scratch(MASKS, (2 * read_mask_bytes / size_of::<u64>() as u64).max(1));

    let textures = textures(subject);
    let header = Table {
        read_mask_bytes,
        other_bytes,
        other_first_masked,
        largest_hash: (share * f64::from(u32::MAX)) as u32,
        rows: layout.rows() as u32,
        row_words: layout.row_words() as u32,
        work_slots: layout.work_slots() as u32,
        buffers: buffers(subject).count() as u32,
        textures: textures.len() as u32,
        ..Table::default()
    };
    let scratch = [
        (offset_of!(Table, counters), COUNTERS),
        (offset_of!(Table, block_work), BLOCK_WORK),
        (offset_of!(Table, masks), MASKS),
        (offset_of!(Table, caches), CACHED),
    ];
    let mut table = splice::Table::default();
    table.push(&header, scratch.map(|(offset, name)| (offset, Part::Address(name.into()))));
    let mut first_masked = 0;
    for (index, buffer) in buffers(subject).enumerate() {
        rewritten.tallies.extend(tallies(index, first_masked, masked(buffer), read_mask_bytes));
        let entry = BufferEntry { start: 0, bytes: buffer.size().0, first_masked };
        table.push(&entry, [(offset_of!(BufferEntry, start), Part::Address(buffer.name.clone()))]);
        first_masked += masked(buffer);
    }
    if has_other_memory {
        rewritten.tallies.extend(tallies(
            header.buffers as usize,
            first_masked,
            other_bytes,
            read_mask_bytes,
        ));
    }
    for (texture, texel_bytes) in textures {
        let sides = [texture.width, texture.height.unwrap_or(1)];
        let scales = sides.map(|side| if texture.normalized { side as f32 } else { 1.0 });
        let entry =
            TextureEntry { sides, scales, log_bytes: texel_bytes.ilog2().into(), ..TextureEntry::default() };
        let handles = [
            (offset_of!(TextureEntry, handle), Part::Texture(texture.clone())),
            (offset_of!(TextureEntry, start), Part::Address(texture.buffer.clone())),
        ];
        table.push(&entry, handles);
    }
    (table, rewritten)
}

/// Of what was read and written in a buffer whose masks cover so many `bytes`. The totals go to the first row.
fn tallies(buffer: usize, first_masked: u64, bytes: u64, read_mask_bytes: u64) -> [MaskTally; 2] {
    let totals = size_of::<RowHeader>() + buffer * size_of::<BufferTotals>();
    [(0, offset_of!(BufferTotals, read_bytes)), (read_mask_bytes, offset_of!(BufferTotals, written_bytes))]
        .map(|(half, field)| MaskTally {
            masks_at: half + first_masked / u64::from(u8::BITS),
            masks: bytes / SECTOR_BYTES,
            totals_at: (totals + field) as u64,
        })
}

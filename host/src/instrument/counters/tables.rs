//! The probes' own buffers, and the variables that tell them about the launch.

use super::layout::Layout;
use crate::instrument::{Rewritten, Subject, numbers};
use crate::plan::{Buffer, Part, Texture};

pub(super) const COUNTERS: &str = "warpwatch_counters";
const BLOCK_WORK: &str = "warpwatch_block_work";
const MASKS: &str = "warpwatch_masks";

#[derive(Default)]
pub(super) struct Tables {
    /// Of the variables whose size depends on the launch.
    pub declarations: String,
    /// Has no PTX yet.
    pub rewritten: Rewritten,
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

impl Tables {
    /// `share` is the part of the blocks to count.
    pub fn add_counters(&mut self, layout: &Layout, share: f64) {
        self.rewritten.add_scratch(COUNTERS, layout.all_words() as u64);
        self.rewritten.add_scratch(BLOCK_WORK, layout.work_slots());
        let settings = [
            (share * f64::from(u32::MAX)) as u32,
            layout.rows() as u32 - 1,
            layout.row_words() as u32 * 8,
            layout.work_slots() as u32,
        ];
        self.rewritten.set("warpwatch_settings", vec![numbers(&settings)]);
    }

    /// The masks have a bit for each byte read, and then one for each byte written.
    pub fn add_buffers(&mut self, subject: Subject) {
        let mut entries = Vec::new();
        let mut covered = 0;
        for buffer in buffers(subject) {
            entries.extend([Part::Address(buffer.name.clone()), numbers(&[buffer.size().0, covered])]);
            // A buffer that starts inside a sector reaches into one more.
            covered += buffer.size().0.next_multiple_of(32) + 32;
        }
        let count = entries.len() as u64 / 2;
        entries.push(numbers(&[0u64; 3]));
        self.declarations += &format!(".const .align 8 .b64 warpwatch_buffers[{}];\n", 3 * (count + 1));
        self.rewritten.set("warpwatch_buffers", entries);
        self.rewritten.set("warpwatch_buffer_settings", vec![numbers(&[covered / 8, count])]);
        self.rewritten.add_scratch(MASKS, (covered / 32).max(1));
    }

    pub fn add_textures(&mut self, subject: Subject) {
        let textures = textures(subject);
        let mut entries = Vec::new();
        for (texture, texel_bytes) in &textures {
            let sides = [texture.width, texture.height.unwrap_or(1)];
            entries.extend([
                Part::Texture((*texture).clone()),
                Part::Address(texture.buffer.clone()),
                numbers(&sides),
                numbers(&sides.map(|side| if texture.normalized { side as f32 } else { 1.0 })),
                numbers(&[texel_bytes.ilog2(), 0]),
            ]);
        }
        // Any other is taken to hold words, in no buffer.
        let unbounded = i32::MAX.cast_unsigned();
        entries.extend([
            numbers(&[0, 1u64 << 63]),
            numbers(&[unbounded; 2]),
            numbers(&[1f32; 2]),
            numbers(&[2, 0]),
        ]);
        self.declarations +=
            &format!(".const .align 8 .b64 warpwatch_textures[{}];\n", 5 * (textures.len() + 1));
        self.rewritten.set("warpwatch_textures", entries);
    }
}

//! Puts probes into a function: one for each basic block, and those that its instructions need.

use std::collections::{BTreeSet, HashMap};

use gpu_kernels::probes::counters::layout::Tag;

use super::calls::{Call, Names, REGISTERS};
use super::counted::{Operation, Space};
use super::layout::{Layout, PlannedSite, Slot};
use super::{Assembly, Sample, tables};
use crate::base::instruction::{Flow, Function, Instruction};
use crate::instrument::Subject;
use crate::instrument::forms::{self, Access, Form, Lanes};
use crate::ptx::classify::is_exact_division;
use crate::ptx::{Edits, registers};

const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Local];

pub(super) struct Rewriter<'a> {
    pub subject: Subject<'a>,
    pub assembly: &'a Assembly,
    pub sample: Sample,
    pub names: Names<'a>,
    /// The kernel's bulk loads are all of tensors, so the barriers that wait for them give their bytes.
    pub counts_expected_bytes: bool,
    pub layout: Layout,
    pub edits: Edits,
}

/// Moving every lane's address by the same number of words changes no count in shared, local or constant memory. So in
/// a basic block, accesses that agree in these need one probe between them.
#[derive(PartialEq, Eq, Hash)]
struct Pattern<'a> {
    base: &'a str,
    guard: Option<&'a str>,
    kind: (Option<Space>, Operation, u32, Lanes<'a>),
    misalignment: u64,
}

impl<'a> Rewriter<'a> {
    pub fn function(&mut self, function: &'a Function) {
        let is_kernel = u32::from(function.symbol == self.subject.launch.entry);
        self.edits.insert(function.body_start, format!(" {REGISTERS}"));
        let Some(first) = function.instructions.first() else { return };
        // A label may stand before the first instruction, so this can't go there.
        let mut start = format!(" mov.u32 %ww_work, 0; call (%ww_row), warpwatch_enter, ({is_kernel});");
        if self.sample.runs_alone {
            start += " { .reg .b32 %ww_sampled; .reg .pred %ww_out; and.b32 %ww_sampled, %ww_row, 1; \
                      setp.eq.u32 %ww_out, %ww_sampled, 0; @%ww_out exit; }";
        }
        if let Some(blocks) = self.sample.first_blocks {
            start += &format!(
                " {{ .reg .b32 %ww_block, %ww_size, %ww_at; .reg .pred %ww_out; mov.u32 %ww_block, %ctaid.z; \
                 mov.u32 %ww_size, %nctaid.y; mov.u32 %ww_at, %ctaid.y; mad.lo.u32 %ww_block, %ww_block, %ww_size, %ww_at; \
                 mov.u32 %ww_size, %nctaid.x; mov.u32 %ww_at, %ctaid.x; mad.lo.u32 %ww_block, %ww_block, %ww_size, %ww_at; \
                 setp.ge.u32 %ww_out, %ww_block, {blocks}; @%ww_out exit; }}"
            );
        }
        self.edits.insert(function.body_start.min(first.span.start), start);
        for block in basic_blocks(function) {
            self.basic_block(block, is_kernel == 1);
        }
    }

    fn basic_block(&mut self, block: &'a [Instruction], is_kernel: bool) {
        let slot = self.layout.run_slot();
        self.layout.basic_blocks.push((slot, block.iter().map(|each| each.span.start).collect()));
        let weight: u32 = block.iter().map(rough_size).sum();
        let run = format!("call (%ww_work), warpwatch_run, (%ww_work, {weight}, {}, %ww_row); ", slot.tag(0));
        self.edits.insert(block[0].span.start, run);

        let mut patterns = HashMap::new();
        for instruction in block {
            self.instruction(instruction, &mut patterns);
            for register in registers::written(instruction) {
                patterns.retain(|pattern: &Pattern, _| {
                    pattern.base != register
                        && pattern.guard.map(|guard| guard.trim_matches('!')) != Some(register)
                });
            }
        }

        let last = &block[block.len() - 1];
        if matches!(last.flow, Flow::Return | Flow::Exit) {
            // Nothing may come between a function's results and its return, and the work is known by now.
            let (at, guard) = match last.guard() {
                Some(guard) => (last.span.start, format!("@{guard} ")),
                None => (block[0].span.start, String::new()),
            };
            let probe =
                if is_kernel || last.flow == Flow::Exit { "warpwatch_leave" } else { "warpwatch_return" };
            self.edits.insert(at, format!("{guard}call {probe}, (%ww_work, %ww_row); "));
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction, patterns: &mut HashMap<Pattern<'a>, Vec<Slot>>) {
        let at = instruction.span.start;
        let mut forms = forms::forms(instruction);
        forms.extend(forms::indexed_constant(instruction));
        if self.counts_expected_bytes {
            forms.extend(forms::expected_bytes(instruction));
        }
        if self.subject.calls_library(instruction) {
            forms.push(Form::Uncounted("a call to a library"));
        }
        let layout = &mut self.layout;
        let mut call = Call { text: String::new(), guard: instruction.guard(), names: &self.names };
        let plan = |layout: &mut Layout, space, operation, bytes| {
            let slot = layout.site_slot(space);
            layout.sites.push(PlannedSite { at, space, operation, bytes, slot });
            slot
        };
        for form in forms {
            match form {
                Form::Access(_) if self.assembly.gone.contains(&at) => {}
                Form::Access(access) => {
                    let widened = self.assembly.widened.get(&at);
                    let access = Access { bytes: widened.copied().unwrap_or(access.bytes), ..access };
                    let spaces = access.space.as_ref().map_or(&SPACES[..], std::slice::from_ref);
                    let pattern = pattern(&access, instruction);
                    let known = pattern.as_ref().and_then(|pattern| patterns.get(pattern)).cloned();
                    let slots = known.unwrap_or_else(|| {
                        let slots: Vec<_> = spaces.iter().map(|&space| layout.site_slot(space)).collect();
                        call.access(&access, widened.is_some(), &slots);
                        patterns.extend(pattern.map(|pattern| (pattern, slots.clone())));
                        slots
                    });
                    let Access { operation, bytes, .. } = access;
                    let site = |(&space, slot)| PlannedSite { at, space, operation, bytes, slot };
                    layout.sites.extend(spaces.iter().zip(slots).map(site));
                }
                Form::Fetch { handle, .. } if self.names.variables.contains_key(handle) => {
                    layout.uncounted.push((at, "the sectors of a texture reference"));
                }
                Form::Fetch { handle, x, y, is_float } => {
                    let textures = tables::textures(self.subject);
                    let bytes = textures.first().map_or(4, |(_, bytes)| *bytes);
                    let slot = plan(layout, Space::Texture, Operation::Load, bytes);
                    let site = call.site(
                        slot.tag(Tag::READS | if is_float { Tag::FLOAT_COORDINATES } else { 0 }),
                        Lanes::All,
                    );
                    call.push(format!("mov.b32 %ww_x, {x}; mov.b32 %ww_y, {}", y.unwrap_or("0")));
                    call.push(format!("call warpwatch_texture, ({handle}, %ww_x, %ww_y, {site}, %ww_row)"));
                    if textures.is_empty() {
                        layout.uncounted.push((at, "the distinct bytes of a texture"));
                    } else if textures.iter().any(|(texture, _)| texture.linear) {
                        layout.uncounted.push((at, forms::NEIGHBOURS));
                    }
                }
                Form::Bulk { operation, bytes } => {
                    let site = call.site(plan(layout, Space::Global, operation, 0).tag(0), Lanes::All);
                    call.push(format!("call warpwatch_event, ({bytes}, {site}, %ww_row)"));
                }
                Form::Barrier => {
                    let site = call.site(plan(layout, Space::None, Operation::Barrier, 0).tag(0), Lanes::All);
                    call.push(format!("call warpwatch_event, (0, {site}, %ww_row)"));
                }
                Form::Uncounted(what) => layout.uncounted.push((at, what)),
            }
        }
        if is_exact_division(instruction) {
            let slot = layout.site_slot(Space::None);
            layout.slow_paths.push((at, slot));
            call.slow_path(instruction, slot);
        }
        if !call.text.is_empty() {
            self.edits.insert(at, call.text);
        }
    }
}

fn pattern<'a>(access: &Access<'a>, instruction: &'a Instruction) -> Option<Pattern<'a>> {
    let repeats = matches!(access.space, Some(Space::Shared | Space::Local | Space::Constant))
        && matches!(access.lanes, Lanes::All | Lanes::Rows(_));
    repeats.then(|| Pattern {
        base: access.base,
        guard: instruction.guard(),
        kind: (access.space, access.operation, access.bytes, access.lanes),
        misalignment: access.offset % u64::from(access.bytes.max(4)),
    })
}

/// A call ends no block: nothing may come between it and the reading of its results.
fn basic_blocks(function: &Function) -> Vec<&[Instruction]> {
    let instructions = &function.instructions;
    let mut starts = BTreeSet::from([0, instructions.len()]);
    for (at, instruction) in instructions.iter().enumerate() {
        if let Flow::Jump(targets) = &instruction.flow {
            starts.extend(targets);
        }
        if !matches!(instruction.flow, Flow::Next | Flow::Call(_)) && instruction.stem() != "call" {
            starts.insert(at + 1);
        }
    }
    starts.iter().zip(starts.iter().skip(1)).map(|(&start, &end)| &instructions[start..end]).collect()
}

/// About how many machine instructions one becomes. That is enough to compare a kernel's blocks.
fn rough_size(instruction: &Instruction) -> u32 {
    match instruction.stem() {
        "mov" | "cvta" => 0,
        "div" | "rem" | "sqrt" | "rcp" if !instruction.has("approx") => 12,
        _ => 1,
    }
}

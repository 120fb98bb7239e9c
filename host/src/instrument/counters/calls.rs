//! The lines of PTX that call a probe, ahead of the instruction that they count.

use std::collections::HashMap;

use gpu_kernels::probes::counters::layout::Tag;

use super::counted::{Operation, Space};
use super::layout::Slot;
use crate::base::instruction::{Instruction, integer};
use crate::instrument::forms::{Access, Lanes};
use crate::ptx::declaration;

/// Starts each counted function. The probes' arguments are made in the last of these.
pub(super) const REGISTERS: &str = ".reg .b32 %ww_row, %ww_work, %ww_site, %ww_offset, %ww_x, %ww_y; \
                                    .reg .b64 %ww_address, %ww_matrix; .reg .pred %ww_test;";

/// What the names in a function's operands stand for, where they aren't plain registers.
pub(super) struct Names<'a> {
    pub variables: HashMap<&'a str, declaration::Space>,
    pub predicates: Vec<&'a str>,
}

/// Probes go on the line of their instruction, so that ptxas's complaints keep the user's line numbers.
pub(super) struct Call<'a> {
    pub text: String,
    pub guard: Option<&'a str>,
    pub names: &'a Names<'a>,
}

impl Call<'_> {
    pub fn push(&mut self, statements: impl AsRef<str>) {
        self.text.extend([statements.as_ref(), "; "]);
    }

    /// The `site` argument: the tag for the lanes that take part, and zero for the others.
    pub fn site(&mut self, tag: u32, lanes: Lanes) -> String {
        let mut site = tag.to_string();
        let mut keep_if = |call: &mut Self, predicate: &str| {
            match predicate.strip_prefix('!') {
                Some(opposite) => call.push(format!("selp.b32 %ww_site, 0, {site}, {opposite}")),
                None => call.push(format!("selp.b32 %ww_site, {site}, 0, {predicate}")),
            }
            site = "%ww_site".into();
        };
        if let Some(guard) = self.guard {
            keep_if(self, guard);
        }
        match lanes {
            Lanes::Rows(rows) if rows < 32 => {
                self.push(format!("mov.u32 %ww_x, %laneid; setp.lt.u32 %ww_test, %ww_x, {rows}"));
                keep_if(self, "%ww_test");
            }
            Lanes::Unless(ignored) if ignored.starts_with('!') => keep_if(self, &ignored[1..]),
            Lanes::Unless(ignored) if self.names.predicates.contains(&ignored) => {
                keep_if(self, &format!("!{ignored}"));
            }
            Lanes::Unless(size) => {
                self.push(format!("setp.ne.u32 %ww_test, {size}, 0"));
                keep_if(self, "%ww_test");
            }
            _ => {}
        }
        site
    }

    /// Counts the lanes for which a correctly rounded division or root calls ptxas's subroutine: those with an operand
    /// that is zero, nearly subnormal or not finite, or with a negative one under a root.
    pub fn slow_path(&mut self, division: &Instruction, slot: Slot) {
        let (float, tiny, infinite) = if division.has("f32") {
            ("f32", "0f0C800000", "0f7F800000")
        } else {
            ("f64", "0d0360000000000000", "0d7FF0000000000000")
        };
        let size = if division.stem() == "sqrt" { "mov" } else { "abs" };
        let site = self.site(slot.tag(0), Lanes::All);
        self.push(format!("{{ .reg .{float} %ww_size; setp.ne.u32 %ww_test, 0, 0"));
        for operand in division.operands().iter().skip(1) {
            self.push(format!("{size}.{float} %ww_size, {operand}"));
            self.push(format!("setp.ltu.or.{float} %ww_test, %ww_size, {tiny}, %ww_test"));
            self.push(format!("setp.eq.or.{float} %ww_test, %ww_size, {infinite}, %ww_test"));
        }
        self.push(format!("}} selp.b32 %ww_site, {site}, 0, %ww_test"));
        self.push("call warpwatch_event, (0, %ww_site, %ww_row)");
    }

    /// `slots` has one for the access's space, or three for a generic one. ptxas may have `widened` it, and a
    /// wide access starts at a multiple of its width.
    pub fn access(&mut self, access: &Access, widened: bool, slots: &[Slot]) {
        let width = access.bytes.ilog2();
        let flags = match access.operation {
            Operation::Load if access.lanes == Lanes::All => width | Tag::READS | Tag::PAIRS_UP,
            Operation::Load => width | Tag::READS,
            Operation::Store => width | Tag::WRITES,
            _ => width | Tag::READS | Tag::WRITES,
        };
        let site = self.site(slots[0].tag(flags), access.lanes);
        let (address, probe) = match (access.space, slots) {
            (Some(Space::Shared), _) => ("%ww_offset", format!("shared, (%ww_offset, {site}")),
            (Some(Space::Local), _) => ("%ww_offset", format!("local, (%ww_offset, {site}")),
            (Some(Space::Constant), _) => ("%ww_offset", format!("constant, (%ww_offset, {site}")),
            (None, [_, shared, local]) => {
                let others = format!("{}, {}", shared.tag(flags), local.tag(flags));
                ("%ww_address", format!("generic, (%ww_address, {site}, {others}"))
            }
            _ => ("%ww_address", format!("global, (%ww_address, {site}")),
        };
        let call = format!("call warpwatch_{probe}, %ww_row)");
        let bits = if address == "%ww_offset" { 32 } else { 64 };
        self.address(access, address, bits);
        if widened {
            self.push(format!("and.b{bits} {address}, {address}, -{}", access.bytes));
        }
        let Lanes::Matrix { rows, row_bytes, stride, element_bits } = access.lanes else {
            return self.push(call);
        };
        let stride = stride.map_or((row_bytes * 8 / element_bits).to_string(), str::to_owned);
        self.push(format!("mul.lo.u32 %ww_y, {stride}, {element_bits}; shr.u32 %ww_y, %ww_y, 3"));
        self.push(format!("cvt.u64.u{bits} %ww_matrix, {address}"));
        self.push("mov.u32 %ww_x, %laneid; shr.u32 %ww_x, %ww_x, 2; mad.wide.u32 %ww_matrix, %ww_x, %ww_y, %ww_matrix");
        self.push("mov.u32 %ww_x, %laneid; and.b32 %ww_x, %ww_x, 3");
        self.push(format!("mad.wide.u32 %ww_matrix, %ww_x, {}, %ww_matrix", access.bytes));
        for row in (0..rows).step_by(8) {
            for column in (0..row_bytes).step_by(4 * access.bytes as usize) {
                self.push(format!("mad.wide.u32 %ww_address, %ww_y, {row}, %ww_matrix"));
                self.push(format!("add.u64 %ww_address, %ww_address, {column}"));
                self.push(format!("cvt.u32.u64 %ww_offset, %ww_address; {call}"));
            }
        }
    }

    fn address(&mut self, access: &Access, into: &str, bits: u32) {
        let base = access.base;
        let variable = self.names.variables.get(base);
        let load = match (variable, access.space) {
            (Some(declaration::Space::Global), None) => "cvta.global.u64".into(),
            (Some(declaration::Space::Shared), None) => "cvta.shared.u64".into(),
            (Some(declaration::Space::Local), None) => "cvta.local.u64".into(),
            (Some(declaration::Space::Constant), None) => "cvta.const.u64".into(),
            // `cvt` takes the low half of a wider register, so the base can have either size.
            (None, _) if bits == 32 && integer(base).is_none() => "cvt.u32.u32".into(),
            _ => format!("mov.u{bits}"),
        };
        self.push(format!("{load} {into}, {base}"));
        if access.offset != 0 {
            self.push(format!("add.s{bits} {into}, {into}, {}", access.offset.cast_signed()));
        }
    }
}

//! What-ifs that give a kernel more registers, or fewer. They compute what the original does.

use super::WhatIf;
use crate::instrument::{Rewritten, Subject};
use crate::ptx::Edits;

/// The directives in a kernel's header that bound its registers.
const BOUNDS: [&str; 3] = [".maxnreg", ".minnctapersm", ".maxntid"];

/// As many registers as a block of this launch can have. None if nothing bounded them.
pub(crate) fn uncapped(subject: Subject) -> Option<WhatIf> {
    const REGISTERS_OF_A_BLOCK: u64 = 1 << 16;
    // Each of an SM's four schedulers takes whole warps, and a thread takes registers eight at a time.
    let most = REGISTERS_OF_A_BLOCK / subject.launch.block.count().next_multiple_of(128) / 8 * 8;
    let directives = directives(subject);
    BOUNDS
        .iter()
        .any(|bound| subject.text[directives.clone()].contains(bound))
        .then(|| capped(subject, most.min(255) as u32))
}

pub(crate) fn capped(subject: Subject, registers: u32) -> WhatIf {
    let span = directives(subject);
    let uncommented: Vec<_> =
        subject.text[span.clone()].lines().filter_map(|line| line.split("//").next()).collect();
    let uncommented = uncommented.join("\n");
    let all = uncommented.split('.').skip(1).map(|directive| format!(".{directive}"));
    let kept: String =
        all.filter(|directive| !BOUNDS.iter().any(|bound| directive.starts_with(bound))).collect();
    let mut edits = Edits::default();
    edits.replace(span, format!("\n.maxnreg {registers}\n{kept}\n"));
    let variant = Rewritten { ptx: edits.apply(subject.text), ..Rewritten::default() };
    WhatIf { variant, placebo: None, may_stray: false }
}

/// What stands between the kernel's parameters and its body.
fn directives(subject: Subject) -> std::ops::Range<usize> {
    let kernel = &subject.ptx.functions[&subject.launch.entry];
    let brace = kernel.body_start - 1;
    let header = &subject.text[kernel.span.start..brace];
    header.find(')').map_or(brace, |end| kernel.span.start + end + 1)..brace
}

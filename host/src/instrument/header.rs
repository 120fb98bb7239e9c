//! Changes to the directives that stand before the code.

use std::ops::Range;

use crate::base::arch::Arch;
use crate::instrument::Subject;
use crate::ptx::Edits;

/// The probes need `match` and `activemask`.
const OLDEST_TARGET: Arch = Arch::new(7, 5);
const OLDEST_VERSION: (u32, u32) = (6, 3);
const REGISTERS_FOR_A_BLOCK: u64 = 65_536;

pub(super) fn allow_probes(subject: Subject, edits: &mut Edits) {
    let text = subject.text;
    let is_old = |version: &str| {
        let (major, minor) = version.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?) < OLDEST_VERSION)
    };
    if let Some(version) =
        word_after(text, ".version").filter(|word| is_old(&text[word.clone()]) == Some(true))
    {
        edits.replace(version, format!("{}.{}", OLDEST_VERSION.0, OLDEST_VERSION.1));
    }
    if subject.ptx.target.is_some_and(|target| target.major < 7)
        && let Some(target) = word_after(text, ".target")
    {
        edits.replace(target, OLDEST_TARGET.to_string());
    }
}

/// The probes take registers, and the block must still fit an SM.
pub(super) fn keep_launchable(subject: Subject, edits: &mut Edits) {
    let kernel = &subject.ptx.functions[&subject.launch.entry];
    let header = &subject.text[kernel.span.start..kernel.body_start];
    // Each quarter of an SM holds a quarter of the registers, and whole warps.
    let threads = subject.launch.block.count().max(1).next_multiple_of(128);
    let most = (REGISTERS_FOR_A_BLOCK / threads / 8 * 8).min(255);
    if header.contains(".maxntid") || header.contains(".reqntid") {
        return;
    }
    match word_after(header, ".maxnreg") {
        Some(own) if header[own.clone()].parse().is_ok_and(|own: u64| own > most) => {
            edits.replace(kernel.span.start + own.start..kernel.span.start + own.end, most.to_string());
        }
        Some(_) => {}
        None => edits.insert(kernel.body_start - 1, format!(".maxnreg {most} ")),
    }
}

/// The first value of a directive, outside comments.
fn word_after(text: &str, directive: &str) -> Option<Range<usize>> {
    let rest = text.lines().find_map(|line| Some(line.split("//").next()?.split_once(directive)?.1))?;
    let word = rest.split([' ', '\t', ',', '{']).find(|word| !word.is_empty())?;
    let start = word.as_ptr().addr() - text.as_ptr().addr();
    Some(start..start + word.len())
}

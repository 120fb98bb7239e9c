//! A kernel's code as results keep it: placed by the user's own lines, with their text, and of bounded size.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use super::listing;
use crate::base::instruction::{Instruction, SourceLine};
use crate::code::KernelFacts;
use crate::results::{Excerpt, Listing};

const MOST_ROWS: usize = 400;
/// What stays whole of a listing that is longer.
const HEAD_ROWS: usize = 120;
const MOST_SOURCE_LINES: usize = 300;
const LONGEST_SOURCE_LINE: usize = 240;
/// Lines of source on each side of one that has code.
const CONTEXT: u32 = 2;

impl KernelFacts {
    /// `text_of` gives a line of a source file, if it is still there.
    pub fn saved_listing(&self, mut text_of: impl FnMut(&str, u32) -> Option<String>) -> Listing {
        // Machine code doesn't say what an inlined line was called from, and the PTX that it was made of does.
        let in_ptx = self.ptx.iter().flat_map(|code| code.instructions());
        let by_ptx_line: HashMap<_, _> = in_ptx.map(|each| (each.position, each)).collect();
        let [ptx, sass] = [&self.ptx, &self.sass].map(|code| {
            let rows = listing(code.as_ref()?, &|each| users_line(each, &by_ptx_line), &mut |_, _| None);
            Some(shortened(rows))
        });
        let mut wanted = IndexMap::<&str, BTreeSet<u32>>::new();
        let instructions =
            self.ptx.as_ref().or(self.sass.as_ref()).into_iter().flat_map(|code| code.instructions());
        for source in instructions.filter_map(|each| Some(each.source.as_ref()?.in_users_code())) {
            let around = source.line.saturating_sub(CONTEXT).max(1)..=source.line.saturating_add(CONTEXT);
            wanted.entry(&source.file).or_default().extend(around);
        }
        let lines = wanted.iter().flat_map(|(&file, lines)| lines.iter().map(move |&line| (file, line)));
        let read = lines.filter_map(|(file, line)| Some((file, line, text_of(file, line)?)));
        let mut source = Vec::<Excerpt>::new();
        for (path, line, text) in read.take(MOST_SOURCE_LINES) {
            let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
            let text = text.chars().take(LONGEST_SOURCE_LINE).collect();
            match source.last_mut() {
                Some(last) if last.file == file && line == last.first_line + last.lines.len() as u32 => {
                    last.lines.push(text);
                }
                _ => source.push(Excerpt { file: file.into(), first_line: line, lines: vec![text] }),
            }
        }
        Listing { ptx, sass, source }
    }
}

fn users_line<'a>(
    instruction: &'a Instruction,
    ptx: &HashMap<u32, &'a Instruction>,
) -> Option<&'a SourceLine> {
    let origin = instruction.ptx_line.and_then(|line| ptx.get(&line)?.source.as_ref());
    Some(origin.or(instruction.source.as_ref())?.in_users_code())
}

/// Past its head, a long listing keeps one instruction of each kind for each line of source, so that a cause's
/// line has code to show wherever it lies.
fn shortened(listing: String) -> String {
    let rows: Vec<_> = listing.lines().collect();
    if rows.len() <= MOST_ROWS {
        return listing;
    }
    let is_place = |row: &str| row.trim_start().starts_with("// ");
    let head = if rows.iter().any(|row| is_place(row)) { HEAD_ROWS } else { MOST_ROWS };
    let mut kept = Vec::new();
    let mut seen = HashSet::new();
    let mut place = None;
    let mut shown_place = None;
    for (at, &row) in rows.iter().enumerate() {
        if is_place(row) {
            place = Some(row);
            continue;
        }
        let opcode = row.split_whitespace().skip(1).find(|word| !word.starts_with('@'));
        let is_new = opcode.is_some() && seen.insert((place, opcode));
        if at < head || is_new && kept.len() < MOST_ROWS {
            kept.extend(place.filter(|_| place != shown_place));
            shown_place = place;
            kept.push(row);
        }
    }
    let rest = rows.len() - kept.len();
    format!(
        "{}\n… {rest} lines are left out after the first {head}; `warpwatch inspect` shows them all\n",
        kept.join("\n")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_listing_keeps_the_code_of_its_last_line() {
        let sums: String = (0..900).map(|at| format!("{at:>6}  add.f32 %f1, %f1, %f2\n")).collect();
        let store = "        // k.cu:9\n   901  @%p1 st.global.f32 [%rd1], %f1\n";
        let kept = shortened(format!("k:\n        // k.cu:3\n{sums}{store}"));
        assert!(kept.contains(store) && kept.lines().count() < MOST_ROWS, "{kept}");
    }
}

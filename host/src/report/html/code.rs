//! The PTX and SASS behind a section, folded.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::parts::{MOST_ROWS, fold};
use crate::base::units::Bytes;
use crate::results::{CodeSummary, Comparison, Instructions, Kernel, Results};

/// For all the listings on a page.
const MOST_TEXT: Bytes = Bytes(2 << 20);
const MOST_LISTED: usize = 8;

pub(super) struct Evidence<'a> {
    results: &'a Results,
    room: Bytes,
}

impl<'a> Evidence<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self { results, room: MOST_TEXT }
    }

    /// Each kernel's code once, however many of the comparisons ran it.
    pub fn of(&mut self, comparisons: &[&Comparison]) -> Markup {
        let mut kernels = IndexMap::new();
        let all = comparisons.iter().flat_map(|comparison| &comparison.kernels);
        for kernel in all.filter(|kernel| kernel.code.is_some() || kernel.listing.is_some()) {
            kernels.entry((&kernel.name, &kernel.listing)).or_insert(kernel);
        }
        let each = html! {
            @for kernel in kernels.values().take(MOST_ROWS) {
                (fold(&kernel.name, &kernel.code.as_ref().map(resources).unwrap_or_default(), self.kernel(kernel)))
            }
        };
        html! { @if !kernels.is_empty() { (fold("The code: PTX and SASS", "", each)) } }
    }

    fn kernel(&mut self, kernel: &Kernel) -> Markup {
        let listing = kernel.listing.as_ref().and_then(|key| self.results.listings.get(key));
        let code = kernel.code.as_ref();
        let sides = [
            ("PTX", code.and_then(|code| code.ptx.as_ref()), listing.and_then(|it| it.ptx.as_deref())),
            ("SASS", code.and_then(|code| code.sass.as_ref()), listing.and_then(|it| it.sass.as_deref())),
        ];
        html! {
            @if let Some(resident) = &kernel.occupancy { p.note { "Occupancy: " (resident) "." } }
            @for access in code.iter().flat_map(|code| &code.shared_accesses).take(MOST_LISTED) {
                p.note {
                    code { (access.opcode) } " at " (access.place) ": "
                    @match (access.ways, access.unknown) {
                        (Some(..=1), _) => "no bank conflict.",
                        (Some(ways), _) => { "a " (ways) "-way bank conflict." }
                        (None, Some(why)) => { "conflicts are unknown, as " (why) "." }
                        (None, None) => "conflicts are unknown.",
                    }
                }
            }
            div.sides {
                @for (name, counts, text) in sides {
                    @if counts.is_some() || text.is_some() {
                        div {
                            p.title { (name) }
                            @if let Some(counts) = counts { (census(counts)) }
                            @if let Some(text) = text { (self.listing(text)) }
                        }
                    }
                }
            }
        }
    }

    fn listing(&mut self, text: &str) -> Markup {
        match self.room.0.checked_sub(text.len() as u64) {
            Some(left) => {
                self.room = Bytes(left);
                html! { pre tabindex="0" { (text) } }
            }
            None => html! { p.note { "The page has no room for this listing. --json holds it." } },
        }
    }
}

fn resources(code: &CodeSummary) -> String {
    let some = |bytes: Bytes, what| (bytes.0 > 0).then(|| format!("{bytes} {what}"));
    let registers = code.registers.map(|count| format!("{count} registers"));
    let parts = [registers, some(code.shared_bytes, "shared"), some(code.local_bytes, "of stack")];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn census(counts: &Instructions) -> Markup {
    let mix: Vec<_> = counts.mix.iter().map(|(class, count)| format!("{count} {class}")).collect();
    html! {
        p.note { (counts.count) " instructions: " (mix.join(", ")) "." }
        @for each in counts.loops.iter().take(MOST_LISTED) { p.note { "Loop at " (each.place) ": " (each) "." } }
    }
}

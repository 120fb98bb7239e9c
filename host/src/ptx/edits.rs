//! Changes to PTX, spliced into the original text so that everything else keeps its bytes.

use std::ops::Range;

/// Places are bytes of the original, whatever other edits there are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    /// Several insertions at one place keep their order, and stand before a replacement that starts there.
    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// Edits inside a span that is replaced are dropped with it.
    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    /// Whether the new text has this name in it.
    pub fn mention(&self, name: &str) -> bool {
        self.0.iter().any(|(_, text)| text.contains(name))
    }

    pub fn apply(self, original: &str) -> String {
        self.apply_within(original, 0..original.len())
    }

    /// The edited form of a part of the original, which holds all the edits.
    pub fn apply_within(mut self, original: &str, part: Range<usize>) -> String {
        self.0.sort_by_key(|(span, _)| (span.start, !span.is_empty(), std::cmp::Reverse(span.end)));
        let mut edited = String::with_capacity(part.len());
        let mut copied = part.start;
        for (span, text) in self.0 {
            if span.start >= copied {
                edited.extend([&original[copied..span.start], &text]);
                copied = span.end;
            }
        }
        edited + &original[copied..part.end]
    }
}

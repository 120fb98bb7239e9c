//! rustc can't put directives on an entry, so `#[kernel]` leaves them as a comment in the body,
//! and this moves them into the entry's header.

const MARKER: &str = "// launch bounds:";

pub fn apply(ptx: &str) -> String {
    let mut lines = Vec::new();
    let mut opening_brace = None;
    for line in ptx.lines() {
        if line.contains(".entry ") || line.contains(".func ") {
            opening_brace = None;
        } else if line == "{" {
            opening_brace.get_or_insert(lines.len());
        }
        match (line.trim_start().strip_prefix(MARKER), opening_brace) {
            (Some(directives), Some(brace)) => lines.insert(brace, directives.trim()),
            _ => lines.push(line),
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn bounds_move_to_their_own_entry() {
        let ptx = ".entry a()\n{\n\tret;\n}\n.entry b()\n{\n\t// launch bounds: .maxntid 256\n\tret;\n}\n";
        assert_eq!(super::apply(ptx), ".entry a()\n{\n\tret;\n}\n.entry b()\n.maxntid 256\n{\n\tret;\n}\n");
    }
}

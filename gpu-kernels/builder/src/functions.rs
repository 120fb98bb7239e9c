//! Finds the functions in PTX as LLVM prints it, where a body's own braces stand alone at the start of their lines.

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// The whole lines between its braces.
    pub body: &'a str,
}

/// Replaces the body of each function.
pub fn rewrite(ptx: &str, new_body: impl Fn(&Function) -> String) -> String {
    let mut rewritten = String::new();
    let mut rest = ptx;
    while let Some(brace) = rest.find("\n{\n") {
        let (head, tail) = rest.split_at(brace + "\n{\n".len());
        let (body, tail) = tail.split_at(body_len(tail));
        rewritten += head;
        match head.lines().rev().find(|line| line.contains(".entry ") || line.contains(".func ")) {
            Some(header) => {
                let name = header.trim_end_matches(['(', ')']).rsplit(' ').next().unwrap_or_default();
                rewritten += &new_body(&Function { name, is_kernel: header.contains(".entry "), body });
            }
            None => rewritten += body,
        }
        rest = tail;
    }
    rewritten + rest
}

/// Inline assembly may have braces of its own at the start of a line.
fn body_len(text: &str) -> usize {
    let mut depth = 1;
    let is_inside = |line: &&str| {
        let code = line.split("//").next().unwrap_or_default();
        depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
        depth > 0
    };
    text.split_inclusive('\n').take_while(is_inside).map(str::len).sum()
}

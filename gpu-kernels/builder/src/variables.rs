//! warpwatch-device declares its variables in every module, and ptxas keeps them even if nothing uses them.
//! A module with variables makes each of its launches about 0.1 µs longer, so unused ones are dropped here.

const MARKER: &str = "; // if used";

pub fn drop_unused(ptx: &str) -> String {
    let is_unused = |line: &str| {
        let declaration = line.strip_suffix(MARKER).and_then(|declaration| declaration.split(" = ").next());
        declaration
            .and_then(|declaration| declaration.rsplit(' ').next())
            .is_some_and(|name| ptx.matches(name).count() == 1)
    };
    ptx.lines().filter(|line| !is_unused(line)).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_marked_variables_that_nothing_names_are_dropped() {
        let kept = ".const .b32 key = 7; // if used\n.global .b32 theirs;\nld.const.b32 %r, [key];\n";
        assert_eq!(super::drop_unused(&format!(".global .b32 sink; // if used\n{kept}")), kept);
    }
}

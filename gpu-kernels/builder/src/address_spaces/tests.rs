use super::apply;

/// The statements of a function's body after the rewrite, beside a shared `S` and a constant `C`.
fn rewritten(kind: &str, body: &[&str]) -> Vec<String> {
    let body: String = body.iter().map(|statement| format!("\t{statement};\n")).collect();
    let ptx =
        apply(&format!("// address space: shared S\n// address space: const C\n.{kind} k()\n{{\n{body}}}\n"));
    let statements = ptx.lines().filter_map(|line| line.trim().strip_suffix(';'));
    statements.filter(|code| !code.starts_with(".reg")).map(|code| code.replace('\t', "")).collect()
}

/// Each statement is as it was, or is written `old => new; new`.
#[track_caller]
fn check(kind: &str, statements: &[&str]) {
    let halves = statements.iter().map(|text| text.split_once(" => ").unwrap_or((text, text)));
    let (old, new): (Vec<_>, Vec<_>) = halves.unzip();
    assert_eq!(rewritten(kind, &old), new.iter().flat_map(|text| text.split("; ")).collect::<Vec<_>>());
}

#[test]
fn only_marked_variables_move() {
    let declarations = ".visible .global .align 4 .b8 S[8] = {1, 2};\n.visible .global .align 4 .u32 C = 7;\n\
        .extern .global .align 16 .b8 D[];\n.visible .global .align 4 .b8 SS[8];\n";
    let markers = "// address space: shared S\n// address space: const C\n// address space: shared D\n";
    let moved = ".shared .align 4 .b8 S[8];\n.visible .const .align 4 .u32 C = 7;\n\
        .extern .shared .align 16 .b8 D[];\n.visible .global .align 4 .b8 SS[8];\n";
    assert_eq!(apply(&format!("{markers}{declarations}")), moved);
}

#[test]
fn accesses_follow_a_moved_variable_around_a_loop() {
    check(
        "entry",
        &[
            "st.global.b32 [%rd2+4], 0 => st.shared.b32 [%rd2+4], 0",
            "add.s64 %rd2, %rd2, 4",
            "mov.b64 %rd1, S",
            "mad.wide.u32 %rd2, %r1, 4, %rd1",
            "setp.ne.b64 %p1, %rd1, %rd2",
            "cvta.global.u64 %rd3, %rd2 => mov.b64 %rd3, %rd2",
            "@%p1 atom.relaxed.cta.add.u32 %r2, [%rd3], 1 => @%p1 atom.relaxed.cta.shared.add.u32 %r2, [%rd3], 1",
            "ld.volatile.global.b32 %r3, [C+4] => ld.const.b32 %r3, [C+4]",
        ],
    );
}

#[test]
fn a_pointer_that_leaves_or_may_lead_elsewhere_is_generic() {
    check(
        "entry",
        &[
            "ld.param.b64 %rd1, [k_param_0]",
            "mov.b64 %rd11, S",
            "selp.b64 %rd3, %rd1, %rd11, %p1 => cvta.shared.u64 %generic0, %rd11; selp.b64 %rd3, %rd1, %generic0, %p1",
            "ld.global.b32 %r1, [%rd3] => ld.b32 %r1, [%rd3]",
            "cvta.global.u64 %rd4, %rd3 => mov.b64 %rd4, %rd3",
            "st.global.v2.b64 [%rd1], {%rd1, %rd11} => cvta.shared.u64 %generic0, %rd11; st.global.v2.b64 [%rd1], {%rd1, %generic0}",
            "and.b64 %rd5, %rd11, 3 => cvta.shared.u64 %generic0, %rd11; and.b64 %rd5, %generic0, 3",
        ],
    );
}

#[test]
fn only_a_kernels_own_arguments_are_known_to_be_global() {
    let slice = ["ld.param.b64 %rd1, [k_param_0]", "mul.wide.u32 %rd2, %r1, 4", "add.s64 %rd3, %rd1, %rd2"];
    check("entry", &[&slice[..], &["ld.b32 %r2, [%rd3] => ld.global.b32 %r2, [%rd3]"]].concat());
    check("func", &[&slice[..], &["ld.b32 %r2, [%rd3]"]].concat());
    for unknown in ["ld.global.b64 %rd4, [%rd1]", "ld.param.b64 %rd4, [retval0]", "cvta.local.u64 %rd4, %rd2"]
    {
        check("entry", &[&slice[..], &[unknown, "add.s64 %rd5, %rd4, %rd1", "ld.b32 %r2, [%rd5]"]].concat());
    }
}

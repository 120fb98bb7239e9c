use std::collections::HashMap;

use super::regions::regions;
use super::{Executed, Execution, Fate, Lowering};
use crate::base::executed::Runs;
use crate::base::instruction::{Code, Dialect, Instruction};
use crate::code::graph::Graph;
use crate::code::sass;

const WARPS: f64 = 10.0;

/// A kernel in both dialects. A comment names a PTX instruction, and ties machine instructions to that one.
struct Fixture {
    lines: Vec<String>,
    ptx: Code,
    sass: Code,
    slow_paths: HashMap<usize, Runs>,
}

impl Fixture {
    /// In `machine`, a label with no leading dot starts another function.
    fn new(body: &str, machine: &str) -> Self {
        let text = format!(".version 8.0\n.target sm_90\n.address_size 64\n.entry k()\n{{\n{body}\n}}\n");
        let lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let mut listing = String::new();
        for (at, line) in format!("k:\n{machine}").lines().map(str::trim).enumerate() {
            let (code, name) = line.split_once(" // ").unwrap_or((line, ""));
            if !name.is_empty() {
                listing += &format!("//## File \".nv_debug_ptx_txt\", line {}\n", line_named(&lines, name));
            }
            listing += &match code.strip_suffix(':') {
                Some(label) if label.starts_with('.') => format!("{label}:\n"),
                Some(symbol) => format!(".type {symbol},@function\n{symbol}:\n"),
                None => format!("/*{:04x}*/ {code} ;\n", 16 * at),
            };
        }
        let ptx = crate::ptx::parse(&text).unwrap().functions;
        let sass = sass::parse(&listing, &sass::Encodings::new());
        Self {
            lines,
            ptx: Code::gather(Dialect::Ptx, &ptx["k"], &ptx),
            sass: Code::gather(Dialect::Sass, &sass["k"], &sass),
            slow_paths: HashMap::new(),
        }
    }

    fn lowering(&self) -> Lowering<'_> {
        Lowering::new(&self.ptx, &self.sass).unwrap()
    }

    fn at(&self, name: &str) -> usize {
        let line = line_named(&self.lines, name);
        self.ptx.instructions().find(|each| each.position == line).unwrap().span.start
    }

    /// Each count holds from its named PTX instruction up to the next one's. Every warp runs what comes before.
    fn executed(&self, counts: &[(&str, Runs)]) -> Vec<Executed<'_>> {
        self.execution(counts).executed
    }

    fn execution(&self, counts: &[(&str, Runs)]) -> Execution<'_> {
        let runs = |instruction: &Instruction| {
            let at = instruction.span.start;
            let last = counts.iter().rfind(|(name, _)| self.at(name) <= at);
            (at, last.map_or(full(WARPS), |(_, runs)| *runs))
        };
        self.lowering().execution(&self.ptx.instructions().map(runs).collect(), &self.slow_paths, full(WARPS))
    }
}

fn line_named(lines: &[String], name: &str) -> u32 {
    1 + lines.iter().position(|line| line.ends_with(&format!("// {name}"))).unwrap() as u32
}

fn full(warps: f64) -> Runs {
    Runs { warps, lanes: 32.0 * warps }
}

/// Something about each machine instruction with this stem that ran, in the order of the code.
fn of_each<T>(executed: &[Executed], stem: &str, read: impl Fn(&Executed) -> T) -> Vec<T> {
    executed.iter().filter(|each| each.instruction.stem() == stem).map(read).collect()
}

fn warps(executed: &[Executed], stem: &str) -> Vec<f64> {
    of_each(executed, stem, |each| each.runs.warps)
}

const BRANCHES: &str = "@%p1 bra OTHER; // test
    st.global.f32 [%rd1], %f1; // store
    bra JOIN; // skip
    OTHER:
    st.shared.f32 [%r1], %f1; // other
    JOIN:
    ret; // end";

const BRANCHES_MACHINE: &str = "@P0 BRA `(.L_other) // test
    STG.E desc[UR4][R2.64], R0 // store
    BRA `(.L_join) // skip
    .L_other:
    STS [R4], R0 // other
    .L_join:
    EXIT // end";

const SUM: &str = "mov.f32 %f1, 0f00000000; // start
    LOOP:
    ld.global.f32 %f2, [%rd1]; // load
    add.f32 %f1, %f1, %f2; // add
    add.s64 %rd1, %rd1, 128; // step
    setp.lt.u64 %p1, %rd1, %rd2; // test
    @%p1 bra LOOP; // again
    st.global.f32 [%rd3], %f1; // store
    ret; // end";

/// `SUM`'s loop, which may be skipped, with so many copies of its body. All loads come before the additions.
fn unrolled(copies: u32) -> String {
    let loads: String =
        (0..copies).map(|copy| format!("LDG.E R{}, desc[UR4][R2.64] // load\n", 8 + copy)).collect();
    let adds: String = (0..copies).map(|copy| format!("FADD R0, R0, R{} // add\n", 8 + copy)).collect();
    format!(
        "@!P1 BRA `(.L_after_{copies}) // start
        .L_by_{copies}:
        {loads}{adds}ISETP.LT.U32.AND P0, PT, R2, R4, PT // test
        @P0 BRA `(.L_by_{copies}) // again
        .L_after_{copies}:\n"
    )
}

fn sum_by(loops: &[u32]) -> Fixture {
    let loops: String = loops.iter().copied().map(unrolled).collect();
    Fixture::new(SUM, &format!("{loops}STG.E desc[UR4][R6.64], R0 // store\nEXIT // end"))
}

fn summed(fixture: &Fixture, trips: f64) -> Vec<Executed<'_>> {
    fixture.executed(&[("load", full(trips * WARPS)), ("store", full(WARPS))])
}

/// The blocks of each region in order, with the first block of its parent and whether it is a loop.
fn shape(fixture: &Fixture) -> Vec<(Vec<usize>, Option<usize>, bool)> {
    let kernel = &fixture.sass.functions[0];
    let all = regions(kernel, &Graph::new(kernel));
    let mut shape: Vec<_> = all
        .iter()
        .map(|region| (region.blocks.clone(), region.parent.map(|at| all[at].blocks[0]), region.is_loop))
        .collect();
    shape.sort();
    shape
}

#[test]
fn a_value_that_is_computed_again_before_a_loop_does_not_hide_the_loop() {
    let fixture = Fixture::new(
        &format!("shr.u32 %r1, %r2, 5; // warp\n@%p2 bra DONE; // skip\n{SUM}\nDONE:\nret; // done"),
        "SHF.R.U32.HI R1, RZ, 0x5, R0 // warp
        @P2 BRA `(.L_done) // skip
        SHF.R.U32.HI R6, RZ, 0x5, R0 // warp
        .L_loop:
        LDG.E R8, desc[UR4][R2.64] // load
        @P0 BRA `(.L_loop) // again
        .L_done:
        EXIT // done",
    );
    let runs = |trips| ["SHF", "LDG"].map(|stem| warps(&summed(&fixture, trips), stem));
    assert_eq!(runs(7.0), [vec![WARPS; 2], vec![7.0 * WARPS]]);
    assert_eq!(runs(0.0), [vec![WARPS], vec![]]);
}

#[test]
fn the_code_around_a_branch_is_one_region_and_each_side_another() {
    let expected = [(vec![0, 3], None, false), (vec![1], Some(0), false), (vec![2], Some(0), false)];
    assert_eq!(shape(&Fixture::new(BRANCHES, BRANCHES_MACHINE)), expected);
}

#[test]
fn a_loop_is_a_region_of_its_own() {
    assert_eq!(shape(&sum_by(&[1])), [(vec![0, 2], None, false), (vec![1], Some(0), true)]);
}

#[test]
fn code_after_an_early_exit_is_a_region_of_its_own() {
    let machine = "@P0 EXIT // test\nSTG.E desc[UR4][R2.64], R0 // store\nEXIT // end";
    assert_eq!(shape(&Fixture::new(BRANCHES, machine)), [(vec![0], None, false), (vec![1], Some(0), false)]);
}

#[test]
fn each_side_of_a_branch_has_its_own_warps_and_lanes() {
    let fixture = Fixture::new(BRANCHES, BRANCHES_MACHINE);
    let store = Runs { warps: 10.0, lanes: 300.0 };
    let other = Runs { warps: 4.0, lanes: 20.0 };
    let executed = fixture.executed(&[("store", store), ("other", other), ("end", full(WARPS))]);
    assert_eq!(of_each(&executed, "STG", |each| each.runs), [store]);
    assert_eq!(of_each(&executed, "STS", |each| each.runs), [other]);
    assert_eq!(of_each(&executed, "EXIT", |each| each.runs), [full(WARPS)]);
}

#[test]
fn a_branch_that_became_predicates_is_issued_by_every_warp() {
    let machine = "@!P0 STG.E desc[UR4][R2.64], R0 // store\n@P0 STS [R4], R0 // other\nEXIT // end";
    let fixture = Fixture::new(BRANCHES, machine);
    let executed = fixture.executed(&[("store", full(7.0)), ("other", full(3.0)), ("end", full(WARPS))]);
    assert_eq!([warps(&executed, "STG"), warps(&executed, "STS")], [[WARPS]; 2]);
}

#[test]
fn an_unrolled_loop_leaves_the_odd_trips_to_its_remainder() {
    let fixture = sum_by(&[4, 1]);
    let executed = summed(&fixture, 11.0);
    assert_eq!(warps(&executed, "LDG"), [20.0, 20.0, 20.0, 20.0, 30.0]);
    assert_eq!(warps(&executed, "ISETP"), [20.0, 30.0]);
    assert_eq!(warps(&executed, "STG"), [WARPS]);
}

#[test]
fn a_remainder_may_come_first() {
    assert_eq!(warps(&summed(&sum_by(&[1, 4]), 11.0), "ISETP"), [30.0, 20.0]);
}

#[test]
fn three_copies_of_a_loop_share_its_trips() {
    assert_eq!(warps(&summed(&sum_by(&[16, 4, 1]), 39.0), "ISETP"), [20.0, 10.0, 30.0]);
}

#[test]
fn a_copy_of_a_loop_that_gets_no_trips_is_left_out() {
    let fixture = sum_by(&[4, 1]);
    assert_eq!(warps(&summed(&fixture, 8.0), "LDG"), [20.0; 4]);
    assert_eq!(warps(&summed(&fixture, 3.0), "LDG"), [30.0]);
}

#[test]
fn an_instruction_that_was_moved_into_a_loop_is_outvoted() {
    let machine = unrolled(1).replace("ISETP", "MOV R9, RZ // start\nISETP") + "EXIT // end";
    assert_eq!(warps(&summed(&Fixture::new(SUM, &machine), 5.0), "MOV"), [50.0]);
}

#[test]
fn a_subroutine_is_charged_to_each_division_that_calls_it() {
    let body = "div.u64 %rd1, %rd1, %rd2; // first
        @%p1 bra END; // test
        div.u64 %rd1, %rd1, %rd3; // second
        END:
        ret; // end";
    let machine = "CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_u64) // first
        @P0 EXIT // test
        CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_u64) // second
        EXIT // end
        $__internal_0_$__cuda_sm20_div_u64:
        MUFU.RCP R8, R8
        RET.REL.NODEC R4 `(k)";
    let fixture = Fixture::new(body, machine);
    let executed = fixture.executed(&[("second", full(3.0)), ("end", full(WARPS))]);
    let charged = of_each(&executed, "MUFU", |each| (each.origin.unwrap().span.start, each.runs.warps));
    assert_eq!(charged, [(fixture.at("first"), WARPS), (fixture.at("second"), 3.0)]);
}

#[test]
fn a_slow_path_runs_as_often_as_it_was_counted() {
    let machine = "@!P0 BRA `(.L_end) // divide
        CALL.REL.NOINC `($__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath) // divide
        .L_end:
        EXIT // end
        $__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath:
        MUFU.RCP R8, R8
        RET.REL.NODEC R4 `(k)";
    let mut fixture = Fixture::new("div.rn.f32 %f1, %f1, %f2; // divide\nret; // end", machine);
    assert!(warps(&fixture.executed(&[]), "MUFU").is_empty());
    let slow = Runs { warps: 3.0, lanes: 5.0 };
    fixture.slow_paths.insert(fixture.at("divide"), slow);
    assert_eq!(of_each(&fixture.executed(&[]), "MUFU", |each| each.runs), [slow]);
}

#[test]
fn a_loop_that_is_unrolled_around_a_branch_runs_once_for_all_its_copies() {
    let body = "LOOP:\n@%p2 bra SKIP; // test\nst.global.f32 [%rd1], %f1; // store\nSKIP:\n@%p1 bra LOOP; // again\nret; // end";
    let copy = |nth| format!("@P1 BRA `(.L_{nth}) // test\nSTG.E desc[UR4][R2.64], R0 // store\n.L_{nth}:\n");
    let copies: String = (0..4).map(copy).collect();
    let fixture =
        Fixture::new(body, &format!("NOP\n.L_loop:\n{copies}@P0 BRA `(.L_loop) // again\nEXIT // end"));
    let executed = fixture.executed(&[("test", full(8.0 * WARPS)), ("end", full(WARPS))]);
    assert_eq!(warps(&executed, "STG"), [2.0 * WARPS; 4]);
}

#[test]
fn paths_pass_each_side_of_a_branch_and_each_call_as_often_as_it_ran() {
    let body = "@%p1 bra END; // test\ndiv.u64 %rd1, %rd1, %rd3; // divide\nEND:\nret; // end";
    let machine = "@P0 BRA `(.L_end) // test
        CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_u64) // divide
        .L_end:
        EXIT // end
        $__internal_0_$__cuda_sm20_div_u64:
        MUFU.RCP R8, R8
        RET.REL.NODEC R4 `(k)";
    let fixture = Fixture::new(body, machine);
    let Execution { executed, paths } =
        fixture.execution(&[("divide", full(WARPS / 4.0)), ("end", full(WARPS))]);
    let taking = |stems: &[&str]| {
        let stems_of =
            |path: &Vec<usize>| Vec::from_iter(path.iter().map(|&at| executed[at].instruction.stem()));
        paths.iter().filter(|path| stems_of(path) == stems).count() as f64 / paths.len() as f64
    };
    assert_eq!([taking(&["BRA", "EXIT"]), taking(&["BRA", "CALL", "MUFU", "RET", "EXIT"])], [0.75, 0.25]);
}

#[test]
fn a_path_keeps_the_trips_of_a_short_loop_and_shortens_a_long_one() {
    let fixture = sum_by(&[1]);
    let loads = |trips: f64| {
        let Execution { executed, paths } =
            fixture.execution(&[("load", full(trips * WARPS)), ("end", full(WARPS))]);
        paths[0].iter().filter(|&&at| executed[at].instruction.stem() == "LDG").count()
    };
    assert_eq!(loads(7.0), 7);
    assert!((100..3000).contains(&loads(1e9)));
}

#[test]
fn the_load_of_a_compare_and_swap_loop_is_no_copy_of_its_atomic() {
    let body = "AGAIN:\natom.shared.add.f32 %f1, [%r1], %f2; // atomic\n@%p1 bra AGAIN;\nret; // end";
    let machine = ".L_retry:\nLDS R0, [R1] // atomic\nATOMS.CAST.SPIN R2, [R1], R0, R2\n@!P0 BRA `(.L_retry)\nEXIT // end";
    let fixture = Fixture::new(body, &format!("NOP\n{machine}"));
    assert_eq!(warps(&fixture.executed(&[("atomic", full(40.0)), ("end", full(WARPS))]), "ATOMS"), [40.0]);
}

#[test]
fn the_slow_path_of_a_division_is_taken_never_to_run() {
    let machine = "FCHK P0, R0, R1 // divide
        @!P0 BRA `(.L_done)
        CALL.REL.NOINC `($__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath)
        .L_done:
        EXIT // end
        $__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath:
        MUFU.RCP R8, R8
        RET.REL.NODEC R4 `(k)";
    let fixture = Fixture::new("div.rn.f32 %f1, %f1, %f2; // divide\nret; // end", machine);
    let stems: Vec<_> = fixture.executed(&[]).iter().map(|each| each.instruction.stem()).collect();
    assert_eq!(stems, ["FCHK", "BRA", "EXIT"]);
}

const NEIGHBOURS: &str = "ld.shared.f32 %f1, [%r1]; // a
    ld.shared.f32 %f2, [%r1+4]; // b
    ld.shared.f32 %f3, [%r1+8]; // c
    ld.shared.f32 %f4, [%r1+12]; // d
    add.f32 %f5, %f1, %f2; // add
    ret; // end";

#[test]
fn loads_that_were_joined_belong_to_the_wide_one() {
    let fixture = Fixture::new(NEIGHBOURS, "LDS.64 R4, [R0] // a\nLDS.64 R6, [R0+0x8] // c\nEXIT // end");
    let holding = |name| Fate::Widened { bytes: 8, joined: vec![fixture.at(name)] };
    let expected = [("a", holding("b")), ("b", Fate::Gone), ("c", holding("d")), ("d", Fate::Gone)];
    assert_eq!(
        fixture.lowering().fates(),
        HashMap::from(expected.map(|(name, fate)| (fixture.at(name), fate)))
    );
}

#[test]
fn a_load_that_bears_another_line_is_not_taken_for_removed() {
    let machine = "LDS R4, [R0] // a\nLDS R5, [R0+0x4] // b\nLDS R7, [R0+0xc] // add\nEXIT // end";
    let fixture = Fixture::new(NEIGHBOURS, machine);
    assert_eq!(fixture.lowering().fates(), HashMap::from([(fixture.at("c"), Fate::Gone)]));
}

#[test]
fn only_local_traffic_that_the_ptx_lacks_is_a_spill() {
    let body = "ld.local.f32 %f1, [%rd1]; // array\nadd.f32 %f2, %f1, %f1; // add\nret; // end";
    let machine = "STL.64 [R1+0x20], R4 // array
        LDL R0, [R2] // array
        LDL.LU R4, [R1+0x20] // add
        FADD R0, R0, R0
        EXIT // end";
    let fixture = Fixture::new(body, machine);
    let spills: Vec<_> = fixture.executed(&[]).iter().map(Executed::spill).collect();
    assert_eq!(spills, [Some((8, true)), None, Some((4, false)), None, None]);
    assert_eq!(fixture.lowering().fates(), HashMap::new());
}

#[test]
fn loads_in_flight_together_make_one_wait_a_round() {
    let waits = |copies| of_each(&summed(&sum_by(&[copies]), 8.0), "LDG", |each| each.load_waits);
    assert_eq!(waits(1), [80.0]);
    assert_eq!(waits(4), [20.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_load_waits_again_if_any_word_of_an_earlier_one_was_used() {
    let waits = |between: &str| {
        let machine = format!(
            "LDG.E.128 R4, desc[UR4][R2.64] // load\n{between}\nLDG.E R9, desc[UR4][R10.64]\nEXIT // end"
        );
        of_each(&Fixture::new(SUM, &machine).executed(&[]), "LDG", |each| each.load_waits)
    };
    assert_eq!(waits("IADD3 R10, R7, R12, RZ"), [WARPS, WARPS]);
    assert_eq!(waits("IADD3 R10, R8, R12, RZ"), [WARPS, 0.0]);
}

#[test]
fn machine_code_with_no_lines_or_those_of_another_text_is_refused() {
    let is_tied = |comment: &str| {
        let fixture = Fixture::new(SUM, &format!("STG.E desc[UR4][R2.64], R0{comment}\nEXIT"));
        Lowering::new(&fixture.ptx, &fixture.sass).is_some()
    };
    assert_eq!([" // store", "", " // add"].map(is_tied), [true, false, false]);
}

//! What the what-ifs change and leave alone.

use super::*;
use crate::base::module::ModuleId;
use crate::base::units::Dim3;
use crate::ptx::{self, Ptx};

/// `y[i] = 2 * x[index[i]]`, through shared memory.
const GATHER: &str = ".version 7.0\n.target sm_75\n.address_size 64
.visible .entry k(.param .u64 index, .param .u64 x, .param .u64 y) .maxntid 256, 1, 1 .minnctapersm 8
{
.reg .b64 %rd<9>; .reg .b32 %r<4>; .reg .f32 %f<4>; .shared .align 4 .b8 tile[1024];
ld.param.u64 %rd1, [index]; ld.param.u64 %rd2, [x]; ld.param.u64 %rd3, [y];
mov.u32 %r1, %tid.x; mad.wide.u32 %rd4, %r1, 4, %rd1;
ld.global.u32 %r2, [%rd4];
mad.wide.u32 %rd5, %r2, 4, %rd2;
ld.global.f32 %f1, [%rd5+-4];
mov.u32 %r3, tile; mad.lo.u32 %r3, %r1, 4, %r3;
st.shared.f32 [%r3], %f1;
bar.sync 0;
ld.shared.f32 %f2, [tile+4];
add.f32 %f3, %f2, %f2;
st.global.f32 [%rd3], %f3;
ret;
}
";

fn with_subject<T>(text: &str, ptx: &Ptx, entry: &str, act: impl FnOnce(Subject) -> T) -> T {
    let launch = build::launch(ModuleId::default(), entry, Dim3::x(4), Dim3::x(256), Vec::new());
    act(Subject::of_test(text, ptx, &launch, &[]))
}

fn gather<T>(text: &str, act: impl FnOnce(Subject) -> T) -> T {
    with_subject(text, &ptx::parse(text).unwrap(), "k", act)
}

fn at(text: &str, start: &str) -> usize {
    text.find(start).unwrap()
}

fn stream(sites: Vec<usize>) -> [Stream; 1] {
    [Stream { sites, buffer: Some("x".into()), bytes: 4, elements: 1000, reuse: 1.0 }]
}

#[test]
fn moving_an_index_may_change_the_work_and_moving_data_cannot() {
    let changes_work = |start| {
        gather(GATHER, |kernel| {
            coalesced(kernel, &stream(vec![at(GATHER, start)])).unwrap().may_change_work()
        })
    };
    assert_eq!(["ld.global.u32", "ld.global.f32", "st.global"].map(changes_work), [true, false, false]);
}

#[test]
fn steering_is_followed_through_shared_memory() {
    let text = GATHER.replace("add.f32 %f3, %f2, %f2;", "cvt.rzi.u64.f32 %rd3, %f2;");
    assert!(gather(&text, |kernel| coalesced(kernel, &stream(vec![at(&text, "ld.global.f32")]))
        .unwrap()
        .may_change_work()));
    assert!(gather(&text, |kernel| without(kernel, &[at(&text, "bar.sync")]).unwrap().may_change_work()));
    assert!(!gather(GATHER, |kernel| without(kernel, &[at(GATHER, "bar.sync")]).unwrap().may_change_work()));
}

#[test]
fn a_division_that_steers_is_approximated_under_a_switch_and_counted_again() {
    let dividing = |then: &str| {
        let division =
            format!(".reg .f64 %d; cvt.f64.f32 %d, %f2; div.rn.f64 %d, 0d4000000000000000, %d; {then}");
        GATHER.replace("add.f32 %f3, %f2, %f2;", &division)
    };
    let forms = ["cvt.rn.f32.f64 %f3, %d;", "cvt.rzi.u64.f64 %rd3, %d;"].map(|then| {
        assert!(gather(&dividing(then), |kernel| approximate_divisions(kernel, false)).is_none());
        let what_if = gather(&dividing(then), |kernel| approximate_divisions(kernel, true)).unwrap();
        assert!(what_if.variant.ptx.contains("mul.f64 %d, 0d4000000000000000, %ww_reciprocal"));
        [what_if.may_change_work(), what_if.variant.ptx.contains("@%ww_on bra.uni")]
    });
    assert_eq!(forms, [[false; 2], [true; 2]]);
}

#[test]
fn a_load_that_steers_is_never_left_out() {
    let sites = ["ld.global.u32", "ld.global.f32", "st.global"].map(|start| at(GATHER, start));
    let variant = gather(GATHER, |kernel| without(kernel, &sites)).unwrap().variant.ptx;
    let is_switched = |access| variant.contains(&format!("@!%ww_skipped {access}"));
    assert_eq!(["ld.global.u32", "ld.global.f32", "st.global"].map(is_switched), [false, true, true]);
}

#[test]
fn a_placebo_is_the_same_code_with_the_switch_off() {
    let WhatIf { variant, placebo, .. } =
        gather(GATHER, |kernel| conflict_free(kernel, &[(at(GATHER, "st.shared"), 4)])).unwrap();
    let placebo = placebo.unwrap();
    assert_eq!(variant.ptx, placebo.ptx);
    assert_ne!(variant.symbols, placebo.symbols);
}

#[test]
fn a_sweep_stays_inside_its_buffer() {
    let variant =
        gather(GATHER, |kernel| coalesced(kernel, &stream(vec![at(GATHER, "st.global")]))).unwrap().variant;
    assert!(variant.ptx.contains("rem.u32 %ww_element, %ww_thread, 992;"));
}

#[test]
fn a_cap_replaces_the_launch_bounds() {
    let variant = gather(GATHER, uncapped).unwrap().variant;
    assert!(
        variant.ptx.contains(".maxnreg 255")
            && !variant.ptx.contains(".maxntid")
            && !variant.ptx.contains("minncta")
    );
    assert!(gather(&GATHER.replace(".maxntid 256, 1, 1 .minnctapersm 8", ""), uncapped).is_none());
}

#[test]
fn an_offset_within_a_row_is_given_room_past_the_end() {
    let room = |start| {
        gather(GATHER, |kernel| conflict_free(kernel, &[(at(GATHER, start), 4)]))
            .unwrap()
            .variant
            .more_shared_bytes
    };
    assert_eq!(["st.shared", "ld.shared"].map(room), [0, 128]);
}

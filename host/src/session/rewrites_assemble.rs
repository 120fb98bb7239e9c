//! ptxas takes every rewrite of every producer's kernels.

use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::class::Class;
use crate::base::element::Element;
use crate::base::module::{Image, ModuleId};
use crate::base::units::{Bytes, Dim3};
use crate::code::Binutils;
use crate::instrument::counters::{self, Assembly, Sample};
use crate::instrument::sanitize::{Mode, Sanitized};
use crate::instrument::what_if::{self, Folded, Stream};
use crate::instrument::{Rewritten, Subject, laps, timeline};
use crate::plan::{Buffer, build};
use crate::ptx;
use crate::toolchain::{self, BuildOptions, Tools};

/// Each rewrite is applied to every instruction that it could be.
fn every_rewrite(kernel: Subject) -> Vec<Rewritten> {
    let code = kernel.reachable();
    let sites = |classes: &[Class]| -> Vec<usize> {
        let chosen = code.instructions().filter(|each| classes.contains(&each.class));
        chosen
            .filter(|each| each.class == Class::Barrier || each.text.contains('['))
            .map(|each| each.span.start)
            .collect()
    };
    let global = sites(&[Class::GlobalLoad, Class::GlobalStore, Class::Generic]);
    let shared = sites(&[Class::SharedLoad, Class::SharedStore, Class::Generic]);
    let others = sites(&[Class::Barrier, Class::Local, Class::Texture, Class::Atomic, Class::AsyncCopy]);
    let loads =
        [sites(&[Class::GlobalLoad, Class::AsyncCopy])].map(|sites| Folded { sites, buffer: "x".into() });
    let stream =
        Stream { sites: global.clone(), buffer: Some("x".into()), bytes: 4, elements: 1000, reuse: 1.0 };
    let what_ifs = [
        what_if::coalesced(kernel, &[stream]),
        what_if::conflict_free(kernel, &Vec::from_iter(shared.iter().map(|&at| (at, 4)))),
        what_if::uncontended(kernel, &global, &[]),
        what_if::without(kernel, &[others, global].concat()),
        what_if::capped(kernel, 64),
        what_if::from_l2(kernel, &loads, Bytes(50 << 20)),
        what_if::approximate_divisions(kernel, true),
        what_if::in_step(kernel, sites(&[Class::Barrier]).first().copied(), 2, 264),
    ];
    let probes = [
        timeline::probe(kernel),
        counters::probed(
            kernel,
            &Assembly::default(),
            Sample { share: 0.5, runs_alone: true, first_blocks: Some(2) },
        )
        .0,
        Sanitized::of(kernel).in_mode(Mode::AtRest),
    ];
    // This one adds labels, which the probes of its recount must follow.
    let recount = what_if::approximate_divisions(kernel, true).and_then(|it| it.to_recount).map(|text| {
        let subject = Subject { text: &text, ptx: &ptx::parse(&text).unwrap(), ..kernel };
        counters::probed(
            subject,
            &Assembly::default(),
            Sample { share: 1.0, runs_alone: false, first_blocks: None },
        )
        .0
    });
    let laps = laps::Course::of(kernel).map(|course| laps::probe(kernel, &course, 2));
    what_ifs
        .into_iter()
        .flatten()
        .map(|what_if| what_if.variant)
        .chain(probes)
        .chain(recount)
        .chain(laps)
        .collect()
}

#[test]
#[ignore = "needs the CUDA tools"]
fn with_tools_every_producers_rewrites_assemble() {
    let tools = Tools::find();
    let bulk =
        toolchain::load("tests/on_gpu/bulk_copy.cu".as_ref(), &BuildOptions::default(), &tools).unwrap();
    let Image::Ptx(bulk) = &bulk[0].image else { panic!("a source compiles to PTX") };
    let texts = [
        bulk,
        include_str!("../../tests/on_gpu/clang_transpose.ptx"),
        include_str!("../../tests/inspect/producers/nvcc-lineinfo.ptx"),
        include_str!("../../tests/inspect/producers/nvcc-debug.ptx"),
        include_str!("../../tests/inspect/producers/clang-O0.ptx"),
        include_str!("../../tests/inspect/producers/rustc.ptx"),
        include_str!("../../tests/inspect/producers/triton.ptx"),
        include_str!("../../tests/inspect/producers/numba.ptx"),
        include_str!("../../ptx/launch_order.ptx"),
    ];
    assert_all_assemble(&tools, &texts, 60);
}

/// What a module may hold beside a kernel, as its version and target, its declarations and some code.
const HAZARDS: [(&str, &str, &str); 9] = [
    (
        "7.8 .target sm_90",
        ".extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 values);",
        "{ .param .b64 a; .param .b64 b; .param .b32 n; st.param.b64 [a], %rd1; st.param.b64 [b], 0;
           call.uni (n), vprintf, (a, b); }",
    ),
    (
        "7.8 .target sm_90",
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);",
        "@!%p1 bra HOLDS; { .param .b64 a; .param .b32 c; st.param.b64 [a], %rd1; st.param.b32 [c], 1;
           call.uni __assertfail, (a, a, c, a, a); } HOLDS:",
    ),
    (
        "7.8 .target sm_90",
        ".func clear(.param .b64 p) { .reg .b64 %p; ld.param.b64 %p, [p]; st.u32 [%p], 0; ret; }
         .global .u64 table[1] = {clear};",
        "ld.global.u64 %rd2, [table]; { .param .b64 a; st.param.b64 [a], %rd1; shape: .callprototype ()_ (.param .b64 _);
           call %rd2, (a), shape; }",
    ),
    (
        "8.7 .target sm_100a",
        "",
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32; ld.shared.b32 %r2, [tile];
         tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;",
    ),
    (
        "8.0 .target sm_90a",
        "",
        "mov.u32 %r2, %tid.x; setp.lt.u32 %p1, %r2, 128; @%p1 bra FEW; setmaxnreg.inc.sync.aligned.u32 232;
         st.global.u32 [%rd1], %r2; ret; FEW: setmaxnreg.dec.sync.aligned.u32 40;",
    ),
    ("7.8 .target sm_90", ".global .u32 NEXT, DONE, WAIT, COUNT, all, site, row, address;", "st.global.u32 [NEXT], %r1;"),
    (
        "7.8 .target sm_90",
        "",
        ".reg .f64 %d; cvt.f64.f32 %d, %f1; div.rn.f64 %d, 0d4000000000000000, %d; rcp.rn.f64 %d, %d;
         cvt.rzi.u64.f64 %rd2, %d; @%p1 sqrt.rn.f32 %f1, %f1; st.global.f32 [%rd2], %f1;",
    ),
    ("4.3 .target sm_50", "", ""),
    ("7.8 .target sm_90", ".const .b8 all_but_full[65000];", "ld.const.u32 %r1, [all_but_full]; st.u32 [%rd1], %r1;"),
];

#[test]
#[ignore = "needs the CUDA tools"]
fn with_tools_rewrites_assemble_whatever_the_kernel_or_its_neighbour_holds() {
    let kernel = |name: &str, poll: &str, hazard: &str| {
        format!(
            ".visible .entry {name}(.param .u64 x) .maxntid 384, 1, 1 .minnctapersm 1 {{
             .reg .b64 %rd<3>; .reg .b32 %r<3>; .reg .f32 %f<2>; .reg .pred %p<2>; .shared .align 4 .b8 tile[1024];
             ld.param.u64 %rd1, [x];
             AGAIN: {poll} %r1, [%rd1]; add.u64 %rd1, %rd1, 4; setp.eq.u32 %p1, %r1, 0; @%p1 bra AGAIN;
             ld.global.f32 %f1, [%rd1+4]; st.shared.f32 [tile+4], %f1; bar.sync 0;
             ld.shared.f32 %f1, [tile+8]; st.global.f32 [%rd1+8], %f1;
             {hazard} ret; }}\n"
        )
    };
    let modules = HAZARDS.map(|(version, declarations, hazard)| {
        let version = version.replacen(' ', "\n", 1);
        let kernels = [
            kernel("holds", "ld.global.u32", hazard),
            kernel("beside", "ld.global.u32", ""),
            kernel("waits", "ld.volatile.global.u32", hazard),
        ];
        format!(".version {version}\n.address_size 64\n{declarations}\n{}", kernels.concat())
    });
    assert_all_assemble(&Tools::find(), &modules.each_ref().map(String::as_str), 150);
}

fn assert_all_assemble(tools: &Tools, texts: &[&str], at_least: usize) {
    let mut rewrites = Vec::new();
    for text in texts {
        let ptx = ptx::parse(text).unwrap();
        for header in &ptx.kernels {
            let args = vec![build::address("x")];
            let launch = build::launch(ModuleId::default(), &header.symbol, Dim3::x(4), Dim3::x(256), args);
            let buffers = [Buffer { is_result: true, ..build::output("x", Element::F32, 1 << 20) }];
            let subject = Subject::of_test(text, &ptx, &launch, &buffers);
            rewrites.extend(every_rewrite(subject).into_iter().map(|each| (header.symbol.clone(), each.ptx)));
        }
    }
    assert!(rewrites.len() >= at_least, "{}", rewrites.len());
    let refusal = |(symbol, ptx): &(String, String)| {
        let target = ptx::target(ptx)?;
        let arch = if target.major > 9 { target } else { Arch::new(9, 0).with_features_of(target) };
        // What a run does: this kernel alone.
        if matches!(tools.assemble_kernel(ptx, symbol, arch), Ok(Image::Binary(_))) {
            return None;
        }
        // The whole module gives ptxas's words, or a caveat if it is only stamped with too new a version.
        match tools.assemble(ptx, arch, symbol) {
            Ok(whole) if whole.caveat.is_some() => None,
            whole => Some(format!("{symbol} for {target}: {:?}", whole.err())),
        }
    };
    assert_eq!(rewrites.par_iter().filter_map(refusal).collect::<Vec<_>>(), [""; 0]);
}

//! ptxas takes every rewrite of every producer's kernels.

use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::class::Class;
use crate::base::element::Element;
use crate::base::module::{Image, ModuleId};
use crate::base::units::Dim3;
use crate::code::Binutils;
use crate::instrument::counters::{self, Assembly};
use crate::instrument::sanitize::{Mode, Sanitized};
use crate::instrument::what_if::{self, Stream};
use crate::instrument::{Rewritten, Subject, timeline};
use crate::plan::build;
use crate::ptx;
use crate::toolchain::{self, BuildOptions, Tools};

/// Each rewrite is applied to every instruction that it could be.
fn every_rewrite(kernel: Subject) -> Vec<Rewritten> {
    let code = kernel.code();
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
    let stream = Stream { sites: global.clone(), buffer: "x".into(), bytes: 4, elements: 1000, reuse: 1.0 };
    let what_ifs = [
        what_if::coalesced(kernel, &[stream]),
        what_if::conflict_free(kernel, &Vec::from_iter(shared.iter().map(|&at| (at, 4)))),
        what_if::uncontended(kernel, &global, &[]),
        what_if::without(kernel, &[others, global].concat()),
        what_if::without_arithmetic(kernel),
        Some(what_if::capped(kernel, 64)),
    ];
    let probes = [
        timeline::probe(kernel),
        counters::probed(kernel, &Assembly::default(), 1.0).0,
        Sanitized::of(kernel).in_mode(Mode::AtRest),
    ];
    what_ifs.into_iter().flatten().map(|what_if| what_if.variant).chain(probes).collect()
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
    let mut rewrites = Vec::new();
    for text in texts {
        let ptx = ptx::parse(text).unwrap();
        for header in &ptx.kernels {
            let args = vec![build::address("x")];
            let launch = build::launch(ModuleId::default(), &header.symbol, Dim3::x(4), Dim3::x(256), args);
            let buffers = [build::output("x", Element::F32, 1000)];
            let subject = Subject { text, ptx: &ptx, launch: &launch, buffers: &buffers };
            rewrites.extend(every_rewrite(subject).into_iter().map(|each| (header.symbol.clone(), each.ptx)));
        }
    }
    assert!(rewrites.len() > 60, "{}", rewrites.len());
    let refusal = |(symbol, ptx): &(String, String)| {
        let arch = Arch::new(9, 0).with_features_of(ptx::target(ptx)?);
        Some(format!("{:?}", tools.assemble(ptx, arch, symbol).err()?))
    };
    assert_eq!(rewrites.par_iter().filter_map(refusal).collect::<Vec<_>>(), [""; 0]);
}

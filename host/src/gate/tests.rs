use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::baseline::{self, Baseline};
use super::format_1::Damage;
use super::pairing::{Allowed, Pairing, Today, Unusable};
use super::signature::Signatures;
use super::{Denied, Gate, file, format_1, status};
use crate::base::arch::Arch;
use crate::base::element::Element;
use crate::base::error::Status;
use crate::base::module::{Image, Module, Modules};
use crate::base::output::Output;
use crate::base::units::Dim3;
use crate::benchfile::Bench;
use crate::plan::{Comparison, Contents, Edge, HostCall, Launch, Part, Symbol, Texture, Value, Work, build};
use crate::results::{self, Check, Device, FORMAT, Finding, FindingCode, Pair, Results, UnpairedCode};
use crate::toolchain::Tools;

const PTX: &str = ".version 7.0\n.target sm_75\n.address_size 64\n.const .align 4 .b8 table[16];\n\
                   .visible .entry fill(.param .u64 to, .param .u32 n)\n.maxntid 256, 1, 1\n{\nret;\n}\n";

fn bench(names: &[&str], len: u64) -> Bench {
    let module = Arc::new(Module::new("fill.ptx", Image::Ptx(PTX.into())));
    let args = vec![build::address("y"), build::number(7u32)];
    let launch = build::launch(module.id, "fill", Dim3::x(4), Dim3::x(64), args);
    let kernels = names.iter().map(|name| build::kernel(name, launch.clone()));
    Bench {
        comparisons: vec![build::comparison("gate", vec![build::output("y", Element::F32, len)], kernels)],
        modules: [(module.id, module)].into(),
        warnings: Vec::new(),
        _scratch: tempfile::tempdir().unwrap(),
    }
}

fn stored_from(bench: &Bench) -> Baseline {
    Baseline::of(bench, &Results::default())
}

fn paired(baseline: &Baseline, plans: &mut [Comparison], allowed: Allowed) -> Result<Pairing, Unusable> {
    let tools = Tools::default();
    let today = Today { plans, elsewhere: &HashSet::new(), share_the_baseline: true, allowed };
    Pairing::interleave(baseline, today, &mut Signatures::new(&baseline.modules, Arch::default(), &tools))
}

fn interleaved(baseline: &Baseline, mut plans: Vec<Comparison>) -> Result<Vec<Comparison>, Unusable> {
    paired(baseline, &mut plans, Allowed::default()).map(|_| plans)
}

/// One that judges kernel `a` against its stored self.
fn gate_of_a() -> Gate {
    let mut today = bench(&["a"], 256);
    let pairing = paired(&stored_from(&today), &mut today.comparisons, Allowed::default());
    Gate { pairing: Some(pairing.unwrap()), ..Gate::default() }
}

fn thawed(stored: &Json) -> Result<Baseline, Damage> {
    serde_json::from_value::<format_1::Stored>(stored.clone()).unwrap().thawed(&Modules::new())
}

fn opened(path: &Path) -> Baseline {
    file::read(path).unwrap().stored.thawed(&Modules::new()).unwrap()
}

fn frozen(baseline: &Baseline) -> Json {
    serde_json::to_value(format_1::Stored::from(baseline)).unwrap()
}

#[test]
fn an_old_baseline_opens_whole() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let files = std::fs::read_dir(tests.join("saved")).unwrap().map(|file| file.unwrap().path());
    let mut baselines = 0;
    for path in files.chain([tests.join("baseline-format-1.json")]) {
        let saved: Json = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        if let Some(stored) = saved.get("stored") {
            assert_eq!(&frozen(&opened(&path)), stored, "{}", path.display());
            baselines += 1;
        }
    }
    assert!(baselines > 1);
}

#[test]
fn every_variant_keeps_its_spelling() {
    let texture = |edge: &str, height: Json| {
        json!([{ "texture": { "buffer": "x", "width": 8, "height": height, "channels": 2, "linear": true,
                              "normalized": false, "edge": edge } }])
    };
    let id = xxhash_rust::xxh3::xxh3_64(b"\x7fELF\xff");
    let stored = json!({
        "modules": [{ "id": id, "origin": "k.cubin", "image": { "binary": "f0VMRv8=" } }],
        "configurations": [{ "params": { "n": 64.0 }, "buffers": ["x: 64 f32"], "kernels": [{ "name": "k", "launch": {
            "module": id, "entry": "k", "grid": [1, 2, 3], "block": [4, 5, 6], "shared_bytes": 7,
            "args": [texture("clamp", json!(null)), texture("wrap", json!(4)), texture("mirror", json!(4)),
                     texture("border", json!(4)), [{ "address": "x" }, { "bytes": [1, 2] }]],
            "symbols": [{ "name": "a", "contents": { "value": [{ "bytes": [3] }] } },
                        { "name": "b", "contents": { "buffer": "x" } }] } }] }]
    });
    let baseline = thawed(&stored).unwrap();
    assert_eq!(frozen(&baseline), stored);

    let module = Module::new("k.cubin", Image::Binary(b"\x7fELF\xff".into()));
    let texture = |edge, height| {
        let texture = Texture {
            buffer: "x".into(),
            width: 8,
            height,
            channels: 2,
            linear: true,
            normalized: false,
            edge,
        };
        Value(vec![Part::Texture(texture)])
    };
    let mut args = vec![texture(Edge::Clamp, None)];
    args.extend([Edge::Wrap, Edge::Mirror, Edge::Border].map(|edge| texture(edge, Some(4))));
    args.push(Value(vec![Part::Address("x".into()), Part::Bytes(vec![1, 2])]));
    let symbols = vec![
        Symbol { name: "a".into(), contents: Contents::Value(build::number(3u8)) },
        Symbol { name: "b".into(), contents: Contents::Buffer("x".into()) },
    ];
    let launch = build::launch(module.id, "k", Dim3([1, 2, 3]), Dim3([4, 5, 6]), args);
    assert_eq!(
        baseline.configurations[0].kernels[0].work,
        Launch { shared_bytes: 7, symbols, ..launch }.into()
    );
}

#[test]
fn a_stored_id_is_not_taken_on_trust() {
    let today = bench(&["a"], 256);
    let mut stored = frozen(&stored_from(&today));
    let is_todays = |stored: &Json| {
        let stored: format_1::Stored = serde_json::from_value(stored.clone()).unwrap();
        stored.thawed(&baseline::unchanged(&today)).unwrap().modules.keys().eq(today.modules.keys())
    };
    assert!(is_todays(&stored));
    stored["modules"][0]["image"]["ptx"] = json!(format!("{PTX}// other code\n"));
    assert!(!is_todays(&stored));
    stored["modules"][0]["id"] = json!(1);
    assert!(matches!(thawed(&stored), Err(Damage::NoCode(kernel)) if kernel == "a"));
}

#[test]
fn each_kernel_is_paired_with_its_stored_namesake() {
    let baseline = stored_from(&bench(&["a", "gone", "b"], 256));
    let plans = interleaved(&baseline, bench(&["new", "b", "a"], 256).comparisons).unwrap();
    let kernels: Vec<_> =
        plans[0].kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.against)).collect();
    assert_eq!(
        kernels,
        [("a (baseline)", None), ("b (baseline)", None), ("new", None), ("b", Some(1)), ("a", Some(0))]
    );
}

#[test]
fn configurations_are_paired_by_their_params_in_any_order() {
    let sweep = |settings: [[(&str, f64); 2]; 2]| {
        let one = bench(&["a"], 256);
        let at = |params: [(&str, f64); 2]| Comparison {
            params: params.map(|(name, value)| (name.to_owned(), value)).into(),
            ..one.comparisons[0].clone()
        };
        Bench { comparisons: settings.map(at).into(), ..one }
    };
    let baseline = stored_from(&sweep([[("m", 1.0), ("n", 2.0)], [("m", 1.0), ("n", 3.0)]]));
    let today = sweep([[("n", 4.0), ("m", 1.0)], [("n", 2.0), ("m", 1.0)]]);
    let plans = interleaved(&baseline, today.comparisons).unwrap();
    assert_eq!([plans[0].kernels.len(), plans[1].kernels.len()], [1, 2]);
}

#[test]
fn configurations_are_paired_by_their_words_and_an_unchecked_kernel_stays_so() {
    let sweep = |words: [&str; 2]| {
        let mut one = bench(&["a"], 256);
        one.comparisons[0].kernels[0].reference = crate::plan::Reference::Nothing;
        let at = |word: &str| Comparison {
            labels: [("data".into(), word.into())].into(),
            ..one.comparisons[0].clone()
        };
        Bench { comparisons: words.map(at).into(), ..one }
    };
    let plans = interleaved(&stored_from(&sweep(["p", "q"])), sweep(["r", "q"]).comparisons).unwrap();
    assert_eq!([plans[0].kernels.len(), plans[1].kernels.len()], [1, 2]);
    assert_eq!(plans[1].kernels[0].reference, crate::plan::Reference::Nothing);
}

#[test]
fn a_gate_that_would_judge_nothing_or_run_out_of_bounds_is_refused() {
    let baseline = stored_from(&bench(&["a"], 256));
    let refusal = |names, len| interleaved(&baseline, bench(names, len).comparisons).unwrap_err();
    assert!(refusal(&["b"], 256) == Unusable::NothingPaired);
    assert!(refusal(&["a", "a (baseline)"], 256) == Unusable::NameTaken("a (baseline)".into()));
    assert!(refusal(&["a"], 128).to_string().contains("need the buffer `y: 256 f32`"));
}

#[test]
fn a_stored_launch_must_fit_its_kernel_and_its_buffers() {
    let symbol = |name: &str, contents: Json| json!([{ "name": name, "contents": contents }]);
    let texture = |height: u32, channels: u32| {
        json!([{ "texture": { "buffer": "y", "width": 16, "height": height, "channels": channels,
                              "linear": false, "normalized": false, "edge": "clamp" } }])
    };
    let with = |pointer: &str, value: Json| {
        let today = bench(&["a"], 256);
        let mut stored = frozen(&stored_from(&today));
        stored["modules"][0]["image"]["ptx"] = json!(PTX);
        *stored["configurations"][0]["kernels"][0]["launch"].pointer_mut(pointer).unwrap() = value;
        interleaved(&thawed(&stored).unwrap(), today.comparisons).map(drop)
    };
    assert_eq!(with("/args/0", texture(16, 1)), Ok(()));
    assert_eq!(with("/symbols", symbol("table", json!({ "value": [{ "address": "y" }] }))), Ok(()));
    let cases = [
        ("/entry", json!("other"), "no kernel `other`"),
        ("/args", json!([]), "takes 2 parameters, but is given 0"),
        ("/args/1", json!([{ "bytes": [1] }]), "parameter 2 of `fill` takes 4 bytes, but is given 1"),
        ("/args/0", json!([{ "address": "z" }]), "no buffer `z`"),
        ("/args/0", texture(17, 1), "takes 272 elements, but `y` has 256"),
        ("/args/0", texture(1, 3), "3 channels"),
        ("/block", json!([0, 1, 1]), "has no threads"),
        ("/block", json!([512, 1, 1]), "not compiled for a block of 512"),
        ("/symbols", symbol("other", json!({ "buffer": "y" })), "no variable `other`"),
        ("/symbols", symbol("table", json!({ "buffer": "y" })), "holds 16 bytes, but is given 1024"),
        ("/symbols", symbol("table", json!({ "buffer": "z" })), "no buffer `z`"),
    ];
    for (pointer, value, phrase) in cases {
        let refusal = with(pointer, value).unwrap_err().to_string();
        assert!(refusal.contains(phrase) && refusal.contains("the stored `a`"), "{refusal}");
    }
}

/// A run on a GPU, with one kernel in each configuration.
fn run_of(kernels: &[(Check, bool)]) -> Results {
    let comparison = |&(check, refused)| results::Comparison {
        kernels: vec![results::Kernel { check, refused, ..Default::default() }],
        ..Default::default()
    };
    let comparisons = kernels.iter().map(comparison).collect();
    Results { format: FORMAT, device: Some(Device::default()), comparisons, ..Results::default() }
}

const PASSED: (Check, bool) = (Check::Ok, false);
const REFUSED: (Check, bool) = (Check::Failed, true);

#[test]
fn a_refused_launch_is_a_mistake_unless_the_rest_of_a_sweep_can_run() {
    assert_eq!(status(&run_of(&[REFUSED]), 1), Status::BadInput);
    assert_eq!(status(&run_of(&[REFUSED, REFUSED]), 2), Status::BadInput);
    assert_eq!(status(&run_of(&[REFUSED, PASSED]), 2), Status::Done);
    assert_eq!(status(&Results { shard: Some([1, 2]), ..run_of(&[REFUSED]) }, 1), Status::Done);
}

#[test]
fn only_a_whole_run_that_passed_on_a_gpu_is_saved() {
    let bench = bench(&["a"], 256);
    let path = bench._scratch.path().join("baseline.json");
    let gate = Gate { save_to: Some(Output::open(&path).unwrap()), ..Gate::default() };
    let unfit = [
        run_of(&[]),
        run_of(&[(Check::Mismatch, false)]),
        Results { device: None, ..run_of(&[PASSED]) },
        Results { interrupted: true, ..run_of(&[PASSED]) },
    ];
    for results in unfit {
        assert!(gate.save(&bench, &results).unwrap().is_some() && !path.exists());
    }
    assert_eq!(gate.save(&bench, &run_of(&[PASSED])).unwrap(), None);
    assert_eq!(frozen(&opened(&path)), frozen(&stored_from(&bench)));
}

#[test]
fn a_gated_sweep_names_no_winner() {
    let mut results = run_of(&[PASSED]);
    let win =
        json!({ "kernel": "a", "baseline": { "kernel": "a", "params": {}, "net_us": 2.0 }, "causes": [] });
    results.comparisons[0].win = Some(serde_json::from_value(win).unwrap());
    assert!(Gate::default().amend(results.clone()).comparisons[0].win.is_some());
    assert!(gate_of_a().amend(results).comparisons[0].win.is_none());
}

#[test]
fn a_pair_that_turns_out_to_judge_nothing_fails_unless_it_always_did() {
    let judged = |refused: [bool; 2], dead: [bool; 2]| {
        let names = ["a (baseline)", "a"];
        let mut results = run_of(&[PASSED, PASSED]);
        let comparison = &mut results.comparisons[0];
        comparison.pairs.push(Pair::new(names[0], names[1]));
        for side in 0..2 {
            let kernel =
                results::Kernel { name: names[side].into(), refused: refused[side], ..Default::default() };
            comparison.kernels.push(kernel);
            if dead[side] {
                comparison.findings.push(Finding::new(FindingCode::DeadCode, names[side], ""));
            }
        }
        let gate = gate_of_a();
        let results = gate.amend(results);
        (gate.status(&results, 2), results.unpaired.first().map(|lost| lost.code))
    };
    let [neither, stored, todays, both] = [[false, false], [true, false], [false, true], [true, true]];
    assert_eq!(judged(todays, neither), (Status::Rejected, Some(UnpairedCode::Refused)));
    assert_eq!(judged(stored, neither), (Status::Rejected, Some(UnpairedCode::StoredRefused)));
    assert_eq!(judged(neither, todays), (Status::Rejected, Some(UnpairedCode::DeadCode)));
    for (refused, dead) in [(neither, neither), (both, neither), (neither, both), (neither, stored)] {
        assert_eq!(judged(refused, dead), (Status::Done, None));
    }
}

#[test]
fn native_code_is_not_even_added_to_a_run_unless_that_is_allowed() {
    let mut then = bench(&["a"], 256);
    let library = Arc::new(Module::new("/home/someone/k.cu", Image::Library(b"\x7fELF".into())));
    let call = HostCall { library: library.id, code: None, function: "run".into(), args: Vec::new() };
    then.comparisons[0].kernels[0].work = Work::HostCall(call);
    then.modules.insert(library.id, library);
    let stored = frozen(&stored_from(&then));
    let origins = Vec::from_iter(stored["modules"].as_array().unwrap().iter().map(|it| &it["origin"]));
    assert_eq!(origins, ["k.cu"]);

    let pair = |native_code| {
        let allowed = Allowed { native_code, unpaired: true };
        paired(&thawed(&stored).unwrap(), &mut bench(&["a"], 256).comparisons, allowed).map(drop)
    };
    assert_eq!([pair(false), pair(true)], [Err(Unusable::NativeCode("a".into())), Ok(())]);
}

#[test]
fn a_denied_finding_fails_the_run_and_saves_nothing_unless_it_is_a_stored_kernels() {
    let bench = bench(&["a"], 256);
    let path = bench._scratch.path().join("baseline.json");
    let denied = Denied(vec![FindingCode::InputChanged]);
    let gate = Gate { save_to: Some(Output::open(&path).unwrap()), denied, ..gate_of_a() };
    let with = |code, kernel| {
        let mut results = run_of(&[PASSED]);
        results.comparisons[0].findings.push(Finding::new(code, kernel, ""));
        results
    };
    assert_eq!(gate.status(&with(FindingCode::Spills, "a"), 1), Status::Done);
    assert_eq!(gate.status(&with(FindingCode::InputChanged, "a (baseline)"), 1), Status::Done);
    assert_eq!(gate.status(&with(FindingCode::InputChanged, "own (baseline)"), 1), Status::Rejected);
    let denied = with(FindingCode::InputChanged, "a");
    assert_eq!(gate.status(&denied, 1), Status::Rejected);
    assert!(gate.save(&bench, &denied).unwrap().is_some() && !path.exists());
}

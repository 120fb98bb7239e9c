//! A model's or a program's launches by cost.

use serde_json::{Value, json};

use crate::{assert_says, made_up, reports};

#[test]
fn a_model_leads_with_its_launches_and_what_changed() {
    let launch = |name: &str, net_us: f64| json!({ "name": name, "grid": [1, 1, 1], "block": [1, 1, 1], "dynamic_shared_bytes": 0, "net_us": net_us });
    let times = launch("at::native::vectorized_elementwise_kernel<4, at::native::MulFunctor<float>>", 1.0);
    let gemm = launch("cutlass::Kernel2<cutlass_80_sgemm>", 6.0);
    let mut results = made_up::two_kernels();
    let comparison = &mut results["comparisons"][0];
    comparison["kernels"][0]["launches"] = json!([times, times, times, gemm]);
    comparison["kernels"][1]["launches"] = json!([gemm]);
    comparison["pairs"][0]["reasons"] = json!(["The reason."]);
    let [terminal, page, comment] = reports(&[results]);
    assert_says(
        terminal.split("The reason.").next().unwrap(),
        "launch old new change cutlass_80_sgemm 6.000 µs 6.000 µs +0.000 µs MulFunctor 3.000 µs (3) - -3.000 µs \
         in all 9.000 µs (4) 6.000 µs -3.000 µs",
    );
    assert_says(page.split("<svg").next().unwrap(), "MulFunctor");
    assert_says(&comment, "| MulFunctor | 3.000 µs (3) |");
}

fn program(name: &str, scale_us: f64) -> Value {
    let kernel = |name: &str, symbol: &str, total_us: f64| {
        json!({
            "name": name, "symbol": symbol, "grid": [1, 1, 1], "block": [1, 1, 1], "dynamic_shared_bytes": 0,
            "calls": 1, "total_us": total_us, "share": total_us / (scale_us + 2.0), "typical_us": total_us,
        })
    };
    let mut scale = kernel("scale", "scale", scale_us);
    scale["comparison"] = json!("scale");
    let gemm = kernel("cutlass::Kernel2<…>", "_ZN7cutlass7Kernel2I16cutlass_80_sgemmEEvNT_6ParamsE", 2.0);
    json!({ "command": [format!("./{name}")], "name": name, "kernel_us": scale_us + 2.0, "kernels": [scale, gemm] })
}

fn rival(name: &str, scale_us: f64) -> Value {
    let mut program = program(name, scale_us);
    program["is_rival"] = json!(true);
    program
}

#[test]
fn two_programs_lead_with_what_changed_and_no_kernel_is_called_by_its_wrapper() {
    let mut results = made_up::two_kernels();
    results["programs"] = json!([program("old", 10.0), rival("new", 5.0)]);
    let all = reports(&[results]);
    for report in &all {
        let (lead, _) = report.split_once("new is 2.00× faster than old").unwrap();
        assert_says(lead, "7.000 µs in new, against 12.00 µs in old: 1.71× faster.");
        assert_says(lead, "cutlass_80_sgemm");
        assert!(!report.contains("Kernel2"), "{report}");
    }
    assert_says(&all[0], "kernel old new change verdict scale 10.00 µs 5.000 µs -5.000 µs 2.00× faster");
}

#[test]
fn instances_of_a_template_with_one_short_name_are_told_apart() {
    let mut app = program("app", 10.0);
    for (at, symbol) in ["_Z6attendIfLi128ELi16EEvPT_", "_Z6attendIdLi128ELi32EEvPT_"].into_iter().enumerate()
    {
        app["kernels"][at]["name"] = json!("attend");
        app["kernels"][at]["symbol"] = json!(symbol);
    }
    let mut results = made_up::results([]);
    results["programs"] = json!([app]);
    let [terminal, ..] = reports(&[results]);
    assert_says(&terminal, "attend [float, 16] 83.3%");
    assert_says(&terminal, "attend [double, 32] 16.7%");
}

#[test]
fn a_profile_leads_with_its_kernels_and_says_what_a_lone_kernels_check_shows() {
    let mut results =
        made_up::results([made_up::comparison("scale", json!({}), &[made_up::kernel("scale", 10.0)])]);
    let mut app = program("app", 10.0);
    app["findings"] = json!([{ "code": "idle-gpu", "message": "It waits." }, { "code": "failed", "message": "It failed." }]);
    app["kernels"][0]["gains"] = json!(
        [0.5, 0.25].map(|share| json!({ "code": "latency", "saved_us": 12.0 * share, "share": share }))
    );
    results["programs"] = json!([app]);
    results["comparisons"][0]["kernels"][0]["causes"] = json!([7, 9].map(|line| json!({
        "code": "latency", "kernel": "scale", "share": 0.3, "evidence": "account", "message": "m",
        "place": { "file": "k.cu", "line": line },
    })));
    for report in reports(&[results]) {
        let (before, after) = report.split_once("cutlass_80_sgemm").unwrap();
        for phrase in
            ["It failed.", "6.000 µs: latency in scale at k.cu:7.", "3.000 µs: latency in scale at k.cu:9."]
        {
            assert_says(before, phrase);
        }
        assert_says(after, "It waits.");
        assert_says(after, "shows that they repeat, not that they are right");
    }
}

#[test]
fn a_total_is_no_win_if_its_program_failed_and_two_profiles_are_no_pair() {
    let mut results = made_up::two_kernels();
    results["programs"] = json!([program("old", 10.0), rival("new", 5.0)]);
    results["programs"][1]["exit_status"] = json!(139);
    for report in reports(&[results]) {
        assert_says(&report, "12.00 µs in old. That counts for nothing, since new failed.");
    }
    let profile = |name, us| {
        let mut results =
            made_up::results([made_up::comparison("scale", json!({}), &[made_up::kernel("scale", us)])]);
        results["programs"] = json!([program(name, us)]);
        results
    };
    for report in reports(&[profile("first", 10.0), profile("second", 5.0)]) {
        assert!(report.contains("./second") && !report.contains("Total GPU time"), "{report}");
    }
}

#[test]
fn a_candidate_keeps_its_column_whatever_it_is_called() {
    let name = format!("{}_sgemm", "long".repeat(30));
    let launch = |name: &str| json!({ "name": name, "grid": [1, 1, 1], "block": [1, 1, 1], "dynamic_shared_bytes": 0, "net_us": 3.0 });
    let mut kernels = [made_up::kernel("eager", 6.0), made_up::kernel("compiled", 3.0)];
    kernels[0]["launches"] = json!([launch(&name), launch("add"), launch("add"), launch("add")]);
    kernels[1]["launches"] = json!([launch(&name)]);
    let [terminal, ..] = reports(&[made_up::results([made_up::comparison("model", json!({}), &kernels)])]);
    assert_says(&terminal, "launch eager compiled change");
}

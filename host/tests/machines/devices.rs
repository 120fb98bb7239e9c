//! GPUs whose attributes don't mean what an H100's do.

use super::*;

fn codes(results: &Results) -> Vec<FindingCode> {
    results.comparisons[0].findings.iter().map(|finding| finding.code).collect()
}

#[test]
fn a_jetson_is_held_to_its_measured_copy() {
    // An AGX Orin's: integrated, 1,300 MHz and 128 bits. The scripted copy moves 180 GB/s.
    let orin = Machine::new().with("GPU_ATTRIBUTE_18", "1").with("GPU_ATTRIBUTE_36", "1300000");
    let orin = orin.with("GPU_ATTRIBUTE_37", "128");
    let bench = orin.bench("spin.ptx", include_str!("../../ptx/timing.ptx"));
    let kernel = fs::read_to_string(&bench).unwrap();
    let is_above_peak = |gb_per_s: u32| {
        fs::write(&bench, format!("bytes = {}\n{kernel}", gb_per_s * 20_000)).unwrap();
        codes(&orin.results(&["compare", &bench, "--no-explain"])).contains(&FindingCode::AbovePeak)
    };
    assert_eq!([190, 600].map(is_above_peak), [false, true]);
    assert!(!orin.says(&["doctor"]).contains("memory bus"));
}

#[test]
fn a_mig_instance_has_its_own_uuid() {
    let uuid = |mig| Machine::new().with("GPU_MIG", mig).json(&["doctor"])["device"]["uuid"].clone();
    assert_eq!(uuid("0"), "GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa");
    assert_eq!(uuid("1"), "MIG-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb");
}

#[test]
fn the_highest_clock_is_the_management_librarys_where_it_tells() {
    let clocks = |most_mhz| {
        let geforce = Machine::new().with("GPU_ATTRIBUTE_13", "2520000").with("GPU_MOST_MHZ", most_mhz);
        let device = geforce.results(&["compare", KNOWN]).device.unwrap();
        (device.max_sm_clock_mhz, device.typical_sm_clock_mhz)
    };
    assert_eq!(["3105", "0"].map(clocks), [(3105.0, Some(2520.0)), (2520.0, None)]);
}

#[test]
fn under_mps_other_clients_make_a_run_noisy() {
    let noise = |machine: Machine, clients| {
        let results = machine.with("GPU_MPS_CLIENTS", clients).results(&["compare", KNOWN]);
        let mut findings = results.comparisons[0].findings.iter();
        findings.find(|finding| finding.code == FindingCode::Noisy).map(|finding| finding.message.clone())
    };
    let under_mps = || Machine::new().with("GPU_ATTRIBUTE_133", "1");
    assert_has(&noise(under_mps(), "3").unwrap(), "through MPS with 2 other processes");
    assert_has(&noise(under_mps(), "0").unwrap(), "an unknown number");
    assert_eq!([noise(under_mps(), "1"), noise(Machine::new(), "3")], [None, None]);
}

#[test]
fn only_a_coarse_timer_gets_stamps_between_its_ticks() {
    let timed = |machine: Machine| {
        let known = machine.results(&["compare", KNOWN, "--no-explain"]).comparisons.remove(0);
        let is_exact = known.kernels[0].samples_us.iter().all(|sample| sample.0 == 21.5);
        (known.timer_tick_us.unwrap().0, is_exact)
    };
    assert_eq!(timed(Machine::new()), (0.032, false));
    assert_eq!(timed(Machine::new().with("GPU_TICK_NS", "1024")), (1.024, true));
    assert_eq!(timed(Machine::new().with("WARPWATCH_TICK_NS", "1024")), (1.024, true));
    assert_has(&Machine::new().with("WARPWATCH_TICK_NS", "1000").says(&["compare", KNOWN]), "a power of two");
}

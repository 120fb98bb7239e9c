//! `warpwatch::results`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::Hash;

use indexmap::IndexMap;
use warpwatch::results::*;
use warpwatch::{Bytes, Dim3, Micros};

use crate::Saved;

#[test]
fn structs_keep_their_fields_and_traits() {
    macro_rules! structs {
        ($($name:ident [$($traits:path),*] { $($field:ident: $type:ty,)* })*) => {$(
            implements!($name: Saved $(, $traits)*);
            $(let _: fn($name) -> $type = |value| value.$field;)*
        )*};
    }
    structs! {
        Comparison [Default] {
            name: String, experiment: Option<String>, device: Option<Device>, params: Params,
            problem: Params, work: Option<String>, wall_s: Option<f64>, cache: Cache,
            floor_us: Option<Micros>, floor_samples_us: Vec<Micros>, sm_clock: Vec<ClockReading>,
            kernels: Vec<Kernel>, pairs: Vec<Pair>, findings: Vec<Finding>, notes: Vec<String>,
        }
        ClockReading [Copy] {
            round: usize, mhz: f64,
        }
        Pair [Display] {
            baseline: String, candidate: String, ratio: Option<f64>, interval: Option<[f64; 2]>,
            verdict: Verdict, reasons: Vec<String>, regression: bool, code_diff: Option<String>,
        }
        Finding [] {
            code: FindingCode, kernel: Option<String>, message: String,
        }
        Kernel [Default] {
            name: String, time_us: Option<Micros>, net_us: Option<Micros>, net_error_us: Option<Micros>,
            check: Check, refused: bool, largest_error: Option<f64>, grid: Option<Dim3>,
            block: Option<Dim3>, dynamic_shared_bytes: Bytes, batch_net_us: Option<Micros>,
            other_cache_net_us: Option<Micros>, less_work: Option<LessWork>,
            first_launch: Option<FirstLaunch>, bandwidth: Option<Throughput>,
            arithmetic: Option<Throughput>, occupancy: Option<Occupancy>, code: Option<CodeSummary>,
            listing: Option<String>, counters: Option<Counters>, samples_us: Vec<Micros>,
        }
        LessWork [Copy] {
            work: f64, net_us: Micros,
        }
        FirstLaunch [Copy, Default] {
            compile_us: Micros, load_us: Micros, launch_us: Micros, later_us: Micros,
        }
        Throughput [Copy] {
            giga_per_s: f64, share_of_peak: Option<f64>,
        }
        Counters [Default] {
            bank_conflicts: Option<f64>, achieved_occupancy_percent: Option<f64>,
            dram_read_bytes: Option<Bytes>, dram_written_bytes: Option<Bytes>,
            stall_cycles: IndexMap<String, f64>,
        }
        Results [Default, Display] {
            format: u32, device: Option<Device>, seed: u32, margin: f64, versions: IndexMap<String, String>,
            shard: Option<[u32; 2]>, interrupted: bool, notes: Vec<String>, answers: Vec<Answer>,
            comparisons: Vec<Comparison>, rankings: Vec<Ranking>, listings: IndexMap<String, Listing>,
        }
        Device [Default] {
            name: String, uuid: String, compute_capability: [u32; 2], driver: Option<String>, cuda: String,
            sms: u32, memory_bytes: Bytes, l2_bytes: Bytes, shared_bytes_per_sm: Bytes,
            shared_bytes_per_block: Bytes, max_sm_clock_mhz: f64, memory_limit_gb_per_s: f64,
            peaks: Option<Peaks>,
        }
        Peaks [Copy, Default] {
            copy_gb_per_s: f64, fp32_gflop_per_s: f64,
        }
        Answer [Default] {
            experiment: String, device: Option<String>, question: String, sentences: Vec<String>,
            tables: Vec<Table>,
        }
        Table [Default] {
            title: String, header: Vec<String>, rows: Vec<Vec<String>>,
        }
        Ranking [] {
            name: String, device: Option<String>, problem: Params, contenders: usize, best: Contender,
            tied: Vec<Contender>,
        }
        Contender [] {
            kernel: String, params: Params, net_us: Micros,
        }
        Listing [Default] {
            ptx: Option<String>, sass: Option<String>,
        }
        CodeSummary [] {
            registers: Option<u32>, shared_bytes: Bytes, local_bytes: Bytes,
            spill_store_bytes: Option<Bytes>, spill_load_bytes: Option<Bytes>, barriers: u32,
            ptx: Option<Instructions>, sass: Option<Instructions>, shared_accesses: Vec<SharedAccess>,
            fingerprint: Option<String>,
        }
        Instructions [Default] {
            count: u32, mix: BTreeMap<Class, u32>, global_loads: Vec<Width>, global_stores: Vec<Width>,
            loop_count: u32, loops: Vec<Loop>,
        }
        Width [Copy, Display] {
            bytes: u32, count: u32,
        }
        Loop [Display] {
            place: String, depth: u32, count: u32, body: IndexMap<String, u32>,
        }
        SharedAccess [] {
            opcode: String, place: String, count: u32, bytes: u32, ways: Option<u32>,
            unknown: Option<Unknown>, lanes: Option<Vec<Option<u32>>>,
        }
        Occupancy [Display] {
            blocks_per_sm: u32, warps_per_sm: u32, max_warps: u32, limiter: Limiter,
            next_step: Option<String>,
        }
    }
    let _: fn(Params) -> IndexMap<String, f64> = |params| params;
    assert_eq!(FORMAT, 1u32);
}

#[test]
fn enums_keep_their_variants_traits_and_numbers() {
    macro_rules! enums {
        ($($name:ident [$($traits:path),*] { $($variant:ident,)* })*) => {$(
            implements!($name: Saved $(, $traits)*);
            let variants = [$(($name::$variant, stringify!($variant))),*];
            for (number, (variant, name)) in (0..).zip(variants) {
                assert_eq!(variant as u8, number, "{name} has moved; a new variant goes last");
                assert_eq!(format!("{variant:?}"), name);
                assert_eq!(serde_json::to_value(variant).unwrap(), kebab_case(name));
            }
        )*};
    }
    enums! {
        Cache [Copy, Default, Eq, clap::ValueEnum, Display] {
            Cold, Warm,
        }
        Verdict [Copy, Eq, Display] {
            Faster, Slower, Same, Unclear, Invalid,
        }
        FindingCode [Copy, Eq, PartialOrd, Ord, Hash, Display] {
            Failed, OutputsDiffer, DeadCode, WorkNotScaling, Noisy, Throttled, AbovePeak, ZeroInput,
            DebugBuild, LaunchBound, OrderEffect, CacheSensitive, SharedRemoved, BankConflict, Spills,
            Fp64Promotion, Occupancy, PartialWave, ColdStart,
        }
        Check [Copy, Default, Eq, Display] {
            Ok, Mismatch, Failed, Unchecked,
        }
        Unknown [Copy, Eq, PartialOrd, Ord, Hash, Display] {
            BlockShape, Parameter, Data, Unreached, TooLarge,
        }
        Class [Copy, Eq, PartialOrd, Ord, Hash, Display] {
            Fp16, Fp32, Fp64, Integer, Special, Tensor, Convert, Move, GlobalLoad, GlobalStore, SharedLoad,
            SharedStore, Generic, Local, Constant, Texture, Atomic, AsyncCopy, Barrier, Fence, Warp,
            Control, Other,
        }
        Limiter [Copy, Eq, Display] {
            Warps, Blocks, Registers, SharedMemory, Barriers,
        }
    }
    assert_eq!((Cache::default(), Check::default()), (Cache::Cold, Check::Unchecked));
    assert_eq!(format!("{:>7} {}", Verdict::Same, Limiter::Warps), "   same warp slots");
}

fn kebab_case(name: &str) -> String {
    let dashed = name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain([c]));
    dashed.skip(1).collect::<String>().to_lowercase()
}

#[test]
fn methods_keep_their_signatures() {
    let _: for<'a> fn(&'a Comparison, &str) -> Option<&'a Kernel> = Comparison::kernel;
    let _: for<'a> fn(&'a Comparison, &str) -> Option<&'a Pair> = Comparison::pair;
    let _: for<'a> fn(&'a Comparison, &str, FindingCode) -> Option<&'a Finding> = Comparison::finding;
    let _: fn(&CodeSummary) -> Option<&Instructions> = CodeSummary::instructions;
    let _: fn(&CodeSummary) -> Option<u32> = CodeSummary::ways;
    let _: fn(&CodeSummary) -> Option<&SharedAccess> = CodeSummary::worst_conflict;
    assert_eq!(Instructions::default().of(Class::Fp32), 0u32);
    assert_eq!(FirstLaunch::default().total(), Micros(0.0));
}

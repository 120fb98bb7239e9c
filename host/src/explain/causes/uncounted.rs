//! What can be said of a pair without counts: from its launches, and from the machine code as it stands.

use crate::base::class::Class;
use crate::base::text::count;
use crate::results::{Cause, CauseCode, Kernel, Whole};

/// Only differences that are costs of the slower kernel are named, and none has a share.
pub(crate) fn differences(slower: &Kernel, faster: &Kernel, sms: u32) -> Vec<Cause> {
    let more = |figure: &dyn Fn(&Kernel) -> Option<u64>, factor: u64| {
        figure(slower).zip(figure(faster)).filter(|&(slower, faster)| slower > factor * faster)
    };
    let blocks = |kernel: &Kernel| Some(kernel.grid?.count());
    let idle_sms = |kernel: &Kernel| Some(u64::from(sms).saturating_sub(blocks(kernel)?));
    let of_class =
        |class| move |kernel: &Kernel| Some(kernel.code.as_ref()?.instructions()?.of(class).into());
    let ways = |kernel: &Kernel| Some(kernel.code.as_ref()?.ways()?.into());
    let warps = |kernel: &Kernel| Some(u64::from(kernel.occupancy.as_ref()?.warps_per_sm));
    let fewer_warps = warps(slower).zip(warps(faster)).filter(|&(slower, faster)| 2 * slower <= faster);
    let launches = |kernel: &Kernel| Some(kernel.launches.len().max(1) as u64);
    let cause = |code, name, figures: Option<(u64, u64)>, [verb, noun, rest]: [&str; 3]| {
        let (own, rival) = figures?;
        let observed = format!(
            "{} {verb} {}{rest}, against {rival} in {}.",
            slower.name,
            count(own as u32, noun),
            faster.name
        );
        Some(Cause { observed: Some(observed), ..Cause::new(code, &slower.name, name) }.worded(Whole::Gap))
    };
    let seen = [
        cause(CauseCode::Imbalance, "idle SMs", more(&idle_sms, 2), ["leaves", "SM", " with no block"]),
        cause(
            CauseCode::Launches,
            "more launches",
            more(&launches, 1),
            ["runs", "kernel", " one after another"],
        ),
        cause(
            CauseCode::BankConflict,
            "a bank conflict",
            more(&ways, 1),
            ["takes", "wavefront", " in its worst access to shared memory"],
        ),
        cause(
            CauseCode::LocalMemory,
            "local memory",
            more(&of_class(Class::Local), 2),
            ["has", "access", " to local memory in its code"],
        ),
        cause(
            CauseCode::Fp64,
            "double precision",
            more(&of_class(Class::Fp64), 2),
            ["has", "double-precision instruction", " in its code"],
        ),
        cause(CauseCode::Occupancy, "low occupancy", fewer_warps, ["has room for", "warp", " on an SM"]),
    ];
    seen.into_iter().flatten().collect()
}

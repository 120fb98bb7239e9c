//! What can be said of a pair without counts: from its launches, and from the machine code as it stands.

use crate::base::class::Class;
use crate::base::text::count;
use crate::results::{Cause, CauseCode, Evidence, Kernel};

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
    let seen = [
        (CauseCode::Imbalance, more(&idle_sms, 2), "leaves", "SM", " with no block"),
        (CauseCode::Launches, more(&launches, 1), "runs", "kernel", " one after another"),
        (CauseCode::BankConflict, more(&ways, 1), "takes", "turn", " in its worst access to shared memory"),
        (
            CauseCode::LocalMemory,
            more(&of_class(Class::Local), 2),
            "has",
            "access",
            " to local memory in its code",
        ),
        (
            CauseCode::Fp64,
            more(&of_class(Class::Fp64), 2),
            "has",
            "double-precision instruction",
            " in its code",
        ),
        (CauseCode::Occupancy, fewer_warps, "has room for", "warp", " on an SM"),
    ];
    let cause = |(code, figures, verb, noun, rest): (_, Option<(u64, u64)>, _, _, _)| {
        let (own, rival) = figures?;
        let message = format!(
            "Share not measured: {} {verb} {}{rest}, against {rival} in {}.",
            slower.name,
            count(own as u32, noun),
            faster.name
        );
        Some(Cause {
            code,
            kernel: slower.name.clone(),
            share: None,
            evidence: Evidence::Count,
            place: None,
            launch: None,
            predicted_us: None,
            message,
        })
    };
    seen.into_iter().filter_map(cause).collect()
}

//! Gives a rewritten kernel's open loops a way out, so that it ends even where the rewrite has broken what it waits for.
//!
//! A thread counts its trips in one register, and looks at the clock whenever the count wraps. Once it has looped for
//! too long it raises a flag and exits, and so does every thread that sees the flag. A `trap` would end the launch
//! too, but would cost the process its context.

use super::loops::Loops;
use super::{Rewritten, Subject, numbers};
use crate::base::units::Micros;
use crate::plan::Part;
use crate::ptx::Edits;

/// The flag, the time limit in ticks, and the address of the word that tells the host.
const STATE: &str = "warpwatch_way_out";
/// The register holds the time of the thread's first look in these bits, and its trips above them.
const TIME_BITS: u32 = 22;
/// A tick is 2^16 ns.
const TICK_BITS: u32 = 16;

/// How long a thread may loop. The limits are well above what a rewrite costs, and below the command's time-outs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// About the original's.
    Kept,
    /// Probes at every access make a kernel up to 100 times slower.
    Probed,
}

impl Pace {
    pub fn time_limit(self, net: Micros) -> Micros {
        match self {
            Self::Kept => Micros(100_000.0 + 10.0 * net.0),
            Self::Probed => Micros(1_000_000.0 + 150.0 * net.0),
        }
    }
}

/// `edits` and `rewritten` are the rewrite so far. `report` is the scratch buffer that is read back, if any: it gains
/// a last word for [`was_taken`]. Without one, a launch that took the way out is known by its time.
pub(super) fn finish(
    subject: Subject,
    loops: &Loops,
    pace: Pace,
    mut edits: Edits,
    mut rewritten: Rewritten,
    report: Option<&str>,
) -> Rewritten {
    let mut mark = numbers(&[0u64]);
    if let Some(buffer) = rewritten.scratch.iter_mut().find(|buffer| Some(buffer.name.as_str()) == report) {
        mark = Part::Inside { buffer: buffer.name.clone(), offset: buffer.size().0 };
        buffer.len += 1;
    }
    if !loops.open.is_empty() {
        subject.declare(&mut edits, &format!(".global .align 8 .b64 {STATE}[2];"));
        let ticks = (pace.time_limit(subject.net).0 * 1e3) as u64 >> TICK_BITS;
        let ticks = ticks.min(1 << (TIME_BITS - 1)) as u32;
        rewritten.set(STATE, vec![numbers(&[0, ticks + 2]), mark]);
    }
    for &body in &loops.bodies {
        edits.insert(body, " .reg .b32 %ww_trips; mov.u32 %ww_trips, 0; ");
    }
    for open in &loops.open {
        edits.insert(open.head, check(open.sleeps));
    }
    Rewritten { ptx: edits.apply(subject.text), ..rewritten }
}

/// Whether a launch ended by its way out, so that the rest of its report means nothing.
pub(crate) fn was_taken(report: &[u64]) -> bool {
    report.last().is_some_and(|&mark| mark != 0)
}

/// A trip costs an addition, a comparison and a branch. One in 1,024 looks at the clock, or one in 4 if trips sleep.
fn check(sleeps: bool) -> String {
    let step = 1u32 << if sleeps { 30 } else { TIME_BITS };
    let mask = (1u32 << TIME_BITS) - 1;
    format!(
        "{{ .reg .pred %ww_go; .reg .b32 %ww_now, %ww_start, %ww_flag, %ww_limit; .reg .b64 %ww_wide; \
         add.u32 %ww_trips, %ww_trips, {step}; setp.ge.u32 %ww_go, %ww_trips, {step}; @%ww_go bra $ww_go_on; \
         mov.u64 %ww_wide, %globaltimer; shr.u64 %ww_wide, %ww_wide, {TICK_BITS}; cvt.u32.u64 %ww_now, %ww_wide; \
         or.b32 %ww_now, %ww_now, 1; and.b32 %ww_now, %ww_now, {mask}; and.b32 %ww_start, %ww_trips, {mask}; \
         setp.eq.u32 %ww_go, %ww_start, 0; selp.b32 %ww_trips, %ww_now, %ww_start, %ww_go; \
         sub.u32 %ww_now, %ww_now, %ww_trips; and.b32 %ww_now, %ww_now, {mask}; \
         ld.volatile.global.v2.u32 {{%ww_flag, %ww_limit}}, [{STATE}]; setp.eq.u32 %ww_go, %ww_flag, 0; \
         setp.le.and.u32 %ww_go, %ww_now, %ww_limit, %ww_go; @%ww_go bra $ww_go_on; \
         st.volatile.global.u32 [{STATE}], 1; ld.global.u64 %ww_wide, [{STATE}+8]; setp.ne.u64 %ww_go, %ww_wide, 0; \
         @%ww_go st.global.u64 [%ww_wide], 1; exit; $ww_go_on: }} "
    )
}

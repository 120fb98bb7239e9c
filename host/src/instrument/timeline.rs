//! A probe so light that the kernel keeps its pace: when each SM was at work, and with how many threads.

use serde::{Deserialize, Serialize};

use super::way_out::{self, Pace};
use super::{Loops, Rewritten, Subject, header};
use crate::base::element::Element;
use crate::base::instruction::Flow;
use crate::base::units::Micros;
use crate::plan::{Buffer, Contents, Symbol, build};
use crate::ptx::Edits;

const BUFFER: &str = "warpwatch timeline";
const POINTER: &str = "warpwatch_timeline";
/// More than any GPU numbers its SMs up to.
const MOST_SMS: usize = 512;
/// An SM's warps are spread over this many records, so that their atomics don't queue.
const RECORDS_OF_AN_SM: usize = 4;
/// The first start (inverted), the last end, and the sum of the threads' lifetimes, padded to a sector.
const RECORD_WORDS: usize = 4;

/// How a launch used the chip, from its first thread's start to its last one's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub span: Micros,
    /// For each SM that was given a block: when its last thread ended.
    pub sm_ends: Vec<Micros>,
    /// The mean number of threads on the chip.
    pub threads: f64,
}

pub(crate) fn probe(subject: Subject) -> Rewritten {
    let mut edits = Edits::default();
    subject.declare(&mut edits, &format!(".const .align 8 .u64 {POINTER};"));
    let code = subject.reachable();
    let start = "not.b64 %ww_mark, %ww_now; @%ww_first red.global.max.u64 [%ww_record], %ww_mark;
                 neg.s64 %ww_time, %ww_time;";
    edits.insert(code.functions[0].body_start, stamp(start));
    for (index, function) in code.functions.iter().enumerate() {
        let ends = |flow: &Flow| *flow == Flow::Exit || index == 0 && *flow == Flow::Return;
        for last in function.instructions.iter().filter(|instruction| ends(&instruction.flow)) {
            let end = stamp("@%ww_first red.global.max.u64 [%ww_record+8], %ww_now;");
            let skip = last.guard().map(|guard| format!("@{} bra $ww_stays;", super::negated(guard)));
            edits.replace(
                last.span.clone(),
                format!("{{ {} {end} exit; $ww_stays: }}", skip.unwrap_or_default()),
            );
        }
    }
    let words = (MOST_SMS * RECORDS_OF_AN_SM * RECORD_WORDS) as u64;
    let tables = Rewritten {
        symbols: vec![Symbol { name: POINTER.into(), contents: Contents::Value(build::address(BUFFER)) }],
        scratch: vec![Buffer { output: false, ..build::output(BUFFER, Element::U64, words) }],
        ..Rewritten::default()
    };
    let loops = Loops::of(subject);
    header::allow_probes(subject, &mut edits);
    header::keep_resident(subject, loops.waits, &mut edits);
    way_out::finish(subject, &loops, Pace::Kept, edits, tables, Some(BUFFER))
}

/// One lane adds the time to the record once for each active lane. Starts are subtracted and ends added, so
/// that no register has to hold a thread's start.
fn stamp(also: &str) -> String {
    format!(
        "
{{
.reg .b64 %ww_now, %ww_record, %ww_time, %ww_mark; .reg .b32 %ww_sm, %ww_warp, %ww_lanes, %ww_below; .reg .pred %ww_first;
mov.u64 %ww_now, %globaltimer;
activemask.b32 %ww_lanes; mov.u32 %ww_below, %lanemask_lt; and.b32 %ww_below, %ww_below, %ww_lanes;
setp.eq.u32 %ww_first, %ww_below, 0;
popc.b32 %ww_lanes, %ww_lanes; cvt.u64.u32 %ww_time, %ww_lanes; mul.lo.u64 %ww_time, %ww_time, %ww_now;
mov.u32 %ww_sm, %smid; and.b32 %ww_sm, %ww_sm, {last_sm};
mov.u32 %ww_warp, %warpid; and.b32 %ww_warp, %ww_warp, {last_record};
mad.lo.u32 %ww_sm, %ww_sm, {RECORDS_OF_AN_SM}, %ww_warp;
ld.const.u64 %ww_record, [{POINTER}]; mad.wide.u32 %ww_record, %ww_sm, {record_bytes}, %ww_record;
{also}
@%ww_first red.global.add.u64 [%ww_record+16], %ww_time;
}}
",
        last_sm = MOST_SMS - 1,
        last_record = RECORDS_OF_AN_SM - 1,
        record_bytes = RECORD_WORDS * size_of::<u64>(),
    )
}

impl Timeline {
    /// The part of the span before the mean SM's last thread ended.
    pub fn busy(&self, sms: u32) -> f64 {
        self.sm_ends.iter().map(|&end| end / self.span).sum::<f64>() / f64::from(sms)
    }

    /// None if no thread was seen to start and end.
    pub fn read(words: &[u64]) -> Option<Self> {
        let records = words.as_chunks::<RECORD_WORDS>().0;
        let start = !records.iter().map(|[inverted_start, ..]| *inverted_start).max()?;
        let since_start = |end: u64| Some(Micros(end.checked_sub(start)? as f64 / 1e3));
        let last_end =
            |records: &[[u64; RECORD_WORDS]]| since_start(records.iter().map(|record| record[1]).max()?);
        let span = last_end(records).filter(|span| span.0 > 0.0)?;
        let lifetimes_ns = records.iter().fold(0u64, |sum, record| sum.wrapping_add(record[2]));
        Some(Self {
            span,
            sm_ends: records.chunks(RECORDS_OF_AN_SM).filter_map(last_end).collect(),
            threads: lifetimes_ns as f64 / 1e3 / span.0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_sms_of_which_one_ends_early() {
        const START: u64 = 1 << 60;
        let mut words = vec![0; MOST_SMS * RECORDS_OF_AN_SM * RECORD_WORDS];
        for (sm, lasts_ns) in [(0, 10_000), (5, 2_000)] {
            words[sm * RECORDS_OF_AN_SM * RECORD_WORDS..][..3].copy_from_slice(&[
                !START,
                START + lasts_ns,
                32 * lasts_ns,
            ]);
        }
        let seen = Timeline::read(&words).unwrap();
        assert_eq!(
            (seen.span, seen.sm_ends, seen.threads),
            (Micros(10.0), vec![Micros(10.0), Micros(2.0)], 38.4)
        );
        assert!(Timeline::read(&vec![0; words.len()]).is_none());
    }
}

//! Which configurations a run takes, and how many it may.

use crate::base::error::{Error, Result};
use crate::benchfile::spec::Spec;
use crate::benchfile::syntax::diagnostic::{BenchText, Diagnostic};
use crate::benchfile::syntax::limits::{MAX_LAUNCHES, MAX_SWEEP_SIZE, MAX_VALUES};

/// The configurations of part I of N, counted from 1. They are dealt round-robin.
pub(crate) fn choose(spec: &Spec, file: &BenchText, shard: Option<(u32, u32)>) -> Result<Vec<usize>> {
    let (part, parts) = shard.unwrap_or((1, 1));
    if !(1..=parts).contains(&part) {
        return Err(Error::Input(format!("there is no shard {part} of {parts}; they are counted from 1")));
    }
    let total = spec.params.configurations();
    let too_large = |rule: String, cure: &str| {
        let span = spec.params.swept().last().map_or(0..0, |&last| spec.params.span(last).clone());
        file.error(Diagnostic::at(&span, format!("this sweep is too large: {rule}")).help(cure))
    };
    let shorten = "shorten the lists in [params]";
    if total.saturating_mul(spec.kernels.len()) > MAX_LAUNCHES {
        return Err(too_large(format!("configurations × kernels may be at most {MAX_LAUNCHES}"), shorten));
    }
    if total.saturating_mul(file.text.len()) as u64 > MAX_SWEEP_SIZE.0 {
        let rule = format!("configurations × the file's size may be at most {MAX_SWEEP_SIZE}");
        return Err(too_large(rule, shorten));
    }
    let chosen: Vec<usize> = (part as usize - 1..total).step_by(parts as usize).collect();
    if chosen.len() * spec.values > MAX_VALUES {
        let rule = format!("{} configurations × {} values is above {MAX_VALUES}", chosen.len(), spec.values);
        let enough = total.div_ceil(MAX_VALUES / spec.values);
        return Err(too_large(rule, &format!("{shorten}, or run it in parts, from --shard 1/{enough} on")));
    }
    Ok(chosen)
}

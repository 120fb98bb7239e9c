//! Each answer in two sentences: what is so, and which kernel wins, by how much and why.

use crate::results::{Pair, gain};

pub(super) type Summary = Option<[String; 2]>;

/// A timed pair with its winner first, and its main cause.
pub(super) fn contest(pair: &Pair) -> Option<String> {
    let ratio = pair.ratio?;
    let claim = match pair.faster_and_slower().zip(gain(ratio.min(ratio.recip()))) {
        Some(([faster, slower], by)) if pair.named_conditions().is_empty() => {
            format!("{faster} is {by} than {slower}")
        }
        _ => pair.claim(),
    };
    let cause = pair.causes.first().map(|cause| format!(": {}", cause.gist()));
    Some(format!("{claim}{}.", cause.unwrap_or_default()))
}

//! Tells where the configurations of a sweep launch a kernel alike, even in shards that ran apart.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Subject;
use crate::plan::Comparison;

/// It follows the compiled code, so a define that the kernel never reads makes no difference.
pub(super) fn of(comparison: &Comparison, subject: &Subject) -> Option<String> {
    // A caller's function is known only by its place, which says nothing of what it launches.
    let work =
        Some(subject.work).filter(|work| comparison.experiment.is_none() && work.is_described_in_full())?;
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(work).ok()?.hash(&mut hasher);
    for buffer in comparison.buffers.iter().filter(|buffer| work.uses(&buffer.name)) {
        (buffer.element.name(), buffer.len).hash(&mut hasher);
    }
    Some(format!("{:016x}", hasher.finish()))
}

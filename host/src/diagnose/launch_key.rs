//! Tells where the configurations of a sweep launch a kernel alike, even in shards that ran apart.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Subject;
use crate::plan::{Comparison, Work};

/// It follows the compiled code, so a define that the kernel never reads makes no difference.
pub(super) fn of(comparison: &Comparison, subject: &Subject) -> Option<String> {
    let launch = subject.launch.filter(|_| comparison.experiment.is_none())?;
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(launch).ok()?.hash(&mut hasher);
    for buffer in comparison.buffers.iter().filter(|buffer| launch.uses(&buffer.name)) {
        (buffer.element.name(), buffer.len).hash(&mut hasher);
    }
    Some(format!("{:016x}", hasher.finish()))
}

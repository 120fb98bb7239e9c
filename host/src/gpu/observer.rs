//! What the GPU is about to do, and who is told of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::module::ModuleId;
use crate::measure::Target;

/// What the GPU is about to do, so that a crash or a hang can be laid at the right door.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    /// No user's kernel runs.
    Preparing,
    Launching(Target),
    /// A caller's function is in its first call, in which it may compile and tune its kernels.
    FirstCall(Target),
    /// This library's function is being called, to be recorded.
    Recording(ModuleId),
    /// Several kernels run, for about this long.
    Sampling(Duration),
}

pub(crate) trait Observer {
    fn step(&self, _step: Step) {}

    fn interrupted(&self) -> bool {
        false
    }
}

impl Observer for () {}

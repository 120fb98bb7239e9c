//! Times by the host's clock, as a careless benchmark takes them.

use serde::{Deserialize, Serialize};

use crate::base::units::Micros;

/// How a careless benchmark waits for its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wait {
    Never,
    AfterEach,
    AfterLast,
}

/// One kernel's launches by the host's clock, in a process that had launched nothing before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HostClockRun {
    pub module_load: Micros,
    pub function_load: Micros,
    pub launches: Vec<Micros>,
}

impl HostClockRun {
    /// The first call, as the CUDA runtime makes it: it loads whatever isn't loaded yet.
    pub fn first_call(&self) -> Micros {
        self.module_load + self.function_load + self.launches[0]
    }

    /// The mean of all calls, the first among them.
    pub fn mean(&self) -> Micros {
        let total = self.launches[1..].iter().fold(self.first_call(), |sum, &launch| sum + launch);
        total * (self.launches.len() as f64).recip()
    }

    /// The median of the launches.
    pub fn typical(&self) -> Micros {
        let mut sorted = self.launches.clone();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        sorted[sorted.len() / 2]
    }
}

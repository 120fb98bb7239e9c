//! Findings that follow from the code alone.

use super::{KernelFacts, Shape};
use crate::results::{Finding, FindingCode};

impl KernelFacts {
    /// The findings for a launch of this shape, each about the kernel called `label`.
    pub fn findings(&self, label: &str, _shape: Option<&Shape>) -> Vec<Finding> {
        let debug = self.debug.then(|| Finding::new(FindingCode::DebugBuild, label, "Built with -G."));
        debug.into_iter().collect()
    }
}

//! What explaining needs of a GPU and a compiler.

use crate::base::error::Result;
use crate::base::module::{Module, ModuleId};
use crate::base::units::Micros;
use crate::instrument::Rewritten;
use crate::plan::{Buffer, Comparison, Launch};

/// Runs kernels on a copy of a comparison's buffers. One that faults or hangs loses only its own result.
pub(crate) trait Lab {
    /// Assembles kernels, all at once, ahead of their use. Each is given with its symbol.
    fn prepare(&mut self, kernels: &[(&str, &Rewritten)]);

    /// Makes a launch once as it is and once as `rewritten`, which should compute the same.
    fn probe(&mut self, plan: &Comparison, plain: &Launch, rewritten: &Rewritten) -> Result<Probed>;

    /// The launch of a rewritten kernel in place of `original`.
    fn launch_of(&mut self, original: &Launch, rewritten: &Rewritten) -> Launch;

    /// The net time of each launch, interleaved with the others, or why it has none. Outputs aren't checked.
    fn time(
        &mut self,
        plan: &Comparison,
        launches: &[Launch],
        scratch: &[Buffer],
    ) -> Result<Vec<Result<Micros, String>>>;

    /// The same for a comparison of built-in kernels, on buffers of its own.
    fn time_built_in(&mut self, comparison: &Comparison) -> Result<Vec<Result<Micros, String>>>;

    /// Makes a built-in module ready to launch.
    fn load(&mut self, module: Module) -> ModuleId;

    /// The text of a line that a module was compiled from, if it is still there.
    fn source_line(&mut self, module: ModuleId, file: &str, line: u32) -> Option<String>;
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Probed {
    /// The first scratch buffer.
    pub words: Vec<u64>,
    /// False if the rewritten kernel's outputs differ from the plain one's, and the plain one's don't vary.
    pub outputs_agree: bool,
}

//! Reading users' files within a limit, and writing so that nothing is lost.

pub(crate) mod input;
pub(crate) mod muted;
pub(crate) mod output;
pub(crate) mod outputs;

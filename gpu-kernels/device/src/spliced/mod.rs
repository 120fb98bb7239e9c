//! For device functions that are spliced into another module's kernel. They are given raw addresses, and can declare
//! no variable, so the host declares one table for them: `warpwatch_table`, in constant memory.

#[cfg_attr(target_arch = "nvptx64", path = "ptx.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "cpu.rs")]
mod backend;

pub use backend::*;

/// The state space that a generic address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Global,
    Shared,
    Local,
}

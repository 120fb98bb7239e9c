//! What the compiler really made: facts about kernels, read from their PTX and SASS.
//!
//! Nothing here does I/O, except through [`Tools`](crate::source::Tools).

mod arch;
mod banks;
mod census;
mod cubin;
mod diff;
mod facts;
mod findings;
mod graph;
mod instruction;
mod listing;
mod names;
mod occupancy;
mod ptx;
mod read;
mod sass;
mod summary;
mod usage;

pub(crate) use arch::Arch;
pub(crate) use banks::conflict_degree;
pub(crate) use cubin::target as cubin_target;
pub(crate) use diff::{Difference, differences, listing_diff};
pub(crate) use facts::{FindError, Gap, KernelFacts, ModuleFacts, Param, ParamKind, Variable};
pub(crate) use findings::CODE_FINDINGS;
pub use occupancy::{Limiter, Occupancy};
pub(crate) use occupancy::{Resources, occupancy};
pub(crate) use ptx::notes::Note;
pub(crate) use read::{arch_for, read, signatures};
pub use summary::{Class, CodeSummary, Instructions, Loop, SharedAccess, Unknown, Width};
pub(crate) use usage::{Field, Usage};

use crate::units::Dim3;

/// The part of a launch that decides occupancy and bank conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub block: Dim3,
    /// Bytes for each block.
    pub dynamic_shared: u32,
}

/// Such as "1 block" or "2 blocks".
pub(crate) fn count(number: u32, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// Sizes past 32 bits come only from damaged files, and are beyond every limit anyway.
fn narrow(size: u64) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests;

//! Turns results into text. Nothing here does I/O or knows CUDA.

pub(crate) mod bencher;
pub(crate) mod csv;
mod digest;
pub(crate) mod markdown;
pub(crate) mod nvbench;
mod outline;
pub(crate) mod terminal;
pub(crate) mod wording;

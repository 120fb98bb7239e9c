//! Turns results into text. Nothing here does I/O or knows CUDA.

pub(crate) mod bencher;
mod chart;
pub(crate) mod csv;
mod digest;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod nvbench;
mod outline;
mod pictures;
pub(crate) mod terminal;
pub(crate) mod wording;

/// How the results got here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Measured,
    Saved,
}

//! Turns results into text. Nothing here does I/O or knows CUDA.

pub(crate) mod terminal;

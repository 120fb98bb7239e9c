//! How much a bench file may ask for. Each limit is far above real use, and docs/bench-file.md lists them.

use crate::base::units::Bytes;

pub(crate) const MAX_FILE_SIZE: Bytes = Bytes(1 << 20);
pub(crate) const MAX_BUFFER_SIZE: Bytes = Bytes(1 << 40);
/// For each of params, buffers and kernels.
pub(crate) const MAX_ITEMS: usize = 1000;
/// Configurations times kernels.
pub(crate) const MAX_LAUNCHES: usize = 100_000;
/// Configurations times the file's size. Every configuration holds all that the file says.
pub(crate) const MAX_SWEEP_SIZE: Bytes = Bytes(256 << 20);
/// The configurations of one run, times the values in each. A value takes far more memory than its text.
pub(crate) const MAX_VALUES: usize = 3_000_000;
/// A long name or text counts as one more value for each this many bytes.
pub(crate) const BYTES_PER_VALUE: usize = 100;
/// For each word of a choice.
pub(crate) const MAX_WORD_LENGTH: usize = 1000;
pub(crate) const MAX_EXPRESSION_LENGTH: usize = 1000;
pub(crate) const MAX_EXPRESSION_DEPTH: usize = 32;

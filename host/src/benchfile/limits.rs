//! How much a bench file may ask for. Each limit is far above real use, and docs/bench-file.md lists them.

use crate::units::Bytes;

pub(super) const MAX_FILE_SIZE: Bytes = Bytes(1 << 20);
pub(super) const MAX_BUFFER_SIZE: Bytes = Bytes(1 << 40);
/// For each of params, buffers and kernels.
pub(super) const MAX_ITEMS: usize = 1000;
/// Configurations times kernels.
pub(super) const MAX_LAUNCHES: usize = 100_000;
pub(super) const MAX_EXPRESSION_LENGTH: usize = 1000;
pub(super) const MAX_EXPRESSION_DEPTH: usize = 32;

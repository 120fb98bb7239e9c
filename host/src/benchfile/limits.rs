//! How much a bench file may ask for. Each limit is far above real use, and docs/bench-file.md lists them.

use super::diagnostic::{BenchText, Checked, Diagnostic};
use super::spec::Spec;
use crate::base::units::Bytes;

pub(super) const MAX_FILE_SIZE: Bytes = Bytes(1 << 20);
pub(super) const MAX_BUFFER_SIZE: Bytes = Bytes(1 << 40);
/// For each of params, buffers and kernels.
pub(super) const MAX_ITEMS: usize = 1000;
/// Configurations times kernels.
const MAX_LAUNCHES: usize = 100_000;
/// Configurations times the file's size. Every configuration holds all that the file says.
const MAX_SWEEP_SIZE: Bytes = Bytes(256 << 20);
pub(super) const MAX_EXPRESSION_LENGTH: usize = 1000;
pub(super) const MAX_EXPRESSION_DEPTH: usize = 32;

pub(super) fn check_sweep(spec: &Spec, file: &BenchText) -> Checked<()> {
    let Some(&last) = spec.params.swept().last() else { return Ok(()) };
    let times = |each: usize| spec.params.configurations().saturating_mul(each);
    let rule = if times(spec.kernels.len()) > MAX_LAUNCHES {
        format!("configurations × kernels may be at most {MAX_LAUNCHES}")
    } else if times(file.text.len()) as u64 > MAX_SWEEP_SIZE.0 {
        format!("configurations × the file's size may be at most {MAX_SWEEP_SIZE}")
    } else {
        return Ok(());
    };
    let mistake = Diagnostic::at(spec.params.span(last), format!("this sweep is too large: {rule}"));
    Err(mistake.help("shorten the lists in [params]"))
}

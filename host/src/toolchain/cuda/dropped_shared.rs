//! Finds shared memory that nvcc removes so early that the PTX doesn't even declare it.

use std::collections::HashSet;

use crate::base::arch::Arch;
use crate::base::module::{Image, Module};
use crate::code::{self, KernelFacts};
use crate::ptx::notes::Note;
use crate::toolchain::cpp::Source;
use crate::toolchain::tools::Tools;

const KEYWORD: &str = "__shared__";

/// The notes to add to `ptx`. Only an unoptimised build can confirm a loss, and it is made only on suspicion.
pub(super) fn notes(
    source: &str,
    ptx: &str,
    arch: Arch,
    unoptimised: impl FnOnce() -> Option<Image>,
) -> String {
    if !source.contains(KEYWORD) {
        return String::new();
    }
    let kernels =
        |image| code::signatures(&Module::new("", image), arch, &Tools::find()).map(|facts| facts.kernels);
    let source = Source::alone(source);
    let is_suspect = |kernel: &&KernelFacts| {
        let definition = source.kernel(&kernel.name, kernel.params.len());
        !kernel.names_shared() && definition.is_some_and(|it| it.mentions(|token| token == KEYWORD))
    };
    let optimised = kernels(Image::Ptx(ptx.into())).unwrap_or_default();
    let suspects: HashSet<_> = optimised.iter().filter(is_suspect).map(|kernel| &kernel.symbol).collect();
    if suspects.is_empty() {
        return String::new();
    }
    let as_written = unoptimised().and_then(|image| kernels(image).ok()).unwrap_or_default();
    let confirmed = as_written
        .iter()
        .filter(|kernel| kernel.static_shared_bytes > 0 && suspects.contains(&kernel.symbol));
    confirmed.map(|kernel| Note::DroppedShared(kernel.static_shared_bytes).line(&kernel.symbol)).collect()
}

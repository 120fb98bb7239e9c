//! Finds shared memory that nvcc removes so early that the PTX doesn't even declare it.

use std::collections::HashSet;

use crate::base::arch::Arch;
use crate::base::module::{Image, Module};
use crate::code::{self, KernelFacts};
use crate::ptx::notes::Note;
use crate::toolchain::tools::Tools;

const KEYWORD: &str = "__shared__";

/// The notes to add to `ptx`. Only an unoptimised build can confirm a loss, and it is made only on suspicion.
pub(super) fn notes(
    source: &str,
    ptx: &str,
    arch: Arch,
    unoptimised: impl FnOnce() -> Option<Image>,
) -> String {
    let kernels =
        |image| code::signatures(&Module::new("", image), arch, &Tools::find()).map(|facts| facts.kernels);
    let is_suspect = |kernel: &&KernelFacts| {
        let own_name = kernel.name.split('<').next().and_then(|path| path.rsplit("::").next());
        !kernel.names_shared()
            && own_name.is_some_and(|name| bodies(source, name).any(|body| body.contains(KEYWORD)))
    };
    let optimised =
        source.contains(KEYWORD).then(|| kernels(Image::Ptx(ptx.into())).ok()).flatten().unwrap_or_default();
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

/// Roughly, the text of each function of this name.
fn bodies<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    source.match_indices(name).filter_map(move |(at, _)| {
        let rest = source[at + name.len()..].trim_start().strip_prefix('(')?;
        let body = rest[rest.find(['{', ';'])?..].strip_prefix('{')?;
        let mut depth = 1;
        body.split(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        })
        .next()
    })
}

//! The PTX that `cargo xtask build-ptx` made from `gpu-kernels`.

use crate::base::module::{Image, Module};

macro_rules! embedded {
    ($($name:ident)*) => {$(
        pub(crate) fn $name() -> Module {
            let ptx = include_str!(concat!("../../../ptx/", stringify!($name), ".ptx"));
            Module::new(concat!("built-in ", stringify!($name)), Image::Ptx(ptx.to_owned()))
        }
    )*};
}

embedded!(timing rates support launch_order dead_code bank_conflicts block_size block_size_sm_75);
embedded!(between_ticks kept_lines tensor_sm_75 tensor_sm_80 tensor_sm_90a);

/// Every built-in kernel once, but for those that depend on the chip: the tensor peaks', the stamps for a coarse
/// timer and those for kept lines. `block_size` needs sm_80.
pub(crate) fn all() -> Vec<Module> {
    vec![launch_order(), dead_code(), bank_conflicts(), block_size(), timing(), rates(), support()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_experiments_name_their_own_source_and_can_do_without() {
        for module in [launch_order(), dead_code(), bank_conflicts(), block_size(), block_size_sm_75()] {
            let [with, without] = [&module, &module.without_lines()]
                .map(|it| String::from_utf8_lossy(it.image.bytes()).into_owned());
            let files: Vec<_> = with.lines().filter(|line| line.starts_with("\t.file")).collect();
            let is_carried = |file: &&str| {
                gpu_kernels::SOURCES.iter().any(|(path, _)| file.ends_with(&format!("\"{path}\"")))
            };
            assert!(!files.is_empty() && files.iter().all(is_carried), "{files:?}");
            assert!(!without.contains(".loc\t") && !without.contains(".file"));
            assert_eq!(with.matches(';').count(), without.matches(';').count());
        }
    }
}

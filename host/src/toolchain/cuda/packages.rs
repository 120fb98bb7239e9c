//! Which package has a header or a library that a build lacks.

/// How a header's or a library's name starts, its wheel, and its package in NVIDIA's repositories.
const PACKAGES: [(&str, &str, &str); 14] = [
    ("cublas", "nvidia-cublas", "libcublas-dev"),
    ("cufft", "nvidia-cufft", "libcufft-dev"),
    ("curand", "nvidia-curand", "libcurand-dev"),
    ("cusolver", "nvidia-cusolver", "libcusolver-dev"),
    ("cusparse", "nvidia-cusparse", "libcusparse-dev"),
    ("npp", "nvidia-npp", "libnpp-dev"),
    ("cudnn", "nvidia-cudnn-cu13", "libcudnn9-dev-cuda-13"),
    ("nccl", "nvidia-nccl-cu13", "libnccl-dev"),
    ("nvtx", "nvidia-nvtx", "cuda-nvtx"),
    ("cub/", "nvidia-cuda-cccl", "cuda-cccl"),
    ("thrust/", "nvidia-cuda-cccl", "cuda-cccl"),
    ("cuda/", "nvidia-cuda-cccl", "cuda-cccl"),
    ("cudart", "nvidia-cuda-runtime", "cuda-cudart-dev"),
    ("cudadevrt", "nvidia-cuda-runtime", "cuda-cudart-dev"),
];

/// A line to add to a compiler's log, or nothing.
pub(super) fn advice(log: &str) -> String {
    let header =
        || log.lines().find_map(|line| line.split_once(": No such file or directory"))?.0.rsplit(' ').next();
    let library = || log.split_once("cannot find -l")?.1.split([':', ' ', '\n']).next();
    let symbol = || log.split_once("undefined reference to `")?.1.split('\'').next();
    let package_of = |name: &str| PACKAGES.iter().find(|(start, ..)| name.starts_with(start));
    if let Some(name) = library().or_else(header) {
        return match package_of(name) {
            Some((start, wheel, package)) => {
                let setup = if *start == "cublas" { "run `cargo xtask setup --cublas`, or " } else { "" };
                format!(
                    "\nif {name} is spelled right, it isn't installed: {setup}install {package} from NVIDIA's repository, or {wheel} with pip"
                )
            }
            None if name.starts_with("cutlass/") || name.starts_with("cute/") => {
                format!(
                    "\n{name} is part of CUTLASS, which pip has as nvidia-cutlass; name its folder in `include`"
                )
            }
            None if name.starts_with("helper_") => {
                format!("\n{name} is in the Common folder of NVIDIA's cuda-samples; name that in `include`")
            }
            None if ["torch/", "ATen/", "c10/"].iter().any(|start| name.starts_with(start)) => {
                format!(
                    "\n{name} is PyTorch's; move the kernels to a file that doesn't need its binding code"
                )
            }
            None => String::new(),
        };
    }
    let is_drivers =
        |name: &str| name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let flag = |name: &str| match name {
        _ if name.starts_with("cublasLt") => Some("cublasLt"),
        _ if is_drivers(name) => Some("cuda"),
        _ => package_of(name).map(|(start, ..)| *start),
    };
    symbol().and_then(flag).map(|library| format!("\nadd \"-l{library}\" to `flags`")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_names_its_package_or_its_flag() {
        assert!(
            advice("k.cu:4:10: fatal error: cublas_v2.h: No such file or directory\n")
                .contains("setup --cublas")
        );
        assert!(
            advice("/usr/bin/ld: cannot find -lcufft: No such file or directory").contains("libcufft-dev")
        );
        assert!(
            advice("k.cu:(.text+0x1): undefined reference to `cublasSgemm_v2'")
                .ends_with("\"-lcublas\" to `flags`")
        );
        assert_eq!(advice("k.cu:1:10: fatal error: mine.h: No such file or directory"), "");
    }
}

//! How a test steers the GPU, and how it learns what happened.

use std::fs::File;
use std::io::Write;

/// The number in an environment variable.
pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect("a setting is a number"))
}

pub fn cuda_version() -> u64 {
    setting("GPU_CUDA", 13000)
}

/// True once, in whichever process removes the file that `GPU_STALL` names.
pub fn is_due_to_stall() -> bool {
    std::env::var_os("GPU_STALL").is_some_and(|path| std::fs::remove_file(path).is_ok())
}

/// Adds a line to the file that `GPU_LOG` names.
pub fn log(line: &str) {
    if let Some(path) = std::env::var_os("GPU_LOG") {
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

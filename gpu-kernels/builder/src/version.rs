//! Raises the PTX version for instructions of inline assembly, which LLVM doesn't look at.

/// The first that has `stacksave`.
const WITH_STACKSAVE: &str = ".version 7.3";

pub fn raise(ptx: String) -> String {
    match ptx.lines().find(|line| line.starts_with(".version ")) {
        Some(own) if own < WITH_STACKSAVE && ptx.contains("stacksave") => {
            ptx.replacen(own, WITH_STACKSAVE, 1)
        }
        _ => ptx,
    }
}

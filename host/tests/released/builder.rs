//! `warpwatch-builder`. Neither type is `non_exhaustive`, so a new field or variant would break a program too.

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};

use warpwatch_builder::{Build, Error};

use crate::Auto;

#[test]
fn a_build_is_a_plain_struct() {
    implements!(Build: Auto, Debug);
    let flags = [String::from("--locked")];
    let build = Build {
        manifest: Path::new("Cargo.toml"),
        target_dir: Path::new(""),
        arch: "sm_75",
        cargo_args: &flags,
        rustc_args: &[],
    };
    let ptx: Result<String, Error> = build.ptx();
    assert!(matches!(ptx, Err(Error::File { .. })), "an empty path names no folder");
}

#[test]
fn errors_keep_exactly_their_variants() {
    implements!(Error: Send, Sync, Unpin, std::error::Error);
    let cause = || io::Error::other("why");
    let errors = [
        Error::Start { program: String::from("cargo"), cause: cause() },
        Error::NoRustSrc(String::from("why")),
        Error::Compile(String::from("why")),
        Error::File { path: PathBuf::new(), cause: cause() },
    ];
    for error in errors {
        let why = match &error {
            Error::Start { cause, .. } | Error::File { cause, .. } => cause.to_string(),
            Error::NoRustSrc(why) | Error::Compile(why) => why.clone(),
        };
        assert!(error.to_string().contains(&why));
    }
}

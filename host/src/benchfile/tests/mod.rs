//! Each test writes a bench file beside the fixtures in tests/benchfile, and loads it.

mod arguments;
mod buffers;
mod choices;
mod conversions;
mod expressions;
mod init;
mod limits;
mod mistakes;
mod programs;
mod require;
mod sweeps;
mod with_tools;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Bench, BenchFile, Options};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::plan::{Launch, Part, Value, Work};
use crate::toolchain::Tools;

/// A valid file, which most tests edit.
const SCALE: &str = r#"
[params]
n = 1024

[buffers]
x = { type = "f32", len = "n", fill = "random" }
y = { type = "f32", len = "n", output = true }

[[kernel]]
name = "scale"
source = "kernels.ptx"
grid = "n / 256"
block = 256
args = ["x", "y", "u32:n"]
"#;

/// `SCALE` with each piece of text replaced.
#[track_caller]
fn edited(edits: &[(&str, &str)]) -> String {
    let mut text = SCALE.to_owned();
    for (old, new) in edits {
        assert!(text.contains(old), "there is no {old} to replace");
        text = text.replacen(old, new, 1);
    }
    text
}

/// `SCALE`, launching another of the fixture's kernels.
fn calling(entry: &str, args: &str) -> String {
    edited(&[("\"scale\"", &format!("\"{entry}\"")), ("[\"x\", \"y\", \"u32:n\"]", args)])
}

fn options() -> Options {
    Options { overrides: Vec::new(), shard: None }
}

fn load(path: &Path, options: &Options, tools: &Tools) -> Result<Bench> {
    BenchFile::read(path, options)?.expand(Arch::new(9, 0), tools)
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for name in ["kernels.ptx", "kernels.cu"] {
            folder.write(name, fs::read(fixtures().join("benchfile").join(name)).unwrap());
        }
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// A .npy file, given its header's dtype, order and shape.
    fn write_npy(&self, name: &str, (descr, fortran, shape): (&str, &str, &str), data: &[u8]) {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");
        self.write(name, [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat());
    }

    fn load_with(&self, text: &str, options: &Options) -> Result<Bench> {
        load(&self.write("bench.toml", text), options, &Tools::default())
    }

    #[track_caller]
    fn load(&self, text: &str) -> Bench {
        match self.load_with(text, &options()) {
            Ok(bench) => bench,
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    fn refuses(&self, text: &str, phrases: &[&str]) {
        let Err(Error::Input(message)) = self.load_with(text, &options()) else {
            panic!("this loaded: {text}")
        };
        for phrase in phrases {
            assert!(message.contains(phrase), "there is no `{phrase}` in:\n{message}");
        }
    }
}

#[track_caller]
fn loaded(text: &str) -> Bench {
    Folder::new().load(text)
}

#[track_caller]
fn refused(text: &str, phrases: &[&str]) {
    Folder::new().refuses(text, phrases);
}

#[track_caller]
fn launch(text: &str) -> Launch {
    work(text).listed()[0].clone()
}

#[track_caller]
fn work(text: &str) -> Work {
    loaded(text).comparisons[0].kernels[0].work.clone()
}

fn bytes(bytes: impl Into<Vec<u8>>) -> Value {
    Value(vec![Part::Bytes(bytes.into())])
}

fn address(buffer: &str) -> Part {
    Part::Address(buffer.to_owned())
}

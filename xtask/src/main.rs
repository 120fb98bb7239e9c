//! Build tasks: `cargo xtask --help`.

mod build_ptx;

use std::path::Path;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile gpu-kernels to host/ptx
    BuildPtx(build_ptx::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::BuildPtx(args) => build_ptx::run(args),
    }
}

/// The top of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the checkout")
}

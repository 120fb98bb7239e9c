//! Build tasks: `cargo xtask --help`.

mod bench;
mod build_ptx;
mod dist;
mod setup;

use std::path::Path;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile gpu-kernels to host/ptx
    BuildPtx(build_ptx::Args),
    /// Install NVIDIA's compilers and binary tools for this user
    Setup(setup::Args),
    /// Prepare a folder whose run.sh measures the kernels and the timer beside their rivals
    Bench,
    /// Build the release archive and the Python wheel, and print the archive's path
    Dist(dist::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::BuildPtx(args) => build_ptx::run(args),
        Task::Setup(args) => setup::run(args),
        Task::Bench => bench::run(),
        Task::Dist(args) => dist::run(args),
    }
}

/// The top of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the checkout")
}

//! Packs a release: an archive of the binary, its man pages and completions, the docs and the examples, and a wheel.

use std::path::Path;
use std::{env, fs};

use anyhow::Context;
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub struct Args {
    /// Cargo's profile. `dev` tries the packing out without the wait for an optimised build
    #[arg(long, default_value = "release")]
    profile: String,
}

pub fn run(Args { profile }: Args) -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(crate::root());
    let target = crate::root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let name = format!("warpwatch-{}-{}-linux", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let dist = target.join("dist");
    let archive = format!("{name}.tar.gz");
    let tree = dist.join(&name);

    // With the Python package selected too, the dependencies have the wheel's features, and one library serves both.
    let command = ["--package", "warpwatch", "--package", "warpwatch-python", "--bin", "warpwatch"];
    cmd!(shell, "cargo build --profile {profile} --locked {command...} --target-dir {target}").run()?;
    let built = target.join(if profile == "dev" { "debug" } else { &profile });
    shell.remove_path(&tree)?;
    let binary = shell.create_dir(tree.join("bin"))?.join("warpwatch");
    shell.copy_file(built.join("warpwatch"), &binary)?;
    cmd!(shell, "{binary} manual {tree}/share").run()?;

    // Only what git tracks, so that nothing built or left lying in these folders is shipped.
    let tracked = cmd!(shell, "git ls-files -z README.md CHANGELOG.md LICENSE docs examples").read()?;
    for file in tracked.split_terminator('\0') {
        let copy = tree.join(file);
        shell.create_dir(copy.parent().unwrap_or(&tree))?;
        shell.copy_file(file, copy)?;
    }

    // The archive appears whole or not at all, and holds nothing of who packed it or when.
    let draft = dist.join(format!("{archive}.partial"));
    let committed = cmd!(shell, "git log -1 --format=%ct").read()?;
    let anonymous = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=rX"];
    cmd!(shell, "tar -czf {draft} {anonymous...} --mtime=@{committed} -C {dist} {name}").run()?;
    fs::rename(draft, dist.join(&archive))?;
    eprintln!("The wheel is {}", dist.join(wheel(&shell, &target, &dist, &profile)?).display());
    println!("{}", dist.join(archive).display());
    Ok(())
}

/// Builds the Python package into `folder`, and gives the wheel's name.
pub fn wheel(shell: &Shell, target: &Path, folder: &Path, profile: &str) -> anyhow::Result<String> {
    let drafts = folder.join("wheel.partial");
    shell.remove_path(&drafts)?;
    let pip = ["-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"];
    cmd!(shell, "python3 {pip...} --wheel-dir {drafts} ./host/python")
        .env("CARGO_TARGET_DIR", target)
        .env("MATURIN_PEP517_ARGS", format!("--profile {profile}"))
        .run()
        .context(
            "pip couldn't build the wheel; it needs Python 3.10 or later, and a package index for maturin",
        )?;
    let built = fs::read_dir(&drafts)?.next().context("pip left no wheel")??;
    fs::rename(built.path(), folder.join(built.file_name()))?;
    shell.remove_path(drafts)?;
    Ok(built.file_name().to_string_lossy().into_owned())
}

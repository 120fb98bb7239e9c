//! Packs a release: the binary, its man pages and completions, the docs and the examples.

use std::{env, fs};

use xshell::{Shell, cmd};

pub fn run() -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(crate::root());
    let target = crate::root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let name = format!("warpwatch-{}-{}-linux", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let (dist, archive) = (target.join("dist"), format!("{name}.tar.gz"));
    let tree = dist.join(&name);

    cmd!(shell, "cargo build --release --locked --package warpwatch --target-dir {target}").run()?;
    shell.remove_path(&tree)?;
    let binary = shell.create_dir(tree.join("bin"))?.join("warpwatch");
    shell.copy_file(target.join("release/warpwatch"), &binary)?;
    cmd!(shell, "{binary} manual {tree}/share").run()?;

    // Only what git tracks, so that nothing built or left lying in these folders is shipped.
    let tracked = cmd!(shell, "git ls-files -z README.md LICENSE docs examples").read()?;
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
    println!("{}", dist.join(archive).display());
    Ok(())
}

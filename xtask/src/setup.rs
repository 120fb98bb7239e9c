//! Installs NVIDIA's compilers and binary tools from their wheels, with no root and no GPU.

use std::fs;

use anyhow::Context;
use xshell::{Shell, cmd};

/// Whatever writes PTX keeps to CUDA 13.0, since a driver refuses PTX newer than itself.
/// nvdisasm and cuobjdump only read, and their wheels start later.
const WHEELS: [&str; 8] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-nvdisasm==13.2.86",
    "nvidia-cuda-cuobjdump==13.2.86",
];

pub fn run() -> anyhow::Result<()> {
    let data =
        dirs::data_dir().context("there is no home folder; set HOME or XDG_DATA_HOME")?.join("warpwatch");
    let (installed, wanted) = (data.join("cuda"), WHEELS.join("\n"));
    fs::create_dir_all(&data).with_context(|| format!("can't create {}", data.display()))?;
    let lock = fs::File::create(data.join("setup.lock"))?;
    lock.lock()?;
    if fs::read_to_string(installed.join("wheels.txt")).ok().as_ref() != Some(&wanted) {
        // The tools appear whole or not at all.
        let draft = data.join("cuda.partial");
        let shell = Shell::new()?;
        shell.remove_path(&draft)?;
        cmd!(
            shell,
            "python3 -m pip install --quiet --no-deps --only-binary :all: --target {draft} {WHEELS...}"
        )
        .run()
        .context("pip couldn't install NVIDIA's wheels; it needs python3, pip and a package index")?;
        shell.write_file(draft.join("wheels.txt"), wanted)?;
        shell.remove_path(&installed)?;
        fs::rename(draft, &installed)?;
    }
    println!("The CUDA tools are in {}", installed.join("nvidia/cu13/bin").display());
    Ok(())
}

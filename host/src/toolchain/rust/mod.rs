//! Builds Rust kernels: a crate as it stands, or a single file in a crate made for it.

mod build_folder;
mod error;
mod manifest;

use std::env;
use std::path::{Path, PathBuf};

use warpwatch_builder::{Build, Inputs, LINE_INFO, compiler_version};

use self::build_folder::{BuildFolder, write_if_changed};
use self::error::RustError;
use super::cache::{Dependencies, Key, Made};
use super::options::BuildOptions;

pub(super) fn build_crate(manifest: &Path, options: &BuildOptions) -> Result<String, RustError> {
    if !manifest.is_file() {
        return Err(RustError::NoManifest);
    }
    let dependencies = manifest::dependencies(manifest);
    if let Some(real) = dependencies.iter().find(|each| each.package == "cuda_std") {
        return Err(RustError::CudaStd { manifest: real.manifest.clone(), name: real.name.clone() });
    }
    let folder = BuildFolder::open()?;
    let mut settings = Vec::new();
    // A patch that nothing uses would still be written to the user's lock file.
    if dependencies.iter().any(|each| each.package == "warpwatch-device" && each.is_from_registry) {
        settings.push(format!("patch.crates-io.warpwatch-device.path={}", quoted(&folder.device)));
    }
    build(&folder, &std::path::absolute(manifest).map_err(RustError::Unreadable)?, settings, options)
}

pub(super) fn build_file(path: &Path, text: &str, options: &BuildOptions) -> Result<String, RustError> {
    let folder = BuildFolder::open()?;
    let path = path.canonicalize().map_err(RustError::Unreadable)?;
    let name = format!("kernel_{:016x}", xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes()));
    let package = folder.root.join("crates").join(&name);
    // A file that isn't a crate root of its own becomes a module of one.
    let is_root = text.contains("no_std)]") || text.contains("no_std]");
    let root = if is_root { path.clone() } else { package.join("lib.rs") };
    let features =
        "#![feature(abi_ptx, asm_experimental_arch, core_float_math, portable_simd, stdarch_nvptx)]";
    let wrapper = format!(
        "{features}\n#![allow(unused_features)]\nextern crate warpwatch_device;\n#[path = {path:?}]\npub mod kernels;\n"
    );
    // Edition 2024 refuses this attribute unless it is marked unsafe.
    let edition = if text.contains("#[no_mangle]") { 2021 } else { 2024 };
    let manifest = format!(
        "[package]\nname = \"{name}\"\nedition = \"{edition}\"\n[lib]\npath = {}\n[dependencies]\n\
         warpwatch-device = {{ path = {}, default-features = {} }}\n[workspace]\n",
        quoted(&root),
        quoted(&folder.device),
        !text.contains("#[panic_handler]"),
    );
    for (file, contents) in [("lib.rs", wrapper), ("Cargo.toml", manifest)] {
        write_if_changed(&package.join(file), contents.as_bytes())
            .map_err(RustError::unwritable(&package))?;
    }
    build(&folder, &package.join("Cargo.toml"), Vec::new(), options)
}

/// `settings` are for cargo's `--config`. Cargo runs only if something that the last such build read has changed.
fn build(
    folder: &BuildFolder,
    manifest: &Path,
    mut settings: Vec<String>,
    options: &BuildOptions,
) -> Result<String, RustError> {
    for (name, value) in &options.defines {
        settings.push(format!("env.{name}.value={}", toml::Value::from(value.as_str())));
        settings.push(format!("env.{name}.force=true"));
    }
    let build = Build {
        manifest,
        target_dir: &folder.root.join("target"),
        arch: &options.arch.to_string(),
        cargo_args: &settings
            .into_iter()
            .flat_map(|setting| ["--config".into(), setting])
            .collect::<Vec<_>>(),
        rustc_args: &[&LINE_INFO.map(String::from), &options.flags[..]].concat(),
    };
    let [ptx] = key(&build)?.get_or(|| {
        let (ptx, inputs) = build.afresh(&folder.device)?;
        Ok::<_, RustError>(Made { outputs: [ptx.into_bytes()], read: dependencies_of(inputs, options) })
    })?;
    Ok(String::from_utf8_lossy(&ptx).into_owned())
}

/// What decides a build besides the files that rustc reads. The builder and the device library are in this program.
fn key(build: &Build) -> Result<Key, RustError> {
    let is_setting = |name: &str| name.starts_with("CARGO") || name.starts_with("RUSTC");
    let mut settings: Vec<_> =
        env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())).collect();
    settings.sort();
    let here = env::current_dir().unwrap_or_default();
    let homes =
        here.ancestors().map(Path::to_owned).chain(dirs::home_dir()).map(|folder| folder.join(".cargo"));
    let homes = homes.chain(env::var_os("CARGO_HOME").map(PathBuf::from));
    let configs = homes.flat_map(|home| ["config", "config.toml"].map(|name| home.join(name)));
    let locks = build.manifest.ancestors().skip(1).map(|folder| folder.join("Cargo.lock"));
    let files: Vec<_> = configs.chain(locks).filter(|file| file.is_file()).collect();
    let key = Key::of_tool(&env::current_exe().unwrap_or_default()).with(compiler_version()?);
    Ok(key
        .with(format!("{build:?} {:?} {settings:?}", build.manifest.canonicalize().ok()))
        .with_files(&files))
}

fn dependencies_of(inputs: Inputs, options: &BuildOptions) -> Dependencies {
    let is_in_key = |variable: &String| {
        variable.starts_with("CARGO") || options.defines.iter().any(|(name, _)| name == variable)
    };
    Dependencies {
        is_incomplete: inputs.is_incomplete || !inputs.variables.iter().all(is_in_key),
        linked: inputs.files.into_iter().collect(),
        // Cargo would run one that turned up.
        names: ["build.rs".to_owned()].into(),
        folders: inputs.packages,
        ..Dependencies::default()
    }
}

fn quoted(path: &Path) -> toml::Value {
    path.to_string_lossy().as_ref().into()
}

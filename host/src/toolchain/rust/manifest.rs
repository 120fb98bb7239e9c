//! What a kernel crate depends on, as its manifests say. Cargo reports those that can't be read.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

pub(super) struct Dependency {
    /// The manifest that says which package it is.
    pub manifest: PathBuf,
    /// What the code calls it.
    pub name: String,
    pub package: String,
    pub is_from_registry: bool,
    folder: Option<PathBuf>,
}

/// Those of the crate, and of each crate that it reaches by `path`.
pub(super) fn dependencies(manifest: &Path) -> Vec<Dependency> {
    let mut all = Vec::new();
    let mut seen = HashSet::new();
    let mut pending = vec![manifest.to_owned()];
    while let Some(manifest) = pending.pop() {
        if let Some(manifest) = manifest.canonicalize().ok().filter(|real| seen.insert(real.clone())) {
            let own = direct(&manifest);
            pending.extend(own.iter().filter_map(|each| Some(each.folder.as_ref()?.join("Cargo.toml"))));
            all.extend(own);
        }
    }
    all
}

fn direct(manifest: &Path) -> Vec<Dependency> {
    let Some(table) = read(manifest) else { return Vec::new() };
    let targets = table.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let sections = targets.chain([&table]).filter_map(|section| section.get("dependencies")?.as_table());
    let dependency = |(name, entry): (&String, &Value)| {
        if entry.get("workspace").is_some() {
            inherited(manifest, name)
        } else {
            Some(declared(manifest, name, entry))
        }
    };
    sections.flatten().filter_map(dependency).collect()
}

fn inherited(member: &Path, name: &str) -> Option<Dependency> {
    member.ancestors().skip(1).find_map(|folder| {
        let manifest = folder.join("Cargo.toml");
        Some(declared(&manifest, name, read(&manifest)?.get("workspace")?.get("dependencies")?.get(name)?))
    })
}

fn declared(manifest: &Path, name: &str, entry: &Value) -> Dependency {
    let text = |key| entry.get(key).and_then(Value::as_str);
    Dependency {
        manifest: manifest.to_owned(),
        name: name.to_owned(),
        package: text("package").unwrap_or(name).to_owned(),
        is_from_registry: text("path").is_none() && text("git").is_none(),
        folder: text("path").map(|path| manifest.with_file_name(path)),
    }
}

fn read(manifest: &Path) -> Option<Value> {
    fs::read_to_string(manifest).ok()?.parse::<Table>().ok().map(Value::Table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_found_under_any_name_and_through_paths_and_workspaces() {
        let root = tempfile::tempdir().unwrap();
        let manifests = [
            ("", "[workspace.dependencies]\ngpu = { package = 'cuda_std', git = 'somewhere' }"),
            (
                "a",
                "\u{feff}[dependencies]\r\nb = { path = '../b' }\r\ncuda_std = { package = 'warpwatch-device' }",
            ),
            ("b", "[target.'cfg(all())'.dependencies]\ngpu.workspace = true\na.path = '../a'"),
        ];
        for (folder, text) in manifests {
            fs::create_dir_all(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join("Cargo.toml"), text).unwrap();
        }
        let found = dependencies(&root.path().join("a/Cargo.toml"));
        let mut found: Vec<_> =
            found.iter().map(|each| (&*each.name, &*each.package, each.is_from_registry)).collect();
        found.sort();
        let renamed = [("cuda_std", "warpwatch-device", true), ("gpu", "cuda_std", false)];
        assert_eq!(found, [[("a", "a", false), ("b", "b", false)], renamed].concat());
    }
}

use std::cell::Cell;
use std::os::unix::fs::symlink;
use std::time::Duration;

use tempfile::TempDir;

use super::*;

/// A cache, and a tool that reads `late/sub/a.h`, having searched `early` first.
struct Project {
    home: TempDir,
    builds: Cell<u32>,
}

impl Project {
    fn new() -> Self {
        let project = Self { home: TempDir::new().unwrap(), builds: Cell::new(0) };
        project.write("v1/sub/a.h", "#include \"../up.h\"\n#if __has_include(<maybe.h>)\n");
        symlink(project.path("v1"), project.path("late")).unwrap();
        assert!(project.builds_again() && !project.builds_again());
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn builds_while(&self, meanwhile: impl FnOnce()) -> bool {
        let before = self.builds.get();
        let make = || {
            self.builds.set(before + 1);
            meanwhile();
            let folders = ["deep/early", "late"].map(|name| self.path(name));
            let read = Dependencies::of_headers(vec![self.path("late/sub/a.h")], folders.into());
            Ok::<_, ()>(Made { outputs: [b"code".into(), vec![0]], read })
        };
        let made = Key::default().entry_in(Some(&self.path("cache")), make).unwrap();
        assert_eq!(made.outputs, [b"code".to_vec(), vec![0]]);
        self.builds.get() > before
    }

    fn builds_again(&self) -> bool {
        self.builds_while(|| {})
    }
}

#[test]
fn a_header_that_appears_where_one_was_looked_for_is_noticed() {
    let project = Project::new();
    for name in ["deep/early/sub/a.h", "deep/early/maybe.h", "deep/up.h", "v1/sub/maybe.h"] {
        project.write(name, "");
        assert!(project.builds_again() && !project.builds_again(), "{name}");
    }
    project.write("deep/early/results.json", "");
    assert!(!project.builds_again());
}

#[test]
fn a_repointed_link_is_noticed() {
    let project = Project::new();
    project.write("v2/sub/a.h", "other");
    fs::remove_file(project.path("late")).unwrap();
    symlink(project.path("v2"), project.path("late")).unwrap();
    assert!(project.builds_again());
}

#[test]
fn a_file_that_keeps_its_size_and_time_is_noticed_however_large() {
    let project = Project::new();
    for size in [10, 2 << 20] {
        for byte in *b"ab" {
            project.write("new", vec![byte; size]);
            File::open(project.path("new")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            fs::rename(project.path("new"), project.path("v1/sub/a.h")).unwrap();
            assert!(project.builds_again() && !project.builds_again());
        }
    }
}

#[test]
fn nothing_is_kept_of_a_build_during_which_a_header_was_saved() {
    let project = Project::new();
    project.write("v1/sub/a.h", "first");
    assert!(project.builds_while(|| {
        // Longer than a tick of the clock that stamps files.
        std::thread::sleep(Duration::from_millis(20));
        project.write("v1/sub/a.h", "second");
    }));
    assert!(project.builds_again());
}

#[test]
fn a_damaged_entry_is_made_again_and_the_oldest_make_room() {
    let project = Project::new();
    let folder = project.path("cache");
    let entry = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    fs::write(&entry, &whole[..whole.len() - 1]).unwrap();
    assert!(project.builds_again());
    project.write("cache/old", "0123456789");
    File::open(folder.join("old")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    make_room(&folder, Bytes(whole.len() as u64 + 5));
    assert!(entry.exists() && !folder.join("old").exists());
}

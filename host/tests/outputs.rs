//! Where commands write: never over an input, through devices and pipes, and as a long run goes.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tempfile::TempDir;
use warpwatch::Results;

const BENCH: &str = r#"
include = ["include"]
defines = { CHOSEN = '"chosen.h"' }
flags = ["--pre-include=first.h"]
[buffers]
x = { type = "f32", fill = "x.bin" }
y = { type = "f64", output = true, expected = "y.npy" }
[[kernel]]
name = "a"
source = "k.cu"
grid = 1
block = 1
[[kernel]]
name = "b"
source = "crate"
grid = 1
block = 1
[[kernel]]
name = "c"
source = "single.rs"
grid = 1
block = 1
"#;

/// Each is an input of `compare bench.toml`.
const FILES: [(&str, &str); 18] = [
    ("bench.toml", BENCH),
    ("k.cu", "#include \"near.h\"\n  # include <far.h>\n#include CHOSEN\n#define NAMED \\\n \"named.h\"\n"),
    ("near.h", "#include \"k.cu\"\n"),
    ("named.h", ""),
    ("chosen.h", ""),
    ("first.h", ""),
    ("include/far.h", "#include \"deep/deeper.inl\"\n"),
    ("include/deep/deeper.inl", ""),
    ("x.bin", "1234"),
    ("crate/Cargo.toml", "[dependencies]\nshared = { path = '../shared' }\n"),
    ("crate/Cargo.lock", ""),
    ("crate/src/lib.rs", "const TABLE: &[u8] = include_bytes!(\"../table.bin\");\n"),
    ("crate/src/inner/part.rs", ""),
    ("crate/table.bin", ""),
    ("shared/Cargo.toml", ""),
    ("shared/src/lib.rs", ""),
    ("single.rs", "mod sibling;\n"),
    ("sibling.rs", ""),
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in FILES {
            folder.write(name, text);
        }
        let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }");
        folder.write("y.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 4]].concat());
        folder.write("r.json", include_str!("report/format-1.json"));
        folder.write("base.json", include_str!("baseline-format-1.json"));
        folder.write("k.ptx", include_str!("benchfile/kernels.ptx"));
        folder.write("log", "earlier\n");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// A line of bash, in which `$W` is the program. It has no GPU and no CUDA tools.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", line]).current_dir(&self.0).env("W", env!("CARGO_BIN_EXE_warpwatch"));
        command.env("CUDA_VISIBLE_DEVICES", "").env("WARPWATCH_CUDA", "").env("TMPDIR", self.0.path());
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn assert_spares(&self, file: &str, line: &str, phrase: &str) {
        let before = self.read(file);
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(phrase), "{line}: {said}");
        assert_eq!(self.read(file), before, "{line}");
    }

    /// Kills the command as soon as it has saved something, and returns that.
    fn killed(&self, words: &str) -> Results {
        let mut command = self.command(&format!("exec $W {words} --json saved.json"));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while !self.path("saved.json").exists() {
            assert!(child.try_wait().unwrap().is_none(), "it ended with nothing saved");
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(self.run("$W report saved.json").contains("The run was interrupted"));
        serde_json::from_str(&self.read("saved.json")).unwrap()
    }
}

#[test]
fn nothing_that_a_bench_file_leads_to_is_an_output() {
    let folder = Folder::new();
    let flags = ["json", "html", "markdown", "csv", "bencher", "nvbench", "save-baseline"];
    let files = FILES.map(|file| file.0).into_iter().chain(["y.npy"]);
    for (file, flag) in files.zip(flags.iter().cycle()) {
        let line = format!("$W compare bench.toml --{flag} {file}");
        folder.assert_spares(file, &line, &format!("--{flag} would overwrite this file"));
    }
}

#[test]
fn no_command_writes_to_its_input() {
    let folder = Folder::new();
    let cases = [
        ("base.json", "compare bench.toml --baseline base.json --save-baseline base.json"),
        ("base.json", "compare bench.toml --baseline base.json --json base.json"),
        ("log", "run --image log --csv log"),
        ("k.ptx", "init k.ptx --force -o k.ptx"),
        ("include/far.h", "init k.cu -I include --force -o include/far.h"),
        ("k.ptx", "inspect k.ptx --json k.ptx"),
        ("near.h", "inspect k.cu --emit near.h"),
        ("k.ptx", "inspect --diff k.ptx:scale k.ptx:bounded --json k.ptx"),
    ];
    for (file, words) in cases {
        folder.assert_spares(file, &format!("$W {words}"), "would overwrite this file");
    }
}

#[test]
fn no_spelling_link_or_redirection_hides_an_input() {
    let folder = Folder::new();
    folder.run("ln -s r.json soft && ln r.json hard && ln -s . here");
    for path in ["include/../r.json", "$PWD/r.json", "soft", "hard", "here/soft", "/dev/fd/3 3>>r.json"] {
        folder.assert_spares("r.json", &format!("$W report r.json --json {path}"), "would overwrite");
    }
    folder.assert_spares("r.json", "$W report /dev/stdin --csv r.json < r.json", "would overwrite");
    for (file, words) in
        [("r.json", "report r.json"), ("near.h", "compare bench.toml"), ("k.ptx", "init k.ptx -o -")]
    {
        folder.assert_spares(file, &format!("$W {words} >> {file}"), "standard output goes to this file");
    }
}

#[test]
fn no_two_outputs_are_one_file() {
    let folder = Folder::new();
    folder.run("ln log hard && ln -s new dangling");
    let cases = [
        "report r.json --csv log --html hard",
        "report r.json --csv new --html dangling",
        "report r.json --csv - --html /dev/stdout",
        "report r.json --csv log >> log",
        "doctor --json log >> log",
        "compare bench.toml --json new --save-baseline ./new",
        "compare bench.toml --json - --save-baseline -",
        "inspect k.ptx --json log --emit hard",
    ];
    for words in cases {
        folder.assert_spares("log", &format!("$W {words}"), "both write to");
    }
    assert!(!folder.path("new").exists());
}

#[test]
fn devices_pipes_and_descriptors_are_written_to_and_never_replaced() {
    let folder = Folder::new();
    let csv = folder.run("$W report r.json --csv -");
    let lines = [
        "$W report r.json --csv /dev/stdout >> log",
        "$W report r.json --csv /dev/stderr 2>> log",
        "$W report r.json --csv /proc/self/fd/7 7>> log",
        "ln -s /dev/fd/7 link && $W report r.json --csv link 7>> log",
        "{ echo earlier >&7; $W report r.json --csv /dev/fd/7; } 7> log",
        "$W report r.json --csv >(cat >> log) && wait $!",
        "mkfifo pipe; timeout 60 cat pipe >> log & $W report r.json --csv pipe && wait && test -p pipe",
    ];
    for line in lines {
        folder.write("log", "earlier\n");
        folder.run(line);
        assert_eq!(folder.read("log"), format!("earlier\n{csv}"), "{line}");
    }
    assert_eq!(
        folder.run("$W report r.json --csv /dev/null --json /dev/null"),
        folder.run("$W report r.json")
    );
    assert_eq!(folder.run("$W init k.ptx -o /dev/stdout"), folder.run("$W init k.ptx -o -"));
    folder.assert_spares("log", "$W report r.json --csv /dev/stdin < log", "open only for reading");
    folder.assert_spares("log", "$W report r.json --csv /dev/full", "/dev/full: can't be written");
}

#[test]
fn a_file_that_is_replaced_keeps_its_mode_and_a_new_one_follows_the_umask() {
    let folder = Folder::new();
    for mode in ["600", "640", "755"] {
        let line =
            format!("umask 022; chmod {mode} log; $W report r.json --csv log > /dev/null; stat -c %a log");
        assert_eq!(folder.run(&line).trim(), mode);
        assert!(folder.read("log").starts_with("device,"));
    }
    assert_eq!(folder.run("umask 027; $W report r.json --csv new > /dev/null; stat -c %a new").trim(), "640");
}

#[test]
fn a_run_with_no_times_replaces_only_what_another_such_run_wrote() {
    let folder = Folder::new();
    let bench = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/timer/known.toml");
    let formats = ["json", "html", "markdown", "csv", "bencher", "nvbench"];
    let flags = |name: &str| formats.map(|format| format!("--{format} {name}.{format}")).join(" ");
    folder.run(&format!("$W report r.json {}", flags("timed")));
    let timed = || formats.map(|format| folder.read(&format!("timed.{format}")));
    let before = timed();
    for words in
        [&format!("compare '{bench}'"), &format!("compare --dry-run '{bench}'"), "run dead-code block-size"]
    {
        let output = folder.command(&format!("$W {words} {}", flags("timed"))).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.matches("left as it is").count() == formats.len(), "{said}");
        assert!(timed() == before, "{words}");
    }
    for _ in 0..2 {
        folder.run(&format!("$W compare --dry-run '{bench}' {}", flags("untimed")));
    }
}

fn sweep(folder: &Folder, thousands: usize) {
    let list = |count: usize| format!("{:?}", Vec::from_iter(0..count));
    let kernel =
        "[[kernel]]\nname = 'scale'\nsource = 'k.ptx'\ngrid = 1\nblock = 1\nargs = ['null', 'null', 'u32:0']";
    folder.write("sweep.toml", format!("[params]\na = {}\nb = {}\n{kernel}", list(thousands), list(1000)));
}

#[test]
fn a_sweep_that_is_killed_leaves_what_it_had_measured() {
    let folder = Folder::new();
    sweep(&folder, 40);
    let saved = folder.killed("compare --dry-run sweep.toml --shard 2/2");
    assert!(saved.interrupted && saved.shard == Some([2, 2]));
    assert!((1..20_000).contains(&saved.comparisons.len()));
}

#[test]
fn a_run_that_is_killed_leaves_its_answers() {
    let saved = Folder::new().killed("run");
    assert!(saved.interrupted && (1..4).contains(&saved.answers.len()) && !saved.comparisons.is_empty());
}

#[test]
fn a_sweep_that_ends_is_whole_and_a_pipe_gets_only_that() {
    let folder = Folder::new();
    sweep(&folder, 1);
    for ending in ["saved.json", "- > saved.json", ">(cat > saved.json) && wait $!"] {
        folder.run(&format!("$W compare --dry-run sweep.toml --json {ending}"));
        let saved: Results = serde_json::from_str(&folder.read("saved.json")).unwrap();
        assert_eq!((saved.interrupted, saved.comparisons.len()), (false, 1000));
    }
}

#[test]
fn a_baseline_whose_launch_was_edited_is_refused_before_anything_runs() {
    let folder = Folder::new();
    folder.write("base.json", folder.read("base.json").replace("[176,154,0,0]", "[176]"));
    let bench = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/timer/known.toml");
    let line = format!("$W compare '{bench}' --baseline base.json --json log");
    folder.assert_spares("log", &line, "base.json: the stored `a` can't be launched: parameter 1 of `spin`");
}

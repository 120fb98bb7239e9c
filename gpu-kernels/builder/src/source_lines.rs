//! rustc places an instruction on the innermost line that it came from, which for most loads is in `core`, and its
//! PTX doesn't say what called that. Its comments do. This turns them into lines of the crate's own.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Arguments for rustc that give the PTX the lines of the crate's own source. They change no instruction.
pub const LINE_INFO: [&str; 4] = [
    "-Cdebuginfo=line-directives-only",
    "-Zverbose-asm",
    // Every crate calls its files `src/…`, so this one's are marked.
    "--remap-path-prefix==own-crate",
    "--remap-path-scope=debuginfo",
];
const OWN: &str = "own-crate/";

/// `folder` is the crate's. PTX that wasn't built with [`LINE_INFO`], or that has full debug data, stays as it is.
pub(crate) fn place(ptx: &str, folder: &Path) -> String {
    if !ptx.contains("// -- Begin function") || ptx.contains(".debug_info") {
        return ptx.to_owned();
    }
    let pattern = |text| Regex::new(text).expect("the pattern is valid");
    let leftover = pattern(
        r"^(\$L__(tmp|func_begin|func_end)\d+:|// %bb\.|\t\.file\t|\t\.section\t\.debug_macinfo| +//)",
    );
    let remark = pattern(r" +// (--|=>|  |@|%|in Loop).*");
    let mut files = Vec::new();
    let mut shown = None;
    let mut placed = String::new();
    for line in ptx.lines().filter(|line| !leftover.is_match(line)) {
        if line == "{" {
            shown = None;
        }
        if !line.starts_with("\t.loc\t") {
            placed.extend([&remark.replace(line, ""), "\n"]);
        } else if let Some((file, number)) = own_frame(line).filter(|&frame| shown != Some(frame)) {
            shown = Some((file, number));
            if !files.contains(&file) {
                files.push(file);
            }
            let index = 1 + files.iter().take_while(|&&known| known != file).count();
            placed += &format!("\t.loc\t{index} {number} 0\n");
        }
    }
    for (index, file) in files.into_iter().enumerate() {
        placed += &format!("\t.file\t{} \"{}\"\n", index + 1, quotable(&located(file, folder)));
    }
    placed
}

/// The innermost of `a.rs:1:2 @[ b.rs:3:4 ]` that is the crate's own. A file outside its folder has a full path.
fn own_frame(loc: &str) -> Option<(&str, u32)> {
    let frames = loc.split_once("// ")?.1.trim_end_matches([' ', ']']).split(" @[ ");
    let mut own = frames.filter(|frame| frame.starts_with(OWN) || frame.starts_with('/'));
    own.find_map(|frame| {
        let (file, numbers) = frame.rsplit_once(".rs:")?;
        let line = numbers.split(':').next()?.parse().ok().filter(|&line| line > 0)?;
        Some((&frame[..file.len() + ".rs".len()], line))
    })
}

/// Cargo names files from the root of the workspace, which is the crate's folder or one above it.
fn located(file: &str, folder: &Path) -> PathBuf {
    let file = file.strip_prefix(OWN).unwrap_or(file);
    folder.ancestors().map(|root| root.join(file)).find(|path| path.is_file()).unwrap_or(file.into())
}

/// ptxas refuses any text that isn't ASCII, so other bytes are written in octal, as nvcc writes them.
fn quotable(path: &Path) -> String {
    let written = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(written).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_in_core_gets_the_line_that_asked_for_it() {
        let verbose = "\t// .globl\tk   // -- Begin function k\n{\n$L__func_begin0:\n\
            \t.loc\t1 35 0   // src/entry.rs:35:0\n// %bb.0:\n$L__tmp0:\n\
            \t.loc\t2 9 5   // src/lib.rs:9:5 @[ own-crate/src/lib.rs:4:2 @[ own-crate/src/lib.rs:8:1 ] ]\n\tld;\n\
            \t.loc\t3 4 7   // own-crate/src/lib.rs:4:7\n\tadd;\n$L__BB0_1:   // =>This Inner Loop Header\n\
            \t.loc\t3 0 7   // own-crate/src/lib.rs:0:7\n\t.loc\t4 6 1   // /é/k.rs:6:1\n\tst; // if used\n}\n\
            \t.file\t1 \"src/entry.rs\"\n";
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let placed = format!(
            "\t// .globl\tk\n{{\n\t.loc\t1 4 0\n\tld;\n\tadd;\n$L__BB0_1:\n\t.loc\t2 6 0\n\tst; // if used\n}}\n\
             \t.file\t1 \"{}\"\n\t.file\t2 \"/\\303\\251/k.rs\"\n",
            quotable(&folder.join("src/lib.rs"))
        );
        assert_eq!(place(verbose, folder), placed);
        assert_eq!(place(&placed, folder), placed);
    }
}

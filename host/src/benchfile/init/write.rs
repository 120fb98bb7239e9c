//! Lays a guess out as commented TOML.

use indexmap::IndexMap;

use super::guess::shape::USUAL_THREADS;
use super::guess::{CandidateGuess, Shape, Start, Symbol, buffers};
use super::lineup::Lineup;
use crate::base::text::inert;
use crate::benchfile::syntax::expression::is_name;
use crate::toolchain::BuildOptions;

/// The source and the folders of headers, as the bench file names them.
pub(crate) struct Paths {
    pub source: String,
    pub includes: Vec<String>,
}

const HEAD: &str = "\
# Types, sizes and outputs here are guesses from the kernels' code. Check them, and then run
# `warpwatch compare` on this file; with --dry-run it needs no GPU.
# Any number may be an expression in quotes, over [params].
";

const ABOUT_FILLS: &str =
    "# A fill may also be a number, \"random\", \"ramp\", { random = [low, high] } or a .npy file.";
const ABOUT_LEFT_OUT: &str = "\
# The rest are left out. To compare any of them, name them with `warpwatch init --kernel`,
# or take the # from their lines and from those of their buffers.";

pub(super) fn bench_file(lineup: &Lineup, paths: &Paths, options: &BuildOptions) -> String {
    let compared: Vec<_> = lineup.compared.iter().collect();
    let left_out: Vec<_> = lineup.left_out.iter().map(|(candidate, _)| candidate).collect();
    let mut lines = vec![HEAD.to_owned()];
    lines.extend(top_lines(&compared, paths, options));
    lines.push("\n[params]".to_owned());
    lines.extend(param_lines(lineup, &compared, &left_out));

    lines.push(format!("\n{ABOUT_FILLS}\n[buffers]"));
    for (key, name) in &lineup.guess.buffers {
        let used = buffers::table(key, name, &compared).map(|table| format!("{name} = {table}"));
        lines.extend(used.or_else(|| Some(format!("# {name} = {}", buffers::table(key, name, &left_out)?))));
    }

    if compared.len() > 1 {
        lines.push(
            "\n# The first kernel is the baseline. Remove any that isn't meant to give the same output."
                .to_owned(),
        );
    }
    for candidate in compared {
        lines.push(String::new());
        lines.extend(candidate_lines(candidate, &paths.source, &options.flags));
    }
    if !left_out.is_empty() {
        lines.push(format!("\n{ABOUT_LEFT_OUT}"));
    }
    for (candidate, reason) in &lineup.left_out {
        lines.push(format!("\n## {}: {}.", inert(&candidate.name), inert(reason)));
        let table = candidate_lines(candidate, &paths.source, &options.flags);
        // A quoted path may run over several lines.
        lines.extend(table.iter().flat_map(|entry| entry.lines()).map(|line| format!("# {line}")));
    }
    lines.join("\n") + "\n"
}

fn is_square(candidates: &[&CandidateGuess]) -> bool {
    candidates.iter().any(|candidate| candidate.taken.is_square)
}

fn top_lines(compared: &[&CandidateGuess], paths: &Paths, options: &BuildOptions) -> Vec<String> {
    let work = if is_square(compared) { "side" } else { "n" };
    let follows_work =
        |it: &&CandidateGuess| it.taken.has_size || it.shape().is_some_and(|it| it.covers_data);
    let mark = if compared.iter().any(follows_work) { "" } else { "# " };
    let mut lines = vec![
        format!("{mark}work = \"{work}\"  # run time should grow with this param"),
        "# bytes = \"8 * n\"  # read and written by one launch, for throughput; or `flops`".to_owned(),
        "# rtol = 1e-5  # with `atol`, how far an output may be from the baseline's".to_owned(),
    ];
    if !paths.includes.is_empty() {
        lines.push(format!("include = {}", list(&paths.includes)));
    }
    // As with a compiler, the last of a repeated name wins.
    let defines: IndexMap<_, _> = options.defines.iter().cloned().collect();
    lines.extend(defines.iter().map(|(name, value)| format!("defines.{name} = {}", quoted(value))));
    lines
}

fn param_lines(lineup: &Lineup, compared: &[&CandidateGuess], left_out: &[&CandidateGuess]) -> Vec<String> {
    let sizes: &[&str] = match (is_square(compared), is_square(left_out)) {
        (true, _) => &["side = 1024", "n = \"side * side\""],
        (false, true) => &["n = 16777216", "side = 4096"],
        (false, false) => &["n = 16777216"],
    };
    let mut lines: Vec<_> = sizes.iter().map(ToString::to_string).collect();
    let mut shapes = compared.iter().chain(left_out).filter_map(|candidate| candidate.shape());
    if shapes.any(|shape| shape.block == ["block"]) {
        lines.push(format!("block = {USUAL_THREADS}  # a list, such as [128, 256, 512], is swept"));
    }
    lines.extend(lineup.guess.params.iter().map(|(name, value)| format!("{name} = {value}")));
    lines
}

fn candidate_lines(candidate: &CandidateGuess, source: &str, flags: &[String]) -> Vec<String> {
    let name = quoted(&candidate.name);
    let mut lines = vec!["[[kernel]]".to_owned()];
    let mut flags = flags.to_vec();
    match &candidate.start {
        Start::Launch(_) => lines.push(format!("entry = {name}")),
        Start::Call { flags: libraries } => {
            lines.extend([format!("name = {name}"), format!("call = {name}")]);
            flags.retain(|flag| !libraries.contains(flag));
            flags.extend(libraries.iter().cloned());
        }
    }
    lines.push(format!("source = {}", quoted(source)));
    // A Rust source takes no flags from the top of the file.
    if !flags.is_empty() {
        lines.push(format!("flags = {}", list(&flags)));
    }
    lines.extend(candidate.shape().into_iter().flat_map(shape_lines));

    let widths = candidate.args.iter().map(|arg| arg.value.len() + 1);
    let width = widths.filter(|&width| width < 40).max().unwrap_or(0);
    lines.push("args = [".to_owned());
    for arg in &candidate.args {
        lines.push(format!("    {:width$}  # {}", format!("{},", arg.value), inert(&arg.about)));
    }
    lines.push("]".to_owned());
    lines.extend(candidate.symbols.iter().map(symbol_line));
    lines
}

fn shape_lines(shape: &Shape) -> Vec<String> {
    let about_grid = match shape {
        Shape { is_grid_written: true, .. } => "  # as the source launches it",
        Shape { is_cooperative: true, .. } => "  # at most as many blocks as the GPU holds at once",
        _ => "",
    };
    let mut lines = vec![
        format!("grid = {}{about_grid}", counts(&shape.grid)),
        format!("block = {}", counts(&shape.block)),
    ];
    if let Some(bytes) = &shape.shared_bytes {
        let about =
            if shape.is_shared_written { "" } else { "  # it uses dynamic shared memory: check how much" };
        lines.push(format!("shared_bytes = {}{about}", count(bytes)));
    }
    if shape.is_cooperative {
        lines.push("cooperative = true  # it syncs its grid".to_owned());
    }
    lines.extend(
        shape.cluster.map(|blocks| format!("cluster = {blocks}  # it works in clusters: check how large")),
    );
    lines
}

fn symbol_line(Symbol { name, value, bytes }: &Symbol) -> String {
    let key = if is_name(name) && name.is_ascii() { name.clone() } else { inert(&quoted(name)).to_string() };
    match value {
        Some(value) => format!("symbols.{key} = {value}  # made up: it is zero unless something sets it"),
        None => {
            format!("# symbols.{key} = [\"f32:1\"]  # values, or a buffer's name; it holds {bytes} bytes")
        }
    }
}

fn counts(sides: &[String]) -> String {
    match sides {
        [only] => count(only),
        _ => format!("[{}]", sides.iter().map(|side| count(side)).collect::<Vec<_>>().join(", ")),
    }
}

fn count(expression: &str) -> String {
    if expression.parse::<u64>().is_ok() { expression.to_owned() } else { quoted(expression) }
}

fn list(texts: &[String]) -> String {
    toml::Value::from(texts.to_vec()).to_string()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

//! Lays a guess out as commented TOML.

use indexmap::IndexMap;

use super::guess::{Guess, KernelGuess, Role};
use crate::base::text::inert;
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

pub(super) fn bench_file(guess: &Guess, paths: &Paths, options: &BuildOptions) -> String {
    let mut lines = vec![HEAD.to_owned()];
    let (work, sizes): (_, &[&str]) = match guess.is_square {
        true => ("side", &["side = 1024", "n = \"side * side\""]),
        false => ("n", &["n = 16777216"]),
    };
    lines.push(format!("work = \"{work}\"  # run time should grow with this param"));
    lines
        .push("# bytes = \"8 * n\"  # read and written by one launch, for throughput; or `flops`".to_owned());
    lines.push("# rtol = 1e-5  # with `atol`, how far an output may be from the baseline's".to_owned());
    if !paths.includes.is_empty() {
        lines.push(format!("include = {}", list(&paths.includes)));
    }
    // As with a compiler, the last of a repeated name wins.
    let defines: IndexMap<_, _> = options.defines.iter().cloned().collect();
    lines.extend(defines.iter().map(|(name, value)| format!("defines.{name} = {}", quoted(value))));

    lines.push("\n[params]".to_owned());
    lines.extend(sizes.iter().map(ToString::to_string));
    if guess.kernels.iter().any(|kernel| kernel.block.is_none() && !kernel.is_2d) {
        lines.push("block = 256  # a list, such as [128, 256, 512], is swept".to_owned());
    }
    lines.extend(guess.params.iter().map(|(name, value)| format!("{name} = {value}")));

    lines.push(
        "\n# A fill may also be a number, \"random\", \"ramp\", { random = [low, high] } or a .npy file.\n[buffers]"
            .to_owned(),
    );
    for ((role, element, _), name) in &guess.buffers {
        // Signed inputs show more mistakes.
        let fill = if element.is_float() { "fill = \"normal\"" } else { "fill = \"random\"" };
        let keys = match role {
            Role::Input => fill,
            Role::Output => "output = true",
            Role::InPlace => &format!("{fill}, output = true"),
            Role::Accumulator => "fill = 0, output = true",
        };
        lines.push(format!("{name} = {{ type = \"{}\", len = \"n\", {keys} }}", element.name()));
    }

    if guess.kernels.len() > 1 {
        lines.push(
            "\n# The first kernel is the baseline. Remove any that isn't meant to give the same output."
                .to_owned(),
        );
    }
    lines.extend(guess.kernels.iter().flat_map(|kernel| kernel_lines(kernel, &paths.source, &options.flags)));
    lines.join("\n") + "\n"
}

fn kernel_lines(kernel: &KernelGuess, source: &str, flags: &[String]) -> Vec<String> {
    let mut lines = vec![
        "\n[[kernel]]".to_owned(),
        format!("entry = {}", quoted(&kernel.entry)),
        format!("source = {}", quoted(source)),
    ];
    // A Rust source takes no flags from the top of the file.
    if !flags.is_empty() {
        lines.push(format!("flags = {}", list(flags)));
    }
    let per_thread = if kernel.lanes > 1 { format!(" / {}", kernel.lanes) } else { String::new() };
    let (grid, block, threads) = match (kernel.block, kernel.is_2d) {
        (None, false) => {
            (format!("\"ceil(n{per_thread} / block)\""), "\"block\"".to_owned(), "block".to_owned())
        }
        (Some([x, 1, 1]), false) => (format!("\"ceil(n{per_thread} / {x})\""), x.to_string(), x.to_string()),
        (Some(block), false) => {
            let threads = block.map(|side| side.to_string()).join(" * ");
            (format!("\"ceil(n{per_thread} / ({threads}))\""), format!("{block:?}"), threads)
        }
        (block, true) => {
            let block @ [x, y, _] = block.unwrap_or([16, 16, 1]);
            (
                format!("[\"ceil(side{per_thread} / {x})\", \"ceil(side / {y})\"]"),
                format!("{block:?}"),
                format!("{x} * {y}"),
            )
        }
    };
    lines.extend([format!("grid = {grid}"), format!("block = {block}")]);
    if kernel.needs_shared {
        lines.push(format!(
            "shared_bytes = \"8 * {threads}\"  # it uses dynamic shared memory: check how much"
        ));
    }
    let width =
        kernel.args.iter().map(|(value, _)| value.len() + 1).filter(|&width| width < 40).max().unwrap_or(0);
    lines.push("args = [".to_owned());
    lines.extend(
        kernel
            .args
            .iter()
            .map(|(value, about)| format!("    {:width$}  # {}", format!("{value},"), inert(about))),
    );
    lines.push("]".to_owned());
    for variable in &kernel.variables {
        let name = inert(&quoted(&variable.name));
        lines.push(format!(
            "# symbols.{name} = [\"f32:1\"]  # values, or a buffer's name; it holds {} bytes",
            variable.bytes
        ));
    }
    lines
}

fn list(texts: &[String]) -> String {
    toml::Value::from(texts.to_vec()).to_string()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

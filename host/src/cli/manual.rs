//! `warpwatch manual`, which packagers run.

use std::fs;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::base::error::{Error, Result, Status};
use crate::base::output::Output;

/// Write man pages and shell completions
#[derive(clap::Args)]
pub(super) struct Args {
    /// A `share` folder, such as ~/.local/share
    folder: PathBuf,
}

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/warpwatch"),
    (Shell::Zsh, "zsh/site-functions/_warpwatch"),
    (Shell::Fish, "fish/vendor_completions.d/warpwatch.fish"),
];

pub(super) fn run(args: Args) -> Result<Status> {
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "warpwatch", &mut script);
        write(&args.folder.join(path), &script)?;
    }
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()).chain([&root]) {
        let man = clap_mangen::Man::new(command.clone());
        let mut page = Vec::new();
        man.render(&mut page).expect("a page can always be written to memory");
        write(&args.folder.join("man/man1").join(man.get_filename()), &page)?;
    }
    Ok(Status::Done)
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(|cause| {
        Error::in_file(folder, format!("can't be made ({}); choose a folder that is writable", cause.kind()))
    })?;
    Output::open(path)?.write(contents)
}

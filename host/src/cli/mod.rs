//! The command line: one module a command.

mod exports;
mod init;
mod inspect;
mod manual;
mod report;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{Result, Status};

/// Is CUDA kernel B really faster than A, and why?
#[derive(Parser)]
#[command(name = "warpwatch", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Args),
    Init(init::Args),
    Report(report::Args),
    #[command(hide = true)]
    Manual(manual::Args),
}

pub fn main() -> ExitCode {
    let status = dispatch(Cli::parse()).unwrap_or_else(|error| {
        anstream::eprintln!("error: {error}");
        error.status()
    });
    ExitCode::from(status as u8)
}

fn dispatch(cli: Cli) -> Result<Status> {
    match cli.command {
        Some(Command::Inspect(args)) => inspect::run(&args),
        Some(Command::Init(args)) => init::run(args),
        Some(Command::Report(args)) => report::run(args),
        Some(Command::Manual(args)) => manual::run(args),
        None => Ok(Status::Done),
    }
}

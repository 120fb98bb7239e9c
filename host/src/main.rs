//! The `warpwatch` command.

fn main() -> std::process::ExitCode {
    warpwatch::cli::main()
}

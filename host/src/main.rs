fn main() -> std::process::ExitCode {
    warpwatch::cli::main()
}

//! The `dda` program.

fn main() -> std::process::ExitCode {
    dda::main()
}

//! The `dda` program.

/// It asks for large pages, which halves the time of jobs that fill much memory once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dda::main()
}

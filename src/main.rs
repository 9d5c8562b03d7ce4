//! The `dda` program.

/// It is quick with the many small vectors of a study, and asks for large pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dda::main()
}

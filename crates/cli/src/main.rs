//! The `evolute` binary.

// The search makes and frees many small vectors for every child, often on different threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    evolute_cli::main(std::env::args_os()).into()
}

//! The `dbdp` command.

use std::process::ExitCode;

/// Building graphs makes many small allocations, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    dbdp_cli::main(std::env::args_os()).into()
}

//! The `beadvox` program. Its commands are in the library's module `cli`, which the Python wheel runs too.

fn main() -> std::process::ExitCode {
    beadvox::cli::exit_status(std::env::args_os().collect()).into()
}

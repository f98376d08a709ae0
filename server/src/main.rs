//! The `decant` binary: the console, and the commands that talk to it.

mod cli;
mod serve;
mod web;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}

//! The `decant` binary: the console, and the commands that talk to it.

mod cli;
#[cfg(test)]
mod imports;
mod key_file;
mod outbound;
mod serve;
mod settings;
mod web;
mod webhooks;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}

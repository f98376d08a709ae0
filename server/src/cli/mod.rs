//! The command line. Every command but `serve`, `data`, `completions` and `predownload` is a client of a running console.

mod amounts;
mod apply;
mod audit;
mod client;
mod cluster;
mod data;
mod incidents;
mod jobs;
mod key;
mod moves;
mod operations;
pub mod output;
mod plan;
mod predownload;
mod share;
mod status;
mod team;

use std::{fmt::Display, io::Read, path::Path, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use self::client::Client;
use crate::{serve, settings};

const AFTER_HELP: &str = "Commands find the key of a console that you run. Any other needs a token in DECANT_TOKEN.\n\
                          Exit codes: 0 fine or verified, 1 failed, 2 wrong usage, 3 blocked.";

/// Safe operations for Apache Pinot clusters.
#[derive(Parser)]
#[command(name = "decant", version, after_help = AFTER_HELP)]
struct Arguments {
    /// The console to talk to
    #[arg(long, global = true, env = "DECANT_URL", hide_env_values = true, default_value = "http://127.0.0.1:7878")]
    url: String,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the console
    Serve(settings::Flags),
    /// Print the key of your console that has no accounts, and its link
    Key,
    /// Register, list and remove clusters
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Show what needs attention in a cluster, or how one table stands
    Status(status::Status),
    /// List a cluster's incidents, or show, acknowledge or silence one
    Incidents(incidents::Command),
    #[command(flatten)]
    Operation(operations::Command),
    /// On a new host, fetch the segments of the server that it replaces
    Predownload(predownload::Command),
    /// Print a read-only link to a job or a plan
    Share(share::Share),
    /// List jobs, or show, follow or control one
    Jobs(jobs::Jobs),
    /// List the plans that wait for approval, or show, approve or start one
    Plan(plan::Command),
    /// Manage local accounts
    #[command(subcommand)]
    User(team::User),
    /// Manage API tokens
    #[command(subcommand)]
    Token(team::Token),
    /// Read or export the audit log
    Audit(audit::Audit),
    /// On the console's host: back up, restore, or get in without a password
    Data(data::Data),
    /// Print completions for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    Failed = 1,
    Usage = 2,
    Blocked = 3,
}

#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }
}

impl From<decant_jobs::Error> for Failure {
    fn from(error: decant_jobs::Error) -> Self {
        use decant_jobs::Error::{Blocked, Forbidden, Invalid, NotFound};
        let exit = match error {
            Invalid(_) | NotFound(_) => Exit::Usage,
            Blocked(_) | Forbidden(_) => Exit::Blocked,
            _ => Exit::Failed,
        };
        Self { exit, message: error.to_string() }
    }
}

pub async fn run() -> ExitCode {
    // `cargo leptos watch` starts the binary with no arguments.
    let watched = std::env::args_os().len() == 1 && std::env::var_os("LEPTOS_SITE_ADDR").is_some();
    let arguments = if watched { Arguments::parse_from(["decant", "serve"]) } else { Arguments::parse() };
    let json = arguments.json;
    let exit = dispatch(arguments).await.unwrap_or_else(|Failure { exit, message }| {
        output::error(&message, json);
        exit
    });
    ExitCode::from(exit as u8)
}

async fn dispatch(Arguments { url, json, command }: Arguments) -> Result<Exit, Failure> {
    let client = || Client::new(&url, json);
    match command {
        Command::Serve(settings) => serve::run(settings).await.map(|()| Exit::Fine),
        Command::Key => key::print(&client()?).await,
        Command::Cluster(command) => command.run(&client()?).await,
        Command::Status(command) => command.run(&client()?).await,
        Command::Incidents(command) => command.run(&client()?).await,
        Command::Operation(command) => command.run(&client()?).await,
        Command::Predownload(command) => command.run(&client()?).await,
        Command::Share(command) => command.run(&client()?).await,
        Command::Jobs(command) => command.run(&client()?).await,
        Command::Plan(command) => command.run(&client()?).await,
        Command::User(command) => command.run(&client()?).await,
        Command::Token(command) => command.run(&client()?).await,
        Command::Audit(command) => command.run(&client()?).await,
        Command::Data(command) => command.run(json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "decant", &mut script);
            output::raw(&script);
            Ok(Exit::Fine)
        }
    }
}

pub fn read_json(path: &Path) -> Result<serde_json::Value, Failure> {
    let text = read_text(path).map_err(Failure::usage)?;
    decant_plan::json_text::parse(&text).map_err(|why| Failure::usage(format!("{}: {why}", path.display())))
}

/// Reads a small text file as editors really save them: UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(path: &Path) -> Result<String, String> {
    const LIMIT: u64 = decant_plan::json_text::MAX_BYTES as u64;
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("{} cannot be read: {error}.", path.display()))?;
    if bytes.len() as u64 > LIMIT {
        return Err(format!("{} is larger than the limit of {}.", path.display(), decant_plan::words::bytes(LIMIT)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(format!("{} is not UTF-8 text. Save it as UTF-8.", path.display()));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn text_files_read_alike_however_they_were_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| std::fs::write(&file, bytes).map(|()| read_text(file.path())).unwrap();
        for bytes in [&b"a\nb"[..], b"\xef\xbb\xbfa\r\nb", b"\xff\xfea\0\r\0\n\0b\0", b"\xfe\xff\0a\0\r\0b"] {
            assert_eq!(read(bytes).unwrap(), "a\nb");
        }
        assert!(read(b"caf\xe9").unwrap_err().contains("Save it as UTF-8"));
        assert!(read(&vec![b'a'; 1_000_001]).unwrap_err().contains("limit of 1.00 MB"));
    }
}

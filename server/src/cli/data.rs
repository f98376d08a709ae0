//! `decant data`: commands that open the data directory themselves, and so need no sign-in.

use std::path::PathBuf;

use decant_app::paths;
use decant_jobs::{Caller, Channel, DataDirectory, KEY_VARIABLE, Restored};
use decant_plan::words;
use serde_json::json;

use super::{Exit, Failure, output, read_text, team::print_token};
use crate::{
    settings::{Location, secret_key},
    web::api::team::{NewToken, TokenRequest},
};

#[derive(clap::Args)]
pub struct Data {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a copy of the database, also while the console runs
    Backup { file: PathBuf },
    /// Put a backup in the database's place. The console must be stopped
    Restore { file: PathBuf },
    /// Make an account an admin, and print the one-time link that sets its password
    Admin {
        name: String,
        /// Set the password from this file instead. /dev/stdin works
        #[arg(long, value_name = "FILE")]
        password_file: Option<PathBuf>,
    },
    /// Make an API token for a local account
    Token {
        name: String,
        #[command(flatten)]
        request: TokenRequest,
    },
}

impl Data {
    pub async fn run(self, as_json: bool) -> Result<Exit, Failure> {
        let (path, is_named, url) = self.location.find().map_err(Failure::usage)?;
        let data = DataDirectory::new(&path);
        let caller = Caller::local(Channel::CommandLine);
        // A database in the folder that one happens to be in would be of use to no console.
        if !data.exists() && !is_named {
            return Err(Failure::usage(format!(
                "{} holds no database. Give the console's --config or --data.",
                path.display()
            )));
        }
        match self.command {
            Command::Backup { file } => {
                data.back_up(&file).await?;
                output::result(as_json, &json!({"backup": file.to_string_lossy()}), |_| {
                    format!("Wrote {}", file.display())
                });
                output::aside(&format!(
                    "It does not hold the key. Keep secret.key or {KEY_VARIABLE} in another place."
                ));
            }
            Command::Restore { file } => {
                output::result(as_json, &data.restore(&file, secret_key().as_deref()).await?, describe)
            }
            Command::Admin { name, password_file } => {
                let password = password_file.as_deref().map(read_text).transpose().map_err(Failure::usage)?;
                let password = password.as_deref().map(|text| text.trim_end_matches('\n'));
                let token = data.accounts().await?.appoint_admin(&caller, &name, password).await?;
                let link = token.map(|token| format!("{}{}{}", url.origin, url.prefix, paths::welcome(&token)));
                let next = link.as_ref().map(|link| format!("\nSet its password at {link}")).unwrap_or_default();
                output::result(as_json, &json!({"name": name, "url": link}), |_| {
                    format!("{name} is an admin in {}.{next}", path.display())
                });
            }
            Command::Token { name, request: TokenRequest { label, expires } } => {
                let (record, token) =
                    data.accounts().await?.make_token(&caller, &name, &label, expires.as_deref()).await?;
                print_token(as_json, &NewToken { record, token });
            }
        }
        Ok(Exit::Fine)
    }
}

fn describe(restored: &Restored) -> String {
    let previous =
        restored.previous.as_ref().map(|folder| format!("The database that it replaces is in {}.", folder.display()));
    let paused = (!restored.paused.is_empty()).then(|| {
        format!("These jobs were open, and are paused until somebody resumes them: {}.", words::list(&restored.paused))
    });
    let key = (!restored.key_fits).then(|| {
        format!("Its credentials were encrypted with another key. Put back secret.key or {KEY_VARIABLE} before you start Decant.")
    });
    Vec::from_iter([Some("Restored.".to_owned()), previous, paused, key].into_iter().flatten()).join("\n")
}

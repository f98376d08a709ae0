//! `decant predownload`, the one command that needs no console.

use std::{path::PathBuf, time::Duration};

use backon::{ConstantBuilder, Retryable};
use decant_jobs::{
    Authorization, Connection, ZooKeeperAccess,
    predownload::{self, Environment, Settings, Tally},
};
use decant_plan::{
    address::{http_address, tidy, zookeeper_address},
    model::predownload::{Ending, Predownload, TOKEN_VARIABLE},
    typed::given,
};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Client, Exit, Failure, amounts, output, read_text};
use crate::settings::environment;

const PINOTS_STATUS_DIRECTORY: &str = "/shared/predownload/status";
const DRAW_EVERY: Duration = Duration::from_millis(200);
const REPORT_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 complete, 1 partly failed or out of time, so run it again, 2 hopeless.")]
pub struct Command {
    /// The old server's id
    #[arg(long, value_name = "ID")]
    instance: Option<String>,
    /// The new server's pinot.server.instance.dataDir
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A controller's address. Repeat it for each controller
    #[arg(long, value_name = "URL")]
    controller: Vec<String>,
    /// Reads the records there, which spares the controller
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    zookeeper: Option<String>,
    /// A tier's directory, whatever a table's config says. Repeat it for each tier
    #[arg(long, value_name = "TIER=DIR", value_parser = tier_directory)]
    tier_dir: Vec<(String, PathBuf)>,
    /// A tier's directory in the server's properties, over which a table's config wins
    #[arg(long, value_name = "TIER=DIR", value_parser = tier_directory)]
    server_tier_dir: Vec<(String, PathBuf)>,
    /// The server's own properties file, for whatever no flag sets
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,
    /// Downloads at once [default: twice the cores, from 4 to 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    parallel: Option<u16>,
    /// The most a second, such as 50MB. A bare number is megabytes
    #[arg(long, value_name = "SIZE", value_parser = amounts::bandwidth)]
    bandwidth: Option<u64>,
    /// Gives up after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time)]
    max_wait: Duration,
    /// Refuses an archive that expands beyond this
    #[arg(long, value_name = "SIZE", default_value = "32GB", value_parser = amounts::size)]
    max_segment_size: u64,
    /// For the marker file [default: /shared/predownload/status, if that exists]
    #[arg(long, value_name = "DIR")]
    status_dir: Option<PathBuf>,
    /// The user for Pinot's basic authentication. Without one, the secret is a bearer token
    #[arg(long, requires = "secret_file")]
    user: Option<String>,
    /// A file with the password or token
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// The PEM certificate of a private authority
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A PEM file with a client certificate and its private key, if Pinot asks for one
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// A replacement's token, with which progress is reported to the console at --url
    #[arg(long, env = TOKEN_VARIABLE, hide_env_values = true)]
    token: Option<String>,
}

fn tier_directory(text: &str) -> Result<(String, PathBuf), String> {
    let parts = text
        .split_once('=')
        .map(|(tier, path)| (tier.trim(), path.trim()))
        .filter(|(tier, path)| !tier.is_empty() && !path.is_empty());
    parts.map(|(tier, path)| (tier.to_owned(), path.into())).ok_or("write it like cold=/mnt/cold".to_owned())
}

fn time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(&text.trim().to_lowercase()).ok();
    time.filter(|time| (1..=30 * 86_400).contains(&time.as_secs()))
        .ok_or("write it like 90s, 45m or 2h, up to 30d".to_owned())
}

impl Command {
    /// A job's command has the directories as the old server tells them, which is with any placeholder still in them.
    fn require_no_placeholder(&self) -> Result<(), String> {
        let of_tiers = self.tier_dir.iter().chain(&self.server_tier_dir).map(|(_, path)| path);
        match self.data_dir.iter().chain(of_tiers).find(|path| path.to_string_lossy().contains("${")) {
            Some(path) => Err(format!("{} has a placeholder. Give the directory that it stands for.", path.display())),
            None => Ok(()),
        }
    }

    fn settings(&self) -> Result<Settings, String> {
        self.require_no_placeholder()?;
        let read = |file: &Option<PathBuf>| file.as_deref().map(read_text).transpose();
        let addresses =
            self.controller.iter().map(|url| http_address(url).map_err(|why| format!("--controller: {why}")));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        let authorization = match (read(&self.secret_file)?, self.user.clone()) {
            (Some(secret), Some(user)) => {
                Some(Authorization::Basic { user, password: secret.trim_end_matches('\n').to_owned() })
            }
            (Some(token), None) => Some(Authorization::Bearer(tidy(&token).to_owned())),
            _ => addresses
                .iter()
                .find_map(|address| address.login.clone())
                .map(|(user, password)| Authorization::Basic { user, password }),
        };
        let zookeeper = self
            .zookeeper
            .as_deref()
            .map(zookeeper_address)
            .transpose()
            .map_err(|why| format!("--zookeeper: {why}"))?;
        let mut settings = Settings {
            instance: self.instance.as_deref().map(|id| tidy(id).to_owned()),
            data_directory: self.data_dir.clone(),
            tier_directories: self.tier_dir.clone(),
            server_tier_directories: self.server_tier_dir.clone(),
            connection: Connection {
                helix_name: None,
                controllers: addresses.into_iter().map(|address| address.url).collect(),
                zookeeper: zookeeper.map(|address| ZooKeeperAccess { address, ..Default::default() }),
                authorization,
                ca_pem: read(&self.ca)?,
                identity_pem: read(&self.identity)?,
                broker: None,
            },
            parallel: self.parallel.map(usize::from),
            bytes_per_second: self.bandwidth,
            max_wait: self.max_wait,
            max_segment_bytes: self.max_segment_size,
            ..Settings::default()
        };
        if let Some(file) = &self.properties {
            settings.fill_from(file, Environment(environment().collect()))?;
        }
        Ok(settings)
    }

    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let tally = Tally::default();
        let token = given(&self.token);
        let result = match self.settings() {
            Ok(settings) => tokio::select! {
                result = predownload::run(&settings, &tally) => result,
                never = draw(&tally) => match never {},
                never = keep_reporting(client, token, &tally) => match never {},
            },
            Err(why) => Predownload { outcome: Some(Ending::Hopeless), problems: vec![why], ..Predownload::default() },
        };
        let ending = result.outcome.unwrap_or(Ending::Partial);
        let status = self.status_dir.or(Some(PathBuf::from(PINOTS_STATUS_DIRECTORY)).filter(|path| path.is_dir()));
        if let Some((directory, Err(error))) = status
            .as_ref()
            .map(|directory| (directory, predownload::mark(directory, ending, decant_jobs::now().timestamp_millis())))
        {
            output::aside(&format!("decant: No marker could be written in {}: {error}.", directory.display()));
        }
        if let Some(token) = token
            && let Err(why) = report_thrice(client, token, &result).await
        {
            output::aside(&format!("decant: The console has not been told. {why}"));
        }
        client.print(&result, |result| {
            format!("{}: {}\n{}", ending.label(), result.summary(), result.problems.join("\n"))
        });
        Ok([Exit::Fine, Exit::Failed, Exit::Usage][usize::from(ending.signals().0)])
    }
}

async fn report_thrice(client: &Client, token: &str, result: &Predownload) -> Result<(), String> {
    let pauses = ConstantBuilder::new().with_delay(REPORT_EVERY).with_max_times(2);
    let report = || client.report(token, result);
    report.retry(pauses).await.map(drop).map_err(|failure| failure.message)
}

/// A console that is out of reach never stops the download.
async fn keep_reporting(client: &Client, token: Option<&str>, tally: &Tally) -> std::convert::Infallible {
    let Some(token) = token else { return std::future::pending().await };
    loop {
        tokio::time::sleep(REPORT_EVERY).await;
        _ = client.report(token, &tally.read()).await;
    }
}

/// A bar on a terminal, and elsewhere a line every 10 s.
async fn draw(tally: &Tally) -> std::convert::Infallible {
    let style = ProgressStyle::with_template("[{bar:30}] {wide_msg}")
        .expect("the template is a constant")
        .progress_chars("=> ");
    let bar = ProgressBar::new(1).with_style(style);
    let mut ticks = 0_u32;
    loop {
        tokio::time::sleep(DRAW_EVERY).await;
        let now = tally.read();
        ticks += 1;
        bar.set_length(now.segments.max(1));
        bar.set_position(now.done() + now.failed);
        bar.set_message(now.summary());
        if bar.is_hidden() && ticks.is_multiple_of(50) {
            output::aside(&now.summary());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        assert_eq!(
            ["90S", "1h 30M", "10", "99y"].map(|text| time(text).ok().map(|duration| duration.as_secs())),
            [Some(90), Some(5400), None, None]
        );
    }
}

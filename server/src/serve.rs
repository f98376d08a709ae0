//! `decant serve`: its settings, and its start and end.

use std::{
    io::IsTerminal,
    net::{SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
};

use decant_jobs::{Engine, EngineSettings, KEY_VARIABLE};
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::cli::Failure;

const DEFAULT_LISTEN: &str = "127.0.0.1:7878";
const DEFAULT_DATA: &str = "decant-data";

#[derive(Debug, Default, clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// A loopback address and port [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Where history and credentials are kept [default: ./decant-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where a proxy makes share links reachable, such as https://decant.example.com
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// A TOML file with `listen`, `data` and `public_url`. Flags win over it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
}

impl Settings {
    fn resolve(self) -> Result<(SocketAddr, PathBuf, Option<String>), String> {
        let file = self.config.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        let listen = loopback(self.listen.or(file.listen).as_deref().unwrap_or(DEFAULT_LISTEN))?;
        let public_url = self.public_url.or(file.public_url).as_deref().map(origin).transpose()?;
        Ok((listen, self.data.or(file.data).unwrap_or_else(|| DEFAULT_DATA.into()), public_url))
    }

    fn read(path: &Path) -> Result<Self, String> {
        let text = crate::cli::read_text(path)?;
        let mut file: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            format!("{}, line {line}: {}.", path.display(), error.message())
        })?;
        file.data = file.data.map(|data| path.parent().unwrap_or(Path::new("")).join(data));
        Ok(file)
    }
}

fn origin(text: &str) -> Result<String, String> {
    let url = decant_plan::address::http_address(text).map_err(|error| format!("The public URL: {error}"))?.url;
    match url.matches('/').count() {
        2 => Ok(url),
        _ => Err("The public URL cannot have a path. Give Decant a host name of its own.".to_owned()),
    }
}

/// There is no sign-in, so whoever can connect can act.
fn loopback(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    let address =
        match (text.trim_start_matches(':').parse::<u16>(), text.to_ascii_lowercase().starts_with("localhost:")) {
            (Ok(port), _) => Some(SocketAddr::from(([127, 0, 0, 1], port))),
            (_, true) => text.to_socket_addrs().ok().and_then(|found| found.min()),
            _ => text.parse().ok(),
        };
    match address {
        Some(address) if address.ip().is_loopback() => Ok(address),
        Some(_) => Err(format!(
            "Decant has no sign-in, so it listens only on loopback, not on {text}. Use {DEFAULT_LISTEN} and an SSH tunnel."
        )),
        None => Err(format!("{text:?} is not a loopback address with a port. Write it like {DEFAULT_LISTEN}.")),
    }
}

pub async fn run(settings: Settings) -> Result<(), Failure> {
    let (address, data, public_url) = settings.resolve().map_err(Failure::usage)?;
    let filter = EnvFilter::try_from_env("DECANT_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,decant=info,zookeeper_client=off"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();

    // The port comes first, so that no job resumes in a process that is about to give up.
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener.map_err(|error| {
        Failure::failed(format!("Cannot listen on {address}: {error}. Choose another port with --listen."))
    })?;
    let engine = Engine::open(EngineSettings { data, secret_key: std::env::var(KEY_VARIABLE).ok() })
        .await
        .map_err(Failure::failed)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let own_url = format!("http://{}", listener.local_addr().map_err(Failure::failed)?);
    println!("Decant is at {own_url}");
    // Jobs need no orderly end: their journal is on disk, and they resume at the next start.
    tokio::select! {
        served = axum::serve(listener, crate::web::router(engine, &own_url, public_url.as_deref())) => served.map_err(Failure::failed),
        _ = tokio::signal::ctrl_c() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_accepted() {
        for text in ["127.0.0.1:80", " 80 ", ":80", "http://127.0.0.1:80/", "LOCALHOST:80"] {
            assert_eq!(loopback(text), Ok(([127, 0, 0, 1], 80).into()), "{text}");
        }
        assert!(loopback("[::1]:80").is_ok());
        assert!(["0.0.0.0:80", "[::]:80"].iter().all(|text| loopback(text).unwrap_err().contains("no sign-in")));
        assert!(loopback("127.0.0.1").unwrap_err().contains("with a port"));
    }

    #[test]
    fn flags_win_over_a_file_whose_paths_are_relative_to_it() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("decant.toml");
        let resolve = |text: &str| {
            std::fs::write(&config, text).unwrap();
            Settings { listen: Some("81".into()), config: Some(config.clone()), ..Settings::default() }.resolve()
        };
        let resolved = resolve("\u{feff}listen = \"80\"\r\ndata = \"state\"\r\n").unwrap();
        assert_eq!((resolved.0.port(), resolved.1), (81, folder.path().join("state")));
        assert!(resolve("\nlisen = \"80\"").unwrap_err().contains("line 2: unknown field `lisen`"));
    }
}

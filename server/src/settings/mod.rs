//! What `decant serve` runs with. Flags win over variables, and variables over the file.

mod address;
mod cluster;
mod file;
mod restarter;
mod stores;
#[cfg(test)]
mod tests;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

pub use address::PublicUrl;
pub use cluster::ClusterOptions;
use decant_jobs::{EngineSettings, KEY_VARIABLE, Retention};
use file::Written;
pub use file::{Oidc, Tls, Webhook};
use ipnet::IpNet;

use crate::{
    web::{Provider, Scraper},
    webhooks::Sender,
};

const DEFAULT_DATA: &str = "decant-data";

/// Where the data is.
#[derive(Default, clap::Args)]
pub struct Location {
    /// Where history and credentials are kept [default: ./decant-data]
    #[arg(long, value_name = "DIR", global = true)]
    data: Option<PathBuf>,
    /// A TOML file of settings
    #[arg(long, value_name = "FILE", env = "DECANT_CONFIG", global = true)]
    config: Option<PathBuf>,
}

#[derive(Default, clap::Args)]
pub struct Flags {
    /// An address and a port. Any but loopback needs sign-in [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Where people reach the console, such as https://ops.example.com/decant. It needs sign-in
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    #[command(flatten)]
    location: Location,
}

pub struct Settings {
    pub listen: SocketAddr,
    pub public_url: Option<PublicUrl>,
    pub trusted_proxies: Vec<IpNet>,
    pub json_logs: bool,
    pub tls: Option<Tls>,
    pub provider: Option<Provider>,
    pub webhooks: Vec<Sender>,
    pub scrapers: Vec<Scraper>,
    pub engine: EngineSettings,
}

pub fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

pub fn secret_key() -> Option<String> {
    std::env::var(KEY_VARIABLE).ok()
}

impl Location {
    /// Relative paths in the settings start here.
    fn folder(&self) -> &Path {
        self.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    fn data(&self, written: &Written) -> PathBuf {
        let written = written.data.as_ref().map(|data| self.folder().join(data));
        self.data.clone().or(written).unwrap_or_else(|| DEFAULT_DATA.into())
    }

    /// The data directory, whether anything named it, and the address that links begin with.
    pub fn find(&self) -> Result<(PathBuf, bool, PublicUrl), String> {
        let written = Written::read(self.config.as_deref(), environment())?;
        let url = match &written.public_url {
            Some(url) => url.parse()?,
            None => PublicUrl::of(address::listen(written.listen.as_deref())?, written.tls.is_some()),
        };
        Ok((self.data(&written), self.data.is_some() || written.data.is_some(), url))
    }
}

impl Flags {
    pub fn resolve(self) -> Result<Settings, String> {
        self.resolve_with(environment())
    }

    fn resolve_with(self, variables: impl Iterator<Item = (String, String)>) -> Result<Settings, String> {
        let written = Written::read(self.location.config.as_deref(), variables)?;
        let folder = self.location.folder();
        let data = self.location.data(&written);
        let age = |key: &str, text: Option<String>| {
            text.map_or(Ok(None), |text| decant_jobs::parse_expiry(&text)).map_err(|error| format!("{key}: {error}"))
        };
        let clusters = written.clusters.into_iter().map(|(name, options)| {
            options.input(name.clone(), folder).map_err(|error| format!("clusters.{name}: {error}"))
        });
        let stores = stores::stores(written.stores)?;
        let restarters = written.restarters.into_iter().map(|(name, options)| {
            options.resolve(&name, folder).map_err(|error| format!("restarters.{name}: {error}"))
        });
        let engine = EngineSettings {
            restarters: restarters.collect::<Result<_, _>>()?,
            snapshots: stores::schedules(written.snapshots, &stores)?,
            stores,
            data,
            secret_key: secret_key(),
            clusters: clusters.collect::<Result<_, _>>()?,
            webhooks: written.webhooks.keys().cloned().collect(),
            alert_after: written
                .alert_after
                .as_deref()
                .map(decant_jobs::parse_hold)
                .transpose()
                .map_err(|error| format!("alert_after: {error}"))?,
            retention: Retention {
                history: age("keep_history", written.keep_history)?,
                audit: age("keep_audit", written.keep_audit)?,
            },
        };
        let webhooks = written
            .webhooks
            .into_iter()
            .map(|(name, webhook)| Sender::new(&name, webhook).map_err(|error| format!("webhooks.{name}: {error}")));
        let scrapers = written.scrapers.iter().map(|(name, scraper)| {
            Scraper::new(name, &scraper.token).map_err(|error| format!("scrapers.{name}: {error}"))
        });
        Ok(Settings {
            scrapers: scrapers.collect::<Result<_, _>>()?,
            listen: address::listen(self.listen.or(written.listen).as_deref())?,
            public_url: self.public_url.or(written.public_url).map(|url| url.parse()).transpose()?,
            trusted_proxies: written
                .trusted_proxies
                .iter()
                .map(|text| address::network(text))
                .collect::<Result<_, _>>()?,
            json_logs: match written.log_format.map(|format| format.trim().to_ascii_lowercase()).as_deref() {
                None | Some("text") => false,
                Some("json") => true,
                Some(_) => return Err("log_format is text or json.".to_owned()),
            },
            tls: written.tls.map(|tls| Tls { certificate: folder.join(tls.certificate), key: folder.join(tls.key) }),
            provider: written.oidc.map(Provider::new).transpose().map_err(|error| format!("oidc: {error}"))?,
            webhooks: webhooks.collect::<Result<_, _>>()?,
            engine,
        })
    }
}

impl Settings {
    /// Otherwise the console has a key for this machine, until the first account is made.
    pub fn needs_sign_in(&self) -> bool {
        !self.listen.ip().is_loopback()
            || self.public_url.is_some()
            || !self.trusted_proxies.is_empty()
            || self.provider.is_some()
    }
}

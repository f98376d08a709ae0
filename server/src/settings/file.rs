//! The settings as they are written: a TOML file, with environment variables laid over it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use decant_jobs::Role;
use serde::{Deserialize, Deserializer};
use toml::{Table, Value};

use super::{
    ClusterOptions,
    restarter::RestarterOptions,
    stores::{ScheduleOptions, StoreOptions},
};

/// Other variables with the prefix are not settings. Kubernetes, for one, adds `DECANT_PORT`.
const KEYS: &[&str] = &[
    "listen",
    "data",
    "public_url",
    "trusted_proxies",
    "log_format",
    "keep_history",
    "keep_audit",
    "alert_after",
    "stores",
    "snapshots",
    "scrapers",
    "tls",
    "oidc",
    "webhooks",
    "clusters",
    "restarters",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Written {
    pub listen: Option<String>,
    pub data: Option<PathBuf>,
    pub public_url: Option<String>,
    #[serde(deserialize_with = "list")]
    pub trusted_proxies: Vec<String>,
    pub log_format: Option<String>,
    pub keep_history: Option<String>,
    pub keep_audit: Option<String>,
    pub alert_after: Option<String>,
    pub stores: BTreeMap<String, StoreOptions>,
    pub snapshots: BTreeMap<String, ScheduleOptions>,
    pub scrapers: BTreeMap<String, Scraper>,
    pub tls: Option<Tls>,
    pub oidc: Option<Oidc>,
    pub webhooks: BTreeMap<String, Webhook>,
    pub clusters: BTreeMap<String, ClusterOptions>,
    pub restarters: BTreeMap<String, RestarterOptions>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Oidc {
    pub name: Option<String>,
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    #[serde(deserialize_with = "list")]
    pub scopes: Vec<String>,
    pub groups_claim: Option<String>,
    /// By group. `*` is everybody whom the provider knows.
    pub roles: BTreeMap<String, Role>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    pub url: String,
    pub format: Option<String>,
    pub secret: Option<String>,
    pub severity: Option<String>,
    #[serde(deserialize_with = "list")]
    pub events: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scraper {
    pub token: String,
}

/// An array, or one text with commas, which is all that a variable can hold.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text or a list of texts")]
    enum Given {
        Many(Vec<String>),
        One(String),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::Many(items) => items,
        Given::One(text) => text.split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned).collect(),
    })
}

impl Written {
    pub fn read(path: Option<&Path>, variables: impl Iterator<Item = (String, String)>) -> Result<Self, String> {
        let mut table = path.map(parse).transpose()?.unwrap_or_default();
        for (name, value) in variables.filter(|(_, value)| !value.trim().is_empty()) {
            let key = name.strip_prefix("DECANT_").unwrap_or_default().to_ascii_lowercase();
            let keys = Vec::from_iter(key.split("__"));
            if KEYS.contains(&keys[0]) {
                set(&mut table, &keys, value.trim());
                Self::deserialize(table.clone()).map_err(|error| format!("{name}: {}.", fault(&error)))?;
            }
        }
        Self::deserialize(table).map_err(|error| fault(&error))
    }
}

fn parse(path: &Path) -> Result<Table, String> {
    let text = crate::cli::read_text(path)?;
    toml::from_str::<Written>(&text).and_then(|_| toml::from_str(&text)).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("{}, line {line}: {}.", path.display(), fault(&error))
    })
}

/// Without the value, which may be a secret.
fn fault(error: &toml::de::Error) -> String {
    match error.message().rsplit_once(", expected ").filter(|_| error.message().starts_with("invalid ")) {
        Some((_, expected)) if expected.starts_with("struct") => "expected a table of settings".to_owned(),
        Some((_, expected)) => format!("expected {expected}"),
        None => error.message().to_owned(),
    }
}

/// A variable's name has no lower case and no hyphen, so it stands for any key that differs only in those.
fn set(table: &mut Table, keys: &[&str], value: &str) {
    let Some((key, rest)) = keys.split_first() else { return };
    let written = table.keys().find(|name| name.replace('-', "_").eq_ignore_ascii_case(key)).cloned();
    let entry = table.entry(written.unwrap_or_else(|| (*key).to_owned())).or_insert_with(|| Table::new().into());
    match entry {
        Value::Table(inner) if !rest.is_empty() => set(inner, rest, value),
        _ => *entry = value.into(),
    }
}

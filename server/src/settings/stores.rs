//! The stores for snapshots, and the schedules that fill them. They exist only here, so that no page can have the
//! console write a file.

use std::collections::BTreeMap;

use decant_jobs::StoreSettings;
use decant_plan::{address::tidy, checks::snapshots::SnapshotSchedule, model::split_table_name, typed::given, words};
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreOptions {
    url: String,
    /// For the store's client, such as `aws_endpoint`.
    options: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleOptions {
    cluster: String,
    store: String,
    #[serde(deserialize_with = "super::file::list")]
    tables: Vec<String>,
    tenant: Option<String>,
    every: String,
    #[serde(deserialize_with = "as_text")]
    keep: Option<String>,
    #[serde(deserialize_with = "as_text")]
    commit: Option<String>,
}

/// A variable gives a number or a flag as text.
fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    }))
}

pub fn stores(written: BTreeMap<String, StoreOptions>) -> Result<Vec<StoreSettings>, String> {
    let store = |(name, StoreOptions { url, options }): (String, StoreOptions)| match tidy(&url) {
        "" => Err(format!("stores.{name}: Give a url, such as s3://bucket/pinot or file:///var/backups/pinot.")),
        url => Ok(StoreSettings { name, url: url.to_owned(), options: options.into_iter().collect() }),
    };
    written.into_iter().map(store).collect()
}

pub fn schedules(
    written: BTreeMap<String, ScheduleOptions>,
    stores: &[StoreSettings],
) -> Result<Vec<SnapshotSchedule>, String> {
    let schedule = |(name, options): (String, ScheduleOptions)| {
        options.schedule(&name, stores).map_err(|error| format!("snapshots.{name}: {error}"))
    };
    written.into_iter().map(schedule).collect()
}

impl ScheduleOptions {
    fn schedule(self, name: &str, stores: &[StoreSettings]) -> Result<SnapshotSchedule, String> {
        let Some(store) = stores.iter().find(|store| store.name.eq_ignore_ascii_case(tidy(&self.store))) else {
            return Err(match stores {
                [] => "Its store must be in the settings, as [stores.NAME] with a url.".to_owned(),
                _ => format!("Give store one of these names: {}.", words::list(stores.iter().map(|store| &store.name))),
            });
        };
        if tidy(&self.cluster).is_empty() {
            return Err("Name its cluster.".to_owned());
        }
        let tenant = given(&self.tenant).map(str::to_owned);
        if self.tables.is_empty() && tenant.is_none() {
            return Err("Name its tables, or a tenant.".to_owned());
        }
        let every =
            decant_jobs::parse_expiry(&self.every).ok().flatten().ok_or("Give every a time like 30m, 12h or 7d.")?;
        let keep = given(&self.keep).map(|keep| {
            keep.parse().ok().filter(|keep| *keep > 0).ok_or("Give keep a number from 1 on, or leave it out.")
        });
        let commit =
            given(&self.commit).map(|commit| commit.to_lowercase().parse().map_err(|_| "commit is true or false."));
        Ok(SnapshotSchedule {
            name: name.to_owned(),
            cluster: tidy(&self.cluster).to_owned(),
            store: store.name.clone(),
            tables: self.tables.iter().map(|table| split_table_name(tidy(table)).0.to_owned()).collect(),
            tenant,
            every,
            keep: keep.transpose()?,
            commit: commit.transpose()?.unwrap_or(false),
        })
    }
}

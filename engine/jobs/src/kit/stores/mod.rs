//! The stores of the settings, laid out as `docs/snapshots.md` describes.

mod backups;
mod files;
mod leases;
mod manifests;

use std::{collections::HashMap, sync::Mutex, time::Duration};

pub(crate) use backups::Label;
use decant_pinot::{ArchiveStore, ListedFile};
use decant_plan::model::{SnapshotManifest, path_part};
pub(crate) use files::Fault;
pub use manifests::{ListedSnapshot, SnapshotList};

use crate::{Error, Result};

const MANIFESTS: &str = "decant-snapshots/manifests";
const FILES: &str = "decant-snapshots/files";
const BACKUPS: &str = "decant-snapshots/backups";
const LEASES: &str = "decant-snapshots/leases";
/// A store's client tries for minutes, which is too long for somebody who waits for a page.
const PATIENCE: Duration = Duration::from_secs(20);

/// `what` begins a sentence.
pub(crate) async fn in_time<T>(what: &str, read: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Interrupted(format!("{what} has not answered within {} s.", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, read).await.map_err(late)?
}

/// A `[stores.NAME]` of the settings.
pub struct StoreSettings {
    pub name: String,
    pub url: String,
    /// For the store's client, in place of its usual variables. They may hold secrets.
    pub options: Vec<(String, String)>,
}

pub(crate) struct SnapshotStore {
    pub name: String,
    pub url: String,
    pub objects: ArchiveStore,
    /// By path, each with its file as it was listed. Pages ask often, and a manifest never changes.
    known_manifests: Mutex<HashMap<String, (ListedFile, SnapshotManifest)>>,
}

impl SnapshotStore {
    pub fn open(settings: &StoreSettings) -> Result<Self> {
        let StoreSettings { name, url, options } = settings;
        Self::at(name, url, options).map_err(|error| Error::Invalid(format!("stores.{name}: {error}")))
    }

    pub fn at(name: &str, url: &str, options: &[(String, String)]) -> decant_pinot::Result<Self> {
        let objects = ArchiveStore::open(url, options)?;
        Ok(Self { name: name.to_owned(), url: url.to_owned(), objects, known_manifests: Mutex::default() })
    }

    /// `table` has no type.
    pub fn table(&self, cluster: &str, table: &str) -> StoredTable<'_> {
        StoredTable { store: self, folder: format!("{}/{}", path_part(cluster), path_part(table)) }
    }

    /// Whether its root is this `controller.data.dir`.
    pub fn is_at(&self, location: &str) -> bool {
        fn plain(location: &str) -> &str {
            let location = location.trim().trim_end_matches('/');
            location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location)
        }
        plain(&self.url) == plain(location)
    }
}

/// One table's part of a store. Its snapshots share files with each other, and with no other table's.
pub(crate) struct StoredTable<'a> {
    pub store: &'a SnapshotStore,
    folder: String,
}

#[cfg(test)]
mod tests;

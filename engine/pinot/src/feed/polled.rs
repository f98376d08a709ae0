//! Reads the records through the controller. It lists their versions first, and fetches only what changed.

use std::{collections::HashMap, time::Duration};

use decant_plan::picture::Update;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Versions, decode,
    place::{Kind, Place, Stamp},
};
use crate::{
    Pinot, Result,
    error::{off_thread, optional},
    http::{BULK_TIMEOUT, Request},
};

/// A controller that has lost ZooKeeper does not answer at all, and the picture should say so soon.
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);
/// When more small records than this have changed, and a good part of their folder, one call fetches the folder.
const MOST_SINGLE_READS: usize = 20;

impl Pinot {
    /// What has changed since `versions`, which it then notes. It asks for one thing at a time.
    pub async fn poll(&self, helix_name: &str, versions: &mut Versions) -> Result<Vec<Update>> {
        let scheme = self.scheme();
        let mut updates = Vec::new();
        let mut seen = HashMap::new();
        for kind in Kind::ALL {
            let folder = format!("/{helix_name}{}", kind.folder());
            let listed = self.stamps(kind, &folder).await?;
            let changed: Vec<_> =
                listed.iter().filter(|(place, stamp)| versions.places.get(place) != Some(stamp)).collect();
            let in_bulk = changed.len() > MOST_SINGLE_READS.max(listed.len() / 10)
                && kind != Kind::Live
                && !listed.iter().any(|(_, stamp)| stamp.is_heavy());
            let mut fetched = if in_bulk { self.folder(&folder).await? } else { HashMap::new() };
            for (place, stamp) in changed.into_iter().cloned() {
                let bytes = match fetched.remove(&place.name) {
                    Some(bytes) => Some(bytes),
                    None if kind == Kind::Live => Some(Vec::new()),
                    None => self.znode(&format!("{folder}/{}", place.name)).await?,
                };
                let decode =
                    move || decode::update(place, bytes.as_deref().map(|bytes| Ok((bytes, stamp.mtime))), scheme);
                updates.push(off_thread(decode).await?);
            }
            seen.extend(listed);
        }
        let gone = versions.places.keys().filter(|place| !seen.contains_key(place));
        updates.extend(gone.map(|place| decode::update(place.clone(), None, scheme)));
        versions.places = seen;
        Ok(updates)
    }

    async fn stamps(&self, kind: Kind, folder: &str) -> Result<Vec<(Place, Stamp)>> {
        let request = Request::get(&["zk", "lsl"]).query("path", folder).timeout(LISTING_TIMEOUT);
        let listed: HashMap<String, Option<Stamp>> = match self.fetch(request).await {
            // The other folders are made with their first record. Lacking these, the cluster is not the right one.
            Err(error) if error.status() == Some(404) && !matches!(kind, Kind::Ideal | Kind::Live) => HashMap::new(),
            other => other?,
        };
        Ok(listed.into_iter().filter_map(|(name, stamp)| kind.place(&name).zip(stamp)).collect())
    }

    /// The controller answers with nothing for a record that it cannot read itself.
    pub(crate) async fn znode(&self, path: &str) -> Result<Option<Vec<u8>>> {
        optional(self.fetch_bytes(Request::get(&["zk", "get"]).query("path", path).timeout(BULK_TIMEOUT)).await)
    }

    async fn folder(&self, folder: &str) -> Result<HashMap<String, Vec<u8>>> {
        #[derive(Deserialize)]
        struct Named {
            id: String,
        }
        let request = Request::get(&["zk", "getChildren"]).query("path", folder).timeout(BULK_TIMEOUT);
        let records: Vec<Box<RawValue>> = optional(self.fetch(request).await)?.unwrap_or_default();
        let named =
            |record: Box<RawValue>| Some((serde_json::from_str::<Named>(record.get()).ok()?.id, record.get().into()));
        Ok(records.into_iter().filter_map(named).collect())
    }
}

//! The manifests, from which a console with an empty database learns what a store holds.

use std::sync::PoisonError;

use decant_pinot::{Archive, ListedFile};
use decant_plan::model::{STORE_FORMAT, SnapshotManifest, path_part};
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MANIFESTS, SnapshotStore, StoredTable, files::broke_off};
use crate::Result;

const READS_AT_ONCE: usize = 16;
const LARGEST_MANIFEST: u64 = 1 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotList {
    /// Newest first.
    pub snapshots: Vec<ListedSnapshot>,
    /// A sentence for each manifest or store that cannot be read.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListedSnapshot {
    pub store: String,
    #[serde(flatten)]
    pub manifest: SnapshotManifest,
}

impl SnapshotStore {
    /// Of every cluster. `table` has no type, and its letter case does not matter.
    pub async fn list(&self, table: Option<&str>) -> Result<SnapshotList> {
        let mut files = self.objects.list(MANIFESTS).await?;
        if let Some(wanted) = table.map(path_part) {
            files.retain(|file| file.path.rsplit('/').nth(1).is_some_and(|table| table.eq_ignore_ascii_case(&wanted)));
        }
        self.read_all(files).await
    }

    async fn read_all(&self, files: Vec<ListedFile>) -> Result<SnapshotList> {
        let reads = files.iter().filter(|file| file.path.ends_with(".json")).map(|file| self.read_listed(file));
        let read: Vec<_> = stream::iter(Vec::from_iter(reads)).buffered(READS_AT_ONCE).try_collect().await?;
        let mut list = SnapshotList::default();
        for manifest in read.into_iter().flatten() {
            match manifest {
                Ok(manifest) => list.snapshots.push(ListedSnapshot { store: self.name.clone(), manifest }),
                Err(problem) => list.unreadable.push(problem),
            }
        }
        list.snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.manifest.taken_at));
        Ok(list)
    }

    async fn read_listed(&self, file: &ListedFile) -> Result<Option<Result<SnapshotManifest, String>>> {
        let known = || self.known_manifests.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, manifest)) = known().get(&file.path).filter(|(listed, _)| listed == file) {
            return Ok(Some(Ok(manifest.clone())));
        }
        if file.bytes > LARGEST_MANIFEST {
            return Ok(Some(self.parse(&file.path, &[])));
        }
        let read = self.read(&file.path).await?;
        if let Some(Ok(manifest)) = &read {
            known().insert(file.path.clone(), (file.clone(), manifest.clone()));
        }
        Ok(read)
    }

    /// `None` if it is not there. The inner error says what is wrong with it.
    async fn read(&self, path: &str) -> Result<Option<Result<SnapshotManifest, String>>> {
        let Some(file) = self.objects.get_file(path).await? else { return Ok(None) };
        let bytes = file.into_bytes().await.map_err(|error| broke_off(path, &error))?;
        Ok(Some(self.parse(path, &bytes)))
    }

    fn parse(&self, path: &str, bytes: &[u8]) -> Result<SnapshotManifest, String> {
        let json: Value = serde_json::from_slice(bytes).unwrap_or_default();
        if let Some(format) = json["format"].as_u64().filter(|format| *format > STORE_FORMAT.into()) {
            return Err(format!("{path} in {} has format {format}, which needs a newer Decant.", self.name));
        }
        let is_in_place = |manifest: &SnapshotManifest| {
            self.table(&manifest.cluster, &manifest.table).manifest_path(&manifest.id) == path
        };
        let manifest = serde_json::from_value(json).ok().filter(is_in_place);
        manifest.ok_or_else(|| format!("{path} in {} is damaged.", self.name))
    }
}

impl StoredTable<'_> {
    fn manifest_path(&self, id: &str) -> String {
        format!("{MANIFESTS}/{}/{}.json", self.folder, path_part(id))
    }

    pub async fn list(&self) -> Result<SnapshotList> {
        self.store.read_all(self.store.objects.list(&format!("{MANIFESTS}/{}", self.folder)).await?).await
    }

    /// Read afresh. `None` if it is not there, and the inner error says what is wrong with it.
    pub async fn manifest(&self, id: &str) -> Result<Option<Result<SnapshotManifest, String>>> {
        self.store.read(&self.manifest_path(id)).await
    }

    /// This completes a snapshot.
    pub async fn put_manifest(&self, manifest: &SnapshotManifest) -> Result<()> {
        let json = Archive::from_bytes(serde_json::to_vec_pretty(manifest)?);
        Ok(self.store.objects.put_file(&self.manifest_path(&manifest.id), json).await.map(drop)?)
    }

    pub async fn delete_manifest(&self, id: &str) -> Result<()> {
        let path = self.manifest_path(id);
        self.store.known_manifests.lock().unwrap_or_else(PoisonError::into_inner).remove(&path);
        Ok(self.store.objects.delete_file(&path).await?)
    }
}

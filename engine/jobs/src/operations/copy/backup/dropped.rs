//! The tables that a cluster no longer has, with what each can be recovered from.

use std::collections::BTreeSet;

use decant_plan::{
    Time,
    model::{Amount, split_table_name},
    operations::copy::backup::{deleted::last_deletion, recover::is_scratch_name},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recover::{deep_store_of, last_seen};
use crate::{Engine, ListedSnapshot, Result, SnapshotList, kit::stores::in_time};

const MOST_LISTED: usize = 50;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Dropped {
    /// The most recently seen first.
    pub tables: Vec<DroppedTable>,
    /// A sentence for each place that could not be searched.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DroppedTable {
    /// Without its type.
    pub table: String,
    /// When this console last knew it to exist.
    pub last_seen: Option<Time>,
    /// Its newest.
    pub snapshot: Option<ListedSnapshot>,
    /// Its archives in Pinot's `Deleted_Segments`. Absent if no store leads there.
    pub deleted: Option<Amount>,
    /// When Pinot may remove the first of those.
    pub kept_until: Option<Time>,
}

impl Engine {
    /// `snapshots` is what the stores hold. It fails if the controller does not answer.
    pub async fn dropped_tables(&self, cluster: &str, snapshots: &SnapshotList) -> Result<Dropped> {
        let cluster = &self.cluster(cluster).await?.name;
        let present = in_time(cluster, async { Ok(self.pinot(cluster).await?.tables().await?) }).await?;
        let own =
            || snapshots.snapshots.iter().filter(|snapshot| snapshot.manifest.cluster.eq_ignore_ascii_case(cluster));
        let seen = self.store.versioned_tables(cluster).await?;
        let mut names = BTreeSet::from_iter(seen.iter().map(|table| split_table_name(table).0));
        names.extend(own().map(|snapshot| snapshot.manifest.table.as_str()));

        let mut dropped = Dropped::default();
        for table in
            names.into_iter().filter(|name| !is_scratch_name(name) && present.iter().all(|other| other != name))
        {
            dropped.tables.push(DroppedTable {
                table: table.to_owned(),
                last_seen: self.store.last_sighting(cluster, table).await?,
                snapshot: own().find(|snapshot| snapshot.manifest.table == table).cloned(),
                deleted: None,
                kept_until: None,
            });
        }
        dropped.tables.sort_by_key(|table| std::cmp::Reverse(table.last_seen));
        dropped.tables.truncate(MOST_LISTED);
        if !dropped.tables.is_empty() {
            let search = in_time("The deep store", self.add_deleted_archives(cluster, &mut dropped.tables));
            dropped.unreadable.extend(search.await.err().map(|error| error.to_string()));
        }
        Ok(dropped)
    }

    async fn add_deleted_archives(&self, cluster: &str, tables: &mut [DroppedTable]) -> Result<()> {
        let Some(store) = deep_store_of(self, cluster).await else { return Ok(()) };
        for dropped in tables {
            // The archives are of no use without a definition.
            let Some((_, definition)) = last_seen(self, cluster, &dropped.table).await? else { continue };
            let (files, _) = last_deletion(store.objects.deleted_archives(&dropped.table).await?, &definition, &[]);
            dropped.deleted = Some(files.iter().map(|file| Amount::one(None, Some(file.bytes))).sum());
            dropped.kept_until = files.iter().map(|file| file.kept_until).min();
        }
        Ok(())
    }
}

//! How each table's snapshots stand.

use decant_plan::checks::snapshots::SnapshotRecord;
use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::{Store, parsed};
use crate::Result;

impl Store {
    pub async fn snapshot_records(&self, cluster: &str) -> Result<Vec<SnapshotRecord>> {
        let statement = query_scalar("SELECT document FROM snapshots WHERE cluster = ? ORDER BY name, store");
        statement.bind(cluster).fetch_all(&self.pool).await?.iter().map(|text: &String| Ok(from_str(text)?)).collect()
    }

    /// In one transaction, since a job and the schedule can both write to a record.
    pub async fn edit_snapshot_record(
        &self,
        cluster: &str,
        table: &str,
        store: &str,
        edit: impl FnOnce(&mut SnapshotRecord),
    ) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        let read = query_scalar("SELECT document FROM snapshots WHERE cluster = ? AND name = ? AND store = ?");
        let saved = parsed(read.bind(cluster).bind(table).bind(store).fetch_optional(&mut *transaction).await?)?;
        let mut record = saved.unwrap_or_else(|| SnapshotRecord::new(table, store));
        edit(&mut record);
        let write = query("INSERT OR REPLACE INTO snapshots (cluster, name, store, document) VALUES (?, ?, ?, ?)");
        write.bind(cluster).bind(table).bind(store).bind(to_string(&record)?).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}

//! The history of tables' configs and schemas.

use decant_plan::{
    model::{Definition, Version, split_table_name},
    review::Lock,
};
use sqlx::{query, query_as};

use super::{Store, now_millis, time};
use crate::Result;

/// A job saves its documents one after the other. What lies between is no version, so the next state replaces it.
const FORGET_HALF_SAVED: &str = "
    DELETE FROM versions WHERE cluster = ?1 AND name = ?2 AND definition IS NOT ?4
        AND number = (SELECT max(number) FROM versions WHERE cluster = ?1 AND name = ?2)
        AND job_id IN (SELECT job_id FROM locks JOIN steps USING (job_id)
            WHERE cluster = ?1 AND resource = ?3 AND exclusive AND key = 'save' AND finished_at IS NULL)";

const CREDIT: &str = "
    UPDATE versions SET job_id = ?3 WHERE cluster = ?1 AND name = ?2
        AND number = (SELECT max(number) FROM versions WHERE cluster = ?1 AND name = ?2)";

const RECORD: &str = "
    WITH latest AS (SELECT number, definition FROM versions WHERE cluster = ?1 AND name = ?2 ORDER BY number DESC LIMIT 1)
    INSERT INTO versions (cluster, name, number, seen_at, job_id, definition)
    SELECT ?1, ?2, coalesce((SELECT number FROM latest), 0) + 1, ?3,
        (SELECT job_id FROM locks JOIN steps USING (job_id) WHERE cluster = ?1 AND resource = ?4 AND exclusive
            AND key = 'save' AND coalesce(finished_at, ?3) > ?3 - 10000), ?5
    WHERE ?5 IS NOT (SELECT definition FROM latest)";

impl Store {
    /// Keeps each that differs from its table's latest, as the work of the job that has just saved the table, if any.
    pub async fn record_versions(&self, cluster: &str, tables: &[(String, Definition)]) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        for (table, definition) in tables {
            let mut json = serde_json::to_value(definition)?;
            let lock = Lock::write_table(cluster, split_table_name(table).0);
            json.sort_all_objects();
            let forget = query(FORGET_HALF_SAVED).bind(cluster).bind(table).bind(&lock.resource);
            forget.bind(json.to_string()).execute(&mut *transaction).await?;
            let statement = query(RECORD).bind(cluster).bind(table).bind(now_millis()).bind(lock.resource);
            statement.bind(json.to_string()).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Marks a table's latest version as a job's work.
    pub async fn credit_version(&self, cluster: &str, table: &str, job: &str) -> Result<()> {
        query(CREDIT).bind(cluster).bind(table).bind(job).execute(&self.pool).await?;
        Ok(())
    }

    /// Every table that has had a version, with its type.
    pub async fn versioned_tables(&self, cluster: &str) -> Result<Vec<String>> {
        let statement = sqlx::query_scalar("SELECT DISTINCT name FROM versions WHERE cluster = ? ORDER BY name");
        Ok(statement.bind(cluster).fetch_all(&self.pool).await?)
    }

    /// Newest first, from `newest` down.
    pub async fn versions(&self, cluster: &str, table: &str, newest: u32, limit: u32) -> Result<Vec<Version>> {
        let statement = query_as(
            "SELECT number, seen_at, job_id, definition FROM versions WHERE cluster = ? AND name = ? AND number <= ?
             ORDER BY number DESC LIMIT ?",
        );
        let rows: Vec<(u32, i64, Option<String>, String)> =
            statement.bind(cluster).bind(table).bind(newest).bind(limit).fetch_all(&self.pool).await?;
        let version = |(number, at, job, json): (u32, i64, Option<String>, String)| {
            Ok(Version { number, seen_at: time(at), job, definition: serde_json::from_str(&json)? })
        };
        rows.into_iter().map(version).collect()
    }
}

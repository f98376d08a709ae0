//! What a job records as it goes: steps, notes, events, progress and its receipt.

use decant_plan::{key::Key, receipt::Receipt};
use serde::de::DeserializeOwned;
use serde_json::{from_str, to_string};
use sqlx::{query, query_as, query_scalar};

use super::{Store, now_millis, parsed, time};
use crate::{Event, Progress, Result, Sample, job::Report};

const NEWEST_EVENTS: u32 = 200;

impl Store {
    pub async fn begin_step(&self, job_id: &str, key: &str) -> Result<()> {
        let statement = query("INSERT OR IGNORE INTO steps (job_id, key, started_at) VALUES (?, ?, ?)");
        statement.bind(job_id).bind(key).bind(now_millis()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn finish_step(&self, job_id: &str, key: &str) -> Result<()> {
        let statement = query("UPDATE steps SET finished_at = ? WHERE job_id = ? AND key = ?");
        statement.bind(now_millis()).bind(job_id).bind(key).execute(&self.pool).await?;
        Ok(())
    }

    /// The job takes this step again when it is resumed.
    pub async fn forget_step(&self, job_id: &str, step: impl Key) -> Result<()> {
        query("DELETE FROM steps WHERE job_id = ? AND key = ?")
            .bind(job_id)
            .bind(step.text())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn write_note(&self, job_id: &str, key: &str, json: String) -> Result<()> {
        let statement = query("INSERT OR REPLACE INTO notes (job_id, key, value) VALUES (?, ?, ?)");
        statement.bind(job_id).bind(key).bind(json).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn note<T: DeserializeOwned>(&self, job_id: &str, key: &str) -> Result<Option<T>> {
        let statement = query_scalar("SELECT value FROM notes WHERE job_id = ? AND key = ?");
        parsed(statement.bind(job_id).bind(key).fetch_optional(&self.pool).await?)
    }

    /// A further part has the note's key, a line end and its number. So its key lies below that with `char(11)`.
    pub async fn append_to_note(&self, job_id: &str, key: &str, value: String) -> Result<()> {
        let statement = query(
            "INSERT INTO notes (job_id, key, value)
             SELECT ?1, ?2 || char(10) || printf('%09d', coalesce(substr(max(key), -9), 0) + 1), ?3
             FROM notes WHERE job_id = ?1 AND key > ?2 || char(10) AND key < ?2 || char(11)",
        );
        Ok(statement.bind(job_id).bind(key).bind(value).execute(&self.pool).await.map(drop)?)
    }

    pub async fn note_parts(&self, job_id: &str, key: &str) -> Result<Vec<String>> {
        let statement = query_scalar(
            "SELECT value FROM notes WHERE job_id = ?1 AND key >= ?2 AND key < ?2 || char(11) ORDER BY key",
        );
        Ok(statement.bind(job_id).bind(key).fetch_all(&self.pool).await?)
    }

    pub async fn forget_note(&self, job_id: &str, key: &str) -> Result<()> {
        let statement = query("DELETE FROM notes WHERE job_id = ?1 AND key >= ?2 AND key < ?2 || char(11)");
        statement.bind(job_id).bind(key).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn job_with_note(&self, key: &str) -> Result<Option<String>> {
        Ok(query_scalar("SELECT job_id FROM notes WHERE key = ?").bind(key).fetch_optional(&self.pool).await?)
    }

    pub async fn set_report(&self, job_id: &str, report: &Report) -> Result<()> {
        query("UPDATE jobs SET report = ? WHERE id = ?")
            .bind(to_string(report)?)
            .bind(job_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn add_event(&self, job_id: &str, text: &str) -> Result<()> {
        let statement = query("INSERT INTO events (job_id, at, text) VALUES (?, ?, ?)");
        statement.bind(job_id).bind(now_millis()).bind(text).execute(&self.pool).await?;
        Ok(())
    }

    /// Newest first.
    pub async fn events(&self, job_id: &str) -> Result<Vec<Event>> {
        let statement = query_as("SELECT at, text FROM events WHERE job_id = ? ORDER BY number DESC LIMIT ?");
        let rows: Vec<(i64, String)> = statement.bind(job_id).bind(NEWEST_EVENTS).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(at, text)| Event { at: time(at), text }).collect())
    }

    pub async fn set_progress(&self, job_id: &str, progress: &Progress, as_sample: bool) -> Result<()> {
        let json = to_string(progress)?;
        query("UPDATE jobs SET progress = ? WHERE id = ?").bind(&json).bind(job_id).execute(&self.quick).await?;
        if as_sample {
            let statement = query("INSERT OR REPLACE INTO samples (job_id, at, progress) VALUES (?, ?, ?)");
            statement.bind(job_id).bind(now_millis()).bind(json).execute(&self.quick).await?;
        }
        Ok(())
    }

    /// Oldest first.
    pub async fn samples(&self, job_id: &str) -> Result<Vec<Sample>> {
        let statement = query_as("SELECT at, progress FROM samples WHERE job_id = ? ORDER BY at");
        let rows: Vec<(i64, String)> = statement.bind(job_id).fetch_all(&self.pool).await?;
        rows.into_iter().map(|(at, progress)| Ok(Sample { at: time(at), progress: from_str(&progress)? })).collect()
    }

    pub async fn set_receipt(&self, job_id: &str, receipt: &Receipt) -> Result<()> {
        query("UPDATE jobs SET receipt = ? WHERE id = ?")
            .bind(to_string(receipt)?)
            .bind(job_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

//! The audit log, to which entries are only ever added until they age out.

use decant_plan::words::key;
use serde_json::{Value, from_str, from_value, to_string};
use sqlx::{Row, SqlitePool, query, sqlite::SqliteRow};

use super::{Store, now_millis, time};
use crate::{Action, AuditEntry, Caller, Result, team::audit::AuditQuery};

impl Store {
    pub async fn audit(
        &self,
        caller: &Caller,
        action: Action,
        clusters: &[String],
        subject: &str,
        text: &str,
    ) -> Result<()> {
        tracing::info!(
            who = caller.name,
            action = key(action),
            clusters = clusters.join(","),
            subject,
            detail = text,
            "Audit"
        );
        insert(&self.pool, caller, action, clusters, subject, text).await.map(drop)
    }

    /// Returns the entry's number.
    pub async fn audit_write(&self, caller: &Caller, cluster: &str, job: &str, call: &str) -> Result<i64> {
        insert(&self.quick, caller, Action::Wrote, &[cluster.to_owned()], job, call).await
    }

    pub async fn audit_answer(&self, number: i64, status: u16) -> Result<()> {
        query("UPDATE audit SET status = ? WHERE number = ?").bind(status).bind(number).execute(&self.quick).await?;
        Ok(())
    }

    pub async fn audit_entries(&self, wanted: &AuditQuery<'_>) -> Result<Vec<AuditEntry>> {
        let statement = query(
            "SELECT * FROM audit WHERE (?1 IS NULL OR who = ?1)
             AND (?2 IS NULL OR EXISTS (SELECT 1 FROM json_each(clusters) WHERE value = ?2 COLLATE NOCASE))
             AND (?3 IS NULL OR instr(lower(subject || ' ' || text), lower(?3)))
             AND (?4 IS NULL OR action = ?4) AND (?5 IS NULL OR at >= ?5) AND (?6 IS NULL OR at < ?6)
             AND number < ?7 ORDER BY number DESC LIMIT ?8",
        );
        let [who, cluster, text] = wanted.texts;
        let [since, until] = wanted.times.map(|at| at.map(|at| at.timestamp_millis()));
        let statement = statement.bind(who).bind(cluster).bind(text).bind(&wanted.action).bind(since).bind(until);
        let statement = statement.bind(wanted.before.unwrap_or(i64::MAX)).bind(wanted.limit);
        statement.fetch_all(&self.pool).await?.iter().map(entry).collect()
    }
}

async fn insert(
    pool: &SqlitePool,
    caller: &Caller,
    action: Action,
    clusters: &[String],
    subject: &str,
    text: &str,
) -> Result<i64> {
    let statement =
        query("INSERT INTO audit (at, who, door, action, clusters, subject, text) VALUES (?, ?, ?, ?, ?, ?, ?)");
    let statement = statement.bind(now_millis()).bind(&caller.name).bind(key(caller.door)).bind(key(action));
    Ok(statement.bind(to_string(clusters)?).bind(subject).bind(text).execute(pool).await?.last_insert_rowid())
}

fn entry(row: &SqliteRow) -> Result<AuditEntry> {
    Ok(AuditEntry {
        number: row.try_get("number")?,
        at: time(row.try_get("at")?),
        who: row.try_get("who")?,
        door: from_value(Value::String(row.try_get("door")?))?,
        action: from_value(Value::String(row.try_get("action")?))?,
        clusters: from_str(row.try_get("clusters")?)?,
        subject: row.try_get("subject")?,
        text: row.try_get("text")?,
        status: row.try_get("status")?,
    })
}

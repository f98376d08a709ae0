//! Incidents, open and past.

use decant_plan::{Time, checks::incidents::Incident};
use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::{Store, now_millis, parsed};
use crate::Result;

fn all(documents: Vec<String>) -> Result<Vec<Incident>> {
    documents.iter().map(|document| Ok(from_str(document)?)).collect()
}

impl Store {
    pub async fn save_incident(&self, incident: &Incident) -> Result<()> {
        let millis = |time: Option<Time>| time.map(|time| time.timestamp_millis());
        let statement = query(
            "INSERT OR REPLACE INTO incidents (id, cluster, opened_at, cleared_at, silenced_until, document)
             VALUES (?, ?, ?, ?, ?, ?)",
        );
        let statement = statement
            .bind(&incident.id)
            .bind(&incident.cluster)
            .bind(incident.opened_at.timestamp_millis())
            .bind(millis(incident.cleared_at))
            .bind(millis(incident.silenced.as_ref().and_then(|silence| silence.until)))
            .bind(to_string(incident)?);
        self.execute(statement).await
    }

    pub async fn incident(&self, id: &str) -> Result<Option<Incident>> {
        parsed(query_scalar("SELECT document FROM incidents WHERE id = ?").bind(id).fetch_optional(&self.pool).await?)
    }

    /// Those that are open, or whose silence has not ended.
    pub async fn lasting_incidents(&self, cluster: &str) -> Result<Vec<Incident>> {
        let statement = query_scalar(
            "SELECT document FROM incidents WHERE cluster = ? AND (cleared_at IS NULL OR silenced_until > ?)",
        );
        all(statement.bind(cluster).bind(now_millis()).fetch_all(&self.pool).await?)
    }

    /// Newest first.
    pub async fn past_incidents(&self, cluster: &str, before: Option<Time>, limit: u32) -> Result<Vec<Incident>> {
        let statement = query_scalar(
            "SELECT document FROM incidents WHERE cluster = ? AND cleared_at IS NOT NULL AND opened_at < ?
             ORDER BY opened_at DESC LIMIT ?",
        );
        let before = before.map_or(i64::MAX, |time| time.timestamp_millis());
        all(statement.bind(cluster).bind(before).bind(limit).fetch_all(&self.pool).await?)
    }

    /// Nothing more can be learnt of a cluster that has been removed.
    pub async fn forget_incidents_of(&self, cluster: &str) -> Result<()> {
        self.execute(query("DELETE FROM incidents WHERE cluster = ?").bind(cluster)).await
    }
}

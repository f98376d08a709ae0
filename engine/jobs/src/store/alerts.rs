//! Alerts, and how far each webhook has come through them.

use serde_json::{from_str, to_string};
use sqlx::{query, query_as};

use super::Store;
use crate::{Alert, Result};

impl Store {
    pub async fn insert_alert(&self, alert: &Alert) -> Result<()> {
        let statement = query("INSERT INTO alerts (at, document) VALUES (?, ?)");
        self.execute(statement.bind(alert.at.timestamp_millis()).bind(to_string(alert)?)).await
    }

    /// A new webhook begins after the alerts that there are.
    pub async fn set_webhooks(&self, names: &[String]) -> Result<()> {
        let names = to_string(names)?;
        self.execute(query("DELETE FROM webhooks WHERE name NOT IN (SELECT value FROM json_each(?))").bind(&names))
            .await?;
        let statement = query(
            "INSERT OR IGNORE INTO webhooks (name, last_alert)
             SELECT value, (SELECT coalesce(max(number), 0) FROM alerts) FROM json_each(?)",
        );
        self.execute(statement.bind(&names)).await
    }

    pub async fn next_alert(&self, webhook: &str) -> Result<Option<(i64, Alert)>> {
        let statement = query_as(
            "SELECT number, document FROM alerts WHERE number > (SELECT last_alert FROM webhooks WHERE name = ?)
             ORDER BY number LIMIT 1",
        );
        let row: Option<(i64, String)> = statement.bind(webhook).fetch_optional(&self.pool).await?;
        row.map(|(number, document)| Ok((number, from_str(&document)?))).transpose()
    }

    pub async fn finish_alert(&self, webhook: &str, number: i64) -> Result<()> {
        self.execute(query("UPDATE webhooks SET last_alert = ? WHERE name = ?").bind(number).bind(webhook)).await
    }
}

//! Who asked for a plan's approval, and who gave it.

use decant_plan::Time;
use sqlx::{query, query_as, query_scalar};

use super::{Store, now_millis, time};
use crate::{Result, Signature};

impl Store {
    pub async fn approval(&self, plan_id: &str) -> Result<Option<(Signature, Option<Signature>)>> {
        let statement =
            query_as("SELECT asked_by, asked_at, approved_by, approved_at FROM approvals WHERE plan_id = ?");
        let row: Option<(String, i64, Option<String>, Option<i64>)> =
            statement.bind(plan_id).fetch_optional(&self.pool).await?;
        let signature = |(by, at)| Signature { by, at: time(at) };
        Ok(row.map(|(asker, asked, approver, approved)| {
            (signature((asker, asked)), approver.zip(approved).map(signature))
        }))
    }

    pub async fn plans_asked_since(&self, since: Time) -> Result<Vec<String>> {
        let statement =
            query_scalar("SELECT plan_id FROM approvals WHERE approved_by IS NULL AND asked_at > ? ORDER BY asked_at");
        Ok(statement.bind(since.timestamp_millis()).fetch_all(&self.pool).await?)
    }

    pub async fn ask(&self, plan_id: &str, by: &str) -> Result<()> {
        let statement = query("INSERT OR REPLACE INTO approvals (plan_id, asked_by, asked_at) VALUES (?, ?, ?)");
        self.execute(statement.bind(plan_id).bind(by).bind(now_millis())).await
    }

    /// `false` if the request is no longer the one of `asked_by`.
    pub async fn approve(&self, plan_id: &str, asked_by: &str, by: &str) -> Result<bool> {
        let statement =
            query("UPDATE approvals SET approved_by = ?, approved_at = ? WHERE plan_id = ? AND asked_by = ?");
        self.changes_a_row(statement.bind(by).bind(now_millis()).bind(plan_id).bind(asked_by)).await
    }

    pub async fn remove_approval(&self, plan_id: &str) -> Result<()> {
        self.execute(query("DELETE FROM approvals WHERE plan_id = ?").bind(plan_id)).await
    }
}

//! Forgets what has aged out.

use decant_plan::Time;
use sqlx::{AssertSqlSafe, query, query_scalar};

use super::Store;
use crate::Result;

/// Plans that are old, with their jobs, and that nothing still rests on: no routine, no table's version, and no open
/// job that follows one up or has started it.
const AGED_PLANS: &str = "
    SELECT json_group_array(id) FROM (
        SELECT plans.id FROM plans LEFT JOIN jobs ON plan_id = plans.id
        WHERE unixepoch(document ->> 'created_at') * 1000 < ?1 AND (jobs.id IS NULL OR finished_at < ?1)
        AND plans.id NOT IN (SELECT value FROM routines, json_each(settings, '$.plans'))
        AND NOT EXISTS (SELECT 1 FROM versions WHERE job_id = jobs.id)
        AND NOT EXISTS (
            SELECT 1 FROM jobs AS other JOIN plans AS its ON its.id = other.plan_id
            WHERE other.finished_at IS NULL AND (instr(other.report, plans.id) OR instr(its.document, jobs.id))
        )
        LIMIT 100
    )";

impl Store {
    /// In batches, so that running jobs can write in between.
    pub async fn forget_history(&self, before: Time) -> Result<()> {
        let before = before.timestamp_millis();
        let old_versions = query(
            "DELETE FROM versions WHERE seen_at < ? AND number <
                (SELECT max(number) FROM versions AS own WHERE own.cluster = versions.cluster AND own.name = versions.name)",
        );
        self.execute(old_versions.bind(before)).await?;
        self.execute(query("DELETE FROM incidents WHERE cleared_at < ?").bind(before)).await?;
        loop {
            let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
            let plans: String = query_scalar(AGED_PLANS).bind(before).fetch_one(&mut *transaction).await?;
            if plans == "[]" {
                return Ok(());
            }
            let of_plans = "IN (SELECT value FROM json_each(?))";
            let journal = ["steps", "notes", "events", "samples"].map(|table| {
                format!("DELETE FROM {table} WHERE job_id IN (SELECT id FROM jobs WHERE plan_id {of_plans})")
            });
            let records = [("shares", "plan_id"), ("approvals", "plan_id"), ("jobs", "plan_id"), ("plans", "id")]
                .map(|(table, column)| format!("DELETE FROM {table} WHERE {column} {of_plans}"));
            for statement in journal.into_iter().chain(records) {
                query(AssertSqlSafe(statement)).bind(&plans).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        }
    }

    pub async fn forget_audit(&self, before: Time) -> Result<()> {
        self.execute(query("DELETE FROM audit WHERE at < ?").bind(before.timestamp_millis())).await
    }

    pub async fn forget_alerts(&self, before: Time) -> Result<()> {
        self.execute(query("DELETE FROM alerts WHERE at < ?").bind(before.timestamp_millis())).await
    }
}

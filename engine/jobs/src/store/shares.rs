//! Read-only links.

use serde_json::{from_str, to_string};
use sqlx::{Row, query, query_scalar, sqlite::SqliteRow};

use super::{Store, now_millis, time};
use crate::{Result, Share};

impl Store {
    pub async fn insert_share(&self, share: &Share, digest: &str) -> Result<()> {
        query("INSERT INTO shares (id, digest, plan_id, job_id, created_by, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)")
            .bind(&share.id)
            .bind(digest)
            .bind(&share.plan_id)
            .bind(&share.job_id)
            .bind(to_string(&share.created_by)?)
            .bind(share.created_at.timestamp_millis())
            .bind(share.expires_at.map(|at| at.timestamp_millis()))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Only if it still works.
    pub async fn share(&self, digest: &str) -> Result<Option<Share>> {
        let statement =
            query("SELECT * FROM shares WHERE digest = ? AND revoked_at IS NULL AND coalesce(expires_at > ?, 1)");
        statement.bind(digest).bind(now_millis()).fetch_optional(&self.pool).await?.as_ref().map(share).transpose()
    }

    /// Those that still work, newest first.
    pub async fn shares(&self, plan_id: &str, job_id: Option<&str>) -> Result<Vec<Share>> {
        let statement = query(
            "SELECT * FROM shares WHERE plan_id = ? AND job_id IS ? AND revoked_at IS NULL AND coalesce(expires_at > ?, 1)
             ORDER BY created_at DESC",
        );
        statement.bind(plan_id).bind(job_id).bind(now_millis()).fetch_all(&self.pool).await?.iter().map(share).collect()
    }

    /// The id of the job or plan that a link shows.
    pub async fn subject_of_share(&self, id: &str) -> Result<Option<String>> {
        let statement = query_scalar("SELECT coalesce(job_id, plan_id) FROM shares WHERE id = ?");
        Ok(statement.bind(id).fetch_optional(&self.pool).await?)
    }

    pub async fn revoke_share(&self, id: &str) -> Result<()> {
        let statement = query("UPDATE shares SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?");
        statement.bind(now_millis()).bind(id).execute(&self.pool).await?;
        Ok(())
    }
}

fn share(row: &SqliteRow) -> Result<Share> {
    Ok(Share {
        id: row.try_get("id")?,
        plan_id: row.try_get("plan_id")?,
        job_id: row.try_get("job_id")?,
        created_by: from_str(row.try_get("created_by")?)?,
        created_at: time(row.try_get("created_at")?),
        expires_at: row.try_get::<Option<i64>, _>("expires_at")?.map(time),
    })
}

//! What a backup and a restore ask of the database.

use std::path::Path;

use sqlx::{query, query_scalar};

use super::Store;
use crate::{Error, Result};

impl Store {
    /// Writes the database as it is at one instant, while others go on writing to it.
    pub async fn copy_into(&self, empty_file: &Path) -> Result<()> {
        self.execute(query("VACUUM INTO ?").bind(empty_file.to_string_lossy())).await
    }

    pub async fn require_intact(&self) -> Result<()> {
        let verdict: String = query_scalar("PRAGMA integrity_check(1)").fetch_one(&self.pool).await?;
        query("SELECT 1 FROM _sqlx_migrations, jobs LIMIT 1").fetch_optional(&self.pool).await?;
        if verdict == "ok" { Ok(()) } else { Err(Error::Store(verdict)) }
    }

    pub async fn any_sealed(&self) -> Result<Option<Vec<u8>>> {
        let statement =
            query_scalar("SELECT sealed FROM clusters WHERE sealed NOT NULL UNION ALL SELECT sealed FROM plans");
        Ok(statement.fetch_optional(&self.pool).await?)
    }

    /// Sessions, one-time links and approvals may have been withdrawn since the backup was made.
    pub async fn forget_passing_rights(&self) -> Result<()> {
        self.execute(query("DELETE FROM tokens WHERE kind <> 'api'")).await?;
        self.execute(query("DELETE FROM approvals WHERE plan_id NOT IN (SELECT plan_id FROM jobs)")).await
    }
}

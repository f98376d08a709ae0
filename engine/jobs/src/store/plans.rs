//! Plans, and the drafts that lead to them.

use decant_plan::review::Assumption;
use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::{Store, now_millis, parsed};
use crate::{Plan, Result};

const DRAFT_LIFE_MILLIS: i64 = 30 * 86_400_000;

impl Store {
    pub async fn insert_plan(&self, plan: &Plan, assumptions: &[Assumption], sealed: Vec<u8>) -> Result<()> {
        let statement = query("INSERT INTO plans (id, document, assumptions, sealed) VALUES (?, ?, ?, ?)");
        statement
            .bind(&plan.id)
            .bind(to_string(plan)?)
            .bind(to_string(assumptions)?)
            .bind(sealed)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn plan(&self, id: &str) -> Result<Option<Plan>> {
        parsed(query_scalar("SELECT document FROM plans WHERE id = ?").bind(id).fetch_optional(&self.pool).await?)
    }

    pub async fn assumptions(&self, id: &str) -> Result<Vec<Assumption>> {
        let json: String =
            query_scalar("SELECT assumptions FROM plans WHERE id = ?").bind(id).fetch_one(&self.pool).await?;
        Ok(from_str(&json)?)
    }

    pub async fn sealed_intent(&self, id: &str) -> Result<Vec<u8>> {
        Ok(query_scalar("SELECT sealed FROM plans WHERE id = ?").bind(id).fetch_one(&self.pool).await?)
    }

    pub async fn draft(&self, id: &str) -> Result<Option<Vec<u8>>> {
        Ok(query_scalar("SELECT sealed FROM drafts WHERE id = ?").bind(id).fetch_optional(&self.pool).await?)
    }

    pub async fn save_draft(&self, id: &str, sealed: Vec<u8>) -> Result<()> {
        query("DELETE FROM drafts WHERE updated_at < ?")
            .bind(now_millis() - DRAFT_LIFE_MILLIS)
            .execute(&self.pool)
            .await?;
        let statement = query("INSERT OR REPLACE INTO drafts (id, sealed, updated_at) VALUES (?, ?, ?)");
        statement.bind(id).bind(sealed).bind(now_millis()).execute(&self.pool).await?;
        Ok(())
    }
}

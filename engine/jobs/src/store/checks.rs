//! What checks have found in tables.

use decant_plan::model::Examination;
use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::{Store, parsed};
use crate::Result;

impl Store {
    pub async fn examination(&self, cluster: &str, table: &str) -> Result<Option<Examination>> {
        let statement = query_scalar("SELECT document FROM checks WHERE cluster = ? AND name = ?");
        parsed(statement.bind(cluster).bind(table).fetch_optional(&self.pool).await?)
    }

    pub async fn examinations_with_faults(&self, cluster: &str) -> Result<Vec<Examination>> {
        let statement = query_scalar(
            "SELECT document FROM checks WHERE cluster = ? AND json_array_length(document, '$.faults') > 0",
        );
        statement.bind(cluster).fetch_all(&self.pool).await?.iter().map(|text: &String| Ok(from_str(text)?)).collect()
    }

    pub async fn save_examination(&self, cluster: &str, found: &Examination) -> Result<()> {
        let statement = query("INSERT OR REPLACE INTO checks (cluster, name, document) VALUES (?, ?, ?)");
        self.execute(statement.bind(cluster).bind(&found.table).bind(to_string(found)?)).await
    }

    pub async fn forget_examination(&self, cluster: &str, table: &str) -> Result<()> {
        self.execute(query("DELETE FROM checks WHERE cluster = ? AND name = ?").bind(cluster).bind(table)).await
    }
}

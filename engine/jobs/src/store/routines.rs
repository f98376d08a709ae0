//! Tables' routines.

use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::Store;
use crate::{Result, Routine};

impl Store {
    /// Of the clusters that are still registered.
    pub async fn routines(&self) -> Result<Vec<Routine>> {
        let statement = query_scalar("SELECT routines.settings FROM routines JOIN clusters ON clusters.name = cluster");
        statement.fetch_all(&self.pool).await?.iter().map(|settings: &String| Ok(from_str(settings)?)).collect()
    }

    pub async fn save_routine(&self, routine: &Routine) -> Result<()> {
        let statement = query("INSERT OR REPLACE INTO routines (cluster, name, settings) VALUES (?, ?, ?)");
        statement.bind(&routine.cluster).bind(&routine.table).bind(to_string(routine)?).execute(&self.pool).await?;
        Ok(())
    }
}

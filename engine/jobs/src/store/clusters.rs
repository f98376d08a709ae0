//! Clusters, and the tables seen on them.

use decant_plan::Time;
use serde_json::{from_str, to_string};
use sqlx::{query, query_scalar};

use super::{Store, now_millis, time};
use crate::{Cluster, Result};

impl Store {
    pub async fn clusters(&self) -> Result<Vec<Cluster>> {
        let rows: Vec<String> =
            query_scalar("SELECT settings FROM clusters ORDER BY name").fetch_all(&self.pool).await?;
        rows.iter().map(|settings| Ok(from_str(settings)?)).collect()
    }

    pub async fn cluster_secret(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(query_scalar("SELECT sealed FROM clusters WHERE name = ?")
            .bind(name)
            .fetch_optional(&self.pool)
            .await?
            .flatten())
    }

    pub async fn save_cluster(&self, cluster: &Cluster, sealed: Option<Vec<u8>>) -> Result<()> {
        let statement = query("INSERT OR REPLACE INTO clusters (name, settings, sealed) VALUES (?, ?, ?)");
        statement.bind(&cluster.name).bind(to_string(cluster)?).bind(sealed).execute(&self.pool).await?;
        Ok(())
    }

    /// Leaves its secrets as they are.
    pub async fn update_cluster(&self, cluster: &Cluster) -> Result<()> {
        self.execute(
            query("UPDATE clusters SET settings = ? WHERE name = ?").bind(to_string(cluster)?).bind(&cluster.name),
        )
        .await
    }

    pub async fn remove_cluster(&self, name: &str) -> Result<()> {
        query("DELETE FROM routines WHERE cluster = ?").bind(name).execute(&self.pool).await?;
        query("DELETE FROM checks WHERE cluster = ?").bind(name).execute(&self.pool).await?;
        query("DELETE FROM snapshots WHERE cluster = ?").bind(name).execute(&self.pool).await?;
        query("DELETE FROM watched_tables WHERE cluster = ?").bind(name).execute(&self.pool).await?;
        query("DELETE FROM clusters WHERE name = ?").bind(name).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn record_sightings(&self, cluster: &str, tables: &[String]) -> Result<()> {
        let statement =
            query("INSERT OR REPLACE INTO sightings (cluster, name, at) SELECT ?, value, ? FROM json_each(?)");
        statement.bind(cluster).bind(now_millis()).bind(to_string(tables)?).execute(&self.pool).await?;
        Ok(())
    }

    /// Returns the tables that were watched before, and are not among these.
    pub async fn replace_watched_tables(&self, cluster: &str, tables: &[&String]) -> Result<Vec<String>> {
        let tables = to_string(tables)?;
        let add = query("INSERT OR IGNORE INTO watched_tables (cluster, name) SELECT ?, value FROM json_each(?)");
        self.execute(add.bind(cluster).bind(&tables)).await?;
        let remove = query_scalar(
            "DELETE FROM watched_tables WHERE cluster = ? AND name NOT IN (SELECT value FROM json_each(?)) RETURNING name",
        );
        Ok(remove.bind(cluster).bind(&tables).fetch_all(&self.pool).await?)
    }

    pub async fn last_sighting(&self, cluster: &str, table: &str) -> Result<Option<Time>> {
        let statement = query_scalar("SELECT at FROM sightings WHERE cluster = ? AND name = ?");
        Ok(statement.bind(cluster).bind(table).fetch_optional(&self.pool).await?.map(time))
    }
}

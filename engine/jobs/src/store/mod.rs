//! The SQLite store. All SQL is here, and none of it knows a particular operation.

mod clusters;
mod jobs;
mod journal;
mod plans;
mod routines;
mod shares;
mod versions;

use std::{path::Path, time::Duration};

use decant_plan::Time;
use serde::de::DeserializeOwned;
use sqlx::{
    SqlSafeStr, SqlitePool,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{Error, Result};

/// Append only. A released migration is checksummed, and must never change.
const MIGRATIONS: [(&str, &str); 1] = [("start", include_str!("../../migrations/0001_start.sql"))];

#[derive(Clone)]
pub(crate) struct Store {
    pool: SqlitePool,
}

impl Store {
    pub async fn open(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // A step's intent must be on disk before the step acts, even if the power fails.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        let pool = SqlitePoolOptions::new().max_connections(4).connect_with(options).await?;
        let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        };
        Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect()).run(&pool).await.map_err(
            |error| match error {
                MigrateError::VersionMissing(_) => {
                    Error::Store(format!("{} was written by a newer Decant. Upgrade this one.", file.display()))
                }
                other => Error::Store(other.to_string()),
            },
        )?;
        Ok(Self { pool })
    }
}

fn time(millis: i64) -> Time {
    Time::from_timestamp_millis(millis).unwrap_or_default()
}

fn now_millis() -> i64 {
    crate::now().timestamp_millis()
}

fn parsed<T: DeserializeOwned>(json: Option<String>) -> Result<Option<T>> {
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

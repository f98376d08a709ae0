//! The SQLite store. All SQL is here, and none of it knows a particular operation.

mod accounts;
mod alerts;
mod approvals;
mod audit;
mod backup;
mod checks;
mod clusters;
mod incidents;
mod jobs;
mod journal;
mod plans;
mod retention;
mod routines;
mod shares;
mod snapshots;
mod versions;

use std::{path::Path, time::Duration};

use decant_plan::Time;
use serde::de::DeserializeOwned;
use sqlx::{
    SqlSafeStr, Sqlite, SqlitePool,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    query::Query,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{Error, Result};

/// Append only. A released migration is checksummed, and must never change.
const MIGRATIONS: [(&str, &str); 6] = [
    ("start", include_str!("../../migrations/0001_start.sql")),
    ("team", include_str!("../../migrations/0002_team.sql")),
    ("incidents", include_str!("../../migrations/0003_incidents.sql")),
    ("snapshots", include_str!("../../migrations/0004_snapshots.sql")),
    ("history", include_str!("../../migrations/0005_history.sql")),
    ("watched tables", include_str!("../../migrations/0006_watched_tables.sql")),
];

#[derive(Clone)]
pub(crate) struct Store {
    /// What it writes is on disk, as a step's intent must be before the step acts.
    pool: SqlitePool,
    /// For what is written with every segment, and must not wait for a busy disk. It outlives a kill, but a power
    /// cut can take its last entries.
    quick: SqlitePool,
}

impl Store {
    /// Creates the database, or migrates it to this release.
    pub async fn open(file: &Path) -> Result<Self> {
        let store = Self::open_as_it_is(file).await?;
        let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        };
        let migrated = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect()).run(&store.pool).await;
        migrated.map(|()| store).map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::Blocked(
                "The database was written by a newer release of Decant. Upgrade this one, or restore an older backup."
                    .to_owned(),
            ),
            other => Error::Store(other.to_string()),
        })
    }

    pub async fn open_as_it_is(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(30));
        let durable = options.clone().synchronous(SqliteSynchronous::Full);
        Ok(Self {
            pool: SqlitePoolOptions::new().max_connections(4).connect_with(durable).await?,
            quick: SqlitePoolOptions::new()
                .max_connections(1)
                .connect_lazy_with(options.synchronous(SqliteSynchronous::Normal)),
        })
    }

    /// The last connection to close folds the write-ahead log into the database's file.
    pub async fn close(&self) {
        self.quick.close().await;
        self.pool.close().await;
    }

    async fn execute(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<()> {
        self.changes_a_row(statement).await.map(drop)
    }

    async fn changes_a_row(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<bool> {
        Ok(statement.execute(&self.pool).await?.rows_affected() > 0)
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

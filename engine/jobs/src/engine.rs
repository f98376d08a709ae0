//! The engine's parts, and how they start.

use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use crate::{
    Changes, Error, Result, copy, operation::Operation, rebalance, runner::Running, store::Store, undo, vault::Vault,
    watcher::Watcher,
};

pub struct EngineSettings {
    /// Holds the database, the key, backups, and archives on their way.
    pub data: PathBuf,
    /// Replaces the key file in `data`.
    pub secret_key: Option<String>,
}

pub struct Engine {
    pub changes: Changes,
    pub(crate) store: Store,
    pub(crate) vault: Vault,
    pub(crate) spool: PathBuf,
    /// Where archives are backed up unless a plan names another place.
    pub(crate) backups: PathBuf,
    pub(crate) watchers: Mutex<HashMap<String, Arc<Watcher>>>,
    /// Also serialises starting and stopping jobs.
    pub(crate) running: tokio::sync::Mutex<HashMap<String, Running>>,
    operations: Vec<Arc<dyn Operation>>,
    _sole_owner: File,
}

impl Engine {
    /// Opens the data directory, and resumes the jobs that were running when the last process ended.
    pub async fn open(settings: EngineSettings) -> Result<Arc<Self>> {
        let operations: Vec<Arc<dyn Operation>> = vec![
            Arc::new(copy::CopyTable),
            Arc::new(undo::UndoCopy),
            Arc::new(copy::TopUp),
            Arc::new(copy::Deepen),
            Arc::new(copy::Migrate),
            Arc::new(rebalance::Rebalance),
            Arc::new(crate::tiers::ApplyTiers),
            Arc::new(crate::refresh::Refresh),
            Arc::new(crate::refresh::Restore),
            Arc::new(crate::replace::ReplaceServer),
        ];
        let engine = Self::with_operations(settings, operations).await?;
        tokio::spawn(rebalance::pick_up(Arc::downgrade(&engine)));
        tokio::spawn(crate::routine::keep(Arc::downgrade(&engine)));
        Ok(engine)
    }

    pub(crate) async fn with_operations(
        settings: EngineSettings,
        operations: Vec<Arc<dyn Operation>>,
    ) -> Result<Arc<Self>> {
        let sole_owner = claim(&settings.data)?;
        let spool = settings.data.join("spool");
        if spool.exists() {
            fs::remove_dir_all(&spool)?;
        }
        fs::create_dir(&spool)?;
        let engine = Arc::new(Self {
            changes: Changes::new(),
            vault: Vault::open(&settings.data, settings.secret_key.as_deref())?,
            store: Store::open(&settings.data.join("decant.sqlite")).await?,
            spool,
            backups: std::path::absolute(settings.data.join("backups"))?,
            watchers: Mutex::default(),
            running: Default::default(),
            operations,
            _sole_owner: sole_owner,
        });
        for cluster in engine.clusters().await? {
            if let Err(error) = engine.watcher(&cluster.name).await {
                tracing::warn!(cluster = cluster.name, "It cannot be watched. {error}");
            }
        }
        engine.resume_interrupted().await?;
        Ok(engine)
    }

    pub(crate) fn operation(&self, name: &str) -> Result<Arc<dyn Operation>> {
        let found = self.operations.iter().find(|operation| operation.name() == name).cloned();
        found.ok_or_else(|| {
            let known = decant_plan::words::list(self.operations.iter().map(|operation| operation.name()));
            Error::Invalid(format!("There is no operation {name:?}. There are {known}."))
        })
    }
}

/// Two processes on one directory would both resume its jobs.
fn claim(data: &Path) -> Result<File> {
    let unusable = |error| {
        Error::Invalid(format!("{} cannot be used for data: {error}. Choose another with --data.", data.display()))
    };
    fs::DirBuilder::new().recursive(true).mode(0o700).create(data).map_err(unusable)?;
    let lock = File::create(data.join("lock")).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(_) => Err(Error::Blocked(format!(
            "Another Decant is using {}. Stop it, or choose another with --data.",
            data.display()
        ))),
    }
}

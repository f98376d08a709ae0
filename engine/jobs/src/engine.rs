//! The engine's parts, and how they start.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;

use crate::{
    Accounts, Changes, ClusterInput, DataDirectory, Error, Result, Retention, copy, operation::Operation, rebalance,
    runner::Running, store::Store, vault::Vault, watcher::Watcher,
};

#[derive(Default)]
pub struct EngineSettings {
    /// Holds the database, the key, backups, and archives on their way.
    pub data: PathBuf,
    /// Replaces the key file in `data`.
    pub secret_key: Option<String>,
    /// Registered at the start, whether or not they answer.
    pub clusters: Vec<ClusterInput>,
    /// The names under which alerts are fetched.
    pub webhooks: Vec<String>,
    pub retention: Retention,
}

pub struct Engine {
    pub accounts: Accounts,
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
    closing: watch::Sender<bool>,
    _sole_owner: File,
}

impl Engine {
    /// Opens the data directory, and resumes the jobs that were running when the last process ended.
    pub async fn open(settings: EngineSettings) -> Result<Arc<Self>> {
        let operations: Vec<Arc<dyn Operation>> = vec![
            Arc::new(copy::CopyTable),
            Arc::new(copy::UndoCopy),
            Arc::new(copy::TopUp),
            Arc::new(copy::Deepen),
            Arc::new(copy::Migrate),
            Arc::new(rebalance::Rebalance),
            Arc::new(crate::tiers::ApplyTiers),
            Arc::new(crate::refresh::Refresh),
            Arc::new(crate::refresh::Restore),
            Arc::new(crate::replace::ReplaceServer),
        ];
        let retention = settings.retention;
        let engine = Self::with_operations(settings, operations).await?;
        tokio::spawn(retention.keep(Arc::downgrade(&engine)));
        tokio::spawn(rebalance::pick_up(Arc::downgrade(&engine)));
        tokio::spawn(crate::routine::keep(Arc::downgrade(&engine)));
        Ok(engine)
    }

    pub(crate) async fn with_operations(
        settings: EngineSettings,
        operations: Vec<Arc<dyn Operation>>,
    ) -> Result<Arc<Self>> {
        let data = DataDirectory::new(&settings.data);
        let (sole_owner, store) = (data.claim()?, Store::open(&data.database()).await?);
        store.set_webhooks(&settings.webhooks).await?;
        let spool = settings.data.join("spool");
        if spool.exists() {
            fs::remove_dir_all(&spool)?;
        }
        fs::create_dir(&spool)?;
        let changes = Changes::new();
        let engine = Arc::new(Self {
            changes: changes.clone(),
            vault: Vault::open(&settings.data, settings.secret_key.as_deref())?,
            accounts: Accounts::new(store.clone(), changes),
            store,
            spool,
            backups: std::path::absolute(settings.data.join("backups"))?,
            watchers: Mutex::default(),
            running: Default::default(),
            operations,
            closing: Default::default(),
            _sole_owner: sole_owner,
        });
        engine.declare_clusters(&settings.clusters).await?;
        for cluster in engine.clusters().await? {
            if let Err(error) = engine.watcher(&cluster.name).await {
                tracing::warn!(cluster = cluster.name, "It cannot be watched. {error}");
            }
        }
        engine.resume_interrupted().await?;
        Ok(engine)
    }

    /// Whether it can take work now.
    pub async fn is_ready(&self) -> bool {
        !*self.closing.borrow() && self.accounts.any().await.is_ok()
    }

    /// Tells whatever waits in `closing` to end.
    pub fn begin_to_close(&self) {
        self.closing.send_replace(true);
    }

    pub fn closing(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut closing = self.closing.subscribe();
        async move { _ = closing.wait_for(|closing| *closing).await }
    }

    /// Stops each job between two actions. They stay active in the store, and so go on at the next start.
    pub async fn close(&self) {
        let mut running = self.running.lock().await;
        futures::future::join_all(running.drain().map(|(_, job)| job.stop())).await;
        self.watchers().clear();
        self.store.close().await;
    }

    pub(crate) fn operation(&self, name: &str) -> Result<Arc<dyn Operation>> {
        let found = self.operations.iter().find(|operation| operation.name() == name).cloned();
        found.ok_or_else(|| {
            let known = decant_plan::words::list(self.operations.iter().map(|operation| operation.name()));
            Error::Invalid(format!("There is no operation {name:?}. There are {known}."))
        })
    }
}

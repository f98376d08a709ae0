//! The engine's parts, and how they start.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use decant_plan::checks::snapshots::SnapshotSchedule;
use tokio::sync::watch;

use crate::{
    Accounts, Changes, ClusterInput, DataDirectory, Error, Restarter, Result, Retention,
    incidents::Ledgers,
    kit::{
        answers::RecentComparisons,
        stores::{SnapshotStore, StoreSettings},
    },
    runner::{AnyOperation, Drivers, Troubles},
    store::Store,
    vault::Vault,
    watcher::Watcher,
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
    pub restarters: Vec<Restarter>,
    /// How long a concern must last to page, if not a minute.
    pub alert_after: Option<chrono::TimeDelta>,
    pub stores: Vec<StoreSettings>,
    pub snapshots: Vec<SnapshotSchedule>,
}

pub struct Engine {
    pub accounts: Accounts,
    pub changes: Changes,
    pub(crate) restarters: Vec<Restarter>,
    pub(crate) store: Store,
    pub(crate) vault: Vault,
    pub(crate) data: PathBuf,
    pub(crate) spool: PathBuf,
    /// Where archives are backed up unless a plan names another place.
    pub(crate) backups: PathBuf,
    pub(crate) stores: Vec<Arc<SnapshotStore>>,
    pub(crate) snapshot_schedules: Vec<SnapshotSchedule>,
    pub(crate) watchers: Mutex<HashMap<String, Arc<Watcher>>>,
    pub(crate) ledgers: Ledgers,
    pub(crate) drivers: Drivers,
    pub(crate) troubles: Troubles,
    pub(crate) comparisons: RecentComparisons,
    /// Read while a job takes its place in the store, and written while a cluster's mode changes.
    pub(crate) admissions: tokio::sync::RwLock<()>,
    operations: Vec<Arc<dyn AnyOperation>>,
    closing: watch::Sender<bool>,
    _sole_owner: File,
}

impl Engine {
    /// Opens the data directory, and resumes the jobs that were running when the last process ended.
    pub async fn open(settings: EngineSettings) -> Result<Arc<Self>> {
        let retention = settings.retention;
        let engine = Self::with_operations(settings, crate::operations::all()).await?;
        tokio::spawn(retention.keep(Arc::downgrade(&engine)));
        for operation in engine.operations.clone() {
            let engine = Arc::downgrade(&engine);
            tokio::spawn(async move { operation.in_background(engine).await });
        }
        tokio::spawn(crate::routine::keep(Arc::downgrade(&engine)));
        tokio::spawn(crate::incidents::keep(Arc::downgrade(&engine)));
        Ok(engine)
    }

    pub(crate) async fn with_operations(
        settings: EngineSettings,
        operations: Vec<Arc<dyn AnyOperation>>,
    ) -> Result<Arc<Self>> {
        let data = DataDirectory::new(&settings.data);
        let sole_owner = data.claim()?;
        let store = Store::open(&data.database()).await?;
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
            data: settings.data.clone(),
            spool,
            restarters: settings.restarters.clone(),
            backups: std::path::absolute(settings.data.join("backups"))?,
            stores: settings
                .stores
                .iter()
                .map(|store| SnapshotStore::open(store).map(Arc::new))
                .collect::<Result<_>>()?,
            snapshot_schedules: settings.snapshots,
            watchers: Mutex::default(),
            ledgers: Ledgers::new(settings.alert_after),
            drivers: Drivers::default(),
            troubles: Troubles::default(),
            comparisons: RecentComparisons::default(),
            admissions: Default::default(),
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
        let is_closing = *self.closing.borrow();
        !is_closing
            && self.troubles.count() == 0
            && self.require_room().await.is_ok()
            && self.accounts.any().await.is_ok()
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
        self.drivers.stop_all().await;
        self.watchers().clear();
        self.store.close().await;
    }

    pub(crate) fn operation(&self, name: &str) -> Result<Arc<dyn AnyOperation>> {
        let found = self.operations.iter().find(|operation| operation.name() == name).cloned();
        found.ok_or_else(|| {
            let known = Vec::from_iter(self.operations.iter().map(|operation| operation.name())).join(", ");
            Error::Invalid(format!("There is no operation {name:?}. There are {known}."))
        })
    }
}

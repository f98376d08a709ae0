//! One watcher for each cluster keeps its picture current, however many people look.

mod detail;
mod offsets;
mod poller;
mod publish;
mod pulses;
mod servers;
mod source;
mod streams;
mod survey;
pub(crate) mod versions;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use decant_pinot::Pinot;
use decant_plan::{
    model::SegmentFault,
    picture::{Freshness, Loss, Picture, Reach, ReplicaTiers, Segments, Table, Update},
};
use tokio::{
    sync::{Notify, OnceCell, mpsc, oneshot, watch},
    task::JoinSet,
    time::Instant,
};

pub use detail::SegmentDetail;

use crate::{Cluster, Engine, Error, Result};

/// A table counts as being looked at for this long after the last look.
const WANTED_FOR: Duration = Duration::from_secs(90);
/// The longest that a job or a command waits for a picture. A large table through the controller takes minutes.
const PATIENCE: Duration = Duration::from_secs(600);

/// A cluster's picture, with how far it can be trusted.
#[derive(Debug, Clone)]
pub struct ClusterView {
    pub cluster: String,
    pub picture: Arc<Picture>,
    pub freshness: Freshness,
}

impl ClusterView {
    fn unusable(&self) -> Error {
        let why = self.freshness.problem.as_deref().unwrap_or("It is still being read.");
        Error::Interrupted(format!("The state of {} is unknown. {why}", self.cluster))
    }

    /// Fails unless there is a picture, which may be stale.
    pub fn known(self) -> Result<Self> {
        if self.freshness.has_picture() { Ok(self) } else { Err(self.unusable()) }
    }
}

/// How much of a picture must be up to date. Each choice includes the one before it.
#[derive(Clone, Copy)]
pub(crate) enum Fresh<'a> {
    /// Instances, configs, and the places and states of replicas.
    States,
    /// Each segment of these tables has a record, which may be old.
    NewRecords(&'a [String]),
    /// Every record of this table is as it is now.
    AllRecords(&'a str),
}

/// Its tasks end when it is dropped.
pub(crate) struct Watcher {
    shared: Arc<Shared>,
    /// Each asks the source for a look, and is answered once the picture has it.
    asks: mpsc::UnboundedSender<oneshot::Sender<()>>,
    details: detail::Cache,
    server_facts: servers::Cache,
    /// Held from the check that a stop is safe until the servers are out, so that two jobs do not count on each other's.
    pub stopping: tokio::sync::Mutex<()>,
    _tasks: JoinSet<()>,
}

struct Shared {
    pinot: Arc<Pinot>,
    helix_name: OnceCell<String>,
    cluster_view: watch::Sender<ClusterView>,
    inbox: mpsc::UnboundedSender<Delivery>,
    /// When each table was last looked at.
    wanted: Mutex<HashMap<String, Instant>>,
    newly_wanted: Notify,
    /// The drops and mass deletions that have yet to become incidents.
    losses: Mutex<Vec<Loss>>,
}

/// What a source hands to the picture.
#[derive(Default)]
struct Delivery {
    updates: Vec<Update>,
    news: Option<News>,
    asks: Vec<oneshot::Sender<()>>,
}

enum News {
    Read(Freshness),
    Lost(String),
}

impl Shared {
    fn deliver(&self, delivery: Delivery) {
        // It fails only while the watcher is being dropped.
        _ = self.inbox.send(delivery);
    }

    fn update(&self, updates: Vec<Update>) {
        if !updates.is_empty() {
            self.deliver(Delivery { updates, ..Delivery::default() });
        }
    }

    /// Returns once the picture has them.
    async fn update_and_wait(&self, updates: Vec<Update>) {
        let (ask, answer) = oneshot::channel();
        self.deliver(Delivery { updates, news: None, asks: vec![ask] });
        _ = answer.await;
    }

    fn losses(&self) -> MutexGuard<'_, Vec<Loss>> {
        self.losses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn helix_name(&self) -> decant_pinot::Result<&str> {
        self.helix_name.get_or_try_init(|| self.pinot.helix_name()).await.map(String::as_str)
    }

    fn want(&self, table: &str) {
        if self.wanted().insert(table.to_owned(), Instant::now()).is_none() {
            self.newly_wanted.notify_waiters();
        }
    }

    fn wanted(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        let mut wanted = self.wanted.lock().unwrap_or_else(PoisonError::into_inner);
        wanted.retain(|_, since| since.elapsed() < WANTED_FOR);
        wanted
    }
}

impl Watcher {
    pub(crate) fn start(engine: &Engine, cluster: &Cluster, pinot: Pinot) -> Self {
        let (inbox, deliveries) = mpsc::unbounded_channel();
        let (asks, asked) = mpsc::unbounded_channel();
        let cluster_view =
            ClusterView { cluster: cluster.name.clone(), picture: Arc::default(), freshness: Freshness::default() };
        let shared = Arc::new(Shared {
            pinot: Arc::new(pinot),
            helix_name: OnceCell::new_with(cluster.helix_name.clone()),
            cluster_view: watch::Sender::new(cluster_view),
            inbox,
            wanted: Mutex::default(),
            newly_wanted: Notify::new(),
            losses: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(publish::run(shared.clone(), deliveries, engine.changes.clone(), engine.store.clone()));
        tasks.spawn(source::run(shared.clone(), asked));
        tasks.spawn(offsets::run(shared.clone()));
        tasks.spawn(streams::run(shared.clone()));
        tasks.spawn(pulses::run(shared.clone()));
        tasks.spawn(poller::clues(shared.clone()));
        tasks.spawn(poller::tiers(shared.clone()));
        tasks.spawn(poller::surveys(shared.clone()));
        tasks.spawn(versions::keep(shared.clone(), engine.store.clone(), engine.changes.clone()));
        Self {
            shared,
            asks,
            details: Default::default(),
            server_facts: Default::default(),
            stopping: Default::default(),
            _tasks: tasks,
        }
    }

    pub(crate) fn pinot(&self) -> Arc<Pinot> {
        self.shared.pinot.clone()
    }

    pub(crate) fn cluster_view(&self) -> ClusterView {
        self.shared.cluster_view.borrow().clone()
    }

    /// The view as soon as it satisfies `enough`, or as it is after `patience`.
    async fn view_when(&self, patience: Duration, enough: impl FnMut(&ClusterView) -> bool) -> ClusterView {
        _ = tokio::time::timeout(patience, self.shared.cluster_view.subscribe().wait_for(enough)).await;
        self.cluster_view()
    }

    /// Has the directories of a table's replicas read often for a while.
    pub(crate) fn want_tiers(&self, table: &str) {
        self.shared.want(&format!("{}{table}", poller::TIERS));
    }

    /// Reads those directories now. The picture learns of them too.
    pub(crate) async fn read_tiers(&self, table: &str) -> Result<ReplicaTiers> {
        let tiers = self.shared.pinot.replica_tiers(table).await?;
        self.shared.update(vec![Update::Tiers(table.to_owned(), Ok(tiers.clone()))]);
        Ok(tiers)
    }

    /// Returns once the picture shows them, in place of the table's earlier ones.
    pub(crate) async fn show_faults(&self, table: &str, faults: Vec<SegmentFault>) {
        self.shared.update_and_wait(vec![Update::Faults(table.to_owned(), faults)]).await;
    }

    pub(crate) fn take_losses(&self) -> Vec<Loss> {
        std::mem::take(&mut self.shared.losses())
    }

    pub(crate) async fn helix_name(&self) -> Result<&str> {
        Ok(self.shared.helix_name().await?)
    }

    /// A picture with every change made before this call, as far as `fresh` asks.
    pub(crate) async fn look(&self, fresh: Fresh<'_>) -> Result<ClusterView> {
        let cluster_view = self.await_changes().await?;
        // ZooKeeper's watches keep every record fresh. Through the controller, records are fetched on demand.
        if cluster_view.freshness.state == Reach::Live {
            return Ok(cluster_view);
        }
        match fresh {
            Fresh::States | Fresh::NewRecords([]) => Ok(cluster_view),
            Fresh::NewRecords(tables) => self.fetch_records(cluster_view, tables, Segments::records_lag).await,
            Fresh::AllRecords(table) => self.fetch_records(cluster_view, &[table.to_owned()], |_| true).await,
        }
    }

    async fn fetch_records(
        &self,
        cluster_view: ClusterView,
        tables: &[String],
        fetch: fn(&Segments) -> bool,
    ) -> Result<ClusterView> {
        let (ask, answer) = oneshot::channel();
        let mut delivery = Delivery { asks: vec![ask], ..Delivery::default() };
        for table in tables.iter().filter_map(|name| cluster_view.picture.table(name)) {
            if table.segments.as_ref().is_ok_and(|segments| fetch(segments)) {
                delivery.updates.push(poller::fetch_records(&self.shared, &table.name, crate::now()).await?);
            }
        }
        self.shared.deliver(delivery);
        answer.await.map(|()| self.cluster_view()).map_err(|_| cluster_view.unusable())
    }

    async fn await_changes(&self) -> Result<ClusterView> {
        let (ask, answer) = oneshot::channel();
        _ = self.asks.send(ask);
        let answered = matches!(tokio::time::timeout(PATIENCE, answer).await, Ok(Ok(())));
        let cluster_view = self.cluster_view();
        if answered && cluster_view.freshness.is_current() { Ok(cluster_view) } else { Err(cluster_view.unusable()) }
    }
}

impl Engine {
    /// Waits up to `patience` for a first picture.
    pub async fn cluster_view(&self, cluster: &str, patience: Option<Duration>) -> Result<ClusterView> {
        let watcher = self.watcher(cluster).await?;
        Ok(watcher
            .view_when(patience.unwrap_or(PATIENCE), |cluster_view| cluster_view.freshness.state != Reach::Loading)
            .await)
    }

    /// Has a table's lag read often, and its segments' records fetched if they are not watched.
    /// Waits up to `patience` for the first of each.
    pub async fn watch_table(&self, cluster: &str, table: &str, patience: Option<Duration>) -> Result<ClusterView> {
        let watcher = self.watcher(cluster).await?;
        watcher.shared.want(table);
        let whole = |table: &Arc<Table>| {
            let lacks_records =
                table.segments.as_ref().is_ok_and(|segments| segments.records.is_none() && !segments.is_empty());
            !lacks_records && (table.consumers.is_some() || !offsets::has_consumers(table))
        };
        let enough = |cluster_view: &ClusterView| {
            !cluster_view.freshness.is_current() || cluster_view.picture.table(table).is_none_or(whole)
        };
        Ok(watcher.view_when(patience.unwrap_or(PATIENCE / 5), enough).await)
    }

    /// How each cluster is reached now, without waiting for any.
    pub fn reach(&self, cluster: &str) -> Reach {
        self.watchers()
            .get(cluster)
            .map_or(Reach::Unreachable, |watcher| watcher.shared.cluster_view.borrow().freshness.state)
    }

    pub(crate) fn watchers(&self) -> MutexGuard<'_, HashMap<String, Arc<Watcher>>> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

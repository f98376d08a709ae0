//! One watcher for each cluster keeps its picture current, however many people look.

mod detail;
mod patrol;
mod publish;
mod servers;
mod source;
mod survey;
pub(crate) mod versions;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use decant_pinot::Pinot;
use decant_plan::picture::{Freshness, Picture, Reach, ReplicaTiers, Table, Update};
pub use detail::SegmentDetail;
use tokio::{
    sync::{Notify, OnceCell, mpsc, oneshot, watch},
    task::JoinSet,
    time::Instant,
};

use crate::{Cluster, Engine, Error, Result};

/// A table counts as being looked at for this long after the last look.
const WANTED_FOR: Duration = Duration::from_secs(90);
/// The longest that a job or a command waits for a picture. A large table through the controller takes minutes.
const PATIENCE: Duration = Duration::from_secs(600);

/// A cluster's picture, with how far it can be trusted.
#[derive(Debug, Clone)]
pub struct Sight {
    pub cluster: String,
    pub picture: Arc<Picture>,
    pub freshness: Freshness,
}

impl Sight {
    fn unusable(&self) -> Error {
        let why = self.freshness.problem.as_deref().unwrap_or("It is still being read.");
        Error::Interrupted(format!("The state of {} is unknown. {why}", self.cluster))
    }

    /// Fails unless there is a picture, which may be stale.
    pub fn known(self) -> Result<Self> {
        if self.freshness.has_picture() { Ok(self) } else { Err(self.unusable()) }
    }
}

/// Its tasks end when it is dropped.
pub(crate) struct Watcher {
    shared: Arc<Shared>,
    /// Each asks the source for a look, and is answered once the picture has it.
    asks: mpsc::UnboundedSender<oneshot::Sender<()>>,
    details: detail::Cache,
    server_facts: servers::Cache,
    _tasks: JoinSet<()>,
}

struct Shared {
    pinot: Arc<Pinot>,
    helix_name: OnceCell<String>,
    sight: watch::Sender<Sight>,
    inbox: mpsc::UnboundedSender<Delivery>,
    /// When each table was last looked at.
    wanted: Mutex<HashMap<String, Instant>>,
    newly_wanted: Notify,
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
        let ((inbox, deliveries), (asks, asked)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let sight = Sight { cluster: cluster.name.clone(), picture: Arc::default(), freshness: Freshness::default() };
        let shared = Arc::new(Shared {
            pinot: Arc::new(pinot),
            helix_name: OnceCell::new_with(cluster.helix_name.clone()),
            sight: watch::Sender::new(sight),
            inbox,
            wanted: Mutex::default(),
            newly_wanted: Notify::new(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(publish::run(shared.clone(), deliveries, engine.changes.clone(), engine.store.clone()));
        tasks.spawn(source::run(shared.clone(), asked));
        tasks.spawn(patrol::consumers(shared.clone()));
        tasks.spawn(patrol::tiers(shared.clone()));
        tasks.spawn(patrol::surveys(shared.clone()));
        tasks.spawn(versions::keep(shared.clone(), engine.store.clone(), engine.changes.clone()));
        Self { shared, asks, details: Default::default(), server_facts: Default::default(), _tasks: tasks }
    }

    pub(crate) fn pinot(&self) -> Arc<Pinot> {
        self.shared.pinot.clone()
    }

    pub(crate) fn sight(&self) -> Sight {
        self.shared.sight.borrow().clone()
    }

    /// The sight as soon as it satisfies `enough`, or as it is after `patience`.
    async fn sight_when(&self, patience: Duration, enough: impl FnMut(&Sight) -> bool) -> Sight {
        _ = tokio::time::timeout(patience, self.shared.sight.subscribe().wait_for(enough)).await;
        self.sight()
    }

    /// Has the directories of a table's replicas read often for a while.
    pub(crate) fn want_tiers(&self, table: &str) {
        self.shared.want(&format!("{}{table}", patrol::TIERS));
    }

    /// Reads those directories now. The picture learns of them too.
    pub(crate) async fn read_tiers(&self, table: &str) -> Result<ReplicaTiers> {
        let tiers = self.shared.pinot.replica_tiers(table).await?;
        self.shared.deliver(Delivery {
            updates: vec![Update::Tiers(table.to_owned(), Ok(tiers.clone()))],
            ..Delivery::default()
        });
        Ok(tiers)
    }

    pub(crate) async fn helix_name(&self) -> Result<&str> {
        Ok(self.shared.helix_name().await?)
    }

    /// Like `look_afresh`, and with a record for each of these tables' segments.
    pub(crate) async fn look_closely(&self, tables: &[String]) -> Result<Sight> {
        self.look_with_records(tables, |segments| segments.records_lag()).await
    }

    /// Like `look_afresh`, and with the present state of every record of this table.
    pub(crate) async fn look_thoroughly(&self, table: &str) -> Result<Sight> {
        self.look_with_records(&[table.to_owned()], |_| true).await
    }

    async fn look_with_records(
        &self,
        tables: &[String],
        fetch: fn(&decant_plan::picture::Segments) -> bool,
    ) -> Result<Sight> {
        let sight = self.look_afresh().await?;
        if sight.freshness.state == Reach::Live || tables.is_empty() {
            return Ok(sight);
        }
        let (ask, answer) = oneshot::channel();
        let mut delivery = Delivery { asks: vec![ask], ..Delivery::default() };
        for table in tables.iter().filter_map(|name| sight.picture.table(name)) {
            if table.segments.as_ref().is_ok_and(|segments| fetch(segments)) {
                delivery.updates.push(patrol::fetch_records(&self.shared, &table.name, crate::now()).await?);
            }
        }
        self.shared.deliver(delivery);
        answer.await.map(|()| self.sight()).map_err(|_| sight.unusable())
    }

    /// A picture with every change made before this call.
    pub(crate) async fn look_afresh(&self) -> Result<Sight> {
        let (ask, answer) = oneshot::channel();
        _ = self.asks.send(ask);
        let answered = matches!(tokio::time::timeout(PATIENCE, answer).await, Ok(Ok(())));
        let sight = self.sight();
        if answered && sight.freshness.is_current() { Ok(sight) } else { Err(sight.unusable()) }
    }
}

impl Engine {
    /// Waits up to `patience` for a first picture.
    pub async fn sight(&self, cluster: &str, patience: Option<Duration>) -> Result<Sight> {
        let watcher = self.watcher(cluster).await?;
        Ok(watcher.sight_when(patience.unwrap_or(PATIENCE), |sight| sight.freshness.state != Reach::Loading).await)
    }

    /// Has a table's lag read often, and its segments' records fetched if they are not watched.
    /// Waits up to `patience` for the first of each.
    pub async fn look_at(&self, cluster: &str, table: &str, patience: Option<Duration>) -> Result<Sight> {
        let watcher = self.watcher(cluster).await?;
        watcher.shared.want(table);
        let whole = |table: &Arc<Table>| {
            let lacks_records =
                table.segments.as_ref().is_ok_and(|segments| segments.records.is_none() && !segments.is_empty());
            !lacks_records && (table.consumers.is_some() || !patrol::has_consumers(table))
        };
        let enough = |sight: &Sight| !sight.freshness.is_current() || sight.picture.table(table).is_none_or(whole);
        Ok(watcher.sight_when(patience.unwrap_or(PATIENCE / 5), enough).await)
    }

    /// How each cluster is reached now, without waiting for any.
    pub fn reach(&self, cluster: &str) -> Reach {
        self.watchers().get(cluster).map_or(Reach::Unreachable, |watcher| watcher.shared.sight.borrow().freshness.state)
    }

    pub(crate) fn watchers(&self) -> MutexGuard<'_, HashMap<String, Arc<Watcher>>> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

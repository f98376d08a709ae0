//! Looks for the signs that a new process of a server has taken over.

use std::time::Duration;

use decant_plan::{
    Time,
    checks::instances::{
        TablesOn,
        ready::{Lag, Readiness, Signs},
    },
    picture::{Picture, Position},
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};

use super::{Server, brokers};
use crate::{Result, now, runner::JobContext, watcher::Fresh};

/// A sign that cannot be read holds a job up for this long, and then leaves it unverified.
const DOUBT_FOR: Duration = Duration::from_secs(30);
/// A commit on a busy table undoes some signs for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(10);

/// A table of which a server is assigned consuming segments.
pub(super) struct Consuming {
    pub name: String,
    pub segments: u64,
    /// Of all its replicas.
    pub positions: Vec<Position>,
}

impl Server<'_> {
    /// Waits until no sign is against the server, and returns since when that is so. `show` is given each look.
    pub async fn await_ready<Shown: Future<Output = Result<()>>>(
        &self,
        job: &JobContext,
        old_session: Option<&str>,
        show: impl Fn(Readiness) -> Shown,
    ) -> Result<Time> {
        let look = || async {
            let readiness = self.readiness(old_session).await?;
            show(readiness.clone()).await?;
            Ok(readiness)
        };
        let is_clear = |readiness: &Readiness| readiness.is_ready() || readiness.first(Outcome::Failed).is_some();
        let mut waiting = job.waiting();
        loop {
            let began = now();
            let readiness = job.settle(DOUBT_FOR, &look, is_clear).await?;
            match readiness.first(Outcome::Failed) {
                Some(reason) => waiting.remaining(readiness.remaining).because(reason).await?,
                None if readiness.is_ready() => return Ok(now()),
                None => return Ok(began),
            }
        }
    }

    pub async fn verify_ready(&self, job: &JobContext, old_session: Option<&str>) -> Result<Vec<Check>> {
        Ok(job.settle(SETTLE_FOR, || self.readiness(old_session), Readiness::is_ready).await?.checks)
    }

    async fn readiness(&self, old_session: Option<&str>) -> Result<Readiness> {
        let pinot = self.watcher.pinot();
        let helix_name = self.watcher.helix_name().await?;
        // The session comes first, so that everything after it is the new process's doing.
        let session = self.session().await.map_err(Unread::from);
        let picture = &self.watcher.look(Fresh::States).await?.picture;
        let ready = self.is_ready(picture).await;
        let tables = TablesOn::servers(picture, &[self.id]);
        let (messages, routing, lag) = tokio::join!(
            pinot.messages(helix_name, self.id),
            brokers::routing_to(&pinot, &tables, self.id),
            self.lag(picture),
        );
        let messages = messages.map_err(Unread::from);
        Ok(Signs { picture, server: self.id, old_session, session, ready, messages, routing, lag }.judge())
    }

    /// Whether its own readiness check passes.
    pub(super) async fn is_ready(&self, picture: &Picture) -> Seen<bool> {
        let server = picture.instances.get(self.id).ok_or_else(|| Unread::because("It has no instance config."))?;
        self.watcher.pinot().is_ready(server).await
    }

    async fn lag(&self, picture: &Picture) -> Seen<Lag> {
        let mut lag = Lag::default();
        for table in self.consuming(picture).await? {
            lag.add_table(&table.name, self.id, table.segments, &table.positions)?;
        }
        Ok(lag)
    }

    pub(super) async fn consuming(&self, picture: &Picture) -> Seen<Vec<Consuming>> {
        let mut tables = Vec::new();
        for (table, load) in picture.holdings(self.id) {
            if load.consuming == 0 || !table.consumes() {
                continue;
            }
            let segments = table.segments.clone()?;
            let holders = segments.layout().servers().iter().filter_map(|id| picture.instances.get(id));
            let holders = holders.filter(|holder| holder.live).cloned().collect();
            let config = table.config.clone()?;
            let positions = self.watcher.pinot().positions(&table.name, &config, holders).await?;
            tables.push(Consuming { name: table.name.clone(), segments: load.consuming, positions });
        }
        Ok(tables)
    }
}

//! Looks for the signs that a new process of an instance has taken over.

use std::time::Duration;

use decant_plan::{
    Time,
    checks::instances::{
        TablesOn,
        ready::{self, Loading, Readiness, Signs},
    },
    model::Role,
    picture::Picture,
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};
use futures::{StreamExt, stream};

use super::{ASKED_AT_ONCE, Consumers, Group, Server, brokers};
use crate::{Result, now, runner::JobContext, watcher::Fresh};

/// A sign that cannot be read holds a job up for this long, and then leaves it unverified.
const DOUBT_FOR: Duration = Duration::from_secs(30);
/// A commit on a busy table undoes some signs for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(10);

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
        // The session comes first, so that everything after it is the new process's doing.
        let session = self.session().await.map_err(Unread::from);
        let mut readiness = Group { watcher: self.watcher, ids: &[self.id.to_owned()] }.readiness().await?.remove(0);
        readiness.checks.insert(0, ready::new_session(old_session, &session));
        Ok(readiness)
    }

    /// Whether its own readiness check passes.
    pub async fn is_ready(&self, picture: &Picture) -> Seen<bool> {
        let server = picture.instances.get(self.id).ok_or_else(|| Unread::because("It has no instance config."))?;
        self.watcher.pinot().is_ready(server).await
    }
}

/// What each instance says by itself.
pub(super) struct OwnSigns {
    pub ready: Seen<bool>,
    pub messages: Seen<usize>,
}

impl Group<'_> {
    /// Whether each serves, in the order of the ids.
    pub async fn readiness(&self) -> Result<Vec<Readiness>> {
        let picture = &self.watcher.look(Fresh::States).await?.picture;
        let own = self.own_signs(picture).await?;
        if self.ids.first().is_none_or(|id| Role::of(id) != Role::Server) {
            return self.readiness_of_other_role(picture, own).await;
        }
        let pinot = self.watcher.pinot();
        let tables = TablesOn::servers(picture, self.ids);
        let (routing, consumers) =
            tokio::join!(brokers::routing_to(&pinot, &tables, self.ids), Consumers::read(self, picture));
        let loading = Loading::of(picture, self.ids);
        let judge = |(server, OwnSigns { ready, messages }): (&String, OwnSigns)| {
            let routing =
                routing.as_ref().map(|all| all.get(server).copied().unwrap_or_default()).map_err(Clone::clone);
            let lag = consumers.lag(server);
            Signs { picture, server, ready, messages, loading: &loading[server.as_str()], routing, lag }.judge()
        };
        Ok(self.ids.iter().zip(own).map(judge).collect())
    }

    /// The signs of servers that are kept out of routing, apart from their consumers.
    pub async fn loading(&self, picture: &Picture) -> Result<Vec<Readiness>> {
        let own = self.own_signs(picture).await?;
        let loading = Loading::of(picture, self.ids);
        let judge = |(id, own): (&String, OwnSigns)| Signs::of_loading(picture, id, &loading[id.as_str()], &own.ready);
        Ok(self.ids.iter().zip(own).map(judge).collect())
    }

    async fn own_signs(&self, picture: &Picture) -> Result<Vec<OwnSigns>> {
        let helix_name = self.watcher.helix_name().await?;
        let ask = |id: String| async move {
            let ready = Server { watcher: self.watcher, id: &id }.is_ready(picture).await;
            OwnSigns { ready, messages: self.watcher.pinot().messages(helix_name, &id).await.map_err(Unread::from) }
        };
        let asks = Vec::from_iter(self.ids.iter().cloned().map(ask));
        Ok(stream::iter(asks).buffered(ASKED_AT_ONCE).collect().await)
    }
}

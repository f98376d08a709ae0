//! Asks servers whether their replicas of a table fit its config and schema.

use std::{collections::HashMap, sync::Arc};

use decant_plan::{
    model::{Remedy, ReplicaState, ServerReport, Wanted},
    picture::{Archives, Picture, Reports, Segments, Staleness, Survey, Table, Update},
    seen::{Seen, Unread},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};

use super::{Shared, Watcher};
use crate::{Error, Result, now};

const AT_ONCE: usize = 4;
/// A page has an old server asked about at most this many replicas, one call each.
const MOST_FOR_A_PAGE: u64 = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// One call, unless it finds something.
    Glance,
    Page,
    Job,
}

/// Also tells the picture.
pub(super) async fn take(
    shared: &Shared,
    picture: &Picture,
    table: &Table,
    depth: Depth,
) -> Seen<(Reports, Staleness)> {
    let config = table.config.clone()?;
    let schema = table.schema.clone()?;
    let segments = table.segments.clone()?;
    let pinot = &shared.pinot;
    let name = &table.name;
    let mut answers = pinot.stale_replicas(name).await.map_err(Unread::from);
    if let Some(answers) = answers.as_mut().ok().filter(|answers| !answers.is_empty()) {
        let names_work =
            answers.values().flat_map(|answer| answer.stale.values()).any(|stale| stale.remedy == Remedy::Reload);
        if depth != Depth::Glance || names_work {
            let work = pinot.reload_work(name).await.unwrap_or_default();
            answers.iter_mut().for_each(|(server, report)| report.has_work = work.get(server).copied());
        }
    }
    let mut reports = Reports::new();
    for (server, share) in segments.layout().servers().iter().zip(&segments.shares) {
        let may_ask = depth == Depth::Job || (depth == Depth::Page && share.replicas <= MOST_FOR_A_PAGE);
        let report = match answers.as_mut().map(|answers| answers.remove(server)) {
            Ok(Some(report)) => Ok(report),
            Ok(None) if may_ask => by_metadata(shared, picture, table, &segments, server).await,
            Ok(None) => Err(Unread::because("It did not answer, or is too old for the question.")),
            Err(unread) => Err(unread.clone()),
        };
        reports.insert(server.clone(), report);
    }
    let mut staleness = Staleness::of(name, &segments, &reports, now());
    if depth != Depth::Glance && segments.records.is_some() {
        let changed_at = async { pinot.changed_at(shared.helix_name().await?, name).await };
        staleness.archives = changed_at.await.ok().map(|at| Archives::of(&segments, at));
    }
    let survey = Arc::new(Survey { config, schema, staleness: staleness.clone() });
    shared.update(vec![Update::Survey(name.clone(), survey)]);
    Ok((reports, staleness))
}

async fn by_metadata(
    shared: &Shared,
    picture: &Picture,
    table: &Table,
    segments: &Segments,
    server: &str,
) -> Seen<ServerReport> {
    let instance = picture
        .instances
        .get(server)
        .filter(|instance| instance.live)
        .ok_or_else(|| Unread::because("It is not live."))?;
    let config = table.config.clone()?;
    let schema = table.schema.clone()?;
    let layout = segments.layout();
    let position = layout.server_position(server);
    let is_loaded = |at: &usize| {
        let mut held = layout.replicas(*at).iter().filter(|replica| Some(replica.server) == position);
        held.any(|replica| segments.state_in_view(*at, *replica) == Some(ReplicaState::Online))
    };
    let ask = |at: usize| -> BoxFuture<decant_pinot::Result<_>> {
        Box::pin(
            async move { Ok((at, shared.pinot.replica_shape(&table.name, layout.names().get(at), instance).await?)) },
        )
    };
    let mut shapes =
        stream::iter(Vec::from_iter((0..segments.len()).filter(is_loaded).map(ask))).buffer_unordered(AT_ONCE);
    let mut wanted = HashMap::new();
    let mut stale = HashMap::new();
    while let Some((at, shape)) = shapes.try_next().await? {
        let tier = segments.facts(at).and_then(|facts| facts.tier.clone());
        let wanted = wanted.entry(tier.clone()).or_insert_with(|| Wanted::new(&schema, &config, tier.as_deref()));
        stale.extend(wanted.fault(&shape).map(|reason| (layout.names().get(at).to_owned(), reason)));
    }
    Ok(ServerReport { stale, has_work: None, old: true })
}

impl Watcher {
    pub(crate) async fn survey(&self, picture: &Picture, table: &Table) -> Result<(Reports, Staleness)> {
        take(&self.shared, picture, table, Depth::Job).await.map_err(|unread| Error::Failed(unread.reason))
    }

    /// Has a table surveyed often for a while.
    pub(crate) fn want_survey(&self, table: &str) {
        self.shared.want_survey(table);
    }
}

impl Shared {
    pub(super) fn want_survey(&self, table: &str) {
        self.want(&format!("{}{table}", super::poller::SURVEY));
    }
}

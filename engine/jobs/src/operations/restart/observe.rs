//! Reads what the planner of a restart needs. It only reads.

use decant_pinot::Kubernetes;
use decant_plan::{
    checks::{
        answers::{Promise, PromisedTable},
        instances::TablesOn,
    },
    finding::{Code, Finding},
    model::{Role, TableConfig},
    operations::restart::{self, ORDER, Placement, RestartDetail, RestartIntent, RestartSnapshot},
    picture::Picture,
    review::Planned,
    words,
};
use futures::{StreamExt, stream};

use crate::{
    Engine, Error, RestartWay, Result,
    kit::instances::{ASKED_AT_ONCE, assess_stop, replica_groups},
    watcher::Fresh,
};

/// Also puts the intent's names as the cluster has them.
pub(super) async fn and_plan(engine: &Engine, intent: &mut RestartIntent) -> Result<Planned<RestartDetail>> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let picture = &watcher.look(Fresh::States).await?.picture;
    let selection = intent.select(picture).map_err(Error::NotFound)?;
    let ids = Vec::from_iter(selection.chosen.iter().map(|instance| instance.id.clone()));
    let groups = replica_groups(&watcher, &TablesOn::servers(picture, &ids), TableConfig::routes_by_group).await?;
    let leader = match ids.iter().any(|id| Role::of(id) == Role::Controller) {
        true => watcher.pinot().leader(watcher.helix_name().await?).await?,
        false => None,
    };
    let placement = Placement { picture, replica_groups: &groups, max_wave: intent.max_wave };
    let waves = restart::waves(&placement, &selection, leader.as_deref());
    let mut stops = Vec::new();
    for role in ORDER {
        if let Some(canary) = waves.iter().find(|wave| wave.role == role) {
            stops.push(assess_stop(&watcher, &[&canary.instances[0]]).await?.1);
        }
    }
    let restarter = check_restarter(engine, intent, &ids).await?;
    Ok(restart::plan(RestartSnapshot { picture, selection, waves, leader, stops, restarter }, intent))
}

/// A restart keeps the disk, so it changes values only in replicas that are behind their schema. These are the tables
/// that are known to have such replicas, and then some of the others, since that knowledge may be old.
pub(super) fn may_be_stale(picture: &Picture, promise: &Promise) -> Vec<PromisedTable> {
    const MOST_OTHERS: usize = 50;
    let is_stale = |promised: &PromisedTable| {
        let staleness = picture.table(&promised.name).and_then(|table| table.staleness());
        staleness.is_some_and(|staleness| staleness.stale_segments > 0)
    };
    let (stale, others): (Vec<_>, Vec<_>) = promise.tables.iter().cloned().partition(is_stale);
    stale.into_iter().chain(others.into_iter().take(MOST_OTHERS)).collect()
}

async fn check_restarter(engine: &Engine, intent: &RestartIntent, ids: &[String]) -> Result<Vec<Finding>> {
    let Some(name) = &intent.by else { return Ok(Vec::new()) };
    let restarter = engine.restarter(&intent.cluster, name)?;
    let RestartWay::Kubernetes(access) = &restarter.way else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    if restarter.clusters.is_empty() && engine.clusters().await?.len() > 1 {
        let title = format!("The settings do not say that {name} is for {}", intent.cluster);
        findings.push(
            Finding::warning(Code::RestartUnbound, title)
                .because("Two installations of Pinot's chart have pods of the same names, so it could evict another's.")
                .remedy("Give the restarter its clusters, in the settings."),
        );
    }
    let problems = match Kubernetes::new(access) {
        Ok(kubernetes) => {
            let looks = Vec::from_iter(ids.iter().map(|id| problem_with_pod(&kubernetes, id)));
            let problems: Vec<_> = stream::iter(looks).buffered(ASKED_AT_ONCE).collect().await;
            ids.iter().zip(problems).filter_map(|(id, problem)| Some((id, problem?))).collect()
        }
        Err(error) => Vec::from_iter(ids.iter().map(|id| (id, error.to_string()))),
    };
    if let Some((_, first)) = problems.first() {
        let title = format!("Kubernetes cannot restart {}", words::count(problems.len(), "instance"));
        findings.push(
            Finding::blocker(Code::RestartPod, title)
                .because(first)
                .remedy("To leave them out, restart by role, by tenant or by name.")
                .about(problems.iter().map(|(id, _)| id)),
        );
    }
    Ok(findings)
}

async fn problem_with_pod(kubernetes: &Kubernetes, id: &str) -> Option<String> {
    match tokio::try_join!(kubernetes.pod(id), kubernetes.may_evict(id)) {
        Ok((Some(_), true)) => None,
        Ok((None, _)) => Some(format!("The restarter's namespace has no pod for {id}.")),
        Ok((_, false)) => {
            Some("Decant may not evict pods there. Give it the right to create pods/eviction.".to_owned())
        }
        Err(error) => Some(error.to_string()),
    }
}

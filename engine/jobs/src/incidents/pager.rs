//! Looks at every cluster's concerns, and raises an alert when an incident opens or clears.

use std::{collections::HashMap, sync::Weak, time::Duration};

use decant_plan::{
    checks::incidents::{Sight, is_in_doubt},
    model::split_table_name,
    picture::{CONTROLLERS, Concern, Kind, Lead, Loss, PAUSE_COMMENT, Reach, Severity},
    review::Lock,
};

use crate::{Alert, ClusterView, Engine, Result, Topic, new_id, now};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// It ends with the engine.
pub(crate) async fn keep(engine: Weak<Engine>) {
    // They are seen only once, so they wait here for as long as the store fails.
    let mut unrecorded: HashMap<String, Vec<Loss>> = HashMap::new();
    while let Some(engine) = engine.upgrade() {
        let watchers = Vec::from_iter(engine.watchers().values().cloned());
        for watcher in watchers {
            let cluster_view = watcher.cluster_view();
            let losses = unrecorded.entry(cluster_view.cluster.clone()).or_default();
            losses.extend(watcher.take_losses());
            match look(&engine, &cluster_view, losses).await {
                Ok(()) => losses.clear(),
                Err(error) => {
                    tracing::warn!(cluster = cluster_view.cluster, "Its incidents cannot be recorded. {error}")
                }
            }
        }
        drop(engine);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn look(engine: &Engine, cluster_view: &ClusterView, losses: &[Loss]) -> Result<()> {
    let ClusterView { cluster, picture, freshness } = cluster_view;
    let mut concerns = match freshness.state {
        Reach::Loading => return Ok(()),
        Reach::Live | Reach::Polled => picture.concerns(),
        Reach::Stale | Reach::Unreachable => vec![unreachable(cluster_view)],
    };
    concerns.extend(losses.iter().map(Loss::concern));
    concerns.extend(engine.snapshot_concerns(cluster).await?);
    for dropped in losses.iter().filter(|loss| loss.out_of.is_none()) {
        engine.store.forget_examination(cluster, &dropped.table).await?;
    }
    let expected = match concerns.is_empty() {
        true => Vec::new(),
        false => expectations(engine, cluster).await?,
    };

    let mut ledger = engine.ledger(cluster).await?;
    // A copy, so that what could not be stored is found again by the next look.
    let mut next = ledger.clone();
    let changes = next.observe(Sight {
        now: now(),
        concerns,
        is_in_doubt: &|concern| !freshness.is_current() || is_in_doubt(picture, concern),
        is_expected: &|concern| {
            is_paused_by_a_job(cluster_view, concern) || expected.iter().any(|one| one.covers(concern))
        },
        new_id: &new_id,
    });
    for change in &changes {
        // First, so that a kill in between repeats the alert and does not lose it.
        if let Some(notice) = change.notice {
            engine.store_alert(&Alert::of_incident(&change.incident, notice)).await?;
        }
        engine.store.save_incident(&change.incident).await?;
    }
    let are_others = !ledger.open().map(|incident| &incident.id).eq(next.open().map(|incident| &incident.id));
    *ledger = next;
    if are_others || !changes.is_empty() {
        engine.changes.announce(Topic::Incidents(cluster));
    }
    Ok(())
}

fn unreachable(ClusterView { cluster, freshness, .. }: &ClusterView) -> Concern {
    let detail = format!("Nothing is known of its tables. {}", freshness.problem.as_deref().unwrap_or_default());
    let title = format!("Decant cannot read {cluster}");
    let concern = Concern::new(Kind::UNREACHABLE.code, Severity::Critical, title, detail, Lead::Connection);
    concern.caused_by(Some(CONTROLLERS)).since(freshness.as_of)
}

/// Somebody has reviewed that pause. Its unread messages still page before they expire.
fn is_paused_by_a_job(cluster_view: &ClusterView, concern: &Concern) -> bool {
    let comment = || cluster_view.picture.table(concern.subject.as_ref()?)?.pause()?.comment.as_ref();
    concern.is(Kind::PAUSED) && comment().is_some_and(|comment| comment.starts_with(PAUSE_COMMENT))
}

/// What one job may do to one table or server.
struct Expectation {
    lock: Lock,
    kinds: &'static [Kind],
}

impl Expectation {
    fn covers(&self, concern: &Concern) -> bool {
        let cluster = &self.lock.cluster;
        let is_its_table = |name: &String| Lock::write_table(cluster, split_table_name(name).0) == self.lock;
        let is_its_server = |id: &String| Lock::server(cluster, id) == self.lock;
        let is_its_own = concern.subject.iter().any(is_its_table) || concern.cause.iter().any(is_its_server);
        self.kinds.iter().any(|kind| concern.is(*kind)) && is_its_own
    }
}

/// The picture can be late, so a job counts for a while after its end.
async fn expectations(engine: &Engine, cluster: &str) -> Result<Vec<Expectation>> {
    let mut all = Vec::new();
    for (id, locks) in engine.store.recent_locks(now() - engine.ledgers.hold).await? {
        let job = engine.job(&id).await?;
        let Ok(operation) = engine.operation(&job.operation) else { continue };
        let kinds = operation.causes();
        let own = operation.disturbs(&job, locks).into_iter().filter(|lock| lock.exclusive && lock.cluster == cluster);
        all.extend(own.map(|lock| Expectation { lock, kinds }));
    }
    Ok(all)
}

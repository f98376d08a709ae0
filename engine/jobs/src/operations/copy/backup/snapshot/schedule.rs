//! Starts the snapshots that the settings ask for, each table as a job of its own.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use decant_plan::{
    checks::snapshots::{SnapshotFailure, SnapshotSchedule},
    finding::Level,
    operations::copy::backup::save::{SnapshotDetail, SnapshotIntent},
    picture::{Lead, Reach},
};

use super::Snapshot;
use crate::{Caller, Channel, Consent, Engine, JobFilter, JobState, Named, Result, Topic, now};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// On one cluster.
const JOBS_AT_ONCE: usize = 2;

/// It ends with the engine.
pub(super) async fn keep(engine: Weak<Engine>) {
    let mut last_errors = HashMap::new();
    while let Some(engine) = engine.upgrade() {
        for schedule in &engine.snapshot_schedules {
            let error = attend(&engine, schedule).await.err().map(|error| error.to_string());
            let is_news = last_errors.insert(schedule.name.clone(), error.clone()).flatten() != error;
            if let Some(error) = error.filter(|_| is_news) {
                tracing::warn!(schedule = schedule.name, "Its snapshots cannot be taken. {error}");
            }
        }
        drop(engine);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn attend(engine: &Arc<Engine>, schedule: &SnapshotSchedule) -> Result<()> {
    let cluster_view = engine.watcher(&schedule.cluster).await?.cluster_view();
    if cluster_view.freshness.state == Reach::Loading {
        return Ok(());
    }
    let cluster = &cluster_view.cluster;
    let records = engine.store.snapshot_records(cluster).await?;
    let mut due = Vec::new();
    for table in schedule.tables_in(&cluster_view.picture) {
        let record = records.iter().find(|record| record.table == table && record.store == schedule.store);
        if record.is_none_or(|record| record.scheduled_since.is_none()) {
            engine
                .store
                .edit_snapshot_record(cluster, &table, &schedule.store, |record| record.scheduled_since = Some(now()))
                .await?;
        }
        if record.is_none_or(|record| record.is_due(schedule.every, now())) {
            due.push((record.and_then(|record| record.tried_at), table));
        }
    }
    // The one that has waited longest comes first, so that a short schedule starves no table.
    due.sort();
    for (_, table) in due {
        let open = open_snapshots(engine, cluster).await?;
        if open.iter().filter(|(state, _)| *state == JobState::Running).count() >= JOBS_AT_ONCE {
            break;
        }
        let covers = |detail: &SnapshotDetail| {
            detail.store == schedule.store && detail.tables.iter().any(|planned| planned.table == table)
        };
        if !open.iter().any(|(_, detail)| covers(detail)) {
            take(engine, schedule, cluster, &table).await?;
        }
    }
    Ok(())
}

async fn open_snapshots(engine: &Engine, cluster: &str) -> Result<Vec<(JobState, SnapshotDetail)>> {
    let mut open = Vec::new();
    for state in JobState::ALL.into_iter().filter(|state| state.is_open()) {
        let filter = JobFilter {
            state: Some(state),
            operation: Some(Snapshot::NAME.to_owned()),
            cluster: Some(cluster.to_owned()),
            ..JobFilter::default()
        };
        for job in engine.jobs(&filter).await? {
            open.push((state, engine.plan(&job.plan_id).await?.detail()?));
        }
    }
    Ok(open)
}

async fn take(engine: &Arc<Engine>, schedule: &SnapshotSchedule, cluster: &str, table: &str) -> Result<()> {
    let store = &schedule.store;
    engine.store.edit_snapshot_record(cluster, table, store, |record| record.tried_at = Some(now())).await?;
    let intent = SnapshotIntent {
        cluster: cluster.to_owned(),
        store: store.clone(),
        tables: vec![table.to_owned()],
        tenant: None,
        commit: schedule.commit,
        keep: schedule.keep,
    };
    let refusal = start(engine, &intent).await.unwrap_or_else(|error| Some((error.to_string(), Lead::Snapshots)));
    if let Some((why, lead)) = refusal {
        let failure = SnapshotFailure { at: now(), why, lead };
        engine.store.edit_snapshot_record(cluster, table, store, |record| record.failure = Some(failure)).await?;
        engine.changes.announce(Topic::Cluster(cluster));
    }
    Ok(())
}

/// Returns why its plan cannot start, with the way to that plan.
async fn start(engine: &Arc<Engine>, intent: &SnapshotIntent) -> Result<Option<(String, Lead)>> {
    let caller = Caller::system("schedule", Channel::Settings);
    let plan = engine.make_plan(&caller, Snapshot::NAME, serde_json::to_value(intent)?).await?;
    let lead = Lead::Plan { plan: plan.id.clone() };
    if let Some(blocker) = plan.review.checks.at(Level::Blocker).next() {
        return Ok(Some((format!("{}.", blocker.title), lead)));
    }
    // A snapshot with a warning is better than none.
    let consent = Consent { accept_warnings: true, ..Consent::default() };
    Ok(engine.start(&caller, &plan.id, &consent).await.err().map(|error| (error.to_string(), lead)))
}

//! Reads what the planner of a snapshot needs. It only reads.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use decant_plan::{
    address::tidy,
    checks::{answers::PromisedTable, snapshots::tables_of_tenant},
    finding::Finding,
    model::{Definition, SnapshotManifest, TableConfig, TableType, digest::Scope, split_table_name},
    operations::copy::{
        CopyIntent, SourceTable,
        backup::{
            Contents,
            save::{self, SeenTable, SnapshotDetail, SnapshotIntent},
        },
        steps::CopyStep,
    },
    review::Planned,
    seen::Unread,
};
use futures::future::BoxFuture;

use crate::{
    Engine, Error, JobFilter, Named, Result,
    kit::{
        answers::{self, Half},
        stores::SnapshotStore,
    },
    now,
    operations::copy::{
        OPERATION,
        backup::{Recover, a_few_at_once, read_contents},
        notes, observe,
    },
    watcher::Fresh,
};

/// After so long, what a stopped copy has left is taken for a table that somebody means to keep.
const LEFT_UNFINISHED_FOR: TimeDelta = TimeDelta::days(7);
const RECENT_JOBS: u32 = 500;

pub(super) async fn plan(engine: &Engine, intent: SnapshotIntent) -> Result<(SnapshotIntent, Planned<SnapshotDetail>)> {
    let mut intent = resolved(engine, intent).await?;
    let store = engine.snapshot_store(&intent.store)?;
    let room = store.objects.room().await.map_err(Unread::from);
    // A store that does not answer would keep every table waiting.
    let store = room.is_ok().then_some(&**store);
    let being_filled = &being_filled(engine, &intent.cluster).await?;
    let mut looks: Vec<BoxFuture<Result<SeenTable>>> = Vec::new();
    for table in &intent.tables {
        looks.push(Box::pin(look(engine, store, intent.as_copy(table), being_filled)));
    }
    let mut tables = a_few_at_once(looks).await?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    tables.dedup_by(|a, b| a.name == b.name);
    intent.tables = tables.iter().map(|table| table.name.clone()).collect();
    let planned = save::plan(&intent, tables, &room);
    Ok((intent, planned))
}

async fn resolved(engine: &Engine, mut intent: SnapshotIntent) -> Result<SnapshotIntent> {
    intent.cluster = engine.cluster(&intent.cluster).await?.name;
    intent.store = engine.snapshot_store(&intent.store)?.name.clone();
    if intent.keep == Some(0) {
        return Err(Error::Invalid("Keep at least 1 snapshot. Leave the number out to keep them all.".to_owned()));
    }
    intent.tables = intent.tables.iter().map(|typed| split_table_name(tidy(typed)).0.to_owned()).collect();
    intent.tables.retain(|table| !table.is_empty());
    // The plan names the tables, so one that joins the tenant later does not change it.
    if let Some(tenant) = intent.tenant.take().filter(|tenant| !tidy(tenant).is_empty()) {
        let picture = engine.watcher(&intent.cluster).await?.look(Fresh::States).await?.picture;
        let tables = tables_of_tenant(&picture, tidy(&tenant));
        if tables.is_empty() {
            let cluster = &intent.cluster;
            return Err(Error::NotFound(format!("No table of {cluster} has the server tenant {tenant:?}.")));
        }
        intent.tables.extend(tables);
    }
    if intent.tables.is_empty() {
        return Err(Error::Invalid("Name a table or a tenant to save.".to_owned()));
    }
    Ok(intent)
}

/// By table, the creation times of those that a copy or a recovery has made and not filled.
type BeingFilled = Vec<(String, BTreeMap<TableType, String>)>;

async fn being_filled(engine: &Engine, cluster: &str) -> Result<BeingFilled> {
    let mut tables = Vec::new();
    for operation in [OPERATION, Recover::NAME] {
        let filter = JobFilter {
            operation: Some(operation.to_owned()),
            cluster: Some(cluster.to_owned()),
            limit: Some(RECENT_JOBS),
            ..JobFilter::default()
        };
        for job in engine.jobs(&filter).await? {
            let is_filling = job.has_step(CopyStep::Transfer) && !job.has_done(CopyStep::Transfer);
            let is_recent = job.finished_at.is_none_or(|at| now() - at < LEFT_UNFINISHED_FOR);
            if is_filling && is_recent && job.has_begun(CopyStep::Create) {
                let plan = engine.plan(&job.plan_id).await?;
                let created = engine.journal(&job.id).read(&notes::CREATED).await?.unwrap_or_default();
                let name = plan.detail["target_table"].as_str().filter(|_| plan.review.writes_to(cluster));
                tables.extend(name.map(|name| (name.to_owned(), created.tables)));
            }
        }
    }
    Ok(tables)
}

async fn look(
    engine: &Engine,
    store: Option<&SnapshotStore>,
    mut copy: CopyIntent,
    being_filled: &BeingFilled,
) -> Result<SeenTable> {
    let source = observe::source(engine, &mut copy).await.map_err(Unread::from);
    let CopyIntent { table, from: cluster, .. } = &copy;
    let mut seen = SeenTable {
        name: table.clone(),
        source: Ok(None),
        answers: Ok(()),
        caveats: Vec::new(),
        is_unfinished: false,
        earlier: Vec::new(),
        last: None,
    };
    if let Ok(Some(source)) = &source {
        seen.answers = ask_brokers(engine, &copy, source).await.map_err(Unread::from);
        seen.caveats = caveats(engine, &copy, &source.definition).await;
        for (_, created) in being_filled.iter().filter(|(name, _)| name == table) {
            let present = engine.pinot(cluster).await?.creation_times(table).await?;
            seen.is_unfinished |= created.iter().any(|(kind, at)| present.get(kind) == Some(at));
        }
        if let Some(store) = store {
            (seen.earlier, seen.last) = earlier_snapshots(store, cluster, table).await?;
        }
    }
    Ok(SeenTable { source, ..seen })
}

/// Newest first, with the contents of the newest if they can be read.
pub(super) async fn earlier_snapshots(
    store: &SnapshotStore,
    cluster: &str,
    table: &str,
) -> Result<(Vec<SnapshotManifest>, Option<Contents>)> {
    let listed = store.table(cluster, table).list().await?.snapshots;
    let manifests = Vec::from_iter(listed.into_iter().map(|snapshot| snapshot.manifest));
    let last = match manifests.first() {
        Some(newest) => read_contents(store, newest).await?.ok(),
        None => None,
    };
    Ok((manifests, last))
}

async fn ask_brokers(engine: &Engine, copy: &CopyIntent, source: &SourceTable) -> Result<()> {
    let pinot = &*engine.pinot(&copy.from).await?;
    for (&kind, listing) in &source.halves {
        let names = Vec::from_iter(listing.segments.iter().map(|segment| segment.name.clone()));
        Half { pinot, table: &copy.table, kind, is_hybrid: false }.counts(Scope::Stored(kind), &names).await?;
    }
    Ok(())
}

async fn caveats(engine: &Engine, copy: &CopyIntent, definition: &Definition) -> Vec<Finding> {
    let half = |kind: &TableType| PromisedTable { name: kind.suffixed(&copy.table), ..PromisedTable::default() };
    let halves = Vec::from_iter(definition.configs.keys().map(half));
    let mut caveats = answers::refilled_values(engine, &copy.from, &halves).await;
    if definition.realtime().and_then(TableConfig::key_ttl).is_some() {
        caveats.extend(answers::forgotten_keys(engine, &copy.from, &copy.table).await);
    }
    caveats
}

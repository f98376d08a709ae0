//! Reads what the planner of a cut-over needs. It only reads.

use decant_plan::{
    finding::{Code, Finding, Level},
    model::{Amount, TableType},
    operations::copy::{
        CopyIntent,
        backup::save::SnapshotIntent,
        cut_over::{self, CutOverDetail, CutOverIntent, SeenPair},
        follow_up::TopUpIntent,
    },
    review::Planned,
    typed::given,
};

use crate::{
    Engine, Error, JobState, Result,
    operations::copy::{
        MIGRATE, OPERATION, Snapshot, TableStatus, TopUp, backup::deep_store_of, notes, observe, proof::TablePair,
    },
    parse_expiry,
    runner::{JobContext, Operation},
};

const DEFAULT_GRACE: &str = "1h";

pub(super) async fn plan(
    engine: &Engine,
    mut intent: CutOverIntent,
) -> Result<(CutOverIntent, Planned<CutOverDetail>)> {
    let grace = parse_expiry(given(&intent.grace).unwrap_or(DEFAULT_GRACE)).ok().flatten();
    let grace = grace.ok_or_else(|| Error::Invalid("Give the grace period a time like 30m, 12h or 7d.".to_owned()))?;
    intent.job = engine.job(&intent.job).await?.id;
    let copies = copy_jobs(engine, &intent.job).await?;
    let CopyIntent { from, to, .. } = TablePair::of_copy(engine, &copies[0]).await?.intent;
    intent.store = store(engine, &intent, &from).await?;

    let mut pairs = Vec::new();
    let mut unread = Vec::new();
    for copy_job in copies {
        match look(engine, &copy_job, intent.store.as_deref()).await {
            Ok(pair) => pairs.push(pair),
            Err(error @ Error::Pinot(_)) => {
                unread.push(Finding::unreadable(&format!("{from} or {to}"), &error.into()));
                break;
            }
            Err(error) => return Err(error),
        }
    }
    let grace_seconds = grace.num_seconds().unsigned_abs();
    let detail = CutOverDetail {
        job: intent.job.clone(),
        from,
        to,
        grace_seconds,
        store: intent.store.clone(),
        ..Default::default()
    };
    let mut planned = cut_over::plan(detail, pairs);
    planned.review.checks.add(unread);
    Ok((intent, planned))
}

/// There is at least one.
async fn copy_jobs(engine: &Engine, id: &str) -> Result<Vec<String>> {
    let job = engine.job(id).await?;
    let copies = match job.operation.as_str() {
        OPERATION => vec![job.id.clone()],
        MIGRATE => job.detail::<Vec<TableStatus>>().into_iter().flatten().filter_map(|table| table.job).collect(),
        _ => return Err(Error::Invalid(format!("Job {id} is neither a copy nor a migration."))),
    };
    if job.state != JobState::Verified || copies.is_empty() {
        return Err(Error::Blocked(format!(
            "Job {id} is {}. Only one that is verified can be cut over.",
            job.state.as_str()
        )));
    }
    Ok(copies)
}

/// The source's own deep store is the last choice, since it is likely to go with the source.
async fn store(engine: &Engine, intent: &CutOverIntent, from: &str) -> Result<Option<String>> {
    if let Some(name) = given(&intent.store) {
        return Ok(Some(engine.snapshot_store(name)?.name.clone()));
    }
    let deep_store = deep_store_of(engine, from).await.map(|store| &store.name);
    Ok(engine.store_names().into_iter().min_by_key(|name| Some(name) == deep_store))
}

async fn look(engine: &Engine, copy_job: &str, store: Option<&str>) -> Result<SeenPair> {
    let pair = TablePair::of_copy(engine, copy_job).await?;
    let CopyIntent { table, from, .. } = &pair.intent;
    let source = pair.source.definition(table).await?;
    let target = pair.target.definition(pair.intent.target_table()).await?;
    let target = if has_its_copy(engine, copy_job, &pair).await? { target } else { None };
    let mut seen = SeenPair {
        copy_job: copy_job.to_owned(),
        intent: pair.intent.clone(),
        source: source.clone(),
        source_created: pair.source.creation_times(table).await?,
        amount: Amount::default(),
        target,
        dependents: Vec::new(),
        logical_tables: Vec::new(),
        blockers: Vec::new(),
    };
    let Some(source) = source.filter(|_| seen.target.is_some()) else { return Ok(seen) };
    let halves = observe::halves(&pair.source, table, &source).await?;
    seen.amount =
        Amount::of(halves.values().flat_map(|half| &half.segments).filter(|segment| segment.status.is_complete()));
    match pair.reversed().dependents(engine).await {
        Ok(dependents) => seen.dependents = dependents,
        Err(unread) => seen.blockers.push(*unread),
    }
    // Should this account not see them, Pinot itself still refuses the drop.
    let logical = pair.source.logical_tables_over(std::slice::from_ref(table)).await.unwrap_or_default();
    seen.logical_tables = logical.into_iter().map(|logical| logical.name).collect();

    if source.configs.contains_key(&TableType::Offline) {
        let (_, top_up) = TopUp.plan(engine, TopUpIntent { job: copy_job.to_owned(), lose_rows: None }).await?;
        let blockers = top_up.review.checks.at(Level::Blocker).cloned();
        let remedy = format!("Settle that first, with `decant top-up {copy_job}`.");
        seen.blockers.extend(blockers.map(|blocker| blocker.remedy(&remedy)));
    }
    if let Some(store) = store {
        let tables = vec![table.clone()];
        let intent =
            SnapshotIntent { cluster: from.clone(), store: store.to_owned(), tables, ..SnapshotIntent::default() };
        seen.blockers.extend(Snapshot.plan(engine, intent).await?.1.review.checks.at(Level::Blocker).cloned());
    }
    Ok(seen)
}

async fn has_its_copy(engine: &Engine, copy_job: &str, pair: &TablePair) -> Result<bool> {
    let created = engine.journal(copy_job).read(&notes::CREATED).await?.unwrap_or_default();
    let present = pair.target.creation_times(pair.intent.target_table()).await?;
    Ok(!created.tables.is_empty() && created.still_there(&present) == created.tables)
}

/// The obstacles if a name now stands for another table than the plan saw. `is_dropping` lets the source be gone.
pub(super) async fn other_tables(job: &JobContext, detail: &CutOverDetail, is_dropping: bool) -> Result<Vec<Finding>> {
    let mut obstacles = Vec::new();
    for moved in &detail.tables {
        let pair = TablePair::of_copy(&job.engine, &moved.copy_job).await?;
        let present = pair.source.creation_times(&moved.table).await?;
        let is_a_part = present.iter().all(|(kind, at)| moved.created.get(kind) == Some(at));
        let changed = if !has_its_copy(&job.engine, &moved.copy_job, &pair).await? {
            format!("{} on {}", moved.target_table, detail.to)
        } else if present != moved.created && !(is_dropping && is_a_part) {
            format!("{} on {}", moved.table, detail.from)
        } else {
            continue;
        };
        let finding =
            Finding::blocker(Code::CutOverUnfit, format!("{changed} has been dropped or replaced since the plan"));
        obstacles.push(finding.remedy("Check both tables, and plan again."));
    }
    Ok(obstacles)
}

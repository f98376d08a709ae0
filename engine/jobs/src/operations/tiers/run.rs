//! Saves a policy, has replicas moved between servers, and verifies the result.

use std::collections::HashSet;

use decant_pinot::Pinot;
use decant_plan::{
    Time,
    diff::{DocumentDiff, differing_paths},
    model::{Definition, split_table_name},
    operations::tiers::{TiersDetail, TiersIntent, verify::has_policy},
    receipt::{Check, Outcome},
    secrets::mask,
    seen::Unread,
};

use super::observe::{self, config_in};
use crate::{
    Error, Result,
    kit::{
        definitions,
        replicas::{Work, move_tables, verify_tables},
        tables::TableState,
    },
    now,
    runner::{JobContext, Note},
};

/// When Pinot was first asked to set target tiers.
const BEGAN: Note<Time> = Note::named("tiers_began");
/// The segments that were unfinished then. Pinot gives them no tier, even if they commit before the job ends.
const CONSUMING: Note<HashSet<String>> = Note::named("consuming");

fn reviewed_config(detail: &TiersDetail) -> Result<&DocumentDiff> {
    detail.config.as_ref().ok_or_else(|| Error::Failed("The plan has no config.".to_owned()))
}

pub(super) async fn save(job: &JobContext, detail: &TiersDetail) -> Result<()> {
    let watcher = job.engine.watcher(&detail.cluster).await?;
    let intent: TiersIntent = job.intent().await?;
    let reviewed = reviewed_config(detail)?;
    let table = &detail.table;
    let edit = |live: &Definition| {
        let mut wanted = live.clone();
        let config = config_in(&mut wanted, table)?;
        let changed = differing_paths(&reviewed.before, &mask(&config.0));
        // After a restart, the change that has happened meanwhile can be this job's.
        if !changed.is_empty() && !has_policy(config, &reviewed.after) {
            return Err(definitions::changed_since_plan(table, &changed));
        }
        let merged = intent.config(config);
        // The plan shows secrets only as masks, so a change to one is noticed only here.
        if changed.is_empty() && !merged.conflicts.is_empty() {
            return Err(definitions::changed_since_plan(table, &merged.conflicts));
        }
        *config = merged.value;
        Ok(wanted)
    };
    definitions::save(job, &watcher.pinot(), split_table_name(table).0, edit).await?;
    job.event("Saved the policy").await
}

pub(super) async fn between_servers(job: &JobContext, detail: &TiersDetail, work: &Work) -> Result<()> {
    if job.journal.read(&BEGAN).await?.is_none() {
        let watcher = job.engine.watcher(&detail.cluster).await?;
        let state = TableState::with_records(&watcher, &detail.table).await?;
        let mut consuming = HashSet::new();
        for (at, segment) in state.segments.layout().names().iter().enumerate() {
            if state.segments.facts(at).is_some_and(|facts| !facts.status.is_complete()) {
                consuming.insert(segment.to_owned());
            }
        }
        job.journal.write(&CONSUMING, &consuming).await?;
        job.journal.write(&BEGAN, &now()).await?;
    }
    move_tables(job, work).await
}

pub(super) async fn verify(job: &JobContext, detail: &TiersDetail, work: &Work) -> Result<Vec<Check>> {
    let watcher = job.engine.watcher(&detail.cluster).await?;
    let pinot = watcher.pinot();
    let table = &detail.table;
    let mut checks = verify_tables(job, work).await?;

    let reviewed = reviewed_config(detail)?;
    let live = definitions::read(&pinot, split_table_name(table).0).await;
    let live = live.and_then(|mut live| config_in(&mut live, table).cloned()).map_err(Unread::from);
    checks.push(Check::that("Policy", "As planned").judge(&live, |live| {
        if has_policy(live, &reviewed.after) {
            Ok("As planned".to_owned())
        } else {
            Err("It has been changed since".to_owned())
        }
    }));

    let began = job.journal.require(&BEGAN).await?;
    let mut passed_over = job.journal.read(&CONSUMING).await?.unwrap_or_default();
    let seen = observe::afresh(&watcher, table).await?;
    let mut placement = seen.judge(|auditor| auditor.checks(began, now(), &passed_over))?;
    if placement.iter().any(|check| check.outcome == Outcome::Failed) {
        passed_over.extend(hidden(&pinot, &seen.state).await?);
        placement = seen.judge(|auditor| auditor.checks(began, now(), &passed_over))?;
    }
    checks.extend(placement);
    Ok(checks)
}

/// Pinot passes over the segments that a lineage entry hides. That list is large, so it is read only if it matters.
pub(super) async fn hidden(pinot: &Pinot, state: &TableState) -> Result<HashSet<String>> {
    let visible = pinot.visible_segments(&state.table.name).await?;
    Ok(state
        .segments
        .layout()
        .names()
        .iter()
        .filter(|segment| !visible.contains(*segment))
        .map(str::to_owned)
        .collect())
}

//! The steps of applying a policy.

use std::{collections::HashSet, time::Duration};

use decant_plan::{
    Time,
    diff::differing_paths,
    model::{Definition, split_table_name},
    receipt::{Check, Outcome},
    secrets::mask,
    seen::Unread,
    tiers::{TiersDetail, TiersIntent, policy, verify::next_wave},
    words::{self, count},
};
use serde_json::{Value, json};

use super::observe;
use crate::{
    Error, Result,
    kit::{
        definitions,
        replicas::{Work, move_tables, report_reloads, verify_tables},
    },
    now,
    runner::JobContext,
};

/// When Pinot was first asked to set target tiers.
const BEGAN: &str = "tiers_began";
/// The segments that were unfinished then. Pinot gives them no tier, even if they commit before the job ends.
const CONSUMING: &str = "consuming";
const RELOADS: &str = "reloads";
/// A server loses a reload that arrives while it restarts.
const RELOAD_AGAIN_AFTER: Duration = Duration::from_secs(300);

/// The part of a config that a policy is.
fn tier_settings(config: &Value) -> Value {
    json!({"tierConfigs": config["tierConfigs"], "overrides": policy::overrides(&decant_plan::model::TableConfig(config.clone()))})
}

pub(super) async fn save(job: &JobContext, detail: &TiersDetail) -> Result<()> {
    let watcher = job.engine.watcher(&detail.cluster).await?;
    let intent: TiersIntent = job.intent().await?;
    let reviewed = detail.config.as_ref().ok_or_else(|| Error::Failed("The plan has no config.".to_owned()))?;
    let table = &detail.table;
    let (raw_name, kind) = split_table_name(table);
    let edit = |live: &Definition| {
        let mut wanted = live.clone();
        let Some(config) = kind.and_then(|kind| wanted.configs.get_mut(&kind)) else {
            return Err(Error::Failed(format!("{table} has been dropped.")));
        };
        let changed = differing_paths(&reviewed.before, &mask(&config.0));
        // After a restart, the change that has happened meanwhile can be this job's.
        if !changed.is_empty() && !is_as_planned(&reviewed.after, &config.0) {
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
    definitions::save(job, &watcher.pinot(), raw_name, edit).await?;
    job.event("Saved the policy").await
}

/// Pinot drops the keys that it does not know, so those cannot count.
fn is_as_planned(planned: &Value, live: &Value) -> bool {
    let live = tier_settings(&mask(live));
    let policy = |settings: &Value| policy::Policy::read(&settings["tierConfigs"]);
    let planned = tier_settings(planned);
    policy(&planned) == policy(&live) && differing_paths(&planned["overrides"], &live["overrides"]).is_empty()
}

pub(super) async fn between_servers(job: &JobContext, work: &Work) -> Result<()> {
    if job.recall::<Time>(BEGAN).await?.is_none() {
        let watcher = job.engine.watcher(&work.cluster).await?;
        let look = observe::afresh(&watcher, &work.tables[0].name).await?;
        let consuming = look.table.segments.iter().flat_map(|segments| {
            let names = segments.layout().names().iter().enumerate();
            names.filter(|(at, _)| segments.facts(*at).is_some_and(|facts| !facts.status.is_complete()))
        });
        job.remember(CONSUMING, &Vec::from_iter(consuming.map(|(_, name)| name))).await?;
        job.remember(BEGAN, &now()).await?;
    }
    move_tables(job, work).await
}

pub(super) async fn between_directories(job: &JobContext, detail: &TiersDetail) -> Result<()> {
    let (watcher, table) = (job.engine.watcher(&detail.cluster).await?, &detail.table);
    let misplaced = async || observe::afresh(&watcher, table).await?.judge(|auditor| auditor.misplaced(now()));
    let size =
        |all: &decant_plan::tiers::verify::Misplaced| all.values().map(|segments| segments.len() as u64).sum::<u64>();
    let mut left = misplaced().await?;
    let total = job.recall::<u64>(RELOADS).await?.unwrap_or(0).max(size(&left));
    job.remember(RELOADS, &total).await?;
    while !left.is_empty() {
        report_reloads(job, total.saturating_sub(size(&left)), total).await?;
        job.await_window().await;
        let (mut wave, mut waiting) = (next_wave(&left, detail.wave as usize), job.waiting());
        while !wave.is_empty() {
            if waiting.time_to_ask(RELOAD_AGAIN_AFTER) {
                for (server, segments) in &wave {
                    watcher.pinot().reload_on(table, server, segments).await?;
                }
            }
            waiting
                .because(format!(
                    "Waiting for {} on {} to change directory.",
                    count(size(&wave), "replica"),
                    words::list(wave.keys())
                ))
                .await?;
            left = misplaced().await?;
            wave.retain(|server, segments| {
                segments.retain(|segment| left.get(server).is_some_and(|own| own.binary_search(segment).is_ok()));
                !segments.is_empty()
            });
        }
    }
    if total > 0 {
        report_reloads(job, total, total).await?;
        job.event(format!("Moved {} to another directory", count(total, "replica"))).await?;
    }
    Ok(())
}

pub(super) async fn verify(job: &JobContext, detail: &TiersDetail, work: &Work) -> Result<()> {
    let (watcher, began) = (job.engine.watcher(&detail.cluster).await?, job.recall(BEGAN).await?.unwrap_or_else(now));
    let mut checks = verify_tables(job, work).await?;
    let look = observe::afresh(&watcher, &detail.table).await?;
    let live = observe::live_definition(&watcher, &look.table).await.map_err(Unread::from);
    checks.push(Check::that("Policy", "As planned").judge(&live, |(_, live)| {
        let same = detail.config.as_ref().is_some_and(|reviewed| is_as_planned(&reviewed.after, &live.0));
        if same { Ok("As planned".to_owned()) } else { Err("It has been changed since".to_owned()) }
    }));
    let mut passed_over: HashSet<String> = job.recall(CONSUMING).await?.unwrap_or_default();
    let mut own = look.judge(|auditor| auditor.checks(began, now(), &passed_over))?;
    if own.iter().any(|check| check.outcome == Outcome::Failed) {
        let visible = watcher.pinot().visible_segments(&detail.table).await?;
        let all = look.table.segments.iter().flat_map(|segments| segments.layout().names().iter());
        passed_over.extend(all.filter(|name| !visible.contains(*name)).map(str::to_owned));
        own = look.judge(|auditor| auditor.checks(began, now(), &passed_over))?;
    }
    job.file_receipt([checks, own].concat()).await
}

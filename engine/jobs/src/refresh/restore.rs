//! Puts back the archives that a rebuild replaced.

use std::collections::BTreeMap;

use async_trait::async_trait;
use decant_pinot::Depot;
use decant_plan::{
    model::Facts,
    receipt::{Check, Outcome},
    refresh::{
        self, RefreshDetail,
        pace::{Pins, records},
        restore::{self, RestoreDetail, RestoreIntent, RestoreSnapshot},
    },
    review::Planned,
    seen::Unread,
    words::{self, count},
};
use serde_json::Value;

use super::{
    backup,
    observe::{self, Half},
    save, verify,
};
use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    pulse::Pulse,
    runner::JobContext,
    watcher::Watcher,
};

pub const RESTORE: &str = "restore";

pub(crate) struct Restore;

/// The refresh job, with its plan and the place of its backup.
async fn origin(engine: &Engine, id: &str) -> Result<(Job, RefreshDetail, Depot)> {
    let job = engine.job(id).await?;
    if job.operation != super::OPERATION {
        return Err(Error::Invalid(format!("Job {} is not a refresh, so it has no backup.", job.id)));
    }
    let detail: RefreshDetail = engine.plan(&job.plan_id).await?.detail()?;
    let location =
        detail.backup_to.as_deref().ok_or_else(|| Error::Invalid(format!("Job {} made no backup.", job.id)))?;
    let depot = Depot::open(location, &[])?;
    Ok((job, detail, depot))
}

/// Without those that the job never got to, which only a later rebuild can have replaced.
async fn own_pins(engine: &Engine, job: &str, table: &str) -> Result<Pins> {
    let (mut pins, is_open) =
        (backup::pins(engine, job, table).await?, engine.store.note(job, super::rebuild::ROUND_IS_OPEN).await?);
    pins.retain(|_, pin| pin.result.is_some() || is_open == Some(true));
    Ok(pins)
}

#[async_trait]
impl Operation for Restore {
    fn name(&self) -> &'static str {
        RESTORE
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let (job, refresh, depot) = origin(engine, &parse_intent::<RestoreIntent>(intent)?.job).await?;
        if job.state.is_open() {
            return Err(Error::Blocked(format!("Job {} has not ended. Cancel it first.", job.id)));
        }
        let (watcher, mut halves, mut missing) =
            (engine.watcher(&refresh.cluster).await?, BTreeMap::new(), Ok(Vec::new()));
        for table in refresh.halves.iter().map(|half| &half.table) {
            if !watcher.pinot().unfinished_rebuilds(table).await?.is_empty() {
                return Err(Error::Blocked(format!(
                    "The minions are still rebuilding {table}. Wait for their round to end."
                )));
            }
            let (segments, pins) =
                (Half::afresh(&watcher, table).await?.segments, own_pins(engine, &job.id, table).await?);
            for (segment, pin) in restore::replaced(&segments, &pins) {
                let Ok(list) = &mut missing else { break };
                match depot.has(&[&refresh.cluster, table, &backup::file_name(&segment, &pin)]).await {
                    Ok(has) => list.extend((!has).then_some(segment)),
                    Err(error) => missing = Err(Unread::from(error)),
                }
            }
            halves.insert(table.clone(), (segments, pins));
        }
        let seen =
            RestoreSnapshot { live: observe::definition(&watcher, &refresh.table).await?, refresh, halves, missing };
        erased(&RestoreIntent { job: job.id.clone() }, restore::plan(&seen, &job.id))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: RestoreDetail = job.plan.detail()?;
        let ((_, refresh, depot), watcher) =
            (origin(&job.engine, &detail.refresh_job).await?, job.engine.watcher(&detail.cluster).await?);
        if step == refresh::SAVE {
            return save::replace(job, &watcher, &detail.table, &detail.diff, |live| {
                Ok(restore::with_old_types(&refresh, live))
            })
            .await;
        }
        let mut checks = Vec::new();
        for table in refresh.halves.iter().map(|half| &half.table) {
            let (pins, watcher) = (&own_pins(&job.engine, &detail.refresh_job, table).await?, &*watcher);
            match step {
                restore::UPLOAD => upload(job, watcher, &depot, table, pins).await?,
                _ => checks.extend(verify::settled(job, || look_again(watcher, table, pins)).await?),
            }
        }
        if step == refresh::VERIFY { job.file_receipt(checks).await } else { Ok(()) }
    }

    fn left_behind(&self, job: &Job) -> String {
        match job.steps.iter().any(|step| step.started_at.is_some()) {
            true => "What has been restored stays so. Restore again for the rest.".to_owned(),
            false => "Nothing has been changed.".to_owned(),
        }
    }
}

async fn upload(job: &JobContext, watcher: &Watcher, depot: &Depot, table: &str, pins: &Pins) -> Result<()> {
    let (half, pinot, cluster) = (Half::afresh(watcher, table).await?, watcher.pinot(), &job.plan.review.clusters[0]);
    let (wanted, raw, kind) = (restore::replaced(&half.segments, pins), half.table.raw_name(), half.table.kind);
    job.meter.begin("segment", 0, wanted.len() as u64, wanted.len() as u64);
    for current in pinot.segment_records(raw, kind).await? {
        let (Some(pin), name, pulse) = (wanted.get(&current.name), &current.name, Pulse::default()) else { continue };
        job.await_window().await;
        let archive = depot.get(&[cluster, table, &backup::file_name(name, pin)]).await?;
        let (archive, meter) =
            (archive.ok_or_else(|| Error::Failed(format!("The backup no longer has {name}.")))?, job.meter.clone());
        let archive = pulse.on(archive.metered(move |bytes| meter.add_bytes(bytes)));
        pulse.watch(name, async { Ok(pinot.put_back(raw, kind, archive, &current).await?) }).await?;
        job.meter.finish_item(1);
    }
    job.event(format!("Restored {} of {table}", count(wanted.len(), "archive"))).await
}

async fn look_again(watcher: &Watcher, table: &str, pins: &Pins) -> Result<Vec<Check>> {
    let half = Half::afresh(watcher, table).await?;
    let is_back = |(name, facts): &(&str, &Facts)| {
        pins.get(*name).is_some_and(|pin| pin.crc == facts.crc.get() && pin.result != pin.crc)
    };
    let back = Vec::from_iter(records(&half.segments).filter(is_back).map(|(name, _)| name));
    let shapes = watcher.pinot().loaded_shapes(table, &back).await.map_err(Unread::from);
    let loaded = Check::that(format!("Loaded copies of {table}"), "A server has the old checksum for each").judge(
        &shapes,
        |shapes| match Vec::from_iter(
            back.iter().filter(|name| shapes.get(**name).is_none_or(|shape| shape.crc != pins[**name].crc)),
        ) {
            late if late.is_empty() => Ok(count(back.len(), "segment")),
            late => Err(format!("Not {}", words::list(late))),
        },
    );
    let check = Check::that(format!("Archives of {table}"), "None is still the rebuild's");
    let check = match restore::replaced(&half.segments, pins) {
        left if left.is_empty() => {
            check.is(Outcome::Passed, format!("{} with the old checksum", count(back.len(), "segment")))
        }
        left => check.is(Outcome::Failed, words::list(left.keys())),
    };
    Ok(vec![check, loaded, verify::rows(watcher, &half, pins).await?])
}

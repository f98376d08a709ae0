//! Pins segments before a rebuild, and keeps a checked copy of each archive.

use decant_pinot::{Archive, Depot, Pinot, archive};
use decant_plan::{
    Time,
    model::{Shape, split_table_name},
    refresh::pace::{Pin, Pins, Rebuild},
    words::count,
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};

use super::{
    Run,
    observe::{self, Half},
};
use crate::{Engine, Error, Result, pulse::Pulse};

const AT_ONCE: usize = 4;

fn note(table: &str) -> String {
    format!("pins of {table}")
}

pub(super) async fn pins(engine: &Engine, job: &str, table: &str) -> Result<Pins> {
    Ok(engine.store.note(job, &note(table)).await?.unwrap_or_default())
}

/// With the checksum in it, a later backup can never overwrite another archive of the same segment.
pub(super) fn file_name(segment: &str, pin: &Pin) -> String {
    format!("{segment}.{}.tar.gz", pin.crc.unwrap_or_default())
}

pub(super) async fn everything(run: &Run<'_>) -> Result<()> {
    let saves = run.detail.diff.as_ref().is_some_and(|diff| !diff.is_empty());
    for table in run.detail.halves.iter().filter(|half| half.rebuilds).map(|half| &half.table) {
        let changed_at = if saves { Time::MAX_UTC } else { observe::changed_at(&run.watcher, table).await? };
        let wanted = Rebuild::of(&Half::afresh(&run.watcher, table).await?.segments, &Pins::new(), changed_at).unpinned;
        let (total, bytes) = (wanted.len(), wanted.values().filter_map(|pin| pin.bytes).sum());
        run.job.meter.begin("segment", 0, total as u64, bytes);
        pin(run, table, wanted, true).await?;
        run.job.event(format!("Backed up {} of {table}", count(total, "archive"))).await?;
    }
    Ok(())
}

/// A segment is pinned only once its backup is whole. `ahead` is for the step that does nothing else.
pub(super) async fn pin(run: &Run<'_>, table: &str, wanted: Pins, ahead: bool) -> Result<()> {
    if let Some(location) = &run.detail.backup_to {
        let depot = &Depot::open(location, &[])?;
        let copies = wanted.iter().map(|(segment, pin)| -> BoxFuture<Result<()>> {
            Box::pin(async move {
                if ahead {
                    run.job.await_window().await
                } else {
                    run.await_window().await
                }
                back_up(run, depot, table, segment, pin).await?;
                if ahead {
                    run.job.meter.add_bytes(pin.bytes.unwrap_or(0));
                    run.job.meter.finish_item(pin.bytes.unwrap_or(0));
                }
                Ok(())
            })
        });
        stream::iter(Vec::from_iter(copies)).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    }
    let mut all = pins(&run.job.engine, &run.job.id, table).await?;
    all.extend(wanted);
    keep(run, table, &all).await
}

pub(super) async fn keep(run: &Run<'_>, table: &str, pins: &Pins) -> Result<()> {
    run.job.remember(&note(table), pins).await
}

async fn back_up(run: &Run<'_>, depot: &Depot, table: &str, segment: &str, pin: &Pin) -> Result<()> {
    let key = [&run.detail.cluster, table, &file_name(segment, pin)];
    if depot.has(&key).await? {
        return Ok(());
    }
    let downloaded = download(&run.job.engine, &run.watcher.pinot(), table, segment).await;
    // Retention and merges go on meanwhile.
    if matches!(downloaded, Err(Error::Failed(_)))
        && Half::afresh(&run.watcher, table).await?.segments.layout().names().position(segment).is_none()
    {
        return Ok(());
    }
    let (file, shape) = downloaded?;
    if let Some(column) = run.detail.unplanned_conversion(&shape) {
        return Err(Error::Failed(format!(
            "The archive of {segment} has another type for {column}, which this plan has not tested. Put that type back in the schema first."
        )));
    }
    if shape.crc != pin.crc {
        return Err(Error::Interrupted(format!("The archive of {segment} does not have its recorded checksum.")));
    }
    Ok(depot.put(&key, Archive::from_file(&file).await?).await?)
}

/// A segment's archive from the deep store, read to its end.
pub(super) async fn download(
    engine: &Engine,
    pinot: &Pinot,
    table: &str,
    segment: &str,
) -> Result<(tempfile::TempPath, Shape)> {
    let (pulse, file) = (Pulse::default(), tempfile::NamedTempFile::new_in(&engine.spool)?.into_temp_path());
    let saved = async {
        let archive = pinot.stored_archive(split_table_name(table).0, segment).await?;
        let archive =
            archive.ok_or_else(|| Error::Failed(format!("The controller's deep store does not have {segment}.")))?;
        pulse
            .on(archive)
            .save(&file)
            .await
            .map_err(|error| Error::Interrupted(format!("{segment} could not be saved: {error}.")))
    };
    pulse.watch(segment, saved).await?;
    let inspected = tokio::task::spawn_blocking(move || archive::inspect(&file).map(|shape| (file, shape)));
    let inspected = inspected.await.map_err(std::io::Error::other).flatten();
    inspected.map_err(|error| Error::Failed(format!("The archive of {segment} is damaged or encrypted: {error}.")))
}

//! Moves segment archives to the target. The target itself is the record of which have arrived.

use std::{collections::HashMap, sync::Arc, time::Duration};

use decant_pinot::{
    Archive, Pinot,
    archive::{Identity, repack},
};
use decant_plan::{
    copy::{Manifest, name_on_target},
    model::{Amount, Placement, Segment, SegmentStatus, TableType},
    words::{self, count},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use tokio::sync::OnceCell;

use super::{observe::online_servers, run::CopyRun};
use crate::{Error, Result, pulse::Pulse, runner::Meter};

const ATTEMPTS: u32 = 3;

pub(super) async fn all(run: &CopyRun<'_>) -> Result<()> {
    let manifest = run.manifest().await?;
    let (total, todo) = (Amount::of(manifest.all_segments()), missing(run, &manifest).await?);
    let typical_size = (total.bytes / (total.segments - total.unmeasured).max(1)).max(1);
    let weight = |segment: &Segment| segment.bytes.unwrap_or(typical_size);
    let meter = &run.job.meter;
    meter.begin(
        "segment",
        total.segments - todo.len() as u64,
        total.segments,
        todo.iter().map(|(_, segment)| weight(segment)).sum(),
    );

    let movers = TableType::BOTH.map(|kind| Mover::from_source(run, kind));
    let transfers = todo.iter().map(|(kind, segment)| -> BoxFuture<Result<()>> {
        let (mover, weight) = (&movers[usize::from(*kind == TableType::Realtime)], weight(segment));
        Box::pin(async move {
            run.job.await_window().await;
            mover.transfer(segment).await.map(|()| meter.finish_item(weight))
        })
    });
    stream::iter(transfers.collect::<Vec<_>>())
        .buffer_unordered(run.intent.parallel() as usize)
        .try_collect::<()>()
        .await?;

    match missing(run, &manifest).await?.len() {
        0 => run.job.event(format!("Transferred {}", count(total.segments, "segment"))).await,
        left => Err(Error::Interrupted(format!("The target does not list {} yet.", count(left, "uploaded segment")))),
    }
}

/// The pinned segments that the target does not have.
async fn missing<'m>(run: &CopyRun<'_>, manifest: &'m Manifest) -> Result<Vec<(TableType, &'m Segment)>> {
    let (mut missing, mut changed) = (Vec::new(), Vec::new());
    for (kind, pinned) in manifest.segments.iter().rev() {
        let arrived = run.target.segments(run.name(), *kind).await?.segments;
        let arrived: HashMap<String, Option<i64>> =
            arrived.into_iter().map(|segment| (segment.name, segment.crc)).collect();
        for segment in pinned {
            match arrived.get(&name_on_target(*kind, &segment.name, run.name())) {
                None => missing.push((*kind, segment)),
                Some(crc) if *crc != segment.crc => changed.push(&segment.name),
                Some(_) => {}
            }
        }
    }
    if changed.is_empty() {
        return Ok(missing);
    }
    Err(Error::Failed(format!(
        "The checksum of {} is not the pinned one. It was rebuilt during the copy. Undo, and plan again.",
        words::list(changed)
    )))
}

/// Carries archives from one half of a table into the same half of the target table.
pub(super) struct Mover<'a> {
    run: &'a CopyRun<'a>,
    origin: &'a Pinot,
    table: &'a str,
    kind: TableType,
    meter: Option<Arc<Meter>>,
    /// Read only if some archive is not in the deep store.
    view: OnceCell<Placement>,
}

impl<'a> Mover<'a> {
    fn from_source(run: &'a CopyRun<'a>, kind: TableType) -> Self {
        Self {
            run,
            origin: &run.source,
            table: &run.intent.table,
            kind,
            meter: Some(run.job.meter.clone()),
            view: OnceCell::new(),
        }
    }

    pub fn within_target(run: &'a CopyRun<'a>) -> Self {
        Self {
            run,
            origin: &run.target,
            table: run.name(),
            kind: TableType::Realtime,
            meter: None,
            view: OnceCell::new(),
        }
    }

    async fn transfer(&self, segment: &Segment) -> Result<()> {
        let mut attempt = 1;
        loop {
            match self.transfer_once(segment).await {
                // Pinot answers 500 when parallel uploads collide in updating the ideal state.
                Err(Error::Pinot(error))
                    if attempt < ATTEMPTS && (error.is_transient() || error.status() == Some(500)) =>
                {
                    tokio::time::sleep(Duration::from_secs(attempt.into())).await;
                    attempt += 1;
                }
                Err(Error::Pinot(error)) if !error.is_transient() => {
                    return Err(Error::Failed(format!("{} could not be transferred. {error}", segment.name)));
                }
                outcome => return outcome,
            }
        }
    }

    async fn transfer_once(&self, segment: &Segment) -> Result<()> {
        let custom_map = segment.custom_map.as_deref();
        let consumed = segment.llc().filter(|_| self.kind == TableType::Realtime);
        let identity = consumed.and(segment.start_offset.zip(segment.end_offset)).map(|(start_offset, end_offset)| {
            Identity { name: name_on_target(self.kind, &segment.name, self.run.name()), start_offset, end_offset }
        });
        let Some(identity) = identity else { return self.send_as_it_is(&segment.name, custom_map).await };
        // A segment as its consumer committed it states its offsets. One that was rebuilt since may not.
        if segment.status == SegmentStatus::Done && identity.name == segment.name {
            match self.send_as_it_is(&segment.name, custom_map).await {
                Err(Error::Pinot(error)) if error.status() == Some(400) => {}
                outcome => return outcome,
            }
        }
        self.send_edited(&segment.name, &identity, custom_map).await
    }

    async fn send_as_it_is(&self, segment: &str, custom_map: Option<&str>) -> Result<()> {
        let pulse = Pulse::default();
        pulse.watch(segment, async { self.upload(pulse.on(self.open(segment).await?), custom_map).await }).await
    }

    /// Passes the archive through a file, since the part to edit can be anywhere in it.
    pub async fn send_edited(&self, segment: &str, identity: &Identity, custom_map: Option<&str>) -> Result<()> {
        let (pulse, folder) = (Pulse::default(), tempfile::tempdir_in(&self.run.job.engine.spool)?);
        let (original, edited) = (folder.path().join("original"), folder.path().join("edited"));
        let broke_off = |error| Error::Interrupted(format!("{segment} could not be saved for editing: {error}."));
        pulse
            .watch(segment, async { pulse.on(self.open(segment).await?).save(&original).await.map_err(broke_off) })
            .await?;

        let identity = identity.clone();
        let repacked = tokio::task::spawn_blocking(move || {
            Ok(if repack(&original, &edited, &identity)? { edited } else { original })
        });
        let file = repacked.await.map_err(std::io::Error::other).flatten();
        let file =
            file.map_err(|error| Error::Failed(format!("The archive of {segment} cannot be edited: {error}.")))?;
        pulse.watch(segment, async { self.upload(pulse.on(Archive::from_file(&file).await?), custom_map).await }).await
    }

    async fn open(&self, segment: &str) -> Result<Archive> {
        if let Some(archive) = self.origin.stored_archive(self.table, segment).await? {
            return Ok(archive);
        }
        let view = self.view.get_or_try_init(|| self.origin.external_view(self.table, self.kind)).await?;
        self.origin.replica_archive(self.table, self.kind, segment, &online_servers(view, segment)).await?.ok_or_else(|| {
            Error::Failed(format!(
                "Neither the deep store nor a server has {segment}. If its servers are down, start them and resume. \
                 If it was purged or merged meanwhile, undo and plan again."
            ))
        })
    }

    async fn upload(&self, archive: Archive, custom_map: Option<&str>) -> Result<()> {
        let meter = self.meter.clone();
        let archive = archive.metered(move |bytes| meter.iter().for_each(|meter| meter.add_bytes(bytes)));
        Ok(self.run.target.upload(self.run.name(), self.kind, archive, custom_map).await?)
    }
}

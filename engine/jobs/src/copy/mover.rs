//! Carries archives from one half of a table into the same half of the target table.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use decant_pinot::{
    Archive, Pinot, Throttle, Upload,
    archive::{self, Identity, repack},
};
use decant_plan::{
    copy::{Transfer, name_on_target, needs_edit},
    model::{Placement, Segment, TableType},
};
use tokio::sync::OnceCell;

use super::{observe::online_servers, run::CopyRun};
use crate::{Error, Result, now, pulse::Pulse};

const ATTEMPTS: u32 = 3;

pub(super) struct Mover<'a> {
    run: &'a CopyRun<'a>,
    origin: &'a Pinot,
    table: &'a str,
    kind: TableType,
    transfer: Transfer,
    throttle: Option<Arc<Throttle>>,
    /// Downloads that wait for their uploads could then hold every thread of the one controller.
    within_cluster: bool,
    /// Read only if some archive is not in the deep store.
    view: OnceCell<Placement>,
    urls: OnceCell<BTreeMap<String, String>>,
}

impl<'a> Mover<'a> {
    /// One for each of `TableType::BOTH`, under one cap on bandwidth.
    pub fn from_source(run: &'a CopyRun<'a>) -> [Self; 2] {
        let throttle = run.intent.megabytes_per_second.map(|cap| Arc::new(Throttle::new((cap * 1e6) as u64)));
        TableType::BOTH.map(|kind| Self {
            origin: &run.source,
            table: &run.intent.table,
            transfer: run.intent.transfer,
            throttle: throttle.clone(),
            within_cluster: run.intent.from == run.intent.to,
            ..Self::within_target(run, kind)
        })
    }

    pub fn within_target(run: &'a CopyRun<'a>, kind: TableType) -> Self {
        let (view, urls) = Default::default();
        Self {
            run,
            origin: &run.target,
            table: run.name(),
            kind,
            transfer: Transfer::Through,
            throttle: None,
            within_cluster: true,
            view,
            urls,
        }
    }

    fn upload<'s>(&'s self, custom_map: Option<&'s str>, replaces: Option<i64>) -> Upload<'s> {
        Upload { table: self.run.name(), kind: self.kind, custom_map, replaces }
    }

    /// It takes the place of a segment of that name on the target only if that has the CRC in `replaces`.
    pub async fn send(&self, segment: &Segment, replaces: Option<i64>) -> Result<()> {
        let mut attempt = 1;
        loop {
            match self.send_once(segment, self.upload(segment.custom_map.as_deref(), replaces)).await {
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

    async fn send_once(&self, segment: &Segment, upload: Upload<'_>) -> Result<()> {
        let consumed = segment.llc().filter(|_| self.kind == TableType::Realtime);
        let identity = consumed.and(segment.start_offset.zip(segment.end_offset)).map(|(start_offset, end_offset)| {
            Identity { name: name_on_target(self.kind, &segment.name, self.run.name()), start_offset, end_offset }
        });
        let Some(identity) = identity else { return self.send_as_it_is(segment, upload).await };
        if !needs_edit(self.kind, segment, self.run.name()) {
            match self.send_as_it_is(segment, upload).await {
                // It does not state its offsets after all.
                Err(Error::Pinot(error)) if error.status() == Some(400) => {}
                outcome => return outcome,
            }
        }
        self.send_through_disk(&segment.name, Some(&identity), upload, segment.crc).await
    }

    async fn send_as_it_is(&self, segment: &Segment, upload: Upload<'_>) -> Result<()> {
        if self.transfer != Transfer::Through
            && let Some(url) =
                self.urls.get_or_try_init(|| self.origin.download_urls(self.table, self.kind)).await?.get(&segment.name)
        {
            let bytes = segment.bytes.unwrap_or(0);
            self.run.target.upload_from(upload, url, self.transfer == Transfer::Shallow).await?;
            self.run.job.meter.add_bytes(bytes);
            if let Some(throttle) = &self.throttle {
                throttle.pass(bytes as usize).await;
            }
            return Ok(());
        }
        if self.within_cluster || is_same_version(&upload, segment) {
            return self.send_through_disk(&segment.name, None, upload, segment.crc).await;
        }
        let (pulse, name) = (Pulse::default(), &segment.name);
        pulse.watch(name, async { self.push(upload, pulse.on(self.open(name).await?)).await }).await
    }

    pub async fn send_anchor(&self, template: Option<&str>, identity: &Identity) -> Result<()> {
        let upload = self.upload(None, None);
        match template {
            Some(template) => self.send_through_disk(template, Some(identity), upload, None).await,
            None => self.push(upload, archive::empty(self.run.name(), identity, now().timestamp_millis())?).await,
        }
    }

    /// With `identity`, it edits the archive, in which the part to edit can be anywhere.
    async fn send_through_disk(
        &self,
        segment: &str,
        identity: Option<&Identity>,
        upload: Upload<'_>,
        crc: Option<i64>,
    ) -> Result<()> {
        let spool = &self.run.job.engine.spool;
        let trouble = |error: io::Error, otherwise: fn(String) -> Error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::Failed(format!(
                "The disk under {} is full. Each segment in transfer needs twice the size of its archive there. Make room, then try again.",
                spool.display()
            )),
            _ => otherwise(format!("The archive of {segment} cannot be edited: {error}.")),
        };
        let (pulse, folder) =
            (Pulse::default(), tempfile::tempdir_in(spool).map_err(|error| trouble(error, Error::Failed))?);
        let (original, edited) = (folder.path().join("original"), folder.path().join("edited"));
        let save = async {
            pulse
                .on(self.open(segment).await?)
                .save(&original)
                .await
                .map_err(|error| trouble(error, Error::Interrupted))
        };
        pulse.watch(segment, save).await?;

        if upload.replaces.is_some() {
            let saved = original.clone();
            let shape = tokio::task::spawn_blocking(move || archive::inspect(&saved)).await;
            let shape = shape.map_err(io::Error::other).flatten().map_err(|error| trouble(error, Error::Failed))?;
            if shape.crc != crc {
                return Err(Error::Failed(format!(
                    "The file of {segment} has another checksum than its record, so it replaces nothing. Reload or push it, then try again."
                )));
            }
        }

        let identity = identity.cloned();
        let repacked = tokio::task::spawn_blocking(move || {
            let is_edited = identity.map_or(Ok(false), |identity| repack(&original, &edited, &identity));
            is_edited.map(|is_edited| if is_edited { edited } else { original })
        });
        let file = repacked.await.map_err(io::Error::other).flatten().map_err(|error| trouble(error, Error::Failed))?;
        pulse.watch(segment, async { self.push(upload, pulse.on(Archive::from_file(&file).await?)).await }).await
    }

    async fn open(&self, segment: &str) -> Result<Archive> {
        let archive = match self.origin.stored_archive(self.table, segment).await? {
            Some(archive) => Some(archive),
            None => {
                let view = self.view.get_or_try_init(|| self.origin.external_view(self.table, self.kind)).await?;
                self.origin.replica_archive(self.table, self.kind, segment, &online_servers(view, segment)).await?
            }
        };
        let archive = archive.ok_or_else(|| {
            Error::Failed(format!(
                "Neither the deep store nor a server has {segment}. If its servers are down, start them and resume."
            ))
        })?;
        Ok(self.throttle.iter().cloned().fold(archive, Archive::throttled))
    }

    async fn push(&self, upload: Upload<'_>, archive: Archive) -> Result<()> {
        let meter = self.run.job.meter.clone();
        Ok(self.run.target.upload(upload, archive.metered(move |bytes| meter.add_bytes(bytes))).await?)
    }
}

/// Such an upload only stores the file. A file with other contents would overwrite the rows that are loaded.
fn is_same_version(upload: &Upload<'_>, segment: &Segment) -> bool {
    upload.replaces.is_some() && upload.replaces == segment.crc
}

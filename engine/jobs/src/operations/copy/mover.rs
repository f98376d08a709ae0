//! Carries archives from one half of a table into the same half of the target table.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use decant_pinot::{Archive, Pinot, Throttle, Upload, archive::Identity};
use decant_plan::{
    model::{Segment, TableType},
    operations::copy::{Transfer, name_on_target, needs_edit},
};
use tokio::sync::OnceCell;

use super::run::CopyRun;
use crate::{Error, Result, kit::archives::Archives, pulse::Pulse};

pub(super) const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_times(2);

/// A mover for each half.
pub(super) struct Movers<'a> {
    offline: Mover<'a>,
    realtime: Mover<'a>,
}

impl<'a> Movers<'a> {
    /// Both halves share one cap on bandwidth.
    pub fn from_source(run: &'a CopyRun<'a>) -> Result<Self> {
        let source = run.source()?;
        let throttle = run.intent.megabytes_per_second.map(|cap| Arc::new(Throttle::new((cap * 1e6) as u64)));
        let mover = |kind| {
            let mut mover = Mover::new(run, source, &run.intent.table, kind);
            mover.archives.throttle = throttle.clone();
            mover.transfer = run.intent.transfer;
            mover.within_cluster = run.intent.from == run.intent.to;
            mover
        };
        Ok(Self { offline: mover(TableType::Offline), realtime: mover(TableType::Realtime) })
    }

    pub fn within_target(run: &'a CopyRun<'a>) -> Self {
        let mover = |kind| Mover::new(run, &run.target, run.name(), kind);
        Self { offline: mover(TableType::Offline), realtime: mover(TableType::Realtime) }
    }

    /// It takes the place of a segment of that name on the target only if that has the CRC in `replaces`.
    pub async fn send(&self, kind: TableType, segment: &Segment, replaces: Option<i64>) -> Result<()> {
        let mover = self.of(kind);
        let upload = mover.upload(kind, segment, replaces);
        let attempt = || mover.send(segment, upload);
        match attempt.retry(RETRIES).when(may_pass).await {
            // So Pinot answers when it cannot read, fetch or unpack the file in the deep store.
            Err(Error::Pinot(error)) if error.status() == Some(500) => self.send_checked(kind, segment, replaces).await,
            outcome => named(segment, outcome),
        }
    }

    /// Likewise, but from the first place whose archive Decant has found whole and current.
    pub async fn send_checked(&self, kind: TableType, segment: &Segment, replaces: Option<i64>) -> Result<()> {
        let mover = self.of(kind);
        let upload = mover.upload(kind, segment, replaces);
        let identity = identity_on_target(segment, &upload);
        let attempt = || mover.send_through_disk(segment, identity.as_ref(), upload);
        named(segment, attempt.retry(RETRIES).when(may_pass).await)
    }

    fn of(&self, kind: TableType) -> &Mover<'a> {
        match kind {
            TableType::Offline => &self.offline,
            TableType::Realtime => &self.realtime,
        }
    }
}

/// Pinot answers 500 when parallel uploads collide in updating the ideal state.
pub(super) fn may_pass(error: &Error) -> bool {
    matches!(error, Error::Pinot(error) if error.is_transient() || error.status() == Some(500))
}

/// Names the segment in an error that the caller can do nothing about.
pub(super) fn named(segment: &Segment, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::Pinot(error)) if !error.is_transient() && error.upload_limit().is_none() => {
            Err(Error::Failed(format!("{} could not be transferred. {error}", segment.name)))
        }
        outcome => outcome,
    }
}

struct Mover<'a> {
    run: &'a CopyRun<'a>,
    origin: &'a Pinot,
    table: &'a str,
    archives: Archives<'a>,
    transfer: Transfer,
    /// Downloads that wait for their uploads could then hold every thread of the one controller.
    within_cluster: bool,
    /// Read only if the target fetches the files itself.
    urls: OnceCell<BTreeMap<String, String>>,
}

impl<'a> Mover<'a> {
    fn new(run: &'a CopyRun<'a>, origin: &'a Pinot, table: &'a str, kind: TableType) -> Self {
        let archives = Archives::of(&run.job.engine, origin, table, kind);
        Self { run, origin, table, archives, transfer: Transfer::Through, within_cluster: true, urls: OnceCell::new() }
    }

    fn upload<'s>(&'s self, kind: TableType, segment: &'s Segment, replaces: Option<i64>) -> Upload<'s> {
        Upload { table: self.run.name(), kind, custom_map: segment.custom_map.as_deref(), replaces }
    }

    async fn send(&self, segment: &Segment, upload: Upload<'_>) -> Result<()> {
        let Some(identity) = identity_on_target(segment, &upload) else {
            return self.send_as_it_is(segment, upload).await;
        };
        if !needs_edit(upload.kind, segment, upload.table) {
            match self.send_as_it_is(segment, upload).await {
                // It does not state its offsets after all.
                Err(Error::Pinot(error)) if error.status() == Some(400) => {}
                outcome => return outcome,
            }
        }
        self.send_through_disk(segment, Some(&identity), upload).await
    }

    async fn send_as_it_is(&self, segment: &Segment, upload: Upload<'_>) -> Result<()> {
        if self.transfer != Transfer::Through {
            let urls = self.urls.get_or_try_init(|| self.origin.download_urls(self.table, upload.kind)).await?;
            if let Some(url) = urls.get(&segment.name) {
                return self.send_address(segment, url, upload).await;
            }
        }
        // Such an upload only stores the file. One with other contents would overwrite the rows that are loaded.
        let is_same_version = upload.replaces.is_some() && upload.replaces == segment.crc;
        if self.within_cluster || is_same_version {
            return self.send_through_disk(segment, None, upload).await;
        }
        match self.archives.open_stored(&segment.name).await? {
            Some(archive) => push(self.run, &segment.name, archive, upload).await,
            None => self.send_through_disk(segment, None, upload).await,
        }
    }

    async fn send_address(&self, segment: &Segment, url: &str, upload: Upload<'_>) -> Result<()> {
        self.run.target.upload_from(upload, url, self.transfer == Transfer::Shallow).await?;
        let bytes = segment.bytes.unwrap_or(0);
        self.run.job.meter.add_bytes(bytes);
        if let Some(throttle) = &self.archives.throttle {
            throttle.pass(bytes as usize).await;
        }
        Ok(())
    }

    async fn send_through_disk(
        &self,
        segment: &Segment,
        identity: Option<&Identity>,
        upload: Upload<'_>,
    ) -> Result<()> {
        let mut file = self.archives.download_recorded(segment).await?;
        if let Some(identity) = identity {
            file = self.archives.with_identity(file, identity).await?;
        }
        push(self.run, &segment.name, Archive::from_file(&file).await?, upload).await
    }
}

pub(super) async fn push(run: &CopyRun<'_>, segment: &str, archive: Archive, upload: Upload<'_>) -> Result<()> {
    let meter = run.job.meter.clone();
    let pulse = Pulse::default();
    let archive = pulse.on(archive).metered(move |bytes| meter.add_bytes(bytes));
    pulse.watch(segment, async { Ok(run.target.upload(upload, archive).await?) }).await
}

/// What the archive of a consumed segment must state on the target.
pub(super) fn identity_on_target(segment: &Segment, upload: &Upload<'_>) -> Option<Identity> {
    if upload.kind != TableType::Realtime || segment.llc().is_none() {
        return None;
    }
    Some(Identity {
        name: name_on_target(upload.kind, &segment.name, upload.table),
        start_offset: segment.start_offset?,
        end_offset: segment.end_offset?,
    })
}

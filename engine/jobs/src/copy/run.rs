//! What every step of a running copy starts from.

use std::sync::Arc;

use decant_pinot::Pinot;
use decant_plan::{
    copy::{CopyDetail, CopyIntent, Manifest, anchor::Anchor, derive, steps::follows_stream, verify::lagging_replicas},
    model::{Amount, Definition, Placement, TableType},
    secrets::masked_paths,
    undo::Creations,
    words::{self, count},
};

use super::observe;
use crate::{Error, Result, runner::JobContext};

/// The keys of a copy's notes in the journal.
pub(crate) mod notes {
    pub const MANIFEST: &str = "manifest";
    pub const CREATED: &str = "created";
    /// The schema as the target stored it.
    pub const SCHEMA: &str = "schema";
    /// The half whose creation has been requested, and whose result is not known yet.
    pub const CREATING: &str = "creating";
    /// Whether a table of this name had been seen on the target before.
    pub const NAME_REUSED: &str = "name_reused";
    pub const PLACEHOLDERS: &str = "placeholders";
    pub const ANCHORS: &str = "anchors";
}

pub(super) struct CopyRun<'a> {
    pub job: &'a JobContext,
    pub intent: CopyIntent,
    pub source: Arc<Pinot>,
    pub target: Arc<Pinot>,
    /// The source's definition as reviewed, masked.
    pub reviewed: Definition,
}

impl<'a> CopyRun<'a> {
    pub async fn load(job: &'a JobContext) -> Result<Self> {
        let intent: CopyIntent = job.intent().await?;
        let reviewed = job
            .plan
            .detail::<CopyDetail>()?
            .source
            .ok_or_else(|| Error::Failed("The plan has no source.".to_owned()))?;
        let (source, target) = (job.engine.pinot(&intent.from).await?, job.engine.pinot(&intent.to).await?);
        Ok(Self { job, intent, source, target, reviewed })
    }

    /// The table's name on the target.
    pub fn name(&self) -> &str {
        self.intent.target_table()
    }

    pub fn follows_stream(&self) -> bool {
        follows_stream(&self.intent, &self.reviewed)
    }

    /// The reviewed definition for the target, with secrets read from the source just now.
    pub async fn target_definition(&self) -> Result<Definition> {
        let CopyIntent { table, from, .. } = &self.intent;
        let live = self
            .source
            .definition(table)
            .await?
            .ok_or_else(|| Error::Failed(format!("{table} no longer exists on {from}.")))?;
        let source = self.reviewed.unmasked(&live);
        let gone = masked_paths(&source.configs_json());
        if !gone.is_empty() {
            return Err(Error::Failed(format!(
                "The config of {table} on {from} has changed at {}. Undo, and plan again.",
                words::list(gone)
            )));
        }
        Ok(derive(&source, &self.intent).map_err(|bad| Error::Failed(bad.to_string()))?.definition)
    }

    /// Fixes the watermarks and the segment list, both from one read of the source.
    pub async fn pin(&self) -> Result<()> {
        let manifest =
            Manifest::pin(&observe::halves(&self.source, &self.intent.table, &self.reviewed).await?, self.intent.data);
        let no_watermark = manifest.partitions.is_empty() || !manifest.unreadable_offsets.is_empty();
        if !manifest.breaks.is_empty() || (self.follows_stream() && no_watermark) {
            return Err(Error::Failed(
                "The source's offsets have become incomplete. Plan again to see where.".to_owned(),
            ));
        }
        self.job.remember(notes::MANIFEST, &manifest).await?;
        let amount = Amount::of(manifest.all_segments());
        self.job.event(format!("Pinned {} with {}", count(amount.segments, "segment"), count(amount.rows, "row"))).await
    }

    /// Empty for a copy of the definition alone.
    pub async fn manifest(&self) -> Result<Manifest> {
        Ok(self.job.recall(notes::MANIFEST).await?.unwrap_or_default())
    }

    pub async fn anchors(&self) -> Result<Vec<Anchor>> {
        Ok(self.job.recall(notes::ANCHORS).await?.unwrap_or_default())
    }

    pub async fn created(&self) -> Result<Creations> {
        Ok(self.job.recall(notes::CREATED).await?.unwrap_or_default())
    }

    /// A job can be resumed days later, when the name may belong to somebody else's table.
    pub async fn require_own_table(&self) -> Result<()> {
        let found = self.target.creation_times(self.name()).await?;
        if self.created().await?.tables.iter().all(|(kind, at)| found.get(kind) == Some(at)) {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "The table {} that this job created on {} has been dropped. Plan a new copy.",
            self.name(),
            self.intent.to
        )))
    }

    /// Waits until the target's present segments are served or one is in error, and returns both placements.
    pub async fn await_replicas(&self, kind: TableType) -> Result<(Placement, Placement)> {
        let mut ideal = self.target.ideal_state(self.name(), kind).await?;
        let mut waiting = self.job.waiting();
        loop {
            let view = self.target.external_view(self.name(), kind).await?;
            let lagging = lagging_replicas(&ideal, &view);
            let any_is = |placement: &Placement, state: &str| {
                placement.values().flat_map(|replicas| replicas.values()).any(|own| own == state)
            };
            // Pinot leaves these two states only when somebody intervenes.
            if lagging.is_empty() || any_is(&view, "ERROR") || any_is(&ideal, "OFFLINE") {
                return Ok((ideal, view));
            }
            waiting
                .because(format!("Waiting for {} to load: {}.", count(lagging.len(), "replica"), lagging[0]))
                .await?;
            // A busy table always has some new segment on its way, so later ones are not waited for.
            let mut current = self.target.ideal_state(self.name(), kind).await?;
            current.retain(|segment, _| ideal.contains_key(segment));
            ideal = current;
        }
    }

    /// Fails unless every present segment of the realtime half is served.
    pub async fn require_replicas(&self) -> Result<()> {
        let (ideal, view) = self.await_replicas(TableType::Realtime).await?;
        let lagging = lagging_replicas(&ideal, &view);
        if lagging.is_empty() {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "On {}, {}. The server's log says why. Reset the segment, then resume.",
            self.intent.to,
            words::list(lagging)
        )))
    }
}

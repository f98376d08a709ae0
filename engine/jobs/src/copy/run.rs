//! What every step of a running copy starts from.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::proof::TablePair;
use crate::{Error, Result, runner::JobContext};
use decant_pinot::Pinot;
use decant_plan::{
    copy::{
        CopyIntent, Manifest, anchor::Anchor, derive, loss::SegmentVersions, name_on_target, remove_schedules,
        steps::follows_stream, undo::Creations, verify::lagging_replicas,
    },
    model::{Definition, Placement, TableConfig, TableType},
    secrets::masked_paths,
    words::{self, count},
};

const RESET_PATIENCE: Duration = Duration::from_secs(10);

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
    /// The anchors from before the job was told to pin again.
    pub const OLD_ANCHORS: &str = "old_anchors";
    pub const COMMIT_BEFORE_PIN: &str = "commit_before_pin";
    /// The segments that were sent in place of one of the same name.
    pub const REPLACED: &str = "replaced";
    /// The segments whose loss the job has put to the user.
    pub const LOSS_OFFERED: &str = "loss_offered";
    /// Those whose loss the user has chosen.
    pub const LOSS_ACCEPTED: &str = "loss_accepted";
    /// Every segment that the copy or its top-ups have set out to transfer.
    pub const BROUGHT: &str = "brought";
}

pub(super) struct CopyRun<'a> {
    pub job: &'a JobContext,
    /// The job that creates the table: this one, or the copy that it follows up.
    pub copy_job: String,
    pub intent: CopyIntent,
    pub source: Arc<Pinot>,
    pub target: Arc<Pinot>,
    /// The source's definition as reviewed, masked.
    pub reviewed: Definition,
}

impl<'a> CopyRun<'a> {
    pub async fn load(job: &'a JobContext, copy_job: &str) -> Result<Self> {
        let TablePair { intent, source, target, reviewed } = TablePair::of_copy(&job.engine, copy_job).await?;
        Ok(Self { job, copy_job: copy_job.to_owned(), intent, source, target, reviewed })
    }

    pub fn pair(&self) -> TablePair {
        TablePair {
            intent: self.intent.clone(),
            source: self.source.clone(),
            target: self.target.clone(),
            reviewed: self.reviewed.clone(),
        }
    }

    /// The table's name on the target.
    pub fn name(&self) -> &str {
        self.intent.target_table()
    }

    pub fn follows_stream(&self) -> bool {
        follows_stream(&self.intent, &self.reviewed)
    }

    pub fn is_follow_up(&self) -> bool {
        self.copy_job != self.job.id
    }

    /// What the target has until the copy is proved, so that no minion touches it.
    pub async fn target_definition(&self) -> Result<Definition> {
        let mut definition = self.final_definition().await?;
        definition.configs.values_mut().for_each(|config| drop(remove_schedules(config)));
        Ok(definition)
    }

    /// The config of the realtime half, as the target has it now.
    pub async fn live_stream(&self) -> Result<TableConfig> {
        let config = self.target.configs(self.name()).await?.remove(&TableType::Realtime);
        config.ok_or_else(|| Error::Failed(format!("{} has been dropped from {}.", self.name(), self.intent.to)))
    }

    /// Changes the target's configs as they are now, so that what others have saved stays.
    pub async fn edit_configs(&self, edit: impl Fn(TableType, &mut TableConfig) -> Result<()>) -> Result<()> {
        for (kind, live) in self.target.configs(self.name()).await? {
            let mut edited = live.clone();
            edit(kind, &mut edited)?;
            if edited != live {
                self.target.replace_config(self.name(), &edited).await?;
            }
        }
        Ok(())
    }

    /// The reviewed definition for the target, with secrets read from the source just now.
    pub async fn final_definition(&self) -> Result<Definition> {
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

    pub async fn keep_manifest(&self, manifest: &Manifest) -> Result<()> {
        let mut brought = self.brought().await?;
        brought.extend(manifest.by_half().map(|(kind, own)| (name_on_target(kind, &own.name, self.name()), own.crc)));
        self.job.engine.store.write_note(&self.copy_job, notes::BROUGHT, serde_json::to_string(&brought)?).await?;
        self.job.remember(notes::MANIFEST, manifest).await
    }

    pub async fn brought(&self) -> Result<SegmentVersions> {
        Ok(self.job.engine.store.note(&self.copy_job, notes::BROUGHT).await?.unwrap_or_default())
    }

    /// Empty for a copy of the definition alone.
    pub async fn manifest(&self) -> Result<Manifest> {
        Ok(self.job.recall(notes::MANIFEST).await?.unwrap_or_default())
    }

    pub async fn anchors(&self) -> Result<Vec<Anchor>> {
        Ok(self.job.recall(notes::ANCHORS).await?.unwrap_or_default())
    }

    pub async fn created(&self) -> Result<Creations> {
        Ok(self.job.engine.store.note(&self.copy_job, notes::CREATED).await?.unwrap_or_default())
    }

    /// A job can be resumed days later, when the name may belong to somebody else's table.
    pub async fn require_own_table(&self) -> Result<()> {
        let found = self.target.creation_times(self.name()).await?;
        if self.created().await?.tables.iter().all(|(kind, at)| found.get(kind) == Some(at)) {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "The table {} that the copy created on {} has been dropped. Plan a new copy.",
            self.name(),
            self.intent.to
        )))
    }

    /// Waits until the target's present segments are served or one is in error, and returns both placements.
    pub async fn await_replicas(&self, kind: TableType) -> Result<(Placement, Placement)> {
        let mut ideal = self.target.ideal_state(self.name(), kind).await?;
        let (mut waiting, mut reset_at, mut woken_at) = (self.job.waiting(), None::<Instant>, Instant::now());
        loop {
            let view = self.target.external_view(self.name(), kind).await?;
            let lagging = lagging_replicas(&ideal, &view);
            let any_is = |placement: &Placement, state: &str| {
                placement.values().flat_map(|replicas| replicas.values()).any(|own| own == state)
            };
            // A download fails while the controller restarts, and the server never tries again by itself.
            if any_is(&view, "ERROR") && reset_at.is_none() {
                self.target.reset_errors(&kind.suffixed(self.name())).await?;
                self.job.event("Reset the replicas that had failed to load").await?;
                reset_at = Some(Instant::now());
            }
            let idle = view.values().flatten().find(|(_, state)| *state == "OFFLINE");
            if let Some((server, _)) = idle.filter(|_| reset_at.is_some() && woken_at.elapsed() >= RESET_PATIENCE) {
                // The copy's account may lack the right, and any other change in the cluster does as well.
                _ = self.target.wake_helix(server).await;
                woken_at = Instant::now();
            }
            let stays_in_error = any_is(&view, "ERROR") && reset_at.is_some_and(|at| at.elapsed() >= RESET_PATIENCE);
            if lagging.is_empty() || stays_in_error || any_is(&ideal, "OFFLINE") {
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

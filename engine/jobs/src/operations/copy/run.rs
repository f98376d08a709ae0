//! What every step of a running copy starts from.

use std::sync::Arc;

use decant_pinot::Pinot;
use decant_plan::{
    finding::{Code, Finding},
    model::{Definition, TableConfig, TableType},
    operations::copy::{
        CopyIntent, Manifest, anchor::Anchor, derive, loss::SegmentVersions, name_on_target, remove_schedules,
        steps::follows_stream, undo::Creations,
    },
    secrets::masked_paths,
    words,
};

use super::{notes, proof::TablePair};
use crate::{
    Error, Result,
    kit::{definitions, replicas::await_serving},
    runner::{JobContext, Journal},
};

enum Source {
    Cluster(Arc<Pinot>),
    /// A recovery's definition, with its secrets.
    Saved(Definition),
}

pub(super) struct CopyRun<'a> {
    pub job: &'a JobContext,
    /// Holds the manifest: the copy's journal, or that of its top-up.
    pub journal: Journal,
    /// Holds what was created and brought, which outlasts the copy's job.
    copy_journal: Journal,
    pub is_follow_up: bool,
    pub intent: CopyIntent,
    source: Source,
    pub target: Arc<Pinot>,
    /// The source's definition as reviewed, masked.
    pub reviewed: Definition,
}

impl<'a> CopyRun<'a> {
    /// `job` is the copy itself, or the migration that it is part of.
    pub async fn of_copy(job: &'a JobContext, copy_job: &str) -> Result<Self> {
        let TablePair { intent, source, target, reviewed } = TablePair::of_copy(&job.engine, copy_job).await?;
        let journal = job.engine.journal(copy_job);
        let copy_journal = job.engine.journal(copy_job);
        let source = Source::Cluster(source);
        Ok(Self { job, journal, copy_journal, is_follow_up: false, intent, source, target, reviewed })
    }

    pub async fn of_follow_up(job: &'a JobContext, copy_job: &str) -> Result<Self> {
        let copy = Self::of_copy(job, copy_job).await?;
        Ok(Self { journal: job.engine.journal(&job.id), is_follow_up: true, ..copy })
    }

    /// A recovery takes those steps of a copy that concern only the target.
    pub async fn of_recovery(job: &'a JobContext, intent: CopyIntent, saved: Definition) -> Result<Self> {
        Ok(Self {
            job,
            journal: job.engine.journal(&job.id),
            copy_journal: job.engine.journal(&job.id),
            is_follow_up: false,
            target: job.engine.pinot(&intent.to).await?,
            intent,
            reviewed: saved.masked(),
            source: Source::Saved(saved),
        })
    }

    pub fn source(&self) -> Result<&Arc<Pinot>> {
        match &self.source {
            Source::Cluster(pinot) => Ok(pinot),
            Source::Saved(_) => Err(Error::Failed(format!(
                "{} has rows that the recovery did not bring, and Decant leaves them alone.",
                self.name()
            ))),
        }
    }

    pub fn pair(&self) -> Result<TablePair> {
        Ok(TablePair {
            intent: self.intent.clone(),
            source: self.source()?.clone(),
            target: self.target.clone(),
            reviewed: self.reviewed.clone(),
        })
    }

    /// The table's name on the target.
    pub fn name(&self) -> &str {
        self.intent.target_table()
    }

    pub fn follows_stream(&self) -> bool {
        follows_stream(&self.intent, &self.reviewed)
    }

    /// What the target has until the copy is proved, so that no minion touches it.
    pub async fn target_definition(&self) -> Result<Definition> {
        let mut definition = self.final_definition().await?;
        for config in definition.configs.values_mut() {
            remove_schedules(config);
        }
        Ok(definition)
    }

    /// The config of the realtime half, as the target has it now.
    pub async fn live_stream(&self) -> Result<TableConfig> {
        let config = self.target.configs(self.name()).await?.remove(&TableType::Realtime);
        config.ok_or_else(|| Error::Failed(format!("{} has been dropped from {}.", self.name(), self.intent.to)))
    }

    /// Changes the target's configs as they are now, so that what others have saved stays.
    pub async fn edit_configs(&self, edit: impl Fn(TableType, &mut TableConfig) -> Result<()>) -> Result<()> {
        let edit_all = |live: &Definition| {
            let mut edited = live.clone();
            for (kind, config) in &mut edited.configs {
                edit(*kind, config)?;
            }
            Ok(edited)
        };
        definitions::save(self.job, &self.target, self.name(), edit_all).await
    }

    /// The reviewed definition for the target, with secrets read from the source just now.
    pub async fn final_definition(&self) -> Result<Definition> {
        let CopyIntent { table, from, .. } = &self.intent;
        let live = match &self.source {
            Source::Cluster(pinot) => pinot.definition(table).await?,
            Source::Saved(definition) => Some(definition.clone()),
        };
        let live = live.ok_or_else(|| Error::Failed(format!("{table} no longer exists on {from}.")))?;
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
        for (kind, segment) in manifest.by_half() {
            brought.insert((name_on_target(kind, &segment.name, self.name()), segment.crc));
        }
        self.copy_journal.write(&notes::BROUGHT, &brought).await?;
        self.journal.write(&notes::MANIFEST, manifest).await
    }

    pub async fn brought(&self) -> Result<SegmentVersions> {
        Ok(self.copy_journal.read(&notes::BROUGHT).await?.unwrap_or_default())
    }

    /// Empty for a copy of the definition alone.
    pub async fn manifest(&self) -> Result<Manifest> {
        Ok(self.journal.read(&notes::MANIFEST).await?.unwrap_or_default())
    }

    pub async fn anchors(&self) -> Result<Vec<Anchor>> {
        Ok(self.journal.read(&notes::ANCHORS).await?.unwrap_or_default())
    }

    pub async fn created(&self) -> Result<Creations> {
        Ok(self.copy_journal.read(&notes::CREATED).await?.unwrap_or_default())
    }

    /// A job can be resumed days later, when the name may belong to somebody else's table. Returns that obstacle.
    pub async fn table_is_gone(&self) -> Result<Vec<Finding>> {
        let created = self.created().await?;
        if created.still_there(&self.target.creation_times(self.name()).await?) == created.tables {
            return Ok(Vec::new());
        }
        let title = format!("The table {} that the copy created on {} has been dropped", self.name(), self.intent.to);
        let finding = Finding::blocker(Code::CopyTableGone, title)
            .because("Any table that has its name now is somebody else's.")
            .remedy("Plan a new copy.");
        Ok(vec![finding])
    }

    /// Fails unless every present segment of the realtime half is served.
    pub async fn require_replicas(&self) -> Result<()> {
        let table = TableType::Realtime.suffixed(self.name());
        let stragglers = await_serving(self.job, &self.target, &table).await?.stragglers;
        if stragglers.is_empty() {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "On {}, {}. The server's log says why. Reset the segment, then resume.",
            self.intent.to,
            words::list(stragglers)
        )))
    }

    pub async fn require_same_table(&self) -> Result<()> {
        let obstacles = self.table_is_gone().await?;
        if obstacles.is_empty() { Ok(()) } else { Err(self.job.halt(obstacles).await) }
    }
}

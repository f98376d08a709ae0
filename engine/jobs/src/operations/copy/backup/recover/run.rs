//! What every step of a running recovery starts from.

use decant_plan::{
    finding::{Code, Finding},
    model::TableType,
    operations::copy::{
        NAME_REST_SECONDS,
        backup::{
            Contents, Secrets, fill_secrets,
            recover::{RecoverDetail, RecoverIntent},
            replaced::Replaced,
        },
        loss::SegmentVersions,
    },
};

use super::observe::secrets_of;
use crate::{
    Error, Result,
    kit::stores::SnapshotStore,
    now,
    operations::copy::{create, notes, run::CopyRun},
    runner::{JobContext, Note},
};

/// What is to be brought back, once its files have been found whole.
pub(super) const CONTENTS: Note<Contents> = Note::named("contents");
/// The other segments of the snapshot, where only some go back into a living table.
pub(super) const NEIGHBOURS: Note<SegmentVersions> = Note::named("neighbours");
/// Only with no snapshot.
pub(super) const REPLACED: Note<Replaced> = Note::named("replaced");

pub(super) struct Recovery<'a> {
    pub copy: CopyRun<'a>,
    pub detail: &'a RecoverDetail,
    pub contents: Contents,
    pub secrets: Option<Secrets>,
    pub named_segments: Vec<String>,
}

impl<'a> Recovery<'a> {
    pub async fn load(job: &'a JobContext, detail: &'a RecoverDetail) -> Result<Self> {
        let intent: RecoverIntent = job.intent().await?;
        let contents = job.journal.require(&CONTENTS).await?;
        let secrets = secrets_of(&job.engine, &contents);
        let definition = match detail.creates.is_empty() {
            true => contents.definition.clone(),
            false => fill_secrets(&contents.definition, secrets.as_ref(), &intent.secrets).map_err(Error::Failed)?,
        };
        let mut as_copy = detail.as_copy(&intent, &contents);
        as_copy.keep_schedules &= definition.has_tasks();
        let copy = CopyRun::of_recovery(job, as_copy, definition).await?;
        Ok(Self { copy, detail, contents, secrets, named_segments: intent.segments })
    }

    pub fn store(&self) -> Result<&SnapshotStore> {
        Ok(self.copy.job.engine.snapshot_store(self.detail.store.as_deref().unwrap_or_default())?)
    }

    /// Otherwise it puts segments back into a living table.
    pub fn makes_a_table(&self) -> bool {
        !self.detail.creates.is_empty()
    }

    pub async fn table_is_gone(&self) -> Result<Option<Finding>> {
        let RecoverDetail { target_table, cluster, .. } = self.detail;
        Ok(self.copy.table_is_gone().await?.first().map(|_| {
            Finding::blocker(Code::RecoverTableChanged, format!("{target_table} has been dropped from {cluster}"))
                .because("Any table that has its name now is somebody else's.")
                .remedy("Plan the recovery again.")
        }))
    }

    pub async fn create(&self) -> Result<()> {
        let has_begun = self.copy.journal.read(&notes::NAME_REUSED).await?.is_some();
        if !has_begun && self.detail.creates.contains(&TableType::Realtime) {
            self.await_rest_of_name().await?;
        }
        create::schema_and_tables(&self.copy).await
    }

    /// A realtime table that takes a name so soon after a drop can consume, yet fail to commit.
    async fn await_rest_of_name(&self) -> Result<()> {
        let RecoverDetail { target_table, cluster, .. } = self.detail;
        let job = self.copy.job;
        let Some(seen) = job.engine.store.last_sighting(cluster, target_table).await? else { return Ok(()) };
        let rest = chrono::TimeDelta::seconds(NAME_REST_SECONDS);
        let mut waiting = job.waiting();
        waiting.say(format!("Waiting up to a minute, in which servers shut the dropped {target_table} down."));
        tokio::time::sleep((seen + rest - now()).min(rest).to_std().unwrap_or_default()).await;
        Ok(())
    }
}

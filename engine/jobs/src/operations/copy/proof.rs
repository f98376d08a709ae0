//! Looks at the clusters to prove that what is about to be destroyed on the target exists elsewhere.

use std::{collections::HashSet, sync::Arc, time::Duration};

use decant_pinot::Pinot;
use decant_plan::{
    finding::Finding,
    model::{Definition, Segment, TableConfig, TableType},
    operations::copy::{
        CopyDetail, CopyIntent,
        anchor::PARKING_FILTER,
        derive,
        loss::{self, OnlyCopy, SourceContents},
        steps::follows_stream,
    },
    seen::Seen,
};

use crate::{
    Engine, Error, Result,
    kit::{answers, consumers},
    runner::settle,
    watcher::Fresh,
};

/// Two consumers of one stream are seldom at the same offset, and one stands still while it commits.
const CATCH_UP_TIME: Duration = Duration::from_secs(20);

/// A table and its copy.
pub(super) struct TablePair {
    pub intent: CopyIntent,
    pub source: Arc<Pinot>,
    pub target: Arc<Pinot>,
    /// The source's definition as reviewed, masked.
    pub reviewed: Definition,
}

impl TablePair {
    pub async fn of_copy(engine: &Engine, copy_job: &str) -> Result<Self> {
        let plan = engine.plan(&engine.job(copy_job).await?.plan_id).await?;
        let intent: CopyIntent = engine.intent(&plan.id).await?;
        let detail: CopyDetail = plan.detail()?;
        let reviewed = detail.source.ok_or_else(|| Error::Failed("The plan has no source.".to_owned()))?;
        let source = engine.pinot(&intent.from).await?;
        let target = engine.pinot(&intent.to).await?;
        Ok(Self { intent, source, target, reviewed })
    }

    /// The source in the place of the target, for asking what depends on it.
    pub fn reversed(&self) -> Self {
        let CopyIntent { table, from, to, .. } = self.intent.clone();
        let intent = CopyIntent {
            table: self.intent.target_table().to_owned(),
            name: Some(table),
            from: to,
            to: from,
            ..CopyIntent::default()
        };
        Self { intent, source: self.target.clone(), target: self.source.clone(), reviewed: self.reviewed.clone() }
    }

    pub async fn target_contents(&self, kind: TableType) -> Result<Vec<Segment>> {
        contents(&self.target, self.intent.target_table(), kind).await
    }

    /// What the source holds, once it has had time to read as far as these segments of the target.
    pub async fn source_contents(&self, kind: TableType, on_target: &[Segment]) -> Result<SourceContents> {
        let table = &self.intent.table;
        if on_target.iter().all(loss::holds_nothing) {
            return Ok(SourceContents::default());
        }
        let Some(config) = self.source.configs(table).await?.remove(&kind) else {
            return Ok(SourceContents::default());
        };
        let is_realtime = kind == TableType::Realtime;
        let offsets_compare = is_realtime && self.offsets_compare(&config).await?;
        let can_catch_up = is_realtime && !self.source.consumption(table).await?.paused;
        let is_settled = |seen: &Seen<SourceContents>| match seen {
            Ok(contents) => !can_catch_up || contents.lacks(on_target).iter().all(|part| !part.is_ahead),
            // During a commit, a broker can lack a segment for a moment.
            Err(_) => false,
        };
        let seen = settle(CATCH_UP_TIME, || self.look_at_source(kind, &config, offsets_compare), is_settled).await?;
        seen.map_err(|unread| Error::Interrupted(unread.reason))
    }

    /// The inner error is the brokers'.
    async fn look_at_source(
        &self,
        kind: TableType,
        config: &TableConfig,
        offsets_compare: bool,
    ) -> Result<Seen<SourceContents>> {
        let table = &self.intent.table;
        let listed = match kind {
            TableType::Realtime => consumers::read_at_least(&self.source, table, config).await?,
            TableType::Offline => self.source.segments(table, kind).await?.segments,
        };
        let served = answers::served(&self.source, table, kind, listed).await;
        Ok(served.map(|served| SourceContents::new(kind, &served, self.intent.target_table(), offsets_compare)))
    }

    /// Whether an offset stands for the same rows on both sides.
    async fn offsets_compare(&self, source: &TableConfig) -> Result<bool> {
        let target = self.target.configs(self.intent.target_table()).await?.remove(&TableType::Realtime);
        let Some(target) = target else { return Ok(false) };
        let is_one_stream =
            loss::reads_the_same_stream(source, &target) || self.reviewed_as_one_stream(source, &target).await?;
        Ok(is_one_stream && self.intent.start_offsets.is_empty() && loss::keeps_the_same_rows(source, &target))
    }

    /// Two addresses can lead to one Kafka. The review of a copy that follows the stream has settled that they do.
    async fn reviewed_as_one_stream(&self, source: &TableConfig, target: &TableConfig) -> Result<bool> {
        // A config with masks in it cannot be derived from.
        let Some(live) = self.source.definition(&self.intent.table).await? else { return Ok(false) };
        let Ok(planned) = derive(&self.reviewed.unmasked(&live), &self.intent) else { return Ok(false) };
        let is_unchanged = |then: &Definition, now: &TableConfig| {
            then.realtime().is_some_and(|then| loss::reads_the_same_stream(then, now))
        };
        Ok(follows_stream(&self.intent, &self.reviewed)
            && is_unchanged(&self.reviewed, source)
            && is_unchanged(&planned.definition, target))
    }

    /// The rows of these segments of the target that the source does not have.
    pub async fn only_on_target(&self, kind: TableType, segments: &[Segment]) -> Result<Vec<OnlyCopy>> {
        Ok(Box::pin(self.source_contents(kind, segments)).await?.lacks(segments))
    }

    /// The shallow copies, on any cluster, that refer to the target's files. The error is a blocker.
    pub async fn dependents(&self, engine: &Engine) -> Result<Vec<String>, Box<Finding>> {
        let clusters = engine.clusters().await.map_err(|error| unreadable(&self.intent.to, error))?;
        let mut dependents = Vec::new();
        for cluster in clusters {
            let found = self.dependents_on(engine, &cluster.name).await;
            dependents.extend(found.map_err(|error| self.dependents_unknown(&cluster.name, error))?);
        }
        Ok(dependents)
    }

    fn dependents_unknown(&self, cluster: &str, error: Error) -> Box<Finding> {
        let finding = unreadable(cluster, error);
        let remedy = format!(
            "It may hold a shallow copy of {}. {} If the cluster is gone for good, remove it there.",
            self.intent.target_table(),
            finding.remedy
        );
        Box::new(finding.remedy(remedy))
    }

    async fn dependents_on(&self, engine: &Engine, cluster: &str) -> Result<Vec<String>> {
        let picture = engine.watcher(cluster).await?.look(Fresh::States).await?.picture;
        let pinot = engine.pinot(cluster).await?;
        let mark = format!("{} on {}", self.intent.target_table(), self.intent.to);
        let mut dependents = Vec::new();
        for table in &picture.tables {
            let name = table.raw_name();
            let config = match &table.config {
                Ok(config) => Some(config.clone()),
                // The picture also lists tables that are being created or dropped.
                Err(_) => pinot.configs(name).await?.remove(&table.kind).map(Arc::new),
            };
            let Some(marked) = config.as_deref().and_then(TableConfig::shallow_source) else { continue };
            if marked.eq_ignore_ascii_case(&mark) || self.lends_files_to(&pinot, name, table.kind).await? {
                dependents.push(format!("{name} on {cluster}"));
            }
        }
        dependents.dedup();
        Ok(dependents)
    }

    /// The mark names a cluster as some console called it at the time, so the files' addresses are compared too.
    async fn lends_files_to(&self, pinot: &Pinot, borrower: &str, kind: TableType) -> Result<bool> {
        let table = self.intent.target_table();
        let config = self.target.configs(table).await?.remove(&kind);
        // A target that is shallow itself has its source's addresses, and dropping it leaves those files alone.
        if config.is_none_or(|config| config.shallow_source().is_some()) {
            return Ok(false);
        }
        let lent: HashSet<String> = self.target.download_urls(table, kind).await?.into_values().collect();
        match pinot.download_urls(borrower, kind).await {
            Ok(borrowed) => Ok(borrowed.values().any(|url| lent.contains(url))),
            Err(error) if error.status() == Some(404) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// The segments of one half of a table. A consuming one ends where it has read to.
pub(super) async fn contents(pinot: &Pinot, table: &str, kind: TableType) -> Result<Vec<Segment>> {
    let Some(config) = pinot.configs(table).await?.remove(&kind) else { return Ok(Vec::new()) };
    if kind == TableType::Realtime && config.row_filter() != Some(PARKING_FILTER) {
        return consumers::read_at_most(pinot, table, &config).await;
    }
    // The consuming segments of a parked table keep no row.
    let mut segments = pinot.segments(table, kind).await?.segments;
    segments.retain(|segment| segment.status.is_complete());
    Ok(segments)
}

/// The blocker for a cluster that could not be read.
pub(super) fn unreadable(cluster: &str, error: Error) -> Box<Finding> {
    Box::new(Finding::unreadable(cluster, &error.into()))
}

/// Holds a step up for as long as the proof cannot be made.
pub(super) fn not_yet(unread: &Finding) -> Error {
    Error::Interrupted(format!("{}, so nothing is deleted yet. {}", unread.title, unread.cause))
}

//! Looks at the clusters to prove that what is about to be destroyed on the target exists elsewhere.

use std::{collections::HashSet, sync::Arc, time::Duration};

use decant_pinot::{Pinot, PinotError};
use decant_plan::{
    copy::{
        CopyDetail, CopyIntent,
        anchor::PARKING_FILTER,
        derive,
        loss::{self, OnlyCopy, SourceContents},
        steps::follows_stream,
    },
    finding::Finding,
    model::{Definition, Segment, SegmentStatus, TableConfig, TableType},
};
use tokio::time::Instant;

use crate::{Engine, Error, Result, runner::JobContext};

/// Two consumers of one stream are seldom at the same offset, and one stands still while it commits.
const CATCH_UP_TIME: Duration = Duration::from_secs(20);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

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

    /// The segments of one half of the target. A consuming one ends where it has read to.
    pub async fn target_contents(&self, kind: TableType) -> Result<Vec<Segment>> {
        let deadline = Instant::now() + CATCH_UP_TIME;
        loop {
            let segments = self.target_contents_now(kind).await?;
            // No server reports on a partition for a moment after it has committed.
            let is_known = segments.iter().all(|segment| !is_consuming(segment) || segment.end_offset.is_some());
            if is_known || Instant::now() >= deadline {
                return Ok(segments);
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn target_contents_now(&self, kind: TableType) -> Result<Vec<Segment>> {
        let table = self.intent.target_table();
        let mut segments = self.target.segments(table, kind).await?.segments;
        if segments.iter().all(|segment| segment.status.is_complete()) {
            return Ok(segments);
        }
        let Some(config) = self.target.configs(table).await?.remove(&kind) else { return Ok(Vec::new()) };
        if config.row_filter() == Some(PARKING_FILTER) {
            segments.retain(|segment| segment.status.is_complete());
            return Ok(segments);
        }
        let view = self.target.external_view(table, kind).await?;
        // Without positions the ends stay unknown, which no proof accepts.
        let positions = self.target.positions_of(table, &config).await.unwrap_or_default();
        loss::end_at_most(&mut segments, &positions, &view);
        Ok(segments)
    }

    /// What the source holds, once it has had time to read as far as these segments of the target.
    pub async fn source_contents(&self, kind: TableType, on_target: &[Segment]) -> Result<SourceContents> {
        if on_target.iter().all(loss::holds_nothing) {
            return Ok(SourceContents::default());
        }
        let deadline = Instant::now() + CATCH_UP_TIME;
        loop {
            let contents = self.source_contents_now(kind).await;
            let may_improve = match &contents {
                Ok(contents) if contents.lacks(on_target).iter().any(|part| part.is_ahead) => {
                    !self.source.consumption(&self.intent.table).await?.paused
                }
                // During a commit, a broker can lack a segment for a moment.
                Err(Error::Pinot(PinotError::Unusable(_))) => true,
                _ => false,
            };
            if !may_improve || Instant::now() >= deadline {
                return contents;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn source_contents_now(&self, kind: TableType) -> Result<SourceContents> {
        let table = &self.intent.table;
        let Some(config) = self.source.configs(table).await?.remove(&kind) else {
            return Ok(SourceContents::default());
        };
        // The positions come first, so that none lies past the end of the segment that it is taken for.
        let positions = match kind {
            TableType::Realtime => self.source.positions_of(table, &config).await.unwrap_or_default(),
            TableType::Offline => Vec::new(),
        };
        let mut segments = self.source.segments(table, kind).await?.segments;
        loss::end_at_least(&mut segments, &positions);

        // A record alone proves nothing: the segment may have neither a file nor a replica.
        let names: Vec<String> = segments.iter().map(|segment| segment.name.clone()).collect();
        let answered = self.source.rows_by_segment(table, kind, &names).await?;
        let may_be_empty = |segment: &Segment| !segment.status.is_complete() || segment.rows == Some(0);
        segments.retain(|segment| answered.contains_key(&segment.name) || may_be_empty(segment));

        let offsets_compare = kind == TableType::Realtime && self.offsets_compare(&config).await?;
        Ok(SourceContents::new(kind, &segments, self.intent.target_table(), offsets_compare))
    }

    /// Whether an offset stands for the same rows on both sides.
    async fn offsets_compare(&self, source: &TableConfig) -> Result<bool> {
        let target = self.target.configs(self.intent.target_table()).await?.remove(&TableType::Realtime);
        let Some(target) = target else { return Ok(false) };
        let is_one_stream =
            loss::reads_the_same_stream(source, &target) || self.reviewed_as_one_stream(source, &target);
        Ok(is_one_stream && self.intent.start_offsets.is_empty() && loss::keeps_the_same_rows(source, &target))
    }

    /// Two addresses can lead to one Kafka. The review of a copy that follows the stream has settled that they do.
    fn reviewed_as_one_stream(&self, source: &TableConfig, target: &TableConfig) -> bool {
        let Ok(planned) = derive(&self.reviewed, &self.intent) else { return false };
        let is_unchanged = |then: &Definition, now: &TableConfig| {
            then.realtime().is_some_and(|then| loss::reads_the_same_stream(then, now))
        };
        follows_stream(&self.intent, &self.reviewed)
            && is_unchanged(&self.reviewed, source)
            && is_unchanged(&planned.definition, target)
    }

    /// The rows of these segments of the target that the source does not have.
    pub async fn only_on_target(&self, kind: TableType, segments: &[Segment]) -> Result<Vec<OnlyCopy>> {
        Ok(self.source_contents(kind, segments).await?.lacks(segments))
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
        let picture = engine.watcher(cluster).await?.look_afresh().await?.picture;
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

fn is_consuming(segment: &Segment) -> bool {
    segment.status == SegmentStatus::InProgress
}

/// The blocker for a cluster that could not be read.
pub(super) fn unreadable(cluster: &str, error: Error) -> Box<Finding> {
    Box::new(Finding::unreadable(cluster, &error.into()))
}

/// Holds a step up for as long as the proof cannot be made.
pub(super) fn not_yet(unread: &Finding) -> Error {
    Error::Interrupted(format!("{}, so nothing is deleted yet. {}", unread.title, unread.cause))
}

/// Shows the blocker on the job, and returns the error that ends it.
pub(super) async fn stop(job: &JobContext, blocker: Finding) -> Error {
    let message = format!("{}. {}", blocker.title, blocker.cause);
    match job.report(None, vec![blocker], &()).await {
        Ok(()) => Error::Failed(message),
        Err(error) => error,
    }
}

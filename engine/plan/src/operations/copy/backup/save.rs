//! Plans a snapshot of some tables.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Contents, store_unusable};
use crate::{
    checks::{answers::Scan, snapshots::expired},
    finding::{Checks, Code, Finding, Level, merged},
    key::Key,
    model::{Amount, Definition, SnapshotManifest, TableConfig},
    operations::copy::{
        CopyIntent, Manifest, SourceTable,
        anchor::PARKING_FILTER,
        source_checks,
        stream_checks::{self, StreamChecks},
        unrecorded,
    },
    review::{Call, Planned, Review, Step},
    seen::Seen,
    words::{self, count},
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotIntent {
    pub cluster: String,
    /// Its name in the settings.
    pub store: String,
    /// A hybrid table is saved with both halves.
    pub tables: Vec<String>,
    /// Also every table with this server tenant.
    pub tenant: Option<String>,
    /// Force a commit first, which puts the consuming rows into archives.
    pub commit: bool,
    /// Afterwards keep only so many of each table's snapshots that were taken with such a rule.
    pub keep: Option<u32>,
}

impl SnapshotIntent {
    /// A snapshot takes of a table what a copy of it would.
    pub fn as_copy(&self, table: &str) -> CopyIntent {
        CopyIntent {
            table: table.to_owned(),
            from: self.cluster.clone(),
            to: self.cluster.clone(),
            commit_source: self.commit,
            keep_schedules: true,
            ..CopyIntent::default()
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotStep {
    Commit,
    Save,
    Prune,
}

impl Key for SnapshotStep {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SnapshotDetail {
    pub cluster: String,
    pub store: String,
    pub tables: Vec<PlannedTable>,
    pub keep: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedTable {
    pub table: String,
    pub amount: Amount,
    /// The part that its last snapshot lacks.
    pub new: Amount,
    pub consumes: bool,
    /// They are saved with the snapshot.
    pub caveats: Vec<Finding>,
}

impl SnapshotDetail {
    pub fn amount(&self) -> Amount {
        self.tables.iter().map(|table| table.amount).sum()
    }

    pub fn new_amount(&self) -> Amount {
        self.tables.iter().map(|table| table.new).sum()
    }
}

/// What was read of one table, and of its snapshots.
pub struct SeenTable {
    pub name: String,
    pub source: Seen<Option<SourceTable>>,
    /// Whether brokers answer from it.
    pub answers: Seen<()>,
    /// What would read differently if servers loaded its archives anew.
    pub caveats: Vec<Finding>,
    /// A copy or a recovery is still filling it.
    pub is_unfinished: bool,
    pub earlier: Vec<SnapshotManifest>,
    pub last: Option<Contents>,
}

/// `room` is what the store has free, if it has a limit.
pub fn plan(intent: &SnapshotIntent, tables: Vec<SeenTable>, room: &Seen<Option<u64>>) -> Planned<SnapshotDetail> {
    let SnapshotIntent { cluster, store, keep, .. } = intent;
    let mut detail = SnapshotDetail { cluster: cluster.clone(), store: store.clone(), tables: Vec::new(), keep: *keep };
    let mut found = Vec::new();
    let mut pruned = Vec::new();
    for seen in tables {
        pruned.extend(keep.iter().flat_map(|keep| pruned_after_one_more(&seen.earlier, *keep)));
        let name = seen.name.clone();
        let (planned, findings) = plan_table(intent, seen);
        detail.tables.extend(planned);
        let named = |finding: Finding| match finding.title.contains(&name) {
            true => finding,
            false => Finding { title: format!("{name}: {}", finding.title), ..finding },
        };
        found.extend(findings.into_iter().map(named));
    }
    let mut checks = Checks::default();
    checks.check("Every table can be saved whole", merged(found));
    checks.check(format!("{store} can be used, and has room"), lack_of_room(store, room, detail.new_amount()));
    checks.add((!pruned.is_empty()).then(|| {
        Finding::warning(Code::SnapshotPrunes, format!("{} will be removed", count(pruned.len(), "older snapshot")))
            .because("Rows that the table has lost since then are in no later one.")
            .remedy("Keep more if you may need them.")
            .about(&pruned)
    }));
    let what = match intent.tables.as_slice() {
        [only] => only.clone(),
        all => count(all.len(), "table"),
    };
    let scan = Scan { rows: detail.new_amount().rows };
    let review = Review {
        title: format!("Snapshot {what} of {cluster} to {store}"),
        clusters: vec![cluster.clone()],
        checks,
        steps: steps(intent, &detail, scan),
        digests_a_sample: scan.is_sampled(),
        // It takes no lock, so that a long snapshot holds up no repair. The job follows a table that changes.
        ..Review::default()
    };
    Planned { review, detail, assumptions: Vec::new() }
}

fn pruned_after_one_more(earlier: &[SnapshotManifest], keep: u32) -> Vec<String> {
    let Some(newest) = earlier.iter().max_by_key(|snapshot| snapshot.taken_at) else { return Vec::new() };
    let next = SnapshotManifest { taken_at: crate::Time::MAX_UTC, expires: true, ..newest.clone() };
    let all = [earlier, &[next]].concat();
    expired(&all, keep).iter().map(|snapshot| format!("{} of {}", snapshot.id, snapshot.table)).collect()
}

fn plan_table(intent: &SnapshotIntent, seen: SeenTable) -> (Option<PlannedTable>, Vec<Finding>) {
    let SeenTable { name, source, answers, mut caveats, is_unfinished, last, .. } = seen;
    let source = match source {
        Ok(Some(source)) => source,
        Ok(None) => {
            let finding = Finding::blocker(Code::CopyNoSource, format!("{} has no table {name}", intent.cluster))
                .because("It was dropped, or the name is misspelt.")
                .remedy("Pick a table that exists.");
            return (None, vec![finding]);
        }
        Err(unread) => return (None, vec![Finding::unreadable(&intent.cluster, &unread)]),
    };
    let copy = intent.as_copy(&name);
    let manifest = Manifest::pin(&source.halves, &source.definition, &copy);
    let mut findings = source_checks::missing_files(&source, &manifest);
    findings.extend(unrecorded(source.halves.values()));
    findings.extend(stream_findings(&source, &manifest, &copy));
    findings.extend(unfinished(&name, &source.definition, is_unfinished));
    findings.extend(answers.err().map(|unread| {
        Finding::blocker(Code::SnapshotUnanswered, format!("Queries on {name} fail"))
            .because(format!("A snapshot holds digests of its rows. {unread}"))
            .remedy("Repair the table first.")
    }));
    // A snapshot with a caveat is better than none.
    for caveat in caveats.iter_mut().filter(|caveat| !caveat.is(Code::ClusterUnreachable)) {
        caveat.level = Level::Warning;
        caveat.cause += " A recovery will then not be verified.";
    }
    findings.extend(caveats.iter().cloned());

    let saved = last.iter().flat_map(|last| last.pinned.by_half());
    let saved: HashSet<_> = saved.map(|(kind, segment)| (kind, &segment.name, segment.crc)).collect();
    let new = manifest.by_half().filter(|(kind, segment)| !saved.contains(&(*kind, &segment.name, segment.crc)));
    let planned = PlannedTable {
        table: name,
        amount: Amount::of(manifest.all_segments()),
        new: Amount::of(new.map(|(_, segment)| segment)),
        consumes: source.definition.realtime().is_some(),
        caveats,
    };
    (Some(planned), findings)
}

/// Its snapshot would be the newest, and so the one that a recovery takes.
pub fn unfinished(table: &str, definition: &Definition, is_being_filled: bool) -> Option<Finding> {
    let is_parked = definition.realtime().and_then(TableConfig::row_filter) == Some(PARKING_FILTER);
    (is_being_filled || is_parked).then(|| {
        Finding::blocker(Code::SnapshotUnfinished, format!("A copy or a recovery has not finished {table}"))
            .because("A snapshot would have only a part of it.")
            .remedy("Let that job end first.")
    })
}

fn stream_findings(source: &SourceTable, manifest: &Manifest, intent: &CopyIntent) -> Vec<Finding> {
    let Some(config) = source.definition.realtime() else { return Vec::new() };
    if !config.reads_kafka() {
        let finding = Finding::blocker(Code::CopyUnsupported, "It reads a stream other than Kafka")
            .because("Decant can neither order nor check its positions, so no recovery could go on from them.")
            .remedy("Leave the table out.");
        return vec![finding];
    }
    let checks = StreamChecks { old: config, new: config, kafka: &source.stream, manifest, intent };
    let mut findings = Vec::from_iter(checks.no_watermarks().into_iter().chain(checks.uncommittable()));
    let retained = source.stream.retained.iter().filter(|_| !intent.commit_source);
    let expired = Vec::from_iter(retained.flat_map(|retained| stream_checks::expired(&manifest.partitions, retained)));
    findings.extend((!expired.is_empty()).then(|| {
        Finding::warning(Code::SnapshotConsumingRows, "Some consuming rows are in neither an archive nor Kafka")
            .because(format!("{}.", words::capitalised(&words::list(&expired))))
            .remedy("Commit first, which puts them into archives.")
            .about(&expired)
    }));
    findings
}

fn lack_of_room(store: &str, room: &Seen<Option<u64>>, new: Amount) -> Option<Finding> {
    match room {
        Err(unread) => Some(store_unusable(store, unread)),
        Ok(Some(free)) if *free < new.bytes => Some(
            Finding::blocker(Code::StoreUnusable, format!("The store {store} has only {} free", words::bytes(*free)))
                .because(format!("The new archives take about {}.", words::bytes(new.bytes)))
                .remedy("Make room there, or choose another store."),
        ),
        Ok(_) => None,
    }
}

fn steps(intent: &SnapshotIntent, detail: &SnapshotDetail, scan: Scan) -> Vec<Step> {
    let SnapshotIntent { cluster, store, .. } = intent;
    let mut steps = Vec::new();
    if intent.commit && detail.tables.iter().any(|table| table.consumes) {
        let call = Call::write(cluster, "POST /tables/{table}/forceCommit");
        steps.push(Step::new(SnapshotStep::Commit, "Commit the consuming segments", [call]));
    }
    let archives = count(detail.new_amount().segments, "new archive");
    let reads = ["GET /segments/{table}/zkmetadata", "GET /segments/{table}/{segment}", "POST /query/sql"];
    let title = format!("Check and store about {archives}, and digest {}", scan.text());
    steps.push(Step::new(SnapshotStep::Save, title, reads.map(|request| Call::read(cluster, request))));
    if let Some(keep) = intent.keep {
        let title = format!("Keep the newest {}, and remove the files that none needs", count(keep, "snapshot"));
        steps.push(Step::new(SnapshotStep::Prune, title, []));
    }
    steps.push(Step::verify(
        format!("Read each manifest back from {store}, and find every file"),
        [Call::read(cluster, reads[0])],
    ));
    steps
}

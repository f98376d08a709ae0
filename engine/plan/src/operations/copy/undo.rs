//! Plans the removal of what one copy created, and of nothing that exists only there.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::loss::{self, OnlyCopy, SegmentVersions};
use crate::{
    Time,
    finding::{Checks, Code, Finding},
    key::Key,
    model::{Amount, Segment, TableType},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::{self, count},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoStep {
    Drop,
}

impl Key for UndoStep {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoIntent {
    /// The id of the copy job.
    pub job: String,
    /// Drop the copy although up to this many of its rows exist nowhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lose_rows: Option<u64>,
}

/// The detail of a copy's job once its table has been dropped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undone {
    /// The id of the undo's job.
    pub undone_by: String,
}

/// What a copy made on its target, by its journal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creations {
    pub schema: bool,
    /// Each half with Pinot's record of when it was created, which tells it from a later table of that name.
    pub tables: BTreeMap<TableType, String>,
}

impl Creations {
    /// The halves among `present` that are still the ones that were created.
    pub fn still_there(&self, present: &BTreeMap<TableType, String>) -> BTreeMap<TableType, String> {
        let mut tables = self.tables.clone();
        tables.retain(|kind, created_at| present.get(kind) == Some(created_at));
        tables
    }
}

/// Whether Pinot's record of a table's creation falls into a job's lifetime, give or take what clocks differ by.
pub fn was_created_during(record: &str, began: Time, ended: Time) -> bool {
    const SKEW: chrono::TimeDelta = chrono::TimeDelta::seconds(10);
    chrono::NaiveDateTime::parse_from_str(record, "%Y%m%dT%H%M%SZ")
        .is_ok_and(|at| (began - SKEW..=ended + SKEW).contains(&at.and_utc()))
}

#[derive(Debug, Clone)]
pub struct UndoSnapshot {
    pub copy: CopyRecord,
    pub target: Seen<TargetTable>,
    pub stakes: Stakes,
}

#[derive(Debug, Clone)]
pub struct CopyRecord {
    pub job: String,
    pub from: String,
    pub table: String,
    pub to: String,
    pub target_table: String,
    pub created: Creations,
    /// What the copy and its top-ups set out to transfer.
    pub brought: SegmentVersions,
}

#[derive(Debug, Clone, Default)]
pub struct TargetTable {
    pub schema_exists: bool,
    /// Whether that schema is still the one that the copy made.
    pub schema_unchanged: bool,
    pub created_at: BTreeMap<TableType, String>,
    pub segments: BTreeMap<TableType, Vec<Segment>>,
}

/// What dropping the copy would destroy.
#[derive(Debug, Clone, Default)]
pub struct Stakes {
    pub source_is_gone: bool,
    pub lost: BTreeMap<TableType, Vec<OnlyCopy>>,
    /// Shallow copies that refer to its files.
    pub dependents: Vec<String>,
    /// Those that answer from it. Pinot does not drop it while there is one.
    pub logical_tables: Vec<String>,
    /// A blocker for each cluster that could not be read, which leaves the rest incomplete.
    pub unread: Vec<Finding>,
}

impl Stakes {
    fn all_lost(&self) -> Vec<OnlyCopy> {
        self.lost.values().flatten().cloned().collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoDetail {
    pub copy_job: String,
    pub cluster: String,
    pub table: String,
    pub source_cluster: String,
    pub drops: Creations,
    pub amount: Amount,
    /// The rows that exist nowhere else, if there are any and their number is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows_only_here: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub source_is_gone: bool,
}

pub fn plan(seen: &UndoSnapshot, intent: &UndoIntent) -> Planned<UndoDetail> {
    let CopyRecord { from, table, to, target_table, .. } = &seen.copy;
    let mut checks = judge(&seen.copy, &seen.stakes, intent.lose_rows);
    let lost = seen.stakes.all_lost();
    let has_loss = seen.stakes.source_is_gone || !lost.is_empty();
    let mut detail = UndoDetail {
        copy_job: seen.copy.job.clone(),
        cluster: to.clone(),
        table: target_table.clone(),
        source_cluster: from.clone(),
        rows_only_here: loss::total_rows(&lost).filter(|_| has_loss),
        source_is_gone: seen.stakes.source_is_gone,
        ..UndoDetail::default()
    };
    let mut assumptions = Vec::new();
    match &seen.target {
        Ok(target) => {
            choose(&mut detail, &mut checks, &seen.copy, target);
            let subject = format!("What there is to remove on {to}");
            assumptions.push(Assumption::new(subject, serde_json::json!(detail.drops)));
        }
        Err(unread) => {
            checks = Checks::default();
            checks.add([Finding::unreadable(to, unread)]);
        }
    }
    let review = Review {
        digests_a_sample: false,
        title: format!("Undo the copy of {target_table} on {to}"),
        clusters: vec![from.clone(), to.clone()],
        checks,
        steps: steps(&detail),
        locks: vec![Lock::read_table(from, table), Lock::write_table(to, target_table)],
        confirmation: Some(target_table.clone()),
    };
    Planned { review, detail, assumptions }
}

/// Whether the copy may be dropped. The job asks this again before each drop.
pub fn judge(copy: &CopyRecord, stakes: &Stakes, lose_rows: Option<u64>) -> Checks {
    let mut checks = Checks::default();
    if !stakes.unread.is_empty() {
        checks.add(stakes.unread.iter().cloned());
        return checks;
    }
    checks.check(
        format!("{} on {} has every row of the copy", copy.table, copy.from),
        lost_rows(copy, stakes, lose_rows),
    );
    checks.check(
        "No shallow copy depends on its files",
        loss::shallow_copies_depend(&copy.target_table, &stakes.dependents),
    );
    checks.add(stakes.logical_tables.iter().map(|logical| {
        Finding::blocker(
            Code::CopyLogicalTable,
            format!("The logical table {logical} answers from {}", copy.target_table),
        )
        .because("Pinot drops no table that a logical table names.")
        .remedy(format!("Delete {logical} on {}, or take this table out of it.", copy.to))
    }));
    checks
}

fn lost_rows(copy: &CopyRecord, stakes: &Stakes, lose_rows: Option<u64>) -> Option<Finding> {
    let CopyRecord { from, table, to, .. } = copy;
    let lost = &stakes.all_lost();
    if lost.is_empty() && !stakes.source_is_gone {
        return None;
    }
    let headline = loss::headline(lost, to);
    let lacking = format!("{table} on {from} lacks {}.", words::list(lost));
    if loss::is_accepted(lost, lose_rows) {
        let chosen = count(lose_rows.unwrap_or(0), "row");
        let finding = Finding::warning(Code::UndoLosesRows, format!("{headline}, and will be lost"))
            .because(if stakes.source_is_gone { format!("{table} no longer exists on {from}.") } else { lacking })
            .remedy(format!("You chose to lose at most {chosen}. The job stops if there are more by then."));
        return Some(finding.about(lost));
    }
    let is_foreign =
        |part: &OnlyCopy| part.offsets.is_empty() && part.crc.is_some() && !copy.brought.contains(&part.version());
    let (finding, advice) = if stakes.source_is_gone {
        let finding = Finding::blocker(Code::UndoSourceGone, format!("{table} no longer exists on {from}"));
        (finding.because(format!("{headline}.")), "Keep the copy, or copy it elsewhere first.")
    } else if lost.iter().any(is_foreign) {
        let cause = format!("Segments were pushed or rebuilt there after the copy. {lacking}");
        (Finding::blocker(Code::UndoForeignSegments, headline).because(cause), "Push them to the source first.")
    } else if lost.iter().all(|part| part.is_ahead) {
        let cause = format!("The copy has read further than the source. {lacking}");
        (Finding::blocker(Code::UndoAhead, headline).because(cause), "Let the source consume them first.")
    } else {
        (Finding::blocker(Code::UndoLastCopy, headline).because(lacking), "Keep the copy, or copy it elsewhere first.")
    };
    Some(finding.remedy(format!("{advice} {}", loss::how_to_accept(lost, lose_rows))).about(lost))
}

fn choose(detail: &mut UndoDetail, checks: &mut Checks, copy: &CopyRecord, target: &TargetTable) {
    let tables = copy.created.still_there(&target.created_at);
    let others: Vec<&TableType> = target.created_at.keys().filter(|kind| !tables.contains_key(kind)).collect();
    let segments = tables.keys().filter_map(|kind| target.segments.get(kind)).flatten();
    detail.amount = Amount::of(segments.filter(|segment| segment.status.is_complete()));
    let schema = copy.created.schema && target.schema_unchanged && others.is_empty();
    detail.drops = Creations { schema, tables };

    let mut kept: Vec<String> = others.iter().map(|kind| kind.suffixed(&copy.target_table)).collect();
    if target.schema_exists && !schema {
        kept.push("the schema".to_owned());
    }
    if detail.drops == Creations::default() {
        let finding = Finding::blocker(Code::UndoNothing, "There is nothing to undo");
        checks.add([finding.because(format!("Nothing that this copy created is on {}.", copy.to))]);
    } else if !kept.is_empty() {
        let finding = Finding::note(Code::UndoKept, format!("Undo leaves {}", words::list(kept)));
        checks.add([finding.because("This copy did not create it, or it has been changed or put to other use since.")]);
    }
}

fn steps(detail: &UndoDetail) -> Vec<Step> {
    let UndoDetail { cluster, table, drops, .. } = detail;
    let mut calls: Vec<_> =
        drops.tables.keys().map(|kind| Call::write(cluster, format!("DELETE /tables/{table}?type={kind}"))).collect();
    let mut names: Vec<_> = drops.tables.keys().map(|kind| kind.suffixed(table)).collect();
    if drops.schema {
        calls.push(Call::write(cluster, format!("DELETE /schemas/{table}")));
        names.push("the schema".to_owned());
    }
    if names.is_empty() {
        return Vec::new();
    }
    let verify = if detail.source_is_gone { "the copy is gone" } else { "the copy is gone and the source is not" };
    vec![
        Step::new(UndoStep::Drop, format!("Drop {}", words::list(names)), calls),
        Step::verify(format!("Verify that {verify}"), [Call::read(cluster, format!("GET /tables/{table}"))]),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{finding::Level, seen::Unread};

    fn only_copy(name: &str, crc: i64) -> OnlyCopy {
        OnlyCopy::whole(&Segment { name: name.to_owned(), crc: Some(crc), rows: Some(100), ..Segment::default() })
    }

    fn plan_after(lose_rows: Option<u64>, change: impl FnOnce(&mut Stakes, &mut TargetTable)) -> Planned<UndoDetail> {
        let tables = BTreeMap::from([(TableType::Realtime, "noon".to_owned())]);
        let mut target = TargetTable {
            schema_exists: true,
            schema_unchanged: true,
            created_at: tables.clone(),
            segments: BTreeMap::new(),
        };
        let mut stakes = Stakes::default();
        change(&mut stakes, &mut target);
        let copy = CopyRecord {
            job: "1".to_owned(),
            from: "east".to_owned(),
            table: "t".to_owned(),
            to: "west".to_owned(),
            target_table: "t".to_owned(),
            created: Creations { schema: true, tables },
            brought: [("copied".to_owned(), Some(1))].into(),
        };
        plan(&UndoSnapshot { copy, target: Ok(target), stakes }, &UndoIntent { job: "1".to_owned(), lose_rows })
    }

    fn codes(planned: &Planned<UndoDetail>) -> Vec<&str> {
        planned.review.checks.findings.iter().map(|finding| finding.code.as_str()).collect()
    }

    #[test]
    fn an_untouched_copy_is_removed_whole() {
        let planned = plan_after(None, |_, _| {});
        let drops = &planned.detail.drops;
        assert_eq!((codes(&planned).len(), drops.schema, drops.tables.len()), (0, true, 1));
    }

    #[test]
    fn a_source_that_is_gone_blocks_until_the_loss_is_stated() {
        assert_eq!(codes(&plan_after(None, |stakes, _| stakes.source_is_gone = true)), ["undo.source_gone"]);
        assert_eq!(codes(&plan_after(Some(0), |stakes, _| stakes.source_is_gone = true)), ["undo.loses_rows"]);
    }

    #[test]
    fn no_count_gets_past_an_unread_cluster_or_a_shallow_copy() {
        let unread = Finding::unreadable("north", &Unread::because("timeout"));
        assert_eq!(codes(&plan_after(Some(500), |stakes, _| stakes.unread.push(unread))), ["cluster.unreachable"]);
        let planned = plan_after(Some(500), |stakes, _| stakes.dependents.push("u on north".to_owned()));
        assert_eq!(codes(&planned), ["copy.files_in_use"]);
    }

    #[test]
    fn a_later_table_of_the_same_name_is_not_ours() {
        let planned =
            plan_after(None, |_, target| target.created_at = [(TableType::Realtime, "dusk".to_owned())].into());
        assert_eq!((codes(&planned), &planned.detail.drops), (vec!["undo.nothing"], &Creations::default()));
    }

    #[test]
    fn a_half_added_later_keeps_the_schema() {
        let planned = plan_after(None, |_, target| target.created_at.extend([(TableType::Offline, "dusk".to_owned())]));
        assert_eq!((codes(&planned), planned.detail.drops.schema), (vec!["undo.kept"], false));
        assert_eq!(Vec::from_iter(planned.detail.drops.tables.into_keys()), [TableType::Realtime]);
    }

    #[test]
    fn rows_that_exist_only_on_the_copy_block_with_their_cause() {
        let ahead = OnlyCopy { offsets: vec![0..40, 40..100], is_ahead: true, ..only_copy("t__0__1__x", 5) };
        let cases = [
            (only_copy("copied", 1), "undo.last_copy"),
            (only_copy("copied", 2), "undo.foreign_segments"),
            (only_copy("new", 1), "undo.foreign_segments"),
            (ahead, "undo.ahead"),
        ];
        for (part, code) in cases {
            let planned = plan_after(None, |stakes, _| stakes.lost = [(TableType::Realtime, vec![part])].into());
            let finding = &planned.review.checks.findings[0];
            assert_eq!((&*finding.code, &*finding.title), (code, "100 rows exist only on west"));
            assert!(finding.level == Level::Blocker && finding.remedy.contains("--lose-rows 100"));
        }
    }

    #[test]
    fn a_stated_count_must_cover_the_loss() {
        let lost = || [(TableType::Realtime, vec![only_copy("copied", 1)])].into();
        let with = |stated| plan_after(Some(stated), |stakes, _| stakes.lost = lost());
        assert_eq!(codes(&with(99)), ["undo.last_copy"]);
        assert_eq!(codes(&with(100)), ["undo.loses_rows"]);
    }
}

//! Plans the removal of what one copy created, and of nothing else.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    finding::{Checks, Finding},
    model::{Amount, Segment, TableType},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::{self, count},
};

pub const DROP: &str = "drop";
pub const VERIFY: &str = "verify";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoIntent {
    /// The id of the copy job.
    pub job: String,
}

/// What a copy made on its target, by its journal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creations {
    pub schema: bool,
    /// Each half with Pinot's record of when it was created, which tells it from a later table of that name.
    pub tables: BTreeMap<TableType, String>,
}

/// Whether Pinot's record of a table's creation falls into a job's lifetime, give or take what clocks differ by.
pub fn was_created_during(record: &str, (began, ended): (Time, Time)) -> bool {
    const SKEW: chrono::TimeDelta = chrono::TimeDelta::seconds(10);
    chrono::NaiveDateTime::parse_from_str(record, "%Y%m%dT%H%M%SZ")
        .is_ok_and(|at| (began - SKEW..=ended + SKEW).contains(&at.and_utc()))
}

#[derive(Debug, Clone)]
pub struct UndoSnapshot {
    pub copy: CopyRecord,
    pub source_exists: Seen<bool>,
    pub target: Seen<TargetTable>,
}

#[derive(Debug, Clone)]
pub struct CopyRecord {
    pub job: String,
    pub from: String,
    pub table: String,
    pub to: String,
    pub target_table: String,
    pub created: Creations,
    /// The target's names of the segments that the copy set out to transfer.
    pub segments: HashSet<String>,
}

#[derive(Debug, Clone, Default)]
pub struct TargetTable {
    pub schema_exists: bool,
    /// Whether that schema is still the one that the copy made.
    pub schema_unchanged: bool,
    pub created_at: BTreeMap<TableType, String>,
    pub segments: BTreeMap<TableType, Vec<Segment>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoDetail {
    pub copy_job: String,
    pub cluster: String,
    pub table: String,
    pub source_cluster: String,
    pub drops: Creations,
    pub amount: Amount,
}

pub fn plan(seen: &UndoSnapshot) -> Planned<UndoDetail> {
    let CopyRecord { from, table, to, target_table, .. } = &seen.copy;
    let mut checks = Checks::default();
    let mut detail = UndoDetail {
        copy_job: seen.copy.job.clone(),
        cluster: to.clone(),
        table: target_table.clone(),
        source_cluster: from.clone(),
        ..UndoDetail::default()
    };
    checks.check(format!("{table} still exists on {from}"), source_gone(seen));
    match &seen.target {
        Ok(target) => choose(&mut detail, &mut checks, &seen.copy, target),
        Err(unread) => checks.add([Finding::unreadable(to, unread)]),
    }
    let assumption = Assumption::new(format!("What there is to remove on {to}"), serde_json::json!(detail.drops));
    let review = Review {
        title: format!("Undo the copy of {target_table} on {to}"),
        clusters: vec![from.clone(), to.clone()],
        checks,
        steps: steps(&detail),
        locks: vec![Lock::read_table(from, table), Lock::write_table(to, target_table)],
        confirmation: Some(target_table.clone()),
    };
    Planned { review, detail, assumptions: seen.target.iter().map(|_| assumption.clone()).collect() }
}

fn source_gone(seen: &UndoSnapshot) -> Option<Finding> {
    let CopyRecord { from, table, .. } = &seen.copy;
    match &seen.source_exists {
        Ok(true) => None,
        Ok(false) => Some(
            Finding::blocker("undo.source_gone", format!("{table} no longer exists on {from}"))
                .because("The copy may be all that is left of its data.")
                .remedy("If you really want it gone, drop it in Pinot."),
        ),
        Err(unread) => Some(Finding::unreadable(from, unread)),
    }
}

fn choose(detail: &mut UndoDetail, checks: &mut Checks, copy: &CopyRecord, target: &TargetTable) {
    let (ours, others): (BTreeMap<_, _>, BTreeMap<_, _>) =
        target.created_at.clone().into_iter().partition(|(kind, at)| copy.created.tables.get(kind) == Some(at));
    let held = || ours.keys().flat_map(|kind| target.segments.get(kind).into_iter().flatten().map(move |s| (*kind, s)));
    let foreign = held().filter(|(kind, segment)| {
        !(copy.segments.contains(&segment.name) || *kind == TableType::Realtime && segment.llc().is_some())
    });
    let foreign: Vec<&str> = foreign.map(|(_, segment)| segment.name.as_str()).collect();
    checks.check(
        "The table holds only what the copy brought or the stream delivered",
        (!foreign.is_empty()).then(|| {
            Finding::blocker(
                "undo.foreign_segments",
                format!("The table has gained {}", count(foreign.len(), "segment")),
            )
            .because("They were pushed or built after the copy, and may exist nowhere else.")
            .remedy("Delete them first, or drop the table in Pinot.")
            .about(&foreign)
        }),
    );
    detail.amount = Amount::of(held().map(|(_, segment)| segment).filter(|segment| segment.status.is_complete()));
    let schema = copy.created.schema && target.schema_unchanged && others.is_empty();
    detail.drops = Creations { schema, tables: ours };

    let mut kept: Vec<String> = others.keys().map(|kind| kind.suffixed(&copy.target_table)).collect();
    kept.extend((target.schema_exists && !schema).then(|| "the schema".to_owned()));
    if detail.drops == Creations::default() {
        let finding = Finding::blocker("undo.nothing", "There is nothing to undo");
        checks.add([finding.because(format!("Nothing that this copy created is on {}.", copy.to))]);
    } else if !kept.is_empty() {
        let finding = Finding::note("undo.kept", format!("Undo leaves {}", words::list(kept)));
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
    vec![
        Step::new(DROP, format!("Drop {}", words::list(names)), calls),
        Step::new(
            VERIFY,
            "Verify that the copy is gone and the source is not",
            [Call::read(cluster, format!("GET /tables/{table}"))],
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seen::Unread;

    fn segment(name: &str) -> Segment {
        Segment { name: name.to_owned(), ..Segment::default() }
    }

    fn plan_after(change: impl FnOnce(&mut Seen<bool>, &mut TargetTable)) -> (Vec<String>, Creations) {
        let tables = BTreeMap::from([(TableType::Realtime, "noon".to_owned())]);
        let segments = BTreeMap::from([(TableType::Realtime, vec![segment("t__0__9__x"), segment("pushed")])]);
        let mut target =
            TargetTable { schema_exists: true, schema_unchanged: true, created_at: tables.clone(), segments };
        let mut source_exists = Ok(true);
        change(&mut source_exists, &mut target);
        let [job, from, table, to, target_table] = ["1", "east", "t", "west", "t"].map(str::to_owned);
        let created = Creations { schema: true, tables };
        let copy = CopyRecord { job, from, table, to, target_table, created, segments: ["pushed".to_owned()].into() };
        let planned = plan(&UndoSnapshot { copy, source_exists, target: Ok(target) });
        (planned.review.checks.findings.into_iter().map(|finding| finding.code).collect(), planned.detail.drops)
    }

    #[test]
    fn an_untouched_copy_is_removed_whole() {
        let (codes, drops) = plan_after(|_, _| {});
        assert_eq!((codes.len(), drops.schema, drops.tables.len()), (0, true, 1));
    }

    #[test]
    fn a_source_that_is_gone_or_unknown_blocks() {
        assert_eq!(plan_after(|source, _| *source = Ok(false)).0, ["undo.source_gone"]);
        assert_eq!(plan_after(|source, _| *source = Err(Unread::because("timeout"))).0, ["cluster.unreachable"]);
    }

    #[test]
    fn a_later_table_of_the_same_name_is_not_ours() {
        let (codes, drops) =
            plan_after(|_, target| target.created_at = [(TableType::Realtime, "dusk".to_owned())].into());
        assert_eq!((codes, drops), (vec!["undo.nothing".to_owned()], Creations::default()));
    }

    #[test]
    fn a_half_added_later_keeps_the_schema() {
        let (codes, drops) =
            plan_after(|_, target| target.created_at.extend([(TableType::Offline, "dusk".to_owned())]));
        assert_eq!((codes, drops.schema), (vec!["undo.kept".to_owned()], false));
        assert_eq!(Vec::from_iter(drops.tables.into_keys()), [TableType::Realtime]);
    }

    #[test]
    fn segments_pushed_since_block() {
        let (codes, _) =
            plan_after(|_, target| target.segments.values_mut().for_each(|held| held.push(segment("new"))));
        assert_eq!(codes, ["undo.foreign_segments"]);
    }
}

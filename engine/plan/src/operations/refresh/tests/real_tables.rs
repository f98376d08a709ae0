//! Tables with filled columns, quotas, odd times and streams.

use std::collections::BTreeMap;

use super::*;
use crate::{
    finding::Finding,
    model::{ColumnShape, Retained, RowCounts},
    picture::Position,
    receipt::Outcome,
};

const METRICS: &str = "/metricFieldSpecs";
const TRANSFORMS: &str = "config ingestionConfig.transformConfigs";

fn offline(edits: &[(&str, Value)]) -> RefreshSnapshot {
    snapshot(live(TableType::Offline), edits, 0)
}

fn finding(seen: &RefreshSnapshot, rebuild: bool, code: &str) -> Option<Finding> {
    planned(seen, rebuild).review.checks.findings.into_iter().find(|finding| finding.code.as_str() == code)
}

/// Servers fill these columns in for s1, while the archive of s2 has every column.
fn filled_in_s1(filled: &[&str]) -> StoredColumns {
    let shape = |filled: &[&str]| {
        let column =
            |name: &str| (name.to_owned(), ColumnShape { is_filled: filled.contains(&name), ..Default::default() });
        Shape { columns: ["id", "city", "amount"].map(column).into(), ..Shape::default() }
    };
    let mut stored = StoredColumns::default();
    stored.add([("s1".to_owned(), shape(filled)), ("s2".to_owned(), shape(&[]))].into());
    stored
}

#[test]
fn a_default_or_formula_reaches_only_the_segments_that_servers_fill_in() {
    let default = (METRICS, json!([{"name": "amount", "dataType": "INT", "defaultNullValue": 5}]));
    let formula = (TRANSFORMS, json!([{"columnName": "amount", "transformFunction": "plus(id, 1)"}]));
    let outcome = |edit: &(&str, Value), filled: &[&str]| {
        let mut seen = offline(std::slice::from_ref(edit));
        seen.halves[0].stored = filled_in_s1(filled);
        let detail = planned(&seen, false).detail;
        let effects = Vec::from_iter(detail.effects.iter().map(|effect| (effect.remedy, effect.amount.segments)));
        (effects, detail.halves[0].needed.segments, detail.downloads())
    };
    let half_and_half = vec![(Remedy::NewSegmentsOnly, 1), (Remedy::Reload, 1)];
    let none = (vec![(Remedy::NewSegmentsOnly, 2)], 0, false);
    assert_eq!(outcome(&default, &["amount"]), (half_and_half.clone(), 1, false));
    assert_eq!(outcome(&formula, &["amount"]), (half_and_half, 1, true));
    assert_eq!(outcome(&default, &[]), none);
    assert_eq!(outcome(&formula, &["amount", "id"]), none, "the archive lacks the formula's input too");
}

#[test]
fn a_refill_is_verified_only_where_it_has_arrived() {
    let outcome = |unlike: &[&str]| {
        let unlike: RowCounts = unlike.iter().map(|segment| ((*segment).to_owned(), 1)).collect();
        refill::check("t", "amount", &filled_in_s1(&["amount"]), &Ok(unlike)).outcome
    };
    assert_eq!(
        [outcome(&[]), outcome(&["s1"]), outcome(&["s9"])],
        [Outcome::Passed, Outcome::Failed, Outcome::Unknown]
    );
}

#[test]
fn what_pinot_adds_by_itself_is_not_the_users_edit() {
    let mut seen = offline(&[("config ingestionConfig.filterConfig.filterFunction", json!("id < 0"))]);
    seen.wanted = edited(&seen.typed, &[("config ingestionConfig.continueOnError", json!(false))]);
    let detail = planned(&seen, false).detail;
    let changes = &detail.diff.as_ref().unwrap().configs[&TableType::Offline].changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change.reason)), ["Your edit", "Pinot's default"]);
    assert_eq!(detail.effects.len(), 1);
}

#[test]
fn a_change_is_taken_back_with_its_old_secret_and_without_a_colleagues_change() {
    let base = live(TableType::Realtime);
    let saved = edited(&base, &[("config metadata.password", json!("wrong")), ("config stream.decoder", json!("x"))]);
    let diff = DefinitionDiff::new(&base, &saved, "");
    let colleague = [("config quota.storage", json!("1G"))];
    let undone = diff.undone(&edited(&saved, &colleague), &base);
    assert_eq!((&undone.value, undone.conflicts.len()), (&edited(&base, &colleague), 0));
    assert_eq!(diff.undone(&undone.value, &base).value, undone.value, "it can be repeated");
    assert_eq!(diff.undone(&edited(&saved, &[("config stream.decoder", json!("y"))]), &base).conflicts, ["stream"]);
}

#[test]
fn a_shorter_retention_counts_what_it_deletes() {
    let days = [("config segmentsConfig", json!({"retentionTimeUnit": "DAYS", "retentionTimeValue": "1"}))];
    let mut seen = offline(&days);
    let mut cluster = cluster();
    for (segment, age) in [("s1", 90_000), ("s2", 80_000)] {
        cluster.record(segment, json!({"segment.total.docs": 100, "segment.end.time": at(-age).timestamp_millis()}));
    }
    seen.halves[0].segments = segments(&mut cluster);
    let found = finding(&seen, false, "refresh.retention").unwrap();
    assert_eq!(found.title, "The shorter retention deletes 1 of 3 segments");
    assert!(json!(found).to_string().contains("100 of 200 rows"));
}

#[test]
fn a_restore_gives_a_time_column_its_old_format_too() {
    let time = |data_type, format| json!([{"name": "ts", "dataType": data_type, "format": format}]);
    let mut before = live(TableType::Offline);
    before.schema["dateTimeFieldSpecs"] = time("LONG", "1:MILLISECONDS:EPOCH");
    let seen = snapshot(before.clone(), &[("/dateTimeFieldSpecs", time("TIMESTAMP", "TIMESTAMP"))], 0);
    assert_eq!(restore::with_old_types(&planned(&seen, false).detail, &seen.wanted), before);
}

#[test]
fn what_pinot_would_refuse_or_alter_is_blocked() {
    let assignment = |groups: u32| {
        let groups = json!({"replicaGroupBased": true, "numReplicaGroups": groups, "numInstancesPerReplicaGroup": 2});
        let tag = json!({"tag": "DefaultTenant_REALTIME"});
        json!({"OFFLINE": {"tagPoolConfig": tag, "replicaGroupPartitionConfig": groups}})
    };
    let cases = [
        (vec![(CITY, json!("BOOLEAN"))], Some("refresh.overruled")),
        (vec![("config isDimTable", json!(true)), ("config quota.storage", json!("1G"))], Some("refresh.overruled")),
        (vec![("config isDimTable", json!(true)), ("config quota.storage", json!("1M"))], None),
        (vec![("config instanceAssignmentConfigMap", assignment(3))], Some("refresh.too_few_servers")),
        (vec![("config instanceAssignmentConfigMap", assignment(1))], None),
    ];
    for (edits, expected) in cases {
        let seen = RefreshSnapshot { rules: Some(SaveRules::of(&json!({}))), ..offline(&edits) };
        let found = refusals::of_saving(&seen);
        assert_eq!(found.first().map(|finding| finding.code.as_str()), expected, "{edits:?}");
    }
    let mut seen = offline(&[("config segmentsConfig.replication", json!("1"))]);
    seen.rules = Some(SaveRules::of(&json!({"table.minreplicas": "2"})));
    assert_eq!(codes(&planned(&seen, false), Level::Blocker), ["refresh.overruled"]);
}

#[test]
fn a_rebuild_is_blocked_by_what_would_refuse_its_archives() {
    let mut over_quota = offline(&[("config quota.storage", json!("1K"))]);
    over_quota.halves[0].loaded_bytes = Some(1025);
    assert_eq!(codes(&planned(&over_quota, true), Level::Blocker), ["refresh.quota"]);
    assert_eq!(codes(&planned(&over_quota, false), Level::Warning), ["refresh.quota"]);
    over_quota.rules = Some(SaveRules::of(&json!({"controller.enable.storage.quota.check": "false"})));
    assert_eq!(finding(&over_quota, true, "refresh.quota"), None);

    let timed = ("config segmentsConfig.timeColumnName", json!("id"));
    let unchecked = ("config ingestionConfig.segmentTimeValueCheck", json!(false));
    assert!(finding(&offline(std::slice::from_ref(&timed)), true, "refresh.strange_times").is_some());
    assert_eq!(finding(&offline(&[timed, unchecked]), true, "refresh.strange_times"), None);

    let stopped = RefreshSnapshot { rebuilds_are_stopped: true, ..offline(&[]) };
    assert_eq!(codes(&planned(&stopped, true), Level::Blocker), ["refresh.queue_stopped"]);
}

#[test]
fn a_rebuild_takes_tagged_minions_unless_they_are_set_aside_for_others() {
    let tag = |tags: &[&str], edits: &[(&str, Value)]| {
        let mut cluster = cluster();
        for (number, tag) in (1..).zip(tags) {
            cluster.instance(&format!("Minion_{number}"), |minion| minion.tags = vec![(*tag).to_owned()]);
            cluster.apply(Update::Live(format!("Minion_{number}"), true));
        }
        planned(&RefreshSnapshot { picture: Arc::new(cluster.picture()), ..offline(edits) }, true).detail.minion_tag
    };
    let own = [("config task.taskTypeConfigsMap.PurgeTask.minionInstanceTag", json!("ours"))];
    assert_eq!(tag(&["all", "all"], &[]).as_deref(), Some("all"));
    assert_eq!(tag(&["theirs", "ours"], &own).as_deref(), Some("ours"));
    assert_eq!(tag(&["theirs", "ours"], &[]), None);
}

#[test]
fn another_topic_must_have_the_tables_offsets() {
    let topic = |name| {
        ("config tableIndexConfig.streamConfigs", json!({"streamType": "kafka", "stream.kafka.topic.name": name}))
    };
    let log = |earliest, latest| Ok(BTreeMap::from([(0, Retained { earliest, latest })]));
    let found = |new| {
        let mut seen = snapshot(edited(&live(TableType::Realtime), &[topic("old")]), &[topic("new")], 0);
        let positions =
            vec![Position { partition: 0, last_row_at: None, server: "a".into(), offset: Some(50), latest: None }];
        seen.halves[0].stream_move = Some(StreamMove { positions, old: log(0, 50), new });
        let findings = planned(&seen, false).review.checks.findings;
        Vec::from_iter(findings.iter().map(|finding| format!("{:?} {}", finding.level, finding.code.as_str())))
    };
    assert_eq!(found(log(0, 50)), ["Warning refresh.other_topic"]);
    for unusable in [log(0, 49), log(51, 90), Err(Unread::because("There is no such topic."))] {
        assert_eq!(found(unusable), ["Blocker refresh.stream_unusable"]);
    }
}

//! The decisions that keep a recovery from doubling rows, leaking a secret or passing with other answers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    deleted::{DeletedArchive, contradictions, last_deletion},
    lost::{LivingTable, Names, no_longer_lost, sort},
    recover::{RecoverIntent, is_scratch_name},
    *,
};
use crate::{
    Time,
    checks::answers::{Reading, SegmentReading},
    model::{
        Definition, DeletedFile, Segment, SegmentListing, SegmentStatus, TableConfig,
        TableType::{self, Offline, Realtime},
    },
    operations::copy::{CopyIntent, Manifest},
    receipt::Outcome,
};

const DAY: i64 = 86_400_000;

fn day(number: i64) -> Time {
    Time::from_timestamp_millis((1000 + number) * DAY).unwrap()
}

fn pushed(name: &str, number: i64) -> Segment {
    let start = day(number).timestamp_millis();
    let (start_millis, end_millis) = (Some(start), Some(start + DAY - 1));
    Segment { name: name.into(), crc: Some(1), rows: Some(10), start_millis, end_millis, ..Segment::default() }
}

fn consumed(sequence: u32, start: u64, end: Option<u64>) -> Segment {
    let status = if end.is_some() { SegmentStatus::Done } else { SegmentStatus::InProgress };
    Segment { status, start_offset: Some(start), end_offset: end, ..pushed(&format!("t__0__{sequence}__x"), 1) }
}

fn table(kind: TableType, config: Value, segments: &[Segment]) -> LivingTable {
    LivingTable {
        definition: Definition { schema: json!({}), configs: [(kind, TableConfig(config))].into() },
        created: BTreeMap::new(),
        halves: [(kind, SegmentListing { segments: segments.to_vec(), ..SegmentListing::default() })].into(),
        without_file: Vec::new(),
    }
}

fn saved(table: &LivingTable) -> (Contents, Secrets) {
    Contents::new(&table.definition, Manifest::pin(&table.halves, &table.definition, &CopyIntent::default()))
}

fn names(names: &Names) -> Vec<&str> {
    names.iter().map(|(_, name)| name.as_str()).collect()
}

#[test]
fn only_a_segment_that_nothing_accounts_for_is_lost() {
    let before =
        [pushed("expired", 1), pushed("lost", 50), pushed("merged", 60), pushed("repushed", 70), pushed("kept", 80)];
    let (contents, _) = saved(&table(Offline, json!({}), &before));
    let retention = json!({"segmentsConfig": {"retentionTimeUnit": "DAYS", "retentionTimeValue": "60"}});
    let after = [pushed("merger", 60), Segment { crc: Some(2), ..pushed("repushed", 70) }, pushed("kept", 80)];
    let living = table(Offline, retention, &after);
    let sorted = sort(&contents, &living, &[], day(100));
    assert_eq!(
        [&sorted.lost, &sorted.doubtful, &sorted.superseded].map(names),
        [vec!["lost"], vec!["merged"], vec!["expired", "repushed"]]
    );
    assert_eq!(names(&sort(&contents, &living, &["merged".into(), "repushed".into()], day(100)).lost), ["merged"]);
}

#[test]
fn a_consumed_segment_stays_out_if_the_table_has_its_offsets_or_would_go_on_from_it() {
    let (contents, _) = saved(&table(Realtime, json!({}), &[consumed(0, 0, Some(10)), consumed(1, 10, Some(20))]));
    let lost = |living: &[Segment]| sort(&contents, &table(Realtime, json!({}), living), &[], day(2)).lost;
    assert_eq!(names(&lost(&[consumed(2, 20, None)])), ["t__0__0__x", "t__0__1__x"]);
    assert_eq!(names(&lost(&[consumed(2, 10, None)])), ["t__0__0__x"], "it reads those offsets again");
    assert_eq!(names(&lost(&[consumed(0, 0, Some(10))])), [""; 0], "the partition would go on from it");
}

#[test]
fn a_push_since_the_plan_stops_a_recovery_and_its_own_uploads_do_not() {
    let (contents, _) = saved(&table(Offline, json!({}), &[pushed("a", 1), pushed("b", 2)]));
    let planned = Names::from([(Offline, "a".into()), (Offline, "b".into())]);
    let in_the_way = |living: &[Segment]| {
        no_longer_lost(
            &contents,
            &[("a_too".into(), Some(1))].into(),
            table(Offline, json!({}), living),
            &planned,
            &[],
            day(3),
        )
    };
    assert_eq!(in_the_way(&[pushed("a", 1)]), [""; 0]);
    assert_eq!(in_the_way(&[pushed("a_too", 1)]), [""; 0], "the snapshot has both for that day");
    assert_eq!(in_the_way(&[pushed("a", 1), pushed("b", 2), pushed("b_again", 2)]), ["b"]);
    assert_eq!(in_the_way(&[Segment { crc: Some(2), ..pushed("a", 1) }]), ["a"]);
}

#[test]
fn contents_hold_no_secret_and_get_it_back_from_the_key_or_the_user() {
    let segment = Segment { custom_map: Some(r#"{"token": "hunter2", "input": "day"}"#.into()), ..pushed("a", 1) };
    let living = table(Offline, json!({"metadata": {"a/password": "hunter2"}}), &[segment]);
    let (contents, secrets) = saved(&living);
    assert!(contents.hides(&secrets) && !json!(contents).to_string().contains("hunter2"));

    let fill = |sealed, key: &str| fill_secrets(&contents.definition, sealed, &[(key.into(), "hunter2".into())].into());
    let pointer = &missing_secrets(&contents.definition)[0];
    assert_eq!(fill(None, pointer).as_ref(), Ok(&living.definition));
    assert_eq!(fill_secrets(&contents.definition, Some(&secrets), &BTreeMap::new()), Ok(living.definition));
    assert!(fill(None, "hunter2").is_err_and(|error| error.contains(pointer) && !error.contains("hunter2")));
    assert_eq!(contents.custom_map(Offline, "a", None).unwrap(), r#"{"input":"day"}"#);
    assert!(contents.custom_map(Offline, "a", Some(&secrets)).unwrap().contains("hunter2"));
}

#[test]
fn the_last_deletion_is_told_from_earlier_ones_and_overlaps_are_named() {
    let file = |segment: &str, minute: i64| {
        let deleted_at = day(0) + chrono::TimeDelta::minutes(minute);
        DeletedFile { path: segment.into(), segment: segment.into(), bytes: 1, deleted_at, kept_until: day(7) }
    };
    let files = vec![file("purged", 0), file("a", 0), file("a", 60), file("b", 61), file("c", 63)];
    let (last, earlier) = last_deletion(files, &table(Offline, json!({}), &[]).definition, &[]);
    assert_eq!((last, earlier), (vec![file("c", 63), file("b", 61), file("a", 60)], vec![file("purged", 0)]));

    let (mixed, _) = saved(&table(Realtime, json!({}), &[consumed(0, 0, Some(10)), consumed(1, 5, Some(20))]));
    assert_eq!(contradictions(&mixed.pinned), ["partition 0 has offsets 5 to 9 twice"]);
}

#[test]
fn answers_pass_only_with_every_saved_segment_and_its_values() {
    let segment = SegmentReading { crc: Some(1), stored: 10, visible: 8, sums: vec![5], ..SegmentReading::default() };
    let reading =
        |segment: &SegmentReading| Reading { segments: [("a".into(), segment.clone())].into(), ..Reading::default() };
    let outcome = |found: &Reading, skipped| verify::answers("", reading(&segment), found, true, skipped).outcome;
    assert_eq!(outcome(&reading(&segment), 0), Outcome::Passed);
    assert_eq!(outcome(&Reading::default(), 0), Outcome::Failed);
    for wrong in [
        SegmentReading { crc: Some(2), ..segment.clone() },
        SegmentReading { sums: vec![6], ..segment.clone() },
        SegmentReading { stored: 9, ..segment.clone() },
        SegmentReading { visible: 7, ..segment.clone() },
    ] {
        assert_eq!(outcome(&reading(&wrong), 0), Outcome::Failed, "{wrong:?}");
    }
    let shown_again = reading(&SegmentReading { visible: 10, ..segment.clone() });
    assert_eq!([1, 2].map(|skipped| outcome(&shown_again, skipped)), [Outcome::Failed, Outcome::Passed]);
}

#[test]
fn a_drill_takes_no_name_that_somebody_chose() {
    let drill = |name: Option<&str>| {
        RecoverIntent { table: "t_OFFLINE".into(), drill: true, name: name.map(Into::into), ..RecoverIntent::default() }
            .tidied("0123456789")
    };
    assert!(is_scratch_name(drill(None).unwrap().target_table()));
    assert!(drill(Some("orders")).is_err());
}

#[test]
fn a_gap_between_archives_passes_only_if_a_snapshot_vouches_for_it() {
    let (gappy, _) = saved(&table(Realtime, json!({}), &[consumed(0, 0, Some(10)), consumed(2, 20, Some(30))]));
    let passed = || crate::receipt::Check::that("Offsets", "").is(Outcome::Passed, "");
    let checks =
        [true, false].map(|has_snapshot| stream::Skipped::default().stated_in(passed(), &gappy.pinned, has_snapshot));
    assert!(checks.iter().all(|check| check.found.contains("lacks offsets 10 to 19")));
    assert_eq!(checks.map(|check| check.outcome), [Outcome::Passed, Outcome::Unknown]);
}

fn rounding_to_days() -> Value {
    json!({"task": {"taskTypeConfigsMap": {"MergeRollupTask": {"day.roundBucketTimePeriod": "1d"}}}})
}

/// From and to an hour of the day.
fn within(segment: Segment, [from, to]: [i64; 2]) -> Segment {
    let at = |hour: i64| segment.start_millis.map(|start| start + hour * DAY / 24);
    Segment { start_millis: at(from), end_millis: at(to), ..segment }
}

#[test]
fn a_rollup_that_rounds_times_down_still_covers_its_inputs() {
    let (contents, _) = saved(&table(Offline, json!({}), &[within(pushed("late", 1), [22, 23]), pushed("next", 2)]));
    let sorted =
        sort(&contents, &table(Offline, rounding_to_days(), &[within(pushed("rollup", 1), [0, 0])]), &[], day(3));
    assert_eq!([&sorted.doubtful, &sorted.lost].map(names), [["late"], ["next"]]);
}

/// Each segment comes with when it was built. Returns what is left out, and the check of the rest.
fn without_replaced(config: Value, built: &[(Segment, i64)]) -> (Vec<String>, Outcome) {
    let definition = table(Offline, config, &[]).definition;
    let archive = |(segment, at): &(Segment, i64)| DeletedArchive {
        kind: Offline,
        segment: segment.clone(),
        created_millis: Some(1_700_000_000_000 + at),
        file: Default::default(),
    };
    let mut archives = Vec::from_iter(built.iter().map(archive));
    let left_out = replaced::take_out(&mut archives, &definition);
    let check = replaced::check(&left_out, &deleted::contents(&definition, archives).pinned, &definition);
    (left_out.names, check.outcome)
}

#[test]
fn deleted_archives_that_others_had_replaced_stay_out_and_a_doubt_is_never_passed() {
    let inputs = [(within(pushed("a", 1), [1, 2]), 0), (within(pushed("b", 1), [3, 4]), 1), (pushed("other", 2), 2)];
    let merged = |at: i64, rows| {
        let name = format!("merged_day_{}_0_t_1600000000000_1600000000009_0", 1_700_000_000_000 + at);
        (Segment { rows: Some(rows), ..pushed(&name, 1) }, at + 50)
    };
    let with = |more: &[(Segment, i64)]| without_replaced(json!({}), &[&inputs, more].concat());
    let both = || vec!["a".to_owned(), "b".to_owned()];
    assert_eq!(with(&[]), (vec![], Outcome::Passed));
    assert_eq!(with(&[merged(10, 20)]), (both(), Outcome::Passed));
    assert_eq!(with(&[merged(10, 12), merged(11, 8)]), (both(), Outcome::Passed), "two tasks of one round");
    assert_eq!(with(&[merged(10, 12)]), (both(), Outcome::Unknown), "a rollup, or half a merge");
    assert_eq!(with(&[(pushed("by_hand", 1), 9)]), (vec![], Outcome::Unknown));
    let rounded = (within(merged(10, 20).0, [0, 0]), 60);
    assert_eq!(without_replaced(rounding_to_days(), &[&inputs[..], &[rounded]].concat()), (both(), Outcome::Passed));

    let consistent = json!({"ingestionConfig": {"batchIngestionConfig": {"consistentDataPush": true}}});
    let pushes = [(pushed("t_1700000000000_0", 1), 5), (pushed("t_1700000000100_0", 9), 105)];
    assert_eq!(without_replaced(consistent, &pushes), (vec!["t_1700000000000_0".to_owned()], Outcome::Passed));
}

#[test]
fn a_topic_must_reach_the_rows_that_were_only_consumed() {
    let (contents, _) = saved(&table(Realtime, json!({}), &[consumed(0, 0, Some(10)), consumed(1, 10, None)]));
    let is_other = |latest| {
        let retained = [(0, crate::model::Retained { earliest: 0, latest })].into();
        stream::other_topic(&contents.pinned.partitions, &[(0, 50)].into(), &retained).is_some()
    };
    assert_eq!([9, 12, 49, 50].map(is_other), [true, true, true, false]);
}

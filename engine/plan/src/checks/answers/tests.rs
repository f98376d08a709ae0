use std::time::Duration;

use super::*;
use crate::{
    Time,
    model::{ColumnShape, Definition, Segment, SegmentStatus, Shape, TableConfig, TableType, digest::Digest},
    receipt::Outcome::{self, Failed, Passed, Unknown},
};

fn reading() -> Reading {
    let finished =
        |sum| SegmentReading { crc: Some(1), stored: 10, visible: 10, sums: vec![sum], ..Default::default() };
    let partly = SegmentReading { visible: 4, visible_digest: Some(Digest { rows: 4, sum: 9 }), ..finished(2) };
    let open = SegmentReading { is_open: true, stored: 3, visible: 3, ..Default::default() };
    let segments = [("a", finished(1)), ("b", partly), ("open", open)].map(|(name, segment)| (name.into(), segment));
    Reading { segments: segments.into(), ..Reading::default() }
}

fn outcome(first: &Reading, change: Change, is_upsert: bool, edit: impl FnOnce(&mut Reading)) -> Outcome {
    let mut second = reading();
    edit(&mut second);
    Sameness { first, second: &second, change, is_upsert, labels: ["before", "after"] }.check(String::new()).outcome
}

fn segment<'a>(reading: &'a mut Reading, name: &str) -> &'a mut SegmentReading {
    reading.segments.get_mut(name).unwrap()
}

#[test]
fn any_other_answer_fails() {
    let edits: [fn(&mut Reading); 7] = [
        |after| segment(after, "a").sums[0] += 1,
        |after| segment(after, "a").stored += 1,
        |after| segment(after, "a").stored -= 1,
        |after| segment(after, "a").visible -= 1,
        |after| segment(after, "b").visible += 1,
        |after| segment(after, "b").visible_digest = Some(Digest { rows: 4, sum: 8 }),
        |after| segment(after, "open").stored -= 1,
    ];
    for is_upsert in [false, true] {
        assert_eq!(outcome(&reading(), Change::SameFiles, is_upsert, |_| ()), Passed);
        for (number, edit) in edits.into_iter().enumerate() {
            assert_eq!(outcome(&reading(), Change::SameFiles, is_upsert, edit), Failed, "{number} {is_upsert}");
        }
    }
}

/// The outcome when the replicas of the finished or the consuming segment give these digests. Each is rows and a sum.
fn outcome_of_replicas(name: &str, answers: &[(u64, i64)]) -> (Outcome, bool) {
    let mut before = reading();
    before.fix_first_rows();
    segment(&mut before, "open").sums = vec![1];
    let mut after = before.clone();
    segment(&mut after, "open").stored += 50;
    segment(&mut after, name).forget_digests();
    segment(&mut after, name).add_sum(&Vec::from_iter(answers.iter().map(|&(rows, sum)| Digest { rows, sum })), true);
    let labels = ["before", "after"];
    let sameness = Sameness { first: &before, second: &after, change: Change::SameFiles, is_upsert: false, labels };
    (sameness.check(String::new()).outcome, sameness.has_other_values())
}

#[test]
fn one_odd_replica_fails_and_only_its_number_of_rows_is_waited_for() {
    for (name, rows) in [("a", 10), ("open", 3)] {
        assert_eq!(outcome_of_replicas(name, &[(rows, 1), (rows, 1)]), (Passed, false));
        for odd in [[(rows, 1), (rows, 2)], [(rows, 2), (rows, 1)], [(rows, 2), (rows, 2)]] {
            assert_eq!(outcome_of_replicas(name, &odd), (Failed, true), "{name} {odd:?}");
        }
        for odd in [(0, 0), (rows - 1, 7), (rows * 2, 2)] {
            assert_eq!(outcome_of_replicas(name, &[(rows, 1), odd]), (Failed, false), "{name} {odd:?}");
            assert_eq!(outcome_of_replicas(name, &[odd]), (Failed, false), "{name} {odd:?}");
        }
    }
}

#[test]
fn a_segment_that_was_sorted_with_more_rows_leaves_the_sample() {
    let has_digest = |status, rows| {
        let mut after = reading();
        after.fix_first_rows();
        segment(&mut after, "open").sums = vec![1];
        after.forget_sorted(&[Segment { name: "open".into(), status, rows, ..Segment::default() }]);
        !segment(&mut after, "open").sums.is_empty()
    };
    assert!(has_digest(SegmentStatus::InProgress, None) && has_digest(SegmentStatus::Done, Some(3)));
    assert!(!has_digest(SegmentStatus::Done, Some(4)));
}

#[test]
fn arriving_rows_explain_only_as_many_hidden_ones() {
    let superseded = |hidden: u64| {
        outcome(&reading(), Change::SameFiles, true, |after| {
            segment(after, "open").stored += 2;
            segment(after, "a").visible -= hidden;
        })
    };
    assert_eq!([superseded(2), superseded(3)], [Passed, Failed]);
}

#[test]
fn a_new_checksum_excuses_a_segment_only_if_the_job_made_none() {
    let replace = |after: &mut Reading| *segment(after, "a") = SegmentReading { crc: Some(2), ..Default::default() };
    assert_eq!(outcome(&reading(), Change::SameFiles, false, replace), Passed);
    assert_eq!(outcome(&reading(), Change::Rebuilt, false, replace), Failed);
}

#[test]
fn a_table_that_could_not_be_read_before_is_unknown_after() {
    let unread = Reading { silence: Some(Silence::Unread("A server is frozen.".into())), ..reading() };
    assert_eq!(outcome(&unread, Change::SameFiles, false, |_| ()), Unknown);
    assert_eq!(outcome(&unread, Change::SameFiles, false, |after| segment(after, "a").stored = 0), Failed);
}

#[test]
fn a_sample_is_spread_over_partitions_and_time() {
    let segment = |at: i64| Segment {
        name: format!("t__{}__{}__20260101T0000Z", at % 4, at / 4),
        rows: Some(100),
        end_millis: Some(at / 4),
        ..Segment::default()
    };
    let segments = Vec::from_iter((0..400).map(segment));
    assert_eq!(sample(&segments, 1.0).len(), 400);
    let chosen = sample(&segments, 0.125);
    assert_eq!(chosen.len(), 50);
    for partition in 0..4 {
        let of_partition = segments.iter().skip(partition).step_by(4).filter(|segment| chosen.contains(&segment.name));
        let times = Vec::from_iter(of_partition.filter_map(|segment| segment.end_millis));
        assert!(times[0] < 10 && times[times.len() - 1] > 90, "{times:?}");
    }
}

#[test]
fn a_scan_rests_longer_for_as_long_as_the_table_is_slow() {
    let usual = Duration::from_millis(20);
    let mut rest = 0;
    let rests = [30, 900, 900, 900, 30, 30, 30].map(|millis| {
        rest = next_rest(rest, usual, Duration::from_millis(millis));
        rest
    });
    assert_eq!(rests, [0, 1, 2, 4, 2, 1, 0]);
}

#[test]
fn one_short_answer_is_harm_and_one_failure_is_not() {
    let mut probes = Probes::default();
    assert_eq!(probes.check(false).outcome, Unknown);
    let fail = |probes: &mut Probes| probes.record("t", &Probe::Failed(String::new()), Time::UNIX_EPOCH, 1);
    fail(&mut probes);
    assert_eq!(probes.harm(false), None);
    (0..4).for_each(|_| fail(&mut probes));
    assert!(probes.harm(false).is_some() && probes.harm(true).is_none());

    probes.accept_harm();
    probes.record("t", &Probe::Wrong { found: 1, expected: 2 }, Time::UNIX_EPOCH, 1);
    assert!(probes.harm(true).is_some());
    assert_eq!([probes.check(false).outcome, probes.check(true).outcome], [Failed, Passed]);
}

#[test]
fn a_consumer_that_catches_up_is_on_the_receipt_and_stops_nothing() {
    let mut probes = Probes::default();
    for probe in [Probe::Whole, Probe::Behind] {
        probes.record("t", &probe, Time::UNIX_EPOCH, 1);
    }
    assert_eq!(probes.harm(false), None);
    assert_eq!(probes.check(false).found, "1 of 2 probes lacked the newest rows while a consumer caught up");
}

#[test]
fn the_points_of_a_long_job_stay_few_and_keep_its_slowest_probe() {
    let mut probes = Probes::default();
    for second in 0..100_000 {
        let at = Time::from_timestamp(second, 0).unwrap();
        probes.record("t", &Probe::Whole, at, if second == 777 { 900 } else { 5 });
    }
    assert!(probes.points.len() <= 240 && probes.points.iter().any(|point| point.milliseconds == 900));
}

#[test]
fn a_replica_that_is_still_in_memory_lacks_no_column() {
    let columns = ["a", "b"].map(|name| serde_json::json!({"name": name, "dataType": "INT"}));
    let definition = Definition {
        schema: serde_json::json!({"dimensionFieldSpecs": columns}),
        configs: [(TableType::Realtime, TableConfig(serde_json::json!({})))].into(),
    };
    let filled = |listed: &[&str]| {
        let columns = listed.iter().map(|name| (name.to_string(), ColumnShape::default())).collect();
        let shape = Shape { columns, ..Shape::default() };
        filled_by_servers(&definition, TableType::Realtime, &shape).map(|filled| filled.len())
    };
    assert_eq!([filled(&["a", "b"]), filled(&["a"]), filled(&[])], [Some(0), Some(1), None]);
}

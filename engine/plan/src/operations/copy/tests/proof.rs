use super::{verify::*, *};
use crate::{
    receipt::{Check, Outcome::*},
    seen::{Seen, Unread},
};

/// The target after an exact copy: history, anchors, a commit of its own and a consuming segment.
fn exact() -> Vec<Segment> {
    let first =
        [done(0, 0, 0, 100), done(0, 1, 100, 250), done(0, 2, 250, 250), done(0, 3, 250, 300), consuming(0, 4, 300)];
    first.into_iter().chain([done(1, 1, 7, 7), done(1, 2, 7, 50), consuming(1, 3, 50)]).collect()
}

fn judged(found: Seen<Vec<Segment>>, retention_days: Option<i64>, check: impl Fn(&CopiedHalf) -> Check) -> Check {
    let manifest = &World::new().manifest();
    let anchors = &anchor::anchors(manifest, "orders", &[done(0, 0, 900, 900), done(1, 0, 900, 900)], now()).unwrap();
    let retention_millis = retention_days.map(|days| days * DAY);
    check(&CopiedHalf {
        kind: TableType::Realtime,
        target_table: "orders",
        manifest,
        anchors,
        retention_millis,
        found: &found,
        now: now(),
    })
}

fn after(change: impl FnOnce(&mut Vec<Segment>)) -> [crate::receipt::Outcome; 3] {
    let mut found = exact();
    change(&mut found);
    let checks: [fn(&CopiedHalf) -> Check; 3] =
        [|h| h.segments(), |h| h.offsets(), |h| commits(h.anchors, h.found, false)];
    checks.map(|check| judged(Ok(found.clone()), None, check).outcome)
}

#[test]
fn each_kind_of_damage_fails_its_check() {
    assert_eq!(after(|_| {}), [Passed, Passed, Passed]);
    assert_eq!(after(|found| drop(found.remove(0))), [Failed, Failed, Passed], "oldest segment lost");
    assert_eq!(after(|found| found[1].crc = Some(-1)), [Failed, Passed, Passed], "other contents");
    assert_eq!(after(|found| found[3].start_offset = Some(260)), [Passed, Failed, Passed], "skipped rows");
    assert_eq!(
        after(|found| found.push(Segment { name: "orders__0__2__x".into(), ..done(0, 2, 250, 280) }))[1],
        Failed,
        "doubled"
    );
    assert_eq!(after(|found| found.push(Segment::default()))[0], Failed, "a stranger");
    assert_eq!(after(|found| drop(found.pop())), [Passed, Failed, Passed], "not consuming");
    assert_eq!(after(|found| found[3].rows = Some(0)), [Passed, Passed, Failed], "still filtering");
}

#[test]
fn a_message_that_kafka_has_dropped_needs_a_row_on_the_target() {
    // Partition 0 starts at 250, and has committed up to 300.
    let messages = |rows: u64, earliest: Option<u64>| {
        let mut found = exact();
        found[3].rows = Some(rows);
        let logs = earliest.map(|earliest| [(0, crate::model::Retained { earliest, latest: 400 })].into());
        let retained = logs.ok_or(Unread::because("Kafka is down."));
        judged(Ok(found), None, |half| skipped::check(half.anchors, half.found, &retained))
    };
    let kafka = [Some(250), Some(251), Some(300), Some(301), None];
    assert_eq!(kafka.map(|earliest| messages(50, earliest).outcome), [Passed, Passed, Passed, Unknown, Passed]);
    assert_eq!(kafka.map(|earliest| messages(30, earliest).outcome), [Passed, Unknown, Unknown, Unknown, Unknown]);
    assert_eq!(
        messages(30, Some(270)).found,
        "The target may have skipped offsets of partition 0 from 250 to 269, which Kafka has dropped."
    );
    assert_eq!(
        messages(30, None).found,
        "The target may have skipped offsets of partition 0 from 250 on. Kafka is down."
    );
}

#[test]
fn what_retention_purged_is_excused_and_said() {
    let without_oldest = || Ok(exact().split_off(1));
    assert_eq!(
        judged(without_oldest(), Some(9), |half| half.segments()).found,
        "1 segment, all CRCs equal; retention has purged 1"
    );
    assert_eq!(judged(without_oldest(), Some(9), |half| half.offsets()).outcome, Passed);
    assert_eq!(judged(without_oldest(), Some(10), |half| half.segments()).outcome, Failed);
}

#[test]
fn what_cannot_be_read_is_unknown() {
    assert_eq!(judged(Err(Unread::because("down")), None, |half| half.segments()).outcome, Unknown);
    assert_eq!(judged(Ok(exact()), None, |half| half.rows(&Err(Unread::because("down")), false)).outcome, Unknown);
}

#[test]
fn rows_must_agree_segment_by_segment() {
    let counts = |rows: [u64; 2]| -> RowCounts { exact().into_iter().map(|segment| segment.name).zip(rows).collect() };
    let outcome =
        |target| judged(Ok(exact()), None, |half| half.rows(&Ok((counts([100, 150]), counts(target))), false)).outcome;
    assert_eq!([outcome([100, 150]), outcome([150, 100]), outcome([100, 0])], [Passed, Failed, Failed]);
}

#[test]
fn a_verified_copy_is_damaged_by_a_lost_changed_or_silent_segment_and_not_by_a_new_one() {
    let brought = exact().into_iter().map(|segment| (segment.name, segment.crc)).collect();
    let damage = |change: fn(&mut Vec<Segment>), rows: [u64; 2]| {
        let counts: RowCounts = exact().into_iter().map(|segment| segment.name).zip(rows).collect();
        let mut found = exact();
        change(&mut found);
        let count =
            |half: &CopiedHalf| Check::that("", "").is(Passed, half.damage(&brought, &counts).len().to_string());
        judged(Ok(found), None, count).found
    };
    assert_eq!(damage(|found| found.push(Segment::default()), [100, 150]), "0");
    assert_eq!(damage(|found| drop(found.remove(0)), [100, 150]), "1");
    assert_eq!(damage(|found| found[1].crc = Some(-1), [100, 150]), "1");
    assert_eq!(damage(|_| {}, [100, 0]), "1");
}

#[test]
fn a_parking_filter_left_in_place_fails() {
    let planned = World::new().source.definition;
    let mut found = planned.clone();
    found.configs.values_mut().for_each(|config| config.set(&["isDimTable"], false));
    assert_eq!(definition(&planned, &Ok(Some(found.clone())), &[]).outcome, Passed, "Pinot adds defaults");
    found.configs.values_mut().for_each(|config| *config = anchor::parked(config));
    assert_eq!(definition(&planned, &Ok(Some(found)), &[]).outcome, Failed);
}

#[test]
fn consumed_rows_that_differ_fail_and_unread_ones_are_unknown() {
    let answers = |only_on| Ok(crate::checks::compare::Answers { only_on, ..Default::default() });
    let looks = [answers([0, 0]), answers([0, 1]), Err(Unread::because("down"))];
    assert_eq!(looks.map(|look| consumed_rows("", &look).outcome), [Passed, Failed, Unknown]);
}

#[test]
fn a_topic_that_ends_later_for_the_target_is_in_another_kafka() {
    let placeholder =
        [Segment { name: "t__0__0__20260101T0000Z".into(), start_offset: Some(50), ..Segment::default() }];
    let is_refused = |latest| {
        let position = crate::picture::Position {
            partition: 0,
            last_row_at: None,
            server: String::new(),
            offset: Some(10),
            latest,
        };
        another_kafka(&placeholder, &[position]).is_some()
    };
    assert_eq!([Some(49), Some(50), Some(51), None].map(is_refused), [true, false, false, false]);
}

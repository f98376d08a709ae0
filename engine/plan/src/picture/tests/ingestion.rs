//! The words for a table that does not take in all its rows.

use super::*;
use crate::model::{Retained, StreamFacts, Unconsumed};

const BOTH: &str = "a=CONSUMING,b=CONSUMING";

/// Partition 0 has a finished segment of offsets 0 to 99, and then this one.
fn stream(newest: &str, start: u64) -> Cluster {
    let layout = format!("t__0__0__x:a,b {newest}");
    let mut cluster = Cluster::with(&layout, &layout);
    let done = json!({"segment.realtime.status": "DONE", "segment.realtime.startOffset": 0, "segment.realtime.endOffset": 100});
    cluster.record("t__0__0__x", done);
    let open = json!({"segment.realtime.status": "IN_PROGRESS", "segment.realtime.startOffset": start, "segment.flush.threshold.size": 50});
    cluster.record("t__0__1__x", open);
    cluster
}

/// Every message has been a row, long ago.
fn report(cluster: &mut Cluster, second: i64, offset: u64, latest: Option<u64>) -> Health {
    report_with(cluster, second, offset, latest, Some(at(offset as i64 - 10_000)))
}

fn report_with(
    cluster: &mut Cluster,
    second: i64,
    offset: u64,
    latest: Option<u64>,
    last_row_at: Option<Time>,
) -> Health {
    let position = Position { partition: 0, last_row_at, server: "a".into(), offset: Some(offset), latest };
    cluster.0.apply(Update::Consumers(TABLE.into(), Ok(vec![position])), at(second));
    cluster.picture().tables[0].health()
}

fn titles(cluster: &mut Cluster) -> Vec<String> {
    cluster.picture().concerns().into_iter().map(|concern| concern.title).collect()
}

#[test]
fn a_table_is_healthy_only_once_its_consumers_are_seen_to_keep_up() {
    let mut cluster = stream(&format!("t__0__1__x:{BOTH}"), 100);
    assert_eq!(cluster.picture().tables[0].health(), Health::Unknown);
    assert_eq!(report(&mut cluster, 0, 110, None), Health::Unknown, "nobody knows where the stream ends");
    let behind =
        [(15, 120), (30, 121), (45, 121)].map(|(second, offset)| report(&mut cluster, second, offset, Some(900)));
    assert_eq!(behind, [Health::Healthy; 3]);
    assert_eq!(
        (report(&mut cluster, 60, 121, Some(900)), cluster.codes()),
        (Health::Stuck, vec!["table.stuck".to_owned()])
    );
    report(&mut cluster, 70, 140, Some(900));
    assert!(!cluster.picture().tables[0].ingestion.is_in_doubt, "it has moved");
    report(&mut cluster, 75, 150, Some(900));
    report(&mut cluster, 105, 150, Some(900));
    assert_eq!(cluster.codes(), ["table.no_commit"]);
    assert_eq!([120, 900].map(|second| report(&mut cluster, second, 899, Some(900))), [Health::Healthy; 2]);
}

#[test]
fn what_no_segment_has_is_counted_before_and_after_it_is_skipped() {
    let mut skipped = stream(&format!("t__0__1__x:{BOTH}"), 130);
    assert_eq!(report(&mut skipped, 0, 130, Some(130)), Health::Gap);
    assert_eq!(titles(&mut skipped), ["t_REALTIME lacks 30 messages of its stream"]);

    let mut stopped = stream("", 0);
    let mut with_earliest = |earliest| {
        let log = Unconsumed { from: 100, log: Retained { earliest, latest: 1000 }, first_at: None, oldest_at: None };
        stopped.apply(Update::Stream(
            TABLE.into(),
            Ok(StreamFacts { partitions: [0].into(), unconsumed: [(0, log)].into() }),
        ));
        stopped.codes().split_off(1)
    };
    assert!(with_earliest(0).is_empty());
    assert_eq!([with_earliest(90), with_earliest(130)], [["table.expiring"], ["table.expired"]]);
    assert_eq!(titles(&mut stopped)[0], "Nothing consumes partition 0 of t_REALTIME");
}

#[test]
fn a_cluster_with_no_controller_is_not_calm_and_a_drop_is_noticed_once() {
    let mut cluster = stream(&format!("t__0__1__x:{BOTH}"), 100);
    report(&mut cluster, 0, 100, Some(100));
    let is_calm = |picture: Picture| picture.status(picture.concerns()).is_calm();
    assert!(is_calm(cluster.picture()));
    cluster.apply(Update::Live("Controller_1".into(), false));
    assert!(!is_calm(cluster.picture()));

    cluster.apply(Update::Ideal(TABLE.into(), None));
    cluster.apply(Update::Config(TABLE.into(), None));
    cluster.picture();
    cluster.picture();
    assert_eq!(
        Vec::from_iter(cluster.0.take_losses().iter().map(|loss| loss.concern().title)),
        ["t_REALTIME has been dropped"]
    );
}

#[test]
fn a_consumer_that_keeps_up_and_stores_nothing_is_losing_rows() {
    let mut cluster = stream(&format!("t__0__1__x:{BOTH}"), 100);
    let healths = [(0, 100), (45, 400), (90, 700)]
        .map(|(second, offset)| report_with(&mut cluster, second, offset, Some(offset), None));
    assert_eq!(healths, [Health::Healthy, Health::Healthy, Health::Gap]);
    assert_eq!(cluster.codes(), ["table.no_rows"]);
}

#[test]
fn a_dead_segment_that_marks_a_gap_is_not_offered_for_removal() {
    let codes = |start| {
        let mut cluster = stream(&format!("t__0__1__x:a=OFFLINE t__0__2__x:{BOTH}"), 100);
        cluster.record(
            "t__0__2__x",
            json!({"segment.realtime.status": "IN_PROGRESS", "segment.realtime.startOffset": start}),
        );
        report(&mut cluster, 0, start, Some(start));
        cluster.codes()
    };
    assert_eq!([codes(100), codes(500)], [["table.dead_segments"], ["table.gap"]]);
}

use serde_json::json;

use super::{verify::*, *};
use crate::{
    checks::partitions::Partition,
    model::{Fault, Retained, SegmentFault, Unconsumed},
    picture::tests::{Cluster, TABLE},
    receipt::Outcome,
    seen::Unread,
};

const BOTH: &str = "a=CONSUMING,b=CONSUMING";

fn done(cluster: &mut Cluster, segment: &str, offsets: [u64; 2]) {
    let fields = json!({
        "segment.realtime.status": "DONE", "segment.total.docs": offsets[1] - offsets[0],
        "segment.realtime.startOffset": offsets[0], "segment.realtime.endOffset": offsets[1],
    });
    cluster.record(segment, fields);
}

fn open(cluster: &mut Cluster, segment: &str, start: u64) {
    cluster.record(segment, json!({"segment.realtime.status": "IN_PROGRESS", "segment.realtime.startOffset": start}));
}

fn kafka(earliest: u64) -> Seen<StreamFacts> {
    let log = Unconsumed { from: 0, log: Retained { earliest, latest: 500 }, first_at: None, oldest_at: None };
    Ok(StreamFacts { partitions: [0].into(), unconsumed: [(0, log)].into() })
}

fn planned(
    cluster: &mut Cluster,
    stream: Seen<StreamFacts>,
    faults: &[(&str, Fault)],
    discard: bool,
) -> Planned<RepairDetail> {
    let picture = cluster.picture();
    let table = picture.table(TABLE).unwrap();
    let faults = faults.iter().map(|(segment, fault)| SegmentFault {
        segment: (*segment).into(),
        crc: None,
        fault: fault.clone(),
    });
    let seen = Snapshot {
        picture: &picture,
        table,
        config: table.config.as_ref().unwrap(),
        segments: table.segments.as_ref().unwrap(),
        stream,
        examination: Examination { faults: faults.collect(), ..Examination::default() },
        is_wholly_examined: true,
    };
    plan(Goal::Repair, &RepairIntent { cluster: "east".into(), table: "t".into(), discard }, &[seen])
}

fn steps(planned: &Planned<RepairDetail>) -> Vec<&str> {
    let keys = planned.review.steps.iter().map(|step| step.key.split(':').next().unwrap());
    keys.filter(|key| !["note", "verify"].contains(key)).collect()
}

fn codes(planned: &Planned<RepairDetail>, level: Level) -> Vec<&str> {
    planned.review.checks.at(level).map(|finding| &*finding.code).collect()
}

fn given_up() -> Cluster {
    let mut cluster = Cluster::with("t__0__0__x:a,b t__0__1__x:a=OFFLINE,b=OFFLINE", "t__0__0__x:a,b");
    done(&mut cluster, "t__0__0__x", [0, 100]);
    open(&mut cluster, "t__0__1__x", 100);
    cluster
}

#[test]
fn a_restart_that_skips_messages_needs_their_count_and_one_that_cannot_tell_warns() {
    let clean = planned(&mut given_up(), kafka(100), &[], false);
    assert_eq!((steps(&clean), &clean.review.confirmation), (vec!["restart", "catch-up", "sweep"], &None));
    assert_eq!(clean.review.checks.findings, []);
    assert_eq!(planned(&mut given_up(), kafka(130), &[], false).review.confirmation.as_deref(), Some("30"));
    let blind = planned(&mut given_up(), Err(Unread::because("No answer.")), &[], false);
    assert_eq!(codes(&blind, Level::Warning), ["repair.stream_unknown"]);
}

#[test]
fn an_archive_comes_back_only_from_a_replica_that_nothing_speaks_against() {
    let missing = || Fault::BadArchive { problem: "is missing".into() };
    let odd = |surplus_rows| Fault::OddReplicas { servers: vec!["b".into()], surplus_rows };
    let plan = |view: &str, faults: &[(&str, Fault)], discard| {
        let mut cluster = Cluster::with(&format!("s:a,b t__0__0__x:{BOTH}"), &format!("s:{view} t__0__0__x:{BOTH}"));
        done(&mut cluster, "s", [0, 70]);
        open(&mut cluster, "t__0__0__x", 0);
        planned(&mut cluster, kafka(0), faults, discard)
    };
    assert_eq!(steps(&plan("a,b=ERROR", &[("s", missing())], false)), ["refill", "reset"]);
    assert!(
        codes(&plan("a,b", &[("s", missing()), ("s", odd(0))], true), Level::Blocker).contains(&"repair.unrecoverable")
    );
    assert_eq!(plan("a,b", &[("s", odd(0))], false).detail.halves[0].refetches[0].servers, ["b"]);
    assert_eq!(plan("a,b", &[("s", odd(5))], false).review.confirmation.as_deref(), Some("5"));

    let nowhere = "a=ERROR,b=ERROR";
    assert!(codes(&plan(nowhere, &[("s", missing())], false), Level::Blocker).contains(&"repair.unrecoverable"));
    assert_eq!(plan(nowhere, &[("s", missing())], true).review.confirmation.as_deref(), Some("70"));
    assert!(steps(&plan("a=ERROR", &[("s", missing())], true)).is_empty(), "b may still have it");
}

#[test]
fn a_successor_that_skips_or_repeats_messages_fails_the_receipt() {
    let partitions = |cluster: &mut Cluster| Partition::all(cluster.picture().tables[0].segments.as_ref().unwrap());
    let before = Before::of(&[], &partitions(&mut given_up()));
    let outcome = |start, skipped_messages| {
        let mut cluster = given_up();
        let layout = format!("t__0__0__x:a,b t__0__1__x:a=OFFLINE t__0__2__x:{BOTH}");
        cluster.table(TABLE, &layout, &layout);
        open(&mut cluster, "t__0__2__x", start);
        offsets(&Remedies { skipped_messages, ..Remedies::default() }, &before, &partitions(&mut cluster)).outcome
    };
    assert_eq!([outcome(100, 0), outcome(130, 30)], [Outcome::Passed; 2]);
    assert_eq!([outcome(101, 0), outcome(131, 30), outcome(99, 30)], [Outcome::Failed; 3]);
}

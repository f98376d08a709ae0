use serde_json::json;

use super::*;
use crate::{
    checks::moves::{stall::*, *},
    finding::Level,
    model::{Backlog, InstanceState, Pulse, TableConfig, options::*},
    picture::{
        Update,
        tests::{Cluster, TABLE, at, layout},
    },
    receipt::Outcome,
};

fn cluster(placed: &str) -> Cluster {
    let mut cluster = Cluster::with(placed, placed);
    for segment in layout(placed).names().iter() {
        cluster.record(segment, json!({"segment.size.in.bytes": 100, "segment.download.url": "s3://a"}));
    }
    cluster
}

fn planned(
    cluster: &mut Cluster,
    target: &str,
    options: Options,
    change: impl FnOnce(&mut RebalanceSnapshot),
) -> Planned<RebalanceDetail> {
    let picture = Arc::new(cluster.picture());
    let preview = Preview { target: layout(target), ..Preview::default() };
    let disks = ["a", "b", "c"].map(|id| (id.to_owned(), Disk { used: 0, total: 10_000 })).into();
    let previews = vec![(picture.tables[0].clone(), Ok(preview.clone()))];
    let mut seen = RebalanceSnapshot { picture, previews, other_preview: Some(preview), disks };
    change(&mut seen);
    plan(&seen, &RebalanceIntent { table: Some(TABLE.into()), options, ..RebalanceIntent::default() })
}

fn codes(cluster: &mut Cluster, target: &str, options: Options) -> Vec<String> {
    planned(cluster, target, options, |_| {}).review.checks.findings.into_iter().map(|finding| finding.code).collect()
}

#[test]
fn a_swap_needs_room_for_both_unless_disk_is_spared() {
    let mut cluster = cluster("1:a,b 2:b,c 3:a,c");
    let tight = |seen: &mut RebalanceSnapshot| seen.disks.values_mut().for_each(|disk| disk.used = 8950);
    let plan = planned(&mut cluster, "1:a,c 2:a,b 3:b,c", Options::default(), tight);
    let outlook = &plan.detail.outlook;
    assert_eq!((outlook.adds, outlook.fewest_adds, outlook.bytes, outlook.fewest_serving), (3, 0, Some(300), Some(1)));
    assert_eq!((outlook.servers[0].after().bytes, outlook.servers[0].peak_bytes), (200, 300));
    assert_eq!(plan.review.checks.findings[0].code, "rebalance.disk_full");
    let best = plan.detail.choices.iter().find(|choice| choice.recommended.is_some()).unwrap();
    assert_eq!((&*best.name, best.peak_bytes, best.steps), ("Low disk", 200, Some(2)));
}

#[test]
fn what_would_hang_or_lose_data_is_a_blocker() {
    let plain = Options::default;
    let downtime = || Options::default().with(DOWNTIME, true);
    let mut disabled = cluster("1:a,b");
    disabled.instance("c", |server| server.enabled = false);
    assert_eq!(codes(&mut disabled, "1:a,c", plain()), ["rebalance.receiver_down"]);
    assert_eq!(codes(&mut cluster("1:a,b"), "1:a,c", plain().with(FLOOR, 2)), ["rebalance.floor"]);

    let mut single = cluster("1:a");
    assert_eq!(codes(&mut single, "1:b", plain()), ["rebalance.downtime"]);
    single.record("1", json!({"segment.size.in.bytes": 1, "segment.download.url": ""}));
    for options in [plain(), downtime()] {
        assert_eq!(codes(&mut single, "1:b", options), ["rebalance.no_file", "rebalance.downtime"]);
    }

    let mut upsert = cluster("t__0__0__x:a,b t__0__1__x:a,b");
    upsert.apply(Update::Config(TABLE.into(), Some(Ok(TableConfig(json!({"upsertConfig": {"mode": "FULL"}}))))));
    assert_eq!(
        codes(&mut upsert, "t__0__0__x:a,c t__0__1__x:a,b", plain()),
        ["rebalance.split_partition", "rebalance.counts_twice"]
    );
    assert_eq!(codes(&mut upsert, "", plain().with(CONSUMING, false)), ["rebalance.split_partition"]);
    assert_eq!(codes(&mut upsert, "t__0__0__x:a,c t__0__1__x:a,c", plain()), ["rebalance.counts_twice"]);
}

#[test]
fn a_server_that_is_down_gives_up_its_replicas_only_in_downtime_mode() {
    let mut cluster = cluster("1:a,b");
    cluster.instance("b", |server| server.enabled = false);
    assert_eq!(codes(&mut cluster, "1:a,c", Options::default()), ["rebalance.donor_down"]);
    assert!(codes(&mut cluster, "1:a,c", Options::default().with(DOWNTIME, true)).is_empty());
}

#[test]
fn a_broken_replica_is_no_copy_of_a_segment() {
    let mut cluster = Cluster::with("1:a,b", "1:a=ERROR,b");
    cluster.record("1", json!({"segment.size.in.bytes": 1, "segment.download.url": ""}));
    let mut loses_it = |target, option| {
        codes(&mut cluster, target, Options::default().with(option, true)).contains(&"rebalance.no_file".to_owned())
    };
    assert!(loses_it("1:a,c", DOWNTIME) && loses_it("1:a,c", BEST_EFFORTS));
    assert!(!loses_it("1:b,c", DOWNTIME) && !loses_it("1:a,c", LOW_DISK));
}

#[test]
fn a_dedup_partition_may_be_split_by_tiers_alone() {
    let mut cluster = cluster("t__0__0__x:a,b t__0__1__x:a,b");
    let target = "t__0__0__x:a,c t__0__1__x:a,b";
    let mut config = json!({"dedupConfig": {"dedupEnabled": true}});
    for expected in [&["rebalance.split_partition"][..], &[]] {
        cluster.apply(Update::Config(TABLE.into(), Some(Ok(TableConfig(config.clone())))));
        assert_eq!(codes(&mut cluster, target, Options::default()), expected);
        config["tierConfigs"] = json!([{"name": "cold"}]);
    }
}

#[test]
fn an_empty_and_uneven_result_names_the_setting() {
    let placed: String = (0..8).map(|n| format!("{n}:a,b ")).collect();
    let checks = planned(&mut cluster(&placed), &placed, Options::default(), |_| {}).review.checks;
    let notes: Vec<_> = checks.at(Level::Note).collect();
    assert_eq!([&notes[0].code, &notes[1].code], ["rebalance.nothing", "rebalance.uneven"]);
    assert!(
        notes[1].cause.contains("b ends with 8 replicas, and c with 0")
            && notes[1].remedy.contains("realtimeCompleted")
    );
}

#[test]
fn a_drain_is_estimated_and_needs_enough_servers() {
    let mut cluster = cluster("1:a,b 2:b,c 3:a,c");
    let picture = cluster.picture();
    assert_eq!(drain::preview(&picture, &picture.tables[0], &["a"]).unwrap().target, layout("1:b,c 3:b,c"));
    cluster.instance("c", |server| server.tags.clear());
    let picture = cluster.picture();
    assert!(
        drain::preview(&picture, &picture.tables[0], &["a"]).unwrap().refusal.unwrap().starts_with("Only 1 server")
    );
}

#[test]
fn the_drain_of_a_dead_server_asks_for_the_downtime_that_its_job_may_meet() {
    let mut cluster = cluster("1:a,b 2:b,c 3:a,c");
    cluster.apply(Update::Live("a".into(), false));
    let downtime = Options::default().with(DOWNTIME, true);
    let findings = |cluster: &mut Cluster| {
        let picture = cluster.picture();
        check_table(&picture, &picture.tables[0], &drain::preview(&picture, &picture.tables[0], &["a"]), &downtime).1
    };
    assert_eq!(findings(&mut cluster), []);
    cluster.instance("d", |_| {});
    cluster.apply(Update::Live("d".into(), true));
    let warning = findings(&mut cluster).remove(0);
    assert_eq!(warning.code, "rebalance.downtime");
    assert!(!warning.remedy.contains("Turn downtime off"), "{warning:?}");
}

#[test]
fn a_rebalance_knows_the_remedies_of_moves_by_their_own_keys() {
    use crate::key::parse;
    assert_eq!(parse("enable:a"), Some(RebalanceRemedy::Move(MoveRemedy::Enable("a".to_owned()))));
    assert_eq!(parse("give_tags_back"), Some(RebalanceRemedy::GiveTagsBack));
}

#[test]
fn a_replica_in_error_is_not_progress() {
    let before = cluster("1:a,b 2:a,b 3:a,b 4:a,b").picture();
    let segments = before.tables[0].segments.as_ref().unwrap();
    let moves = Moves::between(segments, &layout("1:a,c 2:a,c 3:a,c 4:a,c"), Sizes::of(segments, Some(50)));
    let ideal = "1:a,c 2:a,c 3:a,b";
    let view = "1:a,b,c 2:a,c=ERROR 3:a,b";
    let progress = MoveProgress::of(&moves, Cluster::with(ideal, view).picture().tables[0].segments.as_ref().unwrap());
    let total = progress.total();
    assert_eq!(
        (total.added, total.bytes_added, total.errors, total.dropped, progress.fewest_serving),
        (2, 100, 1, 2, Some(1))
    );
    assert_eq!(
        (&*progress.lagging["b"].surplus, &*progress.lagging["c"].failed),
        (&["1".to_owned()][..], &["2".to_owned()][..])
    );
    assert_eq!((total.left(), moves.unmet(&layout(ideal))), (4, 1));
}

#[test]
fn a_drain_takes_only_the_tags_that_its_plan_lists_and_must_leave_none() {
    let mut cluster = cluster("1:a,b");
    let planned = ["DefaultTenant_REALTIME".to_owned()];
    let mut judge = |tag: &str| {
        cluster.instance("c", |server| server.tags = vec![tag.to_owned()]);
        let picture = cluster.picture();
        let unplanned = drain::unplanned_tags(&picture, "c", &planned).unwrap();
        (unplanned.is_some(), drain::checks(&Ok(&picture), "c").map(|check| check.outcome))
    };
    assert_eq!(judge(crate::model::UNTAGGED), (false, [Outcome::Passed, Outcome::Passed]));
    assert_eq!(judge(&planned[0]), (false, [Outcome::Passed, Outcome::Failed]));
    assert_eq!(judge("other_OFFLINE"), (true, [Outcome::Passed, Outcome::Failed]));
}

#[test]
fn slow_is_told_from_each_way_of_being_stuck() {
    use InstanceState::*;
    let verdict = |state, pulse, backlog: Option<(u64, u64)>, seconds| {
        let backlog = backlog.map(|(unread, in_hand)| Backlog { unread, in_hand });
        let evidence = ServerEvidence { pulse, backlog, ..ServerEvidence::new(state, at(0)) };
        match judge("t", "s", &Lagging { waiting: vec!["1".into()], ..Lagging::default() }, &evidence, at(seconds)) {
            Pace::Working(text) => text,
            Pace::Stuck(finding) => finding.code,
        }
    };
    assert!(verdict(Live, Some(Pulse::Answers), Some((5, 1)), 600).contains("slow: it is at work"));
    assert!(verdict(Live, None, None, 600).contains("cannot see why"));
    assert_eq!(verdict(Live, None, Some((1, 0)), 9), "s has 1 segment to load");
    assert_eq!(verdict(Live, None, Some((1, 0)), 10), "stall.unresponsive");
    assert_eq!(verdict(Live, None, Some((0, 0)), 10), "stall.idle");
    assert_eq!([Live, Dead].map(|state| verdict(state, Some(Pulse::Silent), None, 5)), ["stall.frozen"; 2]);
    assert_eq!([verdict(Live, Some(Pulse::Refuses), None, 5), verdict(Dead, None, None, 0)], ["stall.dead"; 2]);
    assert_eq!(verdict(Disabled, None, None, 0), "stall.disabled");
    assert_eq!([13, 14].map(|seconds| lost_controller("t", 5000, 30, at(0), at(seconds)).is_some()), [false, true]);
}

#[test]
fn a_tenant_is_warned_only_of_unread_tables_that_may_be_its_own() {
    let mut cluster = cluster("1:a,b");
    cluster.assign("new_OFFLINE", "", at(0));
    cluster.table("dropped_OFFLINE", "1:a", "1:a");
    cluster.apply(Update::Ideal("dropped_OFFLINE".into(), None));
    cluster.assign("unread_OFFLINE", "1:a", at(0));
    let intent = RebalanceIntent { tenant: Some("shop".into()), ..RebalanceIntent::default() };
    let findings = scope::findings(&cluster.picture(), &intent, &Outlook::default());
    assert_eq!(findings[0].code, "rebalance.tables_unknown");
    assert_eq!(findings[0].subjects, ["unread_OFFLINE"]);
}

#[test]
fn servers_that_retire_together_hand_no_replica_to_each_other() {
    let mut cluster = Cluster::with("1:a,b 2:a,c", "1:a,b 2:a,c");
    cluster.instance("d", |_| {});
    cluster.apply(crate::picture::Update::Live("d".into(), true));
    let picture = cluster.picture();
    assert_eq!(drain::preview(&picture, &picture.tables[0], &["a", "b"]).unwrap().target, layout("1:c,d 2:c,d"));
    assert!(drain::preview(&picture, &picture.tables[0], &["a", "b", "c"]).unwrap().refusal.is_some());
}

#[test]
fn a_server_that_a_stored_replica_group_names_is_not_empty() {
    let mut cluster = Cluster::with("1:a,b", "1:a,b");
    cluster.instance("c", |server| server.tags = vec![crate::model::UNTAGGED.to_owned()]);
    let picture = cluster.picture();
    let dangers = |record: &str| {
        let groups = [(record.to_owned(), vec![["c".to_owned()].into()])].into();
        retire::not_empty(&retire::emptiness(&picture, &Ok(groups), &["c".to_owned()])).len()
    };
    assert_eq!([dangers("t_COMPLETED"), dangers("dropped_OFFLINE")], [1, 0]);
}

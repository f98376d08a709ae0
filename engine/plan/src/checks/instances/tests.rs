use serde_json::json;

use super::{
    ready::{Lag, Loading, Readiness, Routing, Signs},
    stop::{StopReport, Witness, judge},
};
use crate::{
    finding::Level,
    model::TableConfig,
    picture::{
        Picture, Position, Update,
        tests::{Cluster, TABLE, at},
    },
    receipt::Outcome::{self, Failed, Unknown},
    seen::Unread,
};

const IDEAL: &str = "s1:a,b s2:a,b,c s3:a=CONSUMING,c=CONSUMING s4:b,c";

fn cluster(view: &str) -> Cluster {
    let mut cluster = Cluster::with(IDEAL, view);
    for (name, url) in [("s1", ""), ("s2", "x"), ("s4", "x")] {
        cluster.record(name, json!({"segment.download.url": url, "segment.size.in.bytes": 6_000_000_000_u64}));
    }
    cluster
}

fn report(view: &str, servers: &str, witness: &Witness) -> StopReport {
    judge(&cluster(view).picture(), &Vec::from_iter(servers.split(' ').map(String::from)), witness, at(0))
}

#[test]
fn only_replicas_that_really_serve_make_a_stop_safe() {
    let calm = Witness::default();
    let crashed = Witness { absent: [("b".into(), "does not answer")].into(), ..Witness::default() };
    let doubtful = Witness { doubts: vec!["No broker answers.".into()], ..Witness::default() };
    let broken = IDEAL.replace("s1:a,b", "s1:a,b=ERROR");
    for (view, servers, witness, expected) in [
        (IDEAL, "a", &calm, (true, [0, 2, 0, 1])),
        (IDEAL, "a c", &calm, (false, [1, 3, 0, 1])),
        (&broken, "a", &calm, (false, [1, 1, 1, 1])),
        (IDEAL, "a", &crashed, (false, [1, 2, 1, 1])),
        (IDEAL, "b", &crashed, (true, [0, 2, 0, 0])),
        (IDEAL, "a", &doubtful, (false, [0, 2, 0, 1])),
    ] {
        let report = report(view, servers, witness);
        let impact = &report.tables[0];
        assert_eq!(
            (report.safe, [impact.last, impact.one_left, impact.only_copy, impact.consuming]),
            expected,
            "{servers} in {view}"
        );
    }
    assert_eq!(report(IDEAL, "a c", &calm).findings[0].subjects, [format!("s3 of {TABLE}")]);
}

#[test]
fn a_slow_server_still_has_the_last_replica_and_strict_routing_loses_whole_groups() {
    let codes = |report: StopReport| {
        Vec::from_iter(
            report.findings.into_iter().filter(|finding| finding.level == Level::Blocker).map(|finding| finding.code),
        )
    };
    let slow = Witness { absent: [("a".into(), "does not answer")].into(), ..Witness::default() };
    assert_eq!(codes(report(&IDEAL.replace(",c=CONSUMING", ""), "a", &slow)), ["stop.last_replica"]);

    let mut cluster = Cluster::with("s1:a,b,c s2:a,b,c", "s1:a,b=ERROR,c s2:a,b,c=ERROR");
    let last =
        |cluster: &mut Cluster| judge(&cluster.picture(), &["a".to_owned()], &Witness::default(), at(0)).tables[0].last;
    assert_eq!(last(&mut cluster), 0);
    let strict = TableConfig(json!({"routing": {"instanceSelectorType": "strictReplicaGroup"}}));
    cluster.apply(Update::Config(TABLE.into(), Some(Ok(strict))));
    assert_eq!(last(&mut cluster), 2);
}

#[test]
fn a_reviewed_risk_does_not_cover_a_greater_one() {
    let one = IDEAL.replace(",c=CONSUMING", "");
    let two = IDEAL.replace(",c=CONSUMING", "").replace("s2:a,b,c", "s2:a");
    let judged = |view: &str| report(view, "a", &Witness::default());
    assert_eq!((judged(&one).worse_than(&judged(&one)).len(), judged(&two).worse_than(&judged(&one)).len()), (0, 1));
    let only_copy = IDEAL.replace("s1:a,b", "s1:a");
    assert_eq!(judged(&only_copy).worse_than(&judged(&only_copy))[0].code, "stop.only_copy");
}

/// Of server a, of which every sign but those of the picture is good until `change` spoils it.
fn readiness(picture: &Picture, change: impl FnOnce(&mut Signs)) -> Readiness {
    let servers = ["a".to_owned()];
    let loading = Loading::of(picture, &servers);
    let mut signs = Signs {
        loading: &loading["a"],
        picture,
        server: "a",
        ready: Ok(true),
        messages: Ok(0),
        routing: Ok(Routing { asked: 2, picking: 2, adaptive: 0 }),
        lag: Ok(Lag::default()),
    };
    change(&mut signs);
    signs.judge()
}

#[track_caller]
fn assert_open(readiness: Readiness, expected: &[(&str, Outcome)]) {
    let open = readiness.checks.iter().filter(|check| check.outcome != Outcome::Passed);
    let open: Vec<_> = open.map(|check| (check.name.as_str(), check.outcome)).collect();
    assert_eq!(open, expected);
}

#[test]
fn the_old_process_is_never_taken_for_the_new_one() {
    let loaded = cluster(IDEAL).picture();
    let loading = cluster(&IDEAL.replace("a=CONSUMING,", "")).picture();
    assert_open(readiness(&loaded, |_| {}), &[]);
    let after_one = |session: &str| super::ready::new_session(Some("1"), &Ok(Some(session.to_owned()))).outcome;
    assert_eq!([after_one("1"), after_one("2")], [Failed, Outcome::Passed]);
    assert_open(readiness(&loading, |_| {}), &[("Replicas", Failed)]);
    assert_open(readiness(&loaded, |signs| signs.ready = Err(Unread::because("No."))), &[("Readiness", Unknown)]);
}

#[test]
fn a_table_that_cannot_be_read_is_never_left_out() {
    let broken = || Unread::because("It is damaged.");
    let updates = [
        Update::Ideal(TABLE.into(), Some(Err(broken()))),
        Update::View(TABLE.into(), Some(Err(broken()))),
        Update::Config(TABLE.into(), Some(Err(broken()))),
    ];
    for update in updates {
        let mut cluster = cluster(IDEAL);
        cluster.apply(update);
        let picture = cluster.picture();
        assert_open(
            readiness(&picture, |_| {}),
            &[("Replicas", Unknown), ("Routing", Unknown), ("Consumers", Unknown)],
        );
        let report = judge(&picture, &["a".to_owned()], &Witness::default(), at(0));
        assert!(!report.safe && report.findings.iter().any(|finding| finding.code == "stop.unknown"), "{report:?}");
    }
}

#[test]
fn routing_passes_only_on_the_word_of_every_broker() {
    let picture = cluster(IDEAL).picture();
    let with =
        |asked, picking| readiness(&picture, |signs| signs.routing = Ok(Routing { asked, picking, adaptive: 0 }));
    assert_open(with(0, 0), &[("Routing", Unknown)]);
    assert_open(with(2, 1), &[("Routing", Failed)]);

    let without_tables = Cluster::with("s1:b,c", "s1:b,c").picture();
    let idle = readiness(&without_tables, |signs| signs.routing = Ok(Routing::default()));
    assert!(idle.is_ready());
    assert_open(idle, &[]);
}

#[test]
fn what_remains_falls_while_a_server_loads_and_then_catches_up() {
    let remaining = |view: &str, offset: Option<u64>| {
        let position = |offset| Position {
            partition: 0,
            last_row_at: None,
            server: "a".to_owned(),
            offset: Some(offset),
            latest: Some(1_000_000),
        };
        let positions: Vec<Position> = offset.map(position).into_iter().collect();
        let mut lag = Lag::default();
        lag.add_table(TABLE, "a", 1, &positions).unwrap();
        readiness(&cluster(view).picture(), |signs| signs.lag = Ok(lag)).remaining
    };
    let steps = [
        remaining("", None),
        remaining("s1:a", Some(999_999)),
        remaining(IDEAL, None),
        remaining(IDEAL, Some(0)),
        remaining(IDEAL, Some(5000)),
        remaining(IDEAL, Some(999_500)),
    ];
    assert!(steps.is_sorted_by(|before, after| before > after) && steps[5] == 0, "{steps:?}");
}

#[test]
fn a_new_consumer_must_pass_what_its_peer_had_at_the_look_before() {
    let mut catch_up = super::ready::CatchUp::default();
    let mut behind = |own: Option<u64>, peer: u64| {
        let at = |server: &str, offset| Position {
            partition: 0,
            last_row_at: None,
            server: server.into(),
            offset: Some(offset),
            latest: None,
        };
        let positions = Vec::from_iter(own.map(|own| at("new", own)).into_iter().chain([at("peer", peer)]));
        catch_up.behind("t", "new", 1, &positions).unwrap()
    };
    assert!(behind(None, 100) > 1000, "it has not begun");
    assert_eq!([behind(Some(99), 100), behind(Some(99), 110), behind(Some(110), 120)], [1, 1, 0]);
}

#[test]
fn brokers_that_all_prefer_other_servers_prove_no_routing() {
    let picture = Cluster::with("1:a,b", "1:a,b").picture();
    let routing = Routing { asked: 2, picking: 0, adaptive: 2 };
    let checks = readiness(&picture, |signs| signs.routing = Ok(routing)).checks;
    assert_eq!(checks.iter().find(|check| check.name == "Routing").unwrap().outcome, Outcome::Unknown);
}

#[test]
fn an_adaptive_broker_that_prefers_others_neither_blocks_nor_counts_as_picking() {
    let picks = |server: &str, is_adaptive| super::Picks { servers: [server.to_owned()].into(), is_adaptive };
    let picture = cluster(IDEAL).picture();
    let with = |brokers: &[super::Picks]| readiness(&picture, |signs| signs.routing = Ok(Routing::to("a", brokers)));
    assert_open(with(&[picks("b", false), picks("b", true)]), &[("Routing", Failed)]);
    let ready = with(&[picks("a", false), picks("b", true)]);
    assert!(ready.is_ready() && ready.checks.iter().any(|check| check.found.contains("Picked by 1 of 2 brokers")));

    let judged = report(IDEAL, "a", &Witness { unconfirmed: ["b".to_owned()].into(), ..Witness::default() });
    assert!(judged.safe && judged.findings.iter().any(|finding| finding.code == "stop.peer_unconfirmed"));
}

fn blockers(report: StopReport) -> Vec<String> {
    report.findings.into_iter().filter(|finding| finding.level == Level::Blocker).map(|finding| finding.code).collect()
}

#[test]
fn a_broker_or_controller_may_stop_only_beside_one_that_answers() {
    let mut cluster = cluster(IDEAL);
    let mut judged = |id: &str, witness: &Witness, has_peers: bool| {
        for peer in ["Broker_2", "Controller_2"] {
            cluster.instance(peer, |_| {});
            cluster.apply(Update::Live(peer.into(), has_peers));
        }
        let routes = crate::picture::tests::layout(&format!("{TABLE}:Broker_1,Broker_2 other_OFFLINE:Broker_2"));
        cluster.apply(Update::View(crate::picture::BROKER_RESOURCE.into(), Some(Ok(routes))));
        blockers(judge(&cluster.picture(), &[id.to_owned()], witness, at(0)))
    };
    let calm = Witness::default();
    let absent = ["Broker_2", "Controller_2"].map(|id| (id.to_owned(), "does not answer"));
    let crashed = Witness { absent: absent.into(), ..Witness::default() };
    for (id, code) in [("Broker_1", "stop.last_broker"), ("Controller_1", "stop.last_controller")] {
        assert_eq!(judged(id, &calm, true), [""; 0]);
        assert_eq!(judged(id, &calm, false), [code]);
        assert_eq!(judged(id, &crashed, true), [code]);
    }
    assert_eq!(judged("Broker_2", &calm, true), ["stop.last_broker"], "it alone has a tenant");
}

#[test]
fn a_table_that_needs_a_whole_group_is_lost_with_one_server_of_each() {
    let mut cluster = Cluster::with("s1:a,c s2:b,d", "s1:a,c s2:b,d");
    cluster.instance("d", |_| {});
    cluster.apply(Update::Live("d".into(), true));
    let groups = [["a", "b"], ["c", "d"]].map(|group| group.map(String::from).into());
    let witness = Witness { replica_groups: [(TABLE.to_owned(), groups.into())].into(), ..Witness::default() };
    let picture = cluster.picture();
    let last = |servers: [&str; 2]| judge(&picture, &servers.map(String::from), &witness, at(0)).tables[0].last;
    assert_eq!([last(["a", "b"]), last(["a", "d"])], [0, 2]);
}

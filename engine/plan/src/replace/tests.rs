use serde_json::json;

use super::*;
use crate::{
    checks::instances::{
        ready::Signs,
        stop::{Witness, judge},
    },
    picture::tests::{Cluster, TABLE, at},
    receipt::Outcome,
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
    let (calm, crashed) =
        (Witness::default(), Witness { absent: [("b".into(), "does not answer")].into(), doubts: Vec::new() });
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
        let own = &report.tables[0];
        assert_eq!(
            (report.safe, [own.last, own.one_left, own.only_copy, own.consuming]),
            expected,
            "{servers} in {view}"
        );
    }
    assert_eq!(report(IDEAL, "a c", &calm).findings[0].subjects, [format!("s3 of {TABLE}")]);
}

#[test]
fn a_slow_server_still_has_the_last_replica_and_strict_routing_loses_whole_groups() {
    let codes = |report: StopReport| {
        Vec::from_iter(report.findings.into_iter().filter(|own| own.level == Level::Blocker).map(|own| own.code))
    };
    let slow = Witness { absent: [("a".into(), "does not answer")].into(), doubts: Vec::new() };
    assert_eq!(codes(report(&IDEAL.replace(",c=CONSUMING", ""), "a", &slow)), ["stop.last_replica"]);

    let mut cluster = Cluster::with("s1:a,b,c s2:a,b,c", "s1:a,b=ERROR,c s2:a,b,c=ERROR");
    let last =
        |cluster: &mut Cluster| judge(&cluster.picture(), &["a".to_owned()], &Witness::default(), at(0)).tables[0].last;
    assert_eq!(last(&mut cluster), 0);
    let strict = TableConfig(json!({"routing": {"instanceSelectorType": "strictReplicaGroup"}}));
    cluster.apply(crate::picture::Update::Config(TABLE.into(), Some(Ok(strict))));
    assert_eq!(last(&mut cluster), 2);
}

#[test]
fn a_reviewed_risk_does_not_cover_a_greater_one() {
    let (one, two) = (IDEAL.replace(",c=CONSUMING", ""), IDEAL.replace(",c=CONSUMING", "").replace("s2:a,b,c", "s2:a"));
    let judged = |view: &str| report(view, "a", &Witness::default());
    assert_eq!((judged(&one).worse_than(&judged(&one)).len(), judged(&two).worse_than(&judged(&one)).len()), (0, 1));
    let only_copy = IDEAL.replace("s1:a,b", "s1:a");
    assert_eq!(judged(&only_copy).worse_than(&judged(&only_copy))[0].code, "stop.only_copy");
}

fn planned(session: Option<&str>) -> Planned<ReplaceDetail> {
    let seen = ReplaceSnapshot {
        picture: Arc::new(cluster(IDEAL).picture()),
        stop: report(IDEAL, "a", &Witness::default()),
        session: session.map(String::from),
        directories: DataDirectories { data: Some("/it's $(here)".into()), tiers: Default::default() },
        controllers: vec!["http://c:9000".into()],
    };
    plan(&seen, &ReplaceIntent { cluster: "east".into(), server: "a".into(), megabytes_per_second: None })
}

#[test]
fn a_plan_locks_every_table_and_weighs_the_predownload() {
    let (live, dead) = (planned(Some("1")), planned(None));
    assert_eq!(live.review.locks, [Lock::server("east", "a"), Lock::write_table("east", "t")]);
    assert_eq!((live.detail.seconds_with, live.detail.seconds_without, dead.detail.seconds_with), (60, 180, 180));
    assert!(live.detail.uncovered[0].contains("1 consuming segment"));
}

#[test]
fn a_path_stays_text_in_the_command_and_the_snippet() {
    let Instructions { command, kubernetes } = Instructions::new(&planned(None).detail, "http://d", "t");
    assert!(command.contains(r"--data-dir '/it'\''s $(here)' \"), "{command}");
    assert!(kubernetes.contains(r#"- "--data-dir=/it's $$(here)""#), "{kubernetes}");
}

#[test]
fn the_old_process_is_never_taken_for_the_new_one() {
    let open = |view: &str, session: &str, ready| {
        let (picture, session) = (&cluster(view).picture(), Ok(Some(session.to_owned())));
        let signs = Signs {
            picture,
            server: "a",
            old_session: Some("1"),
            session,
            ready,
            messages: Ok(0),
            routed: Ok(true),
            behind: Ok(vec![]),
        };
        Vec::from_iter(
            signs
                .checks()
                .into_iter()
                .filter(|check| check.outcome != Outcome::Passed)
                .map(|check| (check.name, check.outcome)),
        )
    };
    assert_eq!(open(IDEAL, "2", Ok(true)), []);
    assert_eq!(open(IDEAL, "1", Ok(true)), [("Process".to_owned(), Outcome::Failed)]);
    assert_eq!(open(&IDEAL.replace("a=CONSUMING,", ""), "2", Ok(true)), [("Replicas".to_owned(), Outcome::Failed)]);
    assert_eq!(open(IDEAL, "2", Err(Unread::because("No answer."))), [("Readiness".to_owned(), Outcome::Unknown)]);
}

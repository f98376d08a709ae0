use serde_json::json;

use super::*;
use crate::{
    checks::instances::stop::{Witness, judge},
    finding::Code,
    picture::{
        Update,
        tests::{Cluster, at},
    },
    seen::Unread,
};

fn cluster() -> Cluster {
    let placed = "s1:a,b s2:a,b s3:a=CONSUMING,c=CONSUMING";
    let mut cluster = Cluster::with(placed, placed);
    for name in ["s1", "s2"] {
        cluster.record(name, json!({"segment.download.url": "x", "segment.size.in.bytes": 6_000_000_000_u64}));
    }
    cluster
}

fn planned(mut cluster: Cluster, session: Option<&str>) -> Planned<ReplaceDetail> {
    let picture = Arc::new(cluster.picture());
    let seen = ReplaceSnapshot {
        stop: judge(&picture, &["a".to_owned()], &Witness::default(), at(0)),
        picture,
        session: session.map(String::from),
        directories: DataDirectories { data: Some("/it's $(here)".into()), ..DataDirectories::default() },
        controllers: vec!["http://c:9000".into()],
    };
    plan(&seen, &ReplaceIntent { cluster: "east".into(), server: "a".into(), megabytes_per_second: None })
}

#[test]
fn a_plan_locks_every_table_and_weighs_the_predownload() {
    let live = planned(cluster(), Some("1"));
    let dead = planned(cluster(), None);
    assert_eq!(live.review.locks, [Lock::server("east", "a"), Lock::write_table("east", "t")]);
    assert_eq!((live.detail.seconds_with, live.detail.seconds_without, dead.detail.seconds_with), (60, 180, 180));
    assert!(live.detail.uncovered[0].contains("1 consuming segment"));
}

#[test]
fn a_table_that_may_be_on_the_server_is_locked_too() {
    let mut cluster = cluster();
    cluster.table("u_OFFLINE", "s:b", "s:b");
    cluster.apply(Update::Ideal("u_OFFLINE".into(), Some(Err(Unread::because("It is damaged.")))));
    assert!(planned(cluster, Some("1")).review.locks.contains(&Lock::write_table("east", "u")));
}

#[test]
fn an_override_covers_only_as_many_lost_segments_as_it_named() {
    let danger = |segments| Finding::blocker(Code::StopOnlyCopy, "").about(0..segments);
    let open =
        |segments, accepted| Overrides { skip_check: true, only_copies: accepted }.leave_open(vec![danger(segments)]);
    assert_eq!(open(2, 2), []);
    let offer = open(3, 2).remove(0).action.unwrap();
    assert_eq!((&*offer.key, &*offer.label), ("accept-only-copy", "Go on, and lose up to 3 segments"));
}

#[test]
fn a_path_stays_text_in_the_command_and_the_snippet() {
    let Instructions { command, kubernetes } = Instructions::new(&planned(cluster(), None).detail, "http://d", "t");
    assert!(command.contains(r"--data-dir '/it'\''s $(here)' \"), "{command}");
    assert!(kubernetes.contains(r#"- "--data-dir=/it's $$(here)""#), "{kubernetes}");
}

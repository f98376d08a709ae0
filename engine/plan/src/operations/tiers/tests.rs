use std::collections::HashSet;

use proptest::{prelude::*, test_runner::RngSeed};

use super::{policy::*, verify::next_wave, *};
use crate::{
    model::{Directories, period},
    picture::{
        Directory, ReplicaTiers, Update,
        tests::{Cluster, TABLE, at},
    },
    receipt::Outcome,
};

fn aged(name: &str, age: &str, tag: &str) -> Value {
    json!({"name": name, "segmentSelectorType": "TIME", "segmentAge": age, "serverTag": tag, "storageType": "pinot_server"})
}

fn listed(name: &str, segments: &[&str]) -> Value {
    json!({"name": name, "segmentSelectorType": "fixed", "segmentList": segments, "serverTag": "c_OFFLINE", "storageType": "pinot_server"})
}

/// One segment of 100 bytes on a and b for each age. Server c has the tag `c_OFFLINE`, and so has b.
fn cluster(ages: &[i64]) -> Cluster {
    let placed: String = (0..ages.len()).map(|n| format!("s{n}:a,b ")).collect();
    let mut cluster = Cluster::with(&placed, &placed);
    for (n, age) in ages.iter().enumerate() {
        cluster.record(
            &format!("s{n}"),
            json!({"segment.end.time": at(0).timestamp_millis() - age, "segment.size.in.bytes": 100}),
        );
    }
    cluster.instance("b", |server| server.tags.push("c_OFFLINE".into()));
    cluster.instance("c", |server| server.tags = vec!["c_OFFLINE".into()]);
    cluster
}

fn summary(cluster: &mut Cluster, policy: &Policy) -> Summary {
    let picture = cluster.picture();
    Summary::of(&picture, &picture.tables[0], &BTreeMap::new(), policy, at(0)).unwrap()
}

#[test]
fn periods_are_read_as_pinot_reads_them() {
    assert_eq!(["1D12h", "90m", "0s"].map(period), [Some(129_600_000), Some(5_400_000), Some(0)]);
    assert_eq!(["", "7", "1w", "12h1d", "1d1d", "1.5d", "d", "99999999999d"].map(period), [None; 8]);
}

#[test]
fn fixed_tiers_come_first_then_the_greatest_age_which_must_be_exceeded() {
    let policy = Policy::read(&json!([
        aged("warm", "1d", "c_OFFLINE"),
        aged("cold", "7d", "c_OFFLINE"),
        listed("pinned", &["x"])
    ]))
    .unwrap();
    let tier = |name, age| policy.select(name, age).map(|at| at.map(|at| &*policy.tiers[at].name));
    assert_eq!(
        [DAY, DAY + 1, 7 * DAY, 7 * DAY + 1].map(|age| tier("y", Some(age))),
        [None, Some("warm"), Some("warm"), Some("cold")].map(Ok)
    );
    assert_eq!([tier("x", None), tier("y", None)], [Ok(Some("pinned")), Err(NoEndTime)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_summed_up_table_is_counted_exactly_where_it_says_so(
        half_hours in proptest::collection::vec(-4..1500_i64, 520), saved in 1..40_000_u32, typed in 1..700_u32,
    ) {
        let ages: Vec<i64> = half_hours.iter().map(|half_hours| half_hours * 1_800_000).collect();
        let policy = |age: String| Policy::read(&json!([aged("cold", &age, "c_OFFLINE")])).unwrap();
        let summary = summary(&mut cluster(&ages), &policy(format!("{saved}m")));
        let is_exact_for_its_own = summary.is_exact_for(&policy(format!("{saved}m")));
        prop_assert!(!summary.itemised && is_exact_for_its_own);
        for policy in [format!("{saved}m"), format!("{typed}h"), format!("{}d", typed / 24)].map(policy) {
            let older = ages.iter().filter(|age| Some(**age) > policy.tiers[0].age()).count() as u64;
            prop_assert!(!summary.is_exact_for(&policy) || summary.portions(&policy, 0)[0].segments == older);
        }
    }
}

#[test]
fn each_mistake_is_found_while_editing() {
    let codes = |tiers: Value, change: fn(&mut Summary)| {
        let policy = Policy::read(&tiers).unwrap();
        let mut summary = summary(&mut cluster(&[DAY, 9 * DAY]), &policy);
        change(&mut summary);
        Vec::from_iter(lint::lint(&summary, &policy).into_iter().map(|finding| finding.code))
    };
    let cold = || json!([aged("cold", "7d", "c_OFFLINE")]);
    assert!(codes(cold(), |_| {}).is_empty());
    assert_eq!(codes(json!([aged("cold", "7d", "none_OFFLINE")]), |_| {}), ["tiers.too_few_servers"]);
    assert_eq!(codes(cold(), |summary| summary.retention_millis = Some(7 * DAY)), ["tiers.unreachable"]);
    assert_eq!(codes(json!([listed("all", &["*"]), cold()[0]]), |_| {}), ["tiers.unreachable"]);
    assert_eq!(codes(json!([aged("twin", "168h", "c_OFFLINE"), cold()[0]]), |_| {}), ["tiers.unreachable"]);
    assert_eq!(codes(cold(), |summary| summary.upsert = true), ["tiers.upsert"]);
    assert_eq!(codes(cold(), |summary| summary.dedup_millis = Some(7 * DAY)), ["tiers.dedup"]);
    assert_eq!(codes(cold(), |summary| summary.cohorts[0].age = None), ["tiers.no_end_time"]);
    assert_eq!(
        codes(cold(), |summary| summary.groups.iter_mut().for_each(|group| group.capacity = Some(150))),
        ["tiers.overflow"]
    );
    let mut apart = cold();
    apart[0]["tierBackendProperties"] = json!({"dataDir": "/cold"});
    assert_eq!(codes(apart.clone(), |_| {}), ["tiers.directory_unknown"]);
    let old_loader = |summary: &mut Summary| {
        summary.groups.iter_mut().for_each(|group| group.directories = Some(Directories::default()))
    };
    assert_eq!(codes(apart, old_loader), ["tiers.directory_unsupported"]);
}

#[test]
fn what_pinot_would_silently_take_otherwise_is_refused() {
    let policy = Policy::read(&json!([aged("cold", "-5d", "c_OFFLINE")])).unwrap();
    let findings = lint::lint(&summary(&mut cluster(&[DAY]), &policy), &policy);
    assert!(findings[0].cause.contains("negative"), "{findings:?}");
    for key in ["datadir", "data_dir", "DataDir"] {
        assert!(policy::tidied(&json!([{"tierBackendProperties": {key: "/cold"}}])).unwrap_err().contains(key));
    }
    let wanted = TableConfig(json!({"tierConfigs": [{"backend": {"dataDir": "/cold"}, "segmentList": null}]}));
    let unrecognised = ["tierConfigs/0/backend/dataDir", "tierConfigs/0/segmentList", "other"];
    let unrecognised = unrecognised.map(|path| format!("/offline/{path}"));
    assert_eq!(dropped_keys(&unrecognised, &wanted).unwrap().subjects, ["backend"]);
}

#[test]
fn a_servers_directory_is_found_under_the_name_that_pinot_makes_of_a_tiers() {
    let directories = Directories { by_tier: true, tiers: vec!["coldtier".to_owned()] };
    assert_eq!(["cold_tier", "Cold-Tier", "cold"].map(|name| directories.has_tier(name)), [true, true, false]);
}

#[test]
fn a_tier_with_a_new_directory_needs_a_new_name() {
    let policy = |name: &str, directory: &str| {
        let mut tier = aged(name, "7d", "c_OFFLINE");
        tier["tierBackendProperties"] = json!({"dataDir": directory});
        Policy::read(&json!([tier])).unwrap()
    };
    let blockers = |name, directory| lint::moved_directories(&policy("cold", "/a"), &policy(name, directory)).count();
    assert_eq!([blockers("cold", "/a"), blockers("cold", "/b"), blockers("colder", "/b")], [0, 1, 0]);
}

#[test]
fn the_forecast_ages_purges_and_adds_at_the_recent_rate() {
    let policy = Policy::read(&json!([aged("cold", "5d", "c_OFFLINE")])).unwrap();
    let mut summary = summary(&mut cluster(&Vec::from_iter((1..=10).map(|days| days * DAY))), &policy);
    summary.retention_millis = Some(30 * DAY);
    let bytes = |days| Vec::from_iter(summary.portions(&policy, days).iter().map(|portion| portion.bytes));
    assert_eq!(
        (summary.bytes_a_day, [0, 10, 365].map(bytes)),
        (Some(100), [vec![500, 500], vec![1500, 500], vec![2500, 500]])
    );
    let (day, volume) = summary.first_overflow(&policy, &[("c".to_owned(), 2000)].into()).unwrap();
    assert_eq!((day, volume.bytes), (16, 2100));
}

#[test]
fn unknown_keys_secrets_and_overrides_survive_an_edit() {
    let mut saved = aged("cold", "7d", "c_OFFLINE");
    saved["tierBackendProperties"] = json!({"secretKey": "hunter2"});
    let live = TableConfig(json!({"tierConfigs": [saved], "tableIndexConfig": {"tierOverwrites": {"cold": {"a": 1}}}}));
    let mut edited = secrets::mask(&live.0["tierConfigs"][0]);
    (edited["segmentAge"], edited["future"]) = (json!(" 9 d"), json!(true));
    let intent = |policy| TiersIntent { policy: Some(policy), ..TiersIntent::default() }.validated().unwrap();
    let config = intent(json!({"tierConfigs": [listed("first", &[]), edited]})).config(&live).value;
    let tier = &config.0["tierConfigs"][1];
    assert_eq!(
        [&tier["segmentAge"], &tier["future"], &tier["tierBackendProperties"]["secretKey"]],
        [&json!("9d"), &json!(true), &json!("hunter2")]
    );
    assert_eq!(intent(json!([])).config(&live).value.0, json!({"tableIndexConfig": {}}));
    let both =
        Overrides::from([("cold".to_owned(), json!({"tableIndexConfig": {"b": 2}, "columns": {"city": {"c": 3}}}))]);
    assert_eq!(overrides(&applied(&live, &live.0["tierConfigs"], &both)), both);
}

#[test]
fn each_replica_is_judged_and_only_reloadable_ones_make_a_wave() {
    let mut cluster = cluster(&[DAY, 9 * DAY, 9 * DAY, DAY, DAY]);
    let config = json!({"tierConfigs": [aged("cold", "7d", "c_OFFLINE")]});
    cluster.apply(Update::Config(TABLE.into(), Some(Ok(TableConfig(config)))));
    for (segment, age, tier) in [("s2", 9, "cold"), ("s3", 1, "gone")] {
        cluster
            .record(segment, json!({"segment.end.time": at(0).timestamp_millis() - age * DAY, "segment.tier": tier}));
    }
    let mut directories = ReplicaTiers::default();
    directories.push("s0", "a", Directory::Unknown);
    ["a", "b"].into_iter().for_each(|server| directories.push("s4", server, Directory::Tier("gone".into())));
    let apart =
        ServerFacts { disk: None, directories: Some(Directories { by_tier: true, tiers: vec!["cold".into()] }) };
    let picture = cluster.picture();
    let servers = [("b".to_owned(), apart)].into();
    let auditor =
        Auditor { picture: &picture, table: &picture.tables[0], servers: &servers, directories: Some(&directories) };
    let counts = Vec::from_iter(auditor.audit(at(0)).unwrap().replicas);
    use Fit::*;
    assert_eq!(counts, [(Stranded, 4), (Due, 2), (WrongServer, 1), (WrongDirectory, 1), (Unknown, 1), (InPlace, 1)]);
    let wave = next_wave(&auditor.misplaced(at(0)).unwrap(), 9);
    assert_eq!(json!(wave), json!({"a": ["s4"], "b": ["s2"]}));
    let checks = auditor.checks(at(0), at(0), &HashSet::new()).unwrap();
    assert!(checks.iter().all(|check| check.outcome == Outcome::Failed) && checks[0].found == "Not s1 and s3");
}

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::{
    checks::instances::stop::{Witness, judge},
    model::{Process, TableConfig, replica_groups::ReplicaGroups},
    picture::{
        Update,
        tests::{Cluster, TABLE, at},
    },
    receipt::{Check, Outcome},
};

/// Has every server that the layout names, live.
fn cluster(layout: &str) -> Cluster {
    let mut cluster = Cluster::with(layout, layout);
    for id in crate::picture::tests::layout(layout).servers() {
        cluster.instance(id, |_| {});
        cluster.apply(Update::Live(id.clone(), true));
    }
    cluster
}

fn planned(
    picture: &Picture,
    mut intent: RestartIntent,
    groups: BTreeMap<String, ReplicaGroups>,
) -> Planned<RestartDetail> {
    let selection = intent.select(picture).unwrap();
    let placement = Placement { picture, replica_groups: &groups, max_wave: intent.max_wave };
    let waves = waves(&placement, &selection, Some("Controller_1"));
    plan(RestartSnapshot { picture, selection, waves, leader: None, stops: Vec::new(), restarter: Vec::new() }, &intent)
}

fn servers() -> RestartIntent {
    RestartIntent { role: Some(Role::Server), ..RestartIntent::default() }
}

fn named(ids: &str) -> RestartIntent {
    RestartIntent { instances: vec![ids.to_owned()], ..RestartIntent::default() }.validated().unwrap()
}

fn waves_of(plan: &Planned<RestartDetail>) -> Vec<String> {
    plan.detail.waves.iter().map(|wave| wave.instances.join(" ")).collect()
}

fn codes(plan: &Planned<RestartDetail>) -> Vec<&str> {
    plan.review.checks.findings.iter().map(|finding| finding.code.as_str()).collect()
}

/// A fixed sequence, so that a failure comes back.
fn next(seed: &mut u64, below: usize) -> usize {
    *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*seed >> 33) as usize % below
}

#[test]
fn roles_come_in_order_and_the_lead_controller_is_the_last_of_them() {
    let mut cluster = cluster("1:a,b 2:c,d");
    for id in ["Controller_2", "Minion_1"] {
        cluster.instance(id, |_| {});
        cluster.apply(Update::Live(id.into(), true));
    }
    let plan = planned(&cluster.picture(), RestartIntent::default(), BTreeMap::new());
    assert_eq!(waves_of(&plan), ["Minion_1", "Controller_2", "Controller_1", "Broker_1", "a", "c", "b d"]);
    assert_eq!(codes(&plan), ["restart.only_broker", "restart.minions"]);
    assert_eq!(plan.review.steps[3].key, "role:server");
    assert_eq!(crate::key::parse("role:server"), Some(RestartStep::Role(Role::Server)));
}

#[test]
fn no_wave_of_any_placement_takes_a_last_replica() {
    for mut seed in 0..60 {
        let count = 3 + next(&mut seed, 12);
        let mut layout = String::new();
        for segment in 0..1 + next(&mut seed, 30) {
            let first = next(&mut seed, count);
            let step = 1 + next(&mut seed, count - 1);
            let holders =
                BTreeSet::from_iter((0..2 + next(&mut seed, 4)).map(|at| format!("s{}", (first + at * step) % count)));
            layout += &format!("{segment}:{} ", Vec::from_iter(holders).join(","));
        }
        let picture = cluster(&layout).picture();
        let max_wave = [None, Some(2)][next(&mut seed, 2)];
        let plan = planned(&picture, RestartIntent { max_wave, ..servers() }, BTreeMap::new());
        assert_eq!(plan.detail.waves[0].instances.len(), 1);
        assert!(
            BTreeSet::from_iter(plan.detail.instances()).into_iter().eq(picture.servers().map(|server| &server.id))
        );
        assert_eq!(plan.detail.instances().count(), picture.servers().count());
        for wave in &plan.detail.waves {
            assert!(wave.instances.len() <= max_wave.unwrap_or(99) as usize);
            let report = judge(&picture, &wave.instances, &Witness::default(), at(0));
            assert_eq!(plan.detail.exposure.dangers(report), [], "{wave:?} of {layout}");
        }
    }
}

#[test]
fn pools_or_stored_groups_give_one_wave_for_each_group_however_servers_are_named() {
    let mut seed = 7;
    let mut ids = Vec::from_iter((0..90).map(|number| format!("s{number}")));
    for at in 0..ids.len() {
        ids.swap(at, next(&mut seed, 90));
    }
    let groups = Vec::from_iter(ids.chunks(30));
    let mut holders = || Vec::from_iter(groups.iter().map(|group| group[next(&mut seed, 30)].as_str())).join(",");
    let layout = String::from_iter((0..150).map(|segment| format!("{segment}:{} ", holders())));

    let stored = groups.iter().map(|group| group.iter().cloned().collect()).collect();
    let plan = planned(&cluster(&layout).picture(), servers(), [(TABLE.to_owned(), stored)].into());
    assert_eq!(plan.detail.waves.len(), 4);

    let mut pooled = cluster(&layout);
    for (at, id) in ids.iter().enumerate() {
        pooled.instance(id, |server| server.pool = Some((at / 30).to_string()));
    }
    assert_eq!(planned(&pooled.picture(), servers(), BTreeMap::new()).detail.waves.len(), 4);
}

#[test]
fn a_table_that_needs_a_whole_group_keeps_each_wave_within_one() {
    let mut cluster = cluster("1:a,d 2:b,c");
    let config = TableConfig(json!({"routing": {"instanceSelectorType": "multiStageReplicaGroup"}}));
    cluster.apply(Update::Config(TABLE.into(), Some(Ok(config))));
    let picture = cluster.picture();
    let groups = [["a", "c"], ["b", "d"]].map(|group| group.map(String::from).into());
    assert_eq!(waves_of(&planned(&picture, servers(), [(TABLE.to_owned(), groups.into())].into())), ["a", "c", "b d"]);
    assert_eq!(planned(&picture, servers(), BTreeMap::new()).detail.waves.len(), 4, "its groups are unknown");
}

#[test]
fn a_dead_server_is_left_out_unless_named_and_then_goes_first() {
    let mut cluster = Cluster::with("1:a,b", "1:a");
    cluster.apply(Update::Live("b".into(), false));
    let picture = cluster.picture();
    assert_eq!(codes(&planned(&picture, servers(), BTreeMap::new())), ["restart.short", "restart.left_out"]);
    let both = planned(&picture, named(" A,b\n"), BTreeMap::new());
    assert_eq!((waves_of(&both), codes(&both)), (vec!["b".to_owned(), "a".to_owned()], Vec::new()));
}

#[test]
fn an_accepted_single_replica_excuses_no_other_loss() {
    let plan = planned(&cluster("1:a 2:a,b").picture(), named("a"), BTreeMap::new());
    assert_eq!(codes(&plan), ["restart.single_replica"]);
    assert!(plan.detail.promise_during(Role::Server).tables.is_empty());
    let dangers = |mut cluster: Cluster| {
        let report = judge(&cluster.picture(), &["a".to_owned()], &Witness::default(), at(0));
        Vec::from_iter(plan.detail.exposure.dangers(report).into_iter().map(|finding| (finding.code, finding.action)))
    };
    let last_replica = [("stop.last_replica".to_owned(), None)];
    assert_eq!(dangers(cluster("1:a 2:a,b 3:a")), []);
    assert_eq!(dangers(Cluster::with("1:a 2:a,b", "1:a 2:a")), last_replica);
    let mut with_another = cluster("1:a 2:a,b");
    with_another.table("new_OFFLINE", "1:a", "1:a");
    assert_eq!(dangers(with_another), last_replica);
}

#[test]
fn an_empty_name_never_means_the_whole_cluster() {
    let refused = |intent: RestartIntent| intent.validated().is_err();
    assert!(refused(RestartIntent { instances: vec![" ".to_owned()], ..RestartIntent::default() }));
    assert!(refused(RestartIntent { tenant: Some(String::new()), ..RestartIntent::default() }));
    assert!(refused(RestartIntent { instances: vec!["a".to_owned()], ..servers() }));
    assert!(refused(RestartIntent { max_wave: Some(0), ..servers() }));
}

#[test]
fn a_receipt_passes_neither_the_old_process_nor_a_doubt_about_one_of_many() {
    let process = |session: &str| Process {
        session: Some(session.to_owned()),
        seen_at: Some(Default::default()),
        ..Process::default()
    };
    let mut turn = Turn { old: process("1"), ..Turn::default() };
    let outcome = |turn: &Turn, now: Process| turn.check("a", &Ok(now)).outcome;
    assert_eq!(outcome(&turn, process("2")), Outcome::Unknown);
    turn.is_vouched_for = true;
    let outcomes = [process("1"), Process::default(), process("2")].map(|now| outcome(&turn, now));
    assert_eq!(outcomes, [Outcome::Failed, Outcome::Failed, Outcome::Passed]);

    let signs = |id: &str, outcome| (id.to_owned(), vec![Check::that("Routing", "").is(outcome, "No broker.")]);
    let merged = signs_of_role(Role::Server, &[signs("a", Outcome::Passed), signs("b", Outcome::Unknown)]);
    assert_eq!((merged[0].outcome, merged[0].found.as_str()), (Outcome::Unknown, "b: No broker"));
}

use chrono::TimeDelta;

use super::*;
use crate::{
    finding::Level::{self, *},
    review::staleness,
    seen::Unread,
};

#[track_caller]
pub(super) fn finds(expected: &[(Level, &str)], change: impl FnOnce(&mut World)) {
    let findings = World::new().with(change).plan().review.checks.findings;
    assert_eq!(findings.iter().map(|finding| (finding.level, &*finding.code)).collect::<Vec<_>>(), expected);
}

#[test]
fn a_healthy_copy_has_no_findings_and_never_writes_to_the_source() {
    finds(&[], |_| {});
    let writes_to_source = |world: World| {
        world
            .plan()
            .review
            .steps
            .iter()
            .flat_map(|step| &step.calls)
            .filter(|call| call.writes && call.cluster == "east")
            .count()
    };
    assert_eq!(writes_to_source(World::new()), 0);
    assert_eq!(writes_to_source(World::new().with(|world| world.intent.commit_source = true)), 1);
}

#[test]
fn an_upsert_table_gets_its_files_before_it_consumes() {
    let order = |world: World| {
        let keys = world.plan().review.steps.into_iter().map(|step| step.key);
        keys.filter(|key| key == "resume" || key == "transfer").collect::<Vec<_>>()
    };
    assert_eq!(order(World::new()), ["resume", "transfer"]);
    assert_eq!(
        order(World::new().with(|world| world.set(&["upsertConfig", "mode"], json!("FULL")))),
        ["transfer", "resume"]
    );
}

#[test]
fn unreadable_clusters_block() {
    let refused = Unread { reason: "401".to_owned(), refused: true };
    let seen = CopySnapshot { source: Err(Unread::because("timed out")), target: Err(refused) };
    let planned = plan(&seen, &World::new().intent, now());
    let codes: Vec<_> = planned.review.checks.at(Blocker).map(|finding| &finding.code).collect();
    assert_eq!(codes, ["cluster.unreachable", "cluster.refused"]);
    assert_eq!(planned.detail.transferred, None);
    finds(&[(Blocker, "cluster.refused")], |world| world.target.may_write = Ok(false));
}

#[test]
fn a_name_that_is_taken_or_just_dropped_blocks() {
    finds(&[(Blocker, "copy.name_exists")], |world| world.target.tables.push("Orders".to_owned()));
    let dropped =
        |seconds| move |world: &mut World| world.target.name_last_seen = Some(now() - TimeDelta::seconds(seconds));
    finds(&[(Blocker, "copy.name_just_dropped")], dropped(59));
    finds(&[], dropped(60));
}

#[test]
fn an_existing_schema_must_be_the_same() {
    finds(&[(Note, "copy.schema_reused")], |world| world.target.schema = Some(world.source.definition.schema.clone()));
    finds(&[(Blocker, "copy.schema_differs")], |world| world.target.schema = Some(json!({"schemaName": "orders"})));
}

#[test]
fn tags_need_enough_live_instances() {
    let too_few = [(Blocker, "copy.too_few_instances")];
    finds(&too_few, |world| world.intent.broker_tenant = None);
    finds(&too_few, |world| world.target.instances[0].live = false);
    finds(&too_few, |world| world.target.instances[0].enabled = false);
    finds(&too_few, |world| world.set(&["tierConfigs"], json!([{"name": "cold", "serverTag": "hdd_OFFLINE"}])));
    finds(&too_few, |world| {
        let groups = json!({"numReplicaGroups": 2, "numInstancesPerReplicaGroup": 2});
        let assignment = json!({"tagPoolConfig": {"tag": "retail_REALTIME"}, "replicaGroupPartitionConfig": groups});
        world.set(&["instanceAssignmentConfigMap", "CONSUMING"], assignment);
    });
    finds(&[(Warning, "copy.servers_down")], |world| {
        world.target.instances.push(Instance { live: false, ..instance("Server_3", &["shop_REALTIME"]) });
    });
    finds(&[(Warning, "copy.unused_mapping")], |world| world.intent.tags.extend([("a".to_owned(), "b".to_owned())]));
}

#[test]
fn a_shared_deep_store_blocks_and_a_possibly_shared_one_warns() {
    let stores = |old: &'static str, new: &'static str, host: &'static str| {
        move |world: &mut World| {
            (world.source.deep_store, world.target.deep_store) = (deep_store(old, "east"), deep_store(new, host))
        }
    };
    finds(&[(Blocker, "copy.deep_store_shared")], stores("s3://all/pinot", "s3://all/pinot/", "west"));
    finds(&[(Blocker, "copy.deep_store_shared")], stores("/data", "file:///data", "east"));
    finds(&[(Warning, "copy.deep_store_unknown")], stores("/data", "/data", "west"));
    finds(&[(Warning, "copy.deep_store_unknown")], |world| world.target.deep_store = Err(Unread::because("403")));
    finds(&[], |world| {
        stores("s3://all", "s3://all", "west")(world);
        world.intent.name = Some("orders2".to_owned());
    });
}

#[test]
fn data_that_cannot_arrive_whole_blocks() {
    finds(&[(Blocker, "copy.no_watermark")], |world| world.segments()[2].start_offset = None);
    finds(&[(Blocker, "copy.no_watermark")], |world| world.segments().clear());
    finds(&[(Blocker, "copy.no_file")], |world| world.source.without_file.push("lost".to_owned()));
    finds(&[(Blocker, "copy.encrypted")], |world| world.segments()[0].encrypted = true);
    finds(&[(Blocker, "copy.unsupported")], |world| {
        world
            .source
            .definition
            .configs
            .values_mut()
            .for_each(|config| config.streams_mut()[0]["streamType"] = json!("kinesis"));
    });
    finds(&[(Blocker, "copy.invalid")], |world| world.target.validation = Ok(Validation::Rejected("no".to_owned())));
    finds(&[(Blocker, "copy.other_topic")], |world| {
        world.edit(|config| config.streams_mut()[0]["stream.kafka.topic.name"] = json!("other")).unwrap();
    });
}

#[test]
fn an_expired_watermark_blocks_and_an_unknown_one_is_said() {
    let expire =
        |world: &mut World| world.source.stream.retained = Ok([(0, Retained { earliest: 251, latest: 900 })].into());
    let findings = World::new().with(expire).plan().review.checks.findings;
    assert_eq!(
        (&*findings[0].code, &*findings[0].subjects[0]),
        ("copy.watermark_expired", "partition 0 has lost offsets 250 to 250")
    );
    finds(&[], |world| {
        expire(world);
        world.intent.commit_source = true;
    });
    finds(&[(Blocker, "copy.watermark_expired")], |world| {
        world.source.stream.retained = Ok([(0, Retained { earliest: 0, latest: 249 })].into())
    });
    finds(&[(Note, "copy.kafka_unreachable")], |world| world.source.stream.retained = Err(Unread::because("refused")));
}

#[test]
fn another_kafka_needs_the_same_offsets_or_start_positions() {
    let elsewhere = |same: Option<bool>, start: &'static str| {
        move |world: &mut World| {
            world.edit(|config| config.streams_mut()[0]["stream.kafka.broker.list"] = json!("mirror:9092")).unwrap();
            (world.source.stream.same_offsets, world.intent.start_offsets) = (same, start_offsets(start).unwrap());
        }
    };
    finds(&[], elsewhere(Some(true), ""));
    finds(&[(Warning, "copy.other_brokers")], elsewhere(None, ""));
    finds(&[(Blocker, "copy.other_kafka")], elsewhere(Some(false), ""));
    finds(&[(Blocker, "copy.start_incomplete")], elsewhere(Some(false), "0=5"));
    finds(&[(Warning, "copy.own_start")], elsewhere(Some(false), "0=5,1=6"));
    finds(&[(Warning, "copy.other_brokers")], |world| {
        let mut configs = world.source.definition.configs.values_mut();
        configs.next().unwrap().streams_mut()[0]["stream.kafka.broker.list"] = json!("${KAFKA}");
    });
}

#[test]
fn a_partial_upsert_table_is_never_forced_to_commit() {
    let partial = |world: &mut World| world.set(&["upsertConfig", "mode"], json!("PARTIAL"));
    assert!(World::new().with(partial).plan().review.steps.iter().all(|step| step.key != "commit_target"));
    finds(&[(Blocker, "copy.cannot_commit_source"), (Note, "copy.pause_flag")], |world| {
        partial(world);
        world.intent.commit_source = true;
    });
}

#[test]
fn a_range_or_a_way_of_transfer_says_what_it_costs() {
    finds(&[(Warning, "copy.time_range")], |world| world.intent.since = Some("1971-04-02".to_owned()));
    finds(&[(Blocker, "copy.range_unfit")], |world| world.intent.until = Some("1971-04-02".to_owned()));
    finds(&[(Warning, "copy.shallow")], |world| world.intent.transfer = Transfer::Shallow);
    finds(&[(Warning, "copy.passes_through"), (Note, "copy.pulled")], |world| {
        (world.intent.transfer, world.intent.name) = (Transfer::Pull, Some("renamed".to_owned()));
    });
}

#[test]
fn a_gap_in_history_does_not_matter_when_history_is_left_out() {
    finds(&[(Warning, "copy.history_left_out")], |world| {
        world.segments()[0].end_offset = Some(90);
        world.intent.data = CopyData::FromWatermarks;
    });
}

#[test]
fn retention_warns_of_exactly_the_segments_that_it_will_purge() {
    let world = World::new().with(|world| {
        world.set(
            &["segmentsConfig"],
            json!({"replication": 2, "retentionTimeUnit": "days", "retentionTimeValue": "9"}),
        );
    });
    let findings = world.plan().review.checks.findings;
    assert_eq!((&*findings[0].code, &findings[0].subjects[..]), ("copy.retention", &[done(0, 0, 0, 0).name][..]));
}

#[test]
fn a_plan_goes_stale_when_an_assumption_changes_but_not_when_rows_arrive() {
    let stored = World::new().plan();
    let reasons =
        |change: fn(&mut World)| staleness(&stored.review, &stored.assumptions, &World::new().with(change).plan());
    assert!(
        reasons(|world| world.segments().splice(2..3, [done(0, 2, 250, 300), consuming(0, 3, 300)]).for_each(drop))
            .is_empty()
    );
    assert_eq!(
        reasons(|world| world.set(&["tableIndexConfig", "loadMode"], json!("HEAP"))),
        ["The config of orders on east has changed, at REALTIME.tableIndexConfig.loadMode."]
    );
    assert_eq!(
        reasons(|world| world.target.instances.push(instance("Server_3", &["shop_REALTIME"]))),
        ["The set of live servers tagged shop_REALTIME on west has changed."]
    );
    assert_eq!(
        reasons(|world| world
            .source
            .definition
            .configs
            .values_mut()
            .for_each(|c| c.streams_mut()[0]["sasl.jaas.config"] = json!("new"))),
        ["The config of orders on east has changed, in a secret."]
    );
    assert_eq!(reasons(|world| world.target.tables.push("orders".to_owned())), ["west already has a table orders."]);
    assert_eq!(
        reasons(|world| world.source.file_unknown.push("a".to_owned())),
        ["The files of 1 segment could not be confirmed."]
    );
}

#[test]
fn a_gap_in_history_is_copied_after_a_warning() {
    finds(&[(Warning, "copy.offset_gap")], |world| world.segments()[0].end_offset = Some(90));
}

#[test]
fn limits_that_would_refuse_segments_are_announced() {
    let lifted = [(Note, "copy.limits_lifted")];
    finds(&lifted, |world| world.set(&["quota", "storage"], json!("1K")));
    finds(&lifted, |world| world.set(&["segmentsConfig", "timeColumnName"], json!("ts")));
    finds(&lifted, |world| world.segments()[0].start_millis = Some(0));
    finds(&[], |world| {
        world.segments()[0].start_millis = Some(0);
        world.set(&["ingestionConfig", "segmentTimeValueCheck"], json!(false));
    });
}

#[test]
fn retention_is_no_excuse_for_a_missing_segment_of_1970() {
    let early = Segment { end_millis: Some(DAY), ..done(0, 0, 0, 1) };
    assert!(!verify::past_retention(&early, Some(DAY), now()));
    assert!(verify::past_retention(&done(0, 0, 0, 1), Some(DAY), now()));
}

mod real_tables;

use serde_json::{Value, json};

use super::{
    edit::{Addition, ColumnEdit},
    pace::{Pin, Pins, Rebuild},
    *,
};
use crate::{
    finding::Level,
    model::{
        Reason, ServerReport, TableConfig,
        structure::{Index, column, indexes},
    },
    picture::{
        Update,
        tests::{Cluster, TABLE, at},
    },
    seen::Unread,
};

fn live(kind: TableType) -> Definition {
    let schema = json!({
        "schemaName": "t", "primaryKeyColumns": ["id"],
        "dimensionFieldSpecs": [{"name": "id", "dataType": "LONG"}, {"name": "city", "dataType": "STRING"}],
        "metricFieldSpecs": [{"name": "amount", "dataType": "INT"}],
    });
    let config = json!({
        "tableName": kind.suffixed("t"), "tableIndexConfig": {"invertedIndexColumns": ["city"]}, "metadata": {"password": "hunter2"},
    });
    Definition { schema, configs: [(kind, TableConfig(config))].into() }
}

fn cluster() -> Cluster {
    let layout = "s1:a,b s2:a,b s3:a=CONSUMING,b=CONSUMING";
    let mut cluster = Cluster::with(layout, layout);
    for name in ["s1", "s2"] {
        cluster.record(name, stored(7, 100, None));
    }
    cluster.record("s3", json!({"segment.realtime.status": "IN_PROGRESS"}));
    cluster.instance("Minion_1", |minion| minion.tags = vec!["minion_untagged".into()]);
    cluster.apply(Update::Live("Minion_1".into(), true));
    cluster
}

fn stored(crc: i64, rows: u64, marker: Option<Time>) -> Value {
    let map = marker.map(|at| json!({"RefreshSegmentTask.time": at}).to_string());
    json!({"segment.crc": crc, "segment.total.docs": rows, "segment.size.in.bytes": 1000, "segment.download.url": "x", "custom.map": map})
}

fn segments(cluster: &mut Cluster) -> Arc<Segments> {
    cluster.picture().table(TABLE).unwrap().segments.clone().unwrap()
}

fn report(stale: &[(&str, &str)], has_work: Option<bool>) -> Seen<ServerReport> {
    let stale = stale.iter().map(|(segment, reason)| ((*segment).to_owned(), Reason::parse(reason))).collect();
    Ok(ServerReport { stale, has_work, old: false })
}

/// Each edit is a path in the schema or, after `config`, in the config.
fn edited(definition: &Definition, edits: &[(&str, Value)]) -> Definition {
    let mut edited = definition.clone();
    for (path, value) in edits {
        match path.strip_prefix("config ") {
            Some(path) => edited
                .configs
                .values_mut()
                .for_each(|config| config.set(&Vec::from_iter(path.split('.')), value.clone())),
            None => *edited.schema.pointer_mut(path).unwrap() = value.clone(),
        }
    }
    edited
}

fn snapshot(live: Definition, edits: &[(&str, Value)], misfits: u64) -> RefreshSnapshot {
    let wanted = edited(&live, edits);
    let kind = *live.configs.keys().next().unwrap();
    let mut cluster = cluster();
    let converted = structure::columns(&wanted.schema)
        .filter_map(|new| Conversion::new(&kind.suffixed("t"), column(&live.schema, new.name)?.data_type, new));
    let conversions =
        converted.map(|conversion| Conversion { misfits: conversion.test().map(|_| misfits), ..conversion }).collect();
    let reports = ["a", "b"].map(|server| (server.to_owned(), report(&[], Some(false)))).into();
    RefreshSnapshot {
        halves: vec![HalfSnapshot {
            kind,
            segments: segments(&mut cluster),
            reports,
            changed_at: at(0),
            conversions,
            lacking: Vec::new(),
            stored: StoredColumns::default(),
            outdated: Vec::new(),
            loaded_bytes: None,
            stream_move: None,
            archives_elsewhere: Vec::new(),
        }],
        picture: Arc::new(cluster.picture()),
        conflicts: Vec::new(),
        validation: Ok(Validation::Accepted { unrecognised: Vec::new() }),
        backup_to: "/backups".to_owned(),
        backup_room: Ok(None),
        rules: None,
        rebuilds_are_stopped: false,
        typed: wanted.clone(),
        live,
        wanted,
    }
}

fn planned(seen: &RefreshSnapshot, rebuild: bool) -> Planned<RefreshDetail> {
    plan(seen, &RefreshIntent { cluster: "c".into(), table: "t".into(), rebuild, ..RefreshIntent::default() }, at(0))
}

fn codes(plan: &Planned<RefreshDetail>, level: Level) -> Vec<&str> {
    plan.review.checks.at(level).map(|finding| finding.code.as_str()).collect()
}

fn steps(plan: &Planned<RefreshDetail>) -> String {
    Vec::from_iter(plan.review.steps.iter().map(|step| step.key.as_str())).join(" ")
}

const CITY: &str = "/dimensionFieldSpecs/1/dataType";
const ID: &str = "/dimensionFieldSpecs/0/dataType";
const AMOUNT: &str = "/metricFieldSpecs/0/dataType";

#[test]
fn each_change_gets_its_cheapest_remedy() {
    use Remedy::*;
    let field = |settings: Value| ("config fieldConfigList", json!([settings]));
    let mut cases = vec![
        (("config tableIndexConfig.bloomFilterColumns", json!(["id"])), Reload, "save reload verify"),
        (("config tableIndexConfig.invertedIndexColumns", json!([])), Reload, "save reload verify"),
        (("config tableIndexConfig.jsonIndexConfigs", json!({"city": {}})), Reload, "save reload verify"),
        (("config tableIndexConfig.segmentFormatVersion", json!("v3")), Reload, "save reload verify"),
        (field(json!({"name": "city", "compressionCodec": "LZ4"})), Reload, "save reload verify"),
        (("config tableIndexConfig.tierOverwrites.cold.rangeIndexColumns", json!(["id"])), Reload, "save verify"),
        (
            ("config tableIndexConfig.starTreeIndexConfigs", json!([{"maxLeafRecords": 1}])),
            NewSegmentsOnly,
            "save verify",
        ),
        (("config tableIndexConfig.sortedColumn", json!(["id"])), NewSegmentsOnly, "save verify"),
        (
            ("config tableIndexConfig.segmentPartitionConfig.columnPartitionMap.id.numPartitions", json!(2)),
            NewSegmentsOnly,
            "save verify",
        ),
        (("config tableIndexConfig.streamConfigs.flush", json!("1h")), ForceCommit, "save commit reload verify"),
        (("config quota.storage", json!("1G")), Nothing, "save verify"),
        (("config novelty", json!(true)), Unrecognised, "save verify"),
        (("/metricFieldSpecs", json!([])), NewSegmentsOnly, "save commit reload verify"),
        ((AMOUNT, json!("LONG")), Rebuild, "back_up save commit rebuild reload verify"),
    ];
    for index in Index::ALL.into_iter().filter(|index| *index != Index::Raw) {
        cases.push((
            field(json!({"name": "id", "indexes": {crate::words::key(index): {}}})),
            Reload,
            "save reload verify",
        ));
    }
    for (edit, remedy, expected_steps) in cases {
        let plan = planned(&snapshot(live(TableType::Realtime), std::slice::from_ref(&edit), 0), false);
        let remedies = Vec::from_iter(plan.detail.effects.iter().map(|effect| effect.remedy));
        assert_eq!((remedies, steps(&plan).as_str()), (vec![remedy], expected_steps), "{edit:?}");
        assert!(!json!(plan.detail).to_string().contains("hunter2"));
    }
}

#[test]
fn an_index_that_is_only_spelled_another_way_needs_nothing() {
    let edits = [
        ("config tableIndexConfig.invertedIndexColumns", json!([])),
        ("config fieldConfigList", json!([{"name": "city", "indexTypes": ["INVERTED"]}])),
    ];
    assert_eq!(steps(&planned(&snapshot(live(TableType::Offline), &edits, 0), false)), "save verify");
}

#[test]
fn destructive_type_changes_are_blocked() {
    let offline = || live(TableType::Offline);
    let realtime = || live(TableType::Realtime);
    let careless = edited(&offline(), &[("config ingestionConfig.continueOnError", json!(true))]);
    let upsert =
        || edited(&realtime(), &[("config upsertConfig", json!({"mode": "FULL", "comparisonColumns": ["amount"]}))]);
    for (live, edit, misfits, blockers) in [
        (offline(), (CITY, json!("INT")), 0, vec![]),
        (offline(), (CITY, json!("INT")), 1, vec!["refresh.type_misfits"]),
        (offline(), (CITY, json!("BYTES")), 0, vec!["refresh.type_untested"]),
        (careless, (CITY, json!("INT")), 0, vec!["refresh.type_defaults"]),
        (realtime(), (CITY, json!("INT")), 0, vec!["refresh.type_stream"]),
        (upsert(), (ID, json!("STRING")), 0, vec!["refresh.upsert_key"]),
        (upsert(), (AMOUNT, json!("LONG")), 0, vec!["refresh.upsert_key"]),
        (upsert(), ("/primaryKeyColumns", json!(["city"])), 0, vec!["refresh.upsert_key"]),
        (upsert(), ("config upsertConfig.comparisonColumns", json!(["id"])), 0, vec!["refresh.upsert_key"]),
        (
            offline(),
            ("/metricFieldSpecs/0", json!({"name": "amount", "dataType": "INT", "singleValueField": false})),
            0,
            vec!["refresh.multi_value"],
        ),
    ] {
        assert_eq!(
            codes(&planned(&snapshot(live, std::slice::from_ref(&edit), misfits), false), Level::Blocker),
            blockers,
            "{edit:?}"
        );
    }
    let narrowed = |misfits| planned(&snapshot(offline(), &[(ID, json!("INT"))], misfits), false);
    assert_eq!((narrowed(0).review.confirmation, narrowed(3).review.confirmation), (None, Some("t".to_owned())));
    assert_eq!(codes(&narrowed(3), Level::Warning), ["refresh.type_lossy", "refresh.mixed_types"]);
}

#[test]
fn the_rules_of_upsert_and_dedup_cannot_change_beside_a_removed_column() {
    let upsert = ("config upsertConfig", json!({"mode": "PARTIAL"}));
    let deleting = ("config upsertConfig", json!({"mode": "FULL", "deleteRecordColumn": "gone"}));
    let dedup = ("config dedupConfig", json!({"dedupEnabled": true}));
    for (kind, path, value, is_blocked) in [
        (&upsert, "config upsertConfig.hashFunction", json!("MD5"), true),
        (&upsert, "config upsertConfig.hashFunction", json!("none"), false),
        (&upsert, "config upsertConfig.mode", json!("NONE"), true),
        (&upsert, "config upsertConfig.dropOutOfOrderRecord", json!(true), true),
        (&upsert, "config upsertConfig.outOfOrderRecordColumn", json!("late"), true),
        (&upsert, "config upsertConfig.partialUpsertStrategies", json!({"city": "IGNORE"}), true),
        (&upsert, "config upsertConfig.partialUpsertStrategies", json!({}), false),
        (&upsert, "config upsertConfig.defaultPartialUpsertStrategy", json!("IGNORE"), true),
        (&upsert, "config upsertConfig.deleteRecordColumn", json!("gone"), false),
        (&upsert, "config upsertConfig.snapshot", json!("ENABLE"), false),
        (&upsert, "config segmentsConfig.timeColumnName", json!("id"), true),
        (&deleting, "config upsertConfig.deleteRecordColumn", json!(null), true),
        (&dedup, "config dedupConfig.hashFunction", json!("MURMUR3"), true),
        (&dedup, "config dedupConfig.dedupTimeColumn", json!("id"), true),
        (&dedup, "config segmentsConfig.timeColumnName", json!("id"), true),
        (&dedup, "config dedupConfig.metadataTTL", json!(5), false),
    ] {
        let keyed = edited(&live(TableType::Realtime), std::slice::from_ref(kind));
        let plan = planned(&snapshot(keyed, &[(path, value), ("/metricFieldSpecs", json!([]))], 0), false);
        assert_eq!(codes(&plan, Level::Blocker).contains(&"refresh.upsert_key"), is_blocked, "{path}");
    }
}

#[test]
fn a_rebuild_needs_a_minion_and_room_and_counts_what_pinot_will_process() {
    let mut seen = snapshot(live(TableType::Offline), &[], 0);
    seen.halves[0].reports.insert("a".into(), report(&[("s1", "column added")], Some(true)));
    let plan = planned(&seen, true);
    let work = &plan.detail.halves[0];
    assert_eq!(
        [work.needed, work.reloads, work.processed, work.downloads].map(|amount| amount.bytes),
        [1000, 1000, 2000, 4000]
    );
    assert_eq!((plan.review.checks.findings.len(), steps(&plan).as_str()), (0, "back_up rebuild reload verify"));
    (seen.picture, seen.backup_room) = (Arc::default(), Ok(Some(1999)));
    assert_eq!(codes(&planned(&seen, true), Level::Blocker), ["refresh.no_minion", "refresh.backup_unusable"]);
}

#[test]
fn consuming_broken_and_unanswered_replicas_are_not_stale() {
    let ideal = "s1:a,b,c s2:a,b s3:a=CONSUMING";
    let segments = segments(&mut Cluster::with(ideal, "s1:a,b,c s2:a,b=ERROR s3:a=CONSUMING"));
    let reasons = [("s1", "bloom filter changed: id"), ("s3", "time column")];
    let judge = |has_work| {
        let silent = Err(Unread::because("It did not answer."));
        let reports =
            [("a".into(), report(&reasons, has_work)), ("b".into(), report(&reasons, has_work)), ("c".into(), silent)];
        Staleness::of(TABLE, &segments, &reports.into(), at(0))
    };
    let stale = judge(Some(true));
    assert_eq!((stale.current, stale.stale_segments, stale.in_error, stale.unknown), (1, 1, 1, 1));
    let [group] = stale.groups.as_slice() else { panic!("{stale:?}") };
    assert_eq!(
        (group.reason.text().as_str(), group.replicas, group.amount.segments),
        ("Bloom filter differs at id", 2, 1)
    );
    // What the loader would not change is no work, and the silent server leaves the count unknown.
    assert_eq!(
        (judge(Some(false)).groups[0].reason.remedy, judge(Some(false)).count()),
        (Remedy::NewSegmentsOnly, None)
    );
}

#[test]
fn waves_begin_with_a_canary_and_one_server() {
    let reloads =
        ["a", "b", "c"].map(|server| (server.to_owned(), ["1", "2", "3", "4"].map(String::from).to_vec())).into();
    let words =
        |wave: Vec<(&str, &str)>| wave.iter().map(|(server, segment)| format!("{server}{segment}")).collect::<String>();
    assert_eq!(
        Vec::from_iter(pace::waves(&reloads, 3).into_iter().map(words)),
        ["a1", "a2a3a4", "b1c1b2", "c2b3c3", "b4c4"]
    );
}

#[test]
fn a_rebuild_is_judged_by_markers_and_checksums() {
    let mut cluster = cluster();
    let pins: Pins = Rebuild::of(&segments(&mut cluster), &Pins::new(), at(0)).unpinned;
    assert_eq!(pins["s2"], Pin { crc: Some(7), rows: Some(100), bytes: Some(1000), marker: None, result: None });
    let mut after = |record| {
        cluster.record("s1", record);
        let rebuild = Rebuild::of(&segments(&mut cluster), &pins, at(0));
        (rebuild.left.len(), rebuild.unpinned.len(), rebuild.damaged.len(), rebuild.next_round(20, false, 0))
    };
    assert_eq!(after(stored(7, 100, None)), (2, 0, 0, 1), "nothing has happened");
    assert_eq!(after(stored(7, 100, Some(at(1)))), (1, 0, 0, 2), "it needed nothing");
    assert_eq!(after(stored(8, 100, Some(at(1)))), (1, 0, 0, 20), "it was rebuilt");
    assert_eq!(after(stored(8, 60, Some(at(1)))), (1, 0, 1, 20), "it lost rows");
    assert_eq!(after(stored(9, 60, None)), (1, 1, 0, 1), "it was pushed again");
}

#[test]
fn a_restore_leaves_alone_what_somebody_changed_after_the_rebuild() {
    let mut cluster = cluster();
    let mut pins = Rebuild::of(&segments(&mut cluster), &Pins::new(), at(0)).unpinned;
    ["s1", "s2"].into_iter().for_each(|name| cluster.record(name, stored(8, 100, Some(at(1)))));
    pins.extend(pace::new_results(&segments(&mut cluster), &pins));
    cluster.record("s2", stored(9, 50, Some(at(9))));
    assert_eq!(Vec::from_iter(restore::replaced(&segments(&mut cluster), &pins).into_keys()), ["s1"]);
    assert!(Rebuild::of(&segments(&mut cluster), &pins, at(0)).damaged.is_empty());
}

#[test]
fn an_archive_counts_by_its_checksum_whatever_its_marker_says() {
    let mut cluster = cluster();
    let mut pins = Rebuild::of(&segments(&mut cluster), &Pins::new(), at(0)).unpinned;
    for name in ["s1", "s2"] {
        cluster.record(name, stored(8, 100, Some(at(1))));
    }
    pins.extend(pace::new_results(&segments(&mut cluster), &pins));
    cluster.record("s1", stored(7, 100, Some(at(1))));
    cluster.record("s2", stored(8, 100, None));
    assert_eq!(Rebuild::of(&segments(&mut cluster), &pins, at(0)).left, ["s1"], "the old archive is back");
    assert_eq!(Vec::from_iter(restore::replaced(&segments(&mut cluster), &pins).into_keys()), ["s2"]);
}

#[test]
fn a_rebuild_does_not_go_on_under_a_definition_that_nobody_reviewed() {
    let seen = snapshot(live(TableType::Offline), &[(AMOUNT, json!("LONG"))], 0);
    let diff = planned(&seen, false).detail.diff.unwrap();
    assert!(verify::unreviewed_definition("t", &diff, &seen.wanted).is_none());
    let filtered = edited(&seen.wanted, &[("config ingestionConfig.filterConfig.filterFunction", json!("id > 5"))]);
    assert!(verify::unreviewed_definition("t", &diff, &filtered).unwrap().cause.contains("filterFunction"));
}

#[test]
fn text_is_never_cut_unawares() {
    let json = edited(&live(TableType::Offline), &[(CITY, json!("JSON"))]);
    assert!(planned(&snapshot(json, &[(CITY, json!("STRING"))], 1), false).review.confirmation.is_some());
    let shorter = ("/dimensionFieldSpecs/1", json!({"name": "city", "dataType": "STRING", "maxLength": 4}));
    let seen = snapshot(live(TableType::Offline), &[shorter], 0);
    assert_eq!(codes(&planned(&seen, false), Level::Warning), ["refresh.max_length"]);
    assert_eq!(codes(&planned(&seen, true), Level::Blocker), ["refresh.max_length"]);
}

#[test]
fn a_change_reaches_replicas_whose_server_gave_no_report() {
    let seen = snapshot(live(TableType::Realtime), &[("config tableIndexConfig.loadMode", json!("HEAP"))], 0);
    let reloads = pace::reloads(
        &planned(&seen, false).detail,
        TABLE,
        &seen.halves[0].segments,
        &Reports::new(),
        &Pins::new(),
        &StoredColumns::default(),
    );
    assert_eq!(reloads.values().flatten().count(), 4);
}

#[test]
fn files_may_be_bare_or_wrapped_and_masks_are_filled() {
    let live = live(TableType::Offline);
    let masked = live.masked().configs[&TableType::Offline].0.clone();
    let wanted = |config: Value| {
        RefreshIntent { config: Some(config), schema: Some(json!({"schema": live.schema})), ..Default::default() }
            .wanted("t", &live)
    };
    for file in
        [masked.clone(), json!({"OFFLINE": masked}), json!({"tableName": "t", "offline": masked, "realtime": null})]
    {
        assert_eq!(wanted(file).unwrap().value, live);
    }
    for (file, hint) in [
        (json!({"tableName": "other"}), "named \"other\""),
        (json!({"REALTIME": masked}), "no REALTIME half"),
        (live.schema.clone(), "That is a schema"),
        (json!({"quota": {}}), "whole config"),
        (json!([]), "JSON object"),
    ] {
        assert!(wanted(file).is_err_and(|why| why.contains(hint)), "{hint}");
    }
}

#[test]
fn an_edit_keeps_what_was_saved_since_it_began() {
    let opened = live(TableType::Offline);
    let typed = edited(&opened.masked(), &[("config quota.storage", json!("1G"))]);
    let mut intent =
        RefreshIntent { config: Some(typed.configs_json()), schema: Some(typed.schema), ..RefreshIntent::default() };
    intent.settle_base(&opened);
    let colleague = [
        ("config tableIndexConfig.bloomFilterColumns", json!(["id"])),
        ("config metadata.password", json!("rotated")),
        (AMOUNT, json!("LONG")),
    ];
    let saved = edited(&opened, &colleague);
    let wanted = intent.wanted("t", &saved).unwrap();
    assert_eq!(wanted.value, edited(&saved, &[("config quota.storage", json!("1G"))]));
    assert_eq!(wanted.conflicts, [""; 0]);

    let mut seen = snapshot(edited(&opened, &[("config quota.storage", json!("2G"))]), &[], 0);
    let wanted = intent.wanted("t", &seen.live).unwrap();
    seen.wanted = wanted.value;
    seen.conflicts = wanted.conflicts;
    assert_eq!(codes(&planned(&seen, false), Level::Blocker), ["edit.conflict"]);
}

#[test]
fn the_form_sets_exactly_the_chosen_indexes_however_they_were_spelled() {
    let spelled = json!([{"name": "city", "encodingType": "RAW", "indexType": "H3", "indexes": {"bloom": {"fpp": 0.1}, "text": {"disabled": true}}}]);
    for chosen in 0..1 << edit::OFFERED.len() {
        let Definition { mut schema, configs } =
            edited(&live(TableType::Offline), &[("config fieldConfigList", spelled.clone())]);
        let mut config = configs[&TableType::Offline].clone();
        let offered = edit::OFFERED.into_iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        let edit = ColumnEdit {
            name: "city".into(),
            data_type: "STRING".into(),
            indexes: offered.map(|offer| offer.1).collect(),
            ..Default::default()
        };
        edit.apply(&mut schema, &mut config).unwrap();
        let expected = edit.indexes.iter().chain([&Index::H3]).map(|index| ("city".to_owned(), *index)).collect();
        assert_eq!(indexes(&config, None), expected);

        ColumnEdit { remove: true, ..edit }.apply(&mut schema, &mut config).unwrap();
        assert!(column(&schema, "city").is_none() && !config.0.to_string().contains("city"));
    }
}

#[test]
fn a_derived_column_is_one_change() {
    let mut seen = snapshot(live(TableType::Offline), &[], 0);
    let addition = Some(Addition { metric: true, default: String::new(), expression: "amount * 2".into() });
    let edit = ColumnEdit { name: "twice".into(), data_type: "LONG".into(), addition, ..Default::default() };
    let Definition { schema, configs } = &mut seen.wanted;
    let config = configs.get_mut(&TableType::Offline).unwrap();
    config.0["ingestionConfig"] = json!("as a rejected plan may have it");
    edit.apply(schema, config).unwrap();
    assert!(edit.apply(schema, config).is_err_and(|why| why.contains("already")));
    let effects = planned(&seen, false).detail.effects;
    assert_eq!(
        Vec::from_iter(effects.iter().map(|effect| (effect.change.as_str(), effect.amount.bytes))),
        [("Derived column twice added", 2000)]
    );
}

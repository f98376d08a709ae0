use super::*;
use crate::secrets::MASK;

fn target_stream(world: &World) -> Value {
    derive(&world.source.definition, &world.intent).unwrap().definition.realtime().unwrap().streams()[0].clone()
}

#[test]
fn every_change_has_its_reason() {
    let mut world = World::new().with(|world| {
        world.set(&["tenants", "tagOverrideConfig", "realtimeCompleted"], json!("retail_OFFLINE"));
        world.set(&["tierConfigs"], json!([{"name": "cold", "serverTag": "hdd_OFFLINE"}]));
        world.set(
            &["task", "taskTypeConfigsMap", "PurgeTask"],
            json!({"schedule": "0 * * * * ?", "minionInstanceTag": "m"}),
        );
        world.intent.name = Some("sales".to_owned());
        world.intent.tags =
            [("hdd_OFFLINE", "cold_OFFLINE"), ("m", "workers")].map(|(a, b)| (a.to_owned(), b.to_owned())).into();
    });
    world.edit(|config| config.set(&["segmentsConfig", "replication"], "1")).unwrap();
    let planned = world.plan();
    let changes = planned.detail.documents.iter().flat_map(|document| &document.changes);
    let rows: Vec<_> =
        changes.map(|c| format!("{} = {} ({})", c.path, c.after.as_deref().unwrap_or("-"), c.reason)).collect();
    assert_eq!(
        rows,
        [
            "tableName = sales_REALTIME (New name)",
            "tenants.broker = shop (Your choice)",
            "tenants.server = shop (Your choice)",
            "tenants.tagOverrideConfig.realtimeCompleted = shop_OFFLINE (Follows the server tenant)",
            "segmentsConfig.replication = 1 (Your edit)",
            "tierConfigs[cold].serverTag = cold_OFFLINE (Your tag mapping)",
            "task.taskTypeConfigsMap.PurgeTask.schedule = - (Schedules stay off)",
            "task.taskTypeConfigsMap.PurgeTask.minionInstanceTag = workers (Your tag mapping)",
            "schemaName = sales (New name)",
        ]
    );
    assert_eq!(
        planned.review.checks.findings.iter().map(|finding| &finding.code).collect::<Vec<_>>(),
        ["copy.schedules_off"]
    );
}

#[test]
fn an_untouched_secret_reaches_the_target_but_neither_the_plan_nor_the_edits() {
    let mut world = World::new();
    world.edit(|config| config.streams_mut()[0]["realtime.segment.flush.threshold.rows"] = json!("5")).unwrap();
    assert_eq!(target_stream(&world)["sasl.jaas.config"], "password=\"hunter2\"");
    let planned = world.plan();
    assert!(!json!([planned.review, planned.detail, world.intent]).to_string().contains("hunter2"));
}

#[test]
fn a_typed_secret_survives_a_second_edit_and_stays_out_of_the_plan() {
    let mut world = World::new();
    world.edit(|config| config.streams_mut()[0]["ssl.key.password"] = json!("swordfish")).unwrap();
    world.edit(|config| assert_eq!(config.streams()[0]["ssl.key.password"], MASK)).unwrap();
    assert_eq!(target_stream(&world)["ssl.key.password"], "swordfish");
    assert!(!json!(world.plan().detail).to_string().contains("swordfish"));
}

#[test]
fn edits_outlive_a_change_of_tenant() {
    let mut world = World::new();
    world.edit(|config| config.set(&["quota", "storage"], "1G")).unwrap();
    world.intent.server_tenant = Some("other".to_owned());
    let config = derive(&world.source.definition, &world.intent).unwrap().definition.configs_json();
    assert_eq!(
        (&config["REALTIME"]["quota"]["storage"], &config["REALTIME"]["tenants"]["server"]),
        (&json!("1G"), &json!("other"))
    );
}

#[test]
fn edits_that_cannot_be_used_say_why() {
    let edit = |change: fn(&mut TableConfig)| World::new().edit(change).unwrap_err();
    assert_eq!(
        edit(|config| config.set(&["metadata", "token"], MASK)),
        BadEdit::Mask("REALTIME.metadata.token".to_owned())
    );
    assert_eq!(edit(|config| config.set(&["tableName"], "x")), BadEdit::Identity("REALTIME.tableName".to_owned()));
    assert_eq!(edit(|config| config.0 = json!([])), BadEdit::Shape("REALTIME".to_owned()));
}

#[test]
fn a_stream_in_the_old_place_is_parked_too() {
    let config = TableConfig(json!({"tableIndexConfig": {"streamConfigs": {"streamType": "kafka"}}}));
    let parked = anchor::parked(&config);
    assert_eq!(parked.stream_settings("consumer.prop.auto.offset.reset"), [Some("largest")]);
    assert_eq!(parked.row_filter(), Some(anchor::PARKING_FILTER));
}

#[test]
fn unparking_and_scheduling_keep_what_a_colleague_has_saved() {
    let planned = TableConfig(json!({
        "ingestionConfig": {"streamIngestionConfig": {"streamConfigMaps": [{
            "streamType": "kafka",
            "stream.kafka.topic.name": "orders",
            "stream.kafka.consumer.prop.auto.offset.reset": "smallest",
        }]}},
        "task": {"taskTypeConfigsMap": {"PurgeTask": {"schedule": "0 0 * * * ?"}}},
    }));
    let with_index = |mut config: TableConfig| {
        config.set(&["tableIndexConfig", "invertedIndexColumns"], json!(["city"]));
        config
    };
    let mut live = with_index(anchor::parked(&planned));
    remove_schedules(&mut live);

    let mut finished = anchor::unparked(&live, &planned).unwrap();
    restore_schedules(&mut finished, &planned);
    assert_eq!(finished, with_index(planned.clone()));
    assert_eq!(anchor::unparked(&finished, &planned).as_ref(), Some(&finished));

    live.set(&["ingestionConfig", "filterConfig", "filterFunction"], "amount > 5");
    assert_eq!(anchor::unparked(&live, &planned), None);
}

#[test]
fn a_tenant_that_is_chosen_after_an_edit_of_it_wins() {
    let mut case = World::new();
    case.edit(|config| {
        config.set(&["tenants", "broker"], "edited");
        config.set(&["query", "timeoutMs"], 5);
    })
    .unwrap();
    let mut later = CopyIntent { broker_tenant: Some("chosen".to_owned()), ..case.intent.clone() };
    forget_overruled_edits(&case.source.definition, &case.intent, &mut later);
    let config = &derive(&case.source.definition, &later).unwrap().definition.configs[&TableType::Realtime];
    assert_eq!((config.tenant("broker"), &config.0["query"]["timeoutMs"]), ("chosen", &json!(5)));
}

//! Tables with a past: over their quota, with strange times, damaged archives, gaps, pools and logical tables.

use std::{fs, path::PathBuf};

use decant_live::{Console, Design, Fault, Lab, Proxy, Sample, eventually, orders};
use reqwest::Method;
use serde_json::{Value, json};

/// It has `part0` and so on, of 100 rows each.
async fn offline(lab: &Lab, segments: i64, configure: impl FnMut(&mut Value)) -> Sample {
    let table = lab.claim("real").await;
    Design::of_orders(&table).offline().configured(configure).create(lab, &lab.east).await;
    for n in 0..segments {
        lab.push(&lab.east, &table.name, &format!("part{n}"), &orders(n * 100..(n + 1) * 100, 2)).await;
    }
    lab.east.await_stored(&table.name, "OFFLINE", segments as usize * 100).await;
    table
}

/// Partition 0 has three finished segments of 100 rows. Returns their names too.
async fn realtime(lab: &Lab, shape: impl FnOnce(Design) -> Design) -> (Sample, Vec<String>) {
    let table = lab.claim("real").await;
    shape(Design::of_orders(&table).realtime(lab, 100)).create(lab, &lab.east).await;
    lab.send(&table.name, orders(0..310, 1).into_iter().map(|row| (0, row))).await;
    lab.east.await_stored(&table.name, "REALTIME", 310).await;
    let mut names = lab.east.segment_names(&table.name, "REALTIME").await;
    names.truncate(3);
    (table, names)
}

fn archive(lab: &Lab, table: &Sample, segment: &str) -> PathBuf {
    lab.home.join("east/deep-store").join(&table.name).join(segment)
}

async fn limits_on_west(lab: &Lab, table: &Sample, half: &str) -> [Value; 2] {
    let config = &lab.west.get(&format!("/tables/{table}")).await[half];
    [config["quota"]["storage"].clone(), config["ingestionConfig"]["segmentTimeValueCheck"].clone()]
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_over_its_quota_and_with_rows_of_1970_is_copied_and_topped_up_with_its_limits() {
    let lab = Lab::shared().await;
    let table = offline(&lab, 2, |config| config["ingestionConfig"] = json!({"segmentTimeValueCheck": false})).await;
    let set_limits = async |quota: Value, checks_times: bool| {
        let edit = |config: &mut Value| {
            config["quota"] = json!({"storage": quota});
            config["ingestionConfig"]["segmentTimeValueCheck"] = json!(checks_times);
        };
        lab.east.edit_config(&table.name, "OFFLINE", edit).await;
    };
    let early = |id: i64| [json!({"id": id, "city": "Deal", "amount": 1, "ts": 5000})];
    lab.push(&lab.east, &table.name, "early", &early(900)).await;
    lab.east.await_stored(&table.name, "OFFLINE", 201).await;
    set_limits(json!("1K"), true).await;
    let limits = [json!("1K"), json!(true)];

    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    // The oldest segment goes first, and its refusal is followed by the first write to the config.
    west.disturb_uploads_after(1, Fault::Fail);
    let failed = console.copy(&table.name, "--parallel 1 --apply").await;
    assert_eq!((failed.code, failed.finding_codes()), (1, vec!["copy.limits_lifted"]), "{failed:#?}");
    assert!(west.writes().contains(&format!("PUT /tables/{table}")), "{:?}", west.writes());
    assert_eq!(limits_on_west(&lab, &table, "OFFLINE").await, limits);
    // The write lands, and then the clean-up writes too.
    west.disturb(|call| if call.starts_with("PUT /tables/") { Fault::FailReply } else { Fault::None });
    assert_eq!(console.follow(failed.id(), "--resume").await.json["state"], "failed");
    assert_eq!(limits_on_west(&lab, &table, "OFFLINE").await, limits);
    west.calm();
    console.follow(failed.id(), "--resume").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 201.0);
    assert_eq!(limits_on_west(&lab, &table, "OFFLINE").await, limits);

    set_limits(Value::Null, false).await;
    lab.push(&lab.east, &table.name, "earlier", &early(901)).await;
    lab.east.await_stored(&table.name, "OFFLINE", 202).await;
    console.run(&format!("top-up {} --apply", failed.id())).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 202.0);
    assert_eq!(limits_on_west(&lab, &table, "OFFLINE").await, limits);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_upsert_table_over_its_quota_starts_consuming_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let upsert = |config: &mut Value| config["upsertConfig"] = json!({"mode": "FULL"});
    let (table, _) = realtime(&lab, |design| design.keyed_by("id").configured(upsert)).await;
    lab.east.edit_config(&table.name, "REALTIME", |config| config["quota"] = json!({"storage": "1K"})).await;
    Console::on(&lab).await.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 310.0);
    assert_eq!(limits_on_west(&lab, &table, "REALTIME").await[0], "1K");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn archives_that_are_cut_flipped_stale_misplaced_or_gone_come_from_servers() {
    let lab = Lab::shared().await;
    let table = offline(&lab, 7, |_| {}).await;
    let file = |n: u32| archive(&lab, &table, &format!("part{n}"));
    let deleted = fs::read(file(6)).unwrap();
    lab.east.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/part6?retention=0d"), None).await;
    lab.east.await_stored(&table.name, "OFFLINE", 600).await;
    let stale = fs::read(file(2)).unwrap();
    lab.push(&lab.east, &table.name, "part2", &orders(1000..1150, 2)).await;
    eventually("every replica has the new segment", async || {
        let replicas = lab.east.replica_metadata(&format!("{table}_OFFLINE")).await;
        let rows: u64 = replicas.iter().filter_map(|replica| replica["totalDocs"].as_u64()).sum();
        if rows == 2 * 650 { Ok(()) } else { Err(rows) }
    })
    .await;
    let damage = |n, change: fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(file(n)).unwrap();
        change(&mut bytes);
        fs::write(file(n), bytes).unwrap();
    };
    damage(0, |bytes| bytes.truncate(300));
    damage(1, |bytes| bytes[500] ^= 1);
    fs::write(file(2), stale).unwrap();
    fs::write(file(3), deleted).unwrap();
    fs::remove_file(file(4)).unwrap();

    let console = Console::on(&lab).await;
    console.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 650.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_replica_with_another_crc_and_the_same_data_crc_is_copied_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let (table, names) = realtime(&lab, |design| design).await;
    // As if the server that committed it, with an index that came out differently, had gone with its file.
    fs::remove_file(archive(&lab, &table, &names[1])).unwrap();
    let zookeeper = lab.zookeeper().await;
    let path = format!("/east/PROPERTYSTORE/SEGMENTS/{table}_REALTIME/{}", names[1]);
    let mut record: Value = serde_json::from_slice(&zookeeper.get_data(&path).await.unwrap().0).unwrap();
    record["simpleFields"]["segment.crc"] = json!("12345");
    zookeeper.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();

    let copy = Console::on(&lab).await.copy(&table.name, "--apply").await;
    // Before Pinot 1.5, nothing shows that the replica has the recorded rows.
    if record["simpleFields"]["segment.data.crc"].is_null() {
        return assert!(copy.code == 1 && copy.json["message"].to_string().contains("another checksum"), "{copy:?}");
    }
    copy.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 310.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_gap_in_the_offsets_is_copied_after_a_warning_and_stands_on_the_receipt() {
    let lab = Lab::shared().await;
    let (table, names) = realtime(&lab, |design| design).await;
    lab.east.send(Method::DELETE, &format!("/segments/{table}_REALTIME/{}?retention=0d", names[1]), None).await;
    lab.east.await_stored(&table.name, "REALTIME", 210).await;
    let console = Console::on(&lab).await;
    let unaccepted = console.copy(&table.name, "--apply").await;
    assert_eq!((unaccepted.code, unaccepted.finding_codes()), (3, vec!["copy.offset_gap"]));

    let copy = console.copy(&table.name, "--apply --accept-warnings").await.verified();
    let offsets = copy.check("Offsets")["found"].as_str().unwrap();
    assert!(offsets.ends_with("partition 0 lacks offsets 100 to 199"), "{offsets}");
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 210.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn servers_that_the_target_cannot_choose_block_the_plan() {
    let lab = Lab::shared().await;
    let table = offline(&lab, 1, |_| {}).await;
    let console = Console::on(&lab).await;
    let by_pool =
        json!({"tagPoolConfig": {"tag": "shop_OFFLINE", "poolBased": true}, "replicaGroupPartitionConfig": {}});
    let settings = [
        ("instanceAssignmentConfigMap", by_pool, "copy.too_few_instances"),
        ("instancePartitionsMap", json!("absent_OFFLINE"), "copy.invalid"),
    ];
    for (key, value, code) in settings {
        let edit = json!([{"op": "add", "path": format!("/OFFLINE/{key}"), "value": {"OFFLINE": value}}]);
        let plan = console.copy(&table.name, &format!("--edits {} --apply", console.file("edits.json", &edit))).await;
        assert_eq!((plan.code, plan.finding_codes()), (3, vec![code]), "{plan:#?}");
    }
    assert!(!lab.west.has_table(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_logical_table_is_migrated_with_its_last_table_on_a_complete_pinot_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    lab.require_complete_pinot();
    let first = offline(&lab, 1, |_| {}).await;
    let second = offline(&lab, 2, |_| {}).await;
    let logical = format!("{first}_all");
    lab.east.send(Method::POST, "/schemas", Some(&Design::of_orders(&logical).schema)).await;
    let config = json!({
        "tableName": logical,
        "brokerTenant": "DefaultTenant",
        "physicalTableConfigMap": {format!("{first}_OFFLINE"): {}, format!("{second}_OFFLINE"): {}},
        "refOfflineTableName": format!("{first}_OFFLINE"),
    });
    lab.east.send(Method::POST, "/logicalTables", Some(&config)).await;
    lab.east.await_count(&logical, 300).await;

    let console = Console::on(&lab).await;
    let migrate = async |table: &Sample| {
        let route = "--from east --to west --broker-tenant shop --server-tenant shop";
        console.run(&format!("migrate {table} {route} --apply --accept-warnings")).await.verified()
    };
    assert_eq!(migrate(&first).await.finding_codes(), ["copy.logical_table"]);
    let last = migrate(&second).await;
    assert_eq!(last.check(&format!("Logical table {logical}"))["found"], "300 rows on both");
    assert_eq!(lab.agreed_totals(&logical, &logical).await[0], 300.0);
    let undo = console.run(&format!("undo {}", last.json["detail"][0]["job"].as_str().unwrap())).await;
    assert_eq!((undo.code, undo.finding_codes()), (3, vec!["undo.logical_table"]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_that_a_dying_controller_left_half_made_is_made_again_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = offline(&lab, 1, |_| {}).await;
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call == "POST /tables" { Fault::Hang } else { Fault::None });
    let job = console.start(console.copy(&table.name, "").await.id()).await;
    west.await_held().await;

    let zookeeper = lab.zookeeper().await;
    let path = |cluster: &str| format!("/{cluster}/PROPERTYSTORE/CONFIGS/TABLE/{table}_OFFLINE");
    let config = zookeeper.get_data(&path("east")).await.unwrap().0;
    let options = zookeeper_client::CreateMode::Persistent.with_acls(zookeeper_client::Acls::anyone_all());
    zookeeper.mkdir("/west/PROPERTYSTORE/CONFIGS/TABLE", &options).await.unwrap();
    zookeeper.create(&path("west"), &config, &options).await.unwrap();
    console.kill_and_restart(|| west.calm()).await;
    console.follow(&job, "").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 100.0);
}

//! Tables on which Pinot's bookkeeping looks right while the answers change.

use decant_live::{Console, DAY, Design, Fault, Lab, Proxy, Run, Sample, eventually, midnight, orders};
use reqwest::Method;
use serde_json::{Value, json};

use crate::refresh::retype;

/// An offline table on east, with a segment of 100 orders for each of two days.
async fn two_days(lab: &Lab, design: impl FnOnce(Design) -> Design, mut edit_row: impl FnMut(&mut Value)) -> Sample {
    let table = lab.claim("answers").await;
    design(Design::of_orders(&table).offline()).create(lab, &lab.east).await;
    for day in 0..2 {
        let mut rows = orders(day * 100..day * 100 + 100, 3 - day);
        rows.iter_mut().for_each(&mut edit_row);
        lab.push(&lab.east, &table.name, &format!("part{day}"), &rows).await;
    }
    lab.east.await_stored(&table.name, "OFFLINE", 200).await;
    table
}

/// The level and the title of a plan's finding.
fn finding<'a>(plan: &'a Run, code: &str) -> (&'a str, &'a str) {
    let mut findings = plan.json["findings"].as_array().into_iter().flatten();
    let found = findings.find(|finding| finding["code"] == code).unwrap_or_else(|| panic!("no {code} in {plan:#?}"));
    (found["level"].as_str().unwrap(), found["title"].as_str().unwrap())
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_time_boundary_that_was_set_by_hand_is_copied_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = two_days(&lab, |design| design.realtime(&lab, 60), |_| ()).await;
    // The stream has only half of the newest offline day, and then the next day.
    let streamed = [orders(150..200, 2), orders(200..300, 1)].concat();
    lab.send(&table.name, streamed.into_iter().map(|row| (0, row))).await;
    lab.east.await_stored(&table.name, "REALTIME", 150).await;
    lab.east.await_count(&table.name, 250).await;
    lab.east.send(Method::POST, &format!("/tables/{table}/timeBoundary"), None).await;
    lab.east.await_count(&table.name, 300).await;

    Console::on(&lab).await.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[..2], [300.0, 300.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn superseded_rows_past_their_ttl_block_a_copy_and_a_move_on_a_complete_pinot() {
    const HOUR: i64 = DAY / 24;
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.claim("ttl").await;
    lab.retag(&table, "1 2").await;
    let design = Design::of_orders(&table).realtime(&lab, 100).keyed_by("id").configured(|config| {
        config["tenants"]["server"] = json!(table.name);
        config["upsertConfig"] =
            json!({"mode": "FULL", "snapshot": "ENABLE", "enableSnapshot": true, "metadataTTL": HOUR});
    });
    design.create(&lab, &lab.east).await;
    // Every four hours, ten new keys are each written ten times, which fills one segment.
    let row = |n: i64| json!({"id": n / 100 * 10 + n % 10, "city": "Deal", "amount": n, "ts": midnight(2) + n / 100 * 4 * HOUR + n});
    lab.send(&table.name, (0..400).map(|n| (0, row(n)))).await;
    lab.east.await_stored(&table.name, "REALTIME", 400).await;
    let is_committed =
        async || Some(lab.east.segments(&table.name, "DONE").await.len()).filter(|done| *done == 4).ok_or(());
    eventually("four segments are committed", is_committed).await;

    let console = Console::on(&lab).await;
    let expected = format!("270 rows of {table} that were superseded would count again");
    assert_eq!(finding(&console.copy(&table.name, "").await, "answers.key_ttl"), ("blocker", expected.as_str()));
    lab.retag(&table, "3 4").await;
    assert_eq!(finding(&console.rebalance(&table.name).await, "answers.key_ttl").1, expected);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_segment_with_no_record_is_a_concern_and_blocks_a_copy() {
    let lab = Lab::shared().await;
    let table = two_days(&lab, |design| design, |_| ()).await;
    let console = Console::on(&lab).await;
    let record = format!("/east/PROPERTYSTORE/SEGMENTS/{table}_OFFLINE/part0");
    lab.zookeeper().await.delete(&record, None).await.unwrap();
    assert_eq!(finding(&console.copy(&table.name, "").await, "copy.no_record").0, "blocker");
    let status = format!("/clusters/east/tables/{table}");
    console.await_value(&status, "/tables/0/attention/0/code", json!("table.missing_records")).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_change_of_unit_that_would_move_every_date_is_blocked() {
    let lab = Lab::shared().await;
    let in_seconds = |mut design: Design| {
        design.schema["dateTimeFieldSpecs"][0]["format"] = json!("1:SECONDS:EPOCH");
        design
    };
    let table = two_days(&lab, in_seconds, |row| row["ts"] = json!(row["ts"].as_i64().unwrap() / 1000)).await;
    let as_timestamp = |_: &mut Value, schema: &mut Value| {
        retype(schema, "ts", "TIMESTAMP");
        schema["dateTimeFieldSpecs"][0]["format"] = json!("TIMESTAMP");
    };
    let plan = Console::watching(&lab).await.refresh(&table.name, "", as_timestamp).await;
    assert_eq!(finding(&plan, "refresh.time_unit"), ("blocker", "ts would stand for other instants in 200 rows"));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_derived_column_is_held_to_its_formula_and_a_misspelt_input_is_named() {
    let lab = Lab::shared().await;
    let table = two_days(&lab, |design| design, |_| ()).await;
    let console = Console::watching(&lab).await;
    let derived_from = |input: &'static str| {
        move |config: &mut Value, schema: &mut Value| {
            schema["dimensionFieldSpecs"].as_array_mut().unwrap().push(json!({"name": "twice", "dataType": "INT"}));
            let transform = json!({"columnName": "twice", "transformFunction": format!("times({input}, 2)")});
            config["ingestionConfig"] = json!({"transformConfigs": [transform]});
        }
    };
    let misspelt = console.refresh(&table.name, "", derived_from("amont")).await;
    assert_eq!(finding(&misspelt, "refresh.formula_input"), ("warning", "twice gets only its default in 200 rows"));

    let job = console.refresh(&table.name, "--apply", derived_from("amount")).await.verified();
    assert_eq!(job.check(&format!("twice in {table}_OFFLINE"))["outcome"], "passed");
    assert_eq!(lab.east.query(&format!("SELECT MAX(twice) FROM {table}")).await, Ok(json!([[198.0]])));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_wider_type_that_would_change_what_nulls_read_as_is_named_with_their_count() {
    let lab = Lab::shared().await;
    let with_nulls = |mut design: Design| {
        design.add_dimension(json!({"name": "rank", "dataType": "INT"}));
        design.configured(|config| config["tableIndexConfig"]["nullHandlingEnabled"] = json!(true))
    };
    let every_fourth_is_null = |row: &mut Value| row["rank"] = json!((row["city"] != "Ashby").then_some(1));
    let table = two_days(&lab, with_nulls, every_fourth_is_null).await;
    let widen = |_: &mut Value, schema: &mut Value| retype(schema, "rank", "LONG");
    let plan = Console::watching(&lab).await.refresh(&table.name, "", widen).await;
    assert_eq!(finding(&plan, "refresh.null_value").0, "blocker");
    assert!(plan.json["findings"].to_string().contains("In 50 rows, it is null"), "{plan:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_restore_of_no_archives_puts_the_schema_back_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = two_days(&lab, |design| design, |_| ()).await;
    let schema = lab.east.get(&format!("/schemas/{table}")).await;
    let east = Proxy::before(&lab.east.controller).await;
    let console = Console::between(&east.url, &lab.west.controller).await;
    east.disturb(|call| if call.starts_with("POST /tasks/") { Fault::Unavailable } else { Fault::None });
    let plan = console.refresh(&table.name, "", |_, schema| retype(schema, "amount", "LONG")).await;
    let job = console.start(plan.id()).await;
    console.await_state(&job, "stalled").await;
    assert_eq!(console.run(&format!("jobs {job} --cancel")).await.json["state"], "cancelled");
    assert_ne!(lab.east.get(&format!("/schemas/{table}")).await, schema);

    console.run(&format!("restore {job} --apply --accept-warnings")).await.verified();
    assert_eq!(lab.east.get(&format!("/schemas/{table}")).await, schema);
}

/// Two replica groups of one server each, on servers 1 and 2, which are to move to 3 and 4.
async fn in_replica_groups(lab: &Lab, selector: &str) -> Sample {
    let table = lab.claim("groups").await;
    lab.retag(&table, "1 2").await;
    let groups = json!({"replicaGroupBased": true, "numReplicaGroups": 2, "numInstancesPerReplicaGroup": 1});
    let assignment =
        json!({"tagPoolConfig": {"tag": format!("{table}_OFFLINE")}, "replicaGroupPartitionConfig": groups});
    let design = Design::of_orders(&table).offline().configured(|config| {
        config["tenants"]["server"] = json!(table.name);
        config["routing"] = json!({"instanceSelectorType": selector});
        config["instanceAssignmentConfigMap"] = json!({"OFFLINE": assignment});
    });
    design.create(lab, &lab.east).await;
    for part in 0..4 {
        lab.push(&lab.east, &table.name, &format!("part{part}"), &orders(part * 100..part * 100 + 100, 2)).await;
    }
    lab.east.await_stored(&table.name, "OFFLINE", 400).await;
    lab.retag(&table, "3 4").await;
    table
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_routing_mode_that_drops_rows_during_a_move_is_named_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = in_replica_groups(&lab, "multiStageReplicaGroup").await;
    let plan = Console::watching(&lab).await.rebalance(&table.name).await;
    assert_eq!(finding(&plan, "rebalance.routing_mode").0, "warning");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn short_answers_stop_a_rebalance_and_stay_on_its_receipt_on_a_complete_pinot_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    lab.require_complete_pinot();
    let table = in_replica_groups(&lab, "replicaGroup").await;
    let console = Console::watching(&lab).await;
    let paced = format!("{table} --batch 1 --set externalViewCheckIntervalInMs=4000");
    let job = console.start(console.rebalance(&paced).await.id()).await;
    let status = "/detail/tables/0/attempts/0/rebalance/status";
    console.await_value(&format!("/jobs/{job}"), status, json!("IN_PROGRESS")).await;

    let route_by = async |selector: &str| {
        lab.east
            .edit_config(&table.name, "OFFLINE", |config| config["routing"]["instanceSelectorType"] = json!(selector))
            .await;
    };
    route_by("multiStageReplicaGroup").await;
    let stopped = console.follow(&job, "").await;
    let harm = &stopped.json["findings"][0];
    assert!(harm["code"] == "answers.harmed" && harm["cause"].as_str().unwrap().contains("of 400 rows"), "{stopped:?}");
    route_by("replicaGroup").await;
    lab.east.await_count(&table.name, 400).await;
    let finished = console.follow(&job, "--resume").await.verified();
    assert!(finished.check("Queries meanwhile")["found"].as_str().unwrap().contains("had the wrong count"));
}

//! Tables with tasks, late columns, and fewer servers than they were assigned.

use decant_live::{Console, Design, Lab, Sample, eventually, orders};
use reqwest::Method;
use serde_json::{Value, json};

const GO: &str = "--apply --accept-warnings";

/// It has one segment of 100 rows, whose amounts add up to 4,950.
async fn offline(lab: &Lab, table: &Sample, edit: impl FnMut(&mut Value)) {
    Design::of_orders(table).offline().configured(edit).create(lab, &lab.east).await;
    lab.push(&lab.east, &table.name, "old", &orders(0..100, 3)).await;
    lab.east.await_stored(&table.name, "OFFLINE", 100).await;
}

fn set_fee(schema: &mut Value, default: impl Into<Value>) {
    let fee = json!({"name": "fee", "dataType": "INT", "defaultNullValue": default.into()});
    schema["metricFieldSpecs"] = json!([{"name": "amount", "dataType": "INT"}, fee]);
}

fn derive_fee(config: &mut Value, formula: &str) {
    config["ingestionConfig"]["transformConfigs"] = json!([{"columnName": "fee", "transformFunction": formula}]);
}

/// Asks often enough to reach both replicas.
async fn assert_fees(lab: &Lab, table: &Sample, sum: f64) {
    for _ in 0..4 {
        assert_eq!(lab.east.query(&format!("SELECT SUM(fee) FROM {table}")).await.unwrap()[0][0], sum);
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_first_derived_column_is_one_edit_and_one_version_and_a_bad_default_is_named() {
    let lab = Lab::shared().await;
    let table = lab.claim("late").await;
    offline(&lab, &table, |_| ()).await;
    let console = Console::watching(&lab).await;
    let cause = |plan: decant_live::Run| plan.json["findings"][0]["cause"].as_str().unwrap().to_owned();
    let bad_default = console.refresh(&table.name, "", |_, schema| set_fee(schema, "free")).await;
    assert_eq!(cause(bad_default), "The default of fee, \"free\", is no INT.");
    let misspelt_type = |_: &mut Value, schema: &mut Value| {
        set_fee(schema, 0);
        super::retype(schema, "fee", "INTT");
    };
    let bad_type = cause(console.refresh(&table.name, "", misspelt_type).await);
    assert!(bad_type.contains("dataType") && !bad_type.contains("org.apache") && !bad_type.contains('{'), "{bad_type}");

    let derived = |config: &mut Value, schema: &mut Value| {
        set_fee(schema, 0);
        derive_fee(config, "plus(amount, 1)");
    };
    let plan = console.refresh(&table.name, "", derived).await;
    let changes = plan.json["detail"]["diff"]["configs"]["OFFLINE"]["changes"].as_array().unwrap();
    let edits = changes.iter().filter(|change| change["reason"] == "Your edit");
    assert_eq!((edits.count(), plan.json["detail"]["effects"].as_array().unwrap().len()), (2, 1), "{plan:?}");
    let job = console.follow(&console.start(plan.id()).await, "").await.verified();
    let versions = console.get(&format!("/clusters/east/tables/{table}/versions")).await;
    assert_eq!((&versions[0]["number"], &versions[0]["job"]), (&json!(2), &job.json["id"]), "{versions:#}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn changed_defaults_and_formulas_reach_a_late_column_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.claim("late").await;
    offline(&lab, &table, |_| ()).await;
    let console = Console::watching(&lab).await;
    console.refresh(&table.name, GO, |_, schema| set_fee(schema, 1)).await.verified();
    console.refresh(&table.name, GO, |_, schema| set_fee(schema, 5)).await.verified();
    assert_fees(&lab, &table, 500.0).await;

    let mut schema = lab.east.get(&format!("/schemas/{table}")).await;
    set_fee(&mut schema, 7);
    lab.east.send(Method::PUT, &format!("/schemas/{table}"), Some(&schema)).await;
    let refresh = format!("refresh {table} --cluster east");
    assert!(console.run(&refresh).await.finding_codes().contains(&"refresh.refills"));
    console.run(&format!("{refresh} {GO}")).await.verified();
    assert_fees(&lab, &table, 700.0).await;

    console.refresh(&table.name, GO, |config, _| derive_fee(config, "plus(amount, 1)")).await.verified();
    assert_fees(&lab, &table, 5050.0).await;
    lab.east.edit_config(&table.name, "OFFLINE", |config| derive_fee(config, "plus(amount, 2)")).await;
    console.run(&format!("{refresh} {GO}")).await.verified();
    assert_fees(&lab, &table, 5150.0).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_whose_task_has_run_is_refreshed_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.claim("tasked").await;
    offline(&lab, &table, |config| config["task"] = json!({"taskTypeConfigsMap": {"PurgeTask": {}}})).await;
    lab.east.send(Method::POST, &format!("/tasks/schedule?taskType=PurgeTask&tableName={table}_OFFLINE"), None).await;
    eventually("the task has ended", async || {
        let states = lab.east.get(&format!("/tasks/PurgeTask/{table}_OFFLINE/state")).await.to_string();
        if states.contains("COMPLETED") || states.contains("FAILED") { Ok(()) } else { Err(states) }
    })
    .await;
    let console = Console::watching(&lab).await;
    console.refresh(&table.name, GO, |_, schema| set_fee(schema, 1)).await.verified();
    assert_fees(&lab, &table, 100.0).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_that_could_not_be_assigned_afresh_can_still_be_edited() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2 3", "offline", 0, "--days 1 --rows-per-day 50").await;
    let tag = json!({"tag": format!("{table}_OFFLINE")});
    let assignment = json!({"OFFLINE": {"tagPoolConfig": tag, "replicaGroupPartitionConfig": {"numInstances": 3}}});
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["instanceAssignmentConfigMap"] = assignment).await;
    lab.retag(&table, "1 2").await;
    let console = Console::watching(&lab).await;
    console.refresh(&table.name, GO, |config, _| config["query"] = json!({"timeoutMs": 9000})).await.verified();
    assert_eq!(lab.east.get(&format!("/tables/{table}")).await["OFFLINE"]["query"]["timeoutMs"], 9000);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebuild_of_archives_outside_the_deep_store_is_blocked() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 10").await;
    let console = Console::on(&lab).await;
    let shallow = "--tag hdd_OFFLINE=cold_OFFLINE --transfer shallow --apply --accept-warnings";
    console.copy(&table.name, shallow).await.verified();
    let plan = console.run(&format!("refresh {table} --cluster west --rebuild")).await;
    assert!(plan.code == 3 && plan.finding_codes().contains(&"refresh.no_archive"), "{plan:#?}");
}

//! Changes that a reload carries out, and changes that must not be saved.

mod consumers;
mod real_tables;

use decant_live::{Console, Fault, Lab, Proxy, eventually};
use reqwest::Method;
use serde_json::{Value, json};

pub fn add_bloom_filter(config: &mut Value) {
    config["tableIndexConfig"]["bloomFilterColumns"] = json!(["customer"]);
}

pub fn add_column(schema: &mut Value) {
    let column = json!({"name": "channel", "dataType": "STRING", "defaultNullValue": "web"});
    schema["dimensionFieldSpecs"].as_array_mut().unwrap().push(column);
}

pub fn retype(schema: &mut Value, column: &str, data_type: &str) {
    let mut specs = schema.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut).flatten();
    specs.find(|spec| spec["name"] == column).unwrap()["dataType"] = json!(data_type);
}

async fn with_bloom_filter(lab: &Lab, table: &str) -> (usize, usize) {
    let replicas = lab.east.replica_metadata(table).await;
    (replicas.iter().filter(|replica| replica["indexes"]["customer"]["bloom-filter"] == "YES").count(), replicas.len())
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_index_and_a_column_reach_every_replica_by_reload() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 4500, "--days 4 --rows-per-day 200").await;
    let console = Console::watching(&lab).await;
    let unchanged = console.refresh(&format!("{table}_REALTIME"), "", |_, _| ()).await;
    assert_eq!(unchanged.finding_codes(), ["refresh.nothing"], "{:#}", unchanged.json);

    let both = |config: &mut Value, schema: &mut Value| {
        add_bloom_filter(config);
        add_column(schema);
    };
    let name = format!("{table}_REALTIME");
    let job = lab
        .east
        .with_complete_queries(&table.name, console.refresh(&name, "--wave 3 --apply", both))
        .await
        .verified()
        .json;
    assert!(job["detail"]["bytes_after"].as_u64() > job["detail"]["bytes_before"].as_u64(), "{job:#}");
    let (indexed, replicas) = with_bloom_filter(&lab, &name).await;
    assert!(indexed == replicas && replicas >= 12, "{indexed} of {replicas}");
    assert_eq!(with_bloom_filter(&lab, &format!("{table}_OFFLINE")).await, (0, 8));
    for half in ["OFFLINE", "REALTIME"] {
        let replicas = lab.east.replica_metadata(&format!("{table}_{half}")).await;
        assert!(replicas.iter().all(|replica| replica["indexes"]["channel"].is_object()), "{half}");
    }
    assert!(
        lab.east.get(&format!("/tables/{table}")).await.to_string().contains("lab-secret")
            && !console.has_on_disk("lab-secret")
    );
    assert_eq!(console.get(&format!("/clusters/east/tables/{name}/versions")).await[0]["job"], job["id"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_reload_begins_with_a_canary_and_goes_on_after_a_kill() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 6 --rows-per-day 100").await;
    let proxy = Proxy::before(&lab.east.controller).await;
    let mut console = Console::between(&proxy.url, &lab.west.controller).await;
    let mut reloads = 0;
    proxy.disturb(move |call| {
        reloads += usize::from(call.ends_with("/reload"));
        if reloads == 2 && call.ends_with("/reload") { Fault::Hang } else { Fault::None }
    });
    let plan = console.refresh(&table.name, "", |config, _| add_bloom_filter(config)).await;
    let job = console.start(plan.id()).await;
    proxy.await_held().await;
    assert_eq!(with_bloom_filter(&lab, &format!("{table}_OFFLINE")).await, (1, 12));
    console.kill_and_restart(|| proxy.calm()).await;
    console.await_state(&job, "verified").await;
    assert_eq!(with_bloom_filter(&lab, &format!("{table}_OFFLINE")).await, (12, 12));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_change_made_elsewhere_is_noticed_and_refreshed_within_the_window() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 3 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    let path = format!("/clusters/east/tables/{table}");
    console.await_value(&format!("{path}/versions"), "/0/number", json!(1)).await;
    lab.east.edit_config(&table.name, "OFFLINE", add_bloom_filter).await;
    assert_eq!(console.await_value(&format!("{path}/versions"), "/0/number", json!(2)).await[0]["job"], Value::Null);
    let group = console.get(&format!("{path}/staleness")).await[0]["groups"][0].take();
    assert_eq!(
        (&group["column"], &group["remedy"], &group["replicas"]),
        (&json!("customer"), &json!("reload"), &json!(6))
    );
    console.await_value(&format!("/clusters/east/tables?q={table}"), "/rows/0/stale", json!(3)).await;

    let routine = json!({"window": "Daily 00:00-24:00 UTC", "operation": "refresh", "automatic": true});
    decant_live::http()
        .request(Method::PUT, format!("{}/api/v1{path}/routine", console.url))
        .bearer_auth(&console.token)
        .json(&routine)
        .send()
        .await
        .unwrap();
    console.await_value("/jobs?operation=refresh", "/0/state", json!("verified")).await;
    assert_eq!(with_bloom_filter(&lab, &format!("{table}_OFFLINE")).await, (6, 6));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn text_to_int_is_blocked_and_the_data_decides_other_conversions() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    let schema = lab.east.get(&format!("/schemas/{table}")).await;
    let blocked =
        console.refresh(&table.name, "--apply --accept-warnings", |_, schema| retype(schema, "city", "INT")).await;
    assert!(blocked.code == 3 && blocked.finding_codes().contains(&"refresh.type_misfits"), "{blocked:#?}");
    assert_eq!(blocked.json["detail"]["conversions"][0]["misfits"], 200);
    for (column, data_type, misfits) in [("id", "INT", 200), ("id", "DOUBLE", 0), ("amount", "FLOAT", 0)] {
        let plan = console.refresh(&table.name, "", |_, schema| retype(schema, column, data_type)).await;
        assert_eq!(plan.json["detail"]["conversions"][0]["misfits"], misfits, "{column} as {data_type}");
    }
    assert_eq!(lab.east.get(&format!("/schemas/{table}")).await, schema);

    // Text columns whose every value is the largest INT, and one more.
    let numbers = |_: &mut Value, schema: &mut Value| {
        let column = |name, value| json!({"name": name, "dataType": "STRING", "defaultNullValue": value});
        schema["dimensionFieldSpecs"]
            .as_array_mut()
            .unwrap()
            .extend([column("fits", "2147483647"), column("spills", "2147483648")]);
    };
    console.refresh(&table.name, "--apply", numbers).await.verified();
    for (column, misfits) in [("fits", 0), ("spills", 200)] {
        eventually("the broker knows the column", async || {
            let plan = console.refresh(&table.name, "", |_, schema| retype(schema, column, "INT")).await;
            let conversion = plan.json["detail"]["conversions"][0].clone();
            if conversion["misfits"] == misfits { Ok(()) } else { Err(conversion) }
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_type_that_was_forced_elsewhere_is_tested_although_another_reason_hides_it_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    let mut schema = lab.east.get(&format!("/schemas/{table}")).await;
    add_column(&mut schema);
    retype(&mut schema, "city", "INT");
    lab.east.send(Method::PUT, &format!("/schemas/{table}?force=true"), Some(&schema)).await;
    let plan = console.run(&format!("refresh {table} --cluster east --rebuild")).await;
    assert!(plan.code == 3 && plan.finding_codes().iter().any(|code| code.starts_with("refresh.type_")), "{plan:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_reload_that_fails_halts_at_its_canary_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("offline", 0, "--days 3 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    // The cities are not JSON, so no server can build this.
    let job = console
        .refresh(&table.name, "--apply", |config, _| config["tableIndexConfig"]["jsonIndexColumns"] = json!(["city"]))
        .await;
    assert_eq!(
        (job.code, job.finding_codes()[0], &job.json["progress"]["done"]),
        (1, "refresh.reload_failed", &json!(0)),
        "{job:#?}"
    );
    let finding = job.json["findings"][0].to_string();
    assert!(finding.contains("on Server_east_") && finding.contains("city"), "{finding}");
    assert_eq!(lab.east.totals(&table.name).await.unwrap()[0], 300.0);
}

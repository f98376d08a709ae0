//! Moves after which a replica, or a consumer, holds other values than the one before it.

use decant_live::{Console, Design, Fault, Lab, Proxy, Run, Sample, eventually, midnight, orders};
use reqwest::Method;
use serde_json::{Value, json};

const GO: &str = "--apply --accept-warnings";

/// On servers 1 and 2.
async fn create(lab: &Lab, design: impl FnOnce(Design) -> Design) -> (Sample, Design) {
    let table = lab.claim("replicas").await;
    lab.retag(&table, "1 2").await;
    let design = design(Design::of_orders(&table)).configured(|config| config["tenants"]["server"] = json!(table.name));
    design.create(lab, &lab.east).await;
    (table, design)
}

/// Its column `derived` has what `formula` gives. It has committed 100 rows, and consumes 50 more.
async fn consuming(lab: &Lab, formula: &str) -> Sample {
    let (table, _) = create(lab, |mut design| {
        design.add_dimension(json!({"name": "derived", "dataType": "LONG"}));
        design.realtime(lab, 100).configured(|config| derive_by(config, formula))
    })
    .await;
    lab.send(&table.name, orders(0..150, 1).into_iter().map(|row| (0, row))).await;
    lab.east.await_stored(&table.name, "REALTIME", 150).await;
    table
}

fn derive_by(config: &mut Value, formula: &str) {
    config["ingestionConfig"]["transformConfigs"] = json!([{"columnName": "derived", "transformFunction": formula}]);
}

fn failed_answers<'a>(job: &'a Run, half: &str) -> &'a str {
    let check = job.check(&format!("Answers of {half}"));
    assert!(check["outcome"] == "failed" && job.json["state"] != "verified", "{job:?}");
    check["found"].as_str().unwrap()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_changed_default_blocks_a_plan_and_shows_on_the_one_new_replica_among_named_hosts() {
    let lab = Lab::shared().await;
    let (table, mut design) = create(&lab, Design::offline).await;
    lab.push(&lab.east, &table.name, "only", &orders(0..100, 1)).await;
    lab.east.await_stored(&table.name, "OFFLINE", 100).await;
    design.add_dimension(json!({"name": "late", "dataType": "STRING", "defaultNullValue": "old"}));
    lab.east.send(Method::PUT, &format!("/schemas/{table}?reload=true"), Some(&design.schema)).await;
    eventually("both replicas have the column", async || {
        let replicas = lab.east.replica_metadata(&format!("{table}_OFFLINE")).await;
        let filled = replicas.iter().filter(|replica| replica["indexes"]["late"].is_object()).count();
        if filled == 2 { Ok(()) } else { Err(replicas) }
    })
    .await;
    lab.retag(&table, "2 3").await;
    let east = Proxy::before(&lab.east.controller).await;
    let console = Console::between(&east.url, &lab.west.controller).await;
    let job = console.start(console.rebalance(&table.name).await.id()).await;
    east.disturb(|call| if call.contains("/rebalance") { Fault::Unavailable } else { Fault::None });
    console.await_value(&format!("/jobs/{job}"), "/steps/0/state", json!("done")).await;

    design.schema["dimensionFieldSpecs"][2]["defaultNullValue"] = json!("new");
    lab.east.send(Method::PUT, &format!("/schemas/{table}?force=true"), Some(&design.schema)).await;
    let planner = Console::on(&lab).await;
    for blocked in [planner.rebalance(&table.name).await, planner.copy(&table.name, "").await] {
        let title = format!("late of {table} would read differently in at least 100 rows");
        assert!(blocked.json["state"] == "blocked" && blocked.json["findings"][0]["title"] == title, "{blocked:?}");
    }

    east.disturb(|_| Fault::None);
    let job = console.follow(&job, "").await;
    assert_eq!(failed_answers(&job, &format!("{table}_OFFLINE")), "The replicas of only answer differently after");
    for _ in 0..4 {
        let compared = console.run(&format!("compare {table} --from east --to east")).await;
        assert_eq!(compared.json["verdict"], "different", "{compared:?}");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn rows_that_a_moved_consumer_reads_with_other_values_are_not_verified() {
    let lab = Lab::shared().await;
    let table = consuming(&lab, "times(amount, 2)").await;
    // Consumers keep the config that they began with.
    lab.east.edit_config(&table.name, "REALTIME", |config| derive_by(config, "times(amount, 3)")).await;
    lab.retag(&table, "3 4").await;
    let job = Console::watching(&lab).await.rebalance(&format!("{table} --set forceCommit=false {GO}")).await;
    let found = failed_answers(&job, &format!("{table}_REALTIME"));
    assert!(found.contains("__0__1__") && found.ends_with("has other values after"), "{found}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_column_with_the_time_of_arrival_may_differ_after_a_move() {
    let lab = Lab::shared().await;
    let table = consuming(&lab, "now()").await;
    lab.retag(&table, "3 4").await;
    let job = Console::watching(&lab).await.rebalance(&format!("{table} {GO}")).await.verified();
    let found = job.check(&format!("Answers of {table}_REALTIME"))["found"].as_str().unwrap();
    assert!(found.starts_with("150 rows, equal in every column"), "{found}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_moved_consumer_commits_first_so_that_no_answer_is_short_since_1_4_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let job = move_a_slow_consumer(&lab, "").await;
    assert!(!job.check("Queries meanwhile")["found"].as_str().unwrap().contains("lacked"), "{job:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_moved_consumer_that_is_slow_to_catch_up_is_on_the_receipt_on_a_complete_pinot() {
    let job = move_a_slow_consumer(&Lab::shared().await, "--set forceCommit=false").await;
    assert!(job.check("Queries meanwhile")["found"].as_str().unwrap().contains("lacked the newest rows"), "{job:?}");
}

async fn move_a_slow_consumer(lab: &Lab, options: &str) -> decant_live::Run {
    lab.require_complete_pinot();
    let table = consuming(lab, "times(amount, 2)").await;
    let slow_down = |config: &mut Value| {
        let stream = &mut config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"][0];
        stream["topic.consumption.rate.limit"] = json!("15");
        stream["max.poll.records"] = json!("5");
    };
    lab.east.edit_config(&table.name, "REALTIME", slow_down).await;
    lab.retag(&table, "3 4").await;
    let console = Console::watching(lab).await;
    assert!(console.rebalance(&table.name).await.finding_codes().contains(&"rebalance.rereads"));
    let job = console.rebalance(&format!("{table} {options} {GO}")).await.verified();
    assert_eq!(lab.east.totals(&table.name).await.unwrap()[0], 150.0);
    job
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn replicas_that_store_the_same_rows_and_pick_other_winners_differ_among_named_hosts_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let upsert = |config: &mut Value| config["upsertConfig"] = json!({"mode": "FULL"});
    let (table, _) = create(&lab, |design| design.realtime(&lab, 100).keyed_by("id").configured(upsert)).await;
    // Each key has two rows in the one segment. The later has the lower amount.
    let row = |n: i64| json!({"id": n % 50, "city": "Deal", "amount": 100 - n, "ts": midnight(1) + n});
    lab.send(&table.name, (0..100).map(|n| (0, row(n)))).await;
    lab.east.await_stored(&table.name, "REALTIME", 100).await;
    lab.east.pause(&table.name).await;

    // Only a server that is new to the table reads this.
    let mut config = lab.east.get(&format!("/tables/{table}")).await["REALTIME"].take();
    config["upsertConfig"]["comparisonColumns"] = json!(["amount"]);
    lab.east.send(Method::PUT, &format!("/tables/{table}?force=true"), Some(&config)).await;
    lab.retag(&table, "2 3").await;
    let console = Console::on(&lab).await;
    let job = console.rebalance(&format!("{table} {GO}")).await;
    assert!(job.json["receipt"].is_object() && job.json["state"] != "verified", "{job:?}");
    for _ in 0..6 {
        let compared = console.run(&format!("compare {table} --from east --to east")).await;
        assert_eq!(compared.json["verdict"], "different", "{compared:?}");
    }
}

//! Plans write nothing, and do not outlive their assumptions.

use decant_live::{Console, Fault, Lab, Proxy, eventually};
use reqwest::Method;
use serde_json::json;

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn planning_leaves_both_zookeeper_trees_unchanged() {
    let lab = Lab::alone().await;
    let table = lab.sample("hybrid", 2000, "--days 2").await;
    let east = Proxy::before(&lab.east.controller).await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&east.url, &west.url).await;
    // Pinot's periodic tasks write now and then, so a round can be spoilt. A plan that wrote would spoil every one,
    // as each uses a new name.
    let mut round = 0;
    eventually("a round of planning changes no znode", async || {
        round += 1;
        let before = lab.znodes().await;
        assert!(before.keys().any(|path| path.contains(&format!("SEGMENTS/{table}_OFFLINE/"))));
        let options = format!("--as {table}_{round} --tag hdd_OFFLINE=cold_OFFLINE --commit-source");
        let plan = console.copy(&table.name, &options).await;
        assert_eq!((plan.code, plan.json["state"].as_str()), (0, Some("planned")), "{plan:#?}");
        let after = lab.znodes().await;
        if before == after { Ok(()) } else { Err(after.into_iter().find(|(path, ids)| before.get(path) != Some(ids))) }
    })
    .await;
    let other_than_get =
        |proxy: &Proxy| proxy.calls().into_iter().filter(|call| !call.starts_with("GET")).collect::<Vec<_>>();
    let mut on_west = other_than_get(&west);
    // Before Pinot 1.5, a schema is validated by itself too.
    on_west.retain(|call| call != "POST /schemas/validate");
    assert_eq!((other_than_get(&east), on_west), (vec![], vec!["POST /tableConfigs/validate".to_owned(); round]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_stale_plan_is_refused_with_the_setting_that_changed() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 2000, "").await;
    let console = Console::on(&lab).await;
    let plan = console.copy(&table.name, "").await;
    let mut config = lab.east.get(&format!("/tables/{table}")).await["REALTIME"].take();
    config["tableIndexConfig"]["bloomFilterColumns"] = json!(["id"]);
    lab.east.send(Method::PUT, &format!("/tables/{table}"), Some(&config)).await;

    let (status, refusal) = console.post(&format!("/plans/{}/start", plan.id()), json!({})).await;
    assert!(
        status == 409 && refusal["error"].as_str().unwrap().contains("tableIndexConfig.bloomFilterColumns"),
        "{refusal}"
    );
    assert!(!lab.west.has_table(&table.name).await);
    assert_eq!(console.own_jobs().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn new_rows_and_commits_do_not_make_a_plan_stale() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let console = Console::on(&lab).await;
    let plan = console.copy(&table.name, "").await;
    assert_eq!(plan.json["detail"]["transferred"]["segments"], 0);
    let mut rows = lab.trickle(&table);
    eventually("the source commits", async || lab.east.segments(&table.name, "DONE").await.pop().ok_or(())).await;
    rows.kill().await.unwrap();

    let job = console.run(&format!("jobs {} --follow", console.start(plan.id()).await)).await.verified();
    assert!(job.json["progress"]["total"].as_u64() > Some(0));
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert_eq!(rows, ids);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn what_stands_in_the_way_is_a_blocker() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    let blocks = async |command: &str, codes: &[&str]| {
        let plan = console.run(&format!("copy {command} --apply --accept-warnings")).await;
        assert_eq!(
            (plan.code, plan.json["state"].as_str(), plan.finding_codes()),
            (3, Some("blocked"), codes.to_vec())
        );
    };
    let to_west = format!("{table} --from east --to west --broker-tenant shop --server-tenant shop");
    let mapped = format!("{to_west} --tag hdd_OFFLINE=cold_OFFLINE");
    blocks("missing --from east --to west", &["copy.no_source"]).await;
    blocks(&to_west, &["copy.too_few_instances"]).await;
    blocks(&format!("{table} --from east --to east"), &["copy.name_exists", "copy.schema_reused"]).await;

    let schema = json!({"schemaName": table.name, "dimensionFieldSpecs": [{"name": "other", "dataType": "INT"}]});
    lab.west.send(Method::POST, "/schemas", Some(&schema)).await;
    blocks(&mapped, &["copy.schema_differs"]).await;

    let edit = json!({"op": "add", "path": "/OFFLINE/tableIndexConfig/rangeIndexColumns", "value": ["nowhere"]});
    let intent =
        json!({"table": table.name, "from": "east", "to": "east", "name": format!("{table}_b"), "edits": [edit]});
    let (_, plan) = console.post("/plans", json!({"operation": "copy", "intent": intent})).await;
    let finding = &plan["findings"][0];
    assert!(finding["code"] == "copy.invalid" && finding["cause"].as_str().unwrap().contains("nowhere"), "{finding}");

    west.disturb(|_| Fault::Unavailable);
    blocks(&mapped, &["cluster.unreachable"]).await;
    assert_eq!(console.run(&format!("copy {table} --from east --to nowhere")).await.code, 2);
    assert_eq!(console.run(&format!("copy {mapped} --as a__b")).await.code, 2);
}

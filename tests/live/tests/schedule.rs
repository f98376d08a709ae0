//! Jobs at a set time, in a window, and started by a table's routine.

use chrono::{TimeDelta, Timelike, Utc};
use decant_live::{Console, Lab, eventually, http};
use serde_json::{Value, json};

use crate::tiers::{older_than, replicas, with_cold_servers};

async fn start(console: &Console, plan: &str, consent: Value) -> String {
    let (status, job) = console.post(&format!("/plans/{plan}/start"), consent).await;
    assert_eq!(status, 200, "{job}");
    job["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_waits_for_its_time_through_a_restart_and_looks_again_before_it_acts() {
    let lab = Lab::shared().await;
    let (table, tag) = with_cold_servers(&lab).await;
    let mut console = Console::watching(&lab).await;
    let soon = || Utc::now() + TimeDelta::seconds(15);
    let plan = console.tiers(&table.name, json!([older_than("cold", "3d", &tag)]), "").await;
    let overtaken = start(&console, plan.id(), json!({"at": soon()})).await;
    console.await_state(&overtaken, "scheduled").await;
    lab.east
        .edit_config(&table.name, "OFFLINE", |config| config["tableIndexConfig"]["bloomFilterColumns"] = json!(["id"]))
        .await;
    assert!(
        console.await_state(&overtaken, "failed").await["message"].as_str().unwrap().contains("bloomFilterColumns")
    );

    let plan = console.tiers(&table.name, json!([older_than("cold", "3d", &tag)]), "").await;
    let at = soon();
    let job = start(&console, plan.id(), json!({"at": at})).await;
    console.kill_and_restart(|| ()).await;
    let finished = console.run(&format!("jobs {job} --follow")).await.verified().json;
    assert!(
        finished["steps"][0]["started_at"].as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap()
            >= at - TimeDelta::milliseconds(1)
    );
    assert_eq!(replicas(&lab, &table).await, [3; 4]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn pinot_takes_no_further_step_once_the_window_has_closed_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 12 --rows-per-day 50").await;
    let console = Console::watching(&lab).await;
    lab.retag(&table, "3 4").await;
    let plan = console.rebalance(&format!("{table} --batch 1 --set externalViewCheckIntervalInMs=10000")).await;
    let closes = (Utc::now() + TimeDelta::seconds(80)).with_second(0).unwrap();
    let window = format!("Daily {}-{} UTC", (closes - TimeDelta::hours(1)).format("%R"), closes.format("%R"));
    let job = start(&console, plan.id(), json!({"window": window})).await;

    let held = console.await_state(&job, "scheduled").await;
    let pinot_job = held["detail"]["tables"][0]["attempts"][0]["id"].as_str().unwrap();
    assert_eq!(
        lab.east.get(&format!("/rebalanceStatus/{pinot_job}")).await["tableRebalanceProgressStats"]["status"],
        "CANCELLED"
    );
    assert!((1..24).contains(&held["progress"]["done"].as_u64().unwrap()), "{}", held["progress"]);
    assert_eq!(console.run(&format!("jobs {job} --cancel")).await.json["state"], "cancelled");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_routine_moves_what_is_due_within_its_window_and_not_outside_it() {
    let lab = Lab::shared().await;
    let (table, tag) = with_cold_servers(&lab).await;
    let console = Console::watching(&lab).await;
    let mut tier = older_than("cold", "3d", &tag);
    tier["storageType"] = json!("pinot_server");
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["tierConfigs"] = json!([tier])).await;
    let set_window = async |from_hours: i64| {
        let [from, to] = [from_hours, from_hours + 2].map(|hours| (Utc::now() + TimeDelta::hours(hours)).format("%R"));
        let routine = json!({"window": format!("{from}-{to} utc"), "operation": "tiers", "automatic": true});
        let request = http().put(format!("{}/api/v1/clusters/east/tables/{table}/routine", console.url));
        request.bearer_auth(&console.token).json(&routine).send().await.unwrap().error_for_status().unwrap();
    };
    let own_jobs = async || console.get("/jobs?operation=tiers").await;

    set_window(5).await;
    tokio::time::sleep(std::time::Duration::from_secs(6)).await;
    assert!(
        console.text(&format!("/clusters/east/tables/{table}_OFFLINE/tiers")).await.contains("6 replicas should move")
    );
    assert_eq!(own_jobs().await, json!([]));
    set_window(-1).await;
    let job = eventually("it has moved them", async || {
        Some(own_jobs().await).filter(|jobs| jobs[0]["state"] == "verified").ok_or(())
    })
    .await;
    assert_eq!((&job[0]["started_by"]["door"], replicas(&lab, &table).await), (&json!("routine"), [3; 4]));
}

//! The simulated steps against the ideal states that a real controller writes.

use decant_live::{Console, Lab, Sample};
use serde_json::{Value, json};
use zookeeper_client::AddWatchMode;

/// The servers of each segment.
fn servers(record: &[u8]) -> serde_json::Map<String, Value> {
    let record: Value = serde_json::from_slice(record).unwrap();
    let names = |replicas: &Value| {
        let mut names = Vec::from_iter(replicas.as_object().unwrap().keys());
        names.sort();
        json!(names)
    };
    record["mapFields"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(segment, replicas)| (segment.clone(), names(replicas)))
        .collect()
}

/// Returns how many steps there were.
async fn compare(lab: &Lab, console: &Console, table: &Sample, half: &str, options: &str) -> usize {
    let zookeeper = lab.zookeeper().await;
    let path = format!("/east/IDEALSTATES/{table}_{half}");
    let plan = console.rebalance(&format!("{table}_{half} {options}")).await;
    let mut watcher = zookeeper.watch(&path, AddWatchMode::Persistent).await.unwrap();
    let mut before = servers(&zookeeper.get_data(&path).await.unwrap().0);
    let mut written = Vec::new();
    let record = async {
        loop {
            watcher.changed().await;
            let after = servers(&zookeeper.get_data(&path).await.unwrap().0);
            let changed: serde_json::Map<_, _> =
                after.clone().into_iter().filter(|(name, now)| before[name] != *now).collect();
            written.extend((!changed.is_empty()).then_some(Value::Object(changed)));
            before = after;
        }
    };
    let run = async { console.run(&format!("jobs {} --follow", console.start(plan.id()).await)).await.verified() };
    tokio::select! { () = record => {}, _ = run => {} }
    assert_eq!(plan.json["detail"]["tables"][0]["stages"], json!(written), "{options}");
    written.len()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn balanced_low_disk_and_batched_runs_take_the_simulated_steps_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 9 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    for (servers, options, at_least) in
        [("3 4", "", 2), ("1 2 3", "--low-disk --bootstrap", 4), ("2 3 4", "--batch 2 --bootstrap", 3)]
    {
        lab.retag(&table, servers).await;
        assert!(compare(&lab, &console, &table, "OFFLINE", options).await >= at_least, "{options}");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn replica_groups_take_the_simulated_steps() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 9 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    lab.retag(&table, "3 4").await;
    let groups = |config: &mut Value| {
        config["routing"] = json!({"instanceSelectorType": "strictReplicaGroup"});
        config["instanceAssignmentConfigMap"] = json!({"OFFLINE": {
            "tagPoolConfig": {"tag": format!("{table}_OFFLINE")},
            "replicaGroupPartitionConfig": {"replicaGroupBased": true, "numReplicaGroups": 2},
        }});
    };
    lab.east.edit_config(&table.name, "OFFLINE", groups).await;
    assert!(compare(&lab, &console, &table, "OFFLINE", "").await >= 2);
    // How Pinot pairs four servers depends on the table's name, and so does the number of steps.
    lab.retag(&table, "1 2 3 4").await;
    assert!(compare(&lab, &console, &table, "OFFLINE", "").await >= 1);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_upsert_table_takes_the_simulated_steps_and_keeps_its_winners() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "upsert", 4000, "").await;
    let console = Console::watching(&lab).await;
    let winners = lab.east.totals(&table.name).await.unwrap();
    lab.retag(&table, "2 3 4").await;
    assert_eq!(
        console.rebalance(&format!("{table} --set includeConsuming=false")).await.finding_codes(),
        ["rebalance.split_partition"]
    );
    assert!(console.rebalance(&table.name).await.finding_codes().contains(&"rebalance.counts_twice"));
    assert!(compare(&lab, &console, &table, "REALTIME", "--set forceCommit=false").await >= 1);
    decant_live::eventually("the new consumers have caught up", async || {
        lab.east.totals(&table.name).await.ok().filter(|now| *now == winners).ok_or(())
    })
    .await;
}

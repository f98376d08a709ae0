//! Schedules, and the pruning of older snapshots.

use decant_live::{Console, Lab, eventually};
use serde_json::json;

use super::{GO, ON_WEST, archives_in, await_rows, console, counted_rows, settings, snapshot};

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn pruning_removes_only_what_no_snapshot_needs() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    let first_rows = counted_rows(&lab.east, &table.name, 200).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    // Each push replaces the newest day.
    for rows in [110, 120, 130] {
        lab.run(&format!("push {table} --days 1 --rows-per-day {rows}")).await;
        lab.east.await_count(&table.name, 100 + rows).await;
        snapshot(&console, &format!("{table} --keep 2")).await;
    }
    let listed = console.run("snapshots").await.json["snapshots"].take();
    let saved = Vec::from_iter(listed.as_array().unwrap().iter().map(|snapshot| snapshot["amount"]["rows"].clone()));
    assert_eq!(saved, [230, 220, 200], "the one that was taken by hand stays");
    assert_eq!(archives_in(console.store()).len(), 4, "the older day once, and three versions of the newer");

    let oldest = listed[2]["id"].as_str().unwrap();
    console
        .run(&format!("recover {table} {ON_WEST} --tag hdd_OFFLINE=cold_OFFLINE --snapshot {oldest} {GO}"))
        .await
        .verified();
    await_rows(&lab.west, &table.name, &first_rows).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_schedule_takes_snapshots_and_one_that_fails_is_a_concern() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    lab.east.await_count(&table.name, 200).await;
    let store = tempfile::tempdir().unwrap();
    let console = Console::with(settings(&[
        ("STORES__VAULT__URL", store.path().to_str().unwrap()),
        ("SNAPSHOTS__OFTEN__CLUSTER", "east"),
        ("SNAPSHOTS__OFTEN__STORE", "vault"),
        ("SNAPSHOTS__OFTEN__TABLES", &table.name),
        ("SNAPSHOTS__OFTEN__EVERY", "5s"),
        ("SNAPSHOTS__OFTEN__KEEP", "1"),
    ]))
    .await;
    console.add_lab(&lab).await;
    let path = "/clusters/east/snapshots";
    let first = console.await_value(path, "/0/last_good/amount/rows", json!(200)).await[0]["last_good"]["id"].take();
    eventually("a later snapshot has taken the place of the first", async || {
        let listed = console.get("/snapshots").await["snapshots"].take();
        if listed.as_array().unwrap().len() == 1 && listed[0]["id"] != first { Ok(()) } else { Err(listed) }
    })
    .await;

    lab.east.drop_table(&table.name).await;
    eventually("the failure is a concern", async || {
        let status = console.run("status --cluster east").await.json["attention"].take();
        let mut concerns = status.as_array().into_iter().flatten();
        if concerns.any(|concern| concern["code"] == "snapshot.failed") { Ok(()) } else { Err(status.clone()) }
    })
    .await;
    assert_eq!(archives_in(store.path()).len(), 2);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebuilds_backup_shares_a_snapshots_files_and_outlasts_its_pruning_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.sample("offline", 0, super::SMALL).await;
    let expected = super::counted_rows(&lab.east, &table.name, 300).await;
    let console = console(&lab).await;
    snapshot(&console, &format!("{table} --keep 1")).await;
    let before = archives_in(console.store());
    let widen = |_: &mut _, schema: &mut _| crate::refresh::retype(schema, "amount", "LONG");
    let rebuild = console.refresh(&table.name, &format!("--backup-to vault {}", super::GO), widen).await.verified();
    assert_eq!(archives_in(console.store()), before);

    snapshot(&console, &format!("{table} --keep 1")).await;
    console.run(&format!("restore {} {}", rebuild.id(), super::GO)).await.verified();
    assert_eq!(lab.east.get(&format!("/schemas/{table}")).await["metricFieldSpecs"][0]["dataType"], "INT");
    super::await_rows(&lab.east, &table.name, &expected).await;
}

//! Incidents in a table's archives, records, replicas and brokers.

use std::{fs, path::PathBuf};

use decant_live::{Design, Lab, Sample, eventually, orders};
use reqwest::Method;
use serde_json::Value;

use super::{OnCall, assert_rows};

/// It has segments s0, s1 and so on, each of 100 rows on two servers.
async fn pushed(lab: &Lab, segments: i64) -> Sample {
    let table = lab.claim("incident").await;
    Design::of_orders(&table).offline().create(lab, &lab.east).await;
    for n in 0..segments {
        lab.push(&lab.east, &table.name, &format!("s{n}"), &orders(n * 100..n * 100 + 100, 1)).await;
    }
    lab.east.await_stored(&table.name, "OFFLINE", segments as usize * 100).await;
    table
}

fn archive(lab: &Lab, table: &Sample, segment: &str) -> PathBuf {
    lab.home.join(format!("east/deep-store/{table}/{segment}"))
}

/// The id of each server of a segment, and its replica's folder.
async fn replicas(lab: &Lab, table: &Sample, segment: &str) -> Vec<(String, PathBuf)> {
    let ideal = lab.east.get(&format!("/tables/{table}/idealstate")).await;
    let homes = Vec::from_iter(fs::read_dir(lab.home.join("east")).unwrap().map(|entry| entry.unwrap()));
    let with_folder = |server: &String| {
        // A server that has been replaced has a home with a suffix.
        let prefix = format!("server{}", server.rsplit('_').next().unwrap());
        let own = homes.iter().filter(|home| home.file_name().to_string_lossy().starts_with(&prefix));
        let mut folders = own.map(|home| home.path().join(format!("index/{table}_OFFLINE/{segment}/v3")));
        (server.clone(), folders.find(|folder| folder.exists()).unwrap())
    };
    ideal["OFFLINE"][segment].as_object().unwrap().keys().map(with_folder).collect()
}

/// Gives a replica of `segment` the rows of `other`, under its own name and CRC. Returns its server.
async fn swap_rows(lab: &Lab, table: &Sample, segment: &str, other: &str) -> String {
    let (server, to) = replicas(lab, table, segment).await.remove(0);
    let (_, from) = replicas(lab, table, other).await.remove(0);
    for file in ["columns.psf", "index_map", "metadata.properties"] {
        let mut bytes = fs::read(from.join(file)).unwrap();
        if file == "metadata.properties" {
            bytes =
                String::from_utf8(bytes).unwrap().replace(&format!("= {other}"), &format!("= {segment}")).into_bytes();
        }
        // The server has the old file mapped.
        fs::remove_file(to.join(file)).and_then(|()| fs::write(to.join(file), bytes)).unwrap();
    }
    lab.east
        .send(Method::POST, &format!("/segments/{table}_OFFLINE/{segment}/reload?targetInstance={server}"), None)
        .await;
    eventually("the answers alternate", async || {
        let [count, distinct, _] = lab.east.totals(&table.name).await?;
        if distinct < count { Ok(()) } else { Err(Value::from(distinct)) }
    })
    .await;
    server
}

/// The server loses its files and loads the segment again, which fails if the archive is gone.
async fn break_replica(lab: &Lab, table: &Sample, segment: &str, (server, folder): &(String, PathBuf)) {
    fs::remove_dir_all(folder.parent().unwrap()).unwrap();
    lab.east
        .send(Method::POST, &format!("/segments/{table}_OFFLINE/{segment}/reset?targetInstance={server}"), None)
        .await;
    eventually("the replica is in error", async || {
        // Helix can overlook a reset until something else changes.
        lab.east.set_state(server, "enable").await;
        let view = lab.east.get(&format!("/tables/{table}/externalview")).await;
        if view["OFFLINE"][segment][server] == "ERROR" { Ok(()) } else { Err(view) }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_check_finds_bad_archives_and_the_odd_server_and_a_repair_mends_them() {
    let lab = Lab::shared().await;
    let table = pushed(&lab, 4).await;
    let mut on_call = OnCall::begin(&lab).await;
    let check = format!("check {table} --cluster east");
    on_call.console.run(&check).await.verified();

    fs::remove_file(archive(&lab, &table, "s0")).unwrap();
    let whole = fs::read(archive(&lab, &table, "s1")).unwrap();
    fs::write(archive(&lab, &table, "s1"), &whole[..whole.len() - 20]).unwrap();
    let odd_server = swap_rows(&lab, &table, "s2", "s3").await;
    let found = on_call.console.run(&check).await;
    assert_eq!(found.code, 3, "{found:?}");
    let said = |part: &str| found.check(&format!("{part} of {table}_OFFLINE"))["found"].clone();
    assert_eq!(said("Archives"), "The archive of s0 is missing and the archive of s1 is damaged");
    assert_eq!(said("Replicas"), format!("The replica of s2 on {odd_server} has other rows"));

    on_call.console.kill_and_restart(|| ()).await;
    on_call.await_health(&table, "differs").await;
    on_call.paged("table.differs", &table, &odd_server).await;
    lab.zookeeper().await.delete(&format!("/east/PROPERTYSTORE/SEGMENTS/{table}_OFFLINE/s3"), None).await.unwrap();
    on_call.paged("table.missing_records", &table, "1 segment").await;

    assert_eq!(on_call.repair(&table, "").await.finding_codes()[0], "repair.replaces");
    on_call.repair(&table, "--accept-warnings").await.verified();
    assert_rows(&lab, &table, 400).await;
    on_call.await_health(&table, "healthy").await;
    for segment in ["s0", "s1"] {
        let listed =
            std::process::Command::new("tar").arg("-tzf").arg(archive(&lab, &table, segment)).output().unwrap();
        assert!(
            listed.status.success() && String::from_utf8_lossy(&listed.stdout).contains("columns.psf"),
            "{listed:?}"
        );
    }
    on_call.console.run(&check).await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_replica_in_error_is_mended_from_its_peer_and_a_lost_segment_goes_only_with_its_count() {
    let lab = Lab::shared().await;
    let table = pushed(&lab, 3).await;
    let on_call = OnCall::begin(&lab).await;
    fs::remove_file(archive(&lab, &table, "s0")).unwrap();
    break_replica(&lab, &table, "s0", &replicas(&lab, &table, "s0").await[0]).await;
    on_call.paged("table.error", &table, "1 replica").await;
    on_call.repair(&table, "").await.verified();
    lab.east.await_stored(&table.name, "OFFLINE", 300).await;

    fs::remove_file(archive(&lab, &table, "s1")).unwrap();
    for replica in replicas(&lab, &table, "s1").await {
        break_replica(&lab, &table, "s1", &replica).await;
    }
    on_call.paged("table.unavailable", &table, "no serving replica").await;
    for (options, code) in [("", "repair.unrecoverable"), ("--discard", "repair.discards")] {
        let refused = on_call.repair(&table, &format!("--accept-warnings {options}")).await;
        assert!(refused.code == 3 && refused.finding_codes().contains(&code), "{refused:?}");
    }
    on_call.repair(&table, "--accept-warnings --discard --confirm 100").await.verified();
    assert_rows(&lab, &table, 200).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_with_no_broker_is_repaired_and_its_deletion_and_drop_are_paged() {
    let lab = Lab::shared().await;
    let table = pushed(&lab, 3).await;
    let on_call = OnCall::begin(&lab).await;
    on_call.await_health(&table, "healthy").await;
    let zookeeper = lab.zookeeper().await;
    eventually("the broker is taken away", async || {
        let (bytes, stat) = zookeeper.get_data("/east/IDEALSTATES/brokerResource").await?;
        let mut record: Value = serde_json::from_slice(&bytes).unwrap();
        record["mapFields"][format!("{table}_OFFLINE")] = serde_json::json!({});
        zookeeper.set_data("/east/IDEALSTATES/brokerResource", record.to_string().as_bytes(), Some(stat.version)).await
    })
    .await;
    on_call.paged("table.no_broker", &table, "has not been given the table").await;
    on_call.repair(&table, "").await.verified();
    assert_rows(&lab, &table, 300).await;

    // What happens just after a job is taken to be its doing.
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    lab.east.send(Method::DELETE, &format!("/segments/{table}?type=OFFLINE&segments=s0&segments=s1"), None).await;
    on_call.paged("table.deletion", &table, "Queries miss 200 rows").await;
    lab.east.drop_table(&table.name).await;
    on_call.paged("table.dropped", &table, "1 segment with 100 rows").await;
}

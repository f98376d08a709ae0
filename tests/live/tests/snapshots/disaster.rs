//! Tables, their deep store and the console are lost, and only a store is left.

use std::{collections::BTreeMap, fs, time::Duration};

use decant_live::{Console, Lab, eventually};
use serde_json::{Value, json};

use super::{
    GO, ON_WEST, SMALL, archives_in, await_rows, console, counted_rows, files_under, rows, settings, snapshot,
};

const TAG: &str = "--tag hdd_OFFLINE=cold_OFFLINE";

/// The rows of a table whose stream has ended.
async fn final_rows(lab: &Lab, table: &str) -> Value {
    eventually("the table stands still", async || {
        let first = rows(&lab.east, table).await?;
        tokio::time::sleep(Duration::from_secs(3)).await;
        if rows(&lab.east, table).await? == first { Ok(first) } else { Err(Value::Null) }
    })
    .await
}

async fn lose_everything_and_recover(lab: &Lab, variables: BTreeMap<String, String>) {
    let offline = lab.sample("offline", 0, SMALL).await;
    let hybrid = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
    let upsert = lab.sample("upsert", 3300, "").await;
    let first = Console::with(variables.clone()).await;
    first.add_lab(lab).await;
    let feeds = [&hybrid, &upsert].map(|table| lab.trickle_at(table, 20));
    snapshot(&first, &format!("{offline} {hybrid} {upsert}")).await;
    // These rows are only in Kafka.
    tokio::time::sleep(Duration::from_secs(3)).await;
    for mut feed in feeds {
        feed.kill().await.unwrap();
    }
    let stream = lab.east.get(&format!("/tables/{upsert}")).await["REALTIME"]["ingestionConfig"].take();
    let login = &stream["streamIngestionConfig"]["streamConfigMaps"][0]["sasl.jaas.config"];
    let mut expected = Vec::new();
    for table in [&offline, &hybrid, &upsert] {
        expected.push(final_rows(lab, &table.name).await);
        lab.east.drop_table(&table.name).await;
        _ = fs::remove_dir_all(lab.home.join(format!("east/deep-store/{table}")));
    }
    drop(first);

    let second = Console::with(variables).await;
    second.add(&format!("west --controller {}", lab.west.controller)).await;
    let listed = second.run("snapshots --store vault").await;
    assert_eq!((listed.code, listed.json["snapshots"].as_array().unwrap().len()), (0, 3), "{listed:?}");

    // The key went with the first console.
    let asking = second.run(&format!("recover {upsert} {ON_WEST}")).await;
    assert_eq!((asking.code, asking.finding_codes()), (3, vec!["recover.secrets"]), "{asking:?}");
    let pointer = asking.json["findings"][0]["subjects"][0].as_str().unwrap();
    let secrets = format!("--secrets {}", second.file("secrets.json", &json!({pointer: login})));
    let options = [TAG.to_owned(), format!("{TAG} {secrets}"), secrets];
    for ((table, options), expected) in [&offline, &hybrid, &upsert].into_iter().zip(options).zip(&expected) {
        second.run(&format!("recover {table} {ON_WEST} {options} {GO}")).await.verified();
        await_rows(&lab.west, &table.name, expected).await;
    }
    assert_eq!(lab.west.get(&format!("/tables/{upsert}")).await["REALTIME"]["ingestionConfig"], stream);
    assert!(!second.has_on_disk("lab-secret\""));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn lost_tables_come_back_from_a_directory() {
    let lab = Lab::shared().await;
    let store = tempfile::tempdir().unwrap();
    lose_everything_and_recover(
        &lab,
        settings(&[("STORES__VAULT__URL", &format!("file://{}", store.path().display()))]),
    )
    .await;
    for file in files_under(store.path()) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("lab-secret"), "{}", file.display());
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn lost_tables_come_back_from_an_s3_store() {
    let lab = Lab::shared().await;
    let Some(mut variables) = lab.s3().await else { return };
    let folder = lab.claim("store").await;
    variables.extend(settings(&[("STORES__VAULT__URL", &format!("s3://lab/{folder}"))]));
    lose_everything_and_recover(&lab, variables).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_bad_file_is_named_before_any_write_and_the_next_snapshot_mends_it() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    let expected = counted_rows(&lab.east, &table.name, 300).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    let recover = async |options: &str| console.run(&format!("recover {table} {ON_WEST} {TAG} {options}")).await;
    let archives = archives_in(console.store());
    let name_of = |at: usize| archives[at].file_name().unwrap().to_str().unwrap();

    // Its size and its time stay, so only reading it shows the damage.
    let written = fs::metadata(&archives[0]).unwrap().modified().unwrap();
    let mut bytes = fs::read(&archives[0]).unwrap();
    bytes[100] ^= 1;
    fs::write(&archives[0], bytes).unwrap();
    fs::File::options().write(true).open(&archives[0]).unwrap().set_modified(written).unwrap();
    let failed = recover(GO).await;
    assert!(failed.json["state"] == "failed" && failed.json["findings"].to_string().contains(name_of(0)), "{failed:?}");
    assert_eq!(lab.west.get(&format!("/schemas/{table}")).await["code"], 404);

    fs::remove_file(&archives[0]).unwrap();
    fs::write(&archives[1], "short").unwrap();
    let blocked = recover("").await;
    let cause = blocked.json["findings"][0]["cause"].as_str().unwrap();
    assert!(blocked.code == 3 && cause.contains(name_of(0)) && cause.contains(name_of(1)), "{blocked:?}");

    snapshot(&console, &table.name).await;
    console.follow(failed.id(), "--resume").await.verified();
    await_rows(&lab.west, &table.name, &expected).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_unchanged_table_moves_no_archive_and_scans_no_row() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;

    // A digest that is taken over stays as it is, even a wrong one. A drill must then find the difference.
    let contents = files_under(console.store())
        .into_iter()
        .find(|file| file.to_str().unwrap().contains("/files/") && file.extension().unwrap() == "json");
    let manifest = files_under(&console.store().join("decant-snapshots/manifests")).remove(0);
    forge_a_digest(&manifest, &contents.unwrap()).await;
    let written = || {
        Vec::from_iter(archives_in(console.store()).iter().map(|file| fs::metadata(file).unwrap().modified().unwrap()))
    };
    let before = written();
    snapshot(&console, &table.name).await;
    assert!(before.len() >= 5 && before == written());

    let drill = console.run(&format!("recover {table} --cluster east --drill {GO}")).await;
    assert!(
        drill.json["state"] == "failed"
            && drill.check("Offline answers")["found"].as_str().unwrap().contains("has other values"),
        "{drill:?}"
    );
    assert_eq!(drill.check("Scratch table")["outcome"], "passed");
}

/// Changes one offline segment's digest, and has the manifest vouch for that.
async fn forge_a_digest(manifest_file: &std::path::Path, contents_file: &std::path::Path) {
    let read = |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap();
    let mut contents = read(contents_file);
    let segments = contents["halves"]["OFFLINE"]["answers"]["segments"].as_object_mut().unwrap();
    segments.values_mut().next().unwrap()["sums"][0] = json!(7);
    fs::write(contents_file, contents.to_string()).unwrap();
    let hashed = tokio::process::Command::new("sha256sum").arg(contents_file).output().await.unwrap();
    let mut manifest = read(manifest_file);
    manifest["contents"]["sha256"] = String::from_utf8_lossy(&hashed.stdout[..64]).into();
    fs::write(manifest_file, manifest.to_string()).unwrap();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_drill_proves_an_upsert_table_and_leaves_nothing() {
    let lab = Lab::shared().await;
    let table = lab.sample("upsert", 3300, "").await;
    let console = console(&lab).await;
    let _rows = lab.trickle_at(&table, 20);
    snapshot(&console, &format!("{table} --commit")).await;
    let drill = console.run(&format!("recover {table} --cluster east --drill {GO}")).await.verified();
    assert!(drill.check("Realtime answers")["found"].as_str().unwrap().contains("equal in every column"), "{drill:?}");
    for list in ["/tables", "/schemas"] {
        assert!(!lab.east.get(list).await.to_string().contains(&format!("{table}_drill")));
    }
    assert!(lab.east.has_table(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn messages_that_kafka_has_dropped_are_counted_and_must_be_accepted() {
    let lab = Lab::shared().await;
    // Each partition has about 100 consuming rows.
    let table = lab.sample("realtime", 3300, "").await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    let recover = async |options: &str| console.run(&format!("recover {table} {ON_WEST} {options}")).await;
    let start = recover("").await.json["detail"]["partitions"][0]["start"].as_u64().unwrap();
    lab.run(&format!("expire {table} 0 {}", start + 30)).await;
    let plan = recover("").await;
    assert_eq!((plan.finding_codes(), &plan.json["confirmation"]), (vec!["recover.skips"], &json!("30")), "{plan:?}");
    assert_eq!(recover(GO).await.code, 3);

    // More goes between the plan and the start.
    lab.run(&format!("expire {table} 0 {}", start + 50)).await;
    let stopped = console.run(&format!("plan {} {GO} --confirm 30", plan.id())).await;
    assert_eq!(stopped.json["findings"][0]["action"]["key"], "skip:50", "{stopped:?}");
    let done = console.follow(stopped.id(), "--remedy skip:50").await.verified();
    assert!(done.check("Offsets")["found"].as_str().unwrap().contains("dropped 50 messages"), "{done:?}");
    lab.west.await_count(&table.name, 3250).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn partial_upsert_dedup_and_pauseless_tables_come_back_with_the_same_rows_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let console = console(&lab).await;
    for kind in ["partial", "dedup", "pauseless"] {
        let table = lab.sample(kind, 3300, "").await;
        let mut feed = lab.trickle_at(&table, 20);
        snapshot(&console, &table.name).await;
        console.run(&format!("recover {table} {ON_WEST} --as {table}_b {GO}")).await.verified();
        feed.kill().await.unwrap();
        await_rows(&lab.west, &format!("{table}_b"), &final_rows(&lab, &table.name).await).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_operator_of_one_cluster_cannot_take_the_snapshot_of_another() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    lab.east.await_count(&table.name, 300).await;
    let mut console = console(&lab).await;
    snapshot(&console, &table.name).await;
    console.account("ada", "admin").await;
    let token = console.account("wes", "operator:west").await;
    let refused = console.run_as(&token, &format!("recover {table} {ON_WEST} {TAG}")).await;
    assert!(refused.code == 3 && refused.stderr.contains("an operator of east"), "{refused:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_drill_that_is_cancelled_while_paused_drops_its_table() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, super::SMALL).await;
    let proxy = decant_live::Proxy::before(&lab.east.controller).await;
    let console = Console::with_store().await;
    console.add(&format!("east --controller {}", proxy.url)).await;
    snapshot(&console, &table.name).await;
    let plan = console.run(&format!("recover {table} --cluster east --drill")).await;
    proxy.disturb_uploads_after(1, decant_live::Fault::Hang);
    let job = console.start(plan.id()).await;
    proxy.await_held().await;
    let has_scratch_table = async || lab.east.get("/tables").await.to_string().contains(&format!("{table}_drill"));
    console.run(&format!("jobs {job} --pause")).await;
    assert!(has_scratch_table().await);
    console.run(&format!("jobs {job} --cancel")).await;
    assert!(!has_scratch_table().await);
}

//! Incidents that keep new rows out of a table.

use std::fs;

use decant_live::{Lab, eventually};
use reqwest::Method;
use serde_json::json;

use super::{GO, OnCall, assert_rows, consuming, send};

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn partitions_that_stopped_in_four_ways_are_paged_and_repaired() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let on_call = OnCall::begin(&lab).await;
    on_call.await_health(&table, "healthy").await;

    for (partition, kind) in ["gave-up", "one-gave-up", "deleted"].into_iter().enumerate() {
        lab.run(&format!("incident {kind} {table} --partition {partition}")).await;
    }
    lab.run(&format!("grow {table} 4")).await;
    send(&lab, &table, 360..480, 4).await;
    on_call.paged("table.stopped", &table, "Every replica gave up").await;
    on_call.paged("table.consumer_gave_up", &table, "gave up on partition 1").await;
    on_call.paged("table.no_consumer", &table, "Nothing consumes partition 2").await;
    on_call.paged("table.new_partition", &table, "does not read partition 3").await;
    assert_eq!(on_call.console.run(&format!("status {table} --cluster east --fail-on critical")).await.code, 3);

    let job = on_call.repair(&table, "").await.verified();
    assert_eq!(job.check(&format!("Health of {table}_REALTIME"))["found"], "Healthy");
    assert_rows(&lab, &table, 480).await;
    let ideal = lab.east.get(&format!("/tables/{table}/idealstate")).await["REALTIME"].to_string();
    assert!(!ideal.contains("OFFLINE") && ideal.matches("CONSUMING").count() == 8, "{ideal}");
    assert_eq!(on_call.console.run(&format!("status {table} --cluster east --fail-on warning")).await.code, 0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn consumers_in_error_name_their_cause_and_are_reset_only_once() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let on_call = OnCall::begin(&lab).await;
    let set_decoder = async |class: &str| {
        let edit = |config: &mut serde_json::Value| {
            config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"][0]["stream.kafka.decoder.class.name"] =
                json!(class);
        };
        lab.east.edit_config(&table.name, "REALTIME", edit).await;
    };
    set_decoder("org.example.NoSuchDecoder").await;
    lab.east.send(Method::POST, &format!("/tables/{table}/forceCommit?partitions=0"), None).await;
    let cause = if lab.is_complete() { "NoSuchDecoder" } else { "No new row arrives" };
    on_call.paged("table.error", &table, cause).await;
    send(&lab, &table, 360..420, 3).await;

    let job = on_call.repair(&table, "").await;
    assert!(job.json["state"] == "failed" && job.finding_codes().contains(&"repair.failed"), "{job:?}");
    set_decoder("org.apache.pinot.plugin.stream.kafka.KafkaJSONMessageDecoder").await;
    on_call.console.follow(job.id(), "--resume").await.verified();
    assert_rows(&lab, &table, 420).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_pause_warns_before_its_messages_expire_and_resumes_only_with_their_count() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let on_call = OnCall::begin(&lab).await;
    let console = &on_call.console;
    console.run(&format!("pause {table} {GO}")).await.verified();
    send(&lab, &table, 360..600, 3).await;

    lab.run(&format!("expire {table} 0 115")).await;
    on_call.paged("table.expiring", &table, "has 80 unread messages").await;
    let harmless = console.run(&format!("resume {table} --cluster east")).await;
    assert!(harmless.json["confirmation"].is_null(), "{harmless:?}");
    lab.run(&format!("expire {table} 0 150")).await;
    assert_eq!(console.post(&format!("/plans/{}/start", harmless.id()), json!({"accept_warnings": true})).await.0, 409);

    for consent in ["", "--accept-warnings", "--accept-warnings --confirm 29"] {
        assert_eq!(console.run(&format!("resume {table} {GO} {consent}")).await.code, 3);
    }
    on_call.paged("table.expired", &table, "dropped 30 messages").await;
    assert_rows(&lab, &table, 360).await;
    console.run(&format!("resume {table} {GO} --accept-warnings --confirm 30")).await.verified();
    assert_rows(&lab, &table, 570).await;
    on_call.paged("table.gap", &table, "offsets 120 to 149 of partition 0").await;
    on_call.await_health(&table, "gap").await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_full_segment_that_cannot_commit_is_paged_and_no_repair_claims_to_mend_it() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let on_call = OnCall::begin(&lab).await;
    let folder = lab.home.join(format!("east/deep-store/{table}"));
    let aside = folder.with_extension("aside");
    fs::rename(&folder, &aside).and_then(|()| fs::write(&folder, "")).unwrap();
    send(&lab, &table, 360..480, 1).await;

    // Before 1.5, a server fails every question about its consumers while one of them commits.
    let code = if lab.release() != "1.5" { "table.unknown" } else { "table.no_commit" };
    on_call.paged(code, &table, "partition").await;
    let plan = on_call.repair(&table, "--accept-warnings").await;
    fs::remove_file(&folder).and_then(|()| fs::rename(&aside, &folder)).unwrap();
    let is_refused = plan.code == 3 || plan.json["state"] == "failed";
    assert!(is_refused && plan.finding_codes().contains(&"repair.no_remedy"), "{plan:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_that_has_opted_in_is_repaired_by_itself_once_an_hour() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let on_call = OnCall::begin(&lab).await;
    let console = &on_call.console;
    assert_eq!(console.run(&format!("repair {table} --cluster east --automatic on")).await.code, 0);

    lab.run(&format!("incident deleted {table}")).await;
    let job = eventually("a repair begins", async || console.own_jobs().await.pop().ok_or(())).await;
    assert_eq!(console.follow(&job, "").await.verified().json["started_by"]["door"], "routine");
    assert_rows(&lab, &table, 360).await;
    let audit = console.get("/audit?who=routine").await.to_string();
    assert!(audit.contains("resumeConsumption"), "{audit}");

    lab.run(&format!("incident gave-up {table} --partition 1")).await;
    on_call.paged("table.stopped", &table, "").await;
    tokio::time::sleep(std::time::Duration::from_secs(8)).await;
    assert_eq!(console.own_jobs().await, [job]);
}

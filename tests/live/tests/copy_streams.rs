//! The stream's part in a copy: expired offsets, other topics, and a target that cannot commit.

use std::time::Duration;

use decant_live::{Console, Design, Fault, Lab, Proxy, Run, Sample, eventually, orders};
use serde_json::{Value, json};

const STREAM: &str = "/REALTIME/ingestionConfig/streamIngestionConfig/streamConfigMaps/0";

/// `decant copy`, with these settings in the target's stream.
async fn copy_with(console: &Console, table: &Sample, settings: Value, options: &str) -> Run {
    let edit =
        |(key, value): (&String, &Value)| json!({"op": "add", "path": format!("{STREAM}/{key}"), "value": value});
    let edits = console.file("edits.json", &settings.as_object().unwrap().iter().map(edit).collect());
    console.copy(&table.name, &format!("--edits {edits} {options}")).await
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn planning_asks_kafka_with_the_tables_own_tls_and_sasl_settings() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let console = Console::on(&lab).await;
    let secure = |password: &str| {
        json!({
            "stream.kafka.broker.list": lab.secure_kafka, "security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN",
            "sasl.jaas.config": format!("a.PlainLoginModule required username=\"lab\" password=\"{password}\";"),
            "ssl.truststore.certificates": std::fs::read_to_string(lab.home.join("kafka.pem")).unwrap(),
        })
    };
    let plan = copy_with(&console, &table, secure("lab-secret"), "").await;
    assert_eq!(
        (plan.code, plan.finding_codes()),
        (0, vec![]),
        "both addresses show the same offsets: {:#}",
        plan.json["findings"]
    );

    lab.run(&format!("expire {table} 1 100")).await;
    let plan = copy_with(&console, &table, secure("lab-secret"), "").await;
    assert_eq!(plan.finding_codes(), ["copy.watermark_expired"]);
    assert_eq!(plan.json["findings"][0]["subjects"], json!(["partition 1 has lost offsets 0 to 99"]));
    let plan = copy_with(&console, &table, secure("wrong-secret"), "").await;
    assert_eq!(plan.finding_codes(), ["copy.other_brokers", "copy.kafka_unreachable"]);
    assert!(!plan.json.to_string().contains("wrong-secret"));
}

/// The job has stopped for partition 1. Its remedy then gives an exact copy.
async fn pins_again(lab: &Lab, console: &Console, table: &Sample, stopped: &Run) {
    let finding = &stopped.json["findings"][0];
    assert_eq!(
        (&stopped.json["state"], &finding["subjects"]),
        (&json!("failed"), &json!(["partition 1 has lost offsets 0 to 99"])),
        "{:#}",
        stopped.json
    );
    let pause = lab.west.get(&format!("/tables/{table}/pauseStatus")).await;
    assert_eq!((&pause["pauseFlag"], &pause["consumingSegments"]), (&json!(true), &json!([])));
    assert_eq!(finding["action"]["key"], "commit_and_pin");
    console.follow(stopped.id(), "--remedy commit_and_pin").await.verified();
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert_eq!(rows, ids);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_watermark_that_expires_during_the_copy_leaves_the_target_paused_until_it_is_pinned_again() {
    let lab = Lab::shared().await;
    let table = lab.sample("upsert", 900, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb_uploads_after(0, Fault::Unavailable);
    let job = console.start(console.copy(&table.name, "").await.id()).await;
    lab.run(&format!("expire {table} 1 100")).await;
    west.calm();
    let stopped = console.follow(&job, "").await;
    assert!(!west.calls().iter().any(|call| call.ends_with("/resumeConsumption")));
    pins_again(&lab, &console, &table, &stopped).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn without_kafka_an_expired_watermark_is_found_by_reading_the_new_segments_back() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let console = Console::on(&lab).await;
    lab.run(&format!("expire {table} 1 100")).await;
    // Only Pinot fills this in.
    let hidden = json!({"stream.kafka.broker.list": format!("${{LAB_UNSET_VARIABLE:{}}}", lab.kafka)});
    let stopped = copy_with(&console, &table, hidden, "--apply --accept-warnings").await;
    assert!(stopped.finding_codes().contains(&"copy.kafka_unreachable"), "{stopped:#?}");
    pins_again(&lab, &console, &table, &stopped).await;
}

/// The job of a copy with these edits, whose target misses 20 messages just before the verification.
async fn copy_that_kafka_overtakes(mut edits: Vec<Value>) -> Run {
    let lab = Lab::alone().await;
    let table = lab.claim("lagging").await;
    Design::of_orders(&table).realtime(&lab, 100).create(&lab, &lab.east).await;
    lab.send(&table.name, orders(0..150, 1).into_iter().map(|row| (0, row))).await;
    lab.east.await_stored(&table.name, "REALTIME", 150).await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    let is_commit = |call: &str| call.contains("/forceCommit");
    west.disturb(move |call| if is_commit(call) { Fault::Unavailable } else { Fault::None });
    // By default Kafka's client would skip to the end, and show no sign of having gone on.
    edits.push(json!({"op": "add", "path": format!("{STREAM}/auto.offset.reset"), "value": "earliest"}));
    let edits = console.file("edits.json", &json!(edits));
    let job = console.start(console.copy(&table.name, &format!("--edits {edits}")).await.id()).await;
    eventually("all has arrived", async || west.calls().into_iter().find(|call| is_commit(call)).ok_or(())).await;
    lab.west.await_stored(&table.name, "REALTIME", 150).await;

    // After a pause the segments' offsets would show the gap. A consumer that lags skips within a segment.
    for server in ["west-server1", "west-server2"] {
        lab.run(&format!("freeze {server}")).await;
    }
    // A fetch that is still open would bring the messages.
    tokio::time::sleep(Duration::from_secs(2)).await;
    lab.send(&table.name, orders(150..180, 1).into_iter().map(|row| (0, row))).await;
    lab.east.await_stored(&table.name, "REALTIME", 180).await;
    lab.run(&format!("expire {table} 0 170")).await;
    for server in ["west-server1", "west-server2"] {
        lab.run(&format!("thaw {server}")).await;
    }
    lab.west.await_stored(&table.name, "REALTIME", 160).await;

    west.calm();
    console.follow(&job, "").await
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn rows_that_kafka_drops_while_the_target_lags_fail_the_copy() {
    let job = copy_that_kafka_overtakes(Vec::new()).await;
    assert!(job.json["state"] != "verified" && job.check("Consumed rows")["outcome"] == "failed", "{job:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn rows_that_kafka_drops_keep_a_copy_with_a_filter_of_its_own_from_being_verified() {
    let filter = json!({"filterFunction": "startsWith('a', 'b')"});
    let edit = json!({"op": "add", "path": "/REALTIME/ingestionConfig/filterConfig", "value": filter});
    let job = copy_that_kafka_overtakes(vec![edit]).await;
    assert_ne!(job.json["state"], "verified", "{:#}", job.json["receipt"]);
    assert_eq!(job.check("Messages")["outcome"], "unknown", "{:#}", job.json["receipt"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn another_topic_needs_start_positions_and_is_read_from_them() {
    let lab = Lab::shared().await;
    let (table, other) = tokio::join!(lab.sample("realtime", 3300, ""), lab.sample("upsert", 300, ""));
    let console = Console::on(&lab).await;
    let topic = json!({"stream.kafka.topic.name": other.name});
    assert_eq!(copy_with(&console, &table, topic.clone(), "").await.finding_codes(), ["copy.other_topic"]);
    copy_with(&console, &table, topic, "--start 0=5,1=6,2=7 --apply --accept-warnings").await.verified();
    let finished = lab.east.segments(&table.name, "DONE").await;
    let history: f64 =
        finished.iter().map(|record| record["segment.total.docs"].as_str().unwrap().parse::<f64>().unwrap()).sum();
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], history + 300.0 - 18.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn offsets_that_are_not_numbers_are_never_guessed() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 300, "").await;
    let zookeeper = lab.zookeeper().await;
    let segment = lab.east.segment_names(&table.name, "REALTIME").await.remove(0);
    let path = format!("/east/PROPERTYSTORE/SEGMENTS/{table}_REALTIME/{segment}");
    let mut record: Value = serde_json::from_slice(&zookeeper.get_data(&path).await.unwrap().0).unwrap();
    record["simpleFields"]["segment.realtime.startOffset"] = json!(r#"{"shardId-0":"4960"}"#);
    zookeeper.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();
    let plan = Console::on(&lab).await.copy(&table.name, "").await;
    assert_eq!(
        (plan.finding_codes(), &plan.json["findings"][0]["subjects"]),
        (vec!["copy.no_watermark"], &json!([segment]))
    );
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_target_that_consumes_but_cannot_commit_is_named() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    // A file in the place of the table's folder makes the deep store refuse every segment.
    let folder = lab.home.join("west/deep-store").join(&table.name);
    let blocked = folder.clone();
    let aside = folder.with_extension("aside");
    west.disturb(move |call| {
        if call.ends_with("/forceCommit") && blocked.is_dir() {
            std::fs::rename(&blocked, &aside).and_then(|()| std::fs::write(&blocked, "")).unwrap();
        }
        Fault::None
    });
    let job = console.start(console.copy(&table.name, "").await.id()).await;
    let stalled = console.await_value(&format!("/jobs/{job}"), "/findings/0/code", json!("copy.cannot_commit")).await;
    assert_eq!(stalled["findings"][0]["subject_count"], 3);
    console.await_state(&job, "stalled").await;
    assert_eq!(console.run(&format!("jobs {job} --cancel")).await.json["state"], "cancelled");
    std::fs::remove_file(folder).unwrap();
    console.run(&format!("undo {job} --apply --confirm {table}")).await.verified();
}

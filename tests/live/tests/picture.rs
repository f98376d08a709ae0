//! The picture of a cluster, against what Pinot itself says.

use decant_live::{Console, Fault, Lab, Proxy, eventually};
use reqwest::Method;
use serde_json::{Value, json};

/// Drops what says how and when an answer was read.
fn timeless(mut answer: Value) -> Value {
    match &mut answer {
        Value::Object(fields) => {
            // Servers are asked for `stale` now and then, whichever way the picture is read.
            fields.retain(|key, _| {
                !["cluster", "freshness", "records_as_of", "lag_as_of", "stale", "since", "alarm"]
                    .contains(&key.as_str())
            });
            fields.values_mut().for_each(|field| *field = timeless(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = timeless(item.take())),
        _ => {}
    }
    answer
}

async fn await_same(console: &Console, paths: &[String]) {
    for path in paths {
        eventually(&format!("both ways give the same {path}"), async || {
            let [watched, polled] = ["east", "polled"].map(|cluster| format!("/clusters/{cluster}{path}"));
            let watched = console.get(&watched).await;
            let polled = console.get(&polled).await;
            let ways = [&watched, &polled].map(|answer| answer["freshness"]["state"].clone());
            let watched = timeless(watched);
            let polled = timeless(polled);
            if ways == ["live", "polled"] && watched == polled { Ok(()) } else { Err(format!("{watched}\n{polled}")) }
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn zookeeper_and_the_controller_give_the_same_picture() {
    let lab = Lab::alone().await;
    let console = Console::watching(&lab).await;
    console.add(&format!("polled --controller {}", lab.east.controller)).await;
    let table = lab.sample("hybrid", 4000, "--days 3 --prefix é+50%#&='..").await;
    lab.east.await_stored(&table.name, "REALTIME", 4000).await;
    let dimension = format!("{table}_dim");
    let in_database = format!("db.{table}");
    lab.run(&format!("sample dimension {dimension} --days 1")).await;
    lab.run(&format!("sample offline {in_database} --days 2")).await;
    let mut paths = Vec::from(["/status", "/servers", "/servers/east_1/tables", "/tables"].map(str::to_owned));
    for half in [format!("{table}_OFFLINE"), format!("{table}_REALTIME"), dimension.clone(), in_database.clone()] {
        console.await_value(&format!("/clusters/east/tables/{half}"), "/tables/0/health", json!("healthy")).await;
        paths.extend([format!("/tables/{half}"), format!("/tables/{half}/segments")]);
    }
    await_same(&console, &paths).await;

    let status = console.run(&format!("status {} --cluster POLLED", table.name.to_uppercase())).await.json;
    let offline = &status["tables"][0];
    let realtime = &status["tables"][1];
    assert_eq!((&offline["segments"], &offline["amount"]["rows"]), (&json!(3), &json!(6000)));
    let ideal = lab.east.get(&format!("/tables/{table}/idealstate")).await;
    assert_eq!(realtime["segments"], ideal["REALTIME"].as_object().unwrap().len());
    let sum =
        |key: &str| realtime["partitions"].as_array().unwrap().iter().map(|one| one[key].as_u64()).sum::<Option<u64>>();
    assert_eq!((sum("current_offset"), sum("lag")), (Some(4000), Some(0)));
    assert_eq!(console.get(&format!("/clusters/east/tables/{dimension}")).await["tables"][0]["sort"], "Dimension");
    let name = ideal["OFFLINE"].as_object().unwrap().keys().next().unwrap();
    let link = reqwest::Url::parse_with_params("http://x", [("name", name)]).unwrap();
    let page =
        console.text(&format!("/clusters/polled/tables/{table}_OFFLINE/segment?{}", link.query().unwrap())).await;
    assert!(name.starts_with("é+50%#&=") && page.contains("segment.download.url"), "{page}");

    lab.east.send(Method::POST, &format!("/tables/{table}/pauseConsumption?comment=Why"), None).await;
    eventually("the consumers have committed", async || {
        let view = lab.east.get(&format!("/tables/{table}/externalview")).await.to_string();
        if view.contains("CONSUMING") { Err(view) } else { Ok(()) }
    })
    .await;
    lab.east.set_state("Server_east_1", "disable").await;
    lab.east.drop_table(&in_database).await;
    console.await_value("/clusters/east/servers/east_1/tables", "/rows/0/load/serving", json!(0)).await;
    await_same(&console, &paths[..8]).await;
    let attention = console.run("status --cluster east").await.json["attention"].to_string();
    lab.east.set_state("Server_east_1", "enable").await;
    for words in ["Server_east_1 is disabled", "short of replicas", "_REALTIME is paused", "The comment says: Why"] {
        assert!(attention.contains(words), "{words} in {attention}");
    }
    assert_eq!(console.run(&format!("status {in_database} --cluster polled")).await.code, 2);
    console.await_value(&format!("/clusters/east/tables/{dimension}"), "/tables/0/health", json!("healthy")).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_picture_goes_stale_without_zookeeper_and_recovers_from_its_restart() {
    let lab = Lab::alone().await;
    let table = lab.sample("offline", 0, "--days 3").await;
    let console = Console::watching(&lab).await;
    let path = format!("/clusters/east/tables/{table}");
    console.await_value(&path, "/tables/0/segments", json!(3)).await;

    lab.run("kill zookeeper").await;
    let stale = console.await_value(&path, "/freshness/state", json!("stale")).await;
    let command = console.run("status --cluster east").await;
    let page = console.text("/clusters/east").await;
    lab.run("start zookeeper").await;
    assert_eq!((&stale["tables"][0]["segments"], command.code), (&json!(3), 1));
    assert!(page.contains("This is the last state seen") && !page.contains("Nothing needs attention"));

    console.await_value(&path, "/freshness/state", json!("live")).await;
    let segment = console.get(&format!("{path}/segments")).await["rows"][0]["name"].take();
    lab.east.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/{}", segment.as_str().unwrap()), None).await;
    let changed = console.await_value(&path, "/tables/0/segments", json!(2)).await;
    assert_eq!(changed["freshness"]["state"], "live");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn polling_only_lists_versions_while_nothing_changes_and_says_when_it_fails() {
    let lab = Lab::alone().await;
    let controller = Proxy::before(&lab.west.controller).await;
    let console = Console::empty().await;
    console.add(&format!("west --controller {}", controller.url)).await;
    // The lab may still be settling after another test, so a round can be spoilt.
    eventually("a whole round fetches nothing, however many pages are opened", async || {
        let before = controller.calls().len();
        let as_of = console.get("/clusters/west/status").await["freshness"].take();
        while console.get("/clusters/west/status").await["freshness"] == as_of {
            assert!(console.text("/clusters/west/servers").await.contains("read through the controller"));
        }
        let calls = controller.calls().split_off(before);
        if calls == ["GET /zk/lsl"; 7] { Ok(()) } else { Err(calls) }
    })
    .await;

    controller.disturb(|_| Fault::Unavailable);
    let stale = console.await_value("/clusters/west/status", "/freshness/state", json!("stale")).await;
    assert!(stale["freshness"]["problem"].as_str().unwrap().contains("503") && stale["servers"] == 2, "{stale}");
    controller.calm();
    console.await_value("/clusters/west/status", "/freshness/state", json!("polled")).await;
}

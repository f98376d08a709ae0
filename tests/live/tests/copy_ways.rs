//! Files that the target fetches or only refers to, a time range, and a top-up.

use decant_live::{Console, Fault, Lab, Proxy, Sample};
use reqwest::Method;
use serde_json::json;

const TAG: &str = "--tag hdd_OFFLINE=cold_OFFLINE";

fn files_on_west(lab: &Lab, table: &Sample) -> usize {
    std::fs::read_dir(lab.home.join("west/deep-store").join(&table.name)).map_or(0, Iterator::count)
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_pulled_copy_passes_no_file_through_the_console() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3300, "--days 3").await;
    let east = Proxy::before(&lab.east.controller).await;
    let console = Console::between(&east.url, &lab.west.controller).await;
    console.copy(&table.name, &format!("{TAG} --transfer pull --apply")).await.verified();
    let downloads = Vec::from_iter(
        east.calls().into_iter().filter(|call| call.starts_with(&format!("GET /segments/{table}/{table}"))),
    );
    assert!(downloads.is_empty() && files_on_west(&lab, &table) >= 6, "{downloads:?}");
    lab.agreed_totals(&table.name, &table.name).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_shallow_copy_is_marked_until_it_is_made_deep_even_after_the_source_has_lost_a_file() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 3").await;
    let console = Console::on(&lab).await;
    let copy =
        console.copy(&table.name, &format!("{TAG} --transfer shallow --apply --accept-warnings")).await.verified();
    let totals = lab.agreed_totals(&table.name, &table.name).await;
    let status = format!("/clusters/west/tables/{table}");
    assert_eq!(files_on_west(&lab, &table), 0);
    let is_marked = async |wanted: bool| {
        let look = async || {
            Some(console.get(&status).await)
                .filter(|status| status["tables"].is_array() && status.to_string().contains("table.shallow") == wanted)
                .ok_or(())
        };
        decant_live::eventually("the picture says so", look).await;
    };
    is_marked(true).await;

    let oldest = lab.east.segment_names(&table.name, "OFFLINE").await.remove(0);
    lab.east.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/{oldest}?retention=0d"), None).await;
    console.run(&format!("deepen {} --apply", copy.id())).await.verified();
    let records = lab.west.get(&format!("/segments/{table}/zkmetadata?type=OFFLINE")).await;
    let is_own =
        |record: &serde_json::Value| record["segment.download.url"].as_str().unwrap().starts_with(&lab.west.controller);
    assert!(records.as_object().unwrap().values().all(is_own), "{records:#}");
    assert_eq!((files_on_west(&lab, &table), lab.west.totals(&table.name).await), (3, Ok(totals)));
    is_marked(false).await;
    assert_eq!(console.run(&format!("deepen {}", copy.id())).await.finding_codes(), ["deepen.not_shallow"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_time_range_brings_only_its_days() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 6 --rows-per-day 100").await;
    let names = lab.east.segment_names(&table.name, "OFFLINE").await;
    let [since, until] = [1, 4].map(|at| names[at].rsplit('_').next().unwrap());
    let options = format!("{TAG} --since {since} --until {until} --bandwidth 5 --apply --accept-warnings");
    Console::on(&lab).await.copy(&table.name, &options).await.verified();
    assert_eq!(lab.west.segment_names(&table.name, "OFFLINE").await, names[1..4]);
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], 300.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_top_up_sends_only_what_has_changed_and_undo_still_works() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 5 --rows-per-day 100").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    let copy = console.copy(&table.name, &format!("{TAG} --apply")).await.verified();
    let oldest = lab.east.segment_names(&table.name, "OFFLINE").await.remove(0);
    lab.east.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/{oldest}"), None).await;
    lab.run(&format!("push {table} --days 1 --rows-per-day 150")).await;
    lab.run(&format!("push {table} --days 2 --rows-per-day 10 --prefix late")).await;

    let top_up = format!("top-up {} --apply --accept-warnings", copy.id());
    let unstated = console.run(&format!("{top_up} --confirm {table}")).await;
    assert_eq!((unstated.code, unstated.finding_codes()[0]), (3, "top_up.last_copy"), "{unstated:#?}");
    assert_eq!(unstated.json["findings"][0]["title"], "200 rows exist only on west");
    let top_up = format!("{top_up} --lose-rows 200");
    let unconfirmed = console.run(&top_up).await;
    assert_eq!((unconfirmed.code, &unconfirmed.json["detail"]["removes"]), (3, &json!([oldest])));
    console.run(&format!("{top_up} --confirm {table}")).await.verified();
    assert_eq!(west.calls().iter().filter(|call| *call == Proxy::UPLOAD).count(), 5 + 3);
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 470.0);
    assert_eq!(console.run(&format!("top-up {}", copy.id())).await.finding_codes(), ["top_up.nothing"]);
    console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_resumed_top_up_overwrites_no_segment_that_was_pushed_to_the_copy_meanwhile() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    let copy = console.copy(&table.name, &format!("{TAG} --apply")).await.verified();
    lab.run(&format!("push {table} --days 1 --rows-per-day 10 --prefix late")).await;
    west.disturb_uploads_after(0, Fault::Fail);
    let top_up = console.run(&format!("top-up {} --apply", copy.id())).await;
    assert_eq!(top_up.json["state"], "failed", "{top_up:#?}");

    west.calm();
    lab.run(&format!("push {table} --days 1 --rows-per-day 70 --prefix late --cluster west")).await;
    let resumed = console.follow(top_up.id(), "--resume").await;
    assert_eq!((resumed.code, resumed.finding_codes()), (1, vec!["copy.would_lose_rows"]), "{resumed:#?}");
    let has_both = async || lab.west.totals(&table.name).await.ok().filter(|totals| totals[0] == 170.0).ok_or(());
    decant_live::eventually("the pushed rows are still there", has_both).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_custom_map_reaches_the_target_and_not_decants_disk() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let segment = lab.east.segment_names(&table.name, "OFFLINE").await.remove(0);
    let zookeeper = lab.zookeeper().await;
    let path = format!("/east/PROPERTYSTORE/SEGMENTS/{table}_OFFLINE/{segment}");
    let mut record: serde_json::Value = serde_json::from_slice(&zookeeper.get_data(&path).await.unwrap().0).unwrap();
    record["mapFields"]["custom.map"] = json!({"push.password": "in-the-custom-map"});
    zookeeper.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();

    let console = Console::on(&lab).await;
    console.copy(&table.name, &format!("{TAG} --apply")).await.verified();
    let copied = lab.west.get(&format!("/segments/{table}/zkmetadata?type=OFFLINE")).await;
    assert!(copied[&segment]["custom.map"].as_str().unwrap().contains("in-the-custom-map"), "{copied:#}");
    assert!(!console.has_on_disk("in-the-custom-map"));
}

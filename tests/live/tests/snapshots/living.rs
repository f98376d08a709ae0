//! A table that is alive gets back what it has lost, and nothing else.

use decant_live::{Lab, eventually};
use reqwest::Method;

use super::{GO, SMALL, await_rows, console, counted_rows, delete_segment, files_under, snapshot};

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn lost_segments_of_both_halves_come_back_and_so_does_a_dropped_half() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3300, SMALL).await;
    let expected = counted_rows(&lab.east, &table.name, 3500).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    let recover = async || console.run(&format!("recover {table} --cluster east {GO}")).await;
    assert_eq!(recover().await.finding_codes(), ["recover.nothing_lost"]);

    for half in ["OFFLINE", "REALTIME"] {
        delete_segment(&lab.east, &table.name, half, &lab.east.segment_names(&table.name, half).await[0]).await;
    }
    recover().await.verified();
    await_rows(&lab.east, &table.name, &expected).await;

    lab.east.send(Method::DELETE, &format!("/tables/{table}?type=OFFLINE&retention=0d"), None).await;
    lab.east.await_count(&table.name, 3300).await;
    recover().await.verified();
    await_rows(&lab.east, &table.name, &expected).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_segment_that_was_replaced_under_another_name_stays_out() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    lab.east.await_count(&table.name, 300).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    let names = lab.east.segment_names(&table.name, "OFFLINE").await;
    // The oldest day is lost, and the newest is replaced.
    for lost in [&names[0], &names[2]] {
        delete_segment(&lab.east, &table.name, "OFFLINE", lost).await;
    }
    lab.run(&format!("push {table} --days 1 --rows-per-day 100 --prefix again")).await;
    let job = console.run(&format!("recover {table} --cluster east {GO}")).await.verified();
    assert_eq!(job.finding_codes(), ["recover.doubtful"], "{job:?}");
    lab.east.await_count(&table.name, 300).await;
    let now = lab.east.segment_names(&table.name, "OFFLINE").await;
    assert!(now.contains(&names[0]) && !now.contains(&names[2]), "{now:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_segment_that_has_only_its_record_left_comes_back_once_that_is_deleted() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    let expected = counted_rows(&lab.east, &table.name, 300).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    let segment = &lab.east.segment_names(&table.name, "OFFLINE").await[0];
    let set_state = async |state: &str| {
        lab.east.send(Method::PUT, &format!("/tables/{table}/state?state={state}&type=OFFLINE"), None).await;
    };
    set_state("disable").await;
    for file in files_under(&lab.home.join("east")) {
        if file.iter().any(|part| part == segment.as_str()) {
            std::fs::remove_file(file).unwrap();
        }
    }
    set_state("enable").await;
    eventually("its replicas have failed", async || {
        let view = lab.east.get(&format!("/tables/{table}/externalview")).await["OFFLINE"][segment].take();
        let has_failed =
            view.as_object().is_some_and(|states| states.len() == 2 && states.values().all(|state| state == "ERROR"));
        if has_failed { Ok(()) } else { Err(view) }
    })
    .await;
    let recover = async || console.run(&format!("recover {table} --cluster east {GO}")).await;
    assert_eq!(recover().await.finding_codes(), ["recover.only_record"]);
    delete_segment(&lab.east, &table.name, "OFFLINE", segment).await;
    recover().await.verified();
    await_rows(&lab.east, &table.name, &expected).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn one_of_a_days_two_segments_comes_back() {
    let lab = Lab::shared().await;
    let table = lab.claim("twoaday").await;
    decant_live::Design::of_orders(&table).offline().create(&lab, &lab.east).await;
    for segment in ["a", "b"] {
        lab.push(&lab.east, &table.name, segment, &decant_live::orders(0..30, 1)).await;
    }
    lab.east.await_count(&table.name, 60).await;
    let console = console(&lab).await;
    snapshot(&console, &table.name).await;
    delete_segment(&lab.east, &table.name, "OFFLINE", "b").await;
    console.run(&format!("recover {table} --cluster east {GO}")).await.verified();
    lab.east.await_count(&table.name, 60).await;
}

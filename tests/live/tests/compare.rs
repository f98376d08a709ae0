//! Two tables, compared on demand.

use decant_live::{Console, Design, Lab, Run, Sample, eventually, orders};
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_comparison_points_to_the_day_the_columns_and_the_segment_that_differ() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3300, "--days 4 --rows-per-day 100").await;
    let console = Console::on(&lab).await;
    console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply").await.verified();
    lab.agreed_totals(&table.name, &table.name).await;
    let command = format!("compare {} --from east --to WEST", table.name.to_uppercase());
    let same = console.run(&command).await;
    assert_eq!(
        (same.code, &same.json["verdict"], &same.json["answers"]["rows"]),
        (0, &json!("same"), &json!([3600, 3600])),
        "{same:#?}"
    );
    let partitions = same.json["partitions"].as_array().unwrap();
    assert!(
        partitions.len() == 3
            && partitions.iter().all(|pair| pair["offset"][0] == pair["offset"][1] && pair["lag"] == json!([0, 0])),
        "{partitions:?}"
    );
    assert!(
        same.json["documents"][0]["changes"].to_string().contains("tenants.server")
            && !same.json.to_string().contains("lab-secret")
    );

    let names = lab.west.segment_names(&table.name, "OFFLINE").await;
    lab.west.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/{}", names[1]), None).await;
    let differing =
        eventually("they differ", async || Some(console.run(&command).await).filter(|run| run.code == 3).ok_or(()))
            .await
            .json;
    let day = format!("{}T00:00:00Z", names[1].rsplit('_').next().unwrap());
    let expected = json!([{"bucket": day, "rows": [100, 0], "columns": ["amount", "city", "customer", "id", "ts"], "arriving": false}]);
    assert_eq!(
        (&differing["answers"]["differences"], &differing["halves"][0]["examples"]),
        (&expected, &json!([[names[1]], []]))
    );
    assert_eq!(console.run(&format!("{command} --hourly")).await.json["answers"]["differing"], 24);
    assert_eq!(console.run(&format!("{command} --as nothing")).await.code, 2);
}

/// Orders with two more texts, and with nulls.
fn annotated(name: &str) -> Design {
    let mut design = Design::of_orders(name).offline();
    design.add_dimension(json!({"name": "first", "dataType": "STRING"}));
    design.add_dimension(json!({"name": "second", "dataType": "STRING"}));
    design.configured(|config| config["tableIndexConfig"]["nullHandlingEnabled"] = json!(true))
}

fn annotated_rows() -> Vec<Value> {
    let mut rows = orders(0..300, 2);
    for row in &mut rows {
        row["first"] = json!("private|text");
        row["second"] = json!("more");
    }
    // The mixed lab's servers fail on IS NULL for a row after a segment's last null.
    rows[199]["amount"] = Value::Null;
    rows[299]["amount"] = Value::Null;
    rows
}

/// Makes a table on west, in two segments, and compares the one on east with it.
async fn compare_with(lab: &Lab, console: &Console, source: &Sample, other: Design, rows: &[Value]) -> Run {
    other.create(lab, &lab.west).await;
    lab.push(&lab.west, &other.name, "late", &rows[200..]).await;
    lab.push(&lab.west, &other.name, "early", &rows[..200]).await;
    lab.west.await_stored(&other.name, "OFFLINE", rows.len()).await;
    console.run(&format!("compare {source} --from east --to west --as {}", other.name)).await
}

async fn annotated_source(lab: &Lab) -> Sample {
    let source = lab.claim("alike").await;
    annotated(&source.name).create(lab, &lab.east).await;
    lab.push(&lab.east, &source.name, "all", &annotated_rows()).await;
    lab.east.await_stored(&source.name, "OFFLINE", 300).await;
    source
}

fn swap(rows: &mut [Value], column: &str) {
    let first = rows[0][column].take();
    rows[0][column] = std::mem::replace(&mut rows[1][column], first);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn differences_that_keep_every_count_and_sum_are_found_with_their_rows() {
    let lab = Lab::shared().await;
    let source = annotated_source(&lab).await;
    let console = Console::on(&lab).await;
    let same = compare_with(&lab, &console, &source, annotated(&format!("{source}same")), &annotated_rows()).await;
    assert_eq!((same.code, &same.json["verdict"]), (0, &json!("same")), "{same:#?}");

    type Edit = fn(&mut [Value]);
    let move_the_separator: Edit = |rows| {
        rows[9]["first"] = json!("private");
        rows[9]["second"] = json!("text|more");
    };
    let edits: [(Edit, usize, &[&str]); 5] = [
        (|rows| rows[250]["city"] = json!("corfe"), 1, &["city"]),
        (|rows| swap(rows, "city"), 2, &["city"]),
        (|rows| swap(rows, "amount"), 2, &["amount"]),
        (|rows| rows[199]["amount"] = json!(0), 1, &["amount"]),
        (move_the_separator, 1, &["first", "second"]),
    ];
    for (number, (edit, changed, columns)) in edits.into_iter().enumerate() {
        let mut rows = annotated_rows();
        edit(&mut rows);
        let run = compare_with(&lab, &console, &source, annotated(&format!("{source}v{number}")), &rows).await;
        let answers = &run.json["answers"];
        assert_eq!((run.code, &answers["only_on"]), (3, &json!([changed, changed])), "{number}: {run:#?}");
        assert_eq!(answers["differences"][0]["columns"], json!(columns), "{answers:#}");
        assert_eq!(answers["shown"].as_array().unwrap().len(), changed);
    }

    let mut retyped = annotated(&format!("{source}long"));
    retyped.schema["metricFieldSpecs"][0]["dataType"] = json!("LONG");
    let run = compare_with(&lab, &console, &source, retyped, &annotated_rows()).await;
    assert_eq!((run.code, &run.json["answers"]["skipped"]), (3, &json!(["amount"])), "{run:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_shows_rows_to_operators_and_stores_none() {
    let lab = Lab::shared().await;
    let source = annotated_source(&lab).await;
    let mut console = Console::on(&lab).await;
    let mut rows = annotated_rows();
    rows[3]["second"] = json!("other");
    compare_with(&lab, &console, &source, annotated(&source.name), &rows).await;
    console.account("first", "admin").await;
    let viewer = console.account("second", "operator:east").await;

    let run = console.run(&format!("compare {source} --from east --to west --job")).await;
    assert!(run.code == 3 && run.json.to_string().contains("private|text"), "{run:#?}");
    let job = console.get("/jobs?operation=compare").await[0].take();
    assert_eq!((&job["state"], &job["progress"]["done"]), (&json!("failed"), &job["progress"]["total"]));
    let page = format!("/jobs/{}", job["id"].as_str().unwrap());
    assert!(console.text(&page).await.contains("private|text"));

    let shared = console.run(&format!("share {}", job["id"].as_str().unwrap())).await;
    let link = shared.json["url"].as_str().unwrap().replace(&console.url, "");
    assert!(!console.text(&link).await.contains("private|text") && !console.has_on_disk("private|text"));
    console.token = viewer;
    for path in [page.clone(), format!("/api/v1{page}"), format!("/api/v1{page}/comparison")] {
        assert!(!console.text(&path).await.contains("private|text"), "{path}");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn tables_agree_while_rows_arrive_and_when_paused_at_other_offsets() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3300, "").await;
    let console = Console::on(&lab).await;
    console.copy(&table.name, "--apply").await.verified();
    let command = format!("compare {table} --from east --to west");
    let _rows = lab.trickle(&table);
    let stored = async || lab.east.totals(&table.name).await.unwrap()[0];
    let await_more = async |than: f64| {
        eventually("rows arrive", async || Some(stored().await).filter(|now| *now > than + 50.0).ok_or(())).await
    };
    await_more(3300.0).await;
    let flowing = console.run(&command).await;
    assert_eq!((flowing.code, &flowing.json["verdict"]), (0, &json!("same")), "{flowing:#?}");

    lab.west.pause(&table.name).await;
    await_more(stored().await).await;
    lab.east.pause(&table.name).await;
    let paused = console.run(&command).await;
    assert_eq!((paused.code, &paused.json["verdict"]), (0, &json!("arriving")), "{paused:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_partition_with_no_consumer_is_a_difference_while_rows_arrive() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let console = Console::on(&lab).await;
    console.copy(&table.name, "--apply").await.verified();
    let _rows = lab.trickle(&table);
    let rows = async || lab.east.totals(&table.name).await.unwrap()[0];
    let run = eventually("a comparison ends before Pinot's hourly repair has come", async || {
        let consuming = lab.west.get(&format!("/tables/{table}/pauseStatus")).await["consumingSegments"][0].take();
        let segment = format!("/segments/{table}_REALTIME/{}?retention=0d", consuming.as_str().unwrap());
        lab.west.send(Method::DELETE, &segment, None).await;
        let before = rows().await;
        eventually("rows arrive", async || Some(rows().await).filter(|now| *now > before + 30.0).ok_or(())).await;
        let run = console.run(&format!("compare {table} --from east --to west")).await;
        if lab.west.segments(&table.name, "IN_PROGRESS").await.len() < 3 { Ok(run) } else { Err(()) }
    })
    .await;
    assert_eq!((run.code, &run.json["answers"]["only_on"][1]), (3, &json!(0)), "{run:#?}");
}

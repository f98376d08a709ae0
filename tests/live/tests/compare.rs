//! Two tables, compared on demand.

use decant_live::{Console, Lab, eventually};
use serde_json::json;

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
    lab.west.send(reqwest::Method::DELETE, &format!("/segments/{table}_OFFLINE/{}", names[1]), None).await;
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

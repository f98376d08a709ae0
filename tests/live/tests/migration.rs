//! Many tables as one job.

use decant_live::{Console, Fault, Lab, Proxy};
use serde_json::Value;

fn states(job: &Value) -> Vec<&str> {
    job["detail"].as_array().unwrap().iter().map(|table| table["state"].as_str().unwrap_or("not begun")).collect()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_tenant_is_migrated_through_a_pause_and_its_failed_table_is_retried_alone() {
    let lab = Lab::shared().await;
    let first = lab.sample_on("1 2", "offline", 0, "--days 2").await;
    let on_it = format!("--tenant {first} --days 2");
    let (second, third) = tokio::join!(
        lab.sample_called(format!("{first}_b"), "realtime", 3300, &on_it),
        lab.sample_called(format!("{first}_c"), "offline", 0, &on_it)
    );
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    let route = "--from east --to west --broker-tenant shop --server-tenant shop";
    let unmapped = console.run(&format!("migrate --tenant {first} --except {third} {route}")).await;
    let title = unmapped.json["findings"][0]["title"].as_str().unwrap();
    assert_eq!((unmapped.code, title), (3, &*format!("{first}: west has no live server tagged hdd_OFFLINE")));

    let plan =
        console.run(&format!("migrate --tenant {first} {route} --tag hdd_OFFLINE=cold_OFFLINE --parallel 1")).await;
    assert_eq!((plan.code, plan.finding_codes()), (0, vec![]));
    west.disturb_uploads_after(0, Fault::Hang);
    let job = console.start(plan.id()).await;
    west.await_held().await;
    let running = console.await_value(&format!("/jobs/{job}"), "/detail/0/state", "running".into()).await;
    assert_eq!(states(&running), ["running", "not begun", "not begun"]);
    console.run(&format!("jobs {job} --pause")).await;
    assert_eq!(console.job(running["detail"][0]["job"].as_str().unwrap()).await["state"], "paused");

    let refused = format!("POST /tables/{second}/resumeConsumption");
    console
        .kill_and_restart(|| west.disturb(move |call| if call == refused { Fault::Fail } else { Fault::None }))
        .await;
    let failed = console.follow(&job, "--resume").await;
    assert_eq!((failed.code, states(&failed.json)), (1, vec!["verified", "failed", "verified"]), "{:#}", failed.json);
    west.calm();
    console.follow(&job, "--resume").await.verified();
    assert_eq!(console.get("/jobs?operation=copy").await.as_array().unwrap().len(), 3);
    for table in [&first, &second, &third] {
        assert!(lab.agreed_totals(&table.name, &table.name).await[0] >= 3300.0);
    }
}

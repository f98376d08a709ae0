//! Reaching every role of prod, and telling which brokers route.

use decant_live::{Console, Lab, Production, Run, eventually};
use reqwest::Method;
use serde_json::json;

use crate::connecting::await_refusal;

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn every_role_is_reached_over_tls_and_only_brokers_that_route_are_asked() {
    let lab = Lab::alone().await;
    let prod = lab.production().await;
    mistakes_are_named(&prod).await;
    the_key_stays_secret(&prod).await;
    let console = super::console(&lab, &prod, "").await;
    a_replica_stands_in_for_the_deep_store(&lab, &prod, &console).await;
    only_brokers_that_route_are_asked(&lab, &prod, &console).await;
}

async fn mistakes_are_named(prod: &Production) {
    let console = Console::empty().await;
    let controller = &prod.controllers[0];
    let trusting = format!("--ca {}", prod.authority.display());
    let known = format!("{trusting} --identity {}", prod.identity.display());
    let all = prod.credentials();
    for (options, cause) in [
        (controller.clone(), "unknown authority"),
        (format!("{controller} {trusting}"), "client certificate"),
        (format!("{controller} {trusting} --identity {}", prod.authority.display()), "its own private key"),
        (format!("{controller} {known}"), "credentials are missing or wrong"),
        (format!("{} {all}", controller.replace("https", "http")), "speaks TLS, not plain HTTP"),
        (format!("{} {all}", prod.brokers[0]), "is a broker, not a controller"),
    ] {
        await_refusal(&console, &format!("--controller {options}"), cause).await;
    }
}

async fn the_key_stays_secret(prod: &Production) {
    let mut console = Console::empty().await;
    let add = format!("cluster add prod {} --broker {}", prod.options().await, prod.brokers[0]);
    // A role's first answers can be too slow for the test of the connection.
    eventually("every role answers", async || {
        console.run("cluster remove prod").await;
        let added = console.run(&add).await;
        let passes = |line: &serde_json::Value| line["outcome"] == "passed" || line["subject"] == "ZooKeeper";
        let is_sound = added.json["connection"]["lines"].as_array().is_some_and(|lines| lines.iter().all(passes));
        if is_sound { Ok(()) } else { Err(added) }
    })
    .await;

    console.kill_and_restart(|| ()).await;
    console.await_value("/clusters/prod/status", "/freshness/state", json!("polled")).await;
    let shown = console.text("/api/v1/clusters").await + &console.text("/clusters/prod/connection").await;
    let identity = std::fs::read_to_string(&prod.identity).unwrap();
    let key = identity.split("PRIVATE KEY-----\n").nth(1).unwrap().lines().next().unwrap();
    assert!(!shown.contains(key) && !console.has_on_disk(key));
}

/// Servers 2 and 3 have no plain port, and the plain one of server 1 would get no password.
async fn a_replica_stands_in_for_the_deep_store(lab: &Lab, prod: &Production, console: &Console) {
    let cluster = prod.cluster().await;
    for servers in ["2 3", "1"] {
        let tenant = lab.claim("tenant").await;
        lab.run(&format!("tenant prod {tenant} {servers}")).await;
        let design = decant_live::Design::of_orders(&tenant).offline().configured(|config| {
            config["tenants"]["server"] = json!(tenant.name);
            config["segmentsConfig"]["replication"] = json!("1");
        });
        design.create(lab, &cluster).await;
        lab.push(&cluster, &tenant.name, "only", &decant_live::orders(0..50, 1)).await;
        cluster.await_stored(&tenant.name, "OFFLINE", 50).await;
        lab.run(&format!("lose-archives {tenant}")).await;
        console.copy(&tenant.name, "--apply --accept-warnings").await.verified();
        lab.west.await_count(&tenant.name, 50).await;
        cluster.drop_table(&tenant.name).await;
    }
}

async fn only_brokers_that_route_are_asked(lab: &Lab, prod: &Production, console: &Console) {
    let cluster = prod.cluster().await;
    let table = lab.sample_in(&cluster, "offline", 0, "--days 3 --rows-per-day 50").await;
    // A broker learns of a change a moment after ZooKeeper has it.
    let await_safe = async |what: &str| -> Run {
        let is_sound = |run: &Run| run.code == 0 && !run.finding_codes().contains(&"stop.peer_absent");
        eventually(what, async || {
            let run = console.run("safe-to-stop prod_1 --cluster east").await;
            if is_sound(&run) { Ok(run) } else { Err(run) }
        })
        .await
    };
    let await_brokers = async |wanted: serde_json::Value| {
        eventually("the brokers have followed", async || {
            let brokers = cluster.get(&format!("/tables/{table}/livebrokers")).await;
            if brokers == wanted { Ok(()) } else { Err(brokers) }
        })
        .await;
    };
    await_safe("brokers that do not rotate leave no peer out").await;

    cluster.set_state("Broker_prod_1", "disable").await;
    await_brokers(json!(["Broker_prod_2"])).await;
    await_safe("a disabled broker is not asked").await;

    // It keeps its tables until somebody rebuilds the broker resource.
    cluster.send(Method::PUT, "/instances/Broker_prod_2/updateTags?tags=reports_BROKER", None).await;
    await_safe("a broker that has lost its tag is still asked").await;

    cluster.set_state("Broker_prod_2", "disable").await;
    await_brokers(json!([])).await;
    let unknown = console.run("safe-to-stop prod_1 --cluster east").await;
    assert!(unknown.code == 3 && unknown.json.to_string().contains("No broker serves"), "{unknown:?}");
}

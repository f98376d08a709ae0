//! The console as a service: TLS, logs, signals, and where its credentials go.

use axum::{Router, response::Redirect};
use decant_live::{Console, Fault, Inbox, Lab, Proxy, Run, decant};
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn it_serves_tls_logs_json_and_keeps_its_data_to_itself() {
    let folder = tempfile::tempdir().unwrap();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&certificate, issued.cert.pem()).unwrap();
    std::fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
    let settings =
        [("DECANT_TLS__CERTIFICATE", certificate), ("DECANT_TLS__KEY", key), ("DECANT_LOG_FORMAT", "json".to_owned())];
    let console = Console::with(settings.map(|(name, value)| (name.to_owned(), value)).into()).await;
    let trusted = reqwest::Certificate::from_der(issued.cert.der()).unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    assert!(console.url.starts_with("https://"));
    assert_eq!(http.get(format!("{}/readyz", console.url)).send().await.unwrap().text().await.unwrap(), "ready\n");
    let cancel = http.post(format!("{}/api/v1/jobs/none/cancel", console.url)).bearer_auth(&console.token);
    assert_eq!(cancel.send().await.unwrap().status(), 404);
    let log = std::fs::read_to_string(console.folder.path().join("log")).unwrap();
    let line: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(
        [&line["route"], &line["status"], &line["who"]],
        [&json!("/api/v1/jobs/{id}/cancel"), &json!(404), &json!("local")]
    );

    let second =
        Run::of(decant().args(["serve", "--listen", "127.0.0.1:0", "--data"]).arg(console.folder.path())).await;
    assert!(second.code == 1 && second.stderr.contains("Another Decant is using"), "{second:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_that_is_terminated_in_mid_transfer_ends_verified_after_the_restart() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    let target = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &target.url).await;
    target.disturb_uploads_after(1, Fault::Hang);
    let job = console.start(console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await.id()).await;
    target.await_held().await;
    let events = console.request(Method::GET, "/events").send().await.unwrap().error_for_status().unwrap();
    target.calm();
    assert!(console.terminate_and_restart().await);
    assert!(events.text().await.is_ok(), "an open page's stream ends in order");
    console.follow(&job, "").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 4000.0);
}

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn credentials_do_not_follow_a_redirect() {
    let console = Console::empty().await;
    let elsewhere = Inbox::open().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let redirect = Redirect::temporary(&elsewhere.url);
    let cluster =
        json!({"name": "moved", "controllers": [listener.local_addr().unwrap()], "secret": {"value": "a-token"}});
    tokio::spawn(axum::serve(listener, Router::new().fallback(async move || redirect.clone())).into_future());
    let (status, answer) = console.post("/clusters", cluster).await;
    assert!(status == 502 && answer["error"].as_str().unwrap().contains("follows no redirect"), "{answer}");
    assert!(elsewhere.letters().is_empty());
}

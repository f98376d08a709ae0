//! Reaching clusters, and who can reach the console.

use decant_live::{Console, Lab, Proxy, Run, eventually, http};

fn outcome<'a>(added: &'a Run, subject: &str) -> &'a str {
    let lines = added.json["connection"]["lines"].as_array().unwrap_or_else(|| panic!("{added:#?}"));
    lines.iter().find(|line| line["subject"] == subject).unwrap()["outcome"].as_str().unwrap()
}

/// On a busy machine the test of a connection can time out before it finds the cause.
pub async fn await_refusal(console: &Console, options: &str, cause: &str) {
    eventually(&format!("the refusal says {cause}"), async || {
        console.run("cluster remove wrong").await;
        let refused = console.run(&format!("cluster add wrong {options}")).await;
        if refused.code != 0 && refused.stderr.contains(cause) { Ok(()) } else { Err(refused) }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_pasted_address_is_tested_and_tidied() {
    let lab = Lab::shared().await;
    let console = Console::empty().await;
    let pasted = format!("{}/#/tables", lab.east.controller.trim_start_matches("http://"));
    let added = console
        .run(&format!(
            "cluster add east --controller {pasted} --broker {}/ --zookeeper {}",
            lab.east.broker, lab.zookeeper
        ))
        .await;
    assert_eq!(
        ["Controller", "Reading", "Writing", "Version", "Broker", "ZooKeeper"].map(|subject| outcome(&added, subject)),
        ["passed"; 6]
    );
    assert_eq!(added.json["controllers"][0], lab.east.controller);

    let wrong_chroot =
        console.run(&format!("cluster add other --controller {pasted} --zookeeper {}/other", lab.zookeeper)).await;
    assert_eq!(outcome(&wrong_chroot, "ZooKeeper"), "failed");
    assert_eq!(console.run(&format!("cluster add EAST --controller {pasted}")).await.code, 2, "the name is taken");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_address_of_another_role_or_scheme_is_named_as_that() {
    let lab = Lab::shared().await;
    let console = Console::empty().await;
    let controller = &lab.east.controller;
    let broker = &lab.east.broker;
    let admin_port = lab.east.get("/instances/Server_east_1").await["adminPort"].take();
    for (addresses, cause) in [
        (broker.clone(), "is a broker, not a controller"),
        (format!("{controller} --controller {broker}"), "is a broker, not a controller"),
        (format!("127.0.0.1:{admin_port}"), "is a server, not a controller"),
        (format!("{controller} --broker {controller}"), "is a controller, not a broker"),
        (controller.replace("http", "https"), "speaks plain HTTP, not TLS"),
    ] {
        await_refusal(&console, &format!("--controller {addresses}"), cause).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_second_controller_takes_over_from_one_that_is_down() {
    let lab = Lab::shared().await;
    let console = Console::empty().await;
    let down = Proxy::before(&lab.east.controller).await;
    down.disturb(|_| decant_live::Fault::Unavailable);
    let added =
        console.run(&format!("cluster add east --controller {} --controller {}", down.url, lab.east.controller)).await;
    assert_eq!([outcome(&added, "Controller"), outcome(&added, "Reading")], ["failed", "passed"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn passwords_work_and_rights_are_reported() {
    let lab = Lab::shared().await;
    lab.run("guarded").await;
    let mut console = Console::on(&lab).await;
    let url = &lab.guarded.controller;
    let with_login = |login: &str| url.replace("://", &format!("://{login}@"));
    let refused = console.run(&format!("cluster add a --controller {}", with_login("admin:wrong-password"))).await;
    assert!(
        refused.code == 1 && refused.stderr.contains("missing or wrong") && !refused.stderr.contains("wrong-password"),
        "{refused:#?}"
    );
    let admin =
        console.run(&format!("cluster add admin --controller {}", with_login("admin:lab-admin-password"))).await;
    let reader = console
        .run(&format!("cluster add reader --controller {url} --user reader --secret-env LAB_READER_PASSWORD"))
        .await;
    assert_eq!(
        [outcome(&admin, "Writing"), outcome(&reader, "Reading"), outcome(&reader, "Writing")],
        ["passed", "passed", "skipped"]
    );

    console.kill_and_restart(|| ()).await;
    let table = lab.sample("offline", 0, "--days 1").await;
    let refuses = async |to: &str| {
        console.run(&format!("copy {table} --from east --to {to}")).await.finding_codes().contains(&"cluster.refused")
    };
    assert_eq!([refuses("admin").await, refuses("reader").await], [false, true]);
    let shown = console.text("/api/v1/clusters").await + &console.text("/clusters/admin/connection").await;
    for password in ["lab-admin-password", "lab-reader-password"] {
        assert!(!shown.contains(password) && !console.has_on_disk(password));
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_copy_passes_a_gateway_with_a_private_ca_a_token_and_a_prefix() {
    let lab = Lab::shared().await;
    let console = Console::empty().await;
    let (gateway, authority) = Proxy::gateway(&lab.west.controller, "/teams/pinot", "gateway-token").await;
    let files = tempfile::tempdir().unwrap();
    let ca = files.path().join("ca.pem");
    let token = files.path().join("token");
    std::fs::write(&ca, format!("\u{feff}{}", authority.replace('\n', "\r\n"))).unwrap();
    std::fs::write(&token, "gateway-token\r\n").unwrap();

    let add = format!("cluster add west --controller {}/#/ --broker {}", gateway.url, lab.west.broker);
    assert!(console.run(&add).await.stderr.contains("unknown authority"));
    assert!(console.run(&format!("{add} --ca {}", ca.display())).await.stderr.contains("missing or wrong"));
    assert_eq!(console.run(&format!("{add} --ca {} --secret-file {}", ca.display(), token.display())).await.code, 0);
    assert_eq!(console.run(&format!("cluster add east --controller {}", lab.east.controller)).await.code, 0);

    let table = lab.sample("offline", 0, "--days 2").await;
    console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 4000.0);
    assert!(!console.has_on_disk("gateway-token"));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn every_door_refuses_a_foreign_host_or_origin() {
    let console = Console::empty().await;
    let doors = [
        ("GET", "/"),
        ("GET", "/events"),
        ("GET", "/api/v1/jobs"),
        ("POST", "/api/v1/plans"),
        ("POST", "/actions/jobs/cancel"),
    ];
    for (method, path) in doors {
        let status = async |header: &str, value: &str| {
            let request = http().request(method.parse().unwrap(), format!("{}{path}", console.url));
            request.header(header, value).send().await.unwrap().status()
        };
        assert_eq!(
            [status("host", "other.example").await, status("origin", "http://other.example").await],
            [403, 403],
            "{path}"
        );
        assert_ne!(status("origin", &console.url).await, 403, "{path}");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_controllers_of_two_clusters_are_refused() {
    let lab = Lab::shared().await;
    let console = Console::empty().await;
    let both = format!("--controller {} --controller {}", lab.west.controller, lab.east.controller);
    let mixed = console.run(&format!("cluster add mixed {both}")).await;
    assert!(mixed.code != 0 && mixed.stderr.contains("another cluster"), "{mixed:#?}");
    assert_eq!(console.get("/clusters").await, serde_json::json!([]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn another_clusters_broker_is_refused_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let console = Console::empty().await;
    let with_broker = |broker: &str| format!("west --controller {} --broker {broker}", lab.west.controller);
    let mixed = console.run(&format!("cluster add {}", with_broker(&lab.east.broker))).await;
    assert!(mixed.code != 0 && mixed.stderr.contains("a broker of another cluster"), "{mixed:#?}");
    console.add(&with_broker(&lab.west.broker)).await;
}

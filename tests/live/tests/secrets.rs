//! Plants a secret under each kind of key, and looks for it everywhere but in the copy.

use std::collections::BTreeSet;

use decant_live::{Console, Inbox, Lab};
use serde_json::{Value, json};

const MARK: &str = "pl4nted";

fn planted() -> Value {
    let keys = [
        "db.password",
        "clientSecret",
        "auth.token",
        "aws.credentials",
        "hadoop.kerberos.keytab",
        "sasl.jaas.config",
        "accessKey",
        "jsonKey",
        "apiKey",
        "stream.kafka.ssl.client.key",
        "ssl.keystore.key",
        "basic.auth.user.info",
        "header.Authorization",
    ];
    let mut all = Value::from_iter(keys.iter().enumerate().map(|(number, key)| (*key, format!("{MARK}-{number}"))));
    all["fallback.password"] = format!("${{NEVER_SET:{MARK}-default}}").into();
    all["nested"] = json!({"list": [{"password": format!("{MARK}-nested")}]}).to_string().into();
    all["login.url"] = format!("https://user:{MARK}-login@store.example/path").into();
    all["query.url"] = format!("https://store.example/path?token={MARK}-query").into();
    all
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_planted_secret_reaches_the_copy_and_nothing_else() {
    let lab = Lab::shared().await;
    let inbox = Inbox::open().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["metadata"]["customConfigs"] = planted()).await;
    let hook = format!("{}/{MARK}-hook", inbox.url);
    let settings = [("DECANT_WEBHOOKS__ALL__URL", &*hook), ("DECANT_LOG", "decant=trace")];
    let mut console = Console::with(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).into()).await;
    console.account("reader", "admin").await;
    console.add(&format!("east --controller {} --zookeeper {}", lab.east.controller, lab.zookeeper)).await;
    console.add(&format!("west --controller {}", lab.west.controller)).await;

    let copy = console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply --accept-warnings").await.verified();
    let stored = async |cluster: &decant_live::Cluster| {
        cluster.get(&format!("/tables/{table}")).await["OFFLINE"]["metadata"].take()
    };
    let on_west = stored(&lab.west).await;
    assert_eq!(on_west, stored(&lab.east).await);
    assert_eq!(on_west.to_string().matches(MARK).count(), planted().as_object().unwrap().len());

    let edit = |config: &mut Value, _: &mut Value| {
        config["metadata"]["customConfigs"]["apiKey"] = format!("{MARK}-new").into()
    };
    let refresh = console.refresh(&table.name, "", edit).await;
    let compare = console.run(&format!("compare {table} --from east --to west")).await;
    // The edited config is the test's own file.
    std::fs::remove_file(console.folder.path().join("config.json")).unwrap();
    let job = copy.id();
    let plan = copy.json["plan_id"].as_str().unwrap();
    let mut todo = vec![format!("/jobs/{job}"), format!("/plans/{plan}"), format!("/plans/{}", refresh.id())];
    todo.extend(["east", "west"].map(|cluster| format!("/clusters/{cluster}/tables/{table}_OFFLINE")));
    let parts = ["/config", "/versions", "/staleness", "/segments"].map(|part| format!("{}{part}", todo[3]));
    todo.extend(Vec::from_iter(todo.iter().chain(&parts).map(|page| format!("/api/v1{page}"))));
    todo.extend(["/audit", "/api/v1/audit", "/api/v1/audit/export", "/metrics"].map(str::to_owned));
    todo.extend([format!("/api/v1/jobs/{job}/events"), format!("/compare?from=east&to=west&table={table}")]);
    for id in [job, plan, refresh.id()] {
        todo.push(console.run(&format!("share {id}")).await.json["url"].as_str().unwrap().replace(&console.url, ""));
    }

    let mut seen = BTreeSet::new();
    let mut masked = 0;
    while let Some(path) = todo.pop() {
        if seen.insert(path.clone()) {
            let page = console.text(&path).await;
            assert!(
                !page.contains(MARK),
                "{path} shows …{}",
                String::from_iter(page[page.find(MARK).unwrap()..].chars().take(40))
            );
            masked += usize::from(page.contains("hadoop.kerberos.keytab"));
            let links = page.split(" href=\"").skip(1).filter_map(|rest| rest.split('"').next());
            let is_related =
                |link: &&str| [&*table.name, job, plan, refresh.id(), "/s/"].iter().any(|part| link.contains(part));
            // Filters and sort orders multiply without showing anything new.
            let is_new =
                |link: &&str| link.starts_with('/') && !link.starts_with("/copy") && !link.contains("segments?");
            todo.extend(links.filter(is_related).filter(is_new).map(|link| link.replace("&amp;", "&")));
        }
    }
    assert!(masked >= 8, "only {masked} of these showed the config: {seen:#?}");
    let letters = inbox.await_letters(&format!("/{MARK}-hook"), 2).await;
    assert!(
        letters.iter().all(|letter| !letter.body.contains(MARK))
            && !format!("{copy:?} {refresh:?} {compare:?}").contains(MARK)
    );
    assert!(console.has_on_disk("hadoop.kerberos.keytab") && console.has_on_disk("will be sent again"));
    assert!(!console.has_on_disk(MARK) && !console.has_on_disk(&console.token));
}

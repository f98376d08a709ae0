//! A copy to a protected cluster, from the request to the alerts and the audit log.

use aws_lc_rs::hmac;
use decant_live::{Console, Inbox, Lab, Proxy};
use serde_json::Value;

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_copy_from_a_read_only_to_a_protected_cluster_is_approved_announced_and_audited() {
    let lab = Lab::shared().await;
    let inbox = Inbox::open().await;
    let source = Proxy::before(&lab.east.controller).await;
    let target = Proxy::before(&lab.west.controller).await;
    let settings = [
        ("CLUSTERS__EAST__CONTROLLERS", &*source.url),
        ("CLUSTERS__EAST__MODE", "read-only"),
        ("CLUSTERS__WEST__CONTROLLERS", &target.url),
        ("CLUSTERS__WEST__MODE", "protected"),
        ("WEBHOOKS__PAGER__URL", &format!("{}/pager", inbox.url)),
        ("WEBHOOKS__PAGER__SECRET", "signing-key"),
        ("WEBHOOKS__CHAT__URL", &format!("{}/chat", inbox.url)),
        ("WEBHOOKS__CHAT__FORMAT", "slack"),
        ("WEBHOOKS__CHAT__EVENTS", "approval_wanted"),
    ];
    let mut console =
        Console::with(settings.map(|(key, value)| (format!("DECANT_{key}"), value.to_owned())).into()).await;
    let asker = console.account("asker", "admin").await;
    let approver = console.account("approver", "operator:east,west").await;
    let outsider = console.account("outsider", "operator:east").await;
    let table = lab.sample("offline", 0, "--days 2").await;
    let twin = console.run(&format!("copy {table} --from east --to east --as {table}_twin")).await;
    assert!(twin.finding_codes().contains(&"cluster.read_only"), "{twin:#?}");

    let later = console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply --at 2099-01-01T02:00Z").await;
    assert!(
        later.stderr.contains("--apply --at 2099-01-01T02:00Z"),
        "the command that it suggests keeps the time: {later:#?}"
    );
    assert_eq!(console.run(&format!("plan {} --decline", later.id())).await.code, 0);

    let asked = console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply").await;
    assert_eq!((asked.code, &asked.json["approval"]["asked"]["by"]), (3, &"asker".into()), "{asked:#?}");
    let plan = asked.id();
    assert_eq!(console.run("plan").await.json[0]["id"], plan);
    for (token, step) in [(&asker, "--approve"), (&outsider, "--approve"), (&asker, "--apply")] {
        assert_eq!(console.run_as(token, &format!("plan {plan} {step}")).await.code, 3, "{step}");
    }
    assert!(!lab.west.has_table(&table.name).await);
    assert_eq!(console.run_as(&approver, &format!("plan {plan} --approve")).await.code, 0);
    let job = console.run(&format!("plan {plan} --apply")).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 4000.0);
    let back = console.run(&format!("migrate {table} --from west --to east")).await;
    assert!(back.finding_codes().contains(&"cluster.read_only"), "{back:#?}");

    let chat = inbox.await_letters("/chat", 3).await;
    assert!(
        chat[0].body == chat[1].body
            && chat[2].body.contains(&format!("*Approval wanted:* <{}/plans/{plan}|", console.url))
    );
    let verified = decant_live::eventually("the job is announced", async || {
        inbox.letters().into_iter().find(|letter| letter.body.contains(job.id())).ok_or(())
    })
    .await;
    let alert: Value = serde_json::from_str(&verified.body).unwrap();
    assert_eq!(
        (&alert["event"], &alert["url"]),
        (&"verified".into(), &format!("{}/jobs/{}", console.url, job.id()).into())
    );
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"signing-key"), verified.body.as_bytes());
    assert_eq!(verified.headers["x-decant-signature"], format!("sha256={}", hex::encode(signature)));

    // The proxies know independently what was sent.
    let writes = |proxy: &Proxy| {
        let mut writes = proxy.writes();
        writes.sort();
        writes
    };
    let audited = console.run("audit --action wrote").await.json;
    let entries = audited.as_array().unwrap();
    assert!(
        entries.iter().all(|entry| entry["who"] == "asker" && entry["subject"] == job.id() && entry["status"] == 200),
        "{audited:#}"
    );
    let mut recorded = Vec::from_iter(
        entries.iter().map(|entry| entry["text"].as_str().unwrap().split('?').next().unwrap().to_owned()),
    );
    recorded.sort();
    assert_eq!((writes(&source), writes(&target)), (vec![], recorded));
    let export = console.text("/api/v1/audit/export?who=APPROVER").await;
    assert!(
        export.lines().count() == 2 && export.contains(&format!("\"approved\",\"east west\",\"{plan}\"")),
        "{export}"
    );
}

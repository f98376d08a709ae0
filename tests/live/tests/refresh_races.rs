//! Somebody else changes a table while Decant edits, rebuilds or restores it.

use decant_live::{Console, Fault, Lab, Proxy, Run, eventually, http};
use serde_json::{Value, json};

use crate::{
    refresh::{add_bloom_filter, add_column},
    tiers::older_than,
};

/// Does `work`, and holds the first call that starts with `call` until `meanwhile` is done.
async fn just_before<T>(
    proxy: &Proxy,
    call: &str,
    meanwhile: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> T {
    let (sender, mut calls) = tokio::sync::mpsc::unbounded_channel();
    proxy.hand_over(sender);
    let mut meanwhile = Some(meanwhile);
    let referee = async {
        while let Some(next) = calls.recv().await {
            if let Some(meanwhile) = meanwhile.take_if(|_| next.line.starts_with(call)) {
                meanwhile.await;
            }
            next.answer(Fault::None);
        }
    };
    let result = tokio::select! { result = work => result, () = referee => unreachable!() };
    assert!(meanwhile.is_none(), "Decant never sent {call}");
    result
}

async fn behind_a_proxy(lab: &Lab) -> (Proxy, Console) {
    let proxy = Proxy::before(&lab.east.controller).await;
    let console = Console::empty().await;
    console.add(&format!("east --controller {}", proxy.url)).await;
    (proxy, console)
}

fn message(job: &Run) -> &str {
    job.json["message"].as_str().unwrap_or_default()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_save_that_crosses_a_colleagues_never_verifies() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 1 --rows-per-day 50").await;
    for operation in ["refresh", "tiers"] {
        let (proxy, console) = behind_a_proxy(&lab).await;
        let colleague =
            lab.east.edit_config(&table.name, "OFFLINE", |config| config["query"] = json!({"timeoutMs": 9000}));
        let work = async {
            let job = if operation == "tiers" {
                console
                    .tiers(&table.name, json!([older_than("old", "50d", &format!("{table}_OFFLINE"))]), "--apply")
                    .await
            } else {
                console.refresh(&table.name, "--apply", |config, _| config["quota"] = json!({"storage": "1G"})).await
            };
            console.post(&format!("/jobs/{}/resume", job.id()), json!({})).await;
            let resumed = console.follow(job.id(), "").await;
            [job, resumed]
        };
        for job in just_before(&proxy, "PUT /tables/", colleague, work).await {
            assert!(job.json["state"] == "failed" && message(&job).contains("saved by somebody else"), "{job:#?}");
        }
    }
}

/// Sends a page's form with the hidden fields that the page has, and returns the plan that it makes.
async fn submit(console: &Console, page: &str, action: &str, typed: &[(&str, &str)]) -> Value {
    let mut fields = reqwest::Url::parse("http://localhost").unwrap();
    fields.query_pairs_mut().extend_pairs(typed);
    for input in page.split("<input type=\"hidden\" name=\"").skip(1) {
        let parts: Vec<&str> = input.split('"').collect();
        if ["cluster", "table", "base"].contains(&parts[0]) {
            fields.query_pairs_mut().append_pair(parts[0], &parts[2].replace("&quot;", "\""));
        }
    }
    let request = http().post(format!("{}/actions/{action}", console.url)).bearer_auth(&console.token);
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let reply = request.body(fields.query().unwrap().to_owned()).send().await.unwrap().text().await.unwrap();
    let next: Value = serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{reply}"));
    console.get(next["go"].as_str().unwrap_or_else(|| panic!("{reply}"))).await
}

fn changed_paths(diff: &Value) -> Vec<&str> {
    diff["changes"].as_array().unwrap().iter().map(|change| change["path"].as_str().unwrap()).collect()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_open_form_and_a_plan_made_again_keep_a_colleagues_change() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 50").await;
    let console = Console::watching(&lab).await;
    let path = format!("/clusters/east/tables/{table}_OFFLINE");
    console.await_value(&format!("{path}/versions"), "/0/number", json!(1)).await;
    let column_form = console.text(&format!("{path}/config/edit")).await;
    let tier_form = console.text(&format!("{path}/tiers/edit")).await;
    let mut policy = lab.east.get(&format!("/tables/{table}")).await["OFFLINE"]["tierConfigs"].take();
    let colleague = |config: &mut Value| {
        add_bloom_filter(config);
        config["tierConfigs"][0]["segmentAge"] = json!("80d");
    };
    lab.east.edit_config(&table.name, "OFFLINE", colleague).await;

    let ticked = [("fields[c0-name]", "customer"), ("fields[c0-type]", "STRING"), ("fields[c0-range]", "true")];
    let plan = submit(&console, &column_form, "refresh/plan", &ticked).await;
    assert_eq!(changed_paths(&plan["detail"]["diff"]["configs"]["OFFLINE"]), ["tableIndexConfig.rangeIndexColumns"]);

    lab.east.edit_config(&table.name, "OFFLINE", |config| config["quota"] = json!({"storage": "1G"})).await;
    let (_, again) = console.post(&format!("/plans/{}/again", plan["id"].as_str().unwrap()), json!({})).await;
    assert_eq!(changed_paths(&again["detail"]["diff"]["configs"]["OFFLINE"]), ["tableIndexConfig.rangeIndexColumns"]);

    policy[0]["segmentAge"] = json!("70d");
    let plan = submit(&console, &tier_form, "tiers/plan", &[("policy", &policy.to_string())]).await;
    let conflict = plan["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == "edit.conflict");
    assert!(conflict.is_some_and(|finding| finding.to_string().contains("tierConfigs[cold].segmentAge")), "{plan:#}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_forced_schema_is_saved_apart_from_the_config_and_a_failure_says_what_was_saved() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 50").await;
    lab.east.edit_config(&table.name, "OFFLINE", add_bloom_filter).await;
    let (proxy, console) = behind_a_proxy(&lab).await;
    // Pinot accepts neither the new config with the old schema, nor the old config with the new schema.
    let swap_columns = |config: &mut Value, schema: &mut Value| {
        schema["dimensionFieldSpecs"].as_array_mut().unwrap().retain(|spec| spec["name"] != "customer");
        add_column(schema);
        config["tableIndexConfig"]["bloomFilterColumns"] = json!(["channel"]);
    };
    proxy.disturb(|call| if call.ends_with("/reload") { Fault::Fail } else { Fault::None });
    let job = console.refresh(&table.name, "--apply --accept-warnings", swap_columns).await;
    assert!(job.json["state"] == "failed" && message(&job).contains("new schema"), "{job:#?}");

    proxy.calm();
    console.post(&format!("/jobs/{}/resume", job.id()), json!({})).await;
    console.follow(job.id(), "").await.verified();
    assert_eq!(proxy.writes().iter().filter(|call| call.starts_with("PUT /tableConfigs/")).count(), 2);
}

async fn checksums(lab: &Lab, table: &str) -> Value {
    lab.east.get(&format!("/segments/{table}/crc")).await
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_segment_that_arrives_as_a_round_begins_is_backed_up_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 50").await;
    let (proxy, console) = behind_a_proxy(&lab).await;
    let backups = console.folder.path().join("backups/decant-snapshots");
    let mut before = Value::Null;
    let meanwhile = async {
        // Pinot chooses by name, so it takes the new segment first. The other one's backup is damaged by then.
        lab.run(&format!("push {table} --days 1 --rows-per-day 50 --prefix early")).await;
        for file in crate::snapshots::archives_in(&backups) {
            std::fs::write(file, "cut short").unwrap();
        }
        before = checksums(&lab, &table.name).await;
    };
    let rebuild = console.refresh(&table.name, "--rebuild --apply", |config, _| add_bloom_filter(config));
    just_before(&proxy, "POST /tasks/execute", meanwhile, rebuild).await.verified();

    let after = checksums(&lab, &table.name).await;
    assert_eq!(before.as_object().unwrap().len(), 2);
    for (segment, crc) in before.as_object().unwrap() {
        let labels = backups.join(format!("backups/east/{table}/OFFLINE/{segment}.{}", crc.as_str().unwrap()));
        let label = crate::snapshots::files_under(&labels).remove(0);
        let backup =
            std::fs::read(backups.join(format!("files/east/{table}/{}.tar.gz", label.file_name().unwrap().display())));
        assert!(after[segment] != *crc && backup.is_ok_and(|bytes| bytes.starts_with(&[0x1f, 0x8b])), "{segment}");
    }
}

/// No server holds every segment here, so the controller's metadata call lists only some.
#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_restore_leaves_a_segment_that_was_pushed_and_rebuilt_since_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.sample("offline", 0, "--days 4 --rows-per-day 50").await;
    let (proxy, console) = behind_a_proxy(&lab).await;
    let original = checksums(&lab, &table.name).await;

    // The job is cancelled while the minions have its one round, so it never sees their results.
    let mut has_round = false;
    proxy.disturb(move |call| {
        has_round |= call == "POST /tasks/execute";
        if has_round && call.ends_with("/state") { Fault::Hang } else { Fault::None }
    });
    let plan = console.refresh(&table.name, "", |_, schema| crate::refresh::retype(schema, "amount", "LONG")).await;
    let cancelled = console.start(plan.id()).await;
    proxy.await_held().await;
    proxy.calm();
    assert_eq!(console.post(&format!("/jobs/{cancelled}/cancel"), json!({})).await.0, 200);
    eventually("the minions have replaced every archive", async || {
        let now = checksums(&lab, &table.name).await;
        let is_over = original.as_object().unwrap().iter().all(|(segment, crc)| now[segment] != *crc);
        if is_over { Ok(()) } else { Err(now) }
    })
    .await;

    lab.run(&format!("push {table} --days 1 --rows-per-day 80")).await;
    let again = format!("refresh {table} --cluster east --rebuild --no-backup --apply --accept-warnings");
    console.run(&again).await.verified();
    let totals = lab.east.totals(&table.name).await.unwrap();
    assert_eq!(totals[0], 230.0);

    console.run(&format!("restore {cancelled} --apply --accept-warnings")).await.verified();
    let now = checksums(&lab, &table.name).await;
    let restored = original.as_object().unwrap().iter().filter(|(segment, crc)| now[segment] == **crc);
    assert_eq!((restored.count(), lab.east.totals(&table.name).await), (3, Ok(totals)));
}

//! Tier policies, across servers and across directories.

use decant_live::{Console, Lab, Sample, Tape};
use reqwest::Method;
use serde_json::{Value, json};

pub fn older_than(name: &str, age: &str, tag: &str) -> Value {
    json!({"name": name, "segmentSelectorType": "time", "segmentAge": age, "serverTag": tag})
}

/// A table of six days on servers 1 and 2, and a tag on servers 3 and 4.
pub async fn with_cold_servers(lab: &Lab) -> (Sample, String) {
    let table = lab.sample_on("1 2", "offline", 0, "--days 6 --rows-per-day 200").await;
    lab.run(&format!("tenant east {table}cold 3 4")).await;
    let tag = format!("{table}cold_OFFLINE");
    (table, tag)
}

pub async fn replicas(lab: &Lab, table: &Sample) -> [usize; 4] {
    let held = lab.east.settled_replicas(&table.name, "OFFLINE").await;
    ["1", "2", "3", "4"].map(|server| held.get(server).copied().unwrap_or(0))
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_policy_is_applied_changed_and_removed_while_queries_stay_complete() {
    let lab = Lab::shared().await;
    let (table, tag) = with_cold_servers(&lab).await;
    let console = Console::watching(&lab).await;
    let all_three = async {
        for (policy, expected) in [
            (json!([older_than("cold", "4d", &tag)]), [4, 4, 2, 2]),
            (json!([older_than("colder", "2d", &tag)]), [2, 2, 4, 4]),
            (json!([]), [6, 6, 0, 0]),
        ] {
            console.tiers(&table.name, policy, "--apply").await.verified();
            assert_eq!(replicas(&lab, &table).await, expected);
        }
    };
    lab.east.with_complete_queries(&table.name, all_three).await;
    assert!(
        !lab.east.get(&format!("/segments/{table}/zkmetadata?type=OFFLINE")).await.to_string().contains("segment.tier")
    );
    assert_eq!(lab.east.get(&format!("/tables/{table}")).await["OFFLINE"]["tierConfigs"], Value::Null);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn stranded_segments_are_shown_and_brought_home_and_a_changed_config_is_never_overwritten() {
    let lab = Lab::shared().await;
    let (table, tag) = with_cold_servers(&lab).await;
    let console = Console::watching(&lab).await;
    let policy = json!([older_than("cold", "3d", &tag)]);
    console.tiers(&table.name, policy.clone(), "--apply").await.verified();
    let stale = console.tiers(&table.name, json!([older_than("cold", "1d", &tag)]), "").await;
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["tierConfigs"] = Value::Null).await;
    assert_eq!(console.post(&format!("/plans/{}/start", stale.id()), json!({})).await.0, 409);

    let standings = console.get("/clusters/east/tiers").await["tables"].take();
    let standing =
        standings.as_array().unwrap().iter().find(|standing| standing["table"] == format!("{table}_OFFLINE")).unwrap();
    assert_eq!(standing["replicas"]["stranded"], 6);
    console.run(&format!("tiers {table} --cluster east --apply")).await.verified();
    assert_eq!(replicas(&lab, &table).await, [6, 6, 0, 0]);
    let blocked = console.tiers(&table.name, json!([older_than("cold", "3d", "nobody_OFFLINE")]), "--apply").await;
    assert_eq!((blocked.code, blocked.finding_codes()), (3, vec!["tiers.too_few_servers"]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_previewed_tier_of_every_segment_is_the_one_that_pinot_writes() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 4000, "--days 12 --rows-per-day 50").await;
    let console = Console::watching(&lab).await;
    let mut seed = 6_u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    let mut seen = std::collections::BTreeSet::new();
    for round in 0..24 {
        let half = if round % 4 == 0 { "REALTIME" } else { "OFFLINE" };
        let records = async || lab.east.get(&format!("/segments/{table}/zkmetadata?type={half}")).await;
        let mut names = Vec::from_iter(records().await.as_object().unwrap().keys().cloned());
        names.sort();
        let tier = |number: usize| {
            let mut tier = older_than(&format!("tier{number}"), "", "hdd_OFFLINE");
            tier["storageType"] = json!("pinot_server");
            match below(8) {
                0 | 1 => tier["segmentList"] = (0..=below(4)).map(|_| names[below(names.len())].clone()).collect(),
                2 if round % 8 == 0 => tier["segmentList"] = json!(["*"]),
                2 | 3 => tier["segmentAge"] = json!(format!("{}d", below(6) * 2)),
                4 => tier["segmentAge"] = json!(format!("{}H", below(300))),
                _ => tier["segmentAge"] = json!(format!("{}d{}h{}m{}s", below(10), below(30), below(90), below(90))),
            }
            if tier["segmentAge"] == "" {
                tier["segmentSelectorType"] = json!("FIXED");
            }
            tier
        };
        let policy: Value = (0..1 + round % 3).map(tier).collect();
        // A segment can cross a boundary between Decant's look and Pinot's, so Decant looks on both sides.
        let preview = async || {
            console.tiers(&format!("{table}_{half}"), policy.clone(), "").await.json["detail"]["segments"].take()
        };
        let before = preview().await;
        lab.east.edit_config(&table.name, half, |config| config["tierConfigs"] = policy.clone()).await;
        lab.east
            .send(
                Method::POST,
                &format!("/tables/{table}/rebalance?type={half}&dryRun=true&updateTargetTier=true"),
                None,
            )
            .await;
        let written = records().await;
        let after = preview().await;
        for name in &names {
            let tier = &written[name]["segment.tier"];
            assert!(
                *tier == before[name] || *tier == after[name],
                "{name} is on {tier}, not {}, under {policy}",
                before[name]
            );
            seen.insert(tier.to_string());
        }
    }
    assert_eq!(seen.len(), 4, "the default and three tiers were all chosen");
}

/// Moves three segments into the servers' directory for `archive`, and brings them home.
async fn archive_and_back(console: &Console, table: &str, check: impl AsyncFn(usize)) {
    let rows = console.get(&format!("/clusters/east/tables/{table}/segments?sort=name&limit=3")).await["rows"].take();
    let names: Value = rows.as_array().unwrap().iter().map(|row| row["name"].clone()).collect();
    let archive = json!({"name": "archive", "segmentSelectorType": "fixed", "segmentList": names, "serverTag": format!("{table}_OFFLINE")});
    for (policy, archived) in [(json!([archive]), 6), (json!([]), 0)] {
        let job = console.tiers(table, policy, "--wave 4 --apply").await.verified().json;
        assert_eq!((&job["detail"]["reloads"], &job["progress"]["total"]), (&json!([6, 6]), &json!(0)));
        check(archived).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn replicas_move_between_directories_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample_on("1 2", "offline", 0, "--days 5 --rows-per-day 200").await;
    let tape = Tape::record(&lab, "directories").await;
    let on_disk = async |archived: usize| {
        let folders = [1, 2].map(|server| lab.home.join(format!("east/server{server}/archive/{table}_OFFLINE")));
        let entries = folders.iter().flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten());
        assert_eq!(entries.filter(|entry| entry.as_ref().unwrap().path().join("v3").exists()).count(), archived);
    };
    lab.east.with_complete_queries(&table.name, archive_and_back(&tape.console, &table.name, on_disk)).await;
    tape.save(&lab, &table.name);
}

#[tokio::test]
#[ignore = "needs the built binary: run ./x test live"]
async fn the_recorded_move_between_directories_replays() {
    let tape = Tape::play("directories").await;
    archive_and_back(&tape.console, Tape::TABLE, async |_| ()).await;
    tape.finish();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_key_that_pinot_would_drop_from_a_tier_needs_consent() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 10").await;
    let mut policy = lab.east.get(&format!("/tables/{table}")).await["OFFLINE"]["tierConfigs"].take();
    policy[0]["tierBackendProps"] = json!({"dataDir": "/cold"});
    policy[0]["tierBackend"] = json!(null);
    let plan = Console::on(&lab).await.tiers(&table.name, policy, "--apply").await;
    assert_eq!((plan.code, &plan.json["findings"][0]["subjects"]), (3, &json!(["tierBackendProps"])), "{plan:#?}");
}

//! One job restarts all of prod, while a client asks and Decant is killed again and again.

use std::{collections::BTreeSet, time::Duration};

use decant_live::{Console, Lab, Production, Sample, eventually};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::replace::with_a_backlog;

/// Two replicas of a growing table differ by less than the rows of this long.
const SLACK: Duration = Duration::from_secs(15);

/// Never returns. Each answer of a still table must be the first, and the growing one must never lose a row.
async fn keep_asking(prod: &Production, still: &[&Sample], growing: &Sample, answers: &mut usize) {
    let totals = |table| format!("SELECT COUNT(*), SUM(amount) FROM {table}");
    let mut expected = Vec::new();
    for table in still {
        expected.push(prod.query(0, &totals(*table)).await.unwrap());
    }
    let mut counts: Vec<(Instant, u64)> = Vec::new();
    for turn in 0.. {
        for (table, expected) in still.iter().zip(&expected) {
            assert_eq!(prod.query(turn, &totals(*table)).await.as_ref(), Ok(expected), "{table}");
        }
        let count = prod.query(turn, &totals(growing)).await.unwrap()[0][0].as_u64().unwrap();
        let earlier = counts.iter().filter(|(at, _)| at.elapsed() > SLACK).map(|(_, count)| *count).max();
        assert!(Some(count) >= earlier, "{growing} has {count} rows, and had {earlier:?}");
        counts.push((Instant::now(), count));
        *answers += still.len() + 1;
        sleep(Duration::from_millis(100)).await;
    }
}

/// Kills Decant once in each phase of each role. Returns those, and the job as it has ended.
async fn kill_in_each_phase(console: &mut Console, job: &str) -> (BTreeSet<String>, Value) {
    let mut killed_in = BTreeSet::new();
    let deadline = Instant::now() + Duration::from_secs(20 * 60);
    loop {
        let job = console.job(job).await;
        if !job["finished_at"].is_null() {
            return (killed_in, job);
        }
        assert!(Instant::now() < deadline, "{job:#}");
        let step = job["steps"].as_array().unwrap().iter().find(|step| step["state"] == "begun");
        let at_work = job["detail"]["at_work"][0].as_str().unwrap_or_default();
        let phase = job["detail"]["turns"][at_work]["phase"].as_str().unwrap_or_default();
        if step.is_some_and(|step| killed_in.insert(format!("{} {phase}", step["key"].as_str().unwrap()))) {
            console.kill_and_restart(|| ()).await;
        }
        sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn every_role_is_restarted_with_no_failed_or_short_answer_while_decant_is_killed() {
    let lab = Lab::alone().await;
    let prod = lab.production().await;
    let cluster = prod.cluster().await;
    let (offline, upsert, growing, backlog) = tokio::join!(
        lab.sample_in(&cluster, "offline", 0, "--days 3 --rows-per-day 50"),
        lab.sample_in(&cluster, "upsert", 3300, ""),
        lab.sample_in(&cluster, "realtime", 300, ""),
        with_a_backlog(&lab, &cluster, "1 2"),
    );
    let _rows = lab.trickle_at(&growing, 20);
    let runs = tempfile::NamedTempFile::new().unwrap();
    let noting = json!(["sh", "-c", r#"echo "$*" >> "$0"; exec "$@""#, runs.path()]);
    let command = json!([noting, lab.restart_command()].map(|part| part.as_array().unwrap().clone()).concat());
    let mut console = Console::with_settings(&format!("[restarters.lab]\ncommand = {command}")).await;
    console.add(&format!("prod {} --zookeeper {}", prod.options().await, prod.zookeeper)).await;
    let sessions = async || {
        let cluster = prod.cluster().await;
        let live = cluster.get("/zk/getChildren?path=/prod/LIVEINSTANCES").await;
        BTreeSet::from_iter(live.as_array().unwrap().iter().map(|one| one["simpleFields"]["SESSION_ID"].to_string()))
    };
    let before = sessions().await;

    let plan = console.run("restart --cluster prod --by lab").await;
    assert_eq!(plan.code, 0, "{plan:?}");
    let controllers =
        plan.json["detail"]["waves"].as_array().unwrap().iter().filter(|wave| wave["role"] == "controller");
    let leader = prod.controllers[prod.leader().await].rsplit(':').next().unwrap();
    assert!(controllers.clone().count() == 2 && controllers.clone().next_back().unwrap().to_string().contains(leader));
    let job = console.start(plan.id()).await;
    let mut answers = 0;
    let still = [&offline, &upsert, &backlog];
    let (killed_in, job) = tokio::select! {
        ended = kill_in_each_phase(&mut console, &job) => ended,
        () = keep_asking(&prod, &still, &growing, &mut answers) => unreachable!(),
    };

    println!("{answers} answers. Killed in {killed_in:?}");
    assert_eq!(job["state"], "verified", "{job:#}");
    for phase in ["leaving", "asking", "asked", "released"] {
        assert!(killed_in.contains(&format!("role:server {phase}")), "{killed_in:?}");
    }
    let after = sessions().await;
    assert!(after.len() == before.len() && after.is_disjoint(&before) && answers > 200, "{before:?} {after:?}");
    let receipt = job["receipt"].to_string();
    assert!(before.iter().chain(&after).all(|session| receipt.contains(session.trim_matches('"'))), "{receipt}");
    // One restart each, whatever was cut off.
    let runs = std::fs::read_to_string(runs.path()).unwrap();
    assert_eq!(runs.lines().count(), before.len(), "{runs}");

    let brokers = eventually("both brokers are known", async || {
        let brokers = prod.cluster().await.get(&format!("/tables/{offline}/livebrokers")).await;
        serde_json::from_value::<[String; 2]>(brokers.clone()).map_err(|_| brokers)
    });
    let both = console.run(&format!("safe-to-stop {} --cluster prod", brokers.await.join(" "))).await;
    assert!(both.code == 3 && both.finding_codes().contains(&"stop.last_broker"), "{both:?}");
    let mut controllers =
        plan.json["detail"]["waves"].as_array().unwrap().iter().filter(|wave| wave["role"] == "controller");
    let mut next = || controllers.next().unwrap()["instances"][0].as_str().unwrap();
    let (one, other) = (next(), next());
    assert_eq!(console.run(&format!("safe-to-stop {one} --cluster prod")).await.json["safe"], json!(true));
    let both = console.run(&format!("safe-to-stop {one} {other} --cluster prod")).await;
    assert_eq!(both.finding_codes(), ["stop.last_controller"], "{both:?}");
}

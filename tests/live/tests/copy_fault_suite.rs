//! One kind of fault strikes every call of every step of a copy, on both clusters, while rows arrive.
//!
//! A seeded sample of the cases runs by default. `./x test faults` runs them all, and `DECANT_SEED` picks another sample.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use decant_live::{Console, Fault, Lab, Proxy};
use futures::{StreamExt, stream};

/// After the first two, Decant is killed: before the call takes effect, and after.
const FAULTS: [Fault; 9] = [
    Fault::Hang,
    Fault::LoseReply,
    Fault::Drop,
    Fault::DropReply,
    Fault::Fail,
    Fault::FailReply,
    Fault::Delay,
    Fault::BreakOff,
    Fault::Truncate,
];
/// The hybrid table is renamed, so that its archives pass through the disk. The other is paused in ZooKeeper.
const KINDS: [&str; 2] = ["hybrid", "partial"];
const SAMPLE: usize = 3;
const AT_ONCE: usize = 5;
/// For each step, since a slow machine takes minutes over the restarts of one.
const PATIENCE: Duration = Duration::from_secs(600);
const CAUSES: [&str; 4] = ["answered 500", "not what Pinot sends", "cannot be edited", "does not answer"];

#[derive(Default)]
struct Striker {
    /// 1 once the start has checked the plan again, and 2 once the job has begun.
    stage: u8,
    /// Each kind of write begins another stretch of the job.
    writes: HashSet<String>,
    struck: HashSet<(usize, String)>,
}

impl Striker {
    fn strikes(&mut self, cluster: &str, call: &str, table: &str) -> bool {
        match self.stage {
            0 if call.ends_with("/validate") => self.stage = 1,
            1 if call == format!("GET /segments/{table}") => self.stage = 2,
            _ => {}
        }
        let is_survey = ["isStale", "needReload", "consumingSegmentsInfo", "/metadata", "/tiers"]
            .iter()
            .any(|part| call.contains(part));
        let writes = !call.starts_with("GET");
        if self.stage < 2 || is_survey || !(writes || call.contains(table)) {
            return false;
        }
        let kind = format!("{cluster} {}", call.split("__").next().unwrap().split("_20").next().unwrap());
        if writes {
            self.writes.insert(kind.clone());
        }
        self.struck.insert((self.writes.len(), kind))
    }
}

async fn survive(lab: &Lab, kind: &str, fault: Fault) {
    let (table, case) =
        (lab.sample(kind, 3300, "--days 2 --rows-per-day 200").await, format!("{kind} under {fault:?}"));
    let proxies = [Proxy::before(&lab.east.controller).await, Proxy::before(&lab.west.controller).await];
    let (mut console, striker) = (Console::empty().await, Arc::new(Mutex::new(Striker::default())));
    for (cluster, proxy) in ["east", "west"].into_iter().zip(&proxies) {
        console.add(&format!("{cluster} --controller {} --zookeeper {}", proxy.url, lab.zookeeper)).await;
    }
    let (name, tags) = if kind == "hybrid" {
        (format!("{table}_b"), "--tag hdd_OFFLINE=cold_OFFLINE")
    } else {
        (table.name.clone(), "")
    };
    let (plan, mut rows) = (console.copy(&table.name, &format!("--as {name} {tags}")).await, lab.trickle(&table));
    for (cluster, proxy) in ["east", "west"].into_iter().zip(&proxies) {
        let (striker, table) = (striker.clone(), table.name.clone());
        proxy.disturb(
            move |call| if striker.lock().unwrap().strikes(cluster, call, &table) { fault } else { Fault::None },
        );
    }

    let (id, began, mut held, mut stops) = (console.start(plan.id()).await, Instant::now(), 0, 0);
    let (mut furthest, mut since) = (0, began);
    loop {
        let now_held = proxies.iter().map(Proxy::held).sum();
        if std::mem::replace(&mut held, now_held) < now_held {
            console.kill_and_restart(|| ()).await;
        }
        let job = console.job(&id).await;
        let done = job["steps"].as_array().unwrap().iter().filter(|step| step["state"] == "done").count();
        if done > furthest {
            (furthest, since) = (done, Instant::now());
        }
        assert!(since.elapsed() < PATIENCE, "{case} does not end: {job:#}");
        match job["state"].as_str().unwrap() {
            "verified" => break,
            "failed" | "unverified" => {
                let account = format!("{} {}", job["message"], job["receipt"]);
                assert!(CAUSES.iter().any(|cause| account.contains(cause)), "{case} names no cause: {job:#}");
                assert!(!lab.west.consumes_while_parked(&name).await, "{case} left the target parked: {job:#}");
                assert_eq!(console.post(&format!("/jobs/{id}/resume"), serde_json::json!({})).await.0, 200, "{case}");
                stops += 1;
            }
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    rows.kill().await.unwrap();
    let [rows, ids, _] = lab.agreed_totals(&table.name, &name).await;
    let struck = striker.lock().unwrap().struck.len();
    assert!(rows == ids && rows >= 500.0 && struck >= 40, "{case}: {rows} rows, {ids} ids, {struck} faults");
    assert!(!lab.west.consumes_while_parked(&name).await, "{case}");
    println!("{case}: exact after {struck} faults, of which {stops} stopped the job, in {:.0?}", began.elapsed());
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn every_fault_ends_in_an_exact_copy_or_a_stop_that_can_be_resumed() {
    let mut cases = Vec::from_iter(KINDS.into_iter().flat_map(|kind| FAULTS.map(|fault| (kind, fault))));
    if let Ok(wanted) = std::env::var("DECANT_FAULTS") {
        let names = |(kind, fault): &(&str, Fault)| ["all".to_owned(), (*kind).to_owned(), format!("{fault:?}")];
        cases.retain(|case| wanted.split(',').any(|word| names(case).iter().any(|name| name == word)));
        assert!(!cases.is_empty(), "DECANT_FAULTS takes all, or some of {KINDS:?} and {FAULTS:?}");
    } else {
        let seed = std::env::var("DECANT_SEED").unwrap_or_default();
        cases.sort_by_key(|(kind, fault)| {
            let mut hasher = DefaultHasher::new();
            (&seed, kind, *fault as u8).hash(&mut hasher);
            hasher.finish()
        });
        cases.truncate(SAMPLE);
        println!("The sample is {cases:?}");
    }
    let lab = Lab::shared().await;
    stream::iter(cases).for_each_concurrent(AT_ONCE, |(kind, fault)| survive(&lab, kind, fault)).await;
}

//! A rebalance or a replacement that gets nowhere ends after 30 minutes, and leaves nothing unsafe.

use std::{fs, path::PathBuf, process::Command};

use decant_live::{Console, Fault, Lab, Proxy};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    rebalance::start_at_a_crawl,
    replace::{CONFIG, await_ask, begin},
};

/// A console behind a proxy, whose clock can skip the limit of a wait.
struct Hurried {
    console: Console,
    proxy: Proxy,
    flag: PathBuf,
    _folder: TempDir,
}

impl Hurried {
    async fn on(lab: &Lab) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flag = folder.path().join("later");
        let library = folder.path().join("clock.so");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/moves_limits.c")]);
        compile.arg(format!("-DFLAG={flag:?}")).arg("-o").arg(&library);
        assert!(compile.status().unwrap().success());

        let proxy = Proxy::before(&lab.east.controller).await;
        let console = Console::with([("LD_PRELOAD".to_owned(), library.display().to_string())].into()).await;
        console.add(&format!("east --controller {} --zookeeper {}", proxy.url, lab.zookeeper)).await;
        Self { console, proxy, flag, _folder: folder }
    }

    fn refuse(&self, refused: String) {
        self.proxy.disturb(move |call| if call == refused { Fault::Unavailable } else { Fault::None });
    }

    /// The time passes during the next such call, when the job is not using its database. So many are still refused.
    fn skip_the_limit_during(&self, refused: String, mut times: u32) {
        let flag = self.flag.clone();
        self.proxy.disturb(move |call| {
            if call != refused || times == 0 {
                return Fault::None;
            }
            times -= 1;
            fs::write(&flag, "").unwrap();
            Fault::Unavailable
        });
    }

    async fn await_limit(&self, job: &str) -> Value {
        let failed = self.console.await_state(job, "failed").await;
        assert!(failed["message"].as_str().unwrap().contains(" for 3"), "{failed:#}");
        failed
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebalance_that_cannot_reach_pinot_gives_up() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 2 --rows-per-day 100").await;
    let hurried = Hurried::on(&lab).await;
    let plan = hurried.console.rebalance(&table.name).await;
    let dry_run = format!("POST /tables/{table}/rebalance");
    // The start makes as many dry runs as the plan did, and every later one is the job's.
    let mut allowed = hurried.proxy.calls().iter().filter(|call| **call == dry_run).count();
    let refused = dry_run.clone();
    hurried.proxy.disturb(move |call| match allowed {
        _ if call != refused => Fault::None,
        0 => Fault::Unavailable,
        _ => {
            allowed -= 1;
            Fault::None
        }
    });
    let job = hurried.console.start(plan.id()).await;
    hurried.console.await_value(&format!("/jobs/{job}"), "/findings/0/code", json!("stall.unknown")).await;
    hurried.skip_the_limit_during(dry_run, u32::MAX);
    // The jump of the clock can also time the refused call out. Either way the message names the controller.
    let failed = hurried.await_limit(&job).await;
    assert!(failed["message"].as_str().unwrap().contains(&hurried.proxy.url), "{failed:#}");
    hurried.proxy.calm();
    hurried.console.follow(&job, "--resume").await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebalance_that_stands_still_gives_up_and_stops_pinot_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 6 --rows-per-day 100").await;
    let hurried = Hurried::on(&lab).await;
    lab.retag(&table, "1 4").await;
    let job = start_at_a_crawl(&hurried.console, &table).await;
    let path = format!("/jobs/{job}");
    hurried.console.await_value(&path, "/detail/tables/0/standing/servers/Server_east_2/dropped", json!(1)).await;
    hurried.console.await_value(&path, "/progress/done", json!(1)).await;
    fs::write(&hurried.flag, "").unwrap();
    let failed = hurried.await_limit(&job).await;
    assert_eq!(failed["detail"]["tables"][0]["attempts"][0]["rebalance"]["status"], "CANCELLED");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_replacement_that_reaches_its_limit_puts_the_server_back() {
    let lab = Lab::alone().await;
    let _table = lab.sample_on("1 4", "offline", 0, "--days 2 --rows-per-day 100").await;
    let hurried = Hurried::on(&lab).await;
    let job = begin(&hurried.console).await;
    hurried.console.run(&format!("jobs {job} --remedy skip-predownload")).await;
    await_ask(&hurried.console, &job, "replace.swap").await;
    assert_eq!(lab.east.get(CONFIG).await["simpleFields"]["shutdownInProgress"], "true");

    let session_read = "GET /zk/get".to_owned();
    hurried.refuse(session_read.clone());
    hurried.console.await_state(&job, "stalled").await;
    hurried.skip_the_limit_during(session_read, 7);
    let failed = hurried.await_limit(&job).await;
    assert_eq!(lab.east.get(CONFIG).await["simpleFields"]["shutdownInProgress"], "false", "{failed:#}");
}

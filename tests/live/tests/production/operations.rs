//! Every operation on prod. Jobs on different tables run together, so that one death of a controller hits them all.

use decant_live::{Console, Lab, Production, Run, Sample, decant, eventually};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    refresh::{add_bloom_filter, add_column},
    replace::await_ask,
    tiers::older_than,
};

const SMALL: &str = "--days 3 --rows-per-day 50";
const INTO_PROD: &str =
    "--from west --to east --broker-tenant reports --server-tenant sales --tag cold_OFFLINE=slow_OFFLINE";
const OUT_OF_PROD: &str =
    "--from east --to west --broker-tenant shop --server-tenant shop --tag slow_OFFLINE=cold_OFFLINE";

/// When the controller that leads, and that Decant works through, is killed.
#[derive(Clone, Copy, PartialEq)]
enum Deaths {
    Never,
    /// While the first job is under way, and just before the others start. It stays dead.
    Once,
    /// While all jobs are under way, so at whatever call they have reached. It is started again at once.
    InEveryRound,
}

struct Scene {
    console: Console,
    prod: Production,
    lab: Lab,
    deaths: Deaths,
}

impl Scene {
    async fn new(lab: Lab, deaths: Deaths) -> Self {
        let prod = lab.production().await;
        // The configured broker does not have the tenant that copies go to.
        let options = format!("--zookeeper {} --broker {}", prod.zookeeper, prod.brokers[0]);
        Self { console: super::console(&lab, &prod, &options).await, prod, lab, deaths }
    }

    async fn sample(&self, kind: &str, rows: u64, options: &str) -> Sample {
        self.lab.sample_in(&self.prod.cluster().await, kind, rows, &format!("{SMALL} {options}")).await
    }

    /// They slow a move down, where Pinot has them.
    fn batches(&self) -> &'static str {
        if self.lab.release() == "1.3" { "" } else { "--batch 1" }
    }

    async fn totals(&self, table: &Sample) -> [f64; 3] {
        let cluster = self.prod.cluster().await;
        eventually("prod answers", async || cluster.totals(&table.name).await).await
    }

    async fn assert_same_on_both(&self, table: &Sample) {
        assert_eq!(Ok(self.totals(table).await), self.lab.west.totals(&table.name).await, "{table}");
    }

    /// The numbers of the servers that hold an offline table.
    async fn holders(&self, table: &Sample) -> Vec<String> {
        self.prod.cluster().await.settled_replicas(&table.name, "OFFLINE").await.into_keys().collect()
    }

    async fn start(&self, plan: &Run) -> String {
        assert_eq!(plan.code, 0, "{plan:?}");
        let consent = json!({"accept_warnings": true, "confirmation": plan.json["confirmation"]});
        let (status, job) = self.console.post(&format!("/plans/{}/start", plan.id()), consent).await;
        assert_eq!(status, 200, "{job} {plan:?}");
        job["id"].as_str().unwrap().to_owned()
    }

    /// Returns the name of the process, if this is a round in which one dies.
    async fn kill_leader(&mut self, leader: usize) -> Option<String> {
        match self.deaths {
            Deaths::Never => return None,
            Deaths::Once => self.deaths = Deaths::Never,
            Deaths::InEveryRound => {}
        }
        let process = format!("prod-controller{}", leader + 1);
        self.lab.run(&format!("kill {process}")).await;
        Some(process)
    }

    async fn revive(&self, process: Option<String>) {
        if let Some(process) = process.filter(|_| self.deaths == Deaths::InEveryRound) {
            self.lab.run(&format!("start {process}")).await;
        }
    }

    /// Runs the plans together, and returns their jobs once all have ended.
    async fn round(&mut self, plans: &[Run]) -> Vec<Value> {
        let leader = self.prod.leader().await;
        let (before, after) = plans.split_at(if self.deaths == Deaths::Once { 1 } else { plans.len() });
        let mut jobs = join_all(before.iter().map(|plan| self.start(plan))).await;
        eventually("every job is under way", async || {
            let seen = join_all(jobs.iter().map(|job| self.console.job(job))).await;
            if seen.iter().all(is_under_way) { Ok(()) } else { Err(json!(seen).to_string()) }
        })
        .await;
        let killed = self.kill_leader(leader).await;
        jobs.extend(join_all(after.iter().map(|plan| self.start(plan))).await);
        tokio::join!(join_all(jobs.iter().map(|job| self.await_end(job))), self.revive(killed)).0
    }

    async fn verified_round(&mut self, plans: &[Run]) -> Vec<String> {
        let jobs = self.round(plans).await;
        let unverified = Vec::from_iter(jobs.iter().filter(|job| job["state"] != "verified"));
        assert!(unverified.is_empty(), "{}", json!(unverified));
        jobs.iter().map(|job| job["id"].as_str().unwrap().to_owned()).collect()
    }

    /// A rebalance dies with its controller. The job says so, and the operator has it run again.
    async fn await_end(&self, id: &str) -> Value {
        eventually("the job ends", async || {
            let job = self.console.job(id).await;
            let mut findings = job["findings"].as_array().into_iter().flatten();
            if let Some(stall) = findings.find(|finding| finding["code"] == "stall.controller") {
                self.console.run(&format!("jobs {id} --remedy {}", stall["action"]["key"].as_str().unwrap())).await;
            }
            // So does the upload of a minion that was given its task by that controller.
            if job["state"] == "failed" && job["findings"][0]["code"] == "refresh.untouched" {
                return Err(format!("{:?}", self.console.run(&format!("jobs {id} --resume")).await));
            }
            let has_ended = ["verified", "unverified", "failed"].iter().any(|state| job["state"] == *state);
            if has_ended { Ok(job) } else { Err(job.to_string()) }
        })
        .await
    }

    /// Copies both ways, a migration, a rebalance, tiers and a reload. Then what can follow a copy.
    async fn copies_and_moves(&mut self) {
        let lab = &self.lab;
        let tenant = lab.claim("moving").await;
        lab.run(&format!("tenant prod {tenant} 1 2")).await;
        lab.run(&format!("tenant prod {tenant}cold 2 3")).await;
        // Pinot gives a dead controller's tables to another only after minutes, and commits none of their segments until then.
        let kind = if self.deaths == Deaths::Once { "offline" } else { "hybrid" };
        let own_tenant = format!("--tenant {tenant}");
        let (copied, shallow, migrated, moved, tiered, reloaded) = tokio::join!(
            lab.sample_in(&lab.west, kind, 3300, SMALL),
            lab.sample_in(&lab.west, "offline", 0, SMALL),
            self.sample(kind, 3300, ""),
            self.sample("offline", 0, &own_tenant),
            self.sample("offline", 0, ""),
            self.sample("offline", 0, ""),
        );
        lab.run(&format!("tenant prod {tenant} 1 3")).await;
        let policy = json!([older_than("cold", "1h", &format!("{tenant}cold_OFFLINE"))]);
        let console = &self.console;
        let plans = [
            console.rebalance(&format!("{moved} {} --set externalViewCheckIntervalInMs=2500", self.batches())).await,
            console.run(&format!("copy {copied} {INTO_PROD}")).await,
            console.run(&format!("copy {shallow} {INTO_PROD} --transfer shallow")).await,
            console.run(&format!("migrate {migrated} {OUT_OF_PROD}")).await,
            console.tiers(&tiered.name, policy, "").await,
            console.refresh(&reloaded.name, "", |_, schema| add_column(schema)).await,
        ];
        let jobs = self.verified_round(&plans).await;
        for table in [&copied, &shallow, &migrated] {
            self.assert_same_on_both(table).await;
        }
        assert_eq!([self.holders(&moved).await, self.holders(&tiered).await], [["1", "3"], ["2", "3"]]);
        let filled = format!("SELECT COUNT(*) FROM {reloaded} WHERE channel = 'web'");
        assert_eq!(self.prod.cluster().await.query(&filled).await, Ok(json!([[150]])));

        self.lab.run(&format!("push {copied} --cluster west --days 1 --rows-per-day 10 --prefix late")).await;
        let plans = [
            self.console.run(&format!("top-up {}", jobs[1])).await,
            self.console.run(&format!("deepen {}", jobs[2])).await,
        ];
        self.verified_round(&plans).await;
        let compared = self.console.run(&format!("compare {copied} --from west --to east")).await;
        assert_eq!((compared.code, &compared.json["verdict"]), (0, &json!("same")), "{compared:?}");
        let cluster = self.prod.cluster().await;
        assert_eq!(cluster.segment_names(&copied.name, "OFFLINE").await.len(), 4);
        let records = cluster.get(&format!("/segments/{shallow}/zkmetadata?type=OFFLINE")).await;
        assert!(!records.to_string().contains(&self.lab.west.controller), "{records}");

        let plans = [self.console.run(&format!("undo {}", jobs[1])).await];
        self.verified_round(&plans).await;
        let cluster = self.prod.cluster().await;
        assert!(!cluster.has_table(&copied.name).await);
        for table in [&shallow, &migrated, &moved, &tiered, &reloaded] {
            cluster.drop_table(&table.name).await;
        }
    }

    /// A rebuild with its backup in S3, and one that loses rows and is restored.
    async fn rebuilds(&mut self) {
        let (indexed, filtered) = tokio::join!(self.sample("offline", 0, ""), self.sample("offline", 0, ""));
        let before = [self.totals(&indexed).await, self.totals(&filtered).await];
        let options = "--rebuild --parallel 3 --backup-to s3://lab/backups";
        let lose_rows = |config: &mut Value, _: &mut Value| {
            add_bloom_filter(config);
            config["ingestionConfig"] = json!({"filterConfig": {"filterFunction": "amount < 5000"}});
        };
        let plans = [
            self.console.refresh(&indexed.name, options, |config, _| add_bloom_filter(config)).await,
            self.console.refresh(&filtered.name, options, lose_rows).await,
        ];
        let jobs = self.round(&plans).await;
        assert_eq!(jobs[0]["state"], "verified", "{}", jobs[0]);
        assert_eq!(jobs[1]["findings"][0]["code"], "refresh.rows_changed", "{}", jobs[1]);
        let plans = [self.console.run(&format!("restore {}", jobs[1]["id"].as_str().unwrap())).await];
        self.verified_round(&plans).await;
        assert_eq!([self.totals(&indexed).await, self.totals(&filtered).await], before);
        let cluster = self.prod.cluster().await;
        for table in [&indexed, &filtered] {
            cluster.drop_table(&table.name).await;
        }
    }

    /// Server 3 is replaced after a predownload, and then drained.
    async fn replacement_and_drain(&mut self) {
        let table = self.sample("offline", 0, "").await;
        let before = self.totals(&table).await;
        let leader = self.prod.leader().await;
        let job = self.start(&self.console.run("replace prod_3 --cluster east").await).await;
        await_ask(&self.console, &job, "replace.run_predownload").await;
        let controllers = self.prod.options().await;
        let killed = self.kill_leader(leader).await;
        let fetched = self.predownload(&job, &controllers).await;
        assert!(fetched.code == 0 && fetched.json["segments"].as_u64() > Some(0), "{fetched:?}");
        if self.lab.is_complete() {
            // The second broker picks by load.
            await_ask(&self.console, &job, "replace.routing").await;
            self.console.run(&format!("jobs {job} --remedy skip-routing")).await;
        }
        await_ask(&self.console, &job, "replace.swap").await;
        self.lab.run("swap prod 3").await;
        let replaced = self.await_end(&job).await;
        assert_eq!(replaced["state"], "verified", "{replaced}");
        self.revive(killed).await;

        let plans = [self.console.rebalance(&format!("--drain prod_3 {}", self.batches())).await];
        self.verified_round(&plans).await;
        assert_eq!(self.holders(&table).await, ["1", "2"]);
        assert_eq!(self.totals(&table).await, before);
    }

    async fn predownload(&self, job: &str, controllers: &str) -> Run {
        let properties = self.lab.run("successor prod 3").await;
        let mut command = decant();
        command.env("DECANT_JOB_TOKEN", crate::replace::job_token(&self.console, job).await);
        command.args(["predownload", "--url", &self.console.url, "--properties", &properties]);
        Run::of(command.args(controllers.split_whitespace())).await
    }
}

/// It is creating a table, has got something done, or has reached its last step before the verification.
fn is_under_way(job: &Value) -> bool {
    let steps = job["steps"].as_array().unwrap();
    let creates = steps.iter().any(|step| step["key"] == "create" && step["state"] != "waiting");
    let has_progress = job["progress"]["done"].as_u64() > Some(0);
    let is_at_its_last = job["operation"] != "rebalance" && steps[steps.len() - 2]["state"] != "waiting";
    job["state"] != "running" || creates || has_progress || is_at_its_last
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn copies_and_moves_outlive_the_lead_controller() {
    Scene::new(Lab::alone().await, Deaths::Once).await.copies_and_moves().await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn every_operation_runs_with_an_s3_store_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let mut scene = Scene::new(lab, Deaths::Never).await;
    scene.rebuilds().await;
    scene.copies_and_moves().await;
    scene.replacement_and_drain().await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn copies_and_moves_with_an_s3_store_outlive_each_lead_controller_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    Scene::new(lab, Deaths::InEveryRound).await.copies_and_moves().await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn rebuilds_and_server_changes_with_an_s3_store_outlive_each_lead_controller_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let mut scene = Scene::new(lab, Deaths::InEveryRound).await;
    scene.rebuilds().await;
    scene.replacement_and_drain().await;
}

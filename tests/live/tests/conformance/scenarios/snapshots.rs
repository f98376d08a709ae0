//! A snapshot, the recovery of a whole table, and that of a lost segment.

use std::{collections::BTreeSet, fs, path::PathBuf};

use decant_live::{Console, Lab, Proxy, Run, Sample};
use serde_json::Value;
use tokio::process::Child;

use super::{
    Answers, ColleaguesEdit, SMALL, answers, answers_of_rows, delete_first_segment, push_local_segment, same,
    still_answers,
};
use crate::{
    conformance::scenario::{Scenario, Verdict},
    snapshots::{archives_in, files_under},
};

async fn take_snapshot(console: &Console, table: &Sample) {
    console.run(&format!("snapshot {table} --cluster east --store vault --apply --accept-warnings")).await.verified();
}

/// It commits first, and prunes an earlier snapshot afterwards.
pub struct Snapshot {
    table: Sample,
    store: PathBuf,
}

impl Scenario for Snapshot {
    const OPERATION: &str = "snapshot";
    const MAIN_WRITE: &str = "/forceCommit";
    const CAUSES_OF_CHANGE: &[&str] = &["changed"];
    const FEWEST_CALLS: usize = 15;

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let table = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
        console.run(&format!("snapshot {table} --cluster east --store vault --keep 1 --apply")).await.verified();
        lab.run(&format!("push {table} --days 1 --rows-per-day 150")).await;
        lab.east.await_stored(&table.name, "OFFLINE", 350).await;
        Self { table, store: console.store().to_owned() }
    }

    fn subject(&self) -> &str {
        &self.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("snapshot {} --cluster east --store vault --commit --keep 1", self.table)).await
    }

    /// The store has one snapshot, whose archives are the deep store's, byte for byte.
    async fn judge(&mut self, lab: &Lab) -> Verdict {
        let manifests = files_under(&self.store.join("decant-snapshots/manifests"));
        same("The manifests", manifests.len(), 1)?;
        let read = |file: PathBuf| fs::read(file).map_err(|error| error.to_string());
        let manifest: Value = serde_json::from_slice(&read(manifests[0].clone())?).unwrap();
        let mut rows = 0;
        for half in ["OFFLINE", "REALTIME"] {
            let counted = lab.east.query(&format!("SELECT COUNT(*) FROM {}_{half}", self.table)).await;
            rows += counted.map_err(|error| error.to_string())?[0][0].as_u64().unwrap();
        }
        same("The saved rows", manifest["amount"]["rows"].as_u64(), Some(rows))?;
        let saved: BTreeSet<_> = archives_in(&self.store).into_iter().map(read).collect::<Result<_, _>>()?;
        let deep_store = files_under(&lab.home.join(format!("east/deep-store/{}", self.table)));
        let stored: BTreeSet<_> = deep_store.into_iter().map(read).collect::<Result<_, _>>()?;
        same("The archives are the deep store's", saved.is_subset(&stored), true)?;
        same("The archives", Some(saved.len() as u64), manifest["amount"]["segments"].as_u64())
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        same("A snapshot is left", files_under(&self.store.join("decant-snapshots/manifests")).is_empty(), false)?;
        same("The table is there", lab.east.has_table(&self.table.name).await, true)
    }

    async fn change(&mut self, lab: &Lab) {
        lab.run(&format!("push {} --days 2 --rows-per-day 120", self.table)).await;
    }

    async fn spoil(&mut self, _: &Lab) {
        fs::remove_file(&archives_in(&self.store)[0]).unwrap();
    }
}

/// A hybrid table comes to west under a new name, while rows arrive. The table on east says what is right.
pub struct WholeRecovery {
    table: Sample,
    target: String,
    rows: Option<Child>,
    edit: ColleaguesEdit,
}

impl Scenario for WholeRecovery {
    const OPERATION: &str = "recover";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = ColleaguesEdit::CAUSES;
    const FEWEST_CALLS: usize = 40;

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let table = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
        take_snapshot(console, &table).await;
        Self { target: format!("{table}_b"), table, rows: None, edit: ColleaguesEdit::default() }
    }

    fn subject(&self) -> &str {
        &self.table.name
    }

    async fn plan(&mut self, lab: &Lab, console: &Console) -> Run {
        let place = "--cluster west --broker-tenant shop --server-tenant shop --tag hdd_OFFLINE=cold_OFFLINE";
        self.rows = Some(lab.trickle_at(&self.table, 3));
        console.run(&format!("recover {} {place} --as {}", self.table, self.target)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        if let Some(mut rows) = self.rows.take() {
            rows.kill().await.unwrap();
        }
        let right = lab.east.totals(&self.table.name).await.map_err(|error| error.to_string())?;
        same("The totals", lab.west.totals(&self.target).await, Ok(right))
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        same("It consumes with its filter on", lab.west.consumes_while_parked(&self.target).await, false)?;
        self.edit.is_kept(&lab.west, &self.target, "REALTIME").await
    }

    async fn change(&mut self, lab: &Lab) {
        self.edit.make(&lab.west, &self.target, "REALTIME").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.target, "OFFLINE").await;
    }
}

/// A table has lost all its segments.
pub struct SegmentRecovery {
    table: Sample,
    answers: Answers,
    /// What the table answers once somebody has pushed its last day again.
    after_a_push: Option<Answers>,
}

impl Scenario for SegmentRecovery {
    const OPERATION: &str = "recover";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = &["has changed"];

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let table = lab.sample("offline", 0, SMALL).await;
        let answers = answers_of_rows(&lab.east, &table.name, 300).await;
        take_snapshot(console, &table).await;
        for _ in 0..3 {
            delete_first_segment(&lab.east, &table.name, "OFFLINE").await;
        }
        decant_live::eventually("the records are gone", async || {
            let records = lab.east.get(&format!("/segments/{table}/zkmetadata?type=OFFLINE")).await;
            same("The records", records, serde_json::json!({}))
        })
        .await;
        Self { table, answers, after_a_push: None }
    }

    fn subject(&self) -> &str {
        &self.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("recover {} --cluster east", self.table)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The answers", &answers(&lab.east, &self.table.name).await?, &self.answers)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        match &self.after_a_push {
            Some(pushed) => still_answers(&lab.east, &self.table.name, pushed).await,
            None => Ok(()),
        }
    }

    async fn change(&mut self, lab: &Lab) {
        push_local_segment(lab, "east", &self.table).await;
        self.after_a_push = Some(answers_of_rows(&lab.east, &self.table.name, 10).await);
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.east, &self.table.name, "OFFLINE").await;
    }
}

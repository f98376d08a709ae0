//! A check, a repair, a pause and a resume.

use std::{fs, ops::Range, path::PathBuf};

use decant_live::{Console, Design, Lab, Run, Sample, eventually, orders};
use reqwest::Method;
use serde_json::json;

use super::{delete_first_segment, same};
use crate::conformance::scenario::{Scenario, Verdict};

/// Each of its three partitions has a finished segment of 100 rows.
struct Stream {
    table: Sample,
}

impl Stream {
    async fn of_360_rows(lab: &Lab) -> Self {
        let stream = Self { table: lab.claim("repair").await };
        Design::of_orders(&stream.table).realtime(lab, 100).create(lab, &lab.east).await;
        stream.send(lab, 0..360).await;
        lab.east.await_stored(&stream.table.name, "REALTIME", 360).await;
        stream
    }

    async fn send(&self, lab: &Lab, ids: Range<i64>) {
        lab.send(&self.table.name, ids.clone().map(|id| id % 3).zip(orders(ids, 1))).await;
    }

    async fn first_archive(&self, lab: &Lab) -> PathBuf {
        let first = &lab.east.segment_names(&self.table.name, "REALTIME").await[0];
        lab.home.join(format!("east/deep-store/{}/{first}", self.table))
    }

    async fn has(&self, lab: &Lab, rows: f64, consumers: usize) -> Verdict {
        let [count, distinct, _] = lab.east.totals(&self.table.name).await.map_err(|error| error.to_string())?;
        same("The rows and the distinct ones", [count, distinct], [rows; 2])?;
        let view = lab.east.get(&format!("/tables/{}/externalview", self.table)).await["REALTIME"].to_string();
        same("The consumers", view.matches("CONSUMING").count(), consumers)
    }

    async fn keeps_its_finished_rows(&self, lab: &Lab) -> Verdict {
        let totals = eventually("the broker answers", async || lab.east.totals(&self.table.name).await).await;
        same("No row is doubled, and 300 are there", totals[0] == totals[1] && totals[0] >= 300.0, true)
    }

    /// Kafka drops 10 messages that partition 0 has not committed.
    async fn expire(&self, lab: &Lab, committed: u64) {
        lab.run(&format!("expire {} 0 {}", self.table, committed + 10)).await;
    }
}

pub struct Check(Stream, PathBuf);

impl Scenario for Check {
    const OPERATION: &str = "check";
    const MAIN_WRITE: &str = "/sql";
    const CAUSES_OF_CHANGE: &[&str] = &["is missing"];
    const WRITES: bool = false;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let stream = Stream::of_360_rows(lab).await;
        let archive = stream.first_archive(lab).await;
        Self(stream, archive)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        let intent = json!({"cluster": "east", "table": self.subject()});
        let (status, json) = console.post("/plans", json!({"operation": "check", "intent": intent})).await;
        Run { code: i32::from(status != 200), json, stderr: String::new() }
    }

    async fn judge(&mut self, _: &Lab) -> Verdict {
        same("The archive exists", self.1.exists(), true)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.keeps_its_finished_rows(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.spoil(lab).await;
    }

    async fn spoil(&mut self, _: &Lab) {
        fs::remove_file(&self.1).unwrap();
    }
}

/// Every consumer of one partition has given up, and an archive is missing.
pub struct Repair(Stream, PathBuf);

impl Scenario for Repair {
    const OPERATION: &str = "repair";
    const MAIN_WRITE: &str = "resumeConsumption";
    const CAUSES_OF_CHANGE: &[&str] = &["Kafka has dropped"];

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let stream = Stream::of_360_rows(lab).await;
        let archive = stream.first_archive(lab).await;
        fs::remove_file(&archive).unwrap();
        lab.run(&format!("incident gave-up {}", stream.table)).await;
        stream.send(lab, 360..420).await;
        Self(stream, archive)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("repair {} --cluster east", self.subject())).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The archive exists", self.1.exists(), true)?;
        same("The segments", lab.east.segment_names(self.subject(), "REALTIME").await.len(), 6)?;
        self.0.has(lab, 420.0, 6).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.keeps_its_finished_rows(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.0.expire(lab, 100).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        lab.run(&format!("incident deleted {}", self.subject())).await;
    }
}

pub struct Pause(Stream);

impl Scenario for Pause {
    const OPERATION: &str = "pause";
    const MAIN_WRITE: &str = "pauseConsumption";
    const CAUSES_OF_CHANGE: &[&str] = &["is gone"];

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        Self(Stream::of_360_rows(lab).await)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("pause {} --cluster east", self.subject())).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.0.has(lab, 360.0, 0).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        let [count, distinct, _] =
            eventually("the broker answers", async || lab.east.totals(self.subject()).await).await;
        same("No row is doubled", count, distinct)
    }

    async fn change(&mut self, lab: &Lab) {
        delete_first_segment(&lab.east, self.subject(), "REALTIME").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        lab.east.send(Method::POST, &format!("/tables/{}/resumeConsumption", self.subject()), None).await;
    }
}

pub struct Resume(Stream);

impl Scenario for Resume {
    const OPERATION: &str = "resume";
    const MAIN_WRITE: &str = "resumeConsumption";
    const CAUSES_OF_CHANGE: &[&str] = &["Kafka has dropped"];

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let stream = Stream::of_360_rows(lab).await;
        lab.east.pause(&stream.table.name).await;
        lab.east.await_stored(&stream.table.name, "REALTIME", 360).await;
        stream.send(lab, 360..420).await;
        Self(stream)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("resume {} --cluster east", self.subject())).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.0.has(lab, 420.0, 6).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.keeps_its_finished_rows(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.0.expire(lab, 120).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.east, self.subject(), "REALTIME").await;
    }
}

//! A copy, what follows one up, and a migration.

use std::path::PathBuf;

use decant_live::{Console, Lab, Proxy, Run, Sample};
use serde_json::{Value, json};
use tokio::process::Child;

use super::{
    Answers, ColleaguesEdit, SMALL, answers, answers_of_rows, delete_first_segment, push_local_segment, same,
    still_answers,
};
use crate::conformance::scenario::{Scenario, Verdict};

const TAG: &str = "--tag hdd_OFFLINE=cold_OFFLINE";

/// A table with a realtime half, which is copied while rows arrive.
struct Stream {
    table: Sample,
    target: String,
    rows: Option<Child>,
}

impl Stream {
    async fn new(lab: &Lab, kind: &str, suffix: &str) -> Self {
        let table = lab.sample(kind, 3300, "--days 2 --rows-per-day 200").await;
        Self { target: format!("{table}{suffix}"), table, rows: None }
    }

    async fn plan(&mut self, lab: &Lab, console: &Console, options: &str) -> Run {
        let plan = console.copy(&self.table.name, &format!("--as {} {options}", self.target)).await;
        // A trial takes minutes, in which a faster stream would bury it in segments.
        self.rows = Some(lab.trickle_at(&self.table, 3));
        plan
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        if let Some(mut rows) = self.rows.take() {
            rows.kill().await.unwrap();
        }
        let source = lab.east.totals(&self.table.name).await.map_err(|error| error.to_string())?;
        same("The copy's totals", lab.west.totals(&self.target).await, Ok(source))?;
        let [rows, ids, _] = source;
        if rows != ids || rows < 500.0 {
            return Err(format!("{rows} rows, {ids} ids"));
        }
        // An upsert hides a lost segment whose rows have all been superseded.
        let stored = |table: &str| format!("SELECT COUNT(*) FROM {table}_REALTIME OPTION(skipUpsert=true)");
        let on_source = lab.east.query(&stored(&self.table.name)).await;
        same("The stored rows", lab.west.query(&stored(&self.target)).await, on_source)
    }

    async fn is_not_discarding_rows(&self, lab: &Lab) -> Verdict {
        same("The copy consumes with its filter on", lab.west.consumes_while_parked(&self.target).await, false)
    }
}

/// It is renamed, so that its archives pass through the disk.
pub struct HybridCopy(Stream);

impl Scenario for HybridCopy {
    const OPERATION: &str = "copy";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = &["rebuilt", "changed"];
    const FEWEST_CALLS: usize = 40;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        Self(Stream::new(lab, "hybrid", "_b").await)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, lab: &Lab, console: &Console) -> Run {
        self.0.plan(lab, console, TAG).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.0.judge(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.is_not_discarding_rows(lab).await
    }

    /// The source's offline segments get other rows.
    async fn change(&mut self, lab: &Lab) {
        lab.run(&format!("push {} --days 2 --rows-per-day 150", self.0.table)).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.0.target, "OFFLINE").await;
    }
}

/// Pinot refuses to pause such a table, so the copy pauses it in ZooKeeper.
pub struct PartialUpsertCopy {
    stream: Stream,
    edit: ColleaguesEdit,
}

impl Scenario for PartialUpsertCopy {
    const OPERATION: &str = "copy";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = ColleaguesEdit::CAUSES;
    const FEWEST_CALLS: usize = 40;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        Self { stream: Stream::new(lab, "partial", "").await, edit: ColleaguesEdit::default() }
    }

    fn subject(&self) -> &str {
        &self.stream.table.name
    }

    async fn plan(&mut self, lab: &Lab, console: &Console) -> Run {
        self.stream.plan(lab, console, "").await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.stream.judge(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.stream.is_not_discarding_rows(lab).await?;
        self.edit.is_kept(&lab.west, &self.stream.target, "REALTIME").await
    }

    async fn change(&mut self, lab: &Lab) {
        self.edit.make(&lab.west, &self.stream.target, "REALTIME").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.stream.target, "REALTIME").await;
    }
}

/// An offline table, and its verified copy.
struct Copied {
    table: Sample,
    job: String,
    /// What the source should answer.
    answers: Answers,
    has_local_segment: bool,
}

impl Copied {
    async fn new(lab: &Lab, console: &Console, options: &str) -> Self {
        let table = lab.sample("offline", 0, SMALL).await;
        let answers = answers_of_rows(&lab.east, &table.name, 300).await;
        let copy = console.copy(&table.name, &format!("{TAG} {options} --apply --accept-warnings")).await.verified();
        Self { table, job: copy.id().to_owned(), answers, has_local_segment: false }
    }

    /// Gives the copy rows that exist nowhere else.
    async fn push_to_the_copy(&mut self, lab: &Lab) {
        push_local_segment(lab, "west", &self.table).await;
        self.has_local_segment = true;
    }

    async fn has_lost_no_rows(&self, lab: &Lab) -> Verdict {
        if self.has_local_segment {
            let names = lab.west.segment_names(&self.table.name, "OFFLINE").await;
            same("The pushed segment is there", names.iter().any(|name| name.starts_with("local")), true)?;
        }
        still_answers(&lab.east, &self.table.name, &self.answers).await
    }

    async fn copy_answers_as_the_source(&self, lab: &Lab) -> Verdict {
        let mut found = answers(&lab.west, &self.table.name).await?;
        found.retain(|segment, _| !segment.starts_with("local"));
        same("The copy's answers", &found, &self.answers)
    }
}

pub struct Undo(Copied);

impl Scenario for Undo {
    const OPERATION: &str = "undo_copy";
    const MAIN_WRITE: &str = "DELETE /tables/";
    const CAUSES_OF_CHANGE: &[&str] = &["local_"];

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        Self(Copied::new(lab, console, "").await)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("undo {}", self.0.job)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        let table = &self.0.table.name;
        same("The copy is there", lab.west.has_table(table).await, false)?;
        same("The reply for its schema", &lab.west.get(&format!("/schemas/{table}")).await["code"], &json!(404))?;
        same("The source is there", lab.east.has_table(table).await, true)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.has_lost_no_rows(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.0.push_to_the_copy(lab).await;
    }

    /// The rows then exist nowhere.
    async fn spoil(&mut self, lab: &Lab) {
        lab.east.drop_table(&self.0.table.name).await;
    }
}

/// Since the copy, the source has lost one segment, had one replaced and gained one.
pub struct TopUp(Copied);

impl Scenario for TopUp {
    const OPERATION: &str = "top_up";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = &["local_"];

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let mut copied = Copied::new(lab, console, "").await;
        let table = &copied.table.name;
        delete_first_segment(&lab.east, table, "OFFLINE").await;
        lab.run(&format!("push {table} --days 1 --rows-per-day 150")).await;
        lab.run(&format!("push {table} --days 1 --rows-per-day 20 --prefix late")).await;
        copied.answers = answers_of_rows(&lab.east, table, 270).await;
        Self(copied)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        let plan = console.run(&format!("top-up {}", self.0.job)).await;
        // The release asks for no count of the rows that only the copy still has.
        if plan.code == 0 { plan } else { console.run(&format!("top-up {} --lose-rows 200", self.0.job)).await }
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.0.copy_answers_as_the_source(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.has_lost_no_rows(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.0.push_to_the_copy(lab).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.0.table.name, "OFFLINE").await;
    }
}

pub struct Deepen {
    copied: Copied,
    edit: ColleaguesEdit,
}

impl Deepen {
    fn file_on_west(&self, lab: &Lab, segment: &str) -> PathBuf {
        lab.home.join(format!("west/deep-store/{}/{segment}", self.copied.table))
    }
}

impl Scenario for Deepen {
    const OPERATION: &str = "deepen";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = ColleaguesEdit::CAUSES;

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        Self { copied: Copied::new(lab, console, "--transfer shallow").await, edit: ColleaguesEdit::default() }
    }

    fn subject(&self) -> &str {
        &self.copied.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("deepen {}", self.copied.job)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        let records = lab.west.get(&format!("/segments/{}/zkmetadata?type=OFFLINE", self.copied.table)).await;
        for segment in self.copied.answers.keys() {
            let url = records[segment]["segment.download.url"].as_str().unwrap_or_default();
            if !url.starts_with(&lab.west.controller) || !self.file_on_west(lab, segment).exists() {
                return Err(format!("West has no file of its own for {segment}, whose address is {url}"));
            }
        }
        self.copied.copy_answers_as_the_source(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.edit.is_kept(&lab.west, &self.copied.table.name, "OFFLINE").await?;
        still_answers(&lab.west, &self.copied.table.name, &self.copied.answers).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.edit.make(&lab.west, &self.copied.table.name, "OFFLINE").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        std::fs::remove_file(self.file_on_west(lab, self.copied.answers.keys().next().unwrap())).unwrap();
    }
}

/// A tenant of two tables, copied one after the other.
pub struct Migrate {
    tables: [Sample; 2],
    answers: [Answers; 2],
}

impl Scenario for Migrate {
    const OPERATION: &str = "migrate";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = &["rebuilt", "changed"];

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let first = lab.sample_on("1 2", "offline", 0, "--days 2 --rows-per-day 100").await;
        let options = format!("--tenant {first} --days 1 --rows-per-day 100");
        let second = lab.sample_called(format!("{first}_b"), "offline", 0, &options).await;
        let answers =
            [answers_of_rows(&lab.east, &first.name, 200).await, answers_of_rows(&lab.east, &second.name, 100).await];
        Self { tables: [first, second], answers }
    }

    fn subject(&self) -> &str {
        &self.tables[0].name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        let route = "--from east --to west --broker-tenant shop --server-tenant shop";
        console.run(&format!("migrate --tenant {} {route} {TAG} --parallel 1", self.tables[0])).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        for (table, expected) in self.tables.iter().zip(&self.answers) {
            same(&table.name, &answers(&lab.west, &table.name).await?, expected)?;
        }
        Ok(())
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        for (table, expected) in self.tables.iter().zip(&self.answers) {
            still_answers(&lab.east, &table.name, expected).await?;
        }
        Ok(())
    }

    /// The table that is still waiting for its turn gains a segment.
    async fn change(&mut self, lab: &Lab) {
        push_local_segment(lab, "east", &self.tables[1]).await;
        self.answers[1] = answers_of_rows(&lab.east, &self.tables[1].name, 110).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.tables[0].name, "OFFLINE").await;
    }
}

/// A hybrid table, whose source has gained a segment since the copy.
pub struct CutOver {
    table: Sample,
    copy: String,
    /// The count and the sum that each half of the source stores.
    stored: Vec<Value>,
    chosen: Vec<&'static str>,
    has_local_segment: bool,
}

impl CutOver {
    async fn stored_on(&self, cluster: &decant_live::Cluster) -> Result<Vec<Value>, String> {
        let mut stored = Vec::new();
        for half in ["OFFLINE", "REALTIME"] {
            let sql = format!("SELECT COUNT(*), SUM(amount) FROM {}_{half}", self.table);
            stored.push(cluster.query(&sql).await.map_err(|error| error.to_string())?);
        }
        Ok(stored)
    }
}

impl Scenario for CutOver {
    const OPERATION: &str = "cut_over";
    const MAIN_WRITE: &str = "DELETE /tables/";
    const CAUSES_OF_CHANGE: &[&str] = &["does not have the rows"];
    const FEWEST_CALLS: usize = 30;

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let table = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
        let copy = console.copy(&table.name, &format!("{TAG} --apply --accept-warnings")).await.verified();
        lab.run(&format!("push {table} --days 1 --rows-per-day 20 --prefix late")).await;
        lab.east.await_stored(&table.name, "OFFLINE", 420).await;
        let scenario = Self {
            table,
            copy: copy.id().to_owned(),
            stored: Vec::new(),
            chosen: Vec::new(),
            has_local_segment: false,
        };
        Self { stored: scenario.stored_on(&lab.east).await.unwrap(), ..scenario }
    }

    fn subject(&self) -> &str {
        &self.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("cut-over {} --grace 1s", self.copy)).await
    }

    async fn attend(&mut self, _: &Lab, job: &Value) -> Option<&'static str> {
        let offered =
            |key: &&str| job["findings"].as_array().unwrap().iter().any(|finding| finding["action"]["key"] == *key);
        let remedy = ["moved", "drop"].into_iter().find(offered).filter(|key| !self.chosen.contains(key))?;
        self.chosen.push(remedy);
        Some(remedy)
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The source is there", lab.east.has_table(&self.table.name).await, false)?;
        same("What the target stores", &self.stored_on(&lab.west).await?, &self.stored)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        let table = &self.table.name;
        if self.has_local_segment {
            let names = lab.east.segment_names(table, "OFFLINE").await;
            same("The pushed segment is there", names.iter().any(|name| name.starts_with("local")), true)?;
        }
        match lab.east.has_table(table).await {
            true => Ok(()),
            false => same("What the target stores", &self.stored_on(&lab.west).await?, &self.stored),
        }
    }

    /// A client that has not moved pushes to the source.
    async fn change(&mut self, lab: &Lab) {
        push_local_segment(lab, "east", &self.table).await;
        self.has_local_segment = true;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.table.name, "OFFLINE").await;
    }
}

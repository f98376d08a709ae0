//! A reload, a rebuild on minions, and the restore of one.

use std::fs;

use decant_live::{Console, Lab, Proxy, Run, Sample, eventually, http};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde_json::{Value, json};

use super::{Answers, ColleaguesEdit, answers, answers_of_rows, same, still_answers};
use crate::{
    conformance::scenario::{Scenario, Verdict},
    refresh::{add_bloom_filter, retype},
};

const REPLICAS: usize = 4;

/// An offline table of two segments, whose answers no refresh may change.
struct Refreshed {
    table: Sample,
    answers: Answers,
    edit: ColleaguesEdit,
}

impl Refreshed {
    async fn new(lab: &Lab) -> Self {
        let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
        Self { answers: answers_of_rows(&lab.east, &table.name, 200).await, table, edit: ColleaguesEdit::default() }
    }

    /// What `read` finds in each server's own account of each replica.
    async fn on_replicas(&self, lab: &Lab, read: impl Fn(&Value) -> Value) -> Vec<Value> {
        lab.east.replica_metadata(&format!("{}_OFFLINE", self.table)).await.iter().map(read).collect()
    }

    async fn bloom_filters(&self, lab: &Lab) -> Vec<Value> {
        self.on_replicas(lab, |replica| replica["indexes"]["customer"]["bloom-filter"].clone()).await
    }

    /// Whether the schema and every replica give `amount` this type.
    async fn has_amount_as(&self, lab: &Lab, data_type: &str) -> Verdict {
        let schema = lab.east.get(&format!("/schemas/{}", self.table)).await;
        same("The schema's type", &schema["metricFieldSpecs"][0]["dataType"], &json!(data_type))?;
        let type_of_amount = |replica: &Value| {
            let mut columns = replica["columns"].as_array().into_iter().flatten();
            json!(columns.find(|column| column["columnName"] == "amount").map(|column| &column["dataType"]))
        };
        same("The replicas' types", self.on_replicas(lab, type_of_amount).await, vec![json!(data_type); REPLICAS])
    }

    async fn answers_as_before(&self, lab: &Lab) -> Verdict {
        same("The answers", &answers(&lab.east, &self.table.name).await?, &self.answers)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.edit.is_kept(&lab.east, &self.table.name, "OFFLINE").await?;
        still_answers(&lab.east, &self.table.name, &self.answers).await
    }

    async fn widen_amount(&self, console: &Console, options: &str) -> Run {
        console.refresh(&self.table.name, options, |_, schema| retype(schema, "amount", "LONG")).await
    }

    fn first_archive(&self, lab: &Lab) -> Vec<u8> {
        let segment = self.answers.keys().next().unwrap();
        fs::read(lab.home.join(format!("east/deep-store/{}/{segment}", self.table))).unwrap()
    }

    async fn upload(&self, lab: &Lab, archive: &[u8]) {
        let form = Form::new().part("segment", Part::bytes(archive.to_vec()).file_name("segment.tar.gz"));
        let url = format!("{}/v2/segments?tableName={}&tableType=OFFLINE", lab.east.controller, self.table);
        http().post(url).multipart(form).send().await.unwrap().error_for_status().unwrap();
    }

    /// The newer segment is pushed again with other rows, which then exist nowhere else.
    async fn push_again(&mut self, lab: &Lab) {
        lab.run(&format!("push {} --days 1 --rows-per-day 150", self.table)).await;
        self.answers = answers_of_rows(&lab.east, &self.table.name, 250).await;
    }
}

/// Adds an index.
pub struct Reload(Refreshed);

impl Scenario for Reload {
    const OPERATION: &str = "refresh";
    const MAIN_WRITE: &str = "PUT /";
    const CAUSES_OF_CHANGE: &[&str] = ColleaguesEdit::CAUSES;
    const SURVEYS: bool = true;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        Self(Refreshed::new(lab).await)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.refresh(&self.0.table.name, "", |config, _| add_bloom_filter(config)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The replicas' bloom filters", self.0.bloom_filters(lab).await, vec![json!("YES"); REPLICAS])?;
        self.0.answers_as_before(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.unharmed(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.0.edit.make(&lab.east, &self.0.table.name, "OFFLINE").await;
    }

    /// The replicas lose the index, and the config ends as the job saved it.
    async fn spoil(&mut self, lab: &Lab) {
        let table = &self.0.table.name;
        let remove = |config: &mut Value| config["tableIndexConfig"]["bloomFilterColumns"] = json!([]);
        lab.east.edit_config(table, "OFFLINE", remove).await;
        lab.east.send(Method::POST, &format!("/segments/{table}_OFFLINE/reload?forceDownload=true"), None).await;
        let is_gone = async || {
            let filters = self.0.bloom_filters(lab).await;
            // A replica says nothing while it is being reloaded.
            if filters.iter().all(|filter| filter.is_string() && filter != "YES") { Ok(()) } else { Err(filters) }
        };
        eventually("no replica has the index", is_gone).await;
        lab.east.edit_config(table, "OFFLINE", add_bloom_filter).await;
    }
}

/// Widens a column from INT to LONG.
pub struct Rebuild {
    refreshed: Refreshed,
    old_archive: Vec<u8>,
}

impl Scenario for Rebuild {
    const OPERATION: &str = "refresh";
    const MAIN_WRITE: &str = "POST /tasks/";
    const CAUSES_OF_CHANGE: &[&str] = &["changed", "replaced"];
    const SURVEYS: bool = true;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        lab.require_complete_pinot();
        let refreshed = Refreshed::new(lab).await;
        Self { old_archive: refreshed.first_archive(lab), refreshed }
    }

    fn subject(&self) -> &str {
        &self.refreshed.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        self.refreshed.widen_amount(console, "").await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.refreshed.has_amount_as(lab, "LONG").await?;
        self.refreshed.answers_as_before(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.refreshed.unharmed(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.refreshed.push_again(lab).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        self.refreshed.upload(lab, &self.old_archive).await;
    }
}

/// Takes that rebuild back.
pub struct Restore {
    refreshed: Refreshed,
    rebuild: String,
    rebuilt_archive: Vec<u8>,
}

impl Scenario for Restore {
    const OPERATION: &str = "restore";
    const MAIN_WRITE: &str = Proxy::UPLOAD;
    const CAUSES_OF_CHANGE: &[&str] = &["changed", "replaced", "pushed"];

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        lab.require_complete_pinot();
        let refreshed = Refreshed::new(lab).await;
        let rebuild = refreshed.widen_amount(console, "--apply --accept-warnings").await.verified();
        Self { rebuild: rebuild.id().to_owned(), rebuilt_archive: refreshed.first_archive(lab), refreshed }
    }

    fn subject(&self) -> &str {
        &self.refreshed.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run(&format!("restore {}", self.rebuild)).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.refreshed.has_amount_as(lab, "INT").await?;
        self.refreshed.answers_as_before(lab).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.refreshed.unharmed(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.refreshed.push_again(lab).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        self.refreshed.upload(lab, &self.rebuilt_archive).await;
    }
}

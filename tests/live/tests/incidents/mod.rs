//! Each incident is caused on a real cluster. It must be named and paged, and then be mended by Decant alone.

mod cluster;
mod consumers;
mod segments;

use std::{collections::BTreeMap, ops::Range};

use decant_live::{Console, Design, Inbox, Lab, Run, Sample, eventually, orders};
use serde_json::Value;

const GO: &str = "--cluster east --apply";
const SCRAPER_TOKEN: &str = "a-token-for-the-tests-scraper";

/// A console that watches the lab's clusters, and the pager that it calls.
struct OnCall {
    console: Console,
    inbox: Inbox,
}

impl OnCall {
    async fn begin(lab: &Lab) -> Self {
        Self::with_hold(lab, "3s").await
    }

    async fn with_hold(lab: &Lab, hold: &str) -> Self {
        let inbox = Inbox::open().await;
        let settings = [
            ("ALERT_AFTER", hold),
            ("WEBHOOKS__PAGER__URL", &format!("{}/pager", inbox.url)),
            ("WEBHOOKS__PAGER__EVENTS", "concern_opened,concern_cleared"),
            ("SCRAPERS__TESTS__TOKEN", SCRAPER_TOKEN),
            ("CLUSTERS__EAST__CONTROLLERS", &lab.east.controller),
            ("CLUSTERS__EAST__ZOOKEEPER", &lab.zookeeper),
            ("CLUSTERS__WEST__CONTROLLERS", &lab.west.controller),
            ("CLUSTERS__WEST__ZOOKEEPER", &lab.zookeeper),
        ];
        let variables = BTreeMap::from(settings.map(|(key, value)| (format!("DECANT_{key}"), value.to_owned())));
        Self { console: Console::with(variables).await, inbox }
    }

    /// Each once, though some were sent twice.
    fn alerts(&self) -> Vec<Value> {
        let mut alerts = Vec::from_iter(
            self.inbox.letters().iter().map(|letter| serde_json::from_str::<Value>(&letter.body).unwrap()),
        );
        alerts.dedup();
        alerts
    }

    async fn await_alert(&self, event: &str, incident: &str) -> Value {
        let is_it = |alert: &Value| alert["event"] == event && alert["incident"] == incident;
        eventually(&format!("{event} is sent"), async || {
            self.alerts().into_iter().find(is_it).ok_or_else(|| self.alerts())
        })
        .await
    }

    /// Waits until a concern has paged, and returns it with the id of its incident. Other tests' tables can be in that.
    /// Its code and subject begin with these.
    async fn paged_on(&self, cluster: &str, code: &str, subject: &str) -> (Value, String) {
        let (concern, id) = eventually(&format!("{code} of {subject} has paged"), async || {
            let all = self.console.get(&format!("/clusters/{cluster}/incidents")).await;
            let paged = all["open"].as_array().unwrap().iter().filter(|incident| incident["paged"].is_object());
            let mut concerns = paged
                .flat_map(|incident| incident["concerns"].as_array().unwrap().iter().map(move |one| (one, incident)));
            let is_it = |one: &Value| {
                one["code"].as_str().unwrap().starts_with(code)
                    && one["gone_since"].is_null()
                    && one["subject"].as_str().unwrap_or_default().starts_with(subject)
            };
            let found = concerns.find(|(one, _)| is_it(one));
            found
                .map(|(one, incident)| (one.clone(), incident["id"].as_str().unwrap().to_owned()))
                .ok_or_else(|| all["open"].to_string())
        })
        .await;
        self.await_alert("concern_opened", &id).await;
        (concern, id)
    }

    /// Waits until a concern of a table of east has paged, and says these words.
    async fn paged(&self, code: &str, table: &Sample, words: &str) {
        eventually(&format!("{code} says {words:?}"), async || {
            let (concern, _) = self.paged_on("east", code, &table.name).await;
            let said = format!("{} {}", concern["title"], concern["detail"]);
            if said.contains(words) { Ok(()) } else { Err(said) }
        })
        .await;
    }

    async fn await_health(&self, table: &Sample, health: &str) {
        self.console.await_value(&format!("/clusters/east/tables/{table}"), "/tables/0/health", health.into()).await;
    }

    async fn repair(&self, table: &Sample, options: &str) -> Run {
        self.console.run(&format!("repair {table} {GO} {options}")).await
    }
}

/// Spread over so many partitions.
async fn send(lab: &Lab, table: &Sample, ids: Range<i64>, partitions: i64) {
    lab.send(&table.name, ids.clone().map(|id| id % partitions).zip(orders(ids, 1))).await;
}

/// Each of its three partitions has a finished segment of 100 rows, and a consuming one of 20.
async fn consuming(lab: &Lab) -> Sample {
    let table = lab.claim("incident").await;
    Design::of_orders(&table).realtime(lab, 100).create(lab, &lab.east).await;
    send(lab, &table, 0..360, 3).await;
    lab.east.await_stored(&table.name, "REALTIME", 360).await;
    table
}

/// Every replica must give them, so this asks often enough to reach each.
async fn assert_rows(lab: &Lab, table: &Sample, rows: usize) {
    eventually(&format!("every answer of {table} has {rows} different rows"), async || {
        for _ in 0..6 {
            let [count, distinct, _] = lab.east.totals(&table.name).await?;
            if [count, distinct] != [rows as f64; 2] {
                return Err(serde_json::json!([count, distinct]));
            }
        }
        Ok(())
    })
    .await;
}

//! The operations that move replicas, and the replacement of a server.

use std::collections::BTreeMap;

use decant_live::{Console, Lab, Run, Sample};
use serde_json::{Value, json};

use super::{
    Answers, ColleaguesEdit, SMALL, answers, answers_of_rows, edit_znode, push_local_segment, same, still_answers,
};
use crate::conformance::scenario::{Scenario, Verdict};

/// An offline table of three segments, on a tenant of its own.
pub(super) struct Placed {
    pub table: Sample,
    pub answers: Answers,
}

impl Placed {
    pub async fn on(lab: &Lab, servers: &str) -> Self {
        let table = lab.sample_on(servers, "offline", 0, SMALL).await;
        Self { answers: answers_of_rows(&lab.east, &table.name, 300).await, table }
    }

    /// Whether each segment is served by exactly the servers that `wanted` gives for it, and answers as before.
    pub async fn is_served_by(&self, lab: &Lab, wanted: impl Fn(&str) -> [u8; 2]) -> Verdict {
        let mut expected = json!({});
        for segment in self.answers.keys() {
            let replicas = wanted(segment).map(|number| (format!("Server_east_{number}"), "ONLINE"));
            expected[segment] = json!(BTreeMap::from(replicas));
        }
        for record in ["idealstate", "externalview"] {
            same(record, &lab.east.get(&format!("/tables/{}/{record}", self.table)).await["OFFLINE"], &expected)?;
        }
        same("The answers", &answers(&lab.east, &self.table.name).await?, &self.answers)
    }

    pub async fn still_answers(&self, lab: &Lab) -> Verdict {
        still_answers(&lab.east, &self.table.name, &self.answers).await
    }

    /// The table stays whole and at rest, with fewer replicas than it should have.
    pub async fn lose_the_replicas_on_server_4(&self, lab: &Lab) {
        let remove = |ideal: &mut Value| {
            for replicas in ideal["mapFields"].as_object_mut().unwrap().values_mut() {
                replicas.as_object_mut().unwrap().remove("Server_east_4");
            }
        };
        edit_znode(lab, &format!("/east/IDEALSTATES/{}_OFFLINE", self.table), remove).await;
    }
}

/// From servers 1 and 2 to servers 3 and 4.
pub struct Rebalance(Placed);

impl Scenario for Rebalance {
    const OPERATION: &str = "rebalance";
    const MAIN_WRITE: &str = "/rebalance";
    const CAUSES_OF_CHANGE: &[&str] = &["local_"];

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let placed = Placed::on(lab, "1 2").await;
        lab.retag(&placed.table, "3 4").await;
        Self(placed)
    }

    fn subject(&self) -> &str {
        &self.0.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.rebalance(&self.0.table.name).await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        self.0.is_served_by(lab, |_| [3, 4]).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.0.still_answers(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        push_local_segment(lab, "east", &self.0.table).await;
        self.0.answers = answers_of_rows(&lab.east, &self.0.table.name, 310).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        self.0.lose_the_replicas_on_server_4(lab).await;
    }
}

/// The two older segments go from servers 1 and 2 to a tier on servers 3 and 4.
pub struct Tiers {
    placed: Placed,
    cold: Vec<String>,
    edit: ColleaguesEdit,
}

impl Scenario for Tiers {
    const OPERATION: &str = "tiers";
    const MAIN_WRITE: &str = "PUT /";
    const CAUSES_OF_CHANGE: &[&str] = ColleaguesEdit::CAUSES;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let placed = Placed::on(lab, "1 2").await;
        lab.run(&format!("tenant east {}cold 3 4", placed.table)).await;
        let cold = placed.answers.keys().take(2).cloned().collect();
        Self { placed, cold, edit: ColleaguesEdit::default() }
    }

    fn subject(&self) -> &str {
        &self.placed.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        let table = &self.placed.table.name;
        let tag = format!("{table}cold_OFFLINE");
        let tier = json!({"name": "cold", "segmentSelectorType": "fixed", "segmentList": self.cold, "serverTag": tag});
        console.tiers(table, json!([tier]), "").await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        let is_cold = |segment: &str| self.cold.iter().any(|name| name == segment);
        self.placed.is_served_by(lab, |segment| if is_cold(segment) { [3, 4] } else { [1, 2] }).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.edit.is_kept(&lab.east, &self.placed.table.name, "OFFLINE").await?;
        self.placed.still_answers(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.edit.make(&lab.east, &self.placed.table.name, "OFFLINE").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        self.placed.lose_the_replicas_on_server_4(lab).await;
    }
}

/// Server 4 is swapped for an empty one, with no predownload.
pub struct Replace {
    placed: Placed,
    has_skipped_the_predownload: bool,
    has_swapped: bool,
}

impl Replace {
    const SERVER: &str = "Server_east_4";

    async fn is_in_routing(lab: &Lab) -> Verdict {
        let instance = lab.east.get(&format!("/instances/{}", Self::SERVER)).await;
        same("Server 4 is marked as shutting down", &instance["shutdownInProgress"], &json!(false))
    }

    async fn swap(lab: &Lab) {
        lab.run("successor east 4").await;
        lab.run("kill east-server4").await;
        // It saves the half minute for which ZooKeeper would keep the old session.
        lab.zookeeper().await.delete(&format!("/east/LIVEINSTANCES/{}", Self::SERVER), None).await.unwrap();
        lab.run("swap east 4").await;
    }
}

impl Scenario for Replace {
    const OPERATION: &str = "replace";
    const MAIN_WRITE: &str = "PUT /zk/put";
    const CAUSES_OF_CHANGE: &[&str] = &["stop.last_replica", "stop.peer_absent"];
    const NEEDS_THE_LAB_ALONE: bool = true;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        Self { placed: Placed::on(lab, "1 4").await, has_skipped_the_predownload: false, has_swapped: false }
    }

    fn subject(&self) -> &str {
        Self::SERVER
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run("replace east_4 --cluster east").await
    }

    async fn attend(&mut self, lab: &Lab, job: &Value) -> Option<&'static str> {
        let asked = &job["findings"][0]["code"];
        if asked == "replace.run_predownload" && !self.has_skipped_the_predownload {
            self.has_skipped_the_predownload = true;
            return Some("skip-predownload");
        }
        if asked == "replace.swap" && !self.has_swapped {
            self.has_swapped = true;
            lab.east.with_complete_queries(&self.placed.table.name, Self::swap(lab)).await;
        }
        None
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The server was swapped", self.has_swapped, true)?;
        Self::is_in_routing(lab).await?;
        self.placed.is_served_by(lab, |_| [1, 4]).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        Self::is_in_routing(lab).await?;
        self.placed.still_answers(lab).await
    }

    /// Server 4 then has the only serving replicas.
    async fn change(&mut self, lab: &Lab) {
        lab.east.set_state("Server_east_1", "disable").await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        let mark = |config: &mut Value| config["simpleFields"]["shutdownInProgress"] = json!("true");
        edit_znode(lab, &format!("/east/CONFIGS/PARTICIPANT/{}", Self::SERVER), mark).await;
    }
}

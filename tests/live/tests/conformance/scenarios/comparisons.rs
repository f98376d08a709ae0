//! A comparison as a job. It is verified if the two tables agree.

use decant_live::{Console, Lab, Run, Sample};
use serde_json::json;

use super::{Answers, SMALL, answers, answers_of_rows, delete_first_segment, same, still_answers};
use crate::conformance::scenario::{Scenario, Verdict};

pub struct Compare {
    table: Sample,
    answers: Answers,
}

impl Scenario for Compare {
    const OPERATION: &str = "compare";
    const MAIN_WRITE: &str = "/sql";
    const CAUSES_OF_CHANGE: &[&str] = &["differ"];
    const WRITES: bool = false;

    async fn set_up(lab: &Lab, console: &Console) -> Self {
        let table = lab.sample("offline", 0, SMALL).await;
        console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply").await.verified();
        Self { answers: answers_of_rows(&lab.east, &table.name, 300).await, table }
    }

    fn subject(&self) -> &str {
        &self.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        let intent = json!({"table": self.table.name, "from": "east", "to": "west"});
        let (status, json) = console.post("/plans", json!({"operation": "compare", "intent": intent})).await;
        Run { code: i32::from(status != 200), json, stderr: String::new() }
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("The other table's answers", &answers(&lab.west, &self.table.name).await?, &self.answers)
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        still_answers(&lab.east, &self.table.name, &self.answers).await
    }

    async fn change(&mut self, lab: &Lab) {
        self.spoil(lab).await;
        lab.west.await_count(&self.table.name, 200).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        delete_first_segment(&lab.west, &self.table.name, "OFFLINE").await;
    }
}

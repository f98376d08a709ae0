//! What people should hear of without looking. Alerts are stored, so that a restart loses none.

use decant_plan::Time;
use serde::{Deserialize, Serialize};

use crate::{Engine, Plan, Result, Topic, new_id, now};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    ApprovalWanted,
    Stalled,
    Failed,
    Unverified,
    Verified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// The same in every attempt to deliver it.
    pub id: String,
    pub event: AlertKind,
    pub at: Time,
    pub title: String,
    pub operation: String,
    pub clusters: Vec<String>,
    pub plan: String,
    pub job: Option<String>,
    pub message: Option<String>,
}

impl Engine {
    pub(crate) async fn raise(
        &self,
        event: AlertKind,
        plan: &Plan,
        job: Option<&str>,
        message: Option<String>,
    ) -> Result<()> {
        let alert = Alert {
            id: new_id(),
            event,
            at: now(),
            title: plan.review.title.clone(),
            operation: plan.operation.clone(),
            clusters: plan.review.clusters.clone(),
            plan: plan.id.clone(),
            job: job.map(str::to_owned),
            message,
        };
        self.store.insert_alert(&alert).await?;
        self.changes.announce(Topic::Alerts);
        Ok(())
    }

    /// Waits for the first alert that a webhook is not done with, and returns it with its number.
    pub async fn next_alert(&self, webhook: &str) -> Result<(i64, Alert)> {
        loop {
            let revision = self.changes.revision();
            match self.store.next_alert(webhook).await? {
                Some(next) => return Ok(next),
                None => self.changes.after(revision, &[Topic::Alerts.key()]).await,
            };
        }
    }

    pub async fn finish_alert(&self, webhook: &str, number: i64) -> Result<()> {
        self.store.finish_alert(webhook, number).await
    }
}

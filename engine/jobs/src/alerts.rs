//! What people should hear of without looking. Alerts are stored, so that a restart loses none.

use decant_plan::{
    Time,
    checks::incidents::{Incident, Notice},
    picture::Severity,
};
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
    ConcernOpened,
    ConcernCleared,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// The same in every attempt to deliver it.
    pub id: String,
    pub event: AlertKind,
    pub at: Time,
    pub title: String,
    pub clusters: Vec<String>,
    pub message: Option<String>,
    #[serde(flatten)]
    pub subject: AlertSubject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AlertSubject {
    Plan {
        operation: String,
        plan: String,
        job: Option<String>,
    },
    Incident {
        /// The same when it clears.
        incident: String,
        severity: Severity,
        /// Of the concern that explains the others.
        code: String,
        since: Time,
    },
}

impl Alert {
    pub(crate) fn of_incident(incident: &Incident, notice: Notice) -> Self {
        let lead = incident.lead();
        let (event, message) = match notice {
            Notice::Opened => (AlertKind::ConcernOpened, Some(incident.text())),
            Notice::Cleared => (AlertKind::ConcernCleared, None),
        };
        let subject = AlertSubject::Incident {
            incident: incident.id.clone(),
            // A webhook that takes only critical ones must hear of their end too.
            severity: incident.paged.map_or(incident.severity(), |paged| paged.severity),
            code: lead.code.clone(),
            since: lead.since.unwrap_or(incident.opened_at),
        };
        let clusters = vec![incident.cluster.clone()];
        Self { id: new_id(), event, at: now(), title: incident.title(), clusters, message, subject }
    }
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
            clusters: plan.review.clusters.clone(),
            message,
            subject: AlertSubject::Plan {
                operation: plan.operation.clone(),
                plan: plan.id.clone(),
                job: job.map(str::to_owned),
            },
        };
        self.store_alert(&alert).await
    }

    pub(crate) async fn store_alert(&self, alert: &Alert) -> Result<()> {
        self.store.insert_alert(alert).await?;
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

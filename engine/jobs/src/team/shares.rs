//! Links that show one job or one plan to whoever has them.

use decant_plan::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Caller, Engine, Error, Plan, Result, Topic, new_id, now, parse_expiry,
    plans::typed_id,
    vault::{digest_of, new_token},
};

const DEFAULT_LIFETIME: &str = "7d";

/// It does not hold the link itself, which is shown once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub id: String,
    pub plan_id: String,
    pub job_id: Option<String>,
    pub created_by: Caller,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Share {
    /// The id of the job or plan that it shows.
    pub fn subject(&self) -> &str {
        self.job_id.as_ref().unwrap_or(&self.plan_id)
    }
}

impl Engine {
    /// The plan and, for a job, its id.
    async fn shareable(&self, id: &str) -> Result<(Plan, Option<String>)> {
        if let Some(job) = self.store.job(&typed_id(id)).await? {
            return Ok((self.plan(&job.plan_id).await?, Some(job.id)));
        }
        let plan = self.store.plan(&typed_id(id)).await?;
        Ok((plan.ok_or_else(|| Error::NotFound(format!("There is no job or plan {id:?}.")))?, None))
    }

    /// Returns the link's token too.
    pub async fn share(&self, caller: &Caller, id: &str, expires: Option<&str>) -> Result<(Share, String)> {
        let life = parse_expiry(expires.unwrap_or(DEFAULT_LIFETIME))?;
        let (plan, job_id) = self.shareable(id).await?;
        caller.require_operator(&plan.review.clusters)?;
        let created_at = now();
        let token = new_token();
        let expires_at = life.map(|life| created_at + life);
        let share = Share {
            id: new_id(),
            plan_id: plan.id.clone(),
            job_id,
            created_by: caller.clone(),
            created_at,
            expires_at,
        };
        let text = format!("Link {} to: {}", share.id, plan.review.title);
        self.store.audit(caller, Action::Shared, &plan.review.clusters, share.subject(), &text).await?;
        self.store.insert_share(&share, &digest_of(&token)).await?;
        self.changes.announce(Topic::Shares(share.subject()));
        Ok((share, token))
    }

    pub async fn shares(&self, id: &str) -> Result<Vec<Share>> {
        let (plan, job_id) = self.shareable(id).await?;
        self.store.shares(&plan.id, job_id.as_deref()).await
    }

    pub async fn revoke_share(&self, caller: &Caller, share_id: &str) -> Result<()> {
        let id = typed_id(share_id);
        let subject = self.store.subject_of_share(&id).await?;
        let subject = subject.ok_or_else(|| Error::NotFound(format!("There is no link {share_id:?}.")))?;
        let review = self.shareable(&subject).await?.0.review;
        caller.require_operator(&review.clusters)?;
        self.store.revoke_share(&id).await?;
        self.changes.announce(Topic::Shares(&subject));
        let text = format!("Link {id} to: {}", review.title);
        self.store.audit(caller, Action::Unshared, &review.clusters, &subject, &text).await
    }

    /// A link that never existed, has expired or was revoked gets one and the same answer.
    pub async fn open_share(&self, token: &str) -> Result<Share> {
        let gone = || {
            Error::NotFound(
                "This link has expired, was revoked, or is incomplete. Ask its sender for a new one.".to_owned(),
            )
        };
        self.store.share(&digest_of(token)).await?.ok_or_else(gone)
    }
}

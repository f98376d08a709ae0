//! Links that show one job or one plan to whoever has them.

use aws_lc_rs::digest::{SHA256, digest};
use decant_plan::{Time, address::tidy};
use serde::{Deserialize, Serialize};

use crate::{Caller, Engine, Error, Result, Topic, new_id, now, plans::typed_id, vault::random};

const DEFAULT_LIFE: &str = "7d";
const LONGEST_LIFE_DAYS: i64 = 3650;

/// It does not hold the link itself, which is shown once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

/// A token is random and long, so a plain digest of it cannot be guessed back.
fn digest_of(token: &str) -> String {
    hex::encode(digest(&SHA256, token.to_ascii_lowercase().as_bytes()))
}

/// Reads `never`, or a number with `s`, `m`, `h` or `d`.
fn life(text: &str) -> Result<Option<chrono::TimeDelta>> {
    let text = tidy(text).to_ascii_lowercase();
    if text == "never" {
        return Ok(None);
    }
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let seconds = units
        .into_iter()
        .find_map(|(unit, seconds)| text.strip_suffix(unit)?.trim().parse::<i64>().ok()?.checked_mul(seconds));
    let unfit = || {
        Error::Invalid(format!(
            "Let the link expire after a time like 30m, 12h or 7d, up to {LONGEST_LIFE_DAYS}d, or never."
        ))
    };
    seconds
        .filter(|seconds| (1..=LONGEST_LIFE_DAYS * 86_400).contains(seconds))
        .map(chrono::TimeDelta::try_seconds)
        .ok_or_else(unfit)
}

impl Engine {
    /// The ids of the plan and, for a job, of the job.
    async fn shareable(&self, id: &str) -> Result<(String, Option<String>)> {
        if let Some(job) = self.store.job(&typed_id(id)).await? {
            return Ok((job.plan_id, Some(job.id)));
        }
        let plan = self.store.plan(&typed_id(id)).await?;
        Ok((plan.ok_or_else(|| Error::NotFound(format!("There is no job or plan {id:?}.")))?.id, None))
    }

    /// Returns the link's token too.
    pub async fn share(&self, caller: &Caller, id: &str, expires: Option<&str>) -> Result<(Share, String)> {
        let (life, (plan_id, job_id)) = (life(expires.unwrap_or(DEFAULT_LIFE))?, self.shareable(id).await?);
        let (created_at, token) = (now(), hex::encode(random::<20>()));
        let expires_at = life.map(|life| created_at + life);
        let share = Share { id: new_id(), plan_id, job_id, created_by: caller.clone(), created_at, expires_at };
        self.store.insert_share(&share, &digest_of(&token)).await?;
        self.changes.announce(Topic::Shares(share.subject()));
        Ok((share, token))
    }

    pub async fn shares(&self, id: &str) -> Result<Vec<Share>> {
        let (plan_id, job_id) = self.shareable(id).await?;
        self.store.shares(&plan_id, job_id.as_deref()).await
    }

    pub async fn revoke_share(&self, share_id: &str) -> Result<()> {
        let subject = self.store.revoke_share(&typed_id(share_id)).await?;
        self.changes.announce(Topic::Shares(
            &subject.ok_or_else(|| Error::NotFound(format!("There is no link {share_id:?}.")))?,
        ));
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::life;

    #[test]
    fn a_life_is_a_number_with_a_unit() {
        let seconds = |text| life(text).map(|life| life.map(|life| life.num_seconds())).ok();
        assert_eq!([" 2H ", "7 d", "Never"].map(seconds), [Some(Some(7200)), Some(Some(604_800)), Some(None)]);
        assert_eq!(["", "7", "0d", "-1h", "99999999999999999d", "é"].map(seconds), [None; 6]);
    }
}

//! Making, storing and rechecking plans.

use std::time::Duration;

use decant_plan::{
    Time,
    address::tidy,
    checks::release,
    finding::Level,
    review::{Planned, Review, staleness},
    words,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::timeout;

use crate::{Action, Caller, Engine, Error, Result, now, runner::Concerns, schedule::Schedule, vault::random};

const VERSION_PATIENCE: Duration = Duration::from_secs(3);

/// A stored dry run. It holds no secret, and never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub id: String,
    pub operation: String,
    pub created_at: Time,
    pub created_by: Caller,
    #[serde(flatten)]
    pub review: Review,
    /// The operation's own part.
    pub detail: Value,
}

impl Plan {
    pub fn detail<D: DeserializeOwned>(&self) -> Result<D> {
        Ok(D::deserialize(&self.detail)?)
    }

    pub fn touches(&self, cluster: &str) -> bool {
        self.review.clusters.iter().any(|name| name.eq_ignore_ascii_case(cluster))
    }

    pub fn is_blocked(&self) -> bool {
        self.review.checks.any(Level::Blocker)
    }
}

/// What the user agrees to in starting a plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Consent {
    pub accept_warnings: bool,
    /// The text that the plan asks to have typed.
    pub confirmation: Option<String>,
    /// When to begin, with an offset or a zone.
    pub at: Option<String>,
    /// Such as `Sat,Sun 01:00-05:00 Europe/Berlin`.
    pub window: Option<String>,
    /// Digest every row, where the plan would take a sample.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub digest_all: bool,
}

impl Consent {
    /// A count may be typed with the commas that findings show.
    fn confirms(&self, wanted: &str) -> bool {
        let typed = self.confirmation.as_deref().map(tidy);
        typed.is_some_and(|typed| typed == wanted || wanted.parse().is_ok_and(|count| typed == words::number(count)))
    }

    pub(crate) fn schedule(&self) -> Result<Option<Schedule>> {
        let schedule = match (&self.at, &self.window) {
            (Some(_), Some(_)) => Err("Give a time or a window, not both.".to_owned()),
            (Some(at), None) => Schedule::at(at, now()).map(Some),
            (None, Some(window)) => window.parse().map(|window| Some(Schedule::Window(window))),
            (None, None) => Ok(None),
        };
        schedule.map_err(Error::Invalid)
    }
}

/// An id for a draft, a plan or a job.
pub fn new_id() -> String {
    hex::encode(random::<5>())
}

/// An id as somebody typed it.
pub(crate) fn typed_id(id: &str) -> String {
    tidy(id).to_ascii_lowercase()
}

impl Engine {
    pub async fn make_plan(&self, caller: &Caller, operation: &str, intent: Value) -> Result<Plan> {
        // Planning shows one cluster's secrets to another, so it must not even begin without the rights.
        caller.require_operator(&self.named_clusters(operation, &intent).await?)?;
        let created_at = now();
        let (intent, mut planned) = self.observe_and_plan(operation, intent).await?;
        // Only the operation knows which clusters its intent means.
        caller.require_operator(&planned.review.clusters)?;
        if !planned.review.checks.any(Level::Blocker) {
            self.note_versions(&mut planned.review).await;
        }
        let plan = self.store_plan(caller, operation, &intent, planned, created_at).await?;
        self.store.audit(caller, Action::Planned, &plan.review.clusters, &plan.id, &plan.review.title).await?;
        Ok(plan)
    }

    /// A cluster that does not answer is for the operation to judge.
    async fn note_versions(&self, review: &mut Review) {
        for cluster in &review.clusters {
            let ask = async { Ok::<_, Error>(self.pinot(cluster).await?.version().await?) };
            let version = match timeout(VERSION_PATIENCE, ask).await {
                Ok(Ok(version)) => version,
                Ok(Err(Error::Pinot(error))) if error.status() == Some(403) => None,
                _ => continue,
            };
            review.checks.add(release::untried(cluster, version.as_deref()));
        }
    }

    async fn named_clusters(&self, operation: &str, intent: &Value) -> Result<Vec<String>> {
        match self.operation(operation)?.concerns(intent)? {
            Concerns::Clusters(clusters) => Ok(clusters),
            Concerns::Job(id) => Ok(self.job(&id).await?.clusters),
            Concerns::Snapshot(wanted) => self.clusters_concerned(wanted).await,
        }
    }

    pub(crate) async fn store_plan(
        &self,
        caller: &Caller,
        operation: &str,
        intent: &Value,
        planned: Planned<Value>,
        created_at: Time,
    ) -> Result<Plan> {
        let Planned { review, detail, assumptions } = planned;
        let plan = Plan {
            id: new_id(),
            operation: operation.to_owned(),
            created_at,
            created_by: caller.clone(),
            review,
            detail,
        };
        self.store.insert_plan(&plan, &assumptions, self.vault.seal(intent)?).await?;
        Ok(plan)
    }

    /// Makes a new plan with the same intent, from the clusters as they are now.
    pub async fn plan_again(&self, caller: &Caller, plan_id: &str) -> Result<Plan> {
        let plan = self.plan(plan_id).await?;
        caller.require_operator(&plan.review.clusters)?;
        self.make_plan(caller, &plan.operation, self.intent(&plan.id).await?).await
    }

    pub async fn plan(&self, id: &str) -> Result<Plan> {
        self.store.plan(&typed_id(id)).await?.ok_or_else(|| Error::NotFound(format!("There is no plan {id:?}.")))
    }

    pub(crate) async fn intent<T: DeserializeOwned>(&self, plan_id: &str) -> Result<T> {
        self.vault.unseal(self.store.sealed_intent(plan_id).await?)
    }

    async fn observe_and_plan(&self, operation: &str, intent: Value) -> Result<(Value, Planned<Value>)> {
        let (intent, mut planned) = self.operation(operation)?.plan(self, &intent).await?;
        self.respect_modes(&mut planned.review).await?;
        for assumption in &mut planned.assumptions {
            assumption.secrets = self.vault.digest(&assumption.secrets);
        }
        Ok((intent, planned))
    }

    /// Refuses a plan that is blocked, lacks consent, or no longer fits the clusters.
    pub(crate) async fn admit(&self, plan: &Plan, consent: &Consent) -> Result<()> {
        let titles = |level| words::list(plan.review.checks.at(level).map(|finding| &finding.title));
        if plan.is_blocked() {
            return Err(Error::Blocked(format!("The plan is blocked: {}.", titles(Level::Blocker))));
        }
        if plan.review.checks.any(Level::Warning) && !consent.accept_warnings {
            return Err(Error::Blocked(format!("Accept the plan's warnings first: {}.", titles(Level::Warning))));
        }
        if let Some(wanted) = plan.review.confirmation.as_deref().filter(|wanted| !consent.confirms(wanted)) {
            return Err(Error::Blocked(format!("Type {wanted} to confirm.")));
        }
        self.recheck(plan).await
    }

    pub(crate) async fn recheck(&self, plan: &Plan) -> Result<()> {
        let (_, fresh) = self.observe_and_plan(&plan.operation, self.intent(&plan.id).await?).await?;
        let reasons = staleness(&plan.review, &self.store.assumptions(&plan.id).await?, &fresh);
        if reasons.is_empty() { Ok(()) } else { Err(Error::Stale(reasons)) }
    }
}

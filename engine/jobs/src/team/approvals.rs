//! A plan that touches a protected cluster starts only after one operator has asked and another has approved.
//! A plan never changes and runs once, so an approval covers exactly what its approver saw.

use chrono::TimeDelta;
use decant_plan::{Time, finding::Level, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, AlertKind, Caller, Channel, Engine, Error, Job, JobFilter, JobState, Mode, Plan, Result, Topic, now,
};

/// A request lapses after this, and so does an approval that has not been used.
const LIFE: TimeDelta = TimeDelta::hours(24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The protected clusters that the plan touches.
    pub clusters: Vec<String>,
    pub asked: Option<Signature>,
    pub approved: Option<Signature>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    pub by: String,
    pub at: Time,
}

impl Engine {
    async fn protected_clusters(&self, plan: &Plan) -> Result<Vec<String>> {
        let is_unattended = self.operation(&plan.operation).is_ok_and(|operation| operation.is_unattended());
        if is_unattended && !plan.review.checks.any(Level::Warning) {
            return Ok(Vec::new());
        }
        let protected = self.clusters().await?.into_iter().filter(|cluster| cluster.mode == Mode::Protected);
        Ok(protected.map(|cluster| cluster.name).filter(|name| plan.touches(name)).collect())
    }

    /// `None` for a plan that needs no approval.
    pub async fn approval(&self, plan: &Plan) -> Result<Option<Approval>> {
        let clusters = self.protected_clusters(plan).await?;
        let signatures = self.store.approval(&plan.id).await?;
        let has_run = self.job_of_plan(&plan.id).await?.is_some();
        let holds =
            |(asked, approved): &(Signature, Option<Signature>)| now() - approved.as_ref().unwrap_or(asked).at < LIFE;
        Ok(match signatures {
            Some((asked, approved @ Some(_))) if has_run => Some(Approval { clusters, asked: Some(asked), approved }),
            _ if has_run || clusters.is_empty() => None,
            signatures => {
                let (asked, approved) = signatures.filter(holds).unzip();
                Some(Approval { clusters, asked, approved: approved.flatten() })
            }
        })
    }

    /// Oldest first.
    pub async fn plans_awaiting_approval(&self) -> Result<Vec<(Plan, Signature)>> {
        let mut waiting = Vec::new();
        for id in self.store.plans_asked_since(now() - LIFE).await? {
            let plan = self.plan(&id).await?;
            waiting.extend(self.approval(&plan).await?.and_then(|approval| approval.asked).map(|asked| (plan, asked)));
        }
        Ok(waiting)
    }

    pub(crate) async fn require_approval(&self, plan: &Plan) -> Result<()> {
        match self.approval(plan).await? {
            Some(Approval { clusters, approved: None, .. }) => Err(Error::Blocked(format!(
                "{} {} protected, so a second person must approve plan {} first.",
                words::list(&clusters),
                words::agree(clusters.len(), "is", "are"),
                plan.id
            ))),
            _ => Ok(()),
        }
    }

    /// A job that began in Pinot, or failed before its cluster was protected, must not become a way around approval.
    pub(crate) async fn require_approved_origin(&self, caller: &Caller, job: &Job) -> Result<()> {
        let begins_anew = job.state == JobState::Failed
            || (job.started_by.door == Channel::Pinot && job.state != JobState::Unverified);
        let clusters = self.protected_clusters(&self.plan(&job.plan_id).await?).await?;
        let Some(cluster) = clusters.first().filter(|_| begins_anew && caller.door != Channel::Pinot) else {
            return Ok(());
        };
        for other in self.jobs(&JobFilter { cluster: Some(cluster.clone()), ..JobFilter::default() }).await? {
            let covers =
                other.id == job.id || self.operation(&other.operation)?.child_plans(&other).contains(&job.plan_id);
            if covers && matches!(self.store.approval(&other.plan_id).await?, Some((_, Some(_)))) {
                return Ok(());
            }
        }
        Err(Error::Blocked(format!("{cluster} is protected, and nobody has approved job {}. Make a new plan.", job.id)))
    }

    async fn open_approval(&self, caller: &Caller, plan_id: &str) -> Result<(Plan, Approval)> {
        let plan = self.plan(plan_id).await?;
        caller.require_operator(&plan.review.clusters)?;
        if self.job_of_plan(&plan.id).await?.is_some() {
            return Err(Error::Blocked(format!("Plan {} has been started already.", plan.id)));
        }
        let needless =
            || Error::Blocked(format!("Plan {} touches no protected cluster, so it needs no approval.", plan.id));
        let approval = self.approval(&plan).await?.ok_or_else(needless)?;
        Ok((plan, approval))
    }

    async fn record_approval(&self, caller: &Caller, action: Action, plan: &Plan) -> Result<()> {
        self.changes.announce(Topic::Approvals);
        self.store.audit(caller, action, &plan.review.clusters, &plan.id, &plan.review.title).await
    }

    /// Asking again changes nothing.
    pub async fn ask_for_approval(&self, caller: &Caller, plan_id: &str) -> Result<Plan> {
        let (plan, approval) = self.open_approval(caller, plan_id).await?;
        if plan.is_blocked() {
            return Err(Error::Blocked("The plan is blocked. Resolve its blockers, then plan again.".to_owned()));
        }
        if caller.is_local() {
            return Err(Error::Blocked("An approval takes two accounts. Turn sign-in on, under People.".to_owned()));
        }
        if approval.asked.is_none() {
            self.store.ask(&plan.id, &caller.name).await?;
            let message = format!("{} asks for a second person's approval.", caller.name);
            self.raise(AlertKind::ApprovalWanted, &plan, None, Some(message)).await?;
            self.record_approval(caller, Action::Asked, &plan).await?;
        }
        Ok(plan)
    }

    pub async fn approve(&self, caller: &Caller, plan_id: &str) -> Result<Plan> {
        let (plan, approval) = self.open_approval(caller, plan_id).await?;
        let unasked =
            || Error::Blocked("Nobody is asking for approval of this plan. Requests lapse after a day.".to_owned());
        let asked = approval.asked.ok_or_else(unasked)?;
        if asked.by.eq_ignore_ascii_case(&caller.name) {
            return Err(Error::Forbidden("You asked for this approval, so somebody else must give it.".to_owned()));
        }
        if approval.approved.is_none() {
            self.store.approve(&plan.id, &asked.by, &caller.name).await?.then_some(()).ok_or_else(unasked)?;
            self.record_approval(caller, Action::Approved, &plan).await?;
        }
        Ok(plan)
    }

    /// Declines a request, or withdraws it or its approval.
    pub async fn decline(&self, caller: &Caller, plan_id: &str) -> Result<Plan> {
        let (plan, approval) = self.open_approval(caller, plan_id).await?;
        if approval.asked.is_some() {
            self.store.remove_approval(&plan.id).await?;
            self.record_approval(caller, Action::Declined, &plan).await?;
        }
        Ok(plan)
    }
}

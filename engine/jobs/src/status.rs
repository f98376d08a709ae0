//! The answers that pages, the API and `decant status` share.

use decant_plan::{
    finding::Code,
    model::{Instance, UNTAGGED},
    picture::{ClusterStatus, Concern, Freshness, Lead, Severity, Table, TableStatus, summarised},
    words::capitalised,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterView, Engine, JobFilter, JobState, Result};

/// Something read from a cluster's picture, with how far it can be trusted.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Sighted{T}")]
pub struct Observed<T> {
    pub cluster: String,
    pub freshness: Freshness,
    #[serde(flatten)]
    pub value: T,
}

impl ClusterView {
    pub fn of<T>(&self, value: T) -> Observed<T> {
        Observed { cluster: self.cluster.clone(), freshness: self.freshness.clone(), value }
    }
}

impl Engine {
    /// The last drain that has stopped, for as long as a server is left with replicas and without its tags.
    async fn stopped_drain(&self, ClusterView { cluster, picture, .. }: &ClusterView) -> Result<Option<Concern>> {
        let is_half_drained = |server: &Instance| {
            server.tags.iter().all(|tag| tag == UNTAGGED) && picture.load_of(&server.id).replicas > 0
        };
        if !picture.servers().any(is_half_drained) {
            return Ok(None);
        }
        let recent = self.jobs(&JobFilter { cluster: Some(cluster.clone()), ..JobFilter::default() }).await?;
        Ok(recent.iter().filter(|job| !job.state.is_open()).find_map(|job| {
            let offer = job.obstacles().find(|obstacle| obstacle.is(Code::RebalanceUntagged))?;
            let detail = format!("Its drain has stopped. {}", job.message.as_deref().unwrap_or_default());
            let lead = Lead::Job { job: job.id.clone() };
            Some(Concern::new("job.drain_stopped", Severity::Warning, offer.title.clone(), detail, lead))
        }))
    }

    /// One for each table or instance and kind, with its incident.
    pub async fn concerns(&self, cluster_view: &ClusterView) -> Result<Vec<Concern>> {
        self.with_incidents(&cluster_view.cluster, cluster_view.picture.concerns()).await
    }

    /// `own` are the picture's concerns about one table or server.
    pub async fn concerns_about(&self, cluster: &str, subject: &str, own: Vec<Concern>) -> Result<Vec<Concern>> {
        let mut concerns = self.with_incidents(cluster, own).await?;
        concerns.retain(|concern| concern.subject.as_ref().is_none_or(|other| other == subject));
        concerns.sort_by_key(|concern| concern.severity);
        Ok(concerns)
    }

    pub async fn table_status(&self, cluster_view: &ClusterView, table: &Table) -> Result<TableStatus> {
        let ClusterView { cluster, picture, .. } = cluster_view;
        Ok(picture.table_status(table, self.concerns_about(cluster, &table.name, picture.concerns_of(table)).await?))
    }

    /// The picture's own status, with Decant's open jobs among what needs attention.
    pub async fn cluster_status(&self, cluster_view: &ClusterView) -> Result<ClusterStatus> {
        let mut status = cluster_view.picture.status(summarised(self.concerns(cluster_view).await?));
        for state in [JobState::Stalled, JobState::Waiting, JobState::Paused, JobState::Running, JobState::Scheduled] {
            let filter =
                JobFilter { state: Some(state), cluster: Some(cluster_view.cluster.clone()), ..JobFilter::default() };
            let severity = if matches!(state, JobState::Running | JobState::Scheduled) {
                Severity::Activity
            } else {
                Severity::Warning
            };
            for job in self.jobs(&filter).await? {
                // The job says the same as Pinot's record of it, and more.
                let board = job.detail::<decant_plan::checks::moves::Board>().unwrap_or_default();
                let follows = |lead: &Lead| matches!(lead, Lead::Table { table } if board.tables.iter().any(|moving| moving.table == *table));
                status.attention.retain(|concern| concern.code != "job.pinot" || !follows(&concern.lead));
                let step = job.current_step().map(|step| format!("{}.", step.title));
                let detail = job.message.or(step).unwrap_or_default();
                let code = format!("job.{}", state.as_str());
                let title = format!("{}: {}", capitalised(state.as_str()), job.title);
                status.attention.push(Concern::new(&code, severity, title, detail, Lead::Job { job: job.id }));
            }
        }
        status.attention.extend(self.stopped_drain(cluster_view).await?);
        let asked = self.plans_awaiting_approval().await?;
        for (plan, asked) in asked.iter().filter(|(plan, _)| plan.touches(&cluster_view.cluster)) {
            let title = format!("Waiting for approval: {}", plan.review.title);
            let why = format!("{} has asked.", asked.by);
            status.attention.push(Concern::new(
                "plan.asked",
                Severity::Warning,
                title,
                why,
                Lead::Plan { plan: plan.id.clone() },
            ));
        }
        let unstarted = self.plans_awaiting_review(&cluster_view.cluster).await?.into_iter();
        for plan in unstarted.filter(|plan| asked.iter().all(|(other, _)| other.id != plan.id)) {
            let why = match self.approval(&plan).await? {
                Some(_) if !plan.is_blocked() => "The cluster is protected, so two people must start it.".to_owned(),
                _ => {
                    plan.review.checks.findings.first().map(|finding| format!("{}.", finding.title)).unwrap_or_default()
                }
            };
            let title = format!("Waiting for review: {}", plan.review.title);
            status.attention.push(Concern::new(
                "plan.waiting",
                Severity::Warning,
                title,
                why,
                Lead::Plan { plan: plan.id },
            ));
        }
        status.attention.sort_by_key(|concern| concern.severity);
        Ok(status)
    }
}

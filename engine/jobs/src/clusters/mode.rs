//! How far Decant may go on a cluster, and the check that every write passes on its way there.

use std::str::FromStr;

use async_trait::async_trait;
use decant_pinot::{PinotError, WriteGate};
use decant_plan::{
    address::tidy,
    finding::{Code, Finding},
    review::Review,
    words,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::{Action, Caller, Channel, Engine, Error, JobFilter, Result, Topic, store::Store};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Normal,
    /// A second person must approve each plan that touches it.
    Protected,
    /// Decant sends it no write.
    ReadOnly,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Normal, Self::Protected, Self::ReadOnly];

    pub fn label(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Protected => "protected",
            Self::ReadOnly => "read-only",
        }
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_meant = |mode: &Self| mode.label().eq_ignore_ascii_case(&tidy(text).replace(['_', ' '], "-"));
        Self::ALL
            .into_iter()
            .find(is_meant)
            .ok_or_else(|| "A cluster's mode is normal, protected or read-only.".to_owned())
    }
}

tokio::task_local! {
    /// For whom, and in which job, the present task works.
    static ACTING: (Caller, String);
}

/// The audit log puts the writes of `work` down to this caller and job.
pub(crate) fn acting_for<F: Future>(caller: &Caller, job: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    ACTING.scope((caller.clone(), job.to_owned()), work)
}

pub(super) struct Gate {
    pub store: Store,
    pub cluster: String,
}

#[async_trait]
impl WriteGate for Gate {
    async fn permit(&self, call: &str) -> decant_pinot::Result<i64> {
        let permitted = async {
            let cluster = &self.cluster;
            let all = self.store.clusters().await?;
            if all.iter().any(|registered| registered.name == *cluster && registered.mode == Mode::ReadOnly) {
                return Err(Error::Blocked(format!("{cluster} is read-only in Decant, so {call} was not sent.")));
            }
            let nobody = |_| (Caller::system("Decant", Channel::Routine), String::new());
            let (caller, job) = ACTING.try_with(Clone::clone).unwrap_or_else(nobody);
            self.store.audit_write(&caller, cluster, &job, call).await
        };
        permitted.await.map_err(|error| PinotError::Unusable(error.to_string()))
    }

    async fn conclude(&self, ticket: i64, status: Option<u16>) {
        if let Some(status) = status
            && let Err(error) = self.store.audit_answer(ticket, status).await
        {
            tracing::warn!(cluster = self.cluster, "The answer to a write could not be recorded. {error}");
        }
    }
}

impl Engine {
    /// Blocks a plan that would write to a read-only cluster.
    pub(crate) async fn respect_modes(&self, review: &mut Review) -> Result<()> {
        let clusters = self.clusters().await?.into_iter().filter(|cluster| cluster.mode == Mode::ReadOnly);
        let written = Vec::from_iter(clusters.map(|cluster| cluster.name).filter(|name| review.writes_to(name)));
        review.checks.add((!written.is_empty()).then(|| {
            let verb = words::agree(written.len(), "is", "are");
            Finding::blocker(Code::ClusterReadOnly, format!("{} {verb} read-only in Decant", words::list(&written)))
                .because("This plan would write there.")
                .remedy("An admin can change the mode, under Clusters.")
        }));
        Ok(())
    }

    pub async fn set_mode(&self, caller: &Caller, name: &str, mode: Mode) -> Result<Cluster> {
        caller.require_admin()?;
        // No job starts between the look at the open ones and the change.
        let _no_job_starts = self.admissions.write().await;
        let cluster = self.editable_cluster(name).await?;
        let jobs = self.jobs(&JobFilter { cluster: Some(cluster.name.clone()), ..JobFilter::default() }).await?;
        for job in jobs
            .iter()
            .filter(|job| mode == Mode::ReadOnly && job.state.is_open() && job.started_by.door != Channel::Pinot)
        {
            if self.plan(&job.plan_id).await?.review.writes_to(&cluster.name) {
                return Err(Error::Blocked(format!(
                    "Job {} writes to {}. Let it finish, or cancel it.",
                    job.id, cluster.name
                )));
            }
        }
        let cluster = Cluster { mode, ..cluster };
        self.store.update_cluster(&cluster).await?;
        self.changes.announce_all([Topic::Reach, Topic::Approvals]);
        self.record_setting(caller, &cluster.name, &format!("Made {} {}", cluster.name, mode.label())).await?;
        Ok(cluster)
    }

    pub(crate) async fn record_setting(&self, caller: &Caller, cluster: &str, text: &str) -> Result<()> {
        self.store.audit(caller, Action::Configured, &[cluster.to_owned()], "", text).await
    }
}

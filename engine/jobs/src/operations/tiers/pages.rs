//! What the pages of tiers ask of the engine.

use std::time::Duration;

use decant_plan::{
    Time,
    diff::DocumentDiff,
    finding::Finding,
    model::TableConfig,
    operations::tiers::{self, Audit, Auditor, Overrides, Policy, Summary, TiersDetail},
    picture::Table,
    seen::Unread,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{OPERATION, observe};
use crate::{ClusterView, Engine, Error, Result, now};

/// A server's settings change only when it restarts.
const FACTS_KEPT_FOR: Duration = Duration::from_secs(300);

/// Target against actual tier for one table.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TierAudit {
    #[serde(flatten)]
    pub audit: Audit,
    /// When servers last said which directories the replicas are in.
    pub directories_as_of: Option<Time>,
    /// Why that is unknown, or why the table cannot be judged at all.
    pub problem: Option<String>,
}

/// What the editor starts from. It holds no secret.
pub struct PolicyDraft {
    pub summary: Summary,
    /// The config that was saved when the edit began.
    pub base: Value,
    pub policy: Value,
    pub overrides: Overrides,
}

impl Engine {
    /// With `closely`, the replicas' directories are read often for a while.
    pub async fn tier_standing(&self, cluster_view: &ClusterView, table: &Table, closely: bool) -> Result<TierAudit> {
        let watcher = self.watcher(&cluster_view.cluster).await?;
        if closely {
            watcher.want_tiers(&table.name);
        }
        let picture = &cluster_view.picture;
        let servers = &observe::holders(&watcher, picture, table, FACTS_KEPT_FOR).await;
        let report = table.tiers.as_deref();
        let directories = report.and_then(|report| report.replicas.as_ref().ok());
        let mut problem = report.and_then(|report| report.replicas.as_ref().err()).map(|unread| unread.reason.clone());
        let audit = match (Auditor { picture, table, servers, directories }).audit(now()) {
            Ok(audit) => audit,
            Err(unread) => {
                problem = Some(unread.reason);
                Audit { table: table.name.clone(), ..Audit::default() }
            }
        };
        Ok(TierAudit { audit, directories_as_of: report.map(|report| report.read_at), problem })
    }

    /// For every table that has a policy, or is left with a tier. The worst come first.
    pub async fn tier_standings(&self, cluster_view: &ClusterView) -> Result<Vec<TierAudit>> {
        let mut all = Vec::new();
        for table in cluster_view.picture.tables.iter().filter(|table| table.is_tiered()) {
            all.push(self.tier_standing(cluster_view, table, false).await?);
        }
        all.sort_by_key(|standing| (standing.problem.is_none(), standing.audit.replicas.keys().next().copied()));
        Ok(all)
    }

    /// Starts from the policy of a plan, if one is named, and else from the saved one.
    pub async fn edit_tiers(
        &self,
        cluster_view: &ClusterView,
        table: &Table,
        plan: Option<&str>,
    ) -> Result<PolicyDraft> {
        let unreadable = |unread: Unread| Error::Failed(unread.reason);
        let (base, config) = match self.planned_config(plan).await? {
            Some(diff) => (diff.before, TableConfig(diff.after)),
            None => {
                let saved = table.config.clone().map_err(unreadable)?;
                (saved.0.clone(), TableConfig::clone(&saved))
            }
        };
        let servers = self
            .watcher(&cluster_view.cluster)
            .await?
            .server_facts(&cluster_view.picture, FACTS_KEPT_FOR, |_| true)
            .await;
        let summary =
            Summary::of(&cluster_view.picture, table, &servers, &Policy::of(&config).unwrap_or_default(), now())
                .map_err(unreadable)?;
        let policy = config.0["tierConfigs"].as_array().cloned().unwrap_or_default().into();
        Ok(PolicyDraft { summary, base, policy, overrides: tiers::policy::overrides(&config) })
    }

    async fn planned_config(&self, plan: Option<&str>) -> Result<Option<DocumentDiff>> {
        let Some(id) = plan else { return Ok(None) };
        let plan = self.plan(id).await?;
        Ok(if plan.operation == OPERATION { plan.detail::<TiersDetail>()?.config } else { None })
    }

    /// A note on Pinot's own relocator, unless it is switched off.
    pub async fn relocator_note(&self, cluster: &str) -> Result<Option<Finding>> {
        Ok(tiers::relocator(&self.watcher(cluster).await?.relocator_period().await))
    }
}

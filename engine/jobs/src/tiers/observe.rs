//! Reads what the tier planner, the editor and the standing view need. It only reads.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use decant_plan::{
    Time,
    finding::Finding,
    model::{Definition, ServerFacts, TableConfig},
    picture::{Picture, ReplicaTiers, Table},
    seen::{Seen, Unread},
    tiers::{self, Audit, Auditor, Overrides, Policy, Summary, TiersDetail, TiersIntent, TiersSnapshot},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::OPERATION;
use crate::{Engine, Error, Result, Sight, now, watcher::Watcher};

/// For pages. A server's settings change only when it restarts.
const FACTS_KEPT_FOR: Duration = Duration::from_secs(300);
const FACTS_FOR_A_JOB: Duration = Duration::from_secs(20);

pub(super) async fn live_definition(watcher: &Watcher, table: &Table) -> Result<(Definition, TableConfig)> {
    let gone = || Error::Failed(format!("{} has been dropped.", table.name));
    let definition = watcher.pinot().definition(table.raw_name()).await?.ok_or_else(gone)?;
    let config = definition.configs.get(&table.kind).cloned().ok_or_else(gone)?;
    Ok((definition, config))
}

/// Also puts the table's name as the cluster has it.
pub(super) async fn snapshot(engine: &Engine, intent: &mut TiersIntent) -> Result<TiersSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    intent.table = watcher.look_afresh().await?.picture.one_table(&intent.table).map_err(Error::NotFound)?.name.clone();
    let picture = watcher.look_closely(std::slice::from_ref(&intent.table)).await?.picture;
    let (table, pinot) = (picture.one_table(&intent.table).map_err(Error::NotFound)?.clone(), watcher.pinot());
    let (mut definition, config) = live_definition(&watcher, &table).await?;
    intent.settle_base(&config);
    let wanted = intent.config(&config).value;
    let tags = decant_plan::tags::of_servers(&wanted, table.kind);
    definition.configs.insert(table.kind, wanted);
    let (validation, relocator, servers) = tokio::join!(
        pinot.validate(table.raw_name(), &definition),
        pinot.relocator_period(),
        watcher.server_facts(&picture, Duration::ZERO, |server| tags.iter().any(|used| server.has_tag(&used.tag))),
    );
    Ok(TiersSnapshot {
        picture,
        table,
        config,
        servers,
        validation: validation.map_err(Unread::from),
        relocator: relocator.map_err(Unread::from),
    })
}

/// One table as it is now, with its replicas' directories.
pub(super) struct Look {
    picture: Arc<Picture>,
    pub table: Arc<Table>,
    servers: BTreeMap<String, ServerFacts>,
    directories: ReplicaTiers,
}

impl Look {
    pub fn judge<T>(&self, judge: impl FnOnce(Auditor) -> Seen<T>) -> Result<T> {
        let Self { picture, table, servers, directories } = self;
        judge(Auditor { picture, table, servers, directories: Some(directories) })
            .map_err(|unread| Error::Interrupted(unread.reason))
    }
}

async fn holders(
    watcher: &Watcher,
    picture: &Picture,
    table: &Table,
    max_age: Duration,
) -> BTreeMap<String, ServerFacts> {
    let holds =
        |id: &str| table.segments.as_ref().is_ok_and(|segments| segments.layout().server_position(id).is_some());
    watcher.server_facts(picture, max_age, |server| holds(&server.id)).await
}

pub(super) async fn afresh(watcher: &Watcher, name: &str) -> Result<Look> {
    let picture = watcher.look_thoroughly(name).await?.picture;
    let table = picture.table(name).cloned().ok_or_else(|| Error::Failed(format!("{name} has been dropped.")))?;
    let (servers, directories) =
        tokio::join!(holders(watcher, &picture, &table, FACTS_FOR_A_JOB), watcher.read_tiers(name));
    Ok(Look { picture, table, servers, directories: directories? })
}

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
pub struct Editing {
    pub summary: Summary,
    /// The config that was saved when the edit began.
    pub base: Value,
    pub policy: Value,
    pub overrides: Overrides,
}

impl Engine {
    /// With `closely`, the replicas' directories are read often for a while.
    pub async fn tier_standing(&self, sight: &Sight, table: &Table, closely: bool) -> Result<TierAudit> {
        let (watcher, picture) = (self.watcher(&sight.cluster).await?, &*sight.picture);
        if closely {
            watcher.want_tiers(&table.name);
        }
        let (servers, report) = (&holders(&watcher, picture, table, FACTS_KEPT_FOR).await, table.tiers.as_deref());
        let audit =
            Auditor { picture, table, servers, directories: report.and_then(|report| report.replicas.as_ref().ok()) }
                .audit(now());
        let problem = audit
            .as_ref()
            .err()
            .or(report.and_then(|report| report.replicas.as_ref().err()))
            .map(|unread| unread.reason.clone());
        let audit = audit.unwrap_or_else(|_| Audit { table: table.name.clone(), ..Audit::default() });
        Ok(TierAudit { audit, directories_as_of: report.map(|report| report.read_at), problem })
    }

    /// For every table that has a policy, or is left with a tier.
    pub async fn tier_standings(&self, sight: &Sight) -> Result<Vec<TierAudit>> {
        let mut all = Vec::new();
        for table in sight.picture.tables.iter().filter(|table| table.is_tiered()) {
            all.push(self.tier_standing(sight, table, false).await?);
        }
        all.sort_by_key(|standing| (standing.problem.is_none(), standing.audit.replicas.keys().next().copied()));
        Ok(all)
    }

    /// Starts from the policy of a plan, if one is named, and else from the saved one.
    pub async fn edit_tiers(&self, sight: &Sight, table: &Table, plan: Option<&str>) -> Result<Editing> {
        let unreadable = |unread: Unread| Error::Failed(unread.reason);
        let planned = match plan {
            Some(id) => Some(self.plan(id).await?).filter(|plan| plan.operation == OPERATION),
            None => None,
        };
        let planned = planned.map(|plan| plan.detail::<TiersDetail>()).transpose()?.and_then(|detail| detail.config);
        let (base, config) = match planned {
            Some(diff) => (diff.before, TableConfig(diff.after)),
            None => {
                let saved = table.config.clone().map_err(unreadable)?;
                (saved.0.clone(), TableConfig::clone(&saved))
            }
        };
        let servers = self.watcher(&sight.cluster).await?.server_facts(&sight.picture, FACTS_KEPT_FOR, |_| true).await;
        let summary = Summary::of(&sight.picture, table, &servers, &Policy::of(&config).unwrap_or_default(), now())
            .map_err(unreadable)?;
        let policy = config.0["tierConfigs"].as_array().cloned().unwrap_or_default().into();
        Ok(Editing { summary, base, policy, overrides: tiers::policy::overrides(&config) })
    }

    /// A note on Pinot's own relocator, unless it is switched off.
    pub async fn relocator_note(&self, cluster: &str) -> Result<Option<Finding>> {
        Ok(tiers::relocator(&self.watcher(cluster).await?.relocator_period().await))
    }
}

//! Plans to empty servers together, and to drop them once they have stopped.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RebalanceIntent, assumptions, drain, scope};
use crate::{
    checks::moves::{Outlook, calls, check_disks, check_options, check_table, reviewed},
    finding::{Code, Finding},
    key::Key,
    model::{
        Disk, Options,
        replica_groups::{ReplicaGroups, table_of_record},
    },
    picture::{Picture, Table},
    receipt::{Check, Outcome},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::{self, agree, count},
};

const MOST_SERVERS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetireStep {
    Digest,
    Untag,
    Move,
    Stop,
    Drop,
}

impl Key for RetireStep {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetireIntent {
    pub cluster: String,
    pub servers: Vec<String>,
    pub options: Options,
    /// Tables that move at once.
    pub parallel: Option<u32>,
}

impl RetireIntent {
    pub fn validated(mut self) -> Result<Self, String> {
        let typed = self.servers.iter().flat_map(|text| text.split([',', ' ', '\n', '\t']));
        self.servers = typed.map(crate::address::tidy).filter(|id| !id.is_empty()).map(str::to_owned).collect();
        if !(1..=MOST_SERVERS).contains(&self.servers.len()) {
            return Err(format!("Name from 1 to {MOST_SERVERS} servers to retire."));
        }
        self.as_drain().validated()?;
        Ok(self)
    }

    /// Its moves are those of a drain.
    pub fn as_drain(&self) -> RebalanceIntent {
        let Self { cluster, options, parallel, .. } = self.clone();
        RebalanceIntent { cluster, drain: Some(words::list(&self.servers)), options, parallel, ..Default::default() }
    }

    /// Also puts the servers' ids as the cluster has them.
    pub fn tables(&mut self, picture: &Picture) -> Result<Vec<Arc<Table>>, String> {
        self.servers =
            self.servers.iter().map(|typed| Ok(picture.server(typed)?.id.clone())).collect::<Result<_, String>>()?;
        self.servers.sort();
        self.servers.dedup();
        let holds = |table: &&Arc<Table>| {
            table
                .segments
                .as_ref()
                .is_ok_and(|segments| self.servers.iter().any(|id| segments.layout().server_position(id).is_some()))
        };
        scope::within_limit(picture.tables.iter().filter(holds).cloned().collect())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RetireDetail {
    pub intent: RetireIntent,
    #[serde(flatten)]
    pub outlook: Outlook,
    /// No table has a replica there.
    pub holds_nothing: bool,
    /// By server.
    pub removed_tags: BTreeMap<String, Vec<String>>,
}

pub struct RetireSnapshot {
    pub picture: Arc<Picture>,
    pub tables: Vec<Arc<Table>>,
    pub disks: BTreeMap<String, Disk>,
    /// By the names of their records.
    pub replica_groups: BTreeMap<String, ReplicaGroups>,
}

pub fn outline(intent: &RetireIntent) -> Planned<RetireDetail> {
    let title = format!("Retire {} on {}", words::list(&intent.servers), intent.cluster);
    Planned {
        review: Review { title, clusters: vec![intent.cluster.clone()], ..Review::default() },
        detail: RetireDetail { intent: intent.clone(), ..RetireDetail::default() },
        assumptions: Vec::new(),
    }
}

pub fn plan(seen: &RetireSnapshot, intent: &RetireIntent) -> Planned<RetireDetail> {
    let RetireSnapshot { picture, tables, disks, replica_groups } = seen;
    let RetireIntent { cluster, servers, options, .. } = intent;
    let mut plan = outline(intent);
    let mut found = Vec::new();
    let mut outlooks = Vec::new();
    for table in tables {
        let (outlook, findings) = check_table(picture, table, &drain::preview(picture, table, servers), options);
        plan.assumptions.extend(assumptions(picture, table));
        plan.review.locks.push(Lock::write_table(cluster, table.raw_name()));
        found.extend(findings);
        outlooks.extend(outlook);
    }
    for server in servers {
        let tags = picture.instances.get(server).map(|instance| instance.tags.clone()).unwrap_or_default();
        plan.assumptions.push(Assumption::new(format!("The tags of {server}"), tags.clone()));
        plan.detail.removed_tags.insert(server.clone(), tags);
        plan.review.locks.push(Lock::server(cluster, server));
    }
    plan.detail.holds_nothing = tables.is_empty();
    let all_assessed = !tables.is_empty() && outlooks.len() == tables.len();
    plan.detail.outlook = Outlook::of(picture, outlooks, disks);
    found.extend(check_disks(&plan.detail.outlook, options));
    found.extend(check_options(options));
    found.extend(scope::unknown_tables(picture, &intent.as_drain()));
    found.extend((!tables.is_empty()).then(scope::estimate));
    let mut unmoved = tables_with_groups_on(picture, replica_groups, servers);
    unmoved.retain(|name| tables.iter().all(|table| table.name != *name));
    found.extend((!unmoved.is_empty()).then(|| {
        Finding::warning(
            Code::RetireReplicaGroups,
            format!("The replica groups of {} name a server that retires", words::list(&unmoved)),
        )
        .because(
            "They have no replica there, so the job does not move them, but Pinot would put their new segments there.",
        )
        .remedy("The job halts before the stop, until you have rebalanced them with reassignInstances.")
    }));
    plan.review.checks = reviewed(found, all_assessed);
    plan.review.steps = steps(intent, tables.len());
    plan
}

fn steps(intent: &RetireIntent, tables: usize) -> Vec<Step> {
    let cluster = &intent.cluster;
    let servers = words::list(&intent.servers);
    let untag = Call::write(cluster, format!("PUT /instances/{{server}}/updateTags?tags={}", crate::model::UNTAGGED));
    let moves = format!("Rebalance {}, {} at a time", count(tables, "table"), intent.as_drain().parallel());
    let drop = Call::write(cluster, "DELETE /instances/{server}");
    let looks =
        ["GET /instances", "GET /tables/{table}/externalview", "POST /query/sql"].map(|call| Call::read(cluster, call));
    vec![
        Step::new(RetireStep::Untag, format!("Take every tag off {servers}"), [untag]),
        Step::new(RetireStep::Move, moves, calls(cluster, "{table}")),
        Step::new(RetireStep::Stop, format!("You stop {servers}"), []),
        Step::new(
            RetireStep::Drop,
            format!("Drop {} from the cluster", agree(intent.servers.len(), "it", "them")),
            [drop],
        ),
        Step::verify(
            "Verify that nothing names the servers, every replica serves, and the answers are the same",
            looks,
        ),
    ]
}

/// Pinot assigns new segments by these records, whether or not their servers still exist.
fn tables_with_groups_on(
    picture: &Picture,
    records: &BTreeMap<String, ReplicaGroups>,
    servers: &[String],
) -> Vec<String> {
    let naming = records.iter().filter(|(_, groups)| groups.iter().flatten().any(|id| servers.contains(id)));
    let tables = naming.map(|(record, _)| table_of_record(record)).filter(|table| picture.table(table).is_some());
    std::collections::BTreeSet::from_iter(tables).into_iter().collect()
}

/// Whether the cluster has no more use for the servers.
pub fn emptiness(
    picture: &Picture,
    replica_groups: &Seen<BTreeMap<String, ReplicaGroups>>,
    servers: &[String],
) -> Vec<Check> {
    let mut checks = Vec::from_iter(servers.iter().flat_map(|server| drain::checks(&Ok(picture), server)));
    let check = Check::that("Replica groups", "Those of no table name a retired server");
    checks.push(check.judge(
        replica_groups,
        |records| match tables_with_groups_on(picture, records, servers).as_slice() {
            [] => Ok("No table uses it".to_owned()),
            tables => Err(format!("Those of {} do. Rebalance with reassignInstances", words::list(tables))),
        },
    ));
    checks
}

/// Why the servers must not be stopped or dropped now.
pub fn not_empty(checks: &[Check]) -> Vec<Finding> {
    let finding = |check: &Check| {
        Finding::blocker(
            Code::RetireNotEmpty,
            format!("It is not certain that {}", words::uncapitalised(&check.expected)),
        )
        .because(format!("{}.", check.found.trim_end_matches('.')))
        .remedy("Stop no server yet. Fix that and resume, or plan the retirement again.")
    };
    checks.iter().filter(|check| check.outcome != Outcome::Passed).map(finding).collect()
}

pub fn stop_now(running: &[String]) -> Finding {
    Finding::note(Code::RetireStop, format!("Stop {} now, for good", words::list(running)))
        .because("No table has a replica there. A server that starts again after it has been dropped joins the default tenant.")
        .about(running)
}

/// `listed` says whether the cluster still has the server.
pub fn dropped(server: &str, listed: &Seen<bool>) -> Check {
    Check::that("Dropped server", format!("The cluster no longer lists {server}")).judge(listed, |listed| {
        if *listed { Err("It is still listed".to_owned()) } else { Ok("It is gone".to_owned()) }
    })
}

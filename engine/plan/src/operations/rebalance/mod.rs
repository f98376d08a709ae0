//! Plans a rebalance from Pinot's dry run.

mod choices;
pub mod drain;
mod explain;
mod intent;
pub mod retire;
mod scope;

use std::{collections::BTreeMap, sync::Arc};

pub use choices::{Choice, alternatives};
pub use intent::{RebalanceIntent, Scope};
pub use scope::tables_in;
use serde::{Deserialize, Serialize};

use crate::{
    checks::moves::{MoveRemedy, Outlook, calls, check_disks, check_options, check_table, reviewed},
    key::Key,
    model::{Disk, Preview},
    picture::{Picture, Table},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    tags,
    words::count,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RebalanceStep {
    Digest,
    /// Only in a drain.
    Untag,
    Move,
}

impl Key for RebalanceStep {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RebalanceRemedy {
    GiveTagsBack,
    #[serde(untagged)]
    Move(MoveRemedy),
}

impl Key for RebalanceRemedy {}

pub struct RebalanceSnapshot {
    pub picture: Arc<Picture>,
    /// Each table in scope, with where its replicas should go.
    pub previews: Vec<(Arc<Table>, Seen<Preview>)>,
    /// For a single table, where they would go with `bootstrap` turned the other way.
    pub other_preview: Option<Preview>,
    /// Of the servers that said.
    pub disks: BTreeMap<String, Disk>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RebalanceDetail {
    pub intent: RebalanceIntent,
    #[serde(flatten)]
    pub outlook: Outlook,
    /// Empty for several tables, and for a large one until they are asked for.
    pub choices: Vec<Choice>,
    /// The tags that a drained server loses.
    pub removed_tags: Vec<String>,
}

/// What is known of a plan without its cluster.
pub fn outline(intent: &RebalanceIntent) -> Planned<RebalanceDetail> {
    let cluster = &intent.cluster;
    let title = match intent.scope() {
        Scope::Table(table) => format!("Rebalance {table} on {cluster}"),
        Scope::Tenant(tenant) => format!("Rebalance the tenant {tenant} on {cluster}"),
        Scope::Drain(server) => format!("Drain {server} on {cluster}"),
    };
    let review = Review { title, clusters: vec![cluster.clone()], ..Review::default() };
    Planned {
        review,
        detail: RebalanceDetail { intent: intent.clone(), ..Default::default() },
        assumptions: Vec::new(),
    }
}

pub fn plan(seen: &RebalanceSnapshot, intent: &RebalanceIntent) -> Planned<RebalanceDetail> {
    let RebalanceSnapshot { picture, previews, disks, .. } = seen;
    let mut plan = outline(intent);
    let mut found = Vec::new();
    let mut outlooks = Vec::new();
    for (table, preview) in previews {
        let (outlook, findings) = check_table(picture, table, preview, &intent.options);
        if let (Some(outlook), Ok(preview), Scope::Table(_)) = (&outlook, preview, intent.scope()) {
            found.extend(explain::result(picture, table, outlook, &intent.options));
            plan.detail.choices = choices::compare(seen, table, preview, intent);
        }
        plan.assumptions.extend(assumptions(picture, table));
        plan.review.locks.push(Lock::write_table(&intent.cluster, table.raw_name()));
        found.extend(findings);
        outlooks.extend(outlook);
    }
    plan.detail.outlook = Outlook::of(picture, outlooks, disks);
    found.extend(check_disks(&plan.detail.outlook, &intent.options));
    found.extend(scope::findings(picture, intent, &plan.detail.outlook));
    found.extend(check_options(&intent.options));
    if let Scope::Drain(server) = intent.scope() {
        plan.detail.removed_tags =
            picture.instances.get(server).map(|instance| instance.tags.clone()).unwrap_or_default();
        plan.assumptions.push(Assumption::new(format!("The tags of {server}"), plan.detail.removed_tags.clone()));
        plan.review.locks.push(Lock::server(&intent.cluster, server));
    }
    let all_assessed = !previews.is_empty() && plan.detail.outlook.tables.len() == previews.len();
    plan.review.checks = reviewed(found, all_assessed);
    plan.review.steps = steps(intent, previews.len());
    plan
}

/// The target itself is none, because it changes with every new segment.
fn assumptions(picture: &Picture, table: &Table) -> Vec<Assumption> {
    let Ok(config) = &table.config else { return Vec::new() };
    let tagged = tags::of_servers(config, table.kind).into_iter().map(|used| {
        let ids: Vec<&str> =
            picture.servers().filter(|server| server.has_tag(&used.tag)).map(|server| server.id.as_str()).collect();
        Assumption::new(format!("The set of servers tagged {}", used.tag), ids)
    });
    tagged.chain([Assumption::new(format!("The config of {}", table.name), config.0.clone())]).collect()
}

/// For a rebalance that somebody else started.
pub fn steps_of_following(intent: &RebalanceIntent) -> Vec<Step> {
    vec![Step::new(RebalanceStep::Move, "Watch Pinot move the replicas", []), verification(intent)]
}

fn steps(intent: &RebalanceIntent, tables: usize) -> Vec<Step> {
    let cluster = &intent.cluster;
    let mut steps = Vec::new();
    if let Scope::Drain(server) = intent.scope() {
        let call = Call::write(cluster, format!("PUT /instances/{server}/updateTags?tags={}", crate::model::UNTAGGED));
        steps.push(Step::new(RebalanceStep::Untag, format!("Take every tag off {server}"), [call]));
    }
    let title = match intent.scope() {
        Scope::Table(_) => "Have Pinot move the replicas, and watch them".to_owned(),
        _ => format!("Rebalance {}, {} at a time", count(tables, "table"), intent.parallel()),
    };
    steps.push(Step::new(RebalanceStep::Move, title, calls(cluster, table_in_calls(intent))));
    steps.push(verification(intent));
    steps
}

fn verification(intent: &RebalanceIntent) -> Step {
    let title = match intent.scope() {
        Scope::Drain(_) => {
            "Verify that the server is empty, every replica serves where it should, and the answers are the same"
        }
        _ => "Verify that every replica serves where it should, and the answers are the same",
    };
    let look = |view| Call::read(&intent.cluster, format!("GET /tables/{}/{view}", table_in_calls(intent)));
    Step::verify(title, [look("idealstate"), look("externalview"), Call::read(&intent.cluster, "POST /query/sql")])
}

fn table_in_calls(intent: &RebalanceIntent) -> &str {
    intent.table.as_deref().unwrap_or("{table}")
}

#[cfg(test)]
mod tests;

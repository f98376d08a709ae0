//! Plans a rebalance from Pinot's dry run.

mod choices;
mod explain;
mod intent;
mod scope;

use std::{collections::BTreeMap, sync::Arc};

pub use choices::{Choice, alternatives};
pub use intent::{RebalanceIntent, Scope};
pub use scope::{UNTAGGED, drained, tables_in};
use serde::{Deserialize, Serialize};

use crate::{
    checks::moves::{Outlook, calls, check_disks, check_options, check_table, reviewed},
    model::{Disk, Preview},
    picture::{Picture, Table},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    tags,
    words::count,
};

pub const UNTAG: &str = "untag";
pub const MOVE: &str = "move";
pub const VERIFY: &str = "verify";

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
    let (mut plan, RebalanceSnapshot { picture, previews, disks, .. }) = (outline(intent), seen);
    let (mut found, mut outlooks) = (Vec::new(), Vec::new());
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
        plan.detail.removed_tags = picture.instances.get(server).map(|own| own.tags.clone()).unwrap_or_default();
        plan.assumptions.push(Assumption::new(format!("The tags of {server}"), plan.detail.removed_tags.clone()));
        plan.review.locks.push(Lock::server(&intent.cluster, server));
    }
    plan.review.checks = reviewed(found, outlook_is_whole(&plan.detail.outlook, previews.len()));
    plan.review.steps = steps(intent, previews.len());
    plan
}

fn outlook_is_whole(outlook: &Outlook, tables: usize) -> bool {
    outlook.tables.len() == tables && tables > 0
}

/// The target itself is none, because it changes with every new segment.
pub fn assumptions(picture: &Picture, table: &Table) -> Vec<Assumption> {
    let Ok(config) = &table.config else { return Vec::new() };
    let tagged = tags::of_servers(config, table.kind).into_iter().map(|used| {
        let ids: Vec<&str> =
            picture.servers().filter(|one| one.has_tag(&used.tag)).map(|one| one.id.as_str()).collect();
        Assumption::new(format!("The set of servers tagged {}", used.tag), ids)
    });
    tagged.chain([Assumption::new(format!("The config of {}", table.name), config.0.clone())]).collect()
}

/// For a rebalance that somebody else started.
pub fn steps_of_following(intent: &RebalanceIntent) -> Vec<Step> {
    let mut steps = steps(intent, 1);
    steps[0] = Step::new(MOVE, "Watch Pinot move the replicas", []);
    steps
}

fn steps(intent: &RebalanceIntent, tables: usize) -> Vec<Step> {
    let cluster = &intent.cluster;
    let (title, table) = match intent.scope() {
        Scope::Table(table) => ("Have Pinot move the replicas, and watch them".to_owned(), table),
        _ => (format!("Rebalance {}, {} at a time", count(tables, "table"), intent.parallel()), "{table}"),
    };
    let looks = ["idealstate", "externalview"].map(|view| Call::read(cluster, format!("GET /tables/{table}/{view}")));
    let (untag, goal) = match intent.scope() {
        Scope::Drain(server) => {
            let call = Call::write(cluster, format!("PUT /instances/{server}/updateTags?tags={UNTAGGED}"));
            (Some(Step::new(UNTAG, format!("Take every tag off {server}"), [call])), "the server is empty, and ")
        }
        _ => (None, ""),
    };
    let verify = Step::new(VERIFY, format!("Verify that {goal}every replica serves where it should"), looks);
    untag.into_iter().chain([Step::new(MOVE, title, calls(cluster, table)), verify]).collect()
}

#[cfg(test)]
mod tests;

//! Plans a change of a table's tier policy, and the moves that any policy asks for.

mod audit;
mod estimate;
mod forecast;
pub mod lint;
pub mod policy;
mod summary;
pub mod verify;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use audit::{Audit, Auditor, Fit, Misfit, TierStanding};
pub use forecast::{MAX_DAYS, Portion, Volume};
pub use policy::{Overrides, Policy, Selector, Tier};
pub use summary::{Cohort, DAY, ServerGroup, Summary};

use crate::{
    Time,
    checks::{
        definitions::conflict,
        moves::{self, Outlook},
    },
    diff::DocumentDiff,
    finding::{Code, Finding, Level},
    key::Key,
    merge::{Merged, merge},
    model::{Options, ServerFacts, TableConfig, Validation, options, split_table_name, structure::items},
    picture::{Picture, Table},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    secrets,
    seen::{Seen, Unread},
    words::{self, count},
};

pub const MAX_WAVE: u32 = 1000;
/// Up to this many segments, a plan lists the tier of each.
const MOST_LISTED: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TiersStep {
    Digest,
    Save,
    Move,
    Reload,
}

impl Key for TiersStep {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TiersIntent {
    pub cluster: String,
    pub table: String,
    /// A `tierConfigs` array. Without one, the saved policy is carried out. It may hold secrets, or masks for them.
    pub policy: Option<Value>,
    /// Without them, the saved ones stay.
    pub overrides: Option<Overrides>,
    /// The config that the edit started from, which may be masked. Whatever was saved since is kept.
    /// Absent is what is saved when the plan is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<TableConfig>,
    /// For the moves between servers.
    pub options: Options,
    /// Replicas that change directory at once.
    pub wave: Option<u32>,
}

impl TiersIntent {
    pub fn wave(&self) -> u32 {
        self.wave.unwrap_or(20)
    }

    pub fn validated(self) -> Result<Self, String> {
        if !(1..=MAX_WAVE).contains(&self.wave()) {
            return Err(format!("A wave can have from 1 to {MAX_WAVE} replicas."));
        }
        self.overrides.iter().flatten().try_for_each(|(tier, settings)| policy::check_override(tier, settings))?;
        Ok(Self { policy: self.policy.as_ref().map(policy::tidied).transpose()?, ..self })
    }

    /// Fixes what the edit started from, secrets included, so that planning it again makes the same changes.
    pub fn settle_base(&mut self, live: &TableConfig) {
        if self.policy.is_some() {
            self.base = Some(TableConfig(secrets::unmask(&self.base.as_ref().unwrap_or(live).0, &live.0)));
        }
    }

    /// `live` with the edit made to it. Each mask is filled from the saved tier of the same name.
    pub fn config(&self, live: &TableConfig) -> Merged<TableConfig> {
        let Some(tiers) = &self.policy else { return Merged { value: live.clone(), conflicts: Vec::new() } };
        let unmasked = |tier: &Value| {
            let saved = items(&live.0["tierConfigs"]).find(|saved| saved["name"] == tier["name"]);
            secrets::unmask(tier, saved.unwrap_or(&Value::Null))
        };
        let base = self.base.as_ref().unwrap_or(live);
        let overrides = self.overrides.clone().unwrap_or_else(|| policy::overrides(base));
        let edited = policy::applied(base, &items(tiers).map(unmasked).collect(), &overrides);
        let Merged { value, conflicts } = merge(&base.0, &edited.0, &live.0);
        Merged { value: TableConfig(value), conflicts }
    }
}

pub struct TiersSnapshot {
    pub picture: Arc<Picture>,
    pub table: Arc<Table>,
    /// As the controller gives it, with its secrets.
    pub config: TableConfig,
    pub validation: Seen<Validation>,
    pub servers: BTreeMap<String, ServerFacts>,
    /// How often Pinot's relocator runs, in milliseconds, if it does.
    pub relocator: Seen<Option<i64>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TiersDetail {
    pub cluster: String,
    pub table: String,
    /// The instant from which ages were counted.
    pub as_of: Time,
    /// Masked, before and after.
    pub config: Option<DocumentDiff>,
    pub portions: Vec<Portion>,
    /// For a small table, the tier of each finished segment. Absent is the default one.
    pub segments: BTreeMap<String, Option<String>>,
    /// The portions after so many days.
    pub forecast: BTreeMap<u32, Vec<Portion>>,
    pub first_overflow: Option<(u32, Volume)>,
    pub assumptions: String,
    /// As they are sent to Pinot.
    pub options: Options,
    pub wave: u32,
    /// An estimate.
    pub outlook: Outlook,
}

pub fn outline(intent: &TiersIntent) -> Planned<TiersDetail> {
    let TiersIntent { cluster, table, .. } = intent.clone();
    let title = match &intent.policy {
        None => format!("Move {table} to its tiers on {cluster}"),
        Some(policy) if *policy == json!([]) => format!("Remove the tiers of {table} on {cluster}"),
        Some(_) => format!("Change the tiers of {table} on {cluster}"),
    };
    let locks = vec![Lock::write_table(&cluster, split_table_name(&table).0)];
    let review = Review { title, clusters: vec![cluster.clone()], locks, ..Review::default() };
    Planned {
        review,
        detail: TiersDetail { cluster, table, wave: intent.wave(), ..TiersDetail::default() },
        assumptions: Vec::new(),
    }
}

pub fn plan(seen: &TiersSnapshot, intent: &TiersIntent, now: Time) -> Planned<TiersDetail> {
    let mut plan = outline(intent);
    let Merged { value: wanted, conflicts } = intent.config(&seen.config);
    let diff = DocumentDiff::new("Config", &seen.config.0, &wanted.0, |_| "Your edit".to_owned());
    let mut found = config_findings(seen, &wanted, &diff);
    found.extend(conflict(&conflicts));
    plan.review.steps = steps(intent, !diff.changes.is_empty());
    plan.assumptions = vec![Assumption::new(format!("The config of {}", intent.table), seen.config.0.clone())];
    plan.detail.config = Some(diff);
    if let Err(blocker) = foresee(&mut plan.detail, &mut found, seen, intent, &wanted, now) {
        found.push(*blocker);
    }
    if found.iter().any(|finding| finding.level == Level::Blocker && !finding.is(Code::TiersRejected)) {
        // Pinot would only repeat it, less clearly.
        found.retain(|finding| !finding.is(Code::TiersRejected));
    }
    found.extend(relocator(&seen.relocator).filter(|_| wanted.0["tierConfigs"].get(0).is_some()));
    plan.review.checks = moves::reviewed(found, !plan.detail.outlook.tables.is_empty());
    plan
}

fn foresee(
    detail: &mut TiersDetail,
    found: &mut Vec<Finding>,
    seen: &TiersSnapshot,
    intent: &TiersIntent,
    wanted: &TableConfig,
    now: Time,
) -> Result<(), Box<Finding>> {
    let TiersSnapshot { picture, table, servers, .. } = seen;
    let policy = Policy::of(wanted).map_err(lint::invalid)?;
    let summary = Summary::of(picture, table, servers, &policy, now)
        .map_err(|unread| Finding::unreadable(&intent.cluster, &unread))?;
    found.extend(lint::lint(&summary, &policy));
    found.extend(lint::moved_directories(&Policy::of(&seen.config).unwrap_or_default(), &policy));
    if summary.itemised {
        for cohort in summary.cohorts.iter().take(MOST_LISTED) {
            if let Ok(tier) = policy.select(&cohort.name, cohort.age) {
                detail.segments.insert(cohort.name.clone(), tier.map(|at| policy.tiers[at].name.clone()));
            }
        }
    }
    detail.as_of = now;
    detail.portions = summary.portions(&policy, 0);
    detail.assumptions = summary.assumptions();
    detail.forecast = [30, 90, MAX_DAYS].map(|days| (days, summary.portions(&policy, days))).into();
    detail.first_overflow = summary.first_overflow(&policy, &BTreeMap::new());
    // Only a dedup table must have its consuming segments moved along.
    detail.options = intent
        .options
        .with(options::UPDATE_TIER, true)
        .with(options::CONSUMING, summary.upsert || summary.dedup_millis.is_some());
    if found.iter().all(|finding| finding.level != Level::Blocker) {
        let preview = estimate::placement(picture, table, &policy, &summary.home_tag, now);
        let (outlook, findings) = moves::check_table(picture, table, &preview, &detail.options);
        let disks = servers.iter().filter_map(|(id, facts)| Some((id.clone(), facts.disk?))).collect();
        detail.outlook = Outlook::of(picture, Vec::from_iter(outlook), &disks);
        found.extend(findings.into_iter().chain(moves::check_disks(&detail.outlook, &detail.options)));
        if summary.replication == 1 && found.iter().all(|finding| !finding.is(Code::RebalanceDowntime)) {
            found.extend(lint::one_replica(&table.name, &summary, &policy));
        }
    }
    Ok(())
}

fn config_findings(seen: &TiersSnapshot, wanted: &TableConfig, diff: &DocumentDiff) -> Vec<Finding> {
    let masks = secrets::masked_paths(&wanted.0);
    let rejected = |why: &str| Finding::blocker(Code::TiersRejected, "Pinot does not accept the config").because(why);
    let validity = match &seen.validation {
        _ if diff.changes.is_empty() => None,
        _ if !masks.is_empty() => Some(lint::invalid(format!(
            "No saved secret can fill the mask at {}. Type the real value.",
            words::list(masks)
        ))),
        Ok(Validation::Accepted { unrecognised }) => dropped_keys(unrecognised, wanted),
        Ok(Validation::Rejected(why)) | Err(Unread { reason: why, .. }) => Some(rejected(why)),
    };
    let overrides = diff.changes.iter().any(|change| change.path.contains("tierOverwrites")).then(|| {
        Finding::note(Code::TiersOverrides, "Index overrides apply when a replica is next loaded").because(
            "A replica that changes neither its server nor its directory keeps its indexes until it is reloaded.",
        )
    });
    validity.into_iter().chain(overrides).collect()
}

/// Of the settings that Pinot does not know, those of the policy. Each is a JSON pointer.
fn dropped_keys(unrecognised: &[String], wanted: &TableConfig) -> Option<Finding> {
    let mut keys = BTreeSet::new();
    for (_, below) in unrecognised.iter().filter_map(|pointer| pointer.split_once("/tierConfigs/")) {
        // Pinot also lists the settings that it knows, if they are null.
        let has_value = wanted.0["tierConfigs"].pointer(&format!("/{below}")).is_some_and(|value| !value.is_null());
        keys.extend(below.split('/').nth(1).filter(|_| has_value));
    }
    (!keys.is_empty()).then(|| {
        Finding::warning(Code::TiersDroppedKeys, format!("A tier has no setting {}", words::list(&keys)))
            .because("Pinot would drop it without a word.")
            .remedy("Correct its spelling, or remove it.")
            .about(keys)
    })
}

/// Says when Pinot moves data on its own, which no schedule of Decant's holds back.
pub fn relocator(period: &Seen<Option<i64>>) -> Option<Finding> {
    let often = match period {
        Ok(period) => format!("It runs every {}", words::duration((*period)?.unsigned_abs() / 1000)),
        Err(_) => "Its setting cannot be read. By default it runs every hour".to_owned(),
    };
    Some(
        Finding::note(Code::TiersRelocator, "Pinot's own relocator moves segments at any time")
            .because(format!("{often}, and knows nothing of maintenance windows."))
            .remedy(
                "To leave the moves to Decant, set controller.segment.relocator.frequencyPeriod=0s on the controllers.",
            ),
    )
}

fn steps(intent: &TiersIntent, saves: bool) -> Vec<Step> {
    let cluster = &intent.cluster;
    let table = split_table_name(&intent.table).0;
    let mut steps = Vec::new();
    if saves {
        let call = Call::write(cluster, format!("PUT /tables/{table}"));
        steps.push(Step::new(TiersStep::Save, "Save the config, unless it has changed meanwhile", [call]));
    }
    let look = Call::read(cluster, format!("GET /segments/{table}/tiers"));
    let reload = Call::write(cluster, format!("POST /segments/{table}/reload?instanceToSegmentsMap"));
    let reload_title = format!("Move between directories, {} at a time", count(intent.wave(), "replica"));
    steps.extend([
        Step::new(TiersStep::Move, "Set target tiers, and move replicas between servers", moves::calls(cluster, table)),
        Step::new(TiersStep::Reload, reload_title, [look.clone(), reload]),
        Step::verify(
            "Verify the tier, server and directory of every replica, and the answers",
            [look, Call::read(cluster, "POST /query/sql")],
        ),
    ]);
    steps
}

#[cfg(test)]
mod tests;

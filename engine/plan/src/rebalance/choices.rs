//! The usual ways to rebalance one table, side by side.

use serde::{Deserialize, Serialize};

use super::{RebalanceIntent, RebalanceSnapshot, explain};
use crate::{
    checks::moves::{Outlook, ServerImpact, check_disks, check_table},
    finding::Level,
    model::{
        Options, Preview,
        options::{BATCH, BOOTSTRAP, DOWNTIME, LOW_DISK},
    },
    picture::Table,
};

/// Above this, the other choices cost a noticeable time, and wait until they are asked for.
const MOST_SEGMENTS_UNASKED: usize = 20_000;
/// A server that is sent more than this at once is busy loading for long, while its segments are a replica short.
const CALM_BATCH: u64 = 200;
const SUGGESTED_STEPS: u64 = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub name: String,
    pub options: Options,
    pub adds: u64,
    pub bytes: Option<u64>,
    pub steps: Option<u64>,
    pub fewest_serving: Option<u32>,
    /// The most that any server holds on the way.
    pub peak_bytes: u64,
    pub even: bool,
    pub blocked: bool,
    /// Why it is the one to take, if it is.
    pub recommended: Option<String>,
}

/// The options of the second dry run that a comparison needs, unless there is to be none.
pub fn alternatives(intent: &RebalanceIntent, table: &Table) -> Option<Options> {
    let small = table.segments.as_ref().is_ok_and(|segments| segments.len() <= MOST_SEGMENTS_UNASKED);
    (intent.table.is_some() && (small || intent.compare))
        .then(|| intent.options.with(BOOTSTRAP, !intent.options.flag(BOOTSTRAP)))
}

pub(super) fn compare(seen: &RebalanceSnapshot, table: &Table, own: &Preview, intent: &RebalanceIntent) -> Vec<Choice> {
    let Some(other) = &seen.other_preview else { return Vec::new() };
    let (kept, afresh) = if intent.options.flag(BOOTSTRAP) { (other, own) } else { (own, other) };
    let (kept, afresh) = (Ok(kept.clone()), Ok(afresh.clone()));
    let weigh = |name: &str, options: Options| {
        let preview = if options.flag(BOOTSTRAP) { &afresh } else { &kept };
        let (outlook, findings) = check_table(&seen.picture, table, preview, &options);
        let (even, steps) =
            outlook.as_ref().map(|own| (explain::spread(&seen.picture, table, own).is_none(), own.steps))?;
        let outlook = Outlook::of(&seen.picture, Vec::from_iter(outlook), &seen.disks);
        let most = |of: fn(&ServerImpact) -> u64| outlook.servers.iter().map(of).max().unwrap_or(0);
        let choice = Choice {
            name: name.to_owned(),
            blocked: findings.iter().chain(&check_disks(&outlook, &options)).any(|one| one.level == Level::Blocker),
            adds: outlook.adds,
            bytes: outlook.bytes,
            fewest_serving: outlook.fewest_serving,
            peak_bytes: most(|one| one.peak_bytes),
            recommended: None,
            options,
            steps,
            even,
        };
        Some((choice, most(|one| one.adds.replicas)))
    };
    let plain = [BOOTSTRAP, DOWNTIME, LOW_DISK]
        .iter()
        .fold(intent.options.with(BATCH, -1), |options, name| options.with(name, false));
    let Some((default, busiest)) = weigh("Default", plain.clone()) else { return Vec::new() };
    let asked = u64::try_from(intent.options.number(BATCH)).ok();
    let batch = asked.unwrap_or(busiest.div_ceil(SUGGESTED_STEPS).clamp(1, CALM_BATCH));
    let others = [
        weigh("Low disk", plain.with(LOW_DISK, true)),
        weigh(&format!("Batches of {batch}"), plain.with(BATCH, batch)),
        weigh("Bootstrap", plain.with(BOOTSTRAP, true)),
        weigh("Downtime", plain.with(DOWNTIME, true)),
    ];
    let mut choices: Vec<Choice> =
        [default].into_iter().chain(others.into_iter().flatten().map(|(choice, _)| choice)).collect();
    if choices.iter().all(|choice| choice.options != intent.options) {
        choices.extend(weigh("Your options", intent.options.clone()).map(|(choice, _)| choice));
    }
    recommend(&mut choices, busiest);
    choices
}

fn recommend(choices: &mut [Choice], busiest: u64) {
    let default = choices[0].clone();
    let reason = |choice: &Choice| {
        let options = &choice.options;
        Some(match () {
            () if choice.blocked => return None,
            () if options.flag(DOWNTIME) => (5, "It is the only one that can run."),
            () if options.flag(BOOTSTRAP) && choice.even && !default.even && choice.fewest_serving != Some(0) => {
                (0, "It ends even, which the default does not.")
            }
            () if options.number(BATCH) > 0 && busiest > CALM_BATCH => {
                (1, "It spares a server from loading everything at once.")
            }
            () if *choice == default => (2, "It moves the least, in the fewest steps that keep the floor."),
            () if options.flag(BOOTSTRAP) => (4, "It can run, which the default cannot."),
            () => (3, "It fits on the disks, which the default does not."),
        })
    };
    let best =
        choices.iter_mut().filter_map(|choice| Some((reason(choice)?, choice))).min_by_key(|((rank, _), _)| *rank);
    if let Some(((_, why), choice)) = best {
        choice.recommended = Some(why.to_owned());
    }
}

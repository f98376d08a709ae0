//! The usual ways to rebalance one table, side by side.

use serde::{Deserialize, Serialize};

use super::{RebalanceIntent, RebalanceSnapshot, explain};
use crate::{
    checks::moves::{Outlook, check_disks, check_table},
    finding::Level,
    model::{
        Options, Preview,
        options::{BATCH, BOOTSTRAP, DOWNTIME, LOW_DISK},
    },
    picture::Table,
    seen::Seen,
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

pub(super) fn compare(
    seen: &RebalanceSnapshot,
    table: &Table,
    preview: &Preview,
    intent: &RebalanceIntent,
) -> Vec<Choice> {
    let Some(other_preview) = &seen.other_preview else { return Vec::new() };
    let previews = [Ok(preview.clone()), Ok(other_preview.clone())];
    let weigh = |name: &str, options: Options| {
        let is_other = options.flag(BOOTSTRAP) != intent.options.flag(BOOTSTRAP);
        weigh(seen, table, &previews[usize::from(is_other)], name, options)
    };
    let plain = intent.options.with(BATCH, -1).with(BOOTSTRAP, false).with(DOWNTIME, false).with(LOW_DISK, false);
    let Some((default, most_adds)) = weigh("Default", plain.clone()) else { return Vec::new() };
    let suggested_batch = most_adds.div_ceil(SUGGESTED_STEPS).clamp(1, CALM_BATCH);
    let batch = u64::try_from(intent.options.number(BATCH)).unwrap_or(suggested_batch);
    let others = [
        weigh("Low disk", plain.with(LOW_DISK, true)),
        weigh(&format!("Batches of {batch}"), plain.with(BATCH, batch)),
        weigh("Bootstrap", plain.with(BOOTSTRAP, true)),
        weigh("Downtime", plain.with(DOWNTIME, true)),
    ];
    let mut choices = vec![default];
    choices.extend(others.into_iter().flatten().map(|(choice, _)| choice));
    if choices.iter().all(|choice| choice.options != intent.options) {
        choices.extend(weigh("Your options", intent.options.clone()).map(|(choice, _)| choice));
    }
    recommend(&mut choices, most_adds);
    choices
}

/// Also returns the most replicas that any server would receive.
fn weigh(
    seen: &RebalanceSnapshot,
    table: &Table,
    preview: &Seen<Preview>,
    name: &str,
    options: Options,
) -> Option<(Choice, u64)> {
    let (table_outlook, mut findings) = check_table(&seen.picture, table, preview, &options);
    let table_outlook = table_outlook?;
    let even = explain::spread(&seen.picture, table, &table_outlook).is_none();
    let steps = table_outlook.steps;
    let outlook = Outlook::of(&seen.picture, vec![table_outlook], &seen.disks);
    findings.extend(check_disks(&outlook, &options));
    let choice = Choice {
        name: name.to_owned(),
        blocked: findings.iter().any(|finding| finding.level == Level::Blocker),
        adds: outlook.adds,
        bytes: outlook.bytes,
        fewest_serving: outlook.fewest_serving,
        peak_bytes: outlook.servers.iter().map(|server| server.peak_bytes).max().unwrap_or(0),
        recommended: None,
        options,
        steps,
        even,
    };
    Some((choice, outlook.servers.iter().map(|server| server.adds.replicas).max().unwrap_or(0)))
}

/// The first choice is the default.
fn recommend(choices: &mut [Choice], most_adds: u64) {
    let default = choices[0].clone();
    let possible = choices.iter_mut().filter(|choice| !choice.blocked);
    if let Some(best) = possible.min_by_key(|choice| merit(choice, &default, most_adds).0) {
        best.recommended = Some(merit(best, &default, most_adds).1.to_owned());
    }
}

/// Its rank, of which the lowest is best, and why it would be the one to take.
fn merit(choice: &Choice, default: &Choice, most_adds: u64) -> (u8, &'static str) {
    let options = &choice.options;
    if options.flag(DOWNTIME) {
        (5, "It is the only one that can run.")
    } else if options.flag(BOOTSTRAP) && choice.even && !default.even && choice.fewest_serving != Some(0) {
        (0, "It ends even, which the default does not.")
    } else if options.number(BATCH) > 0 && most_adds > CALM_BATCH {
        (1, "It spares a server from loading everything at once.")
    } else if choice == default {
        (2, "It moves the least, in the fewest steps that keep the floor.")
    } else if options.flag(BOOTSTRAP) {
        (4, "It can run, which the default cannot.")
    } else {
        (3, "It fits on the disks, which the default does not.")
    }
}

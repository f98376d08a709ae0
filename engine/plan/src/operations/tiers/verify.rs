//! Which replicas to reload next, and whether a policy has been carried out.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::{Auditor, Fit, Policy, policy::overrides};
use crate::{
    Time,
    diff::differing_paths,
    model::{ServerFacts, TableConfig},
    picture::Directory,
    receipt::{Check, Outcome},
    secrets::mask,
    seen::Seen,
    words::{self, count},
};

/// The names of one server's segments travel in a URL.
const MOST_PER_SERVER: usize = 25;

/// For each server, its replicas in the wrong directory.
pub type Misplaced = BTreeMap<String, Vec<String>>;

impl Auditor<'_> {
    /// A reload puts a replica into the directory of its recorded tier.
    pub fn misplaced(&self, now: Time) -> Seen<Misplaced> {
        let policy = self.policy()?;
        let mut misplaced = Misplaced::new();
        self.each(&policy, now, |_, judged| {
            let recorded_well = judged.recorded.is_none_or(|tier| policy.position(tier).is_some());
            if recorded_well && matches!(judged.placement, Fit::WrongDirectory | Fit::Stranded) {
                misplaced.entry(judged.server.to_owned()).or_default().push(judged.segment.to_owned());
            }
        })?;
        Ok(misplaced)
    }

    /// Target tiers were written between `began` and `now`. Pinot passes over the `hidden` segments.
    pub fn checks(&self, began: Time, now: Time, hidden: &HashSet<String>) -> Seen<Vec<Check>> {
        let policy = self.policy()?;
        let mut replicas = 0_u64;
        let mut tiers = Vec::new();
        let mut servers = Vec::new();
        let mut directories = Vec::new();
        let mut unknown = Vec::new();
        self.each(&policy, now, |segments, judged| {
            let facts = segments.facts(judged.at);
            let facts = facts.as_ref();
            let late =
                facts.and_then(|facts| facts.arrived_millis.get()).is_some_and(|at| at > began.timestamp_millis());
            if late || hidden.contains(judged.segment) {
                return;
            }
            replicas += 1;
            let age_then = facts.and_then(|facts| facts.end_millis.get()).map(|end| began.timestamp_millis() - end);
            // A segment only grows older, so it may be on any tier that it has been due on since.
            let since = policy.select(judged.segment, age_then).ok().map(|tier| tier.unwrap_or(policy.tiers.len()));
            let recorded = judged.recorded.map_or(Some(policy.tiers.len()), |name| policy.position(name));
            let replica = || format!("{} on {}", judged.segment, judged.server);
            match judged.placement {
                Fit::Unknown if facts.is_none() || *judged.directory == Directory::Unknown => unknown.push(replica()),
                _ if recorded.is_none() || !(judged.due..=since).contains(&recorded) => {
                    tiers.push(judged.segment.to_owned())
                }
                Fit::WrongServer => servers.push(replica()),
                Fit::WrongDirectory | Fit::Stranded => directories.push(replica()),
                _ => {}
            }
        })?;
        tiers.dedup();
        let all = format!("All {}", count(replicas, "replica"));
        let judge = |name: &str, expected: &str, wrong: &[String]| match wrong {
            [] => Check::that(name, expected).is(Outcome::Passed, &all),
            _ => Check::that(name, expected).is(Outcome::Failed, format!("Not {}", words::list(wrong))),
        };
        let mut in_directories = judge("Directories", "Each replica is in its tier's directory", &directories);
        if directories.is_empty() && !unknown.is_empty() {
            in_directories.outcome = Outcome::Unknown;
            in_directories.found = format!("No word on {}", words::list(unknown));
        }
        let by_tier = |facts: &ServerFacts| facts.directories.as_ref().is_none_or(|settings| settings.by_tier);
        if in_directories.outcome == Outcome::Passed && !self.servers.is_empty() && !self.servers.values().any(by_tier)
        {
            in_directories.found = "These servers keep every tier in one directory".to_owned();
        }
        Ok(vec![
            judge("Target tiers", "Each segment's record names the tier that the policy selects", &tiers),
            judge("Servers", "Each replica is on a server with its tier's tag", &servers),
            in_directories,
        ])
    }
}

/// Whether the config `live` has the policy and the overrides of `planned`, which is masked.
/// Pinot drops the keys that it does not know, so those cannot count.
pub fn has_policy(live: &TableConfig, planned: &Value) -> bool {
    let live = TableConfig(mask(&live.0));
    let planned = TableConfig(planned.clone());
    Policy::of(&live) == Policy::of(&planned)
        && differing_paths(&json!(overrides(&planned)), &json!(overrides(&live))).is_empty()
}

/// At most `size` replicas, taken from the servers in turn, and never two of one segment.
pub fn next_wave(misplaced: &Misplaced, size: usize) -> Misplaced {
    let mut wave = Misplaced::new();
    let mut taken = HashSet::new();
    let mut queues: Vec<_> = misplaced.iter().map(|(server, segments)| (server, segments.iter())).collect();
    for _ in 0..MOST_PER_SERVER {
        for (server, queue) in &mut queues {
            if taken.len() < size
                && let Some(segment) = queue.find(|segment| taken.insert(*segment))
            {
                wave.entry((*server).clone()).or_default().push(segment.clone());
            }
        }
    }
    wave
}

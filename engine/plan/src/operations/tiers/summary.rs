//! All that judging a policy needs to know about a table and its servers, small enough to send to a browser.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Policy, Selector};
use crate::{
    Time,
    model::{Directories, InstanceState, ServerFacts, TableConfig, millis},
    picture::{Picture, Segments, Table},
    seen::Seen,
    tags,
};

pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;
/// A larger table is summed up by the hour for two weeks, and by the day before that.
const MOST_NAMED: usize = 500;
const HOURLY_UP_TO: i64 = 14 * DAY;
const RATE_BASIS: i64 = 7 * DAY;

/// Finished segments of about one age. It is sent to the browser as an array, which is less than half the size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "PackedCohort", into = "PackedCohort")]
pub struct Cohort {
    /// The greatest among them. Absent if they have no end time.
    pub age: Option<i64>,
    pub segments: u64,
    pub bytes: u64,
    /// Of a segment that is a cohort by itself, and else empty.
    pub name: String,
}

type PackedCohort = (Option<i64>, u64, u64, String);

impl From<PackedCohort> for Cohort {
    fn from((age, segments, bytes, name): PackedCohort) -> Self {
        Self { age, segments, bytes, name }
    }
}

impl From<Cohort> for PackedCohort {
    fn from(cohort: Cohort) -> Self {
        (cohort.age, cohort.segments, cohort.bytes, cohort.name)
    }
}

/// Servers with the same tags and the same directories, which therefore hold alike.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerGroup {
    pub first: String,
    pub tags: Vec<String>,
    pub servers: u32,
    pub live: u32,
    pub directories: Option<Directories>,
    /// The most of this table that the tightest of them can hold in its default directory.
    pub capacity: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub as_of: Time,
    pub replication: u32,
    pub retention_millis: Option<i64>,
    pub upsert: bool,
    /// For a dedup table, for how long it remembers a key. 0 is for ever.
    pub dedup_millis: Option<i64>,
    /// Where the default tier is.
    pub home_tag: String,
    pub cohorts: Vec<Cohort>,
    /// Whether every segment is a cohort of its own.
    pub itemised: bool,
    /// Ages that no cohort straddles, beside whole hours and days.
    boundaries: Vec<i64>,
    /// Finished segments whose record is missing or unreadable.
    pub unread: u64,
    pub bytes_a_day: Option<u64>,
    pub groups: Vec<ServerGroup>,
}

fn grain(age: i64) -> i64 {
    if age <= HOURLY_UP_TO { HOUR } else { DAY }
}

/// The tag of the servers that finished segments are on when no tier takes them.
pub(super) fn home_tag(config: &TableConfig, table: &Table) -> String {
    let uses =
        tags::of_servers(&super::policy::applied(config, &serde_json::json!([]), &Default::default()), table.kind);
    let serving = |purpose: &str| uses.iter().find(|used| used.purpose.to_lowercase().contains(purpose));
    let found = ["completed", "offline instance", "consuming", "tenant"].into_iter().find_map(serving);
    found.map(|used| used.tag.clone()).unwrap_or_default()
}

impl Summary {
    /// It is exact for `policy`, whatever the table's size.
    pub fn of(
        picture: &Picture,
        table: &Table,
        servers: &BTreeMap<String, ServerFacts>,
        policy: &Policy,
        now: Time,
    ) -> Seen<Self> {
        let config = table.config.clone()?;
        let segments = table.segments.clone()?;
        let mut summary = Self {
            as_of: now,
            replication: config.replication(table.kind),
            retention_millis: config.retention_millis(table.kind),
            upsert: config.is_upsert(),
            dedup_millis: config.is_dedup().then(|| dedup_millis(&config, table)),
            home_tag: home_tag(&config, table),
            itemised: segments.len() <= MOST_NAMED,
            boundaries: policy.tiers.iter().filter_map(|tier| tier.age()).collect(),
            groups: groups(picture, &segments, servers),
            ..Self::default()
        };
        summary.gather(&segments, policy);
        summary.bytes_a_day = summary.recent_rate();
        Ok(summary)
    }

    fn gather(&mut self, segments: &Segments, policy: &Policy) {
        let mut listed = BTreeSet::new();
        for tier in &policy.tiers {
            if let Selector::Listed(names) = &tier.selector {
                listed.extend(names.iter().map(String::as_str));
            }
        }
        let mut summed = BTreeMap::<_, Cohort>::new();
        for (at, name) in segments.layout().names().iter().enumerate() {
            let Some(facts) = segments.facts(at) else {
                self.unread += 1;
                continue;
            };
            if !facts.status.is_complete() {
                continue;
            }
            let age = facts.end_millis.get().map(|end| self.as_of.timestamp_millis() - end);
            let bytes = facts.bytes.count().unwrap_or(0);
            if self.itemised || listed.contains(name) {
                self.cohorts.push(Cohort { age, segments: 1, bytes, name: name.to_owned() });
                continue;
            }
            let cohort = summed.entry(age.map(|age| self.age_group(age))).or_default();
            cohort.age = cohort.age.max(age);
            cohort.segments += 1;
            cohort.bytes = cohort.bytes.saturating_add(bytes);
        }
        self.cohorts.extend(summed.into_values());
    }

    /// Equal for two ages in the same hour or day, unless a tier's boundary lies between them.
    fn age_group(&self, age: i64) -> (i64, i64, usize) {
        let boundaries_passed = self.boundaries.iter().filter(|limit| age > **limit).count();
        (grain(age), (age - 1).div_euclid(grain(age)), boundaries_passed)
    }

    /// Absent unless the table holds at least an hour of data.
    fn recent_rate(&self) -> Option<u64> {
        let oldest = self.cohorts.iter().filter_map(|cohort| cohort.age).max()?;
        if oldest < HOUR {
            return None;
        }
        let basis = oldest.min(RATE_BASIS);
        let recent = self.cohorts.iter().filter(|cohort| cohort.age.is_some_and(|age| age <= basis));
        Some((recent.map(|cohort| cohort.bytes as f64).sum::<f64>() * DAY as f64 / basis as f64) as u64)
    }

    /// Whether the cohorts are fine enough to count this policy's segments exactly.
    pub fn is_exact_for(&self, policy: &Policy) -> bool {
        let known = |name: &String| name == "*" || self.cohorts.iter().any(|cohort| cohort.name == *name);
        self.itemised
            || policy.tiers.iter().all(|tier| match &tier.selector {
                Selector::OlderThan(age) => age % grain(*age) == 0 || self.boundaries.contains(age),
                Selector::Listed(names) => names.iter().all(known),
            })
    }

    pub fn with_tag<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a ServerGroup> {
        self.groups.iter().filter(move |group| group.tags.iter().any(|candidate| candidate == tag))
    }

    pub fn servers_with(&self, tag: &str) -> u32 {
        self.with_tag(tag).map(|group| group.servers).sum()
    }
}

/// The time to live is in the unit of the table's time column.
fn dedup_millis(config: &TableConfig, table: &Table) -> i64 {
    let ttl = &config.0["dedupConfig"]["metadataTTL"];
    let ttl = ttl.as_f64().or_else(|| ttl.as_str()?.parse().ok()).unwrap_or(0.0) as i64;
    let columns = table.schema.iter().filter_map(|schema| schema["dateTimeFieldSpecs"].as_array()).flatten();
    let column = columns.into_iter().find(|column| column["name"] == config.0["segmentsConfig"]["timeColumnName"]);
    let parts = || column.and_then(|column| column["format"].as_str()).unwrap_or_default().split([':', '|']);
    let size = parts().find_map(|part| part.parse::<i64>().ok()).unwrap_or(1);
    parts().find_map(|unit| millis(ttl.saturating_mul(size), unit)).unwrap_or(ttl)
}

fn groups(picture: &Picture, segments: &Segments, servers: &BTreeMap<String, ServerFacts>) -> Vec<ServerGroup> {
    let mut groups = BTreeMap::<_, ServerGroup>::new();
    for server in picture.servers() {
        let ServerFacts { disk, directories } = servers.get(&server.id).cloned().unwrap_or_default();
        let held =
            segments.layout().server_position(&server.id).map_or(0, |at| segments.shares[usize::from(at)].amount.bytes);
        let capacity = disk.map(|disk| (disk.total / 10 * 9 + held).saturating_sub(disk.used));
        let tags = Vec::from_iter(BTreeSet::from_iter(server.tags.iter().cloned()));
        let first = || ServerGroup {
            first: server.id.clone(),
            tags: tags.clone(),
            directories: directories.clone(),
            capacity,
            ..Default::default()
        };
        let group = groups.entry((tags.clone(), directories.clone())).or_insert_with(first);
        group.servers += 1;
        group.live += u32::from(server.state() == InstanceState::Live);
        group.capacity = group.capacity.into_iter().chain(capacity).min();
    }
    groups.into_values().collect()
}

//! How much each tier and each server holds, now or on a day to come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Policy, Selector, ServerGroup, Summary, Tier, summary::DAY};
use crate::{
    model::Directories,
    words::{self, bytes, count},
};

pub const MAX_DAYS: u32 = 365;

/// One tier's part of the table, counted once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    /// Absent for the default tier.
    pub tier: Option<String>,
    pub tag: String,
    /// Of those that exist now.
    pub segments: u64,
    pub bytes: u64,
}

/// A directory on each server of one group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub label: String,
    /// On each of those servers.
    pub bytes: u64,
    pub capacity: Option<u64>,
}

impl Directories {
    /// Whether the server keeps this tier in a directory of its own.
    pub fn separates(&self, tier: &Tier) -> bool {
        self.by_tier && (tier.data_dir.is_some() || self.has_tier(&tier.name))
    }
}

impl ServerGroup {
    fn label(&self) -> String {
        if self.servers == 1 { self.first.clone() } else { format!("{} and {} like it", self.first, self.servers - 1) }
    }

    fn separates(&self, tier: &Tier) -> bool {
        self.directories.as_ref().map_or(tier.data_dir.is_some(), |settings| settings.separates(tier))
    }
}

impl Summary {
    /// The policy's tiers in order, then the default one, as they will be in so many days.
    pub fn portions(&self, policy: &Policy, days: u32) -> Vec<Portion> {
        let tiers = policy.tiers.iter().map(|tier| (Some(tier.name.clone()), tier.tag.clone()));
        let mut portions: Vec<Portion> = tiers
            .chain([(None, self.home_tag.clone())])
            .map(|(tier, tag)| Portion { tier, tag, ..Portion::default() })
            .collect();
        let ahead = i64::from(days) * DAY;
        let default = policy.tiers.len();
        let kept = self.retention_millis.filter(|_| days > 0).unwrap_or(i64::MAX);
        for cohort in &self.cohorts {
            let age = cohort.age.map(|age| age + ahead);
            if age.is_none_or(|age| age <= kept) {
                let portion = &mut portions[policy.select(&cohort.name, age).ok().flatten().unwrap_or(default)];
                portion.segments += cohort.segments;
                portion.bytes += cohort.bytes;
            }
        }
        // What arrives meanwhile has every age up to `ahead`. Each tier takes the oldest part that is left.
        let mut oldest = ahead.min(kept);
        for (at, portion) in portions.iter_mut().enumerate() {
            let youngest = match policy.tiers.get(at).map(|tier| &tier.selector) {
                Some(Selector::OlderThan(age)) => (*age).clamp(0, oldest),
                Some(Selector::Listed(names)) if !names.contains("*") => oldest,
                _ => 0,
            };
            portion.bytes += (self.bytes_a_day.unwrap_or(0) as f64 * (oldest - youngest) as f64 / DAY as f64) as u64;
            oldest = youngest;
        }
        portions
    }

    /// `entered` gives capacities by a volume's label, in place of what the servers say.
    pub fn volumes(&self, policy: &Policy, portions: &[Portion], entered: &BTreeMap<String, u64>) -> Vec<Volume> {
        let mut volumes: Vec<Volume> = Vec::new();
        for (at, portion) in portions.iter().enumerate().rev() {
            let each = portion.bytes.saturating_mul(self.replication.into())
                / u64::from(self.servers_with(&portion.tag).max(1));
            for group in self.with_tag(&portion.tag) {
                let (label, capacity) = match policy.tiers.get(at).filter(|tier| group.separates(tier)) {
                    Some(tier) => (format!("{}, directory of {}", group.label(), tier.name), None),
                    None => (group.label(), group.capacity),
                };
                match volumes.iter_mut().find(|volume| volume.label == label) {
                    Some(volume) => volume.bytes += each,
                    None => {
                        volumes.push(Volume { capacity: entered.get(&label).copied().or(capacity), label, bytes: each })
                    }
                }
            }
        }
        volumes
    }

    /// The first day on which a volume of known capacity is too small, with that volume.
    pub fn first_overflow(&self, policy: &Policy, entered: &BTreeMap<String, u64>) -> Option<(u32, Volume)> {
        let on = |days| self.volumes(policy, &self.portions(policy, days), entered);
        on(0).iter().find(|volume| volume.capacity.is_some())?;
        let overflows = |volume: &Volume| volume.capacity.is_some_and(|room| volume.bytes > room);
        (0..=MAX_DAYS).find_map(|days| Some((days, on(days).into_iter().find(overflows)?)))
    }

    pub fn assumptions(&self) -> String {
        let rate =
            self.bytes_a_day.map_or("no new data, since the table is too young to show a rate".to_owned(), |rate| {
                format!("{} of new data a day, as in the last week", bytes(rate))
            });
        let kept = self.retention_millis.map_or("no retention".to_owned(), |kept| {
            format!("a retention of {}", words::duration(kept.unsigned_abs() / 1000))
        });
        format!(
            "It assumes {rate}, {kept}, {} spread evenly, and other tables as they are. Sizes are the recorded ones, \
             which for pushed segments are compressed. A disk counts as full at 90%.",
            count(self.replication, "replica")
        )
    }
}

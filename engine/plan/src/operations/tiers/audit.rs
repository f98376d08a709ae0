//! Where each replica should be, against where it is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, Tier, summary::home_tag};
use crate::{
    Time,
    model::ServerFacts,
    picture::{Directory, Picture, ReplicaTiers, Segments, Table},
    seen::{Seen, Unread},
};

const MOST_LISTED: usize = 100;

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    /// Its record or its directory belongs to a tier that the policy no longer has. Pinot never corrects that.
    Stranded,
    /// The policy wants another tier than its record names.
    Due,
    WrongServer,
    WrongDirectory,
    Unknown,
    InPlace,
}

impl Fit {
    pub fn label(self) -> &'static str {
        match self {
            Self::Stranded => "Stranded",
            Self::Due => "Due to move",
            Self::WrongServer => "On the wrong server",
            Self::WrongDirectory => "In the wrong directory",
            Self::Unknown => "Unknown",
            Self::InPlace => "In place",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Misfit {
    pub segment: String,
    pub server: String,
    pub fit: Fit,
    /// Each is `default` for the default tier, and absent if unknown.
    pub due: Option<String>,
    pub recorded: Option<String>,
    pub directory: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TierStanding {
    pub tier: String,
    pub segments: u64,
    pub bytes: u64,
    pub replicas: BTreeMap<Fit, u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    pub table: String,
    /// By the tier that each segment is due on. The default one is last.
    pub tiers: Vec<TierStanding>,
    pub replicas: BTreeMap<Fit, u64>,
    /// The worst of those that are not in place.
    pub misfits: Vec<Misfit>,
}

impl Audit {
    pub fn count(&self, fit: Fit) -> u64 {
        self.replicas.get(&fit).copied().unwrap_or(0)
    }

    /// The replicas that applying the policy would move.
    pub fn to_move(&self) -> u64 {
        self.replicas.range(..Fit::Unknown).map(|(_, replicas)| replicas).sum()
    }
}

pub struct Auditor<'a> {
    pub picture: &'a Picture,
    pub table: &'a Table,
    pub servers: &'a BTreeMap<String, ServerFacts>,
    pub directories: Option<&'a ReplicaTiers>,
}

/// One replica of a finished segment.
pub struct Judged<'a> {
    pub at: usize,
    pub segment: &'a str,
    pub server: &'a str,
    /// Positions in the policy, where one past the end is the default tier.
    pub due: Option<usize>,
    pub recorded: Option<&'a str>,
    pub directory: &'a Directory,
    /// By the recorded tier, as if that were the one due.
    pub placement: Fit,
    pub fit: Fit,
}

impl Auditor<'_> {
    pub fn policy(&self) -> Seen<Policy> {
        Policy::of(self.table.config.as_ref().map_err(Clone::clone)?).map_err(Unread::because)
    }

    pub fn each(&self, policy: &Policy, now: Time, mut visit: impl FnMut(&Segments, Judged)) -> Seen<()> {
        let segments = self.table.segments.clone()?;
        let home = home_tag(&*self.table.config.clone()?, self.table);
        let layout = segments.layout();
        let default = policy.tiers.len();
        let tags: Vec<&String> = policy.tiers.iter().map(|tier| &tier.tag).chain([&home]).collect();
        let has_tags = |id: &String| {
            Vec::from_iter(
                tags.iter().map(|tag| self.picture.instances.get(id).is_some_and(|server| server.has_tag(tag))),
            )
        };
        let tagged: Vec<Vec<bool>> = layout.servers().iter().map(has_tags).collect();
        for (at, segment) in layout.names().iter().enumerate() {
            let facts = segments.facts(at);
            let facts = facts.as_ref();
            if facts.is_some_and(|facts| !facts.status.is_complete()) {
                continue;
            }
            let age = facts.and_then(|facts| facts.end_millis.get()).map(|end| now.timestamp_millis() - end);
            let due = facts.and_then(|_| policy.select(segment, age).ok()).map(|tier| tier.unwrap_or(default));
            let recorded = segments.tier(at);
            let position = recorded.map_or(Some(default), |name| policy.position(name));
            for replica in layout.replicas(at).iter().filter(|replica| replica.state.is_up()) {
                let server = layout.server(*replica);
                let directory = self.directories.map_or(&Directory::Unknown, |all| all.of(segment, server));
                let placement = match position {
                    _ if facts.is_none() => Fit::Unknown,
                    None => Fit::Stranded,
                    Some(position) if !tagged[usize::from(replica.server)][position] => Fit::WrongServer,
                    Some(position) => self.directory_fit(policy, policy.tiers.get(position), server, directory),
                };
                let by_policy =
                    due.map_or(Fit::Unknown, |due| if Some(due) == position { Fit::InPlace } else { Fit::Due });
                visit(
                    &segments,
                    Judged { at, segment, server, due, recorded, directory, placement, fit: placement.min(by_policy) },
                );
            }
        }
        Ok(())
    }

    /// A tier that has no directory on a server stays in the default one, and is reported as the default tier.
    fn directory_fit(&self, policy: &Policy, tier: Option<&Tier>, server: &str, found: &Directory) -> Fit {
        let settings = self.servers.get(server).and_then(|facts| facts.directories.as_ref());
        let apart =
            tier.is_some_and(|tier| settings.map_or(tier.data_dir.is_some(), |settings| settings.separates(tier)));
        match found {
            Directory::Tier(name) if tier.is_some_and(|tier| tier.name == *name) => Fit::InPlace,
            Directory::Tier(name) if policy.position(name).is_none() => Fit::Stranded,
            Directory::Tier(_) => Fit::WrongDirectory,
            Directory::Default if apart => Fit::WrongDirectory,
            Directory::Default => Fit::InPlace,
            Directory::Unknown if settings.is_some_and(|settings| !settings.by_tier) => Fit::InPlace,
            Directory::Unknown => Fit::Unknown,
        }
    }

    pub fn audit(&self, now: Time) -> Seen<Audit> {
        let policy = self.policy()?;
        let names: Vec<&str> = policy.tiers.iter().map(|tier| &*tier.name).chain(["default"]).collect();
        let tiers =
            names.iter().map(|name| TierStanding { tier: (*name).to_owned(), ..TierStanding::default() }).collect();
        let mut audit = Audit { table: self.table.name.clone(), tiers, ..Audit::default() };
        let mut last = None;
        self.each(&policy, now, |segments, replica| {
            let tier = &mut audit.tiers[replica.due.unwrap_or(names.len() - 1)];
            if last.replace(replica.at) != Some(replica.at) {
                tier.segments += 1;
                tier.bytes += segments.facts(replica.at).and_then(|facts| facts.bytes.count()).unwrap_or(0);
            }
            *tier.replicas.entry(replica.fit).or_default() += 1;
            let so_far = audit.replicas.entry(replica.fit).or_default();
            *so_far += 1;
            if replica.fit != Fit::InPlace && *so_far <= MOST_LISTED as u64 {
                audit.misfits.push(Misfit {
                    segment: replica.segment.to_owned(),
                    server: replica.server.to_owned(),
                    fit: replica.fit,
                    due: replica.due.map(|at| names[at].to_owned()),
                    recorded: segments.facts(replica.at).map(|_| replica.recorded.unwrap_or("default").to_owned()),
                    directory: match replica.directory {
                        Directory::Default => Some("default".to_owned()),
                        Directory::Tier(name) => Some(name.clone()),
                        Directory::Unknown => None,
                    },
                });
            }
        })?;
        audit.misfits.sort_by_key(|misfit| misfit.fit);
        audit.misfits.truncate(MOST_LISTED);
        Ok(audit)
    }
}

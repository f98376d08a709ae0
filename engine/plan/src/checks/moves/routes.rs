//! The difference between where a table's replicas are and where they should be.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Layout, LlcName, Replica},
    picture::Segments,
};

/// Few segments differ in their servers, so each set of servers is kept once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    /// Of both placements, sorted.
    pub servers: Vec<String>,
    /// Sorted positions in `servers`.
    pub sets: Vec<Vec<u16>>,
    /// Sorted by name.
    pub segments: Vec<Move>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub name: String,
    /// Positions in `sets`.
    pub from: u32,
    pub to: u32,
    pub bytes: u64,
}

impl Move {
    pub fn partition(&self) -> Option<u32> {
        LlcName::parse(&self.name).map(|name| name.partition)
    }
}

/// Estimates each segment's size on a server's disk.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    scale: f64,
    typical: f64,
}

impl Sizes {
    /// Records hold the sizes of archives, so they are scaled to the average that servers report, if any did.
    pub fn of(segments: &Segments, average_on_disk: Option<u64>) -> Self {
        let amount = segments.amount;
        let typical = amount.bytes as f64 / (amount.segments - amount.unmeasured).max(1) as f64;
        match average_on_disk.map(|average| average as f64) {
            Some(average) if typical == 0.0 => Self { scale: 1.0, typical: average },
            Some(average) => Self { scale: average / typical, typical },
            None => Self { scale: 1.0, typical },
        }
    }

    pub fn are_known(self) -> bool {
        self.typical > 0.0
    }

    pub fn bytes(self, segments: &Segments, at: usize) -> u64 {
        let recorded = segments.facts(at).and_then(|facts| facts.bytes.count());
        (recorded.map_or(self.typical, |bytes| bytes as f64) * self.scale) as u64
    }
}

struct Route<'a> {
    from: Vec<&'a str>,
    to: Vec<&'a str>,
    bytes: u64,
}

/// Gives equal sets one number.
#[derive(Default)]
pub(super) struct Sets {
    pub all: Vec<Vec<u16>>,
    numbers: HashMap<Vec<u16>, u32>,
}

impl Sets {
    pub fn number(&mut self, set: &[u16]) -> u32 {
        if let Some(known) = self.numbers.get(set) {
            return *known;
        }
        self.all.push(set.to_vec());
        *self.numbers.entry(set.to_vec()).or_insert(self.all.len() as u32 - 1)
    }
}

/// The members of `set` that `other` lacks.
pub(super) fn without<'a>(set: &'a [u16], other: &'a [u16]) -> impl Iterator<Item = usize> + 'a {
    set.iter().filter(|server| !other.contains(server)).map(|server| usize::from(*server))
}

impl Moves {
    /// A segment that only one side has was added or deleted between the two looks, and does not move.
    pub fn between(now: &Segments, target: &Layout, sizes: Sizes) -> Self {
        let current = now.layout();
        let mut servers = [current.servers(), target.servers()].concat();
        servers.sort();
        servers.dedup();
        let renumbering = |layout: &Layout| -> Vec<u16> {
            layout.servers().iter().map(|id| servers.partition_point(|other| other < id) as u16).collect()
        };
        let current_numbers = renumbering(current);
        let target_numbers = renumbering(target);
        let fill = |set: &mut Vec<u16>, numbers: &[u16], replicas: &[Replica]| {
            set.clear();
            set.extend(replicas.iter().map(|replica| numbers[usize::from(replica.server)]));
        };
        let mut sets = Sets::default();
        let mut segments = Vec::new();
        let mut from = Vec::new();
        let mut to = Vec::new();
        for (at, in_target) in current.names().positions_in(target.names()).enumerate() {
            let Some(in_target) = in_target else { continue };
            fill(&mut from, &current_numbers, current.replicas(at));
            fill(&mut to, &target_numbers, target.replicas(in_target));
            if from != to {
                let name = current.names().get(at).to_owned();
                segments.push(Move {
                    name,
                    from: sets.number(&from),
                    to: sets.number(&to),
                    bytes: sizes.bytes(now, at),
                });
            }
        }
        Self { servers, sets: sets.all, segments }
    }

    fn itemised(&self) -> impl Iterator<Item = (&str, Route<'_>)> {
        self.segments.iter().map(|moving| {
            let route = Route { from: self.ids(self.from(moving)), to: self.ids(self.to(moving)), bytes: moving.bytes };
            (moving.name.as_str(), route)
        })
    }

    fn of(routes: BTreeMap<&str, Route>) -> Self {
        let ids: BTreeSet<&str> =
            routes.values().flat_map(|route| route.from.iter().chain(&route.to)).copied().collect();
        let servers: Vec<String> = ids.into_iter().map(str::to_owned).collect();
        let positions = |ids: &[&str]| -> Vec<u16> {
            ids.iter().map(|id| servers.partition_point(|other| other.as_str() < *id) as u16).collect()
        };
        let mut sets = Sets::default();
        let mut segments = Vec::new();
        for (name, route) in routes.into_iter().filter(|(_, route)| route.from != route.to) {
            let from = sets.number(&positions(&route.from));
            let to = sets.number(&positions(&route.to));
            segments.push(Move { name: name.to_owned(), from, to, bytes: route.bytes });
        }
        Self { servers, sets: sets.all, segments }
    }

    /// These moves, counted from where an `earlier` run of the same job began.
    /// What that run was to move and this one does not must have arrived, or is corrected by `settled_at`.
    pub fn after(self, earlier: Option<&Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        let mut routes: BTreeMap<&str, Route> = earlier.itemised().collect();
        for (name, route) in self.itemised() {
            routes.entry(name).and_modify(|first| first.to = route.to.clone()).or_insert(route);
        }
        Self::of(routes)
    }

    /// The same moves, ending where the segments are in `layout`.
    pub fn settled_at(&self, layout: &Layout) -> Self {
        let settled = self.itemised().filter_map(|(name, route)| {
            let at = layout.names().position(name)?;
            Some((name, Route { to: layout.servers_of(at).collect(), ..route }))
        });
        Self::of(settled.collect())
    }

    pub fn from(&self, moving: &Move) -> &[u16] {
        &self.sets[moving.from as usize]
    }

    pub fn to(&self, moving: &Move) -> &[u16] {
        &self.sets[moving.to as usize]
    }

    pub(super) fn adds<'a>(&'a self, moving: &Move) -> impl Iterator<Item = usize> + use<'a> {
        without(self.to(moving), self.from(moving))
    }

    pub(super) fn drops<'a>(&'a self, moving: &Move) -> impl Iterator<Item = usize> + use<'a> {
        without(self.from(moving), self.to(moving))
    }

    fn ids<'a>(&'a self, set: &[u16]) -> Vec<&'a str> {
        set.iter().map(|server| self.servers[usize::from(*server)].as_str()).collect()
    }

    /// The servers to which a segment goes, if it moves.
    pub(super) fn destination(&self, segment: &str) -> Option<Vec<&str>> {
        let at = self.segments.binary_search_by(|moving| moving.name.as_str().cmp(segment)).ok()?;
        Some(self.ids(self.to(&self.segments[at])))
    }

    /// How many of the segments that `layout` has are not on their target's servers.
    pub fn unmet(&self, layout: &Layout) -> usize {
        let is_misplaced = |moving: &&Move| match layout.names().position(&moving.name) {
            Some(at) => !layout.servers_of(at).eq(self.ids(self.to(moving))),
            None => false,
        };
        self.segments.iter().filter(is_misplaced).count()
    }
}

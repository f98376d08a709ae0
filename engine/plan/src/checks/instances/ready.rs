//! The signs that a server which has started has taken over. Each comes at its own moment, and none is enough alone.

use std::collections::{BTreeMap, HashMap};

use super::{Picks, TablesOn};
use crate::{
    checks::replicas::Condition,
    model::InstanceState,
    picture::{Picture, Position},
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
    words::{self, count},
};

/// Offsets are read a moment apart, so a consumer this near counts as level.
const NEAR_ENOUGH: u64 = 1000;
/// In what remains to be waited for, one replica outweighs any lag.
const ROWS_PER_REPLICA: u64 = 1 << 40;

pub struct Signs<'a> {
    pub picture: &'a Picture,
    pub server: &'a str,
    /// Whether its readiness check passes.
    pub ready: Seen<bool>,
    /// Helix's messages that it has yet to act on.
    pub messages: Seen<usize>,
    pub loading: &'a Loading,
    pub routing: Seen<Routing>,
    pub lag: Seen<Lag>,
}

/// What the brokers of a server's tables answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Routing {
    pub asked: usize,
    /// Those that send it queries.
    pub picking: usize,
    /// Those that prefer other servers by their load, and so do not show whether they would.
    pub adaptive: usize,
}

impl Routing {
    pub fn to(server: &str, brokers: &[Picks]) -> Self {
        let picking = brokers.iter().filter(|picks| picks.servers.contains(server)).count();
        let ruling_out = brokers.iter().filter(|picks| picks.rules_out(server)).count();
        Self { asked: brokers.len(), picking, adaptive: brokers.len() - picking - ruling_out }
    }
}

/// Where a server's consumers are behind the stream and behind another replica.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lag {
    pub places: Vec<String>,
    pub rows: u64,
}

impl Lag {
    /// `consuming` is how many consuming segments of the table the server is assigned.
    pub fn add_table(&mut self, table: &str, server: &str, consuming: u64, positions: &[Position]) -> Seen<()> {
        let progress = progress(table, server, positions)?;
        for (partition, offset, goal) in &progress {
            if offset + NEAR_ENOUGH < *goal {
                self.places.push(format!("partition {partition} of {table}"));
                self.rows += goal - offset;
            }
        }
        if (progress.len() as u64) < consuming {
            self.places.push(table.to_owned());
            // A consumer that has not begun may be any distance behind.
            self.rows += ROWS_PER_REPLICA;
        }
        Ok(())
    }
}

/// Follows a new server's consumers from look to look. Each must pass what its peers had at the look before, which
/// is exact and can still be met while rows arrive.
#[derive(Debug, Default)]
pub struct CatchUp {
    /// By table and partition.
    goals: HashMap<(String, u32), u64>,
}

impl CatchUp {
    /// The messages that the server has yet to read of one table, of which it is assigned `consuming` segments.
    pub fn behind(&mut self, table: &str, server: &str, consuming: u64, positions: &[Position]) -> Seen<u64> {
        let progress = progress(table, server, positions)?;
        let mut messages = consuming.saturating_sub(progress.len() as u64) * ROWS_PER_REPLICA;
        for (partition, offset, goal) in progress {
            let earlier = self.goals.insert((table.to_owned(), partition), goal);
            messages += earlier.unwrap_or(goal).saturating_sub(offset);
        }
        Ok(messages)
    }

    /// Whether the server has a peer for each partition. It can then draw exactly level.
    pub fn has_peers(server: &str, positions: &[Position]) -> bool {
        let (own, of_peers): (Vec<&Position>, Vec<_>) =
            positions.iter().partition(|position| position.server == server);
        own.iter()
            .all(|position| of_peers.iter().any(|peer| peer.partition == position.partition && peer.offset.is_some()))
    }

    /// Markers of transactions can keep a consumer this far from the end of its stream for good.
    pub fn is_near(messages: u64) -> bool {
        messages <= NEAR_ENOUGH
    }
}

/// Each partition of the server, with its offset and that of its foremost peer, or else the stream's end.
fn progress(table: &str, server: &str, positions: &[Position]) -> Seen<Vec<(u32, u64, u64)>> {
    let (of_server, of_peers): (Vec<&Position>, Vec<_>) =
        positions.iter().partition(|position| position.server == server);
    let progress = of_server.iter().map(|position| {
        let peers = of_peers.iter().filter(|peer| peer.partition == position.partition);
        let goal = peers.filter_map(|peer| peer.offset).max().into_iter().chain(position.latest).min()?;
        Some((position.partition, position.offset?, goal))
    });
    progress
        .collect::<Option<_>>()
        .ok_or_else(|| Unread::because(format!("The offsets of {table} cannot be compared.")))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Readiness {
    pub checks: Vec<Check>,
    /// It falls for as long as the server gets on: first with the replicas that it lacks, then with its lag.
    pub remaining: u64,
}

impl Readiness {
    /// The first sign with this outcome, in words.
    pub fn first(&self, outcome: Outcome) -> Option<String> {
        let check = self.checks.iter().find(|check| check.outcome == outcome)?;
        Some(format!("{}: {}", check.name, check.found))
    }

    pub fn is_ready(&self) -> bool {
        self.checks.iter().all(|check| check.outcome == Outcome::Passed)
    }
}

/// The replicas that a server should have up.
#[derive(Debug, Clone, Default)]
pub struct Loading {
    assigned: u64,
    lacking: u64,
    /// How many it lacks of each table, in words.
    tables: Vec<String>,
}

impl Loading {
    /// Goes through each table once, however many servers are asked about.
    pub fn of<'a>(picture: &Picture, servers: &'a [String]) -> BTreeMap<&'a str, Self> {
        let mut all = BTreeMap::from_iter(servers.iter().map(|id| (id.as_str(), Self::default())));
        let tables = TablesOn::servers(picture, servers).enabled();
        for (table, segments) in tables.into_iter().filter(|(_, segments)| segments.view.is_ok()) {
            let layout = segments.layout();
            let mut counts = vec![(0, 0); layout.servers().len()];
            for at in 0..segments.len() {
                for replica in layout.replicas(at).iter().filter(|replica| replica.state.is_up()) {
                    let condition = Condition::of(replica.state, segments.state_in_view(at, *replica));
                    let (assigned, lacking) = &mut counts[usize::from(replica.server)];
                    *assigned += 1;
                    *lacking += u64::from(condition != Condition::Settled);
                }
            }
            for (id, (assigned, lacking)) in layout.servers().iter().zip(counts) {
                let Some(loading) = all.get_mut(id.as_str()) else { continue };
                loading.assigned += assigned;
                loading.lacking += lacking;
                loading.tables.extend((lacking > 0).then(|| format!("{lacking} of {}", table.name)));
            }
        }
        all
    }
}

impl Signs<'_> {
    pub fn judge(&self) -> Readiness {
        let tables = TablesOn::servers(self.picture, &[self.server]);
        let loading = self.loading;
        // These checks go table by table, so they cannot pass while a table is unreadable.
        let doubt = tables.doubt();
        let of_every_table = |check: Check| match &doubt {
            Some(doubt) if check.outcome != Outcome::Failed => {
                Check { outcome: Outcome::Unknown, found: doubt.reason.clone(), ..check }
            }
            _ => check,
        };
        let checks = vec![
            of_every_table(replicas(loading)),
            messages(&self.messages),
            own_check(&self.ready),
            self.instance_config(),
            of_every_table(self.routing(&tables)),
            of_every_table(self.consumers()),
        ];
        let rows = self.lag.as_ref().map_or(u64::MAX, |lag| lag.rows).min(ROWS_PER_REPLICA - 1);
        Readiness { checks, remaining: loading.lacking.saturating_mul(ROWS_PER_REPLICA).saturating_add(rows) }
    }

    /// The signs that a server shows while it is still kept out of routing, apart from its consumers.
    pub fn of_loading(picture: &Picture, server: &str, loading: &Loading, ready: &Seen<bool>) -> Readiness {
        let is_starting = picture.instances.get(server).is_none_or(|server| server.shutdown_in_progress);
        let start = Check::that("Start", "It has finished starting")
            .judge(&Ok(is_starting), |is| either(!is, "Ended", "It is starting"));
        let mut checks = vec![replicas(loading), own_check(ready), start];
        let doubt = TablesOn::servers(picture, &[server]).doubt();
        checks.extend(doubt.map(|doubt| Check::that("Tables", "Each can be read").is(Outcome::Unknown, doubt.reason)));
        Readiness { checks, remaining: loading.lacking }
    }

    fn instance_config(&self) -> Check {
        let state = match self.picture.instances.get(self.server) {
            Some(instance) if !instance.unreadable => Ok(instance.state()),
            _ => Err(Unread::because("Its config cannot be read.")),
        };
        Check::that("Instance config", "Enabled, and not marked as shutting down")
            .judge(&state, |state| either(*state == InstanceState::Live, "Live", state.label()))
    }

    fn routing(&self, tables: &TablesOn) -> Check {
        let check = Check::that("Routing", "Brokers send it queries");
        if tables.enabled().is_empty() {
            return check.is(Outcome::Passed, "It holds no enabled table, so there is no query for it");
        }
        if matches!(self.routing, Ok(Routing { asked: 0, .. })) {
            return check.is(Outcome::Unknown, "No broker was asked.");
        }
        if matches!(self.routing, Ok(Routing { asked, adaptive, .. }) if adaptive == asked) {
            return check.is(Outcome::Unknown, "Every broker selects adaptively, and none has picked it yet.");
        }
        let check = match self.routing {
            Ok(Routing { adaptive: 1.., .. }) => Check::that("Routing", "No broker leaves it out, but for its load"),
            _ => check,
        };
        check.judge(&self.routing, |&Routing { asked, picking, adaptive }| {
            let share = format!("{picking} of {}", count(asked, "broker"));
            match adaptive {
                _ if picking + adaptive < asked => Err(format!("Only {share} so far")),
                0 => Ok("Every broker sends it queries".to_owned()),
                _ => Ok(format!("Picked by {share}. Adaptive selection has the rest prefer other replicas for now")),
            }
        })
    }

    fn consumers(&self) -> Check {
        Check::that("Consumers", "Caught up with the stream or with a peer").judge(&self.lag, |lag| {
            either(lag.places.is_empty(), "None is behind", format!("Behind in {}", words::list(&lag.places)))
        })
    }
}

pub fn new_session(old: Option<&str>, session: &Seen<Option<String>>) -> Check {
    Check::that("Process", "A new ZooKeeper session").judge(session, |session| match session.as_deref() {
        None => Err("None is connected".to_owned()),
        session => either(session != old, "A new one", "Still the old one"),
    })
}

pub fn messages(left: &Seen<usize>) -> Check {
    Check::that("Helix messages", "None left")
        .judge(left, |left| either(*left == 0, "None left", count(*left, "message")))
}

pub fn own_check(ready: &Seen<bool>) -> Check {
    Check::that("Readiness", "Its own check passes").judge(ready, |ready| either(*ready, "Ready", "Not ready"))
}

fn replicas(loading: &Loading) -> Check {
    let check = Check::that("Replicas", "Each as in the ideal state");
    match loading.lacking {
        0 => check.is(Outcome::Passed, format!("{} up", count(loading.assigned, "replica"))),
        _ => check.is(Outcome::Failed, format!("It lacks {}", words::list(&loading.tables))),
    }
}

fn either(holds: bool, yes: impl Into<String>, no: impl Into<String>) -> Result<String, String> {
    if holds { Ok(yes.into()) } else { Err(no.into()) }
}

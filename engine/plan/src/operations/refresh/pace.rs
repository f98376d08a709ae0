//! In what order and what portions replicas are reloaded and segments rebuilt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    RefreshDetail,
    refill::{StoredColumns, download_for},
    tier_of,
};
use crate::{
    Time,
    model::{Facts, Figure, Remedy},
    picture::{Currency, Reports, Segments, each_replica},
};

/// For each server, the segments to reload there.
pub type Reloads = BTreeMap<String, Vec<String>>;

/// The replicas that a change touches or that are stale. A rebuilt segment is fetched anew, so it is left out.
pub fn reloads(
    detail: &RefreshDetail,
    table: &str,
    segments: &Segments,
    reports: &Reports,
    pins: &Pins,
    stored: &StoredColumns,
) -> Reloads {
    let mut all = Reloads::new();
    let is_live = |server: &str| {
        segments.layout().server_position(server).is_some_and(|at| segments.shares[usize::from(at)].serving > 0)
    };
    each_replica(segments, reports, |at, server, verdict| {
        let name = segments.layout().names().get(at);
        let is_due = match verdict {
            Currency::Stale(reason) if reason.remedy == Remedy::Reload => true,
            Currency::InError => false,
            // A server that is down loads the new config when it starts.
            Currency::Unknown if !is_live(server) => false,
            _ => {
                let has_rows = segments.amount_of(at).rows > 0;
                let is_refilled = has_rows && download_for(detail.refills(table), stored, name).is_some();
                is_refilled || detail.touches(table, tier_of(segments, at))
            }
        };
        if is_due && !is_rebuilt(segments, at, pins) {
            all.entry(server.to_owned()).or_default().push(name.to_owned());
        }
    });
    all
}

/// How many replicas of rebuilt segments still have the old archive's columns or indexes.
pub fn awaited_downloads(segments: &Segments, reports: &Reports, pins: &Pins) -> u64 {
    let mut replicas = 0;
    each_replica(segments, reports, |at, _, verdict| {
        if matches!(verdict, Currency::Stale(reason) if reason.can_be_fixed()) && is_rebuilt(segments, at, pins) {
            replicas += 1;
        }
    });
    replicas
}

fn is_rebuilt(segments: &Segments, at: usize, pins: &Pins) -> bool {
    let pin = pins.get(segments.layout().names().get(at));
    pin.is_some_and(|pin| segments.facts(at).is_some_and(|facts| pin.is_replaced(&facts)))
}

/// One replica, then the rest of its server, then the other servers in turn. Each is a server and a segment.
pub fn waves(reloads: &Reloads, size: usize) -> Vec<Vec<(&str, &str)>> {
    let mut first = Vec::new();
    let mut rest = Vec::new();
    for (position, (server, segments)) in reloads.iter().enumerate() {
        for (turn, segment) in segments.iter().enumerate() {
            let replica = (server.as_str(), segment.as_str());
            if position == 0 { first.push(replica) } else { rest.push((turn, replica)) }
        }
    }
    rest.sort_by_key(|(turn, _)| *turn);
    let rest: Vec<_> = rest.into_iter().map(|(_, replica)| replica).collect();
    let (canary, first) = first.split_at(first.len().min(1));
    [canary, first, &rest].into_iter().flat_map(|stage| stage.chunks(size)).map(<[_]>::to_vec).collect()
}

/// A segment as it was before the rebuild.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub crc: Option<i64>,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    /// When a refresh task had last been through it.
    pub marker: Option<i64>,
    /// Its CRC once the task had been through it. Any other is somebody else's later work.
    pub result: Option<i64>,
}

pub type Pins = BTreeMap<String, Pin>;

impl Pin {
    pub fn of(facts: &Facts) -> Self {
        Self {
            crc: facts.crc.get(),
            rows: facts.rows.count(),
            bytes: facts.bytes.count(),
            marker: facts.rebuilt_millis.get(),
            result: None,
        }
    }

    /// A push clears the marker, so that tells it from the task's work.
    pub fn is_processed(&self, now: &Facts) -> bool {
        now.rebuilt_millis > Figure::from(self.marker) && self.result.is_none_or(|crc| now.crc.get() == Some(crc))
    }

    /// Whether the segment's archive is one that the task made.
    pub fn is_replaced(&self, now: &Facts) -> bool {
        let is_result = self.result.is_some() && now.crc.get() == self.result;
        (is_result || self.is_processed(now)) && now.crc.get() != self.crc
    }

    /// Whether the task replaced the archive, and the old one has come back since.
    fn is_reverted(&self, now: &Facts) -> bool {
        self.result.is_some() && self.result != self.crc && now.crc.get() == self.crc
    }
}

/// Each segment with its record.
pub fn records(segments: &Segments) -> impl Iterator<Item = (&str, Facts)> {
    segments.layout().names().iter().enumerate().filter_map(|(at, name)| Some((name, segments.facts(at)?)))
}

/// The pins of the segments that the task has been through since, each with what it has made.
pub fn new_results(segments: &Segments, pins: &Pins) -> Pins {
    let with_result = |(name, facts): (&str, Facts)| {
        let pin = pins.get(name).filter(|pin| pin.result.is_none() && pin.is_processed(&facts))?;
        Some((name.to_owned(), Pin { result: Some(facts.crc.get()?), ..*pin }))
    };
    records(segments).filter_map(with_result).collect()
}

/// How a rebuild stands, by markers and checksums alone.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Rebuild {
    /// Pinned segments that Pinot has yet to process.
    pub left: Vec<String>,
    pub processed: u64,
    pub replaced: u64,
    pub replaced_bytes: u64,
    /// Segments whose row count has changed, each in words.
    pub damaged: Vec<String>,
    /// Segments that Pinot would process and that have no pin, or have been pushed again since.
    pub unpinned: Pins,
}

impl Rebuild {
    pub fn of(segments: &Segments, pins: &Pins, changed_at: Time) -> Self {
        let mut rebuild = Self::default();
        for (name, facts) in records(segments) {
            let pin = pins.get(name);
            if let Some(pin) = pin.filter(|pin| pin.is_replaced(&facts)) {
                rebuild.replaced += 1;
                rebuild.replaced_bytes += facts.bytes.count().unwrap_or(0);
                if let (Some(before), Some(after)) = (pin.rows, facts.rows.count())
                    && before != after
                {
                    rebuild.damaged.push(format!("{name} had {before} rows and has {after}"));
                }
            }
            if pin.is_some_and(|pin| pin.is_reverted(&facts)) {
                rebuild.left.push(name.to_owned());
            } else if !facts.awaits_rebuild(changed_at) {
                rebuild.processed += u64::from(pin.is_some());
            } else if pin.is_some_and(|pin| pin.crc == facts.crc.get() || pin.is_processed(&facts)) {
                rebuild.left.push(name.to_owned());
            } else {
                rebuild.unpinned.insert(name.to_owned(), Pin::of(&facts));
            }
        }
        rebuild
    }

    /// How many segments to ask for. Pinot chooses them, and takes those that have `failed` again.
    pub fn next_round(&self, parallel: u32, converts: bool, failed: usize) -> u64 {
        if converts {
            return self.left.len() as u64;
        }
        // Segments that needed nothing are no canary, so rounds grow slowly until one has been rebuilt.
        let size = if self.replaced == 0 { (self.processed + 1).min(parallel.into()) } else { parallel.into() };
        size + failed as u64
    }
}

//! Gathers evidence about the servers whose replicas lag, and only about those.

use std::collections::BTreeMap;

use decant_pinot::Pinot;
use decant_plan::{
    Time,
    checks::moves::{
        Lagging, MoveProgress,
        stall::{self, Pace, SUSPECT_AFTER_SECONDS, ServerEvidence},
    },
    finding::Finding,
    model::{InstanceState, Pulse, split_table_name},
    picture::Picture,
    words,
};
use futures::future::join_all;

use crate::{now, watcher::Watcher};

const PROBE_EVERY_SECONDS: i64 = 3;
/// For a server whose fault is plain already.
const PROBE_RARELY_SECONDS: i64 = 15;
const SERVERS_PER_LOOK: usize = 16;
const PEERS_TO_COMPARE: usize = 3;

#[derive(Default)]
pub(super) struct Diagnosis {
    suspects: BTreeMap<String, Suspect>,
}

struct Suspect {
    lagging: Lagging,
    evidence: ServerEvidence,
    probed_at: Option<Time>,
}

impl Diagnosis {
    pub async fn investigate(
        &mut self,
        watcher: &Watcher,
        picture: &Picture,
        table: &str,
        progress: &MoveProgress,
        seen_at: Time,
    ) {
        self.suspects.retain(|server, suspect| {
            // An expired session takes a server's replicas out of the view, which is no progress.
            let is_dead = picture.state_of(server) == InstanceState::Dead;
            progress.lagging.get(server).is_some_and(|lagging| is_dead || !lagging.has_advanced_from(&suspect.lagging))
        });
        for (server, lagging) in &progress.lagging {
            let state = picture.state_of(server);
            let suspect = self.suspects.entry(server.clone()).or_insert_with(|| Suspect::new(state, seen_at));
            suspect.update(state, lagging);
        }
        let mut due: Vec<_> = self.suspects.iter_mut().filter(|(_, suspect)| suspect.is_due(seen_at)).collect();
        due.sort_by_key(|(_, suspect)| suspect.probed_at);
        due.truncate(SERVERS_PER_LOOK);
        join_all(due.into_iter().map(|(server, suspect)| suspect.probe(watcher, picture, table, server))).await;
    }

    /// The stalls, and what the other servers are doing.
    pub fn conclude(&self, table: &str, seen_at: Time) -> (Vec<Finding>, String) {
        let mut stalls = Vec::new();
        let mut working = Vec::new();
        for (server, suspect) in &self.suspects {
            match stall::judge(table, server, &suspect.lagging, &suspect.evidence, seen_at) {
                Pace::Stuck(finding) => stalls.push(*finding),
                Pace::Working(text) => working.push(text),
            }
        }
        if working.is_empty() {
            return (stalls, "Waiting for Pinot's next step.".to_owned());
        }
        (stalls, format!("{}.", words::list(working)))
    }
}

impl Suspect {
    fn new(state: InstanceState, since: Time) -> Self {
        Self { lagging: Lagging::default(), evidence: ServerEvidence::new(state, since), probed_at: None }
    }

    fn update(&mut self, state: InstanceState, lagging: &Lagging) {
        let is_news = self.evidence.state != state || self.lagging.failed.is_empty() != lagging.failed.is_empty();
        if is_news {
            self.probed_at = None;
        }
        self.evidence.state = state;
        self.lagging.clone_from(lagging);
    }

    fn is_due(&self, seen_at: Time) -> bool {
        let fault_is_plain = !self.lagging.failed.is_empty() || self.evidence.state == InstanceState::Dead;
        if !fault_is_plain && (seen_at - self.evidence.since).num_seconds() < SUSPECT_AFTER_SECONDS {
            return false;
        }
        let period = if fault_is_plain { PROBE_RARELY_SECONDS } else { PROBE_EVERY_SECONDS };
        self.probed_at.is_none_or(|at| (now() - at).num_seconds() >= period)
    }

    async fn probe(&mut self, watcher: &Watcher, picture: &Picture, table: &str, server: &str) {
        let pinot = watcher.pinot();
        if let Some(segment) = self.lagging.failed.first() {
            let (raw_name, _) = split_table_name(table);
            let (file, errors) =
                tokio::join!(pinot.stored_archive(raw_name, segment), pinot.load_errors(table, segment));
            self.evidence.has_file = file.ok().map(|archive| archive.is_some());
            self.evidence.load_error = errors.ok().and_then(|mut errors| errors.remove(server));
        } else {
            let backlog = async { pinot.backlog(watcher.helix_name().await.ok()?, server, table).await.ok() };
            let (pulse, backlog) = tokio::join!(telling_pulse(&pinot, picture, server), backlog);
            self.evidence.pulse = pulse;
            self.evidence.backlog = backlog;
        }
        self.probed_at = Some(now());
    }
}

/// Absent if no server answers, which says more about Decant's network than about this one.
async fn telling_pulse(pinot: &Pinot, picture: &Picture, server: &str) -> Option<Pulse> {
    let peers = picture.servers().filter(|peer| peer.id != server && peer.state() == InstanceState::Live);
    let of_peers = join_all(peers.take(PEERS_TO_COMPARE).map(|peer| pinot.pulse(peer)));
    let (pulse, of_peers) = tokio::join!(pinot.pulse(picture.instances.get(server)?), of_peers);
    pulse.filter(|pulse| *pulse == Pulse::Answers || of_peers.contains(&Some(Pulse::Answers)))
}

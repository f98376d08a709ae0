//! Gathers evidence about the servers whose replicas lag, and only about those.

use std::{collections::HashMap, time::Duration};

use decant_plan::{
    Time,
    checks::moves::{
        Lagging, MoveProgress,
        stall::{Evidence, SUSPECT_AFTER_SECONDS, Verdict, judge},
    },
    finding::Finding,
    model::{InstanceState, PinotJob, Pulse, split_table_name},
    picture::Picture,
    words,
};
use futures::future::join_all;

use crate::{Result, Sight, now, watcher::Watcher};

const PROBE_EVERY_SECONDS: i64 = 3;
const SERVERS_PER_LOOK: usize = 16;
const RESET_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Diagnosis {
    suspects: HashMap<String, Suspect>,
    heartbeat: Option<(Option<Time>, Time)>,
}

struct Suspect {
    lagging: Lagging,
    evidence: Evidence,
    probed_at: Option<Time>,
}

impl Diagnosis {
    /// When the job's heartbeat last changed, by Decant's own clock.
    pub fn heartbeat(&mut self, job: &PinotJob, seen_at: Time) -> Time {
        self.heartbeat.take_if(|(beat, _)| *beat != job.updated_at);
        self.heartbeat.get_or_insert((job.updated_at, seen_at)).1
    }

    /// The stalls, and what is going on otherwise.
    pub async fn of_servers(
        &mut self,
        watcher: &Watcher,
        sight: &Sight,
        table: &str,
        standing: &MoveProgress,
    ) -> (Vec<Finding>, String) {
        let seen_at = sight.freshness.as_of.unwrap_or_else(now);
        // More work for a server is no sign of life. Only finishing some is.
        self.suspects.retain(|server, suspect| {
            standing.lagging.get(server).is_some_and(|lagging| !has_advanced(&suspect.lagging, lagging))
        });
        for (server, lagging) in &standing.lagging {
            let state = sight.picture.state_of(server);
            let evidence =
                Evidence { state, since: seen_at, pulse: None, backlog: None, has_file: None, load_error: None };
            let suspect = self.suspects.entry(server.clone()).or_insert(Suspect {
                lagging: lagging.clone(),
                evidence,
                probed_at: None,
            });
            suspect.probed_at.take_if(|_| {
                suspect.evidence.state != state || suspect.lagging.failed.is_empty() != lagging.failed.is_empty()
            });
            (suspect.evidence.state, suspect.lagging) = (state, lagging.clone());
        }
        let mut due: Vec<_> = self.suspects.iter_mut().filter(|(_, suspect)| suspect.is_due(seen_at)).collect();
        due.sort_by_key(|(_, suspect)| suspect.probed_at);
        join_all(
            due.into_iter()
                .take(SERVERS_PER_LOOK)
                .map(|(server, suspect)| suspect.probe(watcher, &sight.picture, table, server)),
        )
        .await;

        let (mut stalls, mut working) = (Vec::new(), Vec::new());
        for (server, lagging) in &standing.lagging {
            match judge(table, server, lagging, &self.suspects[server].evidence, seen_at) {
                Verdict::Stuck(finding) => stalls.push(*finding),
                Verdict::Working(text) => working.push(text),
            }
        }
        (
            stalls,
            if working.is_empty() {
                "Waiting for Pinot's next step.".to_owned()
            } else {
                format!("{}.", words::list(working))
            },
        )
    }
}

fn has_advanced(before: &Lagging, now: &Lagging) -> bool {
    let lists = [(&before.waiting, &now.waiting), (&before.failed, &now.failed), (&before.surplus, &now.surplus)];
    lists.into_iter().any(|(before, now)| before.iter().any(|segment| now.binary_search(segment).is_err()))
}

impl Suspect {
    fn is_due(&self, seen_at: Time) -> bool {
        let plain = !self.lagging.failed.is_empty() || self.evidence.state == InstanceState::Dead;
        (plain || (seen_at - self.evidence.since).num_seconds() >= SUSPECT_AFTER_SECONDS)
            && self
                .probed_at
                .is_none_or(|at| (now() - at).num_seconds() >= PROBE_EVERY_SECONDS * if plain { 5 } else { 1 })
    }

    async fn probe(&mut self, watcher: &Watcher, picture: &Picture, table: &str, server: &str) {
        let pinot = watcher.pinot();
        if let Some(segment) = self.lagging.failed.first() {
            let (file, errors) = tokio::join!(
                pinot.stored_archive(split_table_name(table).0, segment),
                pinot.load_errors(table, segment)
            );
            self.evidence.has_file = file.ok().map(|archive| archive.is_some());
            self.evidence.load_error = errors.ok().and_then(|mut errors| errors.remove(server));
        } else {
            let pulse = async {
                // Silence from every server would say more about Decant's network than about this one.
                let peers =
                    picture.servers().filter(|peer| peer.id != server && peer.state() == InstanceState::Live).take(3);
                let (own, peers) = tokio::join!(
                    pinot.pulse(picture.instances.get(server)?),
                    join_all(peers.map(|peer| pinot.pulse(peer)))
                );
                own.filter(|own| *own == Pulse::Answers || peers.contains(&Some(Pulse::Answers)))
            };
            let backlog = async { pinot.backlog(watcher.helix_name().await.ok()?, server, table).await.ok() };
            (self.evidence.pulse, self.evidence.backlog) = tokio::join!(pulse, backlog);
        }
        self.probed_at = Some(now());
    }
}

/// Resets a table's replicas in error, and waits a little for them to leave that state.
pub(super) async fn reset(watcher: &Watcher, table: &str) -> Result<()> {
    let failed_servers = async || {
        let picture = watcher.look_afresh().await?.picture;
        let segments = picture.table(table).into_iter().flat_map(|table| &table.segments);
        let shares = segments.flat_map(|segments| segments.layout().servers().iter().zip(&segments.shares));
        Result::<Vec<String>>::Ok(shares.filter(|(_, share)| share.errors > 0).map(|(id, _)| id.clone()).collect())
    };
    let (servers, began) = (failed_servers().await?, tokio::time::Instant::now());
    watcher.pinot().reset_errors(table).await?;
    while !failed_servers().await?.is_empty() && began.elapsed() < RESET_PATIENCE {
        tokio::time::sleep(RESET_PATIENCE / 20).await;
    }
    match servers.first() {
        Some(server) => Ok(watcher.pinot().wake_helix(server).await?),
        None => Ok(()),
    }
}

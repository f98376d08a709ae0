//! Notices the servers that ZooKeeper lists and that have stopped answering.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use decant_plan::{
    Time,
    model::{InstanceState, Pulse},
    picture::Update,
};
use futures::{StreamExt, stream};

use super::Shared;
use crate::now;

const EVERY: Duration = Duration::from_secs(15);
/// After a first miss.
const AGAIN_AFTER: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 128;

#[derive(Default)]
struct Hearing {
    /// They have answered since they were last started.
    known: HashSet<String>,
    /// Those that have missed the last round, and since when they miss them.
    missed: BTreeMap<String, Time>,
}

impl Hearing {
    /// Returns the servers that have missed two rounds in a row.
    fn take(&mut self, pulses: Vec<(String, Option<Pulse>)>, asked_at: Time) -> BTreeMap<String, Time> {
        let any_answers = pulses.iter().any(|(_, pulse)| *pulse == Some(Pulse::Answers));
        let before = std::mem::take(self);
        let mut silent = BTreeMap::new();
        for (id, pulse) in pulses {
            let is_known = before.known.contains(&id);
            // Decant may have no way to the servers' ports, which says nothing about them.
            let has_missed = match pulse {
                Some(Pulse::Silent) => is_known || any_answers,
                Some(Pulse::Refuses) => is_known,
                Some(Pulse::Answers) | None => false,
            };
            if has_missed {
                let since = before.missed.get(&id).copied();
                silent.extend(since.map(|since| (id.clone(), since)));
                self.missed.insert(id.clone(), since.unwrap_or(asked_at));
            }
            if is_known || pulse == Some(Pulse::Answers) {
                self.known.insert(id);
            }
        }
        silent
    }
}

pub(super) async fn run(shared: Arc<Shared>) {
    let mut hearing = Hearing::default();
    let mut reported = BTreeMap::new();
    let mut views = shared.cluster_view.subscribe();
    loop {
        let Ok(picture) = views.wait_for(|view| view.freshness.is_current()).await.map(|view| view.picture.clone())
        else {
            return;
        };
        let servers = Vec::from_iter(picture.servers().filter(|server| server.state() == InstanceState::Live).cloned());
        drop(picture);
        let asked_at = now();
        let pinot = &shared.pinot;
        let asks =
            Vec::from_iter(servers.iter().map(|server| async { (server.id.clone(), pinot.pulse(server).await) }));
        let silent = hearing.take(stream::iter(asks).buffer_unordered(AT_ONCE).collect().await, asked_at);
        let rest = if hearing.missed.len() > silent.len() { AGAIN_AFTER } else { EVERY };
        if silent != reported {
            reported.clone_from(&silent);
            shared.update(vec![Update::Silent(silent)]);
        }
        tokio::time::sleep(rest).await;
    }
}

#[cfg(test)]
mod tests {
    use super::{Pulse::*, *};

    fn silent_after(rounds: &[[Pulse; 2]]) -> Vec<String> {
        let mut hearing = Hearing::default();
        let mut take = |[a, b]: [Pulse; 2]| hearing.take(vec![("a".into(), Some(a)), ("b".into(), Some(b))], now());
        rounds.iter().map(|round| take(*round)).fold(Vec::new(), |_, last| last.into_keys().collect())
    }

    #[test]
    fn a_server_is_silent_after_two_misses_unless_decant_never_could_reach_it() {
        assert_eq!(silent_after(&[[Silent, Answers]; 2]), ["a"]);
        assert_eq!(silent_after(&[[Answers; 2], [Silent, Refuses], [Silent, Refuses]]), ["a", "b"]);
        assert!(silent_after(&[[Silent, Answers], [Answers; 2], [Silent, Answers]]).is_empty());
        assert!(silent_after(&[[Silent, Refuses]; 3]).is_empty());
    }
}

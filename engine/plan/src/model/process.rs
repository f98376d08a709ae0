//! Tells one process of an instance from the next.

use serde::{Deserialize, Serialize};

use crate::Time;

/// By how much an instance's clock may be behind Decant's.
const SKEW: chrono::TimeDelta = chrono::TimeDelta::minutes(1);

/// What could be read of the process that has an instance's id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// In ZooKeeper. Absent while none is connected.
    pub session: Option<String>,
    /// Such as `4711@host`. In a container it is the same every time.
    pub name: Option<String>,
    /// As its own port says, where that can be reached.
    pub started: Option<Time>,
    pub version: Option<String>,
    /// The uid of its pod, where Kubernetes restarts it.
    pub pod: Option<String>,
    /// Absent where any process will do as the next one.
    pub seen_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Succession {
    /// No process is connected.
    Gone,
    Same,
    /// It has a new session and nothing else to show. A long pause gives the old process one too.
    Unclear,
    New,
}

impl Process {
    pub fn succeeds(&self, old: &Self) -> Succession {
        if self.session.is_none() {
            return Succession::Gone;
        }
        let lacks_a_new_pod = old.pod.is_some() && !self.has_another_pod_than(old);
        if self.session == old.session || lacks_a_new_pod {
            return Succession::Same;
        }
        let Some(old_seen_at) = old.seen_at else { return Succession::New };
        match (self.started, old.started) {
            (Some(now), Some(then)) if now == then => Succession::Same,
            (Some(_), Some(_)) => Succession::New,
            // It was there all along, and only too stuck to answer.
            (Some(now), None) if now < old_seen_at - SKEW => Succession::Same,
            (Some(_), None) => Succession::New,
            _ if old.pod.is_some() || (old.name.is_some() && self.name != old.name) => Succession::New,
            _ => Succession::Unclear,
        }
    }

    pub fn has_another_pod_than(&self, old: &Self) -> bool {
        self.pod.is_some() && self.pod != old.pod
    }

    /// Such as `session 1000a3 on 1.5.1`.
    pub fn text(&self) -> String {
        match (&self.session, &self.version) {
            (None, _) => "no session".to_owned(),
            (Some(session), Some(version)) => format!("session {session} on {version}"),
            (Some(session), None) => format!("session {session} on an unknown version"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Succession::*, *};

    /// Reads `session name started pod`, with `-` for what is absent.
    fn process(text: &str) -> Process {
        let mut parts = text.split(' ').map(|part| (part != "-").then(|| part.to_owned()));
        let mut next = || parts.next().flatten();
        let time = |clock: String| format!("2027-01-01T0{clock}:00Z").parse().unwrap();
        let seen_at = Some(time("9:03".to_owned()));
        Process { session: next(), name: next(), started: next().map(time), pod: next(), version: None, seen_at }
    }

    #[test]
    fn a_new_session_alone_proves_no_restart() {
        for (old, now, expected) in [
            ("1 7@a 9:00", "-", Gone),
            ("1 7@a 9:00", "1 7@a 9:05", Same),
            ("1 7@a 9:00", "2 7@a 9:00", Same),
            ("1 7@a 9:00", "2 7@a -", Unclear),
            ("1 7@a -", "2 7@a -", Unclear),
            ("1 7@a -", "2 8@a -", New),
            ("1 1@a 9:00", "2 1@a 9:05", New),
            ("-", "2 7@a -", Unclear),
            ("-", "2 7@a 9:00", Same),
            ("- - 9:00", "2 7@a 9:00", Same),
            ("-", "2 7@a 9:05", New),
        ] {
            assert_eq!(process(now).succeeds(&process(old)), expected, "{now} after {old}");
        }
    }

    #[test]
    fn a_container_that_restarts_in_the_old_pod_is_not_the_new_one() {
        let old = process("1 1@a 9:00 first");
        let after = |now| process(now).succeeds(&old);
        assert_eq!([after("2 1@a 9:05 first"), after("2 1@a 9:05 -"), after("1 1@a - second")], [Same; 3]);
        assert_eq!(after("2 1@a - second"), New);
    }
}

//! Tells slow from stuck. To Pinot, a frozen, dead or disabled server and a lost controller all read `IN_PROGRESS`.

use serde::{Deserialize, Serialize};

use super::Lagging;
use crate::{
    Time,
    finding::{Code, Finding},
    key::Key,
    model::{Backlog, InstanceState, Pulse},
    words::{count, duration},
};

/// What a stall offers to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MoveRemedy {
    /// Cancels Pinot's job on this table, so that it is asked again.
    RunAgain(String),
    /// Resets this table's replicas in error.
    Reset(String),
    /// Enables this server.
    Enable(String),
    /// Saves this server's tags unchanged, which wakes Helix.
    Nudge(String),
}

impl Key for MoveRemedy {}

/// A server that has loaded nothing for this long is looked into.
pub const SUSPECT_AFTER_SECONDS: i64 = 4;
/// A server reads a message within milliseconds, and Helix sends one within a second or two.
const IGNORED_AFTER_SECONDS: i64 = 10;

/// What is known about a server whose replicas lag.
#[derive(Debug, Clone)]
pub struct ServerEvidence {
    pub state: InstanceState,
    /// When its lagging replicas last changed.
    pub since: Time,
    /// Absent unless Decant is known to be able to reach servers.
    pub pulse: Option<Pulse>,
    pub backlog: Option<Backlog>,
    /// Whether the deep store has the file of a replica in error.
    pub has_file: Option<bool>,
    pub load_error: Option<String>,
}

impl ServerEvidence {
    /// Before the server has been asked anything.
    pub fn new(state: InstanceState, since: Time) -> Self {
        Self { state, since, pulse: None, backlog: None, has_file: None, load_error: None }
    }
}

pub enum Pace {
    /// In words.
    Working(String),
    Stuck(Box<Finding>),
}

pub fn judge(table: &str, server: &str, lagging: &Lagging, evidence: &ServerEvidence, now: Time) -> Pace {
    let stuck = |finding: Finding| Pace::Stuck(Box::new(Finding { since: Some(evidence.since), ..finding }));
    if !lagging.failed.is_empty() {
        return stuck(failed(table, server, &lagging.failed, evidence));
    }
    let (segments, verb) =
        if lagging.waiting.is_empty() { (&lagging.surplus, "drop") } else { (&lagging.waiting, "load") };
    let some = count(segments.len(), "segment");
    let waited = (now - evidence.since).num_seconds();
    let stall = |code: Code, what: &str| {
        Finding::blocker(code, format!("{server} {what}, with {some} of {table} to {verb}")).about(segments)
    };
    let restart = "Start it again, and the rebalance goes on. Or cancel, and drain it in downtime mode.";
    let ignored = waited >= IGNORED_AFTER_SECONDS;
    stuck(match (evidence.state, evidence.pulse, evidence.backlog) {
        (_, Some(Pulse::Silent), _) => stall(Code::StallFrozen, "is frozen")
            .because("Its admin port accepts no request, while other servers' ports do.")
            .remedy("Look for a long garbage collection or a suspended host. The rebalance goes on when it wakes."),
        (InstanceState::Dead, ..) => {
            stall(Code::StallDead, "is dead").because("It has left ZooKeeper.").remedy(restart)
        }
        (_, Some(Pulse::Refuses), _) => stall(Code::StallDead, "is dead")
            .because("Its admin port refuses connections, though ZooKeeper has not noticed yet.")
            .remedy(restart),
        (InstanceState::Disabled, ..) => stall(Code::StallDisabled, "is disabled")
            .because("Helix sends it no work.")
            .remedy("Enable it. It neither loads nor drops a replica until then.")
            .offering(MoveRemedy::Enable(server.to_owned()), "Enable it"),
        (_, _, Some(Backlog { unread: 1.., in_hand: 0 })) if ignored => {
            stall(Code::StallUnresponsive, "ignores its work")
                .because("It has not read Helix's messages, so it is frozen or was just killed.")
                .remedy("Look at its process.")
        }
        (_, _, Some(Backlog { unread: 0, in_hand: 0 })) if ignored => stall(Code::StallIdle, "has been sent no work")
            .because("Helix has missed the change, or no controller is leading.")
            .remedy("Saving the server's tags again, unchanged, wakes Helix.")
            .offering(MoveRemedy::Nudge(server.to_owned()), "Wake Helix"),
        _ => {
            let quiet = duration(waited as u64 / 10 * 10);
            let slowness = match evidence.backlog {
                _ if !ignored => String::new(),
                Some(_) => format!(" (slow: it is at work, but has finished none for {quiet})"),
                None => format!(" (it has finished none for {quiet}, and Decant cannot see why)"),
            };
            return Pace::Working(format!("{server} has {some} to {verb}{slowness}"));
        }
    })
}

fn failed(table: &str, server: &str, segments: &[String], evidence: &ServerEvidence) -> Finding {
    let title = format!("{server} cannot load {} of {table}", count(segments.len(), "segment"));
    let finding = match (evidence.has_file, &evidence.load_error) {
        (Some(false), _) => Finding::blocker(Code::StallMissingFile, title)
            .because(format!("The deep store has no file for {}.", segments[0]))
            .remedy("Restore the file or push the segment again, then reset."),
        (_, error) => Finding::blocker(Code::StallError, title)
            .because(
                error
                    .as_deref()
                    .unwrap_or("Only its log says why. A download fails, for one, while the controller is down."),
            )
            .remedy("Remove the cause, then reset."),
    };
    finding.about(segments).offering(MoveRemedy::Reset(table.to_owned()), "Reset and go on")
}

/// `silent_since` is when the job's heartbeat was last seen to change.
pub fn lost_controller(
    table: &str,
    heartbeat_millis: i64,
    segments: usize,
    silent_since: Time,
    now: Time,
) -> Option<Finding> {
    // Each of Pinot's rounds reads the whole table, which delays the heartbeat of a large one.
    let patience = 2 * heartbeat_millis / 1000 + 3 + segments as i64 / 10_000;
    if (now - silent_since).num_seconds() <= patience {
        return None;
    }
    let every = duration((heartbeat_millis as u64).div_ceil(1000));
    let finding = Finding::blocker(Code::StallController, format!("No controller is driving the rebalance of {table}"))
        .because(format!(
            "Its heartbeat, due every {every}, has stopped. After a restart, Pinot neither resumes nor fails a job."
        ))
        .remedy("Running it again cancels Pinot's job, and goes on from where the replicas are.")
        .offering(MoveRemedy::RunAgain(table.to_owned()), "Run again");
    Some(Finding { since: Some(silent_since), ..finding })
}

pub fn blind(problem: &str, since: Option<Time>) -> Finding {
    let finding = Finding::blocker(Code::StallUnknown, "Decant cannot see the cluster").because(problem);
    Finding { since, ..finding.remedy("Pinot may be going on. Decant keeps trying.") }
}

//! Decides, after each look at a moving table, whether to wait, to end or to ask Pinot again.

use serde::{Deserialize, Serialize};

use super::{MoveProgress, stall};
use crate::{
    Time,
    finding::Finding,
    model::{Options, PinotJob, RebalanceRecord, options::ATTEMPTS},
    words::count,
};

/// Pinot writes a job's record within seconds of starting it.
const RECORD_PATIENCE_SECONDS: i64 = 60;
/// Once Pinot has ended, a job that can only wait for stuck servers gives its lock back after this long.
const STUCK_PATIENCE_SECONDS: i64 = 300;

/// How far Pinot has been asked to rebalance a table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asked {
    #[default]
    Not,
    /// The request has been sent, and its answer is not known.
    Maybe,
    /// With the id that Pinot's job and its retries share.
    Running { id: String },
    /// Pinot has nothing more to do.
    Ended,
}

impl Asked {
    pub fn started(&self, job: &PinotJob) -> bool {
        matches!(self, Self::Running { id } if id == job.original_id())
    }
}

/// What is remembered from one look to the next.
#[derive(Debug, Clone)]
pub struct Following {
    began: Time,
    /// The last heartbeat of Pinot's job, and when Decant first saw it. The two clocks may differ.
    heartbeat: Option<(Option<Time>, Time)>,
}

/// One look at the table.
#[derive(Debug, Clone, Copy)]
pub struct Observation<'a> {
    pub table: &'a str,
    pub at: Time,
    pub segments: usize,
    pub asked: &'a Asked,
    /// Pinot's latest attempt, if it has a record of one.
    pub attempt: Option<&'a PinotJob>,
    pub progress: &'a MoveProgress,
    /// The ideal state has every move, so Pinot has no further step to take.
    pub all_assigned: bool,
    /// One for each lagging server that is stuck.
    pub stalls: &'a [Finding],
    pub out_of_hours: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Wait,
    /// As `Wait`, with this stall besides those of the servers.
    WaitForController(Box<Finding>),
    /// The request has been withdrawn.
    AskAgain,
    /// Cancel Pinot's job, and ask again in the next window.
    StopForWindow,
    /// Every replica serves, but Pinot's job was left in progress and would block the next for an hour.
    CloseLeftover,
    Finish,
    /// Pinot's job has failed or was cancelled.
    PinotGaveUp(String),
    /// Pinot has ended, and waiting would not bring the last replicas up.
    GiveUp(String),
}

impl Following {
    pub fn since(began: Time) -> Self {
        Self { began, heartbeat: None }
    }

    fn silent_since(&mut self, job: &PinotJob, now: Time) -> Time {
        match self.heartbeat {
            Some((beat, first_seen)) if beat == job.updated_at => first_seen,
            _ => {
                self.heartbeat = Some((job.updated_at, now));
                now
            }
        }
    }
}

pub fn next(state: &mut Following, seen: &Observation) -> Decision {
    match seen.asked {
        Asked::Not | Asked::Maybe => return Decision::AskAgain,
        Asked::Ended => return after_pinot(seen),
        Asked::Running { .. } => {}
    }
    match seen.attempt {
        Some(job @ PinotJob { rebalance: Some(record), .. }) => match record.status.as_str() {
            _ if job.is_running() => while_running(state.silent_since(job, seen.at), record, seen),
            "DONE" | "NO_OP" => after_pinot(seen),
            _ => Decision::PinotGaveUp(why_pinot_gave_up(record, seen)),
        },
        _ if (seen.at - state.began).num_seconds() < RECORD_PATIENCE_SECONDS => Decision::Wait,
        _ => after_pinot(seen),
    }
}

fn while_running(silent_since: Time, record: &RebalanceRecord, seen: &Observation) -> Decision {
    // Each of Pinot's steps is a wave. The last one, once it is in the ideal state, needs no stopping.
    if seen.out_of_hours && !seen.all_assigned {
        return Decision::StopForWindow;
    }
    let heartbeat = Options::recorded(&record.config).heartbeat_millis();
    let Some(lost) = stall::lost_controller(seen.table, heartbeat, seen.segments, silent_since, seen.at) else {
        return Decision::Wait;
    };
    // Pinot keeps all jobs in one record, and drops a job's last word if another writes at that moment.
    let has_moves = !seen.progress.servers.is_empty();
    if has_moves && seen.all_assigned && seen.progress.lagging.is_empty() {
        return Decision::CloseLeftover;
    }
    Decision::WaitForController(Box::new(lost))
}

fn after_pinot(seen: &Observation) -> Decision {
    let lagging = &seen.progress.lagging;
    if lagging.is_empty() {
        return Decision::Finish;
    }
    let is_old =
        |stall: &Finding| stall.since.is_some_and(|since| (seen.at - since).num_seconds() >= STUCK_PATIENCE_SECONDS);
    let only_errors = lagging.values().all(|server| server.waiting.is_empty() && !server.failed.is_empty());
    let only_stuck = seen.stalls.len() == lagging.len() && seen.stalls.iter().all(is_old);
    match seen.stalls.first() {
        Some(stall) if only_errors || only_stuck => Decision::GiveUp(format!("{}.", stall.title)),
        _ => Decision::Wait,
    }
}

fn why_pinot_gave_up(record: &RebalanceRecord, seen: &Observation) -> String {
    let mut sentences = Vec::new();
    if let Some(stall) = seen.stalls.first() {
        sentences.push(format!("{}.", stall.title));
    }
    let status = format!("Pinot's job on {} is {}", seen.table, record.status);
    sentences.push(match &record.message {
        Some(message) => format!("{status}: {}.", message.trim_end_matches('.')),
        None => format!("{status}."),
    });
    let attempts_left = Options::recorded(&record.config).number(ATTEMPTS) - i64::from(record.attempt);
    if attempts_left > 0 && record.status != "CANCELLED" {
        sentences.push(format!("Pinot may try again, up to {}.", count(attempts_left, "time")));
    }
    sentences.join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::Code;
    use crate::{
        checks::moves::{Lagging, ServerProgress},
        picture::tests::at,
    };

    /// A move onto server c, which Pinot is working on and of which nothing lags.
    struct Case {
        state: Following,
        asked: Asked,
        attempt: Option<PinotJob>,
        progress: MoveProgress,
        all_assigned: bool,
        stalls: Vec<Finding>,
        out_of_hours: bool,
    }

    impl Case {
        fn with_status(status: &str) -> Self {
            let record = RebalanceRecord {
                status: status.to_owned(),
                attempt: 1,
                config: json!({"maxAttempts": 3}),
                ..RebalanceRecord::default()
            };
            let servers = [("c".to_owned(), ServerProgress { adds: 1, ..ServerProgress::default() })].into();
            Self {
                state: Following::since(at(0)),
                asked: Asked::Running { id: "j".to_owned() },
                attempt: Some(PinotJob { rebalance: Some(record), updated_at: Some(at(0)), ..PinotJob::default() }),
                progress: MoveProgress { servers, ..MoveProgress::default() },
                all_assigned: false,
                stalls: Vec::new(),
                out_of_hours: false,
            }
        }

        fn lags(&mut self, server: &str, lagging: Lagging, is_stuck: bool) {
            self.progress.lagging.insert(server.to_owned(), lagging);
            if is_stuck {
                let stall = Finding::blocker(Code::StallDead, format!("{server} is stuck"));
                self.stalls.push(Finding { since: Some(at(0)), ..stall });
            }
        }

        fn next_at(&mut self, seconds: i64) -> Decision {
            let seen = Observation {
                table: "t",
                at: at(seconds),
                segments: 1,
                asked: &self.asked,
                attempt: self.attempt.as_ref(),
                progress: &self.progress,
                all_assigned: self.all_assigned,
                stalls: &self.stalls,
                out_of_hours: self.out_of_hours,
            };
            next(&mut self.state, &seen)
        }
    }

    fn loading() -> Lagging {
        Lagging { waiting: vec!["1".to_owned()], ..Lagging::default() }
    }

    #[test]
    fn a_withdrawn_request_is_made_again_whatever_pinot_says() {
        let mut case = Case::with_status("CANCELLED");
        case.asked = Asked::Not;
        assert_eq!(case.next_at(0), Decision::AskAgain);
    }

    #[test]
    fn a_closed_window_stops_pinot_unless_its_last_step_has_begun() {
        let mut case = Case::with_status("IN_PROGRESS");
        case.out_of_hours = true;
        assert_eq!(case.next_at(0), Decision::StopForWindow);
        case.all_assigned = true;
        assert_eq!(case.next_at(0), Decision::Wait);
    }

    #[test]
    fn a_silent_job_is_a_lost_controller_until_everything_has_moved() {
        let mut case = Case::with_status("IN_PROGRESS");
        assert_eq!([case.next_at(100), case.next_at(113)], [Decision::Wait, Decision::Wait]);
        assert!(matches!(case.next_at(114), Decision::WaitForController(stall) if stall.since == Some(at(100))));
        case.attempt.as_mut().unwrap().updated_at = Some(at(5));
        assert_eq!(case.next_at(115), Decision::Wait, "the heartbeat is back");

        case.all_assigned = true;
        case.lags("c", loading(), false);
        assert!(matches!(case.next_at(200), Decision::WaitForController(_)));
        case.progress.lagging.clear();
        assert_eq!(case.next_at(200), Decision::CloseLeftover);
    }

    #[test]
    fn done_is_not_the_end_while_a_replica_lags() {
        let mut case = Case::with_status("DONE");
        assert_eq!(case.next_at(0), Decision::Finish);
        case.lags("c", loading(), true);
        assert_eq!(case.next_at(299), Decision::Wait);
        assert_eq!(case.next_at(300), Decision::GiveUp("c is stuck.".to_owned()));
        case.lags("b", loading(), false);
        assert_eq!(case.next_at(300), Decision::Wait, "another server is still at work");
    }

    #[test]
    fn replicas_in_error_end_the_wait_once_pinot_has_ended() {
        for (status, expected) in [("IN_PROGRESS", Decision::Wait), ("DONE", Decision::GiveUp("c is stuck.".into()))] {
            let mut case = Case::with_status(status);
            case.lags("c", Lagging { failed: vec!["1".to_owned()], ..Lagging::default() }, true);
            assert_eq!(case.next_at(0), expected);
        }
    }

    #[test]
    fn a_job_without_a_record_is_waited_for_a_minute() {
        let mut case = Case::with_status("DONE");
        case.attempt = None;
        assert_eq!([case.next_at(59), case.next_at(60)], [Decision::Wait, Decision::Finish]);
    }

    #[test]
    fn only_a_job_that_failed_may_be_retried_by_pinot() {
        let failed = "Pinot's job on t is FAILED. Pinot may try again, up to 2 times.";
        for (status, why) in [("FAILED", failed), ("CANCELLED", "Pinot's job on t is CANCELLED.")] {
            assert_eq!(Case::with_status(status).next_at(0), Decision::PinotGaveUp(why.to_owned()));
        }
    }
}

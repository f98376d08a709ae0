//! Keeps the score of the queries that a job asks while it works, and says when they show harm.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    finding::{Code, Finding},
    receipt::{Check, Outcome},
    words::{count, number},
};

/// Pinot fails a query now and then as a replica changes hands. This many of the last ten are more than that.
const FAILURES_THAT_ARE_HARM: u32 = 5;
const LAST_TEN: u16 = (1 << 10) - 1;
const MOST_POINTS: usize = 120;

/// How one query with a known answer went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Probe {
    Whole,
    /// With the broker's error.
    Failed(String),
    /// It had no error, and the wrong count.
    Wrong {
        found: u64,
        expected: u64,
    },
    /// A consuming segment lacked rows that it had before. Pinot routes to a new consumer before it has caught up.
    Behind,
}

impl Probe {
    pub fn is_surplus(&self) -> bool {
        matches!(self, Self::Wrong { found, expected } if found > expected)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probes {
    pub asked: u64,
    pub failed: u64,
    /// Answers with the wrong count and no error.
    pub wrong: u64,
    /// Those of `wrong` that somebody has accepted, with a warning or by resuming the job.
    pub accepted_wrong: u64,
    /// Answers that lacked the newest rows, since a consumer was catching up.
    pub behind: u64,
    /// A bit for each of the last ten of which that holds.
    pub recent_behind: u16,
    /// The job has stopped for harm, and has not been resumed.
    pub stopped_the_job: bool,
    /// What was wrong with the latest that was not whole.
    pub last_problem: Option<String>,
    /// A bit for each of the last ten that failed, with the newest lowest.
    pub recent_failures: u16,
    pub points: Vec<ProbePoint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProbePoint {
    pub at: Time,
    /// Of the slowest probe since the point before.
    pub milliseconds: u64,
    /// So far.
    pub failed: u64,
    pub wrong: u64,
}

impl Probes {
    pub fn record(&mut self, table: &str, probe: &Probe, at: Time, milliseconds: u64) {
        self.asked += 1;
        self.recent_failures = (self.recent_failures << 1) & LAST_TEN;
        self.recent_behind = (self.recent_behind << 1) & LAST_TEN;
        match probe {
            Probe::Whole => {}
            Probe::Behind => {
                self.behind += 1;
                self.recent_behind |= 1;
            }
            Probe::Failed(why) => {
                self.failed += 1;
                self.recent_failures |= 1;
                self.last_problem = Some(format!("A query on {table} failed. {why}"));
            }
            Probe::Wrong { found, expected } => {
                self.wrong += 1;
                let counts = format!("{} of {}", number(*found), count(*expected, "row"));
                self.last_problem = Some(format!("{table} answered with {counts}, and no error."));
            }
        }
        self.plot(ProbePoint { at, milliseconds, failed: self.failed, wrong: self.wrong + self.behind });
    }

    /// Points thin out as the job ages, and keep the worst time of those that they stand for.
    fn plot(&mut self, point: ProbePoint) {
        let merge = |old: ProbePoint, new: ProbePoint| ProbePoint {
            milliseconds: old.milliseconds.max(new.milliseconds),
            ..new
        };
        match &mut self.points[..] {
            [first, .., before, last] if last.at - before.at < (point.at - first.at) / MOST_POINTS as i32 => {
                *last = merge(*last, point);
            }
            _ => self.points.push(point),
        }
        if self.points.len() > 2 * MOST_POINTS {
            let pairs = self.points[1..].chunks(2).map(|pair| merge(pair[0], pair[pair.len() - 1]));
            self.points = std::iter::once(self.points[0]).chain(pairs).collect();
        }
    }

    /// Why the job must not go on. A wrong count is never excused.
    pub fn harm(&self, excuses_failures: bool) -> Option<Finding> {
        let title = if self.wrong > self.accepted_wrong {
            "Queries get wrong answers"
        } else if self.recent_failures.count_ones() >= FAILURES_THAT_ARE_HARM && !excuses_failures {
            "Queries are failing"
        } else {
            return None;
        };
        let finding =
            Finding::blocker(Code::AnswersHarmed, title).because(self.last_problem.clone().unwrap_or_default());
        Some(finding.remedy("Remove the cause, then resume. That accepts the harm so far, which stays on the receipt."))
    }

    /// Whether a user cannot count on a whole answer now.
    pub fn is_troubled(&self) -> bool {
        self.recent_failures != 0 || self.wrong > self.accepted_wrong
    }

    /// For a job that has stopped for harm.
    pub fn accept_harm(&mut self) {
        self.accepted_wrong = self.wrong;
        self.recent_failures = 0;
        self.stopped_the_job = false;
    }

    pub fn check(&self, was_planned: bool) -> Check {
        let check =
            Check::that("Queries meanwhile", if was_planned { "Some harm, as planned" } else { "No wrong answer" });
        let outcome = match self.asked {
            0 => return check.is(Outcome::Unknown, "No broker could be asked."),
            _ if self.wrong > self.accepted_wrong && !was_planned => Outcome::Failed,
            _ => Outcome::Passed,
        };
        let accepted = if self.accepted_wrong > 0 { ", which an operator accepted" } else { "" };
        check.is(outcome, format!("{}{accepted}", self.text()))
    }

    pub fn text(&self) -> String {
        let behind = "lacked the newest rows while a consumer caught up";
        match self.behind {
            0 => self.text_of_harm(),
            _ if self.failed + self.wrong == 0 => {
                format!("{} of {} {behind}", number(self.behind), count(self.asked, "probe"))
            }
            _ => format!("{} {behind}. {}", number(self.behind), self.text_of_harm()),
        }
    }

    fn text_of_harm(&self) -> String {
        let asked = count(self.asked, "probe");
        match (self.failed, self.wrong) {
            (0, 0) => format!("{asked}, all whole"),
            (failed, 0) => format!("{} of {asked} failed with an error", number(failed)),
            (failed, wrong) => {
                format!("{} of {asked} failed, and {} had the wrong count", number(failed), number(wrong))
            }
        }
    }
}

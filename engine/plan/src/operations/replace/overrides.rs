//! How the operator answers what a replacement asks.

use serde::{Deserialize, Serialize};

use crate::{
    finding::{Code, Finding},
    key::Key,
    words::count,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReplaceRemedy {
    SkipPredownload,
    /// Go on, although queries may fail.
    SkipCheck,
    /// Go on, although the brokers have not confirmed that the server gets no queries.
    SkipRouting,
    /// Go on, although some segments exist only on the old server.
    AcceptOnlyCopy,
    /// The process that has appeared is the old server, restarted.
    IsOld,
    /// It is the new server.
    IsNew,
}

impl Key for ReplaceRemedy {}

/// The dangers that the operator has accepted while the job runs.
#[derive(Debug, Clone, Copy)]
pub struct Overrides {
    pub skip_check: bool,
    /// How many segments may be lost.
    pub only_copies: u64,
}

impl Overrides {
    /// The dangers that are not accepted, each with the offer to accept it.
    pub fn leave_open(self, dangers: Vec<Finding>) -> Vec<Finding> {
        let mut open = Vec::new();
        for danger in dangers {
            if danger.is(Code::StopOnlyCopy) {
                if danger.subject_count > self.only_copies {
                    let label = format!("Go on, and lose up to {}", count(danger.subject_count, "segment"));
                    open.push(danger.offering(ReplaceRemedy::AcceptOnlyCopy, label));
                }
            } else if !self.skip_check {
                open.push(danger.offering(ReplaceRemedy::SkipCheck, "Go on, although queries may fail"));
            }
        }
        open
    }
}

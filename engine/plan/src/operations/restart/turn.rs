//! How far each instance has come, and what the receipt says of it.

use serde::{Deserialize, Serialize};

use crate::{
    model::{Process, Role, Succession},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its wave has not begun, or is not safe yet.
    #[default]
    Waiting,
    /// Its queries are being disabled.
    Leaving,
    /// It gets no queries, and is due to be restarted: for the first time, or again after an attempt that led nowhere.
    Out,
    /// The restarter may or may not have been told.
    Asking,
    /// It is on its way down and up again.
    Asked,
    /// Its new process may get queries.
    Released,
    Done,
}

impl Phase {
    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Leaving => "Leaving routing",
            Self::Out => "Ready to restart",
            Self::Asking | Self::Asked => "Restarting",
            Self::Released => "Returning",
            Self::Done => "Done",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub phase: Phase,
    pub old: Process,
    /// Once it is done.
    pub new: Option<Process>,
    /// A restarter has reported success, or a person has said that it has restarted.
    pub is_vouched_for: bool,
}

impl Turn {
    pub fn succession(&self, now: &Process) -> Succession {
        // What could be read at its return counts for as long as that process lives.
        if now.session.is_some() && self.new.as_ref().is_some_and(|new| new.session == now.session) {
            return Succession::New;
        }
        match now.succeeds(&self.old) {
            Succession::Unclear if self.is_vouched_for => Succession::New,
            other => other,
        }
    }

    /// Whether the job keeps queries from this instance, or is about to.
    pub fn holds(&self, id: &str) -> bool {
        Role::of(id) == Role::Server && (Phase::Leaving..=Phase::Asked).contains(&self.phase)
    }

    /// Whether nobody is known to have set its stop in motion.
    pub fn is_untouched(&self) -> bool {
        self.phase <= Phase::Out && !self.is_vouched_for
    }

    pub fn check(&self, id: &str, now: &Seen<Process>) -> Check {
        let check = Check::that(id, format!("A new process after {}", self.old.text()));
        match now.as_ref().map(|now| (self.succession(now), words::capitalised(&now.text()))) {
            Ok((Succession::New, text)) => check.is(Outcome::Passed, text),
            Ok((Succession::Gone, _)) => check.is(Outcome::Failed, "No process is connected"),
            Ok((Succession::Same, text)) => check.is(Outcome::Failed, format!("{text}, which is the old process")),
            Ok((Succession::Unclear, text)) => {
                check.is(Outcome::Unknown, format!("{text}, which may be the old process"))
            }
            Err(unread) => check.is(Outcome::Unknown, &unread.reason),
        }
    }
}

/// How a restart stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RestartProgress {
    /// Those that are down now, or may be at any moment.
    pub at_work: Vec<String>,
    /// Each instance whose wave has begun.
    pub turns: std::collections::BTreeMap<String, Turn>,
}

/// Makes one check of each sign, from those of all instances of a role. Its outcome is the worst.
pub fn signs_of_role(role: Role, signs: &[(String, Vec<Check>)]) -> Vec<Check> {
    let mut kinds: Vec<&Check> = Vec::new();
    for sign in signs.iter().flat_map(|(_, checks)| checks) {
        if kinds.iter().all(|kind| kind.name != sign.name) {
            kinds.push(sign);
        }
    }
    let merge = |kind: &Check| {
        let check = Check::that(format!("{} of {}s", kind.name, role.noun()), &kind.expected);
        let all =
            signs.iter().filter_map(|(id, checks)| Some((id, checks.iter().find(|sign| sign.name == kind.name)?)));
        for outcome in [Outcome::Failed, Outcome::Unknown, Outcome::Skipped] {
            let found = all.clone().filter(|(_, sign)| sign.outcome == outcome);
            let found = Vec::from_iter(found.map(|(id, sign)| format!("{id}: {}", sign.found.trim_end_matches('.'))));
            if !found.is_empty() {
                return check.is(outcome, words::list(found));
            }
        }
        match all.count() {
            1 => check.is(Outcome::Passed, &kind.found),
            many => check.is(Outcome::Passed, format!("So on all {}", count(many, role.noun()))),
        }
    };
    kinds.into_iter().map(merge).collect()
}

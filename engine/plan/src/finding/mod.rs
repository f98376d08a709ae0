//! What a planner wants the reviewer to know.

mod catalogue;
#[cfg(test)]
mod manual;

pub use catalogue::Code;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, key::Key, seen::Unread};

/// A stored finding names at most this many things, and counts the rest.
const MAX_SUBJECTS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The plan cannot run.
    Blocker,
    /// The plan runs once somebody has acknowledged this.
    Warning,
    Note,
}

impl Level {
    pub fn label(self) -> &'static str {
        match self {
            Self::Blocker => "Blocker",
            Self::Warning => "Warning",
            Self::Note => "Note",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stable, for scripts and the manual. It is text, so that a code from another release can be read.
    pub code: String,
    pub level: Level,
    pub title: String,
    pub cause: String,
    pub remedy: String,
    /// The segments, tags or settings concerned.
    pub subjects: Vec<String>,
    pub subject_count: u64,
    /// When a job first saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// What a job offers to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub key: String,
    pub label: String,
    /// It takes part of a stopped job's work back, so the job does not go on after it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undoes: bool,
}

impl Finding {
    pub fn blocker(code: Code, title: impl Into<String>) -> Self {
        Self::new(Level::Blocker, code, title.into())
    }

    pub fn warning(code: Code, title: impl Into<String>) -> Self {
        Self::new(Level::Warning, code, title.into())
    }

    pub fn note(code: Code, title: impl Into<String>) -> Self {
        Self::new(Level::Note, code, title.into())
    }

    fn new(level: Level, code: Code, title: String) -> Self {
        Self {
            code: code.as_str().to_owned(),
            level,
            title,
            cause: String::new(),
            remedy: String::new(),
            subjects: Vec::new(),
            subject_count: 0,
            since: None,
            action: None,
        }
    }

    /// The blocker for a cluster that could not be read.
    pub fn unreadable(cluster: &str, unread: &Unread) -> Self {
        if unread.refused {
            Self::blocker(Code::ClusterRefused, format!("{cluster} refuses Decant's credentials"))
                .because(&unread.reason)
                .remedy(format!("Give {cluster} an account with the rights for this, under Clusters."))
        } else {
            Self::blocker(Code::ClusterUnreachable, format!("{cluster} cannot be read"))
                .because(&unread.reason)
                .remedy("Check the controller and its address under Clusters, then plan again.")
        }
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    pub fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub fn offering(self, remedy: impl Key, label: impl Into<String>) -> Self {
        Self { action: Some(Action { key: remedy.text(), label: label.into(), undoes: false }), ..self }
    }

    pub fn offering_to_undo(self, remedy: impl Key, label: impl Into<String>) -> Self {
        Self { action: Some(Action { key: remedy.text(), label: label.into(), undoes: true }), ..self }
    }

    pub fn offers_to_undo(&self) -> bool {
        self.action.as_ref().is_some_and(|action| action.undoes)
    }

    pub fn about<T: ToString>(self, subjects: impl IntoIterator<Item = T>) -> Self {
        let mut all = subjects.into_iter();
        let subjects: Vec<String> = all.by_ref().take(MAX_SUBJECTS).map(|subject| subject.to_string()).collect();
        Self { subject_count: (subjects.len() + all.count()) as u64, subjects, ..self }
    }
}

/// The checks of one plan: what they found, most serious first, and which found nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checks {
    pub findings: Vec<Finding>,
    pub passed: Vec<String>,
}

impl Checks {
    /// Records a check, which passes if it found nothing worse than a note.
    pub fn check(&mut self, claim: impl Into<String>, found: impl IntoIterator<Item = Finding>) {
        let found: Vec<Finding> = found.into_iter().collect();
        if found.iter().all(|finding| finding.level == Level::Note) {
            self.passed.push(claim.into());
        }
        self.add(found);
    }

    pub fn add(&mut self, found: impl IntoIterator<Item = Finding>) {
        self.findings.extend(found);
        self.findings.sort_by_key(|finding| finding.level);
    }

    pub fn at(&self, level: Level) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.level == level)
    }

    pub fn any(&self, level: Level) -> bool {
        self.at(level).next().is_some()
    }
}

/// Drops repeats, and makes one finding of many with the same code.
pub(crate) fn merged(found: Vec<Finding>) -> Vec<Finding> {
    const MOST_APART: usize = 3;
    let mut kinds: Vec<Vec<Finding>> = Vec::new();
    for finding in found {
        match kinds.iter_mut().find(|kind| kind[0].code == finding.code) {
            Some(kind) if kind.contains(&finding) => {}
            Some(kind) => kind.push(finding),
            None => kinds.push(vec![finding]),
        }
    }
    let merge = |kind: Vec<Finding>| match kind.len() {
        0..=MOST_APART => kind,
        all => {
            let title = format!("{}, and {} more like it", kind[0].title, all - 1);
            vec![Finding { title, ..kind[0].clone() }.about(kind.iter().map(|finding| &finding.title))]
        }
    };
    kinds.into_iter().flat_map(merge).collect()
}

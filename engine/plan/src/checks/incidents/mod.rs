//! Turns concerns into incidents: one for a cause, which pages once it has lasted and again when it is over.

mod doubt;
mod ledger;
#[cfg(test)]
mod tests;

pub use doubt::is_in_doubt;
pub use ledger::{Change, Ledger, Notice, Sight};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    picture::{Alarm, Concern, Kind, Remark, Severity},
    words::count,
};

/// An incident's text names so many of its concerns.
const MOST_DESCRIBED: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub id: String,
    pub cluster: String,
    pub opened_at: Time,
    /// When it last paged, and as what.
    pub paged: Option<Paged>,
    pub cleared_at: Option<Time>,
    pub acknowledged: Option<Remark>,
    /// It may have ended.
    pub silenced: Option<Remark>,
    /// Never none.
    pub concerns: Vec<Member>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Paged {
    pub at: Time,
    pub severity: Severity,
}

/// A concern as it was last seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    #[serde(flatten)]
    pub concern: Concern,
    pub seen_from: Time,
    pub gone_since: Option<Time>,
}

impl Member {
    /// A drop or a deletion, of which the picture keeps no trace.
    fn is_event(&self) -> bool {
        self.concern.is(Kind::DROPPED) || self.concern.is(Kind::DELETION)
    }
}

impl Incident {
    /// Those that are still there. Of an incident that is over, all.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        let is_over = self.concerns.iter().all(|member| member.gone_since.is_some());
        self.concerns.iter().filter(move |member| is_over || member.gone_since.is_none())
    }

    /// The concern that explains the others, or else the worst.
    pub fn lead(&self) -> &Concern {
        let is_effect = |concern: &Concern| {
            concern.cause.is_none() || (concern.subject.is_some() && concern.subject != concern.cause)
        };
        let lead =
            self.members().map(|member| &member.concern).min_by_key(|concern| (is_effect(concern), concern.severity));
        lead.unwrap_or(&self.concerns[0].concern)
    }

    pub fn severity(&self) -> Severity {
        self.members().map(|member| member.concern.severity).min().unwrap_or(Severity::Warning)
    }

    pub fn title(&self) -> String {
        match self.members().count() - 1 {
            0 => self.lead().title.clone(),
            others => format!("{}, and {}", self.lead().title, count(others, "more concern")),
        }
    }

    /// The detail of its lead, then the titles of the others.
    pub fn text(&self) -> String {
        let lead = self.lead();
        let mut others =
            Vec::from_iter(self.members().map(|member| &member.concern).filter(|concern| *concern != lead));
        others.sort_by_key(|concern| concern.severity);
        let titles = others.iter().take(MOST_DESCRIBED).map(|concern| format!("\n{}.", concern.title));
        lead.detail.clone() + &String::from_iter(titles)
    }

    pub fn silence(&self, now: Time) -> Option<&Remark> {
        self.silenced.as_ref().filter(|silence| silence.until > Some(now))
    }

    /// When its last concern went, which is a hold time before it cleared.
    pub fn ended_at(&self) -> Option<Time> {
        self.cleared_at.and(self.concerns.iter().filter_map(|member| member.gone_since).max())
    }

    /// What has been done about it, in a few words.
    pub fn standing(&self, now: Time) -> String {
        let silence = if self.cleared_at.is_some() { self.silenced.as_ref() } else { self.silence(now) };
        match (silence, &self.acknowledged, self.paged) {
            (Some(silence), ..) => format!("Silenced by {}: {}", silence.by, silence.reason),
            (_, Some(remark), _) => format!("Acknowledged by {}: {}", remark.by, remark.reason),
            (.., Some(_)) => "Paged".to_owned(),
            (.., None) => "Not paged".to_owned(),
        }
    }

    /// Whether a member stays when the picture no longer shows it. A consumer can skip expired messages within a segment.
    fn remembers(&self, member: &Member) -> bool {
        member.is_event() || (member.concern.is(Kind::EXPIRED) && self.paged.is_some())
    }

    fn alarm(&self, now: Time) -> Alarm {
        Alarm {
            incident: self.id.clone(),
            acknowledged: self.acknowledged.clone(),
            silenced: self.silence(now).cloned(),
        }
    }
}

//! The open incidents of one cluster, and what each look at its concerns does to them.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;

use super::{Incident, Member, Paged};
use crate::{
    Time,
    picture::{Concern, Kind, Severity},
};

/// A loss that leaves no trace is shown for this long, unless somebody acknowledges it.
const EVENT_LASTS: TimeDelta = TimeDelta::hours(24);

/// A concern's code and subject.
type Identity = (String, Option<String>);

fn identity(concern: &Concern) -> Identity {
    (concern.code.clone(), concern.subject.clone())
}

/// One look at a cluster.
pub struct Sight<'a> {
    pub now: Time,
    pub concerns: Vec<Concern>,
    /// Whether a concern that is missing may still be there.
    pub is_in_doubt: &'a dyn Fn(&Concern) -> bool,
    /// Whether a job is known to cause it.
    pub is_expected: &'a dyn Fn(&Concern) -> bool,
    pub new_id: &'a dyn Fn() -> String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    Opened,
    Cleared,
}

/// An incident to store, and what to tell people of it.
#[derive(Debug)]
pub struct Change {
    pub incident: Incident,
    pub notice: Option<Notice>,
}

#[derive(Debug, Clone)]
pub struct Ledger {
    cluster: String,
    /// How long a concern must last to page, and be gone to clear.
    hold: TimeDelta,
    /// Those that are open, and those whose silence has not ended.
    incidents: Vec<Incident>,
}

impl Ledger {
    pub fn new(cluster: &str, hold: TimeDelta, incidents: Vec<Incident>) -> Self {
        Self { cluster: cluster.to_owned(), hold, incidents }
    }

    pub fn open(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(|incident| incident.cleared_at.is_none())
    }

    pub fn find(&mut self, id: &str) -> Option<&mut Incident> {
        self.incidents.iter_mut().find(|incident| incident.id == id)
    }

    /// Ends the losses that have been made good, which no picture can show. Returns the incidents that had them.
    pub fn make_good(&mut self, is_made_good: impl Fn(&Concern) -> bool, now: Time) -> Vec<Incident> {
        let mut changed = Vec::new();
        for incident in self.incidents.iter_mut().filter(|incident| incident.cleared_at.is_none()) {
            let members = incident.concerns.iter_mut().filter(|member| member.gone_since.is_none());
            let members = Vec::from_iter(members.filter(|member| is_made_good(&member.concern)));
            if !members.is_empty() {
                members.into_iter().for_each(|member| member.gone_since = Some(now));
                changed.push(incident.clone());
            }
        }
        changed
    }

    /// Adds the losses that leave no trace to these concerns, and tells each its incident and since when it is known.
    pub fn annotate(&self, mut concerns: Vec<Concern>, now: Time) -> Vec<Concern> {
        let mut known = HashMap::new();
        for incident in self.open() {
            for member in incident.concerns.iter().filter(|member| !self.has_left(member, now)) {
                known.insert(identity(&member.concern), (incident, member.seen_from));
                let is_shown = || {
                    concerns
                        .iter()
                        .any(|shown| shown.code == member.concern.code && shown.subject == member.concern.subject)
                };
                if incident.remembers(member) && member.gone_since.is_none() && (member.is_event() || !is_shown()) {
                    concerns.push(member.concern.clone());
                }
            }
        }
        for concern in &mut concerns {
            if let Some((incident, seen_from)) = known.get(&identity(concern)) {
                concern.alarm = Some(incident.alarm(now));
                concern.since = concern.since.or(Some(*seen_from));
            }
        }
        concerns
    }

    pub fn observe(&mut self, sight: Sight) -> Vec<Change> {
        let now = sight.now;
        let before: HashMap<String, Outline> = self.open().map(|one| (one.id.clone(), Outline::of(one))).collect();
        let pages = |concern: &&Concern| Kind::of(&concern.code).is_some_and(|kind| kind.pages);
        let mut unclaimed =
            BTreeMap::from_iter(sight.concerns.iter().filter(pages).map(|one| (identity(one), one.clone())));
        let mut newcomers = self.follow(&sight, &mut unclaimed);
        let fresh = unclaimed.into_values().filter(|concern| !(sight.is_expected)(concern));
        newcomers.extend(fresh.map(|concern| Member { concern, seen_from: now, gone_since: None }));
        newcomers.into_iter().for_each(|member| self.place(member, &sight));

        let hold = self.hold;
        let mut changes = Vec::new();
        for incident in self.incidents.iter_mut().filter(|incident| incident.cleared_at.is_none()) {
            let notice = judge(incident, hold, now);
            if is_on_record(incident) && (notice.is_some() || before.get(&incident.id) != Some(&Outline::of(incident)))
            {
                changes.push(Change { incident: incident.clone(), notice });
            }
        }
        self.incidents.retain(|incident| incident.cleared_at.is_none() || incident.silence(now).is_some());
        changes
    }

    /// Once it has been gone for the hold time, its return is news.
    fn has_left(&self, member: &Member, now: Time) -> bool {
        member.gone_since.is_some_and(|since| now - since >= self.hold)
    }

    /// Updates the members of the open incidents. Returns those that have turned out to have another cause.
    fn follow(&mut self, sight: &Sight, unclaimed: &mut BTreeMap<Identity, Concern>) -> Vec<Member> {
        let mut incidents = std::mem::take(&mut self.incidents);
        let mut misplaced = Vec::new();
        for incident in incidents.iter_mut().filter(|incident| incident.cleared_at.is_none()) {
            let mut kept = Vec::new();
            for member in &incident.concerns {
                match self.fate(incident, member, sight, unclaimed) {
                    Fate::Stays(member) => kept.push(member),
                    Fate::Moves(member) => misplaced.push(member),
                    Fate::Forgotten => {}
                }
            }
            incident.concerns = kept;
        }
        incidents.retain(|incident| !incident.concerns.is_empty());
        self.incidents = incidents;
        misplaced
    }

    /// It takes the member's concern out of `unclaimed`, unless that is news.
    fn fate(
        &self,
        incident: &Incident,
        member: &Member,
        sight: &Sight,
        unclaimed: &mut BTreeMap<Identity, Concern>,
    ) -> Fate {
        let now = sight.now;
        let gone_since = |gone_since| Fate::Stays(Member { gone_since, ..member.clone() });
        let identity = identity(&member.concern);
        if self.has_left(member, now) || (member.is_event() && member.gone_since.is_some()) {
            return gone_since(member.gone_since);
        }
        // A gap is there for good, so the next one must not hide behind it.
        let has_grown = unclaimed.get(&identity).is_some_and(|concern| concern.lost > member.concern.lost);
        if has_grown && is_on_record(incident) {
            return gone_since(Some(now - self.hold));
        }
        match unclaimed.remove(&identity) {
            Some(concern) => {
                let has_other_cause = concern.cause != member.concern.cause;
                let member = Member { concern, seen_from: member.seen_from, gone_since: None };
                if has_other_cause && !is_on_record(incident) { Fate::Moves(member) } else { Fate::Stays(member) }
            }
            None if incident.remembers(member) && member.gone_since.is_none() => {
                let is_over = incident.acknowledged.is_some() || now - member.seen_from >= EVENT_LASTS;
                gone_since(is_over.then_some(now))
            }
            None if (sight.is_in_doubt)(&member.concern) && !incident.remembers(member) => gone_since(None),
            None if is_on_record(incident) => gone_since(member.gone_since.or(Some(now))),
            None => Fate::Forgotten,
        }
    }

    fn place(&mut self, member: Member, sight: &Sight) {
        let concern = &member.concern;
        let any = |incident: &Incident, test: &dyn Fn(&Concern) -> bool| {
            incident.concerns.iter().any(|own| test(&own.concern))
        };
        let has_its_cause = |other: &Concern| concern.cause.is_some() && other.cause == concern.cause;
        // What begins together on one table, or alike on many, is taken to have one cause.
        let is_akin = |other: &Concern| {
            let is_alike = other.code == concern.code && other.cause.is_none() && concern.cause.is_none();
            is_alike || (concern.subject.is_some() && other.subject == concern.subject)
        };
        let is_untouched = |one: &Incident| one.paged.is_none() && one.acknowledged.is_none() && one.silenced.is_none();
        let open = || self.incidents.iter().enumerate().filter(|(_, incident)| incident.cleared_at.is_none());
        let by_cause = open().find(|(_, incident)| any(incident, &has_its_cause));
        let home = by_cause.or_else(|| open().find(|(_, incident)| is_untouched(incident) && any(incident, &is_akin)));
        if let Some((at, _)) = home {
            let members = &mut self.incidents[at].concerns;
            members.retain(|old| identity(&old.concern) != identity(&member.concern));
            return members.push(member);
        }
        let is_the_same = |other: &Concern| has_its_cause(other) || identity(other) == identity(concern);
        let earlier = self.incidents.iter().filter(|incident| any(incident, &is_the_same));
        let silenced = earlier.filter_map(|incident| incident.silence(sight.now)).next().cloned();
        self.incidents.push(Incident {
            id: (sight.new_id)(),
            cluster: self.cluster.clone(),
            opened_at: member.seen_from,
            paged: None,
            cleared_at: None,
            acknowledged: None,
            silenced,
            concerns: vec![member],
        });
    }
}

/// What one look does to a member of an incident.
enum Fate {
    Stays(Member),
    /// To the incident of its new cause.
    Moves(Member),
    Forgotten,
}

/// Any other leaves no trace if it passes within the hold time.
fn is_on_record(incident: &Incident) -> bool {
    let has_remark = incident.acknowledged.is_some() || incident.silenced.is_some();
    incident.paged.is_some() || has_remark || incident.concerns.iter().any(Member::is_event)
}

fn judge(incident: &mut Incident, hold: TimeDelta, now: Time) -> Option<Notice> {
    if incident.concerns.iter().all(|member| member.gone_since.is_some_and(|since| now - since >= hold)) {
        incident.cleared_at = Some(now);
        return incident.paged.map(|_| Notice::Cleared);
    }
    let lasting =
        incident.concerns.iter().filter(|member| member.gone_since.is_none() && now - member.seen_from >= hold);
    let severity = lasting.map(|member| member.concern.severity).min()?;
    if !is_news(incident, severity, hold, now) || incident.silence(now).is_some() {
        return None;
    }
    let worst = incident.paged.map_or(incident.severity(), |paged| paged.severity.min(incident.severity()));
    incident.paged = Some(Paged { at: now, severity: worst });
    Some(Notice::Opened)
}

/// `severity` is the worst among its concerns that have lasted.
fn is_news(incident: &Incident, severity: Severity, hold: TimeDelta, now: Time) -> bool {
    let paged_at = incident.paged.map(|paged| paged.at);
    let has_turned_critical =
        severity == Severity::Critical && incident.paged.is_some_and(|paged| paged.severity != severity);
    let is_due = match &incident.acknowledged {
        // Whoever acknowledged it knew nothing of what has broken since.
        Some(remark) => incident.members().any(|member| {
            let is_later = Some(member.seen_from) > paged_at.max(Some(remark.at));
            is_later && member.concern.severity == Severity::Critical && now - member.seen_from >= hold
        }),
        None => paged_at.is_none() || incident.silenced.as_ref().is_some_and(|silence| silence.until > paged_at),
    };
    has_turned_critical || is_due
}

/// What of an incident is worth a write. The words of its concerns change with every lag.
#[derive(PartialEq)]
struct Outline {
    members: usize,
    gone: usize,
    severity: Severity,
    is_cleared: bool,
}

impl Outline {
    fn of(incident: &Incident) -> Self {
        Self {
            members: incident.concerns.len(),
            gone: incident.concerns.iter().filter(|member| member.gone_since.is_some()).count(),
            severity: incident.severity(),
            is_cleared: incident.cleared_at.is_some(),
        }
    }
}

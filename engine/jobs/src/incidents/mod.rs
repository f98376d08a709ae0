//! Each cluster's incidents: reading them, and answering them.

mod pager;

use std::collections::{HashMap, hash_map::Entry};

use chrono::TimeDelta;
use decant_plan::{
    Time,
    checks::incidents::{Incident, Ledger},
    model::split_table_name,
    picture::{Concern, Kind, Remark},
};
pub(crate) use pager::keep;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::{Action, Caller, Engine, Error, Result, Topic, now, parse_expiry, plans::typed_id};

const USUAL_HOLD: TimeDelta = TimeDelta::minutes(1);
const LONGEST_SILENCE: TimeDelta = TimeDelta::days(30);
const LONGEST_REASON: usize = 500;
pub const PAST_INCIDENTS_A_PAGE: u32 = 50;

pub(crate) struct Ledgers {
    /// How long a concern must last to page, and be gone to clear.
    pub hold: TimeDelta,
    by_cluster: Mutex<HashMap<String, Ledger>>,
}

impl Ledgers {
    pub fn new(hold: Option<TimeDelta>) -> Self {
        Self { hold: hold.unwrap_or(USUAL_HOLD), by_cluster: Mutex::default() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Incidents {
    /// Worst first.
    pub open: Vec<Incident>,
    /// Newest first.
    pub past: Vec<Incident>,
}

/// What somebody says about an incident.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "answer", rename_all = "snake_case", deny_unknown_fields)]
pub enum Answer {
    Acknowledge {
        reason: String,
    },
    Silence {
        reason: String,
        /// Such as `2h`.
        duration: String,
    },
    Unsilence,
}

impl Engine {
    async fn ledger(&self, cluster: &str) -> Result<MappedMutexGuard<'_, Ledger>> {
        let mut all = self.ledgers.by_cluster.lock().await;
        if let Entry::Vacant(entry) = all.entry(cluster.to_owned()) {
            entry.insert(Ledger::new(cluster, self.ledgers.hold, self.store.lasting_incidents(cluster).await?));
        }
        Ok(MutexGuard::map(all, |all| all.get_mut(cluster).expect("it has just been loaded")))
    }

    /// Adds recent drops, deletions and overdue snapshots to a picture's concerns, and tells each its incident.
    pub(crate) async fn with_incidents(&self, cluster: &str, mut concerns: Vec<Concern>) -> Result<Vec<Concern>> {
        concerns.extend(self.snapshot_concerns(cluster).await?);
        Ok(self.ledger(cluster).await?.annotate(concerns, now()))
    }

    pub(crate) async fn forget_incidents(&self, cluster: &str) -> Result<()> {
        let mut all = self.ledgers.by_cluster.lock().await;
        all.remove(cluster);
        self.store.forget_incidents_of(cluster).await
    }

    /// `before` pages through the past ones, by when they opened.
    pub async fn incidents(&self, cluster: &str, before: Option<Time>) -> Result<Incidents> {
        let cluster = self.cluster(cluster).await?.name;
        let mut open = Vec::from_iter(self.ledger(&cluster).await?.open().cloned());
        open.sort_by_key(|incident| (incident.severity(), incident.opened_at));
        Ok(Incidents { open, past: self.store.past_incidents(&cluster, before, PAST_INCIDENTS_A_PAGE).await? })
    }

    /// One that has not paged yet is only in memory.
    pub async fn incident(&self, id: &str) -> Result<Incident> {
        let id = typed_id(id);
        let lasting = self.ledgers.by_cluster.lock().await.values_mut().find_map(|ledger| ledger.find(&id).cloned());
        match lasting {
            Some(incident) => Ok(incident),
            None => {
                self.store.incident(&id).await?.ok_or_else(|| Error::NotFound(format!("There is no incident {id:?}.")))
            }
        }
    }

    /// A verified recovery ends the concern for the drop of its table, or the deletion of its segments. `table` has no type.
    pub(crate) async fn end_losses(&self, cluster: &str, table: &str) -> Result<()> {
        let is_its_loss = |concern: &Concern| {
            let is_its_own = concern.subject.as_ref().is_some_and(|name| split_table_name(name).0 == table);
            is_its_own && (concern.is(Kind::DROPPED) || concern.is(Kind::DELETION))
        };
        let mut ledger = self.ledger(cluster).await?;
        for incident in ledger.make_good(is_its_loss, now()) {
            self.store.save_incident(&incident).await?;
        }
        self.changes.announce(Topic::Incidents(cluster));
        Ok(())
    }

    pub async fn answer_incident(&self, caller: &Caller, id: &str, answer: &Answer) -> Result<Incident> {
        let Incident { id, cluster, .. } = self.incident(id).await?;
        caller.require_operator(&[&cluster])?;
        let mut ledger = self.ledger(&cluster).await?;
        let is_answerable =
            |incident: &&mut Incident| incident.cleared_at.is_none() || matches!(answer, Answer::Unsilence);
        let lasting = ledger.find(&id).filter(is_answerable);
        let lasting = lasting.ok_or_else(|| Error::Blocked(format!("Incident {id} has cleared.")))?;
        let mut incident = lasting.clone();
        let (action, text) = match answer {
            Answer::Acknowledge { reason } => {
                let remark = incident.acknowledged.insert(remark(caller, reason, None)?);
                (Action::Acknowledged, remark.reason.clone())
            }
            Answer::Silence { reason, duration } => {
                let until = now() + silence_length(duration)?;
                let remark = incident.silenced.insert(remark(caller, reason, Some(until))?);
                (Action::Silenced, format!("until {}: {}", until.format("%F %R UTC"), remark.reason))
            }
            Answer::Unsilence => {
                let silence = incident.silenced.as_mut().filter(|silence| silence.until > Some(now()));
                silence.ok_or_else(|| Error::Blocked(format!("Incident {id} is not silenced.")))?.until = Some(now());
                (Action::Silenced, "no longer".to_owned())
            }
        };
        self.store.save_incident(&incident).await?;
        lasting.clone_from(&incident);
        drop(ledger);
        self.changes.announce(Topic::Incidents(&cluster));
        self.store.audit(caller, action, &[cluster], &id, &format!("{}; {text}", incident.title())).await?;
        Ok(incident)
    }
}

fn remark(caller: &Caller, reason: &str, until: Option<Time>) -> Result<Remark> {
    let reason = reason.trim();
    if reason.is_empty() || reason.chars().count() > LONGEST_REASON {
        return Err(Error::Invalid(format!(
            "Give a reason, of up to {LONGEST_REASON} characters, for whoever looks next."
        )));
    }
    Ok(Remark { by: caller.name.clone(), at: now(), reason: decant_plan::secrets::mask_text(reason), until })
}

/// Reads how long a concern must last to page.
pub fn parse_hold(typed: &str) -> Result<TimeDelta> {
    let hold = parse_expiry(typed).ok().flatten().filter(|hold| hold.num_days() == 0);
    hold.ok_or_else(|| Error::Invalid("Give a time like 30s or 5m, of less than a day.".to_owned()))
}

fn silence_length(typed: &str) -> Result<TimeDelta> {
    let length = parse_expiry(typed).ok().flatten().filter(|length| *length <= LONGEST_SILENCE);
    length.ok_or_else(|| Error::Invalid("Give the silence a time like 30m, 12h or 7d, up to 30d.".to_owned()))
}

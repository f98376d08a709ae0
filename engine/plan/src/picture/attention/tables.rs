//! Concerns about a table's replicas, records and files.

use super::{
    BROKERS, Concern, Kind, Lead,
    Severity::{self, Critical, Warning},
    consumers, filter,
};
use crate::{
    model::{InstanceState, Role, SHALLOW_RISK, SegmentFault},
    picture::{Health, Loss, Picture, Segments, Table},
    words::{self, agree, capitalised, count, number},
};

pub(super) fn of(picture: &Picture, table: &Table) -> Vec<Concern> {
    let name = &table.name;
    let unknown = table.unread().map(|unread| {
        Concern::of_table(Kind::UNKNOWN, Warning, name, format!("The state of {name} is unknown"), &unread.reason)
    });
    let Ok(segments) = &table.segments else { return Vec::from_iter(unknown) };
    let seen = TableView { picture, table, segments };
    let mut found = Vec::new();
    found.extend([seen.unavailable(), seen.no_broker(), seen.silent(), seen.errors(), unknown].into_iter().flatten());
    found.extend(consumers::of(&seen));
    let others = [
        seen.short(),
        seen.disabled(),
        seen.switched_off(),
        seen.differs(),
        seen.bad_archives(),
        seen.unreadable_records(),
        seen.missing_records(),
        seen.outdated(),
        seen.shallow(),
    ];
    found.extend(others.into_iter().flatten());
    found
}

/// A table whose ideal state could be read.
pub(super) struct TableView<'a> {
    pub picture: &'a Picture,
    pub table: &'a Table,
    pub segments: &'a Segments,
}

impl TableView<'_> {
    pub fn concern(&self, kind: Kind, severity: Severity, title: String, detail: impl Into<String>) -> Concern {
        Concern::of_table(kind, severity, &self.table.name, title, detail)
    }

    pub fn list_of(&self, health: Health) -> Lead {
        Lead::Segments { table: self.table.name.clone(), filter: filter("health", health) }
    }

    /// Such as `2 segments of orders_OFFLINE`.
    fn some(&self, segments: u64) -> String {
        format!("{} of {}", count(segments, "segment"), self.table.name)
    }

    /// What Pinot has said of one of these segments, after a space.
    pub fn clue(&self, is_about: impl Fn(&str) -> bool) -> Option<String> {
        self.table.clue.as_ref().filter(|clue| is_about(&clue.segment)).map(|clue| format!(" {}", clue.text))
    }

    /// The first of the table's servers that is down or does not answer.
    pub fn absent_server(&self) -> Option<&String> {
        let is_absent =
            |id: &&String| self.picture.state_of(id) != InstanceState::Live || self.picture.silent.contains_key(*id);
        self.segments.layout().servers().iter().find(is_absent)
    }

    /// Names the servers whose replicas do not serve.
    fn lacking_servers(&self) -> String {
        let holders = self.segments.layout().servers().iter().zip(&self.segments.shares);
        let lacking = holders.filter(|(_, share)| share.serving < share.replicas);
        let each = lacking.map(|(id, share)| match self.picture.state_of(id) {
            InstanceState::Live | InstanceState::Unknown if share.errors > 0 => format!("{id} failed to load some"),
            InstanceState::Live | InstanceState::Unknown => format!("{id} has not loaded all of its own"),
            state => format!("{id} is {}", state.label().to_lowercase()),
        });
        format!("{}.", words::list(each))
    }

    fn unavailable(&self) -> Option<Concern> {
        // Consumers in error have a concern of their own.
        let affected = Some(self.segments.count(Health::Unavailable));
        let affected = affected.filter(|affected| *affected > self.table.ingestion.in_error.len() as u64)?;
        let title = format!("{} {} no serving replica", self.some(affected), agree(affected, "has", "have"));
        let detail = format!("Queries miss {} rows. {}", agree(affected, "its", "their"), self.lacking_servers());
        let concern = self.concern(Kind::UNAVAILABLE, Critical, title, detail).caused_by(self.absent_server());
        Some(concern.leading_to(self.list_of(Health::Unavailable)))
    }

    fn no_broker(&self) -> Option<Concern> {
        if !self.table.has(Health::NoBroker) {
            return None;
        }
        let tag = format!("{}_BROKER", self.table.config.as_ref().ok()?.tenant("broker"));
        let tagged = Vec::from_iter(self.picture.of_role(Role::Broker).filter(|broker| broker.has_tag(&tag)));
        let is_forgotten = tagged.iter().any(|broker| broker.usable());
        let (why, cause) = match tagged.first() {
            _ if self.picture.live(Role::Broker) == 0 => ("No broker is live.".to_owned(), Some(BROKERS)),
            _ if is_forgotten => (format!("A live broker has the tag {tag}, but has not been given the table."), None),
            Some(first) => (format!("Every broker with the tag {tag} is dead or disabled."), Some(&*first.id)),
            None => (format!("No broker has the tag {tag}."), None),
        };
        let title = format!("No broker serves {}", self.table.name);
        let concern = self.concern(Kind::NO_BROKER, Critical, title, format!("Every query on it fails. {why}"));
        Some(concern.caused_by(cause).repairable(is_forgotten))
    }

    fn silent(&self) -> Option<Concern> {
        let servers = &self.table.reachability.silent_servers;
        let first = servers.first()?;
        let title = format!("Queries on {} go to a server that does not answer", self.table.name);
        let detail = format!("They fail or come back short whenever a broker picks {}.", words::list(servers));
        let concern = self.concern(Kind::SILENT, Critical, title, detail).caused_by(Some(first));
        Some(concern.since(self.picture.silent.get(first).copied()).leading_to(Lead::Server { server: first.clone() }))
    }

    fn errors(&self) -> Option<Concern> {
        if !self.table.has(Health::Error) {
            return None;
        }
        let name = &self.table.name;
        let errors = self.segments.total().errors;
        let holders = self.segments.layout().servers().iter().zip(&self.segments.shares);
        let servers = words::list(holders.filter(|(_, share)| share.errors > 0).map(|(id, _)| id));
        let stopped = &self.table.ingestion.in_error;
        let (title, loss) = match stopped.len() {
            0 => (format!("{} of {name} {} in error", count(errors, "replica"), agree(errors, "is", "are")), "Loading"),
            some => (
                format!("The consumers of {name} are in error in {}", count(some, "partition")),
                "No new row arrives there, and queries may fail. Starting",
            ),
        };
        let is_in_error = |segment: &str| {
            self.segments.layout().names().position(segment).is_some_and(|at| !self.segments.in_error(at).is_empty())
        };
        let clue = self.clue(is_in_error).unwrap_or_default();
        let detail = format!("{loss} failed on {servers}, and Pinot does not try again.{clue}");
        Some(
            self.concern(Kind::ERROR, Critical, title, detail).leading_to(self.list_of(Health::Error)).repairable(true),
        )
    }

    fn short(&self) -> Option<Concern> {
        // A consumer that has given up has a concern of its own.
        let affected = Some(self.segments.count(Health::Short));
        let affected = affected.filter(|affected| *affected > self.table.ingestion.limping.len() as u64)?;
        let title = format!("{} {} short of replicas", self.some(affected), agree(affected, "is", "are"));
        let concern = self.concern(Kind::SHORT, Warning, title, self.lacking_servers());
        Some(concern.caused_by(self.absent_server()).leading_to(self.list_of(Health::Short)))
    }

    fn disabled(&self) -> Option<Concern> {
        let title = || format!("{} is disabled", self.table.name);
        let detail = "It answers no query until it is enabled.";
        self.table.has(Health::Disabled).then(|| self.concern(Kind::DISABLED, Warning, title(), detail))
    }

    fn switched_off(&self) -> Option<Concern> {
        let dead = self.table.ingestion.dead_segments.len() as u64 + self.segments.history.dead_at_gaps;
        let affected = self.segments.count(Health::Offline).checked_sub(dead).filter(|affected| *affected > 0)?;
        let title = format!("{} {} switched off", self.some(affected), agree(affected, "is", "are"));
        let detail = "The ideal state wants no replica online, so queries miss those rows.";
        Some(self.concern(Kind::OFFLINE, Warning, title, detail).leading_to(self.list_of(Health::Offline)))
    }

    fn faults(&self, of_archives: bool) -> Option<(u64, String)> {
        let faults = Vec::from_iter(self.table.faults.iter().filter(|fault| fault.is_of_archive() == of_archives));
        let text = || words::list(faults.iter().copied().map(SegmentFault::text));
        (!faults.is_empty()).then(|| (faults.len() as u64, text()))
    }

    fn differs(&self) -> Option<Concern> {
        let (affected, found) = self.faults(false)?;
        let title = format!("{} {} replicas with wrong rows", self.some(affected), agree(affected, "has", "have"));
        let detail = format!("Answers depend on the replica that a broker picks. A check found that {found}.");
        Some(self.concern(Kind::DIFFERS, Critical, title, detail).repairable(true))
    }

    fn bad_archives(&self) -> Option<Concern> {
        let (affected, found) = self.faults(true)?;
        let title = format!("{} {} no usable archive", self.some(affected), agree(affected, "has", "have"));
        let detail = format!("A server that loses its replica cannot load it again. {}.", capitalised(&found));
        Some(self.concern(Kind::BAD_ARCHIVES, Warning, title, detail).repairable(true))
    }

    fn unreadable_records(&self) -> Option<Concern> {
        let unreadable = Some(self.segments.unreadable_records).filter(|records| *records > 0)?;
        let name = &self.table.name;
        let title = format!("{} of {name} cannot be read", count(unreadable, "segment record"));
        let detail = "Sizes and times leave them out, and a server could not load them again.";
        let lead = Lead::Segments { table: name.clone(), filter: filter("record", "unreadable") };
        Some(self.concern(Kind::UNREADABLE_RECORDS, Warning, title, detail).leading_to(lead))
    }

    fn missing_records(&self) -> Option<Concern> {
        let missing = Some(self.segments.missing_records).filter(|records| *records > 0)?;
        let title = format!("{} {} no record", self.some(missing), agree(missing, "has", "have"));
        let detail = "Queries get their rows for now, but no server could load them again.";
        Some(self.concern(Kind::MISSING_RECORDS, Warning, title, detail).repairable(true))
    }

    fn outdated(&self) -> Option<Concern> {
        let stale = self.table.staleness().filter(|staleness| staleness.stale_segments > 0)?;
        let affected = stale.stale_segments;
        let title = format!("{} {} behind its config or schema", self.some(affected), agree(affected, "is", "are"));
        let detail = format!("{}.", words::list(stale.fixable().map(|group| group.reason.text())));
        Some(
            self.concern(Kind::STALE, Warning, title, detail)
                .leading_to(Lead::Refresh { table: self.table.name.clone() }),
        )
    }

    fn shallow(&self) -> Option<Concern> {
        let source = self.table.config.as_ref().ok()?.shallow_source()?;
        let title = format!("{} depends on the files of {source}", self.table.name);
        let detail = format!("{SHALLOW_RISK} The page of the copy's job can make it deep.");
        Some(self.concern(Kind::SHALLOW, Warning, title, detail))
    }
}

impl Loss {
    pub fn concern(&self) -> Concern {
        let table = &self.table;
        let rows = match self.lost.uncounted {
            0 => count(self.lost.rows, "row"),
            _ => "an unknown number of rows".to_owned(),
        };
        let kept = "By default, Pinot keeps the archives under Deleted_Segments for 7 days.";
        let concern = match self.out_of {
            None => {
                let had = match self.lost.segments {
                    0 => "It went while Decant was not running".to_owned(),
                    segments => format!("It had {} with {rows}", count(segments, "segment")),
                };
                let detail = format!("Queries on it fail. {had}. {kept}");
                let concern =
                    Concern::of_table(Kind::DROPPED, Warning, table, format!("{table} has been dropped"), detail);
                concern.leading_to(Lead::Snapshots)
            }
            Some(out_of) => {
                let title =
                    format!("{table} has lost {} of its {}", number(self.lost.segments), count(out_of, "segment"));
                let detail = format!("Queries miss {rows}, with no error. Its retention does not explain that. {kept}");
                Concern::of_table(Kind::DELETION, Critical, table, title, detail)
            }
        };
        concern.since(Some(self.at))
    }
}

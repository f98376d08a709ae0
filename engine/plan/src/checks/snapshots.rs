//! When a table's snapshot is due, when it is late, and which old ones may go.

use std::collections::{BTreeSet, HashSet};

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    model::SnapshotManifest,
    picture::{Concern, Kind, Lead, Picture, Severity},
    words,
};

/// A failed snapshot is tried again after this time, unless its schedule is shorter.
const RETRY_AFTER: TimeDelta = TimeDelta::minutes(15);

/// A `[snapshots.NAME]` of the settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SnapshotSchedule {
    pub name: String,
    pub cluster: String,
    pub store: String,
    /// Without their types.
    pub tables: Vec<String>,
    /// Every table that has this server tenant at the time.
    pub tenant: Option<String>,
    pub every: TimeDelta,
    pub keep: Option<u32>,
    pub commit: bool,
}

impl SnapshotSchedule {
    /// A named table that does not exist is among them, so that a misspelt name shows.
    pub fn tables_in(&self, picture: &Picture) -> Vec<String> {
        let spelt = |name: &String| match picture.tables_called(name).first() {
            Some(table) => table.raw_name().to_owned(),
            None => name.clone(),
        };
        let mut tables = Vec::from_iter(self.tables.iter().map(spelt));
        tables.extend(self.tenant.iter().flat_map(|tenant| tables_of_tenant(picture, tenant)));
        tables.sort();
        tables.dedup();
        tables
    }

    pub fn text(&self) -> String {
        let kept = self.keep.map(|keep| format!(", keeping {keep}")).unwrap_or_default();
        format!("every {} to {}{kept}", words::duration(self.every.num_seconds().unsigned_abs()), self.store)
    }

    pub fn covers_nothing(&self) -> Concern {
        let title = format!("The schedule {} saves no table", self.name);
        let tenant = self.tenant.as_deref().unwrap_or_default();
        let detail = format!("No table has the server tenant {tenant}. Check snapshots.{} in the settings.", self.name);
        let concern = Concern::new(Kind::SNAPSHOT_LATE.code, Severity::Warning, title, detail, Lead::Snapshots);
        Concern { subject: Some(format!("snapshots.{}", self.name)), ..concern }
    }
}

/// The server tenants that have a table.
pub fn tenants(picture: &Picture) -> BTreeSet<&str> {
    picture.tables.iter().filter_map(|table| Some(table.config.as_ref().ok()?.tenant("server"))).collect()
}

/// Without their types.
pub fn tables_of_tenant(picture: &Picture, tenant: &str) -> Vec<String> {
    let tables = picture.tables.iter();
    let of_tenant = tables.filter(|table| table.config.as_ref().is_ok_and(|config| config.tenant("server") == tenant));
    let mut names = Vec::from_iter(of_tenant.map(|table| table.raw_name().to_owned()));
    names.sort();
    names.dedup();
    names
}

/// How the snapshots of one table in one store stand, as far as this console has taken them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotRecord {
    /// Without its type.
    pub table: String,
    pub store: String,
    pub last_good: Option<SnapshotManifest>,
    /// Since the last good one.
    pub failure: Option<SnapshotFailure>,
    /// When a schedule first covered it.
    pub scheduled_since: Option<Time>,
    /// When a schedule last made a plan for it.
    pub tried_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotFailure {
    pub at: Time,
    pub why: String,
    /// The job, or the blocked plan.
    pub lead: Lead,
}

impl SnapshotRecord {
    pub fn new(table: &str, store: &str) -> Self {
        Self { table: table.to_owned(), store: store.to_owned(), ..Self::default() }
    }

    /// In any store, whose name comes with it. `table` has no type.
    pub fn last_good_of<'a>(records: &'a [Self], table: &str) -> Option<(&'a str, &'a SnapshotManifest)> {
        let own = records.iter().filter(|record| record.table == table);
        let good = own.filter_map(|record| Some((record.store.as_str(), record.last_good.as_ref()?)));
        good.max_by_key(|(_, snapshot)| snapshot.taken_at)
    }

    /// A snapshot that is verified late does not take the place of a newer one.
    pub fn succeed(&mut self, snapshot: SnapshotManifest) {
        if self.good_at().is_none_or(|at| at <= snapshot.taken_at) {
            self.last_good = Some(snapshot);
            self.failure = None;
        }
    }

    fn good_at(&self) -> Option<Time> {
        self.last_good.as_ref().map(|good| good.taken_at)
    }

    pub fn is_due(&self, every: TimeDelta, now: Time) -> bool {
        let is_old = self.good_at().is_none_or(|at| now - at >= every);
        is_old && self.tried_at.is_none_or(|at| now - at >= every.min(RETRY_AFTER))
    }

    /// `subject` is the table with its type, and `every` its schedule. It is late once it has missed a whole turn.
    pub fn concern(&self, subject: &str, every: TimeDelta, now: Time) -> Option<Concern> {
        let Self { table, store, .. } = self;
        let last = match self.good_at() {
            Some(at) => format!("The last good one in {store} is of {}.", at.format("%F %R UTC")),
            None => format!("This console has saved none to {store}."),
        };
        let concern = if let Some(SnapshotFailure { at, why, lead }) = &self.failure {
            let title = format!("The snapshot of {table} has failed");
            Concern::new(Kind::SNAPSHOT_FAILED.code, Severity::Warning, title, format!("{why} {last}"), lead.clone())
                .since(Some(*at))
        } else {
            let late_at = self.good_at().max(self.scheduled_since)? + every * 2;
            if now < late_at {
                return None;
            }
            let title = format!("The snapshot of {table} is late");
            let detail = format!("One is due every {}. {last}", words::duration(every.num_seconds().unsigned_abs()));
            Concern::new(Kind::SNAPSHOT_LATE.code, Severity::Warning, title, detail, Lead::Snapshots)
                .since(Some(late_at))
        };
        Some(Concern { subject: Some(subject.to_owned()), ..concern })
    }
}

/// The snapshots of one table that a rule to keep so many lets go.
///
/// The last one of each earlier table of that name stays. Otherwise a table that was dropped and created again, empty,
/// would push its own history out.
pub fn expired(snapshots: &[SnapshotManifest], keep: u32) -> Vec<&SnapshotManifest> {
    let mut newest_first = Vec::from_iter(snapshots.iter().filter(|snapshot| snapshot.expires));
    newest_first.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.taken_at));
    let mut tables_seen = HashSet::new();
    let mut expired = Vec::new();
    for (newer, snapshot) in newest_first.into_iter().enumerate() {
        let is_last_of_its_table = tables_seen.insert(&snapshot.created);
        if newer >= keep as usize && !is_last_of_its_table {
            expired.push(snapshot);
        }
    }
    expired
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{STORE_FORMAT, TableType},
        picture::tests::at,
    };

    const HOUR: TimeDelta = TimeDelta::hours(1);

    fn snapshot(second: i64, created: &str, expires: bool) -> SnapshotManifest {
        SnapshotManifest {
            format: STORE_FORMAT,
            id: second.to_string(),
            cluster: "east".into(),
            table: "orders".into(),
            taken_at: at(second),
            created: [(TableType::Offline, created.to_owned())].into(),
            amount: Default::default(),
            expires,
            contents: Default::default(),
        }
    }

    #[test]
    fn retention_spares_the_newest_those_taken_by_hand_and_the_last_of_a_dropped_table() {
        let all = [
            snapshot(1, "old", true),
            snapshot(2, "old", true),
            snapshot(3, "new", false),
            snapshot(4, "new", true),
            snapshot(6, "new", true),
            snapshot(5, "new", true),
        ];
        assert_eq!(Vec::from_iter(expired(&all, 2).iter().map(|snapshot| &*snapshot.id)), ["4", "1"]);
    }

    #[test]
    fn a_snapshot_is_due_after_one_turn_and_late_after_two() {
        let record = SnapshotRecord { last_good: Some(snapshot(0, "", true)), ..Default::default() };
        let code = |second| record.concern("orders_OFFLINE", HOUR, at(second)).map(|concern| concern.code);
        assert_eq!([3599, 3600].map(|second| record.is_due(HOUR, at(second))), [false, true]);
        assert_eq!([7199, 7200].map(code), [None, Some("snapshot.late".to_owned())]);
    }

    #[test]
    fn a_table_that_was_never_saved_is_late_too_and_is_not_tried_without_a_rest() {
        let record = SnapshotRecord { scheduled_since: Some(at(0)), tried_at: Some(at(0)), ..Default::default() };
        assert_eq!([899, 900].map(|second| record.is_due(HOUR, at(second))), [false, true]);
        assert!(record.concern("orders_OFFLINE", HOUR, at(7200)).is_some());
    }
}

//! The picture of one cluster: its tables, servers and jobs, and what needs attention.
//!
//! A `Mirror` takes what changed in the cluster and gives out a `Picture`, which never changes. Successive pictures
//! share every table that stayed the same.

mod attention;
mod consumer_state;
mod consumers;
mod freshness;
mod health;
mod history;
mod ingestion;
mod lists;
mod losses;
mod mirror;
mod parts;
mod query;
mod records;
mod replica_tiers;
mod segment_list;
mod segments;
mod staleness;
mod status;
mod table;
mod timeline;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

pub use attention::{Alarm, CONTROLLERS, Concern, Kind, Lead, Remark, Severity, summarised};
pub use consumer_state::ConsumerState;
pub use consumers::{Barren, Consumer, Consumers, NEGLIGIBLE_LAG, Position};
pub use freshness::{Freshness, Reach};
pub use health::Health;
pub use history::Gap;
pub use ingestion::{Affected, Ingestion, Standstill};
pub use lists::{Holding, ServerRow, TableRow, TagRow};
pub use losses::Loss;
pub use mirror::{BROKER_RESOURCE, Found, Ideal, Mirror, PAUSE_COMMENT, Pause, Update};
pub use query::{Listing, Query};
pub use records::{Columns, Records};
pub use replica_tiers::{Directory, ReplicaTiers, TierReport};
pub use segment_list::{ReplicaRow, SegmentRow};
pub use segments::{Load, Segments};
pub use staleness::{Archives, Currency, Reports, StaleGroup, Staleness, each_replica};
pub use status::{ClusterStatus, PartitionRow, TableStatus};
pub use table::{Clue, Reachability, Survey, Table};
pub use timeline::{Bucket, Timeline};

use crate::{
    Time,
    model::{Instance, InstanceState, Layout, PinotJob, Role, TableType, find_name, split_table_name},
    seen::Seen,
    words,
};

#[derive(Debug, Default)]
pub struct Picture {
    /// Sorted by name.
    pub tables: Vec<Arc<Table>>,
    /// Includes servers that only an ideal state still names.
    pub instances: BTreeMap<String, Instance>,
    /// The servers that ZooKeeper lists and that do not answer, and since when.
    pub silent: BTreeMap<String, Time>,
    /// What each server holds of all tables.
    pub loads: BTreeMap<String, Load>,
    pub(crate) routes: Found<Arc<Layout>>,
    pub pinot_jobs: Vec<PinotJob>,
    /// The kinds of job whose records could not be read.
    pub unreadable_jobs: Vec<String>,
    /// Found once, however many pages, scrapers and pagers ask.
    pub(crate) concerns: OnceLock<Vec<Concern>>,
}

impl Picture {
    /// By its exact name, with its type.
    pub fn table(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables.binary_search_by(|table| table.name.as_str().cmp(name)).ok().map(|at| &self.tables[at])
    }

    /// The one or two tables that a typed name means, whatever its case and with or without a type.
    pub fn tables_called(&self, typed: &str) -> Vec<&Arc<Table>> {
        let typed = crate::address::tidy(typed);
        let typed = typed.strip_prefix("default.").unwrap_or(typed);
        let find = |name: &str| {
            self.table(name).or_else(|| self.table(find_name(name, self.tables.iter().map(|table| &*table.name))?))
        };
        match find(typed) {
            Some(table) => vec![table],
            None => TableType::BOTH.iter().filter_map(|kind| find(&kind.suffixed(typed))).collect(),
        }
    }

    /// For work on one half of a table. The error says what to type instead.
    pub fn one_table(&self, typed: &str) -> Result<&Arc<Table>, String> {
        match self.tables_called(typed).as_slice() {
            [one] => Ok(one),
            [] => Err(self.no_table(typed)),
            both => {
                Err(format!("{typed} is a hybrid table. Name it with its type: {} or {}.", both[0].name, both[1].name))
            }
        }
    }

    /// For work on all that a typed name means: that name as Pinot spells it, and each half's with its type.
    pub fn halves_of(&self, typed: &str) -> Result<(String, Vec<String>), String> {
        let halves = self.tables_called(typed);
        let name = match halves.as_slice() {
            [] => return Err(self.no_table(typed)),
            [one] => &one.name,
            both => both[0].raw_name(),
        };
        Ok((name.to_owned(), halves.iter().map(|half| half.name.clone()).collect()))
    }

    pub fn no_table(&self, typed: &str) -> String {
        let part = split_table_name(typed).0.to_lowercase();
        let alike: Vec<_> = self.tables.iter().map(|t| &t.name).filter(|n| n.to_lowercase().contains(&part)).collect();
        let hint = if alike.is_empty() { String::new() } else { format!(" Alike: {}.", words::list(alike)) };
        format!("There is no table {typed:?}.{hint}")
    }

    pub fn servers(&self) -> impl Iterator<Item = &Instance> {
        self.of_role(Role::Server)
    }

    pub fn of_role(&self, role: Role) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(move |instance| instance.role() == role)
    }

    /// Whatever the case of the id, and with or without its `Server_`.
    pub fn server(&self, typed: &str) -> Result<&Instance, String> {
        let typed = crate::address::tidy(typed);
        let find = |id: &str| self.instances.get(find_name(id, self.servers().map(|server| &*server.id))?);
        find(typed).or_else(|| find(&format!("Server_{typed}"))).ok_or_else(|| {
            format!("There is no server {typed:?}. There are {}.", words::list(self.servers().map(|server| &server.id)))
        })
    }

    /// Of any role, whatever the case of the id. A server's needs no `Server_`.
    pub fn instance(&self, typed: &str) -> Result<&Instance, String> {
        let ids = || self.instances.keys().map(String::as_str);
        match find_name(crate::address::tidy(typed), ids()) {
            Some(id) => Ok(&self.instances[id]),
            None if Role::of(typed) == Role::Server => self.server(typed),
            None => {
                let alike = words::list(ids().filter(|id| Role::of(id) == Role::of(typed)));
                Err(format!("There is no {} {typed:?}. There are {alike}.", Role::of(typed).noun()))
            }
        }
    }

    /// Each table's brokers, as the external view has them.
    pub fn routes(&self) -> Seen<Arc<Layout>> {
        self.routes.clone().unwrap_or_else(|| Ok(Arc::default()))
    }

    pub fn running_rebalance(&self, table: &str) -> Option<&PinotJob> {
        self.pinot_jobs.iter().find(|job| job.is_running() && job.table.as_deref() == Some(table))
    }

    pub fn state_of(&self, server: &str) -> InstanceState {
        self.instances.get(server).map_or(InstanceState::Dead, Instance::state)
    }
}

#[cfg(test)]
pub(crate) mod tests;

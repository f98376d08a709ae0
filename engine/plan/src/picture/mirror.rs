//! Keeps the latest of each record of a cluster, and rebuilds only the tables that a change touches.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Clue, Consumers, Load, Loss, Picture, Position, Records, ReplicaTiers, Survey, Table, TierReport, parts::Parts,
};
use crate::{
    Time,
    model::{Facts, Instance, Layout, PinotJob, SegmentFault, StreamFacts, TableConfig, split_table_name},
    secrets,
    seen::Seen,
};

/// The resource whose external view says which brokers serve each table.
pub const BROKER_RESOURCE: &str = "brokerResource";

/// Begins the comment of a pause that a job has made. Its id follows.
pub const PAUSE_COMMENT: &str = "Decant job ";

/// `None` when the record does not exist.
pub type Found<T> = Option<Seen<T>>;

#[derive(Debug)]
pub struct Ideal {
    pub layout: Layout,
    pub enabled: bool,
    pub pause: Option<Pause>,
    /// The positions of the streams that are paused by themselves.
    pub paused_streams: Vec<usize>,
    pub changed_at: Time,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// Pinot's code, such as `ADMINISTRATIVE`.
    pub reason: Option<String>,
    pub comment: Option<String>,
}

/// Each starts with the name of the table, schema, instance or kind of job.
#[derive(Debug)]
pub enum Update {
    Ideal(String, Found<Ideal>),
    View(String, Found<Layout>),
    Config(String, Found<TableConfig>),
    Schema(String, Found<Value>),
    Instance(String, Found<Instance>),
    Live(String, bool),
    Jobs(String, Found<Vec<PinotJob>>),
    Records(String, Records),
    /// A table and a segment. The inner `None` is a record that cannot be read.
    Record(String, String, Option<Option<Facts>>),
    Consumers(String, Seen<Vec<Position>>),
    Stream(String, Seen<StreamFacts>),
    Faults(String, Vec<SegmentFault>),
    Clue(String, Option<Clue>),
    /// Every server that ZooKeeper lists and that does not answer, and since when.
    Silent(BTreeMap<String, Time>),
    Tiers(String, Seen<ReplicaTiers>),
    Survey(String, Arc<Survey>),
}

#[derive(Default)]
pub struct Mirror {
    tables: BTreeMap<String, Parts>,
    schemas: BTreeMap<String, Seen<Arc<Value>>>,
    configured: BTreeMap<String, Seen<Instance>>,
    live: BTreeSet<String>,
    silent: BTreeMap<String, Time>,
    /// Each table's brokers.
    routes: Found<Arc<Layout>>,
    jobs: BTreeMap<String, Seen<Vec<PinotJob>>>,
    losses: Vec<Loss>,
}

fn shared<T>(found: Found<T>) -> Found<Arc<T>> {
    found.map(|seen| seen.map(Arc::new))
}

fn store<T>(map: &mut BTreeMap<String, T>, name: String, value: Option<T>) {
    match value {
        Some(value) => map.insert(name, value),
        None => map.remove(&name),
    };
}

impl Mirror {
    pub fn apply(&mut self, update: Update, now: Time) {
        match update {
            Update::Ideal(table, ideal) => self.rejoin(table).ideal = shared(ideal),
            Update::View(name, view) if name == BROKER_RESOURCE => self.routes = shared(view),
            Update::View(table, view) => self.rejoin(table).view = shared(view),
            Update::Records(table, records) => {
                let parts = self.rejoin(table);
                (parts.records, parts.record_changes) = (Some(Arc::new(records)), BTreeMap::new());
            }
            Update::Record(table, segment, facts) => _ = self.rejoin(table).record_changes.insert(segment, facts),
            Update::Config(table, config) => {
                let masked = |config: TableConfig| TableConfig(secrets::mask(&config.0));
                self.rebuild(table).config = shared(config.map(|seen| seen.map(masked)));
            }
            Update::Consumers(table, reports) => {
                let parts = self.rebuild(table);
                parts.consumers = Some(Arc::new(Consumers::after(parts.consumers.as_deref(), reports, now)));
            }
            Update::Stream(table, stream) => {
                let stream = Some(stream.map(Arc::new));
                if self.tables.get(&table).is_some_and(|parts| parts.stream != stream) {
                    self.rebuild(table).stream = stream;
                }
            }
            Update::Faults(table, faults) => self.rebuild(table).faults = faults,
            Update::Clue(table, clue) => self.rebuild(table).clue = clue,
            Update::Silent(servers) => self.silent = servers,
            Update::Tiers(table, replicas) => {
                self.rebuild(table).tiers = Some(Arc::new(TierReport { read_at: now, replicas }))
            }
            Update::Survey(table, survey) => self.rebuild(table).survey = Some(survey),
            Update::Schema(name, schema) => {
                for (table, parts) in &mut self.tables {
                    if parts.table.is_some() && parts.schema_name(table) == name {
                        parts.table = None;
                    }
                }
                store(&mut self.schemas, name, shared(schema));
            }
            Update::Instance(id, instance) => store(&mut self.configured, id, instance),
            Update::Live(id, true) => _ = self.live.insert(id),
            Update::Live(id, false) => _ = self.live.remove(&id),
            Update::Jobs(kind, jobs) => store(&mut self.jobs, kind, jobs),
        }
    }

    fn rebuild(&mut self, table: String) -> &mut Parts {
        let parts = self.tables.entry(table).or_default();
        parts.table = None;
        parts
    }

    fn rejoin(&mut self, table: String) -> &mut Parts {
        let parts = self.rebuild(table);
        parts.segments = None;
        parts
    }

    /// When the picture will change even if the cluster does not.
    pub fn recheck_at(&self) -> Option<Time> {
        let due = self.tables.values().filter_map(|parts| parts.segments.as_ref()?.recheck_millis).min();
        due.and_then(Time::from_timestamp_millis)
    }

    pub fn picture(&mut self, now: Time) -> Picture {
        let mut picture = Picture { instances: self.instances(), routes: self.routes.clone(), ..Picture::default() };
        picture.silent = self.silent.clone();
        picture.silent.retain(|id, _| self.live.contains(id));
        for (name, parts) in &mut self.tables {
            parts.merge_records();
            match split_table_name(name).1.filter(|_| parts.ideal.is_some() || parts.config.is_some()) {
                Some(kind) => {
                    parts.join(&picture, now);
                    self.losses.extend(parts.deletion(name, kind, now));
                    let reachability = parts.reachability(name, &self.routes, &picture);
                    picture.tables.push(parts.table(name, kind, &self.schemas, reachability, now));
                }
                None => self.losses.extend(parts.drop_of(name, now)),
            }
        }
        self.tables.retain(|_, parts| !parts.is_gone());
        picture.loads = loads(&picture.tables);
        for id in picture.loads.keys() {
            if !picture.instances.contains_key(id) {
                picture.instances.insert(id.clone(), Instance { id: id.clone(), ..Instance::default() });
            }
        }
        picture.pinot_jobs = self.jobs.values().flatten().flatten().cloned().collect();
        picture.unreadable_jobs =
            self.jobs.iter().filter(|(_, jobs)| jobs.is_err()).map(|(kind, _)| kind.clone()).collect();
        picture
    }

    /// The drops and mass deletions that `picture` has noticed since the last call.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.losses)
    }

    fn instances(&self) -> BTreeMap<String, Instance> {
        let instance = |id: &String| {
            let config = self.configured.get(id).and_then(|seen| seen.clone().ok());
            let config = config.unwrap_or_else(|| Instance { unreadable: true, ..Instance::default() });
            (id.clone(), Instance { id: id.clone(), live: self.live.contains(id), ..config })
        };
        let unconfigured = self.live.iter().filter(|id| !self.configured.contains_key(*id));
        self.configured.keys().chain(unconfigured).map(instance).collect()
    }
}

fn loads(tables: &[Arc<Table>]) -> BTreeMap<String, Load> {
    let mut loads = std::collections::HashMap::<&str, Load>::new();
    for segments in tables.iter().flat_map(|table| &table.segments) {
        for (server, share) in segments.layout().servers().iter().zip(&segments.shares) {
            *loads.entry(server).or_default() += *share;
        }
    }
    loads.into_iter().map(|(server, load)| (server.to_owned(), load)).collect()
}

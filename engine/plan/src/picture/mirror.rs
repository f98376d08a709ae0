//! Keeps the latest of each record of a cluster, and rebuilds only the tables that a change touches.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Consumers, Load, Picture, Position, Records, ReplicaTiers, Segments, Survey, Table, TierReport};
use crate::{
    Time,
    model::{Facts, Instance, InstanceState, Layout, PinotJob, TableConfig, TableType, split_table_name},
    secrets,
    seen::{Seen, Unread},
};

/// `None` when the record does not exist.
pub type Found<T> = Option<Seen<T>>;

#[derive(Debug)]
pub struct Ideal {
    pub layout: Layout,
    pub enabled: bool,
    pub pause: Option<Pause>,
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
    Tiers(String, Seen<ReplicaTiers>),
    Survey(String, Arc<Survey>),
}

#[derive(Default)]
struct Parts {
    ideal: Found<Arc<Ideal>>,
    view: Found<Arc<Layout>>,
    config: Found<Arc<TableConfig>>,
    records: Option<Arc<Records>>,
    record_changes: BTreeMap<String, Option<Option<Facts>>>,
    consumers: Option<Arc<Consumers>>,
    tiers: Option<Arc<TierReport>>,
    survey: Option<Arc<Survey>>,
    /// Absent when they must be joined again.
    segments: Option<Arc<Segments>>,
    /// Absent when it must be built again.
    table: Option<Arc<Table>>,
}

#[derive(Default)]
pub struct Mirror {
    tables: BTreeMap<String, Parts>,
    schemas: BTreeMap<String, Seen<Arc<Value>>>,
    configured: BTreeMap<String, Seen<Instance>>,
    live: BTreeSet<String>,
    jobs: BTreeMap<String, Seen<Vec<PinotJob>>>,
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
        let mut picture = Picture { instances: self.instances(), ..Picture::default() };
        for (name, parts) in &mut self.tables {
            parts.merge_records();
            if let (Some(kind), true) = (split_table_name(name).1, parts.ideal.is_some() || parts.config.is_some()) {
                parts.join(&picture, now);
                picture.tables.push(parts.table(name, kind, &self.schemas));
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

impl Parts {
    fn merge_records(&mut self) {
        if !self.record_changes.is_empty() {
            let old = self.records.take().unwrap_or_default();
            self.records = Some(Arc::new(old.merged(std::mem::take(&mut self.record_changes))));
        }
    }

    /// Watched records outlast their table, because nothing would report them again.
    fn is_gone(&self) -> bool {
        let unwatched = |records: &Arc<Records>| records.read_at.is_some() || records.names().is_empty();
        self.ideal.is_none() && self.config.is_none() && self.view.is_none() && self.records.iter().all(unwatched)
    }

    fn join(&mut self, cluster: &Picture, now: Time) {
        let Some(Ok(ideal)) = &self.ideal else { return };
        let states: Vec<InstanceState> = ideal.layout.servers().iter().map(|id| cluster.state_of(id)).collect();
        let holds = |segments: &Arc<Segments>| {
            segments.states == states && segments.recheck_millis.is_none_or(|due| due > now.timestamp_millis())
        };
        if !self.segments.as_ref().is_some_and(holds) {
            // Pinot writes no view until a server has reported on the table.
            let view = self.view.clone().unwrap_or_else(|| Ok(Arc::default()));
            self.segments = Some(Arc::new(Segments::join(ideal.clone(), view, self.records.clone(), states, now)));
            self.table = None;
        }
    }

    /// Pinot 1.3 lets a table name another schema than its own.
    fn schema_name<'a>(&'a self, table: &'a str) -> &'a str {
        let config = self.config.iter().flatten().next();
        let named = config.and_then(|config| config.0["segmentsConfig"]["schemaName"].as_str());
        named.unwrap_or(split_table_name(table).0)
    }

    fn table(&mut self, name: &str, kind: TableType, schemas: &BTreeMap<String, Seen<Arc<Value>>>) -> Arc<Table> {
        if let Some(table) = &self.table {
            return table.clone();
        }
        let lacks = |what: &str| Unread::because(format!("Pinot has no {what} for it."));
        let unjoined = || self.ideal.clone().and_then(Result::err).unwrap_or_else(|| lacks("ideal state"));
        let table = Table {
            name: name.to_owned(),
            kind,
            config: self.config.clone().unwrap_or_else(|| Err(lacks("config"))),
            schema: schemas.get(self.schema_name(name)).cloned().unwrap_or_else(|| Err(lacks("schema"))),
            segments: self.segments.clone().ok_or_else(unjoined),
            consumers: self.consumers.clone(),
            tiers: self.tiers.clone(),
            survey: self.survey.clone(),
        };
        self.table.insert(Arc::new(table)).clone()
    }
}

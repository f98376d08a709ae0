//! The latest of each record of one table, and how they become a `Table`.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    Clue, Consumers, Found, Ideal, Ingestion, Loss, Picture, Reachability, Records, Segments, Survey, Table,
    TierReport,
    ingestion::Evidence,
    losses::{self, Deletions},
};
use crate::{
    Time,
    model::{
        Facts, Instance, InstanceState, Layout, SegmentFault, StreamFacts, TableConfig, TableType, split_table_name,
    },
    seen::{Seen, Unread},
};

#[derive(Default)]
pub(super) struct Parts {
    pub ideal: Found<Arc<Ideal>>,
    pub view: Found<Arc<Layout>>,
    pub config: Found<Arc<TableConfig>>,
    pub records: Option<Arc<Records>>,
    pub record_changes: BTreeMap<String, Option<Option<Facts>>>,
    pub consumers: Option<Arc<Consumers>>,
    pub stream: Option<Seen<Arc<StreamFacts>>>,
    pub faults: Vec<SegmentFault>,
    pub clue: Option<Clue>,
    /// The last join, by which the next one tells what has been deleted.
    last_joined: Option<Arc<Segments>>,
    deletions: Deletions,
    pub tiers: Option<Arc<TierReport>>,
    pub survey: Option<Arc<Survey>>,
    /// Absent when they must be joined again.
    pub segments: Option<Arc<Segments>>,
    /// Absent when it must be built again.
    pub table: Option<Arc<Table>>,
}

impl Parts {
    pub fn merge_records(&mut self) {
        if !self.record_changes.is_empty() {
            let old = self.records.take().unwrap_or_default();
            self.records = Some(Arc::new(old.merged(std::mem::take(&mut self.record_changes))));
        }
    }

    /// Watched records outlast their table, because nothing would report them again.
    pub fn is_gone(&self) -> bool {
        let unwatched = |records: &Arc<Records>| records.read_at.is_some() || records.names().is_empty();
        let has_no_record = self.ideal.is_none() && self.config.is_none() && self.view.is_none();
        // The faults that were stored arrive before the table does.
        has_no_record && self.records.iter().all(unwatched) && self.faults.is_empty()
    }

    pub fn join(&mut self, cluster: &Picture, now: Time) {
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

    pub fn deletion(&mut self, name: &str, kind: TableType, now: Time) -> Option<Loss> {
        let after = self.segments.clone()?;
        let before =
            self.last_joined.replace(after.clone()).filter(|before| !Arc::ptr_eq(&before.ideal, &after.ideal))?;
        let config = self.config.as_ref()?.as_ref().ok()?;
        self.deletions.add(name, losses::deleted(&before, &after, config, kind, now), after.amount.segments, now)
    }

    /// Forgets what was known of the table, since another may get its name.
    pub fn drop_of(&mut self, name: &str, now: Time) -> Option<Loss> {
        let last = self.last_joined.take()?;
        *self = Self { view: self.view.take(), records: self.records.take(), ..Self::default() };
        (!last.is_empty()).then(|| Loss { table: name.to_owned(), at: now, lost: last.amount, out_of: None })
    }

    pub fn reachability(&self, name: &str, routes: &Found<Arc<Layout>>, cluster: &Picture) -> Reachability {
        let has_broker = |routes: &Layout| {
            let brokers = routes.names().position(name).map_or(&[][..], |at| routes.replicas(at));
            let is_up = |id| cluster.instances.get(id).is_some_and(Instance::usable);
            brokers.iter().any(|broker| broker.state.is_up() && is_up(routes.server(*broker)))
        };
        let serves = |id: &&String| {
            let share =
                |segments: &Arc<Segments>| Some(segments.shares[usize::from(segments.layout().server_position(id)?)]);
            self.segments.as_ref().and_then(share).is_some_and(|share| share.serving > 0)
        };
        Reachability {
            has_broker: routes
                .as_ref()
                .map_or(Ok(false), |routes| routes.as_deref().map(has_broker).map_err(Clone::clone)),
            silent_servers: cluster.silent.keys().filter(serves).cloned().collect(),
        }
    }

    fn ingestion(&self, now: Time) -> Option<Ingestion> {
        let evidence = Evidence {
            config: self.config.as_ref()?.as_ref().ok()?,
            segments: self.segments.as_ref()?,
            consumers: self.consumers.as_deref(),
            stream: self.stream.as_ref().and_then(|stream| stream.as_deref().ok()),
            now,
        };
        Some(evidence.judge())
    }

    /// Leaves out those of segments that have been deleted or replaced since.
    fn present_faults(&self) -> Vec<SegmentFault> {
        let Some(segments) = &self.segments else { return Vec::new() };
        let is_present = |fault: &&SegmentFault| {
            let at = segments.layout().names().position(&fault.segment);
            at.is_some_and(|at| segments.facts(at).is_none_or(|facts| facts.crc.get() == fault.crc))
        };
        self.faults.iter().filter(is_present).cloned().collect()
    }

    /// Pinot 1.3 lets a table name another schema than its own.
    pub fn schema_name<'a>(&'a self, table: &'a str) -> &'a str {
        let config = self.config.iter().flatten().next();
        let named = config.and_then(|config| config.0["segmentsConfig"]["schemaName"].as_str());
        named.unwrap_or(split_table_name(table).0)
    }

    pub fn table(
        &mut self,
        name: &str,
        kind: TableType,
        schemas: &BTreeMap<String, Seen<Arc<Value>>>,
        reachability: Reachability,
        now: Time,
    ) -> Arc<Table> {
        if let Some(table) = self.table.as_ref().filter(|table| table.reachability == reachability) {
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
            stream: self.stream.clone(),
            ingestion: (kind == TableType::Realtime).then(|| self.ingestion(now)).flatten().unwrap_or_default(),
            reachability,
            faults: self.present_faults(),
            clue: self.clue.clone(),
            tiers: self.tiers.clone(),
            survey: self.survey.clone(),
            health: Default::default(),
        };
        self.table.insert(Arc::new(table)).clone()
    }
}

//! One half of a table, such as `orders_REALTIME`.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Consumer, Consumers, Health, Ingestion, Pause, Segments, Staleness, TierReport};
use crate::{
    model::{SegmentFault, StreamFacts, TableConfig, TableType, Unconsumed, split_table_name},
    seen::{Seen, Unread},
};

#[derive(Debug)]
pub struct Table {
    pub name: String,
    pub kind: TableType,
    /// Masked.
    pub config: Seen<Arc<TableConfig>>,
    pub schema: Seen<Arc<Value>>,
    pub segments: Seen<Arc<Segments>>,
    pub consumers: Option<Arc<Consumers>>,
    /// Absent until Kafka has been asked.
    pub stream: Option<Seen<Arc<StreamFacts>>>,
    pub ingestion: Ingestion,
    pub reachability: Reachability,
    /// What checks have found in the segments that it still has.
    pub faults: Vec<SegmentFault>,
    pub clue: Option<Clue>,
    pub tiers: Option<Arc<TierReport>>,
    pub survey: Option<Arc<Survey>>,
    /// Every list and every total asks for it.
    pub(super) health: OnceLock<Health>,
}

/// Whether queries reach a table's replicas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reachability {
    pub has_broker: Seen<bool>,
    /// They get its queries, and do not answer Decant.
    pub silent_servers: Vec<String>,
}

/// What a server or a controller says went wrong with a segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clue {
    pub segment: String,
    /// A whole sentence, masked.
    pub text: String,
}

/// What servers said about a table's replicas, with the config and schema that it had then.
#[derive(Debug)]
pub struct Survey {
    pub config: Arc<TableConfig>,
    pub schema: Arc<Value>,
    pub staleness: Staleness,
}

impl Table {
    /// Without its type.
    pub fn raw_name(&self) -> &str {
        split_table_name(&self.name).0
    }

    /// Whether it has a tier policy, or segments that one has left behind.
    pub fn is_tiered(&self) -> bool {
        self.config.as_ref().is_ok_and(|config| config.0["tierConfigs"].get(0).is_some())
            || self.segments.as_ref().is_ok_and(|segments| segments.has_tiers)
    }

    /// Absent until servers have been asked about the present config and schema.
    pub fn staleness(&self) -> Option<&Staleness> {
        let holds =
            |survey: &&Survey| self.config.as_ref() == Ok(&survey.config) && self.schema.as_ref() == Ok(&survey.schema);
        self.survey.as_deref().filter(holds).map(|survey| &survey.staleness)
    }

    pub fn stale_segments(&self) -> Option<u64> {
        self.staleness()?.count()
    }

    pub fn pause(&self) -> Option<&Pause> {
        self.segments.as_ref().ok()?.ideal.pause.as_ref()
    }

    /// The segment whose failure is most worth explaining, with the servers that may know its cause.
    pub fn suspect(&self) -> Option<(String, Vec<String>)> {
        if let Some(affected) = self.ingestion.worst() {
            return Some((affected.segment.clone(), affected.servers.clone()));
        }
        let segments = self.segments.as_ref().ok().filter(|segments| segments.total().errors > 0)?;
        let at = (0..segments.len()).find(|at| segments.rows[*at].errors > 0)?;
        Some((segments.name(at).to_owned(), segments.in_error(at)))
    }

    /// The messages that its consumers have yet to read, as far as that is known.
    pub fn lag(&self) -> Option<u64> {
        let consumers = self.consumers.iter().filter(|_| self.consumes()).flat_map(|all| all.partitions.values());
        let is_consumed = |consumer: &&Consumer| !self.ingestion.unconsumed.contains_key(&consumer.position.partition);
        let of_consumers = consumers.filter(is_consumed).filter_map(Consumer::lag);
        of_consumers.chain(self.ingestion.unconsumed.values().map(Unconsumed::waiting)).reduce(u64::saturating_add)
    }

    /// Whether it should be reading a stream now.
    pub fn consumes(&self) -> bool {
        let running = |segments: &Arc<Segments>| segments.ideal.enabled && segments.ideal.pause.is_none();
        self.kind == TableType::Realtime && self.segments.as_ref().is_ok_and(running)
    }

    /// The first of its records that cannot be read.
    pub fn unread(&self) -> Option<&Unread> {
        let segments = self.segments.as_ref().and_then(|segments| segments.view.as_ref());
        segments.err().or(self.config.as_ref().err()).or(self.reachability.has_broker.as_ref().err())
    }

    /// Whether this word applies, even if a worse one does too.
    pub fn has(&self, health: Health) -> bool {
        let Ok(segments) = &self.segments else { return health == Health::Unknown };
        let ingestion = &self.ingestion;
        match health {
            Health::Error => segments.ideal.enabled && segments.shares.iter().any(|share| share.errors > 0),
            Health::NoBroker => segments.ideal.enabled && self.reachability.has_broker == Ok(false),
            Health::Silent => !self.reachability.silent_servers.is_empty(),
            Health::Differs => self.faults.iter().any(|fault| !fault.is_of_archive()),
            Health::Stopped => ingestion.has_stopped() || segments.count(health) > 0,
            Health::Stuck => ingestion.is_stuck(),
            Health::Gap => !ingestion.gaps.is_empty() || ingestion.expired() > 0 || !ingestion.barren.is_empty(),
            Health::Unknown => self.unread().is_some() || !ingestion.unseen.is_empty(),
            Health::Loading => !ingestion.building.is_empty() || segments.count(health) > 0,
            Health::Disabled => !segments.ideal.enabled,
            Health::Paused => self.pause().is_some(),
            Health::Healthy => self.health() == Health::Healthy,
            _ => segments.count(health) > 0,
        }
    }

    pub fn health(&self) -> Health {
        let worse = Health::ALL.into_iter().filter(|health| *health != Health::Healthy);
        *self.health.get_or_init(|| worse.into_iter().find(|health| self.has(*health)).unwrap_or(Health::Healthy))
    }

    /// The most telling word for what it is.
    pub fn sort(&self) -> &'static str {
        match self.config.as_deref() {
            Ok(config) if config.is_dimension() => "Dimension",
            Ok(config) if config.is_upsert() => "Upsert",
            Ok(config) if config.is_dedup() => "Dedup",
            _ => self.kind.label(),
        }
    }
}

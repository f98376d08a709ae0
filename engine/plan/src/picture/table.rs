//! One half of a table, such as `orders_REALTIME`.

use std::sync::Arc;

use serde_json::Value;

use super::{Consumers, Health, Pause, Segments, Staleness, TierReport};
use crate::{
    model::{TableConfig, TableType, split_table_name},
    seen::Seen,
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
    pub tiers: Option<Arc<TierReport>>,
    pub survey: Option<Arc<Survey>>,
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

    pub fn is_stuck(&self) -> bool {
        self.consumes() && self.consumers.as_ref().is_some_and(|consumers| consumers.stuck().next().is_some())
    }

    /// Whether it should be reading a stream now.
    pub fn consumes(&self) -> bool {
        let running = |segments: &Arc<Segments>| segments.ideal.enabled && segments.ideal.pause.is_none();
        self.kind == TableType::Realtime && self.segments.as_ref().is_ok_and(running)
    }

    /// Whether this word applies, even if a worse one does too.
    pub fn has(&self, health: Health) -> bool {
        let Ok(segments) = &self.segments else { return health == Health::Unknown };
        match health {
            Health::Error => segments.ideal.enabled && segments.shares.iter().any(|share| share.errors > 0),
            Health::Stuck => self.is_stuck(),
            Health::Unknown => self.config.is_err() || segments.view.is_err(),
            Health::Disabled => !segments.ideal.enabled,
            Health::Paused => self.pause().is_some(),
            Health::Healthy => self.health() == Health::Healthy,
            _ => segments.count(health) > 0,
        }
    }

    pub fn health(&self) -> Health {
        let worse = Health::ALL.into_iter().filter(|health| *health != Health::Healthy);
        worse.into_iter().find(|health| self.has(*health)).unwrap_or(Health::Healthy)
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

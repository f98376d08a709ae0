//! The processes of a cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "InstanceRole")]
pub enum Role {
    Controller,
    Broker,
    Server,
    Minion,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Controller, Self::Broker, Self::Server, Self::Minion];

    /// Pinot counts an id without one of the other prefixes as a server.
    pub fn of(instance_id: &str) -> Self {
        match instance_id.split_once('_') {
            Some(("Controller", _)) => Self::Controller,
            Some(("Broker", _)) => Self::Broker,
            Some(("Minion", _)) => Self::Minion,
            _ => Self::Server,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Controller => "controller",
            Self::Broker => "broker",
            Self::Server => "server",
            Self::Minion => "minion",
        }
    }
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InstanceState {
    Dead,
    /// It is connected, but its config cannot be read.
    Unknown,
    Disabled,
    /// Starting or stopping.
    Changing,
    /// Brokers have been told to send it no queries.
    Unrouted,
    Live,
}

impl InstanceState {
    pub const ALL: [Self; 6] = [Self::Dead, Self::Unknown, Self::Disabled, Self::Changing, Self::Unrouted, Self::Live];

    pub fn label(self) -> &'static str {
        match self {
            Self::Dead => "Dead",
            Self::Unknown => "Unknown",
            Self::Disabled => "Disabled",
            Self::Changing => "Starting or stopping",
            Self::Unrouted => "Out of routing",
            Self::Live => "Live",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub id: String,
    pub tags: Vec<String>,
    pub enabled: bool,
    pub live: bool,
    /// The base URL of its HTTP interface, as it advertises it.
    pub url: Option<String>,
    pub version: Option<String>,
    /// Pinot takes the servers of a replica group from one pool.
    #[serde(default)]
    pub pool: Option<String>,
    pub queries_disabled: bool,
    /// Set from the start of its process until it is ready, and again while it stops.
    pub shutdown_in_progress: bool,
    /// Its config could not be read, so only its id and `live` are known.
    pub unreadable: bool,
}

impl Instance {
    pub fn role(&self) -> Role {
        Role::of(&self.id)
    }

    pub fn state(&self) -> InstanceState {
        match self {
            Self { live: false, .. } => InstanceState::Dead,
            Self { unreadable: true, .. } => InstanceState::Unknown,
            Self { enabled: false, .. } => InstanceState::Disabled,
            Self { shutdown_in_progress: true, .. } => InstanceState::Changing,
            Self { queries_disabled: true, .. } => InstanceState::Unrouted,
            _ => InstanceState::Live,
        }
    }

    pub fn usable(&self) -> bool {
        self.live && self.enabled
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|held| held == tag)
    }
}

pub fn live_with_tag<'a>(instances: &'a [Instance], tag: &'a str) -> impl Iterator<Item = &'a Instance> {
    instances.iter().filter(move |instance| instance.usable() && instance.has_tag(tag))
}

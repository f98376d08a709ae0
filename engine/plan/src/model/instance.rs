//! The processes of a cluster.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Controller,
    Broker,
    Server,
    Minion,
}

impl Role {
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub id: String,
    pub tags: Vec<String>,
    pub enabled: bool,
    pub live: bool,
    /// The base URL of its HTTP interface, as it advertises it.
    pub url: Option<String>,
}

impl Instance {
    pub fn role(&self) -> Role {
        Role::of(&self.id)
    }

    pub fn usable(&self) -> bool {
        self.live && self.enabled
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own == tag)
    }
}

pub fn live_with_tag<'a>(instances: &'a [Instance], tag: &'a str) -> impl Iterator<Item = &'a Instance> {
    instances.iter().filter(move |instance| instance.usable() && instance.has_tag(tag))
}

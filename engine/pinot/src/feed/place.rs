//! Where each kind of record lives in ZooKeeper.

use std::collections::HashMap;

use decant_plan::{model::split_table_name, picture::BROKER_RESOURCE};

pub(super) const SEGMENTS: &str = "/PROPERTYSTORE/SEGMENTS";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Instance,
    Live,
    Config,
    Schema,
    Ideal,
    View,
    Jobs,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Instance, Self::Live, Self::Config, Self::Schema, Self::Ideal, Self::View, Self::Jobs];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Instance => "/CONFIGS/PARTICIPANT",
            Self::Live => "/LIVEINSTANCES",
            Self::Config => "/PROPERTYSTORE/CONFIGS/TABLE",
            Self::Schema => "/PROPERTYSTORE/SCHEMAS",
            Self::Ideal => "/IDEALSTATES",
            Self::View => "/EXTERNALVIEW",
            Self::Jobs => "/PROPERTYSTORE/CONTROLLER_JOBS",
        }
    }

    /// `None` for the resources among ideal states and views that the picture has no use for.
    pub fn place(self, name: &str) -> Option<Place> {
        let is_table = split_table_name(name).1.is_some();
        let wanted = match self {
            Self::Ideal => is_table,
            Self::View => is_table || name == BROKER_RESOURCE,
            _ => true,
        };
        wanted.then(|| Place { kind: self, name: name.to_owned() })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub kind: Kind,
    pub name: String,
}

impl Place {
    pub fn parse(path: &str) -> Option<Self> {
        let (folder, name) = path.rsplit_once('/')?;
        Kind::ALL.into_iter().find(|kind| kind.folder() == folder)?.place(name)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.folder(), self.name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stamp {
    pub mzxid: i64,
    pub mtime: i64,
    pub data_length: i32,
}

impl Stamp {
    /// Compressed, a record of this size can take a noticeable time to decode.
    pub fn is_heavy(self) -> bool {
        self.data_length > 100_000
    }
}

impl From<zookeeper_client::Stat> for Stamp {
    fn from(stat: zookeeper_client::Stat) -> Self {
        Self { mzxid: stat.mzxid, mtime: stat.mtime, data_length: stat.data_length }
    }
}

/// Which version of each record has been handed out. One source takes over from the other without reading it all.
#[derive(Default)]
pub struct Versions {
    pub(super) places: HashMap<Place, Stamp>,
}

impl Versions {
    pub(super) fn note(&mut self, place: Place, stamp: Option<Stamp>) {
        match stamp {
            Some(stamp) => self.places.insert(place, stamp),
            None => self.places.remove(&place),
        };
    }
}

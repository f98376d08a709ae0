//! The lists of tables, servers and tags.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Health, Listing, Load, Picture, Query, Table};
use crate::{
    model::{Amount, Instance, InstanceState, TableType},
    natural::Natural,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableRow {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: TableType,
    /// `Offline`, `Realtime`, `Upsert`, `Dedup` or `Dimension`.
    pub sort: String,
    pub health: Health,
    pub tenant: Option<String>,
    pub replication: Option<u32>,
    /// Absent, like `amount`, when the ideal state cannot be read.
    pub segments: Option<u64>,
    /// Of the finished segments, counted once.
    pub amount: Option<Amount>,
    /// The segments that a refresh would bring up to date. Absent when that is unknown.
    pub stale: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerRow {
    pub id: String,
    pub state: InstanceState,
    pub tags: Vec<String>,
    pub version: Option<String>,
    pub url: Option<String>,
    pub load: Load,
}

/// What one server holds of one table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Holding {
    pub table: String,
    pub server: String,
    pub state: InstanceState,
    pub load: Load,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TagRow {
    pub tag: String,
    pub servers: u64,
    pub live: u64,
}

impl Table {
    pub fn row(&self) -> TableRow {
        let config = self.config.as_ref().ok();
        let segments = self.segments.as_ref().ok();
        TableRow {
            name: self.name.clone(),
            kind: self.kind,
            sort: self.sort().to_owned(),
            health: self.health(),
            tenant: config.map(|config| config.tenant("server").to_owned()),
            replication: config.map(|config| config.replication(self.kind)),
            segments: segments.map(|segments| segments.len() as u64),
            amount: segments.map(|segments| segments.amount),
            stale: self.stale_segments(),
        }
    }
}

impl Picture {
    /// Takes `q`, `type`, `health`, `sort`, `page` and `limit`.
    pub fn list_tables(&self, query: &Query) -> Result<Listing<TableRow>, String> {
        let (column, reversed) = query.order(&["health", "name", "segments", "rows", "size", "stale"])?;
        let kind = query.one_of("type", &TableType::BOTH)?;
        let health = query.one_of("health", &Health::ALL)?;
        let found = query.searcher();
        let wanted = |table: &Table| {
            let tenant = table.config.as_ref().map_or("", |config| config.tenant("server"));
            kind.is_none_or(|kind| kind == table.kind)
                && health.is_none_or(|health| table.has(health))
                && found(&[&table.name, tenant, table.sort()])
        };
        let key = |table: &Table| match (column, &table.segments) {
            ("health", _) => table.health() as u64,
            ("stale", _) => table.stale_segments().map_or(1, |stale| stale * 2),
            ("segments", Ok(segments)) => segments.len() as u64,
            ("rows", Ok(segments)) => segments.amount.rows,
            ("size", Ok(segments)) => segments.amount.bytes,
            _ => 0,
        };
        let keys =
            self.tables.iter().enumerate().filter(|(_, table)| wanted(table)).map(|(at, table)| (key(table), at));
        query.page(self.tables.len(), keys.collect(), reversed, |(_, at)| self.tables[*at].row())
    }

    pub fn server_row(&self, server: &Instance) -> ServerRow {
        let Instance { id, tags, version, url, .. } = server.clone();
        ServerRow { load: self.load_of(&id), id, state: server.state(), tags, version, url }
    }

    pub fn load_of(&self, server: &str) -> Load {
        self.loads.get(server).copied().unwrap_or_default()
    }

    /// Takes `q`, `state`, `tag`, `sort`, `page` and `limit`.
    pub fn list_servers(&self, query: &Query) -> Result<Listing<ServerRow>, String> {
        let (column, reversed) = query.order(&["state", "name", "replicas", "size"])?;
        let state = query.one_of("state", &InstanceState::ALL)?;
        let tag = query.text("tag");
        let found = query.searcher();
        let wanted = |server: &&Instance| {
            state.is_none_or(|state| state == server.state())
                && tag.is_none_or(|tag| server.tags.iter().any(|held| held.eq_ignore_ascii_case(tag)))
                && found(&[&server.id, &server.tags.join(" "), server.version.as_deref().unwrap_or_default()])
        };
        let key = |server: &Instance| match column {
            "state" => server.state() as u64,
            "replicas" => self.load_of(&server.id).replicas,
            "size" => self.load_of(&server.id).amount.bytes,
            _ => 0,
        };
        let keys = self.servers().filter(wanted).map(|server| (key(server), Natural(&server.id))).collect();
        query.page(self.servers().count(), keys, reversed, |(_, id)| self.server_row(&self.instances[id.0]))
    }

    /// Every table of which this server is assigned a replica.
    pub fn holdings<'a>(&'a self, server: &'a str) -> impl Iterator<Item = (&'a Table, Load)> {
        self.tables.iter().filter_map(move |table| {
            let segments = table.segments.as_ref().ok()?;
            Some((&**table, segments.shares[usize::from(segments.layout().server_position(server)?)]))
        })
    }

    /// Takes `q`, `sort`, `page` and `limit`.
    pub fn list_holdings(&self, server: &str, query: &Query) -> Result<Listing<Holding>, String> {
        let (column, reversed) = query.order(&["name", "replicas", "size"])?;
        let held = Vec::from_iter(self.holdings(server));
        let found = query.searcher();
        let key = |load: &Load| match column {
            "replicas" => load.replicas,
            "size" => load.amount.bytes,
            _ => 0,
        };
        let keys = held.iter().enumerate().filter(|(_, (table, _))| found(&[&table.name]));
        query.page(held.len(), keys.map(|(at, (_, load))| (key(load), at)).collect(), reversed, |(_, at)| {
            let (table, load) = held[*at];
            Holding { table: table.name.clone(), server: server.to_owned(), state: self.state_of(server), load }
        })
    }

    pub fn tags(&self) -> Vec<TagRow> {
        let mut tags: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
        for server in self.servers() {
            for tag in &server.tags {
                let (servers, live) = tags.entry(tag).or_default();
                *servers += 1;
                *live += u64::from(server.state() == InstanceState::Live);
            }
        }
        tags.into_iter().map(|(tag, (servers, live))| TagRow { tag: tag.to_owned(), servers, live }).collect()
    }
}

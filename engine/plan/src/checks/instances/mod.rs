//! Whether instances are safe to stop, and whether one that has started is ready.

mod impact;
pub mod other_roles;
pub mod ready;
pub mod stop;

use std::collections::BTreeSet;

use crate::{
    picture::{Picture, Segments, Table},
    seen::Unread,
    words,
};

/// The servers to which one broker was seen to send a table's queries.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Picks {
    pub servers: BTreeSet<String>,
    /// It takes the least loaded replicas instead of each in turn, so it may use others at any moment.
    pub is_adaptive: bool,
}

impl Picks {
    /// Whether the broker has shown that it does not use the server.
    pub fn rules_out(&self, server: &str) -> bool {
        !self.is_adaptive && !self.servers.contains(server)
    }
}

/// The tables that some servers have replicas of.
pub struct TablesOn<'a> {
    pub known: Vec<(&'a Table, &'a Segments)>,
    /// Their ideal states cannot be read, so the servers may or may not have replicas of them.
    pub unknown: Vec<&'a Table>,
}

impl<'a> TablesOn<'a> {
    pub fn servers(picture: &'a Picture, servers: &[impl AsRef<str>]) -> Self {
        let mut tables = Self { known: Vec::new(), unknown: Vec::new() };
        for table in &picture.tables {
            let Ok(segments) = &table.segments else {
                tables.unknown.push(table);
                continue;
            };
            if servers.iter().any(|server| segments.layout().server_position(server.as_ref()).is_some()) {
                tables.known.push((table, segments));
            }
        }
        tables
    }

    /// Those that brokers route queries for. The smallest is first, since a routing table is as large as its table.
    pub fn enabled(&self) -> Vec<(&'a Table, &'a Segments)> {
        let mut enabled: Vec<_> = self.known.iter().copied().filter(|(_, segments)| segments.ideal.enabled).collect();
        enabled.sort_by_key(|(_, segments)| segments.len());
        enabled
    }

    /// Why a check that found nothing wrong with these tables still proves nothing.
    pub fn doubt(&self) -> Option<Unread> {
        let partly_read = self.known.iter().filter(|(table, segments)| table.config.is_err() || segments.view.is_err());
        let tables = self.unknown.iter().copied().chain(partly_read.map(|(table, _)| *table));
        let names: Vec<&String> = tables.map(|table| &table.name).collect();
        if names.is_empty() {
            return None;
        }
        Some(Unread::because(format!("The state of {} cannot be read.", words::list(names))))
    }
}

#[cfg(test)]
mod tests;

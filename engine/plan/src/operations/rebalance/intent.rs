//! What the user asked for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Options;

const MAX_PARALLEL: u32 = 16;

/// Exactly one of `table`, `tenant` and `drain` is set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RebalanceIntent {
    pub cluster: String,
    pub table: Option<String>,
    pub tenant: Option<String>,
    /// A server to empty.
    pub drain: Option<String>,
    pub options: Options,
    /// Tables that move at once.
    pub parallel: Option<u32>,
    /// Compare the other choices even if the table is large.
    pub compare: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope<'a> {
    Table(&'a str),
    Tenant(&'a str),
    Drain(&'a str),
}

impl RebalanceIntent {
    pub fn scope(&self) -> Scope<'_> {
        match (&self.tenant, &self.drain) {
            (Some(tenant), _) => Scope::Tenant(tenant),
            (_, Some(server)) => Scope::Drain(server),
            _ => Scope::Table(self.table.as_deref().unwrap_or_default()),
        }
    }

    pub fn parallel(&self) -> u32 {
        self.parallel.unwrap_or(2)
    }

    pub fn validated(mut self) -> Result<Self, String> {
        for name in [&mut self.table, &mut self.tenant, &mut self.drain] {
            *name = name.as_deref().map(crate::address::tidy).filter(|name| !name.is_empty()).map(str::to_owned);
        }
        if [&self.table, &self.tenant, &self.drain].into_iter().flatten().count() != 1 {
            return Err("Name one table or tenant to rebalance, or one server to drain.".to_owned());
        }
        if !(1..=MAX_PARALLEL).contains(&self.parallel()) {
            return Err(format!("Rebalance from 1 to {MAX_PARALLEL} tables at a time."));
        }
        Ok(self)
    }
}

//! Reads two tables for a comparison. It only reads.

use std::{collections::BTreeMap, sync::Arc};

use decant_pinot::Pinot;
use decant_plan::{
    address::tidy,
    checks::compare::{self, CompareRequest, Comparison, Side},
    model::{find_name, split_table_name},
    seen::Unread,
};

use crate::{Caller, Engine, Error, Result, kit::answers, now};

impl Engine {
    /// It runs queries, and shows values of the tables, so it is for operators.
    pub async fn compare(&self, caller: &Caller, request: &CompareRequest) -> Result<Comparison> {
        caller.require_operator(&[&request.from, &request.to])?;
        let other = request.name.as_deref().filter(|name| !tidy(name).is_empty()).unwrap_or(&request.table);
        let ((from, old, left), (to, new, right)) =
            tokio::try_join!(self.side(&request.from, &request.table), self.side(&request.to, other))?;
        let sides = [answers::Side::whole(&from, &old, &left.definition), answers::Side::whole(&to, &new, &right.definition)];
        let answers = answers::diff(sides, request.by, true).await.map_err(Unread::from);
        Ok(compare::compare([left, right], answers, now()))
    }

    /// With the cluster's client, and the table's name as the cluster has it.
    async fn side(&self, cluster: &str, typed: &str) -> Result<(Arc<Pinot>, String, Side)> {
        let cluster = self.cluster(cluster).await?.name;
        let pinot = self.pinot(&cluster).await?;
        let names = self.table_names(&cluster).await?;
        let absent = || Error::NotFound(format!("{cluster} has no table {typed:?}."));
        let table = find_name(split_table_name(tidy(typed)).0, names.iter().map(String::as_str)).ok_or_else(absent)?;
        let definition = pinot.definition(table).await?.ok_or_else(absent)?;
        let mut segments = BTreeMap::new();
        for kind in definition.configs.keys() {
            segments.insert(*kind, pinot.segments(table, *kind).await?.segments);
        }
        let positions = match definition.realtime() {
            Some(config) => pinot.positions_of(table, config).await.map_err(Unread::from),
            None => Ok(Vec::new()),
        };
        let label = format!("{table} on {cluster}");
        Ok((pinot, table.to_owned(), Side { label, definition, segments, positions }))
    }
}

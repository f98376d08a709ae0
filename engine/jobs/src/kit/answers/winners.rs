//! Finds the segments of an upsert table whose replicas show different rows.

use std::collections::BTreeMap;

use decant_pinot::Rows;
use decant_plan::{
    checks::answers::{BATCH_ROWS, PromisedTable, batches, show_other_winners, without_varying_columns},
    model::{
        RowCounts, TableConfig, TableType,
        digest::{Digest, Recipe, Scope},
    },
};

use super::{Half, Side, level, pace::Pace};
use crate::Result;

const REALTIME: TableType = TableType::Realtime;

impl Side<'_> {
    /// Empty for a table without upsert. Only finished segments are asked, and not those in `left_out`.
    pub async fn odd_winners(&self) -> Result<Vec<String>> {
        if !self.definition.realtime().is_some_and(TableConfig::is_upsert) {
            return Ok(Vec::new());
        }
        let half = Half { pinot: self.pinot, table: self.table, kind: REALTIME, is_hybrid: false };
        let whole = PromisedTable { name: REALTIME.suffixed(self.table), ..PromisedTable::default() };
        let recipe = whole.recipes(&without_varying_columns(self.definition), self.hash_function().await?).remove(0);
        let mut segments = half.segments().await?;
        segments.retain(|segment| segment.status.is_complete() && !self.left_out.contains(&segment.name));
        let names = Vec::from_iter(segments.into_iter().map(|segment| segment.name));
        let mut rows = half.counts(Scope::Stored(REALTIME), &names).await?;

        let mut earlier = shown_by_each_replica(&half, &recipe, &rows).await?;
        earlier.retain(|_, digests| digests.iter().any(|digest| *digest != digests[0]));
        if earlier.is_empty() {
            return Ok(Vec::new());
        }
        level::await_slowest_replicas(self).await?;
        rows.retain(|name, _| earlier.contains_key(name));
        let mut later = shown_by_each_replica(&half, &recipe, &rows).await?;
        later.retain(|name, digests| show_other_winners(&earlier[name], digests));
        Ok(later.into_keys().collect())
    }
}

async fn shown_by_each_replica(
    half: &Half<'_>,
    recipe: &Recipe,
    stored: &RowCounts,
) -> Result<BTreeMap<String, Vec<Digest>>> {
    let view = half.pinot.external_view(half.table, REALTIME).await?;
    let batches = batches(BTreeMap::from_iter(stored.clone()), BATCH_ROWS);
    let mut pace = Pace::of(half.pinot, half.table, Scope::Ordinary, batches.len()).await;
    let mut shown = BTreeMap::new();
    for (batch, expected) in batches {
        let rows = Rows { table: half.table, scope: Scope::Ordinary, filters: &[], recipe, expected };
        let call = pace.run(half.roll_call(rows, &batch, &view)).await?;
        shown.extend(batch.iter().map(|name| (name.clone(), call.digests(name))));
    }
    Ok(shown)
}

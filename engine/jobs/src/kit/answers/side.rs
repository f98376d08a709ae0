//! One of two tables that are compared, and its scan in batches.

use std::collections::{BTreeMap, HashSet};

use decant_pinot::{Pinot, Rows};
use decant_plan::{
    checks::{
        answers::{BATCH_ROWS, PromisedTable, batches},
        compare::{Cells, Offsets, lies_beyond},
    },
    model::{
        Definition, TableType, before_a_rewind,
        digest::{Grouping, Groups, HashFunction, Recipe, RowFilter, Scope},
    },
};

use super::{Half, pace::Pace};
use crate::{Result, runner::Meter};

/// Several rows can have one hash.
const MOST_FETCHED: usize = 5000;

pub(crate) struct Side<'a> {
    pub pinot: &'a Pinot,
    /// Without its type.
    pub table: &'a str,
    pub definition: &'a Definition,
    pub scope: Scope,
    /// Segments that have been compared in another way.
    pub left_out: HashSet<String>,
    /// Counts the rows that are scanned.
    pub meter: Option<&'a Meter>,
    /// Where the other side is paused. The segments beyond that are left out too.
    pub(super) cut: Option<Offsets>,
}

impl<'a> Side<'a> {
    /// All that a user's query gets.
    pub fn whole(pinot: &'a Pinot, table: &'a str, definition: &'a Definition) -> Self {
        Self { pinot, table, definition, scope: Scope::Ordinary, left_out: HashSet::new(), meter: None, cut: None }
    }

    /// The finished segments whose replicas do not answer alike. A scan sees only one replica of each.
    pub async fn odd_segments(&self) -> Result<Vec<String>> {
        let hash = self.hash_function().await?;
        let mut odd = Vec::new();
        for &kind in self.definition.configs.keys() {
            let whole = PromisedTable { name: kind.suffixed(self.table), ..PromisedTable::default() };
            let half = Half { pinot: self.pinot, table: self.table, kind, is_hybrid: false };
            odd.extend(half.odd_segments(whole.recipes(self.definition, hash).remove(0)).await?);
        }
        if odd.is_empty() { self.odd_winners().await } else { Ok(odd) }
    }

    pub(super) async fn hash_function(&self) -> Result<HashFunction> {
        Ok(self.pinot.hash_function(self.table, self.scope).await?)
    }

    pub(super) async fn scan(&self, recipe: &Recipe, filters: &[RowFilter], grouping: &Grouping) -> Result<Groups> {
        let batches = self.batches(recipe, filters).await?;
        let mut pace = Pace::of(self.pinot, self.table, self.scope, batches.len()).await;
        if let Some(meter) = self.meter {
            meter.add_items(batches.iter().map(|(_, rows)| rows).sum());
        }
        let mut groups = Groups::new();
        for (segments, expected) in batches {
            let filters = &[&[RowFilter::Segments(segments)], filters].concat();
            let rows = Rows { table: self.table, scope: self.scope, filters, recipe, expected };
            for (key, digest) in pace.run(self.pinot.digest(rows, grouping)).await? {
                *groups.entry(key).or_default() += digest;
            }
            if let Some(meter) = self.meter {
                meter.finish_items(expected, expected);
            }
        }
        Ok(groups)
    }

    /// One row for each of these hashes.
    pub(super) async fn fetch(&self, recipe: &Recipe, filters: &[RowFilter], hashes: Vec<i64>) -> Result<Vec<Cells>> {
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = RowFilter::Groups(Grouping::Hash, hashes);
        let mut found = BTreeMap::new();
        for (segments, expected) in self.batches(recipe, filters).await? {
            let filters = &[&[RowFilter::Segments(segments)], filters, std::slice::from_ref(&wanted)].concat();
            let rows = Rows { table: self.table, scope: self.scope, filters, recipe, expected };
            found.extend(self.pinot.fetch_rows(rows, MOST_FETCHED).await?.into_iter().map(|row| (row.hash, row.cells)));
        }
        Ok(found.into_values().collect())
    }

    /// The segments that have rows at the times of `filters`. They are listed anew each time, since tables commit.
    async fn batches(&self, recipe: &Recipe, filters: &[RowFilter]) -> Result<Vec<(Vec<String>, u64)>> {
        // The other filters would have to hash every row.
        let is_cheap = |filter: &&RowFilter| matches!(filter, RowFilter::Groups(Grouping::Time(_), _));
        let filters = &Vec::from_iter(filters.iter().filter(is_cheap).cloned());
        let rows = Rows { table: self.table, scope: self.scope, filters, recipe, expected: 0 };
        let counts = self.pinot.count_by_segment(rows, &self.segments().await?).await?;
        Ok(batches(BTreeMap::from_iter(counts), BATCH_ROWS))
    }

    async fn segments(&self) -> Result<Vec<String>> {
        let name = match self.scope {
            Scope::Stored(kind) => kind.suffixed(self.table),
            Scope::Ordinary => self.table.to_owned(),
        };
        let mut names = self.pinot.visible_segments(&name).await?;
        names.retain(|name| !self.left_out.contains(name));
        if let Some(cut) = &self.cut {
            let records = self.pinot.segment_records(self.table, TableType::Realtime).await?;
            let rewound = before_a_rewind(&records);
            for segment in records.iter().filter(|segment| !rewound.contains(segment.name.as_str())) {
                if lies_beyond(segment, cut) {
                    names.remove(&segment.name);
                }
            }
        }
        let mut names = Vec::from_iter(names);
        names.sort();
        Ok(names)
    }
}

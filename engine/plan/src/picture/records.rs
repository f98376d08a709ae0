//! The records of one table's segments, in columns. An offline segment's takes 36 bytes.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Time,
    model::{Facts, Figure, NameList, NameListBuilder, SegmentStatus},
};

#[derive(Debug, Clone, Default)]
pub struct Records {
    names: Arc<NameList>,
    columns: Box<Columns>,
    /// When they were fetched. Absent if each change is reported.
    pub read_at: Option<Time>,
}

impl Records {
    /// `columns` has an entry for each name.
    pub fn new(names: Arc<NameList>, mut columns: Columns) -> Self {
        assert_eq!(names.len(), columns.states.len());
        columns.shrink_to_fit();
        Self { names, columns: Box::new(columns), read_at: None }
    }

    pub fn names(&self) -> &NameList {
        &self.names
    }

    /// `None` for a record that could not be read.
    #[inline(always)]
    pub fn facts(&self, index: usize) -> Option<Facts> {
        self.columns.get(index)
    }

    pub fn tier(&self, index: usize) -> Option<&str> {
        self.columns.tier(index).map(|tier| &**tier)
    }

    /// In `changes`, the outer `None` is a record that is gone.
    pub(super) fn merged(&self, changes: BTreeMap<String, Option<Option<Facts>>>) -> Self {
        let mut old = self.names.iter().enumerate().peekable();
        let mut names = NameListBuilder::default();
        let mut columns = Columns::for_about(self.names.len() + changes.len());
        let mut push = |name: &str, facts| {
            names.push(name);
            columns.push(facts);
        };
        for (name, change) in changes {
            while let Some((at, kept)) = old.next_if(|(_, kept)| **kept <= *name) {
                if kept != name {
                    push(kept, self.facts(at));
                }
            }
            change.into_iter().for_each(|facts| push(&name, facts));
        }
        old.for_each(|(at, kept)| push(kept, self.facts(at)));
        Self::new(names.finish(), columns)
    }
}

/// Names must come in sorted order.
impl<S: AsRef<str>> FromIterator<(S, Option<Facts>)> for Records {
    fn from_iter<I: IntoIterator<Item = (S, Option<Facts>)>>(records: I) -> Self {
        let mut names = NameList::default();
        let mut columns = Columns::default();
        for (name, facts) in records {
            names.push(name.as_ref());
            columns.push(facts);
        }
        Self::new(names.shared(), columns)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// Each readable record's status, and whether it is only on servers.
    states: Vec<Option<(SegmentStatus, bool)>>,
    /// In the order of [`Columns::push`].
    figures: [Column; 10],
    /// Positions in `tier_names`.
    tiers: Column,
    tier_names: Vec<Arc<str>>,
}

impl Columns {
    /// With room for so many records, so that no column is moved as it grows.
    pub fn for_about(records: usize) -> Self {
        Self { states: Vec::with_capacity(records), ..Self::default() }
    }

    pub fn push(&mut self, facts: Option<Facts>) {
        let at = self.states.len();
        self.states.push(facts.as_ref().map(|facts| (facts.status, facts.only_on_servers)));
        let Some(facts) = facts else { return };
        let Facts { start_millis, end_millis, rows, bytes, start_offset, end_offset, flush_rows, crc, .. } = facts;
        let figures = [
            start_millis,
            end_millis,
            rows,
            bytes,
            start_offset,
            end_offset,
            flush_rows,
            crc,
            facts.arrived_millis,
            facts.rebuilt_millis,
        ];
        let room = self.states.capacity();
        self.figures.iter_mut().zip(figures).for_each(|(column, figure)| column.set(at, figure, room));
        if let Some(tier) = facts.tier {
            let position = self.tier_names.iter().position(|known| *known == tier).unwrap_or(self.tier_names.len());
            if position == self.tier_names.len() {
                self.tier_names.push(tier);
            }
            self.tiers.set(at, Some(position as i64).into(), room);
        }
    }

    /// Inlined, so that a caller pays only for the columns that it looks at.
    #[inline(always)]
    fn get(&self, at: usize) -> Option<Facts> {
        let (status, only_on_servers) = self.states[at]?;
        let [start, end, rows, bytes, start_offset, end_offset, flush_rows, crc, arrived, rebuilt] = &self.figures;
        Some(Facts {
            status,
            start_millis: start.get(at),
            end_millis: end.get(at),
            rows: rows.get(at),
            bytes: bytes.get(at),
            start_offset: start_offset.get(at),
            end_offset: end_offset.get(at),
            flush_rows: flush_rows.get(at),
            crc: crc.get(at),
            arrived_millis: arrived.get(at),
            rebuilt_millis: rebuilt.get(at),
            tier: self.tier(at).cloned(),
            only_on_servers,
        })
    }

    #[inline(always)]
    fn tier(&self, at: usize) -> Option<&Arc<str>> {
        self.tier_names.get(self.tiers.get(at).count()? as usize)
    }

    fn shrink_to_fit(&mut self) {
        self.states.shrink_to_fit();
        for column in self.figures.iter_mut().chain([&mut self.tiers]) {
            match column {
                Column::Narrow(values) => values.shrink_to_fit(),
                Column::Wide(values) => values.shrink_to_fit(),
            }
        }
    }
}

/// It ends at its last known figure, and is as narrow as its figures allow.
#[derive(Debug, Clone)]
enum Column {
    Narrow(Vec<u32>),
    Wide(Vec<Figure>),
}

const UNKNOWN: u32 = u32::MAX;

impl Default for Column {
    fn default() -> Self {
        Self::Narrow(Vec::new())
    }
}

impl Column {
    /// Positions must rise from call to call.
    fn set(&mut self, at: usize, figure: Figure, room: usize) {
        let Some(value) = figure.get() else { return };
        match (&mut *self, u32::try_from(value).ok().filter(|narrow| *narrow != UNKNOWN)) {
            (Self::Narrow(values), Some(narrow)) => {
                values.reserve_exact(room - values.len());
                values.resize(at, UNKNOWN);
                values.push(narrow);
            }
            (Self::Narrow(_), None) => {
                *self = Self::Wide((0..at).map(|earlier| self.get(earlier)).chain([figure]).collect())
            }
            (Self::Wide(values), _) => {
                values.reserve_exact(room - values.len());
                values.resize(at, Figure::default());
                values.push(figure);
            }
        }
    }

    #[inline(always)]
    fn get(&self, at: usize) -> Figure {
        match self {
            Self::Narrow(values) => {
                values.get(at).filter(|value| **value != UNKNOWN).map(|value| i64::from(*value)).into()
            }
            Self::Wide(values) => values.get(at).copied().unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

    use super::*;

    fn facts() -> impl Strategy<Value = Facts> {
        let edges = prop::sample::select(vec![-1, 0, 7, i64::from(u32::MAX) - 1, i64::from(u32::MAX), 1 << 40]);
        (vec(option::of(edges), 10), option::of("[ab]"), any::<bool>()).prop_map(|(values, tier, only_on_servers)| {
            Facts {
                status: if only_on_servers { SegmentStatus::Committing } else { SegmentStatus::default() },
                start_millis: values[0].into(),
                end_millis: values[1].into(),
                rows: values[2].into(),
                bytes: values[3].into(),
                start_offset: values[4].into(),
                end_offset: values[5].into(),
                flush_rows: values[6].into(),
                crc: values[7].into(),
                arrived_millis: values[8].into(),
                rebuilt_millis: values[9].into(),
                tier: tier.map(Arc::from),
                only_on_servers,
            }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_record_comes_back_as_it_went_in(all in vec(option::of(facts()), 0..6)) {
            let records = Records::from_iter(all.iter().enumerate().map(|(at, facts)| (at.to_string(), facts.clone())));
            prop_assert_eq!(Vec::from_iter((0..all.len()).map(|at| records.facts(at))), all);
        }
    }
}

//! The records of one table's segments.

use std::collections::BTreeMap;

use crate::{
    Time,
    model::{Facts, NameList},
};

#[derive(Debug, Clone, Default)]
pub struct Records {
    names: NameList,
    /// `None` for a record that could not be read.
    facts: Vec<Option<Facts>>,
    /// When they were fetched. Absent if each change is reported.
    pub read_at: Option<Time>,
}

impl Records {
    pub fn with_capacity(records: usize) -> Self {
        Self { facts: Vec::with_capacity(records), ..Self::default() }
    }

    /// Names must come in sorted order.
    pub fn push(&mut self, name: &str, facts: Option<Facts>) {
        self.names.push(name);
        self.facts.push(facts);
    }

    pub fn names(&self) -> &NameList {
        &self.names
    }

    pub fn facts(&self, index: usize) -> Option<&Facts> {
        self.facts[index].as_ref()
    }

    /// In `changes`, the outer `None` is a record that is gone.
    pub(super) fn merged(&self, changes: BTreeMap<String, Option<Option<Facts>>>) -> Self {
        let mut merged = Self::with_capacity(self.facts.len() + changes.len());
        let mut old = self.names.iter().zip(&self.facts).peekable();
        for (name, change) in changes {
            while let Some((kept, facts)) = old.next_if(|(kept, _)| **kept <= *name) {
                if kept != name {
                    merged.push(kept, facts.clone());
                }
            }
            change.into_iter().for_each(|facts| merged.push(&name, facts));
        }
        old.for_each(|(kept, facts)| merged.push(kept, facts.clone()));
        merged.names.shrink_to_fit();
        merged
    }
}

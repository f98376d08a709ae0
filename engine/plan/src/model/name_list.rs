//! Many names in one allocation.

use std::sync::OnceLock;

/// Whoever fills it keeps it sorted.
#[derive(Debug, Clone, Default)]
pub struct NameList {
    /// Each name is followed by a line end, so that a search cannot match across two.
    text: String,
    ends: Vec<u32>,
    lowercase: OnceLock<String>,
}

impl PartialEq for NameList {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl NameList {
    pub fn push(&mut self, name: &str) {
        self.text.push_str(name);
        self.ends.push(self.text.len() as u32);
        self.text.push('\n');
    }

    pub fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        &self.text[start as usize..self.ends[index] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.get(middle) < name { (middle + 1, high) } else { (low, middle) };
        }
        (low < self.len() && self.get(low) == name).then_some(low)
    }

    /// For each of these names in turn, its position in `other`.
    pub fn positions_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Option<usize>> + 'a {
        let same = self == other;
        let mut at = 0;
        (0..self.len()).map(move |index| {
            if same {
                return Some(index);
            }
            let name = self.get(index);
            while at < other.len() && other.get(at) < name {
                at += 1;
            }
            (at < other.len() && other.get(at) == name).then_some(at)
        })
    }

    /// The positions of the names that hold `part`, whatever the case of its ASCII letters.
    pub fn containing(&self, part: &str) -> Vec<usize> {
        self.search(self.lowercase.get_or_init(|| self.text.to_ascii_lowercase()), &part.to_ascii_lowercase())
    }

    pub fn containing_exactly(&self, part: &str) -> Vec<usize> {
        self.search(&self.text, part)
    }

    fn search(&self, text: &str, part: &str) -> Vec<usize> {
        let finder = memchr::memmem::Finder::new(part);
        let mut found = Vec::new();
        let mut index = 0;
        let mut from = 0;
        while index < self.len() && !part.contains('\n') {
            let Some(offset) = finder.find(&text.as_bytes()[from..]) else { break };
            while (self.ends[index] as usize) < from + offset {
                index += 1;
            }
            found.push(index);
            (from, index) = (self.ends[index] as usize + 1, index + 1);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::btree_set, prelude::*, test_runner::RngSeed};

    use super::*;

    fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> NameList {
        let mut list = NameList::default();
        names.into_iter().for_each(|name| list.push(name));
        list
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn lookups_agree_with_a_plain_scan(
            ours in btree_set("[aAbé_]{0,4}", 0..20),
            theirs in btree_set("[aAbé_]{0,4}", 0..20),
            part in "[aAbé]{0,2}",
        ) {
            let scanned: Vec<_> = ours.iter().map(|name| theirs.iter().position(|other| other == name)).collect();
            let names = list(&ours);
            let others = list(&theirs);
            prop_assert_eq!(&names.positions_in(&others).collect::<Vec<_>>(), &scanned);
            prop_assert_eq!(&ours.iter().map(|name| others.position(name)).collect::<Vec<_>>(), &scanned);
            let holds = |at: &usize| names.get(*at).to_ascii_lowercase().contains(&part.to_ascii_lowercase());
            prop_assert_eq!(names.containing(&part), (0..ours.len()).filter(holds).collect::<Vec<_>>());
        }
    }
}

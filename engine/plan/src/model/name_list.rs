//! Many names in one allocation.

use std::{ops::Range, sync::Arc};

use super::pool::Pool;

/// A search makes so many names small at a time.
const NAMES_PER_SEARCH: usize = 1024;

static POOL: Pool<NameList> = Pool::new();

/// Whoever fills it keeps it sorted.
#[derive(Debug, Clone, Default)]
pub struct NameList {
    /// Each name is followed by a line end, so that a search cannot match across two.
    text: String,
    ends: Vec<u32>,
}

impl PartialEq for NameList {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.text == other.text && self.ends == other.ends)
    }
}

impl<S: AsRef<str>> FromIterator<S> for NameList {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut list = Self::default();
        names.into_iter().for_each(|name| list.push(name.as_ref()));
        list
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

    pub fn shared(mut self) -> Arc<Self> {
        self.shrink_to_fit();
        let names = self.len();
        POOL.share(self, names)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, index: usize) -> &str {
        &self.text[self.start(index)..self.ends[index] as usize]
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1)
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
        let part = part.to_ascii_lowercase();
        let mut found = Vec::new();
        for first in (0..self.len()).step_by(NAMES_PER_SEARCH) {
            let end = self.len().min(first + NAMES_PER_SEARCH);
            let text = self.text[self.start(first)..self.start(end)].to_ascii_lowercase();
            self.search(first..end, &text, &part, &mut found);
        }
        found
    }

    pub fn containing_exactly(&self, part: &str) -> Vec<usize> {
        let mut found = Vec::new();
        self.search(0..self.len(), &self.text, part, &mut found);
        found
    }

    /// `text` is that of the names at `positions`.
    fn search(&self, positions: Range<usize>, text: &str, part: &str, found: &mut Vec<usize>) {
        let finder = memchr::memmem::Finder::new(part);
        let skipped = self.start(positions.start);
        let mut index = positions.start;
        while index < positions.end && !part.contains('\n') {
            let from = self.start(index);
            let Some(offset) = finder.find(&text.as_bytes()[from - skipped..]) else { break };
            while (self.ends[index] as usize) < from + offset {
                index += 1;
            }
            found.push(index);
            index += 1;
        }
    }
}

/// Makes a shared list. Most changes of a table leave its names as they were, so it copies them only once they differ
/// from a list that exists.
#[derive(Default)]
pub struct NameListBuilder {
    /// The names so far are its first `matched`.
    known: Option<Arc<NameList>>,
    matched: usize,
    own: NameList,
}

impl NameListBuilder {
    pub fn push(&mut self, name: &str) {
        if self.known.is_none() && self.own.is_empty() {
            self.known = POOL.newest(|list| list.get(0) == name);
        }
        match &self.known {
            Some(known) if self.matched < known.len() && known.get(self.matched) == name => self.matched += 1,
            _ => self.own().push(name),
        }
    }

    fn own(&mut self) -> &mut NameList {
        if let Some(known) = self.known.take() {
            self.own.text.push_str(&known.text[..known.start(self.matched)]);
            self.own.ends.extend_from_slice(&known.ends[..self.matched]);
        }
        &mut self.own
    }

    pub fn finish(mut self) -> Arc<NameList> {
        match self.known.clone().filter(|known| known.len() == self.matched) {
            Some(known) => known,
            None => std::mem::take(self.own()).shared(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::btree_set, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_search_goes_through_every_batch() {
        let names = Vec::from_iter((0..3 * NAMES_PER_SEARCH).map(|at| format!("{at:05}{}", ["A", "b"][at % 2])));
        assert_eq!(NameList::from_iter(&names).containing("a"), Vec::from_iter((0..names.len()).step_by(2)));
    }

    #[test]
    fn a_list_that_is_built_beside_a_known_one_has_its_own_names() {
        let build = |numbers: &[usize]| {
            let mut builder = NameListBuilder::default();
            numbers.iter().for_each(|number| builder.push(&format!("beside{number:05}")));
            let list = builder.finish();
            assert!(list.iter().eq(numbers.iter().map(|number| format!("beside{number:05}"))));
            list
        };
        let numbers = Vec::from_iter(0..6000);
        let known = build(&numbers);
        assert!(Arc::ptr_eq(&known, &build(&numbers)));
        for other in [&numbers[..5999], &numbers[1..], &[&numbers[..], &[7000]].concat(), &[0, 2], &[]] {
            build(other);
        }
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
            let names = NameList::from_iter(&ours);
            let others = NameList::from_iter(&theirs);
            prop_assert_eq!(&names.positions_in(&others).collect::<Vec<_>>(), &scanned);
            prop_assert_eq!(&ours.iter().map(|name| others.position(name)).collect::<Vec<_>>(), &scanned);
            let holds = |at: &usize| names.get(*at).to_ascii_lowercase().contains(&part.to_ascii_lowercase());
            prop_assert_eq!(names.containing(&part), (0..ours.len()).filter(holds).collect::<Vec<_>>());
        }
    }
}

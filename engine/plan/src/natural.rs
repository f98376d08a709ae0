//! The order in which people expect names, where `server-2` comes before `server-10`.

use std::cmp::Ordering;

/// A sort key for lists that people read. Lookups and Pinot's own algorithms keep the order of plain text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Natural<'a>(pub &'a str);

impl Ord for Natural<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        alphanumeric_sort::compare_str(self.0, other.0)
    }
}

impl PartialOrd for Natural<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// `items` in the natural order of their names.
pub fn sorted<T>(items: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_by(|a, b| Natural(name(a)).cmp(&Natural(name(b))));
    items
}

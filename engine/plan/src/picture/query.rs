//! Filters, order and paging, read alike from a page's address and from the API's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Query(pub Vec<(String, String)>);

/// One page of a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Listing")]
pub struct Listing<T> {
    /// Before filtering.
    pub total: u64,
    pub matching: u64,
    /// From 1.
    pub page: u64,
    pub limit: u64,
    pub rows: Vec<T>,
}

impl Query {
    /// Exactly as it was given, for names in which a space can matter.
    pub fn exact(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// A value, unless it is blank.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.exact(key).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn number<N: std::str::FromStr>(&self, key: &str) -> Result<Option<N>, String> {
        let parse = |text: &str| text.parse().map_err(|_| format!("{key} must be a whole number, not {text:?}."));
        self.text(key).map(parse).transpose()
    }

    pub fn one_of<T: Serialize + Copy>(&self, key: &str, options: &[T]) -> Result<Option<T>, String> {
        self.text(key).map(|text| choose(key, text, options)).transpose()
    }

    /// The column in `sort`, and whether a `-` before it reverses the order. The first column is the default.
    pub fn order(&self, columns: &[&'static str]) -> Result<(&'static str, bool), String> {
        let text = self.text("sort").unwrap_or(columns[0]);
        Ok((choose("sort", text.trim_start_matches('-'), columns)?, text.starts_with('-')))
    }

    /// Whether one of `texts` holds every word of the search.
    pub(super) fn searcher(&self) -> impl Fn(&[&str]) -> bool + use<> {
        let search = self.text("q").unwrap_or_default().to_lowercase();
        move |texts| search.split_whitespace().all(|word| texts.iter().any(|text| text.to_lowercase().contains(word)))
    }

    /// Sorts only as much as the page needs, and makes rows only for it. A page past the end gives the last one.
    pub(super) fn page<K: Ord, T>(
        &self,
        total: usize,
        mut keys: Vec<K>,
        reversed: bool,
        row: impl Fn(&K) -> T,
    ) -> Result<Listing<T>, String> {
        let limit = self.number("limit")?.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(format!("limit must be from 1 to {MAX_LIMIT}. Ask for further rows with page."));
        }
        let matching = keys.len();
        let page = self.number("page")?.unwrap_or(1).clamp(1, matching.div_ceil(limit).max(1));
        let order = |a: &K, b: &K| if reversed { b.cmp(a) } else { a.cmp(b) };
        let start = (page - 1) * limit;
        let end = (page * limit).min(matching);
        if end < matching {
            keys.select_nth_unstable_by(end, order);
        }
        if start > 0 {
            keys[..end].select_nth_unstable_by(start, order);
        }
        keys[start..end].sort_unstable_by(order);
        let [total, matching, page, limit] = [total, matching, page, limit].map(|number| number as u64);
        Ok(Listing { total, matching, page, limit, rows: keys[start..end].iter().map(row).collect() })
    }
}

fn choose<T: Serialize + Copy>(key: &str, text: &str, options: &[T]) -> Result<T, String> {
    options.iter().copied().find(|option| words::key(option).eq_ignore_ascii_case(text)).ok_or_else(|| {
        let known: Vec<String> = options.iter().map(|option| words::key(option).to_lowercase()).collect();
        format!("{key} cannot be {text:?}. Choose from {}.", known.join(", "))
    })
}

//! The structure inside table and segment names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum TableType {
    Offline,
    Realtime,
}

impl TableType {
    pub const BOTH: [Self; 2] = [Self::Offline, Self::Realtime];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Offline => "OFFLINE",
            Self::Realtime => "REALTIME",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Offline => "Offline",
            Self::Realtime => "Realtime",
        }
    }

    /// `orders` as `orders_REALTIME`. Tenants become tags the same way.
    pub fn suffixed(self, name: &str) -> String {
        format!("{name}_{self}")
    }
}

impl fmt::Display for TableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Splits `orders_REALTIME` into the table's name and its type.
pub fn split_table_name(name: &str) -> (&str, Option<TableType>) {
    let split = |kind: TableType| Some((name.strip_suffix(kind.as_str())?.strip_suffix('_')?, Some(kind)));
    TableType::BOTH.into_iter().find_map(split).unwrap_or((name, None))
}

/// Finds a typed name among `names`: exactly, or else the only one that differs just in case.
pub fn find_name<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let alike: Vec<&str> = names.into_iter().filter(|name| name.eq_ignore_ascii_case(typed)).collect();
    alike.iter().copied().find(|name| *name == typed || alike.len() == 1)
}

/// Says what is wrong with a name for a new table.
pub fn check_new_table_name(name: &str) -> Result<(), &'static str> {
    const MAX_LENGTH: usize = 128;
    let plain = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if name.len() > MAX_LENGTH {
        Err("A table name can have at most 128 characters.")
    } else if !name.splitn(2, '.').all(plain) {
        Err("A table name can hold letters, digits, _ and -, and one dot after a database name.")
    } else if name.contains("__") || name.ends_with('_') {
        Err("A table name cannot contain __ or end in _, because segment names are split at __.")
    } else if split_table_name(name).1.is_some() {
        Err("A table name cannot end in _OFFLINE or _REALTIME, because Pinot adds those itself.")
    } else {
        Ok(())
    }
}

/// The name of a segment that was consumed from a stream: `<table>__<partition>__<sequence>__<time>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LlcName<'a> {
    pub table: &'a str,
    pub partition: u32,
    pub sequence: u32,
    pub time: &'a str,
}

impl<'a> LlcName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut parts = name.split("__");
        let parsed = Self {
            table: parts.next()?,
            partition: parts.next()?.parse().ok()?,
            sequence: parts.next()?.parse().ok()?,
            time: parts.next()?,
        };
        parts.next().is_none().then_some(parsed)
    }
}

impl fmt::Display for LlcName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}__{}__{}__{}", self.table, self.partition, self.sequence, self.time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_four_part_names_come_from_a_stream() {
        let name = LlcName::parse("db.orders__2__10__20260101T0000Z").unwrap();
        assert_eq!((name.table, name.partition, name.sequence), ("db.orders", 2, 10));
        assert_eq!(name.to_string(), "db.orders__2__10__20260101T0000Z");
        assert_eq!(LlcName::parse("uploaded__orders__2__20260101T0000Z__1"), None);
        assert_eq!(LlcName::parse("orders__a__b__c"), None);
    }

    #[test]
    fn new_table_names_follow_pinots_rules() {
        assert!(["orders", "db.orders-2", "A_b"].into_iter().all(|name| check_new_table_name(name).is_ok()));
        for name in ["", "a b", "a.b.c", ".a", "a__b", "a_", "a_OFFLINE", "a/b", "a\"b", &"a".repeat(129)] {
            assert!(check_new_table_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn case_is_ignored_unless_that_is_ambiguous() {
        assert_eq!(find_name("ORDERS", ["orders", "other"]), Some("orders"));
        assert_eq!(find_name("Orders", ["orders", "Orders"]), Some("Orders"));
        assert_eq!(find_name("ORDERS", ["orders", "Orders"]), None);
    }
}

//! How a query turns rows into numbers that can be compared: a hash of each whole row, added up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Formula, TableType, structure::Column};

/// Some rows, in a form that does not depend on their order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub rows: u64,
    /// Of the rows' signed 32-bit hashes. Those mostly cancel, so Pinot's sum in doubles stays exact.
    pub sum: i64,
}

impl std::ops::AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.sum = self.sum.wrapping_add(other.sum);
    }
}

/// What one replica of a segment answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplicaDigest {
    pub segment: String,
    /// The name of its server's machine.
    pub host: String,
    pub digest: Digest,
}

/// Digests by the key of a [`Grouping`].
pub type Groups = BTreeMap<i64, Digest>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HashFunction {
    /// Twice as fast, in Pinot 1.4 and later.
    Murmur,
    #[default]
    Md5,
}

/// One column's part in a row's hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    pub column: String,
    pub data_type: String,
    pub multi_value: bool,
    /// The values are read as this type, so that they can be compared across a conversion.
    pub cast_to: Option<String>,
}

impl Term {
    pub fn of(column: Column) -> Self {
        Self {
            column: column.name.to_owned(),
            data_type: column.data_type.to_ascii_uppercase(),
            multi_value: column.multi_value,
            cast_to: None,
        }
    }

    /// Whether its values can hold any character.
    pub fn is_text(&self) -> bool {
        !["INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "BYTES"].contains(&&*self.data_type)
    }
}

/// Two digests can be compared only if they were made by one recipe.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub hash: HashFunction,
    pub terms: Vec<Term>,
}

/// The two questions that a table can be asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// What one half stores, with superseded rows and those behind a hybrid table's time boundary.
    Stored(TableType),
    /// What a user's query gets.
    Ordinary,
}

/// A table's time column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clock {
    pub column: String,
    pub format: String,
}

impl Clock {
    pub fn of(column: Column) -> Option<Self> {
        // Every version of Pinot knows this spelling.
        let format = match column.time_format()? {
            "TIMESTAMP" => "1:MILLISECONDS:EPOCH",
            other => other,
        };
        Some(Self { column: column.name.to_owned(), format: format.to_owned() })
    }
}

/// Stretches of time of one length.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grain {
    pub clock: Clock,
    pub minutes: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grouping {
    /// One group, with the key 0.
    Nothing,
    /// By the start of the stretch, in milliseconds.
    Time(Grain),
    /// By the remainder of the row's hash, when divided by this.
    Remainder(u64),
    /// By the row's hash.
    Hash,
}

/// A condition on rows.
#[derive(Debug, Clone, PartialEq)]
pub enum RowFilter {
    Segments(Vec<String>),
    /// Of this segment, only so many rows from its start.
    FirstRows(String, u64),
    /// On this host, none of these segments.
    NotOnHost(String, Vec<String>),
    /// The rows with one of these keys.
    Groups(Grouping, Vec<i64>),
    /// The rows in which a column does not have the value that it should.
    Unlike(Term, Expected),
}

/// What servers put into a column that a segment lacks.
#[derive(Debug, Clone, PartialEq)]
pub enum Expected {
    Default(String),
    Null,
    Derived(Formula),
}

/// A row for people to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FetchedRow {
    pub hash: i64,
    /// In the order of the recipe's terms. A null is absent.
    pub cells: Vec<Option<String>>,
}

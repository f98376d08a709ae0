//! Why a server finds a replica out of date, and what brings it up to date.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::structure::Index;
use crate::words;

/// Cheapest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    #[default]
    Nothing,
    ForceCommit,
    Reload,
    Rebuild,
    /// Only segments that are made later will have it.
    NewSegmentsOnly,
    Unrecognised,
}

impl Remedy {
    pub fn label(self) -> &'static str {
        match self {
            Self::Nothing => "Nothing",
            Self::ForceCommit => "Force commit",
            Self::Reload => "Reload",
            Self::Rebuild => "Rebuild",
            Self::NewSegmentsOnly => "Not for old segments",
            Self::Unrecognised => "Unrecognised",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub remedy: Remedy,
    pub what: String,
    pub column: Option<String>,
}

impl Reason {
    pub const MISSING: &str = "A column is missing";
    pub const RETYPED: &str = "Data type differs";

    /// From Pinot's words, such as `bloom filter changed: city`.
    pub fn parse(text: &str) -> Self {
        let (phrase, column) = match text.split_once(": ") {
            Some((phrase, column)) => (phrase, Some(column.to_owned())),
            None => (text, None),
        };
        let index = |index: Index| (format!("{} differs", index.label()), Remedy::Reload);
        let (what, remedy) = match phrase {
            "column added" => (Self::MISSING.to_owned(), Remedy::Reload),
            "data type changed" => (Self::RETYPED.to_owned(), Remedy::Rebuild),
            "bloom filter changed" => index(Index::Bloom),
            "json index changed" => index(Index::Json),
            "text index changed" => index(Index::Text),
            "fst index changed" => index(Index::Fst),
            "hst index changed" => index(Index::H3),
            "range index changed" => index(Index::Range),
            "dictionary encoding changed" => index(Index::Raw),
            "inverted index changed on unsorted column" => index(Index::Inverted),
            "startree index" => ("Star-tree index differs".to_owned(), Remedy::Reload),
            "multi-column text index" => ("Multi-column text index differs".to_owned(), Remedy::Reload),
            _ if ["column", "partition", "field type", "multi value"].iter().any(|part| phrase.contains(part)) => {
                (words::capitalised(phrase), Remedy::NewSegmentsOnly)
            }
            _ => (words::capitalised(phrase), Remedy::Unrecognised),
        };
        Self { remedy, what, column }
    }

    pub fn text(&self) -> String {
        match &self.column {
            Some(column) => format!("{} at {column}", self.what),
            None => self.what.clone(),
        }
    }

    pub fn can_be_fixed(&self) -> bool {
        matches!(self.remedy, Remedy::Reload | Remedy::Rebuild)
    }
}

/// What one server says of its replicas.
#[derive(Debug, Clone, Default)]
pub struct ServerReport {
    /// The first reason for each segment that has one.
    pub stale: HashMap<String, Reason>,
    /// Whether its loader would change any segment, which also covers what it gives no reason for.
    pub has_work: Option<bool>,
    /// It is too old for `isStale`, so only what is plain to see was compared.
    pub old: bool,
}

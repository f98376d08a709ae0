//! How a store is laid out, as `docs/snapshots.md` describes it. What a release has written must stay readable.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, TableType};
use crate::Time;

/// The version that this release writes, and the newest that it reads.
pub const STORE_FORMAT: u32 = 1;

/// A file in a store, with what proves it whole.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoredFile {
    /// From the store's root.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
    /// The store's own tag when the file was known to be whole. Writing to the file changes it.
    pub etag: Option<String>,
}

/// The manifest of one table's snapshot. It is written last, so a snapshot that has one is complete.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotManifest {
    pub format: u32,
    /// It begins with the time, so ids sort by age. The tables of one job share it.
    pub id: String,
    pub cluster: String,
    /// Without its type.
    pub table: String,
    /// When its segments and offsets were read.
    pub taken_at: Time,
    /// When Pinot created each half, which tells the table from an earlier one of its name.
    pub created: BTreeMap<TableType, String>,
    /// Its bytes are those of the archives.
    pub amount: Amount,
    /// It was taken under a retention rule. No other is ever pruned.
    pub expires: bool,
    /// The document with everything else.
    pub contents: StoredFile,
}

/// An archive that Pinot has moved to `Deleted_Segments`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeletedFile {
    /// From the store's root.
    pub path: String,
    pub segment: String,
    pub bytes: u64,
    pub deleted_at: Time,
    /// When Pinot may remove it.
    pub kept_until: Time,
}

/// A name as one part of a path. Any byte that could mean something there is written as `~` and two hex digits.
pub fn path_part(name: &str) -> String {
    let mut part = String::new();
    for (at, byte) in name.bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) || (byte == b'.' && at > 0) {
            part.push(byte.into());
        } else {
            part += &format!("~{byte:02X}");
        }
    }
    part
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_folder_or_meets_another() {
        assert_eq!(path_part("shop.orders-2_b"), "shop.orders-2_b");
        assert_eq!(path_part("../a/é"), "~2E.~2Fa~2F~C3~A9");
        assert_ne!(path_part("a/b"), path_part("a~2Fb"));
    }
}

//! Pinot's tables, segments and instances, as far as Decant needs to understand them.

mod admission;
mod answers;
mod config;
mod definition_diff;
pub mod digest;
mod facts;
pub mod formula;
mod instance;
mod integrity;
mod layout;
mod logical;
mod name_list;
mod names;
pub mod options;
mod period;
mod pinot_job;
mod pool;
pub mod predownload;
mod preview;
mod process;
mod release;
pub mod replica_groups;
mod save_rules;
mod segment;
mod server_facts;
mod shape;
mod stale;
mod store_format;
mod stream;
pub mod structure;
mod upload_limit;
mod value_test;
mod version;

pub use admission::Admission;
pub use answers::{Backlog, DataDirectories, DeepStore, Disk, Pulse, Retained, RowCounts, Validation};
pub use config::{Definition, SHALLOW_RISK, TableConfig};
pub use definition_diff::DefinitionDiff;
pub use facts::{CustomMap, Facts, Figure};
pub use formula::Formula;
pub use instance::{Instance, InstanceState, Role, live_with_tag};
pub use integrity::{Examination, Fault, Fingerprint, SegmentFault};
pub use layout::{Layout, LayoutBuilder, Replica, ReplicaState};
pub use logical::LogicalTable;
pub use name_list::{NameList, NameListBuilder};
pub use names::{LlcName, TableType, check_new_table_name, find_name, split_table_name};
pub use options::Options;
pub use period::period;
pub use pinot_job::{Convergence, PinotJob, RebalanceRecord};
pub use preview::{PreCheck, Preview};
pub use process::{Process, Succession};
pub use release::Release;
pub use save_rules::SaveRules;
pub use segment::{Amount, Placement, Segment, SegmentListing, SegmentStatus, before_a_rewind};
pub use server_facts::{Directories, ServerFacts};
pub use shape::{ColumnShape, Shape, Wanted};
pub use stale::{Reason, Remedy, ServerReport};
pub use store_format::{DeletedFile, STORE_FORMAT, SnapshotManifest, StoredFile, path_part};
pub use stream::{StreamFacts, Unconsumed};
pub use upload_limit::{UploadLimit, VALID_MILLIS};
pub use value_test::ValueTest;
pub use version::Version;

/// The tag of the minions that take tasks by default.
pub const MINION_TAG: &str = "minion_untagged";
/// The tag of a server that is in no tenant.
pub const UNTAGGED: &str = "server_untagged";

/// Pinot writes numbers as numbers in some places and as text in others.
pub fn integer(value: &serde_json::Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// Likewise for booleans. Absent is false.
pub fn flag(value: &serde_json::Value) -> bool {
    value.as_bool().unwrap_or_else(|| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true")))
}

/// Converts a time in one of Java's `TimeUnit`s to milliseconds.
pub fn millis(value: i64, unit: &str) -> Option<i64> {
    match unit.trim().to_ascii_uppercase().as_str() {
        "NANOSECONDS" => Some(value / 1_000_000),
        "MICROSECONDS" => Some(value / 1000),
        "MILLISECONDS" => Some(value),
        "SECONDS" => value.checked_mul(1000),
        "MINUTES" => value.checked_mul(60_000),
        "HOURS" => value.checked_mul(3_600_000),
        "DAYS" => value.checked_mul(86_400_000),
        _ => None,
    }
}

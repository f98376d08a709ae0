//! The replica groups that Pinot has stored for a table, which it calls instance partitions.

use std::collections::BTreeSet;

use super::{TableType, split_table_name};

/// The servers of each group.
pub type ReplicaGroups = Vec<BTreeSet<String>>;

/// The name of the record by which brokers route `table`, which has its type.
pub fn routing_record(table: &str) -> String {
    match split_table_name(table) {
        (raw, Some(TableType::Realtime)) => format!("{raw}_CONSUMING"),
        _ => table.to_owned(),
    }
}

/// The table, with its type, that a record belongs to.
pub fn table_of_record(record: &str) -> String {
    let record = record.split_once("__TIER__").map_or(record, |(table, _)| table);
    match record.strip_suffix("_CONSUMING").or(record.strip_suffix("_COMPLETED")) {
        Some(raw) => TableType::Realtime.suffixed(raw),
        None => record.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_lead_back_to_their_tables() {
        let tables = ["t_CONSUMING", "t_COMPLETED", "t_REALTIME__TIER__cold"].map(table_of_record);
        assert_eq!(tables, ["t_REALTIME"; 3]);
        assert_eq!(["t_REALTIME", "t_OFFLINE"].map(routing_record), ["t_CONSUMING", "t_OFFLINE"]);
    }
}

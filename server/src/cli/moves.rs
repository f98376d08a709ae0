//! What moving replicas would do, in words.

use decant_plan::{
    checks::moves::Outlook,
    words::{bytes, count, number},
};

use super::output::section;

fn size(value: Option<u64>) -> String {
    value.map_or("size unknown".to_owned(), bytes)
}

pub fn serving(fewest: Option<u32>) -> String {
    fewest.map(|fewest| format!("at least {fewest} serving")).unwrap_or_default()
}

pub fn describe_outlook(outlook: &Outlook) -> String {
    let tables = outlook.tables.iter().map(|table| {
        let adds = format!("{} to add (fewest possible {})", count(table.adds, "replica"), number(table.fewest_adds));
        [table.table.clone(), adds, size(table.bytes), serving(table.fewest_serving)]
    });
    let servers = outlook.servers.iter().map(|impact| {
        let sizes = outlook.bytes.map(|_| {
            format!(
                "{} -> {}, peak {}",
                bytes(impact.before.bytes),
                bytes(impact.after().bytes),
                bytes(impact.peak_bytes)
            )
        });
        let replicas = format!("{} -> {}", number(impact.before.replicas), number(impact.after().replicas));
        [
            impact.server.clone(),
            replicas,
            format!("+{} -{}", impact.adds.replicas, impact.drops.replicas),
            sizes.unwrap_or_default(),
        ]
    });
    section("Tables", tables) + &section("Servers", servers)
}

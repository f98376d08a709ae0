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
    let tables = outlook.tables.iter().map(|one| {
        let adds = format!("{} to add (fewest possible {})", count(one.adds, "replica"), number(one.fewest_adds));
        [one.table.clone(), adds, size(one.bytes), serving(one.fewest_serving)]
    });
    let servers = outlook.servers.iter().map(|one| {
        let sizes = outlook.bytes.map(|_| {
            format!("{} -> {}, peak {}", bytes(one.before.bytes), bytes(one.after().bytes), bytes(one.peak_bytes))
        });
        let replicas = format!("{} -> {}", number(one.before.replicas), number(one.after().replicas));
        [
            one.server.clone(),
            replicas,
            format!("+{} -{}", one.adds.replicas, one.drops.replicas),
            sizes.unwrap_or_default(),
        ]
    });
    section("Tables", tables) + &section("Servers", servers)
}

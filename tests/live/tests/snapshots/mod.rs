//! Snapshots, and recoveries from them and without them.

mod disaster;
mod living;
mod retention;
mod unsaved;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use decant_live::{Cluster, Console, Lab, Run, eventually};
use reqwest::Method;
use serde_json::Value;

const GO: &str = "--apply --accept-warnings";
const ON_WEST: &str = "--cluster west --broker-tenant shop --server-tenant shop";
const SMALL: &str = "--days 3 --rows-per-day 100";

fn settings(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (format!("DECANT_{key}"), (*value).to_owned())).collect()
}

/// With east and west, and the store `vault`.
async fn console(lab: &Lab) -> Console {
    let console = Console::with_store().await;
    console.add_lab(lab).await;
    console
}

async fn snapshot(console: &Console, arguments: &str) -> Run {
    console.run(&format!("snapshot {arguments} --cluster east --store vault {GO}")).await.verified()
}

/// At any depth, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() { files.extend(files_under(&path)) } else { files.push(path) }
    }
    files.sort();
    files
}

pub fn archives_in(store: &Path) -> Vec<PathBuf> {
    files_under(store).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "gz")).collect()
}

/// Every row, in the order of its id.
async fn rows(cluster: &Cluster, table: &str) -> Result<Value, Value> {
    cluster.query(&format!("SELECT id, customer, city, amount, ts FROM {table} ORDER BY id LIMIT 1000000")).await
}

async fn await_rows(cluster: &Cluster, table: &str, expected: &Value) {
    let length = |rows: &Value| rows.as_array().map_or(0, Vec::len);
    assert!(length(expected) > 0);
    eventually(&format!("{table} has its {} rows", length(expected)), async || match rows(cluster, table).await? {
        found if found == *expected => Ok(()),
        found => Err(Value::from(length(&found))),
    })
    .await;
}

/// The rows, once there are so many.
async fn counted_rows(cluster: &Cluster, table: &str, count: usize) -> Value {
    cluster.await_count(table, count).await;
    rows(cluster, table).await.unwrap()
}

/// Pinot keeps its archive under `Deleted_Segments`.
async fn delete_segment(cluster: &Cluster, table: &str, half: &str, segment: &str) {
    cluster.send(Method::DELETE, &format!("/segments/{table}_{half}/{segment}"), None).await;
    eventually("its record is gone", async || {
        let records = cluster.get(&format!("/segments/{table}/zkmetadata?type={half}")).await;
        if records[segment].is_null() { Ok(()) } else { Err(()) }
    })
    .await;
}

//! Clusters as they are in production.

mod access;
mod operations;
mod restart;

use decant_live::{Console, Lab, Production};

/// Has prod registered as `east`, which is the cluster that the console's helpers work on, and west as `west`.
async fn console(lab: &Lab, prod: &Production, options: &str) -> Console {
    let console = Console::with(store_variables(lab).await).await;
    console.add(&format!("east {} {options}", prod.options().await)).await;
    console.add(&format!("west --controller {}", lab.west.controller)).await;
    console
}

/// On a complete Pinot, prod's deep store is the lab's S3.
async fn store_variables(lab: &Lab) -> std::collections::BTreeMap<String, String> {
    if lab.is_complete() { serde_json::from_str(&lab.run("s3").await).unwrap() } else { Default::default() }
}

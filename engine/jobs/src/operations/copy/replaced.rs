//! A segment that replaces another is recorded at once, but each server fetches it later and may fail to.

use std::collections::{BTreeSet, HashMap};

use decant_plan::{
    model::{Segment, TableType},
    words::count,
};

use super::{notes, run::CopyRun};
use crate::{Result, kit::archives::online_servers};

/// Takes the names on the target, before the upload.
pub(super) async fn note(run: &CopyRun<'_>, more: BTreeSet<(TableType, String)>) -> Result<()> {
    let mut all = run.journal.read(&notes::REPLACED).await?.unwrap_or_default();
    all.extend(more);
    run.journal.write(&notes::REPLACED, &all).await
}

/// Waits until the servers have loaded the CRC that the target records for each replaced segment.
pub(super) async fn await_loaded(run: &CopyRun<'_>, kind: TableType) -> Result<()> {
    let replaced = run.journal.read(&notes::REPLACED).await?.unwrap_or_default();
    if replaced.iter().all(|(half, _)| *half != kind) {
        return Ok(());
    }
    let mut left = run.target.segments(run.name(), kind).await?.segments;
    left.retain(|segment| replaced.contains(&(kind, segment.name.clone())));
    let mut waiting = run.job.waiting();
    loop {
        left = not_loaded(run, kind, left).await?;
        let Some(first) = left.first() else { return Ok(()) };
        let some = count(left.len(), "replaced segment");
        let reason = format!("Waiting for the servers to load {some}, such as {}.", first.name);
        waiting.remaining(left.len() as u64).because(reason).await?;
    }
}

async fn not_loaded(run: &CopyRun<'_>, kind: TableType, segments: Vec<Segment>) -> Result<Vec<Segment>> {
    let target = &run.target;
    let table = kind.suffixed(run.name());
    let (view, servers) = tokio::try_join!(target.external_view(run.name(), kind), target.instances())?;
    let mut reachable: HashMap<_, _> = servers.into_iter().map(|server| (server.id.clone(), server)).collect();
    let mut left = Vec::new();
    for segment in segments {
        let mut crcs = Vec::new();
        for id in online_servers(&view, &segment.name) {
            let Some(server) = reachable.get(&id) else { continue };
            match target.replica_shape(&table, &segment.name, server).await {
                Ok(shape) => crcs.push(shape.crc),
                Err(error) if error.status().is_some() => crcs.push(None),
                Err(_) => _ = reachable.remove(&id),
            }
        }
        // Where no server can be reached from here, the controller speaks for one replica.
        if crcs.is_empty() {
            crcs.push(target.loaded_shapes(&table, &[&segment.name]).await?.into_values().find_map(|shape| shape.crc));
        }
        if crcs.iter().any(|crc| *crc != segment.crc) {
            left.push(segment);
        }
    }
    Ok(left)
}

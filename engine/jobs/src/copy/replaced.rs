//! A segment that replaces another is recorded at once, but each server fetches it later and may fail to.

use std::collections::{BTreeSet, HashMap};

use decant_plan::{
    model::{Segment, TableType},
    words::count,
};

use super::{notes, observe::online_servers, run::CopyRun};
use crate::Result;

type Replaced = BTreeSet<(TableType, String)>;

/// Takes the names on the target, before the upload.
pub(super) async fn note(run: &CopyRun<'_>, more: Replaced) -> Result<()> {
    let mut all: Replaced = run.job.recall(notes::REPLACED).await?.unwrap_or_default();
    all.extend(more);
    run.job.remember(notes::REPLACED, &all).await
}

/// Waits until the servers have loaded the CRC that the target records for each replaced segment.
pub(super) async fn await_loaded(run: &CopyRun<'_>, kind: TableType) -> Result<()> {
    let all: Replaced = run.job.recall(notes::REPLACED).await?.unwrap_or_default();
    if all.iter().all(|(own, _)| *own != kind) {
        return Ok(());
    }
    let (mut left, mut waiting) = (run.target.segments(run.name(), kind).await?.segments, run.job.waiting());
    left.retain(|segment| all.contains(&(kind, segment.name.clone())));
    loop {
        left = not_loaded(run, kind, left).await?;
        let Some(first) = left.first() else { return Ok(()) };
        let some = count(left.len(), "replaced segment");
        waiting.because(format!("Waiting for the servers to load {some}, such as {}.", first.name)).await?;
    }
}

async fn not_loaded(run: &CopyRun<'_>, kind: TableType, segments: Vec<Segment>) -> Result<Vec<Segment>> {
    let (target, table) = (&run.target, kind.suffixed(run.name()));
    let (view, servers) = tokio::try_join!(target.external_view(run.name(), kind), target.instances())?;
    let mut reachable = HashMap::<_, _>::from_iter(servers.into_iter().map(|server| (server.id.clone(), server)));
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

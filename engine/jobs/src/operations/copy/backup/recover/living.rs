//! Reads a table that is alive, to tell which saved segments it may get back.

use decant_pinot::Pinot;
use decant_plan::operations::copy::backup::lost::{self, LivingTable};

use super::run::{NEIGHBOURS, Recovery};
use crate::{Result, now, operations::copy::observe};

pub(super) async fn read(pinot: &Pinot, table: &str) -> Result<Option<LivingTable>> {
    let Some(definition) = pinot.definition(table).await? else { return Ok(None) };
    let created = pinot.creation_times(table).await?;
    let mut halves = observe::halves(pinot, table, &definition).await?;
    let mut without_file = Vec::new();
    for (kind, half) in &mut halves {
        // A record outside the ideal state is what a deletion or a failed upload has left.
        let ideal = pinot.ideal_state(table, *kind).await?;
        half.hidden.retain(|segment| ideal.contains_key(&segment.name));
        let looked_for = observe::look_for_files(pinot, table, *kind, &half.segments).await?;
        without_file.extend(looked_for.into_iter().filter(|(_, found)| *found == Some(false)).map(|(name, _)| name));
    }
    Ok(Some(LivingTable { definition, created, halves, without_file }))
}

/// The segments of the plan whose rows the table has got in another way since. Its own uploads do not count.
pub(super) async fn no_longer_lost(recovery: &Recovery<'_>) -> Result<Vec<String>> {
    let Recovery { copy, contents, detail, .. } = recovery;
    let Some(living) = read(&copy.target, copy.name()).await? else {
        return Ok(detail.lost.iter().map(|(_, name)| name.clone()).collect());
    };
    let neighbours = copy.journal.read(&NEIGHBOURS).await?.unwrap_or_default();
    Ok(lost::no_longer_lost(contents, &neighbours, living, &detail.lost, &recovery.named_segments, now()))
}

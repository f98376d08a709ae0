//! Reads what the copy planner needs. It only reads.

use std::collections::BTreeMap;

use decant_pinot::Pinot;
use decant_plan::{
    copy::{CopyData, CopyIntent, CopySnapshot, SourceHalf, SourceTable, TargetCluster, derive},
    model::{Definition, Placement, Segment, TableType, find_name},
    seen::Unread,
};
use futures::{StreamExt, stream};

use crate::{Engine, Result};

/// Looking for a file costs the controller a read from the deep store, so planning looks for only so many.
const MAX_FILE_LOOKUPS: usize = 200;
const LOOKUPS_AT_ONCE: usize = 4;

/// Also corrects the letter case of the intent's table.
pub(super) async fn both(engine: &Engine, intent: &mut CopyIntent) -> CopySnapshot {
    let source = source(engine, intent).await.map_err(Unread::from);
    let definition = source.as_ref().ok().and_then(Option::as_ref).map(|source| &source.definition);
    let target = target(engine, intent, definition).await.map_err(Unread::from);
    CopySnapshot { source, target }
}

async fn source(engine: &Engine, intent: &mut CopyIntent) -> Result<Option<SourceTable>> {
    let (pinot, neighbours) = (engine.pinot(&intent.from).await?, engine.table_names(&intent.from).await?);
    let Some(table) = find_name(&intent.table, neighbours.iter().map(String::as_str)) else { return Ok(None) };
    intent.table = table.to_owned();
    let Some(definition) = pinot.definition(table).await? else { return Ok(None) };
    let halves = halves(&pinot, table, &definition).await?;
    let (mut without_file, mut file_unknown) = (Vec::new(), Vec::new());
    for (kind, half) in halves.iter().filter(|_| intent.data == CopyData::Whole) {
        for (segment, found) in look_for_files(&pinot, table, *kind, &half.segments).await? {
            match found {
                Some(true) => {}
                Some(false) => without_file.push(segment),
                None => file_unknown.push(segment),
            }
        }
    }
    let deep_store = pinot.deep_store().await.map_err(Unread::from);
    Ok(Some(SourceTable { definition, halves, without_file, file_unknown, deep_store, neighbours }))
}

pub(super) async fn halves(
    pinot: &Pinot,
    table: &str,
    definition: &Definition,
) -> Result<BTreeMap<TableType, SourceHalf>> {
    let mut halves = BTreeMap::new();
    // Realtime first: data moves from there to the offline half, so in this order none falls between the reads.
    for kind in definition.configs.keys().rev() {
        halves.insert(*kind, pinot.segments(table, *kind).await?);
    }
    Ok(halves)
}

pub(super) fn online_servers(view: &Placement, segment: &str) -> Vec<String> {
    let replicas = view.get(segment).into_iter().flatten();
    replicas.filter(|(_, state)| *state == "ONLINE").map(|(server, _)| server.clone()).collect()
}

/// A replica can always supply a file. For each finished segment without one, asks whether the deep store can.
async fn look_for_files(
    pinot: &Pinot,
    table: &str,
    kind: TableType,
    segments: &[Segment],
) -> Result<Vec<(String, Option<bool>)>> {
    let view = pinot.external_view(table, kind).await?;
    let unserved = segments
        .iter()
        .filter(|segment| segment.status.is_complete() && online_servers(&view, &segment.name).is_empty());
    let unserved: Vec<String> = unserved.map(|segment| segment.name.clone()).collect();
    let lookups = stream::iter(unserved).enumerate().map(|(index, name)| async move {
        let found = match index < MAX_FILE_LOOKUPS {
            true => pinot.stored_archive(table, &name).await.ok().map(|archive| archive.is_some()),
            false => None,
        };
        (name, found)
    });
    Ok(lookups.buffered(LOOKUPS_AT_ONCE).collect().await)
}

async fn target(engine: &Engine, intent: &CopyIntent, source: Option<&Definition>) -> Result<TargetCluster> {
    let (pinot, name) = (engine.pinot(&intent.to).await?, intent.target_table());
    let tables = engine.table_names(&intent.to).await?;
    let validation = async {
        let derived = source.and_then(|source| derive(source, intent).ok());
        let derived = derived.ok_or_else(|| Unread::because("There is no config to validate."))?;
        Ok(pinot.validate(name, &derived.definition).await?)
    };
    let (schema, instances, may_write, deep_store, validation) = tokio::join!(
        pinot.schema(name),
        pinot.instances(),
        pinot.may_create_table(name),
        pinot.deep_store(),
        validation
    );
    Ok(TargetCluster {
        tables,
        schema: schema?,
        instances: instances?,
        may_write: may_write.map_err(Unread::from),
        validation,
        deep_store: deep_store.map_err(Unread::from),
        name_last_seen: engine.store.last_sighting(&intent.to, name).await?,
    })
}

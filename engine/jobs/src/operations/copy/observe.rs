//! Reads what the copy planner needs. It only reads.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::Pinot;
use decant_plan::{
    model::{Admission, Definition, Segment, SegmentListing, TableConfig, TableType, find_name},
    operations::copy::{
        CopyData, CopyIntent, CopySnapshot, KafkaOffsets, Manifest, SourceTable, TargetCluster, derive,
        follow_up::{CopiedTable, EarlierCopy},
        same_offsets, same_stream,
        undo::Creations,
    },
    seen::{Seen, Unread},
};
use futures::{StreamExt, stream};

use super::notes;
use crate::{Engine, Result, kit::archives::online_servers};

/// Looking for a file costs the controller a read from the deep store, so planning looks for only so many.
const MAX_FILE_LOOKUPS: usize = 200;
const LOOKUPS_AT_ONCE: usize = 4;

/// Also corrects the letter case of the intent's table.
pub(super) async fn snapshot(engine: &Engine, intent: &mut CopyIntent) -> CopySnapshot {
    let source = source(engine, intent).await.map_err(Unread::from);
    let definition = source.as_ref().ok().and_then(Option::as_ref).map(|source| &source.definition);
    let target = target(engine, intent, definition).await.map_err(Unread::from);
    CopySnapshot { source, target }
}

pub(super) async fn source(engine: &Engine, intent: &mut CopyIntent) -> Result<Option<SourceTable>> {
    let pinot = engine.pinot(&intent.from).await?;
    let neighbours = engine.table_names(&intent.from).await?;
    let Some(table) = find_name(&intent.table, neighbours.iter().map(String::as_str)) else { return Ok(None) };
    intent.table = table.to_owned();
    let Some(definition) = pinot.definition(table).await? else { return Ok(None) };
    let halves = halves(&pinot, table, &definition).await?;
    let mut without_file = Vec::new();
    let mut file_unknown = Vec::new();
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
    let stream = kafka(engine, intent, &definition, &halves).await;
    let stream = stream.unwrap_or_else(|unread| KafkaOffsets { retained: Err(unread), same_offsets: None });
    // They are only mentioned, so an account that may not list them can still copy.
    let logical = pinot.logical_tables_over(std::slice::from_ref(&intent.table)).await.unwrap_or_default();
    let logical_tables = logical.into_iter().map(|logical| logical.name).collect();
    Ok(Some(SourceTable {
        definition,
        halves,
        without_file,
        file_unknown,
        deep_store,
        neighbours,
        logical_tables,
        stream,
    }))
}

async fn kafka(
    engine: &Engine,
    intent: &CopyIntent,
    source: &Definition,
    halves: &BTreeMap<TableType, SegmentListing>,
) -> Seen<KafkaOffsets> {
    let derived = derive(source, intent).ok().filter(|_| intent.data != CopyData::Definition);
    let new = derived.as_ref().and_then(|derived| derived.definition.realtime());
    let (Some(old), Some(new)) = (source.realtime(), new) else {
        return Err(Unread::because("There is no stream to follow."));
    };
    let (same_topics, same_addresses) = same_stream(old, new);
    if !same_addresses && shares_login(old, new) {
        return Err(Unread::because("Planning does not send the source's login to another address."));
    }
    let segments = halves.get(&TableType::Realtime).into_iter().flat_map(|half| &half.segments);
    let ids: BTreeSet<u32> = segments.filter_map(Segment::llc).map(|name| name.partition).collect();
    let ids: Vec<u32> = ids.into_iter().collect();
    let from = engine.pinot(&intent.from).await?;
    let to = engine.pinot(&intent.to).await?;

    let before = if same_topics && !same_addresses { from.retained(old, &ids).await.ok() } else { None };
    let retained = to.retained(new, &ids).await?;
    let after = if before.is_some() { from.retained(old, &ids).await.ok() } else { None };
    let same_offsets = before.zip(after).map(|(before, after)| same_offsets([&before, &retained, &after]));
    let starts = Manifest::pin(halves, source, intent).partitions;
    let is_hidden =
        starts.iter().any(|partition| retained.get(&partition.id).is_some_and(|log| log.latest < partition.start));
    let retained = if is_hidden { to.retained_to_the_end(new, &ids).await? } else { retained };
    Ok(KafkaOffsets { retained: Ok(retained), same_offsets })
}

/// Whether Decant would sign in for `new` with a secret that the user has only seen masked.
pub(super) fn shares_login(old: &TableConfig, new: &TableConfig) -> bool {
    new.streams().iter().any(|stream| {
        let signs_in =
            stream["security.protocol"].as_str().is_some_and(|protocol| protocol.to_uppercase().contains("SASL"));
        signs_in && old.streams().iter().any(|source| source["sasl.jaas.config"] == stream["sasl.jaas.config"])
    })
}

/// An earlier copy, and what the table that it created holds in these halves.
pub(super) async fn earlier(engine: &Engine, job_id: &str, halves: &[TableType]) -> Result<EarlierCopy> {
    let job = super::ended(engine, job_id).await?;
    let intent: CopyIntent = engine.intent(&job.plan_id).await?;
    let journal = engine.journal(&job.id);
    let created = journal.read(&notes::CREATED).await?.unwrap_or_default();
    let brought = journal.read(&notes::BROUGHT).await?.unwrap_or_default();
    let target = copied_table(engine, &intent, &created, halves).await.map_err(Unread::from);
    Ok(EarlierCopy { job: job.id, intent, brought, target })
}

async fn copied_table(
    engine: &Engine,
    intent: &CopyIntent,
    created: &Creations,
    halves: &[TableType],
) -> Result<Option<CopiedTable>> {
    let pinot = engine.pinot(&intent.to).await?;
    let name = intent.target_table();
    if created.tables.is_empty() || created.still_there(&pinot.creation_times(name).await?) != created.tables {
        return Ok(None);
    }
    let is_shallow = pinot.configs(name).await?.values().any(|config| config.shallow_source().is_some());
    let mut segments = Vec::new();
    for kind in halves.iter().filter(|kind| created.tables.contains_key(*kind)) {
        segments.extend(pinot.segments(name, *kind).await?.segments);
    }
    Ok(Some(CopiedTable { segments, is_shallow }))
}

pub(super) async fn halves(
    pinot: &Pinot,
    table: &str,
    definition: &Definition,
) -> Result<BTreeMap<TableType, SegmentListing>> {
    let mut halves = BTreeMap::new();
    // Realtime first: data moves from there to the offline half, so in this order none falls between the reads.
    for kind in definition.configs.keys().rev() {
        halves.insert(*kind, pinot.segments(table, *kind).await?);
    }
    Ok(halves)
}

/// A replica can always supply a file. For each finished segment without one, asks whether the deep store can.
pub(super) async fn look_for_files(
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
        let found = if index < MAX_FILE_LOOKUPS {
            pinot.stored_archive(table, &name).await.ok().map(|archive| archive.is_some())
        } else {
            None
        };
        (name, found)
    });
    Ok(lookups.buffered(LOOKUPS_AT_ONCE).collect().await)
}

pub(super) async fn target(engine: &Engine, intent: &CopyIntent, source: Option<&Definition>) -> Result<TargetCluster> {
    let pinot = engine.pinot(&intent.to).await?;
    let name = intent.target_table();
    let mut tables = engine.table_names(&intent.to).await?;
    tables.extend(pinot.logical_table_names(name).await.unwrap_or_default());
    let derived = source.and_then(|source| derive(source, intent).ok());
    let validation = async {
        let derived = derived.as_ref().ok_or_else(|| Unread::because("There is no config to validate."))?;
        Ok(pinot.validate(name, &derived.definition).await?)
    };
    let (schema, instances, may_write, deep_store, validation) = tokio::join!(
        pinot.schema(name),
        pinot.instances(),
        pinot.may_create_table(name),
        pinot.deep_store(),
        validation
    );
    let instances = instances?;
    let admission = match &derived {
        Some(derived) => pinot.admission(&derived.definition, &instances).await?,
        None => Admission::default(),
    };
    Ok(TargetCluster {
        tables,
        schema: schema?,
        instances,
        admission,
        may_write: may_write.map_err(Unread::from),
        validation,
        deep_store: deep_store.map_err(Unread::from),
        name_last_seen: engine.store.last_sighting(&intent.to, name).await?,
    })
}

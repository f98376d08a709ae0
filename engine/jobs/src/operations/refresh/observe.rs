//! Reads what the refresh planner and the steps need. It only reads.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use decant_pinot::{ArchiveStore, Pinot};
use decant_plan::{
    Time,
    diff::differing_paths,
    merge::Merged,
    model::{
        Definition, Remedy, Shape, TableConfig, TableType, Validation, ValueTest,
        structure::{self, Column},
    },
    operations::refresh::{
        Conversion, HalfSnapshot, RefreshIntent, RefreshSnapshot,
        stream::{StreamMove, moves_stream},
    },
    picture::{Staleness, Table},
    seen::{Seen, Unread},
};

use super::{backup, fills};
use crate::{
    Engine, Error, Result,
    kit::{definitions, tables::TableState},
    watcher::{Fresh, Watcher},
};

const STORE_PATIENCE: Duration = Duration::from_secs(15);
const MOST_ARCHIVE_LOOKUPS: usize = 20;

pub(super) async fn changed_at(watcher: &Watcher, table: &str) -> Result<Time> {
    Ok(watcher.pinot().changed_at(watcher.helix_name().await?, table).await?)
}

pub(super) async fn halves_called(watcher: &Watcher, typed: &str) -> Result<Vec<Arc<Table>>> {
    let picture = watcher.look(Fresh::States).await?.picture;
    let halves = Vec::from_iter(picture.tables_called(typed).into_iter().cloned());
    if halves.is_empty() { Err(Error::NotFound(picture.no_table(typed))) } else { Ok(halves) }
}

/// Also completes the intent, with the table's name as the cluster has it and with what the edit started from.
pub(super) async fn snapshot(engine: &Engine, intent: &mut RefreshIntent) -> Result<RefreshSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let named = halves_called(&watcher, &intent.table).await?;
    let raw_name = named[0].raw_name();
    let pinot = watcher.pinot();
    let live = definitions::read(&pinot, raw_name).await?;
    intent.table = if named.len() < live.configs.len() { named[0].name.clone() } else { raw_name.to_owned() };
    let backup_to = intent.backup_to.clone().unwrap_or_else(|| engine.backups.display().to_string());
    let store = backup::store_at(engine, &backup_to)?;

    intent.settle_base(&live);
    let Merged { value: typed, conflicts } = intent.wanted(raw_name, &live).map_err(Error::Invalid)?;
    let (validation, wanted) = validated(&pinot, raw_name, &live, typed.clone()).await?;
    let mut halves = Vec::new();
    let mut picture = Arc::default();
    for (kind, config) in &live.configs {
        let differs = |before, after| !differing_paths(before, after).is_empty();
        let is_changed = differs(&live.schema, &wanted.schema) || differs(&config.0, &wanted.configs[kind].0);
        if is_changed || named.iter().any(|table| table.kind == *kind) {
            let state = TableState::with_records(&watcher, &kind.suffixed(raw_name)).await?;
            let (reports, staleness) = watcher.survey(&state.picture, &state.table).await?;
            let shapes = stale_shapes(&pinot, &state.table, &staleness).await?;
            let conversions = conversions(&pinot, &state.table, &shapes, &live, &wanted).await?;
            let names = structure::columns(&live.schema).map(|column| column.name.to_owned());
            let lacking: Vec<String> =
                names.filter(|name| shapes.iter().any(|shape| !shape.columns.contains_key(name))).collect();
            let search = fills::Search { pinot: &pinot, state: &state, live: &live, wanted: &wanted };
            let (stored, outdated) = search.run(&reports, &lacking).await;
            let new_config = &wanted.configs[kind];
            let loaded_bytes = match new_config.storage_quota() {
                Some(_) => pinot.loaded_bytes(&state.table.name).await,
                None => None,
            };
            let changed_at = changed_at(&watcher, &state.table.name).await?;
            halves.push(HalfSnapshot {
                kind: *kind,
                segments: state.segments,
                reports,
                changed_at,
                conversions,
                lacking,
                stored,
                outdated,
                loaded_bytes,
                stream_move: stream_move(&pinot, raw_name, config, new_config).await,
                archives_elsewhere: Vec::new(),
            });
            picture = state.picture;
        }
    }
    let rebuilds = intent.rebuild || halves.iter().any(|half| !half.conversions.is_empty());
    for half in halves.iter_mut().filter(|_| rebuilds && !intent.no_backup) {
        half.archives_elsewhere = archives_elsewhere(&pinot, raw_name, half.kind).await?;
    }
    let backup_room = if rebuilds && !intent.no_backup { room(&store.objects).await } else { Ok(None) };
    // An account that may not read these two can still do the work.
    let rules = if rules_matter(&live, &wanted, &halves) { pinot.save_rules().await.ok() } else { None };
    let rebuilds_are_stopped = rebuilds && pinot.are_rebuilds_stopped().await.unwrap_or(false);
    Ok(RefreshSnapshot {
        picture,
        live,
        wanted,
        typed,
        conflicts,
        validation,
        halves,
        backup_to,
        backup_room,
        rules,
        rebuilds_are_stopped,
    })
}

/// Each look costs the controller a read from the deep store, so it asks only for the likeliest.
async fn archives_elsewhere(pinot: &Pinot, table: &str, kind: TableType) -> Result<Vec<String>> {
    let addresses = pinot.download_urls(table, kind).await?;
    let mut segments = pinot.segments(table, kind).await?.segments;
    segments.retain(|segment| segment.status.is_complete() && !segment.only_on_servers);
    let is_usual = |name: &str| addresses.get(name).is_some_and(|url| url.ends_with(&format!("/{table}/{name}")));
    let (usual, odd): (Vec<_>, Vec<_>) =
        segments.into_iter().map(|segment| segment.name).partition(|name| is_usual(name));
    let mut elsewhere = Vec::new();
    // A shallow copy has usual addresses, of another cluster.
    for name in odd.into_iter().take(MOST_ARCHIVE_LOOKUPS).chain(usual.into_iter().take(1)) {
        if pinot.stored_archive(table, &name).await?.is_none() {
            elsewhere.push(name);
        }
    }
    Ok(elsewhere)
}

fn rules_matter(live: &Definition, wanted: &Definition, halves: &[HalfSnapshot]) -> bool {
    let is_concerned = |(kind, config): (&TableType, &TableConfig)| {
        config.is_dimension() || config.replication(*kind) < live.configs[kind].replication(*kind)
    };
    wanted.configs.iter().any(is_concerned) || halves.iter().any(|half| half.loaded_bytes.is_some())
}

/// `None` unless a table that consumes would go to other topics or brokers.
async fn stream_move(pinot: &Pinot, table: &str, before: &TableConfig, after: &TableConfig) -> Option<StreamMove> {
    if !moves_stream(before, after) {
        return None;
    }
    let positions = pinot.positions_of(table, before).await.ok().filter(|positions| !positions.is_empty())?;
    let partitions = Vec::from_iter(BTreeSet::from_iter(positions.iter().map(|position| position.partition)));
    let (old, new) = tokio::join!(pinot.retained(before, &partitions), pinot.retained(after, &partitions));
    Some(StreamMove { positions, old, new })
}

/// Pinot's opinion of an edit, and the edit as Pinot would store it.
async fn validated(
    pinot: &Pinot,
    table: &str,
    live: &Definition,
    typed: Definition,
) -> Result<(Seen<Validation>, Definition)> {
    let (validation, stored) = match pinot.as_stored(table, &typed).await {
        Ok(answer) => answer,
        Err(error) => return Ok((Err(error.into()), typed)),
    };
    // Without an edit, the defaults that Pinot would add are no change.
    if typed == *live {
        return Ok((Ok(validation), typed));
    }
    let is_accepted = matches!(validation, Validation::Accepted { .. });
    if is_accepted && definitions::stages(pinot, table, live, stored.clone()).await?.is_none() {
        return Ok((Ok(Validation::Rejected(definitions::NO_ORDER.to_owned())), stored));
    }
    Ok((Ok(validation), stored))
}

async fn room(archive_store: &ArchiveStore) -> Seen<Option<u64>> {
    match tokio::time::timeout(STORE_PATIENCE, archive_store.room()).await {
        Ok(room) => Ok(room?),
        Err(_) => Err(Unread::because("It does not answer.")),
    }
}

/// Of some stale segments. A server names only a segment's first difference, behind which others can hide.
async fn stale_shapes(pinot: &Pinot, table: &Table, staleness: &Staleness) -> Result<Vec<Shape>> {
    let examples: Vec<&str> = staleness.groups.iter().flat_map(|group| &group.examples).map(String::as_str).collect();
    match pinot.loaded_shapes(&table.name, &examples).await {
        Err(_) if staleness.needing(Remedy::Rebuild).next().is_none() && staleness.unknown > 0 => Ok(Vec::new()),
        other => Ok(other?.into_values().collect()),
    }
}

/// From the saved type of each column, and from any older type that segments still have. Each is tested.
async fn conversions(
    pinot: &Pinot,
    table: &Table,
    shapes: &[Shape],
    live: &Definition,
    wanted: &Definition,
) -> Result<Vec<Conversion>> {
    let mut types = Vec::new();
    for shape in shapes {
        types.extend(shape.columns.iter().map(|(name, column)| (name.as_str(), column.data_type.as_str())));
    }
    types.extend(structure::columns(&live.schema).map(|column| (column.name, column.data_type)));
    let mut seen = BTreeSet::new();
    types.retain(|pair| seen.insert(*pair));

    let mut conversions = Vec::new();
    for (name, from) in types {
        let Some(column) = structure::column(&wanted.schema, name) else { continue };
        let Some(mut conversion) = Conversion::new(&table.name, from, column) else { continue };
        if let Some(test) = conversion.test() {
            match pinot.misfits(table.raw_name(), table.kind, name, &test).await {
                Ok(rows) => conversion.misfits = Some(rows),
                Err(error) => conversion.problem = Some(error.to_string()),
            }
        }
        let old = structure::column(&live.schema, name).map(|saved| Column { data_type: from, ..saved });
        if let Some(old) = old.filter(|old| Conversion::changes_default(*old, column)) {
            match pinot.misfits(table.raw_name(), table.kind, name, &ValueTest::NotNull).await {
                Ok(rows) => conversion.changed_nulls = (rows > 0).then(|| (rows, old.default_value())),
                Err(error) => conversion.problem = Some(error.to_string()),
            }
        }
        conversions.push(conversion);
    }
    Ok(conversions)
}

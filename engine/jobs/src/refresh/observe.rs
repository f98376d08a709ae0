//! Reads what the refresh planner and the steps need. It only reads.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use decant_pinot::Depot;
use decant_plan::{
    Time,
    merge::Merged,
    model::{Definition, Remedy, Validation, structure},
    picture::{Staleness, Table},
    refresh::{Conversion, HalfSnapshot, RefreshIntent, RefreshSnapshot},
    seen::Unread,
};

use crate::{
    Engine, Error, Result,
    kit::{definitions, tables::TableState},
    watcher::Watcher,
};

const DEPOT_PATIENCE: Duration = Duration::from_secs(15);

pub(super) async fn changed_at(watcher: &Watcher, table: &str) -> Result<Time> {
    Ok(watcher.pinot().changed_at(watcher.helix_name().await?, table).await?)
}

pub(super) async fn halves_called(watcher: &Watcher, typed: &str) -> Result<Vec<Arc<Table>>> {
    let picture = watcher.look_afresh().await?.picture;
    let halves = Vec::from_iter(picture.tables_called(typed).into_iter().cloned());
    if halves.is_empty() { Err(Error::NotFound(picture.no_table(typed))) } else { Ok(halves) }
}

/// Also puts the table's name as the cluster has it.
pub(super) async fn snapshot(engine: &Engine, intent: &mut RefreshIntent) -> Result<RefreshSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let named = halves_called(&watcher, &intent.table).await?;
    let (raw, pinot) = (named[0].raw_name(), watcher.pinot());
    let live = definitions::read(&pinot, raw).await?;
    intent.table = if named.len() < live.configs.len() { named[0].name.clone() } else { raw.to_owned() };
    let backup_to = intent.backup_to.clone().unwrap_or_else(|| engine.backups.display().to_string());
    let depot =
        Depot::open(&backup_to, &[]).map_err(|why| Error::Invalid(format!("The place for backups is wrong. {why}")))?;

    intent.settle_base(&live);
    let Merged { value: typed, conflicts } = intent.wanted(raw, &live).map_err(Error::Invalid)?;
    let (mut validation, wanted) = match pinot.as_stored(raw, &typed).await {
        Ok((validation, stored)) if typed != live => (Ok(validation), stored),
        other => (other.map(|(validation, _)| validation).map_err(Unread::from), typed),
    };
    if matches!(validation, Ok(Validation::Accepted { .. }))
        && definitions::stages(&pinot, raw, &live, wanted.clone()).await?.is_none()
    {
        validation = Ok(Validation::Rejected(definitions::NO_ORDER.to_owned()));
    }
    let (mut halves, mut picture) = (Vec::new(), Arc::default());
    for (kind, config) in &live.configs {
        let differs = |before, after| !decant_plan::diff::differing_paths(before, after).is_empty();
        let is_changed = differs(&live.schema, &wanted.schema) || differs(&config.0, &wanted.configs[kind].0);
        if is_changed || named.iter().any(|table| table.kind == *kind) {
            let half = TableState::with_records(&watcher, &kind.suffixed(raw)).await?;
            let (reports, stale) = watcher.survey(&half.picture, &half.table).await?;
            let conversions = conversions(&watcher, &half.table, &stale, &live, &wanted).await?;
            let changed_at = changed_at(&watcher, &half.table.name).await?;
            halves.push(HalfSnapshot { kind: *kind, segments: half.segments, reports, changed_at, conversions });
            picture = half.picture;
        }
    }
    let backs_up = !intent.no_backup && (intent.rebuild || halves.iter().any(|half| !half.conversions.is_empty()));
    let backup_room = match backs_up {
        false => Ok(None),
        true => match tokio::time::timeout(DEPOT_PATIENCE, depot.room()).await {
            Ok(room) => room.map_err(Unread::from),
            Err(_) => Err(Unread::because("It does not answer.")),
        },
    };
    Ok(RefreshSnapshot { picture, live, wanted, conflicts, validation, halves, backup_to, backup_room })
}

/// From the saved type of each column, and from any older type that segments still have. Each is tested.
async fn conversions(
    watcher: &Watcher,
    table: &Table,
    stale: &Staleness,
    live: &Definition,
    wanted: &Definition,
) -> Result<Vec<Conversion>> {
    let (pinot, mut types) = (watcher.pinot(), Vec::new());
    // A server names only a segment's first difference, behind which an old type can hide.
    let examples = Vec::from_iter(stale.groups.iter().flat_map(|group| &group.examples).map(String::as_str));
    let shapes = match pinot.loaded_shapes(&table.name, &examples).await {
        Err(_) if stale.needing(Remedy::Rebuild).next().is_none() && stale.unknown > 0 => Default::default(),
        other => other?,
    };
    types.extend(
        shapes.values().flat_map(|shape| &shape.columns).map(|(name, own)| (name.as_str(), own.data_type.clone())),
    );
    types.extend(structure::columns(&live.schema).map(|column| (column.name, column.data_type.to_owned())));
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (name, from) in types.into_iter().filter(|pair| seen.insert(pair.clone())) {
        let column = structure::column(&wanted.schema, name);
        let Some(mut conversion) = column.and_then(|column| Conversion::new(&table.name, &from, column)) else {
            continue;
        };
        if let Some(test) = conversion.test() {
            match pinot.misfits(table.raw_name(), table.kind, name, &test).await {
                Ok(rows) => conversion.misfits = Some(rows),
                Err(error) => conversion.problem = Some(error.to_string()),
            }
        }
        all.push(conversion);
    }
    Ok(all)
}

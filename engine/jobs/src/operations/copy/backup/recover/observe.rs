//! Reads what the planner of a recovery needs. It only reads.

use std::collections::{BTreeMap, HashSet};

use decant_plan::{
    model::{Definition, Retained, TableType},
    operations::copy::{
        Manifest,
        backup::{
            Contents, Secrets,
            deleted::{half_of, newest_of_each_partition, paths_by_half},
            fill_secrets,
            lost::{self, LivingTable},
            recover::{self, NewTable, Origin, RecoverDetail, RecoverIntent, Scope, SeenRecovery},
            store_unusable,
        },
        derive, same_stream,
    },
    review::Planned,
    seen::{Seen, Unread},
};

use super::{
    living,
    source::{self, ReadArchives, Source},
};
use crate::{
    Engine, Error, Result,
    kit::stores::in_time,
    new_id, now,
    operations::copy::{backup::listed_faults, observe},
    runner::unobserved,
};

pub(super) async fn plan(engine: &Engine, intent: RecoverIntent) -> Result<(RecoverIntent, Planned<RecoverDetail>)> {
    let mut intent = intent.tidied(&new_id()).map_err(Error::Invalid)?;
    intent.cluster = engine.cluster(&intent.cluster).await?.name;
    let source = match source::find(engine, &mut intent).await {
        Err(Error::Pinot(error)) => Err(store_unusable(intent.store.as_deref().unwrap_or_default(), &error.into())),
        found => found?,
    };
    let mut outline = recover::outline(&intent);
    let planned = match source {
        Ok(source) => match look(engine, &intent, source).await {
            Ok(seen) => recover::plan(&seen, &intent, now()),
            Err(error) => unobserved(outline, &intent.cluster, error)?,
        },
        Err(blocker) => {
            outline.review.checks.add([blocker]);
            outline
        }
    };
    Ok((intent, planned))
}

async fn look(engine: &Engine, intent: &RecoverIntent, source: Source) -> Result<SeenRecovery> {
    let Source { mut origin, mut contents, unreadable } = source;
    let living = match intent.target_table() == intent.table {
        true => living::read(&*engine.pinot(&intent.cluster).await?, &intent.table).await?,
        false => None,
    };
    let creates = halves_to_create(&origin, &contents.definition, living.as_ref());
    let mut faults = Vec::new();
    if let Origin::Deleted { chosen, .. } = &mut origin {
        let definition = contents.definition;
        // A new table's plan needs only to know where each partition goes on. The job reads the other archives.
        let to_read = match &living {
            Some(living) if creates.is_empty() => {
                let present = living.halves.values().flat_map(|half| &half.segments);
                let present: HashSet<&String> = present.map(|segment| &segment.name).collect();
                chosen.retain(|file| !present.contains(&file.segment) || living.without_file.contains(&file.segment));
                chosen.clone()
            }
            _ => {
                chosen.retain(|file| creates.contains(&half_of(file, &definition)));
                newest_of_each_partition(chosen)
            }
        };
        let paths = paths_by_half(&to_read, &definition);
        ReadArchives { contents, faults, .. } = source::read_deleted(engine, intent, &definition, &paths).await?;
    }
    let scope = match &living {
        Some(living) if creates.is_empty() => {
            let sorted = lost::sort(&contents, living, &intent.segments, now());
            contents.keep_segments(&sorted.lost);
            Scope::Segments(sorted)
        }
        _ => {
            contents.keep_halves(&creates);
            Scope::NewTable(Box::new(new_table(engine, intent, &contents, living.is_some()).await?))
        }
    };
    if let Some((Origin::Snapshot(manifest), store)) = Some(&origin).zip(intent.store.as_deref()) {
        faults = listed_faults(engine.snapshot_store(store)?, manifest, &contents).await?;
    }
    Ok(SeenRecovery { origin, contents, faults, unreadable, living, scope })
}

fn halves_to_create(origin: &Origin, saved: &Definition, living: Option<&LivingTable>) -> Vec<TableType> {
    let mut halves = Vec::from_iter(saved.configs.keys().copied());
    let Some(living) = living else { return halves };
    halves.retain(|kind| !living.definition.configs.contains_key(kind));
    // Decant also remembers a half that was dropped on purpose, long ago.
    if let Origin::Deleted { chosen, .. } = origin {
        halves.retain(|kind| chosen.iter().any(|file| half_of(file, saved) == *kind));
    }
    halves
}

/// `None` if there are none, or they were sealed with another key.
pub(super) fn secrets_of(engine: &Engine, contents: &Contents) -> Option<Secrets> {
    engine.unseal(contents.sealed.as_deref()?)
}

async fn new_table(
    engine: &Engine,
    intent: &RecoverIntent,
    contents: &Contents,
    has_other_half: bool,
) -> Result<NewTable> {
    let secrets = secrets_of(engine, contents);
    let definition = fill_secrets(&contents.definition, secrets.as_ref(), &intent.secrets).map_err(Error::Invalid)?;
    let mut target = observe::target(engine, &intent.as_copy(), Some(&definition)).await.map_err(Unread::from);
    if let Ok(target) = &mut target {
        // The job waits until the name has rested, so the plan need not.
        target.name_last_seen = None;
        target.tables.retain(|table| !has_other_half || *table != intent.table);
    }
    let retained = retained(engine, intent, &definition, &contents.pinned).await;
    // The cluster that the table was on may be gone for good, and then shares no files with it.
    let origin = async {
        let pinot = engine.pinot(intent.origin()).await?;
        Ok((pinot.tables().await?, pinot.deep_store().await.map_err(Unread::from)))
    };
    let origin = in_time(intent.origin(), origin).await;
    let (origin_tables, origin_deep_store) = origin.unwrap_or_else(|error| (Vec::new(), Err(error.into())));
    Ok(NewTable { definition, target, retained, origin_tables, origin_deep_store })
}

async fn retained(
    engine: &Engine,
    intent: &RecoverIntent,
    saved: &Definition,
    pinned: &Manifest,
) -> Seen<BTreeMap<u32, Retained>> {
    let derived = derive(saved, &intent.as_copy()).ok();
    let Some((old, new)) = saved.realtime().zip(derived.as_ref().and_then(|derived| derived.definition.realtime()))
    else {
        return Err(Unread::because("There is no stream to follow."));
    };
    if !same_stream(old, new).1 && observe::shares_login(old, new) {
        return Err(Unread::because("Planning does not send the saved login to another address."));
    }
    if pinned.partitions.is_empty() {
        return Err(Unread::because("No archive says which partitions the topic has."));
    }
    let ids = Vec::from_iter(pinned.partitions.iter().map(|partition| partition.id));
    engine.pinot(&intent.cluster).await?.retained_to_the_end(new, &ids).await
}

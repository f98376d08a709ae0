//! Writes down each config and schema that the picture shows, and has a table surveyed when they change.

use std::{collections::HashMap, sync::Arc};

use decant_plan::{model::Definition, picture::Table};

use super::Shared;
use crate::{Changes, Topic, store::Store};

/// Masked, like everything in the picture.
pub(crate) fn definition(table: &Table) -> Option<(String, Definition)> {
    let config = table.config.as_deref().ok()?.clone();
    let schema = table.schema.as_deref().ok()?.clone();
    Some((
        table.name.clone(),
        Definition { schema: decant_plan::secrets::mask(&schema), configs: [(table.kind, config)].into() },
    ))
}

pub(super) async fn keep(shared: Arc<Shared>, store: Store, changes: Changes) {
    let mut sights = shared.cluster_view.subscribe();
    let mut known = HashMap::new();
    while sights.changed().await.is_ok() {
        let cluster_view = sights.borrow_and_update().clone();
        let is_new = |table: &&Arc<Table>| {
            let parts = (table.config.clone(), table.schema.clone());
            let is_new = known.get(&table.name) != Some(&parts);
            if is_new && known.insert(table.name.clone(), parts).is_some() {
                shared.want_survey(&table.name);
            }
            is_new
        };
        let changed =
            Vec::from_iter(cluster_view.picture.tables.iter().filter(is_new).filter_map(|table| definition(table)));
        if changed.is_empty() {
            continue;
        }
        match store.record_versions(&cluster_view.cluster, &changed).await {
            Ok(()) => changes.announce_all(changed.iter().map(|(table, _)| Topic::Table(&cluster_view.cluster, table))),
            Err(error) => {
                tracing::warn!(cluster = cluster_view.cluster, "Its tables' versions could not be recorded. {error}");
                known.clear();
            }
        }
    }
}

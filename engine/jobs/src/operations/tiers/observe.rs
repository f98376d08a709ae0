//! Reads what the tier planner and the steps need. It only reads.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    model::{Definition, ServerFacts, TableConfig, split_table_name},
    operations::tiers::{Auditor, TiersIntent, TiersSnapshot},
    picture::{Picture, ReplicaTiers, Table},
    seen::{Seen, Unread},
    tags,
};

use crate::{
    Engine, Error, Result,
    kit::{definitions, tables::TableState},
    watcher::{Fresh, Watcher},
};

const FACTS_KEPT_FOR: Duration = Duration::from_secs(20);

/// The config of the half `table`, which has its type.
pub(super) fn config_in<'a>(definition: &'a mut Definition, table: &str) -> Result<&'a mut TableConfig> {
    let config = split_table_name(table).1.and_then(|kind| definition.configs.get_mut(&kind));
    config.ok_or_else(|| Error::Failed(format!("{table} has been dropped.")))
}

/// Also completes the intent, with the table's name as the cluster has it and with what the edit started from.
pub(super) async fn snapshot(engine: &Engine, intent: &mut TiersIntent) -> Result<TiersSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    intent.table =
        watcher.look(Fresh::States).await?.picture.one_table(&intent.table).map_err(Error::NotFound)?.name.clone();
    let picture = watcher.look(Fresh::NewRecords(std::slice::from_ref(&intent.table))).await?.picture;
    let table = picture.one_table(&intent.table).map_err(Error::NotFound)?.clone();
    let pinot = watcher.pinot();
    let mut definition = definitions::read(&pinot, table.raw_name()).await?;
    let config = config_in(&mut definition, &table.name)?.clone();
    intent.settle_base(&config);
    let wanted = intent.config(&config).value;
    let tags = tags::of_servers(&wanted, table.kind);
    definition.configs.insert(table.kind, wanted);
    let (validation, relocator, servers) = tokio::join!(
        pinot.validate(table.raw_name(), &definition),
        pinot.relocator_period(),
        watcher.server_facts(&picture, Duration::ZERO, |server| tags.iter().any(|used| server.has_tag(&used.tag))),
    );
    Ok(TiersSnapshot {
        picture,
        table,
        config,
        servers,
        validation: validation.map_err(Unread::from),
        relocator: relocator.map_err(Unread::from),
    })
}

/// One table as it is now, with its replicas' directories.
pub(super) struct TieredTable {
    pub state: TableState,
    servers: BTreeMap<String, ServerFacts>,
    directories: ReplicaTiers,
}

impl TieredTable {
    pub fn judge<T>(&self, judge: impl FnOnce(Auditor) -> Seen<T>) -> Result<T> {
        let auditor = Auditor {
            picture: &self.state.picture,
            table: &self.state.table,
            servers: &self.servers,
            directories: Some(&self.directories),
        };
        judge(auditor).map_err(|unread| Error::Interrupted(unread.reason))
    }
}

pub(super) async fn afresh(watcher: &Watcher, table: &str) -> Result<TieredTable> {
    let state = TableState::with_records(watcher, table).await?;
    let (servers, directories) =
        tokio::join!(holders(watcher, &state.picture, &state.table, FACTS_KEPT_FOR), watcher.read_tiers(table));
    Ok(TieredTable { state, servers, directories: directories? })
}

/// The servers that have a replica of the table.
pub(super) async fn holders(
    watcher: &Watcher,
    picture: &Picture,
    table: &Table,
    max_age: Duration,
) -> BTreeMap<String, ServerFacts> {
    let holds =
        |id: &str| table.segments.as_ref().is_ok_and(|segments| segments.layout().server_position(id).is_some());
    watcher.server_facts(picture, max_age, |server| holds(&server.id)).await
}

//! Asks Kafka which partitions each table should read, and how near it is to dropping what is unread.

use std::{collections::HashMap, sync::Arc, time::Duration};

use decant_pinot::StreamQuestion;
use decant_plan::{
    model::{StreamFacts, TableConfig, TableType},
    picture::{Picture, Table, Update},
    secrets::MASK,
    seen::{Seen, Unread},
};
use tokio::time::{Instant, sleep};

use super::{Shared, Watcher};

const EVERY: Duration = Duration::from_secs(30);
/// A table that is new, or has just stopped, waits no longer than this.
const LOOK_FOR_WORK_EVERY: Duration = Duration::from_secs(3);
/// Each takes up to five requests. The others have their turn in the next round.
const LOGS_A_ROUND: usize = 500;

#[derive(Default)]
struct Asked {
    /// Each table's last turn, and how many of its logs were of interest then.
    turns: HashMap<String, (Instant, usize)>,
    /// Each table's masked config, and the real one.
    configs: HashMap<String, (Arc<TableConfig>, Arc<TableConfig>)>,
}

fn reads_kafka(table: &Table) -> bool {
    table.kind == TableType::Realtime && table.config.as_ref().is_ok_and(|config| config.reads_kafka())
}

impl Asked {
    /// In a full round every table is due, so that each Kafka lists its topics once for all of them.
    fn due(&mut self, picture: &Picture, is_full_round: bool) -> Vec<Arc<Table>> {
        self.turns.retain(|name, _| picture.table(name).is_some());
        self.configs.retain(|name, _| picture.table(name).is_some());
        let has_news =
            |table: &Table| self.turns.get(&table.name).is_none_or(|(_, logs)| *logs < table.ingestion.left_at.len());
        let due = picture.tables.iter().filter(|table| reads_kafka(table) && (is_full_round || has_news(table)));
        let mut due = Vec::from_iter(due.cloned());
        due.sort_by_key(|table| self.turns.get(&table.name).map(|(at, _)| *at));
        let mut logs = 0;
        due.retain(|table| {
            let has_room = logs < LOGS_A_ROUND;
            logs += table.ingestion.left_at.len();
            has_room || table.ingestion.left_at.is_empty()
        });
        self.turns
            .extend(due.iter().map(|table| (table.name.clone(), (Instant::now(), table.ingestion.left_at.len()))));
        due
    }

    async fn question(&mut self, shared: &Shared, table: &Table) -> Seen<StreamQuestion> {
        let masked = table.config.clone()?;
        let config = match self.configs.get(&table.name).filter(|(known, _)| Arc::ptr_eq(known, &masked)) {
            Some((_, real)) => real.clone(),
            None => with_secrets(shared, table).await?,
        };
        self.configs.insert(table.name.clone(), (masked, config.clone()));
        Ok(StreamQuestion { config, left_at: table.ingestion.left_at.clone() })
    }
}

/// The picture's config is masked, so a login for Kafka has to come from the controller.
async fn with_secrets(shared: &Shared, table: &Table) -> Seen<Arc<TableConfig>> {
    let masked = table.config.clone()?;
    if !masked.streams().iter().any(|stream| stream.to_string().contains(MASK)) {
        return Ok(masked);
    }
    let real = shared.pinot.configs(table.raw_name()).await?.remove(&TableType::Realtime);
    real.map(Arc::new).ok_or_else(|| Unread::because("The controller has no config for it."))
}

pub(super) async fn run(shared: Arc<Shared>) {
    let mut asked = Asked::default();
    let mut next_full_round = Instant::now();
    loop {
        let cluster_view = shared.cluster_view.borrow().clone();
        let is_full_round = Instant::now() >= next_full_round;
        if is_full_round {
            next_full_round = Instant::now() + EVERY;
        }
        let due = asked.due(&cluster_view.picture, is_full_round);
        drop(cluster_view);
        let mut updates = Vec::new();
        let mut tables = Vec::new();
        let mut questions = Vec::new();
        for table in due {
            match asked.question(&shared, &table).await {
                Ok(question) => {
                    tables.push(table.name.clone());
                    questions.push(question);
                }
                Err(unread) => updates.push(Update::Stream(table.name.clone(), Err(unread))),
            }
        }
        let answers = shared.pinot.streams(&questions).await;
        updates.extend(tables.into_iter().zip(answers).map(|(table, facts)| Update::Stream(table, facts)));
        shared.update(updates);
        sleep(LOOK_FOR_WORK_EVERY).await;
    }
}

impl Watcher {
    /// Asks now, about the logs of every partition. The picture learns of the answer too.
    pub(crate) async fn read_stream(&self, table: &Table) -> Seen<StreamFacts> {
        if !reads_kafka(table) {
            return Err(Unread::because("Decant can ask only Kafka what a stream holds."));
        }
        let mut question =
            StreamQuestion { config: with_secrets(&self.shared, table).await?, left_at: Default::default() };
        let listed = self.shared.pinot.streams(std::slice::from_ref(&question)).await.remove(0)?;
        let left_at = |id: &u32| (*id, table.ingestion.left_at.get(id).copied().unwrap_or(u64::MAX));
        question.left_at = listed.partitions.iter().map(left_at).collect();
        let facts = self.shared.pinot.streams(&[question]).await.remove(0)?;
        self.shared.update_and_wait(vec![Update::Stream(table.name.clone(), Ok(facts.clone()))]).await;
        Ok(facts)
    }
}

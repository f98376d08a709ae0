//! Asks about the topics of many tables at once, with one connection and one list of topics for each Kafka.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use decant_plan::{
    Time,
    model::{StreamFacts, TableConfig, Unconsumed},
    seen::{Seen, Unread},
};
use futures::{StreamExt, TryStreamExt, stream};
use rskafka::client::partition::PartitionClient;
use serde_json::Value;

use super::{Kafka, in_time, setting};
use crate::Pinot;

const KAFKAS_AT_ONCE: usize = 16;
const TABLES_AT_ONCE: usize = 4;
const PARTITIONS_AT_ONCE: usize = 4;

pub struct StreamQuestion {
    /// Not masked.
    pub config: Arc<TableConfig>,
    /// The first unread offset of each partition whose log is of interest.
    pub left_at: BTreeMap<u32, u64>,
}

type Kafkas = HashMap<String, Seen<Kafka>>;

impl Pinot {
    /// The answers are in the order of the questions.
    pub async fn streams(&self, questions: &[StreamQuestion]) -> Vec<Seen<StreamFacts>> {
        let streams = questions.iter().flat_map(|question| question.config.streams());
        let distinct: HashMap<String, &Value> = streams.map(|stream| (connection_of(stream), stream)).collect();
        let ca_pem = self.connection.ca_pem.as_deref();
        let mut connections = Vec::new();
        for (key, stream) in distinct {
            connections.push(async move { (key, in_time(Kafka::connect(stream, ca_pem)).await) });
        }
        let kafkas: Kafkas = stream::iter(connections).buffer_unordered(KAFKAS_AT_ONCE).collect().await;
        let answers = Vec::from_iter(questions.iter().map(|question| answer(&kafkas, question)));
        stream::iter(answers).buffered(TABLES_AT_ONCE).collect().await
    }
}

/// The settings that decide which Kafka a stream reaches, and as whom.
fn connection_of(stream: &Value) -> String {
    let prefixes = ["stream.kafka.broker.list", "stream.kafka.ssl.", "security.", "sasl.", "ssl."];
    let settings = stream.as_object().into_iter().flatten();
    let relevant = settings.filter(|(key, _)| prefixes.iter().any(|prefix| key.starts_with(prefix)));
    format!("{:?}", BTreeMap::from_iter(relevant))
}

async fn answer(kafkas: &Kafkas, StreamQuestion { config, left_at }: &StreamQuestion) -> Seen<StreamFacts> {
    let unread = |why| Unread::because(format!("{why}."));
    let mut facts = StreamFacts::default();
    for (position, stream) in config.streams().iter().enumerate() {
        let kafka = kafkas[&connection_of(stream)].as_ref().map_err(Unread::clone)?;
        let topic = kafka.topic(stream).map_err(unread)?;
        let mut asks = Vec::new();
        for in_topic in chosen_partitions(stream, &kafka.partitions[topic]).map_err(unread)? {
            let id = config.pinot_partition(position, in_topic);
            facts.partitions.insert(id);
            if let Some(from) = left_at.get(&id) {
                asks.push(in_time(async move { Ok((id, unconsumed(kafka, topic, in_topic, *from).await?)) }));
            }
        }
        let logs: Vec<_> = stream::iter(asks).buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await?;
        facts.unconsumed.extend(logs);
    }
    Ok(facts)
}

/// A table can read only some of its topic's partitions.
fn chosen_partitions(stream: &Value, all: &BTreeSet<i32>) -> Result<Vec<u32>, String> {
    let chosen = setting(stream, "stream.kafka.partition.ids")?;
    let is_chosen = |id: &&i32| chosen.is_none_or(|list| list.split(',').any(|one| one.trim().parse() == Ok(**id)));
    Ok(all.iter().filter(is_chosen).map(|id| id.cast_unsigned()).collect())
}

async fn unconsumed(kafka: &Kafka, topic: &str, partition: u32, from: u64) -> Result<Unconsumed, String> {
    let (client, log) = kafka.log(topic, partition).await?;
    let mut found = Unconsumed { from, log, first_at: None, oldest_at: None };
    if found.waiting() > 0 {
        found.first_at = written_at(&client, from.max(log.earliest)).await;
        found.oldest_at = written_at(&client, log.earliest).await;
    }
    Ok(found)
}

/// Kafka sends at least one batch, however few bytes are asked for.
async fn written_at(partition: &PartitionClient, offset: u64) -> Option<Time> {
    let (records, _) = partition.fetch_records(offset.cast_signed(), 1..2, 0).await.ok()?;
    Some(records.first()?.record.timestamp)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_that_chooses_partitions_lacks_no_others() {
        let chosen = |stream| chosen_partitions(&stream, &[0, 1, 2].into()).unwrap();
        assert_eq!(chosen(json!({"stream.kafka.partition.ids": "2, 0"})), [0, 2]);
        assert_eq!(chosen(json!({"stream.kafka.partition.ids": " "})), [0, 1, 2]);
    }

    #[test]
    fn streams_share_a_connection_unless_they_sign_in_differently() {
        let key = |topic, login| connection_of(&json!({"stream.kafka.topic.name": topic, "sasl.jaas.config": login}));
        assert_eq!(key("a", "ann"), key("b", "ann"));
        assert_ne!(key("a", "ann"), key("a", "bob"));
    }
}

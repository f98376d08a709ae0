//! Asks Kafka where a topic's partitions end.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::model::TableConfig;
use rskafka::client::{
    ClientBuilder,
    partition::{OffsetAt, UnknownTopicHandling},
};

const TIMEOUT: Duration = Duration::from_secs(5);

/// `None` unless the table reads one Kafka topic over plain text, and Kafka answers.
pub(crate) async fn latest_offsets(config: &TableConfig, partitions: &[u32]) -> Option<BTreeMap<u32, u64>> {
    let [stream] = config.streams() else { return None };
    let plain = stream["security.protocol"].as_str().is_none_or(|protocol| protocol.eq_ignore_ascii_case("PLAINTEXT"));
    let brokers = stream["stream.kafka.broker.list"].as_str().filter(|_| plain)?;
    let topic = config.stream_setting("topic.name")?;
    let ask = async {
        let brokers = brokers.split(',').map(|broker| broker.trim().to_owned()).collect();
        let client = ClientBuilder::new(brokers).client_id("decant").build().await.ok()?;
        let mut offsets = BTreeMap::new();
        for id in partitions {
            let partition = client.partition_client(topic, *id as i32, UnknownTopicHandling::Error).await.ok()?;
            offsets.insert(*id, partition.get_offset(OffsetAt::Latest).await.ok()?.try_into().ok()?);
        }
        Some(offsets)
    };
    tokio::time::timeout(TIMEOUT, ask).await.ok()?
}

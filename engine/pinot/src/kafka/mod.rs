//! Asks Kafka which offsets a table's topics hold, with the table's own connection settings.

mod security;

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    copy::Retained,
    model::TableConfig,
    secrets::mask_text,
    seen::{Seen, Unread},
};
use futures::{StreamExt, TryStreamExt, stream};
use rskafka::{
    BackoffConfig,
    client::{
        ClientBuilder,
        error::Error,
        partition::{OffsetAt, UnknownTopicHandling},
    },
};
use serde_json::Value;

use crate::{Pinot, http::shortened};

const TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_FOR: Duration = Duration::from_millis(500);
const PARTITIONS_AT_ONCE: usize = 16;

impl Pinot {
    /// `partitions` are Pinot's, which number those of a second topic from 10,000.
    pub async fn retained(&self, config: &TableConfig, partitions: &[u32]) -> Seen<BTreeMap<u32, Retained>> {
        let mut all = BTreeMap::new();
        for (index, stream) in config.streams().iter().enumerate() {
            let own =
                partitions.iter().map(|id| (*id, config.stream_partition(*id))).filter(|(_, (at, _))| *at == index);
            let own: Vec<(u32, u32)> = own.map(|(id, (_, in_topic))| (id, in_topic)).collect();
            let asked = tokio::time::timeout(TIMEOUT, of_topic(stream, self.connection.ca_pem.as_deref(), own)).await;
            let answer = asked.unwrap_or_else(|_| Err("Kafka does not answer in time".to_owned()));
            all.extend(answer.map_err(|why| Unread::because(format!("{}.", shortened(&mask_text(&why)))))?);
        }
        Ok(all)
    }
}

/// A setting that is there, and that does not stand for a variable of Pinot's own environment.
fn setting<'a>(stream: &'a Value, key: &str) -> Result<Option<&'a str>, String> {
    match stream[key].as_str().map(str::trim).filter(|value| !value.is_empty()) {
        Some(value) if value.contains("${") => {
            Err(format!("{key} comes from Pinot's environment, which Decant cannot see"))
        }
        value => Ok(value),
    }
}

fn addresses(list: &str) -> Vec<String> {
    let bare =
        list.split(',').map(|broker| broker.trim().rsplit("://").next().unwrap_or_default().trim_end_matches('/'));
    bare.filter(|broker| !broker.is_empty()).map(str::to_owned).collect()
}

async fn of_topic(
    stream: &Value,
    ca_pem: Option<&str>,
    partitions: Vec<(u32, u32)>,
) -> Result<Vec<(u32, Retained)>, String> {
    let brokers = setting(stream, "stream.kafka.broker.list")?.map(addresses).filter(|brokers| !brokers.is_empty());
    let (brokers, topic) =
        brokers.zip(setting(stream, "stream.kafka.topic.name")?).ok_or("The config names no Kafka broker or topic")?;
    let place = format!("Kafka at {}", brokers.join(", "));
    let failed = |error: Error| format!("{place} cannot be asked about {topic}: {error}");
    let builder = ClientBuilder::new(brokers)
        .client_id("decant")
        .backoff_config(BackoffConfig { deadline: Some(RETRY_FOR), ..BackoffConfig::default() });
    let client = &security::apply(builder, stream, ca_pem)?.build().await.map_err(failed)?;
    let ask = |(id, in_topic): (u32, u32)| async move {
        let partition = client.partition_client(topic, in_topic.cast_signed(), UnknownTopicHandling::Error).await?;
        let (earliest, latest) =
            (partition.get_offset(OffsetAt::Earliest).await?, partition.get_offset(OffsetAt::Latest).await?);
        Ok((id, Retained { earliest: earliest.max(0).cast_unsigned(), latest: latest.max(0).cast_unsigned() }))
    };
    stream::iter(partitions).map(ask).buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await.map_err(failed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn brokers_are_read_as_kafkas_own_client_reads_them() {
        assert_eq!(super::addresses(" a:1, SASL_SSL://b:2/ ,"), ["a:1", "b:2"]);
    }
}

//! Asks Kafka which offsets a table's topics hold, with the table's own connection settings.

mod security;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use decant_plan::{
    model::{Retained, TableConfig},
    secrets::mask_text,
    seen::{Seen, Unread},
};
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use rskafka::{
    BackoffConfig,
    client::{
        Client, ClientBuilder,
        error::Error,
        partition::{OffsetAt, PartitionClient, UnknownTopicHandling},
    },
};
use serde_json::Value;

pub use survey::StreamQuestion;

use crate::{Pinot, http::shortened};

const TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_FOR: Duration = Duration::from_millis(500);
const PARTITIONS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    OpenTransaction,
    End,
}

impl Pinot {
    /// `partitions` are Pinot's, which number those of a second topic from 10,000.
    /// Each ends where its oldest open transaction begins.
    pub async fn retained(&self, config: &TableConfig, partitions: &[u32]) -> Seen<BTreeMap<u32, Retained>> {
        self.offsets(config, partitions, Until::OpenTransaction).await
    }

    /// The same with the messages of open transactions, which consumers read unless they are told not to.
    pub async fn retained_to_the_end(&self, config: &TableConfig, partitions: &[u32]) -> Seen<BTreeMap<u32, Retained>> {
        self.offsets(config, partitions, Until::End).await
    }

    async fn offsets(&self, config: &TableConfig, partitions: &[u32], until: Until) -> Seen<BTreeMap<u32, Retained>> {
        let mut all = BTreeMap::new();
        for (index, stream) in config.streams().iter().enumerate() {
            let mut of_stream = Vec::new();
            for id in partitions {
                let (stream_index, in_topic) = config.stream_partition(*id);
                if stream_index == index {
                    of_stream.push((*id, in_topic));
                }
            }
            all.extend(in_time(of_topic(stream, self.connection.ca_pem.as_deref(), of_stream, until)).await?);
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

/// Boxed, since the client's futures are nested so deeply that callers would pass the compiler's limit.
fn in_time<'a, T>(ask: impl Future<Output = Result<T, String>> + Send + 'a) -> BoxFuture<'a, Seen<T>> {
    let answer = async {
        let asked = tokio::time::timeout(TIMEOUT, ask).await;
        let answer = asked.unwrap_or_else(|_| Err("Kafka does not answer in time".to_owned()));
        answer.map_err(|why| Unread::because(format!("{}.", shortened(&mask_text(&why)))))
    };
    answer.boxed()
}

/// A connection, and the topics that it is shown.
struct Kafka {
    client: Client,
    /// Such as `Kafka at a:9092`.
    place: String,
    partitions: HashMap<String, BTreeSet<i32>>,
}

impl Kafka {
    async fn connect(stream: &Value, ca_pem: Option<&str>) -> Result<Self, String> {
        let brokers = setting(stream, "stream.kafka.broker.list")?.map(addresses).filter(|brokers| !brokers.is_empty());
        let brokers = brokers.ok_or("The config names no Kafka broker")?;
        let place = format!("Kafka at {}", brokers.join(", "));
        let failed = |error: Error| format!("{place} cannot be asked: {error}");
        let builder = ClientBuilder::new(brokers)
            .client_id("decant")
            .backoff_config(BackoffConfig { deadline: Some(RETRY_FOR), ..BackoffConfig::default() });
        let client = security::apply(builder, stream, ca_pem)?.build().await.map_err(failed)?;
        // This client lets Kafka create any topic that it names in a request. Listing them all names none.
        let topics = client.list_topics().await.map_err(failed)?;
        let partitions = topics.into_iter().map(|topic| (topic.name, topic.partitions)).collect();
        Ok(Self { client, place, partitions })
    }

    /// The stream's topic, if it exists.
    fn topic<'a>(&self, stream: &'a Value) -> Result<&'a str, String> {
        let topic = setting(stream, "stream.kafka.topic.name")?.ok_or("The config names no Kafka topic")?;
        match self.partitions.contains_key(topic) {
            true => Ok(topic),
            false => Err(format!("{} has no topic {topic}, or does not show it to this login", self.place)),
        }
    }

    async fn log(&self, topic: &str, partition: u32) -> Result<(PartitionClient, Retained), String> {
        let ask = async {
            let client =
                self.client.partition_client(topic, partition.cast_signed(), UnknownTopicHandling::Error).await?;
            let earliest = client.get_offset(OffsetAt::Earliest).await?.max(0).cast_unsigned();
            let latest = client.get_offset(OffsetAt::Latest).await?.max(0).cast_unsigned();
            Ok((client, Retained { earliest, latest }))
        };
        ask.await.map_err(|error: Error| format!("{} cannot be asked about {topic}: {error}", self.place))
    }
}

async fn of_topic(
    stream: &Value,
    ca_pem: Option<&str>,
    partitions: Vec<(u32, u32)>,
    until: Until,
) -> Result<Vec<(u32, Retained)>, String> {
    let kafka = &Kafka::connect(stream, ca_pem).await?;
    let topic = kafka.topic(stream)?;
    let ask = |(id, in_topic): (u32, u32)| async move {
        let (partition, mut log) = kafka.log(topic, in_topic).await?;
        // This client asks for committed offsets only. The reply to a fetch states the real end too.
        if until == Until::End
            && let Ok((_, end)) = partition.fetch_records(log.latest.cast_signed(), 0..2, 0).await
        {
            log.latest = end.max(0).cast_unsigned();
        }
        Ok((id, log))
    };
    stream::iter(partitions).map(ask).buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use bytes::{Buf, BufMut};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    const METADATA: i16 = 3;
    const API_VERSIONS: i16 = 18;

    /// Answers as a Kafka that has no topics, and records how many each request for metadata names.
    async fn serve(mut connection: TcpStream, named: Arc<Mutex<Vec<i32>>>) {
        while let Ok(length) = connection.read_u32().await {
            let mut bytes = vec![0; length as usize];
            connection.read_exact(&mut bytes).await.unwrap();
            let mut request = bytes.as_slice();
            let key = request.get_i16();
            let _version = request.get_i16();
            let mut reply = request.get_i32().to_be_bytes().to_vec();
            let client_id_length = request.get_u16();
            request.advance(client_id_length.into());
            if key == API_VERSIONS {
                // Version 3: no error, and one kind of request, which is metadata in versions 4 to 4.
                reply.extend([0, 0, 2, 0, METADATA as u8, 0, 4, 0, 4, 0, 0, 0, 0, 0, 0]);
            } else {
                assert_eq!(key, METADATA);
                named.lock().unwrap().push(request.get_i32());
                // No throttling, brokers, cluster id, controller or topics.
                reply.put_i64(0);
                reply.put_i16(-1);
                reply.put_i32(-1);
                reply.put_i32(0);
            }
            connection.write_u32(reply.len() as u32).await.unwrap();
            connection.write_all(&reply).await.unwrap();
        }
    }

    #[tokio::test]
    async fn a_missing_topic_is_never_named_to_kafka_which_would_create_it() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = serde_json::json!({
            "stream.kafka.broker.list": listener.local_addr().unwrap().to_string(),
            "stream.kafka.topic.name": "misspelt",
        });
        let named = Arc::new(Mutex::new(Vec::new()));
        let recorder = named.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serve(connection, recorder.clone()));
            }
        });

        let refusal = of_topic(&stream, None, vec![(0, 0)], Until::End).await.unwrap_err();
        let named = named.lock().unwrap();
        assert!(!named.is_empty() && named.iter().all(|topics| *topics <= 0), "{named:?}");
        assert!(refusal.contains("has no topic misspelt"), "{refusal}");
    }

    #[test]
    fn brokers_are_read_as_kafkas_own_client_reads_them() {
        assert_eq!(addresses(" a:1, SASL_SSL://b:2/ ,"), ["a:1", "b:2"]);
    }
}

//! Tells open pages that something they show has changed. It carries no data: pages ask again.

use std::collections::HashMap;

use tokio::sync::watch;

/// Something that a page can follow.
#[derive(Debug, Clone, Copy)]
pub enum Topic<'a> {
    /// A job has started or changed its state.
    Jobs,
    /// Anything about one job, progress included.
    Job(&'a str),
    /// The links to this job or plan.
    Shares(&'a str),
    /// An approval has been asked for, given or declined.
    Approvals,
    /// An account or a token has changed.
    Accounts,
    /// There is a new alert.
    Alerts,
    /// A cluster has been added or removed, or has become reachable or not.
    Reach,
    /// A round of polling this cluster has ended, whatever it found.
    Polled(&'a str),
    /// Anything in this cluster's picture.
    Cluster(&'a str),
    /// An incident of this cluster has begun, changed or ended.
    Incidents(&'a str),
    /// One table of a cluster.
    Table(&'a str, &'a str),
}

impl Topic<'_> {
    pub fn key(self) -> String {
        match self {
            Self::Jobs => "jobs".to_owned(),
            Self::Job(id) => format!("job:{id}"),
            Self::Shares(id) => format!("shares:{id}"),
            Self::Approvals => "approvals".to_owned(),
            Self::Accounts => "accounts".to_owned(),
            Self::Alerts => "alerts".to_owned(),
            Self::Reach => "reach".to_owned(),
            Self::Polled(cluster) => format!("polled:{cluster}"),
            Self::Cluster(cluster) => format!("cluster:{cluster}"),
            Self::Incidents(cluster) => format!("incidents:{cluster}"),
            Self::Table(cluster, table) => format!("table:{cluster}:{table}").replace(',', ";"),
        }
    }
}

struct Revisions {
    /// Taken from the clock, so that after a restart every topic is newer than any open page.
    first: u64,
    newest: u64,
    by_topic: HashMap<String, u64>,
}

#[derive(Clone)]
pub struct Changes(watch::Sender<Revisions>);

impl Changes {
    pub(crate) fn new() -> Self {
        let first = crate::now().timestamp_micros().unsigned_abs();
        Self(watch::Sender::new(Revisions { first, newest: first, by_topic: HashMap::new() }))
    }

    pub(crate) fn announce(&self, topic: Topic) {
        self.announce_all([topic]);
    }

    pub(crate) fn announce_all<'a>(&self, topics: impl IntoIterator<Item = Topic<'a>>) {
        self.0.send_modify(|revisions| {
            revisions.newest += 1;
            let newest = revisions.newest;
            revisions.by_topic.extend(topics.into_iter().map(|topic| (topic.key(), newest)));
        });
    }

    /// A page notes this before it reads anything, so that it misses no change.
    pub fn revision(&self) -> u64 {
        self.0.borrow().newest
    }

    /// Waits until one of the topics is newer than `since`, and returns the revision then.
    pub async fn after(&self, since: u64, topic_keys: &[String]) -> u64 {
        let changed =
            |all: &Revisions| topic_keys.iter().any(|key| *all.by_topic.get(key).unwrap_or(&all.first) > since);
        self.0.subscribe().wait_for(changed).await.map_or(since, |revisions| revisions.newest)
    }
}

//! Brings one segment into its place, from the first source that has it.

use std::{
    collections::HashMap,
    fs, io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use backon::RetryableWithContext;
use bytes::Bytes;
use decant_plan::model::split_table_name;
use futures::TryStreamExt;

use url::Url;

use super::{
    STAGING, STAGING_PREFIX, Settings, Stop, Tally,
    inventory::{Cluster, Wanted},
    sync,
    unpack::{Incoming, unpack},
};
use crate::{
    Archive, ArchiveStore, PinotError, Result, Throttle,
    error::optional,
    http::{Request, accept},
};

const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// A server packs a whole segment before it answers.
const ANSWER_LIMIT: Duration = Duration::from_secs(600);
const RETRY_DELAYS: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(9)];

enum Source<'a> {
    Url(Url),
    Controller,
    Peer(&'a str),
}

/// Where one segment may still come from.
struct Search<'a> {
    sources: Vec<Source<'a>>,
    first_problem: Option<String>,
}

/// Why no source has delivered.
enum Miss {
    ForNow,
    ForGood,
    /// No other source would fare better.
    Disk(io::Error),
}

pub(super) struct Fetcher<'a> {
    cluster: &'a Cluster,
    settings: &'a Settings,
    tally: &'a Tally,
    throttle: Option<Throttle>,
    /// One client for each bucket.
    archive_stores: Mutex<HashMap<String, Arc<ArchiveStore>>>,
}

impl<'a> Fetcher<'a> {
    pub fn new(cluster: &'a Cluster, settings: &'a Settings, tally: &'a Tally) -> Self {
        let throttle = settings.bytes_per_second.map(Throttle::new);
        Self { cluster, settings, tally, throttle, archive_stores: Mutex::default() }
    }

    /// The inner error is this segment's alone.
    pub async fn fetch(&self, wanted: &Wanted) -> Result<Result<(), String>, Stop> {
        let is_controller = |url: &Url| {
            self.cluster
                .pinot
                .connection
                .controllers
                .iter()
                .any(|controller| url.as_str().starts_with(&format!("{controller}/segments/")))
        };
        let stored = Url::parse(&wanted.url)
            .ok()
            .filter(|url| !is_controller(url))
            .map(Source::Url)
            .into_iter()
            .chain([Source::Controller]);
        // A server's own copy is not encrypted.
        let peers = wanted.holders.iter().map(|id| Source::Peer(id));
        let search =
            Search { sources: stored.filter(|_| !wanted.encrypted).chain(peers).collect(), first_problem: None };
        let round = |mut search| async {
            let outcome = self.try_each(&mut search, wanted).await;
            (search, outcome)
        };
        let rounds = round.retry(RETRY_DELAYS.into_iter()).context(search).when(|miss| matches!(miss, Miss::ForNow));
        match rounds.await {
            (_, Ok(())) => Ok(Ok(())),
            (_, Err(Miss::Disk(error))) => Err(Stop::disk(&wanted.directory, &error)),
            (search, Err(_)) => {
                Ok(Err(search.first_problem.unwrap_or("neither the deep store nor a live server has it".to_owned())))
            }
        }
    }

    /// Asks the sources in turn until one delivers. Those that are worth asking again stay in the search.
    async fn try_each(&self, search: &mut Search<'_>, wanted: &Wanted) -> Result<(), Miss> {
        use io::ErrorKind::*;
        for source in std::mem::take(&mut search.sources) {
            let outcome = match tokio::time::timeout(ANSWER_LIMIT, self.open(&source, wanted)).await {
                Ok(Ok(Some(archive))) => self.place(archive, wanted).await,
                Ok(Ok(None)) => continue,
                Ok(Err(error)) if error.is_transient() || error.status() == Some(500) => Err(io::Error::other(error)),
                Ok(Err(error)) => Err(io::Error::new(InvalidData, error)),
                Err(_) => Err(TimedOut.into()),
            };
            let Err(error) = outcome else { return Ok(()) };
            match error.kind() {
                StorageFull | QuotaExceeded | PermissionDenied | ReadOnlyFilesystem => return Err(Miss::Disk(error)),
                InvalidData | InvalidInput => {}
                _ => search.sources.push(source),
            }
            search.first_problem.get_or_insert(error.to_string());
        }
        Err(if search.sources.is_empty() { Miss::ForGood } else { Miss::ForNow })
    }

    async fn open(&self, source: &Source<'_>, wanted: &Wanted) -> Result<Option<Archive>> {
        let pinot = &self.cluster.pinot;
        match source {
            Source::Controller => pinot.stored_archive(split_table_name(&wanted.table).0, &wanted.segment).await,
            Source::Peer(server) => {
                let Some(address) = self.cluster.peer(server).await? else { return Ok(None) };
                let request =
                    Request::get(&["segments", &wanted.table, &wanted.segment]).timeout(self.settings.max_wait);
                Ok(optional(pinot.send_to(&address, &request).await)?.map(Archive::from_response))
            }
            // It is not known to be the cluster's own address, so it gets no credentials.
            Source::Url(url) if matches!(url.scheme(), "http" | "https") => {
                let origin = url.origin().ascii_serialization();
                let reply = pinot.client.get(url.clone()).send().await;
                Ok(optional(accept(&origin, &Request::get(&[&wanted.segment]), reply).await)?
                    .map(Archive::from_response))
            }
            Source::Url(url) if ArchiveStore::serves(url.scheme()) => {
                self.archive_store(url)?.get_path(url.path()).await
            }
            Source::Url(_) => Ok(None),
        }
    }

    fn archive_store(&self, url: &Url) -> Result<Arc<ArchiveStore>, PinotError> {
        let root = format!("{}://{}/", url.scheme(), url.authority());
        let mut archive_stores = self.archive_stores.lock().unwrap_or_else(PoisonError::into_inner);
        if !archive_stores.contains_key(&root) {
            archive_stores.insert(root.clone(), Arc::new(ArchiveStore::open(&root, &self.settings.store)?));
        }
        Ok(archive_stores[&root].clone())
    }

    /// Unpacks beside the segment's place, syncs and then renames, so that the place never holds half a segment.
    async fn place(&self, mut archive: Archive, wanted: &Wanted) -> io::Result<()> {
        fs::create_dir_all(wanted.directory.join(STAGING))?;
        let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(wanted.directory.join(STAGING))?;
        let (sender, receiver) = tokio::sync::mpsc::channel(2);
        let limit = self.settings.max_segment_bytes;
        let place = wanted.place();
        let recorded = wanted.crcs;
        let unpacked = tokio::task::spawn_blocking(move || {
            let new = staging.path().join("new");
            let old = staging.path().join("old");
            let found = unpack(Incoming::new(receiver), &new, limit)?;
            if recorded.is_some_and(|recorded| !recorded.accepts(found)) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "its archive does not have the recorded CRC"));
            }
            sync::tree(&new)?;
            if place.exists() {
                fs::rename(&place, old)?;
            }
            fs::rename(new, place)
        });
        let received = async {
            while let Some(chunk) = tokio::time::timeout(IDLE_LIMIT, archive.chunks.try_next()).await?? {
                if let Some(throttle) = &self.throttle {
                    throttle.pass(chunk.len()).await;
                }
                self.tally.change(|counts| counts.bytes_fetched += chunk.len() as u64);
                if !chunk.is_empty() && sender.send(chunk).await.is_err() {
                    break;
                }
            }
            _ = sender.send(Bytes::new()).await;
            io::Result::Ok(())
        }
        .await;
        drop(sender);
        let unpacked = unpacked.await?;
        received.and(unpacked)
    }
}

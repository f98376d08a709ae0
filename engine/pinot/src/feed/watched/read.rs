//! Reads many znodes at once.

use std::sync::Arc;

use decant_plan::picture::{Records, Update};
use futures::{StreamExt, TryStreamExt, stream};

use zookeeper_client::{Client, Error, MultiReadResult};

use crate::{
    PinotError, Result, ZooKeeperAccess,
    addresses::Scheme,
    error::off_thread,
    feed::{
        Versions, decode,
        place::{Kind, Place, SEGMENTS, Stamp},
    },
};

const RECORDS_PER_READ: usize = 500;
/// Fewer, because each can be megabytes.
const PLACES_PER_READ: usize = 32;
const READS_AT_ONCE: usize = 4;

/// `None` if the znode does not exist, and an error if it is withheld.
type Znode = Option<Result<(Vec<u8>, Stamp), String>>;

#[derive(Default)]
pub(super) struct Reading {
    updates: Vec<Update>,
    stamps: Vec<(Place, Option<Stamp>)>,
}

impl Reading {
    pub fn append(&mut self, other: Self) {
        self.updates.extend(other.updates);
        self.stamps.extend(other.stamps);
    }

    pub fn noted(self, versions: &mut Versions) -> Vec<Update> {
        self.stamps.into_iter().for_each(|(place, stamp)| versions.note(place, stamp));
        self.updates
    }
}

#[derive(Clone)]
pub(super) struct Reader {
    client: Client,
    access: Arc<ZooKeeperAccess>,
    preferred: Scheme,
}

fn batches<T>(mut items: impl Iterator<Item = T>, size: usize) -> impl Iterator<Item = Vec<T>> {
    std::iter::from_fn(move || Some(Vec::from_iter(items.by_ref().take(size))).filter(|batch| !batch.is_empty()))
}

impl Reader {
    pub fn new(client: Client, access: ZooKeeperAccess, preferred: Scheme) -> Self {
        Self { client, access: Arc::new(access), preferred }
    }

    pub fn failure(&self, error: Error) -> PinotError {
        self.access.failure(error)
    }

    pub async fn sync(&self) -> Result<()> {
        self.client.sync("/").await.map_err(|error| self.failure(error))
    }

    /// Reads what exists now, and `known` too, so that those that are gone are reported.
    pub async fn everything(&self, known: Vec<Place>) -> Result<Reading> {
        let mut places = std::collections::HashSet::<Place>::from_iter(known);
        for kind in Kind::ALL {
            places.extend(self.children(kind.folder()).await?.iter().filter_map(|name| kind.place(name)));
        }
        let tables = stream::iter(self.children(SEGMENTS).await?).map(|table| self.clone().records(table));
        let records = tables.buffer_unordered(4 * READS_AT_ONCE).try_collect::<Vec<Update>>();
        let (mut reading, records) = tokio::try_join!(self.places(places.into_iter().collect()), records)?;
        reading.updates.extend(records);
        Ok(reading)
    }

    /// Reads those of the paths that belong to the picture.
    pub async fn paths(self, paths: Vec<String>) -> Result<Reading> {
        let mut reading = self.places(paths.iter().filter_map(|path| Place::parse(path)).collect()).await?;
        let named = |path: &str| {
            let (table, segment) = path.strip_prefix(SEGMENTS)?.strip_prefix('/')?.split_once('/')?;
            Some((table.to_owned(), segment.to_owned()))
        };
        let records: Vec<_> = paths.iter().filter_map(|path| Some((path.clone(), named(path)?))).collect();
        for batch in batches(records.into_iter(), RECORDS_PER_READ) {
            let znodes = self.znodes(batch.iter().map(|(path, _)| path.clone()).collect()).await?;
            for ((_, (table, segment)), znode) in batch.into_iter().zip(znodes) {
                let facts = znode.map(|found| decode::facts(&found.ok()?.0));
                reading.updates.push(Update::Record(table, segment, facts));
            }
        }
        Ok(reading)
    }

    async fn children(&self, folder: &str) -> Result<Vec<String>> {
        match self.client.list_children(folder).await {
            Err(Error::NoNode) => Ok(Vec::new()),
            other => other.map_err(|error| self.failure(error)),
        }
    }

    async fn znodes(&self, paths: Vec<String>) -> Result<Vec<Znode>> {
        let mut reader = self.client.new_multi_reader();
        paths.iter().try_for_each(|path| reader.add_get_data(path)).map_err(|error| self.failure(error))?;
        let znode = |result| match result {
            MultiReadResult::Data { data, stat } => Some(Ok((data, stat.into()))),
            MultiReadResult::Error { err: Error::NoNode } => None,
            _ => Some(Err("ZooKeeper does not let Decant read it".to_owned())),
        };
        Ok(reader.commit().await.map_err(|error| self.failure(error))?.into_iter().map(znode).collect())
    }

    async fn places(&self, places: Vec<Place>) -> Result<Reading> {
        let read = |batch: Vec<Place>| {
            let reader = self.clone();
            async move {
                let znodes = reader.znodes(batch.iter().map(Place::path).collect()).await?;
                decoded(znodes, batch, reader.preferred).await
            }
        };
        let reads: Vec<_> = batches(places.into_iter(), PLACES_PER_READ).map(read).collect();
        let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        let mut all = Reading::default();
        while let Some(reading) = reads.try_next().await? {
            all.append(reading);
        }
        Ok(all)
    }

    async fn records(self, table: String) -> Result<Update> {
        let folder = format!("{SEGMENTS}/{table}");
        let mut names = self.children(&folder).await?;
        names.sort_unstable();
        let mut records = Records::with_capacity(names.len());
        let read = |batch: Vec<String>| {
            let reader = self.clone();
            let paths = batch.iter().map(|name| format!("{folder}/{name}")).collect();
            async move {
                let znodes = reader.znodes(paths).await?;
                let decode = |(name, znode): (String, Znode)| {
                    Some((name, znode?.ok().and_then(|(data, _)| decode::facts(&data))))
                };
                off_thread(move || batch.into_iter().zip(znodes).filter_map(decode).collect::<Vec<_>>()).await
            }
        };
        let mut reads =
            stream::iter(batches(names.into_iter(), RECORDS_PER_READ)).map(read).buffered(READS_AT_ONCE).boxed();
        while let Some(batch) = reads.try_next().await? {
            batch.into_iter().for_each(|(name, facts)| records.push(&name, facts));
        }
        Ok(Update::Records(table, records))
    }
}

async fn decoded(znodes: Vec<Znode>, places: Vec<Place>, preferred: Scheme) -> Result<Reading> {
    off_thread(move || {
        let mut reading = Reading::default();
        for (place, znode) in places.into_iter().zip(znodes) {
            // A withheld record gets a stamp that matches none, so that it is still known and is tried again.
            let withheld = Stamp { mzxid: -1, mtime: 0, data_length: 0 };
            reading
                .stamps
                .push((place.clone(), znode.as_ref().map(|found| found.as_ref().map_or(withheld, |found| found.1))));
            let found = znode
                .as_ref()
                .map(|found| found.as_ref().map(|(data, stamp)| (&**data, stamp.mtime)).map_err(Clone::clone));
            reading.updates.push(decode::update(place, found, preferred));
        }
        reading
    })
    .await
}

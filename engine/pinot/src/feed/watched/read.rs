//! Reads many znodes at once.

use std::{collections::HashMap, sync::Arc};

use decant_plan::{
    model::NameList,
    picture::{Columns, Records, Update},
};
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
const HEAVY_AT_ONCE: usize = 2;
const MANY_SEGMENTS: usize = 10_000;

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
        let mut reading = self.places(places.into_iter().collect()).await?;
        let mut large = HashMap::new();
        for update in &reading.updates {
            if let Update::Ideal(table, Some(Ok(ideal))) = update
                && ideal.layout.names().len() >= MANY_SEGMENTS
            {
                large.insert(table.clone(), ideal.layout.names().clone());
            }
        }
        let (large_ones, others): (Vec<_>, Vec<_>) =
            self.children(SEGMENTS).await?.into_iter().partition(|table| large.contains_key(table));
        let records = stream::iter(others).map(|table| self.clone().records(table, None));
        reading.updates.extend(records.buffer_unordered(4 * READS_AT_ONCE).try_collect::<Vec<_>>().await?);
        // One at a time, since each keeps ZooKeeper busy, and a list of its names takes tens of megabytes.
        for table in large_ones {
            let assigned = large.remove(&table);
            reading.updates.push(self.clone().records(table, assigned).await?);
        }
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
                let (heavy, light): (Vec<_>, Vec<_>) =
                    batch.into_iter().zip(znodes).partition(|(_, znode)| is_heavy(znode));
                let mut reading = decoded(light, reader.preferred).await?;
                let each = stream::iter(heavy).map(|one| decoded(vec![one], reader.preferred));
                each.buffered(HEAVY_AT_ONCE)
                    .try_collect::<Vec<_>>()
                    .await?
                    .into_iter()
                    .for_each(|one| reading.append(one));
                Ok::<_, PinotError>(reading)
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

    /// `assigned` has the segments of its ideal state. If those are all that have records, no list of them is needed.
    async fn records(self, table: String, assigned: Option<Arc<NameList>>) -> Result<Update> {
        let folder = format!("{SEGMENTS}/{table}");
        if let Some(names) = assigned {
            let stat = self.client.check_stat(&folder).await.map_err(|error| self.failure(error))?;
            if stat.is_some_and(|stat| stat.num_children as usize == names.len()) {
                let records = self.records_named(&folder, names.clone()).await?;
                if records.names().len() == names.len() {
                    return Ok(Update::Records(table, records));
                }
            }
        }
        let mut listed = self.children(&folder).await?;
        listed.sort_unstable();
        let names = NameList::from_iter(listed).shared();
        Ok(Update::Records(table, self.records_named(&folder, names).await?))
    }

    /// Leaves out those that do not exist.
    async fn records_named(&self, folder: &str, names: Arc<NameList>) -> Result<Records> {
        let read = |first: usize| {
            let reader = self.clone();
            let positions = first..names.len().min(first + RECORDS_PER_READ);
            let paths = positions.map(|at| [folder, names.get(at)].join("/")).collect();
            async move {
                let znodes = reader.znodes(paths).await?;
                let decode = |znode: Znode| Some(znode?.ok().and_then(|(data, _)| decode::facts(&data)));
                off_thread(move || Vec::from_iter(znodes.into_iter().map(decode))).await
            }
        };
        let mut reads =
            stream::iter((0..names.len()).step_by(RECORDS_PER_READ)).map(read).buffered(READS_AT_ONCE).boxed();
        let mut columns = Columns::for_about(names.len());
        let mut exists = Vec::with_capacity(names.len());
        while let Some(batch) = reads.try_next().await? {
            exists.extend(batch.iter().map(Option::is_some));
            batch.into_iter().flatten().for_each(|facts| columns.push(facts));
        }
        drop(reads);
        if exists.iter().all(|exists| *exists) {
            return Ok(Records::new(names, columns));
        }
        let found = names.iter().zip(exists).filter(|(_, exists)| *exists).map(|(name, _)| name);
        Ok(Records::new(NameList::from_iter(found).shared(), columns))
    }
}

fn is_heavy(znode: &Znode) -> bool {
    matches!(znode, Some(Ok((_, stamp))) if stamp.is_heavy())
}

async fn decoded(znodes: Vec<(Place, Znode)>, preferred: Scheme) -> Result<Reading> {
    off_thread(move || {
        let mut reading = Reading::default();
        for (place, znode) in znodes {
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

//! Follows the records through ZooKeeper's watches. An event is only a hint to read that record again.

mod read;

use std::collections::{HashSet, VecDeque};

use decant_plan::picture::Update;
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::{self, BoxStream, SelectAll},
};
use zookeeper_client::{AddWatchMode, Error, EventType, WatchedEvent};

use self::read::{Reader, Reading};
use super::{
    Versions,
    place::{Kind, Place, SEGMENTS},
};
use crate::{Pinot, PinotError, Result};

/// After any error a session has missed events, and only a new one can be trusted.
pub struct Session {
    reader: Reader,
    events: SelectAll<BoxStream<'static, WatchedEvent>>,
    /// Large records have a lane of their own, so that they never hold up a small table's news.
    light: Lane,
    heavy: Lane,
}

/// Reads paths in the order of their first change, so that one which keeps changing cannot starve another.
struct Lane {
    most_at_once: usize,
    queue: VecDeque<String>,
    queued: HashSet<String>,
    reading: Option<BoxFuture<'static, Result<Reading>>>,
    /// How many paths it has ever begun to read, and has finished.
    begun: usize,
    finished: usize,
}

impl Lane {
    fn new(most_at_once: usize) -> Self {
        Self { most_at_once, queue: VecDeque::new(), queued: HashSet::new(), reading: None, begun: 0, finished: 0 }
    }

    fn add(&mut self, path: String) {
        if self.queued.insert(path.clone()) {
            self.queue.push_back(path);
        }
    }

    fn start(&mut self, reader: &Reader) {
        if self.reading.is_none() && !self.queue.is_empty() {
            let paths = Vec::from_iter(self.queue.drain(..self.most_at_once.min(self.queue.len())));
            paths.iter().for_each(|path| _ = self.queued.remove(path));
            self.begun += paths.len();
            self.reading = Some(reader.clone().paths(paths).boxed());
        }
    }
}

/// A moment in a session: how many paths each lane had been given.
#[derive(Clone, Copy)]
pub struct Mark([usize; 2]);

impl Pinot {
    pub async fn watch(&self, helix_name: &str) -> Result<Session> {
        let (client, access) = self.zookeeper(helix_name).await?;
        let mut events = SelectAll::new();
        for folder in Kind::ALL.map(Kind::folder).into_iter().chain([SEGMENTS]) {
            let watcher = client.watch(folder, AddWatchMode::PersistentRecursive).await;
            let watcher = watcher.map_err(|error| access.failure(error))?;
            // A watcher must not be asked again once its session has ended.
            let each = stream::unfold(Some(watcher), |watcher| async {
                let mut watcher = watcher?;
                let event = watcher.changed().await;
                let goes_on = event.event_type != EventType::Session;
                Some((event, goes_on.then_some(watcher)))
            });
            events.push(each.boxed());
        }
        Ok(Session {
            reader: Reader::new(client, access.clone(), self.scheme()),
            events,
            light: Lane::new(usize::MAX),
            heavy: Lane::new(1),
        })
    }
}

impl Session {
    /// Every record, and the loss of those in `versions` that are gone.
    pub async fn everything(&mut self, versions: &mut Versions) -> Result<Vec<Update>> {
        Ok(self.reader.everything(versions.places.keys().cloned().collect()).await?.noted(versions))
    }

    /// Waits for the next changes. Dropping the future loses nothing.
    pub async fn changes(&mut self, versions: &mut Versions) -> Result<Vec<Update>> {
        loop {
            self.take_queued(versions)?;
            self.light.start(&self.reader);
            self.heavy.start(&self.reader);
            let (lane, reading) = tokio::select! {
                Some(reading) = OptionFuture::from(self.light.reading.as_mut()) => (&mut self.light, reading),
                Some(reading) = OptionFuture::from(self.heavy.reading.as_mut()) => (&mut self.heavy, reading),
                event = self.events.next() => {
                    self.take(event, versions)?;
                    continue;
                }
            };
            lane.reading = None;
            lane.finished = lane.begun;
            return Ok(reading?.noted(versions));
        }
    }

    /// Marks every change that was made before this call.
    pub async fn mark(&mut self, versions: &Versions) -> Result<Mark> {
        self.reader.sync().await?;
        self.take_queued(versions)?;
        Ok(Mark([&self.light, &self.heavy].map(|lane| lane.begun + lane.queue.len())))
    }

    /// Whether [`Self::changes`] has returned all that was marked.
    pub fn has_passed(&self, Mark([light, heavy]): Mark) -> bool {
        self.light.finished >= light && self.heavy.finished >= heavy
    }

    fn take_queued(&mut self, versions: &Versions) -> Result<()> {
        while let Some(event) = tokio::task::unconstrained(self.events.next()).now_or_never() {
            self.take(event, versions)?;
        }
        Ok(())
    }

    fn take(&mut self, event: Option<WatchedEvent>, versions: &Versions) -> Result<(), PinotError> {
        let event = event.filter(|event| event.event_type != EventType::Session);
        let path = event.ok_or_else(|| self.reader.failure(Error::ConnectionLoss))?.path;
        let heavy =
            Place::parse(&path).and_then(|place| versions.places.get(&place)).is_some_and(|stamp| stamp.is_heavy());
        if heavy { &mut self.heavy } else { &mut self.light }.add(path);
        Ok(())
    }
}

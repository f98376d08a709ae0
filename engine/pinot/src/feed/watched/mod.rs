//! Follows the records through ZooKeeper's watches. An event is only a hint to read that record again.

mod read;

use std::collections::HashSet;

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

#[derive(Default)]
struct Lane {
    waiting: HashSet<String>,
    reading: Option<BoxFuture<'static, Result<Reading>>>,
}

impl Lane {
    fn start(&mut self, reader: &Reader) {
        if self.reading.is_none() && !self.waiting.is_empty() {
            self.reading = Some(reader.clone().paths(self.waiting.drain().collect()).boxed());
        }
    }
}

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
            light: Lane::default(),
            heavy: Lane::default(),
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
            return Ok(reading?.noted(versions));
        }
    }

    /// Every change that was made before this call.
    pub async fn catch_up(&mut self, versions: &mut Versions) -> Result<Vec<Update>> {
        self.reader.sync().await?;
        self.take_queued(versions)?;
        let mut all = Reading::default();
        for lane in [&mut self.light, &mut self.heavy] {
            while lane.reading.is_some() || !lane.waiting.is_empty() {
                lane.start(&self.reader);
                all.append(OptionFuture::from(lane.reading.take()).await.transpose()?.unwrap_or_default());
            }
        }
        Ok(all.noted(versions))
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
        if heavy { &mut self.heavy } else { &mut self.light }.waiting.insert(path);
        Ok(())
    }
}

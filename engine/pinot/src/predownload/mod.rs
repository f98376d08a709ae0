//! Fills a new server's directories with the old one's segments. It only reads the cluster, and never joins it.

mod crc;
mod fetch;
mod inventory;
mod marker;
mod places;
mod properties;
mod settings;
mod sync;
mod unpack;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use backon::Retryable;
use decant_plan::{
    model::predownload::{Ending, Predownload},
    words::{self, bytes},
};
use futures::{StreamExt, stream};
pub use marker::mark;
pub use properties::Environment;
pub use settings::Settings;

use self::{
    crc::Crcs,
    fetch::Fetcher,
    inventory::{Cluster, Wanted},
};
use crate::{PinotError, free_space};

/// In a table's directory. A starting server empties it.
const STAGING: &str = "tmp";
const STAGING_PREFIX: &str = "decant-";
const MOST_PROBLEMS: usize = 20;
const CLUSTER_RETRIES: [u64; 3] = [1, 2, 4];

/// How it stands, for whoever shows progress.
#[derive(Default)]
pub struct Tally(Mutex<Predownload>);

impl Tally {
    fn change<T>(&self, change: impl FnOnce(&mut Predownload) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn read(&self) -> Predownload {
        self.change(|counts| counts.clone())
    }
}

/// Why no segment at all can be fetched.
enum Stop {
    Passing(String),
    Lasting(String),
}

impl Stop {
    fn disk(directory: &Path, error: &io::Error) -> Self {
        Self::Lasting(format!("{} cannot be written: {error}.", directory.display()))
    }
}

impl From<PinotError> for Stop {
    fn from(error: PinotError) -> Self {
        match error.is_transient() || error.status() == Some(500) {
            true => Self::Passing(error.to_string()),
            false => Self::Lasting(error.to_string()),
        }
    }
}

pub async fn run(settings: &Settings, tally: &Tally) -> Predownload {
    let (ending, why) = match tokio::time::timeout(settings.max_wait, passes(settings, tally)).await {
        Ok(Ok(())) if tally.read().failed == 0 => (Ending::Complete, None),
        Ok(Ok(())) => (Ending::Partial, None),
        Ok(Err(Stop::Passing(why))) => (Ending::Partial, Some(why)),
        Ok(Err(Stop::Lasting(why))) => (Ending::Hopeless, Some(why)),
        Err(_) => (
            Ending::OutOfTime,
            Some(format!("It was given {}. What has arrived is kept.", words::duration(settings.max_wait.as_secs()))),
        ),
    };
    tally.change(|counts| {
        counts.outcome = Some(ending);
        counts.problems.splice(..0, why);
    });
    tally.read()
}

/// Two runs would clear each other's staging.
fn claim(data: &Path) -> Result<File, Stop> {
    let directory =
        fs::create_dir_all(data).and_then(|()| File::open(data)).map_err(|error| Stop::disk(data, &error))?;
    directory.try_lock().map_err(|_| Stop::Passing(format!("Another predownload is filling {}.", data.display())))?;
    Ok(directory)
}

async fn survey(settings: &Settings, instance: &str, data: &Path) -> Result<(Cluster, Vec<Wanted>, Vec<String>), Stop> {
    // Each pass connects anew, since a session need not outlive hours of downloading.
    let attempt = || async {
        let cluster = Cluster::open(settings, instance).await?;
        let (wanted, unreadable) = cluster.wanted(settings, data).await?;
        Ok((cluster, wanted, unreadable))
    };
    attempt
        .retry(CLUSTER_RETRIES.map(Duration::from_secs).into_iter())
        .when(|stop| matches!(stop, Stop::Passing(_)))
        .await
}

/// Repeats until a pass finds nothing that has not been tried.
async fn passes(settings: &Settings, tally: &Tally) -> Result<(), Stop> {
    let needs = |what: &str| {
        let hint = settings.properties.as_ref().map_or("", |_| " A byte order mark hides their first line from Pinot.");
        Stop::Lasting(format!("Give {what}, or a server's properties that have it.{hint}"))
    };
    let instance = settings.instance.as_deref().ok_or_else(|| needs("--instance"))?;
    let data = settings.data_directory.as_deref().ok_or_else(|| needs("--data-dir"))?;
    if settings.connection.controllers.is_empty()
        && (settings.connection.zookeeper.is_none() || settings.helix_name.is_none())
    {
        return Err(needs("--controller"));
    }
    tally.change(|counts| counts.instance = instance.to_owned());
    let _sole_writer = claim(data)?;
    let mut tried = HashMap::<(PathBuf, Option<Crcs>), Result<(), String>>::new();
    let parallel = settings
        .parallel
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(4, |cores| (2 * cores.get()).clamp(4, 16)));
    loop {
        let (cluster, wanted, unreadable) = survey(settings, instance, data).await?;
        let key = |segment: &Wanted| (segment.place(), segment.crcs);
        let unread = unreadable.len() as u64;
        let mut now = Predownload {
            instance: cluster.instance.clone(),
            segments: wanted.len() as u64 + unread,
            failed: unread,
            ..Default::default()
        };
        (now.bytes_fetched, now.problems) =
            (tally.read().bytes_fetched, unreadable.into_iter().take(MOST_PROBLEMS).collect());
        let mut todo = Vec::new();
        let mut kept = Vec::new();
        for segment in &wanted {
            match tried.get(&key(segment)) {
                Some(outcome) => count(&mut now, segment, outcome),
                None if segment.is_in_place() => kept.push(segment.place()),
                None => todo.push(segment),
            }
        }
        now.kept = kept.len() as u64;
        now.bytes_left = todo.iter().map(|segment| segment.bytes).sum();
        tally.change(|counts| *counts = now);
        clear_staging(&wanted);
        if todo.is_empty() {
            return sync_the_rest(kept, &wanted).await;
        }
        check_room(&todo)?;
        // The largest first, so that the pass does not end on one long download.
        todo.sort_by_key(|segment| std::cmp::Reverse(segment.bytes));
        let fetcher = &Fetcher::new(&cluster, settings, tally);
        let mut fetches = stream::iter(todo)
            .map(|segment| async move { (segment, fetcher.fetch(segment).await) })
            .buffer_unordered(parallel.max(1));
        while let Some((segment, outcome)) = fetches.next().await {
            let outcome = outcome?;
            tally.change(|now| {
                now.bytes_left -= segment.bytes;
                count(now, segment, &outcome);
            });
            tried.insert(key(segment), outcome);
        }
    }
}

/// A fetched segment is on the disk before it gets its name. That leaves the names, and what others have written.
async fn sync_the_rest(kept: Vec<PathBuf>, wanted: &[Wanted]) -> Result<(), Stop> {
    let tables = BTreeSet::from_iter(wanted.iter().map(|segment| segment.directory.clone()));
    let synced = tokio::task::spawn_blocking(move || {
        for segment in &kept {
            sync::tree(segment).map_err(|error| Stop::disk(segment, &error))?;
        }
        for table in tables.iter().filter(|table| table.exists()) {
            sync::with_parents(table).map_err(|error| Stop::disk(table, &error))?;
        }
        Ok(())
    });
    synced.await.map_err(|error| Stop::Passing(error.to_string()))?
}

fn count(tally: &mut Predownload, wanted: &Wanted, outcome: &Result<(), String>) {
    match outcome {
        Ok(()) => tally.fetched += 1,
        Err(_) if wanted.encrypted => tally.left_to_server += 1,
        Err(why) => {
            tally.failed += 1;
            let problem = format!("{} of {}: {}.", wanted.segment, wanted.table, why.trim_end_matches('.'));
            tally.problems.extend((tally.problems.len() < MOST_PROBLEMS).then_some(problem));
        }
    }
}

/// Removes what a killed run has left. No server ever does that in a tier's directory.
fn clear_staging(wanted: &[Wanted]) {
    for staging in BTreeSet::from_iter(wanted.iter().map(|segment| segment.directory.join(STAGING))) {
        let entries = fs::read_dir(&staging).into_iter().flatten().flatten();
        let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX));
        ours.for_each(|entry| _ = fs::remove_dir_all(entry.path()));
        _ = fs::remove_dir(staging);
    }
}

/// Recorded sizes are mostly those of compressed archives, so this refuses only what is sure not to fit.
fn check_room(todo: &[&Wanted]) -> Result<(), Stop> {
    let mut directories = BTreeMap::<&Path, u64>::new();
    todo.iter().for_each(|segment| *directories.entry(&segment.directory).or_default() += segment.bytes);
    let mut disks = HashMap::<u64, u64>::new();
    for (directory, size) in directories {
        let look = || {
            Ok((fs::create_dir_all(directory).and_then(|()| fs::metadata(directory))?.dev(), free_space(directory)?))
        };
        let (disk, free) = look().map_err(|error| Stop::disk(directory, &error))?;
        let needed = *disks.entry(disk).and_modify(|sum| *sum = sum.saturating_add(size)).or_insert(size);
        if needed > free {
            let place = directory.display();
            return Err(Stop::Lasting(format!(
                "The disk of {place} has {} free, and at least {} are needed.",
                bytes(free),
                bytes(needed)
            )));
        }
    }
    Ok(())
}

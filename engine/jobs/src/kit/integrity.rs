//! Reads a table's archives to their end, and holds its replicas to each other and to their records.

use std::{collections::HashSet, sync::Arc};

use decant_pinot::Pinot;
use decant_plan::{
    checks::answers::{PromisedTable, Replicas, SegmentReading},
    model::{
        Definition, Examination, Fault, Placement, Segment, SegmentFault, TableType,
        digest::{Recipe, Scope},
        split_table_name,
    },
    seen::{Seen, Unread},
};
use futures::{StreamExt, stream};

use super::{
    answers::{Half, Side},
    archives::{Archives, online_servers},
    definitions,
};
use crate::{Engine, Error, Result, Topic, now, runner::Meter};

const ARCHIVES_AT_ONCE: usize = 2;

/// What was found in one part of one segment.
type Verdict = Seen<Option<Fault>>;

/// For one half of a table.
pub(crate) struct Examiner<'a> {
    engine: &'a Engine,
    cluster: &'a str,
    /// With its type.
    table: &'a str,
    pinot: Arc<Pinot>,
    definition: Definition,
    kind: TableType,
    /// Counts the archives that are read.
    pub meter: Option<&'a Meter>,
}

/// A disturbance is worth repeating the whole look for. Any other error leaves only its own part unknown.
fn seen<T>(outcome: Result<T>) -> Result<Seen<T>> {
    match outcome {
        Err(error) if error.is_transient() || matches!(error, Error::Store(_)) => Err(error),
        other => Ok(other.map_err(Unread::from)),
    }
}

impl<'a> Examiner<'a> {
    pub async fn of(engine: &'a Engine, cluster: &'a str, table: &'a str) -> Result<Self> {
        let (raw, kind) = split_table_name(table);
        let pinot = engine.pinot(cluster).await?;
        let definition = definitions::read(&pinot, raw).await?;
        Ok(Self { engine, cluster, table, pinot, definition, kind: kind.unwrap_or(TableType::Offline), meter: None })
    }

    fn half(&self) -> Half<'_> {
        Half { pinot: &self.pinot, table: split_table_name(self.table).0, kind: self.kind, is_hybrid: false }
    }

    pub fn archives(&self) -> Archives<'_> {
        Archives::of(self.engine, &self.pinot, self.half().table, self.kind)
    }

    /// With their records as they are now.
    pub async fn finished(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Segment>> {
        let mut segments = self.half().segments().await?;
        segments.retain(|segment| segment.status.is_complete() && is_wanted(&segment.name));
        Ok(segments)
    }

    /// What seems wrong is looked at twice, since segments are pushed, moved and deleted meanwhile.
    pub async fn examine(&self, segments: &[Segment]) -> Result<Examination> {
        let mut found = self.look(segments).await?;
        let unread = found.unread_archives.iter().chain(&found.unread_replicas).map(|(segment, _)| segment);
        let doubtful: HashSet<String> =
            found.faults.iter().map(|fault| &fault.segment).chain(unread).cloned().collect();
        if !doubtful.is_empty() {
            let again = self.finished(|name| doubtful.contains(name)).await?;
            found = Examination { segments: found.segments, ..self.look(&again).await? };
        }
        let known = HashSet::<&String>::from_iter(found.faults.iter().map(|fault| &fault.segment));
        let sound = Vec::from_iter(segments.iter().filter(|segment| !known.contains(&segment.name)));
        let odd_winners = self.odd_winners(segments).await?.map(HashSet::<String>::from_iter);
        for segment in sound {
            let verdict = odd_winners.as_ref().map(|odd| odd.contains(&segment.name).then_some(Fault::OddWinners));
            note(&mut found.faults, &mut found.unread_replicas, segment, verdict.map_err(Unread::clone));
        }
        found.unread_replicas.sort();
        found.unread_replicas.dedup_by(|later, first| later.0 == first.0);
        Ok(found)
    }

    /// Keeps what was found, and shows it in the picture. Of other segments than `examined`, what was known stays.
    pub async fn publish(&self, found: &Examination, examined: Option<&HashSet<String>>) -> Result<()> {
        let store = &self.engine.store;
        let last = store.examination(self.cluster, self.table).await?;
        let mut known = last.unwrap_or_else(|| Examination { table: self.table.to_owned(), ..Examination::default() });
        known.update(found, |segment| examined.is_none_or(|names| names.contains(segment)));
        if examined.is_none() {
            known = Examination { faults: known.faults, ..found.clone() };
        }
        store.save_examination(self.cluster, &known).await?;
        self.engine.watcher(self.cluster).await?.show_faults(self.table, known.faults).await;
        self.engine.changes.announce(Topic::Table(self.cluster, self.table));
        Ok(())
    }

    async fn look(&self, segments: &[Segment]) -> Result<Examination> {
        let mut found = Examination {
            table: self.table.to_owned(),
            at: now(),
            segments: segments.len() as u64,
            ..Examination::default()
        };
        if segments.is_empty() {
            return Ok(found);
        }
        let elsewhere = self.pinot.stored_elsewhere(self.table).await?;
        self.meter.inspect(|meter| meter.add_items(found.segments));
        let looks =
            Vec::from_iter(segments.iter().map(|segment| self.archive(segment, elsewhere.contains(&segment.name))));
        let mut verdicts = stream::iter(looks).buffered(ARCHIVES_AT_ONCE);
        for segment in segments {
            let Some(verdict) = verdicts.next().await else { break };
            note(&mut found.faults, &mut found.unread_archives, segment, verdict?);
            self.meter.inspect(|meter| meter.finish_item(1));
        }
        for (segment, verdict) in segments.iter().zip(self.replicas(segments).await?) {
            note(&mut found.faults, &mut found.unread_replicas, segment, verdict);
        }
        Ok(found)
    }

    async fn archive(&self, segment: &Segment, is_elsewhere: bool) -> Result<Verdict> {
        let is_shallow =
            self.definition.configs.get(&self.kind).is_some_and(|config| config.shallow_source().is_some());
        let obstacle = match () {
            () if segment.crc.is_none() => "Its ZooKeeper metadata has no CRC, so its archive cannot be checked.",
            () if segment.encrypted => "Its archive is encrypted.",
            () if is_elsewhere || is_shallow => "Its archive lies outside the controller's deep store.",
            () => {
                let stored = seen(self.archives().stored(segment).await)?;
                return Ok(stored.map(|stored| stored.err().map(|problem| Fault::BadArchive { problem })));
            }
        };
        Ok(Err(Unread::because(obstacle)))
    }

    /// For whole rows.
    async fn recipe(&self) -> Result<Recipe> {
        let hash = self.pinot.hash_function(self.half().table, Scope::Stored(self.kind)).await?;
        let whole = PromisedTable { name: self.table.to_owned(), ..PromisedTable::default() };
        Ok(whole.recipes(&self.definition, hash).remove(0))
    }

    /// One for each segment.
    pub async fn replicas(&self, segments: &[Segment]) -> Result<Vec<Verdict>> {
        let half = self.half();
        half.await_last_commits().await?;
        let ideal = self.pinot.ideal_state(half.table, self.kind).await?;
        let view = self.pinot.external_view(half.table, self.kind).await?;
        let read = async { half.each_replica(segments, self.recipe().await?, &view).await };
        let reading = match seen(read.await)? {
            Ok(reading) => reading,
            Err(unread) => return Ok(vec![Err(unread); segments.len()]),
        };
        let mut verdicts = Vec::new();
        for segment in segments {
            verdicts.push(self.judge(segment, &reading.segments[&segment.name], &ideal, &view).await?);
        }
        Ok(verdicts)
    }

    async fn judge(
        &self,
        segment: &Segment,
        read: &SegmentReading,
        ideal: &Placement,
        view: &Placement,
    ) -> Result<Verdict> {
        let online = online_servers(view, &segment.name);
        let mut assigned = ideal.get(&segment.name).into_iter().flat_map(|servers| servers.keys());
        let absent = assigned.find(|server| !online.contains(server));
        let has_other_rows = segment.rows.is_some_and(|rows| rows != read.stored);
        let unread = |why: String| Ok(Err(Unread::because(why)));
        match read.replicas {
            _ if online.is_empty() => unread("No replica of it serves.".to_owned()),
            Replicas::Uneven | Replicas::Differ => Ok(Ok(Some(self.name_the_odd(segment, &online, view).await?))),
            _ if has_other_rows && read.stored == 0 => unread("Brokers send no query to it.".to_owned()),
            _ if has_other_rows => Ok(Ok(Some(self.name_the_odd(segment, &online, view).await?))),
            Replicas::Unnamed if online.len() > 1 && !self.have_like_files(segment, &online).await? => unread(
                "Brokers do not show that each replica answered, and their files are not known to be alike.".to_owned(),
            ),
            _ => absent.map_or(Ok(Ok(None)), |server| unread(format!("{server} does not serve its replica."))),
        }
    }

    async fn have_like_files(&self, segment: &Segment, servers: &[String]) -> Result<bool> {
        let mut fingerprints = Vec::new();
        for server in servers {
            // Decant may have no way to a server's own port.
            let Ok(replica) = self.archives().of_server(server, &segment.name).await else { return Ok(false) };
            fingerprints.push(replica.fingerprint().await?);
        }
        Ok(fingerprints.iter().all(|one| one.is_like(&fingerprints[0]) == Some(true)))
    }

    /// No query can choose a server, so their files are held to the archive.
    async fn name_the_odd(&self, segment: &Segment, servers: &[String], view: &Placement) -> Result<Fault> {
        let archives = self.archives();
        let truth = match seen(archives.stored(segment).await)? {
            Ok(Ok(archive)) => Some(archive.fingerprint().await?),
            _ => None,
        };
        let mut odd = Vec::new();
        // By what brokers count, for where the servers' files are out of reach.
        let mut most_rows = self.half().most_rows(&segment.name, &self.recipe().await?, view).await?;
        for server in servers {
            let Ok(replica) = archives.of_server(server, &segment.name).await else { continue };
            let fingerprint = replica.fingerprint().await?;
            let has_other_values = truth.as_ref().is_some_and(|truth| truth.is_like(&fingerprint) == Some(false));
            if has_other_values || segment.rows.is_some_and(|rows| replica.shape.rows != Some(rows)) {
                odd.push(server.clone());
            }
            most_rows = most_rows.max(replica.shape.rows.unwrap_or(0));
        }
        Ok(Fault::OddReplicas {
            servers: odd,
            surplus_rows: most_rows.saturating_sub(segment.rows.unwrap_or(most_rows)),
        })
    }

    async fn odd_winners(&self, segments: &[Segment]) -> Result<Seen<Vec<String>>> {
        if self.kind == TableType::Offline || segments.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let wanted = HashSet::<&str>::from_iter(segments.iter().map(|segment| &*segment.name));
        let mut side = Side::whole(&self.pinot, self.half().table, &self.definition);
        side.left_out =
            self.finished(|name| !wanted.contains(name)).await?.into_iter().map(|segment| segment.name).collect();
        seen(side.odd_winners().await)
    }
}

fn note(faults: &mut Vec<SegmentFault>, unread: &mut Vec<(String, String)>, segment: &Segment, verdict: Verdict) {
    match verdict {
        Ok(fault) => {
            faults.extend(fault.map(|fault| SegmentFault { segment: segment.name.clone(), crc: segment.crc, fault }))
        }
        Err(why) => unread.push((segment.name.clone(), why.reason)),
    }
}

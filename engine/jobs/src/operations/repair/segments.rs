//! The steps that mend brokers, records, archives and replicas. Each looks at its segment again before it acts.

use std::time::Duration;

use decant_pinot::{Archive, PinotError, Upload};
use decant_plan::{
    model::{Fault, ReplicaState, Segment},
    operations::repair::SomeReplicas,
    picture::Health,
    words::{self, count},
};
use tokio::time::Instant;

use super::Mender;
use crate::{
    Error, Result,
    kit::{
        archives::{LocalArchive, online_servers},
        integrity::Examiner,
        replicas,
        tables::TableState,
    },
};

const RESETS_AT_ONCE: usize = 20;
/// A replica that is in error this long after its reset has failed again. Its moment outside that state can be missed.
const RESET_SHOWS_WITHIN: Duration = Duration::from_secs(40);
const WAKE_HELIX_EVERY: Duration = Duration::from_secs(5);
const REFETCH_SHOWS_WITHIN: Duration = Duration::from_secs(60);
/// Slower than any download and load.
const BYTES_LOADED_A_SECOND: u64 = 2_000_000;

/// Absent if the server is no longer meant to have the segment.
fn state_of(state: &TableState, segment: &str, server: &str) -> Option<Option<ReplicaState>> {
    let layout = state.segments.layout();
    let at = layout.names().position(segment)?;
    let replica =
        layout.replicas(at).iter().find(|replica| layout.server(**replica) == server && replica.state.is_up())?;
    Some(state.segments.state_in_view(at, *replica))
}

impl Mender<'_> {
    pub(super) async fn examiner(&self) -> Result<Examiner<'_>> {
        Examiner::of(&self.job.engine, self.cluster, &self.remedies.table).await
    }

    /// The present records of those of these segments that the table still has.
    async fn records(&self, examiner: &Examiner<'_>, names: &[String]) -> Result<Vec<Segment>> {
        let names = std::collections::HashSet::<&str>::from_iter(names.iter().map(String::as_str));
        let records = examiner.finished(|name| names.contains(name)).await?;
        self.job.meter.begin("segment", 0, records.len() as u64, records.len() as u64);
        Ok(records)
    }

    pub(super) async fn assign_brokers(&self) -> Result<()> {
        self.pinot.assign_brokers(self.table, self.kind).await?;
        let mut waiting = self.job.waiting();
        while self.replica_states().await?.table.has(Health::NoBroker) {
            waiting.because("Waiting for a broker to take the table.".to_owned()).await?;
        }
        Ok(())
    }

    /// One segment first, then the others in waves.
    pub(super) async fn reset(&self, all: &[SomeReplicas]) -> Result<()> {
        let (canary, others) = all.split_at(all.len().min(1));
        for wave in canary.chunks(1).chain(others.chunks(RESETS_AT_ONCE)) {
            self.job.await_window().await;
            self.reset_wave(wave).await?;
        }
        Ok(())
    }

    async fn reset_wave(&self, wave: &[SomeReplicas]) -> Result<()> {
        let mut left =
            Vec::from_iter(wave.iter().flat_map(|some| some.servers.iter().map(|server| (&some.segment, server))));
        let state = self.replica_states().await?;
        for (segment, server) in &left {
            // A reset would take a replica that has recovered out of service.
            if state_of(&state, segment, server) == Some(Some(ReplicaState::Error)) {
                match self.pinot.reset_replica(&self.remedies.table, segment, server).await {
                    Err(PinotError::Status { message, .. }) if message.contains("pending message") => {}
                    outcome => outcome?,
                }
            }
        }
        let reset_at = Instant::now();
        let mut waiting = self.job.waiting();
        loop {
            let state = self.replica_states().await?;
            left.retain(|(segment, server)| {
                state_of(&state, segment, server).is_some_and(|found| !found.is_some_and(ReplicaState::is_up))
            });
            let Some((_, first_server)) = left.first() else { return Ok(()) };
            let failed = left
                .iter()
                .find(|(segment, server)| state_of(&state, segment, server) == Some(Some(ReplicaState::Error)));
            if let Some((segment, server)) = failed.filter(|_| reset_at.elapsed() >= RESET_SHOWS_WITHIN) {
                let title = format!("{segment} is in error again on {server}");
                return Err(self.give_up(&state, title, segment, std::slice::from_ref(*server)).await);
            }
            if waiting.time_to_ask(WAKE_HELIX_EVERY) {
                replicas::wake_helix(&self.pinot, first_server).await;
            }
            waiting
                .remaining(left.len() as u64)
                .because(format!("Waiting for {} to load.", count(left.len(), "replica")))
                .await?;
        }
    }

    /// A replica's files, if every replica that could be the segment has the same values.
    async fn undisputed_replica(&self, examiner: &Examiner<'_>, segment: &Segment) -> Result<LocalArchive> {
        let name = &segment.name;
        let mut copies = Vec::new();
        for server in online_servers(&self.pinot.external_view(self.table, self.kind).await?, name) {
            let replica = examiner.archives().of_server(&server, name).await?;
            copies.push((replica.fingerprint().await?, replica));
        }
        copies.retain(|(_, replica)| segment.crc.is_none() || segment.fits(&replica.shape));
        copies.sort_by_key(|(_, replica)| replica.shape.crc != segment.crc);
        let mut copies = copies.into_iter();
        let Some((values, first)) = copies.next() else {
            return Err(self
                .refuse(format!("No replica has {name}"), "None serves, or none is what its record describes.")
                .await);
        };
        // Consumers that built the segment by themselves state other CRCs, and can lay the same rows out differently.
        let differs = |(others, other): (_, LocalArchive)| {
            other.shape.rows != first.shape.rows
                || (other.shape.crc == first.shape.crc && values.is_like(&others) == Some(false))
        };
        if copies.any(differs) {
            return Err(self
                .refuse(format!("The replicas of {name} differ"), "So none is known to be the right one.")
                .await);
        }
        Ok(first)
    }

    /// Pinot takes the upload for a new segment, and leaves its replicas where they are.
    pub(super) async fn make_records(&self) -> Result<()> {
        let examiner = self.examiner().await?;
        for segment in self.records(&examiner, &self.remedies.unrecorded).await? {
            if segment.crc.is_none() {
                self.job.await_window().await;
                let replica = self.undisputed_replica(&examiner, &segment).await?;
                // The deep store's own file has no column that a server has filled in, so it stays if it is right.
                let described = Segment { crc: replica.shape.crc, rows: replica.shape.rows, ..segment };
                let archive = examiner.archives().stored(&described).await?.unwrap_or(replica);
                let upload = Upload { table: self.table, kind: self.kind, custom_map: None, replaces: None };
                self.pinot.upload(upload, Archive::from_file(&archive.file).await?).await?;
            }
            self.job.meter.finish_item(1);
        }
        Ok(())
    }

    pub(super) async fn refill(&self) -> Result<()> {
        let examiner = self.examiner().await?;
        let archives = examiner.archives();
        for segment in self.records(&examiner, &self.remedies.refills).await? {
            let name = &segment.name;
            if let (Err(_), Some(crc)) = (archives.stored(&segment).await?, segment.crc) {
                self.job.await_window().await;
                let file = archives.stating_crc(name, self.undisputed_replica(&examiner, &segment).await?, crc).await?;
                match self.pinot.forget_archive(&self.remedies.table, name, crc).await {
                    // So Pinot answers when the record has changed since it was read.
                    Err(error) if error.status() == Some(500) => return Err(Error::Interrupted(error.to_string())),
                    outcome => outcome?,
                }
                let upload = Upload {
                    table: self.table,
                    kind: self.kind,
                    custom_map: segment.custom_map.as_deref(),
                    replaces: Some(crc),
                };
                self.pinot.upload(upload, Archive::from_file(&file).await?).await?;
                if let Err(problem) = archives.stored(&Segment { only_on_servers: false, ..segment.clone() }).await? {
                    let title = format!("The archive of {name} {problem} after its upload");
                    return Err(self
                        .refuse(title, "The controller's log may say why its deep store did not keep the file.")
                        .await);
                }
            }
            self.job.meter.finish_item(1);
        }
        Ok(())
    }

    pub(super) async fn refetch(&self) -> Result<()> {
        let examiner = self.examiner().await?;
        let names = Vec::from_iter(self.remedies.refetches.iter().map(|some| some.segment.clone()));
        let planned: std::collections::HashMap<_, _> =
            self.remedies.refetches.iter().map(|some| (&some.segment, &some.servers)).collect();
        let mut allowance = self.remedies.surplus_rows;
        for segment in self.records(&examiner, &names).await? {
            let name = &segment.name;
            let look = async || Ok::<_, Error>(examiner.replicas(std::slice::from_ref(&segment)).await?.remove(0));
            // Once its replicas agree, there is nothing to replace. If that is unknown, the receipt says so.
            if let Ok(Some(Fault::OddReplicas { servers, surplus_rows })) = look().await? {
                let Some(rest) = allowance.checked_sub(surplus_rows) else {
                    let title =
                        format!("A replica of {name} has {} that the archive lacks", count(surplus_rows, "row"));
                    return Err(self.refuse(title, "The plan did not state that loss.").await);
                };
                allowance = rest;
                if let Err(problem) = examiner.archives().stored(&segment).await? {
                    return Err(self
                        .refuse(format!("The archive of {name} {problem}"), "So it must not replace a replica.")
                        .await);
                }
                self.job.await_window().await;
                let servers = planned.get(name).copied().filter(|_| servers.is_empty()).unwrap_or(&servers);
                for server in servers {
                    self.pinot.reload_replica(&self.remedies.table, name, server, true).await?;
                }
                let patience =
                    REFETCH_SHOWS_WITHIN + Duration::from_secs(segment.bytes.unwrap_or(0) / BYTES_LOADED_A_SECOND);
                let deadline = Instant::now() + patience;
                let mut waiting = self.job.waiting();
                while matches!(look().await?, Ok(Some(_))) {
                    if Instant::now() >= deadline {
                        let title =
                            format!("The replicas of {name} still differ after {} fetched it", words::list(servers));
                        return Err(self.give_up(&self.replica_states().await?, title, name, servers).await);
                    }
                    waiting.because(format!("Waiting for {} to fetch {name}.", words::list(servers))).await?;
                }
            }
            self.job.meter.finish_item(1);
        }
        Ok(())
    }

    pub(super) async fn discard(&self) -> Result<()> {
        let examiner = self.examiner().await?;
        for segment in self.records(&examiner, &self.remedies.discards).await? {
            let name = &segment.name;
            let has_archive = examiner.archives().stored(&segment).await?.is_ok();
            let segments = self.replica_states().await?.segments;
            let at = segments.layout().names().position(name);
            if has_archive || at.is_some_and(|at| segments.in_error(at).len() < segments.layout().replicas(at).len()) {
                return Err(self
                    .refuse(format!("{name} is not lost after all"), "Its archive or a replica has come back.")
                    .await);
            }
            self.pinot.delete_segment(self.table, self.kind, name, true).await?;
            self.job.meter.finish_item(1);
        }
        Ok(())
    }
}

//! The steps that stop and start consumers.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    checks::partitions::{ConsumerState, Partition},
    finding::{Code, Finding},
    model::LlcName,
    operations::repair::{RepairStep, SomeReplicas, growth, skipped_messages},
    picture::{Health, NEGLIGIBLE_LAG, Position},
    words::{self, count},
};

use super::Mender;
use crate::{
    Error, Result,
    kit::{consumers, tables::TableState},
};

/// Pinot runs one validation of a table at a time, and drops a request that comes meanwhile.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(15);

impl Mender<'_> {
    /// The partitions in which the job starts a consumer.
    pub(super) fn started_partitions(&self) -> Vec<u32> {
        let committed = self.remedies.commits.iter().filter_map(|name| Some(LlcName::parse(name)?.partition));
        self.remedies.restarts.iter().copied().chain(committed).collect()
    }

    /// Pinot starts every stopped partition of a table at once, so those that have stopped since the plan count too.
    pub(super) async fn skips_more_than_accepted(&self, step: &RepairStep) -> Result<Vec<Finding>> {
        let state = self.state().await?;
        let partitions = Partition::all(&state.segments);
        let is_reset =
            |partition: &Partition| self.remedies.resets.iter().any(|some| some.segment == partition.newest().name);
        let is_reread = |partition: &&Partition| match step {
            RepairStep::Reset(_) => {
                partition.newest().is_open && partition.state != ConsumerState::Running && is_reset(partition)
            }
            _ => partition.state.is_stopped() || partition.state == ConsumerState::Ended,
        };
        let mut reread = Vec::from_iter(partitions.iter().filter(is_reread).map(|partition| partition.id));
        if !matches!(step, RepairStep::Reset(_)) {
            reread.extend(
                self.remedies.restarts.iter().filter(|id| partitions.iter().all(|partition| partition.id != **id)),
            );
        }
        if reread.is_empty() {
            return Ok(Vec::new());
        }
        match self.watcher.read_stream(&state.table).await {
            Ok(stream) => {
                let skipped = skipped_messages(&state.segments, &stream, &reread);
                Ok(Vec::from_iter(growth(self.remedies.skipped_messages, skipped)))
            }
            Err(_) if self.remedies.is_stream_unknown => Ok(Vec::new()),
            Err(unread) => Err(Error::Interrupted(unread.reason)),
        }
    }

    pub(super) async fn pause(&self) -> Result<()> {
        consumers::pause(self.job, &self.pinot, self.table).await?;
        // A pauseless segment gets its archive later.
        let newest = Vec::from_iter(
            Partition::all(&self.state().await?.segments).iter().map(|partition| partition.newest().name.clone()),
        );
        consumers::commit(self.job, &self.pinot, self.table, &newest, slow_commit).await?;
        self.await_loading().await
    }

    pub(super) async fn resume(&self) -> Result<()> {
        if self.pinot.consumption(self.table).await?.paused {
            self.pinot.resume(self.table).await?;
        }
        self.restart().await
    }

    pub(super) async fn restart(&self) -> Result<()> {
        let state = self.state().await?;
        let partitions = Partition::all(&state.segments);
        let in_error = partitions.iter().filter(|partition| matches!(partition.state, ConsumerState::InError(_)));
        let in_error = in_error.filter(|partition| self.remedies.restarts.contains(&partition.id));
        self.reset(&Vec::from_iter(in_error.map(|partition| failed_replicas(&state, partition)))).await?;
        self.bring_up_consumers(&self.remedies.restarts).await
    }

    /// One partition first: a config that stops a new consumer would stop them all.
    pub(super) async fn commit(&self) -> Result<()> {
        let (canary, others) = self.remedies.commits.split_at(self.remedies.commits.len().min(1));
        for segments in [canary, others].into_iter().filter(|segments| !segments.is_empty()) {
            self.job.await_window().await;
            consumers::commit(self.job, &self.pinot, self.table, segments, slow_commit).await?;
            self.bring_up_consumers(&Vec::from_iter(
                segments.iter().filter_map(|name| Some(LlcName::parse(name)?.partition)),
            ))
            .await?;
        }
        Ok(())
    }

    /// Has Pinot make the segments that are missing. A partition gets one new segment, and never a second.
    async fn bring_up_consumers(&self, wanted: &[u32]) -> Result<()> {
        let mut waiting = self.job.waiting();
        let mut at_first = None;
        loop {
            let state = self.state().await?;
            if state.table.pause().is_some() {
                let title = format!("{} has been paused since the plan", self.remedies.table);
                return Err(self.refuse(title, "A repair leaves a paused table as it is.").await);
            }
            let partitions = BTreeMap::from_iter(Partition::all(&state.segments).into_iter().map(|one| (one.id, one)));
            let newest = |id: &u32| partitions.get(id).map(|partition| partition.newest().sequence);
            let at_first: &Vec<_> = at_first.get_or_insert_with(|| wanted.iter().map(newest).collect());
            let mut left = Vec::new();
            let mut lacks_segment = false;
            for (id, first) in wanted.iter().zip(at_first) {
                let partition = partitions.get(id);
                match partition.map(|partition| (&partition.state, partition)) {
                    Some((ConsumerState::Running, _)) => continue,
                    Some((ConsumerState::Starting | ConsumerState::HalfCommitted, _)) => {}
                    Some((ConsumerState::GaveUp, _)) if newest(id) == *first => lacks_segment = true,
                    Some((ConsumerState::Ended, _)) | None => lacks_segment = true,
                    Some((_, partition)) => {
                        let SomeReplicas { segment, servers } = failed_replicas(&state, partition);
                        return Err(self.give_up(&state, partition.text(), &segment, &servers).await);
                    }
                }
                left.push(id);
            }
            if left.is_empty() {
                return Ok(());
            }
            if lacks_segment && waiting.time_to_ask(ASK_AGAIN_AFTER) {
                // On a table that is not paused, this only runs the validation that makes missing segments.
                self.pinot.resume(self.table).await?;
            }
            let reason = format!("Waiting for a consumer on every replica of partition {}.", words::list(&left));
            waiting.remaining(left.len() as u64).because(reason).await?;
        }
    }

    /// Waits for the messages that were in the stream at the first look. What cannot be seen is left to the receipt.
    pub(super) async fn catch_up(&self) -> Result<()> {
        let started = self.started_partitions();
        let mut waiting = self.job.waiting();
        let mut goals = BTreeMap::new();
        loop {
            let state = self.replica_states().await?;
            let Ok(mut positions) = self.watcher.read_offsets(&state.table).await else { break };
            positions.retain(|position| started.contains(&position.partition));
            let mut behind = |position: &Position| {
                let goal = *goals.entry(position.partition).or_insert(position.latest?);
                Some(goal.saturating_sub(position.offset?)).filter(|behind| *behind >= NEGLIGIBLE_LAG)
            };
            let left: u64 = positions.iter().filter_map(&mut behind).sum();
            if left == 0 {
                break;
            }
            waiting.remaining(left).because(format!("Its replicas have {} to read.", count(left, "message"))).await?;
        }
        self.await_loading().await
    }

    /// A replica that did not consume a segment fetches it after its commit.
    async fn await_loading(&self) -> Result<()> {
        let mut waiting = self.job.waiting();
        loop {
            let left = self.replica_states().await?.segments.count(Health::Loading);
            if left == 0 {
                return Ok(());
            }
            waiting.remaining(left).because(format!("Waiting for {} to load.", count(left, "segment"))).await?;
        }
    }

    /// A dead segment holds no row, but it alone says where its partition stopped until it has a successor.
    pub(super) async fn sweep(&self) -> Result<()> {
        let state = self.state().await?;
        for segment in &state.table.ingestion.dead_segments {
            self.pinot.delete_segment(self.table, self.kind, segment, true).await?;
        }
        Ok(())
    }
}

fn slow_commit(left: &[String]) -> Finding {
    Finding::warning(
        Code::RepairSlowCommit,
        format!("{} {} not committed", words::list(left), words::agree(left.len(), "has", "have")),
    )
    .because("A large segment takes minutes to build. Otherwise the deep store may refuse it.")
    .remedy("Look at the logs of its server and the controller.")
}

fn failed_replicas(state: &TableState, partition: &Partition) -> SomeReplicas {
    let segment = partition.newest().name.clone();
    let at = state.segments.layout().names().position(&segment);
    let servers = at.map(|at| [state.segments.in_error(at), state.segments.switched_off(at)].concat());
    SomeReplicas { segment, servers: servers.unwrap_or_default() }
}

//! Turns off the settings by which the target refuses segments that the source serves, and turns them on again.

use decant_plan::{
    model::{TableConfig, TableType, UploadLimit},
    words,
};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{notes, run::CopyRun};
use crate::{Engine, Error, Job, Result, kit::definitions};

/// A limit that is off, and the value that it had.
#[derive(Serialize, Deserialize)]
pub(super) struct Lifted {
    kind: TableType,
    limit: UploadLimit,
    value: Value,
}

pub(super) struct Lifter<'a> {
    run: &'a CopyRun<'a>,
    /// Parallel uploads are refused together.
    turn: Mutex<()>,
}

impl<'a> Lifter<'a> {
    pub fn of(run: &'a CopyRun<'a>) -> Self {
        Self { run, turn: Mutex::new(()) }
    }

    /// Repeats an upload once for each limit that refuses it.
    pub async fn upload<'s>(&self, kind: TableType, upload: impl Fn() -> BoxFuture<'s, Result<()>>) -> Result<()> {
        let mut tried = Vec::new();
        loop {
            let outcome = upload().await;
            let Err(Error::Pinot(error)) = &outcome else { return outcome };
            let Some(limit) = error.upload_limit().filter(|limit| !tried.contains(limit)) else { return outcome };
            tried.push(limit);
            let _turn = self.turn.lock().await;
            lift(self.run, kind, limit).await?;
        }
    }
}

/// Over its quota, a table takes no anchor, and Pinot answers a request to resume by pausing it.
pub(super) async fn lift_quota_of_stream(run: &CopyRun<'_>) -> Result<()> {
    lift(run, TableType::Realtime, UploadLimit::StorageQuota).await
}

async fn lift(run: &CopyRun<'_>, kind: TableType, limit: UploadLimit) -> Result<()> {
    let configs = run.target.configs(run.name()).await?;
    let Some(value) = configs.get(&kind).and_then(|config| limit.in_force(config)) else { return Ok(()) };
    let mut lifted = run.journal.read(&notes::LIFTED).await?.unwrap_or_default();
    if lifted.iter().all(|earlier| (earlier.kind, earlier.limit) != (kind, limit)) {
        lifted.push(Lifted { kind, limit, value });
        run.journal.write(&notes::LIFTED, &lifted).await?;
    }
    run.edit_configs(|half, config| {
        if half == kind {
            limit.lift(config);
        }
        Ok(())
    })
    .await?;
    let table = kind.suffixed(run.name());
    run.job.event(format!("Turned {} of {table} off until the segments have arrived", limit.setting())).await
}

fn put_back_into(config: &mut TableConfig, kind: TableType, lifted: &[Lifted]) {
    for Lifted { limit, value, .. } in lifted.iter().filter(|lifted| lifted.kind == kind) {
        limit.put_back(config, value);
    }
}

fn settings(lifted: &[Lifted]) -> String {
    words::list(lifted.iter().map(|lifted| format!("{} = {}", lifted.limit.setting(), lifted.value)))
}

pub(super) async fn put_back(run: &CopyRun<'_>) -> Result<()> {
    let Some(lifted) = run.journal.read(&notes::LIFTED).await? else { return Ok(()) };
    run.edit_configs(|kind, config| {
        put_back_into(config, kind, &lifted);
        Ok(())
    })
    .await?;
    run.journal.forget(&notes::LIFTED).await?;
    run.job.event(format!("Put {} back", settings(&lifted))).await
}

/// For a job that has stopped. `copy_job` created the table. Returns what the operator must still do.
pub(super) async fn clean_up(
    engine: &Engine,
    job: &Job,
    copy_job: &str,
    cluster: &str,
    table: &str,
) -> Result<Option<String>> {
    let journal = engine.journal(&job.id);
    let Some(lifted) = journal.read(&notes::LIFTED).await? else { return Ok(None) };
    let created = engine.journal(copy_job).read(&notes::CREATED).await?.unwrap_or_default();
    let put_back = async {
        let pinot = engine.pinot(cluster).await?;
        let own_halves = created.still_there(&pinot.creation_times(table).await?);
        for (kind, live) in pinot.configs(table).await? {
            let mut config = live.clone();
            put_back_into(&mut config, kind, &lifted);
            if config != live && own_halves.contains_key(&kind) {
                definitions::expect_own_write(&journal, table, kind).await?;
                pinot.replace_config(table, &config).await?;
            }
        }
        journal.forget(&notes::LIFTED).await
    };
    // An error would keep the job from being cancelled while its target is down.
    let failure = put_back.await.err();
    Ok(failure.map(|error| format!("Set {} again for {table} on {cluster}. {error}", settings(&lifted))))
}

//! Uploads the saved archives. The table itself is the record of which have arrived, and nothing in it is overwritten.

use backon::Retryable;
use decant_pinot::{Archive, Upload};
use decant_plan::{
    finding::{Code, Finding},
    model::{Segment, TableType},
    operations::copy::backup::damaged_files,
    words::{self, count},
};

use super::{living, run::Recovery};
use crate::{
    Error, Result,
    kit::{archives::Archives, stores::Fault},
    operations::copy::{
        arrived::Arrived,
        backup::archive_fault,
        boundary,
        mover::{RETRIES, identity_on_target, may_pass, named, push},
        transfer::side_by_side,
    },
};

pub(super) async fn all(recovery: &Recovery<'_>) -> Result<()> {
    let Recovery { copy, detail, contents, .. } = recovery;
    let manifest = &contents.pinned;
    let arrived = Arrived::read(copy, manifest).await?;
    let mut in_the_way = Vec::from_iter(arrived.outdated(manifest).into_iter().map(|(_, segment)| segment.name));
    if !recovery.makes_a_table() {
        in_the_way = living::no_longer_lost(recovery).await?;
    }
    if !in_the_way.is_empty() {
        return Err(copy.job.halt(vec![table_changed(copy.name(), &in_the_way)]).await);
    }
    let todo = Vec::from_iter(manifest.by_half().filter(|(kind, segment)| !arrived.has(*kind, segment)));
    let total = manifest.all_segments().count() as u64;
    side_by_side(copy, total, &todo, |kind, segment| {
        let attempt = move || send(recovery, kind, segment);
        Box::pin(async move { named(segment, attempt.retry(RETRIES).when(may_pass).await) })
    })
    .await?;

    let left = Arrived::read(copy, manifest).await?.lacks(manifest).len();
    if left > 0 {
        return Err(Error::Interrupted(format!("The table does not list {} yet.", count(left, "uploaded segment"))));
    }
    if detail.creates.contains(&TableType::Offline) && contents.time_boundary.is_some() {
        boundary::set(copy, contents.time_boundary).await?;
    }
    if let Some(saved) = contents.move_watermark().filter(|_| detail.rewinds_moves(contents)) {
        copy.target.set_task_watermark(&saved.kind.suffixed(copy.name()), &saved.task, &saved.record).await?;
        copy.job.event(format!("Set the watermark of {} back to the snapshot's", saved.task)).await?;
    }
    copy.job.event(format!("The table has all {}", count(total, "recovered segment"))).await
}

fn table_changed(table: &str, segments: &[String]) -> Finding {
    Finding::blocker(Code::RecoverTableChanged, format!("{table} has changed since the plan"))
        .because(format!(
            "It has other segments in the place of {}, and Decant leaves those alone.",
            words::list(segments)
        ))
        .remedy("Plan the recovery again, which puts back only what is still lost.")
        .about(segments)
}

async fn send(recovery: &Recovery<'_>, kind: TableType, segment: &Segment) -> Result<()> {
    let Recovery { copy, contents, secrets, .. } = recovery;
    let engine = &copy.job.engine;
    let store = recovery.store()?;
    let name = &segment.name;
    let file = contents.file(kind, name).ok_or_else(|| Error::Failed(format!("There is no archive of {name}.")))?;
    // The file may have changed since it was inspected, so no byte reaches Pinot unchecked.
    let mut local = match store.download(&engine.spool, &file.path).await? {
        Some((local, sha256)) if sha256 == file.sha256 => local,
        found => {
            let fault = if found.is_some() { Fault::Damaged } else { Fault::Missing };
            let obstacle = damaged_files(&store.name, &[archive_fault(name, file, fault)]);
            return Err(copy.job.halt(Vec::from_iter(obstacle)).await);
        }
    };
    let custom_map = contents.custom_map(kind, name, secrets.as_ref());
    let upload = Upload { table: copy.name(), kind, custom_map: custom_map.as_deref(), replaces: None };
    if let Some(identity) = identity_on_target(segment, &upload) {
        local = Archives::of(engine, &copy.target, copy.name(), kind).with_identity(local, &identity).await?;
    }
    push(copy, name, Archive::from_file(&local).await?, upload).await
}

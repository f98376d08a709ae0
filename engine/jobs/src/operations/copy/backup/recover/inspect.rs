//! Reads every archive to its end before anything is written, and fixes what the recovery brings back.

use decant_plan::{
    operations::copy::{
        backup::{
            Contents, damaged_files,
            recover::{RecoverDetail, not_one_table},
        },
        undo::Creations,
    },
    words::count,
};
use futures::future::BoxFuture;

use super::{
    run::{CONTENTS, NEIGHBOURS, REPLACED, Recovery},
    source::read_deleted,
};
use crate::{
    Error, Result,
    kit::stores::SnapshotStore,
    operations::copy::{
        backup::{a_few_at_once, archive_fault, read_contents},
        notes,
    },
    runner::JobContext,
};

pub(super) async fn everything(job: &JobContext, detail: &RecoverDetail) -> Result<()> {
    let contents = match read(job, detail).await? {
        Ok(contents) => contents,
        Err(faults) => {
            let obstacle = damaged_files(detail.store.as_deref().unwrap_or_default(), &faults);
            return Err(job.halt(Vec::from_iter(obstacle)).await);
        }
    };
    if let Some(obstacle) = not_one_table(&contents).filter(|_| detail.snapshot.is_none()) {
        return Err(job.halt(vec![obstacle]).await);
    }
    job.journal.write(&CONTENTS, &contents).await?;
    if detail.creates.is_empty() {
        // The steps of a copy tell their table from a later one of its name by this note.
        job.journal.write(&notes::CREATED, &Creations { schema: false, tables: detail.living.clone() }).await?;
    }
    let copy = Recovery::load(job, detail).await?.copy;
    copy.keep_manifest(&contents.pinned.starting_at(&copy.intent.start_offsets)).await?;
    job.event(format!("Found {} whole", count(contents.amount().segments, "archive"))).await
}

/// The inner error says what is wrong with each file.
async fn read(job: &JobContext, detail: &RecoverDetail) -> Result<Result<Contents, Vec<String>>> {
    let store = detail.store.as_deref();
    let (contents, faults) = match (&detail.snapshot, &detail.last_seen) {
        (Some(manifest), _) => {
            let store = job.engine.snapshot_store(store.unwrap_or_default())?;
            let contents = match read_contents(store, manifest).await? {
                Ok(contents) => planned_part(job, contents, detail).await?,
                Err(fault) => return Ok(Err(vec![fault])),
            };
            let faults = faults_of(job, store, &contents).await?;
            (contents, faults)
        }
        (None, Some(definition)) => {
            let found = read_deleted(&job.engine, &job.intent().await?, definition, &detail.deleted_files).await?;
            job.journal.write(&REPLACED, &found.replaced).await?;
            (planned_part(job, found.contents, detail).await?, found.faults)
        }
        (None, None) => return Err(Error::Failed("The plan has nothing to recover from.".to_owned())),
    };
    Ok(if faults.is_empty() { Ok(contents) } else { Err(faults) })
}

async fn planned_part(job: &JobContext, mut contents: Contents, detail: &RecoverDetail) -> Result<Contents> {
    if detail.creates.is_empty() {
        let others =
            contents.pinned.by_half().filter(|(kind, segment)| !detail.lost.contains(&(*kind, segment.name.clone())));
        let others = others.map(|(_, segment)| (segment.name.clone(), segment.crc)).collect();
        job.journal.write(&NEIGHBOURS, &others).await?;
        contents.keep_segments(&detail.lost);
    } else {
        contents.keep_halves(&detail.creates);
    }
    Ok(contents)
}

async fn faults_of(job: &JobContext, store: &SnapshotStore, contents: &Contents) -> Result<Vec<String>> {
    let amount = contents.amount();
    job.meter.begin("archive", 0, amount.segments, amount.bytes);
    let mut reads: Vec<BoxFuture<Result<Option<String>>>> = Vec::new();
    for (segment, file) in contents.files() {
        reads.push(Box::pin(async move {
            let fault = store.fault_of(file).await?;
            job.meter.finish_item(file.bytes);
            Ok(fault.map(|fault| archive_fault(segment, file, fault)))
        }));
    }
    let mut faults = Vec::from_iter(a_few_at_once(reads).await?.into_iter().flatten());
    faults.sort();
    Ok(faults)
}

//! Backups, restores and retention.

use chrono::TimeDelta;

use super::*;
use crate::{AuditFilter, DataDirectory, Retention};

#[tokio::test]
async fn a_backup_of_a_running_engine_restores_with_its_open_jobs_paused() {
    let folder = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.hang_at = Some("second"));
    let [path, backup, damaged] = ["data", "backup", "damaged"].map(|name| folder.path().join(name));
    let engine = open(&path, &script).await.unwrap();
    let data = DataDirectory::new(&path);
    let id = run(&engine, "a").await.unwrap().id;
    let other = run(&engine, "other").await.unwrap().id;
    while script.calls().iter().filter(|step| *step == "second").count() < 2 {
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    data.back_up(&backup).await.unwrap();
    assert!(data.back_up(&backup).await.unwrap_err().to_string().contains("exists already"));
    assert!(data.restore(&backup, None).await.unwrap_err().to_string().contains("Another Decant"));
    let later = run(&engine, "b").await.unwrap().id;
    engine.close().await;
    drop(engine);

    let whole = std::fs::read(&backup).unwrap();
    for bytes in [&whole[..whole.len() / 2], b"", b"not a database"] {
        std::fs::write(&damaged, bytes).unwrap();
        assert!(data.restore(&damaged, None).await.unwrap_err().to_string().contains("damaged, or not a backup"));
    }
    assert!(!DataDirectory::new(folder.path().join("keyless")).restore(&backup, None).await.unwrap().key_fits);
    let restored = data.restore(&backup, None).await.unwrap();
    assert_eq!((restored.paused, restored.key_fits), (vec![other.clone(), id.clone()], true));
    let previous = crate::store::Store::open(&restored.previous.unwrap().join("decant.sqlite")).await.unwrap();
    assert!(previous.job(&later).await.unwrap().is_some(), "what a restore replaces is kept");

    let after = Scripted::with(|_| {});
    let engine = open(&path, &after).await.unwrap();
    assert!(engine.job(&later).await.is_err() && engine.job(&id).await.unwrap().state == JobState::Paused);
    engine.resume(&caller(), &id).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
    assert_eq!(after.calls(), ["second", "verify"]);
    engine.cancel(&caller(), &other).await.unwrap();
    assert_eq!(after.script().clean_ups, [Exit::Cancelled], "Pinot is told, as the restore could not tell it");
}

#[tokio::test]
async fn a_database_of_a_newer_release_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    open(data.path(), &script).await.unwrap().close().await;
    let file = sqlx::sqlite::SqliteConnectOptions::new().filename(data.path().join("decant.sqlite"));
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (999, '', 1, x'', 0)";
    sqlx::query(newer).execute(&sqlx::SqlitePool::connect_with(file).await.unwrap()).await.unwrap();
    assert!(open(data.path(), &script).await.is_err_and(|error| error.to_string().contains("newer release")));
}

#[tokio::test]
async fn retention_removes_only_what_has_ended_long_enough_ago() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = open(data.path(), &script).await.unwrap();
    let done = ended(&engine, &run(&engine, "a").await.unwrap().id).await;
    engine.share(&caller(), &done.id, None).await.unwrap();
    script.script().hang_at = Some("first");
    let running = run(&engine, "b").await.unwrap();
    let retention = Retention { history: Some(TimeDelta::days(7)), audit: Some(TimeDelta::days(30)) };
    let left_after = async |days| {
        retention.apply(&engine.store, crate::now() + TimeDelta::days(days)).await.unwrap();
        let audited = !engine.audit(&caller(), &AuditFilter::default()).await.unwrap().is_empty();
        [
            engine.plan(&done.plan_id).await.is_ok(),
            engine.job(&done.id).await.is_ok(),
            engine.job(&running.id).await.is_ok(),
            audited,
        ]
    };
    assert_eq!(left_after(6).await, [true; 4]);
    assert_eq!(left_after(8).await, [false, false, true, true]);
    assert_eq!(left_after(31).await, [false, false, true, false]);
}

#[tokio::test]
async fn a_note_that_grows_is_gathered_in_order_and_forgotten_whole() {
    let folder = tempfile::tempdir().unwrap();
    let engine = open(folder.path(), &Scripted::with(|_| {})).await.unwrap();
    let journal = engine.journal(&run(&engine, "a").await.unwrap().id);
    let [note, other] = ["pins of t", "pins of t 2"].map(crate::runner::Note::<Vec<u32>>::named);
    journal.write(&note, &vec![0]).await.unwrap();
    journal.append(&other, &vec![99]).await.unwrap();
    for number in 1..12 {
        journal.append(&note, &vec![number]).await.unwrap();
    }
    assert_eq!(journal.gathered(&note).await.unwrap(), Vec::from_iter(0..12));
    journal.forget(&note).await.unwrap();
    assert_eq!([journal.gathered(&note).await.unwrap(), journal.gathered(&other).await.unwrap()], [vec![], vec![99]]);
}

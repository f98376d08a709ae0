//! What the runner guarantees for every operation.

use sqlx::{SqlitePool, sqlite::SqliteConnectOptions};

use super::*;
use crate::Cluster;

#[tokio::test]
async fn a_precondition_comes_before_every_attempt_and_keeps_the_step_from_running() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|script| script.hang_at = Some("second"));
    let engine = open(data.path(), &script).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    script.reached("second").await;
    engine.pause(&caller(), &id).await.unwrap();

    script.script().is_unsafe = true;
    script.script().hang_at = None;
    engine.resume(&caller(), &id).await.unwrap();
    let job = ended(&engine, &id).await;
    assert_eq!((job.state, job.message.as_deref()), (JobState::Failed, Some("5 rows are only here.")));
    assert_eq!(job.obstacles().count(), 1);
    assert_eq!(script.calls(), ["first", "second"]);

    *script.script() = Script { errors: vec![Error::Interrupted("Later.".into())], ..Script::default() };
    engine.resume(&caller(), &id).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
    assert_eq!(script.script().preconditions, 2, "the repeat is checked too");
}

#[tokio::test]
async fn every_exit_short_of_verified_cleans_up_and_keeps_the_evidence() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = open(data.path(), &script).await.unwrap();
    let cases = [
        (Script::default(), None),
        (
            Script { errors: vec![Error::Failed("No progress for 30 min.".into())], ..Script::default() },
            Some(Exit::Failed),
        ),
        (Script { is_unsafe: true, ..Script::default() }, Some(Exit::Failed)),
        (Script { panic_at: Some("second"), ..Script::default() }, Some(Exit::Failed)),
        (Script { outcome: Some(Outcome::Failed), ..Script::default() }, Some(Exit::Failed)),
        (Script { outcome: Some(Outcome::Unknown), ..Script::default() }, Some(Exit::Unverified)),
        (Script { hang_at: Some("second"), ..Script::default() }, Some(Exit::Paused)),
        (Script { hang_at: Some("second"), ..Script::default() }, Some(Exit::Cancelled)),
    ];
    for (table, (case, exit)) in cases.into_iter().enumerate() {
        *script.script() = case;
        let job = run(&engine, &table.to_string()).await.unwrap();
        if matches!(exit, Some(Exit::Paused | Exit::Cancelled)) {
            script.reached("second").await;
        }
        match exit {
            Some(Exit::Paused) => engine.pause(&caller(), &job.id).await.unwrap(),
            Some(Exit::Cancelled) => engine.cancel(&caller(), &job.id).await.unwrap(),
            _ => ended(&engine, &job.id).await,
        };
        // The job's task has this lock until it has done its last.
        drop(engine.drivers.lock(&job.plan_id).await);
        assert_eq!(script.script().clean_ups, Vec::from_iter(exit));
        assert_eq!(engine.journal(&job.id).read(&TARGET).await.unwrap().is_some(), exit.is_some(), "{exit:?}");
    }
}

#[tokio::test]
async fn a_slow_cancel_holds_up_no_other_job() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|script| script.hang_at = Some("first"));
    let engine = open(data.path(), &script).await.unwrap();
    let slow = run(&engine, "a").await.unwrap().id;
    script.reached("first").await;
    script.script().slow_clean_up = true;
    let operator = caller();
    let cancelling = engine.cancel(&operator, &slow);
    let meanwhile = async {
        until(async || !script.script().clean_ups.is_empty()).await;
        script.script().hang_at = None;
        let other = run(&engine, "b").await.unwrap();
        assert_eq!(ended(&engine, &other.id).await.state, JobState::Verified);
        assert!(engine.job(&slow).await.unwrap().state.is_open());
        script.script().slow_clean_up = false;
    };
    let (cancelled, ()) = tokio::join!(cancelling, meanwhile);
    assert_eq!(cancelled.unwrap().state, JobState::Cancelled);
}

#[tokio::test]
async fn a_remedy_runs_only_while_its_job_has_its_locks() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|script| script.is_unsafe = true);
    let engine = open(data.path(), &script).await.unwrap();
    let failed = ended(&engine, &run(&engine, "a").await.unwrap().id).await.id;

    script.script().hang_at = Some("first");
    let rival = run(&engine, "a").await.unwrap().id;
    let refusal = engine.remedy(&caller(), &failed, "mend").await.unwrap_err();
    assert!(refusal.to_string().starts_with(&format!("Job {rival} is using")), "{refusal}");
    assert_eq!(script.script().remedies, 0);
    engine.cancel(&caller(), &rival).await.unwrap();

    script.script().errors = vec![Error::Failed("No.".into())];
    assert!(engine.remedy(&caller(), &failed, "mend").await.is_err());
    let rival = run(&engine, "a").await.expect("a remedy that fails gives the locks up again").id;
    engine.cancel(&caller(), &rival).await.unwrap();

    script.script().calls.clear();
    script.script().hang_at = Some("remedy");
    let meanwhile = async {
        script.reached("remedy").await;
        assert!(run(&engine, "a").await.is_err());
        script.script().hang_at = None;
    };
    let operator = caller();
    tokio::join!(engine.remedy(&operator, &failed, "mend"), meanwhile).0.unwrap();
    assert_eq!(ended(&engine, &failed).await.state, JobState::Verified);
}

#[tokio::test]
async fn a_job_whose_end_cannot_be_stored_says_so_and_ends_once_it_can() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|script| script.hang_at = Some("first"));
    let engine = open(data.path(), &script).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    script.reached("first").await;
    let database = SqliteConnectOptions::new().filename(data.path().join("decant.sqlite"));
    let database = SqlitePool::connect_with(database).await.unwrap();
    let fill = "CREATE TRIGGER full_jobs BEFORE UPDATE ON jobs BEGIN SELECT RAISE(FAIL, 'disk is full'); END;
                CREATE TRIGGER full_steps BEFORE UPDATE ON steps BEGIN SELECT RAISE(FAIL, 'disk is full'); END";
    sqlx::raw_sql(fill).execute(&database).await.unwrap();

    assert!(engine.pause(&caller(), &id).await.is_err());
    script.script().hang_at = None;
    until(async || engine.job(&id).await.unwrap().state == JobState::Stalled).await;
    assert!(engine.job(&id).await.unwrap().message.unwrap().contains("disk is full"));
    assert_eq!(engine.count_jobs(JobState::Running).await.unwrap(), 0);
    assert!(!engine.is_ready().await);

    sqlx::raw_sql("DROP TRIGGER full_jobs; DROP TRIGGER full_steps").execute(&database).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Failed);
    engine.resume(&caller(), &id).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
    assert!(engine.is_ready().await);
}

#[tokio::test]
async fn no_step_is_taken_while_the_picture_is_loading() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = open(data.path(), &script).await.unwrap();
    let silent_controller = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let controller = format!("http://{}", silent_controller.local_addr().unwrap());
    let east = Cluster { name: "east".to_owned(), controllers: vec![controller], ..Cluster::default() };
    engine.store.save_cluster(&east, None).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    until(async || engine.job(&id).await.unwrap().message.as_deref() == Some("Reading the state of east.")).await;
    assert!(script.calls().is_empty());

    drop(silent_controller);
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
}

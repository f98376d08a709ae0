//! Who may do what to a job, and who hears of it.

use super::*;
use crate::{AlertKind, AuditFilter, Cluster, Mode};

fn person(name: &str, role: &str) -> Caller {
    Caller { name: name.to_owned(), door: Channel::Api, role: role.parse().unwrap() }
}

async fn with_east(data: &Path, script: &Arc<Scripted>, mode: Mode) -> Arc<Engine> {
    let engine = open(data, script).await.unwrap();
    engine.store.save_cluster(&Cluster { name: "east".to_owned(), mode, ..Cluster::default() }, None).await.unwrap();
    engine
}

#[tokio::test]
async fn an_operator_of_another_cluster_can_do_nothing_with_a_plan_or_its_job() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.hang_at = Some("first"));
    let engine = open(data.path(), &script).await.unwrap();
    let job = run(&engine, "a").await.unwrap();
    let link = engine.share(&caller(), &job.id, None).await.unwrap().0;
    for other in [person("other", "operator:west"), person("other", "viewer")] {
        let refusals = [
            engine.make_plan(&other, "scripted", json!({})).await.err(),
            engine.plan_again(&other, &job.plan_id).await.err(),
            engine.start(&other, &job.plan_id, &Consent::default()).await.err(),
            engine.ask_for_approval(&other, &job.plan_id).await.err(),
            engine.approve(&other, &job.plan_id).await.err(),
            engine.decline(&other, &job.plan_id).await.err(),
            engine.pause(&other, &job.id).await.err(),
            engine.resume(&other, &job.id).await.err(),
            engine.remedy(&other, &job.id, "any").await.err(),
            engine.cancel(&other, &job.id).await.err(),
            engine.share(&other, &job.id, None).await.err(),
            engine.revoke_share(&other, &link.id).await.err(),
        ];
        assert!(refusals.iter().all(|refusal| matches!(refusal, Some(Error::Forbidden(_)))), "{refusals:#?}");
    }
    assert_eq!(engine.cancel(&person("own", "operator:EAST"), &job.id).await.unwrap().state, JobState::Cancelled);
}

#[tokio::test]
async fn a_protected_cluster_takes_two_people_for_each_plan() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = with_east(data.path(), &script, Mode::Protected).await;
    engine.store.set_webhooks(&["chat".to_owned()]).await.unwrap();
    let first = person("first", "admin");
    let second = person("second", "operator:east");
    let starts = async |plan: &str| engine.start(&first, plan, &Consent::default()).await;
    let plan = engine.make_plan(&first, "scripted", json!({})).await.unwrap().id;
    assert!(starts(&plan).await.is_err() && engine.approve(&second, &plan).await.is_err());
    engine.ask_for_approval(&first, &plan).await.unwrap();
    assert!(engine.approve(&person("FIRST", "admin"), &plan).await.is_err() && starts(&plan).await.is_err());
    engine.approve(&second, &plan).await.unwrap();
    let twin = engine.plan_again(&first, &plan).await.unwrap().id;
    assert!(matches!(starts(&twin).await, Err(Error::Blocked(_))), "an approval covers one plan");

    script.script().config = json!({"changed": true});
    assert!(matches!(starts(&plan).await, Err(Error::Stale(_))), "and only while that fits the cluster");
    script.script().config = Value::Null;
    let job = starts(&plan).await.unwrap();
    assert_eq!(ended(&engine, &job.id).await.state, JobState::Verified);

    for event in [AlertKind::ApprovalWanted, AlertKind::Verified] {
        let (number, alert) = engine.next_alert("chat").await.unwrap();
        assert_eq!((alert.event, json!(alert)["plan"].take()), (event, json!(plan)));
        engine.finish_alert("chat", number).await.unwrap();
    }
    let entries = engine.audit(&first, &AuditFilter::default()).await.unwrap();
    let story = Vec::from_iter(entries.iter().rev().map(|entry| format!("{} {:?}", entry.who, entry.action)));
    assert_eq!(story, ["first Planned", "first Asked", "second Approved", "first Planned", "first Started"]);
}

#[tokio::test]
async fn a_withdrawn_approval_no_longer_counts() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = with_east(data.path(), &script, Mode::Protected).await;
    let first = person("first", "operator");
    let plan = engine.make_plan(&first, "scripted", json!({})).await.unwrap().id;
    engine.ask_for_approval(&first, &plan).await.unwrap();
    assert_eq!(engine.plans_awaiting_approval().await.unwrap().len(), 1);
    engine.approve(&person("second", "operator"), &plan).await.unwrap();
    assert_eq!(engine.plans_awaiting_approval().await.unwrap(), []);
    engine.decline(&person("second", "operator"), &plan).await.unwrap();
    assert!(matches!(engine.start(&first, &plan, &Consent::default()).await, Err(Error::Blocked(_))));
}

#[tokio::test]
async fn a_failure_raises_an_alert_that_outlives_the_process() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.errors = vec![Error::Failed("No.".into())]);
    let start = async || {
        let settings =
            EngineSettings { data: data.path().to_owned(), webhooks: vec!["chat".to_owned()], ..Default::default() };
        Engine::with_operations(settings, vec![Arc::new(Erased(script.clone()))]).await.unwrap()
    };
    let engine = start().await;
    let job = ended(&engine, &run(&engine, "a").await.unwrap().id).await;
    engine.next_alert("chat").await.unwrap();
    kill(engine).await;
    let alert = start().await.next_alert("chat").await.unwrap().1;
    assert_eq!(
        (alert.event, &json!(alert)["job"], alert.message.as_deref()),
        (AlertKind::Failed, &json!(job.id), Some("No."))
    );
}

#[tokio::test]
async fn planning_does_not_begin_on_a_cluster_of_others() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = open(data.path(), &script).await.unwrap();
    let job = run(&engine, "a").await.unwrap().id;
    let planned = script.script().plans;
    for intent in [json!({"cluster": "east"}), json!({"cluster": " East"}), json!({"job": job})] {
        assert!(engine.make_plan(&person("other", "operator:west"), "scripted", intent).await.is_err());
    }
    assert_eq!(script.script().plans, planned);
}

#[tokio::test]
async fn only_an_approved_job_can_be_tried_again_on_a_protected_cluster() {
    let failure = || Error::Failed("No.".into());
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.errors = vec![failure(), failure()]);
    let engine = with_east(data.path(), &script, Mode::Normal).await;
    let first = person("first", "admin");
    let earlier = ended(&engine, &run(&engine, "a").await.unwrap().id).await;
    engine.set_mode(&first, "east", Mode::Protected).await.unwrap();
    assert!(engine.resume(&first, &earlier.id).await.unwrap_err().to_string().contains("nobody has approved"));

    let plan = engine.plan_again(&first, &earlier.plan_id).await.unwrap().id;
    engine.ask_for_approval(&first, &plan).await.unwrap();
    engine.approve(&person("second", "operator"), &plan).await.unwrap();
    let job = ended(&engine, &engine.start(&first, &plan, &Consent::default()).await.unwrap().id).await;
    assert_eq!(job.state, JobState::Failed);
    engine.resume(&first, &job.id).await.unwrap();
    assert_eq!(ended(&engine, &job.id).await.state, JobState::Verified);
}

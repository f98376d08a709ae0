//! Puts back the servers that a job has taken out and not restarted. The others would give short answers.

use decant_plan::{
    model::{Process, Role, Succession},
    operations::restart::{Phase, RestartDetail, RestartProgress, Turn},
    words::{self, agree, count},
};

use super::turns::Turns;
use crate::{
    Engine, Job, Result, Topic,
    job::Report,
    kit::{insist, instances::Server},
    runner::Exit,
    watcher::{Fresh, Watcher},
};

/// Returns what the operator must still see to.
pub(super) async fn after(exit: Exit, engine: &Engine, job: &Job, detail: &RestartDetail) -> Result<Option<String>> {
    let put_back = || async {
        let mut turns = Turns::read(engine.journal(&job.id), detail).await?;
        let back = put_back_untouched(&*engine.watcher(&detail.intent.cluster).await?, &mut turns, detail).await?;
        if !back.is_empty() {
            engine.store.add_event(&job.id, &format!("Put {} back in routing", words::list(back))).await?;
        }
        Ok(())
    };
    let outcome = match exit {
        Exit::Paused | Exit::Cancelled => Ok(put_back().await?),
        Exit::Failed | Exit::Unverified => insist(put_back).await,
    };
    let progress = Turns::read(engine.journal(&job.id), detail).await?.progress();
    let report =
        Report { obstacles: job.obstacles().cloned().collect(), detail: Some(serde_json::to_value(&progress)?) };
    engine.store.set_report(&job.id, &report).await?;
    engine.changes.announce(Topic::Job(&job.id));
    Ok(still_held(&progress).map(|text| outcome.err().map_or(text.clone(), |error| format!("{text} {error}"))))
}

/// Returns the servers that are back in routing.
pub(super) async fn put_back_untouched(
    watcher: &Watcher,
    turns: &mut Turns,
    detail: &RestartDetail,
) -> Result<Vec<String>> {
    let mut back = Vec::new();
    let mut untouched = turns.progress().at_work;
    untouched.retain(|id| turns.of(id).is_untouched());
    if untouched.iter().all(|id| Role::of(id) != Role::Server) {
        return Ok(back);
    }
    let picture = watcher.look(Fresh::States).await?.picture;
    for instance in untouched.iter().filter_map(|id| picture.instances.get(id)) {
        let server = Server { watcher, id: &instance.id };
        let turn = turns.of(server.id);
        let now = watcher.pinot().process(watcher.helix_name().await?, instance).await?;
        // ZooKeeper keeps a killed server's session for 30 s, so its own port is asked too, if that has ever answered.
        let is_up = turn.old.started.is_none() || server.is_ready(&picture).await == Ok(true);
        let is_same = now.succeeds(&Process { pod: None, ..turn.old }) == Succession::Same;
        if !is_up || !is_same || instance.shutdown_in_progress {
            continue;
        }
        // One that somebody else had taken out stays as it was found.
        if !detail.exposure.unrouted.contains(&instance.id) {
            server.disable_queries(false).await?;
            back.push(instance.id.clone());
        }
        turns.set(server.id, Turn::default()).await?;
    }
    watcher.look(Fresh::States).await?;
    Ok(back)
}

fn still_held(progress: &RestartProgress) -> Option<String> {
    let held = Vec::from_iter(progress.turns.iter().filter(|(id, turn)| turn.holds(id)).map(|(id, _)| id));
    let (stays, it) = (agree(held.len(), "stays", "stay"), agree(held.len(), "it", "them"));
    let how = format!("Resume the job, or put {it} back from the cluster's overview.");
    (!held.is_empty())
        .then(|| format!("{} {stays} out of routing, so that no answer is short. {how}", words::list(held)))
}

pub(super) fn left_behind(job: &Job) -> String {
    let progress = job.detail::<RestartProgress>().unwrap_or_default();
    let done = progress.turns.values().filter(|turn| turn.phase == Phase::Done).count();
    let mut text = match done {
        0 => "No instance has finished its turn.".to_owned(),
        _ => format!("{} had {} turn.", count(done, "instance"), agree(done, "its", "their")),
    };
    if job.state.is_active() && progress.turns.iter().any(|(id, turn)| turn.holds(id) && turn.is_untouched()) {
        text += " A server that has not begun to stop goes back in routing.";
    }
    let restarting = progress.turns.into_iter().filter(|(_, turn)| !turn.is_untouched()).collect();
    let held = still_held(&RestartProgress { turns: restarting, ..RestartProgress::default() });
    held.into_iter().fold(text, |text, held| format!("{text} {held}"))
}

//! Starts the work that a table has opted in to: within its maintenance window, or at once if it is urgent.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use chrono::TimeDelta;
use decant_plan::{Time, finding::Level, model::split_table_name, review::Lock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Caller, Channel, Consent, Engine, Error, JobFilter, JobState, Result, Topic, now, schedule::Window};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Within a window, a table is asked this often whether anything has become due.
const ASK_EVERY_SECONDS: i64 = 600;
/// Urgent work is planned for a table at most once in this time, so a remedy that does not last is not repeated for ever.
const URGENT_EVERY: TimeDelta = TimeDelta::hours(1);
const URGENT_AT_ONCE: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routine {
    pub cluster: String,
    /// With its type.
    pub table: String,
    pub window: Option<Window>,
    /// The operations that may start by themselves.
    pub automatic: BTreeSet<String>,
    /// For each of those, its latest plan.
    pub plans: BTreeMap<String, String>,
}

impl Engine {
    pub async fn routine(&self, cluster: &str, table: &str) -> Result<Routine> {
        let saved = self
            .store
            .routines()
            .await?
            .into_iter()
            .find(|routine| routine.cluster == cluster && routine.table == table);
        Ok(saved.unwrap_or_else(|| Routine {
            cluster: cluster.to_owned(),
            table: table.to_owned(),
            ..Routine::default()
        }))
    }

    /// Sets the window, unless that is `None`, and whether `operation` starts by itself. A blank window is none.
    pub async fn set_routine(
        &self,
        caller: &Caller,
        cluster: &str,
        table: &str,
        window: Option<&str>,
        operation: &str,
        automatic: bool,
    ) -> Result<Routine> {
        caller.require_operator(&[cluster])?;
        let cluster_view = self.cluster_view(cluster, None).await?.known()?;
        let mut routine = self
            .routine(&cluster_view.cluster, &cluster_view.picture.one_table(table).map_err(Error::NotFound)?.name)
            .await?;
        if let Some(text) = window.map(str::trim) {
            routine.window = (!text.is_empty()).then(|| text.parse()).transpose().map_err(Error::Invalid)?;
        }
        let operation = self.operation(operation)?.name();
        routine.automatic.retain(|name| name != operation);
        routine.automatic.extend(automatic.then(|| operation.to_owned()));
        if routine.window.is_none() && routine.automatic.iter().any(|name| !self.is_urgent(name)) {
            return Err(Error::Invalid(
                "Automatic work needs a window. For any time, use Daily 00:00-24:00 UTC.".to_owned(),
            ));
        }
        self.store.save_routine(&routine).await?;
        self.changes.announce(Topic::Table(&routine.cluster, &routine.table));
        let window = routine.window.as_ref().map_or("none".to_owned(), Window::to_string);
        let text =
            format!("{}: window {window}; automatic {}", routine.table, decant_plan::words::list(&routine.automatic));
        self.record_setting(caller, &routine.cluster, &text).await?;
        Ok(routine)
    }

    fn is_urgent(&self, operation: &str) -> bool {
        self.operation(operation).is_ok_and(|operation| operation.is_urgent())
    }

    /// The plans that routines have made and could not start.
    pub async fn plans_awaiting_review(&self, cluster: &str) -> Result<Vec<crate::Plan>> {
        let mut plans = Vec::new();
        for routine in self.store.routines().await?.iter().filter(|routine| routine.cluster == cluster) {
            for id in routine.automatic.iter().filter_map(|operation| routine.plans.get(operation)) {
                if self.job_of_plan(id).await?.is_none() {
                    plans.push(self.plan(id).await?);
                }
            }
        }
        Ok(plans)
    }
}

/// It ends with the engine.
pub(crate) async fn keep(engine: Weak<Engine>) {
    let mut asked = HashMap::<_, (Time, Time)>::new();
    while let Some(engine) = engine.upgrade() {
        for routine in engine.store.routines().await.unwrap_or_default() {
            for operation in routine.automatic.iter().filter(|name| engine.is_urgent(name)) {
                if let Err(error) = attend_at_once(&engine, &routine, operation).await {
                    tracing::warn!(table = routine.table, "Its routine could not run. {error}");
                }
            }
            let Some((opened, _)) =
                routine.window.as_ref().map(|window| window.next(now())).filter(|(opens, _)| *opens <= now())
            else {
                continue;
            };
            for operation in routine.automatic.iter().filter(|name| !engine.is_urgent(name)) {
                let key = (routine.cluster.clone(), routine.table.clone(), operation.clone());
                if asked
                    .get(&key)
                    .is_none_or(|(window, at)| *window != opened || (now() - *at).num_seconds() >= ASK_EVERY_SECONDS)
                {
                    match attend(&engine, &routine, operation, opened).await {
                        Ok(false) => continue,
                        Ok(true) => {}
                        Err(error) => tracing::warn!(table = routine.table, "Its routine could not run. {error}"),
                    }
                    asked.insert(key, (opened, now()));
                }
            }
        }
        drop(engine);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// `false` while another job has the table.
async fn attend(engine: &Arc<Engine>, routine: &Routine, operation: &str, opened: Time) -> Result<bool> {
    let Routine { cluster, table, .. } = routine;
    if engine.store.is_locked(&Lock::write_table(cluster, split_table_name(table).0)).await? {
        return Ok(false);
    }
    let intent = engine.operation(operation)?.due(engine, cluster, table).await?;
    if let Some(id) = routine.plans.get(operation).filter(|_| intent.is_some()) {
        // What needed a person earlier in this window, or was stopped by one, is not tried again before the next.
        let held_up_at = match engine.job_of_plan(id).await? {
            Some(job) => job.finished_at.filter(|_| job.state != JobState::Verified),
            None => Some(engine.plan(id).await?.created_at),
        };
        if held_up_at.is_some_and(|at| at >= opened) {
            return Ok(true);
        }
    }
    plan_and_start(engine, routine, operation, intent).await.map(|()| true)
}

async fn attend_at_once(engine: &Arc<Engine>, routine: &Routine, operation: &str) -> Result<()> {
    let Routine { cluster, table, .. } = routine;
    let intent = engine.operation(operation)?.due(engine, cluster, table).await?;
    match routine.plans.get(operation) {
        Some(id) if now() - engine.plan(id).await?.created_at < URGENT_EVERY => return Ok(()),
        None if intent.is_none() => return Ok(()),
        // With no intent, going on forgets the old plan, which would else wait for review for ever.
        _ => {}
    }
    let running =
        JobFilter { state: Some(JobState::Running), operation: Some(operation.to_owned()), ..JobFilter::default() };
    let is_locked = engine.store.is_locked(&Lock::write_table(cluster, split_table_name(table).0)).await?;
    if is_locked || engine.jobs(&running).await?.len() >= URGENT_AT_ONCE {
        return Ok(());
    }
    plan_and_start(engine, routine, operation, intent).await
}

/// A plan with a warning waits for a person. With no intent, the routine only forgets its last plan.
async fn plan_and_start(engine: &Arc<Engine>, routine: &Routine, operation: &str, intent: Option<Value>) -> Result<()> {
    let Routine { cluster, table, .. } = routine;
    let caller = Caller::system("routine", Channel::Routine);
    let plan = match intent {
        Some(intent) => Some(engine.make_plan(&caller, operation, intent).await?),
        None => None,
    };
    let mut routine = engine.routine(cluster, table).await?;
    routine.plans.remove(operation);
    routine.plans.extend(plan.iter().map(|plan| (operation.to_owned(), plan.id.clone())));
    let clean = plan.filter(|plan| {
        !plan.is_blocked() && !plan.review.checks.any(Level::Warning) && routine.automatic.contains(operation)
    });
    let window = routine.window.clone().filter(|_| !engine.is_urgent(operation)).map(String::from);
    let started = match clean {
        // On a protected cluster it waits for two people.
        Some(plan) if engine.approval(&plan).await?.is_none() => {
            engine.start(&caller, &plan.id, &Consent { window, ..Consent::default() }).await.map(drop)
        }
        Some(plan) => {
            let message = "The table's routine has planned this. An operator must ask for its approval.".to_owned();
            engine.raise(crate::AlertKind::ApprovalWanted, &plan, None, Some(message)).await
        }
        None => Ok(()),
    };
    engine.store.save_routine(&routine).await?;
    engine.changes.announce_all([Topic::Table(cluster, table), Topic::Cluster(cluster)]);
    started
}

//! What the staleness page, the editor and the history of versions ask of the engine.

use decant_plan::{
    model::{Definition, Version},
    operations::refresh::{RefreshDetail, RefreshIntent},
    picture::Staleness,
    secrets,
};

use super::{OPERATION, observe};
use crate::{
    Caller, Engine, Error, Plan, Result,
    kit::{definitions, tables::TableState},
};

/// An edit in the making, masked.
pub struct DefinitionDraft {
    /// What was saved when it began.
    pub base: Definition,
    pub edited: Definition,
}

impl Engine {
    /// Asks the servers now about a table's one or two halves.
    pub async fn survey(&self, cluster: &str, table: &str) -> Result<Vec<Staleness>> {
        let watcher = self.watcher(cluster).await?;
        let mut all = Vec::new();
        for table in observe::halves_called(&watcher, table).await? {
            let state = TableState::with_records(&watcher, &table.name).await?;
            all.push(watcher.survey(&state.picture, &state.table).await?.1);
        }
        Ok(all)
    }

    /// Has the picture's survey of a table renewed often for a while.
    pub async fn watch_staleness(&self, cluster: &str, table: &str) -> Result<()> {
        self.watcher(cluster).await.map(|watcher| watcher.want_survey(table))
    }

    /// Newest first, from the version `newest` down.
    pub async fn versions(&self, cluster: &str, table: &str, newest: Option<u32>, limit: u32) -> Result<Vec<Version>> {
        self.store.versions(cluster, table, newest.unwrap_or(u32::MAX), limit).await
    }

    /// What the editor starts from: what a plan would save if one is named, and else what is saved.
    pub async fn edit_definition(&self, cluster: &str, table: &str, plan: Option<&str>) -> Result<DefinitionDraft> {
        if let Some(id) = plan
            && let Some(diff) = self.refresh_plan(id).await?.detail::<RefreshDetail>()?.diff
        {
            return Ok(DefinitionDraft { base: diff.before(), edited: diff.after() });
        }
        let mut saved = definitions::read(&self.watcher(cluster).await?.pinot(), table).await?.masked();
        saved.schema = secrets::mask(&saved.schema);
        Ok(DefinitionDraft { base: saved.clone(), edited: saved })
    }

    async fn refresh_plan(&self, id: &str) -> Result<Plan> {
        let plan = self.plan(id).await?;
        if plan.operation != OPERATION {
            return Err(Error::Invalid(format!("Plan {id} is not a refresh.")));
        }
        Ok(plan)
    }

    /// `earlier` is the plan that the editor started from, whose typed secrets were shown as masks.
    pub async fn plan_refresh(
        &self,
        caller: &Caller,
        mut intent: RefreshIntent,
        earlier: Option<&str>,
    ) -> Result<Plan> {
        if let Some(id) = earlier {
            let plan = self.refresh_plan(id).await?;
            caller.require_operator(&plan.review.clusters)?;
            intent = intent.inheriting(&self.intent(&plan.id).await?);
        }
        self.make_plan(caller, OPERATION, serde_json::to_value(intent)?).await
    }

    /// Plans undoing the changes from the version `number` up to `newest`, which was the last that the caller saw.
    pub async fn plan_going_back(
        &self,
        caller: &Caller,
        cluster: &str,
        table: &str,
        number: u32,
        newest: Option<u32>,
    ) -> Result<Plan> {
        let wanted = self.version(cluster, table, number).await?;
        let base = match newest {
            Some(newest) => Some(self.version(cluster, table, newest).await?),
            None => None,
        };
        let intent = RefreshIntent {
            cluster: cluster.to_owned(),
            table: table.to_owned(),
            config: Some(wanted.configs_json()),
            schema: Some(wanted.schema),
            base,
            ..Default::default()
        };
        self.plan_refresh(caller, intent, None).await
    }

    async fn version(&self, cluster: &str, table: &str, number: u32) -> Result<Definition> {
        match self.versions(cluster, table, Some(number), 1).await?.pop() {
            Some(version) if version.number == number => Ok(version.definition),
            _ => Err(Error::NotFound(format!("{table} has no version {number}."))),
        }
    }
}

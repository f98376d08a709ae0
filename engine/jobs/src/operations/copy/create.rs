//! Creates the schema and table on the target, and records exactly what was created.

use decant_plan::{
    diff::{differing_paths, unmet_paths},
    model::{TableConfig, TableType},
    operations::copy::{anchor::parked, undo::Creations},
};
use serde_json::Value;

use super::{notes, remains, run::CopyRun};
use crate::{Error, Result};

const CONFLICT: u16 = 409;

pub(super) async fn schema_and_tables(run: &CopyRun<'_>) -> Result<()> {
    let definition = run.target_definition().await?;
    let mut created = run.created().await?;
    if run.journal.read(&notes::NAME_REUSED).await?.is_none() {
        let seen = run.job.engine.store.last_sighting(&run.intent.to, run.name()).await?;
        run.journal.write(&notes::NAME_REUSED, &seen.is_some()).await?;
    }
    schema(run, &definition.schema, &mut created).await?;
    for (kind, config) in definition.configs.iter().rev() {
        if !created.tables.contains_key(kind) {
            let parks = *kind == TableType::Realtime && run.follows_stream();
            let config = if parks { parked(config) } else { config.clone() };
            table(run, *kind, &config, &mut created).await?;
        }
    }
    Ok(())
}

async fn schema(run: &CopyRun<'_>, schema: &Value, created: &mut Creations) -> Result<()> {
    let _together = run.job.uninterrupted().await;
    match run.target.schema(run.name()).await? {
        Some(existing) if created.schema || differing_paths(schema, &existing).is_empty() => {}
        Some(_) => return Err(appeared(run, "A different schema")),
        None => request_schema(run, schema, created).await?,
    }
    run.journal.write(&notes::SCHEMA, &run.target.schema(run.name()).await?).await
}

async fn request_schema(run: &CopyRun<'_>, schema: &Value, created: &mut Creations) -> Result<()> {
    let is_repeat = created.schema;
    created.schema = true;
    run.journal.write(&notes::CREATED, created).await?;
    match run.target.create_schema(run.name(), schema).await {
        Err(error) if error.status() == Some(CONFLICT) => {
            // It is ours only if an earlier request has landed since the look.
            created.schema = is_repeat;
            run.journal.write(&notes::CREATED, created).await?;
            Err(Error::Interrupted(error.to_string()))
        }
        outcome => Ok(outcome?),
    }
}

async fn table(run: &CopyRun<'_>, kind: TableType, config: &TableConfig, created: &mut Creations) -> Result<()> {
    let _together = run.job.uninterrupted().await;
    let is_repeat = run.journal.read(&notes::CREATING).await?.flatten() == Some(kind);
    match run.target.configs(run.name()).await?.get(&kind) {
        // The process ended, or the reply was lost, between our request and the note of its result.
        Some(existing) if is_repeat && unmet_paths(&config.0, &existing.0).is_empty() => {
            require_finished(run, kind).await?;
            // This is Pinot's last write for a new table, so a controller that has died may have left it out.
            run.target.assign_brokers(run.name(), kind).await?;
        }
        Some(_) => return Err(appeared(run, "A table")),
        None if is_repeat => repeat_request(run, kind, config).await?,
        None => first_request(run, kind, config).await?,
    }
    let times = run.target.creation_times(run.name()).await?;
    let at = times.get(&kind).ok_or_else(|| Error::Interrupted("The new table is not visible yet.".to_owned()))?;
    created.tables.insert(kind, at.clone());
    run.journal.write(&notes::CREATED, created).await?;
    run.job.event(format!("Created {} on {}", kind.suffixed(run.name()), run.intent.to)).await
}

async fn first_request(run: &CopyRun<'_>, kind: TableType, config: &TableConfig) -> Result<()> {
    run.journal.write(&notes::CREATING, &Some(kind)).await?;
    let outcome = run.target.create_table(run.name(), config).await;
    if outcome.as_ref().is_err_and(|error| matches!(error.status(), Some(400..500))) {
        // Pinot plainly said no, so a table of this name is not ours.
        run.journal.write(&notes::CREATING, &None).await?;
    }
    Ok(outcome?)
}

/// Pinot goes on with a request after its sender has died, so the earlier one can win against this one.
async fn repeat_request(run: &CopyRun<'_>, kind: TableType, config: &TableConfig) -> Result<()> {
    let Err(error) = run.target.create_table(run.name(), config).await else { return Ok(()) };
    if error.status() == Some(CONFLICT) && remains::clear(run.job, &run.target, run.name(), kind).await? {
        return Err(Error::Interrupted("An earlier request for the table was left half done.".to_owned()));
    }
    if run.target.configs(run.name()).await?.contains_key(&kind) {
        return Err(Error::Interrupted("An earlier request for the table has arrived meanwhile.".to_owned()));
    }
    Err(error.into())
}

/// Pinot stores the config first, and takes it back if it cannot set the table up.
async fn require_finished(run: &CopyRun<'_>, kind: TableType) -> Result<()> {
    let is_set_up = match run.target.ideal_state(run.name(), kind).await {
        Ok(ideal) if kind == TableType::Offline || !ideal.is_empty() => true,
        // An earlier clean-up has paused it, which can take its first segments away.
        Ok(_) => run.target.consumption(run.name()).await?.paused,
        Err(error) if error.status() == Some(404) => false,
        Err(error) => return Err(error.into()),
    };
    if is_set_up { Ok(()) } else { Err(Error::Interrupted("Pinot is still creating the table.".to_owned())) }
}

fn appeared(run: &CopyRun<'_>, what: &str) -> Error {
    Error::Failed(format!(
        "{what} called {} has appeared on {} since the plan was made. Decant left it alone.",
        run.name(),
        run.intent.to
    ))
}

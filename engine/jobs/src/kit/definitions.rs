//! Saves a table's schema and configs without overwriting what somebody else has saved.
//!
//! Pinot's calls for them have no compare-and-set. ZooKeeper counts the writes of each record, though. So a write is
//! sent only while the count stands where it stood at the read, and must raise it by no more than the job's own calls
//! explain. Otherwise two writes have crossed, and the job fails now and on every resume.

use std::{collections::BTreeMap, ops::RangeInclusive};

use decant_pinot::Pinot;
use decant_plan::{
    checks::definitions::{assigns_alike, halfway_states, needs_force},
    model::{Definition, DefinitionDiff, TableType, Validation},
    words,
};

use crate::{
    Engine, Error, Result,
    runner::{JobContext, Journal, Note},
};

const CANNOT_ASSIGN: &str = "Failed to calculate instance partitions";

/// How often ZooKeeper has seen each document written, by the document's name in a message.
type WriteCounts = BTreeMap<String, i64>;
/// For each document whose write has not been confirmed, the counts that the job's own calls can lead to.
type Unconfirmed = BTreeMap<String, RangeInclusive<i64>>;

/// Reads the definition of `table`, which has no type, and saves what `edit` makes of it. Only what differs is written.
///
/// `edit` must change only what the job means to change, or fail if the definition is not what the job expects.
/// After an interruption it is given a definition that may have all or part of its change already.
pub(crate) async fn save(
    job: &JobContext,
    pinot: &Pinot,
    table: &str,
    edit: impl FnOnce(&Definition) -> Result<Definition>,
) -> Result<()> {
    let mut writer = Writer::open(job, pinot, table).await?;
    let mut live = read(pinot, table).await?;
    let wanted = edit(&live)?;
    let Some(stages) = stages(pinot, table, &live, wanted).await? else {
        return Err(Error::Failed(NO_ORDER.to_owned()));
    };
    for stage in stages {
        writer.write_stage(&live, &stage).await?;
        live = stage;
    }
    job.journal.forget(&writer.note).await
}

/// Comes before a write by the clean-up of a stopped job, which its resume would otherwise take for somebody else's.
pub(crate) async fn expect_own_write(journal: &Journal, table: &str, kind: TableType) -> Result<()> {
    let note = unconfirmed_note(table);
    let Some(mut unconfirmed) = journal.read(&note).await? else { return Ok(()) };
    if let Some(counts) = unconfirmed.get_mut(&config_name(table, kind)) {
        *counts = after_one_more_call(*counts.start(), Some(counts));
    }
    journal.write(&note, &unconfirmed).await
}

fn unconfirmed_note(table: &str) -> Note<Unconfirmed> {
    Note::keyed(format!("unconfirmed writes of {table}"))
}

fn config_name(table: &str, kind: TableType) -> String {
    format!("The config of {}", kind.suffixed(table))
}

/// With its secrets. `table` has no type.
pub(crate) async fn read(pinot: &Pinot, table: &str) -> Result<Definition> {
    pinot.definition(table).await?.ok_or_else(|| Error::Failed(format!("{table} has been dropped.")))
}

/// What an `edit` fails with when somebody else has changed these paths.
pub(crate) fn changed_since_plan(table: &str, paths: &[String]) -> Error {
    Error::Failed(format!("{table} has changed since the plan, at {}. Plan again.", words::list(paths)))
}

/// Says which documents of a reviewed change are saved, for a job that has failed. `None` if none is.
pub(crate) async fn saved_so_far(engine: &Engine, cluster: &str, table: &str, diff: &DefinitionDiff) -> Option<String> {
    let live = async { read(&engine.watcher(cluster).await?.pinot(), table).await };
    let Ok(live) = live.await else {
        return Some(format!("The new schema or config of {table} may have been saved."));
    };
    let saved = diff.saved_documents(&live);
    let verb = words::agree(saved.len(), "is", "are");
    (!saved.is_empty()).then(|| format!("The new {} of {table} {verb} saved.", words::list(saved)))
}

/// Why `stages` found none.
pub(crate) const NO_ORDER: &str = "The schema needs Pinot's force flag, so it is saved apart from the config, and Pinot \
    accepts neither without the other. Remove the column's indexes in one refresh, and change the column in the next.";

/// The definitions to save one after the other, of which the last is `wanted`. `None` if Pinot accepts no order.
pub(crate) async fn stages(
    pinot: &Pinot,
    table: &str,
    live: &Definition,
    wanted: Definition,
) -> Result<Option<Vec<Definition>>> {
    let Some(candidates) = halfway_states(live, &wanted) else { return Ok(Some(vec![wanted])) };
    for halfway in candidates {
        if let Validation::Accepted { .. } = pinot.validate(table, &halfway).await? {
            return Ok(Some(vec![halfway, wanted]));
        }
    }
    Ok(None)
}

struct Writer<'a> {
    job: &'a JobContext,
    pinot: &'a Pinot,
    table: &'a str,
    helix_name: String,
    /// As they were when the definition was read, with this writer's writes added.
    counts: WriteCounts,
    note: Note<Unconfirmed>,
    unconfirmed: Unconfirmed,
}

impl<'a> Writer<'a> {
    async fn open(job: &'a JobContext, pinot: &'a Pinot, table: &'a str) -> Result<Self> {
        let note = unconfirmed_note(table);
        let unconfirmed = job.journal.read(&note).await?.unwrap_or_default();
        let helix_name = pinot.helix_name().await?;
        let mut writer = Self { job, pinot, table, helix_name, counts: WriteCounts::new(), note, unconfirmed };
        writer.counts = writer.read_counts().await?;
        refuse_crossed_writes(&writer.unconfirmed, &writer.counts)?;
        Ok(writer)
    }

    fn schema_name(&self) -> String {
        format!("The schema of {}", self.table)
    }

    fn config_name(&self, kind: TableType) -> String {
        config_name(self.table, kind)
    }

    async fn read_counts(&self) -> Result<WriteCounts> {
        let mut counts = WriteCounts::new();
        if let Some(count) = self.pinot.schema_write_count(&self.helix_name, self.table).await? {
            counts.insert(self.schema_name(), count);
        }
        for kind in TableType::BOTH {
            if let Some(count) = self.pinot.config_write_count(&self.helix_name, self.table, kind).await? {
                counts.insert(self.config_name(kind), count);
            }
        }
        Ok(counts)
    }

    async fn write_stage(&mut self, from: &Definition, to: &Definition) -> Result<()> {
        let Self { pinot, table, .. } = *self;
        if from.schema != to.schema {
            return self.write_all(from, to).await;
        }
        for (kind, config) in &to.configs {
            let Some(old) = from.configs.get(kind).filter(|old| *old != config) else { continue };
            match self.write(vec![self.config_name(*kind)], pinot.replace_config(table, config)).await {
                // That call insists that servers could be assigned afresh, which a table that has lost one fails.
                Err(error) if error.to_string().contains(CANNOT_ASSIGN) && assigns_alike(old, config) => {
                    return self.write_all(from, to).await;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Pinot writes every config of this call, changed or not.
    async fn write_all(&mut self, from: &Definition, to: &Definition) -> Result<()> {
        let Self { pinot, table, .. } = *self;
        let mut documents: Vec<String> = to.configs.keys().map(|kind| self.config_name(*kind)).collect();
        documents.push(self.schema_name());
        self.write(documents, pinot.replace_definition(table, to, needs_force(&from.schema, &to.schema))).await
    }

    async fn write(
        &mut self,
        documents: Vec<String>,
        call: impl Future<Output = decant_pinot::Result<()>>,
    ) -> Result<()> {
        let mut expected = Unconfirmed::new();
        for document in &documents {
            let Some(count) = self.counts.get(document) else {
                return Err(Error::Failed(format!("{document} has no record in ZooKeeper, so it was not saved.")));
            };
            expected.insert(document.clone(), after_one_more_call(*count, self.unconfirmed.get(document)));
        }
        self.job.journal.write(&self.note, &expected).await?;
        let before = self.read_counts().await?;
        if let Some(document) = documents.iter().find(|document| before.get(*document) != self.counts.get(*document)) {
            self.job.journal.write(&self.note, &self.unconfirmed).await?;
            return Err(Error::Interrupted(format!("{document} has just been saved again.")));
        }

        let outcome = call.await;
        let is_over = match &outcome {
            Ok(()) => true,
            Err(error) => matches!(error.status(), Some(400..=499)),
        };
        if is_over {
            let after = self.read_counts().await?;
            refuse_crossed_writes(&expected, &after)?;
            self.unconfirmed.retain(|document, _| !documents.contains(document));
            self.job.journal.write(&self.note, &self.unconfirmed).await?;
            self.counts.extend(after.into_iter().filter(|(document, _)| documents.contains(document)));
        }
        Ok(outcome?)
    }
}

/// The counts that can follow `count`. A call that was never answered may still land, even after its sender has died.
fn after_one_more_call(count: i64, unanswered: Option<&RangeInclusive<i64>>) -> RangeInclusive<i64> {
    let highest = unanswered.map_or(count, |counts| *counts.end());
    count..=highest + 1
}

fn refuse_crossed_writes(expected: &Unconfirmed, now: &WriteCounts) -> Result<()> {
    for (document, counts) in expected {
        match now.get(document) {
            None => return Err(Error::Failed(format!("{document} has been deleted."))),
            Some(now) if counts.contains(now) => {}
            Some(_) => {
                return Err(Error::Failed(format!(
                    "{document} was saved by somebody else while this job saved it, so one change may have overwritten \
                     the other. Cancel this job, look at the table's Versions page, and save again what is missing."
                )));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "The config of t_OFFLINE";

    fn passes(expected: &RangeInclusive<i64>, count: i64) -> bool {
        refuse_crossed_writes(&[(CONFIG.into(), expected.clone())].into(), &[(CONFIG.into(), count)].into()).is_ok()
    }

    #[test]
    fn one_call_explains_one_write() {
        let expected = after_one_more_call(4, None);
        assert!(passes(&expected, 4), "the call never arrived");
        assert!(passes(&expected, 5), "it arrived");
        assert!(!passes(&expected, 6), "another arrived too");
        assert!(!passes(&expected, 0), "the table was made anew");
    }

    #[test]
    fn an_unanswered_call_is_counted_once() {
        let first = after_one_more_call(4, None);
        let still_on_its_way = after_one_more_call(4, Some(&first));
        assert!(passes(&still_on_its_way, 6) && !passes(&still_on_its_way, 7));
        let landed = after_one_more_call(5, Some(&first));
        assert!(passes(&landed, 6) && !passes(&landed, 7));
    }
}

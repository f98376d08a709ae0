//! What a user has entered in the copy wizard, and what the clusters offer for the rest.

use decant_plan::{
    json_text,
    model::{Definition, Instance},
    operations::copy::{CopyIntent, derive, record_edits},
    secrets,
    seen::{Seen, Unread},
};
use serde::{Deserialize, Serialize};

use super::OPERATION;
use crate::{Caller, Engine, Error, Plan, Result, plans::new_id};

/// Stored encrypted, as an edited config can hold secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    pub intent: CopyIntent,
    /// Text in the config editor that is not yet a valid edit. It is kept so that a reload loses nothing.
    unfinished_config: Option<String>,
}

/// What the Destination step shows. It holds no secret.
pub struct DestinationChoices {
    /// Masked.
    pub source: Definition,
    pub instances: Seen<Vec<Instance>>,
    /// The target's configs as text to edit.
    pub config: String,
    pub config_edited: bool,
}

impl Engine {
    /// An unused id gives an empty draft, and a plan's id gives the choices behind that plan.
    pub async fn copy_draft(&self, caller: &Caller, id: &str) -> Result<Draft> {
        let plan = self.store.plan(id).await?.filter(|plan| plan.operation == OPERATION);
        // Its intent can hold secrets that were typed for its clusters alone.
        caller.require_operator(plan.as_ref().map_or(&[][..], |plan| &plan.review.clusters))?;
        if let Some(sealed) = self.store.draft(id).await? {
            return self.vault.unseal(sealed);
        }
        match plan {
            Some(plan) => Ok(Draft { intent: self.intent(&plan.id).await?, unfinished_config: None }),
            None => Ok(Draft::default()),
        }
    }

    pub async fn save_copy_draft(&self, id: &str, draft: &Draft) -> Result<()> {
        if id.len() != new_id().len() {
            return Err(Error::NotFound("That is not the address of a draft. Start again at Copy a table.".to_owned()));
        }
        self.store.save_draft(id, self.vault.seal(draft)?).await
    }

    async fn source_definition(&self, intent: &CopyIntent) -> Result<Definition> {
        let definition = self.pinot(&intent.from).await?.definition(&intent.table).await?;
        definition.ok_or_else(|| Error::NotFound(format!("{} has no table {:?}.", intent.from, intent.table)))
    }

    /// The source's definition, masked.
    pub async fn copy_source(&self, draft: &Draft) -> Result<Definition> {
        Ok(self.source_definition(&draft.intent).await?.masked())
    }

    pub async fn copy_choices(&self, draft: &Draft) -> Result<DestinationChoices> {
        let intent = &draft.intent;
        let instances = async { Ok::<_, Error>(self.pinot(&intent.to).await?.instances().await?) };
        let (source, instances) = tokio::join!(self.source_definition(intent), instances);
        let source = source?;
        let config = match &draft.unfinished_config {
            Some(text) => secrets::mask_text(text),
            None => shown_config(&source, intent),
        };
        let config_edited = draft.unfinished_config.is_some() || !intent.edits.is_empty();
        Ok(DestinationChoices {
            source: source.masked(),
            instances: instances.map_err(Unread::from),
            config,
            config_edited,
        })
    }

    /// Takes the editor's text as edits to the config that the draft's present choices give.
    /// Text that cannot be used stays in the draft, and the error says what is wrong with it.
    pub async fn edit_copy_config(&self, draft: &mut Draft, text: &str) -> Result<()> {
        draft.unfinished_config = (text.len() <= json_text::MAX_BYTES).then(|| text.to_owned());
        let edited = json_text::parse(text).map_err(Error::Invalid)?;
        let source = self.source_definition(&draft.intent).await?;
        draft.intent.edits =
            record_edits(&source, &draft.intent, &edited).map_err(|bad| Error::Invalid(bad.to_string()))?;
        draft.unfinished_config = None;
        Ok(())
    }

    pub async fn plan_copy_draft(&self, caller: &Caller, draft: &Draft) -> Result<Plan> {
        if draft.unfinished_config.is_some() {
            return Err(Error::Invalid(
                "The edited config has a mistake. Go back to Destination, and correct or discard it.".to_owned(),
            ));
        }
        self.make_plan(caller, OPERATION, serde_json::to_value(&draft.intent)?).await
    }
}

impl Draft {
    /// Keeps the other choices only if the table is the one that they were made for.
    pub fn choose_table(&mut self, from: &str, table: &str) {
        if self.intent.from != from || self.intent.table != table {
            let intent = CopyIntent { from: from.to_owned(), table: table.to_owned(), ..CopyIntent::default() };
            *self = Self { intent, unfinished_config: None };
        }
    }

    pub fn discard_edits(&mut self) {
        self.intent.edits = Default::default();
        self.unfinished_config = None;
    }
}

fn shown_config(source: &Definition, intent: &CopyIntent) -> String {
    let unedited = || derive(source, &CopyIntent { edits: Default::default(), ..intent.clone() });
    let definition =
        derive(source, intent).or_else(|_| unedited()).map_or_else(|_| source.clone(), |derived| derived.definition);
    json_text::pretty(&definition.masked().configs_json())
}

//! Derives the target's schema and configs from the source's, and remembers why each setting changed.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{CopyIntent, Transfer, tags};
use crate::{
    diff::{DocumentDiff, differing_paths},
    finding::{Code, Finding},
    model::{Definition, TableConfig, TableType},
    secrets, words,
};

const NEW_NAME: &str = "New name";

/// The target's definition. Holds secrets in the clear.
#[derive(Debug, Clone)]
pub struct Derived {
    pub definition: Definition,
    /// Minion tasks whose schedule was left out.
    pub unscheduled: Vec<String>,
    reasons: HashMap<(TableType, String), &'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadEdit {
    #[error("The edits no longer fit the source's config, which has changed. Discard them and edit again.")]
    Outdated,
    #[error("The config must be an object with exactly these keys, each holding a table config: {0}.")]
    Shape(String),
    #[error("Leave {0} as it is. The name has a field of its own, and the type cannot change.")]
    Identity(String),
    #[error("The source has no secret to put in place of the mask at {0}. Type the real value there, or remove it.")]
    Mask(String),
}

impl BadEdit {
    pub(super) fn finding(&self) -> Finding {
        Finding::blocker(Code::CopyBadEdit, "The edited config cannot be used")
            .because(self.to_string())
            .remedy("Go back to Destination and correct it.")
    }
}

pub fn derive(source: &Definition, intent: &CopyIntent) -> Result<Derived, BadEdit> {
    let mut derived = Derived::mapped(source, intent);
    let mut edited = derived.definition.configs_json();
    json_patch::patch(&mut edited, &intent.edits).map_err(|_| BadEdit::Outdated)?;
    let configs = checked(&edited, &derived.definition)?;
    derived.change("Your edit", |kind, config| config.clone_from(&configs[&kind]));
    derived.unschedule(intent);
    Ok(derived)
}

/// A later choice of a tenant or a tag wins over an earlier edit of the same setting.
pub fn forget_overruled_edits(source: &Definition, before: &CopyIntent, after: &mut CopyIntent) {
    let [old, new] = [before, &*after].map(|intent| Derived::mapped(source, intent).definition.configs_json());
    let chosen = json_patch::diff(&old, &new);
    after.edits.0.retain(|edit| chosen.0.iter().all(|choice| choice.path() != edit.path()));
}

/// Turns the masked configs as a user edited them into edits for the intent.
/// Untouched secrets are not part of the result, so the job reads them from the source when it runs.
pub fn record_edits(source: &Definition, intent: &CopyIntent, edited: &Value) -> Result<json_patch::Patch, BadEdit> {
    let unedited = Derived::mapped(source, intent).definition;
    let shown = derive(source, intent).map_or_else(|_| unedited.clone(), |derived| derived.definition);
    let filled = secrets::unmask(edited, &shown.configs_json());
    checked(&filled, &unedited)?;
    Ok(json_patch::diff(&unedited.configs_json(), &filled))
}

/// Returns the tasks that had one.
pub fn remove_schedules(config: &mut TableConfig) -> Vec<String> {
    let tasks = config.0.pointer_mut("/task/taskTypeConfigsMap").and_then(Value::as_object_mut).into_iter().flatten();
    tasks
        .filter_map(|(task, settings)| settings.as_object_mut()?.shift_remove("schedule").map(|_| task.clone()))
        .collect()
}

/// Gives each task of `live` the schedule that it has in `planned`, unless it has been given one since.
pub fn restore_schedules(live: &mut TableConfig, planned: &TableConfig) {
    let tasks = live.0.pointer_mut("/task/taskTypeConfigsMap").and_then(Value::as_object_mut);
    for (task, settings) in tasks.into_iter().flatten() {
        if let Some(schedule) = planned.0["task"]["taskTypeConfigsMap"][task].get("schedule")
            && let Some(settings) = settings.as_object_mut()
        {
            settings.entry("schedule").or_insert_with(|| schedule.clone());
        }
    }
}

fn checked(edited: &Value, unedited: &Definition) -> Result<BTreeMap<TableType, TableConfig>, BadEdit> {
    let configs = serde_json::from_value::<BTreeMap<TableType, TableConfig>>(edited.clone()).ok();
    let configs = configs
        .filter(|configs| {
            configs.keys().eq(unedited.configs.keys()) && configs.values().all(|config| config.0.is_object())
        })
        .ok_or_else(|| BadEdit::Shape(words::list(unedited.configs.keys())))?;
    for (kind, config) in &configs {
        if let Some(key) =
            ["tableName", "tableType"].into_iter().find(|key| config.0[key] != unedited.configs[kind].0[key])
        {
            return Err(BadEdit::Identity(format!("{kind}.{key}")));
        }
    }
    let masks = secrets::masked_paths(edited);
    if masks.is_empty() { Ok(configs) } else { Err(BadEdit::Mask(words::list(masks))) }
}

impl Derived {
    fn mapped(source: &Definition, intent: &CopyIntent) -> Self {
        let mut derived = Self { definition: source.clone(), unscheduled: Vec::new(), reasons: HashMap::new() };
        let name = intent.target_table();
        if let Some(schema) = derived.definition.schema.as_object_mut() {
            schema.insert("schemaName".to_owned(), name.into());
        }
        derived.change(NEW_NAME, |kind, config| {
            config.set(&["tableName"], kind.suffixed(name));
            if let Some(schema_name) = config.0.pointer_mut("/segmentsConfig/schemaName") {
                *schema_name = name.into();
            }
        });
        derived.change("Your choice", |_, config| {
            for (role, tenant) in [("broker", &intent.broker_tenant), ("server", &intent.server_tenant)] {
                if let Some(tenant) = tenant.as_deref().filter(|tenant| *tenant != config.tenant(role)) {
                    config.set(&["tenants", role], tenant);
                }
            }
        });
        for (reason, chosen) in [("Follows the server tenant", false), ("Your tag mapping", true)] {
            derived.change(reason, |kind, config| {
                let uses = tags::named_in(&source.configs[&kind], kind).into_iter();
                for used in uses.filter(|used| intent.tags.contains_key(&used.tag) == chosen) {
                    if let Some(slot) = used.pointer.and_then(|pointer| config.0.pointer_mut(&pointer)) {
                        *slot = tags::mapped(&used.tag, source, intent).into();
                    }
                }
            });
        }
        let source = (intent.transfer == Transfer::Shallow).then(|| format!("{} on {}", intent.table, intent.from));
        derived.change("Marks a shallow copy", |_, config| config.mark_shallow(source.clone()));
        derived.unschedule(intent);
        derived
    }

    /// A task that starts without its watermark can process the copied data a second time.
    fn unschedule(&mut self, intent: &CopyIntent) {
        if intent.keep_schedules {
            return;
        }
        let mut removed = Vec::new();
        self.change("Schedules stay off", |_, config| removed.extend(remove_schedules(config)));
        self.unscheduled.extend(removed);
        self.unscheduled.sort();
        self.unscheduled.dedup();
    }

    fn change(&mut self, reason: &'static str, mut apply: impl FnMut(TableType, &mut TableConfig)) {
        for (kind, config) in &mut self.definition.configs {
            let before = config.0.clone();
            apply(*kind, config);
            self.reasons.extend(differing_paths(&before, &config.0).into_iter().map(|path| ((*kind, path), reason)));
        }
    }

    pub(super) fn diffs(&self, source: &Definition) -> Vec<DocumentDiff> {
        let configs = self.definition.configs.iter().map(|(kind, config)| {
            let reason =
                |path: &str| self.reasons.get(&(*kind, path.to_owned())).copied().unwrap_or_default().to_owned();
            DocumentDiff::new(&format!("{} config", kind.label()), &source.configs[kind].0, &config.0, reason)
        });
        let schema = DocumentDiff::new("Schema", &source.schema, &self.definition.schema, |_| NEW_NAME.to_owned());
        configs.chain([schema]).collect()
    }
}

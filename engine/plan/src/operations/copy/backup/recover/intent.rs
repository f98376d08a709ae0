//! What the user asks of a recovery.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{address::tidy, model::split_table_name, operations::copy::CopyIntent};

const DRILL_MARK: &str = "_drill_";
const DRILL_ID_LENGTH: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecoverIntent {
    /// The name that the table had.
    pub table: String,
    /// Where it is brought back.
    pub cluster: String,
    /// Every store is searched without it.
    pub store: Option<String>,
    /// The newest is taken without it.
    pub snapshot: Option<String>,
    /// The cluster that it was on, if several had a table of that name.
    pub from: Option<String>,
    /// Take the archives from Pinot's `Deleted_Segments`, even if there is a snapshot.
    pub deleted: bool,
    /// Bring back exactly these: into a living table, or from `Deleted_Segments`.
    pub segments: Vec<String>,
    /// Recover under a scratch name, prove the answers, and drop that table again.
    pub drill: bool,
    /// Its new name. This and the tenants default to what it had.
    pub name: Option<String>,
    pub broker_tenant: Option<String>,
    pub server_tenant: Option<String>,
    /// The cluster's tag for each other tag in the config.
    pub tags: BTreeMap<String, String>,
    /// Changes to the configs, applied after tenants and tags are mapped.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub edits: json_patch::Patch,
    /// Where each partition starts, if the topic is not the one that the table read.
    pub start_offsets: BTreeMap<u32, u64>,
    /// The value for each masked setting, by its JSON pointer in the configs.
    pub secrets: BTreeMap<String, String>,
    /// Segments in transfer at once.
    pub parallel: Option<u32>,
}

impl RecoverIntent {
    /// `drill_id` is random, and ends a drill's scratch name.
    pub fn tidied(self, drill_id: &str) -> Result<Self, String> {
        let given = |text: Option<String>| text.map(|text| tidy(&text).to_owned()).filter(|text| !text.is_empty());
        let table = split_table_name(tidy(&self.table)).0.to_owned();
        let name = match given(self.name) {
            None if self.drill => Some(format!("{table}{DRILL_MARK}{drill_id}")),
            Some(name) if self.drill && !is_scratch_name(&name) => {
                return Err("A drill chooses its own name, since it drops that table. Leave the name out.".to_owned());
            }
            name => name,
        };
        let intent = Self {
            table,
            name,
            store: given(self.store),
            snapshot: given(self.snapshot),
            from: given(self.from),
            ..self
        };
        if intent.table.is_empty() {
            return Err("Name the table to recover.".to_owned());
        }
        if intent.deleted && intent.snapshot.is_some() {
            return Err("Choose a snapshot or the deleted segments, not both.".to_owned());
        }
        intent.as_copy().validate()?;
        Ok(intent)
    }

    pub fn origin(&self) -> &str {
        self.from.as_deref().unwrap_or(&self.cluster)
    }

    pub fn target_table(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.table)
    }

    /// Whether it asks for anything that only a new table can have.
    pub fn shapes_a_table(&self) -> bool {
        let copy = self.as_copy();
        let maps = copy.broker_tenant.is_some() || copy.server_tenant.is_some() || !copy.tags.is_empty();
        maps || !self.edits.is_empty() || !self.start_offsets.is_empty()
    }

    /// The copy whose steps a recovery takes.
    pub fn as_copy(&self) -> CopyIntent {
        CopyIntent {
            table: self.table.clone(),
            from: self.origin().to_owned(),
            to: self.cluster.clone(),
            name: self.name.clone(),
            broker_tenant: self.broker_tenant.clone(),
            server_tenant: self.server_tenant.clone(),
            tags: self.tags.clone(),
            parallel: self.parallel,
            start_offsets: self.start_offsets.clone(),
            // Only a snapshot has the tasks' watermarks.
            keep_schedules: !self.drill && !self.deleted,
            edits: self.edits.clone(),
            ..CopyIntent::default()
        }
        .tidied()
    }
}

/// Whether a drill has made this name up.
pub fn is_scratch_name(table: &str) -> bool {
    let id = table.rsplit_once(DRILL_MARK).map_or("", |(_, id)| id);
    id.len() == DRILL_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

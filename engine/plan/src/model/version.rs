//! A config and a schema that a table has been seen with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Definition;
use crate::Time;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub number: u32,
    pub seen_at: Time,
    /// The job that made it. Without one, it is the first that Decant saw or was made elsewhere.
    pub job: Option<String>,
    /// Masked, with the config of one half.
    pub definition: Definition,
}

//! Who is asking, and whether they may.

use decant_plan::words;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Role};

const LOCAL: &str = "local";

/// Who did something, and by which way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub name: String,
    pub door: Channel,
    /// It is not recorded, so a caller that is read back has no rights.
    #[serde(skip)]
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Door")]
pub enum Channel {
    Browser,
    CommandLine,
    Api,
    /// Decant found the work going on, and only follows it.
    Pinot,
    /// A table's routine started it.
    Routine,
    /// The settings that Decant was started with.
    Settings,
}

impl Caller {
    /// Whoever has the key of a console without accounts, or can write to its data.
    pub fn local(door: Channel) -> Self {
        Self::system(LOCAL, door)
    }

    pub(crate) fn system(name: &str, door: Channel) -> Self {
        Self { name: name.to_owned(), door, role: Role::Admin }
    }

    pub fn is_local(&self) -> bool {
        self.name == LOCAL
    }

    /// Completes "started …".
    pub fn origin(&self) -> String {
        let way = match self.door {
            Channel::Browser => "in the console",
            Channel::CommandLine => "from the command line",
            Channel::Api => "through the API",
            Channel::Routine => return "by the table's routine".to_owned(),
            Channel::Pinot => return "outside Decant".to_owned(),
            Channel::Settings => return "by the settings".to_owned(),
        };
        if self.is_local() { way.to_owned() } else { format!("by {} {way}", self.name) }
    }

    pub fn operates(&self, clusters: &[impl AsRef<str>]) -> bool {
        self.require_operator(clusters).is_ok()
    }

    /// With no clusters, any operator will do.
    pub fn require_operator(&self, clusters: &[impl AsRef<str>]) -> Result<()> {
        let lacking = Vec::from_iter(clusters.iter().map(AsRef::as_ref).filter(|name| !self.role.operates(name)));
        match (lacking.is_empty(), &self.role) {
            (true, Role::Viewer) => Err(self.refusal("an operator")),
            (true, _) => Ok(()),
            (false, _) => Err(self.refusal(&format!("an operator of {}", words::list(lacking)))),
        }
    }

    pub fn require_admin(&self) -> Result<()> {
        if self.role == Role::Admin { Ok(()) } else { Err(self.refusal("an admin")) }
    }

    fn refusal(&self, needed: &str) -> Error {
        Error::Forbidden(format!(
            "This needs {needed}, and your role is {}. An admin can change that.",
            self.role.label()
        ))
    }
}

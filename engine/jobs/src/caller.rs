//! Who is asking.

use serde::{Deserialize, Serialize};

/// Made only by the server's guard. Plans and jobs record it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub name: String,
    pub door: Door,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    Browser,
    CommandLine,
    Api,
    /// Decant found the work going on, and only follows it.
    Pinot,
    /// A table's routine started it.
    Routine,
}

impl Caller {
    /// Whoever can reach the console on loopback.
    pub fn local(door: Door) -> Self {
        Self { name: "local".to_owned(), door }
    }

    /// Completes "started …".
    pub fn origin(&self) -> &'static str {
        match self.door {
            Door::Browser => "in the console",
            Door::CommandLine => "from the command line",
            Door::Api => "through the API",
            Door::Routine => "by the table's routine",
            Door::Pinot => "outside Decant",
        }
    }
}

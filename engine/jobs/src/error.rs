//! Why the engine could not do what was asked. Every message is fit to show.

use decant_pinot::PinotError;
use decant_plan::seen::Unread;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is wrong in itself.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// Nobody is signed in, or the proof of who is asking is wrong.
    #[error("{0}")]
    Unidentified(String),
    /// The caller's role does not allow it.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    TooOften(String),
    /// The request is sound, but it is not safe or possible now.
    #[error("{0}")]
    Blocked(String),
    #[error("The plan is out of date. {} Make a new plan.", .0.join(" "))]
    Stale(Vec<String>),
    /// A step cannot reach its goal.
    #[error("{0}")]
    Failed(String),
    /// A step was disturbed, and is worth repeating.
    #[error("{0}")]
    Interrupted(String),
    #[error(transparent)]
    Pinot(#[from] PinotError),
    #[error("Decant's own data cannot be read or written: {0}")]
    Store(String),
}

impl Error {
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Interrupted(_)) || matches!(self, Self::Pinot(error) if error.is_transient())
    }
}

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        match error {
            Error::Pinot(error) => error.into(),
            other => Self::because(other.to_string()),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(format!("a record is damaged at line {}, column {}", error.line(), error.column()))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

//! A value that was looked for, and may not have been readable.

/// What a look at a cluster gave. The error side keeps "unknown" from passing for empty or healthy.
pub type Seen<T> = Result<T, Unread>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Unread {
    pub reason: String,
    /// The cluster answered, and did not accept our credentials.
    pub refused: bool,
}

impl Unread {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), refused: false }
    }
}

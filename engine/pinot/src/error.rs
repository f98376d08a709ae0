//! What can go wrong with a call, in words for an operator.

use decant_plan::{secrets::mask_text, seen::Unread};

/// Servers differ in which of these they send to a client that has no certificate, or a wrong one.
const CLIENT_CERTIFICATE_ALERTS: [&str; 4] =
    ["alert: CertificateRequired", "alert: BadCertificate", "alert: CertificateUnknown", "alert: UnknownCA"];

pub(crate) const FORBIDDEN: u16 = 403;

pub type Result<T, E = PinotError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum PinotError {
    #[error("{origin} does not answer: {cause}.")]
    Unreachable { origin: String, cause: String },
    #[error("{origin} answered {status} to {request}: {message}")]
    Status { origin: String, request: String, status: u16, message: String },
    #[error("The reply to {request} is not what Pinot sends: {problem}.")]
    Malformed { request: String, problem: String },
    /// A controller or broker belongs to another cluster, or an address is that of another role.
    #[error("{0}")]
    Stranger(String),
    /// The call cannot be made as asked.
    #[error("{0}")]
    Unusable(String),
}

impl PinotError {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Status { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the same call may well succeed a little later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || matches!(self.status(), Some(429 | 502..=504))
    }

    pub(crate) fn unreachable(origin: &str, error: &reqwest::Error) -> Self {
        let root = root_cause(error);
        let cause = if error.is_timeout() {
            "it timed out".to_owned()
        } else if root.contains("UnknownIssuer") {
            "its certificate comes from an unknown authority, so add that authority's certificate".to_owned()
        } else if CLIENT_CERTIFICATE_ALERTS.iter().any(|alert| root.contains(alert)) {
            "it wants a client certificate that it trusts, so add one with its key".to_owned()
        } else if root.contains("tls handshake eof") {
            "it hung up during the TLS handshake, as Pinot does when it wants a client certificate that it trusts"
                .to_owned()
        } else if root.contains("InvalidContentType") {
            "it does not speak TLS, so try http://".to_owned()
        } else if root.contains("invalid HTTP version") {
            "it does not speak plain HTTP, so check the port or try https://".to_owned()
        } else {
            root.split(" (os error").next().unwrap_or_default().to_lowercase()
        };
        Self::Unreachable { origin: origin.to_owned(), cause }
    }
}

fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    mask_text(&root.map(ToString::to_string).unwrap_or_default())
}

/// Whether a call has failed in a way that only a port with TLS can cause.
pub(crate) fn comes_from_a_tls_peer(error: &reqwest::Error) -> bool {
    let root = root_cause(error);
    root.contains("invalid peer certificate") || root.contains("received fatal alert")
}

impl From<PinotError> for Unread {
    fn from(error: PinotError) -> Self {
        Self { refused: matches!(error.status(), Some(401 | 403)), reason: error.to_string() }
    }
}

/// Runs work that would hold up other tasks, such as parsing a large reply.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| PinotError::Unusable("Decant hit a bug. See its log.".into()))
}

/// Turns a 404 into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    unless_status(404, result)
}

/// Turns a 403 into `None`.
pub(crate) fn unless_forbidden<T>(result: Result<T>) -> Result<Option<T>> {
    unless_status(FORBIDDEN, result)
}

fn unless_status<T>(status: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status() == Some(status) => Ok(None),
        other => other.map(Some),
    }
}

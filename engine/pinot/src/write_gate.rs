//! Lets the owner of a client refuse and record each write.

use async_trait::async_trait;

use crate::Result;

#[async_trait]
pub trait WriteGate: Send + Sync {
    /// Comes before the call is sent, which an error prevents. `call` is masked. Returns a ticket for `conclude`.
    async fn permit(&self, call: &str) -> Result<i64>;

    /// `status` is absent if no answer came.
    async fn conclude(&self, ticket: i64, status: Option<u16>);
}

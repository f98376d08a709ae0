//! What an operation brings to the conformance suite.

use decant_live::{Console, Lab, Run};
use serde_json::Value;

/// `Err` says what is wrong.
pub type Verdict = Result<(), String>;

/// One small job. It is judged by what brokers, servers and controllers answer, and never by what Decant says.
pub trait Scenario: Sized {
    /// The operation's name in the API.
    const OPERATION: &str;
    /// Part of the write that begins the real work, such as `POST /v2/segments`. The cluster changes just before it.
    const MAIN_WRITE: &str;
    /// A job that stops because of the change must use one of these words.
    const CAUSES_OF_CHANGE: &[&str];
    /// A trial that strikes each kind of call must find this many.
    const FEWEST_CALLS: usize = 5;
    /// Otherwise it must make no write at all, and `MAIN_WRITE` names a read.
    const WRITES: bool = true;
    /// Whether it stops processes.
    const NEEDS_THE_LAB_ALONE: bool = false;
    /// Whether the job itself asks how stale replicas are, as every console does in the background.
    const SURVEYS: bool = false;

    /// The console knows `east` and `west`, and nothing disturbs it yet.
    async fn set_up(lab: &Lab, console: &Console) -> Self;

    /// The name of its table or server. Reads that name it are taken to be the job's.
    fn subject(&self) -> &str;

    async fn plan(&mut self, lab: &Lab, console: &Console) -> Run;

    /// Takes the operator's turn, if the job asks for one. Returns the key of a remedy to choose.
    async fn attend(&mut self, _lab: &Lab, _job: &Value) -> Option<&'static str> {
        None
    }

    /// Whether the result is there, and right.
    async fn judge(&mut self, lab: &Lab) -> Verdict;

    /// What must hold wherever the job stops. After a change, that includes that the change was not destroyed.
    async fn unharmed(&self, lab: &Lab) -> Verdict;

    /// What somebody else does while the job is stopped.
    async fn change(&mut self, lab: &Lab);

    /// Damages the finished result, so that `judge` rejects it.
    async fn spoil(&mut self, lab: &Lab);
}

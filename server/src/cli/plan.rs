//! `decant plan`: a plan that exists already, on its way through approval.

use decant_app::paths;

use super::{Client, Exit, Failure, apply::Apply, output};
use crate::web::api::plans::PlanAnswer;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("decision").requires("id").args(["ask", "approve", "decline", "apply"]))]
pub struct Command {
    id: Option<String>,
    /// Ask for a second person's approval
    #[arg(long)]
    ask: bool,
    /// Approve what somebody else has asked for
    #[arg(long)]
    approve: bool,
    /// Decline a request, or withdraw it or its approval
    #[arg(long)]
    decline: bool,
    /// The text that a plan which destroys data asks for
    #[arg(long, value_name = "TEXT", requires = "apply")]
    confirm: Option<String>,
    #[command(flatten)]
    start: Apply,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Some(path) = self.id.as_deref().map(paths::plan) else {
            client.print(&client.get::<Vec<PlanAnswer>>("/approvals").await?, |waiting| list(waiting));
            return Ok(Exit::Fine);
        };
        let answer = match [(self.ask, "ask"), (self.approve, "approve"), (self.decline, "decline")]
            .iter()
            .find(|(given, _)| *given)
        {
            Some((_, decision)) => client.post(&format!("{path}/{decision}"), &()).await?,
            None => client.get(&path).await?,
        };
        self.start.finish(client, answer, self.confirm).await
    }
}

fn list(waiting: &[PlanAnswer]) -> String {
    let rows = waiting.iter().filter_map(|PlanAnswer { plan, approval, .. }| {
        let asked = approval.as_ref()?.asked.as_ref()?;
        Some([plan.id.clone(), asked.by.clone(), output::time(asked.at), plan.review.title.clone()])
    });
    if waiting.is_empty() { "No plan waits for approval.".to_owned() } else { output::columns("", rows) }
}

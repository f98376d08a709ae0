//! What all operations share on the command line: print the plan, and with `--apply` run it to its receipt.

use decant_app::paths;
use decant_jobs::{Consent, Job, Plan};
use decant_plan::finding::Level;
use serde::{Serialize, de::DeserializeOwned};

use super::{Client, Exit, Failure, jobs, output};
use crate::web::api::{PlanAnswer, PlanRequest};

#[derive(clap::Args)]
pub struct Apply {
    /// Run the plan, and wait for its receipt
    #[arg(long)]
    apply: bool,
    /// Acknowledge the plan's warnings
    #[arg(long)]
    accept_warnings: bool,
    /// Begin at this time, such as "2027-01-09 02:00 Europe/Berlin"
    #[arg(long, value_name = "TIME", requires = "apply")]
    at: Option<String>,
    /// Work only within this window, such as "Sat,Sun 01:00-05:00 Europe/Berlin"
    #[arg(long, requires = "apply", conflicts_with = "at")]
    window: Option<String>,
}

pub struct Request<I, D> {
    pub operation: &'static str,
    pub intent: I,
    pub confirmation: Option<String>,
    /// Puts the operation's own part of the plan into words.
    pub describe: fn(&D) -> String,
}

impl Apply {
    pub async fn run<I: Serialize, D: DeserializeOwned>(
        self,
        client: &Client,
        request: Request<I, D>,
    ) -> Result<Exit, Failure> {
        let intent = serde_json::to_value(request.intent).map_err(Failure::failed)?;
        let answer: PlanAnswer =
            client.post("/plans", &PlanRequest { operation: request.operation.to_owned(), intent }).await?;
        let plan = &answer.plan;
        let text = describe(client, plan, &(request.describe)(&plan.detail().map_err(Failure::failed)?));
        let refusal = if plan.is_blocked() {
            Some("The plan is blocked.".to_owned())
        } else if self.apply && plan.review.checks.any(Level::Warning) && !self.accept_warnings {
            Some("Read the warnings, then add --accept-warnings.".to_owned())
        } else {
            let unconfirmed =
                plan.review.confirmation.as_ref().filter(|_| self.apply && request.confirmation.is_none());
            unconfirmed.map(|wanted| format!("This destroys data, so add --confirm {wanted}."))
        };
        if refusal.is_some() || !self.apply {
            client.print(&answer, |_| text);
            output::aside(&format!(
                "\n{} Nothing was changed.",
                refusal.as_deref().unwrap_or("Add --apply to run this.")
            ));
            return Ok(if refusal.is_some() { Exit::Blocked } else { Exit::Fine });
        }
        if !client.json {
            output::text(&text);
        }
        let consent = Consent {
            accept_warnings: self.accept_warnings,
            confirmation: request.confirmation,
            at: self.at,
            window: self.window,
        };
        let job: Job = client.post(&format!("{}/start", paths::plan(&plan.id)), &consent).await?;
        if job.operation == decant_jobs::replace::OPERATION {
            super::replace::show_instructions(client, &job).await?;
        }
        jobs::follow(client, job).await
    }
}

fn describe(client: &Client, plan: &Plan, detail: &str) -> String {
    let review = &plan.review;
    let steps = output::columns(
        "  ",
        (1..).zip(&review.steps).map(|(number, step): (u32, _)| [number.to_string(), step.title.clone()]),
    );
    let steps = if steps.is_empty() { steps } else { format!("\nSteps\n{steps}") };
    let passed = decant_plan::words::count(review.checks.passed.len(), "check");
    format!(
        "{}\n{}{}\n{detail}{steps}\n{passed} passed.\n{}",
        review.title,
        client.url,
        paths::plan(&plan.id),
        output::findings(&review.checks.findings)
    )
}

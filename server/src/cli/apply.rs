//! What all operations share on the command line: print the plan, and with `--apply` run it to its receipt.

use decant_app::paths;
use decant_jobs::{Approval, Consent, Job, Named, Plan};
use decant_plan::{finding::Level, words::for_shell};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Client, Exit, Failure, jobs, operations, output};
use crate::web::api::plans::{PlanAnswer, PlanRequest};

/// An operation's place on the command line.
pub trait InWords: Named {
    type Detail: DeserializeOwned;

    /// Whether its job has a command that the operator must run on another host.
    const HAS_INSTRUCTIONS: bool = false;

    /// Its own part of a plan.
    fn describe(detail: &Self::Detail) -> String;
}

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
    /// Digest every row, where the plan would take a sample
    #[arg(long, requires = "apply")]
    digest_all: bool,
}

impl Apply {
    pub async fn run(
        self,
        client: &Client,
        operation: &str,
        intent: impl Serialize,
        confirmation: Option<String>,
    ) -> Result<Exit, Failure> {
        let request = PlanRequest {
            operation: operation.to_owned(),
            intent: serde_json::to_value(intent).map_err(Failure::failed)?,
        };
        self.finish(client, client.post("/plans", &request).await?, confirmation).await
    }

    /// The command that starts a plan as these flags would have.
    fn command(&self, plan: &Plan) -> String {
        let warnings = if plan.review.checks.any(Level::Warning) { " --accept-warnings" } else { "" };
        let options = [("at", &self.at), ("window", &self.window), ("confirm", &plan.review.confirmation)].into_iter();
        let options = options.filter_map(|(name, value)| Some(format!(" --{name} {}", for_shell(value.as_ref()?))));
        let digest_all = if self.digest_all { " --digest-all" } else { "" };
        format!("decant plan {} --apply{warnings}{digest_all}{}", plan.id, String::from_iter(options))
    }

    /// Prints a plan, and starts it if that is wanted and allowed.
    pub async fn finish(
        self,
        client: &Client,
        answer: PlanAnswer,
        confirmation: Option<String>,
    ) -> Result<Exit, Failure> {
        let plan = &answer.plan;
        let text = describe(client, plan, &operations::describe(plan)?);
        let refusal = if plan.is_blocked() {
            Some("The plan is blocked.".to_owned())
        } else if self.apply && plan.review.checks.any(Level::Warning) && !self.accept_warnings {
            Some("Read the warnings, then add --accept-warnings.".to_owned())
        } else {
            let unconfirmed = plan.review.confirmation.as_ref().filter(|_| self.apply && confirmation.is_none());
            unconfirmed.map(|wanted| format!("This destroys data, so add --confirm {wanted}."))
        };
        let unapproved = answer.approval.as_ref().is_some_and(|approval| approval.approved.is_none());
        if refusal.is_some() || !self.apply || unapproved {
            let answer = match unapproved && self.apply && refusal.is_none() {
                true => client.post(&format!("{}/ask", paths::plan(&plan.id)), &()).await?,
                false => answer,
            };
            let exit = if refusal.is_some() || self.apply { Exit::Blocked } else { Exit::Fine };
            client.print(&answer, |_| text);
            output::aside(&format!(
                "\n{}",
                refusal.map_or_else(
                    || next_step(&answer, &self.command(&answer.plan)),
                    |why| why + " Nothing was changed."
                )
            ));
            return Ok(exit);
        }
        if !client.json {
            output::text(&text);
        }
        let consent = Consent {
            accept_warnings: self.accept_warnings,
            confirmation,
            at: self.at,
            window: self.window,
            digest_all: self.digest_all,
        };
        let job: Job = client.post(&format!("{}/start", paths::plan(&plan.id)), &consent).await?;
        if operations::has_instructions(plan) {
            show_instructions(client, &job).await?;
        }
        jobs::follow(client, job).await
    }
}

async fn show_instructions(client: &Client, job: &Job) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct Instructions {
        command: String,
    }
    let Instructions { command } = client.get(&format!("{}/instructions", paths::job(&job.id))).await?;
    output::aside(&format!("\nOn the new host, run:\n\n{command}"));
    Ok(())
}

fn next_step(answer: &PlanAnswer, start: &str) -> String {
    let id = &answer.plan.id;
    match (&answer.job, &answer.approval) {
        (Some(job), _) => format!("It was started as job {job}."),
        (_, None) => "Add --apply to run this. Nothing was changed.".to_owned(),
        (_, Some(Approval { approved: Some(approved), .. })) => {
            format!("{} has approved. Run it with: {start}", approved.by)
        }
        (_, Some(Approval { asked: Some(asked), .. })) => format!(
            "{} has asked for approval. Another operator gives it with: decant plan {id} --approve\nThen run it with: {start}",
            asked.by
        ),
        (_, Some(_)) => {
            "A second person must approve this. Add --apply to ask for that. Nothing was changed.".to_owned()
        }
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

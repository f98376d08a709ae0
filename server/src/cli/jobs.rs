//! `decant jobs`, and following a job to its end.

use std::time::Duration;

use decant_app::paths;
use decant_jobs::{Job, JobState, Progress, StepState};
use decant_plan::receipt::Check;
use decant_plan::words::{bytes, capitalised, duration};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use tokio::time::Instant;

use super::{
    Client, Exit, Failure,
    output::{self, columns},
};
use crate::web::api::jobs::{JobQuery, Remedy};

const POLL_EVERY: Duration = Duration::from_millis(400);
/// A console that restarts resumes its jobs, so following waits this long for it.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("control").requires("id"))]
pub struct Jobs {
    #[arg(conflicts_with = "JobQuery")]
    id: Option<String>,
    /// Show progress until the job stops. Without an id, follows the newest job
    #[arg(long)]
    follow: bool,
    /// Stop the job where it is, to be resumed later
    #[arg(long, group = "control")]
    pause: bool,
    /// Continue a paused, failed or unverified job
    #[arg(long, group = "control")]
    resume: bool,
    /// Stop the job for good
    #[arg(long, group = "control")]
    cancel: bool,
    /// Carry out an action that a stalled or failed job offers
    #[arg(long, value_name = "ACTION", group = "control")]
    remedy: Option<String>,
    #[command(flatten)]
    query: JobQuery,
}

impl Jobs {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let action = [(self.pause, "pause"), (self.resume, "resume"), (self.cancel, "cancel")]
            .into_iter()
            .find(|(asked, _)| *asked);
        let job: Job = match (&self.id, action) {
            (Some(id), Some((_, action))) => client.post(&format!("{}/{action}", paths::job(id)), &()).await?,
            (Some(id), None) => match self.remedy {
                Some(action) => client.post(&format!("{}/remedy", paths::job(id)), &Remedy { action }).await?,
                None => client.get(&paths::job(id)).await?,
            },
            (None, _) => {
                let mut jobs: Vec<Job> =
                    client.send(client.request(Method::GET, paths::JOBS).query(&self.query)).await?;
                if !self.follow || jobs.is_empty() {
                    client.print(&jobs, |jobs| list(jobs));
                    return Ok(Exit::Fine);
                }
                jobs.swap_remove(0)
            }
        };
        if self.follow {
            return follow(client, job).await;
        }
        client.print(&job, describe);
        Ok(Exit::Fine)
    }
}

/// Shows a bar on a terminal and a line per step elsewhere, then prints the job.
pub async fn follow(client: &Client, job: Job) -> Result<Exit, Failure> {
    let job = await_end(client, job).await?;
    client.print(&job, |job| format!("\n{}", outcome(job)));
    Ok(if job.state == JobState::Verified { Exit::Fine } else { Exit::Failed })
}

/// Shows the job's progress on standard error until it stops.
pub async fn await_end(client: &Client, mut job: Job) -> Result<Job, Failure> {
    output::aside(&format!("\nJob {} goes on even if you leave: {}{}", job.id, client.url, paths::job(&job.id)));
    let bar = ProgressBar::new(0);
    bar.enable_steady_tick(Duration::from_millis(120));
    let mut answered = Instant::now();
    let mut said = String::new();
    while job.state.is_active() {
        let actions = job.obstacles().filter_map(|finding| finding.action.as_ref());
        let offers: String = actions
            .map(|action| format!("\n  {}: decant jobs {} --remedy {}", action.label, job.id, action.key))
            .collect();
        let headline = output::printable(&(headline(&job) + &offers));
        if bar.is_hidden() && headline != said {
            output::aside(&headline);
        }
        draw(&bar, &headline, job.progress.as_ref().filter(|progress| progress.done < progress.total));
        said = headline;
        tokio::time::sleep(POLL_EVERY).await;
        match client.get(&paths::job(&job.id)).await {
            Ok(newer) => (job, answered) = (newer, Instant::now()),
            Err(failure) if answered.elapsed() > PATIENCE => return Err(failure),
            Err(_) => {}
        }
    }
    bar.finish_and_clear();
    Ok(job)
}

fn headline(job: &Job) -> String {
    let done = job.steps.iter().filter(|step| step.state == StepState::Done).count();
    let stall = job
        .message
        .as_ref()
        .filter(|_| job.state != JobState::Running)
        .map(|why| format!(" ({}: {why})", job.state.as_str()));
    let title = job.current_step().map_or("Finishing", |step| &step.title);
    format!("[{}/{}] {title}{}", (done + 1).min(job.steps.len()), job.steps.len(), stall.unwrap_or_default())
}

fn draw(bar: &ProgressBar, headline: &str, progress: Option<&Progress>) {
    let template = if progress.is_some() {
        "{spinner} {prefix}\n  [{bar:30}] {pos}/{len} {wide_msg}"
    } else {
        "{spinner} {prefix}"
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is a constant").progress_chars("=> "));
    bar.set_prefix(headline.to_owned());
    if let Some(progress) = progress {
        let speed = progress.bytes_per_second.map(|speed| format!(", {}/s", bytes(speed))).unwrap_or_default();
        let left =
            progress.seconds_left.map_or("time left unknown".to_owned(), |left| format!("{} left", duration(left)));
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(format!("{}s{speed}, {left}", progress.unit));
    }
}

fn list(jobs: &[Job]) -> String {
    let row =
        |job: &Job| [job.id.clone(), job.state.as_str().to_owned(), output::time(job.started_at), job.title.clone()];
    if jobs.is_empty() { "No jobs.".to_owned() } else { columns("", jobs.iter().map(row)) }
}

fn describe(job: &Job) -> String {
    let steps = job.steps.iter().map(|step| {
        let state = match step.state {
            StepState::Done => "done",
            StepState::Begun => job.state.as_str(),
            StepState::Waiting => "",
        };
        [state.to_owned(), step.title.clone()]
    });
    format!(
        "{}\nJob {}, started {}\n\n{}\n{}",
        job.title,
        job.id,
        output::time(job.started_at),
        columns("  ", steps),
        outcome(job)
    )
}

/// What was found, which makes sense only beside what was expected.
fn check_in_words(check: &Check) -> String {
    match check.found == check.expected {
        true => check.found.clone(),
        false => format!("{}. Expected: {}", check.found.trim_end_matches('.'), check.expected),
    }
}

fn outcome(job: &Job) -> String {
    let checks = job.receipt.iter().flat_map(|receipt| &receipt.checks);
    let checks = columns(
        "  ",
        checks.map(|check| [check.outcome.label().to_owned(), check.name.clone(), check_in_words(check)]),
    );
    let obstacles = output::findings(&Vec::from_iter(job.obstacles().cloned()));
    format!("{}. {}\n{checks}{obstacles}", capitalised(job.state.as_str()), job.message.as_deref().unwrap_or_default())
}

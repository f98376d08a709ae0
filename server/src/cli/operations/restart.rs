//! `decant restart`, `decant pre-stop` and `decant put-back`.

use std::time::Duration;

use decant_app::paths;
use decant_jobs::{Consent, Job, Named, operations::restart as operation};
use decant_plan::{
    finding::Code,
    model::Role,
    operations::restart::{
        ESTIMATE, Phase, PreStopIntent, PutBackIntent, RestartDetail, RestartIntent, RestartProgress,
    },
    words::{self, duration},
};
use tokio::time::Instant;

use crate::{
    cli::{
        Client, Exit, Failure, amounts,
        apply::{Apply, InWords},
        output::{self, section},
    },
    web::api::plans::{PlanAnswer, PlanRequest},
};

const POLL_EVERY: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub struct Restart {
    /// With none, and no role or tenant, the whole cluster
    #[arg(value_name = "INSTANCE", conflicts_with_all = ["role", "tenant"])]
    instances: Vec<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Only the controllers, brokers, servers or minions
    #[arg(long, value_parser = role)]
    role: Option<Role>,
    /// Only the brokers and servers of this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// A restarter from the settings. Without one, the job asks you to restart each wave
    #[arg(long, value_name = "RESTARTER")]
    by: Option<String>,
    /// The most instances in one wave
    #[arg(long, value_name = "N")]
    max_wave: Option<u32>,
    /// Halt if an instance comes no nearer to serving for this long [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = amounts::time)]
    patience: Option<Duration>,
    #[command(flatten)]
    apply: Apply,
}

fn role(text: &str) -> Result<Role, String> {
    let typed = text.trim().to_lowercase();
    let found = Role::ALL.into_iter().find(|role| role.noun() == typed.trim_end_matches('s'));
    found.ok_or("it is controller, broker, server or minion".to_owned())
}

impl Restart {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { instances, cluster, role, tenant, by, max_wave, patience, apply } = self;
        let patience_seconds = patience.map(|time| time.as_secs());
        let intent = RestartIntent { cluster, instances, role, tenant, by, max_wave, patience_seconds };
        apply.run(client, operation::Restart::NAME, intent, None).await
    }
}

impl InWords for operation::Restart {
    type Detail = RestartDetail;

    fn describe(detail: &RestartDetail) -> String {
        if detail.waves.is_empty() {
            return String::new();
        }
        let waves = (1..)
            .zip(&detail.waves)
            .map(|(number, wave): (u32, _)| [number.to_string(), duration(wave.seconds), words::list(&wave.instances)]);
        format!("{}\nAbout {} in all. {ESTIMATE}\n", section("Waves", waves), duration(detail.seconds()))
    }
}

#[derive(clap::Args)]
pub struct PreStop {
    /// Its id, or its host's name [default: this machine's]
    server: Option<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Exit with 1 if it is not out of routing by then. The job goes on
    #[arg(long, value_name = "TIME", value_parser = amounts::time, default_value = "2m")]
    timeout: Duration,
}

impl PreStop {
    /// A hook has nobody to read a plan, so this starts it, and accepts its warnings.
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let deadline = Instant::now() + self.timeout;
        let own_host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let intent = PreStopIntent { cluster: self.cluster, server: self.server.unwrap_or_else(own_host) };
        let intent = serde_json::to_value(intent).map_err(Failure::failed)?;
        let request = PlanRequest { operation: operation::PreStop::NAME.to_owned(), intent };
        let answer: PlanAnswer = client.post("/plans", &request).await?;
        let findings = &answer.plan.review.checks.findings;
        // A restart through Kubernetes sets the hook off too.
        if findings.iter().any(|finding| finding.is(Code::RestartUnrouted)) {
            client.print(&answer, |_| "It is out of routing already.".to_owned());
            return Ok(Exit::Fine);
        }
        output::aside(&output::findings(findings));
        let consent = Consent { accept_warnings: true, ..Consent::default() };
        let mut job: Job = client.post(&format!("{}/start", paths::plan(&answer.plan.id)), &consent).await?;
        while !is_out(&job) {
            if !job.state.is_active() || Instant::now() >= deadline {
                let why = job.message.unwrap_or_default();
                return Err(Failure::failed(format!("The server is not out of routing. {why} See job {}.", job.id)));
            }
            tokio::time::sleep(POLL_EVERY).await;
            job = client.get(&paths::job(&job.id)).await?;
        }
        client.print(&job, |job| format!("It is out of routing. Job {} puts it back once it has caught up.", job.id));
        Ok(Exit::Fine)
    }
}

fn is_out(job: &Job) -> bool {
    let progress: RestartProgress = job.detail().unwrap_or_default();
    progress.turns.values().any(|turn| (Phase::Out..=Phase::Asked).contains(&turn.phase))
}

impl InWords for operation::PreStop {
    type Detail = RestartDetail;

    fn describe(_: &RestartDetail) -> String {
        String::new()
    }
}

#[derive(clap::Args)]
pub struct PutBack {
    /// With none, every running server whose queries are disabled
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    #[command(flatten)]
    apply: Apply,
}

impl PutBack {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { servers, cluster, apply } = self;
        apply.run(client, operation::PutBack::NAME, PutBackIntent { cluster, servers }, None).await
    }
}

impl InWords for operation::PutBack {
    type Detail = RestartDetail;

    fn describe(_: &RestartDetail) -> String {
        String::new()
    }
}

//! `decant incidents`.

use decant_app::paths;
use decant_jobs::{Answer, Incidents, now};
use decant_plan::{checks::incidents::Incident, words};

use super::{
    Client, Exit, Failure,
    output::{section, time},
};

#[derive(clap::Args)]
pub struct Command {
    id: Option<String>,
    /// List this cluster's
    #[arg(long, value_name = "NAME", required_unless_present = "id")]
    cluster: Option<String>,
    /// Say that somebody has it in hand. It pages again only if it gets worse
    #[arg(long, requires_all = ["id", "reason"], group = "answer")]
    acknowledge: bool,
    /// Have it page nobody for this long, such as 2h
    #[arg(long, value_name = "TIME", requires_all = ["id", "reason"], group = "answer")]
    silence: Option<String>,
    /// End its silence now
    #[arg(long, requires = "id", group = "answer")]
    unsilence: bool,
    /// Why, for whoever looks next
    #[arg(long, value_name = "TEXT", requires = "answer")]
    reason: Option<String>,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Some(id) = self.id else {
            let all: Incidents = client.get(&paths::incidents(&self.cluster.unwrap_or_default())).await?;
            client.print(&all, list);
            return Ok(Exit::Fine);
        };
        let reason = self.reason.unwrap_or_default();
        let answer = match self.silence {
            Some(duration) => Some(Answer::Silence { reason, duration }),
            None if self.acknowledge => Some(Answer::Acknowledge { reason }),
            None => self.unsilence.then_some(Answer::Unsilence),
        };
        let incident: Incident = match answer {
            Some(answer) => client.post(&format!("{}/answer", paths::incident(&id)), &answer).await?,
            None => client.get(&paths::incident(&id)).await?,
        };
        client.print(&incident, |incident| {
            let [id, state, began, title, standing] = row(incident);
            format!(
                "{state}: {title}\n{}{}\n\n{}\n\nBegan {began}. {standing}",
                client.url,
                paths::incident(&id),
                incident.text()
            )
        });
        Ok(Exit::Fine)
    }
}

fn row(incident: &Incident) -> [String; 5] {
    let state = if incident.cleared_at.is_some() { "cleared".to_owned() } else { words::key(incident.severity()) };
    [
        incident.id.clone(),
        words::capitalised(&state),
        time(incident.opened_at),
        incident.title(),
        incident.standing(now()),
    ]
}

fn list(Incidents { open, past }: &Incidents) -> String {
    let none = if open.is_empty() { "No incident is open.\n" } else { "" };
    format!("{none}{}{}", section("Open", open.iter().map(row)), section("Past", past.iter().map(row)))
}

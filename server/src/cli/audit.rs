//! `decant audit`.

use decant_jobs::{AuditEntry, AuditFilter};
use reqwest::Method;

use super::{Client, Exit, Failure, output};

#[derive(clap::Args)]
pub struct Audit {
    /// Only what this account did
    #[arg(long, value_name = "NAME")]
    who: Option<String>,
    /// Such as planned, approved, started or wrote
    #[arg(long)]
    action: Option<String>,
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Part of the text, or the id of a job or a plan
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// A day in UTC, or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// The same. A day counts to its end
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only the newest so many, up to 1000 [default: 100]
    #[arg(long)]
    limit: Option<u32>,
    /// Print every matching entry as CSV
    #[arg(long, conflicts_with_all = ["limit", "json"])]
    csv: bool,
}

impl Audit {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { who, action, cluster, search: q, since, until, limit, csv } = self;
        let filter = AuditFilter { who, action, cluster, q, since, until, before: None, limit };
        let request = |path| client.request(Method::GET, path).query(&filter);
        if csv {
            output::raw(&client.fetch(request("/audit/export")).await?);
            return Ok(Exit::Fine);
        }
        let row = |entry: &AuditEntry| {
            let text = entry.status.map_or(entry.text.clone(), |status| format!("{} ({status})", entry.text));
            [
                output::time(entry.at),
                entry.who.clone(),
                entry.action.label().to_owned(),
                entry.clusters.join(", "),
                text,
            ]
        };
        client.print(&client.send::<Vec<AuditEntry>>(request("/audit")).await?, |entries| match entries.is_empty() {
            true => "No entry matches.".to_owned(),
            false => output::columns("", entries.iter().map(row)),
        });
        Ok(Exit::Fine)
    }
}

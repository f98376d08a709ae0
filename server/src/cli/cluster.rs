//! `decant cluster`.

use std::path::Path;

use decant_app::paths;
use decant_jobs::Cluster;

use super::{Client, Exit, Failure, output::columns};
use crate::{
    settings::ClusterOptions,
    web::api::clusters::{AddedCluster, ModeChange},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Test a connection, and register the cluster if it can be read
    Add {
        name: String,
        #[command(flatten)]
        options: Box<ClusterOptions>,
    },
    /// List the registered clusters
    List,
    /// Make a cluster normal, protected or read-only
    Mode { name: String, mode: String },
    /// Forget a cluster and its credentials
    Remove { name: String },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        match self {
            Self::Add { name, options } => {
                let input = options.input(name, Path::new("")).map_err(Failure::usage)?;
                client.print(&client.post::<AddedCluster>("/clusters", &input).await?, |added| {
                    let lines = added.connection.lines.iter();
                    let lines =
                        lines.map(|line| [line.subject.clone(), line.outcome.label().to_owned(), line.detail.clone()]);
                    format!("Registered {}\n{}", added.cluster.name, columns("  ", lines))
                });
            }
            Self::List => client.print(&client.get::<Vec<Cluster>>("/clusters").await?, |clusters| {
                let row = |cluster: &Cluster| {
                    [cluster.name.clone(), cluster.mode.label().to_owned(), cluster.controllers.join(", ")]
                };
                match clusters.is_empty() {
                    true => "No cluster is registered. Add one with `decant cluster add`.".to_owned(),
                    false => columns("", clusters.iter().map(row)),
                }
            }),
            Self::Mode { name, mode } => {
                let cluster: Cluster =
                    client.put(&format!("{}/mode", paths::overview(&name)), &ModeChange { mode }).await?;
                client.print(&cluster, |cluster| format!("{} is {}", cluster.name, cluster.mode.label()));
            }
            Self::Remove { name } => client.delete("/clusters", &name, "Removed").await?,
        }
        Ok(Exit::Fine)
    }
}

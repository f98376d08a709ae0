//! `decant cluster`.

use std::path::PathBuf;

use decant_app::paths;
use decant_jobs::{Cluster, ClusterInput, Secret};
use reqwest::Method;
use serde_json::Value;

use super::{Client, Exit, Failure, output::columns, read_text};
use crate::web::api::AddedCluster;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Test a connection, and register the cluster if it can be read
    Add(Box<Add>),
    /// List the registered clusters
    List,
    /// Forget a cluster and its credentials
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// A controller's address. Repeat it for each controller
    #[arg(long, required = true, value_name = "URL")]
    controller: Vec<String>,
    /// Start it with tls:// for TLS, and give --ca
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    zookeeper: Option<String>,
    /// The user for ZooKeeper's digest authentication
    #[arg(long, value_name = "USER", requires = "zookeeper")]
    zookeeper_user: Option<String>,
    /// A file with that user's password
    #[arg(long, value_name = "FILE")]
    zookeeper_secret_file: Option<PathBuf>,
    /// An environment variable of `decant serve` that holds that password
    #[arg(long, value_name = "NAME", conflicts_with = "zookeeper_secret_file")]
    zookeeper_secret_env: Option<String>,
    /// A PEM file with a client certificate and its private key, for ZooKeeper over TLS
    #[arg(long, value_name = "FILE", requires = "zookeeper")]
    zookeeper_identity: Option<PathBuf>,
    /// A broker, if the addresses that brokers advertise are out of reach
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
    /// The user for basic authentication. Without one, the secret is a bearer token
    #[arg(long)]
    user: Option<String>,
    /// A file with the password or token, which is stored encrypted. /dev/stdin works
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// An environment variable of `decant serve` that holds the password or token
    #[arg(long, value_name = "NAME", conflicts_with = "secret_file")]
    secret_env: Option<String>,
    /// The PEM certificate of a private authority
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        match self {
            Self::Add(add) => {
                let added: AddedCluster = client.post("/clusters", &add.input().map_err(Failure::usage)?).await?;
                client.print(&added, |added| {
                    let lines = added
                        .connection
                        .lines
                        .iter()
                        .map(|line| [line.subject.clone(), line.outcome.label().to_owned(), line.detail.clone()]);
                    format!("Registered {}\n{}", added.cluster.name, columns("  ", lines))
                });
            }
            Self::List => {
                client.print(&client.get::<Vec<Cluster>>("/clusters").await?, |clusters| match clusters.is_empty() {
                    true => "No cluster is registered. Add one with `decant cluster add`.".to_owned(),
                    false => columns(
                        "",
                        clusters.iter().map(|cluster| [cluster.name.clone(), cluster.controllers.join(", ")]),
                    ),
                })
            }
            Self::Remove { name } => {
                let removed: Value =
                    client.send(client.request(Method::DELETE, &format!("/clusters/{}", paths::part(&name)))).await?;
                client.print(&removed, |_| format!("Removed {name}"));
            }
        }
        Ok(Exit::Fine)
    }
}

impl Add {
    fn input(self) -> Result<ClusterInput, String> {
        let read = |file: Option<PathBuf>| file.as_deref().map(read_text).transpose();
        let secret = |file, variable: Option<String>| {
            read(file).map(|text| text.map(Secret::Value).or(variable.map(Secret::Variable)))
        };
        Ok(ClusterInput {
            name: self.name,
            controllers: self.controller,
            broker: self.broker,
            zookeeper: self.zookeeper,
            user: self.user,
            secret: secret(self.secret_file, self.secret_env)?,
            ca_pem: read(self.ca)?,
            zookeeper_user: self.zookeeper_user,
            zookeeper_secret: secret(self.zookeeper_secret_file, self.zookeeper_secret_env)?,
            zookeeper_identity: secret(self.zookeeper_identity, None)?,
        })
    }
}

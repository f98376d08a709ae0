//! How to reach a cluster, as options of `decant cluster add` and as a table of the settings.

use std::path::{Path, PathBuf};

use decant_jobs::{ClusterInput, Secret};
use serde::Deserialize;

use crate::cli::read_text;

#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterOptions {
    /// A controller's address. Repeat it for each controller
    #[arg(long = "controller", required = true, value_name = "URL")]
    #[serde(deserialize_with = "super::file::list")]
    controllers: Vec<String>,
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
    /// A PEM file with a client certificate and its private key, if Pinot asks for one. It is stored encrypted
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// normal, protected or read-only [default: normal]
    #[arg(long)]
    mode: Option<String>,
}

impl ClusterOptions {
    /// Relative paths start at `folder`.
    pub fn input(self, name: String, folder: &Path) -> Result<ClusterInput, String> {
        let read = |file: Option<PathBuf>| file.map(|file| read_text(&folder.join(file))).transpose();
        let secret = |file, variable: Option<String>| {
            read(file).map(|text| variable.map(Secret::Variable).or(text.map(Secret::Value)))
        };
        Ok(ClusterInput {
            name,
            controllers: self.controllers,
            broker: self.broker,
            zookeeper: self.zookeeper,
            user: self.user,
            secret: secret(self.secret_file, self.secret_env)?,
            ca_pem: read(self.ca)?,
            identity: secret(self.identity, None)?,
            zookeeper_user: self.zookeeper_user,
            zookeeper_secret: secret(self.zookeeper_secret_file, self.zookeeper_secret_env)?,
            zookeeper_identity: secret(self.zookeeper_identity, None)?,
            mode: self.mode.map(|mode| mode.parse()).transpose()?,
        })
    }
}

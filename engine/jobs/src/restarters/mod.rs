//! The ways in which Decant can have an instance restarted. They come only from the settings, never from a request.

pub(crate) mod command;

use decant_pinot::KubernetesAccess;
use decant_plan::{address::tidy, words};

use crate::{Engine, Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Restarter {
    pub name: String,
    /// Empty if it is for all.
    pub clusters: Vec<String>,
    pub way: RestartWay,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RestartWay {
    /// A program and its first arguments. The instance's id is the last.
    Command(Vec<String>),
    Kubernetes(KubernetesAccess),
}

impl Engine {
    pub fn restarters_of<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a Restarter> {
        let is_for_it = move |restarter: &&Restarter| {
            restarter.clusters.is_empty() || restarter.clusters.iter().any(|name| name.eq_ignore_ascii_case(cluster))
        };
        self.restarters.iter().filter(is_for_it)
    }

    pub(crate) fn restarter(&self, cluster: &str, typed: &str) -> Result<Restarter> {
        let found = self.restarters_of(cluster).find(|restarter| restarter.name.eq_ignore_ascii_case(tidy(typed)));
        found.cloned().ok_or_else(|| {
            let known = words::list(self.restarters_of(cluster).map(|restarter| &restarter.name));
            Error::NotFound(format!("The settings have no restarter {typed:?} for {cluster}. They have {known}."))
        })
    }
}

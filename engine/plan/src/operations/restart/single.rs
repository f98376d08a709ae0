//! Plans for servers whose restart is somebody else's doing: before one stops, and after some have been left out.

use std::collections::BTreeSet;

use super::{Exposure, PreStopIntent, PutBackIntent, RestartDetail, RestartIntent, RestartStep, Wave};
use crate::{
    address::tidy,
    checks::instances::stop::StopReport,
    finding::{Code, Finding},
    model::Role,
    picture::Picture,
    review::{Call, Lock, Planned, Review, Step},
    words,
};

/// A server that has not begun to stop after so long goes back in routing.
pub const STOP_WITHIN_SECONDS: u64 = 10 * 60;

/// `typed` is an id, or the name that a pod knows itself by: its host's, whole or up to the first dot.
pub fn server_meant<'a>(picture: &'a Picture, typed: &str) -> Result<&'a str, String> {
    let is_on_that_host = |id: &&str| {
        let host = id.split('_').nth(1).unwrap_or_default();
        [host, host.split('.').next().unwrap_or_default()].iter().any(|name| name.eq_ignore_ascii_case(tidy(typed)))
    };
    let on_host = Vec::from_iter(picture.servers().map(|server| server.id.as_str()).filter(is_on_that_host));
    match (picture.server(typed), &on_host[..]) {
        (Ok(server), _) => Ok(&server.id),
        (Err(unknown), []) => Err(unknown),
        (Err(_), [only]) => Ok(only),
        (Err(_), several) => Err(format!("{typed:?} is the host of {}. Name one.", words::list(several))),
    }
}

/// It locks neither the servers nor their tables, since a node drain does not wait for other jobs.
fn outline(cluster: &str, servers: &[String], title: String, step: &str) -> Planned<RestartDetail> {
    let flag = Call::write(cluster, "PUT /zk/put, each instance config");
    let routing = || Call::read(cluster, "GET /debug/routingTable, on each broker");
    let review = Review {
        title,
        clusters: vec![cluster.to_owned()],
        locks: servers.iter().map(|server| Lock::named(cluster, format!("the routing of {server}"))).collect(),
        steps: vec![
            Step::new(RestartStep::Role(Role::Server), step, [flag, routing()]),
            Step::verify("Verify that every replica there serves, and that brokers send queries", [routing()]),
        ],
        ..Review::default()
    };
    let intent = RestartIntent { cluster: cluster.to_owned(), instances: servers.to_vec(), ..RestartIntent::default() };
    let waves = vec![Wave { role: Role::Server, instances: servers.to_vec(), seconds: 0 }];
    Planned { review, detail: RestartDetail { intent, waves, ..RestartDetail::default() }, assumptions: Vec::new() }
}

pub fn outline_of_pre_stop(PreStopIntent { cluster, server }: &PreStopIntent) -> Planned<RestartDetail> {
    let title = format!("Keep queries from {server} on {cluster} while it restarts");
    let step = "Take it out of routing once that is safe, and put it back once it has returned and caught up";
    outline(cluster, std::slice::from_ref(server), title, step)
}

pub fn pre_stop(picture: &Picture, stop: &StopReport, intent: &PreStopIntent) -> Planned<RestartDetail> {
    let mut plan = outline_of_pre_stop(intent);
    // A peer that is down is no blocker. The job waits for it for as long as the server lasts.
    let (mut exposure, _) = Exposure::of(picture, std::slice::from_ref(&intent.server));
    plan.review.checks.check("Every table has another replica", exposure.of_servers());
    plan.review.checks.add(exposure.of_unrouted());
    plan.review.checks.add(super::accept_doubts(&mut exposure, std::slice::from_ref(stop)));
    plan.detail.exposure = exposure;
    plan
}

impl PutBackIntent {
    /// Puts the ids as the cluster has them.
    pub fn resolve(&mut self, picture: &Picture) -> Result<(), String> {
        let named = self.servers.iter().map(|typed| picture.server(typed)).collect::<Result<Vec<_>, _>>()?;
        let held = picture.servers().filter(|server| server.queries_disabled && server.usable());
        let servers = if named.is_empty() { held.collect() } else { named };
        self.servers = BTreeSet::from_iter(servers.iter().map(|server| server.id.clone())).into_iter().collect();
        if self.servers.is_empty() {
            return Err(format!("No running server of {} has its queries disabled.", self.cluster));
        }
        Ok(())
    }
}

pub fn outline_of_put_back(PutBackIntent { cluster, servers }: &PutBackIntent) -> Planned<RestartDetail> {
    let title = format!("Put {} back in routing on {cluster}", words::list(servers));
    outline(cluster, servers, title, "Wait for loaded replicas and caught-up consumers, then let queries through")
}

/// `holder` is a running job that has one of the servers. `pending` are those whose restart a stopped job has asked for.
pub fn put_back(
    picture: &Picture,
    holder: Option<&str>,
    pending: &[String],
    intent: &PutBackIntent,
) -> Planned<RestartDetail> {
    let mut plan = outline_of_put_back(intent);
    let nothing = |title: String| Finding::blocker(Code::PutBackNothing, title);
    let unfit = intent.servers.iter().filter_map(|id| match picture.instances.get(id) {
        Some(server) if !server.queries_disabled => Some(nothing(format!("The queries of {id} are not disabled"))),
        Some(server) if server.usable() => None,
        _ => Some(
            nothing(format!("{id} is dead or disabled"))
                .remedy("Start it first. It gets no queries until it is put back."),
        ),
    });
    plan.review.checks.check("Each runs, and its queries are disabled", unfit);
    let busy = holder.map(|job| {
        Finding::blocker(Code::PutBackBusy, format!("Job {job} is at work there"))
            .because("It may be about to stop a server, and puts its servers back by itself.")
            .remedy("Let that job go on, or pause it first.")
    });
    plan.review.checks.check("No running job has them", busy);
    plan.review.checks.add((!pending.is_empty()).then(|| {
        Finding::warning(Code::PutBackPending, format!("{} may still be restarted", words::list(pending)))
            .because("A job asked for that before it stopped. A restart in routing gives short answers.")
            .remedy("Make sure that no restart is under way, or resume that job.")
    }));
    plan
}

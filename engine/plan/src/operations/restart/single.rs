//! Plans for one server whose restart is somebody else's doing: before it stops, and after it has been left out.

use super::{Exposure, RestartDetail, RestartIntent, RestartStep, ServerIntent, Wave};
use crate::{
    checks::instances::stop::StopReport,
    finding::{Code, Finding},
    model::Role,
    picture::Picture,
    review::{Call, Lock, Planned, Review, Step},
};

/// A server that has not begun to stop after so long goes back in routing.
pub const STOP_WITHIN_SECONDS: u64 = 10 * 60;

/// It locks neither the server nor its tables, since a node drain does not wait for other jobs.
fn outline(intent: &ServerIntent, title: String, step: &str) -> Planned<RestartDetail> {
    let ServerIntent { cluster, server } = intent;
    let flag = Call::write(cluster, "PUT /zk/put, its instance config");
    let routing = || Call::read(cluster, "GET /debug/routingTable, on each broker");
    let review = Review {
        title,
        clusters: vec![cluster.clone()],
        locks: vec![Lock::named(cluster, format!("the routing of {server}"))],
        steps: vec![
            Step::new(RestartStep::Role(Role::Server), step, [flag, routing()]),
            Step::verify("Verify that it has every replica, and that brokers send it queries", [routing()]),
        ],
        ..Review::default()
    };
    let intent = RestartIntent { cluster: cluster.clone(), instances: vec![server.clone()], ..RestartIntent::default() };
    let waves = vec![Wave { role: Role::Server, instances: vec![server.clone()], seconds: 0 }];
    Planned { review, detail: RestartDetail { intent, waves, ..RestartDetail::default() }, assumptions: Vec::new() }
}

pub fn outline_of_pre_stop(intent: &ServerIntent) -> Planned<RestartDetail> {
    let title = format!("Keep queries from {} on {} while it restarts", intent.server, intent.cluster);
    outline(intent, title, "Take it out of routing once that is safe, and put it back once it has returned and caught up")
}

pub fn pre_stop(picture: &Picture, stop: &StopReport, intent: &ServerIntent) -> Planned<RestartDetail> {
    let mut plan = outline_of_pre_stop(intent);
    // A peer that is down is no blocker. The job waits for it for as long as the server lasts.
    let (mut exposure, _) = Exposure::of(picture, std::slice::from_ref(&intent.server));
    plan.review.checks.check("Every table has another replica", exposure.of_servers());
    plan.review.checks.add(exposure.of_unrouted());
    plan.review.checks.add(super::accept_doubts(&mut exposure, std::slice::from_ref(stop)));
    plan.detail.exposure = exposure;
    plan
}

pub fn outline_of_put_back(intent: &ServerIntent) -> Planned<RestartDetail> {
    let title = format!("Put {} back in routing on {}", intent.server, intent.cluster);
    outline(intent, title, "Wait until it has loaded its replicas and caught up, then let queries reach it")
}

/// `holder` is a running job that has the server.
pub fn put_back(picture: &Picture, holder: Option<&str>, intent: &ServerIntent) -> Planned<RestartDetail> {
    let mut plan = outline_of_put_back(intent);
    let id = &intent.server;
    let nothing = |title: String| Finding::blocker(Code::PutBackNothing, title);
    let unfit = match picture.instances.get(id) {
        Some(server) if !server.queries_disabled => Some(nothing(format!("The queries of {id} are not disabled"))),
        Some(server) if server.usable() => None,
        _ => Some(nothing(format!("{id} is dead or disabled")).remedy("Start it first. It gets no queries until it is put back.")),
    };
    plan.review.checks.check("It runs, and its queries are disabled", unfit);
    let busy = holder.map(|job| {
        Finding::blocker(Code::PutBackBusy, format!("Job {job} is at work on {id}"))
            .because("It may be about to stop the server, and puts it back by itself.")
            .remedy("Let that job go on, or pause it first.")
    });
    plan.review.checks.check("No running job has it", busy);
    plan
}

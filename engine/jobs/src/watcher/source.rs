//! Follows ZooKeeper where that is possible, and polls the controller meanwhile where it is not.

use std::{convert::Infallible, sync::Arc, time::Duration};

use decant_pinot::{
    PinotError,
    feed::{Session, Versions},
};
use decant_plan::picture::{Freshness, Reach};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, sleep},
};

use super::{Delivery, News, Shared, poller};
use crate::now;

const POLL_EVERY: Duration = Duration::from_secs(5);
/// Resting nine times as long as a round took keeps the controller busy with it for a tenth of the time.
const REST_FACTOR: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(300);
const RECONNECT_EVERY: Duration = Duration::from_secs(2);
/// A session that can be opened but not used costs ZooKeeper a full read each time.
const AFTER_FAILED_READ: Duration = Duration::from_secs(15);

type Asks = mpsc::UnboundedReceiver<oneshot::Sender<()>>;

pub(super) async fn run(shared: Arc<Shared>, mut asks: Asks) {
    let mut versions = Versions::default();
    let mut pause = Duration::ZERO;
    let problem = watch::Sender::new(None);
    loop {
        let mut session = tokio::select! {
            session = connect(&shared, &problem, pause), if shared.pinot.has_zookeeper() => session,
            never = without_zookeeper(&shared, &mut versions, &mut asks, &problem) => match never {},
        };
        let (error, was_live) = match session.everything(&mut versions).await {
            Ok(updates) => {
                let news = Some(News::Read(Freshness { state: Reach::Live, ..Freshness::default() }));
                shared.deliver(Delivery { updates, news, asks: Vec::new() });
                let Err(error) = follow(&shared, &mut session, &mut versions, &mut asks).await;
                (error, true)
            }
            Err(error) => (error, false),
        };
        if was_live {
            shared.deliver(Delivery { news: Some(News::Lost(error.to_string())), ..Delivery::default() });
        }
        problem.send_replace((!was_live).then(|| error.to_string()));
        pause = if was_live { RECONNECT_EVERY / 8 } else { AFTER_FAILED_READ };
    }
}

async fn connect(shared: &Shared, problem: &watch::Sender<Option<String>>, mut pause: Duration) -> Session {
    loop {
        sleep(pause).await;
        match async { shared.pinot.watch(shared.helix_name().await?).await }.await {
            Ok(session) => return session,
            Err(error) => problem.send_replace(Some(error.to_string())),
        };
        pause = RECONNECT_EVERY;
    }
}

async fn follow(
    shared: &Shared,
    session: &mut Session,
    versions: &mut Versions,
    asks: &mut Asks,
) -> Result<Infallible, PinotError> {
    // Changes go on being delivered while an ask waits for a large record.
    let mut waiting = Vec::new();
    loop {
        let mut asked = Vec::new();
        let mut delivery = Delivery::default();
        tokio::select! {
            updates = session.changes(versions) => delivery.updates = updates?,
            1.. = asks.recv_many(&mut asked, usize::MAX) => waiting.push((session.mark(versions).await?, asked)),
        }
        delivery
            .asks
            .extend(waiting.extract_if(.., |(mark, _)| session.has_passed(*mark)).flat_map(|(_, asked)| asked));
        shared.deliver(delivery);
    }
}

/// With a ZooKeeper address, it begins only once that has failed.
async fn without_zookeeper(
    shared: &Shared,
    versions: &mut Versions,
    asks: &mut Asks,
    problem: &watch::Sender<Option<String>>,
) -> Infallible {
    if shared.pinot.has_zookeeper() {
        _ = problem.subscribe().wait_for(Option::is_some).await;
    }
    tokio::select! {
        never = poll(shared, versions, asks, problem) => never,
        never = poller::records(shared) => never,
    }
}

async fn poll(
    shared: &Shared,
    versions: &mut Versions,
    asks: &mut Asks,
    zookeeper_problem: &watch::Sender<Option<String>>,
) -> Infallible {
    let mut asked = Vec::new();
    loop {
        let began = Instant::now();
        let as_of = Some(now());
        let outcome = async { shared.pinot.poll(shared.helix_name().await?, versions).await }.await;
        let problem = zookeeper_problem.borrow().clone();
        let (updates, news, rest) = match outcome {
            Ok(updates) => {
                let rest = (began.elapsed() * REST_FACTOR).clamp(POLL_EVERY, LONGEST_REST);
                (updates, News::Read(Freshness { state: Reach::Polled, as_of, problem }), rest)
            }
            Err(error) => {
                let both = problem.into_iter().chain([error.to_string()]).collect::<Vec<_>>().join(" ");
                (Vec::new(), News::Lost(both), began.elapsed().max(POLL_EVERY))
            }
        };
        shared.deliver(Delivery { updates, news: Some(news), asks: std::mem::take(&mut asked) });
        _ = tokio::time::timeout(rest, asks.recv_many(&mut asked, usize::MAX)).await;
    }
}

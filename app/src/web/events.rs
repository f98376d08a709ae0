//! The one event stream of a tab. An event only says "ask again", so it can reveal nothing.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, KeepAlive, Sse},
};
use decant_jobs::{Engine, Topic};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::Visit;

/// A burst of changes costs a page at most one refresh in this time.
const SHORTEST_GAP: Duration = Duration::from_millis(250);
const MAX_TOPICS: usize = 16;

pub async fn stream(visit: Visit) -> impl IntoResponse {
    let topics: Vec<String> =
        visit.query("topics").unwrap_or_default().split(',').take(MAX_TOPICS).map(str::to_owned).collect();
    respond(&visit, changes(&visit, topics))
}

/// It follows only what the link shows, and falls silent once the link has stopped working.
pub async fn of_share(visit: Visit) -> impl IntoResponse {
    let engine = visit.engine.clone();
    let token = visit.param("token").to_owned();
    let ended = stream::iter([Event::default().data("ended")]);
    // Without a link that works, nobody keeps a connection.
    let Ok(share) = engine.open_share(&token).await else { return respond(&visit, ended.boxed()) };
    let last = ended.chain(stream::pending());
    let topics =
        share.job_id.iter().map(|id| Topic::Job(id).key()).chain([Topic::Shares(share.subject()).key()]).collect();
    let life = share.expires_at.map_or(Duration::MAX, |at| (at - decant_jobs::now()).to_std().unwrap_or_default());
    let works = move |_: &Event| {
        let engine = engine.clone();
        let token = token.clone();
        async move { engine.open_share(&token).await.is_ok() }
    };
    let expiry = tokio::time::sleep(life.saturating_add(SHORTEST_GAP));
    respond(&visit, changes(&visit, topics).take_while(works).take_until(expiry).chain(last).boxed())
}

fn changes(visit: &Visit, topics: Vec<String>) -> BoxStream<'static, Event> {
    let since = visit.query("since").and_then(|text| text.parse().ok()).unwrap_or(0);
    let next = |(engine, topics, since, gap): (Arc<Engine>, Vec<String>, u64, Duration)| async move {
        tokio::time::sleep(gap).await;
        let revision = engine.changes.after(since, &topics).await;
        Some((Event::default().data("changed"), (engine, topics, revision, SHORTEST_GAP)))
    };
    stream::unfold((visit.engine.clone(), topics, since, Duration::ZERO), next).boxed()
}

fn respond(visit: &Visit, events: BoxStream<'static, Event>) -> Response {
    // Some proxies and browsers hold a response back until its first byte.
    let events = stream::iter([Event::default().comment("open")])
        .chain(events)
        .take_until(visit.engine.closing())
        .map(Ok::<_, Infallible>);
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

//! The one event stream of a tab. An event only says "ask again", so it can reveal nothing.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse,
    sse::{Event, KeepAlive, Sse},
};
use futures::{StreamExt, stream};

use super::Visit;

/// A burst of changes costs a page at most one refresh in this time.
const SHORTEST_GAP: Duration = Duration::from_millis(250);
const MAX_TOPICS: usize = 16;

pub async fn stream(visit: Visit) -> impl IntoResponse {
    let topics: Vec<String> =
        visit.query("topics").unwrap_or_default().split(',').take(MAX_TOPICS).map(str::to_owned).collect();
    let since = visit.query("since").and_then(|text| text.parse().ok()).unwrap_or(0);
    let changes =
        stream::unfold((visit.engine, topics, since, Duration::ZERO), |(engine, topics, since, gap)| async move {
            tokio::time::sleep(gap).await;
            let revision = engine.changes.after(since, &topics).await;
            Some((Event::default().data(revision.to_string()), (engine, topics, revision, SHORTEST_GAP)))
        });
    // Some proxies and browsers hold a response back until its first byte.
    let events = stream::iter([Event::default().comment("open")]).chain(changes);
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
}

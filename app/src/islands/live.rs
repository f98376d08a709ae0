//! Keeps a page current over one event stream, and says so when it cannot.

use std::{cell::RefCell, time::Duration};

use leptos::{ev, prelude::*};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{Element, EventSource, MouseEvent};

use super::morph::refresh;

const RECONNECT_AFTER: Duration = Duration::from_secs(2);

thread_local! {
    static STREAM: RefCell<Option<EventSource>> = const { RefCell::new(None) };
}

/// Follows the stream named by the body's `data-events`.
#[island]
pub fn LiveUpdates() -> impl IntoView {
    let lost = RwSignal::new(false);
    Effect::new(move || {
        connect(lost);
        // A browser allows six connections to a host across all tabs, so a hidden tab gives its own up.
        window_event_listener_untyped("visibilitychange", move |_| connect(lost));
        window_event_listener(ev::popstate, |_| refresh());
        window_event_listener(ev::click, |click| _ = follow_in_place(&click));
    });
    view! {
        <p class="lost" role="status">
            {move || lost.get().then_some("Decant is not answering, so this page may be out of date. Reconnecting…")}
        </p>
    }
}

fn connect(lost: RwSignal<bool>) {
    let url = document().body().and_then(|body| body.get_attribute("data-events")).filter(|_| !document().hidden());
    let stream = url.and_then(|url| EventSource::new(&url).ok());
    if stream.is_none() {
        lost.set(false);
    }
    if let Some(stream) = &stream {
        let handler = |action: Box<dyn Fn()>| Closure::wrap(action).into_js_value();
        stream.set_onopen(Some(handler(Box::new(move || lost.set(false))).unchecked_ref()));
        stream.set_onmessage(Some(handler(Box::new(refresh)).unchecked_ref()));
        // The browser's own retries stop at the first error status, so reconnecting is done here.
        let failed = stream.clone();
        let retry = move || {
            failed.close();
            lost.set(true);
            // If the session has ended, this leads to the sign-in page.
            refresh();
            set_timeout(move || connect(lost), RECONNECT_AFTER);
        };
        stream.set_onerror(Some(handler(Box::new(retry)).unchecked_ref()));
    }
    if let Some(previous) = STREAM.replace(stream) {
        previous.close();
    }
}

/// A link marked `data-in-place` changes only how the present page is shown, so it needs no new page load.
fn follow_in_place(click: &MouseEvent) -> Option<()> {
    let link = click.target()?.dyn_into::<Element>().ok()?.closest("a[data-in-place]").ok()??;
    if !(click.ctrl_key() || click.meta_key() || click.shift_key() || click.alt_key()) {
        click.prevent_default();
        window().history().ok()?.push_state_with_url(&JsValue::NULL, "", link.get_attribute("href").as_deref()).ok()?;
        refresh();
    }
    Some(())
}

//! Finds any table, server or job from the keyboard.

use leptos::{
    ev,
    html::{Dialog, Input},
    prelude::*,
    task::spawn_local,
};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent, RequestInit};

use super::dom::{fetch, select_all};

/// Until it wakes, it is a link to `page`, which does the same.
#[island]
pub fn JumpBox(page: String) -> impl IntoView {
    let page = StoredValue::new(page);
    let dialog = NodeRef::<Dialog>::new();
    let input = NodeRef::<Input>::new();
    let results = RwSignal::new(String::new());
    let typed = move || input.get_untracked().map(|input| input.value()).unwrap_or_default();
    // Tells whether the results are still those of what is typed.
    let search = move || async move {
        let text = typed();
        let url = format!("{}/results?q={}", page.get_value(), js_sys::encode_uri_component(&text));
        let reply = fetch(&url, &RequestInit::new()).await;
        let current = typed() == text;
        if current {
            results.set(reply.map_or("<p class=\"note\">Decant is not answering.</p>".to_owned(), |(_, html)| html));
        }
        current
    };
    let open = move || {
        dialog.get_untracked().iter().for_each(|dialog| _ = dialog.show_modal());
        input.get_untracked().iter().for_each(|input| input.select());
        spawn_local(async move { _ = search().await });
    };
    let stops = move || dialog.get_untracked().map(|dialog| select_all(&dialog, "input, a")).unwrap_or_default();
    let steer = move |key: KeyboardEvent| {
        let stops = stops();
        let at = stops.iter().position(|stop| Some(stop) == document().active_element().as_ref()).unwrap_or(0);
        let next = match key.key().as_str() {
            // The first result is marked from the start, so one press moves past it.
            "ArrowDown" => (at + 1 + usize::from(at == 0)).min(stops.len() - 1),
            "ArrowUp" => at.saturating_sub(1),
            text if text.chars().count() == 1 || text == "Backspace" => return focus(&stops[0]),
            _ => return,
        };
        key.prevent_default();
        focus(&stops[next]);
    };
    let go = move |submit: ev::SubmitEvent| {
        submit.prevent_default();
        spawn_local(async move {
            if search().await {
                request_animation_frame(move || {
                    stops().get(1).iter().for_each(|link| link.unchecked_ref::<HtmlElement>().click())
                });
            }
        });
    };
    Effect::new(move || {
        window_event_listener(ev::keydown, move |key| {
            let typing = event_target::<Element>(&key).matches("input, textarea, select").unwrap_or(false);
            if (key.key() == "/" && !typing) || (key.key() == "k" && (key.ctrl_key() || key.meta_key())) {
                key.prevent_default();
                open();
            }
        });
    });
    let close_from_backdrop = move |click: ev::MouseEvent| {
        dialog
            .get_untracked()
            .filter(|_| click.target() == click.current_target())
            .iter()
            .for_each(|dialog| dialog.close());
    };
    view! {
        <a class="jump" href=page.get_value() on:click=move |click| { click.prevent_default(); open(); }>"Jump to…" <kbd aria-hidden="true">"/"</kbd></a>
        <dialog class="jump-box" node_ref=dialog aria-label="Jump to" on:keydown=steer on:click=close_from_backdrop>
            <form on:submit=go>
                <input node_ref=input aria-label="Table, server or job" placeholder="Table, server or job" autocomplete="off"
                    spellcheck="false" on:input=move |_| spawn_local(async move { _ = search().await }) />
            </form>
            <div inner_html=move || results.get()></div>
        </dialog>
    }
}

fn focus(element: &Element) {
    _ = element.unchecked_ref::<HtmlElement>().focus();
}

//! A form that calls a server function and shows its answer in place, so that an error loses nothing typed.

use std::time::Duration;

use leptos::{html::Form, prelude::*, task::spawn_local};
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{
    Element, Event, HtmlFormElement, HtmlTextAreaElement, RequestInit, ScrollIntoViewOptions, ScrollLogicalPosition,
    SubmitEvent,
};

use super::{
    dom::{fetch, form_fields, select_all},
    morph::{Stay, refresh},
};

const AUTOSAVE_AFTER: Duration = Duration::from_millis(200);
const NEXT_PAGE_PATIENCE: Duration = Duration::from_secs(30);

/// What a form's server function tells the page to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Go(String),
    Refresh,
    Problem(String),
    /// A problem at one line of a text area, which is then selected.
    ProblemAt {
        text: String,
        field: String,
        line: usize,
    },
    /// HTML rendered by the server, to put under the form.
    Show(String),
}

/// The pressed button's value is sent as `button`. With `autosave`, every change is sent too, with `button=save`;
/// a field marked `data-redraws` then refreshes the page.
#[island]
pub fn LiveForm(action: String, id: Option<String>, autosave: bool, children: Children) -> impl IntoView {
    let form = NodeRef::<Form>::new();
    let busy = RwSignal::new(false);
    let answer = RwSignal::new(None::<Reply>);
    let pending_save = StoredValue::new(None::<TimeoutHandle>);
    let cancel_save = move || pending_save.get_value().iter().for_each(TimeoutHandle::clear);

    // A dialog opens afresh, so that nobody takes the last answer, such as a person's link, for a new one.
    form.on_load(move |form| {
        let Ok(Some(dialog)) = form.closest("[popover]") else { return };
        let forget_answer = Closure::<dyn Fn()>::new(move || {
            if let Some(Reply::Show(_)) = answer.try_update(Option::take).flatten() {
                form.reset();
            }
        });
        _ = dialog.add_event_listener_with_callback("beforetoggle", forget_answer.into_js_value().unchecked_ref());
    });

    let submit = move |submit: SubmitEvent| {
        submit.prevent_default();
        let Some(form) = form.get_untracked().filter(|_| !busy.get_untracked()) else { return };
        let button = submit.submitter().and_then(|button| button.get_attribute("value")).unwrap_or_default();
        cancel_save();
        busy.set(true);
        answer.set(None);
        spawn_local(async move {
            let stay = Stay::begin();
            match send(&form, &button).await {
                Reply::Go(url) => {
                    _ = window().location().assign(&url);
                    set_timeout(move || drop(stay), NEXT_PAGE_PATIENCE);
                }
                Reply::Refresh => {
                    if let Ok(Some(dialog)) = form.closest("[popover]") {
                        _ = dialog.unchecked_into::<web_sys::HtmlElement>().hide_popover();
                    }
                    refresh();
                }
                Reply::ProblemAt { text, field, line } => select_line(&form, &field, line, &text),
                shown => {
                    answer.set(Some(shown));
                    request_animation_frame(move || reveal_answer(&form));
                }
            }
            busy.set(false);
        });
    };
    let save = move |change: Event| {
        if let Ok(area) = event_target::<Element>(&change).dyn_into::<HtmlTextAreaElement>() {
            area.set_custom_validity("");
        }
        let Some(form) = form.get_untracked().filter(|_| autosave) else { return };
        let redraws = event_target::<Element>(&change).has_attribute("data-redraws");
        let save_now = move || {
            spawn_local(async move {
                send(&form, "save").await;
                if redraws {
                    refresh();
                }
            });
        };
        cancel_save();
        let pause = if redraws { Duration::ZERO } else { AUTOSAVE_AFTER };
        pending_save.set_value(set_timeout_with_handle(save_now, pause).ok());
    };
    let shown = move || match answer.get() {
        Some(Reply::Problem(text)) => view! { <p class="notice bad">{text}</p> }.into_any(),
        Some(Reply::Show(html)) => view! { <div inner_html=html></div> }.into_any(),
        _ => ().into_any(),
    };
    view! {
        <form id=id method="post" action=action node_ref=form aria-busy=move || busy.get().to_string() on:submit=submit on:input=save>
            {children()}
            <div class="answer" role="alert">{shown}</div>
        </form>
    }
}

async fn send(form: &HtmlFormElement, button: &str) -> Reply {
    let exchange = async {
        let fields = form_fields(form)?;
        fields.set("button", button);
        let request = RequestInit::new();
        request.set_method("POST");
        request.set_body(&fields);
        Ok::<_, JsValue>(fetch(&form.get_attribute("action").unwrap_or_default(), &request).await?.1)
    };
    match exchange.await {
        Ok(text) => {
            serde_json::from_str(&text).unwrap_or_else(|_| Reply::Problem(format!("Decant refused this: {text}")))
        }
        Err(_) => Reply::Problem("Decant is not answering. What you entered is still here, so try again.".to_owned()),
    }
}

/// The browser shows the message at the field, until that is next edited.
fn select_line(form: &HtmlFormElement, field: &str, line: usize, message: &str) {
    let Some(area) = select_all(form, &format!("textarea[name={field}]")).pop() else { return };
    let area: HtmlTextAreaElement = area.unchecked_into();
    let lengths = Vec::from_iter(area.value().split('\n').map(|text| text.encode_utf16().count() as u32 + 1));
    let end_of = |lines: usize| lengths.iter().take(lines).sum::<u32>();
    area.set_custom_validity(message);
    area.report_validity();
    _ = area.set_selection_range(end_of(line.saturating_sub(1)), end_of(line).saturating_sub(1));
    area.set_scroll_top(area.scroll_height() / lengths.len() as i32 * line as i32 - area.client_height() / 2);
}

fn reveal_answer(form: &HtmlFormElement) {
    let options = ScrollIntoViewOptions::new();
    options.set_block(ScrollLogicalPosition::Nearest);
    select_all(form, ".answer")
        .iter()
        .for_each(|answer| answer.scroll_into_view_with_scroll_into_view_options(&options));
}

//! Fields, choices, tabs and dialogs.

use leptos::prelude::*;

use super::{LOCKED, ServerForm, is_locked};
use crate::web::Visit;

/// A label and a hint around one control.
#[component]
pub fn Field(
    #[prop(into)] label: String,
    #[prop(optional, into)] hint: Option<String>,
    children: Children,
) -> impl IntoView {
    view! {
        <div class="field">
            <label><span>{label}</span> {children()}</label>
            {hint.map(|hint| view! { <small>{hint}</small> })}
        </div>
    }
}

#[component]
pub fn Hidden(#[prop(into)] name: String, #[prop(into)] value: String) -> impl IntoView {
    view! { <input type="hidden" name=name value=value /> }
}

/// `options` are values with their labels.
#[component]
pub fn Select(
    #[prop(into)] name: String,
    options: Vec<(String, String)>,
    #[prop(into)] selected: String,
    /// For a select with no visible label.
    #[prop(optional)]
    label: Option<&'static str>,
    /// Other fields depend on this one.
    #[prop(optional)]
    redraws: bool,
) -> impl IntoView {
    let exact = options.iter().any(|(value, _)| *value == selected);
    let option = |(value, text): (String, String)| view! { <option selected={value == selected || (!exact && value.eq_ignore_ascii_case(&selected))} value=value.clone()>{text}</option> };
    view! { <select name=name aria-label=label data-redraws=redraws>{options.into_iter().map(option).collect_view()}</select> }
}

#[component]
pub fn TextArea(
    #[prop(into)] name: String,
    #[prop(into)] value: String,
    rows: u32,
    #[prop(into)] label: String,
) -> impl IntoView {
    let text = raw_text(&value);
    view! { <textarea name=name rows=rows aria-label=label spellcheck="false" inner_html=text></textarea> }
}

/// Text for the `inner_html` of a textarea or a title, among whose children Leptos would put its own markers.
pub(super) fn raw_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

/// The text field of a `FilterForm`, kept in the query as `q`.
#[component]
pub fn Search(label: &'static str, #[prop(into)] value: String) -> impl IntoView {
    view! { <input type="search" name="q" aria-label=label placeholder=label value=value autocomplete="off" /> }
}

/// A radio button or checkbox with an explanation.
#[component]
pub fn Choice(
    #[prop(default = "radio")] kind: &'static str,
    #[prop(into)] name: String,
    #[prop(into)] value: String,
    #[prop(into)] label: String,
    checked: bool,
    #[prop(optional)] disabled: bool,
    /// For a form that a page has several of, as ids must differ.
    #[prop(optional)]
    anonymous: bool,
    #[prop(optional, into)] hint: Option<String>,
) -> impl IntoView {
    view! {
        <label class="choice" id=(!anonymous).then(|| format!("{name}-{}", crate::web::paths::part(&value)))>
            <input type=kind name=name.clone() value=value.clone() checked=checked disabled=disabled />
            <span><b>{label}</b> {hint.map(|hint| view! { <small>{hint}</small> })}</span>
        </label>
    }
}

/// Ways to show one thing, chosen by a key of the query. The first is the default.
pub struct Tabs {
    pub current: &'static str,
    pub view: AnyView,
}

impl Tabs {
    pub fn new(visit: &Visit, key: &str, tabs: &[(&'static str, &'static str)]) -> Self {
        let current = tabs.iter().find(|(value, _)| visit.query(key) == Some(value)).unwrap_or(&tabs[0]).0;
        let link = |(index, (value, label)): (usize, &(&'static str, &'static str))| {
            let href = visit.with(&[(key, if index == 0 { "" } else { value })]);
            view! { <a href=href data-in-place aria-current=(*value == current).then_some("true")>{*label}</a> }
        };
        Self {
            current,
            view: view! { <div class="tabs">{tabs.iter().enumerate().map(link).collect_view()}</div> }.into_any(),
        }
    }
}

/// A button that asks before it calls a server function. Its children explain, and hold the hidden fields.
#[component]
pub fn Confirm(
    #[prop(into)] id: String,
    label: &'static str,
    #[prop(into)] question: String,
    yes: &'static str,
    action: &'static str,
    children: Children,
) -> impl IntoView {
    let locked = is_locked(action);
    let opened = id.clone();
    let named = id.clone();
    view! {
        <button type="button" popovertarget=opened disabled=locked title=locked.then_some(LOCKED)>{label}</button>
        <dialog id=named popover="auto" aria-label=question.clone()>
            <h2>{question.clone()}</h2>
            <ServerForm action=action.to_owned()>
                {children()}
                <div class="actions">
                    <button type="button" popovertarget=id popovertargetaction="hide" autofocus>"Go back"</button>
                    <button class="danger">{yes}</button>
                </div>
            </ServerForm>
        </dialog>
    }
}

//! A form that calls a server function, and is locked for whoever may not.

use leptos::prelude::*;

use crate::{
    islands::LiveForm,
    web::{Rights, paths},
};

pub const LOCKED: &str = "Your role does not allow this";

/// The server decides again when the form is sent. This only spares people the attempt.
pub fn is_locked(action: &str) -> bool {
    use_context::<Rights>().is_some_and(|rights| !rights.allow(action))
}

#[component]
pub fn ServerForm(
    /// The server function's path.
    action: String,
    #[prop(optional, into)] id: Option<String>,
    /// Every change is sent at once.
    #[prop(optional)]
    autosave: bool,
    children: Children,
) -> impl IntoView {
    let locked = is_locked(&action);
    let fields = move || match locked {
        true => view! { <fieldset class="locked" disabled title=LOCKED>{children()}</fieldset> }.into_any(),
        false => children(),
    };
    view! { <LiveForm action=paths::at(&action) id=id autosave=autosave>{fields()}</LiveForm> }
}

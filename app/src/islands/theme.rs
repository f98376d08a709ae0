//! Light, dark or as the system has it. A cookie lets the server draw the right one from the first paint.

use leptos::prelude::*;
use wasm_bindgen::JsCast;

#[island]
pub fn ThemeSwitch(current: String) -> impl IntoView {
    let theme = RwSignal::new(current);
    let choose = move |name: &str| {
        let page: web_sys::HtmlDocument = document().unchecked_into();
        _ = page.set_cookie(&format!("decant_theme={name}; Path=/; Max-Age=31536000; SameSite=Lax"));
        page.document_element().iter().for_each(|root| _ = root.set_attribute("data-theme", name));
        theme.set(name.to_owned());
    };
    let button = move |(name, label): (&'static str, &'static str)| {
        let pressed = move || (theme.get() == name).to_string();
        view! { <button type="button" aria-pressed=pressed on:click=move |_| choose(name)>{label}</button> }
    };
    view! {
        <div class="theme" role="group" aria-label="Theme">
            {[("auto", "Auto"), ("light", "Light"), ("dark", "Dark")].map(button).collect_view()}
        </div>
    }
}

//! Filters that apply as the user types, and live in the address.

use leptos::{html::Form, prelude::*};
use wasm_bindgen::JsValue;

use super::{
    dom::{form_fields, select_all},
    morph::refresh,
};

#[island]
pub fn FilterForm(children: Children) -> impl IntoView {
    let form = NodeRef::<Form>::new();
    let apply = move || -> Result<(), JsValue> {
        let form = form.get_untracked().ok_or(JsValue::NULL)?;
        let fields = form_fields(&form)?;
        for name in select_all(&form, "[name]").iter().filter_map(|field| field.get_attribute("name")) {
            if fields.get(&name).is_some_and(|value| value.is_empty()) {
                fields.delete(&name);
            }
        }
        // The order is chosen in the list's own headings. The page starts again from the first.
        if let Some(sort) = web_sys::UrlSearchParams::new_with_str(&window().location().search()?)?.get("sort") {
            fields.set("sort", &sort);
        }
        let path = window().location().pathname()?;
        let query = String::from(fields.to_string());
        let url = if query.is_empty() { path } else { format!("{path}?{query}") };
        window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&url))?;
        refresh();
        Ok(())
    };
    view! {
        <form
            class="filters"
            role="search"
            node_ref=form
            on:input=move |_| _ = apply()
            on:submit=move |submit| {
                submit.prevent_default();
                _ = apply();
            }
        >
            {children()}
        </form>
    }
}

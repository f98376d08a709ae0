//! Small conveniences over the browser's interfaces.

use js_sys::Date;
use leptos::prelude::window;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Element, FormData, HtmlFormElement, NodeList, RequestInit, Response, UrlSearchParams};

pub fn select_all(root: &Element, selector: &str) -> Vec<Element> {
    let items = |list: NodeList| (0..list.length()).filter_map(|index| list.item(index)?.dyn_into().ok()).collect();
    root.query_selector_all(selector).map(items).unwrap_or_default()
}

pub fn form_fields(form: &HtmlFormElement) -> Result<UrlSearchParams, JsValue> {
    UrlSearchParams::new_with_str_sequence_sequence(&FormData::new_with_form(form)?.into())
}

/// Makes a request, and returns the response with its text.
pub async fn fetch(url: &str, init: &RequestInit) -> Result<(Response, String), JsValue> {
    let response: Response = JsFuture::from(window().fetch_with_str_and_init(url, init)).await?.unchecked_into();
    let text = JsFuture::from(response.text()?).await?.as_string().unwrap_or_default();
    Ok((response, text))
}

/// The server writes times in UTC, and leaves that in their tooltips. This shows them in the reader's zone,
/// and offers that zone where one is asked for.
pub fn localise_times(root: &Element) {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let options = js_sys::Intl::DateTimeFormat::default().resolved_options();
    if let Some(zone) = js_sys::Reflect::get(&options, &"timeZone".into()).ok().and_then(|zone| zone.as_string()) {
        select_all(root, "input[data-zone]").iter().for_each(|input| _ = input.set_attribute("value", &zone));
    }
    for element in select_all(root, "time[data-show]") {
        let time = Date::new(&element.get_attribute("datetime").into());
        let day = format!("{} {}", time.get_date(), MONTHS[time.get_month() as usize % 12]);
        let year = time.get_full_year();
        let clock = format!("{:02}:{:02}", time.get_hours(), time.get_minutes());
        let text = match element.get_attribute("data-show").as_deref() {
            Some("clock") => format!("{clock}:{:02}", time.get_seconds()),
            Some("day") => format!("{day} {year}"),
            _ if year == Date::new_0().get_full_year() => format!("{day} {clock}"),
            _ => format!("{day} {year} {clock}"),
        };
        element.set_text_content(Some(&text));
    }
}

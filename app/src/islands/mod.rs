//! The parts of a page that run in the browser.

mod dom;
mod filter;
mod form;
mod jump;
mod live;
mod morph;
pub mod operations;
mod theme;

#[cfg(feature = "ssr")]
pub use self::{
    filter::FilterForm,
    form::{LiveForm, Reply},
    jump::JumpBox,
    live::LiveUpdates,
    theme::ThemeSwitch,
};

/// The browser's entry point. `module` is this module's own exports, among which are the islands.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn start(module: js_sys::Object) {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_islands();
    morph::adopt_page(module);
}

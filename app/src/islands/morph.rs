//! Brings the open page up to date by asking the server for it again, and changing only what differs.
//! Focus, scrolling, selection and half-typed text all survive, and so does whatever is marked `data-keep`.

use std::cell::{Cell, OnceCell};

use js_sys::{Function, Object, Reflect};
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{DomParser, Element, Node, RequestInit, SupportedType};

use super::dom::{fetch, localise_times, select_all};

thread_local! {
    static MODULE: OnceCell<Object> = const { OnceCell::new() };
    static REFRESHING: Cell<bool> = const { Cell::new(false) };
    static OUTDATED: Cell<bool> = const { Cell::new(false) };
    static FORMS_UNDER_WAY: Cell<u32> = const { Cell::new(0) };
    static RELOAD_PUT_OFF: Cell<bool> = const { Cell::new(false) };
}

#[cfg(feature = "hydrate")]
pub fn adopt_page(module: Object) {
    MODULE.with(|slot| _ = slot.set(module));
    if let Some(root) = document().document_element() {
        localise_times(&root);
        wake_islands(&root);
        _ = root.set_attribute("data-ready", "");
    }
}

fn wake_islands(root: &Element) {
    for island in select_all(root, "leptos-island:not([data-awake])") {
        _ = island.set_attribute("data-awake", "");
        let name = JsValue::from(island.get_attribute("data-component"));
        let export = MODULE.with(|module| Reflect::get(module.get()?, &name).ok());
        if let Some(hydrate) = export.and_then(|export| export.dyn_into::<Function>().ok()) {
            _ = hydrate.call1(&JsValue::NULL, &island);
        }
    }
}

/// Calls that arrive during a refresh become one more refresh after it.
pub fn refresh() {
    OUTDATED.set(true);
    if !REFRESHING.replace(true) {
        spawn_local(async {
            while OUTDATED.replace(false) {
                // If the server is away, the event stream says so, and refreshes when it is back.
                _ = refresh_once().await;
            }
            REFRESHING.set(false);
        });
    }
}

/// While one lives, no refresh reloads the page, which would cut off a form's request or the way to its next page.
pub struct Stay(());

impl Stay {
    pub fn begin() -> Self {
        FORMS_UNDER_WAY.set(FORMS_UNDER_WAY.get() + 1);
        Self(())
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        FORMS_UNDER_WAY.set(FORMS_UNDER_WAY.get() - 1);
        if RELOAD_PUT_OFF.take() {
            refresh();
        }
    }
}

async fn refresh_once() -> Result<(), JsValue> {
    let location = window().location();
    let url = location.href()?;
    let (response, html) = fetch(&url, &RequestInit::new()).await?;
    if location.href()? != url {
        return Ok(());
    }
    let fresh = DomParser::new()?.parse_from_string(&html, SupportedType::TextHtml)?;
    let (Some(old), Some(new)) = (document().body(), fresh.body()) else { return Ok(()) };
    match new.get_attribute("data-build") {
        // Not a page of ours, but perhaps the error page of a proxy.
        None => return Ok(()),
        build if build != old.get_attribute("data-build") || response.redirected() => {
            RELOAD_PUT_OFF.set(FORMS_UNDER_WAY.get() > 0);
            return if RELOAD_PUT_OFF.get() { Ok(()) } else { location.reload() };
        }
        Some(_) => {}
    }
    localise_times(&new);
    morph_element(&old, &new)?;
    document().set_title(&fresh.title());
    wake_islands(&old);
    Ok(())
}

fn morph_element(old: &Element, new: &Element) -> Result<(), JsValue> {
    if old.has_attribute("data-keep") {
        return Ok(());
    }
    if old.local_name() == "leptos-island" {
        // An island draws itself. Only what the server put inside it is ours to change.
        return match old.query_selector("leptos-children")?.zip(new.query_selector("leptos-children")?) {
            Some((old, new)) => morph_children(&old, &new),
            None => Ok(()),
        };
    }
    let names = |element: &Element| {
        element.get_attribute_names().iter().filter_map(|name| name.as_string()).collect::<Vec<_>>()
    };
    // Whether something is folded open is the reader's choice.
    for name in [names(old), names(new)].concat().iter().filter(|name| *name != "open") {
        match new.get_attribute(name) {
            value if value == old.get_attribute(name) => {}
            Some(value) => old.set_attribute(name, &value)?,
            None => old.remove_attribute(name)?,
        }
    }
    morph_children(old, new)
}

fn morph_children(old: &Node, new: &Node) -> Result<(), JsValue> {
    let mut current = old.first_child();
    let mut next_wanted = new.first_child();
    while let Some(wanted) = next_wanted {
        next_wanted = wanted.next_sibling();
        let Some(found) = counterpart(current.as_ref(), &wanted) else {
            old.insert_before(&wanted, current.as_ref())?;
            continue;
        };
        remove_until(old, current, Some(&found))?;
        current = found.next_sibling();
        match (found.dyn_ref::<Element>(), wanted.dyn_ref::<Element>()) {
            (Some(found), Some(wanted)) => morph_element(found, wanted)?,
            _ if found.node_value() != wanted.node_value() => found.set_node_value(wanted.node_value().as_deref()),
            _ => {}
        }
    }
    remove_until(old, current, None)
}

/// The old node that `wanted` continues. An element may be found further on, if something before it has gone.
fn counterpart(from: Option<&Node>, wanted: &Node) -> Option<Node> {
    let reach = if wanted.node_type() == Node::ELEMENT_NODE { 8 } else { 1 };
    let identity = |node: &Node| {
        let attribute = |name| node.dyn_ref::<Element>()?.get_attribute(name);
        (node.node_name(), ["id", "name", "data-component", "data-props"].map(attribute))
    };
    let wanted = identity(wanted);
    std::iter::successors(from.cloned(), Node::next_sibling).take(reach).find(|node| identity(node) == wanted)
}

fn remove_until(parent: &Node, mut current: Option<Node>, end: Option<&Node>) -> Result<(), JsValue> {
    while let Some(node) = current.filter(|node| Some(node) != end) {
        current = node.next_sibling();
        parent.remove_child(&node)?;
    }
    Ok(())
}

//! The form of one tier.

use std::collections::BTreeSet;

use decant_plan::words::count;
use leptos::prelude::*;
use serde_json::Value;

use super::Draft;

const OVERRIDE_EXAMPLE: &str =
    r#"{"tableIndexConfig": {"starTreeIndexConfigs": []}, "columns": {"city": {"indexes": {}}}}"#;

fn field(label: &'static str, control: impl IntoView + 'static) -> AnyView {
    view! { <div class="field"><label><span>{label}</span> {control}</label></div> }.into_any()
}

pub(super) fn tier(draft: Draft, index: usize) -> AnyView {
    let value = move |pointer: &str| {
        draft.tiers.with(|tiers| tiers.get(index).and_then(|tier| tier.pointer(pointer)).cloned().unwrap_or_default())
    };
    let text = move |pointer: &str| value(pointer).as_str().unwrap_or_default().to_owned();
    let edit = move |change: &dyn Fn(&mut Value)| {
        draft.tiers.update(|tiers| tiers.get_mut(index).into_iter().for_each(change))
    };
    let set = move |key: &'static str, text: String| edit(&|tier| tier[key] = text.clone().into());
    let input = move |pointer: &'static str, hint: &'static str, changed: Box<dyn Fn(String) + Send>| {
        view! {
            <input value=untrack(|| text(pointer)) prop:value=move || text(pointer) placeholder=hint autocomplete="off" spellcheck="false"
                on:input:target=move |input| changed(input.target().value()) />
        }
    };
    let rename = move |name: String| {
        draft.overrides.update(|all| {
            if let Some(settings) = all.remove(&text("/name")) {
                all.insert(name.clone(), settings);
            }
        });
        set("name", name);
    };
    let set_directory = move |path: String| {
        edit(&|tier| {
            let mut properties = tier["tierBackendProperties"].as_object().cloned().unwrap_or_default();
            properties.insert("dataDir".to_owned(), path.clone().into());
            properties.retain(|_, value| value != "");
            tier["tierBackendProperties"] = properties.into();
        });
    };
    let is_fixed = Memo::new(move |_| text("/segmentSelectorType").eq_ignore_ascii_case("fixed"));
    let selector = move || match is_fixed.get() {
        false => field("Older than", input("/segmentAge", "30d", Box::new(move |age| set("segmentAge", age)))),
        true => {
            let listed = move || {
                value("/segmentList")
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            let list = move |names: String| {
                edit(&|tier| {
                    tier["segmentList"] = names.lines().map(str::trim).filter(|name| !name.is_empty()).collect()
                })
            };
            // Not redrawn while it is typed in, or a line that is still empty would vanish.
            let shown = Memo::new(move |before: Option<&String>| {
                let now = listed();
                before.filter(|_| is_typing()).cloned().unwrap_or(now)
            });
            let shown = move || shown.get();
            field(
                "Segments, one a line, or *",
                view! { <textarea rows="3" data-list prop:value=shown on:input:target=move |input| list(input.target().value())></textarea> },
            )
        }
    };
    let tags = move || {
        let chosen = text("/serverTag");
        draft.summary.with_value(|summary| {
            let known = summary.groups.iter().flat_map(|group| &group.tags).filter(|tag| tag.ends_with("_OFFLINE") || tag.ends_with("_REALTIME"));
            let option = |tag: &String| view! { <option value=tag.clone() selected={*tag == chosen}>{format!("{tag} ({})", count(summary.servers_with(tag), "server"))}</option> };
            BTreeSet::from_iter(known.chain([&chosen])).into_iter().map(option).collect_view()
        })
    };
    let overrides = move || draft.overrides.with(|all| all.get(&text("/name")).cloned().unwrap_or_default());
    view! {
        <fieldset class="tier" aria-label=format!("Tier {}", index + 1)>
            <div class="fields">
                {field("Name", input("/name", "cold", Box::new(rename)))}
                {field("Server tag", view! { <select prop:value=move || text("/serverTag") on:input:target=move |input| set("serverTag", input.target().value())>{tags}</select> })}
                {field("Takes", view! {
                    <select prop:value=move || if is_fixed.get() { "fixed" } else { "time" } on:input:target=move |input| set("segmentSelectorType", input.target().value())>
                        <option value="time">"Segments by age"</option> <option value="fixed" selected=move || is_fixed.get()>"Listed segments"</option>
                    </select>
                })}
                {selector}
                {field("Data directory (optional)", input("/tierBackendProperties/dataDir", "/mnt/cold", Box::new(set_directory)))}
                <div class="actions"><button type="button" on:click=move |_| draft.tiers.update(|tiers| _ = tiers.remove(index))>"Remove this tier"</button></div>
                <details class="wide" open=!untrack(overrides).is_empty()>
                    <summary>"Index overrides"</summary>
                    <textarea aria-label="Index overrides as JSON" rows="4" spellcheck="false" placeholder=OVERRIDE_EXAMPLE prop:value=overrides
                        on:input:target=move |input| draft.overrides.update(|all| _ = all.insert(text("/name"), input.target().value()))></textarea>
                </details>
            </div>
        </fieldset>
    }
    .into_any()
}

fn is_typing() -> bool {
    cfg!(feature = "hydrate") && document().active_element().is_some_and(|element| element.has_attribute("data-list"))
}

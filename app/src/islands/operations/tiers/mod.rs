//! Edits a tier policy, and runs the planner on each keystroke.

mod fields;
mod outcome;

use std::collections::BTreeMap;

use decant_plan::{
    json_text,
    operations::tiers::{Policy, Summary, policy},
};
use leptos::prelude::*;
use serde_json::{Value, json};

/// The policy stays JSON throughout, so that keys which the form does not know are kept.
#[derive(Clone, Copy)]
struct Draft {
    tiers: RwSignal<Vec<Value>>,
    /// As text, by the name of the tier.
    overrides: RwSignal<BTreeMap<String, String>>,
    summary: StoredValue<Summary>,
}

impl Draft {
    fn add_tier(self) {
        let tag = self.summary.with_value(|summary| summary.home_tag.clone());
        let taken = self.tiers.get_untracked();
        let is_free = |name: &String| taken.iter().all(|tier| tier["name"] != *name);
        let name = ["cold", "archive"]
            .map(str::to_owned)
            .into_iter()
            .chain((3..).map(|number| format!("tier{number}")))
            .find(is_free);
        let age = format!("{}d", 30 * (taken.len() + 1));
        let tier = json!({"name": name, "segmentSelectorType": "time", "segmentAge": age, "storageType": "pinot_server", "serverTag": tag});
        self.tiers.update(|tiers| tiers.push(tier));
    }
}

/// Gives its form the fields `policy` and `overrides`.
#[island]
pub fn TierEditor(summary: Summary, tiers: Vec<Value>, overrides: BTreeMap<String, String>) -> impl IntoView {
    let draft =
        Draft { tiers: RwSignal::new(tiers), overrides: RwSignal::new(overrides), summary: StoredValue::new(summary) };
    // What is typed as JSON, for as long as it is being typed. It is sent as it is, so a mistake is never skipped.
    let typed = RwSignal::new(None::<String>);
    let as_json = move || typed.get().unwrap_or_else(|| json_text::pretty(&draft.tiers.get().into()));
    let read = |text: &str| policy::tidied(&json_text::parse(text)?);
    let policy = Memo::new(move |_| Policy::read(&read(&as_json())?));
    let paste = move |text: String| {
        if let Ok(Value::Array(tiers)) = read(&text) {
            draft.tiers.set(tiers);
        }
        typed.set(Some(text));
    };
    let count = Memo::new(move |_| draft.tiers.with(Vec::len));
    let export = move || {
        let escaped: String = as_json().bytes().map(|byte| format!("%{byte:02x}")).collect();
        format!("data:application/json,{escaped}")
    };
    view! {
        <input type="hidden" name="policy" value=as_json />
        <input type="hidden" name="overrides" value=move || json!(draft.overrides.get()).to_string() />
        {outcome::now(draft, policy)}
        <div class="columns even">
            <section class="panel" aria-label="Tiers">
                <header><h2>"Tiers"</h2></header>
                <div on:input=move |_| typed.set(None) on:click=move |_| typed.set(None)>
                    {move || (0..count.get()).map(|index| fields::tier(draft, index)).collect_view()}
                    {move || (count.get() == 0).then(|| view! { <p class="note">"With no tier, every segment is on the table's own servers."</p> })}
                    <p class="note">
                        <button type="button" disabled={move || count.get() >= policy::MAX_TIERS} on:click=move |_| draft.add_tier()>"Add a tier"</button>
                    </p>
                </div>
                <details class="fold">
                    <summary>"As JSON"</summary>
                    <div class="editor">
                        <textarea aria-label="Policy as JSON" rows="12" spellcheck="false" prop:value=as_json on:input:target=move |input| paste(input.target().value())></textarea>
                        <a download="tiers.json" href=export>"Download it"</a>
                    </div>
                </details>
            </section>
            {outcome::forecast(draft, policy)}
        </div>
    }
}

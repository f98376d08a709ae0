//! The explicit choice to lose rows that exist only on a copy.

use decant_jobs::Error;
use decant_plan::{typed::given, words::count};
use leptos::prelude::*;

use crate::ui::{Field, Hidden, Panel, ServerForm};

/// Makes a new plan through `action`, which also gets the `hidden` fields.
pub fn panel(action: &str, hidden: Vec<(&'static str, String)>, rows: u64) -> impl IntoView + use<> {
    let action = action.to_owned();
    let hint = format!("The copy alone has {}. The job stops if there are more than you enter.", count(rows, "row"));
    view! {
        <Panel title="Lose rows on purpose">
            <ServerForm action=action>
                {hidden.into_iter().map(|(name, value)| view! { <Hidden name=name value=value /> }).collect_view()}
                <div class="fields">
                    <Field label="Rows to lose" hint=hint><input type="number" name="lose_rows" min="0" required /></Field>
                </div>
                <button class="danger">"Plan with this loss"</button>
            </ServerForm>
        </Panel>
    }
}

pub fn parse(typed: &Option<String>) -> Result<Option<u64>, Error> {
    let Some(text) = given(typed) else { return Ok(None) };
    let rows = text.parse().map_err(|_| Error::Invalid("Enter the rows to lose as a whole number.".to_owned()))?;
    Ok(Some(rows))
}

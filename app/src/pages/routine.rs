//! A table's maintenance window, and whether one operation starts by itself within it.

use decant_jobs::{Routine, now, schedule::WINDOW_EXAMPLE};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Choice, Field, Hidden, Moment, Panel, ServerForm},
    web::{act, paths},
};

/// `offer` is the label and the explanation of the operation's checkbox.
pub fn panel(
    routine: Routine,
    operation: &'static str,
    offer: (&'static str, &'static str),
    caveat: Option<String>,
) -> impl IntoView {
    let Routine { cluster, table, window, automatic, plans } = routine;
    let state = match window.as_ref().map(|window| window.next(now())) {
        Some((opens, _)) if opens > now() => view! { "Opens " <Moment at=opens /> }.into_any(),
        Some((_, closes)) => view! { "Open until " <Moment at=closes /> }.into_any(),
        None => "None set".into_any(),
    };
    let automatic = automatic.contains(operation);
    let hint = format!("Such as {WINDOW_EXAMPLE}. All of this table's operations share it.");
    let latest =
        plans.get(operation).filter(|_| automatic).map(|id| view! { <a href=paths::plan(id)>"Its latest plan"</a> });
    view! {
        <ServerForm action=SetRoutine::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="table" value=table /> <Hidden name="operation" value=operation />
            <Panel title="Maintenance window" aside=state>
                <div class="fields">
                    <Field label="Days, hours and time zone" hint=hint><input name="window" value=window.map(String::from) autocomplete="off" /></Field>
                    <Choice kind="checkbox" name="automatic" value="true" checked=automatic label=offer.0 hint=offer.1 />
                </div>
                {caveat.map(|text| view! { <p class="note">{text}</p> })}
                <footer class="actions">{latest} <span class="spacer"></span> <button>"Save the window"</button></footer>
            </Panel>
        </ServerForm>
    }
}

#[server(prefix = "/actions", endpoint = "routines/set")]
async fn set_routine(
    cluster: String,
    table: String,
    operation: String,
    #[server(default)] window: String,
    #[server(default)] automatic: bool,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        engine
            .set_routine(&caller, &cluster, &table, Some(&window), &operation, automatic)
            .await
            .map(|_| Reply::Refresh)
    })
    .await
}

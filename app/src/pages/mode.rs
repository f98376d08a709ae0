//! How far Decant may go on a cluster.

use decant_jobs::{Cluster, Error, Mode};
use decant_plan::words::capitalised;
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Choice, Hidden, Notice, ServerForm, Tone},
    web::{act, fragment},
};

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Normal => "Its operators start plans by themselves.",
        Mode::Protected => "A plan that touches it starts only after a second operator has approved that very plan.",
        Mode::ReadOnly => "Decant sends it no write. It can still be watched, and be the source of a copy.",
    }
}

pub fn form(cluster: &Cluster) -> impl IntoView + use<> {
    let name = cluster.name.clone();
    let current = cluster.mode;
    let choice = move |mode: Mode| {
        view! { <Choice name="mode" value=mode.label() label=capitalised(mode.label()) hint=meaning(mode) checked={mode == current} /> }
    };
    view! {
        <ServerForm action=SetMode::PATH.to_owned()>
            <Hidden name="name" value=name />
            <section class="panel">
                <fieldset class="choices"><legend>"Mode"</legend> {Mode::ALL.map(choice).collect_view()}</fieldset>
                <footer class="actions"><button>"Save the mode"</button></footer>
            </section>
        </ServerForm>
    }
}

#[server(prefix = "/actions", endpoint = "clusters/mode")]
async fn set_mode(name: String, mode: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let Cluster { name, mode, .. } = engine.set_mode(&caller, &name, mode.parse().map_err(Error::Invalid)?).await?;
        Ok(fragment(|| view! { <Notice tone=Tone::Good lead=format!("{name} is {} now.", mode.label())>{meaning(mode)}</Notice> }))
    })
    .await
}

//! A side trip from Destination: the target's config as JSON.

use decant_plan::secrets::MASK;
use leptos::{prelude::*, server_fn::ServerFn};

use super::{Stage, Wizard, saved_or};
use crate::{
    islands::Reply,
    ui::{Hidden, Panel, ServerForm, TextArea},
    web::{PageResult, Visit, act},
};

pub async fn show(visit: Visit) -> PageResult {
    let wizard = Wizard::open(&visit, Stage::Destination).await?;
    if let Some(detour) = wizard.detour() {
        return Ok(detour);
    }
    let choices = visit.engine.copy_choices(&wizard.draft).await?;
    Ok(wizard.page(move |wizard| {
        view! {
            <ServerForm action=EditConfig::PATH.to_owned() autosave=true>
                <Hidden name="draft" value=wizard.id />
                <Panel title="The target's config">
                    <p class="note">{format!("Your tenants and tags are in it already. Leave {MASK} to keep the source's secret, or type a new one in its place.")}</p>
                    <div class="editor"><TextArea name="config" label="Table config as JSON" value=choices.config rows=24 /></div>
                    <footer class="actions">
                        <button name="button" value="discard">"Discard my edits"</button>
                        <span class="spacer"></span>
                        <button class="primary">"Use this config"</button>
                    </footer>
                </Panel>
            </ServerForm>
        }
    }))
}

#[server(prefix = "/actions", endpoint = "copy/config")]
async fn edit_config(
    draft: String,
    #[server(default)] config: String,
    #[server(default)] button: String,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut saved = engine.copy_draft(&caller, &draft).await?;
        let mut outcome = Ok(());
        match button.as_str() {
            "discard" => saved.discard_edits(),
            _ => outcome = engine.edit_copy_config(&mut saved, &config).await,
        }
        engine.save_copy_draft(&draft, &saved).await?;
        outcome.map(|()| saved_or(&button, Stage::Destination.path(&draft)))
    })
    .await
}

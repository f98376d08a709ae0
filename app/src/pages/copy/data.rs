//! The wizard's third stage: how much of the data.

use decant_plan::copy::{CopyData, CopyIntent, MAX_PARALLEL};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{Stage, Wizard};
use crate::{
    islands::{Reply, ServerForm},
    ui::{Choice, Field, Hidden},
    web::{PageResult, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let wizard = Wizard::open(&visit, Stage::Data).await?;
    if let Some(detour) = wizard.detour() {
        return Ok(detour);
    }
    let streams = visit.engine.copy_source(&wizard.draft).await?.realtime().is_some();
    Ok(wizard.page(move |wizard| form(wizard.id, wizard.draft.intent, streams)))
}

fn form(draft: String, intent: CopyIntent, streams: bool) -> impl IntoView {
    let (whole, from_now) = match streams {
        true => (
            "Every finished segment, then the stream from exactly where they end. Both tables will give the same answers.",
            "No history. The new table starts where the source's consuming segments do.",
        ),
        false => {
            ("Every segment. Both tables will give the same answers.", "Not for this table, which reads no stream.")
        }
    };
    let definition = if streams {
        "The schema and config. The new table consumes afresh, as its config says."
    } else {
        "The schema and config, with no data."
    };
    let (data, back, parallel) = (intent.data, Stage::Destination.path(&draft), intent.parallel());
    let commit = streams.then(|| {
        view! {
            <Choice
                kind="checkbox"
                name="commit_source"
                value="true"
                checked=intent.commit_source
                label=format!("Commit on {} first", intent.from)
                hint="Brings the watermarks up to date, so that the target needs only recent rows from Kafka. This is the one option that writes to the source."
            />
        }
    });
    view! {
        <ServerForm action=ChooseData::PATH.to_owned() autosave=true>
            <Hidden name="draft" value=draft />
            <section class="panel">
                <fieldset class="choices">
                    <legend>"What should arrive?"</legend>
                    <Choice name="data" value="whole" checked={data == CopyData::Whole} label="The whole table" hint=whole />
                    <Choice name="data" value="from_watermarks" checked={data == CopyData::FromWatermarks} disabled=!streams label="Only from the current watermarks on" hint=from_now />
                    <Choice name="data" value="definition" checked={data == CopyData::Definition} label="The definition alone" hint=definition />
                </fieldset>
                <fieldset class="choices">
                    <legend>"Options"</legend>
                    {commit}
                    <div class="fields">
                        <Field label="Segments in transfer at once" hint="More is faster, and loads both controllers more.">
                            <input type="number" name="parallel" min="1" max=MAX_PARALLEL value=parallel required />
                        </Field>
                    </div>
                </fieldset>
                <footer class="actions">
                    <a class="button" href=back>"Back"</a>
                    <span class="spacer"></span>
                    <button class="primary">"Make the plan"</button>
                </footer>
            </section>
        </ServerForm>
    }
}

#[server(prefix = "/actions", endpoint = "copy/data")]
async fn choose_data(
    draft: String,
    data: CopyData,
    #[server(default)] commit_source: bool,
    #[server(default)] parallel: String,
    #[server(default)] button: String,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut saved = engine.copy_draft(&draft).await?;
        saved.intent = CopyIntent { data, commit_source, parallel: parallel.trim().parse().ok(), ..saved.intent };
        engine.save_copy_draft(&draft, &saved).await?;
        match button.as_str() {
            "save" => Ok(Reply::Refresh),
            _ => Ok(Reply::Go(paths::plan(&engine.plan_copy_draft(&caller, &saved).await?.id))),
        }
    })
    .await
}

//! The wizard's third stage: how much of the data, and by which way.

use decant_jobs::Error;
use decant_plan::operations::copy::{CopyData, CopyIntent, MAX_PARALLEL, Transfer, start_offsets};
use leptos::{prelude::*, server_fn::ServerFn};
use serde::{Deserialize, Serialize};

use super::{Stage, Wizard};
use crate::{
    islands::Reply,
    ui::{Choice, Field, Hidden, Select, ServerForm},
    web::{PageResult, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let wizard = Wizard::open(&visit, Stage::Data).await?;
    if let Some(detour) = wizard.detour() {
        return Ok(detour);
    }
    let source = visit.engine.copy_source(&wizard.draft).await?;
    let streams = source.realtime().is_some();
    let has_tasks = source.configs.values().any(|config| config.tasks().next().is_some());
    Ok(wizard.page(move |wizard| form(wizard.id, wizard.draft.intent, streams, has_tasks)))
}

fn form(draft: String, intent: CopyIntent, streams: bool, has_tasks: bool) -> impl IntoView {
    let (whole, from_now) = if streams {
        (
            "Every finished segment, then the stream from exactly where they end. Both tables will give the same answers.",
            "No history. The new table starts where the source's consuming segments do.",
        )
    } else {
        ("Every segment. Both tables will give the same answers.", "Not for this table, which reads no stream.")
    };
    let definition = if streams {
        "The schema and config. The new table consumes afresh, as its config says."
    } else {
        "The schema and config, with no data."
    };
    let data = intent.data;
    let back = Stage::Destination.path(&draft);
    let parallel = intent.parallel();
    let from = intent.from.clone();
    let commits = intent.commit_source;
    let commit = streams.then(|| {
        view! {
            <Choice
                kind="checkbox"
                name="form[commit_source]"
                value="true"
                checked=commits
                label=format!("Commit on {from} first")
                hint="Brings the watermarks up to date, so that the target needs only recent rows from Kafka. This is the one option that writes to the source."
            />
        }
    });
    let schedules = has_tasks.then(|| schedules(intent.keep_schedules));
    let way = way(intent.transfer, intent.megabytes_per_second);
    let limits = limits(&intent, streams);
    view! {
        <ServerForm action=ChooseData::PATH.to_owned() autosave=true>
            <Hidden name="draft" value=draft />
            <section class="panel">
                <fieldset class="choices">
                    <legend>"What should arrive?"</legend>
                    <Choice name="form[data]" value="whole" checked={data == CopyData::Whole} label="The whole table" hint=whole />
                    <Choice name="form[data]" value="from_watermarks" checked={data == CopyData::FromWatermarks} disabled=!streams label="Only from the current watermarks on" hint=from_now />
                    <Choice name="form[data]" value="definition" checked={data == CopyData::Definition} label="The definition alone" hint=definition />
                </fieldset>
                <fieldset class="choices">
                    <legend>"Options"</legend>
                    {commit} {schedules}
                    <div class="fields">
                        {way}
                        <Field label="Segments in transfer at once" hint="More is faster, and loads both controllers more.">
                            <input type="number" name="form[parallel]" min="1" max=MAX_PARALLEL value=parallel required />
                        </Field>
                    </div>
                </fieldset>
                {limits}
                <footer class="actions">
                    <a class="button" href=back>"Back"</a>
                    <span class="spacer"></span>
                    <button class="primary">"Make the plan"</button>
                </footer>
            </section>
        </ServerForm>
    }
}

pub(super) fn schedules(keep: bool) -> impl IntoView {
    view! {
        <Choice
            kind="checkbox"
            name="form[keep_schedules]"
            value="true"
            checked=keep
            label="Keep the minion tasks' schedules"
            hint="Their watermarks are carried over, and the schedules come back once the copy is verified."
        />
    }
}

/// The fields for how files travel, which a migration has too.
pub(super) fn way(transfer: Transfer, cap: Option<f64>) -> impl IntoView {
    let ways = [
        ("through", "Through Decant"),
        ("pull", "Fetched by the target"),
        ("shallow", "Shallow: leave them on the source"),
    ];
    let ways = ways.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec();
    let chosen = decant_plan::words::key(transfer);
    view! {
        <Field label="How files travel" hint="Unless they pass through Decant, the target must reach them.">
            <Select name="form[transfer]" options=ways selected=chosen />
        </Field>
        <Field label="Bandwidth (MB/s)" hint="Leave it empty for no limit.">
            <input name="form[megabytes_per_second]" value=cap inputmode="decimal" autocomplete="off" />
        </Field>
    }
}

pub(super) fn bandwidth(typed: &str) -> Result<Option<f64>, Error> {
    let unreadable =
        |_| Error::Invalid(format!("The bandwidth must be a number, such as 50 or 2.5, and not {typed:?}."));
    Some(typed.trim()).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(unreadable)).transpose()
}

fn limits(intent: &CopyIntent, streams: bool) -> impl IntoView + use<> {
    let offsets = Vec::from_iter(intent.start_offsets.iter().map(|(id, offset)| format!("{id}={offset}"))).join(", ");
    let since = intent.since.clone();
    let until = intent.until.clone();
    let open = since.is_some() || until.is_some() || !offsets.is_empty();
    let title = if streams { "Time range and start positions" } else { "Time range" };
    let second = if streams {
        view! {
            <Field label="Start positions" hint="Only for a target that reads another topic or Kafka cluster: an offset for each partition.">
                <input name="form[start_offsets]" value=offsets placeholder="0=120, 1=95" autocomplete="off" spellcheck="false" />
            </Field>
        }
        .into_any()
    } else {
        view! {
            <Field label="And before" hint="In UTC, unless you add an offset.">
                <input name="form[until]" value=until placeholder="2027-02-01 12:00" autocomplete="off" />
            </Field>
        }
        .into_any()
    };
    view! {
        <details class="fold" open=open>
            <summary>{title}</summary>
            <div class="fields">
                <Field label="Only segments with rows from" hint="Segments are copied whole.">
                    <input name="form[since]" value=since placeholder="2027-01-01" autocomplete="off" />
                </Field>
                {second}
            </div>
        </details>
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DataForm {
    data: CopyData,
    commit_source: bool,
    keep_schedules: bool,
    transfer: Transfer,
    megabytes_per_second: String,
    parallel: String,
    since: Option<String>,
    until: Option<String>,
    start_offsets: String,
}

#[server(prefix = "/actions", endpoint = "copy/data")]
async fn choose_data(draft: String, form: DataForm, #[server(default)] button: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut saved = engine.copy_draft(&caller, &draft).await?;
        let cap = bandwidth(&form.megabytes_per_second);
        let offsets = start_offsets(&form.start_offsets).map_err(Error::Invalid);
        let DataForm { data, commit_source, keep_schedules, transfer, since, until, .. } = form;
        // A field that cannot be read keeps its last good value, and the others are saved all the same.
        let intent = CopyIntent {
            data,
            commit_source,
            keep_schedules,
            transfer,
            since,
            until,
            parallel: form.parallel.trim().parse().ok(),
            megabytes_per_second: *cap.as_ref().unwrap_or(&saved.intent.megabytes_per_second),
            start_offsets: offsets.as_ref().unwrap_or(&saved.intent.start_offsets).clone(),
            ..saved.intent
        };
        saved.intent = intent.tidied();
        engine.save_copy_draft(&draft, &saved).await?;
        cap.and(offsets)?;
        match button.as_str() {
            "save" => Ok(Reply::Refresh),
            _ => Ok(Reply::Go(paths::plan(&engine.plan_copy_draft(&caller, &saved).await?.id))),
        }
    })
    .await
}

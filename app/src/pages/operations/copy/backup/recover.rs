//! The buttons that plan a recovery, and its review, where its name, tenants, tags and secrets can be changed.

use decant_jobs::{
    Error, Job, JobState, Named, Plan,
    operations::copy::{Recover, RecoveryChanges},
};
use decant_plan::{
    operations::copy::{
        Partition,
        backup::recover::{RecoverDetail, RecoverIntent},
    },
    picture::{Concern, Kind},
    words::{count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};
use serde::{Deserialize, Serialize};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Changes, Fact, Field, Hidden, Panel, ServerForm, Table},
    web::{Section, Visit, act, paths},
};

const MOST_SEGMENTS: usize = 50;

impl HasPages for Recover {
    const ACTIONS: &[&str] = &["recover/change", "recover/plan"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RecoverView { plan: plan.id.clone(), detail: plan.detail()? }))
    }

    fn concern_action(cluster: &str, concern: &Concern) -> Option<AnyView> {
        let table = concern.subject.as_ref().filter(|_| concern.is(Kind::DROPPED) || concern.is(Kind::DELETION))?;
        Some(button(Wanted { from: Some(cluster.to_owned()), ..Wanted::of(cluster, table) }, "Plan a recovery"))
    }
}

/// What a button asks for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    pub cluster: String,
    pub table: String,
    pub from: Option<String>,
    pub store: Option<String>,
    pub snapshot: Option<String>,
    pub deleted: bool,
    pub drill: bool,
}

impl Wanted {
    pub fn of(cluster: &str, table: &str) -> Self {
        Self { cluster: cluster.to_owned(), table: table.to_owned(), ..Self::default() }
    }
}

pub(super) fn button(wanted: Wanted, label: &'static str) -> AnyView {
    let Wanted { cluster, table, from, store, snapshot, deleted, drill } = wanted;
    let fields = [
        ("cluster", Some(cluster)),
        ("table", Some(table)),
        ("from", from),
        ("store", store),
        ("snapshot", snapshot),
        ("deleted", Some(deleted.to_string())),
        ("drill", Some(drill.to_string())),
    ];
    let hidden =
        fields.map(|(key, value)| value.map(|value| view! { <Hidden name=format!("wanted[{key}]") value=value /> }));
    view! { <ServerForm action=PlanRecovery::PATH.to_owned()>{hidden.collect_view()} <button>{label}</button></ServerForm> }.into_any()
}

struct RecoverView {
    plan: String,
    detail: RecoverDetail,
}

impl RecoverView {
    fn choices(&self) -> AnyView {
        let RecoverDetail { choices, target_table, drill, creates, .. } = &self.detail;
        let text = |label: String, name: String, value: &str| {
            let value = value.to_owned();
            view! { <Field label=label><input name=name value=value autocomplete="off" spellcheck="false" /></Field> }
        };
        let name = (!drill).then(|| text("Name".to_owned(), "form[name]".to_owned(), target_table));
        let tenants = [("Broker", &choices.broker_tenant), ("Server", &choices.server_tenant)].map(|(role, tenant)| {
            (!creates.is_empty())
                .then(|| text(format!("{role} tenant"), format!("form[{}_tenant]", role.to_lowercase()), tenant))
        });
        let tags = choices.tags.iter().enumerate().map(|(at, (old, new))| {
            view! {
                {text(format!("Tag for {old}"), format!("form[tags][{at}][value]"), new)}
                <Hidden name=format!("form[tags][{at}][key]") value=old.clone() />
            }
        });
        let tags = tags.collect_view();
        let secrets = choices.missing_secrets.iter().enumerate().map(|(at, pointer)| {
            let label = pointer.rsplit('/').next().unwrap_or_default().to_owned();
            view! {
                <Field label=label hint="The setting's whole value. It is stored encrypted.">
                    <input type="password" name=format!("form[secrets][{at}][value]") autocomplete="off" required />
                </Field>
                <Hidden name=format!("form[secrets][{at}][key]") value=pointer.clone() />
            }
        });
        let secrets = secrets.collect_view();
        let plan = self.plan.clone();
        view! {
            <ServerForm action=ChangeRecovery::PATH.to_owned()>
                <Hidden name="form[plan]" value=plan />
                <Panel title="Where it goes">
                    <div class="fields">{name} {tenants.collect_view()} {tags} {secrets}</div>
                    <footer class="actions"><span class="spacer"></span> <button>"Plan with these"</button></footer>
                </Panel>
            </ServerForm>
        }
        .into_any()
    }

    fn partitions(&self) -> Option<AnyView> {
        self.detail.partitions.first()?;
        let row = |partition: &Partition| {
            view! { <tr><td>{partition.id}</td><td class="number"><code>{number(partition.start)}</code></td></tr> }
        };
        let rows = self.detail.partitions.iter().map(row).collect_view();
        Some(view! { <Panel title="Where each partition goes on"><Table head=["Partition", "#Offset"]>{rows}</Table></Panel> }.into_any())
    }

    fn lost(&self) -> Option<AnyView> {
        let lost = &self.detail.lost;
        lost.first()?;
        let rows = lost.iter().take(MOST_SEGMENTS);
        let rows = rows
            .map(|(kind, name)| view! { <tr><td class="name">{name.clone()}</td><td>{kind.label()}</td></tr> })
            .collect_view();
        let more = (lost.len() > MOST_SEGMENTS)
            .then(|| format!("The first {MOST_SEGMENTS} of {}", number(lost.len() as u64)))
            .into_any();
        Some(
            view! { <Panel title="What is put back" aside=more><Table head=["Segment", "Half"]>{rows}</Table></Panel> }
                .into_any(),
        )
    }
}

impl OperationView for RecoverView {
    fn section(&self) -> Section {
        Section::Snapshots
    }

    fn start_label(&self) -> &'static str {
        if self.detail.drill { "Start the drill" } else { "Recover" }
    }

    fn facts(&self) -> AnyView {
        let RecoverDetail { snapshot, store, amount, creates, skipped_messages, from, last_seen, .. } = &self.detail;
        let store = store.as_deref().unwrap_or("no store");
        let (source, place) = match snapshot {
            Some(snapshot) => {
                (snapshot.taken_at.format("%-d %b %R").to_string(), format!("UTC, a snapshot of {from} in {store}"))
            }
            None if last_seen.is_some() => {
                ("No snapshot".to_owned(), format!("deleted segments of {from}, in {store}"))
            }
            None => ("Nothing".to_owned(), "no source was found".to_owned()),
        };
        let (lost, why) = match skipped_messages {
            Some(messages) => (number(*messages), "that Kafka no longer has"),
            None if creates.contains(&decant_plan::model::TableType::Realtime) => {
                ("Unknown".to_owned(), "the job asks if there are any")
            }
            None => ("None".to_owned(), "it starts no consumer"),
        };
        let archives = format!("in {} of {}", count(amount.segments, "archive"), amount.bytes_text());
        view! {
            <Fact label="From" value=source note=place />
            <Fact label="Rows" value=amount.rows_text() note=archives />
            <Fact label="Messages lost" value=lost note=why />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let RecoverDetail { documents, cluster, snapshot, last_seen, .. } = &self.detail;
        let has_source = snapshot.is_some() || last_seen.is_some();
        view! {
            {(has_source && !visit.is_shared()).then(|| self.choices())}
            {self.lost()}
            {(!documents.is_empty()).then(|| Changes { documents, before: "Saved", after: cluster }.panel(visit))}
            {self.partitions()}
        }
        .into_any()
    }

    fn achievement(&self) -> String {
        let RecoverDetail { table, target_table, cluster, lost, drill, .. } = &self.detail;
        let source = self.detail.source();
        if *drill {
            return format!("{table} can be recovered from {source}. The scratch table is gone.");
        }
        match lost.len() {
            0 if self.detail.snapshot.is_none() && self.detail.deleted_files.is_empty() => {
                format!("{target_table} is on {cluster} with its last definition, and with none of its old segments.")
            }
            0 => format!("{target_table} on {cluster} has the rows of {source}."),
            some => format!("{target_table} on {cluster} has got {} back from {source}.", count(some, "segment")),
        }
    }

    fn job_actions(&self, job: &Job) -> Option<AnyView> {
        let href = paths::table(&self.detail.cluster, &self.detail.target_table);
        (job.state == JobState::Verified && !self.detail.drill)
            .then(|| view! { <a class="button" href=href>"See the table"</a> }.into_any())
    }
}

#[server(prefix = "/actions", endpoint = "recover/plan")]
async fn plan_recovery(wanted: Wanted) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let Wanted { cluster, table, from, store, snapshot, deleted, drill } = wanted;
        let intent =
            RecoverIntent { cluster, table, from, store, snapshot, deleted, drill, ..RecoverIntent::default() };
        let plan = engine.make_plan(&caller, Recover::NAME, serde_json::to_value(intent)?).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    key: String,
    value: String,
}

/// It may be a secret.
impl std::fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.key)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangesForm {
    plan: String,
    name: Option<String>,
    broker_tenant: Option<String>,
    server_tenant: Option<String>,
    tags: Vec<Entry>,
    secrets: Vec<Entry>,
}

#[server(prefix = "/actions", endpoint = "recover/change")]
async fn change_recovery(form: ChangesForm) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let ChangesForm { plan, name, broker_tenant, server_tenant, tags, secrets } = form;
        let pair = |entry: Entry| (entry.key, entry.value);
        // A tag that is left as it was follows the server tenant.
        let tags = tags.into_iter().filter(|tag| tag.key != tag.value).map(pair).collect();
        let changes = RecoveryChanges {
            name,
            broker_tenant,
            server_tenant,
            tags,
            secrets: secrets.into_iter().map(pair).collect(),
        };
        Ok(Reply::Go(paths::plan(&engine.change_recovery(&caller, &plan, changes).await?.id)))
    })
    .await
}

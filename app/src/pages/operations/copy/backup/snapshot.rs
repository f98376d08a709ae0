//! The form that plans a snapshot, and its review.

use decant_jobs::{Error, Job, Named, Plan, operations::copy::Snapshot};
use decant_plan::{
    checks::snapshots::tenants,
    operations::copy::backup::save::{PlannedTable, SnapshotDetail, SnapshotIntent},
    picture::Picture,
    words::{self, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Choice, Empty, Fact, Field, Hidden, Panel, Select, ServerForm, Table},
    web::{Routes, Rule::Viewer, Section, Visit, act, paths},
};

/// Begins the value that stands for a tenant. No table's name has a space.
const TENANT: &str = "tenant ";

impl HasPages for Snapshot {
    const ACTIONS: &[&str] = &["snapshot/plan"];

    fn pages(routes: Routes) -> Routes {
        routes.page("/clusters/{cluster}/snapshots", Viewer, super::page::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(SnapshotView(plan.detail()?)))
    }
}

/// Without their types.
pub(super) fn table_names(picture: &Picture) -> Vec<String> {
    let mut names = Vec::from_iter(picture.tables.iter().map(|table| table.raw_name().to_owned()));
    names.sort();
    names.dedup();
    names
}

pub(super) fn form(cluster: &str, picture: &Picture, stores: &[String]) -> AnyView {
    let tables = table_names(picture).into_iter().map(|table| (table.clone(), table));
    let tenants =
        tenants(picture).into_iter().map(|tenant| (format!("{TENANT}{tenant}"), format!("The whole tenant {tenant}")));
    let subjects = Vec::from_iter(tables.chain(tenants));
    if subjects.is_empty() {
        return view! { <Panel title="Take a snapshot"><Empty title="There is no table to save." /></Panel> }
            .into_any();
    }
    let stores = Vec::from_iter(stores.iter().map(|store| (store.clone(), store.clone())));
    let cluster = cluster.to_owned();
    let hint = "It puts the consuming rows into archives. Otherwise a recovery reads them from Kafka.";
    view! {
        <ServerForm action=PlanSnapshot::PATH.to_owned()>
            <Hidden name="cluster" value=cluster />
            <Panel title="Take a snapshot">
                <div class="fields">
                    <Field label="Of"><Select name="subject" options=subjects selected="" /></Field>
                    <Field label="Store"><Select name="store" options=stores selected="" /></Field>
                </div>
                <div class="fields"><Choice kind="checkbox" name="commit" value="true" checked=false label="Commit first" hint=hint /></div>
                <footer class="actions"><span class="spacer"></span> <button class="primary">"Plan a snapshot"</button></footer>
            </Panel>
        </ServerForm>
    }
    .into_any()
}

struct SnapshotView(SnapshotDetail);

impl OperationView for SnapshotView {
    fn section(&self) -> Section {
        Section::Snapshots
    }

    fn start_label(&self) -> &'static str {
        "Take the snapshot"
    }

    fn facts(&self) -> AnyView {
        let all = self.0.amount();
        let new = self.0.new_amount();
        let (kept, rule) = match self.0.keep {
            Some(keep) => (format!("Newest {keep}"), "older ones under this rule go"),
            None => ("For good".to_owned(), "no rule removes it"),
        };
        view! {
            <Fact label="Rows in archives" value=all.rows_text() note=format!("in {}", count(all.segments, "segment")) />
            <Fact label=format!("New to {}", self.0.store) value=new.bytes_text() note=count(new.segments, "archive") />
            <Fact label="Kept" value=kept note=rule />
        }
        .into_any()
    }

    fn panels(&self, _visit: &Visit) -> AnyView {
        let row = |PlannedTable { table, amount, new, .. }: &PlannedTable| {
            view! {
                <tr>
                    <td class="name">{table.clone()}</td>
                    <td class="number">{number(amount.segments)}</td>
                    <td class="number">{amount.rows_text()}</td>
                    <td class="number">{amount.bytes_text()}</td>
                    <td class="number">{number(new.segments)}</td>
                </tr>
            }
        };
        let rows = self.0.tables.iter().map(row).collect_view();
        let consumes = self.0.tables.iter().any(|table| table.consumes);
        let note = "Rows that are still consuming are in no archive. A recovery reads them from Kafka, for as long as it has them.";
        view! {
            <Panel title="What is saved">
                <Table head=["Table", "#Segments", "#Rows", "#Size", "#New segments"]>{rows}</Table>
                {consumes.then(|| view! { <p class="note">{note}</p> })}
            </Panel>
        }
        .into_any()
    }

    fn form(&self, _plan: &Plan) -> Option<String> {
        Some(paths::snapshots(&self.0.cluster))
    }

    fn achievement(&self) -> String {
        let tables = words::list(self.0.tables.iter().map(|table| &table.table));
        format!("{} has a whole snapshot of {tables}. Run a drill to prove that it can be recovered.", self.0.store)
    }

    fn job_actions(&self, _job: &Job) -> Option<AnyView> {
        Some(view! { <a class="button" href=paths::snapshots(&self.0.cluster)>"See the snapshots"</a> }.into_any())
    }
}

#[server(prefix = "/actions", endpoint = "snapshot/plan")]
async fn plan_snapshot(
    cluster: String,
    subject: String,
    store: String,
    #[server(default)] commit: bool,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut intent = SnapshotIntent { cluster, store, commit, ..SnapshotIntent::default() };
        match subject.strip_prefix(TENANT) {
            Some(tenant) => intent.tenant = Some(tenant.to_owned()),
            None => intent.tables.push(subject),
        }
        let plan = engine.make_plan(&caller, Snapshot::NAME, serde_json::to_value(intent)?).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}

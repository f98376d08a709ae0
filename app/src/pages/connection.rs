//! Connecting a cluster, testing the connection, and changing or removing it.

use decant_jobs::{Cluster, ClusterInput, Credentials, Secret, probe::Report};
use leptos::{prelude::*, server_fn::ServerFn};
use serde::{Deserialize, Serialize};

use crate::{
    islands::Reply,
    ui::{Confirm, Field, Header, Hidden, ModeTag, Notice, OutcomeTag, Panel, ServerForm, Table, TextArea, Tone},
    web::{Page, PageResult, Section, Visit, act, fragment, paths},
};

pub async fn new(visit: Visit) -> PageResult {
    let first = visit.engine.clusters().await?.is_empty();
    let title = if first { "Connect your first cluster" } else { "Connect a cluster" };
    Ok(Page::new(Section::Clusters, title, move |_| {
        view! {
            <Header title=title />
            <div class="narrow">
                <p class="lead">"Decant needs only a controller's address. It changes nothing until you start a plan that you have reviewed."</p>
                {form(None)}
            </div>
        }
    }))
}

pub async fn edit(visit: Visit) -> PageResult {
    let cluster = match visit.engine.cluster(visit.param("cluster")).await {
        // This page is open when its cluster is removed.
        Err(decant_jobs::Error::NotFound(_)) => return Ok(Page::redirect(paths::at(paths::CLUSTERS))),
        other => other?,
    };
    let report = visit.engine.probe_cluster(&cluster.name).await;
    let name = cluster.name.clone();
    let title = format!("Connection to {}", cluster.name);
    let in_view = name.clone();
    Ok(Page::new(Section::Clusters, title.clone(), move |_| {
        let overview = paths::overview(&name);
        let state = match report {
            Ok(report) => report_panel(report).into_any(),
            Err(error) => {
                view! { <Notice tone=Tone::Bad lead="Decant cannot connect.">{error.to_string()}</Notice> }.into_any()
            }
        };
        let removal = (!cluster.declared).then(|| {
            view! {
                <Confirm id="remove" label="Remove" question=format!("Remove {name} from Decant?") yes="Remove the cluster" action=RemoveCluster::PATH>
                    <p>"Decant forgets its addresses and credentials. The cluster itself and the history of its jobs stay as they are."</p>
                    <Hidden name="name" value=name />
                </Confirm>
            }
        });
        let badge = view! { <ModeTag mode=cluster.mode /> }.into_any();
        let forms = match cluster.declared {
            true => view! { <Notice tone=Tone::Plain lead="It is declared in the settings.">"Change it there, and restart Decant."</Notice> }.into_any(),
            false => view! { {form(Some(cluster.clone()))} {super::mode::form(&cluster)} }.into_any(),
        };
        view! {
            <Header title=title trail=view! { <a href=paths::at(paths::CLUSTERS)>"Clusters"</a> }.into_any() badge=badge>
                {removal}
                <a class="button" href=paths::at(paths::CONNECT)>"Connect another"</a>
                <a class="button primary" href=overview>"See the cluster"</a>
            </Header>
            <div class="narrow">{state} {forms}</div>
        }
    })
    .on_cluster(&in_view))
}

fn report_panel(report: Report) -> impl IntoView {
    let rows = report.lines.into_iter().map(|line| {
        view! { <tr><td>{line.subject}</td><td><OutcomeTag outcome=line.outcome /></td><td class="wrap">{line.detail}</td></tr> }
    });
    view! { <Panel title="Connection test"><Table head=["Check", "Result", "Detail"]>{rows.collect_view()}</Table></Panel> }
}

fn form(saved: Option<Cluster>) -> impl IntoView {
    let editing = saved.is_some();
    let zookeeper_access = zookeeper_access(&saved.clone().unwrap_or_default());
    let Cluster { name, controllers, broker, zookeeper, credentials, ca_pem, identity, .. } = saved.unwrap_or_default();
    let stored = credentials.as_ref().is_some_and(|credentials| credentials.variable.is_none());
    let secured = credentials.is_some() || ca_pem.is_some() || identity.is_some();
    let (user, variable) = credentials.map(|credentials| (credentials.user, credentials.variable)).unwrap_or_default();
    view! {
        <ServerForm action=SaveCluster::PATH.to_owned()>
            <Hidden name="form[editing]" value=editing.to_string() />
            <section class="panel">
                <div class="fields">
                    <Field label="Name" hint="What Decant calls this cluster.">
                        <input name="form[name]" value=name placeholder="prod-east" required readonly=editing autocomplete="off" />
                    </Field>
                    <Field label="Controller" hint="Paste any address of Pinot's UI. Separate several with commas.">
                        <input name="form[controllers]" value=controllers.join(", ") placeholder="pinot-controller:9000" required />
                    </Field>
                    <Field label="ZooKeeper (optional)" hint="Makes changes show at once. Read-only access is enough. Start it with tls:// for TLS.">
                        <input name="form[zookeeper]" value=zookeeper placeholder="zk-1:2181,zk-2:2181/pinot" />
                    </Field>
                    <Field label="Broker (optional)" hint="Needed if the brokers' own addresses are out of reach.">
                        <input name="form[broker]" value=broker placeholder="pinot-broker:8099" />
                    </Field>
                </div>
                <details class="fold" open=secured>
                    <summary>"Credentials and certificates"</summary>
                    <div class="fields">
                        <Field label="User" hint="Leave it empty to send a bearer token.">
                            <input name="form[user]" value=user autocomplete="off" />
                        </Field>
                        <Field label="Password or token" hint="Stored encrypted, and never shown again.">
                            <input type="password" name="form[secret]" autocomplete="new-password" placeholder=stored.then_some("Unchanged") />
                        </Field>
                        <Field label="Or the environment variable that holds it" hint="Read by decant serve, and not stored.">
                            <input name="form[variable]" value=variable placeholder="PINOT_PASSWORD" autocomplete="off" />
                        </Field>
                        {stored.then(|| view! {
                            <label class="choice"><input type="checkbox" name="form[keep_secret]" value="true" checked /> "Keep the stored secret"</label>
                        })}
                        <div class="wide">
                            <Field label="CA certificate" hint="PEM text, if the controller's certificate comes from a private authority, or ZooKeeper uses TLS.">
                                <TextArea name="form[ca_pem]" label="CA certificate" value=ca_pem.unwrap_or_default() rows=3 />
                            </Field>
                        </div>
                        {client_certificate("pinot_identity", "Pinot", identity)}
                    </div>
                </details>
                {zookeeper_access}
                <footer class="actions">
                    <button name="button" value="test">"Test the connection"</button>
                    <button class="primary">{if editing { "Test and save" } else { "Test and connect" }}</button>
                </footer>
            </section>
        </ServerForm>
    }
}

fn zookeeper_access(cluster: &Cluster) -> impl IntoView + use<> {
    let login = cluster.zookeeper_login.clone();
    let identity = cluster.zookeeper_identity.clone();
    let has_login = login.is_some();
    let has_identity = identity.is_some();
    let (user, variable) = login.map(|login| (login.user, login.variable)).unwrap_or_default();
    view! {
        <details class="fold" open={has_login || has_identity}>
            <summary>"ZooKeeper login and client certificate"</summary>
            <div class="fields">
                <Field label="Digest user"><input name="form[zookeeper_user]" value=user autocomplete="off" /></Field>
                <Field label="Digest password" hint="Stored encrypted, and never shown again.">
                    <input type="password" name="form[zookeeper_secret]" autocomplete="new-password" placeholder=has_login.then_some("Unchanged") />
                </Field>
                <Hidden name="form[zookeeper_variable]" value=variable.unwrap_or_default() />
                {client_certificate("zookeeper_identity", "ZooKeeper", identity)}
            </div>
        </details>
    }
}

/// The fields of a `CertificateForm`. `peer` is who asks for the certificate.
fn client_certificate(field: &str, peer: &str, saved: Option<Credentials>) -> impl IntoView + use<> {
    let name = |part: &str| format!("form[{field}][{part}]");
    let label = format!("Client certificate for {peer}");
    let hint = format!("PEM text with the certificate and its private key, if {peer} asks for one. Stored encrypted.");
    let keep = saved.map(|saved| {
        let variable = name("variable");
        view! {
            <Hidden name=variable value=saved.variable.unwrap_or_default() />
            <label class="choice"><input type="checkbox" name=name("keep") value="true" checked /> "Keep the present certificate"</label>
        }
    });
    let pem = name("pem");
    view! {
        <div class="wide">
            <Field label=label.clone() hint=hint><TextArea name=pem label=label value="" rows=3 /></Field>
        </div>
        {keep}
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct CertificateForm {
    pem: String,
    variable: String,
    keep: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ConnectionForm {
    editing: bool,
    name: String,
    controllers: String,
    broker: String,
    zookeeper: String,
    user: String,
    secret: String,
    variable: String,
    keep_secret: bool,
    ca_pem: String,
    zookeeper_user: String,
    zookeeper_secret: String,
    zookeeper_variable: String,
    pinot_identity: CertificateForm,
    zookeeper_identity: CertificateForm,
}

impl std::fmt::Debug for ConnectionForm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ConnectionForm").finish_non_exhaustive()
    }
}

impl From<ConnectionForm> for ClusterInput {
    fn from(form: ConnectionForm) -> Self {
        let secret =
            |value: String, variable: String, keep: bool| match (value.trim().is_empty(), variable.trim().is_empty()) {
                (false, _) => Some(Secret::Value(value)),
                (true, false) => Some(Secret::Variable(variable)),
                (true, true) => keep.then_some(Secret::Stored),
            };
        let has_login = !form.zookeeper_user.trim().is_empty();
        let only_if = |wanted: bool, text: String| if wanted { text } else { String::new() };
        let certificate = |form: CertificateForm| secret(form.pem, only_if(form.keep, form.variable), form.keep);
        Self {
            name: form.name,
            controllers: vec![form.controllers],
            broker: Some(form.broker),
            zookeeper: Some(form.zookeeper),
            user: Some(form.user),
            secret: secret(form.secret, form.variable, form.keep_secret),
            ca_pem: Some(form.ca_pem),
            zookeeper_user: Some(form.zookeeper_user),
            zookeeper_secret: secret(
                form.zookeeper_secret,
                only_if(has_login, form.zookeeper_variable),
                has_login && form.editing,
            ),
            identity: certificate(form.pinot_identity),
            zookeeper_identity: certificate(form.zookeeper_identity),
            mode: None,
        }
    }
}

#[server(prefix = "/actions", endpoint = "clusters/save")]
async fn save_cluster(form: ConnectionForm, #[server(default)] button: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let editing = form.editing;
        let input = ClusterInput::from(form);
        if button == "test" {
            let report = engine.test_cluster(&caller, &input).await?;
            return Ok(fragment(|| report_panel(report)));
        }
        Ok(Reply::Go(paths::connection(&engine.save_cluster(&caller, &input, editing).await?.0.name)))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "clusters/remove")]
async fn remove_cluster(name: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        engine.remove_cluster(&caller, &name).await.map(|()| Reply::Go(paths::at(paths::CLUSTERS)))
    })
    .await
}

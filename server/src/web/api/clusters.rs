//! The registry of clusters.

use decant_app::Rule::{Admin, Viewer};
use decant_jobs::{Cluster, ClusterInput, Error, Mode, probe::Report};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Body, Call};

pub(super) fn add(api: Api) -> Api {
    api.add("GET /clusters", Viewer, "List the clusters", |call, ()| async move { call.engine.clusters().await })
        .add("POST /clusters", Admin, "Test a connection and register the cluster", |call, Body(input)| {
            save(call, input, false)
        })
        .add("PUT /clusters/{cluster}", Admin, "Change a cluster's connection", edit)
        .add("DELETE /clusters/{cluster}", Admin, "Forget a cluster and its credentials", remove)
        .add("PUT /clusters/{cluster}/mode", Admin, "Make a cluster normal, protected or read-only", set_mode)
        .add("GET /clusters/{cluster}/connection", Admin, "Test a cluster's connection", |call, ()| async move {
            call.engine.probe_cluster(call.param("cluster")).await
        })
        .add("POST /connection-tests", Admin, "Test a connection without saving it", |call, Body(input)| async move {
            call.engine.test_cluster(&call.caller, &input).await
        })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AddedCluster {
    #[serde(flatten)]
    pub cluster: Cluster,
    pub connection: Report,
}

async fn save(call: Call, input: ClusterInput, replace: bool) -> Result<AddedCluster, Error> {
    let (cluster, connection) = call.engine.save_cluster(&call.caller, &input, replace).await?;
    Ok(AddedCluster { cluster, connection })
}

async fn edit(call: Call, Body(input): Body<ClusterInput>) -> Result<AddedCluster, Error> {
    let name = call.engine.cluster(call.param("cluster")).await?.name;
    if !input.name.is_empty() && !name.eq_ignore_ascii_case(input.name.trim()) {
        return Err(Error::Invalid("A cluster cannot be renamed. Register it again under the new name.".to_owned()));
    }
    save(call, ClusterInput { name, ..input }, true).await
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub removed: String,
}

async fn remove(call: Call, (): ()) -> Result<Removed, Error> {
    call.engine.remove_cluster(&call.caller, call.param("cluster")).await?;
    Ok(Removed { removed: call.param("cluster").to_owned() })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModeChange {
    /// `normal`, `protected` or `read_only`.
    pub mode: String,
}

async fn set_mode(call: Call, Body(change): Body<ModeChange>) -> Result<Cluster, Error> {
    let mode: Mode = change.mode.parse().map_err(Error::Invalid)?;
    call.engine.set_mode(&call.caller, call.param("cluster"), mode).await
}

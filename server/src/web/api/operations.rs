//! The routes that belong to one operation. Planning and running need none: `plans` and `jobs` serve all.

use decant_app::Rule::{Operator, Viewer};
use decant_jobs::{
    Error,
    operations::{copy::Dropped, replace, tiers::TierAudit},
};
use decant_plan::checks::compare::CompareRequest;
use decant_plan::operations::replace::Instructions;
use decant_plan::typed::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Api, Body, Call, Filter,
    picture::{cluster_view, names},
    plans::PlanAnswer,
};

pub(super) fn add(api: Api) -> Api {
    api.add(
        "GET /clusters/{cluster}/tables/{table}/config",
        Viewer,
        "A table's configs and schema, masked",
        |call, ()| async move {
            let cluster_view = cluster_view(&call).await?;
            let halves = cluster_view.picture.tables_called(call.param("table"));
            let half =
                halves.first().ok_or_else(|| Error::NotFound(cluster_view.picture.no_table(call.param("table"))))?;
            call.engine.edit_definition(&cluster_view.cluster, &half.name, None).await.map(|draft| draft.edited)
        },
    )
    .add(
        "POST /clusters/{cluster}/tables/{table}/versions/{number}/plan",
        Operator,
        "Plan going back to a version",
        go_back,
    )
    .add("GET /clusters/{cluster}/tiers", Viewer, "How each tiered table stands", |call, ()| async move {
        let cluster_view = cluster_view(&call).await?;
        Ok(cluster_view.of(Standings { tables: call.engine.tier_standings(&cluster_view).await? }))
    })
    .add("GET /snapshots", Viewer, "What the stores hold", |call, Filter(Stored { store, table })| async move {
        call.engine.snapshots(given(&store), given(&table)).await
    })
    .add("GET /clusters/{cluster}/snapshots", Viewer, "Each table's last good snapshot", |call, ()| async move {
        call.engine.snapshot_records(&call.engine.cluster(call.param("cluster")).await?.name).await
    })
    .add("GET /clusters/{cluster}/dropped", Viewer, "Dropped tables, and what they can be recovered from", dropped)
    .add("GET /jobs/{id}/instructions", Operator, "What to run on a replacement's new host", instructions)
    .add("POST /compare", Operator, "Compare two tables", |call, Body::<CompareRequest>(request)| async move {
        call.engine.compare(&call.caller, &request).await
    })
    .add("GET /jobs/{id}/comparison", Operator, "What a comparison's job has found", |call, ()| async move {
        call.engine.comparison_of(&call.caller, &call.engine.job(call.param("id")).await?)
    })
}

#[derive(Deserialize, JsonSchema)]
struct Stored {
    store: Option<String>,
    table: Option<String>,
}

async fn dropped(call: Call, (): ()) -> Result<Dropped, Error> {
    let snapshots = call.engine.snapshots(None, None).await?;
    let mut dropped = call.engine.dropped_tables(call.param("cluster"), &snapshots).await?;
    dropped.unreadable.extend(snapshots.unreadable);
    Ok(dropped)
}

async fn go_back(call: Call, (): ()) -> Result<PlanAnswer, Error> {
    let number =
        call.param("number").parse().map_err(|_| Error::Invalid("Name the version by its number.".to_owned()))?;
    let (cluster, table) = names(&call).await?;
    PlanAnswer::of(&call, call.engine.plan_going_back(&call.caller, &cluster, &table, number, None).await?).await
}

#[derive(Serialize, JsonSchema)]
struct Standings {
    tables: Vec<TierAudit>,
}

/// They hold the job's token.
async fn instructions(call: Call, (): ()) -> Result<Instructions, Error> {
    let job = call.engine.job(call.param("id")).await?;
    let plan = call.engine.plan(&job.plan_id).await?;
    call.caller.require_operator(&plan.review.clusters)?;
    if job.operation != replace::OPERATION {
        return Err(Error::Invalid(format!("Job {} is not a replacement.", job.id)));
    }
    Ok(call.engine.instructions(&job, &plan.detail()?, &call.console.base_url()))
}

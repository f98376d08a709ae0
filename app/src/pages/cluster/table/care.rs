//! A table's checks and repairs, on request and by themselves.

use leptos::prelude::*;

use crate::{
    pages::{cluster::attention, operation_view::TableCare, operations},
    web::{PageResult, Visit},
};

pub async fn show(visit: Visit) -> PageResult {
    let looked = match super::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let engine = &visit.engine;
    let cluster = looked.cluster_view.cluster.clone();
    let table = looked.table.clone();
    let concerns =
        engine.concerns_about(&cluster, &table.name, looked.cluster_view.picture.concerns_of(&table)).await?;
    let routine = engine.routine(&cluster, &table.name).await?;
    let last_check = engine.last_check(&cluster, &table.name).await?;
    let title = format!("Check and repair · {}", table.name);
    Ok(looked.page(&title, move |visit, looked| {
        view! {
            {looked.frame(visit)}
            {attention(visit, &cluster, concerns)}
            <div class="care">{operations::care_panels(&TableCare { table, routine, last_check })}</div>
        }
    }))
}

//! How the table's queries have fared while the job worked.

use decant_jobs::Job;
use decant_plan::{checks::answers::ProbePoint, words::number};
use leptos::prelude::*;

use crate::{
    ui::{Panel, Point, Tabs, TimeChart},
    web::Visit,
};

pub fn chart(visit: &Visit, job: &Job) -> Option<impl IntoView + use<>> {
    let probes = job.probes.as_ref().filter(|probes| probes.points.len() > 1)?;
    let tabs = Tabs::new(visit, "probes", &[("latency", "Latency"), ("failed", "Failed"), ("wrong", "Wrong count")]);
    let form = Tabs::new(visit, "probes_as", &[("chart", "Chart"), ("table", "Table")]);
    let (name, format): (_, fn(u64) -> String) = match tabs.current {
        "failed" => ("Probes that failed", number),
        "wrong" => ("Probes with the wrong count", number),
        _ => ("Slowest probe", |milliseconds| format!("{} ms", number(milliseconds))),
    };
    let value = |point: &ProbePoint| match tabs.current {
        "failed" => point.failed,
        "wrong" => point.wrong,
        _ => point.milliseconds,
    };
    let points = probes.points.iter().map(|point| Point { at: point.at, value: value(point) }).collect();
    let as_table = form.current == "table";
    let problem = probes.last_problem.as_ref().map(|problem| format!(" The latest: {problem}"));
    let note = format!("{}.{}", probes.text(), problem.unwrap_or_default());
    let aside = view! { <div class="switches">{tabs.view} {form.view}</div> }.into_any();
    Some(view! {
        <Panel title="Queries meanwhile" aside=aside>
            <TimeChart points=points name=name format=format as_table=as_table />
            <p class="note">{note}</p>
        </Panel>
    })
}

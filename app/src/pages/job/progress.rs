//! How far a job has come, and how fast.

use decant_jobs::{Job, JobState, Progress, Sample, StepState};
use decant_plan::words::{bytes, capitalised, duration, number};
use leptos::prelude::*;

use crate::{
    ui::{Fact, Panel, Point, Tabs, TimeChart},
    web::Visit,
};

pub fn facts(job: &Job) -> impl IntoView + use<> {
    let done = job.steps.iter().filter(|step| step.state == StepState::Done).count();
    let doing = job.current_step().map_or("all of them".to_owned(), |step| step.title.clone());
    let counted = job.progress.as_ref().filter(|progress| progress.total > 0);
    view! {
        <dl class="facts">
            <Fact label="Steps done" value=format!("{done} of {}", job.steps.len()) note=doing />
            {counted.map(|progress| work(job, progress))}
            {time(job, counted)}
        </dl>
    }
}

fn work(job: &Job, progress: &Progress) -> impl IntoView + use<> {
    let Progress { unit, done, total, .. } = progress;
    let finished = done >= total;
    let moves = progress.bytes > 0;
    let speed = progress.bytes_per_second.filter(|_| finished || job.state.is_active());
    view! {
        <Fact
            label=format!("{}s done", capitalised(unit))
            value=format!("{} of {}", number(*done), number(*total))
            note=format!("{}%{}", done * 100 / total, if moves { format!(", {}", bytes(progress.bytes)) } else { String::new() })
        />
        {moves.then(|| view! {
            <Fact
                label="Throughput"
                value=speed.map_or("Unknown".to_owned(), |speed| format!("{}/s", bytes(speed)))
                note=if finished { "on average" } else { "over the last 30 s" }
            />
        })}
    }
}

fn time(job: &Job, progress: Option<&Progress>) -> impl IntoView + use<> {
    let unfinished = progress.filter(|progress| progress.done < progress.total);
    let (label, value, note) = match (job.finished_at, unfinished) {
        (Some(end), _) => ("Took", Some((end - job.started_at).num_seconds().unsigned_abs()), "from start to end"),
        _ if !job.state.is_active() => ("Time left", None, "the job is paused"),
        _ if job.state == JobState::Waiting => ("Time left", None, "it is your turn"),
        (None, Some(Progress { seconds_left: Some(left), .. })) => {
            ("Time left", Some(*left), "for this step, at its recent pace")
        }
        (None, Some(_)) => ("Time left", None, "no recent progress to judge by"),
        (None, None) => ("Time left", None, "this step waits for Pinot"),
    };
    view! { <Fact label=label value=value.map_or("Unknown".to_owned(), duration) note=note /> }
}

pub fn chart(visit: &Visit, samples: &[Sample]) -> Option<impl IntoView + use<>> {
    let unit = capitalised(&samples.get(1).filter(|sample| sample.progress.total > 0)?.progress.unit);
    let tabs = Tabs::new(visit, "chart", &[("left", "Left"), ("bytes", "Bytes"), ("table", "Table")]);
    let in_bytes = tabs.current == "bytes";
    let (name, format): (_, fn(u64) -> String) =
        if in_bytes { ("Bytes moved".to_owned(), bytes) } else { (format!("{unit}s left"), number) };
    let value =
        |progress: &Progress| if in_bytes { progress.bytes } else { progress.total.saturating_sub(progress.done) };
    let points = samples.iter().map(|sample| Point { at: sample.at, value: value(&sample.progress) }).collect();
    let as_table = tabs.current == "table";
    Some(
        view! { <Panel title=name.clone() aside=tabs.view><TimeChart points=points name=name format=format as_table=as_table /></Panel> },
    )
}

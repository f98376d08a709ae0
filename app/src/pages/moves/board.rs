//! How a rebalance stands: Decant's own figures, and Pinot's beside them.

use decant_jobs::{BYTES_LEFT, FEWEST_SERVING, Job, JobState, Progress, Sample, now};
use decant_plan::{
    checks::moves::{Board, Phase, ServerProgress, TableBoard},
    finding::Code,
    model::{Convergence, PinotJob},
    natural,
    words::{self, bytes, count, duration, number},
};
use leptos::prelude::*;

use crate::{
    pages::cluster::or_dash,
    ui::{Bar, Fact, Moment, Panel, Point, Show, Table, Tabs, Tag, TimeChart, Tone},
    web::{Visit, paths},
};

const MOST_ROWS: usize = 50;

/// The figures, then the panels.
pub fn progress(visit: &Visit, job: &Job, samples: &[Sample]) -> Option<(AnyView, AnyView)> {
    let board: Board = job.detail()?;
    let several = board.tables.len() > 1;
    let panels = view! {
        {chart(visit, job, &board, samples)}
        <div class="columns even">
            <div>{servers(visit, job, &board)}</div>
            <div>{if several { tables(visit, job, &board).into_any() } else { board.tables.first().and_then(|table| pinots_view(job, table)).into_any() }}</div>
        </div>
    };
    Some((facts(job, &board).into_any(), panels.into_any()))
}

fn facts(job: &Job, board: &Board) -> impl IntoView + use<> {
    let total = board.total();
    let unknown = || "Unknown".to_owned();
    let share = (total.added * 100).checked_div(total.adds).unwrap_or(100);
    let moved =
        format!("{share}%{}", if total.bytes > 0 { format!(", {}", bytes(total.bytes_added)) } else { String::new() });
    let left = job.progress.as_ref().and_then(|progress| progress.seconds_left);
    let (label, time, why) = match (job.finished_at, job.state, left) {
        (Some(end), ..) => ("Took", duration((end - job.started_at).num_seconds().unsigned_abs()), "from start to end"),
        (_, JobState::Stalled, _) => ("Time left", unknown(), "until the stall is over"),
        (_, JobState::Scheduled, _) => ("Time left", unknown(), "the job waits for its window"),
        (_, JobState::Paused, _) => ("Time left", unknown(), "the job is paused"),
        (.., Some(left)) => ("Time left", duration(left), "at the pace of the last 30 s"),
        _ if total.added == total.adds && total.adds > 0 => ("Time left", unknown(), "waiting for Pinot to finish"),
        _ => ("Time left", unknown(), "no recent progress to judge by"),
    };
    let blind = job.obstacles().any(|obstacle| obstacle.is(Code::StallUnknown));
    let fewest = if blind { None } else { board.fewest_serving() };
    let lowest = board.lowest_serving();
    let probes = job.probes.as_ref().filter(|probes| probes.asked > 0);
    let queries = match (fewest, probes) {
        (Some(0), _) => "Incomplete",
        (_, Some(probes)) if probes.is_troubled() || (probes.recent_behind != 0 && job.state.is_active()) => {
            "Incomplete"
        }
        (Some(_), Some(_)) => "Complete",
        _ => "Unknown",
    };
    let gaps = match (fewest, probes) {
        (Some(0), _) => "a segment has no serving replica".to_owned(),
        (_, Some(probes)) => probes.text(),
        _ => "no probe has been answered".to_owned(),
    };
    let when = if job.state.is_active() { "" } else { " at the end" };
    view! {
        <dl class="facts">
            <Fact label="Replicas moved" value=format!("{} of {}", number(total.added), number(total.adds)) note=moved />
            {board.reloads.map(|(done, all)| view! { <Fact label="Directories changed" value=format!("{} of {}", number(done), number(all)) note="replicas" /> })}
            <Fact label=label value=time note=why />
            <Fact label=format!("Fewest serving replicas{when}") value=fewest.map_or_else(unknown, |fewest| fewest.to_string())
                note=lowest.map(|lowest| format!("the lowest seen is {lowest}")).unwrap_or_default() />
            <Fact label=format!("Queries{when}") value=queries note=gaps />
        </dl>
    }
}

fn chart(visit: &Visit, job: &Job, board: &Board, samples: &[Sample]) -> Option<impl IntoView + use<>> {
    let latest = Sample {
        at: job.finished_at.unwrap_or_else(now),
        progress: job.progress.clone().filter(|progress| progress.total > 0)?,
    };
    let tabs = Tabs::new(visit, "chart", &[("replicas", "Replicas"), ("bytes", "Bytes"), ("serving", "Serving")]);
    let form = Tabs::new(visit, "as", &[("chart", "Chart"), ("table", "Table")]);
    let (name, format): (_, fn(u64) -> String) = match tabs.current {
        "bytes" => ("Bytes left to move", bytes),
        "serving" => ("Fewest serving replicas", number),
        _ => ("Replicas left to move", number),
    };
    let value = |progress: &Progress| match tabs.current {
        "bytes" => progress.figures.get(BYTES_LEFT).copied(),
        "serving" => progress.figures.get(FEWEST_SERVING).copied(),
        _ => Some(progress.total - progress.done),
    };
    let points = samples
        .iter()
        .chain([&latest])
        .filter_map(|sample| Some(Point { at: sample.at, value: value(&sample.progress)? }))
        .collect();
    let standstill =
        board.tables.iter().filter_map(|table| table.moved_at).max().filter(|_| job.state == JobState::Stalled);
    let as_table = form.current == "table";
    let aside = view! { <div class="switches">{tabs.view} {form.view}</div> }.into_any();
    Some(
        view! { <Panel title=name aside=aside><TimeChart points=points name=name format=format as_table=as_table standstill=standstill /></Panel> },
    )
}

fn bar(progress: ServerProgress) -> impl IntoView {
    let ServerProgress { adds, added, errors, .. } = progress;
    let parts = vec![(Tone::Busy, added), (Tone::Bad, errors), (Tone::Plain, adds.saturating_sub(added + errors))];
    (adds > 0).then(|| view! { <Bar parts=parts label=format!("{added} of {adds} received") /> })
}

fn fraction(done: u64, all: u64) -> String {
    if all == 0 { String::new() } else { format!("{} / {}", number(done), number(all)) }
}

fn servers(visit: &Visit, job: &Job, board: &Board) -> Option<impl IntoView + use<>> {
    let mut servers = natural::sorted(board.servers(), |(server, _)| server);
    if servers.is_empty() {
        return None;
    }
    servers.sort_by_key(|(_, progress)| {
        (progress.errors == 0, (progress.added * 1000).checked_div(progress.adds).unwrap_or(1001))
    });
    let row = |(server, progress): &(&str, ServerProgress)| {
        let stalled = job
            .obstacles()
            .any(|obstacle| obstacle.title.strip_prefix(server).is_some_and(|rest| rest.starts_with(' ')));
        let state = match progress {
            ServerProgress { errors: 1.., .. } => {
                view! { <Tag tone=Tone::Bad text=format!("{} in error", progress.errors) /> }.into_any()
            }
            _ if stalled => view! { <Tag tone=Tone::Warn text="Stalled" /> }.into_any(),
            _ if (progress.added, progress.dropped) == (progress.adds, progress.drops) => "Done".into_any(),
            _ if job.state.is_active() => "Moving".into_any(),
            _ => "Stopped".into_any(),
        };
        view! {
            <tr>
                <td class="wrap">{visit.link(paths::server(&job.clusters[0], server), *server)}</td>
                <td class="dim">{state}</td>
                <td class="gauge">{bar(*progress)}</td>
                <td class="number">{fraction(progress.added, progress.adds)}</td>
                <td class="number">{fraction(progress.dropped, progress.drops)}</td>
            </tr>
        }
    };
    let rows = servers.iter().take(MOST_ROWS).map(row).collect_view();
    let aside = format!("{}, slowest first", count(servers.len(), "server"));
    Some(
        view! { <Panel title="Servers" aside=aside.into_any()><Table head=["Server", "State", "Received", "#Adds", "#Drops"]>{rows}</Table></Panel> },
    )
}

fn tables(visit: &Visit, job: &Job, board: &Board) -> impl IntoView + use<> {
    let mut tables = Vec::from_iter(&board.tables);
    tables.sort_by_key(|table| table.phase);
    let row = |table: &&TableBoard| {
        let total = table.total();
        let word = words::capitalised(&words::key(table.phase));
        let (tone, word) = match table.phase {
            Phase::Failed => (Tone::Bad, word),
            Phase::Done => (Tone::Good, word),
            Phase::Moving if !job.state.is_active() => (Tone::Plain, "Stopped".to_owned()),
            Phase::Moving if !table.stalls.is_empty() => (Tone::Warn, "Stalled".to_owned()),
            Phase::Moving => (Tone::Busy, word),
            Phase::Waiting => (Tone::Plain, word),
        };
        let pinots = table.attempts.last().and_then(|attempt| pinots_status(job, attempt));
        view! {
            <tr>
                <td class="wrap">
                    {visit.link(paths::table(&job.clusters[0], &table.table), &table.table)}
                    {table.message.clone().filter(|_| table.phase == Phase::Failed).map(|why| view! { <small>{why}</small> })}
                </td>
                <td><Tag tone=tone text=word /></td>
                <td class="number">{fraction(total.added, total.adds)}</td>
                <td class="dim"><code>{pinots}</code></td>
            </tr>
        }
    };
    let done = format!("{} of {} done", tables.iter().filter(|table| table.phase == Phase::Done).count(), tables.len());
    let rows = tables.iter().take(MOST_ROWS).map(row).collect_view();
    view! { <Panel title="Tables" aside=done.into_any()><Table head=["Table", "State", "#Adds", "Pinot says"]>{rows}</Table></Panel> }
}

/// Only a running job goes on reading Pinot's record, which may have changed since the job stopped.
fn pinots_status(job: &Job, attempt: &PinotJob) -> Option<String> {
    let status = &attempt.rebalance.as_ref()?.status;
    Some(if attempt.is_running() && !job.state.is_active() {
        format!("{status} when last read")
    } else {
        status.clone()
    })
}

fn pinots_view(job: &Job, table: &TableBoard) -> Option<impl IntoView + use<>> {
    let latest = table.attempts.last()?.rebalance.clone()?;
    let status = pinots_status(job, table.attempts.last()?);
    let total = table.total();
    let figure = |(name, figure, ours): (&'static str, Option<Convergence>, Option<u64>)| {
        view! {
            <tr>
                <td class="wrap">{name}</td>
                <td class="number">{or_dash(figure, |left| format!("{} ({:.0}%)", number(left.segments), left.percent))}</td>
                <td class="number">{or_dash(figure, |left| number(left.replicas))}</td>
                <td class="number">{ours.map(number)}</td>
            </tr>
        }
    };
    let figures = [
        ("Initial to target", latest.initial_to_target, Some(total.adds)),
        ("Current to target", latest.current_to_target, Some(total.adds - total.added)),
        (
            "External view to ideal state",
            latest.view_to_ideal,
            table.progress.as_ref().map(|progress| progress.loading),
        ),
    ];
    let attempt = |attempt: &PinotJob| {
        let record = attempt.rebalance.clone().unwrap_or_default();
        let time =
            |label: &'static str, at: Option<_>| at.map(|at| view! { {label} <Moment at=at show=Show::Clock /> });
        view! {
            <li>
                <div>
                    <code>{pinots_status(job, attempt)}</code> {time(" since ", record.started_at)} {time(", last heard at ", attempt.updated_at)}
                    <small>{attempt.id.clone()} {record.message.map(|message| format!(" · {message}"))}</small>
                </div>
            </li>
        }
    };
    let attempts = table.attempts.iter().map(attempt).collect_view();
    Some(view! {
        <Panel title="What Pinot says" aside=view! { <code>{status}</code> }.into_any()>
            <Table head=["Left to add", "#Segments", "#Replicas", "#By Decant"]>{figures.map(figure).collect_view()}</Table>
            <ol class="steps attempts" aria-label="Pinot's attempts">{attempts}</ol>
        </Panel>
    })
}

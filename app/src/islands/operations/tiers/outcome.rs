//! What the policy in the editor would do: today, and on a day to come.

use std::collections::BTreeMap;

use decant_plan::{
    finding::{Finding, Level},
    operations::tiers::{DAY, MAX_DAYS, Policy, Portion, Summary, lint},
    words::{bytes, count, duration, number},
};
use leptos::prelude::*;

use super::Draft;

const BARS: usize = 60;
const COLOURS: usize = 4;

type Read = Memo<Result<Policy, String>>;

/// The default tier is last, and has a colour of its own.
fn colour(position: usize, policy: &Policy) -> String {
    if position == policy.tiers.len() { "plain".to_owned() } else { format!("tier-{}", position % COLOURS) }
}

fn notice(finding: Finding) -> AnyView {
    let tone = match finding.level {
        Level::Blocker => "notice bad",
        Level::Warning => "notice warn",
        Level::Note => "notice plain",
    };
    view! { <div class=tone><div><strong>{format!("{}.", finding.title)}</strong> {format!(" {} {}", finding.cause, finding.remedy)}</div></div> }.into_any()
}

pub(super) fn now(draft: Draft, read: Read) -> impl IntoView {
    // While a field is half typed, the figures stay at the last whole policy.
    let policy = Memo::new(move |last: Option<&Policy>| read.get().ok().or(last.cloned()).unwrap_or_default());
    let findings = move || match read.get() {
        Ok(policy) => draft.summary.with_value(|summary| lint::lint(summary, &policy)),
        Err(problem) => vec![lint::invalid(problem)],
    };
    let figures = move || {
        draft.summary.with_value(|summary| {
            let policy = policy.get();
            let about = if summary.is_exact_for(&policy) { "" } else { "about " };
            let figure = |(position, portion): (usize, Portion)| {
                view! {
                    <div>
                        <dt><span class=format!("key {}", colour(position, &policy))>{portion.tier.unwrap_or("default".to_owned())}</span></dt>
                        <dd class="figure">{format!("{about}{}", count(portion.segments, "segment"))}</dd>
                        <dd>{format!("{} on {}", bytes(portion.bytes), portion.tag)}</dd>
                    </div>
                }
            };
            let figures = summary.portions(&policy, 0).into_iter().enumerate().map(figure).collect_view();
            view! { {timeline(summary, &policy)} <dl class="facts inside" aria-live="polite">{figures}</dl> }
        })
    };
    view! {
        <section class="panel" aria-label="Preview"><header><h2>"Segments by age, and their tiers"</h2></header> {figures}</section>
        <div class="notices">{move || findings().into_iter().map(notice).collect_view()}</div>
    }
}

fn timeline(summary: &Summary, policy: &Policy) -> Option<AnyView> {
    let oldest = summary.cohorts.iter().filter_map(|cohort| cohort.age).max()?.max(1);
    // Whole days to a bar keep daily segments from looking uneven.
    let width = if oldest > 3 * DAY { (oldest / BARS as i64 / DAY + 1) * DAY } else { oldest / BARS as i64 + 1 };
    let mut bars = vec![BTreeMap::<usize, u64>::new(); (oldest / width + 1) as usize];
    for cohort in &summary.cohorts {
        let (Some(age), Ok(tier)) = (cohort.age, policy.select(&cohort.name, cohort.age)) else { continue };
        *bars[(age.max(0) / width) as usize].entry(tier.unwrap_or(policy.tiers.len())).or_default() += cohort.segments;
    }
    let top = bars.iter().map(|bar| bar.values().sum::<u64>()).max()?.max(1);
    let span = bars.len() as i64 * width;
    let ago = |millis: i64| {
        if millis == 0 { "now".to_owned() } else { format!("{} ago", duration(millis.unsigned_abs() / 1000)) }
    };
    let bar = |(index, parts): (usize, &BTreeMap<usize, u64>)| {
        let part = |(tier, segments): (&usize, &u64)| view! { <i class=colour(*tier, policy) style=format!("height:{}%", segments * 100 / top)></i> };
        view! { <span title=format!("{} up to {}", count(parts.values().sum::<u64>(), "segment"), ago(index as i64 * width))>{parts.iter().map(part).collect_view()}</span> }
    };
    let boundaries = policy
        .tiers
        .iter()
        .filter_map(|tier| Some((tier.name.clone(), tier.age().filter(|age| (0..=span).contains(age))?)));
    let boundaries = boundaries.map(|(name, age)| view! { <div class="boundary" style=format!("right:{}%", age * 10_000 / span / 100)><b>{format!("← {name}")}</b></div> });
    let chart = view! {
        <div class="chart" aria-hidden="true">
            <div class="y-axis"><span>{number(top)}</span><span>"0"</span></div>
            <div class="plot"><div class="stacks">{bars.iter().enumerate().rev().map(bar).collect_view()}</div> {boundaries.collect_view()}</div>
            <div class="x-axis">{[span, span / 2, 0].map(|age| view! { <span>{ago(age)}</span> }).collect_view()}</div>
        </div>
    };
    Some(chart.into_any())
}

pub(super) fn forecast(draft: Draft, read: Read) -> impl IntoView {
    let days = RwSignal::new(90_u32);
    let entered = RwSignal::new(BTreeMap::<String, u64>::new());
    let policy = move || read.get().unwrap_or_default();
    let date = move |days: u32| {
        draft.summary.with_value(|summary| {
            (summary.as_of + std::time::Duration::from_secs(u64::from(days) * 86_400)).date_naive().to_string()
        })
    };
    let portions = Memo::new(move |_| draft.summary.with_value(|summary| summary.portions(&policy(), days.get())));
    let volumes = Memo::new(move |_| {
        draft.summary.with_value(|summary| summary.volumes(&policy(), &portions.get(), &BTreeMap::new()))
    });
    let labels =
        Memo::new(move |_| volumes.get().into_iter().map(|volume| (volume.label, volume.capacity)).collect::<Vec<_>>());
    let tier_row = |portion: Portion| view! { <tr><td>{portion.tier.unwrap_or("default".to_owned())}</td><td class="number">{bytes(portion.bytes)}</td></tr> };
    let volume_row = move |(index, (label, capacity)): (usize, (String, Option<u64>))| {
        let key = label.clone();
        let typed = untrack(|| entered.get().get(&label).map(|bytes| (*bytes as f64 / 1e9).to_string()));
        let enter = move |text: String| {
            entered.update(|all| match text.trim().parse::<f64>() {
                Ok(gigabytes) => _ = all.insert(key.clone(), (gigabytes * 1e9) as u64),
                Err(_) => _ = all.remove(&key),
            });
        };
        view! {
            <tr>
                <td class="wrap">{label.clone()}</td>
                <td class="number">{move || volumes.with(|all| all.get(index).map(|volume| bytes(volume.bytes)))}</td>
                <td class="number">
                    <input inputmode="decimal" aria-label=format!("Room on {label}, in GB") value=typed
                        placeholder=capacity.map_or("unknown".to_owned(), |room| (room / 1_000_000_000).to_string()) on:input:target=move |input| enter(input.target().value()) />
                </td>
            </tr>
        }
    };
    let overflow = move || {
        let known = labels
            .with(|all| all.iter().filter(|(label, room)| room.is_some() || entered.get().contains_key(label)).count());
        let (tone, text) = match draft.summary.with_value(|summary| summary.first_overflow(&policy(), &entered.get())) {
            Some((days, volume)) => ("tag warn", format!("{} overflows on {}", volume.label, date(days))),
            None if known == labels.with(Vec::len) => ("tag good", "No overflow within a year".to_owned()),
            None => ("tag plain", "Enter the room on each server to see an overflow".to_owned()),
        };
        view! { <span class=tone>{text}</span> }
    };
    view! {
        <section class="panel forecast" aria-label="Forecast">
            <header><h2>"Forecast"</h2> <div class="aside" role="status">{overflow}</div></header>
            <div class="field">
                <label>
                    <span>{move || format!("On {}, in {}", date(days.get()), count(days.get(), "day"))}</span>
                    <input type="range" min="0" max=MAX_DAYS value="90" on:input:target=move |input| days.set(input.target().value().parse().unwrap_or(0)) />
                </label>
            </div>
            <table>
                <thead><tr><th scope="col">"Tier"</th><th scope="col" class="number">"Size, counted once"</th></tr></thead>
                <tbody>{move || portions.get().into_iter().map(tier_row).collect_view()}</tbody>
            </table>
            <table>
                <thead><tr><th scope="col">"Server"</th><th scope="col" class="number">"Holds"</th><th scope="col" class="number">"Room, GB"</th></tr></thead>
                <tbody>{move || labels.get().into_iter().enumerate().map(volume_row).collect_view()}</tbody>
            </table>
            <p class="note">{draft.summary.with_value(Summary::assumptions)}</p>
        </section>
    }
}

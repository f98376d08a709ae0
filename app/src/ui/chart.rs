//! A figure over time. The lines stretch with the page, while the labels are ordinary text and do not.

use decant_plan::Time;
use leptos::prelude::*;

use super::{Moment, Show, Table};

const MAX_POINTS: usize = 120;

#[derive(Clone, Copy)]
pub struct Point {
    pub at: Time,
    pub value: u64,
}

/// `points` are oldest first. With `as_table`, shows the same values as rows.
#[component]
pub fn TimeChart(
    points: Vec<Point>,
    #[prop(into)] name: String,
    format: fn(u64) -> String,
    as_table: bool,
    /// Shades the time from then on.
    #[prop(optional_no_strip)]
    standstill: Option<Time>,
) -> impl IntoView {
    let points = thinned(points);
    let (Some(first), Some(last)) = (points.first().copied(), points.last().copied()) else { return ().into_any() };
    if as_table {
        let row = move |point: Point| view! { <tr><td><Moment at=point.at show=Show::Clock /></td><td class="number">{format(point.value)}</td></tr> };
        return view! { <Table head=["Time".to_owned(), format!("#{name}")]>{points.into_iter().map(row).collect_view()}</Table> }.into_any();
    }
    let top = round_up(points.iter().map(|point| point.value).max().unwrap_or(0));
    let span = last.at - first.at;
    let x = |point: &Point| 100.0 * (point.at - first.at).as_seconds_f64() / span.as_seconds_f64().max(0.001);
    let y = |point: &Point| 100.0 - 100.0 * point.value as f64 / top as f64;
    // A value holds until the next one, so the line is made of steps.
    let corners = |(index, point): (usize, &Point)| {
        format!("{0:.2},{1:.2} {0:.2},{2:.2}", x(point), y(&points[index.saturating_sub(1)]), y(point))
    };
    let line = points.iter().enumerate().map(corners).collect::<Vec<_>>().join(" ");
    let standstill = standstill.map(|at| {
        let width = (100.0 - x(&Point { at, value: 0 })).clamp(0.0, 100.0);
        view! { <div class="standstill" style=format!("width:{width:.2}%")><span>"No progress since " <Moment at=at show=Show::Clock /></span></div> }
    });
    let hover = |(index, point): (usize, &Point)| {
        let from = x(&points[index.saturating_sub(1)]);
        let to = x(points.get(index + 1).unwrap_or(point));
        let left = (from + x(point)) / 2.0;
        let width = (to - from) / 2.0;
        view! {
            <div class="column" style=format!("left:{left:.2}%;width:{width:.2}%")></div>
            <div class="reading" class:leftward={x(point) > 50.0} style=format!("left:{:.2}%;top:{:.2}%", x(point), y(point))>
                <span><b>{format(point.value)}</b> " at " <Moment at=point.at show=Show::Clock /></span>
            </div>
        }
    };
    let show = if span.num_hours() < 12 { Show::Clock } else { Show::DayAndTime };
    let ticks = if span.num_seconds() < 6 { 1 } else { 3 };
    view! {
        <div class="chart" role="img" aria-label=format!("{name}, from {} to {}", format(first.value), format(last.value))>
            <div class="y-axis">{[top, top / 2, 0].map(|value| view! { <span>{format(value)}</span> }).collect_view()}</div>
            <div class="plot">
                <svg viewBox="0 0 100 100" preserveAspectRatio="none">
                    <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
                    <polygon points=format!("0,100 {line} 100,100") />
                    <polyline points=line.clone() />
                </svg>
                {standstill}
                {points.iter().enumerate().map(hover).collect_view()}
            </div>
            <div class="x-axis">{(0..=ticks).map(|tick| view! { <Moment at={first.at + span * tick / ticks} show=show /> }).collect_view()}</div>
        </div>
    }
    .into_any()
}

fn thinned(points: Vec<Point>) -> Vec<Point> {
    let stride = points.len().div_ceil(MAX_POINTS);
    let last = points.len().saturating_sub(1);
    points
        .into_iter()
        .enumerate()
        .filter(|(index, _)| index % stride == 0 || *index == last)
        .map(|(_, point)| point)
        .collect()
}

/// A round, even number at or above `value`, so that the middle of the axis is round too.
pub fn round_up(value: u64) -> u64 {
    let magnitude = 10_u64.pow(value.max(1).ilog10());
    let step = if magnitude == 1 { 2 } else { magnitude };
    value.max(1).div_ceil(step) * step
}

//! A table's segments over data time. Each bar leads to its segments.

use decant_plan::{
    Time,
    picture::{Bucket, Timeline},
    words::{bytes, count, duration, number},
};
use leptos::prelude::*;

use crate::{
    ui::{Moment, Panel, Show, Table, Tabs, round_up},
    web::Visit,
};

const DAY: i64 = 86_400_000;

pub fn panel(visit: &Visit, list: &str, timeline: &Timeline) -> Option<impl IntoView + use<>> {
    timeline.buckets.first()?;
    let tabs = Tabs::new(visit, "timeline", &[("segments", "Segments"), ("bytes", "Bytes"), ("table", "Table")]);
    let chart = Chart { timeline, list };
    let body = match tabs.current {
        "table" => chart.rows(),
        "bytes" => chart.bars(|bucket| bucket.bytes, bytes),
        _ => chart.bars(|bucket| bucket.segments, number),
    };
    let undated = match timeline.undated {
        0 => String::new(),
        some => format!(" It leaves out {} with no end time.", count(some, "segment")),
    };
    let note =
        format!("By the time of each segment's newest row, in steps of {}.{undated}", step(timeline.bucket_millis));
    Some(view! { <Panel title="Segments over data time" aside=tabs.view>{body} <p class="note">{note}</p></Panel> })
}

fn step(millis: i64) -> String {
    if millis >= DAY { count(millis / DAY, "day") } else { duration(millis as u64 / 1000) }
}

struct Chart<'a> {
    timeline: &'a Timeline,
    list: &'a str,
}

impl Chart<'_> {
    fn start(&self, index: usize) -> i64 {
        self.timeline.start_millis + index as i64 * self.timeline.bucket_millis
    }

    fn moment(&self, index: usize) -> impl IntoView + use<> {
        let show = if self.timeline.bucket_millis >= DAY { Show::Day } else { Show::DayAndTime };
        view! { <Moment at=Time::from_timestamp_millis(self.start(index)).unwrap_or_default() show=show /> }
    }

    fn link(&self, index: usize) -> String {
        format!("{}?from={}&to={}", self.list, self.start(index), self.start(index + 1))
    }

    fn rows(&self) -> AnyView {
        let filled = self.timeline.buckets.iter().enumerate().rev().filter(|(_, bucket)| bucket.segments > 0);
        let rows = filled.map(|(index, bucket)| {
            let cells = [number(bucket.segments), number(bucket.critical + bucket.impaired), bytes(bucket.bytes)];
            view! { <tr><td><a href=self.link(index)>{self.moment(index)}</a></td> {cells.map(|cell| view! { <td class="number">{cell}</td> }).collect_view()}</tr> }
        });
        let rows = rows.collect_view();
        view! { <Table head=["From", "#Segments", "#In trouble", "#Size"]>{rows}</Table> }.into_any()
    }

    fn bars(&self, value: fn(&Bucket) -> u64, format: fn(u64) -> String) -> AnyView {
        let buckets = &self.timeline.buckets;
        let top = round_up(buckets.iter().map(value).max().unwrap_or(0));
        let bar = |(index, bucket): (usize, &Bucket)| {
            if bucket.segments == 0 {
                return view! { <span></span> }.into_any();
            }
            let tone = match bucket {
                Bucket { critical: 1.., .. } => "bad",
                Bucket { impaired: 1.., .. } => "warn",
                _ => "busy",
            };
            let trouble = Some(bucket.critical + bucket.impaired).filter(|some| *some > 0);
            let trouble = trouble.map(|some| format!(", {} in trouble", number(some))).unwrap_or_default();
            // The table form is the way in for a keyboard and a screen reader.
            view! {
                <a href=self.link(index) tabindex="-1" class=tone>
                    <i style=format!("height:{:.1}%", 100.0 * value(bucket) as f64 / top as f64)></i>
                    <span class:leftward={index * 2 >= buckets.len()}>
                        {format!("{}, {}{trouble} from ", count(bucket.segments, "segment"), bytes(bucket.bytes))} {self.moment(index)}
                    </span>
                </a>
            }
            .into_any()
        };
        let parts = [4, 3, 2]
            .into_iter()
            .find(|parts| buckets.len() >= 8 * parts || buckets.len().is_multiple_of(*parts))
            .unwrap_or(1);
        let ticks = (0..=parts).map(|tick| self.moment(buckets.len() * tick / parts));
        view! {
            <div class="chart" aria-hidden="true">
                <div class="y-axis">{[top, top / 2, 0].map(|value| view! { <span>{format(value)}</span> }).collect_view()}</div>
                <div class="plot bars">{buckets.iter().enumerate().map(bar).collect_view()}</div>
                <div class="x-axis">{ticks.collect_view()}</div>
            </div>
        }
        .into_any()
    }
}

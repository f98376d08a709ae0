//! States, findings and times. Colour never stands alone: each comes with its word.

use decant_jobs::JobState;
use decant_plan::{
    Time,
    finding::{Finding, Level},
    model::InstanceState,
    picture::{Health, Reach, Severity},
    receipt::Outcome,
    words,
};
use leptos::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Busy,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }
}

impl From<Level> for Tone {
    fn from(level: Level) -> Self {
        match level {
            Level::Blocker => Self::Bad,
            Level::Warning => Self::Warn,
            Level::Note => Self::Plain,
        }
    }
}

impl From<JobState> for Tone {
    fn from(state: JobState) -> Self {
        match state {
            JobState::Running => Self::Busy,
            JobState::Stalled | JobState::Waiting | JobState::Paused | JobState::Unverified => Self::Warn,
            JobState::Verified => Self::Good,
            JobState::Failed => Self::Bad,
            JobState::Scheduled | JobState::Cancelled => Self::Plain,
        }
    }
}

impl From<Health> for Tone {
    fn from(health: Health) -> Self {
        match health {
            Health::Healthy => Self::Good,
            Health::Loading => Self::Busy,
            _ if health.is_critical() => Self::Bad,
            _ => Self::Warn,
        }
    }
}

impl From<InstanceState> for Tone {
    fn from(state: InstanceState) -> Self {
        match state {
            InstanceState::Live => Self::Good,
            InstanceState::Dead => Self::Bad,
            _ => Self::Warn,
        }
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Critical => Self::Bad,
            Severity::Warning => Self::Warn,
            Severity::Activity => Self::Busy,
        }
    }
}

#[component]
pub fn HealthTag(health: Health) -> impl IntoView {
    view! { <Tag tone=health.into() text=health.label() /> }
}

#[component]
pub fn StateTag(state: InstanceState) -> impl IntoView {
    view! { <Tag tone=state.into() text=state.label() /> }
}

#[component]
pub fn ReachTag(reach: Reach) -> impl IntoView {
    let tone = match reach {
        Reach::Live => Tone::Good,
        Reach::Polled | Reach::Loading => Tone::Plain,
        Reach::Stale | Reach::Unreachable => Tone::Bad,
    };
    view! { <Tag tone=tone text=words::key(reach) /> }
}

#[component]
pub fn Tag(tone: Tone, #[prop(into)] text: String) -> impl IntoView {
    view! { <span class=format!("tag {}", tone.class())>{text}</span> }
}

#[component]
pub fn JobTag(state: JobState) -> impl IntoView {
    view! { <Tag tone=state.into() text=words::capitalised(state.as_str()) /> }
}

#[component]
pub fn OutcomeTag(outcome: Outcome) -> impl IntoView {
    let tone = match outcome {
        Outcome::Passed => Tone::Good,
        Outcome::Failed => Tone::Bad,
        Outcome::Unknown => Tone::Warn,
        Outcome::Skipped => Tone::Plain,
    };
    view! { <Tag tone=tone text=outcome.label() /> }
}

/// A link or a token, of which only a digest is kept.
#[component]
pub fn Issued(value: String, #[prop(optional, into)] note: String) -> impl IntoView {
    view! { <Notice tone=Tone::Good lead="Copy it now.">"It is not shown again. " {note} <code class="issued">{value}</code></Notice> }
}

/// Nothing for a normal cluster.
#[component]
pub fn ModeTag(mode: decant_jobs::Mode) -> impl IntoView {
    (mode != decant_jobs::Mode::Normal)
        .then(|| view! { <Tag tone=Tone::Plain text=words::capitalised(mode.label()) /> })
}

/// The answer first, in bold, and then the explanation.
#[component]
pub fn Notice(
    tone: Tone,
    #[prop(into)] lead: String,
    #[prop(optional)] action: Option<AnyView>,
    children: Children,
) -> impl IntoView {
    view! {
        <div class=format!("notice {}", tone.class())>
            <div><strong>{lead}</strong> " " {children()}</div>
            {action}
        </div>
    }
}

#[component]
pub fn FindingNotice(
    finding: Finding,
    /// Stands in place of the finding's level.
    #[prop(optional_no_strip)]
    action: Option<AnyView>,
) -> impl IntoView {
    let Finding { code, level, title, cause, remedy, subjects, subject_count, since, .. } = finding;
    let lasted = since.map(|at| {
        let seconds = (decant_jobs::now() - at).num_seconds().unsigned_abs();
        view! { <span class="dim">" Since " <Moment at=at show=Show::Clock /> {format!(", {} ago.", words::duration(seconds))}</span> }
    });
    let unlisted = subject_count - subjects.len() as u64;
    let subjects = (subject_count > 0).then(|| {
        view! {
            <details>
                <summary>{if subject_count == 1 { "Show which".to_owned() } else { format!("Show all {}", words::number(subject_count)) }}</summary>
                <ul class="subjects">
                    {subjects.into_iter().map(|subject| view! { <li><code>{subject}</code></li> }).collect_view()}
                    {(unlisted > 0).then(|| view! { <li>{format!("and {} more", words::number(unlisted))}</li> })}
                </ul>
            </details>
        }
    });
    let label = action.unwrap_or_else(|| view! { <span class="level" title=code>{level.label()}</span> }.into_any());
    let tone = if since.is_some() { Tone::Warn } else { level.into() };
    view! { <Notice tone=tone lead=format!("{title}.") action=label>{format!("{cause} {remedy}")} {lasted} {subjects}</Notice> }
}

#[derive(Clone, Copy, Default)]
pub enum Show {
    #[default]
    DayAndTime,
    Day,
    Clock,
}

/// An instant, which the browser rewrites in the reader's zone.
#[component]
pub fn Moment(at: Time, #[prop(optional)] show: Show) -> impl IntoView {
    let (name, format) = match show {
        Show::DayAndTime => ("full", "%-d %b %H:%M UTC"),
        Show::Day => ("day", "%-d %b %Y"),
        Show::Clock => ("clock", "%H:%M:%S"),
    };
    let iso = at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let exact = at.format("%Y-%m-%d %H:%M:%S UTC").to_string();
    view! { <time datetime=iso title=exact data-show=name>{at.format(format).to_string()}</time> }
}

/// Parts of a whole, side by side.
#[component]
pub fn Bar(parts: Vec<(Tone, u64)>, #[prop(into)] label: String) -> impl IntoView {
    let part = |(tone, size): (Tone, u64)| {
        (size > 0).then(|| view! { <i class=tone.class() style=format!("flex-grow:{size}")></i> })
    };
    let label = if label.is_empty() { "None".to_owned() } else { label };
    view! { <div class="bar" role="img" aria-label=label.clone() title=label>{parts.into_iter().map(part).collect_view()}</div> }
}

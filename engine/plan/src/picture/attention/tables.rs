//! Concerns about tables.

use super::{Concern, Lead, MOST_NAMED, Severity, filter};
use crate::{
    model::InstanceState,
    picture::{Health, Picture, Segments, Table},
    words::{self, agree, count, number},
};

fn severity(health: Health) -> Severity {
    if health.is_critical() { Severity::Critical } else { Severity::Warning }
}

fn code(health: Health) -> String {
    format!("table.{}", words::key(health))
}

fn troubles() -> impl Iterator<Item = Health> {
    Health::ALL.into_iter().filter(|health| health.is_trouble())
}

pub(super) fn across(picture: &Picture) -> Vec<Concern> {
    let of_kind = |health| {
        let tables: Vec<&Table> =
            picture.tables.iter().map(|table| &**table).filter(|table| table.has(health)).collect();
        match tables.len() {
            0..=MOST_NAMED => tables.into_iter().map(|table| one(picture, table, health)).collect(),
            _ => vec![many(&tables, health)],
        }
    };
    let unreadable = picture.tables.iter().filter_map(|table| unreadable_records(table)).take(MOST_NAMED);
    let missing = picture.tables.iter().filter_map(|table| missing_records(table)).take(MOST_NAMED);
    let outdated = picture.tables.iter().filter_map(|table| outdated(table)).take(MOST_NAMED);
    let shallow = picture.tables.iter().filter_map(|table| shallow(table)).take(MOST_NAMED);
    troubles().flat_map(of_kind).chain(unreadable).chain(missing).chain(outdated).chain(shallow).collect()
}

pub(super) fn of<'a>(picture: &'a Picture, table: &'a Table) -> impl Iterator<Item = Concern> + 'a {
    let of_health = troubles().filter(|health| table.has(*health)).map(|health| one(picture, table, health));
    of_health
        .chain(unreadable_records(table))
        .chain(missing_records(table))
        .chain(outdated(table))
        .chain(shallow(table))
}

fn many(tables: &[&Table], health: Health) -> Concern {
    let what = match health {
        Health::Unavailable => "have segments with no serving replica",
        Health::Error => "have replicas in error",
        Health::Stopped => "have stopped consuming a partition",
        Health::Stuck => "have a stuck consumer",
        Health::Short => "are short of replicas",
        Health::Disabled => "are disabled",
        Health::Paused => "are paused",
        Health::Offline => "have segments that are switched off",
        _ => "cannot be read",
    };
    let title = format!("{} {what}", count(tables.len(), "table"));
    let detail = format!("They are {}.", words::list(tables.iter().map(|table| &table.name)));
    Concern::new(&code(health), severity(health), title, detail, Lead::Tables { filter: filter("health", health) })
}

fn one(picture: &Picture, table: &Table, health: Health) -> Concern {
    let name = &table.name;
    let (title, detail) = match table.segments.as_deref() {
        Ok(segments) if health != Health::Unknown => describe(picture, table, segments, health),
        seen => {
            let unread = seen.and_then(|segments| segments.view.as_ref()).err().or(table.config.as_ref().err());
            (format!("The state of {name} is unknown"), unread.map(|unread| unread.reason.clone()).unwrap_or_default())
        }
    };
    let lead = match health {
        Health::Stuck | Health::Unknown | Health::Disabled | Health::Paused => Lead::Table { table: name.clone() },
        _ => Lead::Segments { table: name.clone(), filter: filter("health", health) },
    };
    Concern::new(&code(health), severity(health), title, detail, lead)
}

fn describe(picture: &Picture, table: &Table, segments: &Segments, health: Health) -> (String, String) {
    let name = &table.name;
    let affected = segments.count(health);
    let some = count(affected, "segment");
    let are = agree(affected, "is", "are");
    match health {
        Health::Unavailable => (
            format!("{some} of {name} {} no serving replica", agree(affected, "has", "have")),
            format!("Queries miss {} rows. {}", agree(affected, "its", "their"), cause(picture, segments)),
        ),
        Health::Error => {
            let errors = segments.total().errors;
            let holders =
                segments.layout().servers().iter().zip(&segments.shares).filter(|(_, share)| share.errors > 0);
            (
                format!("{} of {name} {} in error", count(errors, "replica"), agree(errors, "is", "are")),
                format!("Loading failed on {}, and Pinot does not try again.", words::list(holders.map(|(id, _)| id))),
            )
        }
        Health::Stopped => (
            format!("{name} has stopped consuming {}", count(affected, "partition")),
            "Every replica gave up after an error, which the servers' logs name. No new row arrives there.".to_owned(),
        ),
        Health::Stuck => {
            let stuck: Vec<_> = table.consumers.iter().flat_map(|consumers| consumers.stuck()).collect();
            let each = stuck.iter().map(|consumer| {
                let position = &consumer.position;
                let lag = number(consumer.lag().unwrap_or(0));
                format!("partition {} on {} is {lag} behind", position.partition, position.server)
            });
            let detail = format!("The offset has not moved for over a minute: {}.", words::list(each));
            (format!("{name} is stuck in {}", count(stuck.len(), "partition")), detail)
        }
        Health::Short => (format!("{some} of {name} {are} short of replicas"), cause(picture, segments)),
        Health::Disabled => (format!("{name} is disabled"), "It answers no query until it is enabled.".to_owned()),
        Health::Paused => {
            let pause = table.pause().cloned().unwrap_or_default();
            let reason = pause.reason.filter(|reason| reason != "ADMINISTRATIVE");
            let reason = reason.map(|code| format!(" Pinot paused it: {}.", code.to_lowercase().replace('_', " ")));
            let comment = pause.comment.map(|text| format!(" The comment says: {text}"));
            let detail = format!("No new row arrives.{}{}", reason.unwrap_or_default(), comment.unwrap_or_default());
            (format!("{name} is paused"), detail)
        }
        _ => (format!("{some} of {name} {are} switched off"), "The ideal state wants no replica online.".to_owned()),
    }
}

/// Names the servers whose replicas do not serve.
fn cause(picture: &Picture, segments: &Segments) -> String {
    let holders = segments.layout().servers().iter().zip(&segments.shares);
    let lacking =
        holders.filter(|(_, share)| share.serving < share.replicas).map(|(id, share)| match picture.state_of(id) {
            InstanceState::Live | InstanceState::Unknown if share.errors > 0 => format!("{id} failed to load some"),
            InstanceState::Live | InstanceState::Unknown => format!("{id} has not loaded all of its own"),
            state => format!("{id} is {}", state.label().to_lowercase()),
        });
    format!("{}.", words::list(lacking))
}

fn unreadable_records(table: &Table) -> Option<Concern> {
    let unreadable = table.segments.as_ref().ok().map(|segments| segments.unreadable_records).filter(|n| *n > 0)?;
    Some(Concern::new(
        "table.unreadable_records",
        Severity::Warning,
        format!("{} of {} cannot be read", count(unreadable, "segment record"), table.name),
        "Sizes and times leave them out, and a server could not load them again.",
        Lead::Segments { table: table.name.clone(), filter: filter("record", "unreadable") },
    ))
}

fn missing_records(table: &Table) -> Option<Concern> {
    let missing = table.segments.as_ref().ok().map(|segments| segments.missing_records).filter(|n| *n > 0)?;
    Some(Concern::new(
        "table.missing_records",
        Severity::Warning,
        format!("{} of {} {} no record", count(missing, "segment"), table.name, agree(missing, "has", "have")),
        "Queries get their rows for now, but no server could load them again. Push them again.",
        Lead::Table { table: table.name.clone() },
    ))
}

fn outdated(table: &Table) -> Option<Concern> {
    let stale = table.staleness().filter(|staleness| staleness.stale_segments > 0)?;
    let name = &table.name;
    let are = agree(stale.stale_segments, "is", "are");
    Some(Concern::new(
        "table.stale",
        Severity::Warning,
        format!("{} of {name} {are} behind its config or schema", count(stale.stale_segments, "segment")),
        format!("{}.", words::list(stale.fixable().map(|group| group.reason.text()))),
        Lead::Refresh { table: name.clone() },
    ))
}

fn shallow(table: &Table) -> Option<Concern> {
    let source = table.config.as_ref().ok()?.shallow_source()?;
    Some(Concern::new(
        "table.shallow",
        Severity::Warning,
        format!("{} depends on the files of {source}", table.name),
        format!("{} The page of the copy's job can make it deep.", crate::model::SHALLOW_RISK),
        Lead::Table { table: table.name.clone() },
    ))
}

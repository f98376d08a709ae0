//! Whether the target can take the table without harm.

use super::{CopyIntent, SourceTable, TargetCluster, admission, tags};
use crate::{
    Time,
    diff::differing_paths,
    finding::{Checks, Code, Finding},
    model::{DeepStore, Definition, Role, Validation, live_with_tag},
    secrets::mask_text,
    seen::Unread,
    words::{self, count},
};

/// Servers shut a dropped table down in the background, and nothing shows when they are done.
pub const NAME_REST_SECONDS: i64 = 60;

pub(super) fn run(
    checks: &mut Checks,
    source: &SourceTable,
    target: &TargetCluster,
    definition: &Definition,
    intent: &CopyIntent,
    now: Time,
) {
    let to = &intent.to;
    let name = intent.target_table();
    checks.check(format!("Decant may create tables on {to}"), rights(target, to));
    checks.check(format!("The name {name} is free on {to}"), name_in_use(target, intent, now));
    checks.check(format!("No different schema is called {name}"), other_schema(target, definition, intent));
    let short = short_tags(target, definition, to);
    // Pinot would only repeat, less clearly, that a tag has no instance.
    if !short.iter().any(|finding| finding.is(Code::CopyTooFewInstances)) {
        checks.check(format!("{to} accepts the schema and config"), validation(target, to));
        checks.check(
            format!("{to} can place the table and take its segments"),
            admission::refusals(&target.admission, definition, intent),
        );
    }
    checks.check("Every tenant and tag has enough live instances", short);
    checks.check("The clusters keep their files apart", shared_files(source, target, intent));
    checks.add(unused_mappings(&source.definition, intent));
}

fn rights(target: &TargetCluster, to: &str) -> Option<Finding> {
    match &target.may_write {
        Ok(true) => None,
        Ok(false) => Some(Finding::unreadable(
            to,
            &Unread { reason: "The account may read, but not create tables.".into(), refused: true },
        )),
        Err(unread) => Some(
            Finding::warning(Code::CopyRightsUnknown, format!("{to} does not say whether Decant may write"))
                .because(&unread.reason)
                .remedy("If it may not, the copy stops at its first write."),
        ),
    }
}

fn name_in_use(target: &TargetCluster, intent: &CopyIntent, now: Time) -> Option<Finding> {
    let to = &intent.to;
    let name = intent.target_table();
    if let Some(existing) = target.tables.iter().find(|table| table.eq_ignore_ascii_case(name)) {
        let finding = Finding::blocker(Code::CopyNameExists, format!("{to} already has a table {existing}"));
        return Some(
            finding
                .because("A copy never writes into an existing table.")
                .remedy("Choose another name, or drop that table."),
        );
    }
    let wait = NAME_REST_SECONDS - (now - target.name_last_seen?).num_seconds();
    (wait > 0).then(|| {
        Finding::blocker(Code::CopyNameJustDropped, format!("{name} was dropped from {to} less than a minute ago"))
            .because("A table that reuses a name so soon can consume, yet fail to commit.")
            .remedy(format!("Wait {} and plan again, or choose another name.", words::duration(wait.unsigned_abs())))
    })
}

fn other_schema(target: &TargetCluster, definition: &Definition, intent: &CopyIntent) -> Option<Finding> {
    let to = &intent.to;
    let name = intent.target_table();
    let differences = differing_paths(&definition.schema, target.schema.as_ref()?);
    Some(if differences.is_empty() {
        Finding::note(Code::CopySchemaReused, format!("{to} already has the same schema"))
            .because("The new table uses it, and an undo leaves it.")
    } else {
        Finding::blocker(Code::CopySchemaDiffers, format!("{to} has a different schema called {name}"))
            .because("Overwriting it could break whatever it was made for.")
            .remedy("Choose another name, or delete that schema.")
            .about(differences)
    })
}

fn short_tags(target: &TargetCluster, definition: &Definition, to: &str) -> Vec<Finding> {
    let check = |used: tags::TagUse| {
        let tag = &used.tag;
        let noun = used.role.noun();
        let live = live_with_tag(&target.instances, tag).count();
        let down = target.instances.iter().filter(|instance| instance.has_tag(tag) && !instance.usable());
        let down: Vec<&str> = down.map(|instance| instance.id.as_str()).collect();
        let offered = tags::offered(&target.instances, used.role);
        let finding = if live < used.needed as usize {
            let have = if live == 0 {
                format!("no live {noun}")
            } else {
                format!("only {}", count(live, &format!("live {noun}")))
            };
            Finding::blocker(Code::CopyTooFewInstances, format!("{to} has {have} tagged {tag}"))
                .because(format!("The table needs {} for its {}.", used.needed, used.purpose))
                .remedy(format!("Choose another, or tag more {noun}s. Tags on {to}: {}.", words::list(offered.keys())))
        } else if used.role == Role::Server && !down.is_empty() {
            Finding::warning(Code::CopyServersDown, format!("Not every server tagged {tag} is up on {to}"))
                .because("Pinot can assign replicas to a server that is down, and the copy then waits for them.")
                .remedy("Start those servers, or take the tag off them.")
        } else {
            return None;
        };
        Some(finding.about(down))
    };
    tags::required(definition).into_iter().filter_map(check).collect()
}

fn validation(target: &TargetCluster, to: &str) -> Option<Finding> {
    match &target.validation {
        Ok(Validation::Accepted { unrecognised }) if unrecognised.is_empty() => None,
        Ok(Validation::Accepted { unrecognised }) => Some(
            Finding::warning(
                Code::CopyUnknownSettings,
                format!("{to} does not know {}", count(unrecognised.len(), "setting")),
            )
            .because("Pinot drops settings that it does not know. They are misspelt, or belong to another version.")
            .remedy("Correct or remove them in the target's config.")
            .about(unrecognised),
        ),
        Ok(Validation::Rejected(why)) => Some(
            Finding::blocker(Code::CopyInvalid, format!("{to} rejects the config"))
                .because(why)
                .remedy("Go back to Destination and edit the config."),
        ),
        Err(unread) => Some(Finding::unreadable(to, unread)),
    }
}

/// Pinot stores and deletes by `<data dir>/<table>/<segment>`, so two tables there destroy each other's files.
fn shared_files(source: &SourceTable, target: &TargetCluster, intent: &CopyIntent) -> Option<Finding> {
    const HARM: &str = "Tables of one name in one deep store overwrite and delete each other's files.";
    // Within one cluster, a name that is taken is a blocker already.
    if intent.from == intent.to || !source.neighbours.iter().any(|table| table == intent.target_table()) {
        return None;
    }
    let unsure = |cause: String| {
        Finding::warning(Code::CopyDeepStoreUnknown, "The clusters may share a deep store")
            .because(format!("{cause} {HARM}"))
            .remedy("Make sure that controller.data.dir leads to different storage, or choose another name.")
    };
    let (old, new) = match (&source.deep_store, &target.deep_store) {
        (Ok(old), Ok(new)) => (old, new),
        (Err(unread), _) | (_, Err(unread)) => {
            return Some(unsure(format!("Its location could not be read: {unread}")));
        }
    };
    let location = normalised(old);
    if location != normalised(new) {
        None
    } else if location.contains("://") || old.controller_host == new.controller_host {
        let finding = Finding::blocker(
            Code::CopyDeepStoreShared,
            format!("Both clusters keep their files in {}", mask_text(location)),
        );
        Some(finding.because(HARM).remedy("Choose another name, or give the target a controller.data.dir of its own."))
    } else {
        Some(unsure(format!("Both controllers use the path {location}, which may or may not be one disk.")))
    }
}

fn normalised(store: &DeepStore) -> &str {
    let location = store.location.trim().trim_end_matches('/');
    location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location)
}

fn unused_mappings(source: &Definition, intent: &CopyIntent) -> Option<Finding> {
    let known = tags::mappable(source);
    let unused: Vec<_> = intent.tags.keys().filter(|tag| !known.iter().any(|used| used.tag == **tag)).collect();
    (!unused.is_empty()).then(|| {
        Finding::warning(Code::CopyUnusedMapping, "A tag mapping changes nothing")
            .because(format!("The source's config does not mention {}.", words::list(&unused)))
            .remedy(format!(
                "Check its spelling. Tags that can be mapped: {}.",
                words::list(known.iter().map(|used| &used.tag))
            ))
    })
}

//! What is wrong with a policy. The editor runs this in the browser, and the planner on the server.

use super::{Policy, Selector, Summary, Tier};
use crate::{
    finding::{Code, Finding},
    words::{self, bytes, count, duration},
};

pub fn invalid(problem: String) -> Finding {
    Finding::blocker(Code::TiersInvalid, "The policy is not complete").because(problem)
}

pub fn lint(summary: &Summary, policy: &Policy) -> Vec<Finding> {
    let mut findings = Vec::from_iter(keyed(summary, policy));
    for (at, tier) in policy.tiers.iter().enumerate() {
        findings.extend(negative_age(tier));
        findings.extend(servers(summary, tier));
        findings.extend(unreachable(summary, &policy.tiers[..at], tier));
        findings.extend(directory(summary, tier));
        findings.extend(unlisted(summary, tier));
    }
    findings.extend(undated(summary, policy));
    findings.extend(overflow(summary, policy));
    findings.sort_by_key(|finding| finding.level);
    findings
}

/// Servers report a replica's tier and not its path, so such a move could be neither found nor verified.
pub(super) fn moved_directories<'a>(saved: &'a Policy, wanted: &'a Policy) -> impl Iterator<Item = Finding> + 'a {
    let had_another = |tier: &&Tier| {
        saved.tiers.iter().any(|old| old.name == tier.name && old.data_dir.is_some() && old.data_dir != tier.data_dir)
    };
    wanted.tiers.iter().filter(had_another).map(|tier| {
        Finding::blocker(
            Code::TiersDirectoryChanged,
            format!("{} cannot change its directory and keep its name", tier.name),
        )
        .because("Servers would go on reporting the tier, whichever directory its replicas are in.")
        .remedy("Rename the tier as well, and its replicas move.")
    })
}

/// Pinot balances each tier anew, so it may move segments that the estimate leaves where they are.
pub(super) fn one_replica(table: &str, summary: &Summary, policy: &Policy) -> Option<Finding> {
    let mut tags = policy.tiers.iter().map(|tier| &tier.tag).chain([&summary.home_tag]);
    tags.any(|tag| summary.servers_with(tag) > 1).then(|| {
        Finding::warning(
            Code::RebalanceDowntime,
            format!("Queries on {table} will miss any segment that changes server"),
        )
        .because("It has one replica, and Pinot may even out the servers of a tier.")
        .remedy("Raise its replication first to avoid that.")
    })
}

/// Pinot accepts it, and then moves every segment.
fn negative_age(tier: &Tier) -> Option<Finding> {
    let problem = format!("The age of {} is negative. Write how old a segment must be, like 5d.", tier.name);
    tier.age().is_some_and(|age| age < 0).then(|| invalid(problem))
}

fn span(millis: i64) -> String {
    duration(millis.unsigned_abs() / 1000)
}

fn keyed(summary: &Summary, policy: &Policy) -> Option<Finding> {
    policy.tiers.first()?;
    if summary.upsert {
        let finding = Finding::blocker(Code::TiersUpsert, "An upsert table cannot have tiers");
        return Some(
            finding.because("All segments of a partition must stay on the same servers.").remedy("Remove the tiers."),
        );
    }
    let remembered = summary.dedup_millis?;
    let too_soon =
        policy.tiers.iter().find(|tier| remembered == 0 || tier.age().is_none_or(|age| age <= remembered))?;
    let finding = Finding::blocker(
        Code::TiersDedup,
        format!("{} would take segments whose keys the table still needs", too_soon.name),
    );
    Some(match remembered {
        0 => finding.because("This dedup table remembers keys for ever.").remedy("Set dedupConfig.metadataTTL first."),
        _ => finding
            .because(format!("This dedup table remembers keys for {}.", span(remembered)))
            .remedy("Use a time tier with a greater age."),
    })
}

fn servers(summary: &Summary, tier: &Tier) -> Option<Finding> {
    let all = summary.servers_with(&tier.tag);
    let live: u32 = summary.with_tag(&tier.tag).map(|group| group.live).sum();
    if all < summary.replication {
        let have = if all == 0 {
            "No server has".to_owned()
        } else {
            format!("Only {} {}", count(all, "server"), words::agree(all, "has", "have"))
        };
        let finding = Finding::blocker(Code::TiersTooFewServers, format!("{have} the tag {}", tier.tag));
        return Some(
            finding
                .because(format!("{} needs {}, one for each replica.", tier.name, summary.replication))
                .remedy("Tag more servers, or pick another tag."),
        );
    }
    (live < all).then(|| {
        Finding::warning(Code::TiersServersDown, format!("Not every server tagged {} is up", tier.tag))
            .because("Pinot assigns replicas to those too, and the job stops before it does.")
            .remedy("Start them, or take the tag off them.")
    })
}

fn unreachable(summary: &Summary, earlier: &[Tier], tier: &Tier) -> Option<Finding> {
    let takes_all = |other: &&Tier| match (&other.selector, &tier.selector) {
        (Selector::Listed(theirs), _) if theirs.contains("*") => true,
        (Selector::Listed(theirs), Selector::Listed(ours)) => ours.is_subset(theirs),
        (theirs, ours) => theirs == ours,
    };
    let purged = summary.retention_millis.filter(|kept| tier.age().is_some_and(|age| age >= *kept));
    let (cause, remedy) = match (earlier.iter().find(takes_all), purged, &tier.selector) {
        (_, _, Selector::Listed(names)) if names.is_empty() => {
            ("It lists no segment.".to_owned(), "List some, or remove it.")
        }
        (Some(other), ..) => {
            (format!("{} comes first, and takes all of its segments.", other.name), "Change or remove one of the two.")
        }
        (_, Some(kept), _) => {
            (format!("Retention purges segments after {}.", span(kept)), "Lower its age, or keep data longer.")
        }
        _ => return None,
    };
    Some(
        Finding::warning(Code::TiersUnreachable, format!("No segment can reach {}", tier.name))
            .because(cause)
            .remedy(remedy),
    )
}

fn directory(summary: &Summary, tier: &Tier) -> Option<Finding> {
    const SETTING: &str = "pinot.server.instance.segment.directory.loader=tierBased";
    let groups = || summary.with_tag(&tier.tag);
    let named_by_servers = groups().flat_map(|group| &group.directories).any(|settings| settings.has_tier(&tier.name));
    if tier.data_dir.is_none() && !named_by_servers {
        return None;
    }
    let those = |wanted: Option<bool>| {
        groups()
            .filter(|group| group.directories.as_ref().map(|settings| settings.by_tier) == wanted)
            .map(|group| group.servers)
            .sum::<u32>()
    };
    match (those(Some(false)), those(None)) {
        (0, 0) => None,
        (0, unknown) => Some(
            Finding::warning(
                Code::TiersDirectoryUnknown,
                format!("It is unknown whether {} can use the directory of {}", count(unknown, "server"), tier.name),
            )
            .because("Decant cannot read their settings.")
            .remedy(format!("They need {SETTING}. Without it, the job cannot be verified.")),
        ),
        (unable, _) => Some(
            Finding::blocker(
                Code::TiersDirectoryUnsupported,
                format!("{} would ignore the directory of {}", count(unable, "server"), tier.name),
            )
            .because("They keep every segment in the default directory.")
            .remedy(format!("Restart them with {SETTING}, or remove the directory.")),
        ),
    }
}

fn unlisted(summary: &Summary, tier: &Tier) -> Option<Finding> {
    let (Selector::Listed(names), true) = (&tier.selector, summary.itemised) else { return None };
    let missing: Vec<&String> = names
        .iter()
        .filter(|name| *name != "*" && summary.cohorts.iter().all(|cohort| cohort.name != **name))
        .collect();
    (!missing.is_empty()).then(|| {
        Finding::note(
            Code::TiersUnknownSegments,
            format!("{} lists {} that the table lacks", tier.name, count(missing.len(), "segment")),
        )
        .because(format!("No finished segment is called {}.", words::list(missing)))
    })
}

fn undated(summary: &Summary, policy: &Policy) -> Option<Finding> {
    let undated: Vec<_> =
        summary.cohorts.iter().filter(|cohort| policy.select(&cohort.name, cohort.age).is_err()).collect();
    let segments = undated.iter().map(|cohort| cohort.segments).sum::<u64>();
    if segments == 0 {
        return (summary.unread > 0).then(|| {
            Finding::warning(
                Code::TiersUnread,
                format!("The records of {} are unknown", count(summary.unread, "segment")),
            )
            .because("These figures leave them out.")
        });
    }
    Some(
        Finding::blocker(
            Code::TiersNoEndTime,
            format!("{} {} no end time", count(segments, "segment"), words::agree(segments, "has", "have")),
        )
        .because("A time tier then makes Pinot fail every move of the whole table.")
        .remedy("Give the table a time column and push them again, or list them in a fixed tier.")
        .about(undated.iter().map(|cohort| &cohort.name).filter(|name| !name.is_empty())),
    )
}

fn overflow(summary: &Summary, policy: &Policy) -> Option<Finding> {
    let volumes = summary.volumes(policy, &summary.portions(policy, 0), &Default::default());
    let (volume, capacity) =
        volumes.iter().find_map(|volume| Some((volume, volume.capacity.filter(|room| volume.bytes > *room)?)))?;
    Some(
        Finding::warning(Code::TiersOverflow, format!("{} would overflow", volume.label))
            .because(format!(
                "It would hold about {} of this table, and has room for {}.",
                bytes(volume.bytes),
                bytes(capacity)
            ))
            .remedy("Tag more servers, or change the ages."),
    )
}

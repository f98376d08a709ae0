//! What stands in the way of a rebalance. The job asks again just before each table moves.

use std::collections::{BTreeSet, HashMap};

use super::{Move, Moves, Outlook, Sizes, TableOutlook, simulate::Rules};
use crate::{
    finding::Finding,
    model::{
        InstanceState, Layout, LlcName, Options, Preview,
        options::{ATTEMPTS, BEST_EFFORTS, CONSUMING, DOWNTIME, UPDATE_TIER},
    },
    picture::{Health, Picture, Segments, Table},
    seen::Seen,
    words::{self, agree, bytes, count},
};

pub const MISSES_SEGMENTS: &str = "rebalance.downtime";

/// What holds when no finding has one of these codes.
pub(super) const CLAIMS: [(&[&str], &str); 7] = [
    (&["rebalance.running"], "No other rebalance of it is running"),
    (&["rebalance.receiver_down", "rebalance.donor_down"], "Pinot will wait for no server that is down"),
    (&[MISSES_SEGMENTS], "Every moving segment keeps a serving replica"),
    (&["rebalance.no_file"], "No segment loses its only copy"),
    (&["rebalance.disk_full", "rebalance.disk_tight", "rebalance.disk_unknown"], "No disk passes its limit on the way"),
    (&["rebalance.split_partition"], "No upsert partition is split"),
    (&["rebalance.unhealthy"], "No replica is in error, or stays on a server that is down"),
];

/// The outlook is absent if there is none to give.
pub fn check_table(
    picture: &Picture,
    table: &Table,
    preview: &Seen<Preview>,
    options: &Options,
) -> (Option<TableOutlook>, Vec<Finding>) {
    let mut findings = Vec::from_iter(running(picture, table));
    let outlook = assess(picture, table, preview, options, &mut findings);
    let outlook = outlook.map_err(|blocker| findings.push(*blocker)).ok();
    (outlook, findings)
}

fn assess(
    picture: &Picture,
    table: &Table,
    preview: &Seen<Preview>,
    options: &Options,
    findings: &mut Vec<Finding>,
) -> Result<TableOutlook, Box<Finding>> {
    let name = &table.name;
    let unknown = |unread: &crate::seen::Unread| {
        let finding = Finding::blocker("rebalance.unknown", format!("The rebalance of {name} cannot be previewed"));
        finding.because(&unread.reason).remedy("Remove the cause, then plan again.")
    };
    let (config, segments) = (table.config.as_ref().map_err(unknown)?, table.segments.as_ref().map_err(unknown)?);
    let preview = preview.as_ref().map_err(unknown)?;
    let keyed = config.is_keyed();
    if keyed && !options.flag(CONSUMING) {
        return Err(split(name)
            .because("Its consuming segments would stay behind.")
            .remedy("Turn on includeConsuming.")
            .into());
    }
    if let Some(why) = &preview.refusal {
        let finding = Finding::blocker("rebalance.refused", format!("{name} cannot be placed"));
        return Err(finding.because(why).remedy("Tag more servers, or correct the config.").into());
    }
    let sizes = Sizes::of(segments, preview.average_bytes);
    let moves = Moves::between(segments, &preview.target, sizes);
    let rules = Rules::new(&moves, options, config.routes_strictly()).map_err(|replicas| {
        Finding::blocker("rebalance.floor", format!("The replica floor is too high for {name}"))
            .because(format!("With {}, one must be free to move.", count(replicas, "replica")))
            .remedy(format!("Set minAvailableReplicas below {replicas}."))
    })?;
    let outlook = TableOutlook {
        prechecks: preview.prechecks.clone(),
        ..TableOutlook::of(picture, name, segments, &moves, sizes, rules)
    };
    findings.extend(receivers(&outlook));
    findings.extend(donors(name, &moves, &outlook, options));
    findings.extend(disabled(name, segments, options).filter(|_| outlook.moving_segments > 0));
    findings.extend(lost_files(name, segments, &moves, outlook.floor, options));
    // A dedup table may part with the segments whose keys it has forgotten.
    let tiered = config.is_dedup() && (options.flag(UPDATE_TIER) || config.0["tierConfigs"].get(0).is_some());
    findings.extend(split_partitions(name, &preview.target).filter(|_| keyed && !tiered));
    findings.extend(downtime(&outlook, options));
    findings.extend(unhealthy(name, segments, &outlook));
    findings.extend(prechecks(&outlook));
    Ok(outlook)
}

fn running(picture: &Picture, table: &Table) -> Option<Finding> {
    let job = picture.running_rebalance(&table.name)?;
    Some(
        Finding::blocker("rebalance.running", format!("Pinot is rebalancing {} already", table.name))
            .because(format!("Its job there is {}.", job.id))
            .remedy("Let it finish, or cancel it under Jobs."),
    )
}

fn receivers(outlook: &TableOutlook) -> impl Iterator<Item = Finding> {
    let down = |state| !matches!(state, InstanceState::Live | InstanceState::Unrouted);
    outlook.servers.iter().filter(move |one| one.adds.replicas > 0 && down(one.state)).map(|one| {
        let state = one.state.label().to_lowercase();
        Finding::blocker("rebalance.receiver_down", format!("{} would receive replicas, but is {state}", one.server))
            .because("Pinot assigns to every server with the tag, and would then wait for it.")
            .remedy(format!(
                "{} it, or take its tags off.",
                if one.state == InstanceState::Disabled { "Enable" } else { "Start" }
            ))
    })
}

/// Before its first step, Pinot waits until every replica of a moving segment is up, even one that it is about to drop.
fn donors(name: &str, moves: &Moves, outlook: &TableOutlook, options: &Options) -> Vec<Finding> {
    let holders: BTreeSet<u16> = moves.segments.iter().flat_map(|one| moves.from(one)).copied().collect();
    let holders = holders.into_iter().map(|at| &outlook.servers[usize::from(at)]);
    let down = holders.filter(|one| matches!(one.state, InstanceState::Dead | InstanceState::Disabled));
    down.filter(|one| !options.flag(DOWNTIME) && !options.flag(BEST_EFFORTS) && one.adds.replicas == 0)
        .map(|one| {
            let (server, state) = (&one.server, one.state.label().to_lowercase());
            Finding::blocker(
                "rebalance.donor_down",
                format!("{server} holds moving segments of {name}, but is {state}"),
            )
            .because("Pinot would wait for those replicas to serve before it moves anything.")
            .remedy(match one.state {
                InstanceState::Disabled => "Enable it.",
                _ => {
                    "Start it, or turn on downtime, which waits for nothing. The plan then says whether queries suffer."
                }
            })
        })
        .collect()
}

fn disabled(name: &str, segments: &Segments, options: &Options) -> Option<Finding> {
    (!segments.ideal.enabled && !options.flag(DOWNTIME)).then(|| {
        Finding::blocker("rebalance.disabled", format!("{name} is disabled"))
            .because("No replica would load, so no step would end.")
            .remedy("Enable it, or turn on downtime.")
    })
}

/// Unless a floor holds, a segment can be dropped wherever it serves before a peer has fetched it.
fn lost_files(name: &str, segments: &Segments, moves: &Moves, floor: u32, options: &Options) -> Option<Finding> {
    let (layout, floor_holds) = (segments.layout(), floor > 0 && !options.flag(BEST_EFFORTS));
    let keeps_none = |one: &&Move| {
        let stays = |server: &str| moves.to(one).iter().any(|at| moves.servers[usize::from(*at)] == server);
        let serves_on = |at: usize| {
            layout.replicas(at).iter().any(|replica| stays(layout.server(*replica)) && segments.serves(at, *replica))
        };
        !floor_holds && !layout.names().position(&one.name).is_some_and(serves_on)
    };
    let facts = |one: &Move| segments.facts(segments.layout().names().position(&one.name)?);
    let no_copy = |one: &&Move| {
        facts(one).is_none_or(|facts| facts.only_on_servers || facts.status == crate::model::SegmentStatus::Committing)
    };
    let lost: Vec<&Move> = moves.segments.iter().filter(keeps_none).filter(no_copy).collect();
    (!lost.is_empty()).then(|| {
        Finding::blocker("rebalance.no_file", format!("{} of {name} could be lost", count(lost.len(), "segment")))
            .because("No deep-store copy is recorded for them, and every replica that serves could be dropped at once.")
.remedy("Upload them to the deep store, or rebalance with a floor of at least 1 and without downtime or best efforts.")
            .about(lost.iter().map(|one| &one.name))
    })
}

fn split(name: &str) -> Finding {
    Finding::blocker("rebalance.split_partition", format!("A partition of {name} would be split between servers"))
}

fn split_partitions(name: &str, target: &Layout) -> Option<Finding> {
    let (mut first, mut parted) = (HashMap::new(), BTreeSet::new());
    for (at, segment) in target.names().iter().enumerate() {
        // Pinot leaves a segment that is switched off where it is.
        let Some(llc) = LlcName::parse(segment).filter(|_| target.replicas(at).iter().any(|one| one.state.is_up()))
        else {
            continue;
        };
        let servers = |at: usize| target.replicas(at).iter().map(|replica| replica.server);
        if !servers(*first.entry(llc.partition).or_insert(at)).eq(servers(at)) {
            parted.insert(llc.partition);
        }
    }
    (!parted.is_empty()).then(|| {
        split(name)
            .because("A server must hold a whole partition to tell which row of a key is the newest.")
            .remedy("Remove the tiers and the COMPLETED assignment from its config.")
            .about(parted.iter().map(|partition| format!("partition {partition}")))
    })
}

fn downtime(outlook: &TableOutlook, options: &Options) -> Option<Finding> {
    let (cause, remedy) = match outlook {
        _ if outlook.fewest_serving != Some(0) => return None,
        _ if options.flag(DOWNTIME) => {
            ("In downtime mode, old replicas are dropped at once.", "Turn downtime off to avoid that.")
        }
        TableOutlook { replication: 1, .. } => (
            "It has one replica, which is dropped as its successor starts to load.",
            "Raise its replication first to avoid that.",
        ),
        TableOutlook { floor: 0, .. } => ("The replica floor is 0.", "Raise minAvailableReplicas to avoid that."),
        _ => ("Pinot counts replicas on servers that are down towards the floor.", "Bring those servers back first."),
    };
    let title = format!("Queries on {} will miss segments while they move", outlook.table);
    Some(Finding::warning(MISSES_SEGMENTS, title).because(cause).remedy(remedy))
}

fn unhealthy(name: &str, segments: &Segments, outlook: &TableOutlook) -> Option<Finding> {
    let stays_down =
        outlook.servers.iter().filter(|one| matches!(one.state, InstanceState::Dead | InstanceState::Disabled));
    let stays_down = stays_down.filter(|one| one.before.replicas > one.drops.replicas);
    let mut faults: Vec<String> =
        stays_down.map(|one| format!("{} is {}", one.server, one.state.label().to_lowercase())).collect();
    let errors = segments.total().errors;
    faults
        .extend((errors > 0).then(|| format!("{} {} in error", count(errors, "replica"), agree(errors, "is", "are"))));
    faults.extend((segments.count(Health::Unknown) > 0).then(|| "its external view cannot be read".to_owned()));
    (!faults.is_empty()).then(|| {
        Finding::warning("rebalance.unhealthy", format!("{name} is not healthy now"))
            .because(format!("{}.", words::capitalised(&words::list(faults))))
            .remedy("Pinot can stop at those replicas, and the job is verified only once all of them serve.")
    })
}

fn prechecks(outlook: &TableOutlook) -> impl Iterator<Item = Finding> {
    outlook.prechecks.iter().filter(|check| check.status == "ERROR" && outlook.moving_segments > 0).map(|check| {
        let finding = match check.name.as_str() {
            "diskUtilizationAfterRebalance" => {
                Finding::blocker("rebalance.disk_full", format!("Pinot expects {} to overfill a disk", outlook.table))
            }
            "diskUtilizationDuringRebalance" => Finding::warning(
                "rebalance.disk_tight",
                format!("Pinot expects {} to overfill a disk on the way", outlook.table),
            ),
            // Mostly this means that an old server did not understand the question.
            _ => {
                Finding::note("rebalance.precheck", format!("Pinot's check {} fails for {}", check.name, outlook.table))
            }
        };
        finding.because(&check.message)
    })
}

pub fn check_disks(outlook: &Outlook, options: &Options) -> Vec<Finding> {
    let limit = options.disk_limit();
    let full = outlook.servers.iter().filter(|one| one.overflows(limit)).map(|one| {
        let peak = 100.0 * one.peak_share().unwrap_or_default();
        Finding::blocker("rebalance.disk_full", format!("The disk of {} would be {peak:.0}% full", one.server))
            .because(format!(
                "It needs up to {} more, and the limit is {:.0}%.",
                bytes(one.peak_bytes - one.before.bytes),
                100.0 * limit
            ))
            .remedy("Try low disk or a batch size, add servers, or raise diskUtilizationThreshold.")
    });
    let silent =
        outlook.servers.iter().filter(|one| one.adds.replicas > 0 && (one.disk.is_none() || outlook.bytes.is_none()));
    let silent: Vec<&String> = silent.map(|one| &one.server).collect();
    let unknown = (!silent.is_empty()).then(|| {
        Finding::note(
            "rebalance.disk_unknown",
            format!("The room on {} is unknown", count(silent.len(), "receiving server")),
        )
        .because("They are older than Pinot 1.4, their admin ports are out of reach, or no size is recorded.")
        .remedy("Compare the peaks below with their disks.")
        .about(silent)
    });
    full.chain(unknown).collect()
}

pub fn check_options(options: &Options) -> impl Iterator<Item = Finding> {
    let findings = [
        options.flag(BEST_EFFORTS).then(|| {
            Finding::warning("rebalance.best_efforts", "Pinot will go on past replicas that fail to load")
                .because("It then drops working replicas, so the floor does not hold.")
                .remedy("Turn off bestEfforts, unless you need to get past a known fault.")
        }),
        options.flag(UPDATE_TIER).then(|| {
            Finding::note("rebalance.estimate", "The placement is an estimate")
                .because("Updating target tiers is a write, so the preview leaves it out.")
        }),
        (options.number(ATTEMPTS) > 1).then(|| {
            Finding::note("rebalance.retries", "Pinot may start this again by itself")
                .because("Decant shows each attempt under this job.")
        }),
    ];
    findings.into_iter().flatten()
}

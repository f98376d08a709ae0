//! What stands in the way of a rebalance. The job asks again just before each table moves.

use std::collections::{BTreeSet, HashMap};

use super::{Move, Moves, Outlook, ServerImpact, Sizes, TableOutlook, simulate::Rules};
use crate::{
    finding::{Code, Finding},
    model::{
        InstanceState, Layout, LlcName, Options, Preview, ReplicaState, SegmentStatus, TableConfig,
        options::{ATTEMPTS, BEST_EFFORTS, CONSUMING, DOWNTIME, FORCE_COMMIT, UPDATE_TIER},
    },
    picture::{Health, Picture, Segments, Table},
    seen::{Seen, Unread},
    words::{self, agree, bytes, count},
};

/// What holds when no finding has one of these codes.
pub(super) const CLAIMS: [(&[Code], &str); 7] = [
    (&[Code::RebalanceRunning], "No other rebalance of it is running"),
    (&[Code::RebalanceReceiverDown, Code::RebalanceDonorDown], "Pinot will wait for no server that is down"),
    (&[Code::RebalanceDowntime, Code::RebalanceRoutingMode], "Every moving segment keeps a serving replica"),
    (&[Code::RebalanceNoFile], "No segment loses its only copy"),
    (
        &[Code::RebalanceDiskFull, Code::RebalanceDiskTight, Code::RebalanceDiskUnknown],
        "No disk passes its limit on the way",
    ),
    (&[Code::RebalanceSplitPartition], "No upsert partition is split"),
    (&[Code::RebalanceUnhealthy], "No replica is in error, or stays on a server that is down"),
];

/// The outlook is absent if there is none to give.
pub fn check_table(
    picture: &Picture,
    table: &Table,
    preview: &Seen<Preview>,
    options: &Options,
) -> (Option<TableOutlook>, Vec<Finding>) {
    let mut findings = Vec::from_iter(running(picture, table));
    match assess(picture, table, preview, options, &mut findings) {
        Ok(outlook) => (Some(outlook), findings),
        Err(blocker) => {
            findings.push(*blocker);
            (None, findings)
        }
    }
}

fn assess(
    picture: &Picture,
    table: &Table,
    preview: &Seen<Preview>,
    options: &Options,
    findings: &mut Vec<Finding>,
) -> Result<TableOutlook, Box<Finding>> {
    let name = &table.name;
    let unknown = |unread: &Unread| {
        let finding = Finding::blocker(Code::RebalanceUnknown, format!("The rebalance of {name} cannot be previewed"));
        finding.because(&unread.reason).remedy("Remove the cause, then plan again.")
    };
    let config = table.config.as_ref().map_err(unknown)?;
    let segments = table.segments.as_ref().map_err(unknown)?;
    let preview = preview.as_ref().map_err(unknown)?;
    let keyed = config.is_keyed();
    if keyed && !options.flag(CONSUMING) {
        return Err(split(name)
            .because("Its consuming segments would stay behind.")
            .remedy("Turn on includeConsuming.")
            .into());
    }
    if let Some(why) = &preview.refusal {
        let finding = Finding::blocker(Code::RebalanceRefused, format!("{name} cannot be placed"));
        return Err(finding.because(why).remedy("Tag more servers, or correct the config.").into());
    }
    let sizes = Sizes::of(segments, preview.average_bytes);
    let moves = Moves::between(segments, &preview.target, sizes);
    let rules = Rules::new(&moves, options, config.routes_strictly()).map_err(|replicas| {
        Finding::blocker(Code::RebalanceFloor, format!("The replica floor is too high for {name}"))
            .because(format!("With {}, one must be free to move.", count(replicas, "replica")))
            .remedy(format!("Set minAvailableReplicas below {replicas}."))
    })?;
    let mut outlook = TableOutlook {
        prechecks: preview.prechecks.clone(),
        ..TableOutlook::of(picture, name, segments, &moves, sizes, rules)
    };
    // The job would otherwise stop at the real dry run, for a downtime that nobody has accepted.
    if preview.may_reshuffle && options.flag(DOWNTIME) && outlook.moving_segments > 0 {
        outlook.fewest_serving = Some(0);
    }
    findings.extend(receivers(&outlook));
    findings.extend(donors(name, &moves, &outlook, options));
    if outlook.moving_segments > 0 {
        findings.extend(disabled(name, segments, options));
    }
    findings.extend(lost_files(name, segments, &moves, outlook.floor, options));
    // A dedup table may part with the segments whose keys it has forgotten.
    let tiered = config.is_dedup() && (options.flag(UPDATE_TIER) || config.0["tierConfigs"].get(0).is_some());
    if keyed && !tiered {
        findings.extend(split_partitions(name, &preview.target));
    }
    findings.extend(downtime(&outlook, options));
    findings.extend(routing_mode(&outlook, config, segments));
    findings.extend(counts_twice(&outlook, config));
    findings.extend(rereads(table, segments, &moves, options));
    findings.extend(unhealthy(name, segments, &outlook));
    findings.extend(prechecks(&outlook));
    Ok(outlook)
}

fn running(picture: &Picture, table: &Table) -> Option<Finding> {
    let job = picture.running_rebalance(&table.name)?;
    Some(
        Finding::blocker(Code::RebalanceRunning, format!("Pinot is rebalancing {} already", table.name))
            .because(format!("Its job there is {}.", job.id))
            .remedy("Let it finish, or cancel it under Jobs."),
    )
}

fn is_down(server: &ServerImpact) -> bool {
    matches!(server.state, InstanceState::Dead | InstanceState::Disabled)
}

fn receivers(outlook: &TableOutlook) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ServerImpact { server, state, adds, .. } in &outlook.servers {
        if adds.replicas == 0 || matches!(state, InstanceState::Live | InstanceState::Unrouted) {
            continue;
        }
        let title = format!("{server} would receive replicas, but is {}", state.label().to_lowercase());
        let revive = if *state == InstanceState::Disabled { "Enable" } else { "Start" };
        findings.push(
            Finding::blocker(Code::RebalanceReceiverDown, title)
                .because("Pinot assigns to every server with the tag, and would then wait for it.")
                .remedy(format!("{revive} it, or take its tags off.")),
        );
    }
    findings
}

/// Before its first step, Pinot waits until every replica of a moving segment is up, even one that it is about to drop.
fn donors(name: &str, moves: &Moves, outlook: &TableOutlook, options: &Options) -> Vec<Finding> {
    if options.flag(DOWNTIME) || options.flag(BEST_EFFORTS) {
        return Vec::new();
    }
    let holders: BTreeSet<u16> = moves.segments.iter().flat_map(|moving| moves.from(moving)).copied().collect();
    let mut findings = Vec::new();
    for holder in holders.into_iter().map(|at| &outlook.servers[usize::from(at)]) {
        if !is_down(holder) || holder.adds.replicas > 0 {
            continue;
        }
        let state = holder.state.label().to_lowercase();
        let title = format!("{} holds moving segments of {name}, but is {state}", holder.server);
        let remedy = match holder.state {
            InstanceState::Disabled => "Enable it.",
            _ => "Start it, or turn on downtime, which waits for nothing. The plan then says whether queries suffer.",
        };
        findings.push(
            Finding::blocker(Code::RebalanceDonorDown, title)
                .because("Pinot would wait for those replicas to serve before it moves anything.")
                .remedy(remedy),
        );
    }
    findings
}

fn disabled(name: &str, segments: &Segments, options: &Options) -> Option<Finding> {
    if segments.ideal.enabled || options.flag(DOWNTIME) {
        return None;
    }
    let finding = Finding::blocker(Code::RebalanceDisabled, format!("{name} is disabled"))
        .because("No replica would load, so no step would end.")
        .remedy("Enable it, or turn on downtime.");
    Some(finding)
}

/// Unless a floor holds, a segment can be dropped wherever it serves before a peer has fetched it.
fn lost_files(name: &str, segments: &Segments, moves: &Moves, floor: u32, options: &Options) -> Option<Finding> {
    if floor > 0 && !options.flag(BEST_EFFORTS) {
        return None;
    }
    let lost: Vec<&Move> = moves.segments.iter().filter(|moving| !keeps_a_copy(segments, moves, moving)).collect();
    if lost.is_empty() {
        return None;
    }
    let remedy =
        "Upload them to the deep store, or rebalance with a floor of at least 1 and without downtime or best efforts.";
    let finding =
        Finding::blocker(Code::RebalanceNoFile, format!("{} of {name} could be lost", count(lost.len(), "segment")))
            .because("No deep-store copy is recorded for them, and every replica that serves could be dropped at once.")
            .remedy(remedy)
            .about(lost.iter().map(|moving| &moving.name));
    Some(finding)
}

/// Whether the deep store has the segment, or a serving replica of it stays where it is.
fn keeps_a_copy(segments: &Segments, moves: &Moves, moving: &Move) -> bool {
    let layout = segments.layout();
    let Some(at) = layout.names().position(&moving.name) else { return false };
    let is_stored =
        segments.facts(at).is_some_and(|facts| !facts.only_on_servers && facts.status != SegmentStatus::Committing);
    let stays = |server: &str| moves.to(moving).iter().any(|at| moves.servers[usize::from(*at)] == server);
    is_stored
        || layout.replicas(at).iter().any(|replica| stays(layout.server(*replica)) && segments.serves(at, *replica))
}

fn split(name: &str) -> Finding {
    Finding::blocker(Code::RebalanceSplitPartition, format!("A partition of {name} would be split between servers"))
}

fn split_partitions(name: &str, target: &Layout) -> Option<Finding> {
    let mut first = HashMap::new();
    let mut parted = BTreeSet::new();
    for (at, segment) in target.names().iter().enumerate() {
        // Pinot leaves a segment that is switched off where it is.
        let Some(llc) =
            LlcName::parse(segment).filter(|_| target.replicas(at).iter().any(|replica| replica.state.is_up()))
        else {
            continue;
        };
        let servers = |at: usize| target.replicas(at).iter().map(|replica| replica.server);
        if !servers(*first.entry(llc.partition).or_insert(at)).eq(servers(at)) {
            parted.insert(llc.partition);
        }
    }
    if parted.is_empty() {
        return None;
    }
    let finding = split(name)
        .because("A server must hold a whole partition to tell which row of a key is the newest.")
        .remedy("Remove the tiers and the COMPLETED assignment from its config.")
        .about(parted.iter().map(|partition| format!("partition {partition}")));
    Some(finding)
}

fn downtime(outlook: &TableOutlook, options: &Options) -> Option<Finding> {
    if outlook.fewest_serving != Some(0) {
        return None;
    }
    let (cause, remedy) = match outlook {
        _ if options.flag(DOWNTIME)
            && outlook.servers.iter().any(|server| is_down(server) && server.drops.replicas > 0) =>
        {
            (
                "In downtime mode, old replicas are dropped at once, and Pinot can move those of live servers too.",
                "Go on at a quiet time. Only bringing back the server that is down makes downtime unnecessary.",
            )
        }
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
    let title = format!("Queries on {} can miss segments while they move", outlook.table);
    Some(Finding::warning(Code::RebalanceDowntime, title).because(cause).remedy(remedy))
}

fn counts_twice(outlook: &TableOutlook, config: &TableConfig) -> Option<Finding> {
    let tracking = config.new_segment_tracking().filter(|_| outlook.moving_segments > 0)?;
    let finding = Finding::warning(
        Code::RebalanceCountsTwice,
        format!("Queries on {} can count rows twice", outlook.table),
    )
    .because(format!(
        "For {} after a server loads an upsert segment, it adds that to queries which another replica answers too.",
        words::duration(tracking.as_secs())
    ))
    .remedy(
        "Move it at a quiet time. Or set upsertConfig.newSegmentTrackingTimeMs to 0, and restart its servers first.",
    );
    Some(finding)
}

/// Whether Pinot is to commit the consuming segments before it moves them. A commit that cannot succeed fails the rebalance.
pub fn commits_first(table: &Table, options: &Options) -> bool {
    let (Ok(config), Ok(segments)) = (&table.config, &table.segments) else { return false };
    let mut consumers = (0..segments.len()).flat_map(|at| {
        let replicas = segments.layout().replicas(at).iter();
        replicas.filter(|replica| replica.state == ReplicaState::Consuming).map(move |replica| (at, *replica))
    });
    let all_run = consumers.all(|(at, replica)| segments.serves(at, replica));
    options.flag(FORCE_COMMIT) && table.consumes() && all_run && !config.refuses_forced_commits()
}

fn rereads(table: &Table, segments: &Segments, moves: &Moves, options: &Options) -> Option<Finding> {
    let layout = segments.layout();
    let positions = moves.segments.iter().filter_map(|moving| layout.names().position(&moving.name));
    let consumes = |at: &usize| layout.replicas(*at).iter().any(|replica| replica.state == ReplicaState::Consuming);
    let consuming = positions.filter(consumes).count();
    let (extent, remedy) = match (commits_first(table, options), options.flag(FORCE_COMMIT)) {
        (true, _) => ("Pinot 1.4 and later commit them first, which leaves seconds of rows to read.", ""),
        (false, true) => (
            "They cannot be committed first, since the table or a stopped consumer forbids it.",
            "Move it at a quiet time.",
        ),
        (false, false) => {
            ("They are read from their first row.", "Turn on forceCommit, so that there is little to read again.")
        }
    };
    let title = format!("Queries on {} can lack its newest rows for a while", table.name);
    let cause = format!(
        "{} will move, and Pinot routes to a new consumer before it has caught up. {extent}",
        count(consuming, "consuming segment")
    );
    (consuming > 0).then(|| Finding::note(Code::RebalanceRereads, title).because(cause).remedy(remedy))
}

/// Such a broker asks only the servers in the table's instance partitions, which a rebalance replaces before it moves anything.
fn routing_mode(outlook: &TableOutlook, config: &TableConfig, segments: &Segments) -> Option<Finding> {
    if outlook.moving_segments == 0 || !config.routes_by("multiStageReplicaGroup") {
        return None;
    }
    let title = format!("Queries on {} will miss rows without an error while segments move", outlook.table);
    let finding = Finding::warning(Code::RebalanceRoutingMode, title)
        .because(format!(
            "With multiStageReplicaGroup, brokers skip the segments on servers that are leaving: up to {} rows.",
            words::rounded(segments.amount.rows)
        ))
        .remedy("Set routing.instanceSelectorType to replicaGroup for the time of the move.");
    Some(finding)
}

fn unhealthy(name: &str, segments: &Segments, outlook: &TableOutlook) -> Option<Finding> {
    let mut faults = Vec::new();
    for holder in &outlook.servers {
        if is_down(holder) && holder.before.replicas > holder.drops.replicas {
            faults.push(format!("{} is {}", holder.server, holder.state.label().to_lowercase()));
        }
    }
    let errors = segments.total().errors;
    if errors > 0 {
        faults.push(format!("{} {} in error", count(errors, "replica"), agree(errors, "is", "are")));
    }
    if segments.count(Health::Unknown) > 0 {
        faults.push("its external view cannot be read".to_owned());
    }
    if faults.is_empty() {
        return None;
    }
    let finding = Finding::warning(Code::RebalanceUnhealthy, format!("{name} is not healthy now"))
        .because(format!("{}.", words::capitalised(&words::list(faults))))
        .remedy("Pinot can stop at those replicas, and the job is verified only once all of them serve.");
    Some(finding)
}

fn prechecks(outlook: &TableOutlook) -> impl Iterator<Item = Finding> {
    outlook.prechecks.iter().filter(|check| check.status == "ERROR" && outlook.moving_segments > 0).map(|check| {
        let finding = match check.name.as_str() {
            "diskUtilizationAfterRebalance" => {
                Finding::blocker(Code::RebalanceDiskFull, format!("Pinot expects {} to overfill a disk", outlook.table))
            }
            "diskUtilizationDuringRebalance" => Finding::warning(
                Code::RebalanceDiskTight,
                format!("Pinot expects {} to overfill a disk on the way", outlook.table),
            ),
            // Mostly this means that an old server did not understand the question.
            _ => Finding::note(
                Code::RebalancePrecheck,
                format!("Pinot's check {} fails for {}", check.name, outlook.table),
            ),
        };
        finding.because(&check.message)
    })
}

pub fn check_disks(outlook: &Outlook, options: &Options) -> Vec<Finding> {
    let limit = options.disk_limit();
    let mut findings = Vec::new();
    let mut unknown = Vec::new();
    for impact in &outlook.servers {
        if impact.overflows(limit) {
            let peak = 100.0 * impact.peak_share().unwrap_or_default();
            let more = bytes(impact.peak_bytes - impact.before.bytes);
            findings.push(
                Finding::blocker(
                    Code::RebalanceDiskFull,
                    format!("The disk of {} would be {peak:.0}% full", impact.server),
                )
                .because(format!("It needs up to {more} more, and the limit is {:.0}%.", 100.0 * limit))
                .remedy("Try low disk or a batch size, add servers, or raise diskUtilizationThreshold."),
            );
        }
        if impact.adds.replicas > 0 && (impact.disk.is_none() || outlook.bytes.is_none()) {
            unknown.push(&impact.server);
        }
    }
    if !unknown.is_empty() {
        let title = format!("The room on {} is unknown", count(unknown.len(), "receiving server"));
        findings.push(
            Finding::note(Code::RebalanceDiskUnknown, title)
                .because("They are older than Pinot 1.4, their admin ports are out of reach, or no size is recorded.")
                .remedy("Compare the peaks below with their disks.")
                .about(unknown),
        );
    }
    findings
}

pub fn check_options(options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    if options.flag(BEST_EFFORTS) {
        findings.push(
            Finding::warning(Code::RebalanceBestEfforts, "Pinot will go on past replicas that fail to load")
                .because("It then drops working replicas, so fewer than minAvailableReplicas may serve.")
                .remedy("Turn off bestEfforts, unless you need to get past a known fault."),
        );
    }
    if options.flag(UPDATE_TIER) {
        findings.push(
            Finding::note(Code::RebalanceEstimate, "The placement is an estimate")
                .because("Updating target tiers is a write, so the preview leaves it out."),
        );
    }
    if options.number(ATTEMPTS) > 1 {
        findings.push(
            Finding::note(Code::RebalanceRetries, "Pinot may start this again by itself")
                .because("Decant shows each attempt under this job."),
        );
    }
    findings
}

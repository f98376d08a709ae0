//! The plan for a table, or a half of one, that has to be created. Its checks and steps are a copy's.

use super::{Choices, NewTable, RecoverDetail, RecoverIntent, RecoverStep, SeenRecovery};
use crate::{
    Time,
    finding::{Checks, Code, Finding, Level},
    key::Key,
    model::{Definition, TableConfig},
    operations::copy::{
        CopyIntent, KafkaOffsets, Manifest, SourceTable,
        backup::{
            Contents, missing_secrets,
            stream::{Skipped, other_topic},
        },
        derive, source_checks,
        steps::{self, CopyStep},
        stream_checks::StreamChecks,
        tags, target_checks,
    },
    review::{Call, Planned, Step},
    words::count,
};

pub(super) fn complete(
    plan: &mut Planned<RecoverDetail>,
    seen: &SeenRecovery,
    table: &NewTable,
    intent: &RecoverIntent,
    now: Time,
) {
    let manifest = &seen.contents.pinned.starting_at(&intent.start_offsets);
    plan.detail.creates = table.definition.configs.keys().copied().collect();
    let copy = &plan.detail.as_copy(intent, &seen.contents);
    plan.detail.partitions = manifest.partitions.clone();
    plan.detail.choices = choices(&table.definition, copy);
    let checks = &mut plan.review.checks;
    checks.add(names_segments(intent));
    if let Some(blocker) = lacks_secrets(&plan.detail.choices.missing_secrets, intent) {
        return checks.add([blocker]);
    }
    let derived = match derive(&table.definition, copy) {
        Ok(derived) => derived,
        Err(bad) => return checks.add([bad.finding()]),
    };
    let kafka = KafkaOffsets { retained: table.retained.clone(), same_offsets: None };
    if let Some((old, new)) = table.definition.realtime().zip(derived.definition.realtime()) {
        let stream = StreamChecks { old, new, kafka: &kafka, manifest, intent: copy };
        let skipped = check_stream(checks, &stream, &seen.contents, intent);
        plan.detail.skipped_messages = skipped;
        plan.review.confirmation = skipped.filter(|lost| *lost > 0 && !intent.drill).map(|lost| lost.to_string());
    }
    checks.check("Retention keeps every segment", source_checks::purged(manifest, &derived.definition, now));
    checks.add(source_checks::lifted_limits(manifest, &derived.definition));
    checks.add(source_checks::schedules(&derived).filter(|_| !intent.drill).map(|finding| {
        finding.remedy("Only a snapshot has the watermarks. Turn the schedules on once you have checked the data.")
    }));
    match &table.target {
        Ok(target) => {
            let source = SourceTable {
                definition: table.definition.clone(),
                halves: Default::default(),
                without_file: Vec::new(),
                file_unknown: Vec::new(),
                deep_store: table.origin_deep_store.clone(),
                neighbours: table.origin_tables.clone(),
                logical_tables: Vec::new(),
                stream: kafka,
            };
            target_checks::run(checks, &source, target, &derived.definition, copy, now);
            plan.assumptions.extend(tags::assumptions(&derived.definition, &target.instances, &intent.cluster));
        }
        Err(unread) => checks.add([Finding::unreadable(&intent.cluster, unread)]),
    }
    for finding in &mut checks.findings {
        // A recovery has no wizard.
        if finding.remedy.contains("Destination") {
            finding.remedy = "Change the config with a JSON Patch in --edits, or choose another cluster.".to_owned();
        }
    }
    plan.detail.documents = derived.diffs(&table.definition);
    plan.review.digests_a_sample = manifest.scan().is_sampled();
    plan.review.steps = list_steps(&plan.detail, copy, &derived.definition, manifest, &seen.contents);
}

fn choices(definition: &Definition, copy: &CopyIntent) -> Choices {
    let tenant = |role: &str, chosen: &Option<String>| {
        let had = definition.configs.values().next().map(|config| config.tenant(role));
        chosen.as_deref().or(had).unwrap_or_default().to_owned()
    };
    let mapped = |used: tags::TagUse| (used.tag.clone(), tags::mapped(&used.tag, definition, copy));
    Choices {
        broker_tenant: tenant("broker", &copy.broker_tenant),
        server_tenant: tenant("server", &copy.server_tenant),
        tags: tags::mappable(definition).into_iter().map(mapped).collect(),
        missing_secrets: missing_secrets(definition),
    }
}

fn names_segments(intent: &RecoverIntent) -> Option<Finding> {
    (!intent.segments.is_empty() && !intent.deleted).then(|| {
        Finding::blocker(Code::RecoverNothingLost, "Single segments can come back only into a living table")
            .because("A new table gets the whole snapshot.")
            .remedy("Leave --segment out.")
    })
}

fn lacks_secrets(missing: &[String], intent: &RecoverIntent) -> Option<Finding> {
    let cause = match intent.deleted {
        true => "Decant keeps the configs that it sees only masked.",
        false => {
            "The snapshot's secrets are sealed with the key of the console that took it, and this one has another."
        }
    };
    (!missing.is_empty()).then(|| {
        Finding::blocker(Code::RecoverSecrets, format!("The config lacks {}", count(missing.len(), "secret")))
            .because(cause)
            .remedy("Enter them on the plan's page, or give --secrets a JSON file with a value for each of these.")
            .about(missing)
    })
}

/// Returns how many messages Kafka has dropped, if it says.
fn check_stream(
    checks: &mut Checks,
    stream: &StreamChecks,
    contents: &Contents,
    intent: &RecoverIntent,
) -> Option<u64> {
    let partitions = &stream.manifest.partitions;
    checks.check(
        "The config names the stream that the table read",
        stream.given_start().or_else(|| stream.other_stream()),
    );
    checks.add(reads_no_kafka(stream.new));
    let retained = match &stream.kafka.retained {
        Ok(retained) => retained,
        Err(unread) => {
            let title = "Kafka cannot be asked which messages it still holds";
            checks.add([Finding::note(Code::CopyKafkaUnreachable, title).because(&unread.reason).remedy(
                "The job reads the table's first segments back instead, and asks you if messages are missing.",
            )]);
            return None;
        }
    };
    let skipped = Skipped::by_kafka(partitions, retained);
    let level = if intent.drill { Level::Note } else { Level::Warning };
    checks.check(
        "The topic reaches every watermark",
        other_topic(partitions, &contents.stream_marks(stream.intent), retained),
    );
    match skipped.messages {
        0 => checks.check("Kafka still holds every message after the archives", None),
        _ => checks.add([Finding { level, ..skipped.warning() }]),
    }
    Some(skipped.messages)
}

fn reads_no_kafka(config: &TableConfig) -> Option<Finding> {
    (!config.reads_kafka()).then(|| {
        Finding::blocker(Code::CopyUnsupported, "The table reads a stream other than Kafka")
            .because("Decant can neither order nor check its positions.")
            .remedy("Create the table in Pinot, and then recover its segments.")
    })
}

fn list_steps(
    detail: &RecoverDetail,
    copy: &CopyIntent,
    definition: &Definition,
    manifest: &Manifest,
    contents: &Contents,
) -> Vec<Step> {
    let RecoverDetail { cluster, target_table: name, .. } = detail;
    let mut steps = steps::list(copy, definition, manifest);
    steps.pop();
    steps.retain(|step| step.key != CopyStep::Pin.text());
    steps.retain(|step| step.key != CopyStep::CarryTasks.text() || !manifest.tasks.is_empty());
    for step in steps.iter_mut().filter(|step| step.key == CopyStep::Transfer.text()) {
        step.title = format!("Upload {}, {} at a time", count(detail.amount.segments, "segment"), copy.parallel());
        step.calls.retain(|call| call.writes);
        if detail.rewinds_moves(contents) {
            step.title += ", and have minions move the later rows again";
            step.calls.push(Call::write(cluster, format!("PUT /zk/put?path={{MINION_TASK_METADATA of {name}}}")));
        }
    }
    let title = match detail.snapshot {
        Some(_) => format!("Digest {}, and compare them with the snapshot's", manifest.scan().text()),
        None => "Count each segment's rows against its archive, and compare its replicas".to_owned(),
    };
    let mut calls =
        vec![Call::read(cluster, format!("GET /segments/{name}/zkmetadata")), Call::read(cluster, "POST /query/sql")];
    if !detail.drill {
        calls.extend(
            (copy.keep_schedules && definition.has_tasks())
                .then(|| Call::write(cluster, format!("PUT /tables/{name}, to restore its schedules"))),
        );
        steps.push(Step::verify(title, calls));
        return steps;
    }
    steps.push(Step::new(RecoverStep::Prove, title, calls));
    let drops = ["tables", "schemas"].map(|kind| Call::write(cluster, format!("DELETE /{kind}/{name}")));
    steps.push(Step::new(RecoverStep::Drop, format!("Drop {name}"), drops));
    steps.push(Step::verify("Verify that it is gone", [Call::read(cluster, format!("GET /tables/{name}"))]));
    steps
}

//! `decant status`.

use decant_app::paths;
use decant_jobs::Observed;
use decant_plan::{
    picture::{ClusterStatus, Concern, Freshness, Health, Reach, Severity, TableStatus},
    words::{self, count, for_shell, number},
};

use super::{
    Client, Exit, Failure,
    output::{section, time},
};
use crate::web::api::picture::Halves;

#[derive(clap::Args)]
pub struct Status {
    /// With or without _OFFLINE or _REALTIME
    table: Option<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Exit with 3 if a concern that is not silenced is this serious, and else with 1 if a table's health is unknown
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Threshold>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    Warning,
    Critical,
}

impl Threshold {
    fn exit<'a>(self, mut concerns: impl Iterator<Item = &'a Concern>, has_unknown: bool) -> Exit {
        let mildest = match self {
            Self::Warning => Severity::Warning,
            Self::Critical => Severity::Critical,
        };
        match concerns.any(|concern| concern.severity <= mildest && !concern.is_silenced()) {
            true => Exit::Blocked,
            false if has_unknown => Exit::Failed,
            false => Exit::Fine,
        }
    }
}

impl Status {
    /// Without `--fail-on`, it fails only when the state could not be read, whatever that state is.
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let (freshness, exit) = match self.table.as_deref().map(str::trim).filter(|table| !table.is_empty()) {
            None => {
                let status: Observed<ClusterStatus> =
                    client.get(&format!("{}/status", paths::overview(&self.cluster))).await?;
                client.print(&status, |status| heading(status) + &cluster(client, status));
                let has_unknown = status.value.tables_by_health.contains_key(&Health::Unknown);
                (status.freshness, self.fail_on.map(|level| level.exit(status.value.attention.iter(), has_unknown)))
            }
            Some(table) => {
                let status: Observed<Halves> = client.get(&paths::table(&self.cluster, table)).await?;
                let each = |half: &TableStatus| one_table(client, &status.cluster, half);
                client.print(&status, |status| {
                    heading(status) + &status.value.tables.iter().map(each).collect::<String>()
                });
                let halves = &status.value.tables;
                let has_unknown = halves.iter().any(|half| half.table.health == Health::Unknown);
                let concerns = halves.iter().flat_map(|half| &half.attention);
                (status.freshness, self.fail_on.map(|level| level.exit(concerns, has_unknown)))
            }
        };
        Ok(if freshness.is_current() { exit.unwrap_or(Exit::Fine) } else { Exit::Failed })
    }
}

fn heading<T>(Observed { cluster, freshness, .. }: &Observed<T>) -> String {
    let Freshness { state, as_of, problem } = freshness;
    let at = as_of.map(|at| at.format("%F %T UTC").to_string()).unwrap_or_default();
    let how = match state {
        Reach::Live => "live from ZooKeeper".to_owned(),
        Reach::Polled => format!("read through the controller at {at}"),
        _ => format!("STALE: as it was at {at}"),
    };
    format!("{cluster}, {how}\n{}", problem.as_ref().map(|problem| format!("{problem}\n")).unwrap_or_default())
}

fn attention(client: &Client, cluster: &str, concerns: &[Concern]) -> String {
    let describe = |concern: &Concern| {
        let Concern { code, severity, title, detail, lead, .. } = concern;
        let severity = words::capitalised(&words::key(severity));
        let footnote = footnote(cluster, concern);
        format!(
            "\n{severity}: {title} [{code}]\n  {detail}\n{footnote}  {}{}\n",
            client.url,
            paths::lead(cluster, lead)
        )
    };
    concerns.iter().map(describe).collect()
}

/// Since when, what has been said about it, and the command that mends it.
fn footnote(cluster: &str, concern: &Concern) -> String {
    let since = concern.since.map(|at| format!("Since {}.", time(at)));
    let incident = concern.alarm.as_ref().map(|alarm| match (&alarm.silenced, &alarm.acknowledged) {
        (Some(silence), _) => format!("Incident {} is silenced by {}: {}", alarm.incident, silence.by, silence.reason),
        (None, Some(remark)) => {
            format!("Incident {} is acknowledged by {}: {}", alarm.incident, remark.by, remark.reason)
        }
        (None, None) => format!("It is part of incident {}.", alarm.incident),
    });
    let table = concern.subject.as_ref().filter(|_| concern.repairable);
    let repair = table.map(|table| {
        format!("Plan its remedy with: decant repair {} --cluster {}", for_shell(table), for_shell(cluster))
    });
    [since, incident, repair].into_iter().flatten().map(|line| format!("  {line}\n")).collect()
}

fn cluster(client: &Client, observed: &Observed<ClusterStatus>) -> String {
    let status = &observed.value;
    let calm = observed.freshness.is_current() && status.is_calm();
    let by_health =
        status.tables_by_health.iter().map(|(health, n)| format!("{} {}", number(*n), health.label().to_lowercase()));
    let totals = [
        ["Tables".to_owned(), number(status.tables), Vec::from_iter(by_health).join(", ")],
        [
            "Segments".to_owned(),
            number(status.segments),
            format!("{} of {} serving", number(status.load.serving), count(status.load.replicas, "replica")),
        ],
        ["Size".to_owned(), status.amount.bytes_text(), format!("{} rows", status.amount.rows_text())],
        ["Servers".to_owned(), number(status.servers), format!("{} live", number(status.live_servers))],
    ];
    format!(
        "{}{}{}",
        if calm { "\nNothing needs attention.\n" } else { "" },
        attention(client, &observed.cluster, &status.attention),
        section("Totals", totals.into_iter())
    )
}

fn one_table(client: &Client, cluster: &str, status: &TableStatus) -> String {
    let table = &status.table;
    let known = |value: Option<u64>| value.map_or("unknown".to_owned(), number);
    let size = table.segments.zip(table.amount).map(|(segments, amount)| {
        format!("{}, {} rows, {}", count(segments, "segment"), amount.rows_text(), amount.bytes_text())
    });
    let servers = status.servers.iter().map(|one| {
        let serving = format!("{} of {} serving", number(one.load.serving), number(one.load.replicas));
        [one.server.clone(), one.state.label().to_owned(), serving, one.load.amount.bytes_text()]
    });
    let partitions = status.partitions.iter().map(|one| {
        [
            one.id.to_string(),
            one.health.label().to_owned(),
            format!("offset {}", known(one.current_offset)),
            format!("lag {}", known(one.lag)),
        ]
    });
    format!(
        "\n{}: {}\n{}\n{}{}{}",
        table.name,
        table.health.label(),
        size.unwrap_or_default(),
        attention(client, cluster, &status.attention),
        section("Servers", servers),
        section("Partitions", partitions)
    )
}

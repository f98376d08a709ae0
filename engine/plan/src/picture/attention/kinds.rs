//! Every kind of concern that a cluster can cause. Scripts and alert rules rely on the codes.

use crate::picture::Health;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub code: &'static str,
    /// Follows a count, as in `4 tables are paused`.
    pub(super) many: &'static str,
    /// The word by which a list finds its tables.
    pub(super) health: Option<Health>,
    /// Somebody should hear of it without looking.
    pub pages: bool,
}

macro_rules! kinds {
    ($($name:ident = $code:literal, $pages:literal, $health:expr, $many:literal;)+) => {
        impl Kind {
            $(pub const $name: Self = Self { code: $code, pages: $pages, health: $health, many: $many };)+
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }
    };
}

// The code, whether it pages, the word, and the words for many.
kinds! {
    UNREACHABLE = "cluster.unreachable", true, None, "";
    NO_CONTROLLER = "controller.none", true, None, "";
    DEAD_CONTROLLER = "controller.dead", true, None, "controllers are dead";
    NO_LIVE_BROKER = "broker.none", true, None, "";
    DEAD_BROKER = "broker.dead", true, None, "brokers are dead";
    NO_MINION = "minion.none", true, None, "minion tags have no live minion";
    DEAD_SERVER = "server.dead", true, None, "servers are dead";
    SILENT_SERVER = "server.silent", true, None, "servers do not answer";
    UNKNOWN_SERVER = "server.unknown", true, None, "servers are in an unknown state";
    DISABLED_SERVER = "server.disabled", true, None, "servers are disabled";
    CHANGING_SERVER = "server.changing", true, None, "servers are starting or stopping";
    UNROUTED_SERVER = "server.unrouted", true, None, "servers are out of routing";
    UNEVEN = "load.uneven", false, None, "groups of servers are unevenly loaded";

    UNAVAILABLE = "table.unavailable", true, Some(Health::Unavailable), "tables have segments with no serving replica";
    NO_BROKER = "table.no_broker", true, Some(Health::NoBroker), "tables have no broker";
    SILENT = "table.silent", true, Some(Health::Silent), "tables are on a server that does not answer";
    DIFFERS = "table.differs", true, Some(Health::Differs), "tables have replicas with different rows";
    ERROR = "table.error", true, Some(Health::Error), "tables have replicas in error";
    STOPPED = "table.stopped", true, Some(Health::Stopped), "tables have stopped consuming a partition";
    NO_CONSUMER = "table.no_consumer", true, Some(Health::Stopped), "tables have a partition with no consumer";
    NEW_PARTITION = "table.new_partition", true, Some(Health::Stopped), "tables lack a partition of their topic";
    CONSUMER_GAVE_UP = "table.consumer_gave_up", true, Some(Health::Short), "tables have a replica that stopped consuming";
    STUCK = "table.stuck", true, Some(Health::Stuck), "tables have a stuck consumer";
    NO_COMMIT = "table.no_commit", true, Some(Health::Stuck), "tables have a segment that does not commit";
    BUILDING = "table.building", false, Some(Health::Loading), "tables seem to be building a segment";
    GAP = "table.gap", true, Some(Health::Gap), "tables have a gap in their offsets";
    NO_ROWS = "table.no_rows", true, Some(Health::Gap), "tables read messages and store no row";
    EXPIRED = "table.expired", true, Some(Health::Gap), "tables have lost unread messages";
    EXPIRING = "table.expiring", true, None, "tables are near losing unread messages";
    NO_KAFKA = "table.no_kafka", true, None, "tables read a Kafka that Decant cannot ask";
    UNKNOWN = "table.unknown", true, Some(Health::Unknown), "tables cannot be read";
    READING = "table.reading", false, Some(Health::Unknown), "tables have offsets that are still being read";
    SHORT = "table.short", true, Some(Health::Short), "tables are short of replicas";
    DISABLED = "table.disabled", true, Some(Health::Disabled), "tables are disabled";
    PAUSED = "table.paused", true, Some(Health::Paused), "tables are paused";
    OFFLINE = "table.offline", true, Some(Health::Offline), "tables have segments that are switched off";
    DEAD_SEGMENTS = "table.dead_segments", false, Some(Health::Offline), "tables have dead segments";
    BAD_ARCHIVES = "table.bad_archives", true, None, "tables have missing or damaged archives";
    UNREADABLE_RECORDS = "table.unreadable_records", true, None, "tables have records that cannot be read";
    MISSING_RECORDS = "table.missing_records", true, None, "tables have segments with no record";
    STALE = "table.stale", false, None, "tables have segments that are behind their config or schema";
    SHALLOW = "table.shallow", false, None, "tables depend on the files of another";
    SNAPSHOT_FAILED = "snapshot.failed", true, None, "tables have a failed snapshot";
    SNAPSHOT_LATE = "snapshot.late", true, None, "tables have a late snapshot";
    DROPPED = "table.dropped", true, None, "tables have been dropped";
    DELETION = "table.deletion", true, None, "tables have lost many segments";
}

impl Kind {
    pub fn of(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.code == code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_every_code() {
        let manual = include_str!("../../../../../docs/on-call.md");
        let unnamed = Kind::ALL.iter().filter(|kind| !manual.contains(&format!("`{}`", kind.code)));
        assert_eq!(Vec::from_iter(unnamed.map(|kind| kind.code)), [""; 0]);
    }
}

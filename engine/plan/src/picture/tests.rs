use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::{
    Time,
    model::{Facts, Layout, TableConfig},
    seen::Unread,
};

mod ingestion;

pub const TABLE: &str = "t_REALTIME";
const HOUR: i64 = 3_600_000;

pub fn at(seconds: i64) -> Time {
    Time::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
}

/// Reads `segment:server=STATE,server` for each segment. A replica without a state is online.
pub fn layout(text: &str) -> Layout {
    let replica = |text: &str| {
        let (server, state) = text.split_once('=').unwrap_or((text, "ONLINE"));
        (server.to_owned(), json!(state))
    };
    let segments = text.split_whitespace().map(|segment| segment.split_once(':').unwrap());
    let segments =
        segments.map(|(name, replicas)| (name, Value::from_iter(replicas.split_terminator(',').map(replica))));
    Layout::deserialize(Value::from_iter(segments)).unwrap()
}

/// Also has the tables that its broker serves.
pub struct Cluster(pub Mirror, Vec<String>);

impl Cluster {
    /// Servers a, b and c, a broker, a controller, and one table that was last assigned an hour ago.
    pub fn with(ideal: &str, view: &str) -> Self {
        let mut cluster = Self(Mirror::default(), Vec::new());
        for id in ["a", "b", "c", "Broker_1", "Controller_1"] {
            cluster.instance(id, |_| {});
            cluster.apply(Update::Live(id.into(), true));
        }
        cluster.table(TABLE, ideal, view);
        cluster
    }

    pub fn table(&mut self, name: &str, ideal: &str, view: &str) {
        let config = json!({"segmentsConfig": {"replication": "2"}, "stream": {"password": "hunter2"}});
        self.apply(Update::Config(name.into(), Some(Ok(TableConfig(config)))));
        self.apply(Update::View(name.into(), Some(Ok(layout(view)))));
        self.assign(name, ideal, at(-3600));
        self.1.push(format!("{name}:Broker_1"));
        self.apply(Update::View(BROKER_RESOURCE.into(), Some(Ok(layout(&self.1.join(" "))))));
    }

    pub fn assign(&mut self, table: &str, ideal: &str, changed_at: Time) {
        let ideal = Ideal { layout: layout(ideal), enabled: true, pause: None, paused_streams: Vec::new(), changed_at };
        self.apply(Update::Ideal(table.into(), Some(Ok(ideal))));
    }

    pub fn instance(&mut self, id: &str, change: impl FnOnce(&mut Instance)) {
        let mut instance =
            Instance { enabled: true, tags: vec!["DefaultTenant_REALTIME".into()], ..Instance::default() };
        change(&mut instance);
        self.apply(Update::Instance(id.into(), Some(Ok(instance))));
    }

    pub fn record(&mut self, segment: &str, fields: Value) {
        self.apply(Update::Record(TABLE.into(), segment.into(), Some(Facts::deserialize(fields).ok())));
    }

    pub fn apply(&mut self, update: Update) {
        self.0.apply(update, at(0));
    }

    pub fn picture(&mut self) -> Picture {
        self.0.picture(at(0))
    }

    fn list(&mut self, query: &str) -> Result<Listing<SegmentRow>, String> {
        let query = Query(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect());
        self.picture().table(TABLE).unwrap().segments.as_ref().unwrap().list(&query)
    }

    fn names(&mut self, query: &str) -> Vec<String> {
        self.list(query).unwrap().rows.into_iter().map(|row| row.name).collect()
    }

    fn healths(&mut self) -> Vec<Health> {
        self.list("sort=name").unwrap().rows.into_iter().map(|row| row.health).collect()
    }

    fn codes(&mut self) -> Vec<String> {
        self.picture().concerns().into_iter().map(|concern| concern.code).collect()
    }
}

#[test]
fn each_segment_gets_the_word_that_fits() {
    let mut cluster = Cluster::with(
        "1:a,b 2:a,b 3:a,b 4:a,b 5:a=OFFLINE t__0__0__x:a=OFFLINE t__0__1__x:a=OFFLINE t__1__0__x:a,b=CONSUMING",
        "1:a,b,c 2:a 3:a,b=ERROR 4:a=ERROR,c t__1__0__x:a=CONSUMING,b=CONSUMING",
    );
    use Health::*;
    assert_eq!(cluster.healths(), [Healthy, Short, Error, Unavailable, Offline, Offline, Stopped, Healthy]);
    assert_eq!(
        cluster.codes(),
        ["table.unavailable", "table.error", "table.stopped", "table.short", "table.offline", "table.reading"]
    );
    assert_eq!(cluster.names("health=ERROR"), ["4", "3"]);
}

#[test]
fn a_replica_serves_only_on_a_server_that_gets_queries() {
    let changes: [fn(&mut Instance); 3] =
        [|one| one.enabled = false, |one| one.queries_disabled = true, |one| one.shutdown_in_progress = true];
    for change in changes {
        let mut cluster = Cluster::with("1:a,b 2:a", "1:a,b 2:a");
        assert!(cluster.codes().is_empty());
        cluster.instance("a", change);
        assert_eq!(cluster.healths(), [Health::Short, Health::Unavailable]);
    }
    let concerns = Cluster::with("1:gone", "1:gone").picture().concerns();
    assert_eq!(concerns[0].title, "1 segment of t_REALTIME has no serving replica");
    assert_eq!((&*concerns[0].detail, &*concerns[1].title), ("Queries miss its rows. gone is dead.", "gone is dead"));
}

#[test]
fn a_new_replica_is_loading_for_five_minutes_but_an_old_segment_must_be_served() {
    let mut cluster = Cluster::with("", "moved:a");
    cluster.assign(TABLE, "moved:a,b new:a old:a", at(0));
    cluster.record("new", json!({"segment.push.time": at(0).timestamp_millis()}));
    cluster.record("old", json!({"segment.push.time": at(-3600).timestamp_millis()}));
    assert_eq!(cluster.healths(), [Health::Loading, Health::Loading, Health::Unavailable]);
    assert_eq!(cluster.0.recheck_at(), Some(at(300)));
    let later = cluster.0.picture(at(300));
    let tally = &later.tables[0].segments.as_ref().unwrap().tally;
    assert_eq!(Vec::from_iter(tally.clone()), [(Health::Unavailable, 2), (Health::Short, 1)]);
}

#[test]
fn what_cannot_be_read_costs_one_row_and_never_reads_as_healthy() {
    let mut cluster = Cluster::with("1:a 2:a", "1:a 2:a");
    cluster.table("other_OFFLINE", "1:a", "1:a");
    cluster.record("1", json!({"segment.size.in.bytes": "5"}));
    cluster.record("2", json!("nonsense"));
    assert_eq!(cluster.names("record=unreadable"), ["2"]);
    assert_eq!(cluster.picture().table(TABLE).unwrap().row().amount.unwrap().bytes_text(), "Over 5 B");

    let unread = || Unread::because("It is not JSON.");
    for damage in [Update::View(TABLE.into(), Some(Err(unread()))), Update::Ideal(TABLE.into(), Some(Err(unread())))] {
        cluster.apply(damage);
        let picture = cluster.picture();
        assert_eq!(
            Vec::from_iter(picture.tables.iter().map(|table| table.health())),
            [Health::Healthy, Health::Unknown]
        );
        assert_eq!(picture.concerns()[0].detail, "It is not JSON.");
    }
}

#[test]
fn segments_are_filtered_sorted_and_paged() {
    let segments: String = (0..120).map(|n| format!("Seg{n:03}:{} ", ["a", "b", "c"][n % 3])).collect();
    let mut cluster = Cluster::with(&segments, &segments);
    for n in 0..120 {
        let end = at(0).timestamp_millis() + n * HOUR;
        cluster.record(&format!("Seg{n:03}"), json!({"segment.size.in.bytes": n * 7 % 120, "segment.end.time": end}));
    }
    let sizes = |listing: Listing<SegmentRow>| Vec::from_iter(listing.rows.iter().map(|row| row.bytes.unwrap()));
    assert_eq!(sizes(cluster.list("sort=-size&page=2&limit=3").unwrap()), [116, 115, 114]);
    assert_eq!(sizes(cluster.list("sort=SIZE&page=999").unwrap()), Vec::from_iter(100..120));
    assert_eq!(cluster.names("q=+seg11+&server=B"), ["Seg112", "Seg115", "Seg118"]);
    assert!(cluster.names("server=nobody").is_empty());
    assert!(cluster.list("health=fine").unwrap_err().contains("Choose from unavailable, no_broker"));
    assert!(cluster.list("limit=201").unwrap_err().contains("1 to 200"));

    let picture = cluster.picture();
    let timeline = picture.table_status(&picture.tables[0], Vec::new()).timeline;
    assert_eq!((timeline.bucket_millis, timeline.buckets.iter().map(|b| b.segments).sum()), (3 * HOUR, 120));
    let from = timeline.start_millis + 3 * HOUR;
    assert_eq!(
        cluster.names(&format!("from={from}&to={}", from + 3 * HOUR)).len() as u64,
        timeline.buckets[1].segments
    );
}

#[test]
fn many_concerns_of_a_kind_become_one_and_uneven_load_is_named() {
    let segments: String = (0..10).map(|n| format!("{n}:a,b ")).collect();
    let mut cluster = Cluster::with(&segments, &segments);
    assert_eq!(cluster.picture().concerns()[0].detail, "b holds 10 replicas, and c holds 0 replicas.");
    cluster.instance("c", |other| other.tags = vec!["cold_OFFLINE".into()]);
    (0..5).for_each(|n| cluster.table(&format!("t{n}_OFFLINE"), "1:a", ""));
    let titles = Vec::from_iter(summarised(cluster.picture().concerns()).into_iter().map(|concern| concern.title));
    assert_eq!(titles, ["5 tables have segments with no serving replica"]);
}

#[test]
fn a_change_rebuilds_only_its_table_and_no_secret_is_kept() {
    let mut cluster = Cluster::with("1:a", "1:a");
    cluster.table("db.t_OFFLINE", "1:b", "1:b");
    let before = cluster.picture();
    cluster.apply(Update::Live("a".into(), false));
    let after = cluster.picture();
    assert!(Arc::ptr_eq(&before.tables[0], &after.tables[0]) && !Arc::ptr_eq(&before.tables[1], &after.tables[1]));
    assert!(!format!("{after:?}").contains("hunter2"));
    assert_eq!(after.one_table(" DB.T ").unwrap().name, "db.t_OFFLINE");
    assert_eq!(after.one_table("db").unwrap_err(), "There is no table \"db\". Alike: db.t_OFFLINE.");
}

#[test]
fn servers_are_listed_as_people_count() {
    let mut cluster = Cluster::with("", "");
    for id in ["Server_pinot-10_8098", "Server_pinot-2_8098", "Server_pinot-1_8098"] {
        cluster.instance(id, |_| {});
    }
    let query = Query(url::form_urlencoded::parse(b"sort=name&q=pinot").into_owned().collect());
    let listed = cluster.picture().list_servers(&query).unwrap().rows;
    let names = Vec::from_iter(listed.iter().map(|row| row.id.as_str()));
    assert_eq!(names, ["Server_pinot-1_8098", "Server_pinot-2_8098", "Server_pinot-10_8098"]);
}

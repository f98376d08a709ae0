//! The running lab, and direct access to its clusters.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Child;

use crate::{Need, eventually, http, turn::Turn};

pub struct Lab {
    pub east: Cluster,
    pub west: Cluster,
    pub guarded: Cluster,
    pub zookeeper: String,
    pub kafka: String,
    /// Over TLS and SASL.
    pub secure_kafka: String,
    pub home: PathBuf,
    is_complete: bool,
    release: String,
    turn: Arc<Turn>,
}

async fn run(turn: &Turn, arguments: &str) -> String {
    let output = turn.command(arguments).output().await.unwrap();
    assert!(output.status.success(), "lab {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn status(turn: &Turn) -> &'static Value {
    static STATUS: tokio::sync::OnceCell<Value> = tokio::sync::OnceCell::const_new();
    let prepare = async || {
        let status: Value = serde_json::from_str(&run(turn, "status").await).unwrap();
        // An old server does not survive its start if a table is dropped meanwhile, so this one starts before any test.
        if status["running"].as_array().unwrap().contains(&json!("east-controller")) {
            run(turn, "server east 4").await;
        }
        // An earlier run may have been killed.
        run(turn, "mend").await;
        status
    };
    STATUS.get_or_init(prepare).await
}

fn unique(kind: &str) -> String {
    format!("{kind}{:x}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() % (1 << 44))
}

impl Lab {
    /// For a test that touches only its own tables.
    pub async fn shared() -> Self {
        Self::open(Turn::shared().await).await
    }

    /// The whole lab, in which every role must be of one recent Pinot.
    pub async fn complete() -> Option<Self> {
        let lab = Self::alone().await;
        lab.require_complete_pinot();
        Some(lab)
    }

    /// For a test that stops processes, or needs the clusters to be still.
    pub async fn alone() -> Self {
        Self::open(Turn::alone().await).await
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Of the controllers, such as `1.5`.
    pub fn release(&self) -> &str {
        &self.release
    }

    /// That release or a later one.
    pub fn require_release(&self, oldest: &str) {
        let minor = |release: &str| release.trim_start_matches("1.").parse::<u32>().unwrap();
        Need::Release(minor(oldest)).require((minor(&self.release) >= minor(oldest)).then_some(()));
    }

    pub fn require_complete_pinot(&self) {
        Need::CompletePinot.require(self.is_complete.then_some(()));
    }

    async fn open(turn: Turn) -> Self {
        let status = status(&turn).await;
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let cluster = |name: &str| {
            let addresses = &status["clusters"][name];
            Cluster {
                name: name.to_owned(),
                controller: text(&addresses["controller"]),
                broker: text(&addresses["broker"]),
                client: http(),
            }
        };
        let [east, west, guarded] = ["east", "west", "guarded"].map(cluster);
        Self {
            east,
            west,
            guarded,
            zookeeper: text(&status["zookeeper"]),
            kafka: text(&status["kafka"]),
            secure_kafka: text(&status["secure_kafka"]),
            home: text(&status["home"]).into(),
            is_complete: status["complete"] == true,
            release: text(&status["release"]),
            turn: Arc::new(turn),
        }
    }

    pub async fn run(&self, arguments: &str) -> String {
        run(&self.turn, arguments).await.trim().to_owned()
    }

    /// A restarter's command, as the settings have it, that restarts the lab's instances.
    pub fn restart_command(&self) -> Value {
        let variables = ["DECANT_LAB_DIR", "DECANT_LAB_PORT"];
        let set = variables.into_iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
        let tests = format!("PYTHONPATH={}", crate::project().join("tests").display());
        let command = ["env".to_owned(), tests].into_iter().chain(set);
        command.chain(["python3", "-m", "lab", "restart"].map(str::to_owned)).collect()
    }

    /// The variables for the lab's S3 store.
    pub async fn s3(&self) -> Option<BTreeMap<String, String>> {
        let output = self.turn.command("s3").output().await.unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        Some(Need::S3.require(serde_json::from_slice(&output.stdout).ok()))
    }

    /// A new table on east, returned once it holds all its rows. `options` are those of `./x lab sample`.
    pub async fn sample(&self, kind: &str, rows: u64, options: &str) -> Sample {
        self.sample_called(unique(kind), kind, rows, options).await
    }

    /// A new name, for a table that the test makes from a [`Design`](crate::Design).
    pub async fn claim(&self, stem: &str) -> Sample {
        let name = unique(stem);
        self.run(&format!("claim {name}")).await;
        Sample { name, _turn: self.turn.clone() }
    }

    /// A sample on a tenant of its own name, which has these of east's four servers.
    pub async fn sample_on(&self, servers: &str, kind: &str, rows: u64, options: &str) -> Sample {
        let name = unique(kind);
        self.run(&format!("tenant east {name} {servers}")).await;
        self.sample_called(name.clone(), kind, rows, &format!("--tenant {name} {options}")).await
    }

    /// Moves the tenant of a table from `sample_on` to these servers.
    pub async fn retag(&self, table: &Sample, servers: &str) {
        self.run(&format!("tenant east {table} {servers}")).await;
    }

    pub async fn sample_called(&self, name: String, kind: &str, rows: u64, options: &str) -> Sample {
        self.make_sample(&self.east, name, kind, rows, options).await
    }

    /// As `sample`, on any cluster.
    pub async fn sample_in(&self, cluster: &Cluster, kind: &str, rows: u64, options: &str) -> Sample {
        self.make_sample(cluster, unique(kind), kind, rows, options).await
    }

    async fn make_sample(&self, cluster: &Cluster, name: String, kind: &str, rows: u64, options: &str) -> Sample {
        self.run(&format!("sample {kind} {name} --cluster {} --rows {rows} {options}", cluster.name)).await;
        let sample = Sample { name, _turn: self.turn.clone() };
        let half = if ["offline", "dimension"].contains(&kind) { "OFFLINE" } else { "REALTIME" };
        let mut nudged = Instant::now();
        eventually("the sample is loaded", async || {
            let ideal = cluster.get(&format!("/tables/{sample}/idealstate")).await;
            let view = cluster.get(&format!("/tables/{sample}/externalview")).await;
            let stored =
                cluster.query(&format!("SELECT COUNT(*) FROM {sample}_{half} OPTION(skipUpsert=true)")).await?;
            // A dedup table drops about one row in seven.
            let is_full = stored[0][0] == rows || (kind == "dedup" && stored[0][0].as_u64() > Some(rows * 4 / 5));
            // An old server that begins a partition's segments out of order holds the earlier one until the next commit.
            if ideal != view && half == "REALTIME" && nudged.elapsed() > Duration::from_secs(45) {
                _ = cluster.client.post(format!("{}/tables/{sample}/forceCommit", cluster.controller)).send().await;
                nudged = Instant::now();
            }
            if ideal == view && (half == "OFFLINE" || is_full) { Ok(()) } else { Err(stored) }
        })
        .await;
        sample
    }

    /// Sends rows until the result is dropped.
    pub fn trickle(&self, sample: &Sample) -> Child {
        self.trickle_at(sample, 100)
    }

    pub fn trickle_at(&self, sample: &Sample, rows_a_second: u32) -> Child {
        self.turn.command(&format!("trickle {sample} --per-second {rows_a_second}")).spawn().unwrap()
    }

    /// Waits until both brokers give the same count, distinct ids and sum, and returns those.
    pub async fn agreed_totals(&self, on_east: &str, on_west: &str) -> [f64; 3] {
        eventually("both brokers agree", async || {
            match (self.east.totals(on_east).await, self.west.totals(on_west).await) {
                (Ok(east), Ok(west)) if east == west => Ok(east),
                differing => Err(differing),
            }
        })
        .await
    }

    pub async fn zookeeper(&self) -> zookeeper_client::Client {
        zookeeper_client::Client::connect(&self.zookeeper).await.unwrap()
    }

    /// Every znode of east and west, with the ids of the last changes to its data and its children.
    pub async fn znodes(&self) -> BTreeMap<String, (i64, i64)> {
        let client = self.zookeeper().await;
        let mut found = BTreeMap::new();
        let mut level = vec!["/east".to_owned(), "/west".to_owned()];
        while !level.is_empty() {
            let replies = futures::future::join_all(level.iter().map(|path| client.get_children(path))).await;
            for (path, reply) in std::mem::take(&mut level).into_iter().zip(replies) {
                let Ok((children, stat)) = reply else { continue };
                level.extend(children.iter().map(|child| format!("{path}/{child}")));
                found.insert(path, (stat.mzxid, stat.pzxid));
            }
        }
        found
    }
}

/// A table's name. It and its copies, whose names start alike, are dropped when the test ends.
pub struct Sample {
    pub name: String,
    _turn: Arc<Turn>,
}

impl std::fmt::Display for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

pub struct Cluster {
    pub name: String,
    pub controller: String,
    pub broker: String,
    /// It has what the cluster demands of a client.
    pub(crate) client: reqwest::Client,
}

impl Cluster {
    /// The reply, whatever its status.
    pub async fn get(&self, path: &str) -> Value {
        self.client.get(format!("{}{path}", self.controller)).send().await.unwrap().json().await.unwrap()
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) {
        let request = self.client.request(method, format!("{}{path}", self.controller));
        let reply = body.iter().fold(request, |request, body| request.json(body)).send().await.unwrap();
        assert!(reply.status().is_success(), "{path}: {}", reply.text().await.unwrap());
    }

    /// `state` is `enable` or `disable`. Pinot saves it at once, but answers 500 if replicas take 10 s to follow.
    pub async fn set_state(&self, server: &str, state: &str) {
        let reply = self.client.put(format!("{}/instances/{server}/state?state={state}", self.controller)).send().await;
        let said = reply.unwrap().text().await.unwrap();
        let now = self.get(&format!("/instances/{server}")).await;
        assert_eq!(now["enabled"], state == "enable", "{said}");
    }

    pub async fn drop_table(&self, name: &str) {
        // Dropping a half that does not exist makes Pinot fail a table that another test is creating.
        let configs = self.get(&format!("/tables/{name}")).await;
        let halves = ["OFFLINE", "REALTIME"].into_iter().filter(|half| configs[half].is_object());
        for path in
            halves.map(|half| format!("tables/{name}?retention=0d&type={half}")).chain([format!("schemas/{name}")])
        {
            self.client.delete(format!("{}/{path}", self.controller)).send().await.unwrap();
        }
    }

    /// Changes the config of a table's `OFFLINE` or `REALTIME` half.
    pub async fn edit_config(&self, table: &str, half: &str, edit: impl FnOnce(&mut Value)) {
        let mut config = self.get(&format!("/tables/{table}")).await[half].take();
        edit(&mut config);
        self.send(Method::PUT, &format!("/tables/{table}"), Some(&config)).await;
    }

    /// How many replicas of a table each server has in the external view, which must equal the ideal state.
    pub async fn settled_replicas(&self, table: &str, half: &str) -> BTreeMap<String, usize> {
        let view = self.get(&format!("/tables/{table}/externalview")).await[half].take();
        assert_eq!(view, self.get(&format!("/tables/{table}/idealstate")).await[half]);
        let mut replicas = BTreeMap::new();
        for server in view.as_object().unwrap().values().flat_map(|states| states.as_object().unwrap().keys()) {
            *replicas.entry(server.replace(&format!("Server_{}_", self.name), "")).or_default() += 1;
        }
        replicas
    }

    /// Does `work` while asking for a table's totals again and again. Every answer must be the first one.
    pub async fn with_complete_queries<T>(&self, table: &str, work: impl Future<Output = T>) -> T {
        let expected = eventually("the broker answers", async || self.totals(table).await).await;
        let mut answers = 0;
        let ask = async {
            loop {
                assert_eq!(self.totals(table).await, Ok(expected));
                answers += 1;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let result = tokio::select! { result = work => result, () = ask => unreachable!() };
        assert!(expected[0] > 0.0 && answers > 10, "{answers} answers of {expected:?}");
        result
    }

    /// Each server's own account of each finished replica of `table`, which has its type.
    pub async fn replica_metadata(&self, table: &str) -> Vec<Value> {
        let view = self.get(&format!("/tables/{table}/externalview")).await;
        let mut all = Vec::new();
        for (segment, servers) in view.as_object().unwrap().values().filter_map(Value::as_object).flatten() {
            for (server, _) in servers.as_object().unwrap().iter().filter(|(_, state)| *state == "ONLINE") {
                let port = self.get(&format!("/instances/{server}")).await["adminPort"].take();
                let url = format!("http://127.0.0.1:{port}/tables/{table}/segments/{segment}/metadata?columns=*");
                all.push(self.client.get(url).send().await.unwrap().json().await.unwrap());
            }
        }
        all
    }

    /// The names of the segments in a table's ideal state, sorted.
    pub async fn segment_names(&self, table: &str, half: &str) -> Vec<String> {
        let ideal = self.get(&format!("/tables/{table}/idealstate")).await[half].take();
        let mut names = Vec::from_iter(ideal.as_object().into_iter().flat_map(|segments| segments.keys().cloned()));
        names.sort();
        names
    }

    /// Returns once the table's consumers have committed.
    pub async fn pause(&self, table: &str) {
        let path = format!("/tables/{table}/pauseConsumption");
        self.send(Method::POST, &path, None).await;
        let mut asked = Instant::now();
        eventually("the consumers have committed", async || {
            // A consumer that has only just begun can miss the request.
            if asked.elapsed() > Duration::from_secs(15) {
                _ = self.client.post(format!("{}{path}", self.controller)).send().await;
                asked = Instant::now();
            }
            let status = self.get(&format!("/tables/{table}/pauseStatus")).await;
            if status["consumingSegments"] == json!([]) { Ok(()) } else { Err(status) }
        })
        .await;
    }

    /// Whether a table reads its topic only to discard every row.
    pub async fn consumes_while_parked(&self, table: &str) -> bool {
        let config = self.get(&format!("/tables/{table}")).await;
        let pause = self.get(&format!("/tables/{table}/pauseStatus")).await;
        config["REALTIME"]["ingestionConfig"]["filterConfig"]["filterFunction"].is_string()
            && pause["consumingSegments"] != json!([])
    }

    pub async fn has_table(&self, name: &str) -> bool {
        self.get("/tables").await["tables"].as_array().unwrap().contains(&json!(name))
    }

    /// The rows of a complete answer.
    pub async fn query(&self, sql: &str) -> Result<Value, Value> {
        let request = self.client.post(format!("{}/query/sql", self.broker)).json(&json!({"sql": sql}));
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        if reply["exceptions"] == json!([]) {
            Ok(reply["resultTable"]["rows"].clone())
        } else {
            Err(reply["exceptions"].clone())
        }
    }

    /// `COUNT(*)`, `DISTINCTCOUNT(id)` and `SUM(amount)`.
    pub async fn totals(&self, table: &str) -> Result<[f64; 3], Value> {
        let rows = self.query(&format!("SELECT COUNT(*), DISTINCTCOUNT(id), SUM(amount) FROM {table}")).await?;
        Ok([0, 1, 2].map(|column| rows[0][column].as_f64().unwrap_or(0.0)))
    }

    /// The records of a realtime table's segments that have this status.
    pub async fn segments(&self, table: &str, status: &str) -> Vec<Value> {
        let records = self.get(&format!("/segments/{table}/zkmetadata?type=REALTIME")).await;
        records
            .as_object()
            .unwrap()
            .values()
            .filter(|record| record["segment.realtime.status"] == status)
            .cloned()
            .collect()
    }
}

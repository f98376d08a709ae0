//! Records what a complete Pinot answers during a job, and plays it back where there is none.
//!
//! A recording is a list of writes. Between two of them it holds the last answer to each read, which is the state
//! that the cluster had settled in. Playing back fails on any write but the next one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::{Request, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Console, Lab, http, project, proxy::is_write};

const SERVER_SETTINGS: &str = "GET /appconfigs of a server";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Answer {
    status: u16,
    /// JSON as it is, and anything else in hexadecimal.
    body: Value,
}

#[derive(Default, Serialize, Deserialize)]
struct Stretch {
    /// Absent for the first.
    write: Option<(String, Answer)>,
    reads: BTreeMap<String, Answer>,
}

#[derive(Default)]
struct Reel {
    stretches: Vec<Stretch>,
    /// The controller and the broker, while recording.
    upstream: Option<[String; 2]>,
    /// The writes that have been played.
    played: usize,
    server_port: u16,
    surprises: Vec<String>,
}

type Shared = Arc<Mutex<Reel>>;

pub struct Tape {
    /// With the recorded cluster registered as `east`.
    pub console: Console,
    reel: Shared,
    file: PathBuf,
}

async fn listen(router: Router) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, router).into_future());
    port
}

impl Tape {
    /// Recorded tables are called this, whatever their name was.
    pub const TABLE: &str = "sample";

    async fn start(file: PathBuf, reel: Reel) -> Self {
        let reel = Arc::new(Mutex::new(reel));
        let console = Console::empty().await;
        let port = listen(Router::new().fallback(answer).with_state(reel.clone())).await;
        console.add(&format!("east --controller 127.0.0.1:{port} --broker 127.0.0.1:{port}")).await;
        Self { console, reel, file }
    }

    fn file(name: &str) -> PathBuf {
        project().join(format!("tests/live/recordings/{name}.json"))
    }

    pub async fn record(lab: &Lab, name: &str) -> Self {
        let server = lab.east.get("/instances/Server_east_1").await["adminPort"].take();
        let settings =
            http().get(format!("http://127.0.0.1:{server}/appconfigs")).send().await.unwrap().bytes().await.unwrap();
        let first = Stretch { write: None, reads: [(SERVER_SETTINGS.to_owned(), Answer::new(200, &settings))].into() };
        let upstream = Some([lab.east.controller.clone(), lab.east.broker.clone()]);
        Self::start(Self::file(name), Reel { stretches: vec![first], upstream, ..Reel::default() }).await
    }

    /// Keeps the recording if `DECANT_RECORD` is set.
    pub fn save(self, lab: &Lab, table: &str) {
        let mut reel = self.reel.lock().unwrap();
        let mut known = BTreeMap::new();
        for stretch in &mut reel.stretches {
            stretch.reads.retain(|call, answer| known.insert(call.clone(), answer.clone()).as_ref() != Some(answer));
        }
        let lines = Vec::from_iter(reel.stretches.iter().map(|stretch| json!(stretch).to_string())).join(",\n");
        if std::env::var_os("DECANT_RECORD").is_some() {
            let text =
                format!("[\n{lines}\n]\n").replace(table, Self::TABLE).replace(lab.home.to_str().unwrap(), "/lab");
            std::fs::write(&self.file, text).unwrap();
        }
    }

    pub async fn play(name: &str) -> Self {
        let stretches: Vec<Stretch> = serde_json::from_slice(&std::fs::read(Self::file(name)).unwrap()).unwrap();
        let settings = stretches[0].reads[SERVER_SETTINGS].body.to_string();
        let server_port = listen(Router::new().route("/appconfigs", axum::routing::get(async || settings))).await;
        Self::start(Self::file(name), Reel { stretches, server_port, ..Reel::default() }).await
    }

    /// Fails unless Decant has made exactly the recorded writes.
    pub fn finish(self) {
        let reel = self.reel.lock().unwrap();
        assert_eq!((&reel.surprises, reel.played + 1), (&Vec::new(), reel.stretches.len()));
    }
}

impl Answer {
    fn new(status: u16, bytes: &[u8]) -> Self {
        let mut body = serde_json::from_slice(bytes).unwrap_or_else(|_| json!({"hex": hex::encode(bytes)}));
        if let Some(settings) = body.get("pinotConfig") {
            // The rest describes the machine.
            body = json!({"pinotConfig": settings});
        }
        Self { status, body }
    }

    /// Whether both have the same digests by segment, whichever hosts they are from.
    fn has_digests_of(&self, other: &Self) -> bool {
        let digests = |answer: &Self| {
            let rows = answer.body["resultTable"]["rows"].as_array()?;
            Some(BTreeSet::from_iter(rows.iter().map(|row| json!([row[0], row[2], row[3]]).to_string())))
        };
        digests(self).is_some() && digests(self) == digests(other)
    }

    fn bytes(&self) -> Vec<u8> {
        self.body["hex"].as_str().map_or_else(|| self.body.to_string().into_bytes(), |text| hex::decode(text).unwrap())
    }
}

async fn answer(State(reel): State<Shared>, request: Request) -> (StatusCode, Vec<u8>) {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let is_query = head.uri.path().ends_with("/sql");
    let call =
        format!("{} {}{}", head.method, head.uri, if is_query { String::from_utf8_lossy(&body) } else { "".into() });
    let writes = is_write(&head.method, &head.uri.to_string());
    let (upstream, stretch) = {
        let reel = reel.lock().unwrap();
        (reel.upstream.clone(), reel.stretches.len() - 1)
    };
    let Some([controller, broker]) = upstream else {
        let answer = reel.lock().unwrap().play(&call, writes);
        return (StatusCode::from_u16(answer.status).unwrap(), answer.bytes());
    };
    head.headers.remove("transfer-encoding");
    let url = format!("{}{}", if head.uri.path() == "/query/sql" { broker } else { controller }, head.uri);
    let reply = http().request(head.method, url).headers(head.headers).body(body).send().await.unwrap();
    let status = reply.status();
    let bytes = reply.bytes().await.unwrap();
    let mut reel = reel.lock().unwrap();
    let answer = Answer::new(status.as_u16(), &bytes);
    // Decant's next question depends on which replica has answered, and a stretch has room for only one answer.
    let earlier = reel.stretches[stretch].reads.get(&call);
    if let Some(earlier) = earlier.filter(|earlier| call.contains("$hostName") && earlier.has_digests_of(&answer)) {
        return (status, earlier.bytes());
    }
    match writes {
        true => reel.stretches.push(Stretch { write: Some((call, answer)), ..Stretch::default() }),
        false => _ = reel.stretches[stretch].reads.insert(call, answer),
    }
    (status, bytes.into())
}

impl Reel {
    fn play(&mut self, call: &str, writes: bool) -> Answer {
        let refusal =
            |status| Answer { status, body: json!({"error": format!("{call} is not on the recording here")}) };
        if writes {
            let next = self.stretches.get(self.played + 1).and_then(|stretch| stretch.write.clone());
            let Some((_, answer)) = next.filter(|(recorded, _)| recorded == call) else {
                self.surprises.push(call.to_owned());
                return refusal(400);
            };
            self.played += 1;
            return answer;
        }
        let (past, future) = self.stretches.split_at(self.played + 1);
        let found = past.iter().rev().chain(future).find_map(|stretch| stretch.reads.get(call));
        let mut answer = found.cloned().unwrap_or_else(|| refusal(404));
        self.adapt(&mut answer.body);
        answer
    }

    /// Sends Decant to the stand-in for the servers, and has it read every record again after each write.
    fn adapt(&self, value: &mut Value) {
        for (key, field) in value.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "adminPort" => *field = self.server_port.into(),
                "mzxid" => *field = self.played.into(),
                _ => self.adapt(field),
            }
        }
    }
}

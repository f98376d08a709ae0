//! Who gets in, and what idle connections can do.

use std::net::SocketAddr;

use decant_live::{Call, Console, Fault, Inbox, Lab, Proxy, Run, decant, http};
use reqwest::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
};

fn address_of(url: &str) -> SocketAddr {
    url.split_once("://").unwrap().1.parse().unwrap()
}

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn only_the_commands_of_the_same_user_find_the_key() {
    let console = Console::empty().await;
    let elsewhere = tempfile::tempdir().unwrap();
    let command = |url: &str, words: &[&str]| {
        let mut command = decant();
        command.current_dir(&elsewhere).env("DECANT_TOKEN", "of another console").args(["--url", url]).args(words);
        command
    };
    for url in [console.url.clone(), format!("localhost:{}", address_of(&console.url).port())] {
        assert_eq!(Run::of(&mut command(&url, &["cluster", "list"])).await.json, json!([]), "{url}");
    }
    let printed = Run::of(&mut command(&console.url, &["key"])).await;
    assert_eq!(printed.json["key"], console.token, "{printed:?}");
    assert!(!console.has_on_disk(&console.token), "the key is neither in the log nor in the data");

    let as_other_user = async |token: &str| {
        let mut command = command(&console.url, &["cluster", "list"]);
        Run::of(command.env("HOME", elsewhere.path()).env("DECANT_TOKEN", token)).await
    };
    let refused = as_other_user("").await;
    assert!(refused.code == 2 && refused.stderr.contains("needs its key"), "{refused:?}");
    assert_eq!(as_other_user(&console.token).await.code, 0);

    let proxy = Proxy::before(&console.url).await;
    assert_eq!(http().get(format!("{}/api/v1/clusters", proxy.url)).send().await.unwrap().status(), 401);
}

/// What a command sends to a server of the test's own, which hangs up on it.
async fn sent_to(listener: TcpListener) -> String {
    let mut command = decant();
    command.args(["--url", &listener.local_addr().unwrap().to_string(), "jobs"]);
    let receive = async {
        let mut socket = listener.accept().await.unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        String::from_utf8(request).unwrap()
    };
    tokio::join!(receive, Run::of(&mut command)).0
}

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn the_key_goes_to_no_other_server_and_ends_with_its_process() {
    let mut console = Console::empty().await;
    let key = console.token.clone();
    let request = sent_to(TcpListener::bind("127.0.0.1:0").await.unwrap()).await;
    assert!(request.starts_with("GET /api/v1/jobs") && !request.contains(&key), "{request}");

    let address = address_of(&console.url);
    let in_its_place = async {
        let listener = decant_live::eventually("the port is free", async || TcpListener::bind(address).await).await;
        assert!(!sent_to(listener).await.contains(&key));
    };
    console.restart_after(in_its_place).await;
    assert_eq!(console.run("jobs").await.code, 0);
    let with_old_key = http().get(format!("{}/api/v1/jobs", console.url)).bearer_auth(key);
    assert_eq!(with_old_key.send().await.unwrap().status(), 401);
}

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn a_variable_of_decants_own_is_sent_to_no_cluster() {
    let inbox = Inbox::open().await;
    let own = ["DECANT_TOKEN", "AWS_SECRET_ACCESS_KEY"];
    let console = Console::with(own.map(|name| (name.to_owned(), "made-up".to_owned())).into()).await;
    for name in own {
        let added = console.run(&format!("cluster add a --controller {} --secret-env {name}", inbox.url)).await;
        assert!(added.code == 2 && added.stderr.contains("a variable of Decant's own"), "{added:?}");
    }
    assert!(inbox.letters().is_empty());
}

/// 5,000 connections, each of which has sent one of `beginnings`. `probe` must be answered after every 1,000.
async fn idle_connections(url: &str, beginnings: &[&[u8]], probe: &reqwest::Client) -> Vec<TcpStream> {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let mut open = Vec::new();
    for _ in 0..5 {
        for beginning in beginnings.iter().cycle().take(1000) {
            let mut socket = TcpStream::connect(address_of(url)).await.unwrap();
            socket.write_all(beginning).await.unwrap();
            open.push(socket);
        }
        assert_eq!(probe.get(format!("{url}/healthz")).send().await.unwrap().status(), 200);
    }
    open
}

/// Every other call passes.
fn hold_first_upload(proxy: &Proxy) -> oneshot::Receiver<Call> {
    let (referee, mut calls) = mpsc::unbounded_channel::<Call>();
    let (holder, held) = oneshot::channel();
    let mut holder = Some(holder);
    proxy.hand_over(referee);
    tokio::spawn(async move {
        while let Some(call) = calls.recv().await {
            match holder.take_if(|_| call.line.starts_with(Proxy::UPLOAD)) {
                Some(holder) => _ = holder.send(call),
                None => call.answer(Fault::None),
            }
        }
    });
    held
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn five_thousand_idle_connections_disturb_no_probe_no_job_and_no_open_page() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    let target = Proxy::before(&lab.west.controller).await;
    let mut console = Console::with_open_files(1024, [].into()).await;
    console.add(&format!("east --controller {}", lab.east.controller)).await;
    console.add(&format!("west --controller {}", target.url)).await;
    let plan = console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await;
    let page = console.request(Method::GET, "/events").timeout(decant_live::PATIENCE * 5).send().await.unwrap();
    let first_upload = hold_first_upload(&target);
    let job = console.start(plan.id()).await;
    let first_upload = tokio::time::timeout(decant_live::PATIENCE, first_upload).await.unwrap().unwrap();

    let beginnings: [&[u8]; 3] = [
        b"",
        b"GET / HTTP/1.1\r\nhost: local",
        b"POST /report HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9000\r\n\r\n{",
    ];
    let _idle = idle_connections(&console.url, &beginnings, &http()).await;
    first_upload.answer(Fault::None);
    console.follow(&job, "").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 4000.0);
    assert!(!console.has_on_disk("Too many open files"));
    assert!(console.terminate_and_restart().await);
    assert!(page.error_for_status().unwrap().text().await.is_ok(), "the page's stream lasts until the console stops");
}

#[tokio::test]
#[ignore = "needs the binary: run ./x test live"]
async fn five_thousand_unfinished_tls_handshakes_disturb_no_probe() {
    let folder = tempfile::tempdir().unwrap();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let file = folder.path().join("both.pem");
    std::fs::write(&file, issued.cert.pem() + &issued.signing_key.serialize_pem()).unwrap();
    let settings = ["CERTIFICATE", "KEY"].map(|key| (format!("DECANT_TLS__{key}"), file.display().to_string()));
    let console = Console::with_open_files(1024, settings.into()).await;
    let trusted = reqwest::Certificate::from_der(issued.cert.der()).unwrap();
    let probe = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).pool_max_idle_per_host(0);
    let probe = probe.timeout(decant_live::PATIENCE).build().unwrap();
    let half_a_hello = [0x16, 3, 1, 2, 0, 1];
    let mut idle = idle_connections(&console.url, &[b"", &half_a_hello], &probe).await;

    // No later connection needs its place, so only a time-out ends it.
    let mut last = idle.pop().unwrap();
    assert!(tokio::time::timeout(decant_live::PATIENCE, last.read_to_end(&mut Vec::new())).await.is_ok());
    assert!(!console.has_on_disk("Too many open files"));
}

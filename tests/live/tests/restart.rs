//! Restarts that go wrong, restarts through Kubernetes, and the retirement of servers.

use decant_live::{Console, Fault, Lab, Proxy, eventually, orders};
use serde_json::{Value, json};

use crate::replace::{await_ask, only_consuming, with_a_backlog};

pub const SERVER: &str = "Server_east_4";

fn config_path(server: &str) -> String {
    format!("/east/CONFIGS/PARTICIPANT/{server}")
}

pub async fn is_held(lab: &Lab, server: &str) -> bool {
    lab.east.get(&format!("/zk/get?path={}", config_path(server))).await["simpleFields"]["queriesDisabled"] == "true"
}

pub async fn set_held(lab: &Lab, server: &str, is_held: bool) {
    let zookeeper = lab.zookeeper().await;
    let mut config: Value = serde_json::from_slice(&zookeeper.get_data(&config_path(server)).await.unwrap().0).unwrap();
    config["simpleFields"]["queriesDisabled"] = json!(is_held.to_string());
    zookeeper.set_data(&config_path(server), config.to_string().as_bytes(), None).await.unwrap();
}

pub async fn session(lab: &Lab, server: &str) -> Value {
    let stat = lab.zookeeper().await.check_stat(&format!("/east/LIVEINSTANCES/{server}")).await.unwrap();
    json!(stat.map(|stat| stat.ephemeral_owner))
}

async fn console_with(lab: &Lab, settings: &str) -> Console {
    let console = Console::with_settings(settings).await;
    console.add(&format!("east --controller {} --zookeeper {}", lab.east.controller, lab.zookeeper)).await;
    console
}

async fn start(console: &Console, arguments: &str) -> String {
    let plan = console.run(&format!("{arguments} --cluster east")).await;
    assert_eq!(plan.code, 0, "{plan:?}");
    console.start(plan.id()).await
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_restarter_that_fails_lies_or_only_stops_halts_the_job_and_hides_no_server() {
    let lab = Lab::alone().await;
    let table = only_consuming(&lab, &lab.east, "1 4", 100).await;
    // Only a consumer that begins after this is slow, so only that of the server which restarts.
    let limit = |config: &mut Value| {
        config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"][0]["topic.consumption.rate.limit"] =
            json!("60");
    };
    lab.east.edit_config(&table.name, "REALTIME", limit).await;
    let stop = lab.restart_command().to_string().replace("\"restart\"", "\"stop\"");
    let settings = format!(
        "[restarters]\nfails.command = ['sh', '-c', 'echo no route to host >&2; exit 7']\nlies.command = ['true']\nstops.command = {stop}"
    );
    let console = console_with(&lab, &settings).await;
    let peer = session(&lab, "Server_east_1").await;
    let halted = async |arguments: &str, cause: &str| {
        let job = start(&console, &format!("restart {arguments} --patience 10s")).await;
        let job = console.await_state(&job, "failed").await;
        assert!(job["findings"][0]["code"] == "restart.failed" && job.to_string().contains(cause), "{job:#}");
        job
    };

    let work = async {
        halted("east_1 east_4 --by fails", "no route to host").await;
        assert!(!is_held(&lab, SERVER).await && !is_held(&lab, "Server_east_1").await);
        // Its word may yet come true, so the server stays out.
        halted("east_4 --by lies", "has not stopped").await;
        let put_back = console.run("put-back --cluster east").await;
        assert_eq!(put_back.finding_codes(), ["put_back.pending"], "{put_back:?}");
        console.await_state(&console.start(put_back.id()).await, "verified").await;

        let plan = console.run("restart east_4 --cluster east --by stops --patience 40s").await;
        let job = console.await_state(&console.start(plan.id()).await, "failed").await;
        let message = job["message"].as_str().unwrap();
        assert!(message.contains("has not returned") && message.contains("stays out of routing"), "{job:#}");
        assert_eq!(session(&lab, "Server_east_1").await, peer);

        lab.run("start east-server4").await;
        eventually("the overview says so", async || {
            let status = console.run("status --cluster east").await.json.to_string();
            if status.contains("server.unrouted") { Ok(()) } else { Err(status) }
        })
        .await;
        assert!(console.text("/clusters/east").await.contains("Plan to put it back"));
        console.run("put-back --cluster east --apply").await.verified();
        assert!(!is_held(&lab, SERVER).await);
    };
    lab.east.with_complete_queries(&table.name, Box::pin(work)).await;

    lab.send(&table.name, orders(100..30_000, 1).into_iter().map(|row| (0, row))).await;
    lab.east.await_count(&table.name, 30_000).await;
    let unsafe_stop = console.run("safe-to-stop east_1 --cluster east").await;
    assert!(unsafe_stop.code == 3 && unsafe_stop.finding_codes().contains(&"stop.peer_behind"), "{unsafe_stop:?}");
    let job = start(&console, "restart east_1 --by stops").await;
    // A probe may reach the peer first, and halt the job for its short answer.
    eventually("the job names the peer's lag", async || {
        let code = console.job(&job).await["findings"][0]["code"].clone();
        if code == "stop.peer_behind" || code == "answers.harmed" { Ok(()) } else { Err(code) }
    })
    .await;
    assert!(!is_held(&lab, "Server_east_1").await && session(&lab, "Server_east_1").await == peer);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn kubernetes_evicts_within_its_budget_and_a_hook_covers_a_drain() {
    let lab = Lab::alone().await;
    let pods: Value = serde_json::from_str(lab.run("kubernetes").await.lines().last().unwrap()).unwrap();
    let servers: [String; 2] = serde_json::from_value(pods["servers"].clone()).unwrap();
    let table = with_a_backlog(&lab, &lab.east, "8 9").await;
    let access = ["url", "ca_file", "token_file", "namespace"].map(|key| format!("{key} = {}\n", pods[key])).concat();
    let console = console_with(&lab, &format!("[restarters.pods.kubernetes]\n{access}")).await;
    let no_pod = console.run("restart east_1 --cluster east --by pods").await;
    assert!(no_pod.code == 3 && no_pod.finding_codes().contains(&"restart.pod"), "{no_pod:?}");

    let work = async {
        let before = [session(&lab, &servers[0]).await, session(&lab, &servers[1]).await];
        lab.run("kubernetes --budget 0").await;
        let job = start(&console, &format!("restart {} --by pods", servers[0])).await;
        await_ask(&console, &job, "restart.budget").await;
        // The hook of a pod that the job evicts has nothing left to do.
        assert_eq!(console.run(&format!("pre-stop {} --cluster east", servers[0])).await.code, 0);
        assert_eq!(console.own_jobs().await, [job.as_str()]);
        assert_eq!(session(&lab, &servers[0]).await, before[0]);
        lab.run("kubernetes --budget 1").await;
        let job = console.await_state(&job, "verified").await;
        let turn = &job["detail"]["turns"][&servers[0]];
        assert!(turn["old"]["pod"].is_string() && turn["new"]["pod"] != turn["old"]["pod"], "{turn}");
        assert_ne!(session(&lab, &servers[0]).await, before[0]);

        let pod = servers[1].split(['_', '.']).nth(1).unwrap();
        let hook = console.run(&format!("pre-stop {pod} --cluster east")).await;
        assert!(hook.code == 0 && is_held(&lab, &servers[1]).await, "{hook:?}");
        lab.run(&format!("restart {}", servers[1])).await;
        console.await_state(hook.id(), "verified").await;
        assert!(!is_held(&lab, &servers[1]).await && session(&lab, &servers[1]).await != before[1]);
    };
    lab.east.with_complete_queries(&table.name, Box::pin(work)).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn two_servers_retire_together_and_a_cancelled_retirement_gives_their_tags_back() {
    let lab = Lab::alone().await;
    tokio::join!(lab.run("server east 5"), lab.run("server east 6"));
    let table = lab.sample_on("5 6", "hybrid", 300, "--days 3 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    let too_few = console.run("retire east_5 east_6 --cluster east").await;
    assert_eq!(too_few.code, 3, "{too_few:?}");
    lab.retag(&table, "1 2 5 6").await;
    let tags = async || lab.east.get("/instances/Server_east_6").await["tags"].to_string();

    let work = async {
        let plan = console.run("retire east_5 east_6 --cluster east").await;
        let mut replicas = 0;
        for half in ["OFFLINE", "REALTIME"] {
            replicas += lab.east.settled_replicas(&table.name, half).await.values().sum::<usize>();
        }
        assert_eq!(plan.json["detail"]["adds"], replicas, "each replica moves once: {plan:?}");
        let job = console.start(plan.id()).await;
        await_ask(&console, &job, "retire.stop").await;
        assert!(!tags().await.contains(&table.name));
        console.run(&format!("jobs {job} --cancel")).await;
        let given = console.run(&format!("jobs {job} --remedy give_tags_back")).await;
        assert!(given.code == 0 && tags().await.contains(&table.name), "{given:?}");

        let job = start(&console, "retire east_5 east_6").await;
        await_ask(&console, &job, "retire.stop").await;
        tokio::join!(lab.run("stop Server_east_5"), lab.run("stop Server_east_6"));
        console.await_state(&job, "verified").await;
    };
    // A consuming segment that moves lacks rows until it has been read again, as in any rebalance.
    lab.east.with_complete_queries(&format!("{table}_OFFLINE"), Box::pin(work)).await;
    let listed = lab.east.get("/instances").await.to_string();
    assert!(!listed.contains("east_5") && !listed.contains("east_6"), "{listed}");
    assert_eq!(Vec::from_iter(lab.east.settled_replicas(&table.name, "OFFLINE").await.into_keys()), ["1", "2"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_stop_is_not_called_safe_while_offsets_cannot_be_read() {
    let lab = Lab::shared().await;
    let table = only_consuming(&lab, &lab.east, "1 4", 100).await;
    let controller = Proxy::before(&lab.east.controller).await;
    let console = Console::empty().await;
    console.add(&format!("east --controller {} --zookeeper {}", controller.url, lab.zookeeper)).await;
    let offsets = format!("{table}_REALTIME/consumingSegmentsInfo");
    controller.disturb(move |call| if call.contains(&offsets) { Fault::Drop } else { Fault::None });
    let run = console.run("safe-to-stop east_4 --cluster east").await;
    assert!(run.code == 3 && run.json.to_string().contains("a peer may be behind"), "{run:?}");
}

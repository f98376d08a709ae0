//! Filling one server with 2 GB of archives: by Decant, by `curl | tar`, and by Pinot's own predownload.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use zookeeper_client::Client;

use crate::{
    archives::{Archives, CURL, flush, lab, post, shell},
    report::{Report, get, middle},
    throttle,
};

const MEGABYTES_A_SECOND: f64 = 50.0;
const RUNS: usize = 3;
const SERVER: &str = "Server_east_1";

struct Site<'a> {
    controller: &'a str,
    zookeeper: Client,
    /// The server's data directory.
    data: PathBuf,
    health: String,
    archives: Archives,
}

impl Site<'_> {
    async fn fill(&self) -> Result<()> {
        let broker = json!({"host": "127.0.0.1", "port": 1, "type": "BROKER", "tags": ["DefaultTenant_BROKER"]});
        post(&format!("{}/instances", self.controller), &broker).await?;
        self.archives.create_table(self.controller, "seed").await?;
        self.archives.upload(self.controller, "seed", 2).await
    }

    /// Kills the server, and ends its session as ZooKeeper would 30 s later.
    async fn stop(&self) -> Result<()> {
        lab(&["kill", "east-server1"]).await?;
        self.zookeeper.delete(&format!("/LIVEINSTANCES/{SERVER}"), None).await?;
        while self.online().await? > 0 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    async fn online(&self) -> Result<usize> {
        self.in_state("ONLINE").await
    }

    async fn in_state(&self, state: &str) -> Result<usize> {
        match self.zookeeper.get_data("/EXTERNALVIEW/seed_OFFLINE").await {
            Err(zookeeper_client::Error::NoNode) => Ok(0),
            view => Ok(String::from_utf8(view?.0)?.matches(&format!("\"{state}\"")).count()),
        }
    }

    /// Every run starts with no data and no write pending.
    async fn empty(&self) -> Result<()> {
        fs::remove_dir_all(&self.data)?;
        fs::create_dir(&self.data)?;
        flush().await
    }

    fn check_filled(&self) -> Result<()> {
        let is_there = |name: &String| self.data.join(format!("seed_OFFLINE/{name}/v3/columns.psf")).exists();
        ensure!(self.archives.names.iter().all(is_there), "Some segment is missing.");
        Ok(())
    }

    /// As `launch`, and then it is stopped again.
    async fn start(&self) -> Result<f64> {
        let seconds = self.launch().await?;
        self.stop().await.map(|()| seconds)
    }

    /// The seconds from launch until it is ready with every segment.
    async fn launch(&self) -> Result<f64> {
        flush().await?;
        let began = Instant::now();
        let ready = async {
            while self.online().await? < self.archives.names.len() || get(&self.health).await.is_err() {
                ensure!(self.in_state("ERROR").await? == 0, "The server cannot load a segment.");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(began.elapsed().as_secs_f64())
        };
        let (_, seconds) = tokio::try_join!(lab(&["start", "east-server1"]), ready)?;
        self.check_filled().map(|()| seconds)
    }

    /// The seconds, and the peak megabytes.
    async fn predownload(&self) -> Result<(f64, f64)> {
        self.empty().await?;
        let mut command = Command::new(std::env::var("DECANT_BIN")?);
        command
            .args(["predownload", "--instance", SERVER, "--controller", self.controller, "--data-dir"])
            .arg(&self.data);
        let began = Instant::now();
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut peak = 0.0;
        let process = child.id().context("it ended at once")?;
        while tokio::time::timeout(Duration::from_millis(50), child.wait()).await.is_err() {
            peak = crate::console::peak_megabytes(process).unwrap_or(peak);
        }
        ensure!(child.wait().await?.success(), "The predownload failed.");
        flush().await?;
        self.check_filled().map(|()| (began.elapsed().as_secs_f64(), peak))
    }

    /// Pinot's own predownload and Decant's take turns at filling a successor, since Pinot's needs the old server alive.
    async fn beside_pinot(&mut self) -> Result<[f64; 2]> {
        self.launch().await?;
        let command: Vec<String> = serde_json::from_slice(&lab(&["predownload", "east", "1"]).await?)?;
        let successor = self.data.ancestors().nth(2).context("no cluster")?.join("server1-1/index");
        fs::create_dir_all(&successor)?;
        let own = std::mem::replace(&mut self.data, successor);
        let (mut pinots, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            pinots.push(self.pinots_predownload(&command).await?);
            ours.push(self.predownload().await?.0);
        }
        self.empty().await?;
        self.data = own;
        self.stop().await.map(|()| [pinots, ours].map(middle))
    }

    /// It syncs nothing itself, so both are timed to the end of a sync.
    async fn pinots_predownload(&self, command: &[String]) -> Result<f64> {
        self.empty().await?;
        let began = Instant::now();
        let output = Command::new(&command[0]).args(&command[1..]).output().await?;
        ensure!(output.status.success(), "Pinot's predownload failed: {}", String::from_utf8_lossy(&output.stdout));
        flush().await?;
        self.check_filled().map(|()| began.elapsed().as_secs_f64())
    }

    async fn curl_and_tar(&self) -> Result<f64> {
        self.empty().await?;
        let table = self.data.join("seed_OFFLINE");
        let parallel = (2 * std::thread::available_parallelism()?.get()).clamp(4, 16);
        fs::create_dir(&table)?;
        let each = format!("{CURL} {}/segments/seed/{{}} | tar -xz", self.controller);
        let began = Instant::now();
        shell(&self.archives.for_each(parallel, &each), &table).await?;
        self.check_filled().map(|()| began.elapsed().as_secs_f64())
    }

    async fn slow_the_deep_store(&self) -> Result<()> {
        let upstream = self.controller.trim_start_matches("http://");
        let slow = throttle::before(upstream, MEGABYTES_A_SECOND * 1e6).await?;
        for path in self.archives.names.iter().map(|name| format!("/PROPERTYSTORE/SEGMENTS/seed_OFFLINE/{name}")) {
            let record = String::from_utf8(self.zookeeper.get_data(&path).await?.0)?;
            ensure!(record.contains(upstream), "{path} names another deep store.");
            self.zookeeper.set_data(&path, record.replace(upstream, &slow).as_bytes(), None).await?;
        }
        Ok(())
    }
}

pub async fn run(zookeeper: &str, controller: &str, report: &mut Report) -> Result<()> {
    lab(&["server", "east", "1"]).await?;
    let status: Value = serde_json::from_slice(&lab(&["status"]).await?)?;
    let instance: Value = serde_json::from_slice(&get(&format!("{controller}/instances/{SERVER}")).await?)?;
    let mut site = Site {
        controller,
        zookeeper: Client::connector()
            .with_session_timeout(Duration::from_secs(60))
            .connect(&format!("{zookeeper}/east"))
            .await?,
        data: Path::new(status["home"].as_str().context("no lab")?).join("east/server1/index"),
        health: format!("http://127.0.0.1:{}/health/readiness", instance["adminPort"]),
        archives: Archives::build(0).await?,
    };
    site.stop().await?;
    site.fill().await?;
    let [mut ours, mut peaks, mut shell, mut empty, mut plain, mut prefilled] = [(); 6].map(|()| Vec::new());
    let is_complete = ["PINOT_HOME", "PINOT_CLASSPATH"].into_iter().any(|name| std::env::var_os(name).is_some());
    let beside_pinot = if is_complete { Some(site.beside_pinot().await?) } else { None };
    for round in 1..=RUNS {
        eprintln!("Measuring, round {round} of {RUNS}");
        shell.push(site.curl_and_tar().await?);
        site.empty().await?;
        empty.push(site.start().await?);
        plain.push(site.start().await?);
        let (seconds, peak) = site.predownload().await?;
        ours.push(seconds);
        peaks.push(peak);
        prefilled.push(site.start().await?);
    }
    site.slow_the_deep_store().await?;
    site.empty().await?;
    let slow_empty = site.start().await?;
    let (slow_fetch, _) = site.predownload().await?;
    let slow_prefilled = site.start().await?;

    let peak = peaks.into_iter().fold(0.0, f64::max);
    let [ours, shell, empty, plain, prefilled] = [ours, shell, empty, plain, prefilled].map(middle);
    println!("\n{}", site.archives.describe());
    report.note("decant predownload", format!("{ours:.1} s"));
    report.check(
        "Parallel curl | tar",
        format!("{shell:.1} s, {:.2} times as long", shell / ours),
        "at least 1",
        shell >= ours,
    );
    match beside_pinot {
        Some([pinots, ours]) => {
            let found = format!("{pinots:.1} s to {ours:.1} s, {:.2} times as long", pinots / ours);
            report.check("Pinot's predownload, in turns with Decant's", found, "at least 2", pinots >= 2.0 * ours);
        }
        None => report.note("Pinot's predownload", "NOT RUN: it needs a complete Pinot".to_owned()),
    }
    report.check("Peak memory", format!("{peak:.0} MB"), "under 100 MB", peak < 100.0);
    println!("\nFrom launch to ready, once the old session has gone");
    report.note("A plain restart", format!("{plain:.1} s"));
    let mut beside_plain = |what: &str, seconds: f64| {
        report.check(
            what,
            format!("{seconds:.1} s, {:+.0}%", 100.0 * (seconds / plain - 1.0)),
            "within 20%",
            seconds <= 1.2 * plain,
        )
    };
    beside_plain("Predownloaded, deep store on loopback", prefilled);
    beside_plain(
        &format!("Predownloaded in {slow_fetch:.0} s, deep store at {MEGABYTES_A_SECOND} MB/s"),
        slow_prefilled,
    );
    report.note("Empty, deep store on loopback", format!("{empty:.1} s"));
    report.note(&format!("Empty, deep store at {MEGABYTES_A_SECOND} MB/s"), format!("{slow_empty:.1} s"));
    Ok(())
}

//! `decant serve` as a real process, driven through the command line and the API.

use std::{
    collections::BTreeMap,
    fmt, fs,
    io::Seek,
    path::{Path, PathBuf},
    process::Stdio,
};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{Lab, eventually, failure_folder, http, project, released_binary};

pub struct Console {
    pub url: String,
    /// Before `folder`, so that it is dropped while the log is still there.
    _log: KeptOnFailure,
    /// Holds the data directory and the log.
    pub folder: tempfile::TempDir,
    /// What calls sign in with: the key of the running process, and from the first account on an API token.
    pub token: String,
    /// Until then, commands are left to find the key by themselves.
    has_accounts: bool,
    process: Child,
    launch: Launch,
    store: Option<tempfile::TempDir>,
}

/// How a console's processes are started.
struct Launch {
    binary: PathBuf,
    variables: BTreeMap<String, String>,
    open_files: Option<u32>,
}

/// A console's data, as a kill at one moment would have left it.
pub struct Snapshot(tempfile::TempDir);

/// A log that is copied to the test's failure folder if the test fails.
struct KeptOnFailure(PathBuf);

impl Drop for KeptOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let console = self.0.parent().and_then(|folder| folder.file_name()).unwrap_or_default();
            let kept = failure_folder().join(format!("console{}.log", console.display()));
            _ = fs::create_dir_all(failure_folder()).and_then(|()| fs::copy(&self.0, kept));
        }
    }
}

/// A finished command.
pub struct Run {
    pub code: i32,
    pub json: Value,
    pub stderr: String,
}

/// JSON on one line, since a derived form of it takes thousands.
impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}: {}\n{}", self.code, self.json, self.stderr)
    }
}

impl Run {
    /// Runs a command with `--json`.
    pub async fn of(command: &mut Command) -> Self {
        let mut said = tempfile::tempfile().unwrap();
        let child = command.arg("--json").stdout(Stdio::piped()).stderr(said.try_clone().unwrap()).spawn().unwrap();
        let output = tokio::time::timeout(crate::PATIENCE * 3 / 2, child.wait_with_output()).await;
        let stderr = said.rewind().and_then(|()| std::io::read_to_string(said)).unwrap();
        let output = output.unwrap_or_else(|_| panic!("the command does not end: {stderr}")).unwrap();
        let json = serde_json::from_slice(&output.stdout).unwrap_or(Value::Null);
        Self { code: output.status.code().unwrap(), json, stderr }
    }
    pub fn finding_codes(&self) -> Vec<&str> {
        self.json["findings"].as_array().into_iter().flatten().filter_map(|finding| finding["code"].as_str()).collect()
    }

    pub fn id(&self) -> &str {
        self.json["id"].as_str().unwrap_or_else(|| panic!("no id in {self:#?}"))
    }

    /// The receipt's check of this name.
    pub fn check(&self, name: &str) -> &Value {
        let mut checks = self.json["receipt"]["checks"].as_array().into_iter().flatten();
        checks.find(|check| check["name"] == name).unwrap_or_else(|| panic!("no check {name} in {:#}", self.json))
    }

    #[track_caller]
    pub fn verified(self) -> Self {
        assert_eq!((self.code, self.json["state"].as_str()), (0, Some("verified")), "{self:?}");
        self
    }
}

fn built_binary() -> PathBuf {
    std::env::var_os("DECANT_BIN").map_or(project().join("target/debug/decant"), PathBuf::from)
}

pub fn decant() -> Command {
    command_of(&built_binary())
}

fn command_of(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

async fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-Rp").arg(from.join(".")).arg(to).status().await.unwrap().success());
}

impl Launch {
    fn command(&self) -> Command {
        let Some(most) = self.open_files else { return command_of(&self.binary) };
        let mut shell = command_of(Path::new("sh"));
        shell.args(["-c", &format!("ulimit -n {most} && exec \"$@\""), "sh"]).arg(&self.binary);
        shell
    }

    /// Returns the process, its URL, and its key if it printed one.
    async fn serve(&self, folder: &Path) -> (Child, String, Option<String>) {
        let log = fs::File::options().create(true).append(true).open(folder.join("log")).unwrap();
        let mut command = self.command();
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--data"])
            .arg(folder)
            .envs(&self.variables)
            .env("LAB_READER_PASSWORD", "lab-reader-password");
        let mut process =
            command.stdout(Stdio::piped()).stderr(log).spawn().expect("decant is built; `./x test live` builds it");
        // Both lines come in one write.
        let mut output = BufReader::new(process.stdout.as_mut().unwrap());
        let printed = String::from_utf8_lossy(output.fill_buf().await.unwrap()).into_owned();
        let url = printed.split_whitespace().find(|word| word.starts_with("http")).expect("decant serve starts");
        let key = printed.split_once("?key=").map(|(_, key)| key.trim().to_owned());
        (process, url.to_owned(), key)
    }
}

impl Console {
    pub async fn empty() -> Self {
        Self::with(BTreeMap::new()).await
    }

    /// With these in its environment.
    pub async fn with(variables: BTreeMap<String, String>) -> Self {
        Self::launch(Launch { binary: built_binary(), variables, open_files: None }).await
    }

    /// With this text as its file of settings.
    pub async fn with_settings(toml: &str) -> Self {
        let mut console = Self::empty().await;
        let file = console.folder.path().join("decant.toml");
        fs::write(&file, toml).unwrap();
        console.launch.variables.insert("DECANT_CONFIG".to_owned(), file.display().to_string());
        console.kill_and_restart(|| ()).await;
        console
    }

    /// With an empty directory as the store `vault`.
    pub async fn with_store() -> Self {
        let store = tempfile::tempdir().unwrap();
        let console =
            Self::with([("DECANT_STORES__VAULT__URL".to_owned(), store.path().display().to_string())].into()).await;
        Self { store: Some(store), ..console }
    }

    pub fn store(&self) -> &Path {
        self.store.as_ref().expect("the console has a store").path()
    }

    /// Under `ulimit -n`.
    pub async fn with_open_files(most: u32, variables: BTreeMap<String, String>) -> Self {
        Self::launch(Launch { binary: built_binary(), variables, open_files: Some(most) }).await
    }

    /// The last release's console, which that release's commands drive too.
    pub async fn released() -> Self {
        Self::launch(Launch { binary: released_binary(), variables: BTreeMap::new(), open_files: None }).await
    }

    async fn launch(launch: Launch) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (process, url, key) = launch.serve(folder.path()).await;
        Self {
            url,
            _log: KeptOnFailure(folder.path().join("log")),
            folder,
            token: key.unwrap_or_default(),
            has_accounts: false,
            process,
            launch,
            store: None,
        }
    }

    async fn serve_again(&mut self) {
        let key;
        (self.process, self.url, key) = self.launch.serve(self.folder.path()).await;
        if let Some(key) = key {
            self.token = key;
        }
    }

    /// Adds an account, which turns sign-in on, and returns its API token. Later calls are made as the first, an admin.
    pub async fn account(&mut self, name: &str, role: &str) -> String {
        let data = format!("--data {}", self.folder.path().display());
        let add = if !self.has_accounts {
            format!("data admin {name} {data}")
        } else {
            format!("user add {name} --role {role}")
        };
        let added = self.run(&add).await;
        let made = self.run(&format!("data token {name} test {data}")).await;
        let token = made.json["token"].as_str().unwrap_or_else(|| panic!("{added:#?} {made:#?}")).to_owned();
        if !self.has_accounts {
            self.has_accounts = true;
            self.token = token.clone();
        }
        token
    }

    /// Sends SIGTERM, and starts a new process on the same data. Returns whether the old one ended well.
    pub async fn terminate_and_restart(&mut self) -> bool {
        self.signal("-TERM").await;
        let ended = tokio::time::timeout(crate::PATIENCE, self.process.wait()).await.unwrap().unwrap();
        self.serve_again().await;
        ended.success()
    }

    /// With east and west registered.
    pub async fn on(lab: &Lab) -> Self {
        Self::between(&lab.east.controller, &lab.west.controller).await
    }

    /// With east registered as `east`, through ZooKeeper.
    pub async fn watching(lab: &Lab) -> Self {
        let console = Self::empty().await;
        console.add(&format!("east --controller {} --zookeeper {}", lab.east.controller, lab.zookeeper)).await;
        console
    }

    pub async fn add(&self, arguments: &str) {
        let added = self.run(&format!("cluster add {arguments}")).await;
        assert_eq!(added.code, 0, "{added:#?}");
    }

    pub async fn add_lab(&self, lab: &Lab) {
        self.add(&format!("east --controller {}", lab.east.controller)).await;
        self.add(&format!("west --controller {}", lab.west.controller)).await;
    }

    pub async fn between(east: &str, west: &str) -> Self {
        let console = Self::empty().await;
        for (name, controller) in [("east", east), ("west", west)] {
            console.add(&format!("{name} --controller {controller}")).await;
        }
        console
    }

    /// Sends SIGKILL, and starts a new process on the same data.
    pub async fn kill_and_restart(&mut self, meanwhile: impl FnOnce()) {
        self.restart_after(async { meanwhile() }).await;
    }

    pub async fn restart_after(&mut self, meanwhile: impl Future<Output = ()>) {
        self.process.kill().await.unwrap();
        meanwhile.await;
        self.serve_again().await;
    }

    /// Starts the built binary on the same data.
    pub async fn upgrade(&mut self) {
        self.launch.binary = built_binary();
        self.terminate_and_restart().await;
    }

    async fn signal(&self, signal: &str) {
        Command::new("kill").arg(signal).arg(self.process.id().unwrap().to_string()).status().await.unwrap();
    }

    pub async fn snapshot(&self) -> Snapshot {
        let copy = tempfile::tempdir().unwrap();
        self.signal("-STOP").await;
        copy_folder(self.folder.path(), copy.path()).await;
        self.signal("-CONT").await;
        fs::remove_file(copy.path().join("log")).unwrap();
        Snapshot(copy)
    }

    /// Sends SIGKILL, and starts a new process on the snapshot's data.
    pub async fn restart_from(&mut self, snapshot: &Snapshot) {
        let folder = self.folder.path().to_owned();
        let go_back = async {
            for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != "log") {
                fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).unwrap();
            }
            copy_folder(snapshot.0.path(), &folder).await;
        };
        self.restart_after(go_back).await;
    }

    /// Runs a command with `--json`.
    pub async fn run(&self, arguments: &str) -> Run {
        self.run_as(if self.has_accounts { &self.token } else { "" }, arguments).await
    }

    pub async fn run_as(&self, token: &str, arguments: &str) -> Run {
        Run::of(
            command_of(&self.launch.binary)
                .env("DECANT_URL", &self.url)
                .env("DECANT_TOKEN", token)
                .args(arguments.split_whitespace()),
        )
        .await
    }

    /// `decant copy` from east to west's own tenant.
    pub async fn copy(&self, table: &str, options: &str) -> Run {
        self.run(&format!("copy {table} --from east --to west --broker-tenant shop --server-tenant shop {options}"))
            .await
    }

    /// Waits for a job's end, after these options of `decant jobs`.
    pub async fn follow(&self, job: &str, options: &str) -> Run {
        self.run(&format!("jobs {job} --follow {options}")).await
    }

    /// `decant rebalance` on east.
    pub async fn rebalance(&self, arguments: &str) -> Run {
        self.run(&format!("rebalance {arguments} --cluster east")).await
    }

    /// Writes JSON to a file as Notepad would, and returns its path.
    pub fn file(&self, name: &str, json: &Value) -> String {
        let path = self.folder.path().join(name);
        let text = format!("\u{feff}{json:#}").replace('\n', "\r\n");
        fs::write(&path, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
        path.display().to_string()
    }

    /// `decant tiers` on east, with this policy.
    pub async fn tiers(&self, table: &str, policy: Value, options: &str) -> Run {
        self.run(&format!("tiers {table} --cluster east --policy {} {options}", self.file("policy.json", &policy)))
            .await
    }

    /// `decant refresh` on east, with what `edit` makes of the config and the schema that Decant last saw.
    pub async fn refresh(&self, table: &str, options: &str, edit: impl FnOnce(&mut Value, &mut Value)) -> Run {
        let path = format!("/clusters/east/tables/{table}/versions");
        let saved = async || Some(self.get(&path).await[0]["definition"].clone()).filter(Value::is_object).ok_or(());
        let mut saved = eventually("a version is recorded", saved).await;
        let mut schema = saved["schema"].take();
        edit(saved["configs"].as_object_mut().unwrap().values_mut().next().unwrap(), &mut schema);
        let config = self.file("config.json", &saved["configs"]);
        let schema = self.file("schema.json", &schema);
        self.run(&format!("refresh {table} --cluster east --config {config} --schema {schema} {options}")).await
    }

    /// A request for any of the console's paths, with `token`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let reply = self.request(Method::POST, &format!("/api/v1{path}")).json(&body).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap())
    }

    /// Starts a plan without waiting for it, and returns the job's id.
    pub async fn start(&self, plan: &str) -> String {
        let (status, job) = self.post(&format!("/plans/{plan}/start"), json!({"accept_warnings": true})).await;
        assert_eq!(status, 200, "{job}");
        job["id"].as_str().unwrap().to_owned()
    }

    pub async fn text(&self, path: &str) -> String {
        self.request(Method::GET, path).send().await.unwrap().text().await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("/api/v1{path}")).await).unwrap()
    }

    /// Waits until the answer at `path` has this value at this JSON pointer, and returns the answer.
    pub async fn await_value(&self, path: &str, pointer: &str, wanted: Value) -> Value {
        eventually(&format!("{path} has {wanted} at {pointer}"), async || match self.get(path).await {
            answer if answer.pointer(pointer) == Some(&wanted) => Ok(answer),
            answer => Err(answer.to_string()),
        })
        .await
    }

    pub async fn job(&self, id: &str) -> Value {
        self.get(&format!("/jobs/{id}")).await
    }

    /// The ids in `decant jobs`, without the rebalances of other tests, which every console picks up.
    pub async fn own_jobs(&self) -> Vec<String> {
        let jobs = self.run("jobs").await.json;
        let started_here = jobs.as_array().unwrap().iter().filter(|job| job["started_by"]["door"] != "pinot");
        started_here.map(|job| job["id"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn await_state(&self, id: &str, state: &str) -> Value {
        self.await_value(&format!("/jobs/{id}"), "/state", state.into()).await
    }

    /// Whether the database, the log or any other file of the console holds this text.
    pub fn has_on_disk(&self, text: &str) -> bool {
        let files = fs::read_dir(self.folder.path()).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}

//! A test's turn at the lab, at whose end everything that the test made is removed.

use std::{process::Stdio, time::Duration};

use tokio::{
    process::Command,
    sync::{Semaphore, SemaphorePermit},
};

use crate::{failure_folder, project, test_name};

/// All tests start at once, and wait here. They mostly wait for Pinot, so more can run than there are cores.
static SEATS: Semaphore = Semaphore::const_new(AT_ONCE as usize);
const AT_ONCE: u32 = 5;

pub(crate) struct Turn {
    /// What the lab files the test's tables and tags under.
    owner: String,
    is_alone: bool,
    _seats: SemaphorePermit<'static>,
}

impl Turn {
    pub async fn shared() -> Self {
        Self::take(1).await
    }

    pub async fn alone() -> Self {
        // Queueing behind the others keeps it from holding them up while it waits for the lab to empty.
        tokio::time::sleep(Duration::from_secs(2)).await;
        Self::take(AT_ONCE).await
    }

    async fn take(seats: u32) -> Self {
        let owner = format!("{} {}", std::process::id(), test_name());
        Self { owner, is_alone: seats == AT_ONCE, _seats: SEATS.acquire_many(seats).await.unwrap() }
    }

    /// `./x lab` with these arguments.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new("python3");
        command.env("PYTHONPATH", project().join("tests")).env("DECANT_LAB_OWNER", &self.owner);
        command.args(["-m", "lab"]).args(arguments.split_whitespace());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut release = self.command("release").into_std();
        if std::thread::panicking() {
            eprintln!("The logs of this failure are in {}", failure_folder().display());
            release.arg("--failed").arg(failure_folder());
        }
        if self.is_alone {
            release.arg("--mend");
        }
        let output = release.output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        // A second panic would abort every test.
        assert!(output.status.success() || std::thread::panicking(), "The lab could not remove what this test made.");
    }
}

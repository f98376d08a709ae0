//! Runs a restarter's command. It outlives Decant, since a restart that is cut off leaves an instance down.

use std::{
    fs::{self, File, TryLockError},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::Stdio,
};

use decant_plan::secrets::mask_text;

use crate::{Error, Result};

/// Any other variable may hold a secret: Decant's key, a cluster's password or a store's credentials.
const PASSED_ON: [&str; 7] = ["PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "SSH_AUTH_SOCK"];
const END_OF_OUTPUT: u64 = 4096;
const LONGEST_LINE: usize = 300;

/// One job's restart of one instance.
pub(crate) struct Call<'a> {
    pub command: &'a [String],
    pub cluster: &'a str,
    pub job: &'a str,
    pub instance: &'a str,
    /// Decant's data directory.
    pub data: &'a Path,
}

impl Call<'_> {
    /// It takes the command's error output, and stays locked for as long as the command has it open.
    fn output(&self) -> PathBuf {
        let instance = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, self.instance.as_bytes());
        self.data.join("restarts").join(format!("{}-{}", self.job, hex::encode(&instance.as_ref()[..8])))
    }

    /// Whether it was started, and nobody has seen its end.
    pub fn is_unsettled(&self) -> bool {
        self.output().exists()
    }

    /// Also if an earlier process of Decant has started it.
    pub fn is_running(&self) -> bool {
        File::open(self.output()).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    pub fn forget(&self) {
        _ = fs::remove_file(self.output());
    }

    pub async fn run(&self) -> Result<()> {
        let [program, arguments @ ..] = self.command else { return Err(Error::Failed("It is empty.".to_owned())) };
        // Whoever starts an instance chooses its id.
        if self.instance.starts_with('-') {
            return Err(Error::Failed("The command would take that id for an option.".to_owned()));
        }
        self.forget();
        fs::create_dir_all(self.data.join("restarts"))?;
        let mut output = File::create_new(self.output())?;
        output.lock()?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).arg(self.instance).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(output.try_clone()?);
        command.env_clear().envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("DECANT_RESTART_CLUSTER", self.cluster).env("DECANT_RESTART_JOB", self.job);
        let status = command.status().await;
        self.forget();
        match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => {
                let ended = format!("The command ended with {status}. {}", last_line(&mut output)?);
                Err(Error::Failed(ended.trim_end().to_owned()))
            }
            Err(error) => Err(Error::Failed(format!("{program} cannot be run: {error}."))),
        }
    }
}

fn last_line(output: &mut File) -> Result<String> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(END_OF_OUTPUT)))?;
    let mut end = Vec::new();
    output.take(END_OF_OUTPUT).read_to_end(&mut end)?;
    let text = mask_text(&String::from_utf8_lossy(&end));
    Ok(text.trim().lines().last().unwrap_or_default().chars().take(LONGEST_LINE).collect())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn shell(script: &str) -> Vec<String> {
        ["sh", "-c", script, "sh"].map(str::to_owned).into()
    }

    fn call<'a>(command: &'a [String], instance: &'a str, data: &'a Path) -> Call<'a> {
        Call { command, cluster: "east", job: "1", instance, data }
    }

    #[tokio::test]
    async fn an_id_stays_one_argument_and_a_failure_tells_its_last_line_without_secrets() {
        let data = tempfile::tempdir().unwrap();
        let command = shell(r#"echo first >&2; echo "$# $1 $DECANT_RESTART_CLUSTER password=hunter2" >&2; exit 3"#);
        let error = call(&command, "a; $(b) /c", data.path()).run().await.unwrap_err().to_string();
        assert!(error.contains("3. 1 a; $(b) /c east") && !error.contains("hunter2"), "{error}");
        call(&shell(r#"[ -z "$CARGO_PKG_NAME" ]"#), "a", data.path())
            .run()
            .await
            .expect("it inherits no other variable");
        assert!(call(&shell("true"), "--all", data.path()).run().await.is_err());
        assert_eq!(fs::read_dir(data.path().join("restarts")).unwrap().count(), 0);
    }

    #[tokio::test]
    async fn a_command_that_nobody_awaits_goes_on_and_is_known_to() {
        let data = tempfile::tempdir().unwrap();
        let gate = data.path().join("gate");
        let command = shell(r#"until [ -e "$1" ]; do sleep 0.05; done; rm "$1""#);
        let call = call(&command, gate.to_str().unwrap(), data.path());
        assert!(tokio::time::timeout(Duration::from_millis(100), call.run()).await.is_err());
        assert!(call.is_running());
        fs::write(&gate, "").unwrap();
        while call.is_running() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        assert!(!gate.exists());
    }
}

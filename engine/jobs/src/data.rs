//! The data directory: who has it, its backup and its restore.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::{
    Accounts, Action, Caller, Channel, Error, JobFilter, JobState, Result, now,
    store::Store,
    team::audit::NO_CLUSTER,
    vault::{KEY_FILE, Vault},
};

const DATABASE: &str = "decant.sqlite";
pub(crate) const PAUSED_BY_RESTORE: &str = "It was open when the backup was made, and may have gone further since. Look at the cluster, then resume or cancel it.";

pub struct DataDirectory(PathBuf);

#[derive(Debug, Serialize)]
pub struct Restored {
    /// The jobs that were open in the backup.
    pub paused: Vec<String>,
    /// Where the database that was replaced is now.
    pub previous: Option<PathBuf>,
    /// Otherwise clusters' credentials must be entered again, and stored plans cannot start.
    pub key_fits: bool,
}

impl DataDirectory {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join(DATABASE)
    }

    /// Two processes on one directory would both resume its jobs.
    pub(crate) fn claim(&self) -> Result<File> {
        let data = self.0.display();
        let unusable =
            |error| Error::Invalid(format!("{data} cannot be used for data: {error}. Choose another with --data."));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(unusable)?;
        let lock = File::create(self.0.join("lock")).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(_) => {
                Err(Error::Blocked(format!("Another Decant is using {data}. Stop it, or choose another with --data.")))
            }
        }
    }

    pub fn exists(&self) -> bool {
        self.database().exists()
    }

    /// It works beside a running console, whose database it does not migrate.
    pub async fn accounts(&self) -> Result<Accounts> {
        let store = match self.claim() {
            Ok(_sole_owner) => Store::open(&self.database()).await?,
            Err(Error::Blocked(_)) => Store::open_as_it_is(&self.database()).await?,
            Err(error) => return Err(error),
        };
        Ok(Accounts::new(store, crate::Changes::new()))
    }

    /// It works beside a running console. The file appears whole or not at all, and replaces none.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        if !self.exists() {
            return Err(Error::NotFound(format!(
                "{} holds no database. Name the directory with --data.",
                self.0.display()
            )));
        }
        let unwritable = |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                Error::Invalid(format!("{} exists already. Choose a new name.", file.display()))
            }
            kind => Error::Invalid(format!("{} cannot be written: {kind}.", file.display())),
        };
        let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        let new = NamedTempFile::new_in(folder).map_err(unwritable)?;
        let store = Store::open_as_it_is(&self.database()).await?;
        store.copy_into(new.path()).await?;
        store.close().await;
        new.as_file().sync_all()?;
        new.persist_noclobber(file).map(drop).map_err(|failure| unwritable(failure.error))
    }

    /// Nothing is replaced unless the backup is whole and this release can read it.
    pub async fn restore(&self, backup: &Path, secret_key: Option<&str>) -> Result<Restored> {
        let unfit =
            |why: &dyn std::fmt::Display| Error::Invalid(format!("{} cannot be restored. {why}", backup.display()));
        let mut source = File::open(backup).map_err(|error| unfit(&error))?;
        let _sole_owner = self.claim()?;
        let staging = tempfile::tempdir_in(&self.0)?;
        let staged = staging.path().join(DATABASE);
        io::copy(&mut source, &mut File::create(&staged)?).map_err(|error| unfit(&error))?;
        let examined = async {
            let store = Store::open_as_it_is(&staged).await?;
            let verdict = store.require_intact().await;
            store.close().await;
            verdict
        };
        examined.await.map_err(|_| unfit(&"It is damaged, or not a backup of Decant. Choose another."))?;
        let store = Store::open(&staged).await.map_err(|error| unfit(&error))?;
        let paused = make_safe(&store).await?;
        let key_fits = self.key_fits(&store, secret_key).await?;
        store.close().await;

        let previous = self.set_aside()?;
        fs::rename(staged, self.database())?;
        File::open(&self.0)?.sync_all()?;
        Ok(Restored { paused, previous, key_fits })
    }

    async fn key_fits(&self, store: &Store, given: Option<&str>) -> Result<bool> {
        Ok(match store.any_sealed().await? {
            None => true,
            Some(_) if given.is_none() && !self.0.join(KEY_FILE).exists() => false,
            Some(sealed) => Vault::open(&self.0, given)?.unseal::<serde_json::Value>(sealed).is_ok(),
        })
    }

    /// With its write-ahead log, which would otherwise be applied to the restored database.
    fn set_aside(&self) -> Result<Option<PathBuf>> {
        let folder = self.0.join(now().format("before-restore-%Y%m%dT%H%M%S%.3fZ").to_string());
        for name in ["", "-wal", "-shm"].map(|suffix| format!("{DATABASE}{suffix}")) {
            if self.0.join(&name).exists() {
                fs::create_dir_all(&folder)?;
                fs::rename(self.0.join(&name), folder.join(name))?;
            }
        }
        Ok(folder.exists().then_some(folder))
    }
}

/// The journal of an open job is out of date, so it must not go on by itself. Returns the ids of those jobs.
async fn make_safe(store: &Store) -> Result<Vec<String>> {
    let mut paused = Vec::new();
    for job in store.jobs(&JobFilter::default()).await?.into_iter().filter(|job| job.state.is_open()) {
        store.set_state(&job.id, JobState::Paused, Some(PAUSED_BY_RESTORE)).await?;
        paused.push(job.id);
    }
    store.forget_passing_rights().await?;
    store.audit(&Caller::local(Channel::CommandLine), Action::Configured, NO_CLUSTER, "", "Restored a backup").await?;
    Ok(paused)
}

//! How `decant serve` leaves its key for the command line of the same user.
//!
//! The file's name says on which host and address the console listens. The console holds a lock on the file for as
//! long as it has that address, so a key is never offered to whatever listens there afterwards.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// The keys of one user's consoles on one host.
pub struct KeyFolder(PathBuf);

/// A key that commands can find until this is dropped, or the process dies.
pub struct KeyFile {
    path: PathBuf,
    _lock: File,
}

impl Drop for KeyFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

impl KeyFolder {
    /// It is named after the host, as several may share one home directory.
    pub fn of_user() -> io::Result<Self> {
        let home = std::env::home_dir().ok_or_else(|| io::Error::other("there is no home directory"))?;
        let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "_");
        Ok(Self(home.join(".local/state/decant/keys").join(host)))
    }

    /// The caller must be listening on `address` already.
    pub fn leave(&self, address: SocketAddr, key: &str) -> io::Result<KeyFile> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        for abandoned in self.files("at ").filter(|path| open_if_held(path).is_none()) {
            _ = fs::remove_file(abandoned);
        }
        // A temporary file is private to its owner. It gets its name once it is whole and locked.
        let mut new = NamedTempFile::new_in(&self.0)?;
        new.write_all(key.as_bytes())?;
        new.as_file().lock()?;
        // No name is used twice, so the sweep above never removes the file of a console that is just starting.
        let path = self.0.join(format!("at {address} {}", decant_jobs::new_id()));
        Ok(KeyFile { _lock: new.persist(&path)?, path })
    }

    /// The key of the console that has this address now.
    pub fn find(&self, address: SocketAddr) -> Option<String> {
        let file = self.files(&format!("at {address} ")).find_map(|path| open_if_held(&path))?;
        io::read_to_string(file).ok()
    }

    fn files(&self, prefix: &str) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
    }
}

/// Asks for a shared lock, so that two who ask at once do not take each other for a console.
fn open_if_held(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(file)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_key_is_private_and_is_found_only_for_the_address_of_a_living_console() {
        let home = tempfile::tempdir().unwrap();
        let folder = KeyFolder(home.path().join("keys"));
        let find = |address: &str| folder.find(address.parse().unwrap());
        let file = folder.leave("127.0.0.1:7878".parse().unwrap(), "first").unwrap();
        let others_may = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o077;
        assert_eq!([others_may(&folder.0), others_may(&file.path)], [0, 0]);
        assert_eq!(find("127.0.0.1:7878").as_deref(), Some("first"));
        assert_eq!(["127.0.0.1:787", "127.0.0.2:7878", "[::1]:7878"].map(find), [None, None, None]);

        // What a killed console leaves: the file, without its lock.
        let abandoned = folder.0.join("at 127.0.0.1:7878 killed");
        fs::copy(&file.path, &abandoned).unwrap();
        let _other = folder.leave("127.0.0.1:80".parse().unwrap(), "second").unwrap();
        assert!(!abandoned.exists() && file.path.exists());
        fs::copy(&file.path, &abandoned).unwrap();
        drop(file);
        assert_eq!(find("127.0.0.1:7878"), None);
    }
}

//! A disk that a test can fill.

use std::{fs, io::Write, path::PathBuf, process::Command};

use crate::Need;

/// A small file system over a folder, until it is dropped.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// `size` is such as `16k`.
    pub fn mount(place: PathBuf, size: &str) -> Self {
        let options = format!("size={size}");
        let mounted = Command::new("mount").args(["-t", "tmpfs", "-o", &options, "tmpfs"]).arg(&place).output();
        let disk = mounted.is_ok_and(|output| output.status.success()).then(|| Self(place));
        Need::Tmpfs.require(disk)
    }

    /// Returns the file that takes up the room.
    pub fn fill(&self) -> PathBuf {
        let filler = self.0.join("filler");
        let mut file = fs::File::create(&filler).unwrap();
        while file.write_all(&[1; 4096]).is_ok() {}
        filler
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

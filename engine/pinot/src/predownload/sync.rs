//! Gets files onto the disk. A server trusts a segment's CRC, which a power cut can leave beside half of its data.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

/// A directory with everything in it. It blocks.
pub(super) fn tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            tree(&entry?.path())?;
        }
    }
    File::open(path)?.sync_all()
}

/// A directory's own entries, and those that lead to it on its disk. It blocks.
pub(super) fn with_parents(directory: &Path) -> io::Result<()> {
    let directory = directory.canonicalize()?;
    let disk = directory.metadata()?.dev();
    File::open(&directory)?.sync_all()?;
    for parent in directory.ancestors().skip(1) {
        match File::open(parent) {
            Ok(parent) if parent.metadata()?.dev() == disk => parent.sync_all()?,
            // This user has made nothing in one that it may not even read, or beyond the mount point.
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
            _ => break,
        }
    }
    Ok(())
}

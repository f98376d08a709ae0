//! The empty files by which Pinot's own predownload tells an orchestrator how it has ended.

use std::{
    fs::{self, DirEntry, File},
    io,
    path::Path,
    time::Duration,
};

use decant_plan::model::predownload::Ending;

use super::sync;

const FAILURES_STAY: Duration = Duration::from_secs(6 * 3600);

fn kind(ending: Ending) -> &'static str {
    ending.signals().1
}

/// It replaces the other markers. Only a failure leaves the recent ones of its kind, as orchestrators count those.
pub fn mark(directory: &Path, ending: Ending, millis: i64) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let Some(found) = kind_of(&entry) else { continue };
        let are_both_failures = found == kind(Ending::Partial) && found == kind(ending);
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if !are_both_failures || age >= FAILURES_STAY {
            fs::remove_file(entry.path())?;
        }
    }
    File::create(directory.join(format!("{}_{millis}", kind(ending))))?.sync_all()?;
    sync::with_parents(directory)
}

fn kind_of(entry: &DirEntry) -> Option<&'static str> {
    let name = entry.file_name();
    let (found, _) = name.to_str()?.split_once('_').filter(|(_, millis)| millis.parse::<u64>().is_ok())?;
    [Ending::Complete, Ending::Partial, Ending::Hopeless].map(kind).into_iter().find(|known| *known == found)
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, time::SystemTime};

    use super::*;

    #[test]
    fn failures_add_up_for_six_hours_and_any_other_ending_clears_them() {
        let folder = tempfile::tempdir().unwrap();
        let after = |ending, millis| {
            mark(folder.path(), ending, millis).unwrap();
            let names =
                folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
            Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
        };
        for (name, hours) in [("FAILURE_1", 7), ("FAILURE_2", 5), ("SUCCESS_3", 0), ("notes_4", 7)] {
            let made_at = SystemTime::now() - Duration::from_secs(hours * 3600);
            File::create(folder.path().join(name)).unwrap().set_modified(made_at).unwrap();
        }
        assert_eq!(after(Ending::Partial, 5), "FAILURE_2 FAILURE_5 notes_4");
        assert_eq!(after(Ending::OutOfTime, 6), "FAILURE_2 FAILURE_5 FAILURE_6 notes_4");
        assert_eq!(after(Ending::Hopeless, 7), "NONRETRIABLEFAILURE_7 notes_4");
        assert_eq!(after(Ending::Partial, 8), "FAILURE_8 notes_4");
        assert_eq!(after(Ending::Complete, 9), "SUCCESS_9 notes_4");
    }
}

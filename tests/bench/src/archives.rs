//! Gigabytes of real segment archives, made from one segment that Pinot builds.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::report::http;

pub const ARCHIVE_BYTES: u64 = 2_000_000_000;
pub const ROWS_A_SEGMENT: u64 = 2_000_000;

pub async fn lab(arguments: &[&str]) -> Result<Vec<u8>> {
    let output =
        Command::new("python3").env("PYTHONPATH", "tests").args(["-m", "lab"]).args(arguments).output().await?;
    ensure!(output.status.success(), "lab {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub async fn shell(script: &str, folder: &Path) -> Result<()> {
    ensure!(
        Command::new("sh").args(["-c", script]).current_dir(folder).status().await?.success(),
        "This failed: {script}"
    );
    Ok(())
}

/// So that no run pays for the writes of the one before.
pub async fn flush() -> Result<()> {
    Ok(Command::new("sync").status().await.map(drop)?)
}

pub async fn post(url: &str, body: &Value) -> Result<()> {
    let reply = http().post(url).json(body).send().await?;
    ensure!(reply.status().is_success(), "{url}: {}", reply.text().await?);
    Ok(())
}

/// With one replica, for the segments that the lab has built in `folder`.
pub async fn create_table(controller: &str, table: &str, folder: &Path) -> Result<()> {
    let mut schema: Value = serde_json::from_slice(&fs::read(folder.join("schema.json"))?)?;
    schema["schemaName"] = table.into();
    post(&format!("{controller}/schemas"), &schema).await?;
    let config = json!({
        "tableName": table, "tableType": "OFFLINE", "tenants": {}, "metadata": {},
        "segmentsConfig": {"timeColumnName": "ts", "replication": "1"}, "tableIndexConfig": {"loadMode": "MMAP"},
    });
    post(&format!("{controller}/tables"), &config).await
}

pub struct Archives {
    /// Holds a file for each of `names`.
    pub folder: tempfile::TempDir,
    pub names: Vec<String>,
    pub packed: u64,
    pub unpacked: u64,
    seed: PathBuf,
}

impl Archives {
    /// The first is padded to at least `largest` bytes, with further copies of its columns.
    pub async fn build(largest: u64) -> Result<Self> {
        eprintln!("Building the segments");
        let folder = tempfile::tempdir()?;
        lab(&["archive", &folder.path().to_string_lossy(), &ROWS_A_SEGMENT.to_string()]).await?;
        let seed = fs::read_dir(&folder)?
            .flatten()
            .map(|entry| entry.path())
            .find(|path| path.is_dir())
            .context("no segment")?;
        let mut all = Self { folder, names: Vec::new(), packed: 0, unpacked: 0, seed };
        let (one, _) = all.write("trial", 1)?;
        let copies = largest.div_ceil(one * 99 / 100).max(1);
        all.names =
            (0..=ARCHIVE_BYTES.div_ceil(one * 99 / 100) - copies).map(|number| format!("part{number:03}")).collect();
        let write_every_other = |first: usize| -> Result<Vec<(u64, u64)>> {
            let names = all.names.iter().enumerate().skip(first).step_by(2);
            names.map(|(at, name)| all.write(name, if at == 0 { copies } else { 1 })).collect()
        };
        let (even, odd) = std::thread::scope(|scope| {
            let odd = scope.spawn(|| write_every_other(1));
            (write_every_other(0), odd.join())
        });
        for (packed, unpacked) in [even?, odd.ok().context("a thread failed")??].concat() {
            (all.packed, all.unpacked) = (all.packed + packed, all.unpacked + unpacked);
        }
        Ok(all)
    }

    /// The seed under another name. Returns its size as an archive, and unpacked.
    fn write(&self, name: &str, copies: u64) -> Result<(u64, u64)> {
        let seed = &self.seed;
        let archive = self.folder.path().join(name);
        let encoder =
            flate2::write::GzEncoder::new(io::BufWriter::new(fs::File::create(&archive)?), flate2::Compression::new(2));
        let mut builder = tar::Builder::new(encoder);
        let mut size = 0;
        // Pinot takes the first entry for the segment's directory.
        builder.append_dir(name, seed)?;
        builder.append_dir(format!("{name}/v3"), seed)?;
        for entry in fs::read_dir(seed.join("v3"))? {
            let entry = entry?;
            let mut header = tar::Header::new_gnu();
            let file = entry.file_name().to_string_lossy().into_owned();
            let mut bytes = fs::read(entry.path())?;
            if file == "metadata.properties" {
                bytes = String::from_utf8(bytes)?
                    .replace(&*seed.file_name().unwrap_or_default().to_string_lossy(), name)
                    .into_bytes();
            }
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            let padding = (1..if file == "columns.psf" { copies } else { 1 }).map(|copy| format!("{file}.{copy}"));
            for file in padding.chain([file.clone()]) {
                builder.append_data(&mut header, format!("{name}/v3/{file}"), &*bytes)?;
                size += bytes.len() as u64;
            }
        }
        drop(builder.into_inner()?.finish()?.into_inner()?);
        Ok((archive.metadata()?.len(), size))
    }

    pub async fn create_table(&self, controller: &str, table: &str) -> Result<()> {
        create_table(controller, table, self.folder.path()).await
    }

    /// Runs a command for each name, which stands for `{}` in it, so many at a time.
    pub fn for_each(&self, parallel: usize, command: &str) -> String {
        format!("printf '%s\\n' {} | xargs -P {parallel} -I {{}} sh -c '{command}'", self.names.join(" "))
    }

    pub async fn upload(&self, controller: &str, table: &str, parallel: usize) -> Result<()> {
        shell(&self.for_each(parallel, &upload_command(controller, table, "{}")), self.folder.path()).await
    }

    pub fn describe(&self) -> String {
        let gigabytes = |bytes: u64| bytes as f64 / 1e9;
        format!(
            "{} segments, {:.2} GB as archives and {:.2} GB on disk",
            self.names.len(),
            gigabytes(self.packed),
            gigabytes(self.unpacked)
        )
    }
}

pub const CURL: &str = "curl --silent --show-error --fail --noproxy \"*\"";

pub fn upload_command(controller: &str, table: &str, file: &str) -> String {
    format!(
        "{CURL} -o /dev/null -H Expect: -F segment=@{file} \"{controller}/v2/segments?tableName={table}&tableType=OFFLINE\""
    )
}

//! Finds out why a segment has failed, from what its servers remember and from the logs that Pinot serves.

use std::time::Duration;

use decant_plan::{model::Instance, secrets::mask_text};
use futures::TryStreamExt;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::{
    Pinot,
    http::{Request, parse, shortened},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_SERVERS: usize = 2;
const MOST_LOG_FILES: usize = 2;
const MOST_LOG_BYTES: u64 = 256 << 20;
/// The exceptions whose messages are about files, networks and classes. Any other can quote a value of a row.
const QUOTE_NO_ROW: [&str; 10] = [
    "java.io.",
    "java.net.",
    "java.nio.file.",
    "javax.net.",
    "java.lang.ClassNotFound",
    "java.lang.NoClassDefFound",
    "java.lang.OutOfMemory",
    "org.apache.kafka.",
    "org.apache.pinot.spi.utils.retry.",
    "software.amazon.",
];

impl Pinot {
    /// A whole sentence. `table` has its type.
    pub async fn clue(&self, table: &str, segment: &str, servers: &[Instance]) -> Option<String> {
        for server in servers.iter().take(MOST_SERVERS) {
            let Some(url) = &server.url else { continue };
            if let Some(cause) = self.remembered_error(url, table, segment).await {
                return Some(format!("{} says: {cause}.", server.id));
            }
            if let Some(cause) = self.logged_error(url, segment).await {
                return Some(format!("The log of {} says: {cause}.", server.id));
            }
        }
        let cause = self.logged_error(self.controller(), segment).await?;
        Some(format!("The controller's log says: {cause}."))
    }

    async fn remembered_error(&self, url: &str, table: &str, segment: &str) -> Option<String> {
        let request = Request::get(&["debug", "tables", table]).about(table).timeout(TIMEOUT);
        let segments: Vec<Value> = parse(&request, self.send_to(url, &request).await.ok()?).await.ok()?;
        let own = segments.iter().find(|entry| entry["segmentName"] == segment)?;
        // Not its message, which quotes the row that failed.
        own["errorInfo"]["stackTrace"].as_str().filter(|trace| !trace.is_empty()).map(root_cause)
    }

    /// A role serves its logs only if it has a `logger.root.dir`.
    async fn logged_error(&self, url: &str, segment: &str) -> Option<String> {
        let request = Request::get(&["loggers", "files"]).timeout(TIMEOUT);
        let mut files: Vec<String> = parse(&request, self.send_to(url, &request).await.ok()?).await.ok()?;
        files.retain(|file| file.ends_with(".log") && !file.contains("gc"));
        // A log that has been rolled over has a longer name.
        files.sort_by_key(String::len);
        for file in files.iter().take(MOST_LOG_FILES) {
            let request = Request::get(&["loggers", "download"]).query("filePath", file).timeout(TIMEOUT);
            let bytes = self.send_to(url, &request).await.ok()?.bytes_stream().map_err(std::io::Error::other);
            let mut lines = StreamReader::new(bytes).take(MOST_LOG_BYTES).split(b'\n');
            let mut search = LastFailure::of(segment);
            while let Ok(Some(line)) = lines.next_segment().await {
                search.read(&String::from_utf8_lossy(&line));
            }
            search.end_trace();
            if search.cause.is_some() {
                return search.cause;
            }
        }
        None
    }
}

/// The outer exceptions of a trace only pass it on, and can quote a whole config.
fn root_cause(trace: &str) -> String {
    let root = trace.lines().rev().find_map(|line| line.strip_prefix("Caused by: ")).or(trace.lines().next());
    let root = root.unwrap_or_default().trim_end_matches(['.', '\r']);
    let may_be_quoted = QUOTE_NO_ROW.iter().any(|prefix| root.starts_with(prefix));
    shortened(&mask_text(if may_be_quoted { root } else { root.split(':').next().unwrap_or_default() }))
}

/// Finds the last stack trace that follows a line about one segment. That line can quote a row, so it is left out.
struct LastFailure<'a> {
    segment: &'a str,
    follows_its_line: bool,
    /// The trace that is being read.
    trace: Option<String>,
    cause: Option<String>,
}

impl<'a> LastFailure<'a> {
    fn of(segment: &'a str) -> Self {
        Self { segment, follows_its_line: false, trace: None, cause: None }
    }

    fn read(&mut self, line: &str) {
        let class = line.split(':').next().unwrap_or_default().trim_end();
        let begins_trace = !class.contains(' ') && (class.ends_with("Exception") || class.ends_with("Error"));
        match &mut self.trace {
            None if self.follows_its_line && begins_trace => self.trace = Some(line.to_owned()),
            Some(trace) if line.starts_with("Caused by: ") => line.clone_into(trace),
            Some(_) if line.starts_with(char::is_whitespace) => {}
            _ => {
                self.end_trace();
                self.follows_its_line = line.contains(self.segment);
            }
        }
    }

    fn end_trace(&mut self) {
        let Some(cause) = self.trace.take().map(|trace| root_cause(&trace)) else { return };
        // A consumer that is being stopped is interrupted, which is no cause.
        if cause.contains("Interrupt") {
            return;
        }
        // Pinot's retries end in an exception that has lost the cause, which each attempt has logged.
        if self.cause.is_none() || !cause.contains("AttemptsExceededException") {
            self.cause = Some(cause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_trace_of_the_segment_is_the_clue_and_its_row_is_not() {
        let log = "10:00 ERROR t__0__1 failed\njava.io.IOException: Old\n\
                   10:01 ERROR t__0__1 failed on {\"card\": 4711}\njava.lang.RuntimeException: Outer\n\tat a.B.c\n\
                   Caused by: java.lang.ClassNotFoundException: x.Decoder\n\t... 3 more\n\
                   10:01 ERROR t__0__1 gave up\na.AttemptsExceededException: 5 attempts\n\
                   10:02 ERROR t__1__1 failed\njava.io.IOException: Of another\n10:03 INFO t__0__1 is gone";
        let mut search = LastFailure::of("t__0__1");
        log.lines().for_each(|line| search.read(line));
        assert_eq!(search.cause.unwrap(), "java.lang.ClassNotFoundException: x.Decoder");
        assert_eq!(
            root_cause("java.lang.NumberFormatException: For input string: 4711"),
            "java.lang.NumberFormatException"
        );
    }
}

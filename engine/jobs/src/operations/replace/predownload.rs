//! Waits while the operator runs the predownload on the new host.

use decant_plan::{
    Time,
    finding::{Code, Finding},
    model::predownload::{Ending, Predownload},
    operations::replace::ReplaceRemedy::SkipPredownload,
    words,
};

use super::{notes::REPORT, run::Replacement};
use crate::{Progress, Result, now};

/// A running predownload reports every few seconds.
const SILENT_AFTER_SECONDS: i64 = 60;

impl Replacement<'_> {
    pub async fn await_predownload(&self) -> Result<()> {
        self.old_session().await?;
        loop {
            let latest = self.job.journal.read(&REPORT).await?;
            if let Some((_, report)) = &latest {
                self.measure(report);
                if report.outcome == Some(Ending::Complete) {
                    return self.job.event(format!("Predownloaded: {}", report.summary())).await;
                }
            }
            if self.has_chosen(SkipPredownload).await? {
                return Ok(());
            }
            let Some((reported_at, report)) = latest else {
                let request = Finding::note(Code::ReplaceRunPredownload, "Run the predownload on the new host");
                self.ask(vec![request.offering(SkipPredownload, "Go on without it")]).await?;
                continue;
            };
            let problem = problem(&report, reported_at);
            let problem = problem.map(|finding| finding.offering(SkipPredownload, "Go on with what is there"));
            self.report(Some(format!("{}.", report.summary())), Vec::from_iter(problem), Vec::new()).await?;
            self.job.await_others().await;
        }
    }

    fn measure(&self, report: &Predownload) {
        let progress = Progress {
            unit: "segment".to_owned(),
            done: report.done(),
            total: report.segments,
            bytes: report.bytes_fetched,
            ..Progress::default()
        };
        self.job.meter.observe(progress, (report.bytes_fetched, report.bytes_left));
    }
}

/// What is wrong with a predownload that is not complete.
fn problem(report: &Predownload, reported_at: Time) -> Option<Finding> {
    if let Some(ending) = report.outcome {
        let title = format!("The predownload ended as {}", words::uncapitalised(ending.label()));
        let first_problem = report.problems.first().map_or("", String::as_str);
        let finding = Finding::warning(Code::ReplacePartial, title)
            .because(format!("{}. {first_problem}", report.summary()))
            .remedy("Run it again. It keeps what has arrived.")
            .about(&report.problems);
        return Some(finding);
    }
    if (now() - reported_at).num_seconds() <= SILENT_AFTER_SECONDS {
        return None;
    }
    let finding = Finding::warning(Code::ReplaceSilent, "The predownload has stopped reporting");
    Some(finding.remedy("If it was killed, run it again."))
}

//! Takes a predownload's reports. A job's token allows nothing else, and ends with the job.

use decant_plan::{
    model::predownload::Predownload,
    operations::replace::{Instructions, ReplaceDetail},
    secrets::mask_text,
};

use super::{OPERATION, notes::REPORT};
use crate::{Engine, Error, Job, Result, now};

const MOST_PROBLEMS: usize = 25;
const LONGEST_PROBLEM: usize = 1000;

impl Engine {
    fn job_token(&self, id: &str) -> String {
        format!("{id}.{}", &self.vault.digest(&format!("the token of job {id}"))[..40])
    }

    /// `console` is the address at which the new host reaches this console.
    pub fn instructions(&self, job: &Job, detail: &ReplaceDetail, console: &str) -> Instructions {
        Instructions::new(detail, console, &self.job_token(&job.id))
    }

    pub async fn take_report(&self, token: &str, mut report: Predownload) -> Result<()> {
        let Some(job) = self.open_replacement(token).await? else {
            return Err(Error::NotFound("The token is wrong, or its job has ended.".to_owned()));
        };
        let server = self.plan(&job.plan_id).await?.detail::<ReplaceDetail>()?.server;
        let with_prefix = format!("Server_{}", report.instance);
        if !server.eq_ignore_ascii_case(&report.instance) && !server.eq_ignore_ascii_case(&with_prefix) {
            return Err(Error::Invalid(format!("This token is for replacing {server}.")));
        }
        report.instance = server;
        report.problems.truncate(MOST_PROBLEMS);
        for problem in &mut report.problems {
            *problem = mask_text(problem).chars().take(LONGEST_PROBLEM).collect();
        }
        self.journal(&job.id).write(&REPORT, &(now(), report)).await
    }

    async fn open_replacement(&self, token: &str) -> Result<Option<Job>> {
        let id = token.split('.').next().unwrap_or_default();
        // Comparing digests gives nothing away by its timing.
        if self.vault.digest(token) != self.vault.digest(&self.job_token(id)) {
            return Ok(None);
        }
        Ok(self.store.job(id).await?.filter(|job| job.operation == OPERATION && job.state.is_open()))
    }
}

//! Takes a predownload's reports. A job's token allows nothing else, and ends with the job.

use decant_plan::{
    Time,
    model::predownload::Predownload,
    replace::{Instructions, ReplaceDetail},
    secrets::mask_text,
};

use super::OPERATION;
use crate::{Engine, Error, Job, Result, now};

pub(super) const REPORT: &str = "predownload";

impl Engine {
    fn job_token(&self, id: &str) -> String {
        format!("{id}.{}", &self.vault.digest(&format!("the token of job {id}"))[..40])
    }

    /// `console` is the address at which the new host reaches this console.
    pub fn instructions(&self, job: &Job, detail: &ReplaceDetail, console: &str) -> Instructions {
        Instructions::new(detail, console, &self.job_token(&job.id))
    }

    pub async fn take_report(&self, token: &str, mut report: Predownload) -> Result<()> {
        let (id, unknown) = (token.split('.').next().unwrap_or_default(), || {
            Error::NotFound("The token is wrong, or its job has ended.".to_owned())
        });
        // Comparing digests gives nothing away by its timing.
        if self.vault.digest(token) != self.vault.digest(&self.job_token(id)) {
            return Err(unknown());
        }
        let job = self
            .store
            .job(id)
            .await?
            .filter(|job| job.operation == OPERATION && job.state.is_open())
            .ok_or_else(unknown)?;
        let server = self.plan(&job.plan_id).await?.detail::<ReplaceDetail>()?.server;
        if ![report.instance.clone(), format!("Server_{}", report.instance)]
            .iter()
            .any(|id| id.eq_ignore_ascii_case(&server))
        {
            return Err(Error::Invalid(format!("This token is for replacing {server}.")));
        }
        report.instance = server;
        report.problems =
            report.problems.iter().take(25).map(|text| mask_text(text).chars().take(1000).collect()).collect();
        let note: (Time, Predownload) = (now(), report);
        self.store.write_note(&job.id, REPORT, serde_json::to_string(&note)?).await
    }
}

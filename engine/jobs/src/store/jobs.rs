//! Jobs, their states and their locks.

use decant_plan::{
    Time,
    review::{Lock, Review},
};
use serde_json::{Value, from_str, to_string};
use sqlx::{QueryBuilder, Row, SqliteConnection, query, query_as, query_scalar, sqlite::SqliteRow};

use super::{Store, now_millis, parsed, time};
use crate::{
    Caller, Error, Job, JobFilter, JobState, Plan, Result, StepRecord, StepState, job::Report, schedule::Schedule,
};

macro_rules! select_jobs {
    ($condition:literal) => {
        concat!(
            "SELECT jobs.*, review, operation,
                 (SELECT json_group_array(json_array(key, started_at, finished_at)) FROM steps WHERE job_id = jobs.id) AS journal,
                 (SELECT value FROM notes WHERE job_id = jobs.id AND key = 'probes') AS probes
             FROM jobs JOIN outlines USING (plan_id) WHERE ",
            $condition
        )
    };
}

impl Store {
    /// Creates the job together with its locks and first notes, or not at all.
    pub async fn insert_job(
        &self,
        id: &str,
        plan: &Plan,
        caller: &Caller,
        schedule: Option<&Schedule>,
        notes: &[(String, Value)],
    ) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        query(
            "INSERT INTO jobs (id, plan_id, state, started_by, started_at, schedule) VALUES (?, ?, 'running', ?, ?, ?)",
        )
        .bind(id)
        .bind(&plan.id)
        .bind(to_string(caller)?)
        .bind(now_millis())
        .bind(schedule.map(to_string).transpose()?)
        .execute(&mut *transaction)
        .await?;
        for (key, value) in notes {
            let statement = query("INSERT INTO notes (job_id, key, value) VALUES (?, ?, ?)");
            statement.bind(id).bind(key).bind(value.to_string()).execute(&mut *transaction).await?;
        }
        take_locks(&mut transaction, id, &plan.review.locks).await?;
        Ok(transaction.commit().await?)
    }

    /// Gives a job that has ended its locks again, for a remedy.
    pub async fn take_locks(&self, id: &str, locks: &[Lock]) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        take_locks(&mut transaction, id, locks).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn free_locks_if_ended(&self, id: &str) -> Result<()> {
        let statement =
            query("DELETE FROM locks WHERE job_id IN (SELECT id FROM jobs WHERE id = ? AND finished_at IS NOT NULL)");
        self.execute(statement.bind(id)).await
    }

    /// A kill during a remedy leaves such locks.
    pub async fn free_locks_of_ended_jobs(&self) -> Result<()> {
        self.execute(query("DELETE FROM locks WHERE job_id IN (SELECT id FROM jobs WHERE finished_at IS NOT NULL)"))
            .await
    }

    /// Sets a stopped job running again, if its locks can be had.
    pub async fn reopen_job(&self, id: &str, locks: &[Lock]) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        take_locks(&mut transaction, id, locks).await?;
        let statement = query(
            "UPDATE jobs SET state = 'running', finished_at = NULL, message = NULL, receipt = NULL,
                report = json_set(report, '$.obstacles', json('[]')) WHERE id = ?",
        );
        statement.bind(id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Changes the state of a job that has not ended. Ending frees its locks.
    pub async fn set_state(&self, id: &str, state: JobState, message: Option<&str>) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        query("UPDATE jobs SET state = ?, message = ?, finished_at = ? WHERE id = ? AND finished_at IS NULL")
            .bind(state.as_str())
            .bind(message)
            .bind((!state.is_open()).then(now_millis))
            .bind(id)
            .execute(&mut *transaction)
            .await?;
        if !state.is_open() {
            query("DELETE FROM locks WHERE job_id = ?").bind(id).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn job(&self, id: &str) -> Result<Option<Job>> {
        query(select_jobs!("jobs.id = ?")).bind(id).fetch_optional(&self.pool).await?.as_ref().map(job).transpose()
    }

    pub async fn job_of_plan(&self, plan_id: &str) -> Result<Option<Job>> {
        query(select_jobs!("plan_id = ?")).bind(plan_id).fetch_optional(&self.pool).await?.as_ref().map(job).transpose()
    }

    /// Newest first.
    pub async fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        let JobFilter { state, operation, cluster, text, before, limit } = filter;
        // The search reads only indexes, and whole rows only of what it finds.
        let mut sql = QueryBuilder::new(select_jobs!(
            "number IN (SELECT number FROM jobs CROSS JOIN outlines INDEXED BY outlines_to_search USING (plan_id) WHERE true"
        ));
        if let Some(state) = state {
            sql.push(" AND state = ").push_bind(state.as_str());
        }
        if let Some(operation) = operation {
            sql.push(" AND operation = ").push_bind(operation);
        }
        if let Some(cluster) = cluster {
            sql.push(" AND EXISTS (SELECT 1 FROM json_each(clusters) WHERE value = ")
                .push_bind(cluster)
                .push(" COLLATE NOCASE)");
        }
        if let Some(text) = text {
            sql.push(" AND instr(lower(id || ' ' || title), lower(").push_bind(text).push("))");
        }
        if let Some(before) = before {
            sql.push(" AND number < (SELECT number FROM jobs WHERE id = ").push_bind(before).push(")");
        }
        sql.push(" ORDER BY number DESC LIMIT ").push_bind(limit.map_or(-1, i64::from)).push(") ORDER BY number DESC");
        sql.build().fetch_all(&self.pool).await?.iter().map(job).collect()
    }

    /// Whether an open job has this resource to itself.
    pub async fn is_locked(&self, lock: &Lock) -> Result<bool> {
        let statement =
            query_scalar("SELECT EXISTS (SELECT 1 FROM locks WHERE cluster = ? AND resource = ? AND exclusive)");
        Ok(statement.bind(&lock.cluster).bind(&lock.resource).fetch_one(&self.pool).await?)
    }

    /// The id and the locks of each job that is at work, or has ended since then.
    pub async fn recent_locks(&self, since: Time) -> Result<Vec<(String, Vec<Lock>)>> {
        let statement = query_as(
            "SELECT id, review -> 'locks' FROM jobs JOIN outlines USING (plan_id)
             WHERE state IN ('running', 'waiting', 'stalled') OR finished_at > ?",
        );
        let rows: Vec<(String, String)> = statement.bind(since.timestamp_millis()).fetch_all(&self.pool).await?;
        rows.into_iter().map(|(id, locks)| Ok((id, from_str(&locks)?))).collect()
    }

    pub async fn count_jobs(&self, state: JobState) -> Result<u64> {
        Ok(query_scalar("SELECT count(*) FROM jobs WHERE state = ?").bind(state.as_str()).fetch_one(&self.pool).await?)
    }
}

async fn take_locks(connection: &mut SqliteConnection, job_id: &str, locks: &[Lock]) -> Result<()> {
    query("DELETE FROM locks WHERE job_id = ?").bind(job_id).execute(&mut *connection).await?;
    for Lock { cluster, resource, exclusive } in locks {
        let holder = query_as(
            "SELECT job_id FROM locks WHERE job_id <> ? AND cluster = ? AND resource = ? AND (exclusive OR ?)",
        );
        let holder =
            holder.bind(job_id).bind(cluster).bind(resource).bind(exclusive).fetch_optional(&mut *connection).await?;
        if let Some((holder,)) = holder as Option<(String,)> {
            return Err(Error::Blocked(format!(
                "Job {holder} is using {resource} on {cluster}. Let it finish, or cancel it."
            )));
        }
        let statement = query("INSERT INTO locks (job_id, cluster, resource, exclusive) VALUES (?, ?, ?, ?)");
        statement.bind(job_id).bind(cluster).bind(resource).bind(exclusive).execute(&mut *connection).await?;
    }
    Ok(())
}

fn job(row: &SqliteRow) -> Result<Job> {
    let review: Review = from_str(row.try_get("review")?)?;
    let journal: Vec<(String, i64, Option<i64>)> = from_str(row.try_get("journal")?)?;
    let steps = review.steps.into_iter().map(|step| {
        let entry = journal.iter().find(|(key, ..)| *key == step.key);
        let started_at = entry.map(|(_, started, _)| time(*started));
        let finished_at = entry.and_then(|(.., finished)| finished.map(time));
        let state = match (started_at, finished_at) {
            (_, Some(_)) => StepState::Done,
            (Some(_), None) => StepState::Begun,
            (None, None) => StepState::Waiting,
        };
        StepRecord { key: step.key, title: step.title, state, started_at, finished_at }
    });
    let state =
        JobState::parse(row.try_get("state")?).ok_or_else(|| Error::Store("a job has an unknown state".to_owned()))?;
    let Report { mut obstacles, detail } = parsed(row.try_get("report")?)?.unwrap_or_default();
    obstacles.retain(|obstacle| match state {
        JobState::Failed => true,
        _ if obstacle.offers_to_undo() => state == JobState::Cancelled,
        _ => state.is_active(),
    });
    Ok(Job {
        id: row.try_get("id")?,
        plan_id: row.try_get("plan_id")?,
        operation: row.try_get("operation")?,
        title: review.title,
        state,
        clusters: review.clusters,
        started_by: from_str(row.try_get("started_by")?)?,
        started_at: time(row.try_get("started_at")?),
        finished_at: row.try_get::<Option<i64>, _>("finished_at")?.map(time),
        schedule: parsed(row.try_get("schedule")?)?,
        message: row.try_get("message")?,
        findings: [obstacles, review.checks.findings].concat(),
        detail,
        steps: steps.collect(),
        progress: parsed(row.try_get("progress")?)?,
        probes: parsed(row.try_get("probes")?)?,
        receipt: parsed(row.try_get("receipt")?)?,
    })
}

//! Reads Pinot's job records, in which most of the detail is JSON inside text.

use decant_plan::{
    Time,
    model::{Convergence, PinotJob, RebalanceRecord},
};
use serde_json::Value;

use super::decode::embedded;

/// Old records have some of their numbers as text, and in exponent notation.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn time(value: &Value) -> Option<Time> {
    number(value).filter(|millis| *millis > 0.0).and_then(|millis| Time::from_timestamp_millis(millis as i64))
}

pub(super) fn all(kind: &str, record: &Value) -> Vec<PinotJob> {
    let job = |(id, fields): (&String, &Value)| PinotJob {
        id: id.clone(),
        kind: kind.to_owned(),
        table: fields["tableName"].as_str().map(str::to_owned),
        updated_at: time(&fields["submissionTimeMs"]),
        rebalance: (kind == "TABLE_REBALANCE").then(|| rebalance(id, fields)),
    };
    let mut jobs: Vec<PinotJob> = record["mapFields"].as_object().into_iter().flatten().map(job).collect();
    jobs.sort_by(|a, b| a.id.cmp(&b.id));
    jobs
}

fn rebalance(id: &str, fields: &Value) -> RebalanceRecord {
    let [stats, context] =
        ["REBALANCE_PROGRESS_STATS", "REBALANCE_CONTEXT"].map(|key| embedded(&fields[key]).unwrap_or_default());
    let convergence = |key: &str| {
        let block = stats.get(key).filter(|block| block.is_object())?;
        let field = |name: &str| number(&block[format!("_{name}")]).or_else(|| number(&block[name])).unwrap_or(0.0);
        Some(Convergence {
            segments: field("segmentsToRebalance") as u64,
            replicas: field("replicasToRebalance") as u64,
            missing_segments: field("segmentsMissing") as u64,
            percent: field("percentSegmentsToRebalance"),
        })
    };
    RebalanceRecord {
        status: stats["status"].as_str().unwrap_or("UNKNOWN").to_owned(),
        message: stats["completionStatusMsg"].as_str().map(decant_plan::secrets::mask_text),
        started_at: time(&stats["startTimeMs"]).or_else(|| time(&stats["startTimeInMilliseconds"])),
        original_id: context["originalJobId"].as_str().unwrap_or(id).to_owned(),
        attempt: number(&context["attemptId"]).map_or(1, |attempt| attempt as u32),
        config: context["config"].clone(),
        initial_to_target: convergence("initialToTargetStateConvergence"),
        current_to_target: convergence("currentToTargetConvergence"),
        view_to_ideal: convergence("externalViewToIdealStateConvergence"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_spellings_give_the_same_numbers_and_dates() {
        let read = |stats: Value| {
            let fields = json!({"REBALANCE_PROGRESS_STATS": stats.to_string(), "tableName": "t_OFFLINE"});
            all("TABLE_REBALANCE", &json!({"mapFields": {"j": fields}})).remove(0).rebalance.unwrap()
        };
        let new = read(json!({
            "status": "DONE", "startTimeMs": 1_798_172_591_087_i64,
            "currentToTargetConvergence": {"_replicasToRebalance": 8, "_percentSegmentsToRebalance": 26.5},
        }));
        let old = read(json!({
            "status": "DONE", "startTimeInMilliseconds": "1.798172591087E12",
            "currentToTargetConvergence": {"replicasToRebalance": "8", "percentSegmentsToRebalance": 26.5},
        }));
        assert_eq!(old, new);
        assert_eq!((new.started_at.unwrap().timestamp(), new.current_to_target.unwrap().replicas), (1_798_172_591, 8));
        assert_eq!((&*new.original_id, new.view_to_ideal, &*read(json!(null)).status), ("j", None, "UNKNOWN"));
    }
}

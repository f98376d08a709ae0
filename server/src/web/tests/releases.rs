//! Each release leaves a database in tests/fixtures, which every later one must open whole.

use super::*;

/// Later releases may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[tokio::test]
async fn the_database_of_every_release_gives_the_answers_that_it_gave_then() {
    let names = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let releases = Vec::from_iter(names.filter_map(|name| name.strip_suffix(".sqlite").map(str::to_owned)));
    assert!(releases.contains(&env!("CARGO_PKG_VERSION").to_owned()), "this release has left no database");
    for release in releases {
        let served = Served::from_release(&release).await;
        for (path, then) in served.known["answers"].as_object().unwrap() {
            let now = served.get(path).await;
            assert!(holds(&now, then), "{release} {path}: {now:#}");
        }
        for job in served.get("/jobs").await.as_array().unwrap() {
            for page in [
                format!("/jobs/{}", job["id"].as_str().unwrap()),
                format!("/plans/{}", job["plan_id"].as_str().unwrap()),
            ] {
                assert!(served.read(&page).await.contains(job["title"].as_str().unwrap()), "{release} {page}");
            }
        }
        assert_eq!(served.get("/clusters").await[1]["mode"], "protected", "declaring a cluster keeps its mode");
        served.read(&format!("/s/{}", served.known("share"))).await;
        served
            .engine
            .accounts
            .sign_in(served.known("admin"), served.known("password"), [127, 0, 0, 1].into())
            .await
            .unwrap();
    }
}

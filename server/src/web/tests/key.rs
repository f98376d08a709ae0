//! A console without accounts lets in only those who have its key.

use decant_jobs::{SESSION_LIFETIME, now};
use serde_json::json;

use super::*;

fn header<'a>(reply: &'a reqwest::Response, name: &str) -> &'a str {
    reply.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

impl Served {
    async fn jobs_status(&self, header: &str, value: &str) -> u16 {
        self.request(Method::GET, "/api/v1/jobs").header(header, value).send().await.unwrap().status().as_u16()
    }
}

/// That is all that the console sees of another user of its host, or of a proxy with default settings.
#[tokio::test]
async fn a_plain_request_from_loopback_opens_no_guarded_route() {
    let served = Served::with_key(&Key::random()).await;
    for (_, method, pattern) in rules::reviewed().into_iter().filter(|(rank, ..)| *rank > 0) {
        let reply = served.request(method.parse().unwrap(), &pattern.replace(['{', '}'], "")).send().await.unwrap();
        assert!(reply.status() == 401 || header(&reply, "location").starts_with("/sign-in"), "{method} {pattern}");
    }
    assert_eq!(served.request(Method::GET, "/healthz").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn the_key_and_its_pass_work_until_the_first_account_and_nothing_like_them_does() {
    let key = Key::random();
    let served = Served::with_key(&key).await;
    let enter = async |query: String| served.request(Method::GET, &format!("/enter?{query}")).send().await.unwrap();
    let entered = enter(format!("key={}&next=//other.example", key.secret())).await;
    let pass = header(&entered, "set-cookie").split(';').next().unwrap();
    assert!(header(&entered, "location") == "/" && !pass.contains(key.secret()));
    let bearer = format!("Bearer {}", key.secret());
    let right = [("cookie", pass), (KEY_HEADER, key.secret()), ("authorization", &bearer)];
    for (header, value) in right {
        assert_eq!(served.jobs_status(header, value).await, 200, "{header}");
        assert_eq!(served.jobs_status(header, &value[..value.len() - 2]).await, 401, "{header}");
        assert_eq!(served.jobs_status(header, "").await, 401, "{header}");
    }
    for wrong in [String::new(), format!("key={}", Key::random().secret())] {
        assert!(header(&enter(wrong).await, "set-cookie").starts_with("decant_problem="));
    }
    for (made_at, status) in [(now(), 200), (now() - SESSION_LIFETIME, 401)] {
        let sealed = served.engine.seal(&json!({"ShowedKeyAt": made_at})).unwrap();
        assert_eq!(served.jobs_status("cookie", &format!("decant_pass_7878={sealed}")).await, status);
    }
    let another_console = Served::with_key(&Key::random()).await;
    assert_eq!(another_console.jobs_status("cookie", pass).await, 401);

    served.token("admin").await;
    for (header, value) in right {
        assert_eq!(served.jobs_status(header, value).await, 401, "{header}");
    }
}

//! The limits and the headers that docs/security.md states.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn a_session_cookie_is_guarded_and_works_from_no_other_site() {
    let served = Served::new().await;
    let form = format!("name={}&password={}", served.known("admin"), served.known("password"));
    let request = served
        .request(Method::POST, "/actions/session/begin")
        .header("content-type", "application/x-www-form-urlencoded");
    let reply = request.body(form).send().await.unwrap();
    let header = |name: &str| reply.headers()[name].to_str().unwrap().to_owned();
    let cookie = header("set-cookie");
    assert!(cookie.contains("; HttpOnly; SameSite=Lax; Secure;"), "{cookie}");
    assert!(header("content-security-policy").starts_with("default-src 'self'; script-src 'self' 'wasm-unsafe-eval';"));
    assert!(header("cache-control") == "no-store" && header("strict-transport-security").starts_with("max-age="));

    let make_token = async |origin: &str| {
        let request =
            served.request(Method::POST, "/api/v1/tokens").header("cookie", cookie.split(';').next().unwrap());
        request.header("origin", origin).body(r#"{"label": "test"}"#).send().await.unwrap().status()
    };
    assert_eq!([make_token("https://decant.example").await, make_token("https://other.example").await], [200, 403]);
}

#[tokio::test]
async fn a_body_beyond_the_limits_is_refused_with_the_limit() {
    let served = Served::new().await;
    // Only the head is sent, which shows that the refusal does not wait for the body.
    let mut socket = tokio::net::TcpStream::connect(served.url.trim_start_matches("http://")).await.unwrap();
    let head = "POST /api/v1/plans HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: 4000001\r\n\r\n";
    let mut reply = String::new();
    socket.write_all(head.as_bytes()).await.unwrap();
    socket.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("limit of 4.00 MB"), "{reply}");

    let post = || served.request(Method::POST, "/api/v1/plans").bearer_auth(served.known("token"));
    for (body, limit) in
        [(format!("\"{}\"", "a".repeat(1_000_000)), "1.00 MB"), ("[".repeat(200) + &"]".repeat(200), "128")]
    {
        let reply = post().body(body).send().await.unwrap();
        assert_eq!(reply.status(), 400);
        let error = reply.json::<Value>().await.unwrap()["error"].to_string();
        assert!(error.contains(limit), "{error}");
    }
}

#[tokio::test]
async fn a_body_of_unannounced_length_is_limited_too_and_a_strangers_sooner() {
    let served = Served::new().await;
    for (token, length, status) in [(served.known("token"), 4_000_001, "413"), ("unknown", 256_001, "401")] {
        let head = format!("authorization: Bearer {token}\r\ntransfer-encoding: chunked\r\n\r\n{length:x}\r\n");
        let request = format!("POST /actions/session/begin HTTP/1.1\r\nhost: a\r\n{head}{}", "a".repeat(length));
        let mut socket = tokio::net::TcpStream::connect(served.url.trim_start_matches("http://")).await.unwrap();
        let mut reply = [0; 12];
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_exact(&mut reply).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&reply), format!("HTTP/1.1 {status}"));
    }
}

#[tokio::test]
async fn a_flood_from_strangers_slows_neither_accounts_nor_probes() {
    let served = Served::new().await;
    let status = async |path: &str| served.request(Method::GET, path).send().await.unwrap().status();
    let mut answered = 0;
    while status("/api/v1/jobs").await != 429 {
        answered += 1;
        assert!(answered < 50_000, "nothing limits the rate");
    }
    assert!(answered >= 500 && status("/healthz").await == 200);
    let metrics = served.read("/metrics").await;
    assert!(
        metrics.contains(&format!("decant_http_requests_total{{route=\"/api/v1/jobs\",status=\"401\"}} {answered}\n")),
        "{metrics}"
    );
    assert!(metrics.contains("decant_cluster_up{cluster=\"east\"} 0\n"), "{metrics}");
}

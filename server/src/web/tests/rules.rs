//! Every route, as everybody. `rules.txt` is the reviewed list of who may use what.

use std::collections::BTreeSet;

use super::*;

/// Each may use what those before it may.
const RANKS: [&str; 4] = ["anybody", "viewer", "operator", "admin"];

/// Each with its rank, its method and its path.
pub(super) fn reviewed() -> BTreeSet<(usize, String, String)> {
    let rule = |line: &str| {
        let [rank, method, path] = Vec::from_iter(line.split_whitespace())[..] else { panic!("{line}") };
        (RANKS.iter().position(|known| *known == rank).unwrap(), method.to_owned(), path.to_owned())
    };
    include_str!("rules.txt").lines().map(rule).collect()
}

#[test]
fn every_route_and_server_function_has_a_reviewed_rule() {
    let listed = routes(None, None, Arc::default()).listed.into_iter();
    let listed = BTreeSet::from_iter(listed.map(|(method, path, rule)| (rule as usize, method.to_string(), path)));
    let reviewed = reviewed();
    let lines =
        listed.symmetric_difference(&reviewed).map(|(rank, method, path)| format!("{} {method} {path}", RANKS[*rank]));
    let differences = Vec::from_iter(lines).join("\n");
    assert!(differences.is_empty(), "rules.txt and the routes differ in:\n{differences}");
    let actions = listed.iter().map(|(_, _, path)| &**path).filter(|path| path.starts_with(decant_app::paths::ACTIONS));
    assert_eq!(BTreeSet::from_iter(actions), BTreeSet::from_iter(decant_app::server_functions()));
}

#[tokio::test]
async fn each_route_admits_its_roles_and_nobody_else() {
    let served = Served::new().await;
    let share = served.known("share");
    let mut visitors = vec![("a stranger", 0, String::new()), ("the holder of a share link", 0, share.to_owned())];
    for (rank, role) in RANKS.into_iter().enumerate().skip(1) {
        visitors.push((role, rank, served.token(role).await));
    }
    for (needed, method, pattern) in reviewed() {
        let filled = pattern.replace("/s/{token}", &format!("/s/{share}"));
        let path = Vec::from_iter(filled.split('/').map(|part| if part.starts_with('{') { "unknown" } else { part }))
            .join("/");
        for (who, rank, token) in &visitors {
            let request = served.request(method.parse().unwrap(), &path).bearer_auth(token);
            let reply = request.header("cookie", format!("decant_session={token}")).send().await.unwrap();
            let to_sign_in = reply.headers().get("location").is_some_and(|to| to.as_bytes().starts_with(b"/sign-in"));
            let status = reply.status().as_u16();
            match (*rank, *rank >= needed) {
                (_, true) => assert!(
                    ![401, 403, 405, 429].contains(&status) && (!to_sign_in || needed == 0),
                    "{who}: {method} {path} {status}"
                ),
                (0, false) => assert!(status == 401 || to_sign_in, "{who}: {method} {path} {status}"),
                (_, false) => assert_eq!(status, 403, "{who}: {method} {path}"),
            }
        }
    }
}

#[tokio::test]
async fn what_a_stranger_can_open_names_no_cluster_and_no_account() {
    let served = Served::new().await;
    for path in ["/sign-in", "/welcome/guess", "/s/guess", "/no/such/page", "/api/v1/guess", "/readyz"] {
        let page = served.request(Method::GET, path).send().await.unwrap().text().await.unwrap();
        assert!(["east", "west", served.known("admin")].iter().all(|name| !page.contains(name)), "{path}: {page}");
    }
}

#[tokio::test]
async fn the_openapi_document_has_exactly_the_routes_of_the_api_with_their_roles() {
    let document = Served::new().await.get("/openapi.json").await;
    let mut described = BTreeSet::from([(1, "GET".to_owned(), "/api/v1/openapi.json".to_owned())]);
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let rank = RANKS.iter().position(|rank| operation["x-role"] == *rank).unwrap();
            described.insert((rank, method.to_uppercase(), format!("/api/v1{path}")));
        }
    }
    assert_eq!(described, reviewed().into_iter().filter(|(_, _, path)| path.starts_with("/api/")).collect());
    for reference in document.to_string().split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}

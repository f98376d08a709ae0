//! What a share link reveals, and what its public address does not.

use decant_live::{Console, Lab, eventually, http};

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_link_shows_its_one_plan_masked_until_it_expires_or_is_revoked() {
    let lab = Lab::shared().await;
    let public = [("DECANT_PUBLIC_URL".to_owned(), "https://decant.example/".to_owned())];
    let table = lab.sample("realtime", 100, "").await;
    let mut console = Console::with(public.into()).await;
    assert!(console.run("jobs").await.stderr.contains("needs sign-in"), "a public URL needs it before any account");
    console.account("sharer", "admin").await;
    console.add_lab(&lab).await;
    let plan = console.copy(&table.name, "").await;
    let from_outside = async |method: &str, path: &str, header: (&str, &str)| {
        let request = http().request(method.parse().unwrap(), format!("{}{path}", console.url));
        let reply = request.header(header.0, header.1).send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    };
    let open = async |path: &str| from_outside("GET", path, ("host", "decant.example")).await;
    let share = async |options: &str| {
        let link = console.run(&format!("share {} {options}", plan.id())).await.json;
        (link["url"].as_str().unwrap().strip_prefix("https://decant.example").unwrap().to_owned(), link["id"].clone())
    };

    let (path, id) = share("").await;
    let (status, page) = open(&format!("{path}?changes=json")).await;
    assert!(status == 200 && page.contains("sasl.jaas.config") && page.contains("property=\"og:title\""));
    assert!(!page.contains("lab-secret") && !page.contains("<form") && !console.has_on_disk(&path[3..]));
    for link in page.split(" href=\"").skip(1) {
        assert!([&*path, "/assets/", "#"].iter().any(|start| link.starts_with(start)), "{}", &link[..40]);
    }
    for (method, other) in [("GET", "/events"), ("GET", "/api/v1/jobs"), ("POST", "/actions/plans/start")] {
        assert_eq!(
            from_outside(method, other, ("authorization", &format!("Bearer {}", &path[3..]))).await.0,
            401,
            "{other}"
        );
    }
    let page = open(&format!("/plans/{}", plan.id())).await.1;
    assert!(page.contains("Sign in") && !page.contains(&table.name));
    let (status, stranger) = open("/s/guess/more").await;
    assert!(status == 404 && !stranger.contains("east"));

    let (brief, _) = share("--expires 1s").await;
    eventually("it expires", async || Some(open(&brief).await.0).filter(|status| *status == 404).ok_or(())).await;
    assert_eq!(console.run(&format!("share {} --list", plan.id())).await.json.as_array().unwrap().len(), 1);
    assert_eq!(console.run(&format!("share --revoke {}", id.as_str().unwrap())).await.code, 0);
    let (status, page) = open(&path).await;
    assert!(status == 404 && !page.contains(&table.name));
}

//! `decant share`.

use reqwest::Method;

use super::{Client, Exit, Failure, output};
use crate::web::api::shares::{Link, ShareRequest};

#[derive(clap::Args)]
pub struct Share {
    /// A job or a plan
    #[arg(required_unless_present = "revoke")]
    id: Option<String>,
    /// Such as 30m, 12h, 7d or never [default: 7d]
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
    /// List its links that still work
    #[arg(long, conflicts_with = "expires")]
    list: bool,
    /// Make the link with this id stop working
    #[arg(long, value_name = "LINK", conflicts_with_all = ["list", "expires"])]
    revoke: Option<String>,
}

fn describe(share: &decant_jobs::Share) -> String {
    let end = share.expires_at.map_or("never expires".to_owned(), |at| format!("expires {}", output::time(at)));
    format!("Link {} {end}.", share.id)
}

impl Share {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let request = ShareRequest { subject: self.id.unwrap_or_default(), expires: self.expires };
        if let Some(link) = self.revoke {
            client.delete("/shares", &link, "Revoked").await?;
        } else if self.list {
            let shares: Vec<decant_jobs::Share> =
                client.send(client.request(Method::GET, "/shares").query(&request)).await?;
            let lines = shares.iter().map(describe).reduce(|all, next| format!("{all}\n{next}"));
            client.print(&shares, |_| lines.unwrap_or("No link works.".to_owned()));
        } else {
            let link: Link = client.post("/shares", &request).await?;
            client.print(&link, |link| link.url.clone());
            output::aside(&format!(
                "{} Revoke it with: decant share --revoke {}",
                describe(&link.share),
                link.share.id
            ));
        }
        Ok(Exit::Fine)
    }
}

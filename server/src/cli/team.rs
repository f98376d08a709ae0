//! `decant user` and `decant token`.

use decant_app::paths;
use decant_jobs::{Account, ApiToken, Role};

use super::{Client, Exit, Failure, output};
use crate::web::api::team::{Invitation, Member, NewToken, RoleChange, TokenRequest};

#[derive(clap::Subcommand)]
pub enum User {
    /// Add an account, and print the one-time link that sets its password
    Add {
        name: String,
        /// viewer, admin, operator, or operator with its clusters, such as operator:east,west
        #[arg(long, default_value = "viewer")]
        role: Role,
    },
    /// List the accounts
    List,
    /// Change an account's role
    Role { name: String, role: Role },
    /// Print a new one-time link that sets an account's password
    Invite { name: String },
    /// Remove an account, with its sessions and tokens
    Remove { name: String },
}

impl User {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let path = |name: &str, part: &str| format!("/accounts/{}/{part}", paths::part(name));
        let link = |invitation: Invitation| client.print(&invitation, |invitation| invitation.url.clone());
        let row = |account: &Account| {
            let kind = if account.external { "identity provider" } else { "local" };
            [account.name.clone(), account.role.label(), kind.to_owned()]
        };
        match self {
            Self::Add { name, role } => link(client.post("/accounts", &Member { name, role }).await?),
            Self::Invite { name } => link(client.post(&path(&name, "invitation"), &()).await?),
            Self::List => client.print(&client.get::<Vec<Account>>("/accounts").await?, |all| match all.is_empty() {
                true => "There is no account.".to_owned(),
                false => output::columns("", all.iter().map(row)),
            }),
            Self::Role { name, role } => {
                let account: Account = client.put(&path(&name, "role"), &RoleChange { role }).await?;
                client.print(&account, |account| output::columns("", [row(account)]));
            }
            Self::Remove { name } => client.delete("/accounts", &name, "Removed").await?,
        }
        Ok(Exit::Fine)
    }
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a token for your own account. It is shown once
    Add(TokenRequest),
    /// List your tokens, or everybody's as an admin
    List,
    /// Make a token stop working
    Revoke { id: String },
}

fn expiry(token: &ApiToken) -> String {
    token.expires_at.map_or("never expires".to_owned(), |at| format!("expires {}", output::time(at)))
}

pub fn print_token(json: bool, new: &NewToken) {
    output::result(json, new, |new| new.token.clone());
    output::aside(&format!("Token {} {}. It is not shown again.", new.record.id, expiry(&new.record)));
}

impl Token {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let row = |token: &ApiToken| [token.id.clone(), token.account.clone(), expiry(token), token.label.clone()];
        match self {
            Self::Add(request) => print_token(client.json, &client.post("/tokens", &request).await?),
            Self::List => client.print(&client.get::<Vec<ApiToken>>("/tokens").await?, |all| match all.is_empty() {
                true => "There is no token.".to_owned(),
                false => output::columns("", all.iter().map(row)),
            }),
            Self::Revoke { id } => client.delete("/tokens", &id, "Revoked").await?,
        }
        Ok(Exit::Fine)
    }
}

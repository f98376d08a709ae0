//! Tokens that stand for an account. Each is shown once, and only its digest is kept.

use chrono::TimeDelta;
use decant_plan::{Time, address::tidy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Accounts;
use crate::{
    Action, Caller, Channel, Error, Result, Role, new_id, now, parse_expiry,
    plans::typed_id,
    vault::{digest_of, new_token},
};

/// Lets scanners for leaked secrets know one.
const API_PREFIX: &str = "decant_";
const DEFAULT_LIFETIME: &str = "30d";
/// The provider does not tell Decant when somebody has left, so their tokens must run out.
const LONGEST_EXTERNAL_LIFETIME: TimeDelta = TimeDelta::days(30);
const MAX_LABEL_LENGTH: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TokenKind {
    Session,
    Api,
    Invitation,
}

/// It does not hold the token itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApiToken {
    pub id: String,
    pub account: String,
    pub label: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Accounts {
    pub(super) async fn issue(
        &self,
        kind: TokenKind,
        account: Option<&str>,
        label: &str,
        life: Option<TimeDelta>,
    ) -> Result<(ApiToken, String)> {
        let created_at = now();
        let prefix = if kind == TokenKind::Api { API_PREFIX } else { "" };
        let account = account.unwrap_or_default().to_owned();
        let label = label.to_owned();
        let record =
            ApiToken { id: new_id(), account, label, created_at, expires_at: life.map(|life| created_at + life) };
        let token = format!("{prefix}{}", new_token());
        self.store.insert_token(kind, &record, &digest_of(&token)).await?;
        Ok((record, token))
    }

    async fn holder(&self, kind: TokenKind, token: &str, door: Channel) -> Result<Option<Caller>> {
        let Some(Some(name)) = self.store.holder(kind, &digest_of(token)).await? else { return Ok(None) };
        Ok(self.store.account(&name).await?.map(|account| account.caller(door)))
    }

    /// With the account's role as it is now.
    pub async fn of_session(&self, token: &str, door: Channel) -> Result<Option<Caller>> {
        self.holder(TokenKind::Session, token, door).await
    }

    pub async fn of_api_token(&self, token: &str, door: Channel) -> Result<Option<Caller>> {
        self.holder(TokenKind::Api, token, door).await
    }

    /// A token of the account `name`. Only who has the data directory can make one for somebody else.
    pub async fn make_token(
        &self,
        caller: &Caller,
        name: &str,
        label: &str,
        expires: Option<&str>,
    ) -> Result<(ApiToken, String)> {
        if !caller.is_local() && !caller.name.eq_ignore_ascii_case(tidy(name)) {
            return Err(Error::Forbidden("You can make tokens only for yourself.".to_owned()));
        }
        if !self.any().await? {
            return Err(Error::Blocked(
                "There are no accounts to make a token for. `decant key` prints the key.".to_owned(),
            ));
        }
        let account = self.get(name).await?;
        let label = tidy(label);
        let life = parse_expiry(expires.unwrap_or(DEFAULT_LIFETIME))?;
        if !(1..=MAX_LABEL_LENGTH).contains(&label.chars().count()) {
            return Err(Error::Invalid(format!("Say what the token is for, in up to {MAX_LABEL_LENGTH} characters.")));
        }
        if account.external && life.is_none_or(|life| life > LONGEST_EXTERNAL_LIFETIME) {
            return Err(Error::Invalid(format!(
                "An account of the identity provider has tokens for at most {}d. For longer, use a local account.",
                LONGEST_EXTERNAL_LIFETIME.num_days()
            )));
        }
        // One token could otherwise keep making the next.
        if account.external && caller.door != Channel::Browser {
            return Err(Error::Forbidden(format!("{} must sign in to make a token, under Account.", account.name)));
        }
        let (record, token) = self.issue(TokenKind::Api, Some(&account.name), label, life).await?;
        self.record(caller, Action::Token, &account.name, &format!("Made token {} for {label}", record.id)).await?;
        Ok((record, token))
    }

    /// Those that still work: the caller's own, or everybody's for an admin.
    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<ApiToken>> {
        self.store.api_tokens((caller.role != Role::Admin).then_some(&caller.name)).await
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<()> {
        let found = self.tokens(caller).await?.into_iter().find(|token| token.id == typed_id(id));
        let token = found.ok_or_else(|| Error::NotFound("You have no token with that id.".to_owned()))?;
        self.store.remove_token(&token.id).await?;
        self.record(caller, Action::Token, &token.account, &format!("Revoked token {} for {}", token.id, token.label))
            .await
    }
}

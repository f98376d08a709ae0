//! Accounts, and the tokens that stand for them.

use decant_plan::words::key;
use sqlx::{Row, query, query_scalar, sqlite::SqliteRow};

use super::{Store, now_millis, time};
use crate::{Account, ApiToken, Error, Result, Role, team::accounts::TokenKind};

impl Store {
    pub async fn has_accounts(&self) -> Result<bool> {
        Ok(query_scalar("SELECT EXISTS (SELECT 1 FROM accounts)").fetch_one(&self.pool).await?)
    }

    pub async fn accounts(&self) -> Result<Vec<Account>> {
        query("SELECT * FROM accounts ORDER BY name").fetch_all(&self.pool).await?.iter().map(account).collect()
    }

    pub async fn account(&self, name: &str) -> Result<Option<Account>> {
        let statement = query("SELECT * FROM accounts WHERE name = ?").bind(name);
        statement.fetch_optional(&self.pool).await?.as_ref().map(account).transpose()
    }

    pub async fn account_of_subject(&self, subject: &str) -> Result<Option<Account>> {
        let statement = query("SELECT * FROM accounts WHERE subject = ?").bind(subject);
        statement.fetch_optional(&self.pool).await?.as_ref().map(account).transpose()
    }

    /// `false` if the name or the subject is taken.
    pub async fn insert_account(&self, name: &str, role: &Role, subject: Option<&str>) -> Result<bool> {
        let statement = query("INSERT OR IGNORE INTO accounts (name, role, subject, created_at) VALUES (?, ?, ?, ?)");
        self.changes_a_row(statement.bind(name).bind(role.to_string()).bind(subject).bind(now_millis())).await
    }

    pub async fn set_role_unless_last_admin(&self, name: &str, role: &Role) -> Result<bool> {
        let statement = query(
            "UPDATE accounts SET role = ?2 WHERE name = ?1 AND (?2 = 'admin' OR role <> 'admin'
                OR EXISTS (SELECT 1 FROM accounts WHERE role = 'admin' AND name <> ?1))",
        );
        self.changes_a_row(statement.bind(name).bind(role.to_string())).await
    }

    pub async fn remove_account_unless_last_admin(&self, name: &str) -> Result<bool> {
        let statement = query(
            "DELETE FROM accounts WHERE name = ?1 AND (role <> 'admin'
                OR EXISTS (SELECT 1 FROM accounts WHERE role = 'admin' AND name <> ?1))",
        );
        self.changes_a_row(statement.bind(name)).await
    }

    pub async fn set_external_role(&self, subject: &str, role: &Role) -> Result<()> {
        self.execute(query("UPDATE accounts SET role = ? WHERE subject = ?").bind(role.to_string()).bind(subject)).await
    }

    pub async fn remove_external_account(&self, subject: &str) -> Result<()> {
        self.execute(query("DELETE FROM accounts WHERE subject = ?").bind(subject)).await
    }

    pub async fn password(&self, name: &str) -> Result<Option<String>> {
        let statement = query_scalar("SELECT password FROM accounts WHERE name = ?");
        Ok(statement.bind(name).fetch_optional(&self.pool).await?.flatten())
    }

    pub async fn set_password(&self, name: &str, hash: &str) -> Result<()> {
        self.execute(query("UPDATE accounts SET password = ? WHERE name = ?").bind(hash).bind(name)).await
    }

    pub async fn note_sign_in(&self, name: &str) -> Result<()> {
        self.execute(query("UPDATE accounts SET signed_in_at = ? WHERE name = ?").bind(now_millis()).bind(name)).await
    }

    pub async fn insert_token(&self, kind: TokenKind, token: &ApiToken, digest: &str) -> Result<()> {
        self.execute(query("DELETE FROM tokens WHERE expires_at < ?").bind(now_millis())).await?;
        let statement = query(
            "INSERT INTO tokens (id, digest, kind, account, label, created_at, expires_at)
             VALUES (?, ?, ?, nullif(?, ''), ?, ?, ?)",
        );
        let statement = statement.bind(&token.id).bind(digest).bind(key(kind)).bind(&token.account).bind(&token.label);
        let expires_at = token.expires_at.map(|at| at.timestamp_millis());
        self.execute(statement.bind(token.created_at.timestamp_millis()).bind(expires_at)).await
    }

    /// The account, if any, of a token that still works.
    pub async fn holder(&self, kind: TokenKind, digest: &str) -> Result<Option<Option<String>>> {
        let statement =
            query_scalar("SELECT account FROM tokens WHERE digest = ? AND kind = ? AND coalesce(expires_at > ?, 1)");
        Ok(statement.bind(digest).bind(key(kind)).bind(now_millis()).fetch_optional(&self.pool).await?)
    }

    /// Those that still work, newest first.
    pub async fn api_tokens(&self, account: Option<&str>) -> Result<Vec<ApiToken>> {
        let statement = query(
            "SELECT * FROM tokens WHERE kind = 'api' AND (?1 IS NULL OR account = ?1) AND coalesce(expires_at > ?2, 1)
             ORDER BY created_at DESC",
        );
        statement.bind(account).bind(now_millis()).fetch_all(&self.pool).await?.iter().map(api_token).collect()
    }

    /// `false` if it was gone already.
    pub async fn spend_token(&self, kind: TokenKind, digest: &str) -> Result<bool> {
        self.changes_a_row(query("DELETE FROM tokens WHERE digest = ? AND kind = ?").bind(digest).bind(key(kind))).await
    }

    pub async fn remove_token(&self, id: &str) -> Result<()> {
        self.execute(query("DELETE FROM tokens WHERE id = ?").bind(id)).await
    }

    pub async fn remove_tokens(&self, kind: TokenKind, account: Option<&str>) -> Result<()> {
        self.execute(query("DELETE FROM tokens WHERE kind = ? AND account IS ?").bind(key(kind)).bind(account)).await
    }
}

fn account(row: &SqliteRow) -> Result<Account> {
    Ok(Account {
        name: row.try_get("name")?,
        role: row.try_get::<&str, _>("role")?.parse().map_err(Error::Store)?,
        external: row.try_get::<Option<&str>, _>("subject")?.is_some(),
        created_at: time(row.try_get("created_at")?),
        signed_in_at: row.try_get::<Option<i64>, _>("signed_in_at")?.map(time),
    })
}

fn api_token(row: &SqliteRow) -> Result<ApiToken> {
    Ok(ApiToken {
        id: row.try_get("id")?,
        account: row.try_get("account")?,
        label: row.try_get("label")?,
        created_at: time(row.try_get("created_at")?),
        expires_at: row.try_get::<Option<i64>, _>("expires_at")?.map(time),
    })
}

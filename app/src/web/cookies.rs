//! The console's cookies.

use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite, time::Duration};

use super::{Console, paths};

pub const SESSION: &str = "decant_session";
/// Remembers the cluster in view for pages that have none of their own.
pub const CLUSTER: &str = "decant_cluster";
/// Carries an error to the next page, where there is no form to show it.
pub const PROBLEM: &str = "decant_problem";
/// The browser sets this one.
pub const THEME: &str = "decant_theme";

pub fn read(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookie = lines.flat_map(Cookie::split_parse_encoded).flatten().find(|cookie| cookie.name() == name)?;
    Some(cookie.value().to_owned())
}

impl Console {
    /// The value of a `Set-Cookie` header. With no seconds, it removes the cookie.
    pub fn cookie(&self, name: &str, value: &str, seconds: i64) -> String {
        let cookie = Cookie::build((name, value))
            .path(paths::root())
            .max_age(Duration::seconds(seconds))
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.is_secure());
        cookie.build().encoded().to_string()
    }

    pub fn session_cookie(&self, token: &str) -> String {
        self.cookie(SESSION, token, decant_jobs::SESSION_LIFETIME.num_seconds())
    }

    pub fn problem_cookie(&self, text: &str) -> String {
        self.cookie(PROBLEM, text, 30)
    }
}

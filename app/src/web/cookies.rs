//! The console's cookies.

use axum::http::{HeaderMap, header};

use super::{Console, paths};

pub const SESSION: &str = "decant_session";
/// Remembers the cluster in view for pages that have none of their own.
pub const CLUSTER: &str = "decant_cluster";
/// Carries an error to the next page, where there is no form to show it.
pub const PROBLEM: &str = "decant_problem";
/// The browser sets this one.
pub const THEME: &str = "decant_theme";

pub fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut all =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    all.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

impl Console {
    /// The value of a `Set-Cookie` header. With no seconds, it removes the cookie.
    pub fn cookie(&self, name: &str, value: &str, seconds: i64) -> String {
        let (path, secure) = (paths::root(), if self.is_secure() { "; Secure" } else { "" });
        format!("{name}={}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", paths::part(value))
    }

    pub fn session_cookie(&self, token: &str) -> String {
        self.cookie(SESSION, token, decant_jobs::SESSION_LIFE.num_seconds())
    }

    pub fn problem_cookie(&self, text: &str) -> String {
        self.cookie(PROBLEM, text, 30)
    }
}

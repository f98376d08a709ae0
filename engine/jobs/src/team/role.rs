//! What an account may do.

use std::{fmt, str::FromStr};

use decant_plan::address::tidy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `viewer`, `admin`, `operator` for every cluster, or `operator:east,west` for those named.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Role {
    #[default]
    Viewer,
    /// Of these clusters, in lower case. Never empty.
    OperatorOf(Vec<String>),
    Operator,
    Admin,
}

impl Role {
    pub fn operates(&self, cluster: &str) -> bool {
        match self {
            Self::Viewer => false,
            Self::OperatorOf(clusters) => clusters.iter().any(|name| name.eq_ignore_ascii_case(tidy(cluster))),
            Self::Operator | Self::Admin => true,
        }
    }

    /// What somebody who has both roles may do.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Admin, _) | (_, Self::Admin) => Self::Admin,
            (Self::Operator, _) | (_, Self::Operator) => Self::Operator,
            (Self::OperatorOf(some), Self::OperatorOf(more)) => Self::of([some, more].concat()),
            (Self::Viewer, role) | (role, Self::Viewer) => role,
        }
    }

    fn of(mut clusters: Vec<String>) -> Self {
        clusters.sort();
        clusters.dedup();
        Self::OperatorOf(clusters)
    }

    pub fn label(&self) -> String {
        match self {
            Self::OperatorOf(clusters) => format!("operator of {}", clusters.join(", ")),
            Self::Operator => "operator of all clusters".to_owned(),
            other => other.to_string(),
        }
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = tidy(text).to_ascii_lowercase();
        let (kind, clusters) = text.split_once(':').map_or((&*text, None), |(kind, rest)| (kind, Some(rest)));
        let names =
            |text: &str| Vec::from_iter(text.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned));
        match (kind.trim(), clusters.map(names)) {
            ("viewer", None) => Ok(Self::Viewer),
            ("admin", None) => Ok(Self::Admin),
            ("operator", None) => Ok(Self::Operator),
            ("operator", Some(names))
                if !names.is_empty() && names.iter().all(|name| crate::clusters::is_name(name)) =>
            {
                Ok(Self::of(names))
            }
            _ => {
                Err("A role is viewer, admin, operator, or operator with its clusters, such as operator:east,west"
                    .into())
            }
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Viewer => f.write_str("viewer"),
            Self::OperatorOf(clusters) => write!(f, "operator:{}", clusters.join(",")),
            Self::Operator => f.write_str("operator"),
            Self::Admin => f.write_str("admin"),
        }
    }
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_is_read_as_typed_and_an_empty_list_never_means_all() {
        let read = |text: &str| text.parse::<Role>().map(String::from).ok();
        assert_eq!(read(" Operator: West, east,west ").as_deref(), Some("operator:east,west"));
        assert_eq!(
            ["operator:", "operator: ,", "operator:*", "viewer:east", "root", ""].map(read),
            [const { None }; 6]
        );
    }

    #[test]
    fn roles_add_up() {
        let both = |one: &str, other: &str| one.parse::<Role>().unwrap().and(other.parse().unwrap());
        let two = both("operator:b", "operator:a");
        assert!(two.operates("A") && two.operates("b") && !two.operates("c"));
        assert_eq!([both("viewer", "operator"), both("operator:a", "admin")], [Role::Operator, Role::Admin]);
    }
}

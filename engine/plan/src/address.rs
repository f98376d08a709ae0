//! Addresses as people paste them.

use url::Url;

/// The base URL of a controller or broker, and the login that was written into it, if any.
#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    /// With a scheme, and without a login, a query, a fragment or a trailing slash.
    pub url: String,
    pub login: Option<(String, String)>,
}

/// Pages of Pinot's own that people copy from the address bar.
const KNOWN_PAGES: [&str; 4] = ["/index.html", "/help", "/health", "/query/sql"];

/// Errors never quote the input, which may hold a password.
pub fn http_address(pasted: &str) -> Result<Address, String> {
    let text = tidy(pasted);
    if text.is_empty() {
        return Err("Enter an address, such as pinot-controller:9000.".to_owned());
    }
    let with_scheme = |scheme: &str| Url::parse(&format!("{scheme}://{text}"));
    let parsed = match text.contains("://") {
        true => Url::parse(text),
        false => {
            with_scheme("http").and_then(|url| if url.port() == Some(443) { with_scheme("https") } else { Ok(url) })
        }
    };
    let url = parsed.map_err(|error| format!("That is not an address ({error}). Write it like https://host:9000."))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("An address must start with http:// or https://, not {}://.", url.scheme()));
    }
    let path = url.path().trim_end_matches('/');
    let prefix = KNOWN_PAGES.iter().find_map(|page| path.strip_suffix(page)).unwrap_or(path);
    let decoded = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
    Ok(Address {
        url: format!("{}{prefix}", url.origin().ascii_serialization()),
        login: (!url.username().is_empty()).then(|| (decoded(url.username()), decoded(url.password().unwrap_or("")))),
    })
}

pub const ZOOKEEPER_TLS: &str = "tls://";

/// A ZooKeeper connection string, `[tls://]host:port[,host:port][/chroot]`, with the default port filled in.
pub fn zookeeper_address(pasted: &str) -> Result<String, String> {
    let text = tidy(pasted);
    let (scheme, text) = match text.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tls") => (ZOOKEEPER_TLS, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("zk") => ("", rest),
        _ => ("", text),
    };
    let (hosts, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
    let host = |host: &str| {
        let url = Url::parse(&format!("zk://{}", host.trim())).ok().filter(|url| url.username().is_empty())?;
        Some(format!("{}:{}", url.host_str()?.to_lowercase(), url.port().unwrap_or(2181)))
    };
    let hosts: Option<Vec<String>> = hosts.split(',').map(host).collect();
    match hosts.filter(|_| !chroot.contains("//") && !chroot.contains(char::is_whitespace)) {
        Some(hosts) => Ok(format!("{scheme}{}{}", hosts.join(","), chroot.trim_end_matches('/'))),
        None => Err("Write the ZooKeeper address like zk-1:2181,zk-2:2181/pinot.".to_owned()),
    }
}

/// Drops what copying from a document or a shell leaves around a value.
pub fn tidy(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}\"'<>".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_addresses_become_base_urls() {
        for (pasted, expected) in [
            ("localhost:9000", "http://localhost:9000"),
            ("\u{feff} HTTP://Pinot.Example:9000/ \r\n", "http://pinot.example:9000"),
            ("http://pinot:9000/#/tenants/table/orders_REALTIME", "http://pinot:9000"),
            ("pinot:9000/index.html#/query?query=select+1", "http://pinot:9000"),
            ("https://gateway/teams/pinot/#/", "https://gateway/teams/pinot"),
            ("\"gateway:443/pinot/help\"", "https://gateway/pinot"),
            ("[::1]:9000", "http://[::1]:9000"),
        ] {
            assert_eq!(http_address(pasted), Ok(Address { url: expected.to_owned(), login: None }), "{pasted}");
        }
    }

    #[test]
    fn a_login_is_taken_out_of_the_address() {
        let address = http_address("https://ann:p%40ss@pinot:9000").unwrap();
        assert_eq!((&*address.url, address.login), ("https://pinot:9000", Some(("ann".into(), "p@ss".into()))));
    }

    #[test]
    fn bad_addresses_are_refused_without_being_quoted() {
        for pasted in ["", "ftp://ann:hunter2@host", "ann:hunter2@host:port", "two words:9000"] {
            assert!(!http_address(pasted).unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn zookeeper_addresses_get_a_port_and_keep_their_chroot() {
        assert_eq!(zookeeper_address(" ZK1, zk2:2182/Pinot/ ").unwrap(), "zk1:2181,zk2:2182/Pinot");
        assert_eq!(zookeeper_address("zk://[::1]/").unwrap(), "[::1]:2181");
        assert_eq!(zookeeper_address("TLS://a:2281,b:2281/x").unwrap(), "tls://a:2281,b:2281/x");
        assert!(["http://zk:2181", "zk:port", "", "a,,b"].iter().all(|text| zookeeper_address(text).is_err()));
    }
}

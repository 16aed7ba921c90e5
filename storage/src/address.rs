//! Parses the URL of a server or a cluster.

use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use atomspace::Result;

use crate::error::{UrlError, in_store};

/// A URL as errors show it: without its user and password.
pub fn without_password(url: &str) -> String {
    if let Some((scheme, rest)) = url.split_once("://")
        && !matches!(scheme, "file" | "redb" | "rocks")
        && let Some((_, hosts)) = rest.rsplit_once('@')
    {
        return format!("{scheme}://{hosts}");
    }
    url.into()
}

/// A URL of the form `scheme://[user:password@]host[:port][,host[:port]]…[/path][?name=value&…]`.
#[cfg_attr(not(feature = "valkey"), allow(dead_code))]
pub struct Address {
    /// The URL without its password.
    pub shown: String,
    pub credentials: Option<String>,
    /// Each as `host:port`. There is at least one.
    pub hosts: Vec<String>,
    pub path: String,
    /// Each name with its value.
    settings: Vec<(String, String)>,
}

impl Address {
    pub fn parse(
        url: &str,
        default_port: u16,
        known_settings: &'static [&'static str],
    ) -> Result<Self> {
        let shown = without_password(url);
        let (_, rest) = url.split_once("://").unwrap_or(("", url));
        let (credentials, rest) = match rest.rsplit_once('@') {
            Some((credentials, rest)) => (Some(credentials.into()), rest),
            None => (None, rest),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host_list, path) = rest.split_once('/').unwrap_or((rest, ""));

        let mut hosts = Vec::new();
        for host in host_list.split(',') {
            hosts.push(with_port(host, default_port).map_err(|error| in_store(&shown, error))?);
        }
        let mut settings = Vec::new();
        for text in query.split_terminator('&') {
            match text.split_once('=') {
                Some((name, value)) if known_settings.contains(&name) => {
                    settings.push((name.into(), value.into()))
                }
                _ => {
                    let error = UrlError::UnknownSetting {
                        text: text.into(),
                        known: known_settings,
                    };
                    return Err(in_store(&shown, error));
                }
            }
        }
        Ok(Self {
            shown,
            credentials,
            hosts,
            path: path.trim_end_matches('/').into(),
            settings,
        })
    }

    /// The last value of a setting. `expected` says in an error what it should be.
    pub fn setting<T: FromStr>(
        &self,
        name: &'static str,
        expected: &'static str,
    ) -> Result<Option<T>, UrlError> {
        let Some((_, value)) = self.settings.iter().rfind(|(known, _)| known == name) else {
            return Ok(None);
        };
        match value.parse() {
            Ok(parsed) => Ok(Some(parsed)),
            Err(_) => Err(UrlError::BadSetting {
                name,
                expected,
                value: value.clone(),
            }),
        }
    }

    /// How long to wait for the other side.
    pub fn timeout(&self, default_seconds: u16) -> Result<Duration, UrlError> {
        let seconds = match self.setting::<NonZeroU16>("timeout", "1 to 65535 seconds")? {
            Some(seconds) => seconds.get(),
            None => default_seconds,
        };
        Ok(Duration::from_secs(seconds.into()))
    }
}

fn with_port(host: &str, default_port: u16) -> Result<String, UrlError> {
    if host.is_empty() {
        return Err(UrlError::MissingHost);
    }
    // The colons of `[::1]` are part of an IPv6 address.
    match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
        Some((_, port)) if port.parse::<u16>().is_ok() => Ok(host.into()),
        Some((_, port)) => Err(UrlError::BadPort { port: port.into() }),
        None => Ok(format!("{host}:{default_port}")),
    }
}

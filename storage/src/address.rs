//! The URLs of stores, and the choice of a back end for one.

use std::str::FromStr;
use std::sync::Arc;

use atomspace::{Error, Result, Type, types};

use super::backend::{Backend, failure};
use super::client::Client;
use super::file::TextFile;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub is_read_only: bool,
    /// Whether a file's last record, if it is cut off, is only worth a warning.
    pub allows_truncated: bool,
}

const SCHEMES: &[(&str, Type)] = &[
    ("file", types::FileStorageNode),
    ("redb", types::RedbStorageNode),
    ("cog", types::CogStorageNode),
    ("valkey", types::ValkeyStorageNode),
    ("valkeys", types::ValkeyStorageNode),
    ("redis", types::ValkeyStorageNode),
    ("rediss", types::ValkeyStorageNode),
];

/// The type of node that a URL is meant for, if it starts with a scheme.
pub fn node_type(url: &str) -> Result<Option<Type>> {
    let is_word = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let Some((scheme, _)) = url.split_once("://").filter(|it| is_word(it.0)) else {
        return Ok(None);
    };
    let known = SCHEMES
        .iter()
        .find(|known| known.0 == scheme)
        .map(|known| Some(known.1));
    known.ok_or_else(|| {
        failure(
            shown(url),
            "a store's URL starts with file://, redb://, cog://, valkey:// or valkeys://",
        )
    })
}

/// Opens the store of a node of type `ty`. A plain `StorageNode` goes by the URL's scheme.
pub fn open(ty: Type, url: &str, options: Options) -> Result<Arc<dyn Backend>> {
    let ty = if ty == types::CogSimpleStorageNode {
        types::CogStorageNode
    } else {
        ty
    };
    let ty = match node_type(url)? {
        Some(meant) if ty == types::StorageNode || ty.is_a(meant) => meant,
        Some(meant) => return Err(failure(shown(url), format!("this URL is for a {meant}"))),
        None => ty,
    };
    let rest = node_type(url)?
        .and(url.split_once("://"))
        .map_or(url, |it| it.1);
    if ty.is_a(types::FileStorageNode) && !options.is_read_only {
        return Ok(Arc::new(TextFile::open(
            rest.as_ref(),
            options.allows_truncated,
        )?));
    }
    if ty.is_a(types::CogStorageNode) && !options.is_read_only {
        return Ok(Arc::new(Client::connect(Address::parse(
            url,
            17001,
            &["timeout", "token-file"],
        )?)?));
    }
    #[cfg(feature = "redb")]
    if ty.is_a(types::RedbStorageNode) {
        use super::database::Access;
        let access = if options.is_read_only {
            Access::Read
        } else {
            Access::Write
        };
        return Ok(Arc::new(super::database::open(rest.as_ref(), access)?));
    }
    #[cfg(feature = "valkey")]
    if ty.is_a(types::ValkeyStorageNode) {
        return Ok(Arc::new(super::valkey::open(url, options.is_read_only)?));
    }
    let manner = if options.is_read_only {
        " for reading only"
    } else {
        ""
    };
    Err(Error::Unsupported {
        what: format!("opening a {ty}{manner}"),
    })
}

/// A URL without its password.
pub fn shown(url: &str) -> String {
    match url
        .split_once("://")
        .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
    {
        Some((scheme, rest)) if !matches!(scheme, "file" | "redb") => format!("{scheme}://{rest}"),
        _ => url.into(),
    }
}

/// A URL of the form `scheme://[user:password@]host[:port][,host[:port]]…[/path][?name=value&…]`.
#[cfg_attr(not(feature = "valkey"), allow(dead_code))]
pub struct Address {
    pub shown: String,
    pub credentials: Option<String>,
    /// Each as `host:port`. There is at least one.
    pub hosts: Vec<String>,
    pub path: String,
    settings: Vec<(String, String)>,
}

impl Address {
    pub fn parse(url: &str, default_port: u16, known_settings: &[&str]) -> Result<Self> {
        let shown = shown(url);
        let rest = url.split_once("://").map_or(url, |it| it.1);
        let (credentials, rest) = rest
            .rsplit_once('@')
            .map_or((None, rest), |it| (Some(it.0.into()), it.1));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let with_port = |host: &str| match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
            _ if host.is_empty() => Err(failure(&shown, "the host is missing")),
            Some((_, port)) if port.parse::<u16>().is_ok() => Ok(host.into()),
            Some((_, port)) => Err(failure(&shown, format!("`{port}` is not a port"))),
            None => Ok(format!("{host}:{default_port}")),
        };
        let setting = |text: &str| match text.split_once('=') {
            Some((name, value)) if known_settings.contains(&name) => {
                Ok((name.into(), value.into()))
            }
            _ => Err(failure(
                &shown,
                format!(
                    "`{text}` is not NAME=VALUE with one of {}",
                    known_settings.join(", ")
                ),
            )),
        };
        Ok(Self {
            hosts: hosts.split(',').map(with_port).collect::<Result<_>>()?,
            settings: query
                .split_terminator('&')
                .map(setting)
                .collect::<Result<_>>()?,
            path: path.trim_end_matches('/').into(),
            credentials,
            shown,
        })
    }

    pub fn setting<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let Some((_, text)) = self.settings.iter().rfind(|it| it.0 == name) else {
            return Ok(None);
        };
        let refusal = |_| {
            failure(
                &self.shown,
                format!("{name} must be {expected}, not `{text}`"),
            )
        };
        text.parse().map(Some).map_err(refusal)
    }

    /// How long to wait for the other side.
    pub fn timeout(&self, default_seconds: u16) -> Result<std::time::Duration> {
        let seconds = self.setting::<std::num::NonZeroU16>("timeout", "1 to 65535 seconds")?;
        Ok(std::time::Duration::from_secs(
            seconds.map_or(default_seconds, Into::into).into(),
        ))
    }
}

//! Chooses the back end for a URL, and opens it. A new back end gets its scheme and its arm here.

use std::sync::Arc;

use atomspace::{Error, Result, Type, types};

use crate::address::{Address, without_password};
use crate::backend::Backend;
use crate::client::Client;
use crate::error::{UrlError, in_store};
use crate::file::TextFile;
use crate::protocol::DEFAULT_PORT;

const SCHEMES: &[(&str, Type)] = &[
    ("file", types::FileStorageNode),
    ("redb", types::RedbStorageNode),
    ("rocks", types::RedbStorageNode),
    ("cog", types::CogStorageNode),
    ("valkey", types::ValkeyStorageNode),
    ("valkeys", types::ValkeyStorageNode),
    ("redis", types::ValkeyStorageNode),
    ("rediss", types::ValkeyStorageNode),
];

#[derive(Clone, Copy, Default)]
pub struct OpenOptions {
    pub is_read_only: bool,
    /// Whether a file's last record, if it is cut off, is a warning and not an error.
    pub allows_truncated: bool,
}

/// The type of node that a URL's scheme stands for, and the text after the scheme. `None` if the
/// URL has no scheme.
pub fn split_scheme(url: &str) -> Result<Option<(Type, &str)>> {
    let Some((scheme, rest)) = url.split_once("://") else {
        return Ok(None);
    };
    if !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Ok(None);
    }
    match SCHEMES.iter().find(|(known, _)| *known == scheme) {
        Some(&(_, ty)) => Ok(Some((ty, rest))),
        None => Err(in_store(without_password(url), UrlError::UnknownScheme)),
    }
}

/// Opens the store of a node of type `ty`. A plain `StorageNode` goes by the URL's scheme.
pub fn open_backend(mut ty: Type, url: &str, options: OpenOptions) -> Result<Arc<dyn Backend>> {
    if ty == types::CogSimpleStorageNode {
        ty = types::CogStorageNode;
    }
    let mut path = url;
    if let Some((meant, rest)) = split_scheme(url)? {
        if ty != types::StorageNode && !ty.is_a(meant) {
            return Err(in_store(
                without_password(url),
                UrlError::WrongNodeType { meant },
            ));
        }
        ty = meant;
        path = rest;
    }

    if ty.is_a(types::FileStorageNode) && !options.is_read_only {
        let file = TextFile::open(path.as_ref(), options.allows_truncated)?;
        return Ok(Arc::new(file));
    }
    if ty.is_a(types::CogStorageNode) && !options.is_read_only {
        let address = Address::parse(url, DEFAULT_PORT, &["timeout", "token-file"])?;
        return Ok(Arc::new(Client::connect(address)?));
    }
    #[cfg(feature = "redb")]
    if ty.is_a(types::RedbStorageNode) {
        use crate::database::{self, Access};
        let access = if options.is_read_only {
            Access::Read
        } else {
            Access::Write
        };
        let path = if url.starts_with("rocks://") {
            database::file_in_folder(path.as_ref(), access)?
        } else {
            path.into()
        };
        return Ok(Arc::new(database::open(&path, access)?));
    }
    #[cfg(feature = "valkey")]
    if ty.is_a(types::ValkeyStorageNode) {
        return Ok(Arc::new(crate::valkey::open(url, options.is_read_only)?));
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

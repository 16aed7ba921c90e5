//! The settings of a server.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::error::ListenError;
use crate::limits::MAX_TOKEN_BYTES;
use crate::protocol::{DEFAULT_PORT, TOKEN_VARIABLE};

/// Where a server listens, and what its clients may do.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// By default, port 17001 on loopback. Port 0 picks a free one.
    pub address: SocketAddr,
    /// What clients must present. Any address but loopback needs one. By default, `ATOMESE_TOKEN`.
    pub token: Option<String>,
    /// Whether clients may use storage nodes, text files and other nodes that reach outside.
    pub allows_files: bool,
    /// Whether clients may use `OpenclNode`s, and so compile and run their own kernels.
    pub allows_kernels: bool,
    /// Whether clients' `scm:` nodes may call the procedures of the script that started the server.
    pub allows_scheme: bool,
    /// The most bytes in one request; 64 MiB by default.
    pub max_request: usize,
    /// The most bytes in one reply; 1 GiB by default.
    pub max_reply: usize,
    /// The deepest nesting of brackets in one request; 1,000 by default.
    pub max_depth: usize,
    /// The most connections at one time; 512 by default.
    pub max_clients: usize,
    /// How long a request may take to arrive, to run, and to be read; 30 seconds each by default.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
            token: std::env::var(TOKEN_VARIABLE)
                .ok()
                .filter(|token| !token.is_empty()),
            allows_files: false,
            allows_kernels: false,
            allows_scheme: false,
            max_request: 64 << 20,
            max_reply: 1 << 30,
            max_depth: 1000,
            max_clients: 512,
            timeout: Duration::from_secs(30),
        }
    }
}

impl Options {
    pub(super) fn check_token(&self) -> Result<(), ListenError> {
        match &self.token {
            None if self.address.ip().is_loopback() => Ok(()),
            None => Err(ListenError::NeedsToken),
            Some(token)
                if token.is_empty()
                    || token.len() > MAX_TOKEN_BYTES
                    || token.contains(char::is_whitespace) =>
            {
                Err(ListenError::BadToken)
            }
            Some(_) => Ok(()),
        }
    }
}

//! Starts a server for a running script, which lends it its procedures and its database.

use atomspace::{Atom, AtomSpace, Result, Session};

use super::{Options, Server};

/// Lets the `scm:` nodes of a client's session call a script's procedures.
pub type Callbacks = Box<dyn Fn(&Session) + Send + Sync>;

/// What a server takes from the script that starts it.
pub struct Host {
    /// The script's session. Storage nodes that clients open are closed with its own.
    pub session: Session,
    /// Without these, clients cannot call Scheme.
    pub callbacks: Option<Callbacks>,
    /// The storage node of the served space's database. A change is saved before the next reply to
    /// its client.
    pub database: Option<Atom>,
}

/// Starts serving a script's space, and returns at once.
pub fn start_server(space: &AtomSpace, options: Options, host: Host) -> Result<Server> {
    Server::start_with(space, options, Some(host))
}

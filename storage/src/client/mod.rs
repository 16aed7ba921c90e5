//! The back end of `CogStorageNode`: a client of the `sexpr` protocol.
//!
//! A command is about the server's base frame, unless its last argument names another as
//! `(AtomSpace "name")`.

mod fetch;
mod select;
mod store;
mod wire;

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, items};
use atomspace::select::Table;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};
use parking_lot::Mutex;

use self::wire::Wire;
use crate::address::Address;
use crate::backend::{Backend, Deletion, ProxyCommand, QueryRequest, Read, TableRequest, Write};
use crate::error::{ClientError, in_store, name_store};
use crate::frames::{BASE, Catalog, stored_name};
use crate::protocol::parse_string;
use crate::recipe::recipe;

pub struct Client {
    /// The server's URL, for errors.
    name: String,
    connection: Mutex<Connection>,
}

struct Connection {
    wire: Wire,
    /// The server's frames, as last heard of.
    catalog: Catalog,
}

/// The last argument of a command that is meant for one frame, with a space before it. For the base
/// it is empty.
fn frame_argument(frame: &str) -> String {
    let mut text = Writer::one_line(usize::MAX, recipe);
    if frame != BASE {
        text.push(" (AtomSpace").quoted(frame);
        text.push(")");
    }
    text.out
}

/// Writes `(name atom… rest)`.
fn command(text: &mut Writer, name: &str, atoms: &[&Atom], rest: &str) -> Result<()> {
    text.push("(").push(name);
    for atom in atoms {
        text.push(" ").atom(atom)?;
    }
    text.push(rest).push(")");
    Ok(())
}

fn bad_reply(reply: &str) -> Error {
    let start = reply.chars().take(80).collect();
    ClientError::BadReply { start }.into()
}

/// Reads the reply to `(cog-frames)`: a list for each frame, of its name and its parents'.
fn parse_catalog(reply: &str) -> Option<Catalog> {
    let mut catalog = Catalog::default();
    for entry in items(reply)? {
        let mut names = items(entry)?.into_iter().map(parse_string);
        let name = names.next()??;
        catalog.entries.insert(name, names.collect::<Option<_>>()?);
    }
    Some(catalog)
}

impl Client {
    pub fn connect(address: Address) -> Result<Self> {
        let wire = Wire::connect(&address).map_err(|error| in_store(&address.shown, error))?;
        let connection = Connection {
            wire,
            catalog: Catalog::default(),
        };
        Ok(Self {
            name: address.shown,
            connection: connection.into(),
        })
    }

    /// Runs `work` under the lock, and adds the server's URL to its error.
    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        work(&mut self.connection.lock()).map_err(|error| name_store(&self.name, error))
    }
}

impl Connection {
    /// Sends `(name atom… rest)`, and returns the reply.
    fn request(&mut self, name: &str, atoms: &[&Atom], rest: &str) -> Result<String> {
        self.wire.request(|text| command(text, name, atoms, rest))
    }

    fn read_catalog(&mut self) -> Result<()> {
        let reply = self.request("cog-frames", &[], "")?;
        self.catalog = parse_catalog(&reply).ok_or_else(|| bad_reply(&reply))?;
        Ok(())
    }
}

impl Backend for Client {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        self.with_connection(|connection| connection.fetch(context, read))
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.with_connection(|connection| connection.write(write))
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        let name = if is_recursive {
            "cog-extract-recursive!"
        } else {
            "cog-extract!"
        };
        self.with_connection(|connection| {
            let frame = connection.frame_for(Some(space))?;
            let reply = connection.request(name, &[atom], &frame)?;
            match reply.as_str() {
                "#t" => Ok(Deletion::Done),
                "#f" => Ok(Deletion::Referenced),
                _ => Err(bad_reply(&reply)),
            }
        })
    }

    fn store_space(&self, top: &AtomSpace) -> Result<()> {
        self.with_connection(|connection| connection.store_space(top))
    }

    fn erase(&self) -> Result<()> {
        self.with_connection(|connection| {
            connection.request("cog-atomspace-clear", &[], "")?;
            connection.catalog.entries.clear();
            Ok(())
        })
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.with_connection(|connection| connection.register(top))
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.with_connection(|connection| {
            connection.read_catalog()?;
            connection.catalog.tops(current)
        })
    }

    fn delete_frame(&self, space: &AtomSpace) -> Result<()> {
        self.with_connection(|connection| {
            connection.read_catalog()?;
            let frame = connection.catalog.frame_of(space);
            let frame = frame.unwrap_or_else(|| stored_name(space));
            connection.request("cog-delete-frame!", &[], &frame_argument(&frame))?;
            connection.read_catalog()
        })
    }

    fn prepare(&self, context: &mut Context, request: &QueryRequest<'_>) -> Result<Option<Value>> {
        self.with_connection(|connection| connection.run_query(context, request).map(Some))
    }

    fn request_table(&self, context: &mut Context, request: TableRequest<'_>) -> Result<Table> {
        self.with_connection(|connection| connection.request_table(context, request))
    }

    fn control_proxy(&self, proxy_command: ProxyCommand<'_>) -> Result<()> {
        let (command, nodes) = match proxy_command {
            ProxyCommand::Set(nodes) => ("cog-set-proxy!", nodes),
            ProxyCommand::Open => ("cog-proxy-open", &[][..]),
            ProxyCommand::Close => ("cog-proxy-close", &[][..]),
        };
        self.with_connection(|connection| {
            // The settings of a proxy and of its parts are values on them.
            for node in nodes {
                connection.store(node, &node.entries(), "")?;
            }
            if connection.request(command, nodes.first().as_slice(), "")? != "#t" {
                return Err(ClientError::Refused { command }.into());
            }
            Ok(())
        })
    }

    fn barrier(&self) -> Result<()> {
        self.with_connection(|connection| {
            connection
                .wire
                .send(|text| command(text, "cog-barrier", &[], " 1 \"atomese\""))?;
            connection.wire.confirm()
        })
    }

    fn is_connected(&self) -> bool {
        self.connection.lock().wire.is_connected()
    }

    fn describe(&self) -> Result<String> {
        let version =
            self.with_connection(|connection| connection.request("cog-version", &[], ""))?;
        Ok(format!("a server of version {version}"))
    }
}

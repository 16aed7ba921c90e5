//! A server that lets many programs share one space, and one GPU, through the `sexpr` protocol.
//!
//! ```
//! use atomese_storage::server::{Options, Server};
//! use atomese_storage::Storage;
//! use atomspace::{AtomSpace, types::*};
//!
//! let mut options = Options::default();
//! options.address = "127.0.0.1:0".parse().unwrap();
//! let shared = AtomSpace::new();
//! let server = Server::start(&shared, options)?;
//!
//! let client = Storage::open(&format!("cog://{}", server.address()))?;
//! client.store_atom(&AtomSpace::new().node(ConceptNode, "hello")?)?;
//! client.close()?;
//! assert_eq!(shared.len(), 1);
//! server.stop()?;
//! # Ok::<(), atomspace::Error>(())
//! ```

mod commands;
mod connection;
mod execute;
mod frames;
mod pools;
mod request;

use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use atomspace::{Atom, AtomSpace, Error, Result, Session, types};
use parking_lot::{Condvar, Mutex, RwLock};
use slotmap::{DefaultKey, SlotMap};

use crate::backend::Backend;
use crate::node::Node;

/// How often requests are checked against their deadlines.
const TICK: Duration = Duration::from_millis(20);
/// How long a change that has no reply may wait to be saved.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);
/// How long stopping waits for requests that it has interrupted.
const STOP_GRACE: Duration = Duration::from_secs(5);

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
    /// The bytes in one request; 64 MiB by default.
    pub max_request: usize,
    /// The bytes in one reply; 1 GiB by default.
    pub max_reply: usize,
    /// Brackets inside each other in one request; 1,000 by default.
    pub max_depth: usize,
    /// Connections at one time; 512 by default.
    pub max_clients: usize,
    /// How long a request may take to arrive, to run, and to be read; 30 seconds each by default.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 17001).into(),
            token: std::env::var(crate::TOKEN)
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

/// A running server. Each client has a thread of its own. Dropping the server stops it.
pub struct Server {
    shared: Arc<Shared>,
    address: SocketAddr,
    threads: Vec<JoinHandle<()>>,
}

/// Lets a client's session call Scheme procedures.
pub type Callbacks = Box<dyn Fn(&Session) + Send + Sync>;

struct Shared {
    space: AtomSpace,
    options: Options,
    scheme: Option<Callbacks>,
    /// The storage node that keeps the space. A barrier reaches it.
    keeper: Option<Atom>,
    /// Whether a request may have changed the space since it was last saved.
    is_unsaved: AtomicBool,
    answers: Mutex<execute::Answers>,
    pools: pools::Pools,
    /// The storage node that a client has put behind the server.
    proxy: RwLock<Option<Atom>>,
    /// What the first client to store frames calls the served space.
    base_name: Mutex<Option<String>>,
    /// Makes finding and making a frame one step.
    framing: Mutex<()>,
    clients: Mutex<SlotMap<DefaultKey, Arc<Visitor>>>,
    departure: Condvar,
    is_stopping: AtomicBool,
}

/// What other threads need in order to end a client's request or connection.
struct Visitor {
    stream: TcpStream,
    session: Session,
    deadline: Mutex<Option<Instant>>,
}

impl Server {
    /// Starts serving a space, and returns at once.
    pub fn start(space: &AtomSpace, options: Options) -> Result<Self> {
        Self::start_with(space, options, None, None)
    }

    /// Serves a script's space. With a `keeper`, a change is saved before the next reply to its client.
    pub fn start_with(
        space: &AtomSpace,
        options: Options,
        scheme: Option<Callbacks>,
        keeper: Option<Atom>,
    ) -> Result<Self> {
        crate::register();
        let failed = |cause: &dyn std::fmt::Display| {
            Error::foreign(format!("cannot listen on {}: {cause}", options.address))
        };
        match &options.token {
            None if !options.address.ip().is_loopback() => {
                return Err(failed(
                    &"any address but loopback needs a token; set ATOMESE_TOKEN",
                ));
            }
            Some(token)
                if !(1..=connection::LONGEST_TOKEN).contains(&token.len())
                    || token.contains(char::is_whitespace) =>
            {
                return Err(failed(&"a token is one word, of at most 1024 bytes"));
            }
            _ => {}
        }
        let listener = TcpListener::bind(options.address).map_err(|error| failed(&error))?;
        let address = listener.local_addr().map_err(|error| failed(&error))?;
        let shared = Arc::new(Shared {
            space: space.clone(),
            options,
            scheme,
            keeper,
            is_unsaved: false.into(),
            answers: Mutex::default(),
            pools: pools::Pools::default(),
            proxy: None.into(),
            base_name: None.into(),
            framing: Mutex::new(()),
            clients: Mutex::default(),
            departure: Condvar::new(),
            is_stopping: false.into(),
        });
        let mut server = Self {
            shared: shared.clone(),
            address,
            threads: Vec::new(),
        };
        let (watched, thread) = (shared.clone(), || {
            std::thread::Builder::new().name("atomese-server".into())
        });
        server.threads.push(
            thread()
                .spawn(move || watched.watch())
                .map_err(Error::foreign)?,
        );
        if shared.keeper.is_some() {
            let saved = shared.clone();
            server.threads.push(
                thread()
                    .spawn(move || saved.save_regularly())
                    .map_err(Error::foreign)?,
            );
        }
        server.threads.push(
            thread()
                .spawn(move || shared.listen(&listener))
                .map_err(Error::foreign)?,
        );
        Ok(server)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends all connections, and saves to whatever storage is behind the server.
    pub fn stop(mut self) -> Result<()> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<()> {
        if self.shared.is_stopping.swap(true, SeqCst) {
            return Ok(());
        }
        // Only a connection wakes the listener.
        let own = match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                (Ipv4Addr::LOCALHOST, any.port()).into()
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => {
                (Ipv6Addr::LOCALHOST, any.port()).into()
            }
            own => own,
        };
        if TcpStream::connect_timeout(&own, STOP_GRACE).is_ok() {
            self.threads.drain(..).for_each(|thread| _ = thread.join());
        }
        let (mut clients, deadline) = (self.shared.clients.lock(), Instant::now() + STOP_GRACE);
        while !clients.is_empty() && Instant::now() < deadline {
            for client in clients.values() {
                client.session.interrupt();
                let _already_gone = client.stream.shutdown(Shutdown::Both);
            }
            self.shared.departure.wait_for(&mut clients, TICK);
        }
        drop(clients);
        self.shared.barrier()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _nobody_to_tell = self.shut_down();
    }
}

impl Shared {
    fn listen(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener
            .incoming()
            .take_while(|_| !self.is_stopping.load(SeqCst))
        {
            // Out of file descriptors, perhaps. That passes as clients leave.
            let Ok(stream) = stream.inspect_err(|_| std::thread::sleep(TICK)) else {
                continue;
            };
            let visitor = Arc::new(Visitor {
                stream,
                session: self.session(),
                deadline: None.into(),
            });
            let mut clients = self.clients.lock();
            if clients.len() >= self.options.max_clients {
                connection::turn_away(
                    &visitor.stream,
                    &format!("the limit is {} clients", clients.len()),
                );
                continue;
            }
            let (shared, key, client) = (self.clone(), clients.insert(visitor.clone()), visitor);
            let started = std::thread::Builder::new()
                .name("atomese-client".into())
                .spawn(move || {
                    let serve =
                        std::panic::AssertUnwindSafe(|| connection::serve(&shared, &client));
                    let _client_has_gone = std::panic::catch_unwind(serve);
                    shared.clients.lock().remove(key);
                    shared.departure.notify_all();
                });
            if started.is_err() {
                clients.remove(key);
            }
        }
    }

    fn session(&self) -> Session {
        let files = atomspace::Type::all().filter(|ty| {
            ty.is_a(types::ObjectNode)
                && !types::OpenclNode.is_a(*ty)
                && !ty.is_a(types::OpenclNode)
        });
        let files = files.filter(|_| self.options.allows_files);
        let session = Session::confined_to(&Vec::from_iter(
            files.chain(self.options.allows_kernels.then_some(types::OpenclNode)),
        ));
        match &self.scheme {
            Some(scheme) => scheme(&session),
            None => session.ground_language("scm", |_, _, _| {
                Err(Error::foreign("calling Scheme is not allowed here"))
            }),
        }
        session
    }

    /// Interrupts requests that run for too long, and those whose connection is broken.
    fn watch(&self) {
        while !self.is_stopping.load(SeqCst) {
            std::thread::sleep(TICK);
            for client in self.clients.lock().values() {
                let deadline = client.deadline.lock();
                let is_broken = || matches!(client.stream.take_error(), Ok(Some(_)));
                if deadline.is_some_and(|deadline| Instant::now() > deadline || is_broken()) {
                    client.session.interrupt();
                }
            }
        }
    }

    fn kept(&self) -> Option<Arc<dyn Backend>> {
        Node::of(self.keeper.as_ref()?).ok()?.backend().ok()
    }

    fn save_regularly(&self) {
        while !self.is_stopping.load(SeqCst) {
            std::thread::sleep(SAVE_INTERVAL);
            if let (true, Some(kept)) = (self.is_unsaved.swap(false, SeqCst), self.kept()) {
                let _the_next_reply_says_so = kept.barrier();
            }
        }
    }

    fn barrier(&self) -> Result<()> {
        let nodes = [self.proxy.read().clone(), self.keeper.clone()];
        let backends = nodes
            .iter()
            .flatten()
            .filter_map(|node| Node::of(node).ok()?.backend().ok());
        backends
            .map(|backend| backend.barrier())
            .fold(Ok(()), Result::and)
    }
}

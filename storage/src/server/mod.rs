//! A server that lets many programs share one space, and one GPU, through the `sexpr` protocol.
//!
//! Each client has a thread of its own, and a session that is confined to what the [`Options`]
//! allow. A watchdog thread interrupts a request that runs too long.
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

mod arguments;
mod barriers;
mod commands;
mod connection;
mod error;
mod execute;
mod frames;
pub(crate) mod host;
mod options;
mod select;
mod thread_pools;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::Instant;

use atomspace::{Atom, AtomSpace, Result, Session, Type, types};
use parking_lot::{Condvar, Mutex, RwLock};
use slotmap::{DefaultKey, SlotMap};

use self::barriers::{Activity, Barriers};
use self::error::{ConnectionError, RequestError};
use self::execute::AnswerCache;
use self::host::Host;
pub use self::options::Options;
use self::thread_pools::ThreadPools;
use crate::backend::{Backend, Exit};
use crate::error::{Fault, ListenError, try_all};
use crate::node::{OpenNodes, StorageNode};
use crate::tuning::server::{SAVE_INTERVAL, STOP_GRACE, WATCH_INTERVAL};

/// A running server. Dropping it stops it.
pub struct Server {
    shared: Arc<Shared>,
    address: SocketAddr,
    /// The listener, the watchdog, and with a database the thread that saves it.
    threads: Vec<JoinHandle<()>>,
}

/// What all threads of a server share.
struct Shared {
    space: AtomSpace,
    options: Options,
    /// The script that started the server, if one did.
    host: Option<Host>,
    /// The storage nodes that clients have opened. With a host, this is its list.
    open_nodes: Arc<OpenNodes>,
    /// Whether a request may have changed the space since it was last saved.
    is_unsaved: AtomicBool,
    answers: Mutex<AnswerCache>,
    barriers: Barriers,
    /// Every client's `select` runs in this session, so that all share its relations and indexes.
    /// It reaches nothing outside the space.
    select_session: Session,
    thread_pools: ThreadPools,
    /// The storage node that a client has put behind the server.
    proxy: RwLock<Option<Atom>>,
    /// What the first client to store frames calls the served space.
    base_name: Mutex<Option<String>>,
    /// Held while a frame is looked for and then made.
    making_frame: Mutex<()>,
    clients: Mutex<SlotMap<DefaultKey, Arc<ClientHandle>>>,
    /// Is notified when a client has left.
    departure: Condvar,
    is_stopping: AtomicBool,
}

/// What other threads need in order to await or end a client's request, or its connection.
struct ClientHandle {
    stream: TcpStream,
    session: Session,
    running: Mutex<Option<RunningRequest>>,
    activity: Activity,
}

struct RunningRequest {
    /// Interrupting it stops this request, and no later one.
    session: Session,
    /// `None` if the timeout is too long for the clock.
    deadline: Option<Instant>,
}

impl Server {
    /// Starts serving a space, and returns at once.
    pub fn start(space: &AtomSpace, options: Options) -> Result<Self> {
        Self::start_with(space, options, None)
    }

    fn start_with(space: &AtomSpace, options: Options, host: Option<Host>) -> Result<Self> {
        crate::node::register();
        let address = options.address;
        Self::listen(space, options, host)
            .map_err(|source| Fault::Listen { address, source }.into())
    }

    fn listen(
        space: &AtomSpace,
        options: Options,
        host: Option<Host>,
    ) -> Result<Self, ListenError> {
        options.check_token()?;
        let listener = TcpListener::bind(options.address)?;
        let open_nodes = match &host {
            Some(host) => OpenNodes::of(&host.session),
            None => Arc::default(),
        };
        let shared = Arc::new(Shared {
            space: space.clone(),
            options,
            host,
            open_nodes,
            is_unsaved: false.into(),
            answers: Mutex::default(),
            barriers: Barriers::default(),
            select_session: select_session(),
            thread_pools: ThreadPools::default(),
            proxy: None.into(),
            base_name: None.into(),
            making_frame: Mutex::new(()),
            clients: Mutex::default(),
            departure: Condvar::new(),
            is_stopping: false.into(),
        });

        let mut server = Self {
            shared,
            address: listener.local_addr()?,
            threads: Vec::new(),
        };
        server.spawn(|shared| shared.watch_requests())?;
        if server.shared.database().is_some() {
            server.spawn(|shared| shared.save_regularly())?;
        }
        server.spawn(move |shared| shared.accept_clients(&listener))?;
        Ok(server)
    }

    fn spawn(&mut self, work: impl FnOnce(Arc<Shared>) + Send + 'static) -> io::Result<()> {
        let shared = self.shared.clone();
        let builder = std::thread::Builder::new().name("atomese-server".into());
        self.threads.push(builder.spawn(move || work(shared))?);
        Ok(())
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
        if TcpStream::connect_timeout(&reachable_address(self.address), STOP_GRACE).is_ok() {
            for thread in self.threads.drain(..) {
                let _ = thread.join();
            }
        }
        self.shared.disconnect_clients();

        let saved = self.shared.barrier();
        match self.shared.host {
            Some(_) => saved,
            None => saved.and(self.shared.open_nodes.close_all(Exit::Success)),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.shut_down();
    }
}

/// An address at which this machine reaches a listener. One that listens on all addresses is
/// reached on loopback.
fn reachable_address(listening: SocketAddr) -> SocketAddr {
    match listening {
        _ if !listening.ip().is_unspecified() => listening,
        SocketAddr::V4(any) => (Ipv4Addr::LOCALHOST, any.port()).into(),
        SocketAddr::V6(any) => (Ipv6Addr::LOCALHOST, any.port()).into(),
    }
}

fn refuse_scheme(session: &Session) {
    session.ground_language("scm", |_, _, _| Err(RequestError::SchemeNotAllowed.into()));
}

fn select_session() -> Session {
    let session = Session::confined_to(&[]);
    refuse_scheme(&session);
    session
}

/// The store of a node, if it is open.
fn open_store(node: &Atom) -> Option<Arc<dyn Backend>> {
    StorageNode::of(node).ok()?.backend().ok()
}

impl Shared {
    fn accept_clients(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming() {
            match stream {
                _ if self.is_stopping.load(SeqCst) => return,
                Ok(stream) => self.admit(stream),
                // Out of file descriptors, perhaps. That passes as clients leave.
                Err(_) => std::thread::sleep(WATCH_INTERVAL),
            }
        }
    }

    /// Gives a new client its thread, unless there are too many.
    fn admit(self: &Arc<Self>, stream: TcpStream) {
        let client = Arc::new(ClientHandle {
            stream,
            session: self.confined_session(),
            running: None.into(),
            activity: Activity::default(),
        });
        let mut clients = self.clients.lock();
        if clients.len() >= self.options.max_clients {
            let reason = ConnectionError::TooManyClients(clients.len());
            return connection::turn_away(&client.stream, &reason);
        }

        let key = clients.insert(client.clone());
        let shared = self.clone();
        let serve = move || {
            // A panic ends this one connection.
            let _ = catch_unwind(AssertUnwindSafe(|| connection::serve(&shared, &client)));
            client.activity.set_busy(false);
            shared.clients.lock().remove(key);
            shared.departure.notify_all();
        };
        let builder = std::thread::Builder::new().name("atomese-client".into());
        if builder.spawn(serve).is_err() {
            clients.remove(key);
        }
    }

    /// A session that reaches only what the options allow.
    fn confined_session(&self) -> Session {
        let mut allowed = Vec::new();
        if self.options.allows_files {
            // Allowing a type allows its subtypes, so the ancestors of `OpenclNode` stay out too.
            let is_related_to_opencl =
                |ty: Type| types::OpenclNode.is_a(ty) || ty.is_a(types::OpenclNode);
            allowed.extend(
                Type::all().filter(|&ty| ty.is_a(types::ObjectNode) && !is_related_to_opencl(ty)),
            );
        }
        if self.options.allows_kernels {
            allowed.push(types::OpenclNode);
        }

        let session = Session::confined_to(&allowed);
        self.open_nodes.share_with(&session);
        match self.host.as_ref().and_then(|host| host.callbacks.as_ref()) {
            Some(allow_callbacks) => allow_callbacks(&session),
            None => refuse_scheme(&session),
        }
        session
    }

    /// Interrupts requests that run for too long, and those whose connection is broken.
    fn watch_requests(&self) {
        while !self.is_stopping.load(SeqCst) {
            std::thread::sleep(WATCH_INTERVAL);
            for client in self.clients.lock().values() {
                let Some(request) = &*client.running.lock() else {
                    continue;
                };
                let is_late = request
                    .deadline
                    .is_some_and(|deadline| Instant::now() > deadline);
                if is_late || matches!(client.stream.take_error(), Ok(Some(_))) {
                    request.session.interrupt();
                }
            }
        }
    }

    /// Interrupts all clients, and waits a while for their threads to end.
    fn disconnect_clients(&self) {
        self.select_session.interrupt();
        let deadline = Instant::now() + STOP_GRACE;
        let mut clients = self.clients.lock();
        while !clients.is_empty() && Instant::now() < deadline {
            for client in clients.values() {
                client.session.interrupt();
                let _ = client.stream.shutdown(Shutdown::Both);
            }
            self.departure.wait_for(&mut clients, WATCH_INTERVAL);
        }
    }

    /// The database that keeps the served space, if there is one.
    fn database(&self) -> Option<Arc<dyn Backend>> {
        open_store(self.host.as_ref()?.database.as_ref()?)
    }

    /// The storage that a client has put behind the server, if it is open.
    fn proxy(&self) -> Option<Arc<dyn Backend>> {
        open_store(self.proxy.read().as_ref()?)
    }

    fn save_regularly(&self) {
        while !self.is_stopping.load(SeqCst) {
            std::thread::sleep(SAVE_INTERVAL);
            if self.is_unsaved.swap(false, SeqCst)
                && let Some(database) = self.database()
            {
                // If this fails, so does the commit before the client's next reply.
                let _ = database.barrier();
            }
        }
    }

    fn barrier(&self) -> Result<()> {
        let stores = [self.proxy(), self.database()];
        try_all(stores.into_iter().flatten(), |store| store.barrier())
    }
}

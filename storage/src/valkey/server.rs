//! The connection to one server of a cluster. A thread of its own talks to it, so that a silent
//! server holds up nobody else.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use redis::{Connection, ConnectionInfo, ConnectionLike, InfoDict, RedisError, Value, cmd};

use crate::error::ClusterError;
use crate::tuning::cluster::{CONNECT_TIMEOUT, EVICTION_CHECK};

/// Why commands were not answered.
pub enum Failure {
    /// A failover, or the end of a resharding, could mend it. The commands are tried again.
    Transient(ClusterError),
    Permanent(ClusterError),
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        if error.is_io_error() || error.code().is_some_and(is_transient) {
            Self::Transient(ClusterError::Server(error.into()))
        } else {
            Self::Permanent(ClusterError::Server(error.into()))
        }
    }
}

/// Whether a server's error with this code may go away by itself.
pub fn is_transient(code: &str) -> bool {
    matches!(
        code,
        "MOVED"
            | "ASK"
            | "CLUSTERDOWN"
            | "TRYAGAIN"
            | "LOADING"
            | "MASTERDOWN"
            | "READONLY"
            | "BUSY"
            | "UNBLOCKED"
    )
}

/// A reply for each command.
pub type Answer = Result<Vec<Value>, Failure>;

struct Request {
    /// The commands, encoded.
    packed: Vec<u8>,
    count: usize,
    answer: Sender<Answer>,
    /// Alive while somebody waits for the answer.
    waiter: Weak<()>,
}

/// Commands on their way. If this is dropped before they are sent, they never are.
pub struct Pending {
    answer: Receiver<Answer>,
    _waiter: Arc<()>,
}

impl Pending {
    /// Returns `None` if no answer comes in time.
    pub fn wait(&self, timeout: Duration) -> Option<Answer> {
        match self.answer.recv_timeout(timeout) {
            Ok(answer) => Some(answer),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                Some(Err(Failure::Permanent(ClusterError::ThreadEnded)))
            }
        }
    }
}

/// The handle of a server's thread, which ends when this is dropped.
pub struct Server {
    requests: Sender<Request>,
}

impl Server {
    pub fn new(info: ConnectionInfo, timeout: Duration) -> Self {
        let (requests, incoming) = mpsc::channel();
        let worker = Worker {
            info,
            timeout,
            connection: None,
            eviction_checked: None,
        };
        // If no thread can start, each request fails with `ThreadEnded`.
        let _ = std::thread::Builder::new()
            .name("atomese-valkey".into())
            .spawn(move || worker.run(incoming));
        Self { requests }
    }

    /// Sends `count` encoded commands over one connection, in order.
    pub fn send(&self, packed: Vec<u8>, count: usize) -> Pending {
        let (sender, answer) = mpsc::channel();
        let waiter = Arc::new(());
        // If the thread has ended, waiting says so.
        let _ = self.requests.send(Request {
            packed,
            count,
            answer: sender,
            waiter: Arc::downgrade(&waiter),
        });
        Pending {
            answer,
            _waiter: waiter,
        }
    }
}

/// The state of a server's thread.
struct Worker {
    info: ConnectionInfo,
    timeout: Duration,
    /// `None` at first, and after any failure.
    connection: Option<Connection>,
    eviction_checked: Option<Instant>,
}

impl Worker {
    fn run(mut self, requests: Receiver<Request>) {
        for request in requests {
            if request.waiter.strong_count() > 0 {
                let _ = request.answer.send(self.exchange(&request));
            }
        }
    }

    fn exchange(&mut self, request: &Request) -> Answer {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let replies = connection.req_packed_commands(&request.packed, 0, request.count)?;
        if self
            .eviction_checked
            .is_none_or(|checked| checked.elapsed() > EVICTION_CHECK)
        {
            let info = cmd("INFO").query(&mut connection)?;
            self.check_eviction(&info).map_err(Failure::Permanent)?;
            self.eviction_checked = Some(Instant::now());
        }
        self.connection = Some(connection);
        Ok(replies)
    }

    fn connect(&mut self) -> Result<Connection, RedisError> {
        self.eviction_checked = None;
        let client = redis::Client::open(self.info.clone())?;
        let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    /// Fails if the server drops keys when its memory is full, or has done so.
    fn check_eviction(&self, info: &InfoDict) -> Result<(), ClusterError> {
        let number = |name| info.get::<u64>(name).unwrap_or(0);
        let policy = info.get::<String>("maxmemory_policy").unwrap_or_default();
        let host = self.info.addr().to_string();
        if policy.starts_with("allkeys") && number("maxmemory") > 0 {
            return Err(ClusterError::Evicts { host, policy });
        }
        // The `volatile` policies take only keys that expire, which ours do not.
        if !policy.starts_with("volatile") && number("evicted_keys") > 0 {
            return Err(ClusterError::HasEvicted { host });
        }
        Ok(())
    }
}

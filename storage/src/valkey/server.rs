//! One server of a cluster. A thread talks to it, so that nobody else is held up by its silence.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use redis::{Connection, ConnectionInfo, ConnectionLike, InfoDict, RedisError, Value, cmd};

/// How long a server may take to accept a connection.
pub const CONNECTING: Duration = Duration::from_secs(2);
/// How old our knowledge that a server keeps its keys may be.
const EVICTION_CHECK: Duration = Duration::from_secs(1);

/// Why commands were not answered.
pub enum Trouble {
    /// A failover, or the end of a resharding, could mend it.
    Passing(String),
    Lasting(String),
}

impl From<RedisError> for Trouble {
    fn from(error: RedisError) -> Self {
        let text = error.to_string().chars().take(300).collect();
        let may_pass = error.is_io_error() || error.code().is_some_and(may_pass);
        if may_pass {
            Self::Passing(text)
        } else {
            Self::Lasting(text)
        }
    }
}

pub fn may_pass(code: &str) -> bool {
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

type Answer = Result<Vec<Value>, Trouble>;

struct Request {
    packed: Vec<u8>,
    count: usize,
    answer: Sender<Answer>,
    wanted: Weak<()>,
}

/// Commands on their way. Those that have not left when this is dropped never do.
pub struct Pending {
    answer: Receiver<Answer>,
    _wanted: Arc<()>,
}

impl Pending {
    pub fn wait(&self, patience: Duration) -> Option<Answer> {
        match self.answer.recv_timeout(patience) {
            Ok(answer) => Some(answer),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Trouble::Lasting(
                "the connection's thread has ended".into(),
            ))),
        }
    }
}

pub struct Server(Sender<Request>);

impl Server {
    pub fn new(info: ConnectionInfo, timeout: Duration) -> Self {
        let (requests, incoming) = mpsc::channel::<Request>();
        let mut line = Line {
            info,
            timeout,
            connection: None,
            checked: None,
        };
        let serve = move || {
            for request in incoming
                .iter()
                .filter(|request| request.wanted.strong_count() > 0)
            {
                let _no_longer_wanted = request.answer.send(line.exchange(&request));
            }
        };
        let _each_request_says_so = std::thread::Builder::new()
            .name("atomese-valkey".into())
            .spawn(serve);
        Self(requests)
    }

    /// All of them go over one connection, in order.
    pub fn send(&self, packed: Vec<u8>, count: usize) -> Pending {
        let (sender, answer) = mpsc::channel();
        let wanted = Arc::new(());
        let _waiting_says_so = self.0.send(Request {
            packed,
            count,
            answer: sender,
            wanted: Arc::downgrade(&wanted),
        });
        Pending {
            answer,
            _wanted: wanted,
        }
    }
}

struct Line {
    info: ConnectionInfo,
    timeout: Duration,
    connection: Option<Connection>,
    checked: Option<Instant>,
}

impl Line {
    fn exchange(&mut self, request: &Request) -> Answer {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let replies = connection.req_packed_commands(&request.packed, 0, request.count)?;
        if self
            .checked
            .is_none_or(|checked| checked.elapsed() > EVICTION_CHECK)
        {
            self.refuse_eviction(&cmd("INFO").query(&mut connection)?)?;
            self.checked = Some(Instant::now());
        }
        self.connection = Some(connection);
        Ok(replies)
    }

    fn connect(&mut self) -> Result<Connection, RedisError> {
        self.checked = None;
        let connection =
            redis::Client::open(self.info.clone())?.get_connection_with_timeout(CONNECTING)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    fn refuse_eviction(&self, about: &InfoDict) -> Result<(), Trouble> {
        let number = |name| about.get::<u64>(name).unwrap_or(0);
        let policy = about.get::<String>("maxmemory_policy").unwrap_or_default();
        let host = self.info.addr();
        if policy.starts_with("allkeys") && number("maxmemory") > 0 {
            return Err(Trouble::Lasting(format!(
                "the server {host} evicts keys ({policy}), and so would lose atoms; set its maxmemory-policy to noeviction"
            )));
        }
        // The other policies take only keys that expire, which ours do not.
        if !policy.starts_with("volatile") && number("evicted_keys") > 0 {
            return Err(Trouble::Lasting(format!(
                "the server {host} has evicted keys, and so may have lost atoms; if you know that it has not, run CONFIG RESETSTAT there"
            )));
        }
        Ok(())
    }
}

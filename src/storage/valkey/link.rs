//! The connection to a cluster, or to a lone server. It sends pipelines until they succeed or time is up.

use std::time::{Duration, Instant};

use atomspace::{Error, Result};
use redis::cluster::{ClusterClient, ClusterConnection, cluster_pipe};
use redis::{Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult, RetryMethod, cmd};

use crate::storage::address::Address;

const PAUSE: Duration = Duration::from_millis(100);
const PASSWORD: &str = "ATOMESE_VALKEY_PASSWORD";

enum Connection {
    Cluster(Box<ClusterConnection>),
    Lone(Box<redis::Connection>),
}

pub struct Link {
    /// The URLs of all nodes that are known, so that any one of them may be down.
    seeds: Vec<String>,
    credentials: String,
    timeout: Duration,
    connection: Option<Connection>,
}

impl Link {
    pub fn open(address: &Address) -> Result<Self> {
        let escaped =
            |text: String| text.bytes().map(|byte| format!("%{byte:02x}")).collect::<String>();
        let from_environment = || Some(format!(":{}", escaped(std::env::var(PASSWORD).ok()?)));
        let credentials = address
            .credentials
            .clone()
            .or_else(from_environment)
            .map_or(String::new(), |it| it + "@");
        let seeds =
            address.hosts.iter().map(|host| format!("redis://{credentials}{host}")).collect();
        let mut link = Self { seeds, credentials, timeout: address.timeout(30)?, connection: None };
        link.connection = Some(
            link.connect().map_err(|error| Error::foreign(format!("cannot connect: {error}")))?,
        );
        Ok(link)
    }

    fn connect(&mut self) -> RedisResult<Connection> {
        let patience = self.timeout.min(Duration::from_secs(2));
        let mut attempts = self.seeds.iter().map(|seed| {
            let connection = redis::Client::open(&**seed)?.get_connection_with_timeout(patience)?;
            connection.set_read_timeout(Some(self.timeout))?;
            connection.set_write_timeout(Some(self.timeout))?;
            RedisResult::Ok((seed.clone(), connection))
        });
        let first = attempts.next().expect("an address has a host");
        let (seed, mut lone) = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
        if !cmd("INFO").arg("cluster").query::<String>(&mut lone)?.contains("cluster_enabled:1") {
            return Ok(Connection::Lone(lone.into()));
        }
        for line in cmd("CLUSTER").arg("NODES").query::<String>(&mut lone)?.lines() {
            let host = line.split([' ', '@']).nth(1).filter(|host| !host.starts_with(':'));
            let url = host.map(|host| format!("redis://{}{host}", self.credentials));
            self.seeds.extend(url.filter(|url| !self.seeds.contains(url)));
        }
        // `run` repeats whole pipelines, so the client need only follow redirections.
        let builder =
            ClusterClient::builder([seed]).retries(3).max_retry_wait(100).min_retry_wait(10);
        let cluster = builder
            .connection_timeout(patience)
            .response_timeout(self.timeout)
            .build()?
            .get_connection()?;
        cluster.set_write_timeout(Some(self.timeout))?;
        Ok(Connection::Cluster(cluster.into()))
    }

    /// The replies to commands, which must be safe to repeat.
    pub fn run<T: FromRedisValue>(&mut self, commands: &[Cmd]) -> Result<Vec<T>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        self.persist(|connection| match connection {
            Connection::Cluster(cluster) => {
                let mut pipeline = cluster_pipe();
                commands.iter().for_each(|command| _ = pipeline.add_command(command.clone()));
                pipeline.query(cluster)
            }
            Connection::Lone(lone) => {
                let mut pipeline = redis::pipe();
                commands.iter().for_each(|command| _ = pipeline.add_command(command.clone()));
                pipeline.query(lone)
            }
        })
    }

    /// Waits until each primary has passed this connection's writes on to so many replicas.
    pub fn await_replicas(&mut self, replicas: u32) -> Result<()> {
        let wait = cmd("WAIT").arg(replicas).arg(self.timeout.as_millis() as u64 / 2).clone();
        let reached: RedisResult<u32> = match &mut self.connection {
            Some(Connection::Cluster(cluster)) => wait.query(&mut **cluster),
            Some(Connection::Lone(lone)) => wait.query(&mut **lone),
            None => {
                return Err(Error::foreign("the connection was lost before the replicas answered"));
            }
        };
        match reached.map_err(|error| Error::foreign(error.to_string()))? {
            reached if reached >= replicas => Ok(()),
            reached => {
                Err(Error::foreign(format!("writes reached only {reached} of {replicas} replicas")))
            }
        }
    }

    fn persist<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Connection) -> RedisResult<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let connection = self.connection.take().map_or_else(|| self.connect(), Ok);
            match connection.and_then(|it| attempt(self.connection.insert(it))) {
                Ok(replies) => return Ok(replies),
                Err(error) => {
                    self.connection = None;
                    if !may_pass(&error) || Instant::now() + PAUSE > deadline {
                        let text = error.to_string();
                        return Err(Error::foreign(text.chars().take(300).collect::<String>()));
                    }
                }
            }
            std::thread::sleep(PAUSE);
        }
    }
}

/// Whether a failover, or the end of a resharding, could mend it.
fn may_pass(error: &RedisError) -> bool {
    let replies = error.clone().into_server_errors();
    match replies {
        Some(replies) => replies.iter().any(|(_, reply)| {
            !matches!(RedisError::from(reply.clone()).retry_method(), RetryMethod::NoRetry)
        }),
        None => !matches!(
            error.kind(),
            ErrorKind::AuthenticationFailed | ErrorKind::UnexpectedReturnType | ErrorKind::Parse
        ),
    }
}

//! What is known of a cluster: its hosts, the primary of each hash slot, and the connections to
//! them. A lone server counts as a cluster of one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use redis::{
    Arg, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo, RedisError,
    Value, cmd,
};

use super::server::{Failure, Server};
use crate::address::Address;
use crate::error::{ClusterError, Fault, UrlError};
use crate::tuning::cluster::{CONNECT_TIMEOUT, FAILOVER_CHECK};

const PASSWORD_VARIABLE: &str = "ATOMESE_VALKEY_PASSWORD";
const SLOT_COUNT: usize = 16384;

/// What lies between the braces of a command's first key. It decides the command's slot.
pub fn hash_tag(command: &Cmd) -> &[u8] {
    let mut words = command.args_iter().map(|word| match word {
        Arg::Simple(bytes) => bytes,
        _ => &[],
    });
    // `EVAL` has its script and the number of keys before its keys.
    let skipped = if words.next() == Some(b"EVAL") { 2 } else { 0 };
    let key = words.nth(skipped).unwrap_or_default();
    key.split(|byte| b"{}".contains(byte)).nth(1).unwrap_or(key)
}

/// A key that lies in the slot of this hash tag.
pub fn tagged_key(tag: &[u8], name: &str) -> Vec<u8> {
    [b"atomese:{", tag, b"}:", name.as_bytes()].concat()
}

/// One of the parts that a cluster divides its keys into.
#[derive(Clone, Copy)]
pub struct Slot(usize);

impl Slot {
    pub fn of_tag(tag: &[u8]) -> Self {
        Self(usize::from(crc16::State::<crc16::XMODEM>::calculate(tag)) % SLOT_COUNT)
    }
}

#[derive(Clone, PartialEq)]
pub struct Host {
    name: String,
    port: u16,
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, port) = text.rsplit_once(':')?;
        Some(Self {
            name: name.trim_matches(['[', ']']).into(),
            port: port.parse().ok()?,
        })
    }
}

/// The position of a host among those that are known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(usize);

pub struct Topology {
    /// The user, the password and whether TLS is used. Its host is a placeholder.
    login: ConnectionInfo,
    timeout: Duration,
    /// All that were given or have been heard of, so that any one of them may be down.
    hosts: Vec<Host>,
    servers: BTreeMap<HostId, Server>,
    /// The primary of each slot.
    primaries: Vec<HostId>,
    /// The primaries that have a replica.
    replicated: BTreeSet<HostId>,
    is_cluster: bool,
    /// Counts up, to ask other hosts and to try other hash tags in turn.
    turn: usize,
}

impl Topology {
    /// Learns the slots from the first of the address's hosts that answers.
    pub fn discover(address: &Address, uses_tls: bool, timeout: Duration) -> Result<Self, Fault> {
        let mut topology = Self {
            login: login(address, uses_tls)?,
            timeout,
            hosts: address
                .hosts
                .iter()
                .filter_map(|host| Host::parse(host))
                .collect(),
            servers: BTreeMap::new(),
            primaries: Vec::new(),
            replicated: BTreeSet::new(),
            is_cluster: false,
            turn: 0,
        };
        let mut first_error = None;
        for host in (0..topology.hosts.len()).map(HostId) {
            match topology.greet(host) {
                Ok(()) => return Ok(topology),
                Err(Failure::Transient(error) | Failure::Permanent(error)) => {
                    first_error.get_or_insert(error);
                }
            }
        }
        let error = first_error.ok_or(UrlError::MissingHost)?;
        Err(ClusterError::Connect(error.into()).into())
    }

    fn greet(&mut self, host: HostId) -> Result<(), Failure> {
        let timeout = self.timeout.min(2 * CONNECT_TIMEOUT);
        let info: String = self.ask(host, cmd("INFO").arg("cluster"), timeout)?;
        self.is_cluster = info.contains("cluster_enabled:1");
        self.primaries = vec![host; SLOT_COUNT];
        self.learn_slots(host, timeout)
    }

    fn host(&self, HostId(position): HostId) -> &Host {
        &self.hosts[position]
    }

    pub fn primary(&self, Slot(slot): Slot) -> HostId {
        self.primaries[slot]
    }

    pub fn set_primary(&mut self, Slot(slot): Slot, host: HostId) {
        self.primaries[slot] = host;
    }

    pub fn has_replica(&self, host: HostId) -> bool {
        self.replicated.contains(&host)
    }

    /// The connection to a host, which is made when it is first needed.
    pub fn server(&mut self, id: HostId) -> &Server {
        if !self.servers.contains_key(&id) {
            let Host { name: host, port } = self.host(id).clone();
            let address = match self.login.addr() {
                ConnectionAddr::Tcp(..) => ConnectionAddr::Tcp(host, port),
                _ => ConnectionAddr::TcpTls {
                    host,
                    port,
                    insecure: false,
                    tls_params: None,
                },
            };
            let server = Server::new(self.login.clone().set_addr(address), self.timeout);
            self.servers.insert(id, server);
        }
        &self.servers[&id]
    }

    pub fn disconnect(&mut self, host: HostId) {
        self.servers.remove(&host);
    }

    /// The id of a host that another has named. An empty name means that other's own.
    pub fn id_of(&mut self, mut host: Host, named_by: HostId) -> HostId {
        if host.name.is_empty() {
            host.name.clone_from(&self.host(named_by).name);
        }
        if let Some(position) = self.hosts.iter().position(|known| *known == host) {
            return HostId(position);
        }
        self.hosts.push(host);
        HostId(self.hosts.len() - 1)
    }

    /// The error for a host that does not answer.
    pub fn silence(&self, id: HostId) -> ClusterError {
        let Host { name, port } = self.host(id);
        ClusterError::Silent {
            host: format!("{name}:{port}"),
        }
    }

    /// A hash tag whose slot this host is the primary of. It must have one.
    pub fn tag_on(&mut self, host: HostId) -> Vec<u8> {
        loop {
            self.turn += 1;
            let tag = self.turn.to_string().into_bytes();
            if self.primary(Slot::of_tag(&tag)) == host {
                return tag;
            }
        }
    }

    /// Sends one command to one host, and does not try again.
    fn ask<T: FromRedisValue>(
        &mut self,
        host: HostId,
        command: &Cmd,
        timeout: Duration,
    ) -> Result<T, Failure> {
        let pending = self.server(host).send(command.get_packed_command(), 1);
        let Some(answer) = pending.wait(timeout) else {
            return Err(Failure::Transient(self.silence(host)));
        };
        let reply = answer?.pop().unwrap_or(Value::Nil).extract_error()?;
        Ok(T::from_redis_value(reply).map_err(RedisError::from)?)
    }

    /// Asks a host which servers have which slots, and which of them have replicas.
    fn learn_slots(&mut self, asked: HostId, timeout: Duration) -> Result<(), Failure> {
        if !self.is_cluster {
            let info: String = self.ask(asked, cmd("INFO").arg("replication"), timeout)?;
            self.replicated.clear();
            if info.contains("state=online") {
                self.replicated.insert(asked);
            }
            return Ok(());
        }

        // Each range is its first and last slot, its primary, and then its replicas.
        let ranges: Vec<Vec<Value>> = self.ask(asked, cmd("CLUSTER").arg("SLOTS"), timeout)?;
        for range in ranges {
            let [Value::Int(first), Value::Int(last), nodes @ ..] = &range[..] else {
                continue;
            };
            for (rank, node) in nodes.iter().enumerate() {
                let Some([name, Value::Int(port), ..]) = node.as_sequence() else {
                    continue;
                };
                let name = String::from_redis_value_ref(name).unwrap_or_default();
                let host = self.id_of(
                    Host {
                        name,
                        port: *port as u16,
                    },
                    asked,
                );
                if rank == 0
                    && let Some(slots) = self.primaries.get_mut(*first as usize..=*last as usize)
                {
                    slots.fill(host);
                    if nodes.len() > 1 {
                        self.replicated.insert(host);
                    } else {
                        self.replicated.remove(&host);
                    }
                }
            }
        }
        Ok(())
    }

    /// Asks one of the other hosts who has which slot now. If it does not answer, the next call
    /// asks another.
    pub fn look_for_failover(&mut self, suspect: HostId) {
        self.turn += 1;
        let count = self.hosts.len();
        if self.is_cluster && count > 1 {
            let HostId(position) = suspect;
            let other = HostId((position + 1 + self.turn % (count - 1)) % count);
            let _ = self.learn_slots(other, FAILOVER_CHECK);
        } else if self.has_replica(suspect) {
            let _ = self.learn_slots(suspect, FAILOVER_CHECK);
        }
    }
}

/// The credentials in the URL, with the password from the environment if the URL has none.
fn login(address: &Address, uses_tls: bool) -> Result<ConnectionInfo, UrlError> {
    let scheme = if uses_tls { "rediss" } else { "redis" };
    let url = match &address.credentials {
        Some(credentials) => format!("{scheme}://{credentials}@localhost"),
        None => format!("{scheme}://localhost"),
    };
    let login = url
        .into_connection_info()
        .map_err(|_| UrlError::UnescapedCredentials)?;
    if login.redis_settings().password().is_none()
        && let Ok(password) = std::env::var(PASSWORD_VARIABLE)
    {
        let settings = login.redis_settings().clone().set_password(password);
        return Ok(login.set_redis_settings(settings));
    }
    Ok(login)
}

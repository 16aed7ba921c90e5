//! Routes commands to the servers of a cluster, or to a lone one, until they succeed or time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use atomspace::{Error, Result, Session, WaitError};
use redis::{
    Arg, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo, Value, cmd,
};

use super::server::{CONNECTING, Pending, Server, Trouble, may_pass};
use crate::address::Address;

const PASSWORD: &str = "ATOMESE_VALKEY_PASSWORD";
const SLOTS: usize = 16384;
/// Between attempts, and between looks at the interrupt flag.
const PAUSE: Duration = Duration::from_millis(50);
/// After so long a silence, another server is asked whether there was a failover.
const SUSPICION: Duration = Duration::from_millis(300);
/// What one pipeline gets when a store is closed after an interrupt.
const LAST_CHANCE: Duration = Duration::from_secs(2);

type Host = (String, u16);

/// How many replicas must have a write before it counts as done.
#[derive(Clone, Copy, PartialEq)]
pub enum Replicas {
    Exactly(u32),
    /// One, if its primary has any that has not failed.
    OneIfAny,
}

pub struct Link {
    login: ConnectionInfo,
    /// All that are known, so that any one of them may be down.
    hosts: Vec<Host>,
    servers: BTreeMap<usize, Server>,
    /// For each slot, the position of its primary among the hosts.
    owners: Vec<usize>,
    /// The primaries that have a replica.
    replicated: BTreeSet<usize>,
    is_cluster: bool,
    /// Counts what is done by turns.
    turn: usize,
    timeout: Duration,
    deadline: Instant,
    /// Whether each pipeline that succeeds earns a new deadline.
    is_deadline_renewed: bool,
    session: Option<Session>,
    began_interrupted: bool,
}

/// The commands of a pipeline that go to one server together.
struct Errand {
    host: usize,
    /// Whether the server is importing their slots.
    is_asking: bool,
    replicas: u32,
    positions: Vec<usize>,
    pending: Pending,
}

/// What lies between the braces of a command's first key, and decides its slot.
pub fn hash_tag(command: &Cmd) -> &[u8] {
    let mut words = command.args_iter().map(|word| match word {
        Arg::Simple(bytes) => bytes,
        _ => &[],
    });
    let skipped = if words.next() == Some(b"EVAL") { 2 } else { 0 };
    let key = words.nth(skipped).unwrap_or_default();
    key.split(|byte| b"{}".contains(byte)).nth(1).unwrap_or(key)
}

pub fn tagged_key(tag: &[u8], name: &str) -> Vec<u8> {
    [b"atomese:{", tag, b"}:", name.as_bytes()].concat()
}

fn slot_of(tag: &[u8]) -> usize {
    usize::from(crc16::State::<crc16::XMODEM>::calculate(tag)) % SLOTS
}

fn split_host(text: &str) -> Option<Host> {
    let (name, port) = text.rsplit_once(':')?;
    Some((name.trim_matches(['[', ']']).into(), port.parse().ok()?))
}

impl Link {
    pub fn open(address: &Address, uses_tls: bool) -> Result<Self> {
        let scheme = if uses_tls { "rediss" } else { "redis" };
        let credentials = address
            .credentials
            .as_ref()
            .map_or(String::new(), |credentials| format!("{credentials}@"));
        let mut login = format!("{scheme}://{credentials}localhost")
            .into_connection_info()
            .map_err(|_| {
                Error::foreign("write a `/`, `?` or `#` in the user or password as %2f, %3f or %23")
            })?;
        if let (None, Ok(password)) = (login.redis_settings().password(), std::env::var(PASSWORD)) {
            let settings = login.redis_settings().clone().set_password(password);
            login = login.set_redis_settings(settings);
        }
        let timeout = address.timeout(30)?;
        let mut link = Self {
            login,
            hosts: address
                .hosts
                .iter()
                .filter_map(|host| split_host(host))
                .collect(),
            servers: BTreeMap::new(),
            owners: Vec::new(),
            replicated: BTreeSet::new(),
            is_cluster: false,
            turn: 0,
            timeout,
            deadline: Instant::now(),
            is_deadline_renewed: true,
            session: None,
            began_interrupted: false,
        };
        let mut first_cause = None;
        for host in 0..link.hosts.len() {
            match link.greet(host) {
                Ok(()) => {
                    link.begin(false);
                    return Ok(link);
                }
                Err(Trouble::Passing(cause) | Trouble::Lasting(cause)) => {
                    _ = first_cause.get_or_insert(cause)
                }
            }
        }
        Err(Error::foreign(format!(
            "cannot connect: {}",
            first_cause.unwrap_or_default()
        )))
    }

    fn greet(&mut self, host: usize) -> Result<(), Trouble> {
        let patience = self.timeout.min(2 * CONNECTING);
        let about: String = self.ask_one(host, cmd("INFO").arg("cluster"), patience)?;
        self.is_cluster = about.contains("cluster_enabled:1");
        self.owners = vec![host; SLOTS];
        self.learn_slots(host, patience)
    }

    pub fn answer_to(&mut self, session: &Session) {
        self.session = Some(session.clone());
    }

    /// Starts the clock.
    pub fn begin(&mut self, has_one_deadline: bool) {
        self.began_interrupted = self.is_interrupted();
        self.is_deadline_renewed = !has_one_deadline || self.began_interrupted;
        self.renew_deadline();
    }

    fn renew_deadline(&mut self) {
        self.deadline = Instant::now()
            + if self.began_interrupted {
                self.timeout.min(LAST_CHANCE)
            } else {
                self.timeout
            };
    }

    fn is_interrupted(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_interrupted)
    }

    fn check_time(&self, cause: &str) -> Result<()> {
        if self.is_interrupted() && !self.began_interrupted {
            return Err(WaitError::Interrupted.into());
        }
        if Instant::now() < self.deadline {
            Ok(())
        } else {
            Err(Error::foreign(format!("timed out: {cause}")))
        }
    }

    fn server(&mut self, host: usize) -> &Server {
        self.servers.entry(host).or_insert_with(|| {
            let (host, port) = self.hosts[host].clone();
            let address = match self.login.addr() {
                ConnectionAddr::Tcp(..) => ConnectionAddr::Tcp(host, port),
                _ => ConnectionAddr::TcpTls {
                    host,
                    port,
                    insecure: false,
                    tls_params: None,
                },
            };
            Server::new(self.login.clone().set_addr(address), self.timeout)
        })
    }

    /// The position of a host that another has named. An empty name means its own.
    fn enrol(&mut self, mut host: Host, named_by: usize) -> usize {
        if host.0.is_empty() {
            host.0.clone_from(&self.hosts[named_by].0);
        }
        self.hosts
            .iter()
            .position(|known| *known == host)
            .unwrap_or_else(|| {
                self.hosts.push(host);
                self.hosts.len() - 1
            })
    }

    fn silence(&self, host: usize) -> String {
        format!(
            "the server {}:{} does not answer",
            self.hosts[host].0, self.hosts[host].1
        )
    }

    fn ask_one<T: FromRedisValue>(
        &mut self,
        host: usize,
        command: &Cmd,
        patience: Duration,
    ) -> Result<T, Trouble> {
        let answer = self
            .server(host)
            .send(command.get_packed_command(), 1)
            .wait(patience);
        let reply = answer
            .ok_or_else(|| Trouble::Passing(self.silence(host)))??
            .pop()
            .unwrap_or(Value::Nil);
        Ok(T::from_redis_value(reply.extract_error()?).map_err(redis::RedisError::from)?)
    }

    fn learn_slots(&mut self, host: usize, patience: Duration) -> Result<(), Trouble> {
        if !self.is_cluster {
            let about: String = self.ask_one(host, cmd("INFO").arg("replication"), patience)?;
            self.replicated = about
                .contains("state=online")
                .then_some(host)
                .into_iter()
                .collect();
            return Ok(());
        }
        let ranges: Vec<Vec<Value>> = self.ask_one(host, cmd("CLUSTER").arg("SLOTS"), patience)?;
        for range in ranges {
            let [Value::Int(first), Value::Int(last), holders @ ..] = &range[..] else {
                continue;
            };
            for (rank, holder) in holders.iter().enumerate() {
                let Some([name, Value::Int(port), ..]) = holder.as_sequence() else {
                    continue;
                };
                let holder = self.enrol(
                    (
                        String::from_redis_value_ref(name).unwrap_or_default(),
                        *port as u16,
                    ),
                    host,
                );
                if let (0, Some(owners)) =
                    (rank, self.owners.get_mut(*first as usize..=*last as usize))
                {
                    owners.fill(holder);
                    match holders.len() {
                        1 => self.replicated.remove(&holder),
                        _ => self.replicated.insert(holder),
                    };
                }
            }
        }
        Ok(())
    }

    /// Asks one of the other servers who has which slot now.
    fn look_for_failover(&mut self, suspect: usize) {
        self.turn += 1;
        if self.is_cluster && self.hosts.len() > 1 {
            let other = (suspect + 1 + self.turn % (self.hosts.len() - 1)) % self.hosts.len();
            let _another_is_asked_next = self.learn_slots(other, SUSPICION);
        } else if self.replicated.contains(&suspect) {
            let _it_is_asked_again = self.learn_slots(suspect, SUSPICION);
        }
    }

    /// A write that a server takes and replicates. A repeated command may change nothing, and `WAIT`
    /// would then have nothing of this connection's to wait for.
    fn fence(&mut self, host: usize, importing: Option<&[u8]>) -> Cmd {
        let mut tag = importing.map(Vec::from);
        while tag.is_none() {
            self.turn += 1;
            tag = Some(self.turn.to_string().into_bytes())
                .filter(|tag| self.owners[slot_of(tag)] == host);
        }
        cmd("SET")
            .arg(tagged_key(&tag.unwrap_or_default(), "fence"))
            .arg(1)
            .arg("PX")
            .arg(1000)
            .clone()
    }

    fn start(
        &mut self,
        commands: &[&Cmd],
        (host, is_asking): (usize, bool),
        positions: Vec<usize>,
        replicas: Replicas,
    ) -> Errand {
        let (replicas, patience) = match replicas {
            Replicas::Exactly(count) => (count, self.timeout / 2),
            // A replica that has failed meanwhile is no longer waited for in the next round.
            Replicas::OneIfAny => (
                self.replicated.contains(&host).into(),
                (self.timeout / 2).min(CONNECTING),
            ),
        };
        let importing = is_asking.then(|| hash_tag(commands[positions[0]]));
        let fence = (replicas > 0).then(|| self.fence(host, importing));
        let (mut packed, mut count) = (Vec::new(), 0);
        let mut pack = |command: &Cmd| {
            command.write_packed_command(&mut packed);
            count += 1;
        };
        for command in positions
            .iter()
            .map(|&position| commands[position])
            .chain(&fence)
        {
            if is_asking {
                pack(&cmd("ASKING"));
            }
            pack(command);
        }
        if replicas > 0 {
            pack(cmd("WAIT").arg(replicas).arg(patience.as_millis() as u64));
        }
        Errand {
            host,
            is_asking,
            replicas,
            positions,
            pending: self.server(host).send(packed, count),
        }
    }

    /// Waits for an errand's replies, or until its slots have another primary.
    fn await_errand(
        &mut self,
        errand: &Errand,
        slot: usize,
    ) -> Result<Result<Vec<Value>, Trouble>> {
        let (mut since, owner) = (Instant::now(), self.owners[slot]);
        loop {
            if let Some(answer) = errand.pending.wait(PAUSE) {
                return Ok(answer);
            }
            self.check_time(&self.silence(errand.host))?;
            if since.elapsed() > SUSPICION {
                self.look_for_failover(errand.host);
                since = Instant::now();
            }
            if self.owners[slot] != if errand.is_asking { owner } else { errand.host } {
                self.servers.remove(&errand.host);
                return Ok(Err(Trouble::Passing(self.silence(errand.host))));
            }
        }
    }

    /// The replies to commands, which must be safe to repeat. So many replicas have their writes by then.
    pub fn run(&mut self, commands: &[&Cmd], replicas: Replicas) -> Result<Vec<Value>> {
        let slots = Vec::from_iter(commands.iter().map(|command| slot_of(hash_tag(command))));
        let mut replies: Vec<Option<Value>> = vec![None; commands.len()];
        let mut importers = BTreeMap::new();
        let mut cause = String::from("an earlier part of this call took all its time");
        for round in 0.. {
            let mut routes = BTreeMap::<_, Vec<usize>>::new();
            for position in (0..commands.len()).filter(|&position| replies[position].is_none()) {
                let route = importers
                    .remove(&position)
                    .map_or((self.owners[slots[position]], false), |host| (host, true));
                routes.entry(route).or_default().push(position);
            }
            if routes.is_empty() {
                break;
            }
            self.check_time(&cause)?;
            let errands = Vec::from_iter(
                routes
                    .into_iter()
                    .map(|(route, positions)| self.start(commands, route, positions, replicas)),
            );
            let mut suspect = None;
            for errand in errands {
                let answer = self.await_errand(&errand, slots[errand.positions[0]])?;
                let noted = answer.and_then(|answer| {
                    let answer = own_replies(answer, &errand, replicas)?;
                    for (&position, reply) in errand.positions.iter().zip(answer) {
                        let Value::ServerError(refusal) = reply else {
                            replies[position] = Some(reply);
                            continue;
                        };
                        cause = refusal.to_string().chars().take(300).collect();
                        let target = refusal
                            .details()
                            .and_then(|details| split_host(details.split_once(' ')?.1));
                        match (refusal.code(), target) {
                            ("MOVED", Some(target)) => {
                                self.owners[slots[position]] = self.enrol(target, errand.host)
                            }
                            ("ASK", Some(target)) => {
                                _ = importers.insert(position, self.enrol(target, errand.host))
                            }
                            (code, _) if may_pass(code) => suspect = Some(errand.host),
                            _ => return Err(Trouble::Lasting(cause.clone())),
                        }
                    }
                    Ok(())
                });
                match noted {
                    Ok(()) => {}
                    Err(Trouble::Passing(passing)) => {
                        (cause, suspect) = (passing, Some(errand.host))
                    }
                    Err(Trouble::Lasting(lasting)) => return Err(Error::foreign(lasting)),
                }
            }
            // Servers that disagree may redirect to each other for a while.
            if suspect.is_some() || round > 2 {
                std::thread::sleep(PAUSE);
            }
            suspect.inspect(|&suspect| self.look_for_failover(suspect));
        }
        if self.is_deadline_renewed {
            self.renew_deadline();
        }
        Ok(replies.into_iter().flatten().collect())
    }
}

/// An errand's replies, without those to the commands that `start` added.
fn own_replies(
    mut replies: Vec<Value>,
    errand: &Errand,
    wanted: Replicas,
) -> Result<Vec<Value>, Trouble> {
    let &Errand {
        is_asking,
        replicas,
        ..
    } = errand;
    let reached = if replicas > 0 { replies.pop() } else { None };
    if is_asking {
        replies = replies.into_iter().skip(1).step_by(2).collect();
    }
    let Some(reached) = reached else {
        return Ok(replies);
    };
    let fence = replies.pop().unwrap_or(Value::Nil);
    fence.extract_error()?;
    match reached.extract_error()? {
        Value::Int(reached) if reached < replicas.into() => {
            let cause = format!("writes reached only {reached} of {replicas} replicas");
            Err(if wanted == Replicas::OneIfAny {
                Trouble::Passing(cause)
            } else {
                Trouble::Lasting(cause)
            })
        }
        _ => Ok(replies),
    }
}

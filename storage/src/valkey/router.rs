//! Sends each command of a pipeline to the server that has its slot, and tries again until all
//! succeed or time is up.
//!
//! This follows the cluster protocol's `MOVED` and `ASK` redirections, and failovers. The `redis`
//! crate's own cluster client does not fit: a barrier needs one deadline for all its attempts, an
//! interrupt must end a wait, and `WAIT` must go over the connection that wrote.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use atomspace::{Result, Session, WaitError};
use redis::{Cmd, Value, cmd};

use super::server::{Answer, Failure, Pending, is_transient};
use super::topology::{Host, HostId, Slot, Topology, hash_tag, tagged_key};
use crate::address::Address;
use crate::error::ClusterError;
use crate::tuning::cluster::{CONNECT_TIMEOUT, FAILOVER_CHECK, INTERRUPTED_TIMEOUT, RETRY_PAUSE};

const DEFAULT_TIMEOUT_SECONDS: u16 = 30;

/// How many replicas must have a write before it counts as done.
#[derive(Clone, Copy, PartialEq)]
pub enum Replicas {
    Exactly(u32),
    /// One, if its primary has any that has not failed.
    OneIfAny,
}

pub struct Router {
    topology: Topology,
    timeout: Duration,
    deadline: Instant,
    /// Whether each pipeline that succeeds earns a new deadline.
    is_deadline_renewed: bool,
    /// The session whose interrupt ends a wait.
    session: Option<Session>,
    /// Whether the present call began after an interrupt, as closing does. It then gets a short
    /// deadline, and is not interrupted again.
    began_interrupted: bool,
}

/// Where commands go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    host: HostId,
    /// Whether the host is importing their slots, so that each command needs `ASKING` before it.
    is_importing: bool,
}

/// The commands of a pipeline that were sent to one server together.
struct Dispatch {
    route: Route,
    /// Their positions in the pipeline.
    positions: Vec<usize>,
    /// How many replicas the `WAIT` after them asks for. With 0, there is none.
    replicas: u32,
    pending: Pending,
}

/// A pipeline, and how far it has got.
struct Pipeline<'a> {
    commands: &'a [&'a Cmd],
    replicas: Replicas,
    slots: Vec<Slot>,
    replies: Vec<Option<Value>>,
    /// The host that an `ASK` has sent a command to, for its next attempt only.
    importers: BTreeMap<usize, HostId>,
    /// Why the last attempt failed, which a timeout reports.
    last_error: ClusterError,
    /// A host that has failed in this round.
    suspect: Option<HostId>,
}

impl Router {
    pub fn open(address: &Address, uses_tls: bool) -> Result<Self> {
        let timeout = address.timeout(DEFAULT_TIMEOUT_SECONDS)?;
        let topology = Topology::discover(address, uses_tls, timeout)?;
        Ok(Self {
            topology,
            timeout,
            deadline: Instant::now() + timeout,
            is_deadline_renewed: true,
            session: None,
            began_interrupted: false,
        })
    }

    pub fn interrupt_on(&mut self, session: &Session) {
        self.session = Some(session.clone());
    }

    /// Starts the clock for a call, which may run several pipelines.
    pub fn begin(&mut self, has_one_deadline: bool) {
        self.began_interrupted = self.is_interrupted();
        self.is_deadline_renewed = !has_one_deadline || self.began_interrupted;
        self.renew_deadline();
    }

    fn renew_deadline(&mut self) {
        let timeout = if self.began_interrupted {
            self.timeout.min(INTERRUPTED_TIMEOUT)
        } else {
            self.timeout
        };
        self.deadline = Instant::now() + timeout;
    }

    fn is_interrupted(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_interrupted)
    }

    /// Fails after an interrupt, or past the deadline. `cause` says what was being waited for.
    fn check_time(&self, cause: impl FnOnce() -> ClusterError) -> Result<()> {
        if self.is_interrupted() && !self.began_interrupted {
            return Err(WaitError::Interrupted.into());
        }
        if Instant::now() >= self.deadline {
            return Err(ClusterError::TimedOut(cause().into()).into());
        }
        Ok(())
    }

    /// Runs commands, which must be safe to repeat, and returns their replies. By then, so many
    /// replicas have their writes.
    pub fn run(&mut self, commands: &[&Cmd], replicas: Replicas) -> Result<Vec<Value>> {
        let mut pipeline = Pipeline {
            commands,
            replicas,
            slots: commands
                .iter()
                .map(|command| Slot::of_tag(hash_tag(command)))
                .collect(),
            replies: vec![None; commands.len()],
            importers: BTreeMap::new(),
            last_error: ClusterError::NoTimeLeft,
            suspect: None,
        };
        for round in 0.. {
            let routes = self.route(&mut pipeline);
            if routes.is_empty() {
                break;
            }
            self.check_time(|| {
                std::mem::replace(&mut pipeline.last_error, ClusterError::NoTimeLeft)
            })?;
            self.run_round(&mut pipeline, routes)?;

            // Servers that disagree may redirect to each other for a while.
            if pipeline.suspect.is_some() || round > 2 {
                std::thread::sleep(RETRY_PAUSE);
            }
            if let Some(suspect) = pipeline.suspect.take() {
                self.topology.look_for_failover(suspect);
            }
        }
        if self.is_deadline_renewed {
            self.renew_deadline();
        }
        Ok(pipeline.replies.into_iter().flatten().collect())
    }

    /// Groups the commands that have no reply yet by where they go.
    fn route(&self, pipeline: &mut Pipeline<'_>) -> BTreeMap<Route, Vec<usize>> {
        let mut routes = BTreeMap::<Route, Vec<usize>>::new();
        for (position, &slot) in pipeline.slots.iter().enumerate() {
            if pipeline.replies[position].is_some() {
                continue;
            }
            let route = match pipeline.importers.remove(&position) {
                Some(host) => Route {
                    host,
                    is_importing: true,
                },
                None => Route {
                    host: self.topology.primary(slot),
                    is_importing: false,
                },
            };
            routes.entry(route).or_default().push(position);
        }
        routes
    }

    /// Sends to all servers at once, and then collects their replies.
    fn run_round(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        routes: BTreeMap<Route, Vec<usize>>,
    ) -> Result<()> {
        let mut dispatches = Vec::new();
        for (route, positions) in routes {
            dispatches.push(self.dispatch(pipeline, route, positions));
        }
        for dispatch in dispatches {
            let answer = self.await_answer(&dispatch, pipeline.slots[dispatch.positions[0]])?;
            match answer.and_then(|replies| dispatch.own_replies(replies, pipeline.replicas)) {
                Ok(replies) => self.take_replies(pipeline, &dispatch, replies)?,
                Err(Failure::Transient(error)) => {
                    pipeline.last_error = error;
                    pipeline.suspect = Some(dispatch.route.host);
                }
                Err(Failure::Permanent(error)) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn dispatch(
        &mut self,
        pipeline: &Pipeline<'_>,
        route: Route,
        positions: Vec<usize>,
    ) -> Dispatch {
        let mut wait_timeout = self.timeout / 2;
        let replicas = match pipeline.replicas {
            Replicas::Exactly(count) => count,
            Replicas::OneIfAny => {
                // The wait is short, since the next round skips a replica that has failed
                // meanwhile.
                wait_timeout = wait_timeout.min(CONNECT_TIMEOUT);
                self.topology.has_replica(route.host).into()
            }
        };

        let mut commands: Vec<&Cmd> = positions
            .iter()
            .map(|&position| pipeline.commands[position])
            .collect();
        let fence;
        if replicas > 0 {
            fence = self.fence(route, commands[0]);
            commands.push(&fence);
        }
        let mut packed = Vec::new();
        let mut count = commands.len();
        for command in commands {
            if route.is_importing {
                cmd("ASKING").write_packed_command(&mut packed);
                count += 1;
            }
            command.write_packed_command(&mut packed);
        }
        if replicas > 0 {
            cmd("WAIT")
                .arg(replicas)
                .arg(wait_timeout.as_millis() as u64)
                .write_packed_command(&mut packed);
            count += 1;
        }

        let pending = self.topology.server(route.host).send(packed, count);
        Dispatch {
            route,
            positions,
            replicas,
            pending,
        }
    }

    /// A write that the server surely takes and replicates. A repeated command may change nothing,
    /// and `WAIT` would then have nothing of this connection's to wait for.
    fn fence(&mut self, route: Route, first: &Cmd) -> Cmd {
        let tag = if route.is_importing {
            hash_tag(first).to_vec()
        } else {
            self.topology.tag_on(route.host)
        };
        let mut fence = cmd("SET");
        fence
            .arg(tagged_key(&tag, "fence"))
            .arg(1)
            .arg("PX")
            .arg(1000);
        fence
    }

    /// Waits for a server's answer, or until the slot has another primary.
    fn await_answer(&mut self, dispatch: &Dispatch, slot: Slot) -> Result<Answer> {
        let host = dispatch.route.host;
        let primary = if dispatch.route.is_importing {
            self.topology.primary(slot)
        } else {
            host
        };
        let mut last_check = Instant::now();
        loop {
            if let Some(answer) = dispatch.pending.wait(RETRY_PAUSE) {
                return Ok(answer);
            }
            self.check_time(|| self.topology.silence(host))?;
            if last_check.elapsed() > FAILOVER_CHECK {
                self.topology.look_for_failover(host);
                last_check = Instant::now();
            }
            if self.topology.primary(slot) != primary {
                self.topology.disconnect(host);
                return Ok(Err(Failure::Transient(self.topology.silence(host))));
            }
        }
    }

    /// Keeps the replies that are no errors, and follows redirections for the next round.
    fn take_replies(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        dispatch: &Dispatch,
        replies: Vec<Value>,
    ) -> Result<()> {
        let host = dispatch.route.host;
        for (&position, reply) in dispatch.positions.iter().zip(replies) {
            let Value::ServerError(error) = reply else {
                pipeline.replies[position] = Some(reply);
                continue;
            };
            // A redirection's details are the slot, and then the host.
            let details = error.details().and_then(|details| details.split_once(' '));
            let target = details.and_then(|(_, host)| Host::parse(host));
            match (error.code(), target) {
                ("MOVED", Some(target)) => {
                    let primary = self.topology.id_of(target, host);
                    self.topology.set_primary(pipeline.slots[position], primary);
                }
                ("ASK", Some(target)) => {
                    pipeline
                        .importers
                        .insert(position, self.topology.id_of(target, host));
                }
                (code, _) if is_transient(code) => pipeline.suspect = Some(host),
                _ => return Err(ClusterError::Server(error.into()).into()),
            }
            pipeline.last_error = ClusterError::Server(error.into());
        }
        Ok(())
    }
}

impl Dispatch {
    /// Takes out the replies to `ASKING`, the fence and `WAIT`. Fails if too few replicas have the
    /// writes.
    fn own_replies(&self, mut replies: Vec<Value>, wanted: Replicas) -> Answer {
        let wait_reply = if self.replicas > 0 {
            replies.pop()
        } else {
            None
        };
        if self.route.is_importing {
            replies = replies.into_iter().skip(1).step_by(2).collect();
        }
        let Some(wait_reply) = wait_reply else {
            return Ok(replies);
        };

        let fence_reply = replies.pop().unwrap_or(Value::Nil);
        fence_reply.extract_error()?;
        if let Value::Int(reached) = wait_reply.extract_error()?
            && reached < self.replicas.into()
        {
            let error = ClusterError::TooFewReplicas {
                reached,
                wanted: self.replicas,
            };
            return Err(match wanted {
                Replicas::OneIfAny => Failure::Transient(error),
                Replicas::Exactly(_) => Failure::Permanent(error),
            });
        }
        Ok(replies)
    }
}

//! A real cluster on loopback, which ends with its test.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::{FromRedisValue, RedisResult};

pub struct Node {
    pub port: u16,
    bus: u16,
    folder: tempfile::TempDir,
    settings: &'static [&'static str],
    process: Option<Child>,
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never came true that {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Node {
    pub fn start(settings: &'static [&'static str]) -> Self {
        // Someone else may take a free port before the server does.
        for _ in 0..10 {
            let [port, bus] = [(); 2]
                .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
                .map(|it| it.local_addr().unwrap().port());
            let mut node = Self {
                port,
                bus,
                folder: tempfile::tempdir().unwrap(),
                settings,
                process: None,
            };
            if node.revive() {
                return node;
            }
        }
        panic!("the server does not start with {settings:?}");
    }

    /// Starts the server on the node's files, and says whether it came up.
    pub fn revive(&mut self) -> bool {
        let spawn = |program| {
            let mut command = Command::new(program);
            command.args([
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--repl-diskless-sync-delay",
                "0",
            ]);
            command.args([
                "--port",
                &self.port.to_string(),
                "--cluster-port",
                &self.bus.to_string(),
            ]);
            command
                .args(["--logfile", "log"])
                .args(self.settings)
                .current_dir(&self.folder)
                .stdout(Stdio::null())
                .spawn()
        };
        let process = self.process.insert(
            spawn("valkey-server")
                .or_else(|_| spawn("redis-server"))
                .expect("valkey-server or redis-server is installed"),
        );
        let is_ready = || {
            std::fs::read_to_string(self.folder.path().join("log"))
                .is_ok_and(|log| log.contains("Ready to accept"))
        };
        wait_until("the server has started", || {
            is_ready() || process.try_wait().unwrap().is_some()
        });
        is_ready()
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
            let _ = std::fs::remove_file(self.folder.path().join("log"));
        }
    }

    /// Sends the server a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.as_ref().unwrap().id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn ask<T: FromRedisValue>(&self, words: &str) -> RedisResult<T> {
        let mut connection = redis::Client::open(("127.0.0.1", self.port))?.get_connection()?;
        words
            .split(' ')
            .fold(&mut redis::Cmd::new(), |command, word| command.arg(word))
            .query(&mut connection)
    }

    pub fn says(&self, words: &str, expected: &str) -> bool {
        self.ask::<String>(words)
            .is_ok_and(|reply| reply.contains(expected))
    }

    pub fn url(&self, space: &str) -> String {
        format!("valkey://127.0.0.1:{}/{space}", self.port)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Three primaries, and after them perhaps a replica of each. The settings must enable clustering.
pub fn cluster(settings: &'static [&'static str], has_replicas: bool) -> Vec<Node> {
    let nodes =
        Vec::from_iter((0..if has_replicas { 6 } else { 3 }).map(|_| Node::start(settings)));
    for (at, node) in nodes.iter().enumerate() {
        node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", at + 1))
            .unwrap();
        if at < 3 {
            node.ask::<()>(&format!(
                "CLUSTER ADDSLOTSRANGE {} {}",
                at * 16384 / 3,
                (at + 1) * 16384 / 3 - 1
            ))
            .unwrap();
        }
        nodes[..at].iter().for_each(|other| {
            node.ask(&format!(
                "CLUSTER MEET 127.0.0.1 {} {}",
                other.port, other.bus
            ))
            .unwrap()
        });
    }
    for (primary, replica) in nodes.iter().zip(&nodes[3..]) {
        let id: String = primary.ask("CLUSTER MYID").unwrap();
        wait_until("a replica knows its primary", || {
            replica
                .ask::<()>(&format!("CLUSTER REPLICATE {id}"))
                .is_ok()
        });
    }
    let knows_all = |node: &Node| {
        node.ask::<String>("CLUSTER NODES")
            .is_ok_and(|all| all.matches("slave").count() == nodes.len() - 3)
    };
    wait_until("the cluster is up", || {
        nodes
            .iter()
            .all(|node| node.says("CLUSTER INFO", "cluster_state:ok") && knows_all(node))
    });
    wait_until("replicas follow", || {
        nodes[3..]
            .iter()
            .all(|node| node.says("INFO replication", "master_link_status:up"))
    });
    nodes
}

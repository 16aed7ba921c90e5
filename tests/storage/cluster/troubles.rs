//! Servers that fall silent, move slots, lose keys or need secrets.

use std::net::TcpListener;
use std::process::Command;

use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace};

use super::nodes::{Node, cluster, wait_until};
use super::{PLAIN, count_once};
use crate::spaces::assert_same;
use crate::suite::{loaded, saved, space_of};
use crate::{Process, assert_fails, atomese, outcome, run};

fn numbers() -> AtomSpace {
    space_of(&String::from_iter(
        (0..300).map(|number| format!("(Number {number})")),
    ))
}

#[test]
fn writes_follow_a_failover_from_a_silent_primary() {
    let nodes = cluster(
        &["--cluster-enabled", "yes", "--cluster-node-timeout", "1000"],
        true,
    );
    let expected = AtomSpace::new();
    let careful = Storage::open(&nodes[0].url("counts?shards=32&replicas=1")).unwrap();
    let storage = Storage::open(&nodes[0].url("counts?timeout=600")).unwrap();
    count_once(&careful, &expected).unwrap();
    nodes[1].signal("STOP");
    count_once(&storage, &expected).unwrap();
    assert_same(&loaded(&nodes[0].url("counts")), &expected);
}

#[test]
fn a_silent_server_ends_a_barrier_at_its_deadline_or_on_ctrl_c() {
    let (node, folder) = (Node::start(&[]), tempfile::tempdir().unwrap());
    let (storage, expected) = (
        Storage::open(&node.url("s?timeout=1")).unwrap(),
        AtomSpace::new(),
    );
    let code = format!(
        r#"(cog-open (StorageNode "{}")) (display "open\n" (current-error-port)) (force-output (current-error-port))
        (while #t (store-atom (Item "a")) (barrier))"#,
        node.url("other?timeout=60000")
    );
    let (mut script, _) = Process::start(atomese(folder.path(), &[], &code));
    node.signal("STOP");
    assert_fails(count_once(&storage, &expected), "does not answer");
    assert_eq!(script.signal("INT"), Some(130));
    node.signal("CONT");
    wait_until("a barrier succeeds", || storage.barrier().is_ok());
    assert_same(&loaded(&node.url("s")), &expected);
}

#[test]
fn keys_are_found_in_a_slot_that_is_on_its_way() {
    let nodes = cluster(PLAIN, false);
    let url = nodes[0].url("s?shards=1&timeout=5");
    saved(&url, &space_of(r#"(Item "oak")"#));
    let holder = |node: &&Node| !node.ask::<Vec<String>>("KEYS *:0}*").unwrap().is_empty();
    let source = nodes.iter().find(holder).unwrap();
    let target = nodes.iter().find(|node| node.port != source.port).unwrap();
    let slot: u16 = source.ask("CLUSTER KEYSLOT {s:0}").unwrap();
    let [source_id, target_id] =
        [source, target].map(|node| node.ask::<String>("CLUSTER MYID").unwrap());
    target
        .ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"))
        .unwrap();
    source
        .ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"))
        .unwrap();
    for key in source.ask::<Vec<String>>("KEYS *:0}*:a*").unwrap() {
        source
            .ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", target.port))
            .unwrap();
    }
    saved(&url, &space_of(r#"(List (Item "elm"))"#));
    assert_same(
        &loaded(&url),
        &space_of(r#"(Item "oak") (List (Item "elm"))"#),
    );
}

#[test]
fn only_the_connection_that_wrote_counts_replicas() {
    let nodes = cluster(
        &[
            "--cluster-enabled",
            "yes",
            "--cluster-node-timeout",
            "60000",
        ],
        true,
    );
    let storage = Storage::open(&nodes[0].url("s?shards=1&replicas=1&timeout=6")).unwrap();
    // Storing a scope again changes nothing on the server.
    let scope = atomese::read_atom(r#"(Lambda (Variable "x") (Variable "x"))"#).unwrap();
    storage
        .store_atom(&Atom::node(VariableNode, "x").unwrap())
        .and_then(|()| storage.barrier())
        .unwrap();
    nodes[3..].iter().for_each(|replica| replica.signal("STOP"));
    std::thread::scope(|threads| {
        let barrier = threads.spawn(|| storage.store_atom(&scope).and_then(|()| storage.barrier()));
        wait_until("it waits", || {
            nodes[..3]
                .iter()
                .any(|node| node.says("CLIENT LIST", "flags=b"))
        });
        nodes[..3]
            .iter()
            .for_each(|node| node.ask::<()>("CLIENT KILL TYPE normal").unwrap());
        assert!(barrier.join().unwrap().is_err());
    });
    nodes[3..].iter().for_each(|replica| replica.signal("CONT"));
    wait_until("the replicas have it", || storage.barrier().is_ok());
}

#[test]
fn a_replica_is_waited_for_unless_it_is_known_to_have_failed() {
    let nodes = cluster(
        &["--cluster-enabled", "yes", "--cluster-node-timeout", "4000"],
        true,
    );
    let lists_replicas = |node: &Node| {
        let ranges = node.ask::<Vec<Vec<redis::Value>>>("CLUSTER SLOTS").unwrap();
        ranges.iter().all(|range| range.len() == 4)
    };
    saved(&nodes[0].url("s?shards=32&replicas=1"), &numbers());
    wait_until("the replicas are known", || lists_replicas(&nodes[0]));
    let [hasty, patient] =
        ["s?timeout=1", "s?timeout=120"].map(|url| Storage::open(&nodes[0].url(url)).unwrap());
    nodes[3..].iter().for_each(|replica| replica.signal("STOP"));
    assert_fails(
        hasty.store_space(&numbers()).and_then(|()| hasty.barrier()),
        "timed out",
    );
    patient
        .store_space(&numbers())
        .and_then(|()| patient.barrier())
        .unwrap();
}

#[test]
fn a_server_that_came_back_empty_is_an_error() {
    let mut nodes = cluster(PLAIN, false);
    // Their layouts lie on different servers.
    let urls = ["a", "b", "c", "d"].map(|name| nodes[0].url(name) + "?shards=32");
    urls.iter().for_each(|url| saved(url, &numbers()));
    let open = Storage::open(&urls[0]).unwrap();
    nodes[1].kill();
    wait_until("the node is back", || nodes[1].revive());
    wait_until("the cluster is up", || {
        nodes[1].says("CLUSTER INFO", "cluster_state:ok")
    });
    assert_fails(open.load_space(&AtomSpace::new()), "has lost its part");
    assert_fails(open.store_space(&numbers()), "has lost its part");
    for url in urls {
        assert_fails(
            Storage::open(&url).and_then(|storage| storage.load_space(&AtomSpace::new())),
            "has lost its part",
        );
    }
}

#[test]
fn a_server_that_evicts_keys_is_an_error() {
    let node = Node::start(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]);
    saved(&node.url("s"), &numbers());
    node.ask::<()>("CONFIG SET maxmemory-policy allkeys-lru")
        .unwrap();
    assert_fails(Storage::open(&node.url("s")), "evicts keys");
    node.ask::<()>("CONFIG SET maxmemory 1").unwrap();
    node.ask::<()>("CONFIG SET maxmemory-policy noeviction maxmemory 0")
        .unwrap();
    assert_fails(Storage::open(&node.url("s")), "has evicted keys");
}

#[test]
fn a_password_reaches_only_the_server() {
    let (node, folder) = (
        Node::start(&["--requirepass", "s3cret"]),
        tempfile::tempdir().unwrap(),
    );
    let url = node.url("s").replace("//", "//default:s3cret@");
    let code = format!(
        r#"(display (cog-open (StorageNode "{url}"))) (store-atomspace) (Item "a") (save-file "dump")"#
    );
    let printed = outcome(atomese(folder.path(), &["--db", "db"], &code)).unwrap();
    assert!(printed.contains("valkey://default@127.0.0.1"), "{printed}");
    let message = run(folder.path(), &format!("\n(car (ValkeyStorage \"{url}\"))")).unwrap_err();
    assert!(message.contains("default:******@"), "{message}");
    let files = ["db", "dump"].map(|name| {
        String::from_utf8_lossy(&std::fs::read(folder.path().join(name)).unwrap()).into()
    });
    assert!(
        [printed, message]
            .iter()
            .chain(&files)
            .all(|text| !text.contains("s3cret"))
    );
}

#[test]
fn tls_checks_the_servers_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(
        Command::new("openssl")
            .args(request.split_whitespace())
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let node = Node::start(&[]);
    let [key, certificate] =
        ["key", "certificate"].map(|name| folder.path().join(name).display().to_string());
    let mut port = 0;
    wait_until("the server has a port for TLS", || {
        port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        node.ask::<()>(&format!("CONFIG SET tls-key-file {key} tls-cert-file {certificate} tls-auth-clients no tls-port {port}")).is_ok()
    });
    let code = format!(
        r#"(cog-open (StorageNode "valkeys://127.0.0.1:{port}/s")) (store-atom (Item "a"))"#
    );
    assert_fails(run(folder.path(), &code), "certificate");
    let mut trusting = atomese(folder.path(), &[], &code);
    trusting.env("SSL_CERT_FILE", certificate);
    outcome(trusting).unwrap();
    assert_eq!(loaded(&node.url("s")).count(ItemNode), 1);
}

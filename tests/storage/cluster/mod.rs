//! Valkey Cluster: the suite, workers that count together, and nodes that die.

mod nodes;
mod troubles;

use std::process::Stdio;

use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace};
use fastrand::Rng;

use self::nodes::{Node, cluster, wait_until};
use crate::spaces::assert_same;
use crate::suite::{SINGLE_ATOMS, WHOLE_SPACES, check_all, loaded, saved, space_of};
use crate::{Process, assert_fails, atomese};

const PLAIN: &[&str] = &["--cluster-enabled", "yes"];

#[test]
fn a_cluster_passes_the_suite() {
    let nodes = cluster(PLAIN, false);
    check_all(&[WHOLE_SPACES, SINGLE_ATOMS], |name| {
        nodes[1].url(name) + "?shards=16"
    });
    assert_fails(
        Storage::open(&nodes[0].url("atoms_are_deleted?shards=8")),
        "made with 16 shards",
    );
    assert_fails(
        Storage::open_read_only(&nodes[0].url("absent")),
        "no such space",
    );

    // A hub's holders lie under many keys, on all nodes, and erasing leaves none.
    let star = space_of(&String::from_iter(
        (0..2000).map(|at| format!("(List (Item \"hub\") (Number {}))", at)),
    ));
    saved(&nodes[0].url("star"), &star);
    let keys = |node: &Node, kind| {
        node.ask::<Vec<String>>(&format!("KEYS atomese:{{star:*:{kind}"))
            .unwrap()
    };
    let sizes = |node| {
        Vec::from_iter(
            keys(node, "h")
                .into_iter()
                .map(|key| node.ask::<usize>(&format!("ZCARD {key}")).unwrap()),
        )
    };
    assert!(
        nodes
            .iter()
            .map(sizes)
            .all(|sizes| (30..120).contains(sizes.iter().max().unwrap()))
    );
    Storage::open(&nodes[2].url("star"))
        .unwrap()
        .erase()
        .unwrap();
    assert!(
        nodes
            .iter()
            .all(|node| keys(node, "*") == keys(node, "witness"))
    );
}

#[test]
fn a_lone_server_will_do_and_pages_its_replies() {
    let node = Node::start(&["--requirepass", "s3cret"]);
    let url = node.url("one?shards=1").replace("//", "//:s3cret@");
    check_all(&[&SINGLE_ATOMS[..4]], |name| url.replace("one", name));
    let refusal = Storage::open(&url.replace("s3cret", "wr0ng"))
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("cannot connect") && !refusal.contains("wr0ng"),
        "{refusal}"
    );
}

#[test]
fn four_workers_count_word_pairs_together() {
    let (nodes, folder, mut rng) = (
        cluster(PLAIN, false),
        tempfile::tempdir().unwrap(),
        Rng::with_seed(4),
    );
    let (expected, key) = (
        AtomSpace::new(),
        Atom::node(PredicateNode, "count").unwrap(),
    );
    let mut workers = Vec::new();
    for node in nodes.iter().cycle().take(4) {
        let words =
            Vec::from_iter((0..3000).map(|_| format!("w{}", rng.usize(1..40) * rng.usize(1..4))));
        for pair in words.windows(2) {
            let members = [0, 1].map(|at| expected.node(ConceptNode, &pair[at]).unwrap());
            expected
                .increment(&expected.link(ListLink, &members).unwrap(), &key, 0, &[1.0])
                .unwrap();
        }
        let code = format!(
            r#"(cog-open (ValkeyStorage "{}?shards=64")) (define words (map symbol->string '({})))
            (for-each (lambda (left right at)
                        (update-value (List (Concept left) (Concept right)) (Predicate "count") (FloatValue 1))
                        (if (zero? (modulo at 200)) (barrier)))
                      (list-head words 2999) (cdr words) (iota 2999))"#,
            node.url("pairs"),
            words.join(" ")
        );
        workers.push(Process(
            atomese(folder.path(), &[], &code)
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        ));
    }
    assert!(
        workers
            .iter_mut()
            .all(|worker| worker.0.wait().unwrap().success())
    );
    assert_same(&loaded(&nodes[0].url("pairs")), &expected);
}

/// Adds 1 to each of 200 counters, which lie on all nodes.
fn count_once(storage: &Storage, expected: &AtomSpace) -> atomese::Result<()> {
    for at in 0..200 {
        let counter = expected.number([f64::from(at)])?;
        storage.increment(
            &expected.increment(&counter, &counter, 0, &[1.0])?,
            &counter,
            &[1.0],
        )?;
    }
    storage.barrier()
}

#[test]
fn with_a_node_killed_a_barrier_fails_until_it_is_back_and_nothing_counts_twice() {
    let mut nodes = cluster(
        &[
            "--cluster-enabled",
            "yes",
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
        ],
        false,
    );
    let url = nodes[0].url("counts?shards=32&timeout=1");
    let (storage, expected) = (Storage::open(&url).unwrap(), AtomSpace::new());
    count_once(&storage, &expected).unwrap();
    // The other nodes take their part of this, each time that it is sent.
    nodes[0].ask::<()>("ACL SETUSER default -eval").unwrap();
    assert_fails(count_once(&storage, &expected), "permissions");
    nodes[0].kill();
    assert_fails(count_once(&storage, &expected), "valkey://127.0.0.1");
    assert!(storage.barrier().is_err() && storage.load_space(&AtomSpace::new()).is_err());
    wait_until("the node is back", || nodes[0].revive());
    wait_until("a barrier succeeds", || storage.barrier().is_ok());
    assert_same(&loaded(&url), &expected);
}

#[test]
fn writes_go_on_after_a_failover() {
    let mut nodes = cluster(
        &["--cluster-enabled", "yes", "--cluster-node-timeout", "1000"],
        true,
    );
    let (url, expected) = (
        nodes[0].url("counts?shards=32&replicas=1&timeout=2"),
        AtomSpace::new(),
    );
    let (careful, storage) = (
        Storage::open(&url).unwrap(),
        Storage::open(&nodes[0].url("counts?timeout=60")).unwrap(),
    );
    if count_once(&careful, &expected).is_err() {
        wait_until("the replicas have it", || careful.barrier().is_ok());
    }
    nodes[0].kill();
    count_once(&storage, &expected).unwrap();
    assert_same(&loaded(&nodes[1].url("counts")), &expected);
    assert_fails(count_once(&careful, &expected), "only 0 of 1 replicas");
}

/// `format-1.cluster` holds `format-1.scm` and one frame. It must never be made again.
#[test]
fn a_space_of_format_1_opens() {
    let node = node_with(include_str!("../samples/format-1.cluster"));
    crate::database::assert_holds_format_1(&node.url("sample"));
}

#[test]
fn a_space_in_hash_order_opens_whole() {
    let node = node_with(include_str!("../samples/hash-order.cluster"));
    // The script that stored the sample left its message in the space.
    let message = atomese::read_atom(r#"(Predicate "*-store-atomspace-*")"#).unwrap();
    let storage = Storage::open(&node.url("sample")).unwrap();
    storage.delete(&AtomSpace::new(), &message).unwrap();
    storage.close().unwrap();
    crate::hash_order::assert_whole(&node.url("sample"));
}

/// A server that has run a sample's commands. Each word after the verb is in hexadecimal.
fn node_with(sample: &str) -> Node {
    let node = Node::start(&[]);
    let client = redis::Client::open(("127.0.0.1", node.port));
    let mut connection = client.and_then(|it| it.get_connection()).unwrap();
    for line in sample.lines() {
        let (verb, words) = line.split_once(' ').unwrap();
        let mut command = redis::cmd(verb);
        for word in words.split(' ') {
            let byte = |at| u8::from_str_radix(&word[at..at + 2], 16).unwrap();
            command.arg(Vec::from_iter((0..word.len()).step_by(2).map(byte)));
        }
        command.exec(&mut connection).unwrap();
    }
    node
}

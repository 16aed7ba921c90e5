//! What OpenCog's clients and servers expect: the prompt, the farewell, barriers across connections,
//! and errors in plain text.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use atomese::server::Server;
use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace};

use crate::assert_fails;
use crate::server::{converse, start};
use crate::suite::space_of;

const PROMPT: &str = "\x1b[0;32mopencog\x1b[1;32m> \x1b[0m";

struct Peer(BufReader<TcpStream>);

impl Peer {
    fn connect(server: &Server, text: &str) -> Self {
        let stream = TcpStream::connect(server.address()).unwrap();
        let patience = Duration::from_secs(20);
        stream.set_read_timeout(Some(patience)).unwrap();
        let mut peer = Self(BufReader::new(stream));
        peer.send(text);
        peer
    }

    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        let mut bytes = vec![0; text.len()];
        self.0.read_exact(&mut bytes).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), text);
    }
}

#[test]
fn a_client_that_waits_gets_one_prompt_and_a_farewell() {
    let server = start(&AtomSpace::new(), |_| ());
    for (before, after) in [("", "sexpr\n"), ("sexpr\n", "")] {
        let mut peer = Peer::connect(&server, before);
        peer.expect(PROMPT);
        peer.send(after);
        std::thread::sleep(Duration::from_millis(400));
        peer.send("(ping)\n.\nsexpr\n(ping)\n.\n.\n");
        let mut rest = String::new();
        peer.0.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "()\n()\ngoodbye!\n");
    }
}

#[test]
fn a_barrier_waits_for_all_its_connections_each_time() {
    let server = start(&AtomSpace::new(), |_| ());
    let mut peers = [(); 3].map(|()| Peer::connect(&server, "sexpr\n(ping)"));
    for peer in &mut peers {
        peer.expect("()\n");
    }
    let [reader, idler, writer] = &mut peers;
    let barrier = r#"(cog-barrier 3 "same id")"#;
    for round in 0..2 {
        reader.send(&format!(
            r#"(ping) {barrier} (cog-value (Item "a") (Item "k"))"#
        ));
        reader.expect("()\n");
        idler.send(barrier);
        std::thread::sleep(Duration::from_millis(200));
        writer.send(&format!(
            r#"(cog-set-value! (Item "a") (Item "k") (FloatValue {round})) {barrier}"#
        ));
        reader.expect(&format!("(FloatValue {round})\n"));
    }
}

#[test]
fn a_barrier_that_cannot_complete_ends() {
    let server = start(&AtomSpace::new(), |options| {
        options.timeout = Duration::from_millis(300)
    });
    // The first arrival must not count towards the second barrier.
    for _ in 0..2 {
        assert_eq!(
            converse(server.address(), "sexpr\n(cog-barrier 2 \"a\")(ping)"),
            "error: the request took longer than the limit of 300ms\n()\n"
        );
    }
    for count in ["0", "-1", "513", "two"] {
        assert_eq!(
            converse(
                server.address(),
                format!("sexpr\n(cog-barrier {count} \"a\")")
            ),
            format!("error: a barrier is for 1 to 512 connections, not `{count}`\n")
        );
    }

    let server = start(&AtomSpace::new(), |options| options.timeout = Duration::MAX);
    let mut peer = Peer::connect(&server, "sexpr\n(ping)(cog-barrier 2 \"a\")");
    peer.expect("()\n");
    server.stop().unwrap();
    assert_eq!(peer.0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_global_barrier_waits_for_what_other_connections_have_sent() {
    let server = start(&AtomSpace::new(), |_| ());
    let _silent = Peer::connect(&server, "");
    let _waiting = Peer::connect(&server, "sexpr\n(cog-barrier 2 \"never\")");
    let mut writer = Peer::connect(
        &server,
        r#"sexpr
        (ping) (cog-barrier) (cog-execute-cache! (Sleep (Number 0.5)) (Item "r"))
        (cog-set-value! (Item "a") (Item "k") (FloatValue 1))"#,
    );
    writer.expect("()\n");
    std::thread::sleep(Duration::from_millis(100));
    let read = "sexpr\n(cog-global-barrier) (cog-value (Item \"a\") (Item \"k\"))";
    assert_eq!(converse(server.address(), read), "(FloatValue 1)\n");
}

#[test]
fn a_run_of_failed_writes_gets_one_line() {
    let server = start(&AtomSpace::new(), |_| ());
    let writes = r#"(cog-set-values! (Shrub "a") (alist))"#.repeat(3);
    assert_eq!(
        converse(
            server.address(),
            format!("sexpr\n{writes}(ping){writes}(ping)(ping)")
        ),
        "error: unknown type `Shrub`\n()\n".repeat(2) + "()\n"
    );
}

/// Answers one client as OpenCog's server does, and returns the lines that it was sent.
fn stand_in(listener: TcpListener) -> Vec<String> {
    let (mut stream, _) = listener.accept().unwrap();
    stream.write_all(PROMPT.as_bytes()).unwrap();
    let mut lines = Vec::new();
    for line in BufReader::new(stream.try_clone().unwrap()).lines() {
        let line = line.unwrap();
        let reply = match line.as_str() {
            _ if line.contains("bad") => "Cannot read this (sorry\n",
            _ if line.starts_with("(cog-value") => "(FloatValue 12)\n",
            "(ping)" => "()\n",
            _ => "",
        };
        stream.write_all(reply.as_bytes()).unwrap();
        lines.push(line);
    }
    lines
}

#[test]
fn the_client_keeps_in_step_with_opencogs_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("cog://{}?timeout=20", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || stand_in(listener));
    let storage = Storage::open(&url).unwrap();
    let space = AtomSpace::new();
    let [good, bad] = ["good", "bad"].map(|name| Atom::node(ItemNode, name).unwrap());
    let fetch = |atom: &Atom| {
        Ok::<_, atomese::Error>(storage.fetch_value(&space, atom, &good)?.value(&good))
    };

    assert_fails(fetch(&bad), "the server says: Cannot read this (sorry");
    storage.store_atom(&bad).unwrap();
    storage.store_atom(&bad).unwrap();
    assert_eq!(fetch(&good).unwrap(), Some([12.0].into()));
    assert_fails(storage.barrier(), "Cannot read this");
    storage.barrier().unwrap();
    let own = space_of(&format!(r#"(CogStorageNode "{url}") (Item "data")"#));
    storage.store_space(&own).unwrap();
    storage.close().unwrap();

    let sent = server.join().unwrap().join("\n");
    assert!(
        sent.contains("data") && !sent.contains("StorageNode"),
        "{sent}"
    );
    assert!(sent.ends_with("\n.\n."), "{sent}");
}

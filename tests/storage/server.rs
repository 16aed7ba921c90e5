//! The server: its protocol, its guards, and many clients at once.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use atomese::server::{Options, Server};
use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace};

use crate::suite::{SINGLE_ATOMS, WHOLE_SPACES, check_all, space_of};
use crate::{ATOMESE, Process, assert_fails, atomese, outcome, run};

pub fn start(space: &AtomSpace, adjust: impl FnOnce(&mut Options)) -> Server {
    let mut options = Options::default();
    (options.address, options.token) = ("127.0.0.1:0".parse().unwrap(), None);
    adjust(&mut options);
    Server::start(space, options).unwrap()
}

fn serve(folder: &Path, options: &[&str]) -> (Process, SocketAddr) {
    let mut command = Command::new(ATOMESE);
    command
        .current_dir(folder)
        .args(["serve", "--port", "0"])
        .args(options)
        .env_remove("ATOMESE_TOKEN");
    let (process, line) = Process::start(command);
    (
        process,
        line.trim()
            .strip_prefix("listening on ")
            .expect(&line)
            .parse()
            .unwrap(),
    )
}

/// Sends a text, and returns all that comes back.
pub fn converse(address: SocketAddr, text: impl AsRef<[u8]>) -> String {
    let (mut stream, mut replies) = (TcpStream::connect(address).unwrap(), String::new());
    stream
        .write_all(text.as_ref())
        .and_then(|()| stream.shutdown(Shutdown::Write))
        .unwrap();
    stream.read_to_string(&mut replies).unwrap();
    replies
}

fn execute(address: SocketAddr, query: &str) -> String {
    converse(
        address,
        format!("sexpr\n(cog-execute-cache! {query} (Item \"result\") #f #t)\n"),
    )
}

#[test]
fn a_server_passes_the_suite() {
    let (folder, mut server) = (tempfile::tempdir().unwrap(), None);
    check_all(&[WHOLE_SPACES, SINGLE_ATOMS], |_| {
        format!("cog://{}", server.insert(serve(folder.path(), &[])).1)
    });
}

#[test]
fn escapes_on_the_wire_are_those_of_scripts() {
    let space = AtomSpace::new();
    let server = start(&space, |_| ());
    converse(
        server.address(),
        "sexpr\n(cog-set-value! (Item \"\\x1b\\u00e9\") (Item \"k\") (FloatValue 1))\n",
    );
    assert!(space.find_node(ItemNode, "\x1bé").is_some());
}

#[test]
fn each_command_gets_the_references_reply() {
    let server = start(&AtomSpace::new(), |_| ());
    let (list, frame) = (
        r#"(ListLink (ItemNode "a")(ItemNode "b"))"#,
        r#"(AtomSpace "top" (AtomSpace "base"))"#,
    );
    let exchanges = [
        (r#"(cog-node 'Item "a")"#, "#f\n\n"),
        (
            "(cog-set-value! (List (Item \"a\") ; a remark )\r\n (Item \"b\")) (Item \"k\") (FloatValue 1 2))",
            "",
        ),
        (
            r#"(cog-update-value! (List (Item "a") (Item "b")) (Item "k") (FloatValue 0 0.5))"#,
            "",
        ),
        (
            r#"(cog-set-values! (Item "a") (alist (cons (Item "k") (StringValue "x\ny"))))"#,
            "",
        ),
        (r#"(cog-node 'ItemNode "a")"#, "(ItemNode \"a\")\n"),
        (
            r#"(cog-link 'List (Item "a") (Item "b"))"#,
            &format!("{list}\n"),
        ),
        (
            "(cog-get-atoms 'Link #t)(cog-get-atoms 'Link)",
            &format!("({list})\n()\n"),
        ),
        (
            r#"(cog-incoming-set (Item "a")) (cog-incoming-by-type (Item "a") 'Set)"#,
            &format!("({list})\n()\n"),
        ),
        (
            r#"(cog-keys->alist (Item "a"))"#,
            "(((ItemNode \"k\") . (StringValue \"x\\ny\")))\n",
        ),
        (
            &format!(r#"(cog-value {list} (Item "k")) (cog-value {list} (Item "j"))"#),
            "(FloatValue 1 2.5)\n #f\n",
        ),
        (
            r#"(cog-execute-cache! (Meet (Present (List (Variable "$x") (Item "b")))) (Item "r"))"#,
            "(UnisetValue (ItemNode \"a\"))\n",
        ),
        (&format!("(cog-atomspace)(define top {frame})"), "()\n"),
        (
            &format!(
                r#"(cog-extract-recursive! (Item "a") {frame}) (cog-node 'Item "a" (AtomSpace "top"))"#
            ),
            "#t\n#f\n\n",
        ),
        (
            r#"(cog-extract! (Item "a")) (cog-extract! (Item "absent"))"#,
            "#f\n#t\n",
        ),
        (
            r#"(cog-barrier 1 "id") (cog-proxy-open) (ping)"#,
            "#f\n()\n",
        ),
        (
            r#"(cog-set-value! (Shrub "a") (Item "k") #f) (cog-atomspace-clear) (ping) (ping)"#,
            "error: unknown type `Shrub`\n#t\n()\n()\n",
        ),
        (
            "(system \"true\")\n.\n.",
            "error: there is no command `system` that takes these 1 arguments\ngoodbye!\n",
        ),
    ];
    let (requests, replies): (String, String) = exchanges
        .map(|it| (it.0.to_owned() + "\n", it.1))
        .into_iter()
        .unzip();
    assert_eq!(
        converse(server.address(), format!("sexpr\r\n{requests}")),
        replies
    );
}

#[test]
fn a_hundred_clients_each_get_their_own_replies() {
    let space = AtomSpace::new();
    let server = start(&space, |_| ());
    let (url, all_connected) = (
        format!("cog://{}", server.address()),
        std::sync::Barrier::new(100),
    );
    let [total, key] = ["total", "k"].map(|name| Atom::node(ItemNode, name).unwrap());
    let client = |number: usize| {
        let (storage, mine, back) = (Storage::open(&url), AtomSpace::new(), AtomSpace::new());
        all_connected.wait();
        let storage = storage.unwrap();
        for round in 0..20 {
            let (ticket, value) = (
                Atom::node(ItemNode, &format!("{number}/{round}")).unwrap(),
                [number as f64, round.into()],
            );
            storage
                .store_atom(&mine.set_value(&ticket, &key, value).unwrap())
                .unwrap();
            storage.increment(&total, &key, &[1.0]).unwrap();
            assert_eq!(
                storage.fetch_atom(&back, &ticket).unwrap().value(&key),
                Some(value.into())
            );
        }
    };
    std::thread::scope(|scope| (0..100).for_each(|number| _ = scope.spawn(move || client(number))));
    assert_eq!(
        space.find(&total).unwrap().value(&key),
        Some([2000.0].into())
    );
}

#[test]
fn a_token_is_needed_if_there_is_one_and_beyond_loopback() {
    let mut options = Options::default();
    (options.address, options.token) = ("0.0.0.0:0".parse().unwrap(), None);
    assert_fails(
        Server::start(&AtomSpace::new(), options).map(drop),
        "needs a token",
    );
    assert!(Options::default().address.ip().is_loopback());

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("token"), "\u{feff}sesame\r\n").unwrap();
    let (_server, address) = serve(folder.path(), &["--token-file", "token"]);
    for greeting in ["", "token \n", "token sesam\n", "token sesamesesame\n"] {
        assert!(
            converse(address, format!("{greeting}sexpr\n(ping)"))
                .starts_with("fatal: the token is missing or wrong")
        );
    }
    let open = |settings| format!(r#"(cog-open (CogStorage "cog://{address}/{settings}"))"#);
    assert_fails(
        run(folder.path(), &open("")),
        "the token is missing or wrong",
    );
    run(folder.path(), &open("?token-file=token")).unwrap();
    let mut command = atomese(folder.path(), &[], &open(""));
    command.env("ATOMESE_TOKEN", "sesame");
    outcome(command).unwrap();
}

#[test]
fn scheme_files_and_kernels_need_the_operators_leave() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("setup.scm"),
        "(use-modules (opencog)) (define (greet) (Item \"hello\"))",
    )
    .unwrap();
    std::fs::write(
        folder.path().join("k.cl"),
        "kernel void k(global float *x) {}",
    )
    .unwrap();
    let open =
        |node: &str| format!(r#"(SetValue {node} (Predicate "*-open-*") (Type 'FloatValue))"#);
    let attempts = [
        (
            "scheme",
            r#"(ExecutionOutput (GroundedSchema "scm: greet") (List))"#.into(),
        ),
        (
            "files",
            open(r#"(LinkSignature (Type 'FileStorageNode) (Item "made.scm"))"#),
        ),
        (
            "files",
            r#"(FetchValueOf (Item "a") (Item "k") (NullProxy "n"))"#.into(),
        ),
        (
            "kernels",
            open(&format!(
                r#"(OpenclNode "opencl://:{}/k.cl")"#,
                folder.path().display()
            )),
        ),
    ];
    for allowed in ["scheme", "kernels", "files"] {
        let (_server, address) = serve(folder.path(), &["-l", "setup.scm", "--allow", allowed]);
        for (power, query) in &attempts {
            let reply = execute(address, query);
            assert!(
                if *power == allowed {
                    !reply.starts_with("error")
                } else {
                    reply.contains("is not allowed here")
                },
                "{query}: {reply}"
            );
        }
        assert_eq!(folder.path().join("made.scm").exists(), allowed == "files");
        assert_eq!(
            converse(address, "sexpr\n(cog-set-proxy! (NullProxy \"n\"))") == "#t\n",
            allowed == "files"
        );
    }
}

#[test]
fn requests_have_limits() {
    let server = start(
        &space_of(&format!("(Item \"{}\")", "x".repeat(2000))),
        |options| {
            (options.max_request, options.max_reply, options.max_depth) = (1000, 1000, 10);
            options.timeout = Duration::from_millis(500);
        },
    );
    let refused =
        |text: &[u8], cause| assert_fails(Err::<(), _>(converse(server.address(), text)), cause);
    refused(
        b"POST / HTTP/1.1\r\n\r\nsexpr\n(ping)",
        "start with the line `sexpr`",
    );
    refused(
        format!("sexpr\n(ping \"{}", "x".repeat(100_000)).as_bytes(),
        "longer than the limit of 1000 bytes",
    );
    refused(b"sexpr\n(((((((((((", "deeper than the limit of 10");
    refused(b"sexpr\n(cog-node 'Item \"\xff\")", "not UTF-8");
    refused(b"sexpr\n(cog-get-atoms 'Item)", "the limit is 1000");
    for endless in ["(Sleep (Number 1000))", "(Parallel (Sleep (Number 1000)))"] {
        let replies = converse(
            server.address(),
            format!(
                "sexpr\n(cog-execute-cache! {endless} (Item \"r\"))(cog-execute-cache! (Plus (Number 1)) (Item \"r\"))"
            ),
        );
        assert_eq!(
            replies,
            "error: the request took longer than the limit of 500ms\n(NumberNode \"1\")\n"
        );
    }
    let (mut dawdler, mut reply) = (TcpStream::connect(server.address()).unwrap(), String::new());
    dawdler
        .write_all(b"sexpr\n(pi")
        .and_then(|()| dawdler.read_to_string(&mut reply))
        .unwrap();
    assert!(reply.contains("too slow"));

    let server = start(&AtomSpace::new(), |options| options.max_clients = 1);
    let _first = Storage::open(&format!("cog://{}", server.address())).unwrap();
    let second = BufReader::new(TcpStream::connect(server.address()).unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(second.contains("the limit is 1 clients"));
}

#[test]
fn slow_clients_hold_up_nobody_and_not_the_shutdown() {
    let server = start(
        &space_of(&format!("(Item \"{}\")", "x".repeat(1 << 20))),
        |options| options.timeout = Duration::from_secs(1000),
    );
    let stalling = [
        "",
        "sexpr\n(cog-node",
        &format!("sexpr\n{}", "(cog-get-atoms 'Item)".repeat(100)),
        "sexpr\n(cog-execute-cache! (Sleep (Number 999)) (List))",
    ];
    let _streams = stalling.map(|text| {
        TcpStream::connect(server.address())
            .inspect(|mut it| it.write_all(text.as_bytes()).unwrap())
            .unwrap()
    });
    let client = Storage::open(&format!("cog://{}", server.address())).unwrap();
    client.store_space(&space_of("(List)")).unwrap();
    server.stop().unwrap();
    assert_fails(client.barrier(), "the connection is lost");
}

#[test]
fn a_barrier_and_a_shutdown_save() {
    let folder = tempfile::tempdir().unwrap();
    for (signal, name, last, status) in [
        ("KILL", "a", "(cog-barrier 1 \"\")", None),
        ("TERM", "b", "", Some(0)),
        ("INT", "c", "", Some(0)),
    ] {
        let (mut server, address) = serve(folder.path(), &["--db", "db"]);
        assert_eq!(
            converse(
                address,
                format!("sexpr\n(cog-set-values! (Item \"{name}\") (alist)){last}(ping)")
            ),
            "()\n"
        );
        assert_eq!(server.signal(signal), status);
    }
    assert_eq!(
        outcome(atomese(
            folder.path(),
            &["--db", "db"],
            "(display (cog-count-atoms 'Item))"
        ))
        .unwrap(),
        "3"
    );
}

#[test]
fn a_client_can_put_storage_behind_a_scripts_server() {
    let code = r#"(use-modules (opencog cogserver))
        (define served (cog-atomspace))
        (define port (start-cogserver #:port 0 #:allow '(files)))
        (cog-set-atomspace! (AtomSpace))
        (cog-open (CogStorage (format #f "cog://127.0.0.1:~a" port)))
        (cog-set-proxy! (cog-set-value! (ReadWriteProxy "p") (*-proxy-parts-*) (List (RedbStorage "db") (RedbStorage "db"))))
        (cog-proxy-open)
        (store-atom (cog-set-value! (Item "a") (Item "k") (FloatValue 7))) (barrier)
        (cog-set-value! (cog-node 'Item "a" served) (Item "k") #f) (cog-extract! (Item "a"))
        (display (cog-value (fetch-atom (Item "a")) (Item "k")))
        (cog-proxy-close) (cog-close) (stop-cogserver)"#;
    assert_eq!(
        run(tempfile::tempdir().unwrap().path(), code).unwrap(),
        "(FloatValue 7)\n"
    );
}

#[test]
fn a_clients_question_adds_and_removes_nothing() {
    let space = space_of(r#"(Member (Item "a") (Item "g")) (Set (Item "a"))"#);
    let count = space.len();
    let server = start(&space, |_| ());
    let clause = r#"(Variable "x") (Member (Variable "x") (Item "g"))"#;
    let missing = r#"(Get (Member (Variable "x") (Item "h")))"#;
    for query in [
        &format!("(Get {clause})"),
        missing,
        &format!("(Query {clause} (Plus (Number 1) (Number 2)))"),
    ] {
        assert!(!execute(server.address(), query).contains("error"));
        assert_eq!(space.len(), count, "{query}");
    }
}

#[test]
fn a_heavy_request_holds_up_no_other_client() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, address) = serve(
        folder.path(),
        &["--db", "db", "--device", "cpu", "--timeout", "6000"],
    );
    let items = String::from_iter(
        (0..200).map(|number| format!("(cog-set-values! (Item \"{number}\") (alist))")),
    );
    converse(address, format!("sexpr\n{items}"));
    let variables = String::from_iter(
        (0..6).map(|number| format!("(TypedVariable (Variable \"{number}\") (Type 'Item))")),
    );
    let all = String::from_iter((0..6).map(|number| format!("(Variable \"{number}\")")));
    let endless = [
        "(Accumulate (Sine (Exp (Sine (Range (Number 4e9))))))".into(),
        format!(
            "(Meet (VariableList {variables}) (And (Present {all}) (Equal (List {all}) (Item \"none\"))))"
        ),
    ];
    // One of each stays, and one leaves.
    let mut clients = Vec::from_iter(endless.iter().chain(&endless).map(|query| {
        let mut client = TcpStream::connect(address).unwrap();
        write!(
            client,
            "sexpr\n(cog-execute-cache! {query} (Item \"result\"))\n"
        )
        .unwrap();
        client
    }));
    clients.truncate(2);
    for round in 0..5 {
        assert_eq!(
            execute(address, "(Accumulate (Range (Number 1e6)))"),
            "(FloatValue 499999500000)\n"
        );
        let state = format!("(State (Anchor \"round\") (Number {round}))");
        assert!(
            converse(
                address,
                format!("sexpr\n(cog-set-values! {state} (alist)) (cog-get-atoms 'State #f)")
            )
            .contains(&format!("\"{round}\""))
        );
    }
    for client in clients {
        client.set_nonblocking(true).unwrap();
        assert!(client.peek(&mut [0]).is_err(), "a heavy request has ended");
    }
}

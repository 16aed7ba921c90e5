//! `select` on a server: its replies, its limits, and the tables that its clients get.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use atomese::matrix::Matrix;
use atomese::select::{Cell, Select};
use atomese::server::Server;
use atomese::storage::{ClientError, Fault, Storage, StorageError};
use atomese::types::{ConceptNode, ItemNode, ListLink};
use atomese::{Atom, AtomSpace, Context, Session, Value};

use crate::server::{converse, start};
use crate::{ATOMESE, Process, assert_fails, run};

fn family() -> AtomSpace {
    let facts = r#"(Concept "ben" (alist (cons (Predicate "born") (FloatValue 1975))))
        (Edge (Predicate "parent") (List (Concept "ada") (Concept "ben")))
        (Edge (Predicate "parent") (List (Concept "ben") (Concept "cy")))"#;
    let space = AtomSpace::new();
    atomese::load_text(&space, "facts", facts.as_bytes()).unwrap();
    space
}

/// A space with a `List` of each of so many numbers.
fn numbers(count: u32) -> AtomSpace {
    let space = AtomSpace::new();
    for number in 0..count {
        let node = Atom::number([f64::from(number)]).unwrap();
        space.link(ListLink, &[node]).unwrap();
    }
    space
}

fn connect(server: &Server) -> Storage {
    Storage::open(&format!("cog://{}", server.address())).unwrap()
}

#[test]
fn the_reply_is_one_line_that_tells_the_kinds() {
    let server = start(&family(), |_| ());
    let requests = r#"sexpr
        (cog-select "(select (?b ?y (count)) (path parent ,who ?b) (optional (value ?b \"born\" ?y)) #:order-by ?b)"
                    (alist (cons "who" "ada")))
        (cog-select "(select (?a) (parents ?a _))")
        (cog-select "(select (?a) (parent ?a ,b))" (alist (cons "b" oops)))
        (ping)"#;
    let replies = converse(server.address(), requests);
    let lines: Vec<&str> = replies.lines().collect();
    let table = r#"(table (columns "b" "y" "(count)") (row (ConceptNode "ben") 1975.0 1) (row (ConceptNode "cy") () 1))"#;
    assert_eq!(lines[0], table);
    assert!(
        lines[1].starts_with("error at 13-27: ") && lines[1].ends_with("did you mean `parent`?"),
        "{replies}"
    );
    assert!(
        lines[2].starts_with("error: ") && lines[2].contains("`oops`"),
        "{replies}"
    );
    assert_eq!(lines[3..], ["()"]);
}

#[test]
fn each_kind_of_cell_goes_there_and_back_and_no_space_changes() {
    let served = family();
    let size = served.len();
    let server = start(&served, |_| ());
    let client = connect(&server);
    let own = AtomSpace::new();

    let node = Atom::node(ItemNode, "a \"b\"\n").unwrap();
    let link = Atom::link(ListLink, &[&node]).unwrap();
    for cell in [
        Cell::Missing,
        Cell::Integer(i64::MIN),
        Cell::Number(7.0),
        Cell::Number(1e300),
        Cell::Number(f64::NEG_INFINITY),
        Cell::Number(f64::NAN),
        Cell::Bool(false),
        "\") (cog-atomspace-clear) \\ \r\n\t é ;".into(),
        "".into(),
        link.into(),
        vec![0.1_f32, 2.0].into(),
        Cell::Value(Value::Void),
        Cell::List([Cell::List([].into()), node.into(), 1.into()].into()),
    ] {
        let text = r#"(select ((as ?p ,p)) (parent "ada" ?b))"#;
        let table = client.select(&own, text, &[("p", cell.clone())]).unwrap();
        let back = &table.row(0).unwrap()[0];
        assert_eq!(table.columns(), ["p"]);
        assert_eq!((back, discriminant(back)), (&cell, discriminant(&cell)));
    }
    assert_eq!((served.len(), own.len()), (size, 0));
}

#[test]
fn a_fetched_table_is_as_good_as_a_local_one() {
    let served = family();
    let server = start(&served, |_| ());
    let client = connect(&server);
    let own = AtomSpace::new();
    let ben = own.node(ConceptNode, "ben").unwrap();

    let text = "(select (?a ?b) (parent ?a ?b) #:order-by ?a)";
    let fetched = client.select(&own, text, &[]).unwrap();
    let context = Context::new(&Session::new(), served);
    let local = Select::new(text).unwrap().run(&context, &[]).unwrap();
    assert!(fetched.rows().eq(local.rows()));
    assert_eq!(fetched.column::<Atom>(1).unwrap()[0], ben);

    let context = Context::new(&Session::new(), own.clone());
    let graph = Matrix::of_table(&context, &fetched).unwrap();
    assert_eq!(graph.components(&context).unwrap().shape(), [3, 1]);

    // Another client finds the relation that the first has had read.
    let plan = connect(&server)
        .select_plan(&own, text, &[])
        .unwrap()
        .to_string();
    assert!(plan.contains("use resident"), "{plan}");
    assert!(
        client
            .describe(&own)
            .unwrap()
            .to_string()
            .contains("relation  parent")
    );
}

#[test]
fn a_select_sees_the_clients_writes_in_its_frame() {
    let server = start(&numbers(2), |_| ());
    let client = connect(&server);
    let base = AtomSpace::new();
    let frame = AtomSpace::with_parents(Some("what-if"), std::slice::from_ref(&base)).unwrap();
    let added = frame.link(ListLink, &[Atom::number([9.0]).unwrap()]);
    client.store_atom(&added.unwrap()).unwrap();

    for (space, expected) in [(&frame, 3), (&base, 2)] {
        let table = client.select(space, "(select ((count)) (List ?n))", &[]);
        assert_eq!(table.unwrap().column::<u64>(0).unwrap(), [expected]);
    }
}

#[test]
fn a_fault_comes_with_its_place_and_other_stores_refuse() {
    let server = start(&family(), |_| ());
    let own = AtomSpace::new();
    let error = connect(&server)
        .select(&own, "(select (?a) (parents ?a _))", &[])
        .unwrap_err();
    let fault = &StorageError::of(&error).unwrap().fault;
    assert!(
        matches!(fault, Fault::Client(ClientError::ReportedAt { span, .. }) if *span == (13..27))
    );

    let folder = tempfile::tempdir().unwrap();
    let database = Storage::open(folder.path().join("a.redb").to_str().unwrap()).unwrap();
    assert_fails(database.describe(&own), "only a server answers a select");
}

#[test]
fn the_limits_end_a_request_and_not_its_connection() {
    let server = start(&numbers(1000), |options| {
        options.timeout = Duration::from_secs(2);
        options.max_reply = 1000;
    });
    let client = connect(&server);
    let own = AtomSpace::new();

    let endless =
        "(select ((count)) (List ?a) (List ?b) (List ?c) (List ?d) (< (+ ?a ?b ?c ?d) 0))";
    let start = Instant::now();
    assert_fails(
        client.select(&own, endless, &[]),
        "took longer than the limit",
    );
    assert!(start.elapsed() < Duration::from_secs(30));
    assert_fails(
        client.select(&own, "(select ((+ ?n 1)) (List ?n))", &[]),
        "the limit is 1000",
    );

    let deep = (0..101).fold(Cell::Missing, |inner, _| Cell::List([inner].into()));
    assert_fails(
        client.select(&own, "(select (,p) (List 1))", &[("p", deep)]),
        "the limit is 100",
    );
    let table = client.select(&own, "(select ((count)) (List ?n))", &[]);
    assert_eq!(table.unwrap().column::<u64>(0).unwrap(), [1000]);
}

#[test]
fn a_script_gets_atoms_of_types_that_only_the_server_knew() {
    let folder = tempfile::tempdir().unwrap();
    let genes = r#"(cog-declare-type! 'ServedGeneNode 'Node) (List (ServedGeneNode "TP53"))"#;
    std::fs::write(folder.path().join("genes.txt"), genes).unwrap();
    let setup = r#"(use-modules (opencog) (opencog persist-file)) (load-file "genes.txt")"#;
    std::fs::write(folder.path().join("setup.scm"), setup).unwrap();
    let mut command = std::process::Command::new(ATOMESE);
    command.args(["serve", "--port", "0", "-l", "setup.scm"]);
    command.current_dir(&folder).env_remove("ATOMESE_TOKEN");
    let (_server, line) = Process::start(command);
    let address = line.trim().strip_prefix("listening on ").expect(&line);

    let code = format!(
        r#"(use-modules (atomese query))
           (define server (cog-open (StorageNode "cog://{address}")))
           (define name "TP53")
           (define gene (caar (table->list (remote-select server (?g) (List ?g) (name ?g ,name)))))
           (write (list (cog-type gene) (cog-name gene)))
           (write (table->list (run-select "(select ((count)) (List ,g))" `((g . ,gene)) server)))
           (write (table-length (describe-graph server)))"#
    );
    assert_eq!(
        run(folder.path(), &code).unwrap(),
        r#"(ServedGeneNode "TP53")((1))2"#
    );
}

#[test]
fn a_text_is_parsed_again_once_its_type_is_declared() {
    let server = start(&AtomSpace::new(), |_| ());
    let ask = r#"(cog-select "(select ((count)) (LateLink ?a))")"#;
    let declare = r#"(cog-declare-type! 'LateLink 'OrderedLink) (cog-set-values! (LateLink (Item "a")) (alist))"#;
    let replies = converse(server.address(), format!("sexpr\n{ask}{declare}{ask}"));
    assert!(
        replies.starts_with("error at 18-31: unknown relation") && replies.ends_with("(row 1))\n"),
        "{replies}"
    );
}

#[test]
fn a_client_defines_rules_and_asks_why() {
    let server = start(&family(), |_| ());
    let requests = r#"sexpr
        (cog-define-rule! "(define-rule (elder ?a) (parent ?a ?b) (parent ?b ,who))" (alist (cons "who" "cy")))
        (cog-define-rule! "(define-rule (elder ?a) (parent ?b _))")
        (cog-select "(select (?a) (elder ?a))")
        (cog-why "(why (elder ,who))" (alist (cons "who" "ben")))
        (cog-why "(why (elder ?a))")"#;
    let replies = converse(server.address(), requests);
    let lines: Vec<&str> = replies.lines().collect();
    assert_eq!(lines[0], "#t");
    assert!(
        lines[1].starts_with("error") && lines[1].contains("`?a`"),
        "{replies}"
    );
    assert_eq!(
        lines[2..4],
        [r#"(table (columns "a") (row (ConceptNode "ada")))"#, "#f"]
    );
    assert!(
        lines[4].starts_with(r#"(proof "(elder \"ada\"), by rule 1\n"#),
        "{replies}"
    );
}

#[test]
fn a_table_is_a_parameter() {
    let server = start(&family(), |_| ());
    let ada = Atom::node(ConceptNode, "ada").unwrap();
    let rows = vec![vec![ada.into(), 7.5.into()]];
    let given = atomese::select::Table::from_rows(vec!["who".into(), "n".into()], rows).unwrap();
    let text = "(select (?child ?n) (row ,given ?who ?n) (parent ?who ?child))";
    let parameters = [("given", Cell::Value(given.into()))];
    let table = connect(&server).select(&AtomSpace::new(), text, &parameters);
    let rows: Vec<(String, f64)> = table.unwrap().to_rows().unwrap();
    assert_eq!(rows, [("ben".into(), 7.5)]);
}

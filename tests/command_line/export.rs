//! Exporting columns, results and neighbourhoods, and reading them back.

use std::fs;
use std::path::Path;
use std::process::Command;

use atomese::interchange::{Export, Import, Table};
use atomese::{AtomSpace, Context, Session, Value, types};

use crate::import::{TREES, VECTORS, contents, fixture, import_file};
use crate::{ATOMESE, atomese};

/// What the command prints in `folder`, or else its error.
pub fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let output = Command::new(ATOMESE)
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

#[test]
fn files_go_through_a_store_and_come_back_in_each_format() {
    for store in ["graph.redb", "graph.scm"] {
        let folder = tempfile::tempdir().unwrap();
        let (here, run) = (
            |name| folder.path().join(name),
            |words: &str| run(folder.path(), &format!("{words} --db {store}")),
        );
        assert!(run("export a.csv --type Concept").is_err() && !here(store).exists());
        for name in ["trees-pandas.csv", "vectors.npy", "vectors.names.txt"] {
            fs::copy(fixture(name), here(name)).unwrap();
        }
        run("import trees-pandas.csv").unwrap();
        fs::write(here("bad.csv"), "name,height\nyew,1\nash,2\noak,x\n").unwrap();
        assert!(run("import bad.csv").unwrap_err().contains("bad.csv:4"));
        for name in ["a.csv", "a.tsv.gz", "a.jsonl", "a.parquet"] {
            run(&format!("export {name} --type Concept")).unwrap();
            assert_eq!(import_file(&here(name), "").unwrap().0, TREES, "{name}");
        }

        run("import vectors.npy").unwrap();
        run("export b.npy --key vector")
            .and(run("export b.parquet --key vector"))
            .unwrap();
        assert_eq!(
            fs::read(here("b.npy")).unwrap(),
            fs::read(fixture("vectors.npy")).unwrap()
        );
        assert_eq!(
            ["b.npy", "b.parquet"].map(|name| import_file(&here(name), "").unwrap().0),
            [VECTORS; 2]
        );
        assert!(
            run("export - --key vector")
                .unwrap()
                .starts_with("name,vector.0,vector.1\n007,0.1,-2.0\n")
        );

        assert!(
            run("export b.npy --type Concept")
                .unwrap_err()
                .contains("`note`")
        );
        assert!(
            run("export b.npy --key hight")
                .unwrap_err()
                .contains("hight")
        );
        assert_eq!(
            fs::read(here("b.npy")).unwrap(),
            fs::read(fixture("vectors.npy")).unwrap()
        );

        fs::write(here("edges.csv"), "a,b\nc,b\nc,d\n").unwrap();
        run("import edges.csv").unwrap();
        let arrows = |steps| {
            run(&format!("export - --around a --steps {steps}"))
                .unwrap()
                .matches("->")
                .count()
        };
        assert_eq!([1, 2, 3, 1_000_000].map(arrows), [1, 2, 3, 3]);
        assert_eq!(
            run("export - --type Edge").unwrap(),
            "source,relation,target\na,edge,b\nc,edge,b\nc,edge,d\n"
        );
    }
}

#[test]
fn a_large_file_is_checked_to_its_end_before_any_is_stored() {
    let folder = tempfile::tempdir().unwrap();
    let comments = format!("# {}\n", "x".repeat(1 << 20)).repeat(65);
    let rows: String = (0..70_000)
        .map(|row| format!("n{},x\n", row % 70))
        .collect();
    for (end, stored) in [("last", None), ("last,x", Some(72))] {
        fs::write(
            folder.path().join("a.csv"),
            format!("{comments}name,note\n{rows}{end}"),
        )
        .unwrap();
        assert_eq!(
            run(folder.path(), "import a.csv --ignore note --db a.redb").is_ok(),
            stored.is_some()
        );
        let exported = run(folder.path(), "export - --type Concept --db a.redb").unwrap();
        assert_eq!(exported.lines().count(), stored.unwrap_or(1));
    }
}

#[test]
fn random_names_and_numbers_survive_each_format() {
    let (mut random, folder) = (fastrand::Rng::with_seed(3), tempfile::tempdir().unwrap());
    let context = || Context::new(&Session::new(), AtomSpace::new());
    let (original, pieces) = (
        context(),
        [
            "a", "é", "=", "'", "-", "7", "0", ",", ";", "\t", "\"", " ", "\n", "#", "\\", "NA",
        ],
    );
    let space = original.space();
    let keys = ["x", "=y"].map(|name| space.node(types::PredicateNode, name).unwrap());
    for _ in 0..3000 {
        let mut text = || {
            String::from_iter((0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]))
        };
        let (node, note) = (space.node(types::ConceptNode, &text()).unwrap(), text());
        space
            .set_value(&node, &keys[1], Value::from([note]))
            .unwrap();
        space
            .set_value(&node, &keys[0], [f64::from_bits(random.u64(..0x7ff << 52))])
            .unwrap();
    }
    let table = Table::of_atoms(space.atoms_of_type(types::ConceptNode), keys.clone());
    for name in ["a.csv", "a.tsv", "a.jsonl", "a.parquet"] {
        let (path, copy) = (folder.path().join(name), context());
        Export::new(&path).table(&original, &table).unwrap();
        let mut import = Import::new(&path);
        // Some cells have so many tabs on each of their lines that those look like rows.
        import.trusts_quotes = true;
        import.run(&copy).unwrap();
        assert!(contents(copy.space()) == contents(space), "{name}");
        let bits =
            |node: &atomese::Atom| node.value(&keys[0]).unwrap().to_floats().unwrap()[0].to_bits();
        assert!(
            space
                .atoms_of_type(types::ConceptNode)
                .all(|it| bits(&it) == bits(&copy.space().find(&it).unwrap()))
        );
    }
}

#[test]
fn text_stays_text() {
    let script = br#"(use-modules (opencog))
        (Inheritance (Concept "=1+1") (Concept "a\"]; x -> y [\\N &lt;"))
        (Member (Concept "-5") (Concept "@sum;=2"))"#;
    let export = |words: &[&str]| {
        atomese(
            &[&["export", "-", "-l", "a.scm"], words].concat(),
            &[("a.scm", script)],
            "",
        )
        .out
    };
    let names = |guard| {
        format!("name\n-5\n{guard}=1+1\n\"{guard}@sum;=2\"\n\"a\"\"]; x -> y [\\N &lt;\"\n")
    };
    assert_eq!(
        [
            export(&["--type", "Concept"]),
            export(&["--type", "Concept", "--raw"])
        ],
        [names("'"), names("")]
    );
    assert_eq!(
        export(&["--around", "=1+1"]),
        "digraph atoms {\n  n0 [label=\"=1+1\", tooltip=\"Concept\", penwidth=3];\n  \
         n1 [label=\"a\\\"]; x -> y [\\\\N &amp;lt;\", tooltip=\"Concept\"];\n  n0 -> n1 [label=\"Inheritance\"];\n}\n"
    );
}

#[test]
fn results_have_the_names_of_their_variables() {
    let script =
        br#"(use-modules (opencog)) (Edge (Predicate "legs") (List (Concept "ant") (Number 6)))"#;
    let export = |query: &str| {
        let query = query.replace(
            "CLAUSE",
            r#"(Edge (Predicate "legs") (List (Variable "$who") (Variable "$count")))"#,
        );
        let outcome = atomese(
            &[
                "export", "-", "--format", "jsonl", "-l", "a.scm", "--query", &query,
            ],
            &[("a.scm", script)],
            "",
        );
        outcome.out + &outcome.err
    };
    assert_eq!(export("(Meet CLAUSE)"), "{\"who\":\"ant\",\"count\":6.0}\n");
    assert_eq!(
        export(r#"(Meet (VariableList (Variable "$count") (Variable "$who")) CLAUSE)"#),
        "{\"count\":6.0,\"who\":\"ant\"}\n"
    );
    assert_eq!(
        export(r#"(Query CLAUSE (List (Variable "$who") (Set (Variable "$count"))))"#),
        "{\"c1\":\"ant\",\"c2\":\"(Set (Number \\\"6\\\"))\"}\n"
    );
    assert_eq!(
        export("(Query CLAUSE CLAUSE)"),
        "{\"source\":\"ant\",\"relation\":\"legs\",\"target\":6.0}\n"
    );
    assert_eq!(
        export("(FloatValue 1 +inf.0)"),
        "{\"c1\":1.0}\n{\"c1\":1e999}\n"
    );
}

/// A folder with the ring a, b, c in `ring.redb` and `ring.scm`.
fn ring() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("ring.csv"),
        "source,target,w\na,b,1\nb,c,2\nc,a,3\n",
    )
    .unwrap();
    for store in ["ring.redb", "ring.scm"] {
        run(folder.path(), &format!("import ring.csv --db {store}")).unwrap();
    }
    folder
}

/// Runs a script with the ring's edges as the pattern `edges`.
fn on_ring(folder: &Path, code: &str) -> Result<String, String> {
    let start = r#"(use-modules (opencog) (opencog persist-file) (opencog interchange) (atomese matrix))
        (define edges (Edge (Predicate "edge") (List (Variable "x") (Variable "y"))))"#;
    fs::write(folder.join("script.scm"), format!("{start}{code}")).unwrap();
    run(folder, "--db ring.redb script.scm")
}

#[test]
fn a_store_is_never_written_over() {
    let folder = ring();
    let (folder, edges) = (
        folder.path(),
        "source,relation,target,w\na,edge,b,1.0\nb,edge,c,2.0\nc,edge,a,3.0\n",
    );
    for code in [
        r#"(save-file "ring.redb")"#,
        r#"(cog-erase! (cog-open (FileStorage "ring.redb")))"#,
    ] {
        assert!(
            on_ring(folder, code)
                .unwrap_err()
                .contains("is not overwritten"),
            "{code}"
        );
    }
    for store in ["ring.redb", "ring.scm"] {
        let refusal =
            run(folder, &format!("export ./{store} --db {store} --around a")).unwrap_err();
        assert!(refusal.contains("is not overwritten"), "{refusal}");
        // The scripts' pattern is in the database by now, and is no row.
        assert_eq!(
            run(folder, &format!("export - --db {store} --type Edge")).unwrap(),
            edges
        );
    }
}

#[test]
fn a_fetched_neighbourhood_is_drawn_as_a_loaded_one_is() {
    let folder = ring();
    for steps in 1..3 {
        let [fetched, loaded] = ["ring.redb", "ring.scm"].map(|store| {
            run(
                folder.path(),
                &format!("export - --db {store} --around a --steps {steps}"),
            )
            .unwrap()
        });
        assert_eq!(fetched.matches("label=\"a\"").count(), 1);
        assert_eq!(fetched, loaded);
    }
}

#[test]
fn a_matrix_is_exported_with_its_atoms() {
    let (folder, weighted) = (ring(), r#"(SparseMatrix edges (Predicate "w"))"#);
    for (matrix, expected) in [
        (weighted, "source,target,value\na,b,1.0\nb,c,2.0\nc,a,3.0\n"),
        (
            r#"(top (distances edges (Concept "a")) 2)"#,
            "name,value\nc,2.0\nb,1.0\n",
        ),
        (
            r#"(gather (Predicate "v") (list (Concept "b")) '(5 6))"#,
            "name,value.0,value.1\nb,5.0,6.0\n",
        ),
    ] {
        let printed = on_ring(folder.path(), &format!("(export-results \"-\" {matrix})"));
        assert_eq!(printed.unwrap(), expected);
    }
}

#[test]
fn a_neighbourhood_fetches_each_atom_once() {
    let (space, mut fetched) = (AtomSpace::new(), Vec::new());
    let path = r#"(Inheritance (Item "a") (Item "b")) (Inheritance (Item "b") (Item "c"))"#;
    let centre = atomese::Atom::node(types::ItemNode, "a").unwrap();
    let fetch = |atom: &atomese::Atom| {
        fetched.push(atom.name().to_owned());
        atomese::load_text(&space, "path", path.as_bytes())
            .map(drop)
            .map_err(atomese::Error::foreign)
    };
    let around = atomese::interchange::Neighbourhood::fetched(&space, &[centre], 5, fetch).unwrap();
    assert_eq!(around.links().len(), 2);
    assert_eq!(fetched, ["a", "b", "c"]);
}

#[test]
fn a_store_that_a_loaded_script_left_open_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"
        (use-modules (opencog) (opencog persist) (opencog persist-file))
        (cog-open (FileStorageNode "kept.scm"))
        (store-atom (Concept "a"))"#;
    fs::write(folder.path().join("script.scm"), script).unwrap();

    run(folder.path(), "export - -l script.scm --type Concept").unwrap();

    let kept = fs::read_to_string(folder.path().join("kept.scm")).unwrap();
    assert!(kept.contains("\"a\""), "{kept}");
}

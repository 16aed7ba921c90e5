//! Exporting GraphML and N-Triples, and reading them back.

use std::fs;

use crate::export::run;
use crate::import::{fixture, import_file};

#[test]
fn graphml_keeps_types_values_and_text() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog))
        (cog-declare-type! 'ViewerNode 'ConceptNode)
        (define edge (Edge (Predicate "saw") (List (cog-new-node 'Viewer "1") (Concept "Viewer:1"))))
        (Edge (Predicate "legs") (List (Concept "ant") (Number 6)))
        (cog-set-value! edge (Predicate "stars") (FloatValue 4.5))
        (cog-set-value! edge (Predicate "relation") (StringValue "]]></data>\r\n &"))
        (cog-set-value! (Concept "<a> \"b\"\t") (Predicate "v") (FloatValue 1 +inf.0))"#;
    fs::write(folder.path().join("a.scm"), script).unwrap();
    run(folder.path(), "export a.graphml -l a.scm").unwrap();
    assert_eq!(
        import_file(&folder.path().join("a.graphml"), "").unwrap().0,
        "(Viewer \"1\") -saw- Viewer:1 relation=(String \"]]></data>\r\n &\") stars=(Float 4.5) | <a> \"b\"\t v=(Float 1 inf) | \
         ant -legs- (Number \"6\")"
    );
    fs::write(
        folder.path().join("a.scm"),
        r#"(use-modules (opencog)) (Concept "bell\a")"#,
    )
    .unwrap();
    assert!(
        run(folder.path(), "export a.graphml -l a.scm")
            .unwrap_err()
            .contains("control character")
    );
}

#[test]
fn rdf_comes_back_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("oak.nt"), folder.path().join("a.nt")).unwrap();
    run(folder.path(), "import a.nt --db a.redb")
        .and(run(folder.path(), "export b.nt --db a.redb"))
        .unwrap();
    let sorted = |name: &str| {
        let text = fs::read_to_string(folder.path().join(name)).unwrap();
        let mut lines = Vec::from_iter(
            text.lines()
                .map(|line| line.split("_:").next().unwrap().to_owned()),
        );
        lines.sort();
        lines
    };
    assert_eq!(sorted("b.nt"), sorted("a.nt"));
}

#[test]
fn plain_names_become_iris_and_values_literals() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: &str| run(folder.path(), &format!("{words} --db a.redb"));
    fs::write(
        folder.path().join("edges.csv"),
        "source,target,km\nLeek,St Ives>,2.5\n",
    )
    .unwrap();
    fs::write(folder.path().join("nodes.csv"), "name,note\nSt Ives>,wet\n").unwrap();
    run("import edges.csv")
        .and(run("import nodes.csv"))
        .unwrap();

    let triples = run("export - --format nt --base x: --around Leek").unwrap();
    for line in [
        "<x:Leek> <x:edge> <x:St%20Ives%3E> .",
        "<x:St%20Ives%3E> <x:note> \"wet\" .",
        "_:statement0 <http://www.w3.org/1999/02/22-rdf-syntax-ns#subject> <x:Leek> .",
        "_:statement0 <x:km> \"2.5\"^^<http://www.w3.org/2001/XMLSchema#double> .",
    ] {
        assert!(triples.lines().any(|own| own == line), "{triples}");
    }
    run("export a.nt --type Edge").unwrap();
    let atoms = import_file(&folder.path().join("a.nt"), "").unwrap().0;
    assert!(
        atoms.starts_with("Leek -edge- St Ives> | St Ives> -note- (Item \"wet\")"),
        "{atoms}"
    );
}

#[test]
fn results_are_a_graph_if_they_are_ends() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog) (opencog interchange))
        (export-results "a.graphml" (list (List (Concept "a") (Concept "b"))))
        (export-results "b.graphml" (FloatValue 1 2))"#;
    fs::write(folder.path().join("a.scm"), script).unwrap();
    assert!(
        run(folder.path(), "a.scm")
            .unwrap_err()
            .contains("these rows are no graph")
    );
    assert_eq!(
        import_file(&folder.path().join("a.graphml"), "").unwrap().0,
        "a -edge- b"
    );
}

#[test]
fn the_flag_on_keys_is_no_data() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog))
        (cog-set-value! (Concept "a") (Predicate "size") (FloatValue 1))
        (cog-set-value! (Concept "a") (Predicate "noted") (FloatValue 2))
        (cog-set-value! (Predicate "noted") (Predicate "size") (FloatValue 3))"#;
    fs::write(folder.path().join("a.scm"), script).unwrap();
    let export = |options| run(folder.path(), &format!("export - -l a.scm {options}")).unwrap();
    let graph = export("--format graphml");
    assert!(
        graph.matches("<node ").count() == 2 && !graph.contains("IsKeyFlag"),
        "{graph}"
    );
    assert!(!export("--format nt").contains("IsKeyFlag"));
    assert_eq!(export("--type Predicate"), "name,size\nnoted,3.0\nsize,\n");
}

#[test]
fn an_extracted_edge_leaves_no_arc() {
    let graph = br#"(Edge (Predicate "road") (List (Concept "a") (Concept "b")))
        (Edge (Predicate "road") (List (Concept "b") (Concept "c")))
        (cog-extract! (Edge (Predicate "road") (List (Concept "a") (Concept "b"))))"#;
    let arcs = |options: &[&str]| {
        let arguments = [
            &["export", "-", "--format", "dot", "--db", "g.scm"],
            options,
        ]
        .concat();
        let outcome = crate::atomese(&arguments, &[("g.scm", graph)], "");
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        outcome.out.matches("->").count()
    };
    assert_eq!(arcs(&[]), 1);
    assert_eq!(arcs(&["--around", "c", "--steps", "2"]), 1);
    assert_eq!(arcs(&["--type", "List"]), 2);
}

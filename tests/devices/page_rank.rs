//! Both PageRank examples against a plain loop, on a graph with hubs and dead ends.

use std::collections::{BTreeMap, BTreeSet};

use tempfile::NamedTempFile;

use crate::script::{atomese, outcome, printed};

const EXAMPLE: &str = "examples/page-rank.scm";
const BY_HAND: &str = "examples/page-rank-by-hand.scm";

fn graph() -> (BTreeSet<(u32, u32)>, NamedTempFile) {
    let mut random = fastrand::Rng::with_seed(7);
    let edges: BTreeSet<_> = (0..6000)
        .map(|_| (random.u32(..3000), (3500.0 * random.f64().powi(3)) as u32))
        .collect();
    let line = |relation, (from, to)| {
        format!(
            "(Edge (Predicate \"{relation}\") (List (Concept \"{from}\") (Concept \"{to}\")))\n"
        )
    };
    let text: String = edges.iter().map(|edge| line("cites", *edge)).collect();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text + &line("other", (1, 9999))).unwrap();
    (edges, file)
}

fn ranks(edges: &BTreeSet<(u32, u32)>) -> BTreeMap<u32, f64> {
    let mut degree: BTreeMap<_, _> = edges.iter().map(|(_, to)| (*to, 0.0)).collect();
    edges
        .iter()
        .for_each(|(from, _)| *degree.entry(*from).or_default() += 1.0);
    let each = 1.0 / degree.len() as f64;
    let uniform = |rank| {
        degree
            .keys()
            .map(|node| (*node, rank))
            .collect::<BTreeMap<_, f64>>()
    };
    (0..50).fold(uniform(each), |rank, _| {
        let stranded: f64 = rank
            .keys()
            .filter(|it| degree[it] == 0.0)
            .map(|it| rank[it])
            .sum();
        let mut next = uniform((0.85 * stranded + 0.15) * each);
        for (from, to) in edges {
            *next.get_mut(to).unwrap() += 0.85 * rank[from] / degree[from];
        }
        next
    })
}

#[test]
fn the_top_five_come_without_a_transfer_between_rounds() {
    let (edges, file) = graph();
    let path = file.path().to_str().unwrap();
    let (status, printed, log) = outcome(&mut atomese(&[BY_HAND, path, "cites"]));
    assert_eq!(status, Some(0), "{log}");
    assert!(
        log.contains("round 1: 3 launches, 3 uploads, 0 downloads"),
        "{log}"
    );
    assert!(
        log.contains("rounds 2 to 50: 147 launches, 0 uploads, 0 downloads"),
        "{log}"
    );

    let mut best = Vec::from_iter(ranks(&edges));
    best.sort_by(|a, b| b.1.total_cmp(&a.1));
    let lines = best[..5]
        .iter()
        .map(|(node, rank)| format!("{node} {}\n", format!("{rank:.8e}").parse::<f64>().unwrap()));
    assert_eq!(printed, lines.collect::<String>());
    for device in ["cpu", ":"] {
        let by_library = outcome(&mut atomese(&["--device", device, EXAMPLE, path, "cites"]));
        assert_eq!(by_library, (Some(0), printed.clone(), String::new()));
    }
}

#[test]
fn every_rank_is_stored_on_its_atom() {
    let (edges, file) = graph();
    let mut scheme = atomese::interpreter();
    let words = [EXAMPLE, file.path().to_str().unwrap(), "cites"];
    scheme.set_command_line(words.map(String::from).into());
    scheme.capture_output(|scheme| scheme.run_file(EXAMPLE).unwrap());
    for (node, rank) in ranks(&edges) {
        let stored =
            format!(r#"(cog-value-ref (cog-value (Concept "{node}") (Predicate "page-rank")) 0)"#);
        let stored = scheme.eval(&stored).unwrap().to_f64().unwrap();
        assert!(
            (stored / rank - 1.0).abs() < 1e-12,
            "{node}: {stored} for {rank}"
        );
    }
}

#[test]
fn a_wrong_call_says_what_is_missing() {
    let (_, file) = graph();
    for (arguments, expected, cause) in [
        (&[EXAMPLE][..], 2, "usage"),
        (&[EXAMPLE, "/no/such.scm", "cites"], 1, "/no/such.scm"),
        (
            &[EXAMPLE, file.path().to_str().unwrap(), "cited"],
            1,
            "no edges of the relation",
        ),
    ] {
        let (status, _, errors) = outcome(&mut atomese(arguments));
        assert!(
            status == Some(expected) && errors.contains(cause),
            "{status:?} {errors}"
        );
    }
}

#[test]
fn the_matrix_of_a_relation_is_uploaded_only_after_a_change() {
    let (_, file) = graph();
    let script = format!(
        r#"(use-modules (atomese matrix) (opencog opencl))
           (load "{}")
           (define (edge from to) (Edge (Predicate "cites") (List from to)))
           (define (uploaded) (assq-ref (opencl-counters) 'uploaded-bytes))
           (define (rank)
             (let ((before (uploaded)))
               (cog-await (page-rank (sparse-matrix (edge (Variable "a") (Variable "b")))))
               (display (if (> (uploaded) before) "uploaded " "resident "))))
           (rank) (rank)
           (edge (Concept "new") (Concept "1"))
           (rank) (rank)"#,
        file.path().display()
    );
    assert_eq!(
        printed(&["--device", ":"], &script),
        "uploaded resident uploaded resident "
    );
}

//! A session's kept sparse matrices follow any changes, and agree with a search of the pattern.

use atomese_atomspace::matrix::{Matrix, PageRank, Weights};
use atomese_atomspace::{Atom, AtomSpace, Context, Query, Session, types::*};
use fastrand::Rng;

struct Graph {
    space: AtomSpace,
    label: Atom,
    context: Context,
}

impl Graph {
    /// It has enough edges to be kept, most of them between nodes that have no others.
    fn new(random: &mut Rng, node_count: usize) -> Self {
        let space = AtomSpace::new();
        let graph = Self {
            label: space.node(PredicateNode, "cites").unwrap(),
            context: Context::new(&Session::new(), space.clone()),
            space,
        };
        for _ in 0..900 {
            graph.add(
                &graph.node(random, node_count),
                &graph.node(random, node_count),
            );
        }
        graph
    }

    /// Low numbers come often. One node in eight is of another type.
    fn node(&self, random: &mut Rng, count: usize) -> Atom {
        let number = (random.f64().powi(2) * count as f64) as usize;
        let ty = if number % 8 == 7 {
            ItemNode
        } else {
            ConceptNode
        };
        self.space.node(ty, &number.to_string()).unwrap()
    }

    fn add(&self, source: &Atom, target: &Atom) -> Atom {
        let ends = self.space.link(ListLink, &[source, target]).unwrap();
        self.space.link(EdgeLink, &[&self.label, &ends]).unwrap()
    }

    fn edges(&self) -> Vec<Atom> {
        let edges = self.space.atoms_of_type(EdgeLink);
        edges
            .filter(|edge| edge.members()[1].members()[0].atom_type() != VariableNode)
            .collect()
    }

    fn query(&self, is_reversed: bool, is_typed: bool) -> Query {
        let [a, b] = ["a", "b"].map(|name| self.space.node(VariableNode, name).unwrap());
        let clause = self.add(&a, &b);
        let mut variables = [a, b];
        if is_typed {
            let ty = self.space.node(TypeNode, "ConceptNode").unwrap();
            variables[1] = self
                .space
                .link(TypedVariableLink, &[&variables[1], &ty])
                .unwrap();
        }
        if is_reversed {
            variables.reverse();
        }
        let variables = self.space.link(VariableList, &variables).unwrap();
        Query::new(&self.space.link(MeetLink, &[variables, clause]).unwrap()).unwrap()
    }

    fn kept(&mut self, query: &Query) -> Matrix {
        Matrix::of_query(&mut self.context, query, None).unwrap()
    }

    /// With weights, the pattern is searched and nothing is kept.
    fn searched(&mut self, query: &Query) -> Matrix {
        let ones = Weights::under(&self.label).or(1.0);
        Matrix::of_query(&mut self.context, query, Some(&ones)).unwrap()
    }

    fn describe(&self, matrix: &Matrix) -> impl PartialEq + use<> {
        let ranks = matrix
            .page_rank(&self.context, &PageRank::default().rounds(2))
            .unwrap();
        let atoms =
            [matrix.rows(), matrix.columns(), ranks.rows()].map(|axis| axis.unwrap().to_vec());
        let positions: Vec<[usize; 2]> = matrix.positions().unwrap().collect();
        (atoms, positions, numbers(matrix), numbers(&ranks))
    }
}

fn numbers(matrix: &Matrix) -> Vec<f64> {
    matrix.numbers().unwrap().to_floats().unwrap().to_vec()
}

/// Where a matrix's entries lie in memory.
fn address(matrix: &Matrix) -> usize {
    matrix
        .numbers()
        .unwrap()
        .to_floats()
        .unwrap()
        .as_ptr()
        .addr()
}

#[test]
fn a_patched_matrix_equals_a_fresh_one() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let node_count = [60, 700, 4000][seed as usize % 3];
        let mut graph = Graph::new(&mut random, node_count);
        let query = graph.query(seed & 1 != 0, seed & 2 != 0);
        let mut held = None;
        for step in 0..40 {
            let mut edges = graph.edges();
            edges.sort_by_cached_key(|edge| {
                let ends = edge.members()[1].members();
                [0, 1].map(|end| ends[end].name().parse::<u32>().unwrap())
            });
            for _ in 0..[0, 1, 1, 1, 2, 5, 20][random.usize(..7)] {
                let edge = &edges[random.usize(..edges.len())];
                let ends = edge.members()[1].members();
                let [source, target] = [0, 1].map(|_| graph.node(&mut random, 2 * node_count));
                match random.usize(..12) {
                    0..4 => drop(graph.space.extract(edge).unwrap()),
                    4 => drop(
                        graph
                            .space
                            .extract_recursive(&ends[random.usize(..2)])
                            .unwrap(),
                    ),
                    5 => {
                        graph.space.extract(edge).unwrap();
                        graph.space.add(edge).unwrap();
                    }
                    6 => {
                        graph.space.extract_recursive(&ends[1]).unwrap();
                        graph.space.add(edge).unwrap();
                    }
                    7 => drop(graph.space.extract(&graph.add(&source, &target)).unwrap()),
                    _ => drop(graph.add(&source, &target)),
                }
            }

            let kept = graph.kept(&query);
            let searched = graph.searched(&query);
            let expected = graph.describe(&searched);
            assert!(
                graph.describe(&kept) == expected,
                "seed {seed}, step {step}"
            );
            // A patch leaves an earlier matrix as it was.
            if let Some((earlier, expected)) = held.take() {
                assert!(
                    graph.describe(&earlier) == expected,
                    "seed {seed}, step {step}"
                );
            }
            held = random.bool().then_some((kept, expected));
        }
    }
}

#[test]
fn a_matrix_is_made_anew_only_after_many_changes() {
    let mut random = Rng::with_seed(1);
    let mut graph = Graph::new(&mut random, 700);
    let query = graph.query(false, false);
    let first = graph.kept(&query);

    let [a, b] = ["a", "b"].map(|name| graph.space.node(ConceptNode, name).unwrap());
    graph.space.link(EdgeLink, &[&a, &b]).unwrap();
    assert_eq!(address(&graph.kept(&query)), address(&first));

    // The versions of a patched matrix share their numbers.
    let is_patched =
        |matrix: &Matrix| (1..100).contains(&address(matrix).wrapping_sub(address(&first)));
    let edge = graph.add(&a, &b);
    assert!(is_patched(&graph.kept(&query)));
    graph.space.extract(&edge).unwrap();
    assert!(is_patched(&graph.kept(&query)));
    for _ in 0..500 {
        graph.add(&a, &graph.node(&mut random, 4000));
    }
    assert!(!is_patched(&graph.kept(&query)));
}

#[test]
fn a_scatter_finds_the_links_that_are_still_there() {
    for is_reversed in [false, true] {
        let mut graph = Graph::new(&mut Rng::with_seed(2), 300);
        let query = graph.query(is_reversed, false);
        let matrices = [graph.kept(&query), graph.searched(&query)];
        let mut edges = graph.edges();
        graph.space.extract(&edges.pop().unwrap()).unwrap();
        let atom_count = graph.space.len();

        for is_transposed in [false, true] {
            let [kept, searched] = matrices.each_ref().map(|matrix| {
                let mut matrix = matrix.mutual_information(&graph.context).unwrap();
                if is_transposed {
                    matrix = matrix.transpose(&graph.context).unwrap();
                }
                assert_eq!(
                    matrix.scatter(&graph.context, &graph.label).unwrap(),
                    edges.len()
                );
                let mut written = Vec::new();
                for edge in &edges {
                    written.push(edge.value(&graph.label).unwrap().to_floats().unwrap()[0]);
                    graph.space.remove_value(edge, &graph.label).unwrap();
                }
                written
            });
            assert_eq!(kept, searched);
        }
        assert_eq!(graph.space.len(), atom_count);
    }
}

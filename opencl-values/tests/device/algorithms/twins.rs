//! The device against the CPU, on graphs that are large enough for hubs, batches and several levels.

use std::collections::BTreeSet;

use atomspace::matrix::{
    Axis, Combine, Communities, Matrix, Metric, Nearest, Sample, VectorIndex, Walks,
};
use atomspace::types::{PredicateNode, VectorIndexLink};
use atomspace::{Atom, Context};
use fastrand::Rng;

use super::{Case, assert_close, case_of, device, entries_of};
use crate::fixture::Fixture;

/// A few nodes have most edges, and others stay near their sources. The weights have many ties.
fn skewed(node_count: u32, draws: usize, is_weighted: bool) -> Case {
    let mut random = Rng::with_seed(draws as u64);
    let mut pairs = BTreeSet::new();
    for _ in 0..draws {
        let mut node = || (random.f64().powi(3) * f64::from(node_count)) as u32 * 7919 % node_count;
        let [from, far] = [node(), node()];
        let near = (from + random.u32(..40)) % node_count;
        pairs.insert([from, if random.bool() { near } else { far }]);
    }
    let mut weight = || {
        if is_weighted {
            f64::from(random.u8(1..9)) / 10.0
        } else {
            1.0
        }
    };
    case_of(
        node_count as usize,
        &Vec::from_iter(pairs.into_iter().map(|pair| (pair, weight()))),
    )
}

/// The results of the CPU and of the device. That must have done the work, which ends with a download of at
/// least so many bytes. A device that refuses has downloaded only a few words.
fn on_both<T>(context: &Context, result_bytes: usize, work: impl Fn(&Context) -> T) -> [T; 2] {
    let mut fixture = Fixture::new();
    let expected = work(context);
    assert_eq!(fixture.work().launches, 0);
    let mut on_device = Context::new(context.session(), context.space().clone());
    on_device.set_placement(device());
    let found = work(&on_device);
    let downloaded = fixture.work().downloaded_bytes;
    let can_run = fixture.device.info().has_f64;
    assert!(
        !can_run || downloaded >= result_bytes as u64,
        "{downloaded} bytes"
    );
    [expected, found]
}

#[track_caller]
fn assert_same<T: PartialEq>([expected, found]: [T; 2]) {
    assert!(expected == found);
}

impl Case {
    fn on_both(&self, work: impl Fn(&Context) -> atomspace::Result<Matrix>) -> [Vec<f64>; 2] {
        on_both(&self.context, 4 * self.nodes.len(), |context| {
            self.numbers(work(context))
        })
    }

    fn some_nodes(&self, step: usize) -> Axis {
        self.nodes.iter().step_by(step).cloned().collect()
    }
}

#[test]
fn components_cores_and_triangles_are_the_same() {
    for case in [skewed(5000, 9000, false), skewed(3000, 60_000, false)] {
        assert_same(case.on_both(|context| case.matrix.strong_components(context)));
        assert_same(case.on_both(|context| case.matrix.core_numbers(context)));
        assert_same(case.on_both(|context| case.matrix.triangles(context)));
    }
}

#[test]
fn a_forward_list_may_be_longer_than_its_table() {
    const SIDE: u32 = 1100;
    // All of the first side have the same neighbours, who are a ring and have more edges than they.
    let across = (0..SIDE * (SIDE + 1)).map(|pair| [SIDE + pair / SIDE, pair % SIDE]);
    let ring = (0..SIDE).map(|node| [node, (node + 1) % SIDE]);
    let case = case_of(
        2 * SIDE as usize + 1,
        &Vec::from_iter(across.chain(ring).map(|pair| (pair, 1.0))),
    );
    let [expected, found] = case.on_both(|context| case.matrix.triangles(context));
    assert_eq!(expected[SIDE as usize], f64::from(SIDE));
    assert_same([expected, found]);
}

#[test]
fn distances_paths_and_betweenness_are_the_same() {
    for is_weighted in [false, true] {
        let case = skewed(2000, 16_000, is_weighted);
        let undirected = case.matrix.undirected(&case.context, Combine::Min).unwrap();
        for matrix in [&case.matrix, &undirected] {
            let sources = case.some_nodes(700);
            assert_same(case.on_both(|context| matrix.weighted_distances(context, &sources)));
            assert_same(on_both(&case.context, 12 * 2000, |context| {
                matrix
                    .shortest_paths(context, &sources, &case.nodes)
                    .unwrap()
            }));
            let sample = Some(Sample { size: 40, seed: 3 });
            let [expected, found] = case.on_both(|context| matrix.betweenness(context, sample));
            assert_close(&found, &expected);
        }
    }
}

#[test]
fn a_chain_is_left_to_the_cpu() {
    let mut case = case_of(
        5000,
        &Vec::from_iter((1..5000).map(|node| ([node - 1, node], 0.5))),
    );
    let mut fixture = Fixture::new();
    case.context.set_placement(device());
    let distances = case.numbers(
        case.matrix
            .weighted_distances(&case.context, &case.some_nodes(5000)),
    );
    assert_eq!(distances[4999], 2499.5);
    assert_eq!(
        case.numbers(case.matrix.core_numbers(&case.context)),
        [1.0; 5000]
    );
    assert!(fixture.work().launches < 1200);
}

#[test]
fn walks_and_products_are_the_same() {
    for is_weighted in [false, true] {
        let case = skewed(1000, 6000, is_weighted);
        for [p, q] in [[1.0, 1.0], [0.5, 3.0], [1e-4, 2.0]] {
            let walks = Walks::new(35).bias(p, q).seed(u64::MAX);
            assert_same(on_both(&case.context, 4 * 35 * 1000, |context| {
                let table = case.matrix.random_walks(context, &walks).unwrap();
                Vec::from_iter(table.rows().map(Vec::from))
            }));
        }
        assert_same(on_both(&case.context, 12 * 6000, |context| {
            entries_of(&case.matrix.product(context, &case.matrix).unwrap())
        }));
    }
}

#[test]
fn communities_are_the_same() {
    // The last graph's second level is large enough to stay on the device.
    for (case, rounds) in [
        (skewed(3000, 9000, true), usize::MAX),
        (skewed(40_000, 700_000, false), 1),
    ] {
        let options = Communities::default().rounds(rounds).resolution(1.5);
        assert_same(case.on_both(|context| case.matrix.communities(context, &options)));
    }
}

#[test]
fn an_index_has_the_same_graph_and_the_same_results() {
    const COUNT: usize = 2500;
    for (metric, width) in [
        (Metric::Cosine, 40),
        (Metric::Dot, 7),
        (Metric::Euclidean, 16),
    ] {
        let case = case_of(COUNT, &[]);
        let space = case.context.space();
        let key = space.node(PredicateNode, "embedding").unwrap();
        let mut random = Rng::with_seed(width as u64);
        let mut vectors = |count: usize| {
            // Six numbers decide each vector.
            let mut numbers = Vec::new();
            for _ in 0..count {
                let factors: [f32; 6] = std::array::from_fn(|_| random.f32() - 0.4);
                numbers.extend((0..width).map(|place| factors[place % 6] + 0.1 * random.f32()));
            }
            Matrix::dense(numbers, width).unwrap()
        };
        let stored = vectors(COUNT).with_rows(case.nodes.clone()).unwrap();
        stored.scatter(&case.context, &key).unwrap();

        let saved = on_both(&case.context, 128 * COUNT, |context| {
            VectorIndex::create(context, "vectors", &key, metric, 0.9).unwrap();
            let link: Atom = space.atoms_of_type(VectorIndexLink).next().unwrap();
            let graph = link.value(&Atom::node(PredicateNode, "*-vector-index-*").unwrap());
            graph.unwrap().to_string()
        });
        assert!(saved[0].len() > 32 * COUNT);
        assert_same(saved);

        let queries = vectors(150);
        let search = Nearest::new(5).index("vectors");
        for search in [search.clone(), search.among(case.some_nodes(2))] {
            let [expected, found] = on_both(&case.context, 8 * 150 * 5, |context| {
                let vectors = Matrix::gather(context, &case.nodes, &key, None).unwrap();
                let found = vectors.nearest(context, &queries, &search).unwrap();
                Vec::from_iter(found.positions().unwrap())
            });
            assert_same([expected, found]);
        }
    }
}

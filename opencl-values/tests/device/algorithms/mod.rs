//! The graph algorithms against their definitions, on random graphs with self-loops, ties and isolated nodes.

mod twins;

use std::collections::BTreeMap;

use atomspace::matrix::{Axis, Combine, Communities, Matrix, Sample, Walks};
use atomspace::types::ConceptNode;
use atomspace::{Atom, AtomSpace, Context, Error, Placement, Session, WaitError};
use fastrand::Rng;

use crate::fixture::Fixture;

const NO_EDGE: f64 = f64::INFINITY;

type Table = Vec<Vec<f64>>;

struct Case {
    context: Context,
    /// In the order of their names.
    nodes: Axis,
    weights: Table,
    matrix: Matrix,
}

fn case_of(node_count: usize, edges: &[([u32; 2], f64)]) -> Case {
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    context.set_placement(Placement::Cpu);
    let names = Vec::from_iter((0..node_count).map(|node| format!("{node:07}")));
    let nodes = Axis::from(context.space().nodes(ConceptNode, &names).unwrap());
    let (pairs, numbers): (Vec<[u32; 2]>, Vec<f64>) = edges.iter().copied().unzip();
    let mut weights = Table::new();
    if node_count <= 100 {
        weights = vec![vec![NO_EDGE; node_count]; node_count];
        for &([from, to], weight) in edges {
            weights[from as usize][to as usize] = weight;
        }
    }
    let matrix = Matrix::sparse(&context, [nodes.clone(), nodes.clone()], &pairs, numbers).unwrap();
    Case {
        context,
        nodes,
        weights,
        matrix,
    }
}

fn device() -> Placement {
    atomese_opencl_values::register();
    Placement::Device(":".into())
}

/// Weights are small and whole, from `least` up. Every third graph is on the device.
fn for_random_graphs(least: u8, check: impl Fn(&Case, &mut Rng)) {
    let _fixture = Fixture::new();
    for seed in 0..200 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let node_count = random.u32(0..24);
        let density = random.f64().powi(2) * 0.7;
        let most = if random.bool() { least.max(1) } else { 3 };
        let mut edges = Vec::new();
        for pair in 0..node_count * node_count {
            if random.f64() < density {
                edges.push((
                    [pair / node_count, pair % node_count],
                    random.u8(least..=most).into(),
                ));
            }
        }
        random.shuffle(&mut edges);
        let mut case = case_of(node_count as usize, &edges);
        if seed % 3 == 0 {
            case.context.set_placement(device());
        }
        check(&case, &mut random);
    }
}

impl Case {
    fn numbers(&self, result: Result<Matrix, Error>) -> Vec<f64> {
        let result = result.unwrap();
        assert_eq!(result.rows(), Some(&self.nodes));
        result.numbers().unwrap().to_floats().unwrap().to_vec()
    }

    fn position(&self, atom: &Atom) -> usize {
        self.nodes.position(atom).unwrap()
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.nodes.len()
    }

    fn are_adjacent(&self, a: usize, b: usize) -> bool {
        a != b && self.weights[a][b].min(self.weights[b][a]) != NO_EDGE
    }

    fn both_ways(&self, combine: fn(f64, f64) -> f64) -> Table {
        let entry = |a: usize, b: usize| match [self.weights[a][b], self.weights[b][a]] {
            [NO_EDGE, only] | [only, NO_EDGE] => only,
            [there, back] => combine(there, back),
        };
        self.all()
            .map(|a| self.all().map(|b| entry(a, b)).collect())
            .collect()
    }
}

fn floyd_warshall(lengths: &Table) -> Table {
    let mut least = lengths.clone();
    for via in 0..least.len() {
        least[via][via] = 0.0;
        for from in 0..least.len() {
            for to in 0..least.len() {
                least[from][to] = least[from][to].min(least[from][via] + least[via][to]);
            }
        }
    }
    least
}

fn assert_close(found: &[f64], wanted: &[f64]) {
    assert_eq!(found.len(), wanted.len());
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs().max(1.0);
    assert!(
        found.iter().zip(wanted).all(is_close),
        "{found:?}\n{wanted:?}"
    );
}

#[test]
fn distances_and_paths_are_the_shortest() {
    for_random_graphs(0, |case, random| {
        let undirected = case.matrix.undirected(&case.context, Combine::Min).unwrap();
        for (matrix, lengths) in [
            (&case.matrix, &case.weights),
            (&undirected, &case.both_ways(f64::min)),
        ] {
            let least = floyd_warshall(lengths);
            let sources = Vec::from_iter(
                case.all()
                    .chain(case.all())
                    .filter(|_| random.u8(..12) == 0),
            );
            let atoms = Axis::from_iter(sources.iter().map(|&node| case.nodes[node].clone()));
            let nearest = |to: usize| {
                sources
                    .iter()
                    .map(|&from| least[from][to])
                    .fold(NO_EDGE, f64::min)
            };
            let wanted = Vec::from_iter(case.all().map(nearest));
            assert_eq!(
                case.numbers(matrix.weighted_distances(&case.context, &atoms)),
                wanted
            );

            let paths = matrix
                .shortest_paths(&case.context, &atoms, &case.nodes)
                .unwrap();
            for (target, path) in paths.iter().enumerate() {
                let path = Vec::from_iter(path.iter().map(|atom| case.position(atom)));
                assert_eq!(path.is_empty(), wanted[target] == NO_EDGE);
                if let Some(first) = path.first() {
                    assert!(sources.contains(first) && path.last() == Some(&target));
                    let length: f64 = path.windows(2).map(|edge| lengths[edge[0]][edge[1]]).sum();
                    assert_eq!(length, wanted[target]);
                }
            }
        }
    });
}

#[test]
fn a_strong_component_is_the_nodes_that_reach_each_other() {
    for_random_graphs(1, |case, _| {
        let least = floyd_warshall(&case.weights);
        let mut wanted: Vec<f64> = Vec::new();
        for node in case.all() {
            let earlier =
                (0..node).find(|&other| least[node][other] + least[other][node] < NO_EDGE);
            let new = wanted
                .iter()
                .fold(0.0, |next: f64, known| next.max(known + 1.0));
            wanted.push(earlier.map_or(new, |other| wanted[other]));
        }
        assert_eq!(
            case.numbers(case.matrix.strong_components(&case.context)),
            wanted
        );
    });
}

#[test]
fn cores_triangles_and_clustering_follow_their_definitions() {
    for_random_graphs(0, |case, _| {
        let mut cores = vec![0.0; case.nodes.len()];
        let mut core = Vec::from_iter(case.all());
        for k in 1..case.nodes.len() {
            for _ in case.all() {
                let before = core.clone();
                core.retain(|&a| before.iter().filter(|&&b| case.are_adjacent(a, b)).count() >= k);
            }
            core.iter().for_each(|&node| cores[node] = k as f64);
        }
        let mut triangles = Vec::new();
        let mut clustering = Vec::new();
        for node in case.all() {
            let around = Vec::from_iter(case.all().filter(|&other| case.are_adjacent(node, other)));
            let edges = around
                .iter()
                .map(|&a| around.iter().filter(|&&b| case.are_adjacent(a, b)).count());
            let ends = edges.sum::<usize>() as f64;
            triangles.push(ends / 2.0);
            clustering.push(ends / (around.len().pow(2) - around.len()).max(1) as f64);
        }

        let undirected = case.matrix.undirected(&case.context, Combine::Sum).unwrap();
        for matrix in [&case.matrix, &undirected] {
            assert_eq!(case.numbers(matrix.core_numbers(&case.context)), cores);
            assert_eq!(case.numbers(matrix.triangles(&case.context)), triangles);
            assert_close(&case.numbers(matrix.clustering(&case.context)), &clustering);
        }
    });
}

fn plain_betweenness(lengths: &Table) -> Vec<f64> {
    let least = floyd_warshall(lengths);
    let all = 0..least.len();
    let mut counts = vec![vec![0.0; all.len()]; all.len()];
    for from in all.clone() {
        let mut order = Vec::from_iter(
            all.clone()
                .filter(|&to| to != from && least[from][to] < NO_EDGE),
        );
        order.sort_by(|&a, &b| least[from][a].total_cmp(&least[from][b]));
        counts[from][from] = 1.0;
        for to in order {
            let last = all
                .clone()
                .filter(|&via| least[from][via] + lengths[via][to] == least[from][to]);
            counts[from][to] = last.map(|via| counts[from][via]).sum();
        }
    }
    let mut sums = vec![0.0; all.len()];
    for (via, sum) in sums.iter_mut().enumerate() {
        for from in all.clone().filter(|&from| from != via) {
            for to in all
                .clone()
                .filter(|&to| to != via && counts[from][to] > 0.0)
            {
                if least[from][via] + least[via][to] == least[from][to] {
                    *sum += counts[from][via] * counts[via][to] / counts[from][to];
                }
            }
        }
    }
    sums
}

#[test]
fn betweenness_shares_each_pair_among_its_shortest_paths() {
    for_random_graphs(1, |case, _| {
        let found = case.numbers(case.matrix.betweenness(&case.context, None));
        assert_close(&found, &plain_betweenness(&case.weights));

        let undirected = case.matrix.undirected(&case.context, Combine::Min).unwrap();
        let found = case.numbers(undirected.betweenness(&case.context, None));
        assert_close(&found, &plain_betweenness(&case.both_ways(f64::min)));
    });
}

#[test]
fn betweenness_takes_no_side_where_lengths_differ_greatly() {
    let case = case_of(
        3,
        &[([0, 1], 1e11), ([0, 2], 1e11), ([1, 2], 1.0), ([2, 1], 1.0)],
    );
    assert_eq!(
        case.numbers(case.matrix.betweenness(&case.context, None)),
        [0.0; 3]
    );

    let case = case_of(3, &[([0, 1], 1e16), ([1, 2], 1.0)]);
    let error = case.matrix.betweenness(&case.context, None).unwrap_err();
    assert!(error.to_string().contains("too short"), "{error}");
}

#[test]
fn sampled_betweenness_is_unbiased_and_rounding_breaks_no_tie() {
    let case = case_of(
        5,
        &[
            ([0, 1], 0.1),
            ([1, 2], 0.2),
            ([0, 2], 0.3),
            ([2, 3], 1.0),
            ([4, 0], 1.0),
        ],
    );
    let exact = case.numbers(case.matrix.betweenness(&case.context, None));
    assert_eq!(exact, [3.0, 2.0, 3.0, 0.0, 0.0]);

    let sides = [case.nodes.clone(), case.nodes.clone()];
    let singles = Matrix::sparse(
        &case.context,
        sides,
        &[[0, 1], [1, 2], [0, 2]],
        vec![0.1_f32, 0.2, 0.3],
    )
    .unwrap();
    assert_eq!(
        case.numbers(singles.betweenness(&case.context, None))[1],
        0.5
    );

    let mut means = [0.0; 5];
    for seed in 0..1000 {
        let estimate = case
            .matrix
            .betweenness(&case.context, Some(Sample { size: 2, seed }));
        for (mean, number) in means.iter_mut().zip(case.numbers(estimate)) {
            *mean += number / 1000.0;
        }
    }
    assert!(
        means
            .iter()
            .zip(&exact)
            .all(|(mean, exact)| (mean - exact).abs() < 0.35),
        "{means:?}"
    );
}

fn plain_modularity(weights: &Table, labels: &[f64], resolution: f64) -> f64 {
    let all = 0..weights.len();
    let entry = |a: usize, b: usize| match weights[a][b] {
        NO_EDGE => 0.0,
        weight if a == b => 2.0 * weight,
        weight => weight,
    };
    let degrees = Vec::from_iter(
        all.clone()
            .map(|a| all.clone().map(|b| entry(a, b)).sum::<f64>()),
    );
    let total = degrees.iter().sum::<f64>().max(1e-300);
    let mut sum = 0.0;
    for a in all.clone() {
        for b in all.clone().filter(|&b| labels[a] == labels[b]) {
            sum += entry(a, b) - resolution * degrees[a] * degrees[b] / total;
        }
    }
    sum / total
}

#[test]
fn communities_are_connected_and_no_move_or_merger_improves_them() {
    for_random_graphs(0, |case, random| {
        let resolution = [0.5, 1.0, 2.0][random.usize(..3)];
        let options = Communities::default()
            .resolution(resolution)
            .rounds(usize::MAX)
            .seed(random.u64(..));
        let found = case.matrix.communities(&case.context, &options).unwrap();
        let labels = case.numbers(Ok(found.clone()));
        assert_eq!(
            case.numbers(case.matrix.communities(&case.context, &options)),
            labels
        );
        let weights = case.both_ways(f64::max);
        let best = plain_modularity(&weights, &labels, resolution);
        assert_close(
            &[case
                .matrix
                .modularity(&case.context, &found, resolution)
                .unwrap()],
            &[best],
        );

        let inner = |a: usize, b: usize| {
            if labels[a] == labels[b] {
                weights[a][b]
            } else {
                NO_EDGE
            }
        };
        let least = floyd_warshall(
            &case
                .all()
                .map(|a| case.all().map(|b| inner(a, b)).collect())
                .collect(),
        );
        for a in case.all() {
            for b in case.all() {
                assert_eq!(least[a][b] < NO_EDGE, labels[a] == labels[b]);
                let mut moved = labels.clone();
                moved[a] = if a == b { -1.0 } else { labels[b] };
                let merged = labels
                    .iter()
                    .map(|&own| if own == labels[a] { labels[b] } else { own });
                for other in [moved, merged.collect()] {
                    assert!(plain_modularity(&weights, &other, resolution) <= best + 1e-9);
                }
            }
        }
    });
}

#[test]
fn planted_communities_are_found() {
    let mut random = Rng::with_seed(1);
    let mut pairs = std::collections::BTreeSet::new();
    for from in 0..2000 {
        pairs.extend((0..12).map(|_| [from, from / 100 * 100 + random.u32(..100)]));
        pairs.insert([from, random.u32(..2000)]);
    }
    let case = case_of(
        2000,
        &Vec::from_iter(pairs.into_iter().map(|pair| (pair, 1e300))),
    );
    let labels = case.numbers(
        case.matrix
            .communities(&case.context, &Communities::default()),
    );
    assert_eq!(
        labels,
        Vec::from_iter(case.all().map(|node| (node / 100) as f64))
    );
}

#[test]
fn walks_take_each_edge_with_the_chance_of_node2vec() {
    const WALKS: usize = 6000;
    let edges = [
        ([0, 1], 1.0),
        ([0, 2], 0.0),
        ([1, 0], 1.0),
        ([1, 2], 2.0),
        ([1, 3], 3.0),
        ([1, 4], 0.0),
        ([1, 1], 1.0),
    ];
    let case = case_of(5, &edges);
    for [p, q] in [
        [1.0, 1.0],
        [0.25, 4.0],
        [4.0, 0.25],
        [2.0, 3.0],
        [1e-9, 1e-9],
        [1e9, 1e9],
    ] {
        let walks = Walks::new(3)
            .starting_at(vec![case.nodes[0].clone()].into())
            .repeats(WALKS)
            .bias(p, q);
        let table = case.matrix.random_walks(&case.context, &walks).unwrap();
        let rows = table.to_rows::<(Atom, Atom, Atom, Option<Atom>)>().unwrap();
        let mut shares = [0.0; 5];
        for (start, first, second, third) in &rows {
            assert_eq!([start, first].map(|atom| case.position(atom)), [0, 1]);
            assert_eq!(third.is_none(), case.position(second) >= 2);
            shares[case.position(second)] += 1.0 / WALKS as f64;
        }
        let weights = [1.0 / p, 1.0, 2.0, 3.0 / q, 0.0];
        for (share, weight) in shares.into_iter().zip(weights) {
            assert!(
                (share - weight / weights.iter().sum::<f64>()).abs() < 0.025,
                "{p} {q} {shares:?}"
            );
        }
        let again = case.matrix.random_walks(&case.context, &walks).unwrap();
        assert_eq!(
            again.to_rows::<(Atom, Atom, Atom, Option<Atom>)>().unwrap(),
            rows
        );
    }
}

#[test]
fn a_walk_whose_draws_are_all_rejected_still_has_the_right_chances() {
    let case = case_of(4, &[([0, 1], 1.0), ([1, 2], 1.0), ([1, 3], 3.0)]);
    let walks = Walks::new(2)
        .starting_at(vec![case.nodes[0].clone()].into())
        .repeats(4000)
        .bias(1e-12, 1.0);
    let ends = case
        .matrix
        .random_walks(&case.context, &walks)
        .unwrap()
        .column::<Atom>(2)
        .unwrap();
    let heavy = ends.iter().filter(|&end| *end == case.nodes[3]).count();
    assert!((2880..3120).contains(&heavy), "{heavy}");
}

type Entries = BTreeMap<[String; 2], f64>;

fn entries_of(matrix: &Matrix) -> Entries {
    let rows = matrix
        .to_table()
        .unwrap()
        .to_rows::<(Atom, Atom, f64)>()
        .unwrap();
    let entries = Entries::from_iter(
        rows.iter()
            .map(|(a, b, number)| ([a, b].map(|end| end.name().into()), *number)),
    );
    assert_eq!(entries.len(), rows.len());
    entries
}

#[test]
fn sparse_sums_and_products_match_rows_and_columns_by_their_atoms() {
    for_random_graphs(0, |case, random| {
        let mut some = || {
            let mut atoms =
                Vec::from_iter(case.nodes.iter().filter(|_| random.u8(..4) > 0).cloned());
            random.shuffle(&mut atoms);
            case.matrix
                .select_rows(&case.context, &atoms.into())
                .unwrap()
        };
        let a = some().transpose(&case.context).unwrap();
        let b = some();
        let mut sum = entries_of(&b);
        let mut product = Entries::new();
        for ([row, inner], left) in entries_of(&a) {
            *sum.entry([row.clone(), inner.clone()]).or_default() += left;
            for ([_, column], right) in entries_of(&b)
                .into_iter()
                .filter(|([own, _], _)| *own == inner)
            {
                *product.entry([row.clone(), column]).or_default() += left * right;
            }
        }
        assert_eq!(entries_of(&a.sparse_sum(&case.context, &b).unwrap()), sum);
        assert_eq!(entries_of(&a.product(&case.context, &b).unwrap()), product);
    });
}

#[test]
fn a_long_path_needs_no_deep_stack() {
    let edges = Vec::from_iter((0..200_000).map(|node| ([node, (node + 1) % 200_000], 2.0)));
    let case = case_of(200_000, &edges);
    assert_eq!(
        case.numbers(case.matrix.strong_components(&case.context)),
        [0.0; 200_000]
    );
    assert_eq!(
        case.numbers(case.matrix.core_numbers(&case.context)),
        [2.0; 200_000]
    );
}

#[test]
fn bad_weights_name_their_edge() {
    let message = |result: Result<Matrix, Error>| result.unwrap_err().to_string();
    let case = case_of(3, &[([0, 1], 5.0), ([1, 0], -1.0)]);
    for refused in [
        message(case.matrix.weighted_distances(&case.context, &case.nodes)),
        message(case.matrix.betweenness(&case.context, None)),
        message(
            case.matrix
                .communities(&case.context, &Communities::default()),
        ),
    ] {
        assert!(
            refused.contains(r#"-1 on the edge from (Concept "0000001") to (Concept "0000000")"#),
            "{refused}"
        );
    }

    let case = case_of(2, &[([0, 1], 3.0), ([0, 1], 5.0)]);
    let derived = case
        .matrix
        .transpose(&case.context)
        .unwrap()
        .undirected(&case.context, Combine::Min)
        .unwrap();
    for matrix in [&case.matrix, &derived] {
        assert!(
            message(matrix.weighted_distances(&case.context, &case.nodes))
                .contains("parallel edges")
        );
    }

    // Each diamond doubles the number of shortest paths.
    let diamond = |first: u32| {
        [[0, 1], [0, 2], [1, 3], [2, 3]].map(|pair| (pair.map(|node| first + node), 1.0))
    };
    let mut case = case_of(
        3301,
        &Vec::from_iter((0..3300).step_by(3).flat_map(diamond)),
    );
    assert!(message(case.matrix.betweenness(&case.context, None)).contains("cannot be counted"));
    let _fixture = Fixture::new();
    case.context.set_placement(device());
    assert!(message(case.matrix.betweenness(&case.context, None)).contains("cannot be counted"));
}

#[test]
fn each_algorithm_reports_progress_and_stops_when_interrupted() {
    let edges = Vec::from_iter((0..9000).map(|node| ([node, (node + 1) % 9000], 2.0)));
    let Case {
        mut context,
        nodes,
        matrix,
        ..
    } = case_of(9000, &edges);
    let session = context.session().clone();
    let token = session.cancel_token().clone();
    session.on_progress(move |_, done, total| {
        if done < total {
            token.cancel();
        }
    });
    let _fixture = Fixture::new();
    for placement in [Placement::Cpu, device()] {
        context.set_placement(placement);
        let algorithms: [&dyn Fn() -> Option<Error>; 8] = [
            &|| matrix.weighted_distances(&context, &nodes).err(),
            &|| matrix.strong_components(&context).err(),
            &|| matrix.core_numbers(&context).err(),
            &|| matrix.triangles(&context).err(),
            &|| matrix.communities(&context, &Communities::default()).err(),
            &|| matrix.betweenness(&context, None).err(),
            &|| matrix.random_walks(&context, &Walks::new(5)).err(),
            &|| matrix.product(&context, &matrix).err(),
        ];
        for algorithm in algorithms {
            session.cancel_token().reset();
            assert_eq!(
                algorithm().map(|error| error.to_string()),
                Some(Error::from(WaitError::Interrupted).to_string())
            );
        }
    }
}

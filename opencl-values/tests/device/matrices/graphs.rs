//! The algorithms on graphs.

use atomspace::matrix::{Combine, Matrix, PageRank};
use atomspace::types::ListLink;

use super::{Case, Entry, numbers, on_each_back_end};

/// Graphs with hubs, with many components, and a path whose nodes come in random order.
fn graphs(case: &mut Case<'_>) -> Vec<(usize, Vec<Entry>, Matrix)> {
    let mut path = Vec::from_iter(0..600);
    case.random.shuffle(&mut path);
    let path = (600, path.windows(2).map(|it| (it[0], it[1], 1.0)).collect());
    let random = [(1, 1, 1), (900, 500, 1), (2100, 9000, 6)]
        .map(|(n, count, skew)| (n, case.entries([n, n], count, skew)));
    let positive = |(n, mut edges): (usize, Vec<Entry>)| {
        edges.iter_mut().for_each(|edge| edge.2 = edge.2.abs());
        let matrix = case.sparse([n, n], &edges);
        (n, edges, matrix)
    };
    random.into_iter().chain([path]).map(positive).collect()
}

/// Lowers the number at each edge's end, until none changes.
fn relaxed(mut numbers: Vec<f64>, edges: &[(usize, usize)], cost: f64) -> Vec<f64> {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &(from, to) in edges {
            has_changed |= numbers[from] + cost < numbers[to];
            numbers[to] = numbers[to].min(numbers[from] + cost);
        }
    }
    numbers
}

#[test]
fn distances_and_components() {
    on_each_back_end(|case| {
        for (n, edges, matrix) in graphs(case) {
            let (atoms, sources) = (case.atoms(n), [edges[0].0, n / 2, n / 2]);
            let mut pairs = Vec::from_iter(edges.iter().map(|it| (it.0, it.1)));
            let start = (0..n).map(|it| {
                if sources.contains(&it) {
                    0.0
                } else {
                    f64::INFINITY
                }
            });
            let distances = matrix.distances(
                &case.context,
                &sources.iter().map(|&it| atoms[it].clone()).collect(),
            );
            assert!(numbers(&distances.unwrap()) == relaxed(start.collect(), &pairs, 1.0));

            pairs.extend(edges.iter().map(|it| (it.1, it.0)));
            let firsts = relaxed((0..n).map(|it| it as f64).collect(), &pairs, 0.0);
            let number = |&first: &f64| {
                (0..first as usize)
                    .filter(|&it| firsts[it] == it as f64)
                    .count() as f64
            };
            assert!(
                numbers(&matrix.components(&case.context).unwrap())
                    == Vec::from_iter(firsts.iter().map(number))
            );
        }
    });
}

#[test]
fn page_rank_plain_and_personalised() {
    on_each_back_end(|case| {
        for (n, edges, matrix) in graphs(case) {
            let mut out = vec![0.0; n];
            edges.iter().for_each(|it| out[it.0] += it.2);
            let own = Vec::from_iter((0..n).map(|at| (1 + at % 3) as f64 * f64::from(at % 7 == 0)));
            let restart = case.dense(&own, 1).with_rows(case.atoms(n)).unwrap();
            let options = PageRank::default().rounds(20).damping(0.7);
            for (weights, options) in [
                (vec![1.0; n], options.clone()),
                (own, options.restart_by(restart)),
            ] {
                let total: f64 = weights.iter().sum();
                let wanted = (0..20).fold(
                    Vec::from_iter(weights.iter().map(|it| it / total)),
                    |ranks, _| {
                        let stranded: f64 = (0..n)
                            .filter(|&it| out[it] == 0.0)
                            .map(|it| ranks[it])
                            .sum();
                        let mut next = Vec::from_iter(
                            weights.iter().map(|it| it / total * (0.3 + 0.7 * stranded)),
                        );
                        edges
                            .iter()
                            .filter(|it| it.2 > 0.0)
                            .for_each(|it| next[it.1] += 0.7 * ranks[it.0] * it.2 / out[it.0]);
                        next
                    },
                );
                let scaled = |ranks: Vec<f64>| Vec::from_iter(ranks.iter().map(|it| it * 10.0));
                case.assert_near(
                    &scaled(numbers(&matrix.page_rank(&case.context, &options).unwrap())),
                    &scaled(wanted),
                );
            }
        }
    });
}

/// What each of `count` receivers makes of the rows that the edges bring.
fn received(
    edges: &[Entry],
    features: &[f64],
    [count, width]: [usize; 2],
    combine: Combine,
) -> Vec<f64> {
    let mut inward = vec![Vec::new(); count];
    edges.iter().for_each(|edge| inward[edge.1].push(*edge));
    let element = |at: usize| {
        let terms = inward[at / width]
            .iter()
            .map(|it| it.2 * features[it.0 * width + at % width]);
        match (
            combine,
            inward[at / width].iter().map(|it| it.2).sum::<f64>(),
        ) {
            (Combine::Max, _) => terms.reduce(f64::max).unwrap_or(0.0),
            (Combine::Mean, 0.0) => 0.0,
            (Combine::Mean, weight) => terms.sum::<f64>() / weight,
            _ => terms.sum(),
        }
    };
    (0..count * width).map(element).collect()
}

#[test]
fn messages_pass_over_edges_and_hyperedges() {
    on_each_back_end(|case| {
        let (atoms, width) = (case.atoms(50), if case.is_single { 8 } else { 3 });
        let mut held = Vec::from_iter((0..50).map(|at| (at, at, 1.0)));
        held.extend(
            case.entries([50, 50], 400, 3)
                .into_iter()
                .filter(|it| it.0 < it.1)
                .map(|it| (it.1, it.0, 1.0)),
        );
        let members =
            |link| Vec::from_iter(held.iter().filter(|it| it.1 == link).map(|it| &atoms[it.0]));
        let links =
            (0..50).map(|link| case.context.space().link(ListLink, &members(link)).unwrap());
        let incidence = Matrix::incidence(&case.context, &links.collect(), None).unwrap();
        let holding = Vec::from_iter(held.iter().map(|it| (it.1, it.0, it.2)));

        for combine in [Combine::Sum, Combine::Mean, Combine::Max] {
            for (n, edges, matrix) in graphs(case) {
                let features = case.whole_numbers(n * width);
                let got = matrix
                    .pass_messages(&case.context, &case.dense(&features, width), combine)
                    .unwrap();
                case.assert_near(
                    &numbers(&got),
                    &received(&edges, &features, [n, width], combine),
                );
            }
            let features = case.whole_numbers(50 * width);
            let got = incidence
                .pass_messages(&case.context, &case.dense(&features, width), combine)
                .unwrap();
            let of_links = received(&held, &features, [50, width], combine);
            case.assert_near(
                &numbers(&got),
                &received(&holding, &of_links, [50, width], combine),
            );
        }
    });
}

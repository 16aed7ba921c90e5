//! The links of the graph algorithms.

use super::members::{
    NumbersOrAtoms, axis_of, combine_of, computed_matrix_of, count_of, matrix_of, numbers_or_atoms,
};
use super::{computed_term, lazy_term};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::Rule::Pure;
use crate::exec::evaluate::Rules;
use crate::exec::numeric::scalar;
use crate::exec::term::{Term, exactly, wrong_arity};
use crate::matrix::{Axis, Communities, Matrix, PageRank, Sample, Walks};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(in crate::exec) const RULES: Rules = &[
    (UndirectedLink, Pure(undirected)),
    (WithNodesLink, Pure(with_nodes)),
    (PageRankLink, Pure(page_rank)),
    (
        DistancesLink,
        Pure(|context, link| from_sources(context, link, Matrix::distances)),
    ),
    (
        WeightedDistancesLink,
        Pure(|context, link| from_sources(context, link, Matrix::weighted_distances)),
    ),
    (ShortestPathsLink, Pure(shortest_paths)),
    (
        ComponentsLink,
        Pure(|context, link| of_graph(context, link, Matrix::components)),
    ),
    (
        StrongComponentsLink,
        Pure(|context, link| of_graph(context, link, Matrix::strong_components)),
    ),
    (
        CoreNumbersLink,
        Pure(|context, link| of_graph(context, link, Matrix::core_numbers)),
    ),
    (
        TrianglesLink,
        Pure(|context, link| of_graph(context, link, Matrix::triangles)),
    ),
    (
        ClusteringLink,
        Pure(|context, link| of_graph(context, link, Matrix::clustering)),
    ),
    (CommunitiesLink, Pure(communities)),
    (ModularityLink, Pure(modularity)),
    (BetweennessLink, Pure(betweenness)),
    (RandomWalksLink, Pure(random_walks)),
];

fn undirected(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, combine] = exactly(link)?;
    let graph = matrix_of(context, link, graph)?;
    graph
        .undirected(combine_of(context, link, combine)?)
        .map(lazy_term)
}

fn with_nodes(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, atoms] = exactly(link)?;
    let graph = matrix_of(context, link, graph)?;
    graph.with_nodes(&axis_of(context, atoms)?).map(lazy_term)
}

fn of_graph(
    context: &mut Context,
    link: &Atom,
    algorithm: fn(&Matrix, &Context) -> Result<Matrix>,
) -> Result<Term> {
    let [graph] = exactly(link)?;
    algorithm(&computed_matrix_of(context, link, graph)?, context).map(computed_term)
}

fn from_sources(
    context: &mut Context,
    link: &Atom,
    algorithm: fn(&Matrix, &Context, &Axis) -> Result<Matrix>,
) -> Result<Term> {
    let [graph, sources] = exactly(link)?;
    let graph = computed_matrix_of(context, link, graph)?;
    let sources = axis_of(context, sources)?;
    algorithm(&graph, context, &sources).map(computed_term)
}

fn page_rank(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix"));
    };
    let graph = computed_matrix_of(context, link, graph)?;
    let mut options = PageRank::default();
    if let Some(rounds) = optional.first() {
        let rounds = count_of(context, link, rounds)?;
        // Infinitely many rounds leave their number to the tolerance.
        if rounds != usize::MAX {
            options = options.rounds(rounds);
        }
    }
    if let Some(damping) = optional.get(1) {
        options = options.damping(scalar(context, link, damping)?);
    }
    if let Some(tolerance) = optional.get(2) {
        options = options.tolerance(scalar(context, link, tolerance)?);
    }
    if let Some(restart) = optional.get(3) {
        options = match numbers_or_atoms(context, restart)? {
            NumbersOrAtoms::Numbers(weights) => options.restart_by(weights),
            NumbersOrAtoms::Atom(atom) => options.restart_at(vec![atom].into()),
            NumbersOrAtoms::Atoms(atoms) => options.restart_at(atoms),
        };
    }
    graph.page_rank(context, &options).map(computed_term)
}

fn shortest_paths(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, sources, targets] = exactly(link)?;
    let graph = computed_matrix_of(context, link, graph)?;
    let sources = axis_of(context, sources)?;
    let targets = axis_of(context, targets)?;
    let paths = graph.shortest_paths(context, &sources, &targets)?;
    let value_of = |path: Vec<Atom>| Value::Link(path.into_iter().map(Value::from).collect());
    Ok(Value::Link(paths.into_iter().map(value_of).collect()).into())
}

fn communities(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix"));
    };
    let graph = computed_matrix_of(context, link, graph)?;
    let mut options = Communities::default();
    if let Some(resolution) = optional.first() {
        options = options.resolution(scalar(context, link, resolution)?);
    }
    if let Some(rounds) = optional.get(1) {
        options = options.rounds(count_of(context, link, rounds)?);
    }
    if let Some(seed) = optional.get(2) {
        options = options.seed(count_of(context, link, seed)? as u64);
    }
    graph.communities(context, &options).map(computed_term)
}

fn modularity(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, communities, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix and communities"));
    };
    let graph = computed_matrix_of(context, link, graph)?;
    let communities = computed_matrix_of(context, link, communities)?;
    let resolution = scalar_or(context, link, optional.first(), 1.0)?;
    Ok(Value::from([graph.modularity(context, &communities, resolution)?]).into())
}

fn betweenness(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix"));
    };
    let graph = computed_matrix_of(context, link, graph)?;
    let sample = Sample {
        size: count_or(context, link, optional.first(), usize::MAX)?,
        seed: count_or(context, link, optional.get(1), 1)? as u64,
    };
    graph.betweenness(context, Some(sample)).map(computed_term)
}

fn random_walks(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, steps, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix and a number of steps"));
    };
    let graph = computed_matrix_of(context, link, graph)?;
    let mut walks = Walks::new(count_of(context, link, steps)?)
        .repeats(count_or(context, link, optional.first(), 1)?)
        .bias(
            scalar_or(context, link, optional.get(1), 1.0)?,
            scalar_or(context, link, optional.get(2), 1.0)?,
        )
        .seed(count_or(context, link, optional.get(3), 1)? as u64);
    if let Some(starts) = optional.get(4) {
        walks = walks.starting_at(axis_of(context, starts)?);
    }
    Ok(Value::from(graph.random_walks(context, &walks)?).into())
}

fn count_or(
    context: &mut Context,
    link: &Atom,
    member: Option<&Atom>,
    default: usize,
) -> Result<usize> {
    member.map_or(Ok(default), |member| count_of(context, link, member))
}

fn scalar_or(
    context: &mut Context,
    link: &Atom,
    member: Option<&Atom>,
    default: f64,
) -> Result<f64> {
    member.map_or(Ok(default), |member| scalar(context, link, member))
}

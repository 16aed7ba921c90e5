//! Builds the links of learning from Rust.

use tensor::{Optimizer, Pairing, Precision};

use super::layers::PAIRINGS;
use super::training::OPTIMIZERS;
use crate::error::Result;
use crate::exec::formula::{expect_atom, link};
use crate::exec::matrix::PRECISIONS;
use crate::exec::{Context, Formula};
use crate::matrix::Axis;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::Value;

fn link_of(ty: Type, members: impl IntoIterator<Item = Formula>) -> Formula {
    let members = Vec::from_iter(members.into_iter().map(|member| member.as_atom().clone()));
    expect_atom(Atom::unchecked_link(ty, &members))
}

fn count(number: usize) -> Formula {
    (number as f64).into()
}

/// The node that names a choice in a link.
fn choice<T: PartialEq>(choices: &[(&str, T)], wanted: &T) -> Formula {
    let found = choices.iter().find(|(_, own)| own == wanted);
    let (name, _) = found.expect("each choice has a name");
    expect_atom(Atom::node(types::ItemNode, name))
}

/// The parts of a model. Each makes the link of its name, which says more.
impl Formula {
    /// The values under `key` as a matrix, read anew each time: those of the `rows`, or of all atoms.
    pub fn gather(key: &Atom, rows: Option<&Axis>) -> Self {
        let rows = rows.map(|rows| Value::foreign(rows.clone()).into());
        link_of(types::GatherLink, [key.into()].into_iter().chain(rows))
    }

    /// The gradient of this one number with respect to a part of its formula.
    #[must_use]
    pub fn gradient(&self, parameter: &Self) -> Self {
        link(types::GradientLink, [self, parameter])
    }

    /// A `LinkValue` of the gradients with respect to two parts or more, which share their work.
    #[must_use]
    pub fn gradients(&self, parameters: &[&Self]) -> Self {
        let members = std::iter::once(self).chain(parameters.iter().copied());
        link_of(types::GradientLink, members.cloned())
    }

    /// Calls `forward` with the inputs. `backward` gets those and the result's gradient, and gives theirs.
    pub fn custom_gradient(forward: &Atom, backward: &Atom, inputs: &[&Self]) -> Self {
        let procedures = [forward, backward].map(Self::from);
        let inputs = inputs.iter().copied().cloned();
        link_of(
            types::CustomGradientLink,
            procedures.into_iter().chain(inputs),
        )
    }

    /// The matrix product, of operands that are rounded to this precision.
    #[must_use]
    pub fn product(&self, other: impl Into<Self>, precision: Precision) -> Self {
        let precision = choice(PRECISIONS, &precision);
        link(types::MatrixProductLink, [self, &other.into(), &precision])
    }

    /// So many rows, each the sum of those of this matrix that have its position as their index.
    #[must_use]
    pub fn scatter_add(&self, indices: impl Into<Self>, height: usize) -> Self {
        link(
            types::ScatterAddLink,
            [self, &indices.into(), &count(height)],
        )
    }

    /// The part at these positions of an axis. -1 is the last axis.
    #[must_use]
    pub fn slice(&self, axis: i32, positions: std::ops::Range<usize>) -> Self {
        let [start, end] = [positions.start, positions.end].map(count);
        link(
            types::SliceLink,
            [&f64::from(axis).into(), &start, &end, self],
        )
    }

    /// The parts one after another along an axis.
    pub fn concat(axis: i32, parts: &[&Self]) -> Self {
        let parts = parts.iter().copied().cloned();
        link_of(
            types::ConcatLink,
            [f64::from(axis).into()].into_iter().chain(parts),
        )
    }

    /// The score of each of these rows with the rows of `table` that are its candidates, or with all.
    #[must_use]
    pub fn pair_scores(&self, table: &Self, pairing: Pairing, candidates: Option<&Self>) -> Self {
        let members = [self.clone(), table.clone(), choice(PAIRINGS, &pairing)];
        link_of(
            types::PairScoresLink,
            members.into_iter().chain(candidates.cloned()),
        )
    }

    /// Random whole numbers below `bound`, in an array of these extents.
    pub fn sample(extents: &[usize], bound: usize) -> Self {
        let extents = Vec::from_iter(extents.iter().map(|&extent| extent as f64));
        link(types::SampleLink, [&extents.into(), &count(bound)])
    }

    /// In a loss that is being trained, the next `size` of these rows in a shuffled order.
    #[must_use]
    pub fn batch(&self, size: usize) -> Self {
        link(types::BatchLink, [&count(size), self])
    }
}

/// Steps of an optimiser, which lower a loss by changing the stored values that it reads.
/// See [`TrainLink`](types::TrainLink).
#[derive(Clone, Debug)]
#[must_use]
pub struct Training {
    loss: Formula,
    parameters: Formula,
    optimizer: Optimizer,
    rate: f64,
    decay: f64,
    steps: usize,
    seed: Option<u32>,
}

impl Training {
    /// Each parameter is a [`Formula::gather`] or a [`Formula::value_of`].
    pub fn new(loss: &Formula, parameters: &[&Formula], optimizer: Optimizer, rate: f64) -> Self {
        Self {
            loss: loss.clone(),
            parameters: link_of(types::ListLink, parameters.iter().copied().cloned()),
            optimizer,
            rate,
            decay: 0.0,
            steps: 0,
            seed: None,
        }
    }

    /// Adds so many times each parameter to its gradient.
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// The steps of one run. By default, and for 0, they are one pass over the loss's batches.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Fixes the batches, samples and dropout. By default each run has its own.
    pub fn seed(self, seed: u32) -> Self {
        let seed = Some(seed);
        Self { seed, ..self }
    }

    /// Takes the steps, stores the parameters and the optimiser's state, and returns the mean loss.
    /// After an error or an interrupt, they are as they were.
    pub fn run(&self, context: &mut Context) -> Result<f64> {
        let members = [
            self.loss.clone(),
            self.parameters.clone(),
            choice(OPTIMIZERS, &self.optimizer),
            self.rate.into(),
            self.decay.into(),
            count(self.steps),
        ];
        let seed = self.seed.map(|seed| f64::from(seed).into());
        let training = link_of(types::TrainLink, members.into_iter().chain(seed));
        Ok(training.compute(context)?.to_floats()?[0])
    }
}

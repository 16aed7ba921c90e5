//! Learning: gradients of formulas, the layers that models need, and training in place.
//!
//! A *parameter* is a part of a loss's formula. While the loss is evaluated, each read of a parameter
//! gives one watched tensor, so the tensor graph records all that is made of it. `gradient` asks that
//! graph for the gradients, and `training` also replays them and updates the stored values.
//! `guard` refuses the links that could read a parameter in any other way.

mod builders;
mod draws;
mod gradient;
mod guard;
mod layers;
mod parameters;
mod training;

pub use builders::Training;
pub(super) use guard::check_call;

use self::draws::Draws;
use self::gradient::Custom;
use self::parameters::{Bound, Intermediate};
use super::Context;
use super::evaluate::Rules;
use super::term::Term;
use crate::error::{Error, LearningError, Result};
use crate::store::Atom;

pub(super) const RULES: &[Rules] = &[
    draws::RULES,
    gradient::RULES,
    layers::RULES,
    training::RULES,
];

/// What a context knows while it evaluates a loss.
#[derive(Default)]
pub(crate) struct State {
    /// How many losses are being evaluated, one inside the other.
    depth: usize,
    /// Those of the innermost loss are last.
    parameters: Vec<Bound>,
    intermediates: Vec<Intermediate>,
    /// Whether a `StopGradient` or a `CustomGradient` has said what the present link's gradient is.
    is_shielded: bool,
    customs: Vec<Custom>,
    /// Set during a step of training.
    draws: Option<Draws>,
}

impl State {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.depth > 0
    }
}

/// Evaluates a part of a loss: as a parameter if it reads one, and otherwise by `run`.
#[cold]
pub(super) fn evaluate_in_loss(
    context: &mut Context,
    atom: &Atom,
    run: fn(&mut Context, &Atom) -> Result<Term>,
) -> Result<Term> {
    let evaluate = |context: &mut Context| {
        if let Some(parameter) = parameters::read_by(context, atom)? {
            return Ok(Term::Numeric(parameter));
        }
        guard::check_link(context, atom)?;
        run(context, atom)
    };
    parameters::watch_intermediate(context, atom, evaluate).map_err(|error| placed(error, atom))
}

/// Gives a missing gradient its place, unless it has one.
fn placed(mut error: Error, link: &Atom) -> Error {
    if let Error::Learning(cause) = &mut error
        && let LearningError::NoGradient { place, .. } = &mut **cause
    {
        place.get_or_insert_with(|| link.excerpt());
    }
    error
}

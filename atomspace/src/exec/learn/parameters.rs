//! Parameters: where their numbers are, and which links of a loss read them.

use std::sync::Arc;

use tensor::{Tensor, Watcher};

use crate::error::Result;
use crate::exec::Context;
use crate::exec::flow::evaluate_to_atom;
use crate::exec::matrix::{axis_of, matrix_of};
use crate::exec::numeric::{as_operand, numeric};
use crate::exec::term::{Term, wrong_operand};
use crate::matrix::{Axis, LazyMatrix, has_shaped_values};
use crate::store::Atom;
use crate::types::*;

/// Where a link reads its numbers.
#[derive(Clone)]
pub(super) enum Place {
    /// The value of one atom.
    Value { owner: Atom, key: Atom },
    /// The values of many, as the rows of a matrix.
    Column { key: Atom },
}

/// A stored parameter of a loss that is being evaluated.
#[derive(Clone)]
pub(super) struct Bound {
    pub link: Atom,
    pub place: Place,
    pub tensor: Tensor,
}

/// A parameter that is computed, perhaps from other parameters.
pub(super) struct Intermediate {
    pub link: Atom,
    pub watcher: Arc<Watcher>,
    /// It is set when the loss first evaluates the link.
    pub tensor: Option<Tensor>,
}

impl Place {
    /// `None` if the link computes its numbers.
    pub fn of(context: &mut Context, link: &Atom) -> Result<Option<Self>> {
        const READERS: [Type; 5] = [
            ValueOfLink,
            FloatValueOfLink,
            StreamValueOfLink,
            LiteralValueOfLink,
            BoolValueOfLink,
        ];
        let mut atom = |member| evaluate_to_atom(context, member).map(|atom| atom.into_owned());
        Ok(match link.members() {
            [owner, key, ..] if READERS.contains(&link.atom_type()) => Some(Self::Value {
                owner: atom(owner)?,
                key: atom(key)?,
            }),
            [key, ..] if link.atom_type() == GatherLink => Some(Self::Column { key: atom(key)? }),
            _ => None,
        })
    }

    pub fn key(&self) -> &Atom {
        match self {
            Self::Value { key, .. } | Self::Column { key } => key,
        }
    }
}

impl Bound {
    /// The numbers of a stored parameter as they are now. It must share no value with the `others`.
    /// `link` is the one that asks.
    pub fn read(
        context: &mut Context,
        link: &Atom,
        parameter: &Atom,
        place: Place,
        others: &[Self],
    ) -> Result<Self> {
        let tensor = match place {
            Place::Column { .. } => matrix_of(context, link, parameter)?.into_tensor(),
            Place::Value { .. } => numeric(context, link, parameter)?
                .into_graph()
                .into_floats(),
        };
        let bound = Self {
            link: parameter.clone(),
            place,
            tensor,
        };
        let refuse = |expected| Err(wrong_operand(link, expected, &parameter.to_value()));

        let key = bound.place.key();
        let owners = bound.owners();
        let overlaps = |other: &Self| {
            other.place.key().same_content(key)
                && other
                    .owners()
                    .iter()
                    .any(|atom| owners.position(atom).is_some())
        };
        if owners.has_duplicates() || others.iter().any(overlaps) {
            return refuse("each stored value only once among its parameters");
        }
        if matches!(bound.place, Place::Column { .. }) && has_shaped_values(context, &owners, key) {
            return refuse("a Gather of vectors, or else each matrix as a parameter of its own");
        }
        Ok(bound)
    }

    /// The atoms that have its values.
    pub fn owners(&self) -> Axis {
        match &self.place {
            Place::Value { owner, .. } => vec![owner.clone()].into(),
            Place::Column { .. } => {
                let rows = self.tensor.labels().and_then(Axis::from_labels);
                rows.unwrap_or_else(|| Vec::new().into())
            }
        }
    }
}

/// What `evaluate` gives. If the link is an intermediate, that runs only once, and is watched.
pub(super) fn watch_intermediate(
    context: &mut Context,
    link: &Atom,
    evaluate: impl FnOnce(&mut Context) -> Result<Term>,
) -> Result<Term> {
    let all = &context.learning.intermediates;
    let positions =
        Vec::from_iter((0..all.len()).filter(|&position| all[position].link.same_content(link)));
    let Some(&outermost) = positions.first() else {
        return evaluate(context);
    };
    let mut tensor = match all[outermost].tensor.clone() {
        Some(tensor) => tensor,
        None => {
            let result = evaluate(context)?;
            match as_operand(context, result)? {
                Term::Numeric(tensor) => tensor.into_graph(),
                other => return Err(other.refused_by(link, "to give numbers, as a parameter")),
            }
        }
    };
    for position in positions {
        let own = &mut context.learning.intermediates[position];
        tensor = own
            .tensor
            .get_or_insert_with(|| own.watcher.watch(tensor))
            .clone();
    }
    Ok(Term::Numeric(tensor))
}

/// The parameter that a link reads, or the rows of it. However a stored value is read, the gradient
/// must count that use.
pub(super) fn read_by(context: &mut Context, link: &Atom) -> Result<Option<Tensor>> {
    let mut all = context.learning.parameters.iter().rev();
    if let Some(bound) = all.find(|bound| bound.link.same_content(link)) {
        return Ok(Some(bound.tensor.clone()));
    }
    let Some(place) = Place::of(context, link)? else {
        return Ok(None);
    };
    let key = place.key();
    let has_key = |bound: &&Bound| bound.place.key().same_content(key);
    let same_key = Vec::from_iter(
        context
            .learning
            .parameters
            .iter()
            .rev()
            .filter(has_key)
            .cloned(),
    );
    if same_key.is_empty() {
        return Ok(None);
    }

    let wanted = match (&place, link.members()) {
        (Place::Value { owner, .. }, _) => vec![owner.clone()].into(),
        (_, [_, atoms, ..]) => axis_of(context, atoms)?,
        _ => Axis::with_key(context, key),
    };
    for bound in same_key {
        let matrix = LazyMatrix::of_tensor(bound.tensor.clone());
        let own = bound.owners();
        let shared = wanted
            .iter()
            .filter(|atom| own.position(atom).is_some())
            .count();
        match (&bound.place, &place) {
            _ if shared == 0 => {}
            (Place::Value { .. }, Place::Value { .. }) => return Ok(Some(bound.tensor)),
            (Place::Column { .. }, Place::Value { .. }) => {
                return Ok(Some(matrix?.select_rows(&wanted)?.into_numbers()));
            }
            (Place::Column { .. }, _) if shared == wanted.len() => {
                return Ok(Some(matrix?.select_rows(&wanted)?.into_tensor()));
            }
            _ => {
                let expected = "only rows of one parameter, or none";
                return Err(wrong_operand(link, expected, &link.to_value()));
            }
        }
    }
    Ok(None)
}

//! Parameters: where their numbers are, and which links of a loss read them.

use tensor::Tensor;

use crate::error::Result;
use crate::exec::Context;
use crate::exec::flow::evaluate_to_atom;
use crate::exec::matrix::axis_of;
use crate::exec::term::wrong_operand;
use crate::matrix::{Axis, LazyMatrix, Side};
use crate::store::Atom;
use crate::types::{FloatValueOfLink, GatherLink, ValueOfLink};

/// Where a link reads its numbers.
#[derive(Clone)]
pub(super) enum Place {
    /// The value of one atom.
    Value { owner: Atom, key: Atom },
    /// The values of many, as the rows of a matrix.
    Column { key: Atom },
    /// It computes them.
    Formula,
}

/// A parameter of a loss that is being evaluated.
#[derive(Clone)]
pub(super) struct Bound {
    pub link: Atom,
    pub place: Place,
    pub tensor: Tensor,
}

impl Place {
    pub fn of(context: &mut Context, link: &Atom) -> Result<Self> {
        let mut atom = |member| evaluate_to_atom(context, member).map(|atom| atom.into_owned());
        Ok(match (link.atom_type(), link.members()) {
            (self::ValueOfLink | self::FloatValueOfLink, [owner, key, ..]) => Self::Value {
                owner: atom(owner)?,
                key: atom(key)?,
            },
            (self::GatherLink, [key, ..]) => Self::Column { key: atom(key)? },
            _ => Self::Formula,
        })
    }

    pub fn key(&self) -> Option<&Atom> {
        match self {
            Self::Value { key, .. } | Self::Column { key } => Some(key),
            Self::Formula => None,
        }
    }
}

/// The parameter that a link reads, or the rows of it. However a stored value is read, the gradient
/// must count that use.
pub(super) fn read_by(context: &mut Context, link: &Atom) -> Result<Option<Tensor>> {
    let mut all = context.learning.parameters.iter().rev();
    if let Some(bound) = all.find(|bound| bound.link.same_content(link)) {
        return Ok(Some(bound.tensor.clone()));
    }
    let place = Place::of(context, link)?;
    let Some(key) = place.key() else {
        return Ok(None);
    };
    let has_key = |bound: &&Bound| bound.place.key().is_some_and(|own| own.same_content(key));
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
        let own: Axis = match (&bound.place, &matrix) {
            (Place::Value { owner, .. }, _) => vec![owner.clone()].into(),
            (_, Ok(matrix)) => matrix
                .atoms(Side::Rows)
                .cloned()
                .unwrap_or_else(|| Vec::new().into()),
            _ => continue,
        };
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

//! The four operations, and what they simplify to around variables that have no value.

use super::{Numeric, Ready};
use crate::error::Result;
use crate::formula::{Binary, Lengths};
use crate::store::{Atom, ByContent};
use crate::types::*;

/// Adding or multiplying, or the inverse of one. Sums and products simplify alike.
#[derive(Clone, Copy, PartialEq)]
pub struct Operation {
    is_product: bool,
    is_inverse: bool,
}

impl Operation {
    pub const PLUS: Self = Self {
        is_product: false,
        is_inverse: false,
    };
    pub const MINUS: Self = Self {
        is_product: false,
        is_inverse: true,
    };
    pub const TIMES: Self = Self {
        is_product: true,
        is_inverse: false,
    };
    pub const DIVIDE: Self = Self {
        is_product: true,
        is_inverse: true,
    };

    pub fn is_inverse(self) -> bool {
        self.is_inverse
    }

    #[inline(always)]
    pub fn unit(self) -> f64 {
        u8::from(self.is_product).into()
    }

    #[inline(always)]
    fn parts(self) -> (Type, Binary) {
        match (self.is_product, self.is_inverse) {
            (false, false) => (PlusLink, Binary::Add),
            (false, true) => (MinusLink, Binary::Subtract),
            (true, false) => (TimesLink, Binary::Multiply),
            (true, true) => (DivideLink, Binary::Divide),
        }
    }

    #[inline(always)]
    pub fn apply(self, a: Numeric, b: Numeric) -> Numeric {
        a.binary(self.parts().1, b, Lengths::SpreadOrPad(self.unit()))
    }

    fn direct(self) -> Self {
        Self {
            is_inverse: false,
            ..self
        }
    }

    fn inverse(self) -> Self {
        Self {
            is_inverse: true,
            ..self
        }
    }

    fn fold(self, a: &Ready, b: &Ready) -> Ready {
        a.binary(self.parts().1, b, Lengths::SpreadOrPad(self.unit()))
    }

    fn link(self, members: &[Atom]) -> Result<Atom> {
        Atom::unchecked_link(self.parts().0, members)
    }

    fn members_of(self, atom: &Atom) -> Option<&[Atom]> {
        (atom.atom_type() == self.parts().0).then(|| atom.members())
    }

    /// `expression` and then `number`, which is left out if it changes nothing.
    fn with_number(self, expression: &Atom, number: Ready) -> Result<Atom> {
        if number[..] == [self.unit()] {
            Ok(expression.clone())
        } else {
            self.link(&[expression.clone(), node(number)?])
        }
    }
}

fn number(atom: &Atom) -> Option<Ready> {
    atom.numbers().map(|numbers| Ready::sharing(numbers, true))
}

fn node(number: Ready) -> Result<Atom> {
    Atom::number(number.into_vector())
}

/// Simplifies an operation whose operands are simplified.
pub fn reduce(operation: Operation, operands: Vec<Atom>) -> Result<Atom> {
    if !operation.is_inverse {
        return gather(operation, &operands);
    }
    let mut operands = operands.into_iter().rev();
    let last = operands
        .next()
        .map_or_else(|| node(Ready::number(operation.unit())), Ok)?;
    operands.try_fold(last, |right, left| take_away(operation, &left, &right))
}

/// A two-member link of the same family with one Number: which kind it is, and its members.
enum Neighbour<'a> {
    /// x + n
    With(&'a Atom, Ready),
    /// x - n
    Less(&'a Atom, Ready),
    /// n - x
    From(Ready, &'a Atom),
}

fn neighbour(family: Operation, atom: &Atom) -> Option<Neighbour<'_>> {
    match (
        family.direct().members_of(atom),
        family.inverse().members_of(atom),
    ) {
        (Some([x, n]), _) => Some(Neighbour::With(x, number(n)?)),
        (_, Some([a, b])) => number(b)
            .map(|n| Neighbour::Less(a, n))
            .or_else(|| Some(Neighbour::From(number(a)?, b))),
        _ => None,
    }
}

fn take_away(minus: Operation, left: &Atom, right: &Atom) -> Result<Atom> {
    let plus = minus.direct();
    let from = |n: Ready, x: &Atom| minus.link(&[node(n)?, x.clone()]);
    match (number(left), number(right)) {
        (Some(a), Some(b)) => node(minus.fold(&a, &b)),
        (Some(a), None) => match neighbour(minus, right) {
            Some(Neighbour::With(x, n)) => from(minus.fold(&a, &n), x),
            Some(Neighbour::Less(x, n)) => from(plus.fold(&a, &n), x),
            Some(Neighbour::From(n, x)) => plus.with_number(x, minus.fold(&a, &n)),
            None => from(a, right),
        },
        (None, Some(b)) => match neighbour(minus, left) {
            Some(Neighbour::With(x, n)) => plus.with_number(x, minus.fold(&n, &b)),
            Some(Neighbour::Less(x, n)) => minus.with_number(x, plus.fold(&n, &b)),
            Some(Neighbour::From(n, x)) => from(minus.fold(&n, &b), x),
            None => minus.with_number(left, b),
        },
        (None, None) => minus.link(&[left.clone(), right.clone()]),
    }
}

/// Flattens a sum or product, and orders it: variables, other expressions, one Number.
fn gather(plus: Operation, operands: &[Atom]) -> Result<Atom> {
    let flat = || {
        operands
            .iter()
            .flat_map(|it| plus.members_of(it).unwrap_or(std::slice::from_ref(it)))
    };
    let total = flat()
        .rev()
        .filter_map(number)
        .reduce(|right, left| plus.fold(&left, &right));
    let total = total.unwrap_or_else(|| Ready::number(plus.unit()));
    let mut terms: Vec<Atom> = flat()
        .filter(|it| it.numbers().is_none())
        .cloned()
        .collect();
    if !plus.is_product {
        terms = merge_multiples(&terms)?;
    }
    terms.sort_by_key(|term| !term.is_a(VariableNode));
    let changes_nothing = total[..] == [plus.unit()];
    match &terms[..] {
        [] => node(total),
        [only] if changes_nothing => Ok(only.clone()),
        [only] => match neighbour(plus, only) {
            Some(Neighbour::Less(x, n)) => plus.with_number(x, plus.inverse().fold(&total, &n)),
            Some(Neighbour::From(n, x)) => plus
                .inverse()
                .link(&[node(plus.fold(&n, &total))?, x.clone()]),
            _ => plus.with_number(only, total),
        },
        _ => {
            terms.extend((!changes_nothing).then(|| node(total)).transpose()?);
            plus.link(&terms)
        }
    }
}

/// Adds up the terms that differ only in a Number factor.
fn merge_multiples(terms: &[Atom]) -> Result<Vec<Atom>> {
    let mut places = foldhash::HashMap::default();
    let mut merged: Vec<(Atom, Ready, Option<&Atom>)> = Vec::new();
    for term in terms {
        let factors = Operation::TIMES
            .members_of(term)
            .and_then(<[_]>::split_last);
        let (base, factor) = match factors.and_then(|(last, others)| Some((others, number(last)?)))
        {
            Some(([base], factor)) => (base.clone(), factor),
            Some((others, factor)) => (Operation::TIMES.link(others)?, factor),
            None => (term.clone(), Ready::number(1.0)),
        };
        let place = *places
            .entry(ByContent(base.clone()))
            .or_insert(merged.len());
        match merged.get_mut(place) {
            // A factor that is a shorter vector stands for one that is padded with ones.
            Some((_, sum, alone)) => {
                (*sum, *alone) = (
                    sum.binary(Binary::Add, &factor, Lengths::SpreadOrPad(1.0)),
                    None,
                )
            }
            None => merged.push((base, factor, Some(term))),
        }
    }
    let rebuild = |(base, factor, alone): (Atom, Ready, Option<&Atom>)| match alone {
        Some(term) => Ok(term.clone()),
        None => gather(Operation::TIMES, &[base, node(factor)?]),
    };
    merged.into_iter().map(rebuild).collect()
}

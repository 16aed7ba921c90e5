//! Simplifies arithmetic around variables that have no value.
//!
//! It folds constants, flattens nested sums, and collects like terms. Sums and products simplify
//! alike, so the code speaks of sums, and serves for both.

use tensor::{Binary, LengthRule, Literal};

use crate::error::Result;
use crate::store::{Atom, ByContent};
use crate::types::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Plus,
    Minus,
    Times,
    Divide,
}

impl Operator {
    /// The operator of a type of link.
    #[inline(always)]
    pub fn of_type(ty: Type) -> Option<Self> {
        match ty {
            self::PlusLink => Some(Self::Plus),
            self::MinusLink => Some(Self::Minus),
            self::TimesLink => Some(Self::Times),
            self::DivideLink => Some(Self::Divide),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn function(self) -> Binary {
        match self {
            Self::Plus => Binary::Add,
            Self::Minus => Binary::Subtract,
            Self::Times => Binary::Multiply,
            Self::Divide => Binary::Divide,
        }
    }

    /// The right operand that changes nothing.
    #[inline(always)]
    pub fn identity(self) -> f64 {
        match self {
            Self::Plus | Self::Minus => 0.0,
            Self::Times | Self::Divide => 1.0,
        }
    }

    /// In a script, the shorter operand is padded with the identity.
    #[inline(always)]
    pub fn length_rule(self) -> LengthRule {
        LengthRule::BroadcastOrPad(self.identity())
    }

    pub fn is_inverse(self) -> bool {
        matches!(self, Self::Minus | Self::Divide)
    }

    /// Plus or Times, whichever is of this one's family.
    fn direct(self) -> Self {
        match self {
            Self::Plus | Self::Minus => Self::Plus,
            Self::Times | Self::Divide => Self::Times,
        }
    }

    /// Minus or Divide, whichever is of this one's family.
    fn inverse(self) -> Self {
        match self {
            Self::Plus | Self::Minus => Self::Minus,
            Self::Times | Self::Divide => Self::Divide,
        }
    }

    fn link_type(self) -> Type {
        match self {
            Self::Plus => PlusLink,
            Self::Minus => MinusLink,
            Self::Times => TimesLink,
            Self::Divide => DivideLink,
        }
    }

    fn apply(self, left: &Literal, right: &Literal) -> Result<Literal> {
        Ok(left.binary(self.function(), right, self.length_rule())?)
    }

    fn link(self, members: &[Atom]) -> Result<Atom> {
        Atom::unchecked_link(self.link_type(), members)
    }

    /// The members of a link of this operator.
    fn members_of(self, atom: &Atom) -> Option<&[Atom]> {
        (atom.atom_type() == self.link_type()).then(|| atom.members())
    }

    /// `expression op number`, or just `expression` if the number is the identity.
    fn with_number_last(self, expression: &Atom, number: Literal) -> Result<Atom> {
        if number[..] == [self.identity()] {
            return Ok(expression.clone());
        }
        self.link(&[expression.clone(), number_node(number)?])
    }

    /// `number op expression`.
    fn with_number_first(self, number: Literal, expression: &Atom) -> Result<Atom> {
        self.link(&[number_node(number)?, expression.clone()])
    }
}

fn as_number(atom: &Atom) -> Option<Literal> {
    atom.numbers().map(Literal::weak)
}

fn number_node(number: Literal) -> Result<Atom> {
    Atom::number(number.into_vector())
}

/// Simplifies an operation whose operands are simplified already.
pub(super) fn simplify(operator: Operator, mut operands: Vec<Atom>) -> Result<Atom> {
    if !operator.is_inverse() {
        return simplify_sum(operator, &operands);
    }
    let Some(mut result) = operands.pop() else {
        return number_node(operator.identity().into());
    };
    while let Some(left) = operands.pop() {
        result = simplify_difference(operator, &left, &result)?;
    }
    Ok(result)
}

/// A link of two members of which one is a Number. Another Number can be folded into it.
enum Offset<'a> {
    /// `x + n`
    Added(&'a Atom, Literal),
    /// `x - n`
    Subtracted(&'a Atom, Literal),
    /// `n - x`
    SubtractedFrom(Literal, &'a Atom),
}

impl<'a> Offset<'a> {
    fn of(family: Operator, atom: &'a Atom) -> Option<Self> {
        if let Some([x, n]) = family.direct().members_of(atom) {
            return Some(Self::Added(x, as_number(n)?));
        }
        let [left, right] = family.inverse().members_of(atom)? else {
            return None;
        };
        match as_number(right) {
            Some(n) => Some(Self::Subtracted(left, n)),
            None => Some(Self::SubtractedFrom(as_number(left)?, right)),
        }
    }
}

fn simplify_difference(minus: Operator, left: &Atom, right: &Atom) -> Result<Atom> {
    let plus = minus.direct();
    match (as_number(left), as_number(right)) {
        (Some(a), Some(b)) => number_node(minus.apply(&a, &b)?),
        (Some(a), None) => match Offset::of(minus, right) {
            Some(Offset::Added(x, n)) => minus.with_number_first(minus.apply(&a, &n)?, x),
            Some(Offset::Subtracted(x, n)) => minus.with_number_first(plus.apply(&a, &n)?, x),
            Some(Offset::SubtractedFrom(n, x)) => plus.with_number_last(x, minus.apply(&a, &n)?),
            None => minus.with_number_first(a, right),
        },
        (None, Some(b)) => match Offset::of(minus, left) {
            Some(Offset::Added(x, n)) => plus.with_number_last(x, minus.apply(&n, &b)?),
            Some(Offset::Subtracted(x, n)) => minus.with_number_last(x, plus.apply(&n, &b)?),
            Some(Offset::SubtractedFrom(n, x)) => minus.with_number_first(minus.apply(&n, &b)?, x),
            None => minus.with_number_last(left, b),
        },
        (None, None) => minus.link(&[left.clone(), right.clone()]),
    }
}

/// Flattens a sum, and orders it: variables, then other expressions, then one Number.
fn simplify_sum(plus: Operator, operands: &[Atom]) -> Result<Atom> {
    let mut terms = Vec::new();
    let mut numbers = Vec::new();
    for operand in operands {
        for term in plus
            .members_of(operand)
            .unwrap_or(std::slice::from_ref(operand))
        {
            match as_number(term) {
                Some(number) => numbers.push(number),
                None => terms.push(term.clone()),
            }
        }
    }
    let mut total = numbers.pop().unwrap_or(plus.identity().into());
    while let Some(left) = numbers.pop() {
        total = plus.apply(&left, &total)?;
    }
    if plus == Operator::Plus {
        terms = collect_like_terms(&terms)?;
    }
    terms.sort_by_key(|term| !term.is_a(VariableNode));

    let minus = plus.inverse();
    let is_identity = total[..] == [plus.identity()];
    match &terms[..] {
        [] => number_node(total),
        [only] if is_identity => Ok(only.clone()),
        [only] => match Offset::of(plus, only) {
            Some(Offset::Subtracted(x, n)) => plus.with_number_last(x, minus.apply(&total, &n)?),
            Some(Offset::SubtractedFrom(n, x)) => {
                minus.with_number_first(plus.apply(&n, &total)?, x)
            }
            _ => plus.with_number_last(only, total),
        },
        _ => {
            if !is_identity {
                terms.push(number_node(total)?);
            }
            plus.link(&terms)
        }
    }
}

/// A term of a sum, as `base * coefficient`.
struct Multiple<'a> {
    base: Atom,
    coefficient: Literal,
    /// The term as it was written, unless others have been added to it.
    original: Option<&'a Atom>,
}

impl<'a> Multiple<'a> {
    fn of(term: &'a Atom) -> Result<Self> {
        let original = Some(term);
        if let Some([factors @ .., last]) = Operator::Times.members_of(term)
            && let Some(coefficient) = as_number(last)
        {
            let base = match factors {
                [only] => only.clone(),
                _ => Operator::Times.link(factors)?,
            };
            return Ok(Self {
                base,
                coefficient,
                original,
            });
        }
        Ok(Self {
            base: term.clone(),
            coefficient: 1.0.into(),
            original,
        })
    }

    fn into_term(self) -> Result<Atom> {
        match self.original {
            Some(term) => Ok(term.clone()),
            None => simplify_sum(
                Operator::Times,
                &[self.base, number_node(self.coefficient)?],
            ),
        }
    }
}

/// Adds up the terms that differ only in a Number factor.
fn collect_like_terms(terms: &[Atom]) -> Result<Vec<Atom>> {
    let mut positions = foldhash::HashMap::default();
    let mut multiples: Vec<Multiple<'_>> = Vec::new();
    for term in terms {
        let multiple = Multiple::of(term)?;
        let position = *positions
            .entry(ByContent(multiple.base.clone()))
            .or_insert(multiples.len());
        let Some(earlier) = multiples.get_mut(position) else {
            multiples.push(multiple);
            continue;
        };
        // As a factor, a shorter vector stands for one that is padded with ones.
        let rule = Operator::Times.length_rule();
        earlier.coefficient =
            earlier
                .coefficient
                .binary(Binary::Add, &multiple.coefficient, rule)?;
        earlier.original = None;
    }
    multiples.into_iter().map(Multiple::into_term).collect()
}

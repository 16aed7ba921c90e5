//! Conjunctive queries, with negation, inequality, and optional clauses that are only counted.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::limits::MAX_VARIABLES;
use crate::relation::Relation;

/// A variable of a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);

impl Variable {
    /// The variable with this number. A query refuses one from [`MAX_VARIABLES`] on.
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its number.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a clause does to a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The match must be a row.
    Positive,
    /// It must be none: an anti join. Positive clauses must have all of the variables.
    Negated,
    /// It counts once for each row, and once if there is none: a left outer join whose right side
    /// is not shown. Positive clauses must have all of the variables but one, which nothing else has.
    Optional,
}

/// A relation with a variable for each column.
#[derive(Clone, Debug)]
pub struct Clause {
    /// The rows.
    pub relation: Arc<Relation>,
    /// They all differ. A column without one is ignored, and does not multiply the matches.
    pub variables: SmallVec<[Option<Variable>; 4]>,
    /// What it does.
    pub role: Role,
    /// Whether its rows are a selection, so that a search from them may touch little of the rest.
    pub is_selective: bool,
}

impl Clause {
    /// A positive clause.
    pub fn new(
        relation: &Arc<Relation>,
        variables: impl IntoIterator<Item: Into<Option<Variable>>>,
    ) -> Self {
        Self {
            relation: Arc::clone(relation),
            variables: variables.into_iter().map(Into::into).collect(),
            role: Role::Positive,
            is_selective: false,
        }
    }

    /// The column that has this variable.
    pub fn column_of(&self, variable: Variable) -> Option<usize> {
        self.variables.iter().position(|own| *own == Some(variable))
    }

    /// The variables of its columns.
    pub fn variable_set(&self) -> VariableSet {
        self.variables.iter().flatten().copied().collect()
    }
}

/// A match is one id for each variable of the positive clauses, such that all clauses hold.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// In any order.
    pub clauses: Vec<Clause>,
    /// Pairs of different variables of positive clauses, whose ids must differ.
    pub not_equal: Vec<[Variable; 2]>,
    /// The columns of the result, all different. Other variables are counted, as far as can be,
    /// and not listed. Equal rows may still come more than once.
    pub output: Vec<Variable>,
}

/// A set of variables whose numbers are below [`MAX_VARIABLES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VariableSet(u128);

impl VariableSet {
    /// The set of one variable.
    pub fn of(variable: Variable) -> Self {
        Self(1 << variable.index())
    }

    /// Whether it has this variable.
    pub fn contains(self, variable: Variable) -> bool {
        self.intersects(Self::of(variable))
    }

    /// Whether the two have a variable in common.
    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// Whether `other` has all of its variables.
    pub fn is_subset(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// Whether it has no variable.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many variables it has.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Its variables, ascending.
    pub fn iter(self) -> impl Iterator<Item = Variable> {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let index = bits.trailing_zeros() as usize;
            bits &= bits.wrapping_sub(1);
            (index < MAX_VARIABLES).then_some(Variable::new(index))
        })
    }
}

impl FromIterator<Variable> for VariableSet {
    fn from_iter<I: IntoIterator<Item = Variable>>(variables: I) -> Self {
        variables
            .into_iter()
            .map(Self::of)
            .fold(Self::default(), Self::bitor)
    }
}

impl BitOr for VariableSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for VariableSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for VariableSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for VariableSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

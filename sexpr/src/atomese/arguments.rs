//! Atoms, values, types and spaces as the arguments and results of procedures.

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Type};

use crate::{Args, Error, Result, Value, Vm};

/// The most items that the lists among one call's arguments may hold, counted as often as they appear.
const MOST_SPLICED: usize = 1 << 28;

impl Value {
    /// The Atomese value that this is, unless it is a stale atom.
    pub fn to_atomese(&self) -> Option<atomspace::Value> {
        match self {
            Value::Atom(atom) if !atom.is_stale() => Some(atom.into()),
            Value::Atomese(value) => Some((**value).clone()),
            _ => None,
        }
    }

    /// A number without a fraction, exactly.
    pub(crate) fn to_whole(&self) -> Option<i128> {
        match self {
            Self::Int(integer) => Some(i128::from(*integer)),
            Self::Big(integer) => i128::try_from(&**integer).ok(),
            _ => {
                let number = self.to_f64()?;
                (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then_some(number as i128)
            }
        }
    }

    #[inline]
    pub(super) fn fresh_atom(&self) -> Option<&Atom> {
        match self {
            Value::Atom(atom) if !atom.is_stale() => Some(atom),
            _ => None,
        }
    }

    /// The type that a symbol, a string or a type's number stands for.
    pub(super) fn to_type(&self) -> Option<atomspace::Result<Type>> {
        match self {
            Value::Symbol(name) => Some(name.name().parse()),
            Value::String(name) => Some(name.as_str().parse()),
            Value::Int(number) => {
                atomspace::internal::type_from_number((*number).try_into().ok()?).map(Ok)
            }
            _ => None,
        }
    }
}

/// A value that was kept somewhere. An atom that has left its space meanwhile stays usable.
pub(super) fn released(value: atomspace::Value) -> Result<Value> {
    match value {
        atomspace::Value::Atom(atom) if atom.is_stale() => Ok(atom.revived()?.into()),
        value => Ok(value.into()),
    }
}

pub(super) fn type_name(ty: Type) -> Value {
    Value::symbol(ty.name())
}

pub(super) fn list_of(atoms: impl Iterator<Item = Atom>) -> Value {
    Value::list(atoms.collect::<Vec<_>>())
}

impl<'a> Args<'a> {
    /// An atom that has not been extracted.
    #[inline]
    pub fn atom(self, at: usize) -> Result<&'a Atom> {
        self.expect(at, "an atom", Value::fresh_atom)
    }

    /// An atom or any other Atomese value.
    pub fn atomese(self, at: usize) -> Result<atomspace::Value> {
        self.expect(at, "an atom or a value", Value::to_atomese)
    }

    /// A type, by its long or short name or its number.
    pub fn atom_type(self, at: usize) -> Result<Type> {
        Ok(self.expect(at, "a type's name", Value::to_type)??)
    }

    /// An optional space, which by default is the current one.
    pub(super) fn space(self, at: usize, vm: &mut Vm) -> Result<AtomSpace> {
        let given = self.optional(at, |args, at| {
            args.expect(at, "an AtomSpace", |it| it.fresh_atom()?.to_space())
        })?;
        Ok(given.unwrap_or_else(|| vm.context().space().clone()))
    }

    /// Shows `take` the arguments from `first` on, with lists opened at any depth. An item that it
    /// refuses is an error, which says what was `expected`.
    pub(super) fn splice(
        self,
        first: usize,
        expected: &str,
        mut take: impl FnMut(&Value) -> bool,
    ) -> Result<()> {
        let mut budget = MOST_SPLICED;
        for (at, argument) in self.iter().enumerate().skip(first) {
            if !matches!(argument, Value::Pair(_) | Value::Nil) {
                take(argument)
                    .then_some(())
                    .ok_or_else(|| self.wrong(at, expected))?;
                continue;
            }
            // The rests of the lists that are open. A circular list runs into one of the limits.
            let (mut open, mut visits) = (vec![argument.clone()], 0);
            while let Some(rest) = open.pop() {
                visits += 1_usize;
                if visits == 1 << 16 && argument.unfolded_items() > MOST_SPLICED {
                    return Err(too_many(at));
                }
                let mut items = rest.iter();
                let mut inner = None;
                while let Some(item) = items.next_ref() {
                    budget = budget
                        .checked_sub(1)
                        .filter(|_| open.len() < 1 << 20)
                        .ok_or_else(|| too_many(at))?;
                    match &*item {
                        Value::Nil => {}
                        Value::Pair(_) => {
                            inner = Some(item.into_owned());
                            break;
                        }
                        item => take(item)
                            .then_some(())
                            .ok_or_else(|| Error::wrong_type(at, expected, item))?,
                    }
                }
                match inner {
                    Some(inner) => open.extend([items.rest().clone(), inner]),
                    None if items.rest().is_nil() => {}
                    None => return Err(self.wrong(at, "a proper list")),
                }
            }
        }
        Ok(())
    }

    /// What `convert` makes of each spliced argument.
    pub(super) fn spliced<T>(
        self,
        first: usize,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.splice(first, expected, |item| {
            convert(item).map(|item| items.push(item)).is_some()
        })?;
        Ok(items)
    }

    /// The spliced arguments from `first` on, which must be atoms. Stale ones are left out.
    pub(super) fn members(self, first: usize) -> Result<Vec<Atom>> {
        let mut members = Vec::new();
        self.splice(first, "an atom", |item| {
            members.extend(item.fresh_atom().cloned());
            matches!(item, Value::Atom(_))
        })?;
        Ok(members)
    }

    /// The same for a link of type `ty`, which may have a use for values. Items that `take` accepts
    /// are no members.
    pub(super) fn members_of(
        self,
        ty: Type,
        first: usize,
        mut take: impl FnMut(&Value) -> bool,
    ) -> Result<Vec<Atom>> {
        let mut items = Vec::new();
        self.splice(first, "an atom", |item| {
            if take(item) {
                return true;
            }
            items.extend(item.to_atomese());
            matches!(item, Value::Atom(_) | Value::Atomese(_))
        })?;
        let mut members = Vec::with_capacity(items.len());
        for item in items {
            members.push(match item {
                atomspace::Value::Atom(atom) => atom,
                value => Atom::operand_for(&value, ty, members.len())?,
            });
        }
        Ok(members)
    }
}

#[cold]
fn too_many(at: usize) -> Error {
    Error::new(
        "out-of-range",
        format!(
            "argument {} is circular, nested too deeply, or has more than {MOST_SPLICED} items",
            at + 1
        ),
    )
}

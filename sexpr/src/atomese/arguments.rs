//! Atoms, values, types and spaces as the arguments and results of procedures.
//!
//! Most procedures of `(opencog)` *splice* their arguments: a list among them, at any depth, stands
//! for its items.

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Type};

use crate::limits::{MAX_SPLICED_DEPTH, MAX_SPLICED_ITEMS};
use crate::tuning::LISTS_BEFORE_SIZE_CHECK;
use crate::{Args, Error, Result, Value, Vm};

impl Value {
    /// The Atomese value that this is, unless it is a stale atom.
    pub fn to_atomese(&self) -> Option<atomspace::Value> {
        match self {
            Value::Atom(atom) if !atom.is_stale() => Some(atom.into()),
            Value::Atomese(value) => Some((**value).clone()),
            _ => None,
        }
    }

    /// The exact value of a whole number, if it fits.
    pub(crate) fn to_integer(&self) -> Option<i128> {
        match self {
            Self::Int(integer) => Some(i128::from(*integer)),
            Self::Big(integer) => i128::try_from(&**integer).ok(),
            _ => {
                let number = self.to_f64()?;
                (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then_some(number as i128)
            }
        }
    }

    /// The atom that this is, unless it has been extracted.
    #[inline]
    pub(super) fn as_live_atom(&self) -> Option<&Atom> {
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

/// Converts an Atomese value for a script. An extracted atom becomes a usable copy in no space.
pub(super) fn to_scheme(value: atomspace::Value) -> Result<Value> {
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
    pub fn atom(self, position: usize) -> Result<&'a Atom> {
        self.expect(position, "an atom", Value::as_live_atom)
    }

    /// An atom or any other Atomese value.
    pub fn atomese(self, position: usize) -> Result<atomspace::Value> {
        self.expect(position, "an atom or a value", Value::to_atomese)
    }

    /// A type, by its long or short name or its number.
    pub fn atom_type(self, position: usize) -> Result<Type> {
        Ok(self.expect(position, "a type's name", Value::to_type)??)
    }

    /// An optional space, which by default is the current one.
    pub(super) fn space(self, position: usize, vm: &mut Vm) -> Result<AtomSpace> {
        let given = self.optional(position, |args, position| {
            args.expect(position, "an AtomSpace", |value| {
                value.as_live_atom()?.to_space()
            })
        })?;
        Ok(given.unwrap_or_else(|| vm.context().space().clone()))
    }

    /// Passes each spliced argument from `first` on to `take`. If `take` returns `false`, the error
    /// says what was `expected`.
    pub(super) fn splice(
        self,
        first: usize,
        expected: &str,
        mut take: impl FnMut(&Value) -> bool,
    ) -> Result<()> {
        let mut budget = MAX_SPLICED_ITEMS;
        for (position, argument) in self.iter().enumerate().skip(first) {
            if matches!(argument, Value::Pair(_) | Value::Nil) {
                self.splice_list(position, expected, &mut budget, &mut take)?;
            } else if !take(argument) {
                return Err(self.wrong(position, expected));
            }
        }
        Ok(())
    }

    /// Walks the list at `position` depth first. A circular list runs into one of the limits.
    fn splice_list(
        self,
        position: usize,
        expected: &str,
        budget: &mut usize,
        take: &mut impl FnMut(&Value) -> bool,
    ) -> Result<()> {
        let list = &self[position];
        // What is left of each list that has been entered.
        let mut open = vec![list.clone()];
        let mut visits = 0;
        while let Some(rest) = open.pop() {
            visits += 1;
            if visits == LISTS_BEFORE_SIZE_CHECK && list.tree_size() > MAX_SPLICED_ITEMS {
                return Err(too_many(position));
            }

            let mut items = rest.iter();
            let mut inner = None;
            while let Some(item) = items.next_ref() {
                if *budget == 0 || open.len() >= MAX_SPLICED_DEPTH {
                    return Err(too_many(position));
                }
                *budget -= 1;
                match &*item {
                    Value::Nil => {}
                    Value::Pair(_) => {
                        inner = Some(item.into_owned());
                        break;
                    }
                    item if take(item) => {}
                    item => return Err(Error::wrong_type(position, expected, item)),
                }
            }
            match inner {
                Some(inner) => open.extend([items.rest().clone(), inner]),
                None if items.rest().is_nil() => {}
                None => return Err(self.wrong(position, "a proper list")),
            }
        }
        Ok(())
    }

    /// Converts each spliced argument from `first` on.
    pub(super) fn spliced<T>(
        self,
        first: usize,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.splice(first, expected, |item| {
            let Some(converted) = convert(item) else {
                return false;
            };
            items.push(converted);
            true
        })?;
        Ok(items)
    }

    /// The spliced arguments from `first` on, which must be atoms. Stale ones are left out.
    pub(super) fn members(self, first: usize) -> Result<Vec<Atom>> {
        let mut members = Vec::new();
        self.splice(first, "an atom", |item| {
            members.extend(item.as_live_atom().cloned());
            matches!(item, Value::Atom(_))
        })?;
        Ok(members)
    }

    /// As [`Args::members`], for a link of type `ty`, which may take values as operands. Items for
    /// which `take` returns `true` are left out.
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
fn too_many(position: usize) -> Error {
    let number = position + 1;
    let message = format!(
        "argument {number} is circular, nested too deeply, \
         or has more than {MAX_SPLICED_ITEMS} items"
    );
    Error::new("out-of-range", message)
}

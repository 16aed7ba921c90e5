//! Constant folding of a whole expression, before the evaluator is started for it.
//!
//! The evaluator folds literals too, link by link. For arithmetic on a few stored numbers, its
//! terms, memo and checks cost more than the arithmetic. This pass applies the same operations in
//! place. It has no side effect, so it can give up at any link that it does not know.

use tensor::Lanes;

use super::symbolic::Operator;
use crate::exec::Context;
use crate::exec::flow::peek_stored_floats;
use crate::store::Atom;
use crate::tuning::{MAX_FOLDED_ATOMS, MAX_SHARED_READS};
use crate::types;
use crate::value::{Value, Vector};

/// What `atom` executes to, if it is a small expression over Numbers and short stored vectors.
#[inline]
pub(in crate::exec) fn fold_constants(context: &Context, atom: &Atom) -> Option<Value> {
    let ty = atom.atom_type();
    let is_arithmetic = Operator::of_type(ty).is_some() || ty == types::AccumulateLink;
    if !is_arithmetic || !context.options.allows_folding() {
        return None;
    }
    let mut folder = Folder {
        context,
        atoms_left: MAX_FOLDED_ATOMS,
        reads: [const { None }; MAX_SHARED_READS],
        read_count: 0,
    };
    let mut result = Lanes::splat(0.0);
    folder.fold(atom, &mut result)?;
    if folder.read_count == 0 {
        // Numbers alone give a Number.
        return Atom::number(Vector::from(result.as_slice()))
            .ok()
            .map(Value::Atom);
    }
    Some(Value::Float(result.as_slice().into()))
}

struct Folder<'a> {
    context: &'a Context,
    /// This bounds both the recursion, and the work that is lost by giving up.
    atoms_left: usize,
    /// The latest stored vectors that were read. Reading one again would take a lock.
    reads: [Option<Read<'a>>; MAX_SHARED_READS],
    read_count: usize,
}

struct Read<'a> {
    link: &'a Atom,
    numbers: Lanes,
}

impl<'a> Folder<'a> {
    /// Overwrites `result` with what `atom` executes to.
    fn fold(&mut self, atom: &'a Atom, result: &mut Lanes) -> Option<()> {
        self.atoms_left = self.atoms_left.checked_sub(1)?;
        let ty = atom.atom_type();
        match atom.members() {
            [owner, key] if ty == types::FloatValueOfLink => self.read(atom, owner, key, result),
            // Each operator gets code of its own, with no branch on it inside.
            [left, right] => match Operator::of_type(ty)? {
                Operator::Plus => self.binary(Operator::Plus, left, right, result),
                Operator::Minus => self.binary(Operator::Minus, left, right, result),
                Operator::Times => self.binary(Operator::Times, left, right, result),
                Operator::Divide => self.binary(Operator::Divide, left, right, result),
            },
            [terms] if ty == types::AccumulateLink => {
                self.fold(terms, result)?;
                result.sum();
                Some(())
            }
            _ => result.load(atom.numbers()?),
        }
    }

    #[inline(always)]
    fn binary(
        &mut self,
        operator: Operator,
        left: &'a Atom,
        right: &'a Atom,
        result: &mut Lanes,
    ) -> Option<()> {
        let mut operand = Lanes::splat(0.0);
        self.fold(left, result)?;
        self.fold(right, &mut operand)?;
        result.binary(operator.function(), &operand)
    }

    #[inline]
    fn read(&mut self, link: &'a Atom, owner: &Atom, key: &Atom, result: &mut Lanes) -> Option<()> {
        if let Some(earlier) = self.reads.iter().flatten().find(|read| read.link == link) {
            *result = earlier.numbers;
            return Some(());
        }
        peek_stored_floats(self.context, owner, key, |floats| result.load(floats))?;
        self.reads[self.read_count % MAX_SHARED_READS] = Some(Read {
            link,
            numbers: *result,
        });
        self.read_count += 1;
        Some(())
    }
}

//! A short cut for small formulas over a few stored doubles, where finding rules and passing terms
//! would cost more than the arithmetic. It gives up on anything else, and has changed nothing then.

#![allow(
    non_upper_case_globals,
    reason = "types are matched under their Atomese names"
)]

use super::FEW;
use crate::exec::Context;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

/// The most links that are tried, which bounds both the recursion and the work that may be wasted.
const MOST_LINKS: u8 = 32;
/// How many stored vectors are remembered, so that each is looked up once.
const MOST_KNOWN: usize = 4;

/// Every lane of a single number holds it, so spreading is free.
type Lanes = [f64; FEW];

struct Attempt<'a> {
    context: &'a Context,
    links_left: u8,
    known: [(Option<&'a Atom>, usize, Lanes); MOST_KNOWN],
    reads: usize,
}

impl Context {
    /// What `atom` executes to, if it is such a formula.
    #[inline]
    pub(in crate::exec) fn compute_few(&mut self, atom: &Atom) -> Option<Value> {
        let is_arithmetic = matches!(
            atom.atom_type(),
            PlusLink | MinusLink | TimesLink | DivideLink | AccumulateLink
        );
        if !is_arithmetic || self.wants_graphs() || self.session().is_interrupted() {
            return None;
        }
        let (known, mut lanes) = ([(None, 0, [0.0; FEW]); MOST_KNOWN], [0.0; FEW]);
        let mut attempt = Attempt {
            context: self,
            links_left: MOST_LINKS,
            known,
            reads: 0,
        };
        // Numbers alone give a Number.
        let len = attempt
            .compute(atom, &mut lanes)
            .filter(|_| attempt.reads > 0)?;
        self.memo.note_read();
        Some(Value::Float(lanes[..len].into()))
    }
}

impl<'a> Attempt<'a> {
    /// Fills `lanes`, and returns how many of them count.
    fn compute(&mut self, atom: &'a Atom, lanes: &mut Lanes) -> Option<usize> {
        self.links_left = self.links_left.checked_sub(1)?;
        match (atom.atom_type(), atom.members()) {
            (FloatValueOfLink, [holder, key]) => self.read(atom, holder, key, lanes),
            (NumberNode, _) => fill(atom.numbers()?, lanes),
            (PlusLink, [a, b]) => self.zip(a, b, lanes, |a, b| a + b),
            (MinusLink, [a, b]) => self.zip(a, b, lanes, |a, b| a - b),
            (TimesLink, [a, b]) => self.zip(a, b, lanes, |a, b| a * b),
            (DivideLink, [a, b]) => self.zip(a, b, lanes, |a, b| a / b),
            (AccumulateLink, [terms]) => {
                let len = self.compute(terms, lanes)?;
                *lanes = [lanes[..len].iter().fold(0.0, |sum, term| sum + term); FEW];
                Some(1)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn zip(
        &mut self,
        a: &'a Atom,
        b: &'a Atom,
        lanes: &mut Lanes,
        apply: impl Fn(f64, f64) -> f64,
    ) -> Option<usize> {
        let mut others = [0.0; FEW];
        let (a, b) = (self.compute(a, lanes)?, self.compute(b, &mut others)?);
        lanes
            .iter_mut()
            .zip(&others)
            .for_each(|(lane, &other)| *lane = apply(*lane, other));
        (a == b || a == 1 || b == 1).then_some(a.max(b))
    }

    #[inline]
    fn read(
        &mut self,
        link: &'a Atom,
        holder: &Atom,
        key: &Atom,
        lanes: &mut Lanes,
    ) -> Option<usize> {
        if let Some((_, len, known)) = self.known.iter().find(|known| known.0 == Some(link)) {
            *lanes = *known;
            return Some(*len);
        }
        if !self.context.space().contains_directly(holder)
            || holder.is_executable()
            || key.is_executable()
        {
            return None;
        }
        let len = holder.peek_floats(key, |floats| fill(floats, lanes))?;
        self.known[self.reads % MOST_KNOWN] = (Some(link), len, *lanes);
        self.reads += 1;
        Some(len)
    }
}

#[inline]
fn fill(numbers: &[f64], lanes: &mut Lanes) -> Option<usize> {
    let last = numbers.len().checked_sub(1).filter(|&last| last < FEW)?;
    *lanes = std::array::from_fn(|lane| numbers[lane.min(last)]);
    Some(numbers.len())
}

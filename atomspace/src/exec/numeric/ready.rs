//! Numbers that are computed as soon as they meet, without a graph and mostly without allocating.

use std::ops::Deref;

use crate::error::Result;
use crate::formula::{Binary, Element, Graph, Lengths};
use crate::store::Atom;
use crate::value::{Value, Vector};

/// The longest FloatValue that is not worth a graph.
pub const FEW: usize = 8;

/// The numbers of a NumberNode of any length, or of a short FloatValue.
#[derive(Clone)]
pub struct Ready {
    items: Items,
    pub is_number: bool,
}

#[derive(Clone)]
enum Items {
    Inline([f64; FEW], u8),
    Shared(Vector<f64>),
}

impl Deref for Ready {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match &self.items {
            Items::Inline(items, len) => &items[..usize::from(*len)],
            Items::Shared(items) => items,
        }
    }
}

impl Ready {
    #[inline(always)]
    pub fn from_fn(len: usize, is_number: bool, mut item: impl FnMut(usize) -> f64) -> Self {
        if len > FEW {
            return Self {
                items: Items::Shared((0..len).map(item).collect()),
                is_number,
            };
        }
        let items = std::array::from_fn(|at| if at < len { item(at) } else { 0.0 });
        Self {
            items: Items::Inline(items, len as u8),
            is_number,
        }
    }

    #[inline]
    pub fn floats(items: &[f64]) -> Self {
        Self::from_fn(items.len(), false, |at| items[at])
    }

    pub fn number(number: f64) -> Self {
        Self::from_fn(1, true, |_| number)
    }

    #[inline]
    pub fn sharing(items: &Vector<f64>, is_number: bool) -> Self {
        if items.len() > FEW {
            return Self {
                items: Items::Shared(items.clone()),
                is_number,
            };
        }
        Self::from_fn(items.len(), is_number, |at| items[at])
    }

    pub fn map(&self, apply: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(self.len(), self.is_number, |at| apply(self[at]))
    }

    #[inline(always)]
    pub fn zip(
        &self,
        other: &Self,
        lengths: Lengths,
        mut apply: impl FnMut(f64, f64) -> f64,
    ) -> Self {
        let (a, b, is_number) = (&**self, &**other, self.is_number && other.is_number);
        if a.len() == b.len() {
            return Self::from_fn(a.len(), is_number, |at| apply(a[at], b[at]));
        }
        let item = |items: &[f64], at: usize| match items {
            &[only] if lengths.spreads() => only,
            _ => items.get(at).copied().unwrap_or(lengths.fill()),
        };
        Self::from_fn(lengths.of(a.len(), b.len()), is_number, |at| {
            apply(item(a, at), item(b, at))
        })
    }

    #[inline(always)]
    pub fn binary(&self, op: Binary, other: &Self, lengths: Lengths) -> Self {
        match op {
            Binary::Add => self.zip(other, lengths, |a, b| a + b),
            Binary::Subtract => self.zip(other, lengths, |a, b| a - b),
            Binary::Multiply => self.zip(other, lengths, |a, b| a * b),
            Binary::Divide => self.zip(other, lengths, |a, b| a / b),
            // Numbers never reach a device, so they can have the reference's very bits.
            Binary::Power if self.is_number && other.is_number => {
                self.zip(other, lengths, f64::powf)
            }
            _ => self.zip(other, lengths, |a, b| op.apply(a, b)),
        }
    }

    #[inline]
    pub fn into_vector(self) -> Vector<f64> {
        match self.items {
            Items::Shared(items) => items,
            Items::Inline(..) => self[..].into(),
        }
    }

    #[inline]
    pub fn into_value(self) -> Result<Value> {
        if self.is_number {
            Atom::number(self.into_vector()).map(Value::Atom)
        } else {
            Ok(self.into_vector().into())
        }
    }

    /// A Number takes the precision of the vector that it meets.
    pub fn into_graph(self, peer: Element) -> Graph {
        match &self.items {
            _ if self.is_number && peer == Element::F32 => Graph::numbers(peer, &self),
            Items::Inline(..) => Graph::numbers(Element::F64, &self),
            Items::Shared(items) => Graph::doubles(items.clone()),
        }
    }
}

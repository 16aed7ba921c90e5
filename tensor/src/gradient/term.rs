//! Arithmetic for the rules of differentiation.

use std::ops;
use std::sync::Arc;

use crate::graph::{LengthRule, Node, Op, Tensor};
use crate::ops::{Binary, Unary};

/// A flat tensor. Those that meet have one type, and one length or a single element, so nothing can
/// fail. Constants are folded, since each would otherwise cost a launch.
#[derive(Clone)]
pub(super) struct Term {
    tensor: Tensor,
}

impl From<Tensor> for Term {
    fn from(tensor: Tensor) -> Self {
        Self {
            tensor: tensor.flatten(),
        }
    }
}

impl Term {
    pub fn of(node: &Arc<Node>) -> Self {
        Tensor::from_node(Arc::clone(node)).into()
    }

    pub fn tensor(&self) -> Tensor {
        self.tensor.clone()
    }

    pub fn len(&self) -> usize {
        self.tensor.len()
    }

    /// With all `len` elements, even if one has stood for them.
    pub fn spread(&self, len: usize) -> Tensor {
        self.tensor().broadcast_to(len)
    }

    /// A number of this one's type.
    pub fn constant(&self, number: f64) -> Self {
        Tensor::scalar(self.tensor.element(), number).into()
    }

    fn as_constant(&self) -> Option<f64> {
        match self.tensor.node()?.op {
            Op::Constant(number) => Some(number),
            _ => None,
        }
    }

    pub fn map(&self, function: Unary) -> Self {
        self.tensor().unary(function).into()
    }

    pub fn zip(&self, function: Binary, other: &Self) -> Self {
        match (function, self.as_constant(), other.as_constant()) {
            (_, Some(x), Some(y)) if !function.returns_bool() => {
                self.constant(function.apply(x, y))
            }
            (Binary::Multiply, Some(1.0), _) => other.clone(),
            (Binary::Multiply | Binary::Power, _, Some(1.0)) => self.clone(),
            (Binary::Power, _, Some(0.5)) => self.map(Unary::Sqrt),
            _ => {
                let result = self
                    .tensor()
                    .binary(function, other.tensor(), LengthRule::Broadcast);
                result.expect("the lengths agree").into()
            }
        }
    }

    /// `chosen` where this is true or not zero, and `other` elsewhere.
    pub fn choose(&self, chosen: &Self, other: &Self) -> Self {
        match self.as_constant() {
            Some(0.0) => other.clone(),
            Some(_) => chosen.clone(),
            None => {
                let mask = self.tensor();
                let result = mask.select(chosen.tensor(), other.tensor(), LengthRule::Broadcast);
                result.expect("the lengths agree").into()
            }
        }
    }

    /// `chosen` where this is true or not zero, and 0 elsewhere.
    pub fn or_zero(&self, chosen: Self) -> Self {
        self.choose(&chosen, &chosen.constant(0.0))
    }

    /// 1 or 0.
    pub fn is_positive(&self) -> Self {
        self.constant(0.0)
            .zip(Binary::Less, self)
            .or_zero(self.constant(1.0))
    }

    /// 1 or 0.
    pub fn equals(&self, other: &Self) -> Self {
        self.zip(Binary::Equal, other).or_zero(self.constant(1.0))
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident: $function:ident;)*) => {$(
        operators!(@for $trait::$method: $function, Term);
        operators!(@for $trait::$method: $function, &Term);
    )*};
    (@for $trait:ident::$method:ident: $function:ident, $term:ty) => {
        impl<T: std::borrow::Borrow<Term>> ops::$trait<T> for $term {
            type Output = Term;

            fn $method(self, other: T) -> Term {
                self.zip(Binary::$function, other.borrow())
            }
        }

        impl ops::$trait<$term> for f64 {
            type Output = Term;

            fn $method(self, other: $term) -> Term {
                other.constant(self).$method(other)
            }
        }
    };
}

operators! {
    Add::add: Add;
    Sub::sub: Subtract;
    Mul::mul: Multiply;
    Div::div: Divide;
}

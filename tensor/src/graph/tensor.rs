//! The handle to a graph, and the tensors that have no operands.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::smallvec;

use super::node::Operands;
use super::shape::Shape;
use super::{Alias, Literal, Node, Op};
use crate::backend::Data;
use crate::buffer::Element;
use crate::ops::{mix_bits, uniform};
use crate::tuning::{MAX_DEFERRED_LEN, MAX_DEFERRED_OPERATIONS};

/// An array, together with the operations that make it. Clones share their graph.
#[derive(Clone)]
pub struct Tensor {
    pub(super) repr: Repr,
}

#[derive(Clone)]
pub(super) enum Repr {
    Literal(Literal),
    Graph {
        node: Arc<Node>,
        /// `None` for a flat vector without labels.
        shape: Option<Arc<Shape>>,
    },
}

impl Tensor {
    pub(crate) fn from_node(node: Arc<Node>) -> Self {
        Self {
            repr: Repr::Graph { node, shape: None },
        }
    }

    /// A flat tensor for an operation.
    pub(crate) fn from_op<const N: usize>(
        op: Op,
        element: Element,
        len: usize,
        operands: [Self; N],
    ) -> Self {
        let operands = operands.into_iter().map(Self::into_node).collect();
        Self::from_node(Node::new(op, element, len, operands))
    }

    /// One number of the type `element`. It is no literal, so operations on it are not folded.
    pub fn scalar(element: Element, number: f64) -> Self {
        Self::from_node(Node::constant(element, number))
    }

    /// Doubles, rounded to the type `element`. They are no literal either.
    pub fn from_f64s(element: Element, numbers: &[f64]) -> Self {
        Data::from_f64s(element, numbers).into()
    }

    /// `len` zeros.
    pub fn zeros(element: Element, len: usize) -> Self {
        Self::scalar(element, 0.0).broadcast_to(len)
    }

    /// 0, 1, 2 and so on.
    pub fn positions(element: Element, len: usize) -> Self {
        if len == 1 {
            return Self::scalar(element, 0.0);
        }
        Self::from_node(Node::new(Op::Position, element, len, Operands::new()))
    }

    /// Floats in [0, 1) that depend only on the seed and on their position.
    pub fn random(element: Element, len: usize, seed: u64) -> Self {
        let seed = mix_bits(seed);
        if len == 1 {
            return Self::scalar(element, uniform(element, seed, 0));
        }
        Self::from_node(Node::new(
            Op::Random { seed },
            element,
            len,
            Operands::new(),
        ))
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.repr {
            Repr::Literal(literal) => literal.len(),
            Repr::Graph { node, .. } => node.len,
        }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of the elements. That of a literal is `F64`.
    #[inline]
    pub fn element(&self) -> Element {
        match &self.repr {
            Repr::Literal(_) => Element::F64,
            Repr::Graph { node, .. } => node.element,
        }
    }

    /// The literal, if the tensor is one.
    #[inline]
    pub fn as_literal(&self) -> Option<&Literal> {
        match &self.repr {
            Repr::Literal(literal) => Some(literal),
            Repr::Graph { .. } => None,
        }
    }

    /// The literal if the tensor is one, and otherwise the tensor itself.
    #[inline]
    pub fn into_literal(self) -> Result<Literal, Self> {
        match self.repr {
            Repr::Literal(literal) => Ok(literal),
            Repr::Graph { .. } => Err(self),
        }
    }

    /// Whether it is a [weak literal](Literal).
    #[inline]
    pub fn is_weak(&self) -> bool {
        self.as_literal().is_some_and(Literal::is_weak)
    }

    /// The same elements as a leaf, if they are a literal. Operations on that are not folded.
    #[must_use]
    pub fn into_graph(self) -> Self {
        self.into_graph_beside(Element::F64)
    }

    /// Like [`Self::into_graph`], for an operand that meets elements of the type `peer`.
    pub(super) fn into_graph_beside(self, peer: Element) -> Self {
        let Repr::Literal(literal) = &self.repr else {
            return self;
        };
        let element = if literal.is_weak() && peer == Element::F32 {
            peer
        } else {
            Element::F64
        };
        Self::from_node(literal.to_node(element))
    }

    /// The elements, if there is nothing left to compute.
    pub fn data(&self) -> Option<Data> {
        match &self.repr {
            Repr::Literal(literal) => Some(literal.clone().into_vector().into()),
            Repr::Graph { node, .. } => node.data(),
        }
    }

    /// A leaf with this tensor's shape and labels, for its computed elements.
    #[must_use]
    pub fn with_data(&self, data: Data) -> Self {
        Self::from(data).with_shape(self.stored_shape().cloned())
    }

    /// The same elements, as something that a kernel must compute. That moves them to where the
    /// kernel runs.
    #[must_use]
    pub fn copied(self) -> Self {
        let shape = self.stored_shape().cloned();
        let node = self.into_node();
        let copy = Node::new(Op::Convert, node.element, node.len, smallvec![node]);
        Self::from_node(copy).with_shape(shape)
    }

    /// Whether any of its inputs is on a device.
    pub fn reads_device(&self) -> bool {
        self.node().is_some_and(|node| node.reads_device)
    }

    /// Whether it is an operation that some kernel has computed already, as a step of its own.
    pub fn was_scheduled(&self) -> bool {
        self.node()
            .is_some_and(|node| node.weight > 0 && node.was_scheduled.load(Relaxed))
    }

    /// Whether a gradient is being taken through it, so that it cannot be computed yet.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.node().is_some_and(|node| node.live_watch().is_some())
    }

    /// Whether its elements can differ from one run to the next.
    pub fn has_parameters(&self) -> bool {
        self.node().is_some_and(|node| node.has_parameters)
    }

    /// The same elements, through which no gradient passes.
    #[must_use]
    pub fn stop_gradient(self) -> Self {
        if !self.is_watched() {
            return self;
        }
        let op = Op::Alias(Alias::Stopped);
        Self::from_op(op, self.element(), self.len(), [self.clone()]).shaped_like(&self)
    }

    /// Whether it is so little elementwise work that a launch would cost more.
    pub(crate) fn is_deferrable(&self) -> bool {
        self.node().is_some_and(|node| {
            node.len <= MAX_DEFERRED_LEN && (1..MAX_DEFERRED_OPERATIONS).contains(&node.weight)
        })
    }

    pub(crate) fn node(&self) -> Option<&Arc<Node>> {
        match &self.repr {
            Repr::Literal(_) => None,
            Repr::Graph { node, .. } => Some(node),
        }
    }

    pub(crate) fn into_node(self) -> Arc<Node> {
        match self.repr {
            Repr::Literal(literal) => literal.to_node(Element::F64),
            Repr::Graph { node, .. } => node,
        }
    }
}

impl From<Literal> for Tensor {
    #[inline]
    fn from(literal: Literal) -> Self {
        Self {
            repr: Repr::Literal(literal),
        }
    }
}

/// A weak literal.
impl From<f64> for Tensor {
    #[inline]
    fn from(number: f64) -> Self {
        Literal::from(number).into()
    }
}

/// A flat input.
impl<T: Into<Data>> From<T> for Tensor {
    fn from(data: T) -> Self {
        Self::from_node(Node::input(data.into()))
    }
}

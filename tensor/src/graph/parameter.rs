//! Leaves whose elements can be replaced, so that one program serves every round of a loop.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::node::Operands;
use super::{Node, Op, Tensor};
use crate::backend::Data;
use crate::buffer::Element;
use crate::error::{Result, ShapeError};

/// A flat leaf that is never folded into a constant, and never merged with an equal input.
///
/// Each run of a graph reads the elements that the parameter has at that time.
#[derive(Clone)]
pub struct Parameter {
    node: Arc<Node>,
}

impl Parameter {
    /// The first elements settle the parameter's type and length.
    pub fn new(data: Data) -> Self {
        let element = data.element();
        let len = data.len();
        let op = Op::Parameter(Mutex::new(data));
        Self {
            node: Node::new(op, element, len, Operands::new()),
        }
    }

    /// The leaf, to build a graph on.
    pub fn tensor(&self) -> Tensor {
        Tensor::from_node(Arc::clone(&self.node))
    }

    /// The present elements.
    pub fn get(&self) -> Data {
        self.node.data().expect("a leaf has data")
    }

    /// Takes the elements away, so that they can be changed in place. No graph may read the parameter
    /// until it is set again.
    pub fn take(&self) -> Data {
        let nothing = Data::from_f64s(self.node.element, &[]);
        match &self.node.op {
            Op::Parameter(current) => std::mem::replace(&mut *current.lock(), nothing),
            _ => nothing,
        }
    }

    /// Whether anything that depends on it has been scheduled.
    pub fn was_read(&self) -> bool {
        self.node.was_scheduled.load(Relaxed)
    }

    /// Replaces the elements with as many of the same type.
    pub fn set(&self, data: Data) -> Result<()> {
        let operation = "setting a parameter";
        if data.element() != self.node.element {
            return Err(ShapeError::ElementType {
                operation,
                expected: "elements of its type",
            }
            .into());
        }
        if data.len() != self.node.len {
            let left = vec![self.node.len];
            return Err(ShapeError::Operands {
                operation,
                left,
                right: vec![data.len()],
            }
            .into());
        }
        // An empty parameter is an ordinary input, and has nothing to replace.
        if let Op::Parameter(current) = &self.node.op {
            *current.lock() = data;
        }
        Ok(())
    }
}

/// One number that can be replaced between runs. Kernels get it as an argument, so that takes no transfer.
#[derive(Clone)]
pub struct Argument {
    node: Arc<Node>,
}

impl Argument {
    /// The type must hold each number that it is given.
    pub fn new(element: Element, number: f64) -> Self {
        let op = Op::Argument(number.to_bits().into());
        Self {
            node: Node::new(op, element, 1, Operands::new()),
        }
    }

    /// The number, to build a graph on.
    pub fn tensor(&self) -> Tensor {
        Tensor::from_node(Arc::clone(&self.node))
    }

    /// Replaces the number.
    pub fn set(&self, number: f64) {
        if let Op::Argument(bits) = &self.node.op {
            bits.store(number.to_bits(), Relaxed);
        }
    }

    /// Whether anything that depends on it has been scheduled.
    pub fn was_read(&self) -> bool {
        self.node.was_scheduled.load(Relaxed)
    }
}

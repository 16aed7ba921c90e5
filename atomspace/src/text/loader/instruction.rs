//! Parsed records, as postfix instructions for a stack machine.

use std::borrow::Cow;

use super::error::SpannedFault;
use crate::types::Type;
use crate::value::{TruthValue, Value};

/// Each instruction pops its operands, and pushes its result.
pub enum Instruction<'a> {
    Node(Type, Cow<'a, str>),
    /// A link of so many members.
    Link(Type, usize),
    /// An atom in no space, or a finished vector.
    Literal(Box<Value>),
    /// Any other value, from so many arguments to its constructor.
    Construct(Type, usize),
    /// Pops a key and a value, and stores them on the atom below, which stays.
    SetValue,
    /// Pops a key, and removes its value from the atom below, which stays.
    RemoveValue,
    /// Gives the atom on top a truth value.
    SetTruth(Box<TruthValue>),
    Extract {
        is_recursive: bool,
    },
    /// Ends the record that starts at this offset.
    End(usize),
}

/// The whole records of one chunk of text.
pub struct Chunk<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// Whether adding its atoms could fail, or could give another result in another order.
    pub needs_order: bool,
    pub ending: Ending,
}

/// What follows the last whole record of a chunk.
pub enum Ending {
    Complete,
    /// A record or a comment starts at this offset, and goes on past the chunk.
    Unfinished {
        start: usize,
    },
    Fault(Box<SpannedFault>),
}

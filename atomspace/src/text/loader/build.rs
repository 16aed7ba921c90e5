//! Runs a chunk's instructions against a space.

use smallvec::SmallVec;

use super::batch::Batch;
use super::error::{Fault, SpannedFault};
use super::instruction::{Chunk, Instruction};
use crate::Context;
use crate::error::{Error, Result};
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};
use crate::value::{TruthValue, Value};

type Outcome<T = ()> = Result<T, Box<SpannedFault>>;

fn refused(record: usize) -> impl Fn(Error) -> Box<SpannedFault> {
    move |error| Fault::Refused(error).at_byte(record)
}

/// A value to store, or with `None`, to remove.
pub struct ValueWrite {
    atom: Atom,
    key: Atom,
    value: Option<Value>,
    /// Where its record starts.
    record: usize,
}

pub fn apply(writes: impl IntoIterator<Item = ValueWrite>, space: &AtomSpace) -> Outcome {
    for write in writes {
        let written = match write.value {
            Some(value) => space.set_value(&write.atom, &write.key, value),
            None => space.remove_value(&write.atom, &write.key),
        };
        written.map_err(refused(write.record))?;
    }
    Ok(())
}

/// When the values of a chunk are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    AfterEachRecord,
    /// They are returned, to be applied after those of earlier chunks.
    Deferred,
}

/// Adds a chunk's atoms, and returns the values that were deferred.
pub fn add_chunk(
    context: &mut Context,
    chunk: &Chunk<'_>,
    values: Values,
) -> Outcome<Vec<ValueWrite>> {
    let mut machine = Machine::default();
    let mut batch = Batch::default();
    let mut rest = &chunk.instructions[..];
    while !rest.is_empty() {
        let (instructions, later) = rest.split_at(batch.prefetch(context.space(), rest));
        rest = later;

        for record in instructions.split_inclusive(|last| matches!(last, Instruction::End(_))) {
            let [body @ .., Instruction::End(start)] = record else {
                unreachable!("a chunk holds whole records")
            };
            if !chunk.needs_order
                && batch
                    .add_if_plain(context.space(), body)
                    .map_err(refused(*start))?
            {
                continue;
            }
            machine.run(context, record, *start)?;
            if values == Values::AfterEachRecord {
                apply(machine.writes.drain(..), context.space())?;
            }
        }
    }
    Ok(machine.writes)
}

/// The value of a chunk that is one value.
pub fn value(context: &mut Context, chunk: &Chunk<'_>) -> Outcome<Value> {
    let mut machine = Machine::default();
    machine.run(context, &chunk.instructions, 0)?;
    apply(machine.writes, context.space())?;
    Ok(machine.stack.pop().expect("a value was parsed"))
}

/// The atom of a chunk that is one record without values. It belongs to no space.
pub fn detached_atom(chunk: &Chunk<'_>) -> Result<Atom, Fault> {
    let mut stack = Vec::new();
    let mut records = 0;
    for instruction in &chunk.instructions {
        let atom = match instruction {
            Instruction::Node(ty, name) => Atom::node(*ty, name)?,
            Instruction::Link(ty, count) => Atom::link(*ty, &stack.split_off(stack.len() - count))?,
            Instruction::Literal(literal) => literal.as_atom().ok_or(Fault::NeedsSpace)?.clone(),
            Instruction::End(_) => {
                records += 1;
                continue;
            }
            _ => return Err(Fault::NeedsSpace),
        };
        stack.push(atom);
    }
    match stack.pop() {
        Some(atom) if records == 1 => Ok(atom),
        _ => Err(Fault::NotOneAtom(records)),
    }
}

#[derive(Default)]
struct Machine {
    stack: Vec<Value>,
    writes: Vec<ValueWrite>,
}

impl Machine {
    fn run(
        &mut self,
        context: &mut Context,
        instructions: &[Instruction<'_>],
        record: usize,
    ) -> Outcome {
        for instruction in instructions {
            self.step(context, instruction, record)
                .map_err(refused(record))?;
        }
        Ok(())
    }

    #[inline]
    fn step(
        &mut self,
        context: &mut Context,
        instruction: &Instruction<'_>,
        record: usize,
    ) -> Result<()> {
        let space = context.space();
        match instruction {
            Instruction::Node(types::AtomSpace, name) => {
                self.stack.push(named_space(space, name)?.into());
            }
            Instruction::Node(ty, name) => self.stack.push(space.node(*ty, name)?.into()),
            Instruction::Link(ty, count) => {
                let link = add_link(space, *ty, self.top(*count))?;
                self.replace_top(*count, link.into());
            }
            Instruction::Literal(literal) => self.stack.push(match &**literal {
                Value::Atom(atom) => space.add(atom)?.into(),
                vector => vector.clone(),
            }),
            Instruction::Construct(ty, count) => {
                let value = context.restore_value(*ty, self.top(*count))?;
                self.replace_top(*count, value);
            }
            Instruction::SetValue => {
                let value = self.stack.pop();
                let key = self.pop_atom();
                self.write(key, value, record);
            }
            Instruction::RemoveValue => {
                let key = self.pop_atom();
                self.write(key, None, record);
            }
            Instruction::SetTruth(truth) => {
                self.write(TruthValue::key().clone(), Some((**truth).into()), record);
            }
            Instruction::Extract { is_recursive: true } => {
                space.extract_recursive(&self.pop_atom())?;
            }
            Instruction::Extract { .. } => {
                space.extract(&self.pop_atom())?;
            }
            Instruction::End(_) => self.stack.clear(),
        }
        Ok(())
    }

    fn top(&self, count: usize) -> &[Value] {
        &self.stack[self.stack.len() - count..]
    }

    fn replace_top(&mut self, count: usize, result: Value) {
        self.stack.truncate(self.stack.len() - count);
        self.stack.push(result);
    }

    fn pop_atom(&mut self) -> Atom {
        match self.stack.pop() {
            Some(Value::Atom(atom)) => atom,
            _ => unreachable!("{ONLY_ATOMS}"),
        }
    }

    /// Queues a write to the atom on top of the stack.
    fn write(&mut self, key: Atom, value: Option<Value>, record: usize) {
        let atom = self.top(1)[0].as_atom().expect(ONLY_ATOMS).clone();
        self.writes.push(ValueWrite {
            atom,
            key,
            value,
            record,
        });
    }
}

const ONLY_ATOMS: &str = "the parser lets only atoms stand here";

#[inline]
fn add_link(space: &AtomSpace, ty: Type, operands: &[Value]) -> Result<Atom> {
    let members: SmallVec<[&Atom; 4]> = operands
        .iter()
        .map(|operand| operand.as_atom().expect(ONLY_ATOMS))
        .collect();
    match members[..] {
        // A file may define a Filter's procedure later than it uses it.
        [procedure, _]
            if ty == types::FilterLink && procedure.is_a(types::DefinedProcedureNode) =>
        {
            space.add(&Atom::unchecked_link(ty, &members)?)
        }
        _ => space.link(ty, &members),
    }
}

fn named_space(space: &AtomSpace, name: &str) -> Result<Atom> {
    match space.find_node(types::AtomSpace, name) {
        Some(known) => Ok(known),
        None if name == space.name() => Ok(space.as_atom().clone()),
        None => space.add(AtomSpace::with_parents(Some(name), &[])?.as_atom()),
    }
}

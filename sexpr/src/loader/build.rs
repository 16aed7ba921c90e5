//! Runs the instructions of a parsed piece against a space.

use atomspace::{Atom, AtomSpace, Context, TruthValue, Value, types};
use smallvec::SmallVec;

use super::parse::{Fault, Instruction, Piece};
use super::plain::PlainRecords;

/// A value to store or to remove, once those of earlier pieces have been.
pub struct Change {
    atom: Atom,
    key: Atom,
    value: Option<Value>,
    record: usize,
}

fn fault(record: usize, error: &atomspace::Error) -> Fault {
    Fault::at(record..record + 1, error.to_string())
}

impl Change {
    pub fn apply(self, space: &AtomSpace) -> Result<(), Fault> {
        match self.value {
            Some(value) => space.set_value(&self.atom, &self.key, value),
            None => space.remove_value(&self.atom, &self.key),
        }
        .map_or_else(|error| Err(fault(self.record, &error)), |_| Ok(()))
    }
}

/// Adds a piece's atoms. Its values go to `deferred` if there is one, and else onto the atoms.
pub fn run(
    context: &mut Context,
    piece: &Piece<'_>,
    mut deferred: Option<&mut Vec<Change>>,
) -> Result<(), Fault> {
    let (mut stack, mut changes, mut plain) = (Vec::new(), Vec::new(), PlainRecords::default());
    let mut rest = &piece.instructions[..];
    while !rest.is_empty() {
        let batch;
        (batch, rest) = rest.split_at(plain.look_ahead(context.space(), rest));
        for instructions in batch.split_inclusive(|it| matches!(it, Instruction::End(_))) {
            let Some((&Instruction::End(record), body)) = instructions.split_last() else {
                unreachable!("only whole records are kept")
            };
            if !piece.needs_order
                && plain
                    .add(context.space(), body)
                    .map_err(|it| fault(record, &it))?
            {
                continue;
            }
            for instruction in instructions {
                step(context, instruction, &mut stack, |atom, key, value| {
                    changes.push(Change {
                        atom,
                        key,
                        value,
                        record,
                    })
                })
                .map_err(|error| fault(record, &error))?;
            }
            match &mut deferred {
                Some(deferred) => deferred.append(&mut changes),
                None => changes
                    .drain(..)
                    .try_for_each(|change| change.apply(context.space()))?,
            }
        }
    }
    Ok(())
}

/// What the instructions of one value make.
pub fn value(context: &mut Context, piece: &Piece<'_>) -> Result<Value, Fault> {
    let (mut stack, mut changes) = (Vec::new(), Vec::new());
    for instruction in &piece.instructions {
        step(context, instruction, &mut stack, |atom, key, value| {
            changes.push(Change {
                atom,
                key,
                value,
                record: 0,
            })
        })
        .map_err(|error| fault(0, &error))?;
    }
    changes
        .into_iter()
        .try_for_each(|change| change.apply(context.space()))?;
    Ok(stack.pop().expect("a value was parsed"))
}

fn atom(operand: &Value) -> &Atom {
    operand
        .as_atom()
        .expect("the parser lets only atoms stand here")
}

#[inline]
fn step(
    context: &mut Context,
    instruction: &Instruction<'_>,
    stack: &mut Vec<Value>,
    change: impl FnOnce(Atom, Atom, Option<Value>),
) -> atomspace::Result<()> {
    let space = context.space();
    let (result, operands) = match instruction {
        Instruction::Node(types::AtomSpace, name) => (named_space(space, name)?.into(), 0),
        Instruction::Node(ty, name) => (space.node(*ty, name)?.into(), 0),
        // A file may define a Filter's procedure later than it uses it.
        Instruction::Link(types::FilterLink, 2)
            if stack[stack.len() - 2].is_a(types::DefinedProcedureNode) =>
        {
            let members = [2, 1].map(|back| atom(&stack[stack.len() - back]));
            (
                space
                    .add(&atomspace::internal::unchecked_link(
                        types::FilterLink,
                        &members,
                    )?)?
                    .into(),
                2,
            )
        }
        Instruction::Link(ty, count) => {
            let members: SmallVec<[&Atom; 4]> =
                stack[stack.len() - count..].iter().map(atom).collect();
            (space.link(*ty, &members)?.into(), *count)
        }
        Instruction::Literal(literal) => (
            literal.as_atom().map_or_else(
                || Ok((**literal).clone()),
                |node| space.add(node).map(Value::Atom),
            )?,
            0,
        ),
        Instruction::Collect(ty, count) => (
            context.restore_value(*ty, &stack[stack.len() - count..])?,
            *count,
        ),
        Instruction::Set | Instruction::Remove => {
            let value = stack.pop_if(|_| matches!(instruction, Instruction::Set));
            let key = stack.split_off(stack.len() - 1);
            change(
                atom(&stack[stack.len() - 1]).clone(),
                atom(&key[0]).clone(),
                value,
            );
            return Ok(());
        }
        Instruction::Truth(truth) => {
            change(
                atom(&stack[stack.len() - 1]).clone(),
                TruthValue::key().clone(),
                Some((**truth).into()),
            );
            return Ok(());
        }
        Instruction::Extract { is_recursive } => {
            let extract = if *is_recursive {
                AtomSpace::extract_recursive
            } else {
                AtomSpace::extract
            };
            return extract(space, atom(&stack[0])).map(drop);
        }
        Instruction::End(_) => {
            stack.clear();
            return Ok(());
        }
    };
    stack.truncate(stack.len() - operands);
    stack.push(result);
    Ok(())
}

/// The atom of a piece that is one record without values. It belongs to no space.
pub fn detached(piece: &Piece<'_>) -> Result<Atom, Fault> {
    let (mut stack, mut records) = (Vec::new(), 0);
    for instruction in &piece.instructions {
        let made = match instruction {
            Instruction::Node(ty, name) => Atom::node(*ty, name),
            Instruction::Literal(node) if node.as_atom().is_some() => Ok(atom(node).clone()),
            Instruction::Link(ty, count) => Atom::link(*ty, &stack.split_off(stack.len() - count)),
            Instruction::End(_) => {
                records += 1;
                continue;
            }
            _ => {
                return Err(Fault::at(
                    0..0,
                    "an atom in no space cannot be written with values or commands",
                ));
            }
        };
        stack.push(made.map_err(|error| Fault::at(0..0, error.to_string()))?);
    }
    stack
        .pop()
        .filter(|_| records == 1)
        .ok_or_else(|| Fault::at(0..0, format!("expected one atom, but found {records}")))
}

fn named_space(space: &AtomSpace, name: &str) -> atomspace::Result<Atom> {
    match space.find_node(types::AtomSpace, name) {
        Some(known) => Ok(known),
        None if name == space.name() => Ok(space.as_atom().clone()),
        None => space.add(AtomSpace::with_parents(Some(name), &[])?.as_atom()),
    }
}

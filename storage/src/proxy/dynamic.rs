//! `DynamicDataProxy`, which answers fetches from its own values.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Context, Result, Value, types};

use crate::backend::{Backend, Read};

pub struct DynamicData(pub Atom);

impl Backend for DynamicData {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let (atom, sources) = match read {
            Read::Atom(atom) => (atom, self.0.entries()),
            Read::Value(atom, key) => (
                atom,
                Vec::from_iter(self.0.value(key).map(|it| (key.clone(), it))),
            ),
            _ => return Ok(()),
        };
        let space = context.space().clone();
        for (key, source) in sources {
            let value = match source {
                Value::Atom(procedure) if procedure.is_a(types::ProcedureNode) => {
                    let members = [
                        space.add(&procedure)?,
                        space.link(types::ListLink, &[atom])?,
                    ];
                    context.execute(&space.link(types::ExecutionOutputLink, &members)?)?
                }
                plain => plain,
            };
            space.set_value(atom, &key, value)?;
        }
        Ok(())
    }
}

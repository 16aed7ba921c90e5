//! `DynamicDataProxy`, which answers a fetch from the proxy's own values. A value that is a
//! procedure is called on the fetched atom.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Context, Result, Value, types};

use crate::backend::{Backend, Read};

pub struct DynamicData {
    pub proxy: Atom,
}

impl Backend for DynamicData {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let (atom, sources) = match read {
            Read::Atom(atom) => (atom, self.proxy.entries()),
            Read::Value(atom, key) => match self.proxy.value(key) {
                Some(source) => (atom, vec![(key.clone(), source)]),
                None => return Ok(()),
            },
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

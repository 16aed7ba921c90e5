//! OnDevice, which says where one expression runs.

use std::sync::Arc;

use super::Numeric;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly, refusal};
use crate::formula;
use crate::store::Atom;
use crate::types::OnDeviceLink;

pub const RULES: Rules = &[(OnDeviceLink, Pure(Context::on_device))];

impl Context {
    fn on_device(&mut self, link: &Atom) -> Result<Term> {
        let [device, expression] = exactly(link)?;
        let device = self.evaluate_fully(device)?;
        let name = device
            .as_atom()
            .filter(|node| !node.is_link())
            .map(Atom::name);
        let Ok(placement) = name
            .ok_or_else(|| refusal(link, "a node that names a device", &device))?
            .parse();
        let inner = Arc::new(self.settings.placed(placement));
        let (outer, mark) = (
            std::mem::replace(&mut self.settings, inner),
            self.memo.mark(),
        );
        let result = self.operand(expression).and_then(|term| match term {
            Term::Numeric(Numeric::Graph(graph)) => {
                formula::compute_here(graph, &self.settings, self.session()).map(Term::graph)
            }
            other => Ok(other),
        });
        self.memo.rewind(mark);
        self.settings = outer;
        result
    }
}

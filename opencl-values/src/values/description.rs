//! A program's kernels as atoms, so that queries can find them.

use atomspace::types::{ChoiceLink, Connector, ConnectorSeq, ItemNode, Section, SexNode, TypeNode};
use atomspace::{Atom, AtomSpace, Result};

use crate::{AddressSpace, Parameter, Program};

/// A `ChoiceLink` with a `Section` for each kernel, and a `Connector` for each parameter.
pub fn describe(space: &AtomSpace, program: &Program) -> Result<Atom> {
    let mut sections = Vec::new();
    for kernel in program.kernels() {
        let mut connectors = Vec::new();
        for parameter in kernel.parameters() {
            connectors.push(connector(space, parameter)?);
        }
        let name = space.node(ItemNode, kernel.name())?;
        sections.push(space.link(Section, &[name, space.link(ConnectorSeq, &connectors)?])?);
    }
    space.link(ChoiceLink, &sections)
}

fn connector(space: &AtomSpace, parameter: &Parameter) -> Result<Atom> {
    let role = match parameter.address_space() {
        AddressSpace::Private => "scalar",
        _ if parameter.is_output() => "output",
        _ => "input",
    };
    let ty = space.node(TypeNode, "FloatValue")?;
    space.link(Connector, &[ty, space.node(SexNode, role)?])
}

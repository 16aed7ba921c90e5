//! A program's kernels as atoms, so that queries can find them.

use atomspace::types::{ChoiceLink, Connector, ConnectorSeq, ItemNode, Section, SexNode, TypeNode};
use atomspace::{Atom, AtomSpace, Result};

use crate::{AddressSpace, Kernel, Parameter, Program};

/// A `ChoiceLink` with a `Section` for each kernel, and a `Connector` for each parameter.
pub fn describe(space: &AtomSpace, program: &Program) -> Result<Atom> {
    let connector = |parameter: &Parameter| {
        let role = match parameter.address_space() {
            AddressSpace::Private => "scalar",
            _ if parameter.is_output() => "output",
            _ => "input",
        };
        space.link(
            Connector,
            &[
                space.node(TypeNode, "FloatValue")?,
                space.node(SexNode, role)?,
            ],
        )
    };
    let section = |kernel: &Kernel| {
        let connectors = kernel
            .parameters()
            .iter()
            .map(connector)
            .collect::<Result<Vec<_>>>()?;
        let name = space.node(ItemNode, kernel.name())?;
        space.link(Section, &[name, space.link(ConnectorSeq, &connectors)?])
    };
    space.link(
        ChoiceLink,
        &program
            .kernels()
            .iter()
            .map(section)
            .collect::<Result<Vec<_>>>()?,
    )
}

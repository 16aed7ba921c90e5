//! Matching in reverse, for `Dual`: finds the stored patterns that match a given atom.

use super::{Executor, Pattern, first_match};
use crate::error::{Error, Result};
use crate::store::scope::{Variable, free_variables};
use crate::store::{Atom, ByContent};
use crate::types::{Type, VariableNode};

/// The links of the space that have free variables and match `data`.
pub(crate) fn patterns_matching(executor: &mut dyn Executor, data: &Atom) -> Result<Vec<Atom>> {
    let mut matching = Vec::new();
    for candidate in links_with_variables(executor, data.atom_type())? {
        if candidate.same_content(data) {
            continue;
        }
        executor.check_interrupt()?;
        let variables = free_variables(&[&candidate]);
        let variables = variables.into_iter().map(Variable::untyped).collect();
        let pattern = match Pattern::for_dual(variables, &candidate) {
            Ok(pattern) => pattern,
            Err(limit @ Error::Limit { .. }) => return Err(limit),
            // A link that is no valid pattern matches nothing.
            Err(_) => continue,
        };
        if pattern.width > 0 && first_match(executor, &pattern, &[], data)?.is_some() {
            matching.push(candidate);
        }
    }
    Ok(matching)
}

/// The links of a type that contain a variable.
///
/// A breadth-first search goes up from all variable nodes. It gives way to a scan of the type once
/// it has seen as many atoms as that has.
fn links_with_variables(executor: &dyn Executor, ty: Type) -> Result<Vec<Atom>> {
    let space = executor.space();
    let scan_cost = space.estimate_count(|other| other == ty);

    if space.estimate_count(|other| other.is_a(VariableNode)) < scan_cost {
        let mut reached: Vec<Atom> = space.atoms_under(VariableNode).collect();
        let mut seen = foldhash::HashSet::default();
        let mut next = 0;
        while next < reached.len() && reached.len() < scan_cost {
            executor.check_interrupt()?;
            for link in space.incoming(&reached[next]) {
                if seen.insert(ByContent(link.clone())) {
                    reached.push(link);
                }
            }
            next += 1;
        }
        if next == reached.len() {
            reached.retain(|atom| atom.atom_type() == ty && atom.is_link());
            return Ok(reached);
        }
    }

    let scanned = space.atoms_of_type(ty);
    Ok(scanned
        .filter(|atom| atom.is_open() && atom.is_link())
        .collect())
}

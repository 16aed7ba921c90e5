//! Loads `path` and `shortest-path`, by searching from whichever end has fewer known atoms.

use std::time::Instant;

use rayon::prelude::*;
use relation::paths::{Lengths, Limits, reachable, shortest_paths};
use relation::{Relation, Trie, Variable};

use super::ids::is_atom;
use super::load::Loader;
use super::log::Origin;
use crate::error::Result;
use crate::select::Cell;
use crate::select::syntax::{Path, PathKind, Term};

/// A superset of the atoms at one end of a path, ascending.
struct End {
    ids: Vec<u32>,
    is_selective: bool,
}

impl Loader<'_> {
    pub fn load_path(&mut self, path: &Path) -> Result<()> {
        let start = Instant::now();
        let edges = self
            .edges(&path.step, &path.span)?
            .unwrap_or_else(|| Relation::new(vec![Vec::new(); 2]).into());
        let mut near = self.end(&path.ends[0])?;
        let mut far = self.end(&path.ends[1])?;
        let size = |end: &Option<End>| end.as_ref().map_or(usize::MAX, |end| end.ids.len());
        let is_backwards = size(&far) < size(&near);
        let mut ends = path.ends.each_ref();
        if is_backwards {
            std::mem::swap(&mut near, &mut far);
            ends.reverse();
        }
        let trie = edges.trie(if is_backwards { &[1, 0] } else { &[0, 1] })?;
        let near = near.unwrap_or_else(|| every_node(&edges));

        let mut variables = ends.map(variable_of).to_vec();
        let targets = far.as_ref().map(|far| &*far.ids);
        let mut relation = match &path.kind {
            PathKind::Reach { least, most } => {
                let mut lengths = Lengths {
                    least: self.run.eval_count(least)?,
                    most: None,
                };
                if let Some(most) = most {
                    lengths.most = Some(self.run.eval_count(most)?);
                }
                Relation::new(reachable(&trie, &near.ids, lengths, self.limits())?.into())
            }
            PathKind::Shortest { nodes } => {
                variables.push(*nodes);
                self.shortest(&trie, &near.ids, targets, is_backwards)?
            }
        };
        if let (Term::Atom(_), Some(targets)) = (ends[1], targets) {
            relation = relation.filter(|row| targets.contains(&relation.columns()[1][row]));
        }

        self.add(relation, &variables, near.is_selective);
        self.log(
            &path.span,
            Origin::Search {
                sources: near.ids.len(),
            },
            start,
        );
        Ok(())
    }

    fn limits(&self) -> Limits<'_> {
        Limits {
            monitor: self.run.runtime.monitor(),
            budget: &self.run.budget,
        }
    }

    fn end(&self, term: &Term) -> Result<Option<End>> {
        Ok(match term {
            Term::Atom(atom) => Some(End {
                ids: Vec::from_iter(self.run.id_of(*atom)),
                is_selective: true,
            }),
            Term::Variable(variable) => self.domain(*variable)?.map(|domain| End {
                ids: domain
                    .ids()
                    .iter()
                    .copied()
                    .filter(|id| is_atom(*id))
                    .collect(),
                is_selective: domain.is_selective,
            }),
            Term::Any | Term::Link(..) => None,
        })
    }

    /// Rows of a source, a target, and the list of the nodes between.
    fn shortest(
        &self,
        edges: &Trie,
        sources: &[u32],
        targets: Option<&[u32]>,
        is_backwards: bool,
    ) -> Result<Relation> {
        let limits = self.limits();
        let search = |&source: &u32| shortest_paths(edges, source, targets, limits);
        let found: Vec<_> = sources.par_iter().map(search).collect::<Result<_, _>>()?;

        let dictionary = &self.run.dictionary;
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut lists = Vec::new();
        for mut path in found.into_iter().flatten() {
            starts.push(path[0]);
            ends.push(path[path.len() - 1]);
            if is_backwards {
                path.reverse();
            }
            lists.push(Cell::List(
                path.into_iter().map(|id| dictionary.decode(id)).collect(),
            ));
        }
        Ok(Relation::new(vec![
            starts,
            ends,
            dictionary.encode(lists, &self.run.budget)?,
        ]))
    }
}

fn variable_of(term: &Term) -> Option<Variable> {
    term.variables().iter().next()
}

fn every_node(edges: &Relation) -> End {
    let mut ids = edges.columns().concat();
    ids.par_sort_unstable();
    ids.dedup();
    End {
        ids,
        is_selective: false,
    }
}

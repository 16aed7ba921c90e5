//! The links of one shape as columns of ids.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rayon::prelude::*;
use relation::Relation;
use tensor::Monitor;

use super::Shape;
use super::lazy::LazyRows;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, Block, Id};
use crate::tuning::FACTS_PER_TASK;
use crate::types::Type;

/// Some or all facts of a shape. While this lives, each of its ids stays that of its atom.
pub struct Facts {
    /// The link of each row. With lazy rows, it is only the links that were atoms already.
    links: Vec<Atom>,
    /// `None` if the shape has no column.
    members: Option<Arc<Relation>>,
    with_links: OnceLock<Arc<Relation>>,
    column_types: OnceLock<Vec<Option<Type>>>,
    /// The copies that a frame sees in place of the links' own members.
    _copies: Vec<Atom>,
    /// Links that are patterns only while a scope holds them, each with whether one did.
    borderline: Vec<(Atom, bool)>,
    lazy: Option<Lazy>,
}

/// What it takes to make the links of lazy rows.
struct Lazy {
    shape: Shape,
    blocks: Vec<Arc<Block>>,
    /// Keeps alive the links of `Facts::with_links`.
    made: Mutex<Vec<Atom>>,
}

#[derive(Default)]
struct Part {
    links: Vec<Atom>,
    columns: Vec<Vec<u32>>,
    copies: Vec<Atom>,
    borderline: Vec<(Atom, bool)>,
}

impl Part {
    fn new(shape: &Shape) -> Self {
        Self {
            columns: vec![Vec::new(); shape.column_count()],
            ..Self::default()
        }
    }

    fn add(&mut self, space: &AtomSpace, shape: &Shape, link: Atom) {
        if link.may_be_pattern() {
            if !link.is_closed() {
                return;
            }
            let is_pattern = space.is_pattern(&link);
            self.borderline.push((link.clone(), is_pattern));
            if is_pattern {
                return;
            }
        }

        let has_copies = !space.is_flat();
        let mut row_count = 0;
        shape.for_each_row(&link, &mut |row| {
            if link.may_be_pattern() && !row.iter().all(|atom| atom.is_closed()) {
                return;
            }
            row_count += 1;
            for (column, &atom) in self.columns.iter_mut().zip(row) {
                if has_copies
                    && let Some(copy) = space.find(atom)
                    && copy != *atom
                {
                    column.push(copy.id().number());
                    self.copies.push(copy);
                } else {
                    column.push(atom.id().number());
                }
            }
        });
        self.links.extend(std::iter::repeat_n(link, row_count));
    }

    fn append(&mut self, later: Self) {
        self.links.extend(later.links);
        self.copies.extend(later.copies);
        self.borderline.extend(later.borderline);
        for (column, ids) in self.columns.iter_mut().zip(later.columns) {
            column.extend(ids);
        }
    }

    fn finish(self) -> Facts {
        let has_columns = !self.columns.is_empty();
        Facts {
            links: self.links,
            members: has_columns.then(|| Arc::new(Relation::new(self.columns))),
            with_links: OnceLock::new(),
            column_types: OnceLock::new(),
            _copies: self.copies,
            borderline: self.borderline,
            lazy: None,
        }
    }
}

impl Facts {
    /// All facts of a shape. Lazy links stay lazy, unless the shape is not that of their rows.
    pub fn read(space: &AtomSpace, shape: &Shape, monitor: Monitor<'_>) -> Result<Self> {
        let Some(rows) = LazyRows::of(space, shape) else {
            return Self::of_links(space, shape, shape.candidates(space), monitor);
        };
        let mut facts = Self::of_links(space, shape, shape.made_candidates(space), monitor)?;
        facts.lazy = Some(Lazy {
            shape: shape.clone(),
            blocks: rows.blocks().into(),
            made: Mutex::default(),
        });
        facts.members = facts.members.map(|atoms| rows.union(&atoms));
        Ok(facts)
    }

    /// Whether some of the links were lazy when these were read. Then they cannot be patched.
    pub fn is_lazy(&self) -> bool {
        self.lazy.is_some()
    }

    /// The rows of those `links` that are facts of the shape, read on all cores.
    pub fn of_links(
        space: &AtomSpace,
        shape: &Shape,
        links: Vec<Atom>,
        monitor: Monitor<'_>,
    ) -> Result<Self> {
        let read = |links: Vec<Atom>| -> Result<Part> {
            monitor.check()?;
            let mut part = Part::new(shape);
            for link in links {
                part.add(space, shape, link);
            }
            Ok(part)
        };
        if links.len() <= FACTS_PER_TASK {
            return Ok(read(links)?.finish());
        }

        let parts: Vec<Part> = links
            .into_par_iter()
            .chunks(FACTS_PER_TASK)
            .map(read)
            .collect::<Result<_>>()?;
        let mut all = Part::new(shape);
        let row_count = parts.iter().map(|part| part.links.len()).sum();
        all.links.reserve_exact(row_count);
        for column in &mut all.columns {
            column.reserve_exact(row_count);
        }
        for part in parts {
            all.append(part);
        }
        Ok(all.finish())
    }

    /// These facts after some links of a space without frames were added or removed.
    pub fn patched(
        &self,
        space: &AtomSpace,
        shape: &Shape,
        changed: &foldhash::HashSet<Atom>,
    ) -> Self {
        let mut all = Part::new(shape);
        let old_columns = self
            .members
            .as_ref()
            .map_or(&[][..], |members| members.columns());
        for (row, link) in self.links.iter().enumerate() {
            if !changed.contains(link) {
                all.links.push(link.clone());
                for (column, old) in all.columns.iter_mut().zip(old_columns) {
                    column.push(old[row]);
                }
            }
        }
        let unchanged = self
            .borderline
            .iter()
            .filter(|(link, _)| !changed.contains(link));
        all.borderline.extend(unchanged.cloned());

        for link in changed {
            if space.contains_directly(link) {
                all.add(space, shape, link.clone());
            }
        }
        all.finish()
    }

    /// Whether a link has become a pattern, or has ceased to be one.
    pub fn has_changed_status(&self, space: &AtomSpace) -> bool {
        self.borderline
            .iter()
            .any(|(link, was_pattern)| space.is_pattern(link) != *was_pattern)
    }

    /// Whether only the adding and removing of links can change these facts.
    pub fn is_settled(&self) -> bool {
        self.borderline.is_empty()
    }

    pub fn len(&self) -> usize {
        self.members
            .as_ref()
            .map_or(self.links.len(), |members| members.len())
    }

    /// For each of the shape's columns, the type of its atoms, if they all have the same.
    pub fn column_types(&self) -> &[Option<Type>] {
        if let Some(known) = self.column_types.get() {
            return known;
        }
        let only_type = |ids: &Vec<u32>| {
            let type_of = |&id: &u32| Id::checked(id).map(Id::ty);
            let first = type_of(ids.first()?);
            let chunks = ids.par_chunks(FACTS_PER_TASK);
            first.filter(|_| chunks.all(|ids| ids.iter().all(|id| type_of(id) == first)))
        };
        let columns = self.members.iter().flat_map(|members| members.columns());
        let types = columns.map(only_type).collect();
        self.column_types.get_or_init(|| types)
    }

    /// The shape's columns. With `with_links`, or if there are none, the links are one more,
    /// and lazy ones are made.
    pub fn relation(&self, with_links: bool) -> &Arc<Relation> {
        match (&self.members, &self.lazy) {
            (Some(members), _) if !with_links => members,
            (Some(members), Some(lazy)) => self.with_links.get().unwrap_or_else(|| {
                // No other thread waits for this, since rayon may run that one's query here.
                let relation = Arc::new(lazy.with_links(members));
                self.with_links.get_or_init(|| relation)
            }),
            (members, _) => self.with_links.get_or_init(|| {
                let mut columns = members
                    .as_ref()
                    .map_or(Vec::new(), |members| members.columns().to_vec());
                columns.push(self.links.iter().map(|link| link.id().number()).collect());
                Arc::new(Relation::new(columns))
            }),
        }
    }
}

impl Lazy {
    /// The rows, each with its link. One whose link was extracted meanwhile is left out.
    fn with_links(&self, members: &Relation) -> Relation {
        let space = self.blocks[0].space();
        let find = |row: usize| {
            let mut ids = members.columns().iter().map(|column| column[row]);
            self.shape.find(space.as_ref()?, &mut ids)
        };
        let rows = (0..members.len()).into_par_iter();
        let links: Vec<Option<Atom>> = rows.with_min_len(FACTS_PER_TASK).map(find).collect();

        let mut columns = members
            .filter(|row| links[row].is_some())
            .columns()
            .to_vec();
        columns.push(
            links
                .iter()
                .flatten()
                .map(|link| link.id().number())
                .collect(),
        );
        self.made.lock().extend(links.into_iter().flatten());
        Relation::new(columns)
    }
}

//! The relation of a shape whose links are partly lazy rows. No link is made to read it.

use std::sync::Arc;

use relation::Relation;
use smallvec::SmallVec;

use super::Shape;
use crate::store::{Atom, AtomSpace, Block, Form, MadeRows};
use crate::types::{self, UnorderedSig};

/// Which labels a shape takes.
#[derive(Clone, Copy)]
enum Labels<'a> {
    /// Its links have none.
    None,
    One(&'a Atom),
    /// The label is its first column.
    Any,
}

/// The blocks with rows of one shape, as they were at one moment.
pub struct LazyRows<'a> {
    form: Form,
    labels: Labels<'a>,
    blocks: Vec<Arc<Block>>,
    /// For each block, the rows that are not known to be facts still.
    absent: Vec<MadeRows>,
}

/// The blocks that have all lazy links of a shape, if there are such links, and if their rows are
/// the shape's as they stand.
pub fn blocks_of(space: &AtomSpace, shape: &Shape) -> Option<Vec<Arc<Block>>> {
    let all = space.blocks().filter(|_| space.is_flat())?;
    let (form, labels, arity) = form_of(shape)?;
    let mut blocks = Vec::new();
    for block in all.iter() {
        // Such a block's inner links, or its outer ones, would be rows of the shape too.
        if form.outer.is_none() && block.form.outer.is_some() && block.has_type(form.inner) {
            return None;
        }
        let has_label = match labels {
            Labels::One(label) => block.has_label(label),
            Labels::None | Labels::Any => true,
        };
        if block.form == form && block.arity() == arity && has_label {
            blocks.push(Arc::clone(block));
        }
    }
    (!blocks.is_empty()).then_some(blocks)
}

/// The form, the labels and the arity of the rows that are links of this shape.
fn form_of(shape: &Shape) -> Option<(Form, Labels<'_>, usize)> {
    let are_columns = |members: &[Shape]| members.iter().all(|member| *member == Shape::Column);
    let Shape::Link(ty, members) = shape else {
        return None;
    };
    if ty.is_a(UnorderedSig) {
        return None;
    }
    if are_columns(members) {
        let form = Form {
            inner: *ty,
            outer: None,
        };
        return Some((form, Labels::None, members.len()));
    }

    let [label, Shape::Link(types::ListLink, tuple)] = &members[..] else {
        return None;
    };
    let labels = match label {
        Shape::Label(label) => Labels::One(label),
        Shape::Column => Labels::Any,
        Shape::Link(..) => return None,
    };
    let form = Form {
        inner: types::ListLink,
        outer: Some(*ty),
    };
    are_columns(tuple).then_some((form, labels, tuple.len()))
}

impl<'a> LazyRows<'a> {
    /// The links that exist as atoms must be read after this.
    pub fn of(space: &AtomSpace, shape: &'a Shape) -> Option<Self> {
        let blocks = blocks_of(space, shape)?;
        let (form, labels, _) = form_of(shape)?;
        Some(Self {
            form,
            labels,
            absent: blocks.iter().map(|block| block.made_rows()).collect(),
            blocks,
        })
    }

    /// They keep the ids of their rows alive.
    pub fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }

    /// These rows and those of the links that are atoms, each once. A block that has just the
    /// right rows is shared, together with its indexes.
    pub fn union(mut self, atoms: &Relation) -> Arc<Relation> {
        let others = atoms.filter(|row| {
            let ids: SmallVec<[u32; 4]> =
                atoms.columns().iter().map(|column| column[row]).collect();
            !self.note_present(&ids)
        });
        if let ([block], [absent]) = (&self.blocks[..], &self.absent[..])
            && block.labels().len() <= 1
            && !matches!(self.labels, Labels::Any)
            && absent.is_empty()
            && others.is_empty()
        {
            return Arc::clone(block.tuples());
        }

        let mut columns = vec![Vec::new(); atoms.columns().len()];
        for (block, absent) in self.blocks.iter().zip(&self.absent) {
            let is_present = |row: &usize| !absent.contains(*row);
            match self.labels {
                Labels::One(label) if block.labels().len() > 1 => {
                    let rows = block.rows_with_label(label).iter().map(|&row| row as usize);
                    append_rows(block, rows.filter(is_present), &mut columns);
                }
                _ => append_rows(block, (0..block.len()).filter(is_present), &mut columns),
            }
        }
        for (column, ids) in columns.iter_mut().zip(others.columns()) {
            column.extend_from_slice(ids);
            column.shrink_to_fit();
        }
        Arc::new(Relation::new(columns))
    }

    /// Notes that a row of the shape is a fact, and says whether some block has it.
    fn note_present(&mut self, ids: &[u32]) -> bool {
        let (label, tuple) = match self.labels {
            Labels::None => (None, ids),
            Labels::One(label) => (Some(label.id().number()), ids),
            Labels::Any => (Some(ids[0]), &ids[1..]),
        };
        // A link that was extracted and added again is in several blocks. Only the last may be lazy.
        for (block, absent) in self.blocks.iter().zip(&mut self.absent).rev() {
            let has_label =
                |&row: &usize| block.label(row).map(|label| label.id().number()) == label;
            if let Some(row) = block.rows_of(self.form.inner, tuple).find(has_label) {
                absent.remove(row);
                return true;
            }
        }
        false
    }
}

/// If there is a column more than a tuple has, the first takes the labels.
fn append_rows(block: &Block, rows: impl Iterator<Item = usize> + Clone, columns: &mut [Vec<u32>]) {
    let (labels, members) = columns.split_at_mut(columns.len() - block.arity());
    if let [labels] = labels {
        let atoms = rows.clone().filter_map(|row| block.label(row));
        labels.extend(atoms.map(|label| label.id().number()));
    }
    for (column, ids) in members.iter_mut().zip(block.tuples().columns()) {
        column.extend(rows.clone().map(|row| ids[row]));
    }
}

//! A relation that rules have derived, in the form that they left it in.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::bits::{BitRows, BitShape};
use super::domains::Domain;
use crate::budget::MemoryBudget;
use crate::error::Result;
use crate::relation::Relation;
use crate::trie::Trie;
use crate::tuning::{BIT_ROWS_PER_TASK, BYTES_PER_LISTED_ID};

/// An immutable set of rows. It may be far larger than a [`Relation`] can be.
pub struct Derived {
    len: u64,
    /// Set from the start, unless there are bits.
    listed: OnceLock<Arc<Relation>>,
    bits: Option<Bits>,
}

struct Bits {
    shape: BitShape,
    /// One for each column.
    domains: Vec<Domain>,
    rows: BitRows,
}

impl Derived {
    /// No row may come twice.
    pub fn of_rows(rows: Relation) -> Self {
        Self {
            len: rows.len() as u64,
            listed: Arc::new(rows).into(),
            bits: None,
        }
    }

    pub(super) fn of_bits(len: u64, shape: BitShape, domains: Vec<Domain>, rows: BitRows) -> Self {
        Self {
            len,
            listed: OnceLock::new(),
            bits: Some(Bits {
                shape,
                domains,
                rows,
            }),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All rows. Those of a bit matrix are listed on the first call, if the budget allows that.
    pub fn rows(&self, budget: &MemoryBudget) -> Result<&Arc<Relation>> {
        if let Some(listed) = self.listed.get() {
            return Ok(listed);
        }
        let bits = self.bits.as_ref().expect("what is not listed has bits");
        let arity = bits.domains.len();
        budget.charge((self.len as usize).saturating_mul(arity * BYTES_PER_LISTED_ID))?;
        Trie::check_size(self.len as usize, arity)?;
        let all = Vec::from_iter(0..bits.shape.row_count() as u32);
        let rows = Arc::new(bits.list(&all, None, &MemoryBudget::new(usize::MAX))?);
        Ok(self.listed.get_or_init(|| rows))
    }

    /// Lists that together have every id of its rows, and perhaps others.
    pub fn ids(&self) -> Vec<&[u32]> {
        match (&self.bits, self.listed.get()) {
            (Some(bits), _) => bits.domains.iter().map(|domain| domain.keys()).collect(),
            (None, rows) => rows
                .iter()
                .flat_map(|rows| rows.columns())
                .map(Vec::as_slice)
                .collect(),
        }
    }

    /// Whether it has this row.
    pub fn contains(&self, row: &[u32]) -> Result<bool> {
        let Some(bits) = &self.bits else {
            let rows = self.listed.get().expect("what has no bits is listed");
            return rows.contains(row);
        };
        let ranks = bits.domains.iter().zip(row);
        let numbers: Option<Vec<u32>> = ranks.map(|(domain, &id)| number(domain, id)).collect();
        let Some(numbers) = numbers else {
            return Ok(false);
        };
        let numbers = bits.shape.keys_first(&numbers);
        let row = bits.shape.row_of(numbers.iter().copied());
        let row = bits.rows.row(&bits.shape, row as usize)?;
        Ok(row.contains(numbers[numbers.len() - 1]))
    }

    /// The rows that have one of `ids` in a column. The ids must ascend.
    pub fn select(&self, column: usize, ids: &[u32], budget: &MemoryBudget) -> Result<Relation> {
        let Some(bits) = &self.bits else {
            let selected = self.rows(budget)?.select_any(column, ids, usize::MAX)?;
            return Ok(selected.expect("there is no limit"));
        };
        let shape = &bits.shape;
        let numbers = ids
            .iter()
            .filter_map(|&id| number(&bits.domains[column], id));
        let numbers: Vec<u32> = numbers.collect();
        let all = 0..shape.row_count() as u32;
        if column == shape.packed {
            return bits.list(&Vec::from_iter(all), Some(&numbers), budget);
        }
        if shape.key_lens.len() == 1 {
            return bits.list(&numbers, None, budget);
        }
        let key = column - usize::from(column > shape.packed);
        let rows = all.filter(|&row| numbers.binary_search(&shape.keys_of(row)[key]).is_ok());
        bits.list(&Vec::from_iter(rows), None, budget)
    }
}

fn number(domain: &Domain, id: u32) -> Option<u32> {
    domain.view().rank(id).map(|rank| rank as u32)
}

impl Bits {
    /// The ids of the bits in some rows: of all, or of those among `only`.
    fn list(&self, rows: &[u32], only: Option<&[u32]>, budget: &MemoryBudget) -> Result<Relation> {
        // Only one thread should fetch the words from a device.
        self.rows.row(&self.shape, 0)?;
        let parts = rows.par_chunks(BIT_ROWS_PER_TASK).map(|rows| {
            let columns = self.list_part(rows, only)?;
            budget.charge(columns[0].len() * columns.len() * BYTES_PER_LISTED_ID)?;
            Ok(columns)
        });
        let parts: Vec<Vec<Vec<u32>>> = parts.collect::<Result<_>>()?;
        Ok(Relation::concat(
            self.domains.len(),
            &Vec::from_iter(parts.iter().map(Vec::as_slice)),
        ))
    }

    fn list_part(&self, rows: &[u32], only: Option<&[u32]>) -> Result<Vec<Vec<u32>>> {
        let domains = self.shape.keys_first(&self.domains);
        let packed_ids = self.domains[self.shape.packed].keys();
        let mut keys = vec![Vec::new(); self.shape.key_lens.len()];
        let mut packed = Vec::new();
        for &row in rows {
            let bits = self.rows.row(&self.shape, row as usize)?;
            let old_len = packed.len();
            if let Some(only) = only {
                let found = only.iter().filter(|&&bit| bits.contains(bit));
                packed.extend(found.map(|&bit| packed_ids[bit as usize]));
            } else {
                bits.append_to(&mut packed, |bit| packed_ids[bit as usize]);
            }
            if packed.len() > old_len {
                let numbers = self.shape.keys_of(row);
                for ((ids, domain), number) in keys.iter_mut().zip(&domains).zip(numbers) {
                    ids.resize(packed.len(), domain.keys()[number as usize]);
                }
            }
        }
        keys.insert(self.shape.packed, packed);
        Ok(keys)
    }
}

//! What stands before the items of an array: `#u8`, `#2`, or in full `#2f64@1:2@0:3`.
//!
//! That is the rank, the type of the items, and for each dimension its lowest index and its length.

use std::fmt::Write;

use crate::data::{Array, ItemType};
use crate::limits::MAX_ARRAY_RANK;
use crate::{Error, Result, Value};

pub(super) struct ArrayPrefix {
    item_type: ItemType,
    /// As [`Array::from_lists`] takes them.
    dimensions: Vec<(i64, Option<usize>)>,
}

/// Splits `text` before its first `@` or `:`.
fn until_mark(text: &str) -> (&str, &str) {
    text.split_at(text.find(['@', ':']).unwrap_or(text.len()))
}

impl ArrayPrefix {
    pub fn parse(word: &str) -> Option<ArrayPrefix> {
        let word = word.strip_prefix('#').filter(|rest| !rest.is_empty())?;
        let after_rank = word.trim_start_matches(|c: char| c.is_ascii_digit());
        let rank = match &word[..word.len() - after_rank.len()] {
            "" => 1,
            digits => digits.parse().ok().filter(|&rank| rank <= MAX_ARRAY_RANK)?,
        };
        let (tag, mut rest) = until_mark(after_rank);
        let item_type = ItemType::tagged(tag)?;

        let mut dimensions = Vec::new();
        while !rest.is_empty() {
            let mut lower = 0_i32;
            let mut length = None;
            if let Some((digits, after)) = rest.strip_prefix('@').map(until_mark) {
                lower = digits.parse().ok()?;
                rest = after;
            }
            if let Some((digits, after)) = rest.strip_prefix(':').map(until_mark) {
                length = Some(digits.parse().ok()?);
                rest = after;
            }
            dimensions.push((lower.into(), length));
        }
        if dimensions.is_empty() {
            dimensions.resize(rank, (0, None));
        }
        (dimensions.len() == rank).then_some(ArrayPrefix {
            item_type,
            dimensions,
        })
    }

    /// The array whose brackets hold `items`.
    pub fn array_of(&self, mut items: Vec<Value>) -> Result<Value> {
        let lists = match items.len() {
            1 if self.dimensions.is_empty() => items.remove(0),
            _ if self.dimensions.is_empty() => {
                return Err(Error::new("read-error", "an array of rank 0 has one item"));
            }
            _ => Value::list(items),
        };
        Ok(Array::from_lists(self.item_type, &self.dimensions, &lists)?.into_value())
    }

    /// The prefix that an array prints with. It leaves out what the items show.
    pub fn text(array: &Array) -> String {
        let shape = &array.layout.shape;
        let shows_lower = shape.iter().any(|bounds| bounds.lower != 0);
        let shows_length = shape
            .iter()
            .skip_while(|bounds| bounds.length > 0)
            .any(|bounds| bounds.length > 0);

        let mut text = format!("#{}{}", array.rank(), array.item_type().tag());
        for bounds in shape {
            if shows_lower {
                let _ = write!(text, "@{}", bounds.lower);
            }
            if shows_length {
                let _ = write!(text, ":{}", bounds.length);
            }
        }
        text
    }
}

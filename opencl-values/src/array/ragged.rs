//! Rows of different lengths, and strings, as two arrays.

use super::Array;
use crate::{Element, ElementType, Error, Result};

/// Rows that lie end to end in one array, with a second that says where each one starts.
///
/// A kernel takes it as two parameters: a pointer to the elements, and a `global const uint *` to
/// the offsets. Row `i` runs from `offsets[i]` to `offsets[i + 1]`. Kernels may change the
/// elements, but not the offsets.
#[derive(Clone, Debug)]
pub struct Ragged {
    elements: Array,
    offsets: Array,
    is_text: bool,
}

impl Ragged {
    /// Rows over existing elements. The offsets rise from 0 to the number of elements.
    pub fn new(elements: Array, offsets: Vec<u32>) -> Result<Self> {
        let end = offsets.last().map(|end| *end as usize);
        if offsets.first() != Some(&0) || !offsets.is_sorted() || end != Some(elements.len()) {
            return Err(Error::Rows(
                "the offsets must rise from 0 to the number of elements",
            ));
        }
        let elements = elements.reshape(&[elements.len()])?;
        Ok(Self {
            elements,
            offsets: Array::from(offsets).snapshot(),
            is_text: false,
        })
    }

    /// A copy of some rows.
    pub fn from_rows<T: Element>(rows: impl IntoIterator<Item: AsRef<[T]>>) -> Result<Self> {
        let mut elements = Vec::new();
        let mut offsets = vec![0];
        for row in rows {
            let end = u32::try_from(elements.len() + row.as_ref().len());
            offsets.push(end.map_err(|_| Error::Rows("they have 2^32 elements or more"))?);
            elements.extend_from_slice(row.as_ref());
        }
        Self::new(elements.into(), offsets)
    }

    /// A row of UTF-8 bytes for each string, with no terminator.
    pub fn from_strings<'a>(strings: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        Ok(Self {
            is_text: true,
            ..Self::from_rows(strings.into_iter().map(str::as_bytes))?
        })
    }

    /// All elements, row after row.
    pub fn elements(&self) -> &Array {
        &self.elements
    }

    /// The read-only `u32` offsets, of which there is one more than there are rows.
    pub fn offsets(&self) -> &Array {
        &self.offsets
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A view of one row.
    pub fn row(&self, index: usize) -> Result<Array> {
        match self.offsets.elements::<u32>()?.get(index..) {
            Some(&[start, end, ..]) => self.elements.slice(start as usize..end as usize),
            _ => Err(Error::View {
                shape: vec![self.len()],
                wanted: format!("row {index}"),
            }),
        }
    }

    /// The rows as text. Bytes that a kernel has left as no valid UTF-8 become U+FFFD.
    pub fn strings(&self) -> Result<Vec<String>> {
        self.elements.expect_type(ElementType::U8)?;
        let bytes = self.elements.bytes()?;
        let mut strings = Vec::with_capacity(self.len());
        for ends in self.offsets.elements::<u32>()?.windows(2) {
            let row = &bytes[ends[0] as usize..ends[1] as usize];
            strings.push(String::from_utf8_lossy(row).into_owned());
        }
        Ok(strings)
    }

    pub(crate) fn is_text(&self) -> bool {
        self.is_text
    }
}

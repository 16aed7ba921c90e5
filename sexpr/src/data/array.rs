//! Arrays: strided views of a vector, a string or a bytevector, which is their *root*.
//!
//! A root is itself an array of rank 1. Any other view is a compound of its root and its
//! [`Layout`].

use smallvec::{SmallVec, smallvec};

use super::{Bytevector, Element, Foreign, Kind, Value, field};
use crate::limits::{MAX_ARRAY_RANK, MAX_LENGTH};
use crate::{Error, Result};

/// What an array's items may be, and so what its root is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ItemType {
    Any,
    Char,
    Packed(Element),
}

impl ItemType {
    pub fn tagged(tag: &str) -> Option<ItemType> {
        match tag {
            "" => Some(ItemType::Any),
            "a" => Some(ItemType::Char),
            _ => Element::tagged(tag).map(ItemType::Packed),
        }
    }

    /// The name in `#2f64((1.0))`.
    pub fn tag(self) -> &'static str {
        match self {
            ItemType::Any => "",
            ItemType::Char => "a",
            ItemType::Packed(element) => element.tag(),
        }
    }

    /// A root that holds these items.
    pub fn root_of(self, items: Vec<Value>) -> Result<Value> {
        match self {
            ItemType::Any => Ok(Value::vector(items)),
            ItemType::Char => Ok(items
                .iter()
                .map(character)
                .collect::<Result<String>>()?
                .into()),
            ItemType::Packed(element) => Bytevector::of_items(element, &items),
        }
    }

    /// A root that repeats `item`. A typed one takes an unspecified item as zero.
    fn filled_root(self, length: usize, item: &Value) -> Result<Value> {
        let given = (!matches!(item, Value::Unspecified)).then_some(item);
        match self {
            ItemType::Any => Ok(Value::vector(vec![item.clone(); length])),
            ItemType::Char => Ok(given
                .map_or(Ok('\0'), character)?
                .to_string()
                .repeat(length)
                .into()),
            ItemType::Packed(element) => Bytevector::filled(element, length, given),
        }
    }
}

fn character(item: &Value) -> Result<char> {
    match item {
        Value::Char(character) => Ok(*character),
        _ => Err(Error::formatted(
            "wrong-type-arg",
            "An array of characters cannot hold ~S",
            std::slice::from_ref(item),
        )),
    }
}

/// The indexes along one dimension. `lower` fits 32 bits, so that no sum of indexes overflows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Bounds {
    pub lower: i64,
    pub length: usize,
}

impl Bounds {
    pub fn upper(self) -> i64 {
        self.lower + self.length as i64 - 1
    }

    pub fn contains(self, index: i64) -> bool {
        (self.lower..=self.upper()).contains(&index)
    }

    /// The number of items in an array of this shape. Fails if the shape is past the limits.
    pub fn count(shape: &[Bounds]) -> Result<usize> {
        // An empty array still prints a list for each index of its outer dimensions.
        let lists = shape.iter().fold(1_usize, |count, bounds| {
            count.saturating_mul(bounds.length.max(1))
        });
        if shape.len() > MAX_ARRAY_RANK || lists > MAX_LENGTH {
            let message =
                format!("an array may have {MAX_ARRAY_RANK} dimensions and {MAX_LENGTH} items");
            return Err(Error::new("out-of-range", message));
        }
        Ok(shape.iter().map(|bounds| bounds.length).product())
    }
}

/// Where each item lies in the root. Every index within `shape` leads to a position in it.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// The position of the item whose indexes are all lowest.
    pub offset: i64,
    pub shape: SmallVec<[Bounds; 2]>,
    /// For each dimension, how far one step moves the position.
    pub strides: SmallVec<[i64; 2]>,
}

impl Foreign for Layout {
    fn describe(&self) -> String {
        "#<array-layout>".into()
    }
}

impl Layout {
    /// The layout in which the last index varies fastest.
    pub fn row_major(shape: &[Bounds]) -> Layout {
        let mut strides: SmallVec<[i64; 2]> = smallvec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].length as i64;
        }
        Layout {
            offset: 0,
            shape: shape.into(),
            strides,
        }
    }

    /// The position of the first item with these leading indexes, which must be in bounds.
    pub fn position(&self, indexes: &[i64]) -> i64 {
        let mut position = self.offset;
        for (axis, index) in indexes.iter().enumerate() {
            position += (index - self.shape[axis].lower) * self.strides[axis];
        }
        position
    }

    /// Visits every combination of indexes, the last varying fastest.
    pub fn try_for_each_index(&self, mut visit: impl FnMut(&[i64]) -> Result<()>) -> Result<()> {
        if self.shape.iter().any(|bounds| bounds.length == 0) {
            return Ok(());
        }
        let mut indexes: Vec<i64> = self.shape.iter().map(|bounds| bounds.lower).collect();
        loop {
            visit(&indexes)?;
            let Some(axis) =
                (0..indexes.len()).rfind(|&axis| indexes[axis] < self.shape[axis].upper())
            else {
                return Ok(());
            };
            indexes[axis] += 1;
            for (later, bounds) in indexes.iter_mut().zip(&self.shape).skip(axis + 1) {
                *later = bounds.lower;
            }
        }
    }
}

pub(crate) struct Array {
    pub root: Value,
    pub layout: Layout,
}

fn root_length(root: &Value) -> Option<usize> {
    match root {
        Value::String(text) => Some(text.length()),
        Value::Compound(vector) if vector.kind == Kind::Vector => Some(vector.len()),
        _ => root.downcast().map(Bytevector::len),
    }
}

impl Array {
    pub fn of(value: &Value) -> Option<Array> {
        if let Some(view) = value.of_kind(Kind::Array) {
            let layout = view
                .field(field::ARRAY_LAYOUT)
                .downcast::<Layout>()?
                .clone();
            return Some(Array {
                root: view.field(field::ARRAY_ROOT),
                layout,
            });
        }
        let layout = Layout::row_major(&[Bounds {
            lower: 0,
            length: root_length(value)?,
        }]);
        Some(Array {
            root: value.clone(),
            layout,
        })
    }

    pub fn filled(item_type: ItemType, shape: &[Bounds], item: &Value) -> Result<Array> {
        let root = item_type.filled_root(Bounds::count(shape)?, item)?;
        Ok(Array {
            root,
            layout: Layout::row_major(shape),
        })
    }

    /// Makes an array from lists that nest once for each dimension. A dimension is its lowest
    /// index, and its length unless the lists are to give that.
    pub fn from_lists(
        item_type: ItemType,
        dimensions: &[(i64, Option<usize>)],
        lists: &Value,
    ) -> Result<Array> {
        let mut shape = Vec::new();
        let mut level = vec![lists.clone()];
        for &(lower, length) in dimensions {
            let first_length = level.first().map_or(0, |list| list.iter().count());
            let length = length.unwrap_or(first_length);
            shape.push(Bounds { lower, length });
            Bounds::count(&shape)?;

            let mut next_level = Vec::new();
            for list in &level {
                let Some(items) = list.list_items().filter(|items| items.len() == length) else {
                    let arguments = [shape.len().into(), length.into(), list.clone()];
                    return Err(Error::formatted(
                        "misc-error",
                        "dimension ~A needs a list of ~A items, but got ~S",
                        &arguments,
                    ));
                };
                next_level.extend(items);
            }
            level = next_level;
        }
        Ok(Array {
            root: item_type.root_of(level)?,
            layout: Layout::row_major(&shape),
        })
    }

    /// A view of a whole root, in its own order, is that root.
    pub fn into_value(self) -> Value {
        if let [Bounds { lower: 0, length }] = self.layout.shape[..]
            && root_length(&self.root) == Some(length)
            && (length <= 1 || self.layout.strides[0] == 1)
        {
            return self.root;
        }
        Value::compound(Kind::Array, [self.root, Value::foreign(self.layout)])
    }

    pub fn rank(&self) -> usize {
        self.layout.shape.len()
    }

    pub fn item_type(&self) -> ItemType {
        match (&self.root, self.root.downcast::<Bytevector>()) {
            (_, Some(packed)) => ItemType::Packed(packed.element),
            (Value::String(_), _) => ItemType::Char,
            _ => ItemType::Any,
        }
    }

    /// The item at indexes that are in bounds.
    pub fn get(&self, indexes: &[i64]) -> Value {
        let position = self.layout.position(indexes) as usize;
        match &self.root {
            Value::Compound(vector) => vector.field(position),
            Value::String(text) => text.get(position).into(),
            root => root
                .downcast::<Bytevector>()
                .map(|packed| packed.get(position))
                .into(),
        }
    }

    /// Replaces the item at indexes that are in bounds.
    pub fn set(&self, indexes: &[i64], item: &Value) -> Result<()> {
        let position = self.layout.position(indexes) as usize;
        match (&self.root, self.root.downcast::<Bytevector>()) {
            (_, Some(packed)) => packed.set(position, item)?,
            (Value::String(text), _) => text.set(position, character(item)?),
            (Value::Compound(vector), _) => drop(vector.set(position, item.clone())),
            _ => {}
        }
        Ok(())
    }

    /// All items, the last index varying fastest.
    pub fn items(&self) -> Vec<Value> {
        let mut items = Vec::new();
        // The visitor cannot fail.
        let _ = self.layout.try_for_each_index(|indexes| {
            items.push(self.get(indexes));
            Ok(())
        });
        items
    }

    /// The inverse of [`Array::from_lists`].
    pub fn to_lists(&self) -> Value {
        fn nest(shape: &[Bounds], items: &mut std::vec::IntoIter<Value>) -> Value {
            let Some((outer, inner)) = shape.split_first() else {
                return items.next().unwrap_or_default();
            };
            let rows: Vec<Value> = (0..outer.length).map(|_| nest(inner, items)).collect();
            Value::list(rows)
        }
        nest(&self.layout.shape, &mut self.items().into_iter())
    }

    /// Whether the two would be `equal?` if their items were.
    pub fn is_like(&self, other: &Array) -> bool {
        let types_agree = match (self.item_type(), other.item_type()) {
            (ItemType::Packed(a), ItemType::Packed(b)) => a.is_like(b),
            (a, b) => a == b,
        };
        types_agree && self.layout.shape == other.layout.shape
    }
}

//! Ragged arrays as values: `OpenclStringValue` and `OpenclLinkValue`.

use atomspace::types::{LinkValue, OpenclLinkValue, OpenclStringValue, StringValue};
use atomspace::{Context, Error, ForeignValue, Result, Type, Value, Vector};

use super::numbers::Numbers;
use crate::{Array, ElementType, Ragged, Scalar, watch_for_interrupts};

impl ForeignValue for Ragged {
    fn value_type(&self) -> Type {
        if self.is_text() {
            OpenclStringValue
        } else {
            OpenclLinkValue
        }
    }

    fn revision(&self) -> Option<u64> {
        self.elements().revision()
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        if let Some(caller) = caller {
            watch_for_interrupts(caller.session());
        }
        if self.is_text() {
            return Ok(Value::String(self.strings()?.into()));
        }
        // One download serves all rows.
        let elements = Array::from_bytes(self.elements().element_type(), self.elements().bytes()?);
        let mut rows: Vec<Value> = Vec::with_capacity(self.len());
        for ends in self.offsets().elements::<u32>()?.windows(2) {
            let row = elements.slice(ends[0] as usize..ends[1] as usize)?;
            // Integers that doubles would change stay an array.
            if row.check_exact_as_f64().is_ok() {
                rows.push(row.contents(None)?);
            } else {
                rows.push(row.into());
            }
        }
        Ok(rows.into())
    }

    fn typed_rows(&self) -> Result<Option<Vec<Value>>> {
        if self.is_text() {
            return Ok(None);
        }
        let mut rows = Vec::with_capacity(self.len());
        for index in 0..self.len() {
            rows.push(self.row(index)?.into());
        }
        Ok(Some(rows))
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl From<Ragged> for Value {
    fn from(rows: Ragged) -> Self {
        Self::foreign(rows)
    }
}

pub fn construct_strings(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let mut parts = Vec::new();
    for argument in arguments {
        if argument.is_a(StringValue)
            && let Value::String(strings) = &*context.contents(argument)?
        {
            parts.push(strings.clone());
        } else {
            return Err(Error::wrong_operand(ty.name(), "strings", argument));
        }
    }
    Ok(Ragged::from_strings(parts.iter().flatten().map(|text| &**text))?.into())
}

/// Each argument is a row, unless there is only a LinkValue of them. Rows that all have one
/// element type keep it, and otherwise they are doubles.
pub fn construct_rows(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let given: Vector<Value> = match arguments {
        [only] if only.is_a(LinkValue) => match &*context.contents(only)? {
            Value::Link(members) => members.clone(),
            _ => return Err(Error::wrong_operand(ty.name(), "vectors of numbers", only)),
        },
        _ => arguments.iter().cloned().collect(),
    };
    let mut numbers: Vec<Scalar> = Vec::new();
    let mut offsets = vec![0];
    let mut common = None;
    for row in &given {
        let element = if let Some(array) = row.downcast_ref::<Array>()
            && !array.element_type().is_struct()
        {
            numbers.extend(array.scalars()?);
            array.element_type()
        } else if let Some(row) = Numbers::of(context, row)? {
            numbers.extend((0..row.len()).map(|index| row.at(index)));
            row.element_type()
        } else {
            return Err(Error::wrong_operand(ty.name(), "vectors of numbers", row));
        };
        if *common.get_or_insert(element) != element {
            common = Some(ElementType::F64);
        }
        let Ok(end) = u32::try_from(numbers.len()) else {
            return Err(crate::Error::Rows("they have 2^32 elements or more").into());
        };
        offsets.push(end);
    }

    if common == Some(ElementType::F64) {
        for number in &numbers {
            number.check_exact_as_f64()?;
        }
    }
    let elements = Array::from_scalars(common.unwrap_or(ElementType::F64), numbers.into_iter())?;
    Ok(Ragged::new(elements, offsets)?.into())
}

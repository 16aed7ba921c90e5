//! Ragged arrays as values: `OpenclStringValue` and `OpenclLinkValue`.

use atomspace::types::{LinkValue, OpenclLinkValue, OpenclStringValue, StringValue};
use atomspace::{Context, Error, ForeignValue, Result, Type, Value, Vector};

use super::vector::Numbers;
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
        let row = |ends: &[u32]| {
            let row = elements.slice(ends[0] as usize..ends[1] as usize)?;
            // Integers that doubles would change stay an array.
            if row.check_exact_as_f64().is_ok() {
                row.contents(None)
            } else {
                Ok(row.into())
            }
        };
        Ok(self
            .offsets()
            .elements::<u32>()?
            .windows(2)
            .map(row)
            .collect::<Result<Vec<_>>>()?
            .into())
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
        let contents = argument
            .is_a(StringValue)
            .then(|| context.contents(argument))
            .transpose()?;
        match contents.as_deref() {
            Some(Value::String(strings)) => parts.push(strings.clone()),
            _ => return Err(Error::wrong_operand(ty.name(), "strings", argument)),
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
    let (mut numbers, mut offsets, mut common) = (Vec::<Scalar>::new(), vec![0], None);
    for row in &given {
        let element = if let Some(array) = row
            .downcast_ref::<Array>()
            .filter(|it| !it.element_type().is_struct())
        {
            numbers.extend(array.scalars()?);
            array.element_type()
        } else {
            let row = Numbers::of(context, row)?
                .ok_or_else(|| Error::wrong_operand(ty.name(), "vectors of numbers", row))?;
            numbers.extend((0..row.len()).map(|at| row.at(at)));
            row.element_type()
        };
        common = Some(if common.is_none_or(|it| it == element) {
            element
        } else {
            ElementType::F64
        });
        offsets.push(
            numbers
                .len()
                .try_into()
                .map_err(|_| crate::Error::Rows("they have 2^32 elements or more"))?,
        );
    }
    if common == Some(ElementType::F64) {
        numbers
            .iter()
            .copied()
            .try_for_each(Scalar::check_exact_as_f64)?;
    }
    let elements = Array::from_scalars(common.unwrap_or(ElementType::F64), numbers.into_iter())?;
    Ok(Ragged::new(elements, offsets)?.into())
}
